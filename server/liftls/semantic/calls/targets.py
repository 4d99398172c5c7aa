"""An expression's one value by the call graph's evaluator, and what an unresolved call may run."""

from __future__ import annotations

from liftls.db.queries import Database, Query
from liftls.models.library import words
from liftls.semantic.calls.evaluator import Evaluator
from liftls.semantic.calls.mentions import files_spelling
from liftls.semantic.calls.values import Class, Function, Instance, Module, Unknown, Value
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Heading, Word, definitions_with, headings
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind


def resolve(ctx: FunctionContext, node: nodes.Expr) -> Ref | None:
    """What an expression refers to, also through the results of functions and properties."""
    return ctx.resolve_wide(node) or _as_ref(_only_value(ctx, node))


def class_of(ctx: FunctionContext, node: nodes.Expr) -> Ref | None:
    """The project's class of which an expression is an instance."""
    value = _only_value(ctx, node)
    return value.cls if type(value) is Instance else None


def _only_value(ctx: FunctionContext, node: nodes.Expr) -> Value | None:
    values = Evaluator(ctx.db).of(ctx.definition, node)
    known = [value for value in values if not (type(value) is Unknown and value.origin)]
    return known[0] if len(set(map(_as_ref, known))) == 1 else None


def _as_ref(value: Value | None) -> Ref | None:
    match value:
        case str():
            return Ref(value)
        case Module():
            return Ref("", value.path)
        case Class():
            return value.cls
        case Instance():
            return Ref(value.cls.name + CALL, value.cls.path)
        case Function(target=Key() as key):
            return Ref(key.name, key.path)
    return None


def methods_named(ctx: FunctionContext, call: nodes.Call) -> tuple[Key, ...]:
    """The project's methods that a call on an unknown object may run."""
    return () if ctx.called(call) else _methods_named(ctx.db, (ctx.key.path, call.name))


@Query
def _methods_named(db: Database, wanted: tuple[str, str]) -> tuple[Key, ...]:
    word = Word("defines", wanted[1])
    found = (key for path in files_spelling(db, *wanted) for key in definitions_with(db, (path, word)))
    methods = (key for key in found if key.name.endswith(f".{word.text}") and not key.variant)
    return tuple(key for key in methods if (heading := headings(db, key)) and _is_plain_function(heading))


def _is_plain_function(heading: Heading) -> bool:
    return heading.kind is ScopeKind.FUNCTION and words("property-decorators").isdisjoint(heading.decorators)
