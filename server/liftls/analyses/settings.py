"""Find assignments that give a library's setting an unsafe value."""

from __future__ import annotations

import os
from collections.abc import Iterator

from liftls.db.queries import Database, Transient
from liftls.models.library import tables, words
from liftls.models.schema import Setting
from liftls.semantic import symbols
from liftls.semantic.constants import evaluate, slot_constant
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, members
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind


@Transient
def unsafe_settings(db: Database, key: Key) -> tuple[tuple[nodes.Node, nodes.Expr, Setting], ...]:
    """The unsafe settings that a scope assigns, each with the assignment and the value."""
    ctx, known = FunctionContext(db, key), tables().settings
    if not any(name.rpartition(".")[2] in ctx.scope.source for name in known):
        return ()
    found = []
    for node, name, holder, value in _assignments(ctx):
        setting = known.get(name)
        if setting and _applies(ctx, setting, name, holder) and _has_companion(ctx, setting):
            # Of a list of choices, the first is the one in use, unless another stands for all.
            items = nodes.items_of(value) or (value,)
            chosen = next((item for item in items if evaluate(item) == "*"), items[0])
            given = ctx.library_name(chosen) or evaluate(chosen)
            if any(given == value and type(given) is type(value) for value in setting.is_):
                found.append((node, value, setting))
    return tuple(found)


def _assignments(ctx: FunctionContext) -> Iterator[tuple[nodes.Node, str, nodes.Expr | None, nodes.Expr]]:
    for node in ctx.scope.nodes:
        if type(node) is nodes.Assign and node.value:
            for target in node.targets:
                match target:
                    case nodes.Name(id=name):
                        yield node, name, None, node.value
                        yield from _options(name, node.value) if name.isupper() else ()
                    case nodes.Attribute(name=name) | nodes.Subscript(index=nodes.Str(value=str(name))):
                        yield node, name, target.value, node.value
        elif (
            type(node) is nodes.Call
            and node.name in ("update", "from_mapping")
            and isinstance(node.func, nodes.Attribute)
        ):
            for arg in node.args:
                if arg.keyword:
                    yield arg, arg.keyword, node.func.value, arg.value
                for pair in arg.value.pairs if isinstance(arg.value, nodes.Dict) else ():
                    if isinstance(pair.key, nodes.Str):
                        yield pair, pair.key.value or "", node.func.value, pair.value


def _options(name: str, value: nodes.Expr) -> Iterator[tuple[nodes.Node, str, None, nodes.Expr]]:
    """The entries within a setting, at any depth, as `SETTING.key`."""
    for pair in nodes.walk(value):
        if isinstance(pair, nodes.Pair) and isinstance(pair.key, nodes.Str):
            yield pair, f"{name}.{pair.key.value}", None, pair.value


def _has_companion(ctx: FunctionContext, setting: Setting) -> bool:
    slot = Symbol(ctx.key.path, ctx.definition.owner or "", setting.beside or "")
    return not setting.beside or slot_constant(ctx.db, slot) is True


def _applies(ctx: FunctionContext, setting: Setting, name: str, holder: nodes.Expr | None) -> bool:
    if holder is None:
        is_setting = name.partition(".")[0].isupper() and ctx.scope.kind is not ScopeKind.FUNCTION
        return is_setting and (not setting.on or ("settings" in setting.on and holds_settings(ctx)))
    owner = ctx.resolve_wide(holder)
    cls = owner and Ref(owner.name.removesuffix(CALL), owner.path)
    bases = (
        symbols.mro_wide(ctx.db, cls) if cls and symbols.is_class(ctx.db, cls) else [owner] if owner else []
    )
    if any(not base.path and base.name.partition(".")[0] in setting.on for base in bases):
        return True
    return not setting.on or (name.isupper() and (nodes.dotted(holder) or "").endswith(".config"))


def holds_settings(ctx: FunctionContext) -> bool:
    """Whether a scope is configuration. One that is named for development or tests does not count."""
    owner, path = ctx.definition.owner or "", ctx.key.path
    if any(word in (owner or os.path.basename(path)).lower() for word in ("dev", "test", "local")):
        return False
    is_named = os.path.basename(path).startswith("settings") or (
        owner.endswith("Config") and "prod" in owner.lower()
    )
    return is_named or any(
        members(ctx.db, Symbol(path, space, mark))
        for mark in words("settings-marks")
        for space in {"", owner}
    )
