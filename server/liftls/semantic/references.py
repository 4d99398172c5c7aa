"""Where one file refers to a definition or a module of the project, which need not exist any more."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from liftls.db.queries import Database
from liftls.semantic import inputs, modules, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol
from liftls.semantic.star_imports import StarSource, direct_sources
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place
from liftls.syntax.lowering.scopes import header_nodes


class Reference(NamedTuple):
    place: Place
    # Whether it is evaluated only when a function is called, and not when its module is imported.
    is_deferred: bool


def word_for(target: Key) -> str:
    """What any file that refers to it must have in its text. A target with no name is a module."""
    return target.name.rpartition(".")[2] or modules.last_name(target.path)


def references(db: Database, path: str, target: Key) -> Iterator[Reference]:
    """Those in the file `path`, but for the target's own. One to a method counts unless it is ruled out."""
    word = word_for(target)
    for key in inputs.keys(db, path) if inputs.is_loaded(db, path) else ():
        if word not in inputs.text_of(db, key) or is_part_of(key, target):
            continue
        ctx = FunctionContext(db, key)
        header = [node for node, _ in header_nodes(ctx.scope)]
        for node in (*header, *ctx.scope.nodes):
            if _refers(ctx, node, target, word, node in header):
                in_function = isinstance(ctx.scope.node, nodes.FunctionDef) and node not in header
                yield Reference(ctx.place(node), in_function)


def is_part_of(key: Key, target: Key) -> bool:
    return key.path == target.path and f"{key.name}.".startswith(f"{target.name}." if target.name else "")


def imported_file(db: Database, path: str, alias: nodes.Alias) -> tuple[str, tuple[str, ...]] | None:
    """The project's module that an import names, and the rest of the name, which is no module."""
    # `import a.b` binds `a`, but runs `a.b`.
    return modules.imported_file(db, path, max(alias.module, alias.target, key=len))


def _refers(ctx: FunctionContext, node: nodes.Node, target: Key, word: str, in_header: bool) -> bool:
    owner = target.name.rpartition(".")[0]
    match node:
        case nodes.Alias() if not owner:
            return _imports(ctx, node, target, word)
        case nodes.Str(value=str(text)) if word in text:
            return _spells(ctx, node, text, target, in_header)
        case nodes.Name() if node.id == word and target.name:
            return (in_header or node in ctx.scope.uses.get(word, ())) and _names(ctx, node, target)
        case nodes.Attribute() if node.name == word and target.name:
            holder = ctx.resolve_wide(node.value)
            return may_hold(ctx, holder, target) if owner else holder == symbols.Ref("", target.path)
    return False


def _imports(ctx: FunctionContext, alias: nodes.Alias, target: Key, word: str) -> bool:
    found = imported_file(ctx.db, ctx.key.path, alias) if word in f"{alias.module} {alias.target}" else None
    if not found:
        return False
    module, rest = found
    if target.name:
        return module == target.path and rest[:1] == (word,)
    missing = os.path.join(os.path.dirname(module), *rest[:1])
    return target.path in (module, f"{missing}.py")


def _spells(ctx: FunctionContext, node: nodes.Str, text: str, target: Key, in_header: bool) -> bool:
    """As in `__all__`, `getattr`, a quoted annotation, or a dotted path to load or to patch."""
    word, holder = word_for(target), target.name.rpartition(".")[0].rpartition(".")[2]
    steps = re.split(r"[.:]", text) if re.fullmatch(r"[\w.:]+", text) else []
    if not target.name:
        package = modules.last_name(os.path.dirname(target.path.removesuffix(os.sep + modules.PACKAGE)))
        return f".{package}.{word}." in f".{'.'.join(steps)}."
    if f".{holder or modules.last_name(target.path)}.{word}." in f".{'.'.join(steps)}.":
        return True
    around = ctx.scope.parents.get(ctx.scope.parents.get(node) or node)
    if text == word and isinstance(around, nodes.Call) and around.name.endswith(("attr", "object")):
        return True
    is_whole = text == word or (in_header and word in re.findall(r"\w+", text))
    return is_whole and ctx.key.path == target.path


def _names(ctx: FunctionContext, node: nodes.Name, target: Key) -> bool:
    db, path = ctx.db, ctx.key.path
    if owner := target.name.rpartition(".")[0]:
        is_local = isinstance(ctx.scope.node, nodes.FunctionDef) and node in ctx.scope.nodes
        return path == target.path and ctx.definition.owner == owner and not is_local
    binder = symbols.binder_of(db, ctx.definition, node.id)
    if binder and isinstance(binder.scope.node, nodes.FunctionDef):
        return False
    if path == target.path:
        return True
    is_starred = not inputs.members(db, Symbol(path, "", node.id))
    if is_starred and symbols.lookup(db, (path, node.id)) == symbols.Ref(target.name, target.path):
        return True
    # A target that no longer exists is not found by a lookup.
    return is_starred and StarSource(target.path, True) in direct_sources(db, path)


def may_hold(ctx: FunctionContext, holder: symbols.Ref | None, target: Key) -> bool:
    """Whether an object could be of the method's class."""
    if not holder or not holder.path:
        return True
    cls, owner = (
        symbols.Ref(holder.name.removesuffix(symbols.CALL), holder.path),
        target.name.rpartition(".")[0],
    )
    if not symbols.is_class(ctx.db, cls):
        return bool(holder.name)
    own, mro = symbols.Ref(owner, target.path), symbols.mro_wide(ctx.db, cls)
    is_related = own in mro or cls in symbols.mro_wide(ctx.db, own)
    # A class that lacks the name is a mixin or a protocol for some other, which may be this one.
    word = word_for(target)
    return is_related or not any(
        ancestor.path and inputs.members(ctx.db, Symbol(ancestor.path, ancestor.name, word))
        for ancestor in mro
    )
