"""The method resolution order (MRO) of a class, by C3 linearisation.

In `class D(B, C)`, where `B` and `C` both derive from `A`, the order is `D, B, C, A`: a class comes
before its bases, and bases keep the order in which they are written.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

C = TypeVar("C", bound=Hashable)


def calculate_mro(cls: C, bases_of: Callable[[C], Iterable[C]]) -> tuple[C, ...]:
    """The class and then its ancestors. `bases_of` is asked once for each.

    Code that is being edited may hold a hierarchy that Python refuses, and still gets an order: a base
    that leads back to its subclass is left out, and of bases whose orders conflict the first one wins.
    """
    return tuple(_order_of(cls, bases_of, {}))


def _order_of(cls: C, bases_of: Callable[[C], Iterable[C]], orders: dict[C, list[C]]) -> list[C]:
    orders[cls] = []  # An empty order marks a class that is being worked out.
    found = [orders[base] if base in orders else _order_of(base, bases_of, orders) for base in bases_of(cls)]
    inherited = [order for order in found if order]
    bases = list(dict.fromkeys(order[0] for order in inherited))
    orders[cls] = [cls, *(inherited[0] if len(inherited) == 1 else _merge([*inherited, bases]))]
    return orders[cls]


def _merge(orders: Sequence[Sequence[C]]) -> list[C]:
    """Take the first head that is in no order's tail, until nothing is left."""
    stacks = [list(reversed(order)) for order in orders if order]
    in_tails = Counter(cls for stack in stacks for cls in stack[:-1])
    merged: dict[C, None] = {}
    while stacks:
        heads = [stack[-1] for stack in stacks]
        merged[next((head for head in heads if not in_tails[head]), heads[0])] = None
        for stack in stacks:
            while stack and stack[-1] in merged:
                stack.pop()
                in_tails.subtract(stack[-1:])
        stacks = [stack for stack in stacks if stack]
    return list(merged)
