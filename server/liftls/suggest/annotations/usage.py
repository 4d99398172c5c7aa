"""What a definition shows of others' types: what it passes to them, and how it uses results and fields."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from liftls.db.queries import Database, Stored
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types.context import Use
from liftls.types.evaluation import body_of
from liftls.types.guesses import Argument, Guess


class Quote(NamedTuple):
    start: int
    end: int
    text: str


class Call(NamedTuple):
    """As `types.context.Called`, with a quote for each argument."""

    key: Key | None
    callee: Guess
    is_bound: bool
    arguments: tuple[Argument, ...]
    quotes: tuple[Quote, ...]


class Usage(NamedTuple):
    """Its values may be deferred."""

    # By the callee's last name.
    calls: Mapping[str, list[Call]]
    # For each `.field` of `self`, and for the result of each function, with a quote for each use.
    uses: Mapping[str | Key, list[tuple[Use, str]]]


@Stored
def usage_in(db: Database, key: Key) -> Usage:
    body, ctx = body_of(db, key), FunctionContext(db, key)
    calls: dict[str, list[Call]] = {}
    for name, callee_key, callee, is_bound, arguments, values in body.calls:
        quotes = tuple([Quote(value.start, value.end, ctx.quote(value)) for value in values])
        call = Call(callee_key, callee, is_bound, tuple(map(Argument.storable, arguments)), quotes)
        calls.setdefault(callee_key.name.rpartition(".")[2] if callee_key else name, []).append(call)
    uses: dict[str | Key, list[tuple[Use, str]]] = {}
    for subject, found in body.uses.items():
        if isinstance(subject, Key) or subject[0] == ".":
            uses[subject] = [(use, ctx.quote(nodes.Node(use.start, use.end))) for use in found]
    return Usage(calls, uses)
