"""A crash, and what the walk needs to know of the functions that get a bad value."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from liftls.analyses.crashes.scenarios.paths import Gate, Path
from liftls.analyses.crashes.scenarios.values import Bad, Origin
from liftls.syntax import nodes
from liftls.syntax.facts import Key


class Outcome(NamedTuple):
    """What a function does with a bad argument. If it neither fails nor returns, it may be a check."""

    exception: str = ""
    returns: bool = False
    # Whether it is a stated precondition that refuses the value.
    is_contract: bool = False


class Passed(NamedTuple):
    """A parameter that is given a bad value."""

    key: Key
    name: str
    bad: Bad


# For an argument with a bad value: what the project's function that gets it does, if that is known.
Passing = Callable[[nodes.Arg, Bad], tuple[Passed, Outcome] | None]


class Crash(NamedTuple):
    origin: Origin
    path: Path
    operand: nodes.Expr
    bad: Bad
    operation: nodes.Node
    exception: str
    # The gates that every run passes on its way here.
    guards: frozenset[Gate]
    callee: Passed | None = None
