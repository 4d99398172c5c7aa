"""A call site as data, and the binding of its arguments. `graph.py` explains the terms."""

from __future__ import annotations

from enum import IntFlag
from typing import NamedTuple

from liftls.db.queries import Database
from liftls.semantic.calls.binding import CallBinding, is_variadic, map_actuals_to_formals
from liftls.semantic.calls.signatures import Parameter, parameters_of, signature_of
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key


class Via(IntFlag):
    """How a target was found, and when it runs. The flags combine."""

    # The code names the target, and nothing else can run in its place but an override.
    DIRECT = 0
    # A subclass's method, where the receiver may be of that subclass.
    OVERRIDE = 1
    # One of several values: an entry of a table, a branch, or a variable that is assigned more than once.
    CHOICE = 2
    # A function that is passed to another, which calls it.
    CALLBACK = 4
    # The wrapper that a project's decorator puts around the function. That function has a site too.
    WRAPPER = 8
    # No call is written: a property, a subscript, an operator, a loop or a `with` item.
    IMPLICIT = 16
    # It runs later or in another thread, so what it returns or raises does not come back here.
    DEFERRED = 32


class LambdaTarget(NamedTuple):
    """A lambda, and the definition that it stands in."""

    key: Key
    node: nodes.Lambda


# A function of the project, a lambda, or the dotted name of what a library provides.
Target = Key | LambdaTarget | str


class Actual(NamedTuple):
    """An argument. `value` is None if no expression stands for it, as for the instance that a class makes."""

    value: nodes.Expr | None
    keyword: str | None = None
    star: str = ""
    # The definition that `value` stands in, if that is not the caller: where a `partial` bound it, say.
    home: Key | None = None
    # Whether the target gets an item of `value`, as from `map`.
    is_item: bool = False


class Relay(NamedTuple):
    """The call of a parameter, by which a project's function or wrapper runs what it was given."""

    key: Key
    call: nodes.Call


class CallSite(NamedTuple):
    """One target of a call."""

    node: nodes.Node
    target: Target
    via: Via = Via.DIRECT
    # Without the implicit first argument.
    actuals: tuple[Actual, ...] = ()
    # The object whose method runs, if an expression of the caller stands for it. For `super()`, it is `self`.
    receiver: nodes.Expr | None = None
    # The receiver's class, or the one that a constructor makes.
    cls: Ref | None = None
    # Whether the target's first parameter gets the receiver, its class or a new instance.
    is_bound: bool = False
    # What lies between this call and the target, outermost first. A `try` there may catch what it raises.
    through: tuple[Relay, ...] = ()

    @property
    def callee(self) -> Key | None:
        return self.target if isinstance(self.target, Key) else None

    @property
    def library_name(self) -> str:
        return self.target if isinstance(self.target, str) else ""


def bind(db: Database, site: CallSite) -> CallBinding[Parameter, Actual]:
    """Which parameter gets each argument, the receiver included. A library's target has no parameters."""
    target = site.target
    formals: tuple[Parameter, ...] = ()
    if isinstance(target, Key):
        formals = signature_of(db, target).parameters
    elif isinstance(target, LambdaTarget):
        formals = parameters_of(target.node.params)
    actuals = (Actual(site.receiver), *site.actuals) if site.is_bound else site.actuals
    return map_actuals_to_formals(formals, actuals)


def passed(db: Database, site: CallSite) -> dict[str, nodes.Expr]:
    """The caller's own expressions that named parameters certainly get, each whole."""
    return {
        formal.name: actual.value
        for formal, actual in bind(db, site).pairs
        if actual.value and not (actual.home or actual.is_item or is_variadic(formal))
    }
