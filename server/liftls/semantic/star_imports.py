"""Where a name may come from that `import *` brings.

Modules may star-import each other in any pattern, so a search visits each once, and the search from a module
is shared by all the files that star-import only that.
"""

from __future__ import annotations

from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.semantic import modules
from liftls.semantic.access_paths import slot_bindings
from liftls.semantic.inputs import Symbol, imports, is_loaded, members
from liftls.syntax import nodes


class StarSource(NamedTuple):
    """The file of one of the project's modules, or else the dotted name of a library's."""

    module: str
    is_own: bool


def star_imports(db: Database, path: str) -> tuple[str, ...]:
    """The modules that a file star-imports, as it spells them."""
    return tuple(star.module for star in imports(db, Symbol(path, "", "*")))


@Query
def listed_names(db: Database, path: str) -> frozenset[str] | None:
    """The names in a module's `__all__`. None if it has none, or computes it."""
    scopes = slot_bindings(db, Symbol(path, "", "__all__"))
    values = [getattr(binding.node, "value", None) for _, bindings in scopes for binding in bindings]
    items = [item for value in values for item in (value.items if type(value) is nodes.Display else [None])]
    names = [item.value for item in items if type(item) is nodes.Str and item.value]
    return frozenset(names) if values and len(names) == len(items) else None


@Query
def direct_sources(db: Database, path: str) -> tuple[StarSource, ...]:
    """The modules that a file star-imports, in the order of its statements."""
    sources = []
    for spelled in star_imports(db, path):
        found = modules.imported_file(db, path, spelled)
        sources.append(StarSource(found[0], True) if found and not found[1] else StarSource(spelled, False))
    return tuple(sources)


def star_sources(db: Database, path: str, name: str, is_builtin: bool) -> tuple[StarSource, ...]:
    """For a name that a file does not bind itself: the modules to look in, in order.

    Those are libraries, whose names are not known here, and last the project's module that has it, if any.
    """
    direct = direct_sources(db, path)
    if not direct:
        return ()
    found = _search(db, (direct, name, True))
    # Code may add to `__all__` as it runs, which is the only way for a name that nothing else gives.
    return found if is_builtin or (found and found[-1].is_own) else _search(db, (direct, name, False))


@Query
def _search(db: Database, wanted: tuple[tuple[StarSource, ...], str, bool]) -> tuple[StarSource, ...]:
    """A later import wins, so it is searched first."""
    direct, name, only_exported = wanted
    pending, seen, libraries = list(direct), set(), []
    while pending:
        if (source := pending.pop()) in seen:
            continue
        seen.add(source)
        if not source.is_own:
            libraries.append(source)
        elif is_loaded(db, path := source.module):
            listed = listed_names(db, path)
            if only_exported and (name.startswith("_") if listed is None else name not in listed):
                continue
            if members(db, Symbol(path, "", name)) or modules.submodule(db, path, name):
                return (*libraries, source)
            pending += direct_sources(db, path)
    return tuple(libraries)


def has_unread_star(db: Database, path: str) -> bool:
    """Whether an `import *` from outside the project may give any name another meaning."""
    return any(modules.imported(db, (path, spelled)) is None for spelled in star_imports(db, path))
