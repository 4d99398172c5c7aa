"""The solver's answers for sessions, kept from one command to the next.

Each command on a session asks again about code that has seldom changed. An answer from the cache
saves the search, and loading z3 at all.
"""

from __future__ import annotations

import base64
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeVar, cast

from liftls.data.consistency import Consistency, Contract
from liftls.db import serialisation
from liftls.workspace import comparing
from liftls.workspace.cache.store import Cache


class Problem(Protocol):
    """A question for the solver. Those with the same `digest` have the same answer."""

    @property
    def digest(self) -> str: ...


P = TypeVar("P", bound=Problem)
R = TypeVar("R")

_MOST_KEPT = 1024

_answers: dict[str, object] = {}


class Unanswered(Exception):
    """The solver may not run here. Do the `work` on each problem elsewhere, `remember` it, and try again."""

    def __init__(self, work: Callable[[Any], object], problems: Sequence[Problem]) -> None:
        self.work, self.problems = work, problems


def solved(work: Callable[[P], R], problem: P) -> R:
    """The result of `work(problem)`, which is done here unless the cache has it."""
    name = _name(work, problem)
    if _answers.get(name) is None:
        remember(work, problem, _stored(name, lambda: work(problem)))
    return cast(R, _answers[name])


def recalled(work: Callable[[P], R], problems: Sequence[P]) -> list[R | None]:
    """For the server, which leaves solving to its worker. Raises `Unanswered` within `without_solver`."""
    missing = [problem for problem in problems if _name(work, problem) not in _answers]
    if missing and not comparing.may_solve():
        raise Unanswered(work, missing)
    return [cast("R | None", _answers.get(_name(work, problem))) for problem in problems]


def remember(work: Callable[[P], R], problem: P, answer: R | None) -> None:
    """None stands for a failure, so that the server does not ask again."""
    if len(_answers) >= _MOST_KEPT:
        del _answers[next(iter(_answers))]
    _answers[_name(work, problem)] = answer


def compared(contract: Contract) -> Consistency:
    """As `comparing.compared`."""
    if comparing.recalled(contract) is None:
        comparing.remember(contract, _stored(f"compared {contract!r}", lambda: comparing.compared(contract)))
    return comparing.compared(contract)


def _name(work: Callable[[P], object], problem: P) -> str:
    return f"{work.__name__} {problem.digest}"


def _stored(name: str, work: Callable[[], R]) -> R:
    cache = Cache()
    if isinstance(text := cache.get(f"solver {name}"), str):
        with suppress(pickle.UnpicklingError, ValueError, EOFError):
            return cast(R, serialisation.loads(base64.b64decode(text)))
    answer = work()
    cache.put(f"solver {name}", base64.b64encode(serialisation.dumps(answer)).decode())
    return answer
