"""What a function does besides returning a value."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from liftls.analyses import exceptions, resources
from liftls.analyses.exceptions import reasons
from liftls.analyses.sql.text import looks_like_sql
from liftls.analyses.taint.sinks.forms import is_on_database
from liftls.data.hole import Evidence
from liftls.models import library
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, declares_global, members
from liftls.syntax import nodes


class FoundEffect(NamedTuple):
    kind: str
    description: str
    evidence: Evidence


def effects(ctx: FunctionContext) -> list[FoundEffect]:
    """Each effect once, with the first place that shows it."""
    found: dict[str, FoundEffect] = {}
    for effect in (*_raises(ctx), *_calls(ctx), *_handles(ctx), *_mutations(ctx)):
        found.setdefault(effect.description, effect)
    return list(found.values())


def _raises(ctx: FunctionContext) -> Iterator[FoundEffect]:
    raised = set()
    for exception, ways in exceptions.escapes(ctx).items():
        name = exceptions.spelled(exception)
        raised.add(name.rpartition(".")[2])
        yield FoundEffect("raises", f"raises {name}", reasons.trail(ctx, ways[0])[0])
    for entry in ctx.scope.docstring.entries("raises") if ctx.scope.docstring else ():
        for name in entry.names:
            if name.rpartition(".")[2] not in raised:
                span = nodes.Node(entry.start, entry.end)
                yield FoundEffect(
                    "raises", f"raises {name}", ctx.evidence(span, f"the docstring lists `{name}`")
                )


def _calls(ctx: FunctionContext) -> Iterator[FoundEffect]:
    table = library.effects()
    for call in ctx.scope.calls:
        effect = library.covering(ctx.called(call), table) or ctx.model(call, table)
        evidence = ctx.evidence(call, f"calls {ctx.quote(call.func)}")
        if effect:
            yield FoundEffect(effect.kind, effect.description, evidence)
        elif _uses_database(ctx, call):
            yield FoundEffect("database", "uses a database", evidence)


def _uses_database(ctx: FunctionContext, call: nodes.Call) -> bool:
    if library.driver_of(ctx.called(call)) or is_on_database(ctx, call):
        return True
    sinks = ctx.model(call, library.tables().sinks.by_name) or ()
    texts = (string.literal_text for string in ctx.scope.strings)
    return any(sink.code == "sql-injection" and not sink.when for sink in sinks) and any(
        map(looks_like_sql, texts)
    )


def _handles(ctx: FunctionContext) -> Iterator[FoundEffect]:
    for acquired in resources.acquisitions(ctx):
        call, name = acquired.call, acquired.resource.noun
        noun = f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
        yield FoundEffect("resource", f"opens {noun}", ctx.evidence(call, f"{ctx.quote(call)} opens it"))
        for use, fate in acquired.fates.items():
            if fate is resources.Fate.RELEASED:
                yield FoundEffect(
                    "resource", f"closes the {name}", ctx.evidence(use, f"{ctx.quote(use)} is closed")
                )


def _mutations(ctx: FunctionContext) -> Iterator[FoundEffect]:
    for node in ctx.scope.nodes:
        for target in _changed(node):
            root = nodes.root_of(target)
            if (
                ctx.library_name(target.value if isinstance(target, nodes.Subscript) else target)
                == "os.environ"
            ):
                yield FoundEffect(
                    "mutation",
                    "mutates the environment",
                    ctx.evidence(node, f"{ctx.quote(node)} changes it"),
                )
            if isinstance(root, nodes.Name) and (
                what := _outside(ctx, root.id, rebinds=_rebinds(node, target))
            ):
                yield FoundEffect(
                    "mutation", f"mutates {what}", ctx.evidence(node, f"{ctx.quote(node)} changes it")
                )


def _rebinds(node: nodes.Node, target: nodes.Expr) -> bool:
    return isinstance(target, nodes.Name) and not isinstance(node, nodes.Call)


def _changed(node: nodes.Node) -> list[nodes.Expr]:
    match node:
        case nodes.Assign(value=nodes.Expr()):
            targets = node.targets
        case nodes.AugAssign() | nodes.Delete():
            targets = (node.target,)
        case nodes.Call(func=nodes.Attribute(value=holder, name=name)) if name in library.words("mutators"):
            targets = (holder,)
        case nodes.Call(func=nodes.Name(id="setattr" | "delattr"), args=(first, *_)):
            targets = (first.value,)
        case _:
            targets = ()
    return [item for target in targets for item in nodes.items_of(target)]


def _outside(ctx: FunctionContext, name: str, rebinds: bool) -> str | None:
    """How to call the caller's or the module's state that `name` stands for."""
    scope = ctx.scope
    if name in scope.outer_names:
        return f"the {'global' if declares_global(scope, name) else 'enclosing variable'} {name}"
    if rebinds:
        return None
    if bindings := scope.bindings.get(name):
        (first, _), *others = bindings
        is_replaced = any(
            node in scope.body
            and isinstance(value, nodes.Call | nodes.Display | nodes.Dict | nodes.Comprehension)
            for node, value in others
        )
        if not isinstance(first, nodes.Param) or first.stars or is_replaced:
            return None
        return name if first is ctx.receiver else f"the argument {name}"
    if symbols.binder_of(ctx.db, ctx.definition, name):
        return f"the enclosing variable {name}"
    slot = Symbol(ctx.key.path, "", name)
    is_imported = any(
        isinstance(binding.node, nodes.Alias)
        for _, found in symbols.slot_bindings(ctx.db, slot)
        for binding in found
    )
    return f"the global {name}" if members(ctx.db, slot) and not is_imported else None
