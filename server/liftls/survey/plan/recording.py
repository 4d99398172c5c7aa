"""Keep a function's traced calls in the plan, since a later trace would replace them."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence

from liftls.analysis import names
from liftls.analysis.effects import effects
from liftls.analysis.view import View, function_behind
from liftls.engine.roots import STATE_FOLDER
from liftls.model import code
from liftls.model.errors import LiftlsError
from liftls.model.facts import Key, ScopeKind
from liftls.model.session import Recording
from liftls.survey.plan.ground import Ground
from liftls.trace import store
from liftls.trace.calls import Call, Value
from liftls.trace.summary import decoded
from liftls.trace.versions import version_of

# They change neither how a function is called nor what it gives.
_TRANSPARENT = ("staticmethod", "cache", "lru_cache")
_MOST_CALLEES = 200


def record(ground: Ground, wanted: Mapping[str, int], kept: Mapping[str, Recording]) -> dict[str, Recording]:
    """The recordings of the subjects that have traced calls. One that is `kept` stays as it is."""
    found = {one: kept[one] for one in wanted if one in kept}
    if len(found) == len(wanted):
        return found
    file = ground.root / STATE_FOLDER / store.NAME
    try:
        with store.open_store(file) as opened:
            latest = {f"{path}::{name}": (path, name, version) for path, name, version in opened.functions()}
            for subject in (one for one in wanted if one not in found and one in latest):
                path, name, version = latest[subject]
                summary = decoded(
                    next(one[2] for one in opened.summaries(path) if one[:2] == (name, version))
                )
                calls = _chosen(opened.calls(path, name, version)[0], summary.kept, wanted[subject])
                if calls:
                    found[subject] = _recording(ground, subject, summary.parameters, version, calls)
    except (LiftlsError, ValueError, TypeError, LookupError) as error:
        raise LiftlsError(f"The trace store {file} was not read: {error}.") from None
    return found


def traced(ground: Ground) -> list[str]:
    """The subjects that the trace store has calls of."""
    try:
        with store.open_store(ground.root / STATE_FOLDER / store.NAME) as opened:
            return list(dict.fromkeys(f"{path}::{name}" for path, name, _ in opened.functions()))
    except LiftlsError:  # `record` reports it, where the calls are needed.
        return []


def calls_of(recording: Recording) -> list[Call]:
    """A session may have been imported, so what is no call is left out, and so is text that is no literal."""

    def value(kind: str, text: str | None, size: int | None) -> Value:
        return Value(str(kind), _literal(text), size)

    found = []
    for row in recording.calls:
        try:
            test, times, given, outcome, result, changed = row
            arguments = tuple(value(*one) for one in given)
            call = Call(
                str(test), times, arguments, outcome, value(*result) if result else None, tuple(changed)
            )
        except (ValueError, TypeError):
            continue
        found += [call] * (len(arguments) == len(recording.parameters))
    return found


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


def _chosen(calls: Sequence[Call], edges: Sequence[Call], most: int) -> list[Call]:
    """Different calls that were seen to end, those at the edges first, and none whose result varied."""
    ends: dict[object, set[object]] = {}
    for one in calls:
        ends.setdefault(one.arguments, set()).add((one.outcome, one.result))
    distinct = {one[2:]: one for one in reversed([*edges, *calls])}
    steady = (
        one
        for one in dict.fromkeys(distinct[one[2:]] for one in (*edges, *calls))
        if one.result and (len(ends.get(one.arguments, ())) == 1 or not one.is_replayable)
    )
    return sorted(steady, key=lambda one: not one.is_replayable)[:most]


def _recording(
    ground: Ground, subject: str, named: Sequence[str], version: str, calls: list[Call]
) -> Recording:
    view = ground.view(ground.key(subject))
    view = view if view and view.scope.kind is ScopeKind.FUNCTION else None
    marks = {
        one.name: "=" if one.passing is code.Passing.KEYWORD_ONLY else one.stars
        for one in (view.scope.params if view else ())
    }
    is_current = view and version_of(view.scope.source, view.function.start).text == version
    return Recording(
        parameters=[marks.get(one, "") + one for one in named],
        calls=[
            [*one[:2], list(map(list, one.arguments)), one.outcome, [*(one.result or ())], [*one.changed]]
            for one in calls
        ],
        # Of one that is gone, its successor is judged when the calls are replayed.
        is_replayable=is_replayable(view) if view else True,
        basis=ground.digest if is_current else None,
    )


def is_replayable(view: View) -> bool:
    """Whether it can be called by its name alone, and neither it nor what it calls touches the world."""
    if view.scope.kind is not ScopeKind.FUNCTION or view.receiver or view.definition.enclosing:
        return False
    function = view.function
    if function.is_async or any(names.decorator_name(one) not in _TRANSPARENT for one in function.decorators):
        return False
    seen, pending = {view.key}, [view]
    while pending and len(seen) < _MOST_CALLEES:
        here = pending.pop()
        if any(_reaches_out(one.kind, one.description) for one in effects(here)):
            return False
        for key in _callees(here) - seen:
            seen.add(key)
            pending.append(View(view.db, key))
    return not pending


def _reaches_out(kind: str, description: str) -> bool:
    return kind != "raises" and (
        kind != "mutation" or "global" in description or "environment" in description
    )


def _callees(view: View) -> set[Key]:
    refs = (view.resolve_wide(one.func) for one in view.scope.calls)
    return {key for ref in refs if ref and ref.path and (key := function_behind(view.db, ref))}
