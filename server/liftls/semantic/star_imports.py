"""Where a name may come from that `import *` brings.

Modules may star-import each other in any pattern, so each is visited once, and the search from a module
is shared by all the files that star-import only that.
"""

from __future__ import annotations

from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.semantic import modules
from liftls.semantic.inputs import Symbol, definition, is_loaded, members
from liftls.syntax import nodes


class Source(NamedTuple):
    """The file of one of the project's modules, or else the dotted name of a library's."""

    module: str
    is_own: bool


@Query
def star_imports(db: Database, path: str) -> tuple[str, ...]:
    """The modules that a file star-imports, as it spells them."""
    scopes = (definition(db, key).scope for _, key in members(db, Symbol(path, "", "*")))
    binders = (binding.node for scope in scopes for binding in scope.bindings["*"])
    return tuple(node.module for node in binders if isinstance(node, nodes.Alias))


def star_sources(db: Database, path: str, name: str) -> tuple[Source, ...]:
    """For a name that a file does not bind itself: the modules to look in, in order.

    Those are libraries, whose names are not known here, and last the project's module that has it, if any.
    """
    direct = _direct(db, path)
    if not direct:
        return ()
    is_shared = len(direct) == 1 and direct[0].is_own
    return _sources(db, (direct[0].module if is_shared else path, name))


@Query
def _direct(db: Database, path: str) -> tuple[Source, ...]:
    found = []
    for spelled in star_imports(db, path):
        place = modules.imported(db, (path, spelled))
        file = place[0] if place else None
        for step in place[1] if place else ():
            file = file and modules.submodule(db, file, step)
        found.append(Source(file, True) if file else Source(spelled, False))
    return tuple(found)


@Query
def _reached(db: Database, path: str) -> tuple[Source, ...]:
    """A module and all that it star-imports, directly or not. A later import wins, so it comes first."""
    seen: dict[Source, None] = {}
    pending = [Source(path, True)]
    while pending:
        if (source := pending.pop()) not in seen:
            seen[source] = None
            if source.is_own and is_loaded(db, source.module):
                pending += _direct(db, source.module)
    return tuple(seen)


@Query
def _sources(db: Database, wanted: tuple[str, str]) -> tuple[Source, ...]:
    path, name = wanted
    libraries = []
    for source in _reached(db, path):
        if not source.is_own:
            libraries.append(source)
        elif members(db, Symbol(source.module, "", name)) or modules.submodule(db, source.module, name):
            return (*libraries, source)
    return tuple(libraries)
