"""Remember what the solver has said of contracts, for every workspace and session of the process."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from liftls.data.consistency import Consistency, Contract

_MOST_KEPT = 4096

_answers: dict[Contract, Consistency] = {}
_may_solve = ContextVar("may_solve", default=True)


class Unsolved(Exception):
    """The solver may not run here. Get the answer elsewhere, `remember` it, and try again."""

    def __init__(self, contract: Contract) -> None:
        self.contract = contract


def recalled(contract: Contract) -> Consistency | None:
    return _answers.get(contract)


def remember(contract: Contract, answer: Consistency) -> None:
    if len(_answers) >= _MOST_KEPT:
        del _answers[next(iter(_answers))]
    _answers[contract] = answer


def compared(contract: Contract) -> Consistency:
    """Raises `Unsolved` for a new contract within `without_solver`."""
    if contract not in _answers:
        if not _may_solve.get():
            raise Unsolved(contract)
        from liftls.verify.consistency import consistency

        remember(contract, consistency(contract))
    return _answers[contract]


def may_solve() -> bool:
    return _may_solve.get()


def if_allowed(contract: Contract) -> Consistency | None:
    """For a rule, which can do without."""
    return compared(contract) if _may_solve.get() else recalled(contract)


@contextmanager
def without_solver() -> Iterator[None]:
    token = _may_solve.set(False)
    try:
        yield
    finally:
        _may_solve.reset(token)
