"""Damaged code, docstrings and contracts. CPython's own parser is the judge."""

import ast
import warnings

from fuzz.mutations import CODE, PIECES, damaged
from liftls.semantic.index.scopes import index_of
from liftls.syntax.lowering import Lifted, lift_unit
from liftls.syntax.units import UnitKind, split
from liftls.workspace import fills
from liftls.workspace.workspace import Workspace
from support import analyse, context

DOCSTRING_LINES = [
    *("", "", "Do the thing well enough.", "Text: with a colon", "é😀 \\n \\", ">>> f(1)", "Usage::", "```"),
    *(
        "Args:",
        "Args: a: First.",
        "Keyword Args:",
        "Returns:",
        "Raises:",
        "Raises: KeyError",
        "Note:",
        "Example:",
    ),
    *("Parameters", "Returns", "Raises", "----------", "===", "a : int, optional", "a, b", "*rest", ":", "-"),
    *("a: The first.", "b (int): The second.", "- `a` -- First", "KeyError: If absent.", "int: A count."),
    *(
        ":param a: First.",
        ":param int b:",
        ":type a: int",
        ":raises KeyError: No.",
        ":raises:",
        ":returns: It.",
    ),
    *(":rtype:", ":param:", ":class:`a.B`: If so.", "pre:", "pre: a > 0", "post: __return__ >= 0", "and b"),
    *("Effect: Writes.", "On failure: Raises.", "Requires (unchecked): calm"),
]
ATOMS = [
    "a",
    "b",
    "s",
    "result",
    "_",
    "0",
    "-1",
    "2.5",
    "1e999",
    "''",
    "'x'",
    "None",
    "True",
    "[]",
    "(a, b)",
    "c",
]
FORMS = [
    *(
        f"{{}} {op} {{}}"
        for op in ("+", "-", "*", "/", "//", "%", "**", "<<", "&", "<", "==", "is", "not in")
    ),
    *(
        "{} and {}",
        "{} or\n        {}",
        "not {}",
        "({})",
        "len({})",
        "abs({})",
        "{}[{}]",
        "{}[{}:]",
        "{}.real",
    ),
    *(
        "{} if {} else {}",
        "{} < {} <= {}",
        "all({} for c in {})",
        "isinstance({}, int)",
        "max({}, {})",
        "int({})",
    ),
    *(
        "{}.startswith({})",
        "(c := {})",
        "lambda: {}",
        "f'{{{}}}'",
        "*{}",
        "{{{}: {}}}",
        "range({})",
        "sum({})",
    ),
]


def tree_of(text):
    with warnings.catch_warnings(action="ignore"):
        try:
            compile(text, "<fuzz>", "exec", dont_inherit=True)
            return ast.parse(text)
        except SyntaxError:
            return None


def functions_of(body, owners=()):
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from functions_of(node.body, (*owners, node.name))
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield (*owners, node.name)


def bugs(analysis):
    return [message for _, message in analysis.problems if "bug in liftls" in message]


def test_units_tile_any_text_and_agree_with_cpython_and_with_a_fresh_split(fuzz):
    def check(rng):
        old = CODE
        units = split(old)
        for _ in range(3):
            text = damaged(rng, old, most=2)
            units, old = split(text, old, units), text
            assert "".join(unit.text for unit in units) == text
            assert units == split(text)
            if tree := tree_of(text):
                found = [(*(o.name for o in u.owners), u.name) for u in units if u.kind is UnitKind.FUNCTION]
                assert found == list(functions_of(tree.body))

    fuzz(200, check)


def test_a_damaged_unit_has_the_same_index_whether_or_not_it_is_lifted(fuzz):
    intact = {unit.text for unit in split(CODE)}

    def check(rng):
        for unit in split(damaged(rng, CODE, most=4)):
            if unit.text not in intact:
                assert index_of(Lifted(unit.kind, unit.text)) == index_of(lift_unit(unit)), unit.text

    fuzz(100, check)


def test_damaged_code_fails_no_rule_and_valid_code_stays_valid_when_fixed(fuzz):
    def check(rng):
        text = damaged(rng, CODE, most=2)
        workspace, analysis = analyse(text)
        assert not bugs(analysis)
        if tree_of(text):
            assert not analysis.problems, analysis.problems[0].message
            assert tree_of(fills.fix(workspace, analysis, unsafe=True).text)

    fuzz(20, check)


def test_any_docstring_is_read_alike_with_any_line_ending_and_keeps_its_words_when_filled(fuzz):
    def entries(analysis):
        docstring = analysis.scope(analysis.functions[0]).docstring
        spans = [(section.start, section.end) for section in docstring.sections]
        assert all(docstring.node.start < start < end < docstring.node.end for start, end in spans)
        assert spans == sorted(spans)
        return [(s.kind, e.names, e.type, e.description) for s in docstring.sections for e in s.entries]

    def check(rng):
        rows = [" " * rng.choice([0, 4, 4, 4, 8, 8, 6]) + rng.choice(DOCSTRING_LINES) for _ in range(8)]
        words = "\n".join(rows[: rng.randint(1, 8)]).lstrip(" ") + rng.choice(["", "\n    "])
        words = damaged(rng, words) if rng.random() < 0.3 else words
        head = f'def f(a, b=1, *rest):\n    {rng.choice(["", "", "r"])}"""{words}"""\n'
        text = head.replace("\r", "") + "    if a < b:\n        raise OSError('too small')\n    return 1\n"
        if not (tree := tree_of(text)) or len(tree.body[0].body) != 3:
            return
        workspace, analysis = analyse(text, profile="strict", select="errors,documentation")
        assert not analysis.problems
        assert entries(analysis) == entries(analyse(text.replace("\n", "\r\n"), select="xss")[1])
        (before,), (after,) = tree.body, tree_of(fills.fix(workspace, analysis, unsafe=True).text).body
        assert [*map(ast.dump, before.body[1:])] == [*map(ast.dump, after.body[1:])]
        remaining = iter("".join(ast.get_docstring(after).split()))
        assert all(letter in remaining for letter in "".join(ast.get_docstring(before).split()))

    fuzz(100, check)


def test_any_contract_is_read_and_judged_without_a_failure(fuzz):
    def expression(rng, depth):
        if not depth or rng.random() < 0.2:
            return rng.choice(ATOMS if rng.random() < 0.97 else PIECES)
        return rng.choice(FORMS).format(*(expression(rng, depth - 1) for _ in range(3)))

    def check(rng):
        pre, post, guard, decorated = (expression(rng, 2) for _ in range(4))
        lines = [
            (f"@icontract.require(lambda a, b, s: ({decorated}))" if rng.random() < 0.3 else ""),
            "def f(a: int, b: float, s: str):",
            f'    """Work.\n\n    pre: {pre}\n    post: {post}\n    """',
            rng.choice(["", f"    assert ({guard})", f"    if ({guard}):\n        raise ValueError"]),
            "    return a + len(s)\n",
        ]
        analysis = Workspace(solves=True).analyse("sample.py", "\n".join(lines), context(profile="strict"))
        assert not bugs(analysis)

    fuzz(30, check)
