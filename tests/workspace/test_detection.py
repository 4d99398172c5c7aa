from dataclasses import replace

from liftls import rules
from liftls.data.changes import AddCheck, Annotate
from liftls.workspace import fills
from support import DISCOUNT, GET_USER, analyse

EVERYTHING = '''\
import os

def work(name, count):
    """Do it.

    Args:
        name: What to work on.
    """
    assert (name, "needed")
    file = open(name)
    os.system("rm " + name)
    connect(password="hunter2!")
    if count < 0:
        raise KeyError(count)
    return len(file.read()) / count
'''


def test_holes_come_in_priority_order():
    _, analysis = analyse(EVERYTHING, profile="strict")
    assert [hole.rule.code for hole in analysis.reported()] == [
        "command-injection",
        "hardcoded-secret",
        "missing-precondition",
        "missing-postcondition",
        "unclosed-resource",
        "undocumented-exception",
        "missing-parameter-type",
        "missing-parameter-type",
        "missing-return-type",
        "weak-invariant",
        "vague-intent",
        "missing-rationale",
        "undocumented-parameter",
        "missing-example",
    ]


def test_several_holes_of_one_rule_are_told_apart_by_subject():
    source = (
        'def f(a):\n    """Do it."""\n    if a:\n        raise KeyError\n    if not a:\n        raise {}\n'
    )
    identifiers = [
        [hole.identifier for hole in analyse(source.format(second), select="errors")[1].reported()]
        for second in ("KeyError", "OSError")
    ]
    assert identifiers == [
        ["specify_error_handling"],
        ["specify_error_handling_KeyError", "specify_error_handling_OSError"],
    ]


def test_an_identifier_does_not_depend_on_where_the_code_stands():
    moved = "import os\n\n" + GET_USER.replace(":\n", ":\n    log()\n", 1)
    first, second = (analyse(source)[1].reported()[0].identifier for source in (GET_USER, moved))
    assert first == second
    assert first.startswith("security_critical_")


def test_a_failing_rule_gives_one_message_and_the_others_go_on(monkeypatch):
    def fail(ctx):
        raise ZeroDivisionError

    found = rules.detectors()
    monkeypatch.setitem(found, "missing-return-type", found["missing-return-type"]._replace(detect=fail))
    _, analysis = analyse(GET_USER + DISCOUNT)
    assert [message.split(";")[0] for _, message in analysis.problems] == [
        "The rule `missing-return-type` failed on `get_user` with ZeroDivisionError"
    ]
    assert {hole.rule.code for hole in analysis.reported()} == {"sql-injection", "missing-parameter-type"}


def test_a_fill_that_breaks_the_code_or_misses_its_hole_is_not_offered():
    workspace, analysis = analyse(DISCOUNT)
    hole = analysis.reported()[0]
    statement = analysis.scope(hole.place.key).body[0]
    changes = [
        Annotate("price", "flo at"),
        AddCheck("guard", "price < 0", "no", statement),
        Annotate("price", "int"),
    ]
    tried = replace(hole, fills=tuple(replace(hole.fills[0], changes=(change,)) for change in changes))
    assert [offer.fill.changes for offer in fills.offers(workspace, analysis, tried)] == [(changes[2],)]


def test_a_fill_that_would_lose_a_comment_is_not_offered():
    source = (
        'def f(db, a):\n    db.execute("SELECT 1 FROM t WHERE a = %s" % (\n        a,  # checked\n    ))\n'
    )
    workspace, analysis = analyse(source)
    hole = analysis.reported()[0]
    assert hole.fills
    assert fills.offers(workspace, analysis, hole) == []
