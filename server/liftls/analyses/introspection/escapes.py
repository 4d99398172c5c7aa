"""Where a function, a class or a module escapes: it is stored or handed over, and not just called.

Names are followed, and values are not. So a use counts unless it is seen to mean something else.
"""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from liftls.db.queries import Database, Query, Stored, Transient
from liftls.models.library import words
from liftls.semantic import modules, stdlib, symbols
from liftls.semantic.calls import targets
from liftls.semantic.context import FunctionContext
from liftls.semantic.index.value_uses import value_uses
from liftls.semantic.inputs import (
    MOST_FILES_SEARCHED,
    Symbol,
    Word,
    definition,
    definitions_with,
    files_with,
    headings,
    is_loaded,
    keys_in,
    members,
    text_of,
)
from liftls.semantic.references import may_hold, word_for
from liftls.semantic.star_imports import star_imports
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key


class EscapeSite(NamedTuple):
    # The file in which it happens.
    path: str
    # The dotted name of the library's function that gets the value, or else the last name of what does.
    receiver: str = ""
    # The package of that function, if it is neither the project's nor in the standard library.
    library: str = ""
    # The project's function or class that gets the value.
    callee: Key | None = None
    # Whether the class only annotates a parameter, which tells some frameworks to call it.
    is_annotation: bool = False
    # Whether only readers in this file or the callee count, as for an attribute of an unknown object,
    # which has only its name in common with the target.
    is_near: bool = False


class EscapeSites(NamedTuple):
    found: tuple[EscapeSite, ...]
    # False if more files have the name than are searched.
    is_complete: bool


@Stored
def escapes(db: Database, target: Key) -> EscapeSites:
    """A target with no name is a module."""
    here = headings(db, target) if is_loaded(db, target.path) else None
    is_local = here and here.enclosing and here.enclosing.name == target.name.rpartition(".")[0]
    spellings, is_complete = [word_for(target)], True
    # Other files can reach a class's member only as an attribute.
    prefix = "." if "." in target.name else ""
    found: list[EscapeSite] = []
    for spelling in spellings:  # An import that renames the target adds to the list.
        others = () if is_local else files_with(db, (target.path, prefix + spelling))
        is_complete &= len(others) <= MOST_FILES_SEARCHED
        for path in _loaded(db, target.path, others):
            for user in definitions_with(db, (path, Word(_use(db, path, target, spelling), spelling))):
                sites, aliases = _in_definition(db, user, spelling, target)
                spellings += [alias for alias in aliases if alias not in spellings]
                found += sites
    return EscapeSites(tuple(dict.fromkeys(found)), is_complete)


def _use(db: Database, path: str, target: Key, spelling: str) -> Literal["mentions", "reaches", "imports"]:
    """The narrowest search that finds all uses in a file. It spares lifting for variables of that name."""
    if "." in target.name:
        return "mentions" if path == target.path else "reaches"
    is_global = members(db, Symbol(path, "", spelling)) or star_imports(db, path)
    return "mentions" if target.name or is_global else "imports"


def _loaded(db: Database, own: str, others: tuple[str, ...]) -> list[str]:
    return [path for path in (own, *others[:MOST_FILES_SEARCHED]) if is_loaded(db, path)]


def importers(db: Database, function: Key) -> list[str]:
    """The other files that may have a module's function among their globals."""
    spellings = (f"import {word_for(function)}", f"import {word_for(Key(function.path, ''))}.*")
    found = (_loaded(db, function.path, files_with(db, (function.path, word))) for word in spellings)
    return [path for paths in found for path in paths if path != function.path]


@Transient
def _value_uses(db: Database, key: Key) -> dict[str, list[nodes.Node]]:
    return value_uses(definition(db, key).scope)


def _in_definition(
    db: Database, user: Key, word: str, target: Key
) -> tuple[tuple[EscapeSite, ...], tuple[str, ...]]:
    """Where one definition lets the target escape, and the names under which it imports it."""
    ctx = FunctionContext(db, user)
    uses = _value_uses(db, user).get(word, ())
    aliases = tuple(node.name for node in uses if isinstance(node, nodes.Alias))
    found = []
    for node in uses:
        if isinstance(node, nodes.Expr) and _may_be(ctx, node, target) and (escape := _escape(ctx, node)):
            ref = targets.resolve(ctx, node)
            found.append(
                escape._replace(is_near=isinstance(node, nodes.Attribute) and not (ref and ref.path))
            )
    return tuple(found), aliases


def _may_be(ctx: FunctionContext, node: nodes.Expr, target: Key) -> bool:
    here, owner = headings(ctx.db, target), target.name.rpartition(".")[0]
    if isinstance(node, nodes.Str):
        call = ctx.scope.parents.get(ctx.scope.parents.get(node) or node)
        is_looked_up = isinstance(call, nodes.Call) and call.name in (
            "getattr",
            "attrgetter",
            "import_module",
        )
        # A dotted path to load has the name of the class or the module ahead of the function's.
        home = word_for(Key(target.path, owner))
        return is_looked_up or (bool(target.name) and re.split("[.:]", node.value or "")[-2:-1] == [home])
    if here and here.enclosing and here.enclosing.name == owner:
        return isinstance(node, nodes.Name) and f"{ctx.key.name}.".startswith(f"{owner}.")
    if owner and isinstance(node, nodes.Name):
        is_in_class = ctx.key.path == target.path and ctx.definition.owner == owner
        return is_in_class and not (ctx.scope.node and node in ctx.scope.uses.get(node.id, ()))
    if owner and isinstance(node, nodes.Attribute):
        holder = ctx.resolve_wide(node.value)
        return not (holder and _is_standard(holder)) and may_hold(ctx, holder, target)
    ref = ctx.resolve_wide(node)
    if ref and (ref.path or _is_standard(ref)):
        return ref == Ref(target.name, target.path)
    if isinstance(node, nodes.Attribute):
        return bool(target.name) and not targets.class_of(ctx, node.value)
    # A name that is bound in several ways resolves to nothing.
    binder = symbols.binder_of(ctx.db, ctx.definition, nodes.dotted(node) or "")
    return not (binder and binder.scope.node)


def _is_standard(ref: Ref) -> bool:
    """The result of a call, such as `import_module`, may be anything."""
    return not ref.path and stdlib.is_standard(ref.name) and symbols.CALL not in ref.name


def _escape(ctx: FunctionContext, node: nodes.Expr) -> EscapeSite | None:
    """None if the value is only called, tested, raised, inherited from or named as a type."""
    parents, inner = ctx.scope.parents, node
    outer = parents.get(inner)
    while isinstance(outer, nodes.Display | nodes.Subscript | nodes.BinOp):
        inner, outer = outer, parents.get(outer)
    match outer:
        case nodes.Param(annotation=annotation) if inner is annotation:
            return EscapeSite(ctx.key.path, is_annotation=True)
        case nodes.Assign(annotation=annotation) if inner is annotation:
            return None
        case nodes.Arg() if isinstance(call := parents.get(outer), nodes.Call):
            is_called = inner is node and call.name in words("plain-consumers")
            is_changed = call.name == "setattr" and call.argument(0) is node
            is_plain = is_called or is_changed or call.name in words("type-consumers")
            return None if is_plain else given_to(ctx, call.func)
        case nodes.Attribute():
            return EscapeSite(ctx.key.path, outer.name)
        case (
            nodes.ExceptHandler()
            | nodes.Raise()
            | nodes.Compare()
            | nodes.If()
            | nodes.UnaryOp()
            | nodes.Pattern()
        ):
            return None
        case nodes.FunctionDef() | nodes.ClassDef() | None:
            return None
    return EscapeSite(ctx.key.path)


def given_to(ctx: FunctionContext, callee: nodes.Expr) -> EscapeSite:
    """The escape of a value into a call or a decorator."""
    ref = targets.resolve(ctx, callee)
    if ref is None or ref.path:
        own = Key(ref.path, ref.name.partition(symbols.CALL)[0]) if ref and ref.path else None
        return EscapeSite(ctx.key.path, symbols.decorator_name(callee), callee=own)
    package = ref.name.partition(".")[0].removesuffix(symbols.CALL)
    path = ctx.key.path
    is_own = modules.is_inside(ctx.db, path, package) or modules.imported(ctx.db, (path, package))
    return EscapeSite(path, ref.name, "" if is_own or stdlib.is_standard(package) else package)


@Stored
def instance_escapes(db: Database, cls: Key) -> EscapeSites:
    """One for each file that makes an instance, or uses a global one, and for each call that is given it."""
    word = word_for(cls)
    others = files_with(db, (cls.path, f"{word}("))
    paths = _loaded(db, cls.path, others)
    users = (user for path in paths for user in definitions_with(db, (path, Word("reads", word))))
    found = [escape for user in users for escape in _instances_in(db, (user, word))]
    methods = keys_in(db, (cls.path, cls.name))
    found += [
        escape
        for method in methods
        if _may_pass_receiver(db, method)
        for escape in _receiver_escapes(db, method)
    ]
    return EscapeSites(tuple(dict.fromkeys(found)), len(others) <= MOST_FILES_SEARCHED)


def _may_pass_receiver(db: Database, method: Key) -> bool:
    """Judged by its text, which spares lifting most methods: `self` stands alone, besides in the header."""
    heading, text = headings(db, method), text_of(db, method)
    if not (heading and heading.parameters):
        return False
    return not text.isascii() or len(re.findall(rf"\b{heading.parameters[0].name}\b(?!\.)", text)) > 1


@Query
def _receiver_escapes(db: Database, method: Key) -> tuple[EscapeSite, ...]:
    """The calls to which a method hands its `self`."""
    ctx = FunctionContext(db, method)
    uses = ctx.scope.uses.get(ctx.receiver.name, ()) if ctx.receiver else ()
    found = (_escape(ctx, use) for use in uses if isinstance(ctx.scope.parents.get(use), nodes.Arg))
    return tuple(dict.fromkeys(escape._replace(is_near=True) for escape in found if escape))


@Query
def _instances_in(db: Database, wanted: tuple[Key, str]) -> tuple[EscapeSite, ...]:
    ctx = FunctionContext(db, wanted[0])
    parents, found = ctx.scope.parents, []
    for call in (call for call in ctx.scope.calls if call.name == wanted[1]):
        found.append(EscapeSite(ctx.key.path))
        variables = [nodes.dotted(target) or "" for target in getattr(parents[call], "targets", ())]
        for name in () if ctx.scope.node else variables:
            users = _loaded(db, ctx.key.path, files_with(db, (ctx.key.path, name)))
            found += [EscapeSite(path, name, is_near=True) for path in users]
        for value in (call, *(use for name in variables for use in ctx.scope.uses.get(name, ()))):
            if isinstance(parents[value], nodes.Arg) and (escape := _escape(ctx, value)):
                found.append(escape)
    return tuple(dict.fromkeys(found))
