"""The state of the walk: for each origin, the paths on which its scenario is still alive."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from typing import NamedTuple

from liftls.analyses.crashes.scenarios.facts import NO_FACTS, Fact, Facts
from liftls.analyses.crashes.scenarios.values import Origin
from liftls.syntax import nodes

# Of more paths or scenarios at once, the rest are given up. That may lose a finding, and never adds one.
_MOST_PATHS = 8
_MOST_SCENARIOS = 32

# What holds a value: an access path, or an expression while its statement runs.
Holder = str | nodes.Node
# `UNKNOWN` stands for a value that depends on the scenario in some other way.
Known = Mapping[Holder, object]


class Gate(NamedTuple):
    """A choice that the scenario did not decide: a test, a loop's next item, or a clause."""

    node: nodes.Node
    outcome: bool


class Path(NamedTuple):
    """One or more paths through the code. They share the facts and the gates that it has."""

    known: Known
    facts: Facts = NO_FACTS
    gates: frozenset[Gate] = frozenset()
    # Whether it went past something that may have ruled it out, such as a call that may not return.
    is_doubted: bool = False
    # The assignments that have passed the value on, and the step that raised, if it leads through a handler.
    trail: tuple[nodes.Node, ...] = ()
    raised: nodes.Node | None = None

    def knowing(self, known: Known) -> Path:
        return Path(known, *self[1:])

    def past(self, gate: Gate, facts: Facts) -> Path:
        return Path(self[0], facts, self[2] | {gate}, *self[3:])


class State(NamedTuple):
    """`base` stands for all runs, and knows no value. A scenario starts as a copy of it."""

    base: Path
    scenarios: Mapping[Origin, tuple[Path, ...]]

    def changing(self, change: Callable[[Origin, Path], Path | None], base: Path | None = None) -> State:
        """`change` gives None for a path that ends."""
        scenarios = {}
        for origin, paths in self.scenarios.items():
            if kept := tuple([new for path in paths if (new := change(origin, path))]):
                scenarios[origin] = kept
        return State(base or self.base, scenarios)

    def keeping(self, is_wanted: Callable[[Fact], bool]) -> State:
        """Without some facts, in each scenario that is running out of paths, so that those can merge."""
        scenarios = dict(self.scenarios)
        for origin, paths in self.scenarios.items():
            if len(paths) >= _MOST_PATHS // 2:
                thinned = (path._replace(facts=frozenset(filter(is_wanted, path.facts))) for path in paths)
                scenarios[origin] = reduce(_added, thinned, ())
        return State(self.base, scenarios)

    def starting(self, origin: Origin, known: Known) -> State:
        if len(self.scenarios) >= _MOST_SCENARIOS and origin not in self.scenarios:
            return self
        paths = _added(self.scenarios.get(origin, ()), self.base._replace(known=known, raised=None))
        return State(self.base, {**self.scenarios, origin: paths})


def join(a: State, b: State) -> State:
    scenarios = dict(a.scenarios)
    for origin, paths in b.scenarios.items():
        if (joined := scenarios.setdefault(origin, paths)) is not paths:
            for path in paths:
                joined = _added(joined, path)
            scenarios[origin] = joined
    return State(a.base if a.base is b.base else _merged(a.base, b.base), scenarios)


def _merged(a: Path, b: Path) -> Path:
    return Path(
        a.known,
        a.facts & b.facts,
        a.gates & b.gates,
        a.is_doubted and b.is_doubted,
        a.trail,
        a.raised and b.raised and a.raised,
    )


def _added(paths: tuple[Path, ...], new: Path) -> tuple[Path, ...]:
    """Two paths become one where that admits no run which neither of them has."""
    for at, path in enumerate(paths):
        if path is new:
            return paths
        if path.known != new.known or path.is_doubted != new.is_doubted:
            continue
        only_old, only_new = path.facts - new.facts, new.facts - path.facts
        if not (only_old and only_new) or (len(only_old) == 1 and {next(iter(only_old)).negated} == only_new):
            if (merged := _merged(path, new)) == path:
                return paths
            return _added((*paths[:at], *paths[at + 1 :]), merged)
    return (*paths, new) if len(paths) < _MOST_PATHS else paths
