"""Candidate types for a parameter, from its default, its docstring entry and how it is used."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from liftls.analysis.constants import UNKNOWN, evaluate
from liftls.analysis.failures import PATH_NAME
from liftls.analysis.types.terms import NONE, Guess, any_of, container, named, read
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key
from liftls.model.hole import Evidence

_CLASSES: dict[str, type] = {"str": str, "bytes": bytes, "list": list, "dict": dict, "set": set}
# Too many other classes have these for them to point to a builtin.
_COMMON = {
    "get",
    "pop",
    "copy",
    "count",
    "index",
    "clear",
    "update",
    "add",
    "remove",
    "find",
    "format",
    "join",
    "replace",
}
_COMMON |= {"title", "center", "insert", "sort", "reverse", "translate", "decode", "values"}
# More uses than this add nothing but time.
_MAX_USES = 50
_DOCUMENTED = {"string": "str", "integer": "int", "boolean": "bool"}


class Candidate(NamedTuple):
    guess: Guess
    evidence: tuple[Evidence, ...]


class _Clue(NamedTuple):
    guess: Guess
    node: code.Node
    message: str
    # The function refuses any other type.
    is_required: bool = False


@Query
def parameter_types(db: Database, key: Key) -> dict[str, tuple[Candidate, ...]]:
    """For each parameter with no annotation, its candidates, best first."""
    view = View(db, key)
    return {param.name: _candidates(view, param) for param in view.params if not param.annotation}


def _candidates(view: View, param: code.Param) -> tuple[Candidate, ...]:
    uses = [] if param.stars else _uses_of_argument(view, param)
    clues = [*_stated(view, param), *_attributes(view, param, uses)]
    clues += [clue for use in uses for clue in _usage(view, use)]
    allows_none = code.is_none(param.default) or any(_tests_for_none(view, use) for use in uses)
    is_polymorphic = any(_type_test(view, use) for use in uses) and not any(c.is_required for c in clues)
    groups: dict[frozenset[object], list[_Clue]] = {}
    for clue in sorted(clues, key=lambda clue: -clue.guess.confidence):
        groups.setdefault(frozenset(clue.guess.union), []).append(clue)
    candidates = []
    for group in groups.values():
        guess = group[0].guess
        rivals = [other[0].guess for other in groups.values() if other is not group]
        is_numeric = guess.is_only("int", "float")
        if is_polymorphic or any(not (is_numeric and rival.is_only("int", "float")) for rival in rivals):
            guess = guess.doubted(guess.confidence - 0.25)
        evidence = [view.evidence(one.node, one.message.format(view.quote(one.node))) for one in group[:3]]
        if param.default and code.is_none(param.default):
            evidence.append(view.evidence(param.default, "the default is `None`"))
        if widened := any_of((guess, NONE)) if allows_none else guess:
            candidates.append(Candidate(widened, tuple(evidence)))
    return tuple(sorted(candidates, key=lambda one: -one.guess.confidence)[:3])


def _uses_of_argument(view: View, param: code.Param) -> list[code.Name]:
    """The uses that come before the name is given another value."""
    bindings = view.scope.bindings[param.name][1:]
    rebound = min(
        (one.node.end for one in bindings if not isinstance(one.node, code.AugAssign)), default=None
    )
    uses = view.scope.uses.get(param.name, [])[:_MAX_USES]
    return [use for use in uses if rebound is None or use.start < rebound]


def literal_type(value: object) -> Guess | None:
    return named(type(value).__name__) if isinstance(value, str | bytes | int | float | complex) else None


def _stated(view: View, param: code.Param) -> Iterator[_Clue]:
    if param.default:
        guess = literal_type(evaluate(param.default, view.constant))
        if guess:
            yield _Clue(
                guess.doubted(0.8 if guess.is_only("int") else 0.9), param.default, "the default is {}"
            )
        elif isinstance(param.default, code.Dict) or getattr(param.default, "kind", "") == "list":
            yield _Clue(
                container("dict" if isinstance(param.default, code.Dict) else "list", []),
                param.default,
                "the default is {}",
            )
    entry = view.scope.docstring.entry("parameters", param.name) if view.scope.docstring else None
    if entry and entry.type and (guess := documented_type(entry.type)):
        yield _Clue(guess, code.Node(entry.start, entry.end), "the docstring says {}")


def documented_type(text: str) -> Guess | None:
    text = re.sub(r",?\s*(?:optional|default\b.*)$", "", text.strip("` "), flags=re.IGNORECASE)
    if found := re.fullmatch(r"(list|set)(?: of (\w+)|\[(\w+)\])", text, re.IGNORECASE):
        return container(found[1].lower(), [documented_type(found[2] or found[3])])
    words = [_DOCUMENTED.get(word, word) for word in re.split(r" or | \| ", text)]
    if all(word in ("str", "bytes", "int", "float", "bool", "None") for word in words):
        return any_of(named(word, 0.9) for word in words)
    return container(text, []) if text in ("list", "dict", "set") else None


def _attributes(view: View, param: code.Param, uses: list[code.Name]) -> Iterator[_Clue]:
    parents = view.scope.parents
    read_from = [parent for use in uses if isinstance(parent := parents[use], code.Attr)]
    fitting = [name for name, cls in _CLASSES.items() if all(hasattr(cls, one.name) for one in read_from)]
    telling = [
        one
        for one in read_from
        if one.name not in _COMMON and isinstance(parents[one], code.Call) and not one.name.startswith("_")
    ]
    if fitting and telling:
        call = parents[telling[0]]
        has_bytes = any(isinstance(part, code.Str) and part.is_bytes for part in code.walk(call))
        name = "bytes" if has_bytes and "bytes" in fitting else fitting[0]
        guess = named(name, 0.85) if name in ("str", "bytes") else container(name, [])
        yield _Clue(guess, call, f"{{}} calls a method of `{name}`")


def _type_test(view: View, use: code.Name) -> code.Call | None:
    call = view.scope.parents.get(view.scope.parents[use])
    is_test = isinstance(call, code.Call) and call.name in ("isinstance", "type", "hasattr", "callable")
    return call if is_test and isinstance(call, code.Call) and call.argument(0) is use else None


def _tests_for_none(view: View, use: code.Name) -> bool:
    test = view.scope.parents[use]
    is_guard = any(
        clause.test and code.contains(clause.test, test)
        for clause in view.scope.clauses
        if clause.form != "docstring"
    )
    return isinstance(test, code.Compare) and code.is_none(test.operands[-1]) and not is_guard


def _usage(view: View, use: code.Name) -> Iterator[_Clue]:
    parents = view.scope.parents
    parent = parents[use]
    match parent:
        case code.BinOp() | code.AugAssign():
            yield from _arithmetic(view, parent, use)
        case code.Compare(operands=(left, right), ops=(op,)) if op not in ("is", "is not"):
            other = evaluate(right if use is left else left, view.constant)
            if op.endswith("in"):
                other = (
                    other[0]
                    if use is left and isinstance(other, tuple) and len(set(map(type, other))) == 1
                    else UNKNOWN
                )
            if guess := literal_type(other):
                yield _Clue(
                    guess.doubted(0.8 if guess.is_only("str", "bytes", "float") else 0.6),
                    parent,
                    "{} compares it with a literal",
                )
        case code.Slice():
            yield _Clue(named("int", 0.85), parents[parent], "{} slices with it")
        case code.Arg(star="") if isinstance(call := parents[parent], code.Call):
            yield from _argument(view, call, use)


def _argument(view: View, call: code.Call, use: code.Name) -> Iterator[_Clue]:
    if view.called(call) == "builtins.range":
        yield _Clue(named("int", 0.9), call, "{} counts with it")
    elif call.name == "isinstance" and _type_test(view, use) and (classes := call.argument(1)):
        required = any(
            (c.form == "assert" and c.test is call)
            or (c.form == "guard" and getattr(c.test, "operand", None) is call)
            for c in view.scope.clauses
            if c.role == "precondition"
        )
        guess = any_of(read(view, one) for one in code.items_of(classes))
        if guess and required:
            yield _Clue(guess.doubted(0.92), call, "{} is required", is_required=True)
    elif callee := view.callee(call):
        name = next((name for name, value in view.arguments(call, callee).items() if value is use), None)
        if name and (guess := _declared_types(view.db, callee).get(name)):
            yield _Clue(guess.doubted(0.8), call, "{} passes it on as a parameter of this type")


@Query
def _declared_types(db: Database, key: Key) -> dict[str, Guess | None]:
    view = View(db, key)
    return {param.name: read(view, param.annotation) for param in view.params if param.annotation}


def _arithmetic(view: View, node: code.BinOp | code.AugAssign, use: code.Name) -> Iterator[_Clue]:
    left, right = (node.left, node.right) if isinstance(node, code.BinOp) else (node.target, node.value)
    other = right if use is left else left
    constant = evaluate(other, view.constant)
    message = "{} does arithmetic with it"
    if isinstance(other, code.Str) or isinstance(constant, str | bytes):
        is_bytes = isinstance(constant, bytes)
        if node.op == "+":
            yield _Clue(named("bytes" if is_bytes else "str", 0.85), node, "{} joins it to a string")
        elif node.op == "*":
            yield _Clue(named("int", 0.85), node, "{} repeats a string with it")
    elif isinstance(other, code.Display):
        if node.op == "*":
            yield _Clue(named("int", 0.85), node, "{} repeats a sequence with it")
    elif isinstance(view.scope.parents.get(node), code.Attr):
        return  # `(end - start).days` and `(root / name).stem` are no numbers.
    elif node.op in ("<<", ">>", "&", "|", "^", "%", "//"):
        if isinstance(constant, int) and not (node.op == "%" and use is left and "format" in use.id):
            yield _Clue(named("int", 0.85), node, "{} does integer arithmetic with it")
    elif _is_number(view, other):
        is_step = node.op in "+-" and isinstance(constant, int) and (use is left or node.op == "+")
        is_count = is_step or (isinstance(other, code.Call) and node.op in "+-")
        yield _Clue(named("float", 0.55 if is_count else 0.8), node, message)
        yield _Clue(named("int", 0.7 if is_count else 0.4), node, message)
    elif node.op in ("*", "**", "-") or (node.op == "/" and _is_inside_arithmetic(view, node)):
        yield _Clue(named("float", 0.6), node, message)
    elif node.op == "/" and not PATH_NAME.search(view.text(left)) and not PATH_NAME.search(view.text(right)):
        yield _Clue(named("float", 0.5), node, message)


def _is_inside_arithmetic(view: View, node: code.Node) -> bool:
    parent = view.scope.parents.get(node)
    return isinstance(parent, code.BinOp) and parent.op in ("+", "-", "*", "**")


def _is_number(view: View, node: code.Expr) -> bool:
    if isinstance(node, code.BinOp) and node.op in ("+", "-", "*", "/", "**"):
        has_text = isinstance(node.left, code.Str | code.Display) or isinstance(
            node.right, code.Str | code.Display
        )
        return not has_text and (_is_number(view, node.left) or _is_number(view, node.right))
    if isinstance(node, code.Call):
        return view.called(node) in ("builtins.len", "builtins.int", "builtins.float")
    return isinstance(evaluate(node, view.constant), int | float)
