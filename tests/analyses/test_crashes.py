"""The crash analysis against CPython, and as files change."""

import itertools
import random
import textwrap

import pytest

from liftls.workspace import fills
from liftls.workspace.workspace import Workspace
from support import analyse, context

FLAGS = "abc"


def condition(rng):
    first, second = (rng.choice(["", "not "]) + flag for flag in rng.sample(FLAGS, 2))
    return rng.choice([first, first, f"{first} and {second}", f"{first} or {second}"])


def block(rng, statements, depth):
    lines = []
    for _ in range(rng.randint(1, 3)):
        if depth and rng.random() < 0.7:
            lines += [f"if {condition(rng)}:", textwrap.indent(block(rng, statements, depth - 1), "    ")]
            if rng.random() < 0.4:
                lines += ["else:", textwrap.indent(block(rng, statements, depth - 1), "    ")]
        else:
            lines.append(rng.choice(statements))
    return "\n".join(lines)


def failing_lines(source, exception):
    names, lines = {}, set()
    exec(compile(source, "sample", "exec"), names)
    for flags in itertools.product([False, True], repeat=len(FLAGS)):
        try:
            names["f"](*flags)
        except exception as error:
            lines.add(error.__traceback__.tb_next.tb_lineno)
    return lines


@pytest.mark.parametrize(
    ("rule", "exception", "start"),
    [("unbound-variable", UnboundLocalError, "pass"), ("none-dereference", AttributeError, "x = None")],
)
def test_a_function_of_flags_is_reported_if_and_only_if_some_call_fails(rule, exception, start):
    failed = 0
    for seed in range(150):
        body = block(random.Random(seed), ["x = 1", "x = 1", "y = x.real", "return", "pass"], 2)
        source = f"def f({', '.join(FLAGS)}):\n" + textwrap.indent(f"{start}\n{body}\nx = 1\n", "    ")
        holes = analyse(source, select=rule, profile="strict")[1].reported()
        reported = {source.count("\n", 0, hole.place.start) + 1 for hole in holes}
        expected = failing_lines(source, exception)
        assert reported <= expected and bool(reported) == bool(expected), f"seed {seed}:\n{source}"
        failed += bool(expected)
    assert 20 < failed < 130


def test_each_fill_ends_the_crash_and_leaves_working_calls_alone():
    source = "import re\n\ndef f(text):\n    return re.search('[0-9]+', text).group()\n"
    workspace, analysis = analyse(source, select="none-dereference")
    (hole,) = analysis.reported()
    outcomes = []
    for offer in fills.offers(workspace, analysis, hole):
        names = {}
        exec(fills.apply_edits(source, offer.edits), names)
        assert names["f"]("a12") == "12"
        try:
            outcomes.append(names["f"]("a"))
        except ValueError as error:
            outcomes.append(str(error))
    assert outcomes == ["text does not have the expected form", None]
    assert hole.bulk_fill(["none-dereference"]) is None


def test_the_evidence_leads_from_the_birth_through_each_call_to_the_operation():
    source = textwrap.dedent(
        """
        def find(users, name):
            for user in users:
                if user.name == name:
                    return user

        def mail(user):
            return user.email

        def f(users, name):
            found = find(users, name)
            chosen = found
            return mail(chosen)
        """
    )
    (hole,) = analyse(source, select="none-dereference")[1].reported()
    assert [cited.message for cited in hole.evidence] == [
        "`find` may end after this with no `return`",
        "`find(users, name)` may give None",
        "`found` takes that value",
        "`chosen` takes that value",
        "`mail` gets it as `user`",
        "`user.email` then raises `AttributeError`",
    ]


def test_mending_a_callee_clears_its_caller():
    caller = "def f(n):\n    return name_of(n).upper()\n\n"
    callee = "def name_of(n):\n    if n > 3:\n        return 'a'\n    return {}\n"
    workspace, settings = Workspace(), context(select="none-dereference")
    counts = [
        len(workspace.analyse("sample.py", caller + callee.format(last), settings).reported())
        for last in ("None", "''", "None")
    ]
    assert counts == [1, 0, 1]


def test_recursive_functions_get_their_summaries():
    source = textwrap.dedent(
        """
        def find(node, key):
            if node.key == key:
                return node
            for child in node.children:
                return search(child, key)

        def search(node, key):
            return find(node, key)

        def f(tree):
            return search(tree, "a").key
        """
    )
    (hole,) = analyse(source, select="none-dereference")[1].reported()
    assert hole.place.key.name == "f"
