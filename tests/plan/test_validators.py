"""The validators that run nothing: each passes, and fails with evidence."""

import json
import subprocess
import sys

import pytest

from liftls import LiftlsError

UPWARD = {"shop/log.py": "def note():\n    from shop import cli\n    return cli\n"}
CYCLE = {"shop/a.py": "import json\nfrom shop import b\n", "shop/b.py": "from shop import a\n"}


def test_the_inventory_holds_once_every_file_is_read_or_skipped(plan_for):
    plan = plan_for({"shop/broken.py": "x = 1\n\n\ndef f(:\n    pass\n"})

    assert plan.fill("H0_codebase_inventory")[0].startswith("shop/broken.py:4 it was not read whole")
    assert plan.fill("H0_codebase_inventory", "broken.py") == "resolved"
    (plan.root / "shop/broken.py").unlink()
    assert plan.fill("H0_codebase_inventory", {"skip": []}) == "resolved"


def test_the_graph_holds_once_each_cycle_is_accepted_or_gone(plan_for):
    plan = plan_for(CYCLE)

    (fault,) = plan.fill("H0_dependency_graph")
    assert fault.startswith(("shop/a.py:2 ", "shop/b.py:1 ")) and "closes a cycle of 2 modules" in fault
    assert plan.fill("H0_dependency_graph", plan.hole("H0_dep").texts("suggestions")[1]) == "resolved"
    plan.edit("shop/a.py", "import json", "from shop import c")
    (plan.root / "shop/c.py").write_text("from shop import b\n")
    assert "cycle of 3 modules" in plan.sync("H0_dep")[0]
    plan.edit("shop/b.py", "from shop import a", "def late():\n    from shop import a")
    assert plan.sync("H0_dep") == "resolved"


def test_the_test_landscape_holds_while_coverage_data_is_current(plan):
    assert plan.fill("H0_test_landscape")[0].startswith("there is no coverage data")
    subprocess.run(
        [sys.executable, "-m", "coverage", "run", "-m", "pytest"], cwd=plan.root, capture_output=True
    )
    assert plan.sync("H0_test") == "resolved"
    plan.edit("shop/tax.py", "0.175", "0.15")
    assert plan.sync("H0_test")[0].startswith("shop/tax.py:1 it has changed since")


@pytest.mark.parametrize(
    "value",
    [
        "cli > orders > tax, log",
        "shop.cli > shop/orders.py > shop/tax, log.py",
        [["cli"], "orders", ["tax", "log"]],
        {"top": "cli", "rest": ["shop"]},
    ],
)
def test_layers_fail_at_an_upward_import_however_they_are_written(plan_for, value):
    plan = plan_for(UPWARD)

    (fault,) = plan.fill("R1", value)
    assert fault.startswith("shop/log.py:2 it imports `shop/cli.py`, but the layer")
    plan.edit("shop/log.py", "from shop import cli", "cli = None")
    assert plan.sync("R1") == "resolved"


def test_layers_take_rules_and_exceptions(plan_for):
    typed = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from shop import cli\n"
    plan = plan_for(UPWARD | {"shop/types.py": typed})
    value = {
        "layers": {"ui": "cli", "orders": "orders", "base": ["tax", "log", "types.py"]},
        "allow": [["log", "cli"]],
    }

    assert plan.fill("R1", value) == "resolved"
    assert plan.fill("R1", value | {"type_checking": True})[0].startswith("shop/types.py:3 ")
    assert plan.fill("R1", value | {"forbid": [["orders", "base"]]})[0].startswith("shop/orders.py:1 ")
    assert plan.fill("R1", "cli > ordres") == [
        "the layer `ordres` names `shop/ordres`, where the folder has no module"
    ]


def test_the_suggested_layers_are_those_of_today(plan_for):
    plan = plan_for(CYCLE)
    layers = list(json.loads(plan.hole("R1").text("suggestions"))["layers"].values())

    assert layers[:2] == [["shop/cli.py"], ["shop/orders.py"]]
    assert {"shop/a.py", "shop/b.py", "shop/tax.py"} <= set(layers[2])
    assert plan.fill("R1") == "resolved"


def test_boundaries_fail_where_a_private_name_is_used_outside(plan_for):
    plan = plan_for({"tools/peek.py": "import shop.tax\n\nprint(shop.tax._old_rate())\n"})
    value = {
        "modules": {"tax": {"responsibility": "Taxes.", "public": ["vat", "levy"]}},
        "cohesion": 0,
        "coupling": 1,
    }

    assert plan.fill("R2", value) == [
        "shop/tax.py:1 `shop/tax.py` has no `levy`",
        "shop/orders.py:1 it uses `duty`, which is private to `shop/tax.py`",
        "tools/peek.py:3 it uses `_old_rate`, which is private to `shop/tax.py`",
    ]
    (plan.root / "tools/peek.py").rename(plan.root / "tests/test_peek.py")
    value["modules"]["tax"]["public"] = ["vat", "duty"]
    assert plan.fill("R2", value) == "resolved"


def test_boundaries_bound_cohesion_and_coupling_and_keep_to_one_layer(plan):
    value = {"modules": {"orders": {"responsibility": "Orders."}}}

    cohesion, coupling = plan.fill("R2", value)
    assert "not above 0.7" in cohesion and "not below 0.3" in coupling
    assert plan.fill("R2", value | {"cohesion": 0.1, "coupling": 1}) == "resolved"
    plan.fill("R1", "cli > tax")
    assert "spans the layers" in plan.fill("R2", {"shop": {"responsibility": "All.", "cohesion": 0}})[0]


PORT = """\
from typing import Protocol


class Store(Protocol):
    name: str

    def get(self, key: str, default=None, *, fresh: bool = False) -> int | None: ...

    async def close(self) -> None: ...
"""
FITTING = """\
class Closing:
    async def close(self): return None


class Memory(Closing):
    def __init__(self):
        self.name = "memory"

    def get(self, key: str | bytes, default=0, *, fresh: bool = True, more=1) -> int:
        return 1
"""


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("self.name", "self.title", "5 `Memory` lacks `name`, which `Store` declares"),
        ("Memory(Closing)", "Memory(Store)", "5 `Memory` lacks `close`, which `Store` declares"),
        ("async def", "def", "2 `Closing.close` does not match `Store.close`: it is not async"),
        ("key: str | bytes", "name", "its parameter `name` cannot be passed as `key=`"),
        ("str | bytes", "bytes", "`key` does not take every `str`"),
        ("str | bytes", "'Memory | None'", "`key` does not take every `str`"),
        ("default=0", "default", "`default` has no default"),
        ("fresh: bool = True, ", "", "it takes no `fresh`"),
        ("more=1", "more", "it also requires `more`"),
        ("-> int", "-> str", "it returns `str`"),
        ("class Memory", "class Other", "1 there is no class `Memory`"),
    ],
)
def test_an_implementation_must_have_the_members_with_matching_signatures(plan_for, old, new, fault):
    plan = plan_for({"shop/ports.py": PORT, "shop/memory.py": f"{FITTING}from shop.ports import Store\n"})

    assert plan.fill("R3", {"ports::Store": "memory::Memory"}) == "resolved"
    plan.edit("shop/memory.py", old, new)
    (found,) = plan.sync("R3")
    assert found.startswith("shop/memory.py:") and found.endswith(fault)


def test_an_abstract_method_must_be_overridden_but_a_hook_need_not(plan_for):
    base = "import abc\nclass A(abc.ABC):\n    def hook(self): 'May be overridden.'\n"
    plan = plan_for(
        {"shop/a.py": f"{base}    @abc.abstractmethod\n    def run(self): return 1\nclass B(A): ...\n"}
    )

    assert plan.fill("R3", {"a::A": "a::B"}) == ["shop/a.py:6 `B` lacks `run`, which `A` declares"]


def test_a_protocol_is_suggested_with_the_classes_that_have_its_methods(plan_for):
    whole = FITTING.replace("Memory(Closing):", "Memory:\n    async def close(self): return None\n")
    plan = plan_for({"shop/ports.py": PORT, "shop/memory.py": whole})

    assert json.loads(plan.hole("R3").text("suggestions")) == {
        "protocols": {"shop/ports.py::Store": ["shop/memory.py::Memory"]}
    }


@pytest.mark.parametrize(
    ("target", "user"),
    [
        ("tax::_old_rate", "from shop.tax import _old_rate as rate"),
        ("tax::_old_rate", "from shop import tax; tax._old_rate()"),
        ("tax::_old_rate", "from shop.tax import *; RATE = _old_rate"),
        ("tax::_old_rate", "patch('shop.tax._old_rate')"),
        ("tax::_old_rate", "getattr(module, '_old_rate')"),
        ("extra::Thing.size", "def f(thing): return thing.size()"),
        ("extra.py", "import shop.extra"),
        ("extra.py", "from shop import extra"),
    ],
)
def test_dead_code_fails_while_anything_refers_to_it_even_once_it_is_gone(plan_for, target, user):
    namesakes = "def _old_rate(): ...\n\n_old_rate()\nextra = 1\n"
    plan = plan_for({"shop/extra.py": "class Thing:\n    def size(self): ...\n", "shop/other.py": namesakes})

    assert plan.fill("R6", target) == "resolved"
    (plan.root / "tests/test_more.py").write_text(f"\n{user}\n")
    assert plan.sync("R6")[0].startswith("tests/test_more.py:2 it refers to ")
    plan.edit("shop/tax.py", "_old_rate", "_renamed")
    (plan.root / "shop/extra.py").unlink()
    assert plan.sync("R6")[0].startswith("tests/test_more.py:2 it refers to ")


def test_what_is_registered_public_or_misspelt_is_not_dead(plan_for):
    scripts = '[project]\nname = "shop"\n[project.scripts]\nshop = "shop.web:start"\n'
    plan = plan_for(
        {"shop/web.py": "@app.route('/')\ndef home(): ...\ndef start(): ...\n", "pyproject.toml": scripts}
    )
    plan.fill("R2", {"tax": {"responsibility": "Taxes.", "public": ["_old_rate"]}})

    assert plan.fill("R6", ["web::home", "web::start", "tax::_old_rate"]) == [
        "shop/web.py:2 the decorator `route` may hand `home` to code that calls it",
        "shop/web.py:3 `start` is an entry point",
        "shop/tax.py:22 `R2_module_boundaries` declares `_old_rate` public",
    ]
    with pytest.raises(LiftlsError, match=r"did you mean `shop/tax.py::_old_rate`"):
        plan.fill("R6", "tax::_old_rat")


def test_clones_that_call_their_target_must_stop_being_clones(plan):
    clones = ["tax::vat", "tax::duty"]
    plan.edit("shop/tax.py", "round(owed, 2)", "cents(owed)")
    plan.edit("shop/tax.py", "def _old_rate():", "def cents(owed):")

    (failure,) = plan.fill("R4", {"merges": {"clones": clones, "into": "tax::cents"}, "untested": clones})
    assert failure.endswith("`duty` is still a clone of `shop/tax.py::vat`")


def test_a_function_is_no_part_of_itself(plan):
    with pytest.raises(LiftlsError, match="cannot be a part of itself"):
        plan.fill("R5", {"from": "tax::vat", "parts": "tax::vat"})


def test_a_method_that_a_library_may_call_cannot_be_marked_for_removal(plan_for):
    source = (
        "import xml.sax\nclass _Strict:\n    def startElement(self, name, attrs): ...\n"
        "Parser = type('Parser', (_Strict, xml.sax.ContentHandler), {})\n"
    )
    assert plan_for({"shop/feeds.py": source}).fill("R6", "feeds::_Strict.startElement") == [
        "shop/feeds.py:3 `_Strict` or an instance is passed on to code that may call `startElement`"
    ]


def test_a_package_is_not_dead_while_modules_stay_in_it(plan_for):
    plan = plan_for({"shop/old/__init__.py": "", "shop/old/rates.py": "A = 1\n"})

    assert plan.fill("R6", "shop/old") == [
        "shop/old/__init__.py:1 `shop/old/__init__.py` is the package of `shop/old/rates.py`"
    ]
    assert plan.fill("R6", ["shop/old", "shop/old/rates.py"]) == "resolved"


@pytest.mark.parametrize("name", ["total", "vat", "net", "prices_off"])
def test_a_function_or_a_local_variable_is_no_read_of_a_flag(plan_for, name):
    plan = plan_for({"shop/more.py": "def f(prices_off):\n    return prices_off\n"})
    assert plan.fill("M1", {name: False})[0].startswith(f"no code reads the flag `{name}`")


FLAGGED = """\
import os

NEW_CART = "new_cart"


def price(flags, settings, gate):
    "It mentions fast_tax."
    if flags.is_enabled(NEW_CART) or os.environ.get("FEATURE_GIFTS"):
        return settings.FEATURES["coupons"], gate.switched_on("own")
"""


def test_each_flag_must_be_read_and_each_that_is_read_declared(plan_for):
    plan = plan_for({"shop/flagged.py": FLAGGED})

    assert plan.fill("M1") == "resolved"
    assert plan.fill(
        "M1", {"flags": {"new_cart": False, "coupon": True, "fast_tax": 0}, "readers": "switched_on"}
    ) == [
        "shop/flagged.py:8 it reads the flag `FEATURE_GIFTS`, which is not declared",
        "shop/flagged.py:9 it reads the flag `coupons`, which is not declared; did you mean `coupon`?",
        "shop/flagged.py:9 it reads the flag `own`, which is not declared",
        "no code reads the flag `coupon`; if a function of yours does, list that under `readers`",
        "no code reads the flag `fast_tax`; if a function of yours does, list that under `readers`",
    ]


def test_a_flag_rolls_out_in_a_phase_of_the_migration(plan_for):
    plan = plan_for({"shop/flagged.py": "import settings\nON = settings.GIFTS\n"})
    value = {"GIFTS": {"default": False, "rollout": [10, 100], "phase": "Switch"}}

    assert "has no phase `Switch`" in plan.fill("M1", value)[0]
    plan.fill("R8", {"name": "Switch", "check": "true"})
    assert plan.state("M1") == "resolved"


@pytest.mark.parametrize("folder", ["shop", "."])
def test_the_public_api_must_not_break_since_the_revision_and_nothing_is_imported(plan_for, folder):
    plan = plan_for({"shop/loud.py": "open('imported', 'w')\n"}, folder)
    plan.commit()
    assert plan.fill("M2", "HEAD") == "resolved"
    plan.edit("shop/tax.py", "_old_rate", "_older_rate")
    plan.edit("shop/orders.py", "def label(name, count)", "def label(name, count, unit)")
    plan.edit("shop/tax.py", "def duty", "def levy")
    plan.commit()
    before = plan.git("status", "--porcelain"), plan.git("worktree", "list"), plan.git("for-each-ref")

    assert sorted(plan.sync("M2")) == [
        "shop/orders.py:13 `shop.orders.label`: parameter was added as required (`unit`)",
        "shop/tax.py:1 `shop.tax.duty`: public object was removed; it was on line 13",
    ]
    assert plan.fill("M2", {"revision": "HEAD~1", "accept": ["shop.orders", "shop.tax.duty"]}) == "resolved"
    assert (
        plan.git("status", "--porcelain"),
        plan.git("worktree", "list"),
        plan.git("for-each-ref"),
    ) == before
    assert not list(plan.root.rglob("imported"))
    with pytest.raises(LiftlsError, match="git finds no revision `--output=x`"):
        plan.fill("M2", "--output=x")


def test_namesakes_in_bare_folders_are_each_compared_and_what_cannot_be_read_is_named(plan_for):
    files = {"a/util.py": "def f(): ...\n", "b/util.py": "def g(): ...\n", "shop/old.py": "print 'x'\n"}
    plan = plan_for(files, ".")
    plan.commit()
    plan.edit("a/util.py", "def f", "def h")

    assert plan.fill("M2") == [
        "a/util.py:1 `util.f`: public object was removed; it was on line 1",
        "shop/old.py:1 `shop.old` was not compared, since this Python cannot parse its old text",
    ]


def test_a_name_that_moves_and_is_imported_back_is_no_break(plan):
    plan.commit()
    plan.fill("M2")
    (plan.root / "shop/rates.py").write_text((plan.root / "shop/tax.py").read_text())
    (plan.root / "shop/tax.py").write_text("from shop.rates import duty, vat\n")

    assert plan.sync("M2") == "resolved"


METERED = '''\
"""It mentions latency."""
ERRORS = Counter("checkout_errors", "Failed checkouts")


def pay(statsd):
    statsd.incr("shop.payments")
'''


@pytest.mark.parametrize(
    ("metric", "condition", "fault"),
    [
        ("", 'rate(checkout_errors_total{code="5"}[5m]) / shop.payments > 1% for 10m', None),
        ("", "not (shop.payments >= 1 and checkout_errors < 2) or absent(shop.payments)", None),
        ("", "checkout_errors >", "the alert `a` does not parse: it ends too soon"),
        ("", "checkout_errors + 1", "the alert `a` does not parse: it compares nothing"),
        ("", "rate(checkout_errors > 1", "the alert `a` does not parse: a `)` is missing"),
        ("", "exec(checkout_errors) > 1", "the alert `a` does not parse: there is no function `exec`"),
        ("", "2 > 1", "the alert `a` uses no metric"),
        ("", "refunds > 1", "the alert `a` uses `refunds`, which is not declared"),
        ("latency", "p95(latency) > 500ms", "no string in the code names the metric `latency`"),
    ],
)
def test_alerts_must_parse_and_use_declared_metrics_that_the_code_names(plan_for, metric, condition, fault):
    plan = plan_for({"shop/metered.py": METERED})
    value = {
        "metrics": ["checkout_errors", "shop.payments", *filter(None, [metric])],
        "alerts": {"a": condition},
    }

    assert plan.fill("M3") == "resolved"
    assert plan.fill("M3", value) == ([fault] if fault else "resolved")


@pytest.mark.parametrize(
    ("hole", "value", "said"),
    [
        ("R1", '{"layers": ', "it is not valid JSON"),
        ("R1", '# Top first\n["cli", "tax"]', "it is not valid JSON"),
        ("R1", "cli > cli", "a layer is there twice"),
        ("R1", '{"a": "cli", "b": "shop.cli"}', "`shop/cli.py` cannot be in two layers"),
        ("R1", "cli > ../../elsewhere", "is no path within the project"),
        ("R1", '{"layers": ["cli", "tax"], "forbids": []}', "`forbids`: there is no such field"),
        ("R2", '{"tax": {}}', "responsibility`: it is missing"),
        ("R4", '{"clones": "tax::duty", "into": "tax"}', "write it as FILE::NAME"),
        (
            "R4",
            '{"clones": "tax::duty", "into": "tax::vat", "arguments": {"tax::duty": "exit()"}}',
            "a literal",
        ),
        ("R7", '{"coverage": 0.8}', "did you mean 80"),
        ("R7", '{"path": "shop/tax.py"}', "no name for a file of tests"),
        ("R8", '{"name": "a", "check": "pytest && rm x"}', "it runs without a shell"),
        ("M2", "HEAD", "git finds no revision"),
        ("R10", "x", "has no hole `R10`"),
        ("R5", None, "has no suggestion; give a value, such as"),
    ],
)
def test_a_value_that_is_not_of_the_type_is_refused_and_nothing_changes(plan, hole, value, said):
    with pytest.raises(LiftlsError, match=said):
        plan.fill(hole, value)
    assert plan.sessions.show(plan.id).current_draft.version == 1
