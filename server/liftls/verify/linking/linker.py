"""What a global name is sure to mean whenever a function runs.

`analysis.names` gives the likely meaning, which suits a hint. A proof needs the certain one, so a
name that is bound twice, bound under a condition or open to `import *` has none here.
"""

from __future__ import annotations

import builtins
import os
import re

from liftls.data.jobs import Constant, ErrorClass, Library, Meaning
from liftls.db.queries import Database, Query
from liftls.semantic import modules, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import (
    Definition,
    Symbol,
    Word,
    context,
    definition,
    definitions_with,
    exists,
    is_loaded,
    members,
    unread_words,
)
from liftls.semantic.star_imports import star_imports
from liftls.syntax import nodes
from liftls.verify.linking.rebinding import is_patched, is_rebound

# Code that mentions one of these may bind any global name, or change any function.
_BACK_DOORS = ("globals", "exec", "builtins", "__builtins__", "__defaults__", "__kwdefaults__", "__code__")
# At the top level and with no argument, these are `globals`.
_SIDE_DOORS = ("vars", "locals")
_TYPE_PARAMETERS = re.compile(r"\s*\[.*?\]\s*[(:]", re.DOTALL)
_MOST_HOPS = 6


def error_class(kind: type[BaseException]) -> ErrorClass:
    return ErrorClass(tuple(one.__name__ for one in kind.__mro__[:-1]))


@Query
def meaning_of(db: Database, name: tuple[str, str]) -> Meaning | None:
    """For a file and a dotted name, going by the statements that bind it. That is enough for a hint."""
    return _meaning(db, name[0], name[1].split("."), 0, False)


@Query
def settled_meaning_of(db: Database, name: tuple[str, str]) -> Meaning | None:
    """The same, unless other code may rebind the name. A verdict needs this, though it reads more files."""
    return _meaning(db, name[0], name[1].split("."), 0, True)


def meaning_in_header(ctx: FunctionContext, name: str) -> Meaning | None:
    """Of a name in a decorator, an annotation or a default."""
    return None if is_hidden_in_header(ctx, name) else meaning_of(ctx.db, (ctx.key.path, name))


def type_parameters(ctx: FunctionContext) -> list[str]:
    """Lowering drops them."""
    node = ctx.scope.node
    found = node and _TYPE_PARAMETERS.match(ctx.scope.source, node.name.end, node.header_end)
    return re.findall(r"[\[,]\s*\**(\w+)", found[0]) if found else []


def is_hidden_in_header(ctx: FunctionContext, name: str) -> bool:
    """Whether a type parameter, the class or an enclosing function binds the name, and so hides a global."""
    db, here, head = ctx.db, ctx.definition, name.partition(".")[0]
    owner = ctx.key.name.rpartition(".")[0]
    if head in type_parameters(ctx):
        return True
    # A method does not hide the name from its own header, as in `def list(self) -> list[int]`.
    if owner and any(member.key != ctx.key for member in members(db, Symbol(ctx.key.path, owner, head))):
        return True
    return bool(here.enclosing and symbols.binder_of(db, definition(db, here.enclosing), head))


def _meaning(db: Database, path: str, steps: list[str], hops: int, is_thorough: bool) -> Meaning | None:
    head, rest = steps[0], steps[1:]
    found = members(db, Symbol(path, "", head))
    is_mangled = head.startswith("__") and not head.endswith("__")  # In a class it means another name.
    if hops > _MOST_HOPS or is_mangled or len(found) > 1 or _may_be_rebound(db, path, steps):
        return None
    if is_thorough and is_rebound(db, path, head, is_builtin=not found):
        return None
    if not found:
        value = getattr(builtins, head, None)
        if hops or rest or value is None or head.startswith("_"):
            return None
        is_error = isinstance(value, type) and issubclass(value, BaseException)
        return error_class(value) if is_error else Library(f"builtins.{head}")
    here = definition(db, found[0].key)
    if found[0].how == "definition":
        if rest or not _is_unconditional(here):
            return None
        is_class = isinstance(here.scope.node, nodes.ClassDef)
        return _own_error(db, here, hops, is_thorough) if is_class else here.key
    bindings = here.scope.bindings.get(head, [])
    if here.scope.node or len(bindings) != 1:
        return None
    node, value = bindings[0]
    if here.scope.statement_of(node) not in here.scope.body:
        return None
    if isinstance(node, nodes.Alias):
        return _imported(db, path, ".".join([node.target, *rest]), hops, is_thorough)
    return Constant(path, value) if isinstance(node, nodes.Assign) and value and not rest else None


@Query
def _has_back_door(db: Database, path: str) -> bool:
    if star_imports(db, path) or any(
        definitions_with(db, (path, Word("reads", door))) for door in _BACK_DOORS
    ):
        return True
    scopes = (
        definition(db, key).scope
        for one in _SIDE_DOORS
        for key in definitions_with(db, (path, Word("reads", one)))
    )
    calls = (call for scope in scopes if not scope.node for call in scope.calls)
    return any(one.name in _SIDE_DOORS and not one.args for one in calls)


def _may_be_rebound(db: Database, path: str, steps: list[str]) -> bool:
    if _has_back_door(db, path) or steps[0] in unread_words(db, path):
        return True
    if len(steps) == 1:
        return False
    # As in `math.pi = 3`, wherever in the file that stands.
    users = definitions_with(db, (path, Word("reads", steps[1])))
    return any(".".join(steps[:2]) in definition(db, one).scope.bindings for one in users)


def _imported(db: Database, path: str, target: str, hops: int, is_thorough: bool) -> Meaning | None:
    found = modules.imported(db, (path, target))
    if not found:
        is_doubtful = _is_shadowed(db, path, target) or (is_thorough and is_patched(db, path, target))
        return None if is_doubtful else Library(target)
    other, steps = found
    return _meaning(db, other, list(steps), hops + 1, is_thorough) if steps and is_loaded(db, other) else None


def _is_shadowed(db: Database, path: str, target: str) -> bool:
    """Whether an import of a library may find a module of the project, such as its own `math.py`."""
    if not context(db, path).root:
        return False
    base = os.path.join(os.path.dirname(modules.top_package(db, path) or path), target.partition(".")[0])
    return exists(db, f"{base}.py") or exists(db, os.path.join(base, modules.PACKAGE))


def _is_unconditional(here: Definition) -> bool:
    node, source = here.scope.node, here.scope.source
    return node is not None and source[: node.start][-1:] in ("", "\n", "\r")


def _own_error(db: Database, here: Definition, hops: int, is_thorough: bool) -> ErrorClass | None:
    node, path = here.scope.node, here.key.path
    assert isinstance(node, nodes.ClassDef)
    has_constructor = any(members(db, Symbol(path, here.key.name, one)) for one in ("__init__", "__new__"))
    base = nodes.dotted(node.bases[0].value) if len(node.bases) == 1 and not node.bases[0].keyword else None
    # Classes are told apart by name, so one may not take a built-in's.
    if has_constructor or node.decorators or not base or hasattr(builtins, node.name.id):
        return None
    parent = _meaning(db, path, base.split("."), 0 if hasattr(builtins, base) else hops + 1, is_thorough)
    return ErrorClass((f"{path}:{node.name.id}", *parent.names)) if isinstance(parent, ErrorClass) else None
