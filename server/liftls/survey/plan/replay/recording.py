"""Keep a function's traced calls in the plan, since a later trace would replace them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from liftls.data.session import Recording
from liftls.errors import LiftlsError
from liftls.source.roots import STATE_FOLDER
from liftls.survey.plan.codebase import Codebase
from liftls.survey.plan.replay.purity import closure_digest, is_replayable
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind
from liftls.trace import store
from liftls.trace.calls import RecordedCall, RecordedValue
from liftls.trace.summary import decoded
from liftls.trace.versions import version_of

# As in a default `repr`. Like a hash, it differs from run to run.
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{7,}")


def record(
    codebase: Codebase, subjects: Iterable[str], most: int, kept: Mapping[str, Recording]
) -> dict[str, Recording]:
    """The recordings of the subjects that have traced calls. One that is `kept` stays as it is."""
    wanted = dict.fromkeys(subjects)
    found = {subject: kept[subject] for subject in wanted if subject in kept}
    if len(found) == len(wanted):
        return found
    file = codebase.root / STATE_FOLDER / store.NAME
    try:
        with store.open_store(file) as opened:
            latest = {f"{path}::{name}": (path, name, version) for path, name, version in opened.functions()}
            for subject in (
                subject
                for subject in wanted
                if subject not in found and subject in latest and not subject.endswith(".__hash__")
            ):
                path, name, version = latest[subject]
                summary = decoded(
                    next(row[2] for row in opened.summaries(path) if row[:2] == (name, version))
                )
                calls = _chosen(opened.calls(path, name, version)[0], summary.kept, most)
                if calls:
                    found[subject] = _recording(codebase, subject, summary.parameters, version, calls)
    except (LiftlsError, ValueError, TypeError, LookupError) as error:
        raise LiftlsError(f"The trace store {file} was not read: {error}.") from None
    return found


def traced(codebase: Codebase) -> list[str]:
    """The subjects that the trace store has calls of."""
    try:
        with store.open_store(codebase.root / STATE_FOLDER / store.NAME) as opened:
            return list(dict.fromkeys(f"{path}::{name}" for path, name, _ in opened.functions()))
    except LiftlsError:  # `record` reports it, where the calls are needed.
        return []


def calls_of(recording: Recording) -> list[RecordedCall]:
    calls = map(call_from, recording.calls)
    return [call for call in calls if call and len(call.arguments) == len(recording.parameters)]


def call_from(row: Any) -> RecordedCall | None:
    """Decode a stored call, or None. The row is checked, since its session may have been imported."""

    def value(kind: str, text: str | None, size: int | None) -> RecordedValue:
        return RecordedValue(str(kind), _literal(text), size)

    try:
        test, times, given, outcome, result, changed = row
        arguments = tuple(value(*fields) for fields in given)
        return RecordedCall(
            str(test), times, arguments, outcome, value(*result) if result else None, tuple(changed)
        )
    except (ValueError, TypeError):
        return None


def _literal(text: object) -> str | None:
    if not isinstance(text, str) or not text.isprintable() or len(text) > 1000:
        return None
    try:
        return text if re.fullmatch(r"float\('-?inf'\)", text) else _spelled(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None


def _spelled(text: str) -> str:
    tree = ast.parse(text, mode="eval")
    ast.literal_eval(tree)
    # A comment after it would swallow the rest of a line.
    return text if ast.get_source_segment(text, tree.body) == text else ast.unparse(tree)


def _chosen(calls: Sequence[RecordedCall], edges: Sequence[RecordedCall], most: int) -> list[RecordedCall]:
    """Up to `most` distinct, finished calls with stable results, the edge cases first."""
    ends: dict[object, set[object]] = {}
    for call in calls:
        ends.setdefault(call.arguments, set()).add((call.outcome, call.result))
    distinct = {call.outside: call for call in reversed([*edges, *calls])}
    steady = (
        call
        for call in dict.fromkeys(distinct[call.outside] for call in (*edges, *calls))
        if call.result
        and not _ADDRESS.search(call.result.text or "")
        and (len(ends.get(call.arguments, ())) == 1 or not call.is_replayable)
    )
    return sorted(steady, key=lambda call: not call.is_replayable)[:most]


def _recording(
    codebase: Codebase, subject: str, named: Sequence[str], version: str, calls: list[RecordedCall]
) -> Recording:
    ctx = codebase.ctx(codebase.key(subject))
    ctx = ctx if ctx and ctx.scope.kind is ScopeKind.FUNCTION else None
    marks = {
        param.name: "=" if param.passing is nodes.Passing.KEYWORD_ONLY else param.stars
        for param in (ctx.scope.params if ctx else ())
    }
    is_current = ctx and version_of(ctx.scope.source, ctx.function.start).text == version
    # If the function is gone, its successor is judged when the calls are replayed.
    can_replay = is_replayable(ctx) if ctx else True
    return Recording(
        parameters=[marks.get(name, "") + name for name in named],
        calls=[
            [
                *call[:2],
                list(map(list, call.arguments)),
                call.outcome,
                [*(call.result or ())],
                [*call.changed],
            ]
            for call in calls
        ],
        is_replayable=can_replay,
        basis=closure_digest(codebase.inventory, codebase.key(subject))
        if is_current and can_replay
        else None,
    )
