"""What an `except` clause catches, and which of its `raise` statements pass that on."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

from liftls.analyses.exceptions.classes import is_opaque, mro_of
from liftls.analyses.exceptions.values import classes_of
from liftls.flow.conditions import path_conditions
from liftls.flow.narrowing import Predicate, predicates
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes


class Match(IntEnum):
    """Whether something stops an exception. What may well do so counts as a yes, which keeps rules quiet."""

    NO = 0
    UNLIKELY = 1
    YES = 2


def has_unread_base(ctx: FunctionContext, cls: Ref) -> bool:
    """Whether a class or an ancestor is of a package that is not installed, so its MRO may be longer."""
    foreign = filter(is_opaque, mro_of(ctx.db, cls, ctx.key.path))
    return any(len(mro_of(ctx.db, base, ctx.key.path)) == 1 for base in foreign)


def catches(ctx: FunctionContext, caught: nodes.Expr | None, exception: Ref, cls: Ref | None = None) -> Match:
    """`cls` is the receiver's class, if that is a subclass."""
    if caught is None:
        return Match.YES
    bases = mro_of(ctx.db, exception, ctx.key.path)

    def match(named: Ref | None) -> Match:
        if named is None or mro_of(ctx.db, named, ctx.key.path)[0] in bases:
            return Match.YES
        if named.path is None and has_unread_base(ctx, exception):
            return Match.YES
        return Match.UNLIKELY if named.path is None and has_unread_base(ctx, named) else Match.NO

    return max(map(match, classes_of(ctx, caught, cls)), default=Match.NO)


def is_starred(ctx: FunctionContext, handler: nodes.ExceptHandler) -> bool:
    """Whether it is an `except*` clause."""
    return ctx.scope.source[handler.start : handler.header_end].removeprefix("except").lstrip()[:1] == "*"


def reraised_by(ctx: FunctionContext, statement: nodes.Raise) -> nodes.ExceptHandler | None:
    """The handler whose exception a `raise` passes on."""
    raised = statement.exception
    if isinstance(raised, nodes.Call) and isinstance(raised.func, nodes.Attribute):
        raised = raised.func.value if raised.name == "with_traceback" else raised
    for outer in ctx.scope.ancestors(statement):
        if isinstance(outer, nodes.ExceptHandler) and raised is None:
            return outer
        if isinstance(outer, nodes.ExceptHandler) and outer.name and nodes.dotted(raised) == outer.name:
            binders = [binder for binder, _ in ctx.scope.bindings[outer.name] if binder is not outer]
            return None if any(nodes.contains(outer, binder) for binder in binders) else outer
    return None


def reraises(ctx: FunctionContext, handler: nodes.ExceptHandler, exception: Ref) -> Iterator[nodes.Raise]:
    """The statements by which a handler may pass an exception on, given its tests of the class."""

    def is_possible(predicate: Predicate) -> bool:
        if predicate.kind == "any":
            return any(all(map(is_possible, case)) for case in predicate.alternatives)
        if not predicate.operand or predicate.path != handler.name:
            return True
        if predicate.kind == "type":
            named = classes_of(ctx, predicate.operand)
            return None in named or (exception in named) == predicate.holds
        is_instance = predicate.kind == "instance" and catches(ctx, predicate.operand, exception) is Match.YES
        return predicate.kind != "instance" or is_instance == predicate.holds

    for node in nodes.walk(handler):
        if isinstance(node, nodes.Raise) and reraised_by(ctx, node) is handler:
            tests = path_conditions(ctx, node) if handler.name else ()
            inner = [(test, outcome) for test, outcome in tests if nodes.contains(handler, test)]
            if all(is_possible(predicate) for test in inner for predicate in predicates(*test)):
                yield node
