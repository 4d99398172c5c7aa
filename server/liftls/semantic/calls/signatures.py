"""The parameters of the project's functions, and what a call passes for each."""

from __future__ import annotations

from typing import Literal, NamedTuple

from liftls.db.queries import Database, Query
from liftls.semantic import symbols
from liftls.semantic.calls.binding import is_variadic, map_actuals_to_formals
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.semantic.inputs import Definition, definition
from liftls.syntax import nodes
from liftls.syntax.facts import Key


class Parameter(NamedTuple):
    name: str
    passing: nodes.Passing
    # `UNKNOWN` unless it has a default that is a constant.
    default: object


class Signature(NamedTuple):
    """It holds no position, so an edit to the function's body leaves its callers alone."""

    # With the receiver.
    parameters: tuple[Parameter, ...]
    receiver: Literal["", "self", "class"]


def parameters_of(params: tuple[nodes.Param, ...]) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(param.name, param.passing, evaluate(param.default) if param.default else UNKNOWN)
        for param in params
    )


@Query
def signature_of(db: Database, key: Key) -> Signature:
    here = definition(db, key)
    parameters = parameters_of(here.scope.params)
    if not symbols.receiver_of(here):
        return Signature(parameters, "")
    return Signature(parameters, "class" if symbols.has_decorator(here, "classmethod") else "self")


def passed_arguments(db: Database, caller: Definition, call: nodes.Call, callee: Key) -> dict[str, nodes.Arg]:
    """The argument that each named parameter certainly gets. An implicit receiver is left out."""
    parameters, receiver = signature_of(db, callee)
    if receiver == "class" or (receiver and not _is_through_class(db, caller, call, callee)):
        parameters = parameters[1:]
    pairs = map_actuals_to_formals(parameters, call.args).pairs
    return {formal.name: actual for formal, actual in pairs if not is_variadic(formal)}


def _is_through_class(db: Database, caller: Definition, call: nodes.Call, callee: Key) -> bool:
    """As in `Base.run(self)`, which passes the receiver like any other argument."""
    if not (isinstance(call.func, nodes.Attribute) and callee.name.endswith(f".{call.name}")):
        return False
    follow = symbols.follow if callee.path == caller.key.path else symbols.follow_wide
    chain = symbols.chain_of(db, caller, call.func.value)
    holder = chain and follow(db, chain)
    return holder is not None and symbols.is_class(db, holder)
