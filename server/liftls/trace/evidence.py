"""What test runs show about a function as it is now. This is how traces reach the rules."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from liftls.analyses.specs import snapshots
from liftls.analyses.specs.extraction import assertion_of
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Query
from liftls.errors import LiftlsError
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import TestData, context, test_data
from liftls.syntax import nodes
from liftls.syntax.facts import Clause, Key
from liftls.trace import coverage, evaluation, store
from liftls.trace.calls import RESULT, Fields, RecordedCall, RecordedValue, Support
from liftls.trace.states import OLD
from liftls.trace.summary import Summary, decoded
from liftls.trace.versions import BodyDigest, version_of

# A writer keeps readers out only while it commits.
WAIT_SECONDS = 2


class Recorded(NamedTuple):
    """A function's traced calls. `added` are the checks put at the top of its body since the trace."""

    summary: Summary
    version: str
    added: tuple[Clause, ...] = ()


def recorded(ctx: FunctionContext) -> Recorded | None:
    """The traced calls of a function's body, including those that its new checks would refuse."""
    return _recorded(ctx.db, ctx.key) if test_data(ctx.db, ctx.key.path).traces else None


def observed(ctx: FunctionContext) -> Summary | None:
    """A function's traced calls, or None if no passing test has called it since it last changed."""
    return _observed(ctx.db, ctx.key) if test_data(ctx.db, ctx.key.path).traces else None


def reach(ctx: FunctionContext) -> Literal["reached", "changed", "unreached", "unknown"]:
    db, key = ctx.db, ctx.key
    data = test_data(db, key.path)
    if data == TestData() or observed(ctx):
        return "unknown" if data == TestData() else "reached"
    ran = _covered(db, key.path) if data.coverage else None
    if ran and (key.name, _version(db, key).text) in ran:
        return "reached"
    if data.traces and _stored(db, key) and not key.variant:
        return "changed"
    return "unreached" if data.traces or ran is not None else "unknown"


def cited(ctx: FunctionContext, node: nodes.Node, message: str) -> Evidence:
    return Evidence("trace", ctx.place(node), message)


def counts(summary: Summary, support: Support) -> str:
    return f"{support}{' (sampled)' if summary.is_sampled else ''}"


def holds(ctx: FunctionContext, summary: Summary, clause: Clause, call: RecordedCall) -> bool | None:
    """Whether a call meets a stated condition. None if that cannot be told."""
    if clause.test is None:
        return None
    # A guard's own test is used, since NaN fails both an ordering and its opposite.
    is_guard = clause.form == "guard"
    text = f"not ({ctx.text(clause.test)})" if is_guard else assertion_of(ctx, clause).predicate
    text = snapshots.through_old(ctx, text)
    return None if "***" in text else satisfies(ctx, summary, text, call, clause.role == "postcondition")


def satisfies(
    ctx: FunctionContext, summary: Summary, condition: str, call: RecordedCall, is_after: bool = False
) -> bool | None:
    entry: dict[str, RecordedValue | evaluation.Instance] = dict(
        zip(summary.parameters, call.arguments, strict=True)
    )
    if call.state:
        entry["self"] = evaluation.Instance(dict(call.state.before))
    values = entry
    if is_after:
        values = {name: value for at, (name, value) in enumerate(entry.items()) if at not in call.changed}
        values[OLD] = evaluation.Instance(entry)
        if call.state:
            values["self"] = evaluation.Instance(dict(call.state.after or ()))
        if call.result:
            values[RESULT] = call.result
    return evaluation.holds(condition, values, partial(_global, ctx))


def is_true_of(ctx: FunctionContext, invariant: str, fields: Fields) -> bool | None:
    """Whether an object's state meets an invariant of the class in `ctx`."""
    values = {"self": evaluation.Instance(dict(fields))}
    return None if "***" in invariant else evaluation.holds(invariant, values, partial(_global, ctx))


def _global(ctx: FunctionContext, name: str) -> object:
    if not ctx.is_taken(name) and name in evaluation.BUILTINS:
        return evaluation.BUILTINS[name]
    value = math if ctx.means(name, "math") else ctx.constant(nodes.Name(0, 0, name))
    if value is UNKNOWN:
        raise evaluation.Undecidable
    return value


def written(ctx: FunctionContext, summary: Summary, call: RecordedCall) -> str:
    """A call as source, with `...` for a value that was not kept. Arguments at their default are left out."""
    values = dict(zip(summary.parameters, call.arguments, strict=True))
    has_rest = any(param.stars == "*" and values[param.name].size for param in ctx.params)
    parts, is_named = [], False
    for param in ctx.params:
        value = values[param.name]
        is_positional = has_rest or param.passing is nodes.Passing.POSITIONAL_ONLY
        is_default = param.default and ctx.text(param.default).replace('"', "'") == value.text
        if param.stars:
            parts += _spread(param.stars, value)
        elif param.passing is nodes.Passing.KEYWORD_ONLY or (
            not is_positional and (is_named or param.default)
        ):
            parts += [] if is_default else [f"{param.name}={value.text or '...'}"]
            is_named = True
        else:
            parts.append(value.text or "...")
    return f"{ctx.function.name.id}({', '.join(parts)})"


def _spread(stars: str, value: RecordedValue) -> list[str]:
    if not value.text or not (stars == "*" or all(name.isidentifier() for name in value.plain)):
        return [f"{stars}{value.text or '...'}"]
    return [repr(item) if stars == "*" else f"{item}={value.plain[item]!r}" for item in value.plain]


def quoted(text: str, longest: int = 100) -> str:
    """A code span for a message, cut to `longest` characters."""
    text = text.replace("`", "'")
    return f"`{text if len(text) <= longest else text[: longest - 3] + '...'}`"


@Query
def _stored_in(db: Database, path: str) -> Mapping[str, tuple[tuple[str, str], ...]]:
    """A file's stored summaries, by name. It may read the disk, since `test_data` changes with the store."""
    traces, root = test_data(db, path).traces, context(db, path).root
    found: dict[str, tuple[tuple[str, str], ...]] = {}
    if traces and root and Path(path).is_relative_to(root):
        # The project reports a store that cannot be used.
        with suppress(LiftlsError), store.open_store(traces[0], wait=WAIT_SECONDS) as opened:
            for name, version, summary in opened.summaries(Path(path).relative_to(root).as_posix()):
                found[name] = (*found.get(name, ()), (version, summary))
    return found


@Query
def _stored(db: Database, key: Key) -> tuple[tuple[str, str], ...]:
    return _stored_in(db, key.path).get(key.name, ())


@Query
def _covered(db: Database, path: str) -> frozenset[tuple[str, str]] | None:
    data = test_data(db, path).coverage
    return coverage.covered(data[0], Path(path)) if data else None


@Query
def _version(db: Database, key: Key) -> BodyDigest:
    ctx = FunctionContext(db, key)
    return version_of(ctx.scope.source, ctx.function.start)


@Query
def _recorded(db: Database, key: Key) -> Recorded | None:
    if not (stored := _stored(db, key)):
        return None
    ctx, now = FunctionContext(db, key), _version(db, key)
    for version, text in sorted(stored, key=lambda version: version[0] != now.text):
        parameters, *statements = version.split(" ")
        added = _added_checks(ctx, now, statements) if parameters == now.parameters else None
        with suppress(ValueError, TypeError, LookupError):
            if added is not None and {*(summary := decoded(text)).parameters} == {
                param.name for param in ctx.scope.params
            }:
                return Recorded(summary, version, added)
    return None


def _added_checks(ctx: FunctionContext, now: BodyDigest, old: list[str]) -> tuple[Clause, ...] | None:
    """The checks that were added to the `old` statements, or None if the body differs in any other way."""
    if list(now.statements) == old:
        return ()
    body = ctx.scope.statements
    leading = len(body) - len(ctx.scope.after_checks)
    new = [n for n, statement in enumerate(now.statements[:leading]) if statement not in old]
    if (
        len(body) != len(now.statements)
        or [statement for n, statement in enumerate(now.statements) if n not in new] != old
    ):
        return None
    return tuple(
        clause
        for clause in ctx.scope.clauses
        if any(body[n].start <= clause.start < body[n].end for n in new)
    )


@Query
def _observed(db: Database, key: Key) -> Summary | None:
    found = _recorded(db, key)
    if not (found and found.added):
        return found.summary if found else None
    ctx, summary = FunctionContext(db, key), found.summary
    accepted = tuple(call for call in summary.kept if call.outcome != "raised")
    if not accepted or not all(_passes(ctx, found, accepted)):
        return None
    # The calls that raised may now fail at the new checks first, so they are dropped.
    return summary._replace(raised={}, kept=accepted)


def _passes(ctx: FunctionContext, found: Recorded, calls: tuple[RecordedCall, ...]) -> Iterator[bool | None]:
    return (holds(ctx, found.summary, clause, call) for clause in found.added for call in calls)
