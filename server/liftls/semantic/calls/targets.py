"""Views of the call graph for code that wants one answer, and gets None where there are several."""

from __future__ import annotations

from liftls.db.queries import Database, Query
from liftls.semantic import modules, symbols
from liftls.semantic.calls.evaluator import Evaluator
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.calls.mentions import files_spelling
from liftls.semantic.calls.sites import Via
from liftls.semantic.calls.values import Class, Function, Instance, Module, Unknown, Value
from liftls.semantic.context import FunctionContext, function_behind
from liftls.semantic.inputs import Symbol, Word, definitions_with, imports
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key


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


def function_of(ctx: FunctionContext, call: nodes.Call) -> Key | None:
    """The function that a call names; for a class, its `__init__`."""
    sites = call_sites_in(ctx.db, ctx.key).get(call, ())
    return next((site.callee for site in reversed(sites) if site.via == Via.DIRECT), None)


def function_for(db: Database, ref: Ref | None) -> Key | None:
    """The function that runs when something is called."""
    if ref is None or ref.path is None:
        return None
    return method(db, ref, "__init__") if symbols.is_class(db, ref) else function_behind(db, ref)


def method(db: Database, cls: Ref, name: str) -> Key | None:
    ref = symbols.attribute_of(db, (cls, name))
    return function_behind(db, ref) if ref and ref.path and not symbols.is_class(db, ref) else None


def methods_named(ctx: FunctionContext, call: nodes.Call) -> tuple[Key, ...]:
    """The project's methods that a call on an unknown object may run."""
    return () if ctx.called(call) else _methods_named(ctx.db, (ctx.key.path, call.name))


@Query
def _methods_named(db: Database, wanted: tuple[str, str]) -> tuple[Key, ...]:
    word = Word("defines", wanted[1])
    found = (key for path in files_spelling(db, *wanted) for key in definitions_with(db, (path, word)))
    return tuple(
        key
        for key in found
        if key.name.endswith(f".{word.text}") and function_for(db, Ref(key.name, key.path)) == key
    )


def has_unread_star(db: Database, path: str) -> bool:
    """Whether an `import *` from outside the project may give any name another meaning."""
    starred = imports(db, Symbol(path, "", "*"))
    return any(modules.imported(db, (path, star.module)) is None for star in starred)
