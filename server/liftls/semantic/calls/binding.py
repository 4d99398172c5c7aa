"""Which parameter gets each argument of a call.

A *formal* is a parameter and an *actual* an argument. For `def f(a, b=0, *rest, **more)`, the call
`f(1, 2, 3, c=4)` binds `a` to 1, `b` to 2, `rest` to 3 and `more` to 4. What `*items` and `**table` hold
is not known, so they bind nothing for certain, and neither does a positional argument after `*items`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from liftls.syntax.nodes import Passing

V = TypeVar("V")

_BY_POSITION = (Passing.POSITIONAL_ONLY, Passing.EITHER, Passing.VAR_POSITIONAL)
_BY_KEYWORD = (Passing.EITHER, Passing.KEYWORD_ONLY)


class Formal(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def passing(self) -> Passing: ...


class Actual(Protocol):
    @property
    def keyword(self) -> str | None: ...

    @property
    def star(self) -> str: ...


class ActualValue(NamedTuple, Generic[V]):
    """An argument that has been evaluated."""

    value: V
    keyword: str | None = None
    star: str = ""


F = TypeVar("F", bound=Formal)
A = TypeVar("A", bound=Actual)


class CallBinding(NamedTuple, Generic[F, A]):
    # In the order of the call. A variadic formal may stand in several pairs.
    pairs: list[tuple[F, A]]
    # Those with a star, and the positional ones after `*items`. Any unbound formal may get one of these.
    unpacked: list[A]
    # Those for which Python raises `TypeError`: no formal takes them, or theirs has a value already.
    surplus: list[A]
    # The named formals that are in no pair.
    unbound: list[F]


def map_actuals_to_formals(formals: Sequence[F], actuals: Sequence[A]) -> CallBinding[F, A]:
    """A method's receiver must be in both or in neither."""
    by_position = [formal for formal in reversed(formals) if formal.passing in _BY_POSITION]
    by_keyword = {formal.name: formal for formal in formals if formal.passing in _BY_KEYWORD}
    var_keyword = next((formal for formal in formals if formal.passing is Passing.VAR_KEYWORD), None)
    unbound = {formal.name: formal for formal in formals if not is_variadic(formal)}
    binding: CallBinding[F, A] = CallBinding([], [], [], [])
    for actual in actuals:
        if actual.star or (binding.unpacked and not actual.keyword):
            binding.unpacked.append(actual)
            continue
        if actual.keyword:
            formal = by_keyword.get(actual.keyword, var_keyword)
        elif by_position and by_position[-1].passing is not Passing.VAR_POSITIONAL:
            formal = by_position.pop()
        else:
            formal = by_position[-1] if by_position else None
        if formal is not None and (is_variadic(formal) or unbound.pop(formal.name, None) is not None):
            binding.pairs.append((formal, actual))
        else:
            binding.surplus.append(actual)
    binding.unbound.extend(unbound.values())
    return binding


def may_take(formal: Formal, unpacked: Actual) -> bool:
    """Whether an unbound formal may get one of a binding's `unpacked` actuals, or an item of it."""
    return formal.passing in (_BY_KEYWORD if unpacked.star == "**" else _BY_POSITION)


def is_variadic(formal: Formal) -> bool:
    return formal.passing is Passing.VAR_POSITIONAL or formal.passing is Passing.VAR_KEYWORD
