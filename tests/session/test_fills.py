import re

import pytest

from liftls import LiftlsError
from support import GET_USER, ask

LOOKUP = """\
import math

class Missing(KeyError): ...

def find(table, key):
    local = table[key]
    return local
"""


@pytest.mark.parametrize(
    ("hole", "value", "cause"),
    [
        ("type_key", "flaot", "`float`"),
        ("type_key", "list[", "parse"),
        ("type_key", "int = 3", "parse"),
        ("type_key", "print(1)", "type"),
        ("type_key", "math.nothing", "nothing"),
        ("type_key", "  ", "empty"),
        ("add_preconditions", "kee > 0", "`key`"),
        ("add_preconditions", "local > 0", "local"),
        ("add_preconditions", "result > 0", "result"),
        ("add_preconditions", "key >", "expression"),
        ("add_preconditions", "table.pop(key)", "pop"),
        ("add_preconditions", "(x := key)", "side effect"),
        ("add_preconditions", "open(key).read()", "side effect"),
        ("add_postconditions", "print(result) is None", "print"),
        ("specify_error_handling", "KeyEror: If it is absent.", "`KeyError`"),
        ("specify_error_handling", "math: Never.", "exception"),
        ("clarify_intent", "...", "no words"),
        ("clarify_intent", "Find \x1b[2J it in the table.", "U+001B"),
        ("document_parameters", "tabel: Where to look.", "`table`"),
        ("type_kee", "int", "`type_key`"),
    ],
)
def test_a_value_of_the_wrong_type_is_refused_with_its_reason_and_changes_nothing(
    project, hole, value, cause
):
    before = project.open(LOOKUP, "find")
    with pytest.raises(LiftlsError, match=re.escape(cause)):
        project.fill(hole, value)
    assert project.now == before


def test_fills_of_every_kind_become_code(project):
    project.open(LOOKUP, "find")
    for hole, value in {
        "type_table": "Mapping[str, Decimal]",
        "type_key": "str",
        "return_type": "Decimal",
        "specify_error_handling": "Missing: If the key is absent.",
        "add_postconditions": "math.isfinite(result)",
        "add_preconditions": "key must be sanitized",
        "clarify_intent": 'Look up the """price""" of a key.',
        "add_rationale": "Callers hold only keys.",
        "document_parameters": "table: Prices by their keys.\nkey: The key to look up.",
        "add_usage_examples": ">>> find({'a': 1}, 'a')\n1",
    }.items():
        assert hole not in project.fill(hole, value).ambiguities
    assert project.file.read_text() == LOOKUP
    namespace = {}
    exec(project.written(), namespace)
    assert str(namespace["find"].__annotations__["table"]) == "collections.abc.Mapping[str, decimal.Decimal]"
    for text in (
        'Look up the """price""" of a key.',
        "Missing: If the key is absent.",
        "post: math.isfinite(__return__)",
        "Requires (unchecked): key must be sanitized",
        "key: The key to look up.",
    ):
        assert text in namespace["find"].__doc__
    assert project.sessions.finalize(project.id).current_draft.validation_status == "valid"


def test_a_guard_opens_a_hole_for_its_exception_and_types_improve_the_return_suggestion(project):
    project.open("def add(a, b):\n    return a + b\n", "add")
    project.fill("type_a", "int")
    project.fill("type_b", "int")
    assert project.hole("return_type").constraints["suggestions"] == ["int"]
    project.fill("add_preconditions", "a > 0")
    (suggestion,) = project.hole("specify_error_handling").constraints["suggestions"]
    assert suggestion.startswith("ValueError: ") and "a > 0" in suggestion


def test_next_gives_the_findings_before_the_checklist(project):
    project.open()
    project.sessions.reject(project.id, "add_preconditions", "Any numbers do.")
    assert project.now.ambiguities[0] == "add_postconditions"
    assert project.hole("add_postconditions").constraints["depends_on"] == ["return_type"]
    assert project.sessions.next(project.id).identifier == "type_price"
    for hole in ("type_price", "type_discount_rate", "return_type"):
        project.fill(hole, "float")
    assert project.sessions.next(project.id).identifier == "add_postconditions"


def test_a_security_fix_and_a_resource_fix_are_generated_together(project):
    source = "import sqlite3\n\n" + GET_USER.replace(
        "    query", "    log = open('log')\n    log.read()\n    query", 1
    )
    holes = project.open(source, "get_user").ambiguities
    project.fill(holes[0])
    project.fill("specify_resource_cleanup")
    text = project.written()
    assert "with open('log') as log:" in text
    assert 'db.execute(query, (f"{username}",))' in text
    assert project.now.current_draft.state.pending == []


def test_a_rejected_hole_is_not_reported_until_its_evidence_changes(project):
    def reported():
        return [hole["code"] for hole in ask(project.root, "check", "--select", "security")["holes"]]

    hole = project.open(GET_USER, "get_user").ambiguities[0]
    with pytest.raises(LiftlsError, match="needs a reason"):
        project.sessions.reject(project.id, hole, " ")
    project.sessions.reject(project.id, hole, "Only the admin calls it.")
    assert hole not in project.type("def get_user", "# Moved down.\n\ndef get_user").ambiguities
    assert reported() == []
    assert project.type("SELECT *", "DELETE").ambiguities[0].startswith("security_critical_")
    assert reported() == ["sql-injection"]


def test_a_contradiction_is_named_and_blocks_finalizing_until_a_clause_is_dropped(project):
    project.open()
    draft = project.fill("add_preconditions", "price > 5\ndiscount_rate > 0\nprice < 2").current_draft
    assert draft.validation_status == "contradictory"
    assert draft.smt_results[0]["conflict"] == ["price > 5", "price < 2"]
    with pytest.raises(LiftlsError, match="`price > 5` and `price < 2` cannot both hold"):
        project.sessions.finalize(project.id)
    assert (
        project.fill(draft.ambiguities[0], "drop price < 2").current_draft.validation_status == "incomplete"
    )
    assert "price < 2" not in project.written()


@pytest.mark.parametrize(("value", "stays"), [(None, "price > 5"), ("price < 100", "price < 100")])
def test_a_condition_that_adds_nothing_is_dropped_or_replaced(project, value, stays):
    project.open()
    draft = project.fill("add_preconditions", "price > 5\nprice > 0").current_draft
    assert draft.smt_results[0]["weak"] == [{"clause": "price > 0", "implied_by": ["price > 5"]}]
    assert "`price > 0` follows from `price > 5`" in project.hole("strengthen_invariants").description
    assert "strengthen_invariants" not in project.fill("strengthen_invariants", value).ambiguities
    assert (stays in project.written(), "price > 0" in project.written()) == (True, False)


def test_a_conflict_in_the_source_is_one_hole_that_a_rejection_closes_everywhere(project):
    session = project.open("def f(n: int) -> None:\n    assert n > 5\n    assert n < 2\n", "f")
    (hole,) = ask(project.root, "check", "--select", "quality")["holes"]
    assert [name for name in session.ambiguities if "conflict" in name] == [hole["identifier"]]
    project.sessions.reject(project.id, hole["identifier"], "It must never be called.")
    assert ask(project.root, "check", "--select", "quality")["holes"] == []


@pytest.mark.parametrize(
    ("style", "error"),
    [
        ("guard", "ValueError"),
        ("assert", "AssertionError"),
        ("icontract", "ViolationError"),
        ("deal", "PreContractError"),
        ("docstring", None),
    ],
)
def test_each_contract_style_gives_code_that_enforces_the_precondition(project, style, error):
    project.open(settings=f'contract-style = "{style}"')
    project.fill("add_preconditions", "0 <= discount_rate <= 1")
    project.fill("add_postconditions", "result <= price")
    namespace = {}
    exec(compile(project.written(), project.file, "exec"), namespace)
    function = namespace["calculate_discount"]
    assert function(100, 0.25) == 75
    if error:
        with pytest.raises((ValueError, AssertionError)) as raised:
            function(100, 2)
        assert raised.typename == error
    else:
        assert "pre: 0 <= discount_rate <= 1" in function.__doc__


def test_a_guard_goes_below_a_global_declaration(project):
    project.open("N = 0\ndef f(x):\n    global N\n    N += x\n    return N\n", "f")
    project.fill("add_preconditions", "N + x < 100")
    namespace = {}
    exec(project.written(), namespace)
    assert namespace["f"](5) == 5


@pytest.mark.parametrize("style", ["guard", "icontract", "deal"])
def test_conditions_are_checked_in_the_order_they_were_given(project, style):
    project.open(settings=f'contract-style = "{style}"')
    project.fill("add_preconditions", "price is not None\nsum(map(abs, [price])) > 0")
    namespace = {}
    exec(compile(project.written(), project.file, "exec"), namespace)
    with pytest.raises((ValueError, AssertionError)):
        namespace["calculate_discount"](None, 0)


def test_a_new_guard_extends_a_raises_entry_that_is_there(project):
    source = (
        'def f(x):\n    """Do it.\n\n    Raises:\n        ValueError: On Sundays.\n    """\n    return x\n'
    )
    project.open(source, "f")
    project.fill("add_preconditions", "x > 0")
    assert "ValueError: On Sundays. Also unless `x > 0`." in project.written()


def test_a_hole_keeps_its_name_when_its_siblings_close_and_a_new_question_gets_a_new_one(project):
    holes = project.open("def f(a, items):\n    return items[0] / a\n", "f").ambiguities
    for hole in holes[:2]:
        project.fill(hole)
    left = project.fill("specify_error_handling", "KeyError: If absent.").ambiguities
    assert [name for name in left if name.startswith(("add_pre", "specify"))] == [
        "specify_error_handling_ValueError"
    ]


def test_a_refinement_replaces_the_weak_condition_and_not_one_with_a_deal_message(project):
    guard = '@deal.pre(lambda x: x > 0 or "too small")\n'
    body = 'def f(x: int) -> int:\n    """post: __return__ == __return__"""\n    return 2 * x\n'
    project.open(f"import deal\n{guard}{body}", "f")
    project.fill("strengthen_invariants", "__return__ > x")
    project.written()
    text = project.file.read_text()
    assert guard in text and "post: __return__ > x" in text and "==" not in text
