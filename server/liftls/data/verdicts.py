"""What the solver finds in one function. Offsets are relative to the function's unit."""

from __future__ import annotations

from typing import Literal

from liftls.plain import by_value
from liftls.syntax.facts import Span

Status = Literal["proved", "refuted", "contradictory", "unknown"]


@by_value
class Example:
    """A call, such as `average([])`, and each of its arguments as a Python expression.

    Names are as in the function's module, and an argument may name an earlier one. The statements of
    `setup` build the objects that `call` names, as in `account = Account()`.
    """

    call: str
    arguments: tuple[tuple[str, str], ...]
    setup: tuple[str, ...] = ()
    # What each parameter is in `call`, `self` included: a variable of `setup`, or an expression.
    passed: tuple[tuple[str, str], ...] = ()
    # Whether it needs an absurdly large number, and no ordinary call was found to fail.
    is_extreme: bool = False

    @property
    def text(self) -> str:
        return "; ".join((*self.setup, self.call))


@by_value
class Verdict:
    """The verdict on one clause of a function, whose result is `__return__`. Code is in backticks.

    A clause may be inherited, or be an invariant of the class. Its `span` is then the function's name.
    """

    clause: str
    span: Span
    status: Status
    reason: str
    counterexample: Example | None = None
    role: Literal["postcondition", "invariant"] = "postcondition"
    # The class that states an invariant or an inherited clause.
    origin: str = ""
    # What a proof takes for granted about this code, each as a phrase.
    assumptions: tuple[str, ...] = ()
    # For a refutation: the weakest simple precondition that was found to mend it.
    precondition: str | None = None
    # For `unknown`: what would settle it.
    advice: str = ""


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
class FailingCall:
    """A call that meets a function's preconditions and goes wrong at `span`, though it promises nothing."""

    span: Span
    reason: str
    example: Example
    precondition: str | None = None


@by_value
class Invariant:
    """A candidate invariant of a class, with each public method's verdict on it, by the method's name.

    Each is proved, or refuted with a precondition that mends it. The constructor is among them.
    """

    text: str
    verdicts: tuple[tuple[str, Verdict], ...]


@by_value
class Proposals:
    """What a session is offered: a function's proved postconditions, or a class's candidate invariants."""

    postconditions: tuple[str, ...] = ()
    invariants: tuple[Invariant, ...] = ()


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
    failing_calls: tuple[FailingCall, ...] = ()
