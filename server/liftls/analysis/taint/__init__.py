"""Follow untrusted values through assignments, string building and calls, to SQL and shell sinks."""

from __future__ import annotations

from collections.abc import Callable

from liftls.analysis import library
from liftls.analysis.calls import Summarised
from liftls.analysis.taint.callers import only_gets_constants
from liftls.analysis.taint.tracker import Tracked, Tracker
from liftls.analysis.taint.values import Arrival, Origin, Summary
from liftls.analysis.view import View
from liftls.model.facts import Key
from liftls.model.hole import Evidence


def _has_sink(view: View, callee_has_sink: Callable[[Key], bool]) -> bool:
    return any(
        view.model(call, library.sinks()) or ((callee := view.callee(call)) and callee_has_sink(callee))
        for call in view.scope.calls
    )


# Most functions come near no sink, and need no tracking.
_HAS_SINK = Summarised[bool, bool](_has_sink, bool, False)
_TRACKED = Summarised[Tracked, Summary](lambda view, of: Tracker(view, of).run(), Tracked.summary, Summary())


def flaws(view: View) -> list[Arrival]:
    """The arrivals that are findings: remote data, or a value from outside spliced into the text."""
    if not _HAS_SINK.detail(view.db, view.key):
        return []
    return [
        arrival
        for arrival in _TRACKED.detail(view.db, view.key).arrivals
        if arrival.is_flaw
        and not (
            arrival.taint.origin is Origin.PARAMETER
            and only_gets_constants(view.db, (view.key, arrival.taint.name))
        )
    ]


def trail(view: View, arrival: Arrival) -> list[Evidence]:
    """Each step from the source to the sink, also inside the functions that the value is handed to."""
    steps, seen = [], {view.key}
    trace = arrival.trace
    while True:
        steps += [view.evidence(node, message.format(view.quote(node)), "taint") for node, message in trace]
        if arrival.via is None or arrival.via[0] in seen:
            return steps
        callee, parameter = arrival.via
        seen.add(callee)
        view = View(view.db, callee)
        inside = _TRACKED.detail(view.db, callee).arrivals
        onward = next(
            (one for one in inside if one.taint.name == parameter and one.code == arrival.code), None
        )
        if onward is None:
            return steps
        arrival, trace = onward, onward.trace[1:]
