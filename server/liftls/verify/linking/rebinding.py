"""Search a project for code that may rebind a global name, or alter a function."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Sequence

from liftls.db.queries import Database
from liftls.semantic import inputs, modules
from liftls.semantic.inputs import Symbol
from liftls.syntax.facts import Key
from liftls.verify.linking.writes import FUNCTION_PARTS, writes

# A file with one of these identifiers may write to a module without naming it or the global.
_INDIRECT = (
    *("__globals__", "__globals__.", "f_globals", "f_globals."),
    *("modules", "modules.", "import_module(", "getmodule(", "exec("),
)


def is_rebound(db: Database, slot: Symbol) -> bool:
    """Whether a module's global may be replaced, or a builtin be replaced or hidden there."""
    path, _, name = slot
    module = modules.last_name(path)
    if _is_hidden_by_submodule(db, slot):
        return True
    if not inputs.members(db, slot):
        return _is_written(db, path, name, [module], [module]) or _is_written(
            db, path, name, ["builtins"], ["builtins", "__builtins__"]
        )
    others = [*_files_naming(db, path, name), *_files_with(db, path, _INDIRECT)]
    if _is_written(db, path, name, [module], [module], others):
        return True
    # Another module may re-export the module under a new name.
    renamed = (pair for file in _files_naming(db, path, module) for pair in writes(db, file).aliases)
    aliases = {alias for alias, original in renamed if original == module}
    return bool(aliases) and _is_written(db, path, name, sorted(aliases), sorted(aliases))


def is_named_for_rebinding(db: Database, slot: Symbol) -> bool:
    """Whether code that may rebind a global also spells its name, as far as the search reaches."""
    path, _, name = slot
    if _is_hidden_by_submodule(db, slot):
        return True
    words = (modules.last_name(path), "builtins", "__builtins__")
    others = [file for word in words for file in _files_naming(db, path, word)]
    others += _files_with(db, path, (f".{name} =", *_INDIRECT))
    loaded = [file for file in others if inputs.is_loaded(db, file)]
    return any(
        name in (found := writes(db, file)).names
        or name in found.suspected
        or name in inputs.unread_words(db, file)
        for file in programs(db, path, loaded) or ()
    )


def is_altered(db: Database, key: Key) -> bool:
    """Whether a function's code or defaults may be replaced."""
    spellings = [text for part in FUNCTION_PARTS for text in (part, f"{part}.")]
    files = programs(db, key.path, _files_with(db, key.path, spellings))
    return files is None or any(key.name.rpartition(".")[2] in writes(db, file).altered for file in files)


def is_patched(db: Database, path: str, target: str) -> bool:
    """Whether a library's name, such as `math.pi`, may be replaced."""
    module, _, name = target.rpartition(".")
    return bool(module) and _is_written(db, path, name, [module.rpartition(".")[2]], [name])


def _files_naming(db: Database, path: str, word: str) -> list[str]:
    """The project's other files that use a name in any way but to call it."""
    return _files_with(db, path, (word, f"{word}.", f"import {word}"))


def _files_with(db: Database, path: str, identifiers: Iterable[str]) -> list[str]:
    return sorted({file for text in identifiers for file in inputs.all_files_with(db, (path, text))})


def programs(db: Database, path: str, found: Iterable[str]) -> list[str] | None:
    """The file, and the found ones except tests, which undo their patches. None until all are loaded."""
    others = [file for file in dict.fromkeys(found) if file != path]
    # `is_loaded` also requests the file, so ask for all of them before giving up.
    if [file for file in others if inputs.is_loaded(db, file)] != others:
        return None
    return [path, *(file for file in others if not inputs.context(db, file).is_test)]


def _is_written(
    db: Database, path: str, name: str, holders: Sequence[str], words: Sequence[str], more: Sequence[str] = ()
) -> bool:
    """Whether a file that mentions `words`, or one of `more`, may set `name` in a module of `holders`."""
    mentioning = [path, *(file for word in words for file in _files_naming(db, path, word))]
    if (files := programs(db, path, [*mentioning, *more])) is None:
        return True
    for file in files:
        found = writes(db, file)
        if name in found.names or not set(holders).isdisjoint(found.modules):
            return True
        if found.writes_anywhere or (found.is_unlimited and file in mentioning):
            return True
        if name in inputs.unread_words(db, file):
            return True
    return False


def _is_hidden_by_submodule(db: Database, slot: Symbol) -> bool:
    """Importing a submodule binds its name in the package."""
    has_other_meaning = inputs.members(db, slot) or hasattr(builtins, slot.name)
    is_shared = has_other_meaning and modules.submodule(db, slot.path, slot.name)
    return bool(is_shared) and not _imports_from_namesake(db, slot)


def _imports_from_namesake(db: Database, slot: Symbol) -> bool:
    """Whether the name comes from its submodule, as in `from .size import size`, and so stays bound."""
    return any(slot.name in imported.target.split(".") for imported in inputs.imports(db, slot))
