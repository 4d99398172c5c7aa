"""What the solver finds in one function. Offsets are relative to the function's unit."""

from __future__ import annotations

from typing import Literal

from liftls.plain import by_value
from liftls.syntax.facts import Span

Status = Literal["proved", "refuted", "contradictory", "unknown"]


@by_value
class Example:
    """A call, such as `average([])`, and each of its arguments as a Python expression."""

    call: str
    arguments: tuple[tuple[str, str], ...]


@by_value
class Verdict:
    """The verdict on one postcondition, whose result is `__return__`. Code in `reason` is in backticks."""

    clause: str
    span: Span
    status: Status
    reason: str
    counterexample: Example | None = None


@by_value
class Crash:
    """An operation that fails in a call which meets the preconditions.

    `precondition` is the weakest simple condition that is proved to remove the failure.
    """

    span: Span
    exception: str
    example: Example
    precondition: str | None = None


@by_value
class BrokenCall:
    """A call whose arguments never meet `clause`, a precondition of `callee`."""

    span: Span
    callee: str
    clause: str


@by_value
class Findings:
    """The result of the job that has this `digest`."""

    digest: str
    verdicts: tuple[Verdict, ...] = ()
    crashes: tuple[Crash, ...] = ()
    # The operations that the job asked about and that are proved never to fail.
    cleared: tuple[Span, ...] = ()
    # Proved postconditions to suggest, for a function that states none, the most informative first.
    postconditions: tuple[str, ...] = ()
    broken_calls: tuple[BrokenCall, ...] = ()
