"""Whether the instances of a class have all that a method needs. Those of a mixin do not."""

from __future__ import annotations

import collections.abc
import re
from collections.abc import Iterator, Sequence

from liftls.db.queries import Database
from liftls.errors import Unfit
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.fields import record_kind
from liftls.semantic.inputs import Symbol, all_files_with, defined_names, headings, members
from liftls.semantic.libraries import MARKERS
from liftls.semantic.symbols import Ref
from liftls.session.codegen import hierarchy
from liftls.session.codegen.constructors import creators, factories
from liftls.session.codegen.harm import reached
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types import declared
from liftls.types.members import catalog_of
from liftls.types.terms import Type

_SETS_BY_NAME = re.compile(r"setattr\(self|__setattr__|__dict__|\bvars\(")


def check_concrete(db: Database, cls: Ref) -> None:
    """Raises `Unfit` if a class is abstract, or its constructor uses what it lacks."""
    heading = headings(db, Key(cls.path or "", cls.name))
    if heading and heading.enclosing:
        raise Unfit("it is defined inside a function")
    if heading and any(base.name.endswith(".Protocol") for base in symbols.bases_of(db, cls)):
        raise Unfit("it is a protocol")
    if missing := next(_abstract_methods(db, cls), None):
        raise Unfit(f"its method `{missing}` is abstract")
    for creator in creators(db, cls):
        missing_fields(db, cls, creator)
    for ctx in _on_self(db, cls, creators(db, cls)):
        if _passes_to_object(db, cls, ctx):
            raise Unfit(f"it is a mixin: `{ctx.key.name}` passes arguments to a base that it lacks")


def is_unfinished(db: Database, cls: Ref) -> bool:
    """Whether a class is abstract without saying so.

    It has a method that only raises `NotImplementedError`, and that a subclass implements or `repr` runs.
    """
    shown = hierarchy.method_of(db, cls, "__repr__")
    if shown and any(map(is_stub, _on_self(db, cls, [shown]))):
        return True
    owners = [owner for owner in hierarchy.ancestors(db, cls) if owner.path]
    for name in {name for owner in owners for name in defined_names(db, owner.path or "", owner.name)}:
        key = hierarchy.method_of(db, cls, name)
        if key and is_stub(FunctionContext(db, key)):
            overrides = (hierarchy.method_of(db, heir, name) for heir in hierarchy.candidates(db, cls))
            if any(other and not is_stub(FunctionContext(db, other)) for other in overrides):
                return True
    return False


def is_stub(ctx: FunctionContext) -> bool:
    """Whether a method only raises `NotImplementedError`."""
    return any(map(nodes.is_unimplemented, ctx.scope.statements[:1]))


def _passes_to_object(db: Database, cls: Ref, ctx: FunctionContext) -> bool:
    """Whether a method always gives arguments to a `super().__init__` that is the one of `object`."""
    order, owner = hierarchy.ancestors(db, cls), Ref(ctx.definition.owner or "", ctx.key.path)
    if owner not in order or hierarchy.method_of(db, cls, "__init__", owner):
        return False
    for base in order[order.index(owner) + 1 :]:
        if record_kind(db, base) if base.path else base.name not in (*MARKERS, "abc.ABC"):
            return False
    return any(
        isinstance(call.func, nodes.Attribute)
        and isinstance(call.func.value, nodes.Call)
        and (call.func.value.name, call.name) == ("super", "__init__")
        and any(not arg.star for arg in call.args)
        and _is_certain(ctx, call)
        and not _is_tried(ctx, call)
        for call in ctx.scope.calls
    )


def missing_fields(db: Database, cls: Ref, method: Key) -> list[str]:
    """The fields that a method reads only on some paths, and that a new instance lacks.

    Raises:
        Unfit: If it needs a method that the class lacks, or such a field on every path.
    """
    running = _on_self(db, cls, [method])
    setting = {ctx.key: ctx for ctx in (*_on_self(db, cls, creators(db, cls)), *running)}
    found: dict[str, None] = {}
    for ctx in running:
        if ctx.key != method and is_stub(ctx):
            raise Unfit(f"its method `{ctx.function.name.id}` is not implemented")
        for read in _reads(ctx):
            has, parent = _has(db, cls, read.name, setting), ctx.scope.parents.get(read)
            is_called = isinstance(parent, nodes.Call) and parent.func is read
            is_first = ctx.key == method or method.name.endswith("__init__")
            if is_called or (is_first and _is_certain(ctx, read)):
                if has is False:
                    raise Unfit(f"a new one has no `{read.name}`, which `{ctx.function.name.id}` uses")
            elif has is False or (has is None and all_files_with(db, (ctx.key.path, f".{read.name} ="))):
                found[read.name] = None
    return list(found)


def _on_self(db: Database, cls: Ref, methods: Sequence[Key]) -> list[FunctionContext]:
    return [ctx for start in methods for ctx, same in reached(db, start, cls) if same and ctx.receiver]


def _has(db: Database, cls: Ref, name: str, setting: dict[Key, FunctionContext]) -> bool | None:
    """Whether an instance has an attribute once the methods in `setting` have run. None if unknown."""
    for owner in hierarchy.ancestors(db, cls):
        for member in members(db, Symbol(owner.path, owner.name, name)) if owner.path else ():
            if member.how != "attribute" or member.key in setting:
                return True
    if any(ctx.key.name.endswith(".__new__") or _SETS_BY_NAME.search(_body(ctx)) for ctx in setting.values()):
        return True
    makers = (FunctionContext(db, made.factory) for made in factories(db, cls) if made.factory)
    helpers = (
        ctx for maker in makers for ctx, _ in reached(db, maker.key) if ctx.definition.owner == cls.name
    )
    if hierarchy.method_of(db, cls, "__getattr__") or any(f".{name} = " in _body(ctx) for ctx in helpers):
        return True
    catalog = catalog_of(db, cls.path or "")
    foreign = [base for base in hierarchy.ancestors(db, cls) if not base.path]
    types = [declared.converted(db, catalog.library, base) for base in foreign]
    answers = {base and catalog.has((base,), name) for base in types if not _is_marker(base)}
    return True if True in answers else None if None in answers else False


def _is_marker(base: Type | None) -> bool:
    return base is not None and base.kind == "form"


def _body(ctx: FunctionContext) -> str:
    return ctx.scope.source[ctx.scope.node.start : ctx.scope.node.end] if ctx.scope.node else ""


def _is_certain(ctx: FunctionContext, read: nodes.Node) -> bool:
    """Whether no branch lies around a node, and none ends the function before it."""
    if any(isinstance(node, nodes.Return) and node.end <= read.start for node in ctx.scope.nodes):
        return False
    for outer in ctx.scope.ancestors(read):
        first = getattr(outer, "test", None) or getattr(outer, "iter", None) or getattr(outer, "left", None)
        is_branch = isinstance(outer, nodes.If | nodes.IfExp | nodes.While | nodes.For | nodes.BoolOp)
        if is_branch and not (first and nodes.contains(first, read)):
            return False
    return True


def _is_tried(ctx: FunctionContext, node: nodes.Node) -> bool:
    return any(isinstance(outer, nodes.Try) and outer.handlers for outer in ctx.scope.ancestors(node))


def _abstract_methods(db: Database, cls: Ref) -> Iterator[str]:
    order = hierarchy.ancestors(db, cls)
    for owner in order:
        for name in defined_names(db, owner.path, owner.name) if owner.path else ():
            key = hierarchy.method_of(db, cls, name)
            heading = key and headings(db, key)
            if heading and any(decorator.startswith("abstract") for decorator in heading.decorators):
                yield name
    # The abstract classes of the standard library, by what they ask for.
    foreign = [base.name.rpartition(".") for base in order if not base.path]
    if all(module in ("collections.abc", "typing", "abc") for module, _, _ in foreign):
        for _, _, name in foreign:
            for asked in sorted(getattr(getattr(collections.abc, name, None), "__abstractmethods__", ())):
                if not any(
                    members(db, Symbol(owner.path, owner.name, asked)) for owner in order if owner.path
                ):
                    yield asked


def _reads(ctx: FunctionContext) -> Iterator[nodes.Attribute]:
    """The attributes of `self` that a method uses, unless it may be ready for their absence."""
    probes = [call for call in ctx.scope.calls if call.name in ("hasattr", "getattr")]
    probed = {name.value for call in probes if isinstance(name := call.argument(1), nodes.Str)}
    for use in ctx.scope.uses.get(ctx.receiver.name, ()) if ctx.receiver else ():
        read = ctx.scope.parents.get(use)
        if isinstance(read, nodes.Attribute) and not (
            _is_tried(ctx, use) or read.name in probed or read.name[:2] == "__"
        ):
            yield read
