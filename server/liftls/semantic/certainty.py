"""Whether a global name is certain to mean what it resolves to, as a proof needs.

It is, if each global on the way is bound by one statement that always runs, in a module that has no other
means to rebind it. Other files may still patch those globals; `Resolution.passed` lists what to search for.
"""

from __future__ import annotations

import builtins
from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.semantic import modules, symbols
from liftls.semantic.inputs import Symbol, Word, context, definition, definitions_with, members, unread_words
from liftls.semantic.star_imports import star_imports
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

# Code that mentions one of these may bind any global name, or change any function.
_BACK_DOORS = ("globals", "exec", "builtins", "__builtins__", "__defaults__", "__kwdefaults__", "__code__")
# At the top level and with no argument, these are `globals`.
_SIDE_DOORS = ("vars", "locals")


class GlobalMeaning(NamedTuple):
    """`target` is a library's name, a module, or the global of the project that a statement binds.

    `passed` has each global that was looked up on the way, the target included. A builtin passes the
    global that would hide it.
    """

    target: Ref
    is_certain: bool
    passed: tuple[Symbol, ...]
    # Whether it is certain but for code that binds names which it computes, as through `globals()`.
    is_likely: bool


@Query
def resolve(db: Database, wanted: tuple[str, str]) -> GlobalMeaning | None:
    """For a file and a dotted name that starts with a global. Only modules' attributes are followed."""
    path, dotted = wanted
    head, *steps = dotted.split(".")
    imports = symbols.Imports(db)
    target = imports.global_name(path, head)
    passed = [Symbol(path, "", head), *imports.passed]
    if not (target or members(db, passed[0]) or head.startswith("_")) and hasattr(builtins, head):
        target = Ref(f"builtins.{head}")
    is_certain = True
    for step in steps:
        if not target or (target.path and target.name):
            return None
        is_certain &= not any(_assigns_attribute(db, slot, step) for slot in passed)
        imports = symbols.Imports(db)
        target = imports.attribute(target.path, step) if target.path else Ref(f"{target.name}.{step}")
        passed += imports.passed
    if not target:
        return None
    is_certain = is_certain and all(_is_fixed(db, slot) for slot in passed)
    if is_certain and not target.path and members(db, passed[-1]):
        is_certain = not _may_be_own(db, passed[-1].path, target.name.partition(".")[0])
    is_open = any(_has_back_door(db, slot.path) for slot in passed)
    return GlobalMeaning(target, is_certain and not is_open, tuple(dict.fromkeys(passed)), is_certain)


def _is_fixed(db: Database, slot: Symbol) -> bool:
    """Whether a global is bound by just one statement that always runs, or by none."""
    path, _, name = slot
    found = members(db, slot)
    is_mangled = name.startswith("__") and not name.endswith("__")  # In a class it means another name.
    if is_mangled or len(found) > 1 or star_imports(db, path) or name in unread_words(db, path):
        return False
    if not found:
        return True
    scope = definition(db, found[0].key).scope
    if found[0].how == "definition":
        return scope.node is not None and scope.source[: scope.node.start][-1:] in ("", "\n", "\r")
    bindings = scope.bindings.get(name, [])
    if scope.node or len(bindings) != 1 or scope.statement_of(node := bindings[0].node) not in scope.body:
        return False
    return isinstance(node, nodes.Alias) or (isinstance(node, nodes.Assign) and bindings[0].value is not None)


@Query
def _has_back_door(db: Database, path: str) -> bool:
    if any(definitions_with(db, (path, Word("reads", door))) for door in _BACK_DOORS):
        return True
    readers = (key for door in _SIDE_DOORS for key in definitions_with(db, (path, Word("reads", door))))
    scopes = (definition(db, key).scope for key in readers)
    calls = (call for scope in scopes if not scope.node for call in scope.calls)
    return any(call.name in _SIDE_DOORS and not call.args for call in calls)


def _assigns_attribute(db: Database, slot: Symbol, attribute: str) -> bool:
    """As in `math.pi = 3`, wherever in the slot's file that stands."""
    readers = definitions_with(db, (slot.path, Word("reads", attribute)))
    return any(f"{slot.name}.{attribute}" in definition(db, key).scope.bindings for key in readers)


def _may_be_own(db: Database, path: str, library: str) -> bool:
    """Whether an import of a library may find a module of the project, such as its own `math.py`."""
    return not library or (bool(context(db, path).root) and modules.has_top_level(db, path, library))
