"""Code that may rebind a global name without an ordinary statement for it in the name's own module.

That takes an assignment to an attribute, as in `config.LIMIT = 0`, or the module itself as a value, as in
`setattr(config, name, 0)`. Modules are told apart by their last name alone, which errs toward "may".
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from liftls.analysis import inputs, modules
from liftls.analysis.inputs import definition
from liftls.analysis.references import word_for
from liftls.lift.scopes import header_nodes
from liftls.memo import Database, FileFact, Query
from liftls.model import code
from liftls.model.facts import Key, ScopeKind

# These reach the globals of the file that uses them.
_OWN_GLOBALS = frozenset({"globals", "exec", "eval"})
# These reach the globals, or the code, of any function or frame.
_ANY_GLOBALS = frozenset({"__globals__", "f_globals", "f_locals", "f_builtins", "__builtins__"})
_FUNCTION_PARTS = frozenset({"__code__", "__defaults__", "__kwdefaults__"})
# These give a module that no import statement shows.
_MODULE_LOOKUPS = frozenset({"modules", "import_module", "__import__", "getmodule", "resolve_name", "patch"})
# These set an attribute whose name may be computed.
_SETTERS = frozenset({"setattr", "delattr", "vars", "__dict__", "__setattr__", "__delattr__"})


class _Scan(NamedTuple):
    """What one definition does. Dotted names are as written, and `""` is any other expression."""

    # Each imported name with its target.
    imports: frozenset[tuple[str, str]]
    # The holder and the name of each attribute that it assigns or deletes.
    stores: frozenset[tuple[str, str]]
    # The dotted names whose values it passes on, and does not just call or read an attribute of.
    values: frozenset[str]
    # The globals that it binds where the outline does not look.
    bound: frozenset[str]
    names: frozenset[str]
    attributes: frozenset[str]
    # The parts of strings such as "shop.config.LIMIT".
    spelled: frozenset[str]
    opens_own_module: bool


class Writes(NamedTuple):
    """What one file may rebind."""

    # These names, in any module.
    names: tuple[str, ...]
    # Any name in the modules that are called so.
    modules: tuple[str, ...]
    # Any name in any module that it mentions.
    is_unlimited: bool


def is_rebound(db: Database, path: str, name: str, is_builtin: bool) -> bool:
    """Whether a module's global may be replaced, or a builtin be replaced or hidden there."""
    module = word_for(Key(path, ""))
    # Importing a submodule binds its name in the package.
    if modules.submodule(db, path, name) and not _imports_from_namesake(db, path, name):
        return True
    if is_builtin:
        return _is_written(db, path, name, module, [module]) or _is_written(
            db, path, name, "builtins", ["builtins", "__builtins__"]
        )
    searches = [_files_naming(db, path, word) for word in (module, name)]
    is_cut_short = all(len(found) > inputs.MOST_FILES_SEARCHED for found in searches)
    return is_cut_short or _is_written(db, path, name, module, [module], searches[1])


def is_patched(db: Database, path: str, target: str) -> bool:
    """Whether a library's name, such as `math.pi`, may be replaced."""
    module, _, name = target.rpartition(".")
    return bool(module) and _is_written(db, path, name, module.rpartition(".")[2], [name])


def _files_naming(db: Database, path: str, word: str) -> list[str]:
    """The project's other files that use a name in any way but to call it."""
    spellings = (word, f"{word}.", f"import {word}")
    return list(dict.fromkeys(file for text in spellings for file in inputs.files_with(db, (path, text))))


def _is_written(
    db: Database, path: str, name: str, module: str, words: Sequence[str], more: Sequence[str] = ()
) -> bool:
    """The files that have one of `words` are taken to mention the module. Tests undo their patches."""
    mentioning = [path, *(file for word in words for file in _files_naming(db, path, word))]
    others = [file for file in dict.fromkeys([*mentioning, *more]) if file != path]
    # Asking fetches a file, so all are asked for before one that is missing settles the answer.
    loaded = [file for file in others if inputs.is_loaded(db, file)]
    if loaded != others:
        return True
    for file in (path, *(file for file in others if not inputs.context(db, file).is_test)):
        found = writes(db, file)
        if name in found.names or module in found.modules or (found.is_unlimited and file in mentioning):
            return True
        if name in inputs.unread_words(db, file):
            return True
    return False


def _imports_from_namesake(db: Database, path: str, name: str) -> bool:
    """After `from .size import size`, the submodule is loaded and will not be bound again."""
    bindings = (
        binding
        for member in inputs.members(db, inputs.Slot(path, "", name))
        for binding in definition(db, member.key).scope.bindings.get(name, ())
    )
    return any(isinstance(node, code.Alias) and name in node.target.split(".") for node, _ in bindings)


@FileFact
def writes(db: Database, path: str) -> Writes:
    scans = [_scan(db, key) for key in inputs.keys(db, path)]
    imported: dict[str, set[str]] = {}
    for name, target in (pair for scan in scans for pair in scan.imports):
        imported.setdefault(name, set()).add(target.rpartition(".")[2])

    def may_be_module(dotted: str) -> bool:
        return bool(dotted) and ("*" in imported or dotted.partition(".")[0] in imported)

    def meanings(dotted: str) -> set[str]:
        return imported.get(dotted, set()) | {dotted.rpartition(".")[2]}

    called = {meaning for scan in scans for name in scan.names for meaning in meanings(name)}
    words = called.union(*(scan.attributes for scan in scans))
    spelled = set[str]().union(*(scan.spelled for scan in scans))
    stores = set[tuple[str, str]]().union(*(scan.stores for scan in scans))
    looks_up = not _MODULE_LOOKUPS.isdisjoint(words)

    names = set[str]().union(*(scan.bound for scan in scans))
    names.update(name for holder, name in stores if looks_up or may_be_module(holder))
    # Setting `helper.__code__` or `Error.__bases__` changes what that name does.
    names.update(meaning for holder, name in stores if name.startswith("__") for meaning in meanings(holder))
    if looks_up:
        names |= spelled
    held = {
        meaning
        for scan in scans
        for value in scan.values
        if may_be_module(value)
        for meaning in meanings(value)
    }
    opens_own = any(scan.opens_own_module for scan in scans) or not _OWN_GLOBALS.isdisjoint(called)
    if opens_own or "builtins" in called:
        held.add(word_for(Key(path, "")))
    is_unlimited = (
        not _ANY_GLOBALS.isdisjoint(words)
        or not (_ANY_GLOBALS | _FUNCTION_PARTS).isdisjoint(spelled)
        or "__kwdefaults__" in words
        or (looks_up and not _SETTERS.isdisjoint(words))
    )
    return Writes(tuple(sorted(names)), tuple(sorted(held)), is_unlimited)


@Query
def _scan(db: Database, key: Key) -> _Scan:
    scope = definition(db, key).scope
    header = [node for node, _ in header_nodes(scope)]
    nodes = [*header, *scope.nodes]
    bases = {node.value for node in nodes if type(node) is code.Attr and node.name not in _SETTERS}
    called = {node.func for node in nodes if type(node) is code.Call}
    targets = [target for node in nodes for target in _targets(node)]
    names = {node.id for node in nodes if type(node) is code.Name}
    attributes = {node.name for node in nodes if type(node) is code.Attr}
    bound = {name for node in header if type(node) is code.Walrus for name in code.names_in(node.target)}
    if scope.kind is not ScopeKind.FUNCTION:
        bound |= scope.outer_names
    # Outside a function, `vars()` and `locals()` are `globals()`.
    outside = header if scope.kind is ScopeKind.FUNCTION else nodes
    given_object = {node.func for node in outside if type(node) is code.Call and node.args}
    opens_own = any(code.dotted(node) in ("vars", "locals") and node not in given_object for node in outside)
    texts = (node.value for node in nodes if type(node) is code.Str and node.value)
    return _Scan(
        imports=frozenset((node.name, node.target) for node in nodes if type(node) is code.Alias),
        stores=frozenset(
            (holder, target.name)
            for target in targets
            if type(target) is code.Attr
            and (holder := code.dotted(target.value) or "") not in ("self", "cls")
        ),
        values=frozenset(
            name for node in nodes if node not in bases and node not in called and (name := code.dotted(node))
        ),
        bound=frozenset(bound),
        names=frozenset(names),
        attributes=frozenset(attributes),
        spelled=frozenset(
            part for text in texts if re.fullmatch(r"[\w.]+", text) for part in text.split(".")
        ),
        opens_own_module=opens_own
        or ("__name__" in names and not _MODULE_LOOKUPS.isdisjoint(names | attributes)),
    )


def _targets(node: code.Node) -> list[code.Node]:
    """What a statement or clause assigns or deletes, unpacked."""
    pending: list[code.Node] = list(node.targets) if type(node) is code.Assign else []
    if isinstance(target := getattr(node, "target", None), code.Expr):
        pending.append(target)
    found = []
    while pending:
        if isinstance(part := pending.pop(), code.Display | code.Starred):
            pending += code.children(part)
        else:
            found.append(part)
    return found
