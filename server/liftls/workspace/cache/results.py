"""The results of one run of `check`, shared among its workers and kept for later runs."""

from __future__ import annotations

import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from liftls.db import serialisation
from liftls.db.graph import Status
from liftls.db.recorder import Recorder, node_of
from liftls.db.store import Store
from liftls.semantic.inputs import FileContext
from liftls.verify.jobs import job_of
from liftls.workspace import solving
from liftls.workspace.analysed import Analysis
from liftls.workspace.cache.store import Cache, build
from liftls.workspace.cache.subjects import Subjects, context_digest, text_digest
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace, detect_all

# Gives another file if it has changed since a result was stored, so that evidence in it has moved.
Moved = Callable[[str], Analysis | None]


class Results:
    """`name` tells apart runs that cannot share. With none, only summaries are stored, for one run."""

    def __init__(self, name: str | None) -> None:
        self._is_lasting = name is not None
        self._cache = Cache()
        path = (
            self._cache.file(name, ".sqlite") if name else Path(tempfile.mkdtemp(prefix="liftls-"), "shared")
        )
        self._store = Store(path, build() if name else "")
        self._is_usable = False
        self._recorder: Recorder | None = None

    def __getstate__(self) -> object:
        return {
            name: value for name, value in vars(self).items() if name not in ("_workspace", "_subjects")
        } | {"_recorder": None}

    def attach(self, workspace: Workspace, projects: Projects) -> None:
        """Call it in each process, and again whenever the workspace has been cleared."""
        if getattr(self, "_workspace", None) is not workspace:
            self._workspace, self._subjects = workspace, Subjects(projects, workspace)
        if self._is_usable:
            subjects = self._subjects if self._is_lasting else None
            workspace.db.persistence = self._recorder = Recorder(workspace.db, self._store, subjects)

    def open(self, workspace: Workspace, projects: Projects, faults: list[str]) -> None:
        """Find what has changed since the last run. A damaged store is replaced."""
        self.attach(workspace, projects)
        for _ in range(2):
            try:
                self._cache.sweep()
                self._store.advance(self._subjects.on_disk, self._subjects.changed)
                self._is_usable = True
                break
            except (sqlite3.Error, OSError) as error:
                faults.append(self.give_up(error))
                if not _is_damage(error):
                    break
        # What was read in order to compare has no nodes in the graph.
        workspace.db.forget()
        self.attach(workspace, projects)

    def give_up(self, error: Exception) -> str:
        """The message for a fault of the store."""
        folder = self._store.path.parent
        if not _is_damage(error):
            return f"the cache in {folder} cannot be written: {getattr(error, 'strerror', None) or error}"
        with suppress(OSError):
            self._store.remove()
        return f"the cache in {folder} was damaged, so those files were analysed again"

    @property
    def fault(self) -> Exception | None:
        return self._recorder.fault if self._recorder else None

    def flush(self) -> None:
        if self._recorder:
            self._recorder.flush()

    def pause(self) -> None:
        """Call it before a fork."""
        self.flush()
        self._store.close()

    def close(self) -> None:
        self.pause()
        if not self._is_lasting:
            self._store.remove()
            self._store.path.parent.rmdir()

    def status(self, path: Path, context: FileContext) -> Status:
        if not (self._recorder and self._is_lasting):
            return Status.STALE
        return self._recorder.status(node_of("file", str(path)), self._question(path, context))

    def get(self, path: Path, context: FileContext) -> tuple[Any, Moved] | None:
        """A file's result, if it still holds. Finding that out may take some queries."""
        if self.status(path, context) is Status.STALE or not self._recorder:
            return None
        if not (found := self._recorder.holding(node_of("file", str(path)), may_revalidate=True)):
            return None
        value, cited = serialisation.loads(found.value)

        def moved(other: str) -> Analysis | None:
            is_same = cited[other] == self._subjects.text_on_disk(other)
            return None if is_same else self._workspace.outlined(other)

        return value, moved

    def put(self, analysis: Analysis, value: object) -> None:
        if not (self._recorder and self._is_lasting):
            return
        db, path = self._workspace.db, analysis.path
        reads = [db.entry(detect_all, (path, None))]
        if analysis.context.enabled & solving.RULES:
            reads += [db.entry(job_of, key) for key in analysis.detected]
        cited = {other: text_digest(file.text) for other, file in analysis.elsewhere.items()}
        question = (text_digest(analysis.text) + context_digest(path, analysis.context)).encode()
        self._recorder.keep(node_of("file", path), question, (value, cited), reads)

    def _question(self, path: Path, context: FileContext) -> bytes:
        return (self._subjects.text_on_disk(str(path)) + context_digest(str(path), context)).encode()


def _is_damage(error: Exception) -> bool:
    """SQLite raises a subclass for all that is not corruption, such as a full disk."""
    return type(error) is sqlite3.DatabaseError
