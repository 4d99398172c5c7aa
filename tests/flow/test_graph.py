"""The graph, and what is computed from it, on small functions. `use(...)` marks the places asked about."""

import textwrap

import pytest

from liftls.flow.cfg import graph_of
from liftls.flow.conditions import path_conditions
from liftls.flow.dataflow import Flow
from liftls.flow.narrowing import predicates
from liftls.flow.reachability import is_reachable, may_be_unbound, never_returns
from liftls.flow.use_def import reaching
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression
from support import analyse, analyse_project, write


def function(body, before=""):
    source = f"{before}\ndef sample(self, given):\n{textwrap.indent(body, '    ')}\n"
    workspace, analysis = analyse(source, select="dead-code")
    assert not analysis.problems
    return FunctionContext(workspace.db, next(key for key in analysis.functions if key.name == "sample"))


def uses(ctx):
    return [call for call in ctx.scope.calls if call.name == "use"]


def values(ctx, call):
    """The constants that reach a use, with the kind of any other binder, and `-` for no value."""
    use = call.args[0].value
    found = [
        str(value.value) if isinstance(value, nodes.Constant) else type(binder).__name__
        for binder, value in reaching(ctx, use)
    ]
    return " ".join([*found, "-"] if may_be_unbound(ctx, use) else found)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x = 1\nif given: x = 2\nuse(x)\nx = 3\nuse(x)", ["1 2", "3"]),
        ("for item in given:\n use(x)\n x = 1\nelse:\n x = 2\nuse(x)", ["1 -", "2"]),
        ("while True:\n x = 1\n if given: break\n x = 2\nuse(x)", ["1"]),
        ("try:\n x = f()\nfinally:\n use(x)\nuse(x)", ["Assign -", "Assign"]),
        ("try:\n x = 1\n f()\n x = 2\nexcept E:\n use(x)", ["1"]),
        ("x = 1\ntry: f()\nexcept E as x: use(x)\nuse(x)", ["ExceptHandler", "1 -"]),
        ("x = 1\ntry: f()\nexcept* A: x = 2\nexcept* B: use(x)", ["1 2"]),
        ("try: x = f()\nexcept* A: x = 2\nuse(x)", ["Assign 2"]),
        ("with suppress(E):\n x = f()\nwith open(given):\n y = f()\nuse(x)\nuse(y)", ["Assign -", "Assign"]),
        ("x = 1\n[use(x) for x in use(x)]\nuse(x)", ["1", "Loop", "1"]),
        ("x = 1\nf(lambda: use(x), lambda x: use(x))\nx = 2", ["1 2", "Param"]),
        ("x = 1\ndef inner(key=lambda x: x, all=[y for y in x]): pass\nx = 2\nuse(x)", ["2"]),
        ("y = given and (x := 1) and use(x)\nuse(x)", ["1", "1 -"]),
        ("match given:\n case [x] if use(x): pass\n case _: x = 1\nuse(x)", ["Pattern", "Pattern 1"]),
        ("x: int\nif given: x = 1\nuse(x)\nuse(x)\ndel x\nuse(x)", ["1 -", "1", "-"]),
        ("if given: x = 1\nelse: exit()\nuse(x)", ["1"]),
        ("use(self.x)\nself.x = 1\nuse(self.x)\nself = given\nuse(self.x)", ["-", "1", "-"]),
    ],
)
def test_a_use_sees_the_bindings_of_the_paths_to_it(body, expected):
    ctx = function(body)
    assert [values(ctx, call) for call in uses(ctx)] == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if a or b:\n assert c\n use()", ["c", "a or b"]),
        ("if a: exit()\nelif b: return\nuse()", ["not b", "not a"]),
        ("with lock:\n if a: raise E\nuse()", ["not a"]),
        ("try:\n assert a\nexcept E:\n pass\nuse()", []),
        ("while a:\n if b: continue\n f()\nuse()", ["not a"]),
        ("while a:\n if b: break\nuse()", []),
        ("a or exit()\nx = [b and use() for y in given if c] if d else 0", ["b", "c", "d", "a"]),
        ("try:\n if a: return\nfinally:\n if b: use()", ["b"]),
    ],
)
def test_path_conditions_hold_on_every_path(body, expected):
    ctx = function(body)
    conditions = path_conditions(ctx, *uses(ctx))
    assert [
        ctx.text(test) if outcome else f"not {ctx.text(test)}" for test, outcome in conditions
    ] == expected


HELPERS = """\
import abc, sys, unittest
def stop(): sys.exit(1)
def ask():
    if input(): ask()
    else: stop()
def spin(): spin()
def generate():
    yield 1
    raise E
def swallowed():
    with Quiet(): raise E
def logged():
    with open("log") as file: sys.exit(file.name)
@retry
def wrapped(): raise E
class Base(unittest.TestCase):
    def refuse(self): raise E
    def decline(self): self.refuse()
    def hook(self): raise E
    def call_hook(self): self.hook()
    def missing(self): raise NotImplementedError
    @abc.abstractmethod
    def abstract(self): raise E
class Derived(Base):
    def refuse(self): stop()
    def hook(self): pass
base: Base
"""
STOPS = ["stop()", "ask()", "logged()", "base.refuse()", "base.decline()", "base.fail()", "assert False"]
GOES_ON = ["spin()", "generate()", "swallowed()", "wrapped()", "base.hook()", "base.call_hook()"]
GOES_ON += ["base.missing()", "base.abstract()", "given or stop()", "with given: stop()"]


@pytest.mark.parametrize("statement", STOPS + GOES_ON)
def test_code_after_a_call_that_never_returns_is_not_reached(statement):
    ctx = function(f"use()\n{statement}\nif given:\n use()", HELPERS)
    assert [is_reachable(ctx, call) for call in uses(ctx)] == [True, statement in GOES_ON]


def test_an_installed_package_says_which_of_its_calls_never_return(tmp_path):
    stub = "from typing import NoReturn\ndef halt() -> NoReturn: ...\ndef log() -> None: ...\n"
    stub += "class Base:\n    def fail(self) -> NoReturn: ...\nclass Tool(Base): ...\n"
    write(tmp_path, {".venv/lib/python3.11/site-packages/tool/__init__.pyi": stub})
    calls = ["halt()", "Tool().fail()", "log()"]
    source = "import tool\n" + "".join(f"def f{n}():\n tool.{call}\n" for n, call in enumerate(calls))
    workspace, analyses = analyse_project(tmp_path, {"app.py": source}, select="dead-code")
    contexts = [FunctionContext(workspace.db, key) for key in analyses["app.py"].functions]
    assert [never_returns(ctx, ctx.scope.body[0].value) for ctx in contexts] == [True, True, False]


class Counting(Flow):
    """The most steps on a path, up to `limit`. Widening goes straight there."""

    steps = 0

    def __init__(self, ctx, limit):
        super().__init__(ctx)
        self.limit = limit

    def join(self, a, b):
        return max(a, b)

    def widen(self, old, new):
        return self.limit

    def step(self, node, state):
        self.steps += 1
        return min(state + 1, self.limit)


def nested(header, depth):
    lines = [textwrap.indent(header, " " * level) for level in range(depth)]
    return "\n".join([*lines, " " * depth + "f()"])


def test_code_without_loops_is_walked_once():
    ctx = function("if given:\n f()\nelse:\n g()\nh()")
    walk = Counting(ctx, 100)
    assert (walk.block(ctx.scope.body, 0), walk.steps) == (3, 4)


@pytest.mark.parametrize("header", ["for item in given:", "try: f()\nfinally:"])
def test_nesting_does_not_multiply_the_work(header):
    ctx = function(nested(header, 18))
    walk = Counting(ctx, 10**6)
    assert walk.block(ctx.scope.body, 0) == (10**6 if header.startswith("for") else 19)
    assert walk.steps < 500
    assert len(graph_of(ctx.db, ctx.key)) < 500


def shown(predicate):
    if predicate.kind == "any":
        return [[shown(inner) for inner in alternative] for alternative in predicate.alternatives]
    return f"{'' if predicate.holds else 'not '}{predicate.kind}{predicate.op} {predicate.path or '_'}"


@pytest.mark.parametrize(
    ("test", "outcome", "expected"),
    [
        ("not (a or b.c is None)", True, ["not truthy a", "not none b.c"]),
        ("a and None != b['k']", False, [[["not truthy a"], ["none b['k']"]]]),
        ("(found := f()) is None", False, ["not none _", "not none found"]),
        ("a is None and (a := f())", True, ["call _", "truthy a"]),
        ("0 < a <= b", True, ["order> a", "order<= a", "order>= b"]),
        ("len(a) > 1", False, ["not order> _", "length<= a"]),
        ("isinstance(a, int) is False", True, ["identical _", "not instance a"]),
        ("a is not True", True, ["not identical a"]),
        ("type(a) in (int, str)", True, ["member _", "type a"]),
    ],
)
def test_an_outcome_shows_predicates(test, outcome, expected):
    assert [shown(predicate) for predicate in predicates(parse_expression(test), outcome)] == expected
