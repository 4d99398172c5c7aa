"""The conditions that similar functions state, renamed for a function that has none."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from liftls.analyses.specs.conditions import condition
from liftls.analyses.specs.extraction import assertion_of
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Query, Stored
from liftls.errors import Unfit
from liftls.semantic import stdlib
from liftls.semantic.constants import UNKNOWN, evaluate, truth
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import name_parts
from liftls.suggest.docstrings.wording import source_of
from liftls.suggest.similar import Match, lenders
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT, Key
from liftls.syntax.lowering.contracts import parse_expression

Role = Literal["precondition", "postcondition"]

# The least support, and the confidence that it gives, as `tests/benchmarks/suggestions.py` measures it.
_BY_SUPPORT = ((0.8, 0.3), (0.6, 0.1), (0.45, 0.05))
_MOST_CLAUSES = 8
_MOST_OFFERED = 3
_MOST_CITED = 2


class Borrowed(NamedTuple):
    """`violation` is the test of the guard that stated it, and `message` what that said."""

    predicate: str
    violation: str | None
    message: str | None
    confidence: float
    evidence: tuple[Evidence, ...]


class _Stated(NamedTuple):
    role: str
    predicate: str
    violation: str | None
    message: str | None
    # It quotes the condition under its own names.
    evidence: Evidence


class _Contract(NamedTuple):
    """`signature` has the annotation of each parameter and of the result, and each default."""

    clauses: tuple[_Stated, ...]
    signature: Mapping[str, tuple[str | None, str | None]]
    receiver: str | None


@Stored
def _contract_of(db: Database, key: Key) -> _Contract:
    ctx = FunctionContext(db, key)
    clauses = tuple(
        _Stated(
            clause.role,
            (record := assertion_of(ctx, clause)).predicate,
            ctx.text(clause.test) if clause.form == "guard" else None,
            record.rationale,
            ctx.evidence(
                nodes.Node(clause.start, clause.end), _citation(key, clause.role, record.predicate), "calls"
            ),
        )
        for clause in ctx.scope.clauses
        if clause.test and clause.role != "invariant"
    )
    signature = {
        param.name: (source_of(ctx, param.annotation), source_of(ctx, param.default)) for param in ctx.params
    }
    signature[RESULT] = source_of(ctx, ctx.function.returns), None
    return _Contract(clauses, signature, ctx.receiver.name if ctx.receiver else None)


def _citation(key: Key, role: str, predicate: str) -> str:
    verb, quoted = "requires" if role == "precondition" else "ensures", predicate.replace("`", "'")
    return f"the similar function `{key.name}` {verb} `{quoted}`"


@Query
def borrowed_conditions(db: Database, wanted: tuple[Key, Role]) -> tuple[Borrowed, ...]:
    """Best first. The function's own contract plays no part."""
    key, role = wanted
    ctx = FunctionContext(db, key)
    matches: dict[Key, dict[str, Match]] = {}
    for param in (param for param in ctx.params if not param.stars):
        for match in lenders(db, (key, param.name, role)):
            matches.setdefault(match.key, {})[param.name] = match
    groups: dict[str, list[tuple[float, _Stated]]] = {}
    for lender, pairs in matches.items():
        for likeness, stated in _renamed_clauses(ctx, lender, pairs, role):
            groups.setdefault("".join(stated.predicate.split()), []).append((likeness, stated))
    # Lenders that have something to say of these parameters, but do not agree, count against a condition.
    voices = len({stated.evidence.place.key for group in groups.values() for _, stated in group})
    found = [_borrowed(sorted(group, key=lambda rated: -rated[0]), voices) for group in groups.values()]
    return tuple(
        borrowed
        for _, borrowed in sorted(found, key=lambda borrowed: -borrowed[0])[:_MOST_OFFERED]
        if borrowed.confidence
    )


def _borrowed(group: list[tuple[float, _Stated]], voices: int) -> tuple[float, Borrowed]:
    likeness, best = group[0]
    support = (likeness + 0.05 * min(len(group) - 1, 3)) * (3 + len(group) / voices) / 4
    evidence = tuple(stated.evidence for _, stated in group[:_MOST_CITED])
    confidence = next((value for least, value in _BY_SUPPORT if support >= least), 0)
    return support, Borrowed(best.predicate, best.violation, best.message, confidence, evidence)


def _renamed_clauses(
    ctx: FunctionContext, lender: Key, pairs: Mapping[str, Match], role: Role
) -> Iterator[tuple[float, _Stated]]:
    theirs, ours = _contract_of(ctx.db, lender), _contract_of(ctx.db, ctx.key).signature
    # Of two parameters that are like the same one, the more alike takes it.
    ranked = sorted(pairs.items(), key=lambda pair: pair[1].likeness)
    renames = {match.parameter: name for name, match in ranked}
    best = ranked[-1][1].likeness
    if role == "postcondition" and not _gives_the_like(ctx.key, lender, best):
        return
    for stated in [clause for clause in theirs.clauses if clause.role == role][:_MOST_CLAUSES]:
        node = parse_expression(stated.predicate)
        free = {use.id for use in nodes.free_names(node)} if node else set()
        about = free & theirs.signature.keys()
        if not node or not about or not about <= {*renames, RESULT} or "****" in stated.predicate:
            continue
        if not all(_means_the_same(ctx, lender, theirs, name) for name in free - about):
            continue
        if any(_differ(theirs.signature[name][0], ours[renames.get(name, name)][0]) for name in about):
            continue
        text = nodes.renamed(stated.predicate, node, renames)
        if not (test := _checked(ctx.db, (ctx.key, role, text))):
            continue
        if role == "precondition" and not all(
            _suits(ctx, renames[name], test, theirs.signature[name][1]) for name in about
        ):
            continue
        guard = parse_expression(stated.violation) if stated.violation else None
        yield (
            min((pairs[renames[name]].likeness for name in about - {RESULT}), default=best),
            stated._replace(
                predicate=text,
                violation=nodes.renamed(stated.violation or "", guard, renames) if guard else None,
                message=_message(stated.message, lender, {name: renames.get(name, name) for name in about}),
            ),
        )


@Query
def _checked(db: Database, wanted: tuple[Key, Role, str]) -> nodes.Expr | None:
    """A condition, if a function could state it."""
    key, role, text = wanted
    try:
        return condition(FunctionContext(db, key), text, role).node
    except Unfit:
        return None


def _gives_the_like(key: Key, lender: Key, likeness: float) -> bool:
    """Like arguments say little of a result, unless the functions' names agree as well."""
    ours, theirs = ({*name_parts(function.name.rpartition(".")[2])} for function in (key, lender))
    return likeness >= 0.7 or not ours.isdisjoint(theirs)


def _differ(annotation: str | None, other: str | None) -> bool:
    both = {annotation, other} - {None}
    return len(both) == 2 and both != {"int", "float"}


def _means_the_same(ctx: FunctionContext, lender: Key, theirs: _Contract, name: str) -> bool:
    """Whether a name that is no parameter stands for the same thing in both functions."""
    if name == theirs.receiver:
        is_same_class = (lender.path, lender.name.rpartition(".")[0]) == (
            ctx.key.path,
            ctx.definition.owner,
        )
        # Before a constructor has run, there are no attributes to check.
        is_built = not ctx.key.name.endswith(".__init__")
        return is_same_class and is_built and ctx.receiver is not None and ctx.receiver.name == name
    if name in ctx.scope.bindings:
        return False
    if lender.path == ctx.key.path:
        return True
    return ctx.means(name, f"builtins.{name}" if hasattr(builtins, name) else name) and (
        hasattr(builtins, name) or stdlib.is_standard(name)
    )


def _suits(ctx: FunctionContext, name: str, test: nodes.Expr, their_default: str | None) -> bool:
    """False if the function plainly accepts what the condition would refuse."""
    param = next(param for param in ctx.params if param.name == name)
    if param.default and source_of(ctx, param.default) != their_default:
        if not holds_for(ctx, test, name, evaluate(param.default, ctx.constant)):
            return False
    elif param.default and holds_for(ctx, test, name, evaluate(param.default, ctx.constant)) is False:
        return False
    # A branch on the same matter means that the function deals with such values itself.
    checks = [clause.test for clause in ctx.scope.clauses]
    branches = [
        node.test
        for node in ctx.scope.nodes
        if isinstance(node, nodes.If | nodes.IfExp)
        and node.test not in checks
        and name in nodes.names_in(node.test)
    ]
    if _tests_type(test, name) and any(_tests_type(branch, name) for branch in branches):
        return False
    samples: tuple[object, ...] = (None, 0, -1, ())
    refused = [sample for sample in samples if holds_for(ctx, test, name, sample) is False]
    return not any(
        holds_for(ctx, branch, name, sample) is not None for branch in branches for sample in refused
    )


def _tests_type(test: nodes.Expr, name: str) -> bool:
    calls = (node for node in nodes.walk(test) if isinstance(node, nodes.Call) and node.name == "isinstance")
    return any(nodes.dotted(call.argument(0)) == name for call in calls)


def holds_for(ctx: FunctionContext, test: nodes.Expr, name: str, value: object) -> bool | None:
    """Whether a test holds if a parameter has that value. None if that is not plain."""
    if value is UNKNOWN:
        return None
    return truth(test, lambda node: value if nodes.dotted(node) == name else ctx.constant(node))


def _message(text: str | None, lender: Key, renames: Mapping[str, str]) -> str | None:
    """A guard's message, if it still reads true: it names what it checks, and not its function."""
    words = set(re.findall(r"\w+", text or ""))
    if not text or not words.isdisjoint(lender.name.split(".")):
        return None
    if any(old != new and (old not in words or len(old) < 2) for old, new in renames.items()):
        return None
    return re.sub(r"\w+", lambda word: renames.get(word[0], word[0]), text)
