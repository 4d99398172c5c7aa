"""Whether one of the project's modules may be imported in the place of a library."""

from __future__ import annotations

import os
import sys

from liftls.db.queries import Database, Query
from liftls.semantic import modules
from liftls.semantic.inputs import Word, definitions_with, exists, files_with, imported_names, is_loaded
from liftls.semantic.references import word_for
from liftls.syntax.facts import Key


@Query
def is_shadowed(db: Database, wanted: tuple[str, str]) -> bool:
    """For a file and a library's top-level name: whether importing it may find a module of the project."""
    path, name = wanted
    if name in sys.builtin_module_names:
        return False
    return any(
        (module := modules.within(db, folder, name))
        and exists(db, module)
        and (not exists(db, os.path.join(folder, modules.PACKAGE)) or _has_script(db, path, folder))
        for folder in _folders(db, path)
    )


@Query
def _folders(db: Database, path: str) -> tuple[str, ...]:
    """Those that may be on `sys.path` while a file runs: above it, or with an importer or a script."""
    importers = files_with(db, (path, f"import {word_for(Key(path, ''))}"))
    starters = (*files_with(db, (path, "__main__")), *importers)
    return tuple(dict.fromkeys((*modules.search_folders(db, path), *map(os.path.dirname, starters))))


def _has_script(db: Database, path: str, package: str) -> bool:
    """A package's folder is on `sys.path` only if one of its files runs as a script."""
    if package == os.path.dirname(path) and definitions_with(db, (path, Word("mentions", "__main__"))):
        return True
    scripts = (script for script in files_with(db, (path, "__main__")) if os.path.dirname(script) == package)
    # A relative import fails in a script.
    return any(
        is_loaded(db, script) and not any(name.startswith(".") for name in imported_names(db, script))
        for script in scripts
    )
