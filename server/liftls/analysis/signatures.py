"""The parameters of the project's functions, and what a call passes for each."""

from __future__ import annotations

from typing import Literal, NamedTuple

from liftls.analysis import names
from liftls.analysis.constants import UNKNOWN, evaluate
from liftls.analysis.inputs import Definition, definition
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key
from liftls.semantic.call_binding import is_variadic, map_actuals_to_formals


class Parameter(NamedTuple):
    name: str
    passing: code.Passing
    # `UNKNOWN` unless it has a default that is a constant.
    default: object


class Signature(NamedTuple):
    """It holds no position, so an edit to the function's body leaves its callers alone."""

    # With the receiver.
    parameters: tuple[Parameter, ...]
    receiver: Literal["", "self", "class"]


@Query
def signature_of(db: Database, key: Key) -> Signature:
    here = definition(db, key)
    parameters = tuple(
        Parameter(param.name, param.passing, evaluate(param.default) if param.default else UNKNOWN)
        for param in here.scope.params
    )
    if not names.receiver_of(here):
        return Signature(parameters, "")
    return Signature(parameters, "class" if names.has_decorator(here, "classmethod") else "self")


def passed_arguments(db: Database, caller: Definition, call: code.Call, callee: Key) -> dict[str, code.Arg]:
    """The argument that each named parameter certainly gets. An implicit receiver is left out."""
    parameters, receiver = signature_of(db, callee)
    if receiver == "class" or (receiver and not _is_through_class(db, caller, call, callee)):
        parameters = parameters[1:]
    pairs = map_actuals_to_formals(parameters, call.args).pairs
    return {formal.name: actual for formal, actual in pairs if not is_variadic(formal)}


def _is_through_class(db: Database, caller: Definition, call: code.Call, callee: Key) -> bool:
    """As in `Base.run(self)`, which passes the receiver like any other argument."""
    if not (isinstance(call.func, code.Attr) and callee.name.endswith(f".{call.name}")):
        return False
    follow = names.follow if callee.path == caller.key.path else names.follow_wide
    chain = names.chain_of(db, caller, call.func.value)
    holder = chain and follow(db, chain)
    return holder is not None and names.is_class(db, holder)
