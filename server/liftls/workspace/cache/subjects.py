"""Where each input of the database comes from, and which stored inputs have changed since an earlier run.

A subject is a kind and a path: a file's text, its settings, its test data, a project's tree, or the disk.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel

from liftls.data.hole import digest
from liftls.db.queries import Probe, Query, path_of
from liftls.db.recorder import changed_inputs
from liftls.db.store import Inputs
from liftls.errors import LiftlsError
from liftls.semantic import inputs
from liftls.semantic.inputs import FileContext
from liftls.types.stubs import library_for
from liftls.verify.jobs import solved
from liftls.workspace.files import read_source, stamp_of
from liftls.workspace.index import SEARCHES, index_root, indexed_files, search_terms
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace

# With more changed files than this, comparing each input costs more than it saves.
_MOST_COMPARED = 100
_TEXT, _TREE, _DISK = "text", "tree", "disk"
# Their fingerprints say all about them.
_COVERED = {inputs.context: "context", inputs.test_data: "tests"}
# These follow from other inputs, or only a file's result reads them, whose key has its whole context.
_IGNORED = (inputs.is_loaded, inputs.decisions, inputs.choices, inputs.imported, solved)


class Subjects:
    """It assumes that no file changes during its one run."""

    def __init__(self, projects: Projects, workspace: Workspace) -> None:
        self._projects, self._workspace = projects, workspace
        self.text_on_disk, self.on_disk = cache(_text_on_disk), cache(self._fingerprint_on_disk)
        self._text_digest = lru_cache(maxsize=1024)(text_digest)
        self._context = cache(lambda path: projects.of(Path(path).parent).context(Path(path)))
        self._root = cache(lambda folder: str(index_root(Path(folder), projects)))

    def of(self, query: Query[Any, Any], key: Any) -> str | None:
        path = path_of(key)
        if not isinstance(path, str) or query in _IGNORED:
            return None
        if query in inputs.ON_DISK:
            return f"{_DISK} "
        if query in SEARCHES:
            return f"{_TREE} {self._root(os.path.dirname(path))}"
        return f"{_COVERED.get(query, _TEXT)} {path}"

    def is_covered(self, query: Query[Any, Any]) -> bool:
        return query in _COVERED

    def fingerprint(self, subject: str) -> str:
        kind, _, path = subject.partition(" ")
        if kind == _TEXT:
            return self._text_digest(self._workspace.text_of(path)) + self.on_disk(f"context {path}")
        return self.on_disk(subject)

    def _fingerprint_on_disk(self, subject: str) -> str:
        kind, _, path = subject.partition(" ")
        if kind == _DISK:
            return ""
        if kind == _TEXT:
            return self.text_on_disk(path) + self.on_disk(f"context {path}")
        if kind == _TREE:
            files = indexed_files(Path(path), self._projects)
            return digest(*(f"{file!a} {stamp_of(file)} {self.on_disk(f'context {file}')}" for file in files))
        context = self._context(path)
        if kind == _COVERED[inputs.test_data]:
            return digest(_canonical_once(context.test_data), _age(path, context))
        parts = context.settings, context.is_test, context.enabled, context.root, context.models
        return digest(*map(_canonical_once, parts), library_for(context.root).state)

    def changed(self, groups: Sequence[Inputs]) -> set[int]:
        """The nodes of those stored inputs that have other values now."""
        is_upheaval = (
            len({group.subject for group in groups if group.subject.startswith(_TEXT)}) > _MOST_COMPARED
        )
        found = set[int]()
        for group in groups:
            kind = group.subject.partition(" ")[0]
            if kind in _COVERED.values() or (is_upheaval and kind == _TEXT):
                found.update(group.nodes)
            else:
                found.update(changed_inputs(group, self._comparer(group.subject)))
        return found - {0}

    def _comparer(self, subject: str) -> Callable[[Query[Any, Any], Any, object], bool]:
        kind, _, path = subject.partition(" ")
        workspace = self._workspace
        if kind == _DISK:
            return lambda query, key, value: workspace.db.probes[query](key) == value
        if kind == _TREE:
            index = workspace.index_for(os.path.join(path, "any.py"))
            return lambda query, key, value: (
                SEARCHES[cast(Probe[Any, Any], query)](index, *search_terms(key)) == value
            )
        inputs.is_loaded(workspace.db, path)
        return lambda query, key, value: bool(workspace.db.entry(query, key).value == value)


def text_digest(text: str) -> str:
    return digest(text if text.isascii() else ascii(text))


def _text_on_disk(path: str) -> str:
    try:
        return text_digest(read_source(Path(path)).text)
    except LiftlsError:
        return text_digest("")


def context_digest(path: str, context: FileContext) -> str:
    return digest(*map(_canonical_once, context), _age(path, context), library_for(context.root).state)


def _age(path: str, context: FileContext) -> str:
    """Coverage data counts only for a file that is older than it."""
    return str(context.test_data.coverage and stamp_of(path))


_CANONICAL: dict[int, tuple[object, str]] = {}


def _canonical_once(value: object) -> str:
    """Memoised by identity, for values that many files share. Keeping the object stops reuse of its id."""
    if id(value) not in _CANONICAL:
        _CANONICAL[id(value)] = value, _canonical(value)
    return _CANONICAL[id(value)][1]


def _canonical(value: object) -> str:
    """Like `ascii`, but with sets and mappings sorted, so that it is the same in every process."""
    if isinstance(value, str | None | int):
        return ascii(value)
    if isinstance(value, tuple | list):
        return f"({','.join(map(_canonical, value))})"
    if isinstance(value, Mapping | set | frozenset):
        items = value.items() if isinstance(value, Mapping) else value
        return f"{{{','.join(sorted(map(_canonical, items)))}}}"
    if isinstance(value, BaseModel):
        return _canonical(vars(value))
    if is_dataclass(value):
        return _canonical([type(value).__name__, *(getattr(value, field.name) for field in fields(value))])
    return ascii(value)
