"""Keep files analysed as they change, doing only the work that a change calls for."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from liftls import rules
from liftls.analyses.specs.contracts import consistencies
from liftls.db.queries import Database, Query, Transient
from liftls.semantic import inputs
from liftls.semantic.index.outline import Outline
from liftls.semantic.inputs import FileContext
from liftls.syntax.facts import Key
from liftls.syntax.lowering import Facts
from liftls.syntax.units import UnitKind
from liftls.workspace import solver_cache, solving
from liftls.workspace.analysed import SKETCH, Focus
from liftls.workspace.analysed import Analysis as Analysis
from liftls.workspace.cache.lifts import LiftCache
from liftls.workspace.cache.store import Cache
from liftls.workspace.files import SourceFile
from liftls.workspace.loader import File, Loader
from liftls.workspace.project.projects import Projects

# How long the analysis of one definition may go on without a pause.
_STEP_SECONDS = 0.02


class Opened(NamedTuple):
    """A file, as the editor or else the disk has it."""

    source: SourceFile
    workspace: Workspace
    analysis: Analysis


def _detector(key: Key, focus: Focus) -> Query[Key, rules.Detected]:
    return rules.detect if focus is None or key in focus else rules.sketch


@Transient
def detect_all(db: Database, wanted: tuple[str, Focus]) -> list[rules.Detected]:
    path, focus = wanted
    return [_detector(key, focus)(db, key) for key in inputs.keys(db, path)]


@Transient
def detect_only(db: Database, wanted: tuple[str, Focus]) -> dict[Key, rules.Detected]:
    path, focus = wanted
    return {key: rules.detect(db, key) for key in inputs.keys(db, path) if key in (focus or ())}


class Workspace(Loader):
    """One that `solves` runs the solver as part of each analysis.

    In one that `is_narrow`, an analysis with a focus has only those definitions, and lifts others on
    demand. That suits a session's commands, which also take the solver's answers from the cache.
    """

    def __init__(
        self,
        projects: Callable[[], Projects] | None = None,
        defers: bool = False,
        texts: Mapping[str, str] | None = None,
        solves: bool = False,
        cache: Cache | None = None,
        is_incremental: bool = True,
        is_narrow: bool = False,
    ) -> None:
        super().__init__(projects, defers, texts, cache, is_incremental)
        self.solves, self._is_narrow = solves, is_narrow
        self._lift_caches: dict[str, LiftCache] = {}
        if solves and is_narrow:
            self.db.probes[consistencies] = solver_cache.compared

    def analyse(self, path: str, text: str, context: FileContext, focus: Focus = None) -> Analysis:
        file = self._opened(path, focus)
        if not self._current(file, text, context, focus):
            old, new = file.analyses.get(focus), self._analyse(file, text, context, focus)
            # The same object tells its holders that nothing has changed.
            file.analyses[focus] = old[0] if old and _is_same(old[0], new) else new, self.db.revision
            self._unpin(file, focus)
            if len(file.lifted) > len(new.units):
                file.lifted = {(unit.kind, unit.text): lifted for unit, lifted in new.units}
            self.db.collect()
        return file.analyses[focus][0]

    def prepare(
        self, path: str, text: str, context: FileContext, patience: float = 0, focus: Focus = None
    ) -> Iterator[None]:
        """Do the work of `analyse` in small steps, between which the workspace may be used.

        It spends up to `patience` seconds on fetching the other files that this needs.
        """
        file = self._opened(path, focus)
        if self._current(file, text, context, focus) and not (patience and self.wanted):
            return
        units = self._split(file, text)
        yield from self._lifting(file, units)
        outline, deadline = self._install(file, text, units, context), None
        while True:
            for key in self._unsettled(outline, focus):
                if file.outline is not outline or focus not in file.kept:
                    return
                file.kept[focus].append(key)
                self.db.keep(detector := _detector(key, focus), key)
                for _ in self.db.steps(detector, key, _STEP_SECONDS):
                    yield
                    if file.outline is not outline or focus not in file.kept:
                        return
            deadline = deadline or time.monotonic() + patience
            if not self.wanted or time.monotonic() >= deadline:
                return
            yield from self.fetch(deadline)

    def _unsettled(self, outline: Outline, focus: Focus) -> Iterator[Key]:
        """Other work between the steps may unsettle some that were done, so this looks until none is left."""
        while True:
            keys = self.db.unsettled(
                rules.detect, outline.definitions if focus is None else focus & outline.definitions.keys()
            )
            if focus is not None:
                keys += [
                    key for key in self.db.unsettled(rules.sketch, outline.definitions) if key not in focus
                ]
            revision = self.db.revision
            yield from keys
            if revision == self.db.revision:
                return

    @contextmanager
    def trying(self, analysis: Analysis, text: str) -> Iterator[Analysis]:
        """Analyse another text in the file's place, and put the file back afterwards."""
        file = self._file(analysis.path)
        if self._current(file, text, analysis.context, analysis.focus) is analysis:
            yield analysis
            return
        with self.experimenting(analysis.path):
            file.lifted.update({(unit.kind, unit.text): facts for unit, facts in analysis.units})
            yield self._analyse(file, text, analysis.context, analysis.focus)

    @contextmanager
    def experimenting(self, path: str, is_series: bool = False) -> Iterator[None]:
        """Put a file back afterwards. Within a series, each try goes on from where the last one left it."""
        file = self._file(path)
        if file.is_in_series:
            yield
            return
        outline, lifted = file.outline, dict(file.lifted)
        before, context = (file.text, file.units, file.outlined), file.context
        file.is_in_series = is_series
        try:
            yield
        finally:
            self._set_outline(file, outline)
            file.lifted, file.is_in_series = lifted, False
            file.text, file.units, file.outlined = before
            self._set_context(file, context)

    def completed(self, analysis: Analysis) -> Analysis:
        """The whole analysis of the version that one with a focus is about."""
        if analysis.focus is None:
            return analysis
        with self.trying(replace(analysis, focus=None), analysis.text) as whole:
            return whole

    def close(self, path: str, keeps: bool = False) -> None:
        """The file stays, as the disk has it, if others import it. With `keeps` its results stay too."""
        file = self._files.get(path)
        if not file:
            return
        file.is_open, file.analyses = False, {}
        self.db.reprobe(inputs.exists, path)
        self.note_saved(path)
        if not keeps:
            self._release(file, *file.kept)
            self.db.collect()
        if self._projects and (keeps or self.db.is_probed(inputs.is_loaded, path)):
            deque(self._loading(path), 0)
        else:
            self._drop(path)

    def _opened(self, path: str, focus: Focus) -> File:
        file = self._file(path)
        if focus not in file.kept:
            if focus not in (None, SKETCH):  # Of the focused analyses, only the last is kept.
                self._release(file, *(file.kept.keys() - {None, SKETCH}))
            file.kept[focus] = []
            self.db.keep(self._root_query(focus), (path, focus))
        if not file.is_open:
            file.is_open = True
            self.db.reprobe(inputs.exists, path)
        return file

    def _lifter(self, file: File) -> Callable[[UnitKind, str], Facts]:
        if not (self.solves and self._is_narrow):
            return super()._lifter(file)
        if (path := file.outline.path) not in self._lift_caches:
            self._lift_caches[path] = LiftCache(path)
        return self._lift_caches[path].lift

    def save_lifts(self) -> None:
        """Keep what a session's command has lifted, for the next one."""
        for cache in self._lift_caches.values():
            cache.save()

    def _root_query(self, focus: Focus) -> Query[tuple[str, Focus], Any]:
        return detect_only if self._is_narrow and focus is not None else detect_all

    def _unpin(self, file: File, focus: Focus) -> None:
        while file.kept[focus]:
            key = file.kept[focus].pop()
            self.db.release(_detector(key, focus), key)

    def _release(self, file: File, *foci: Focus) -> None:
        for focus in foci:
            self._unpin(file, focus)
            del file.kept[focus]
            file.analyses.pop(focus, None)
            self.db.release(self._root_query(focus), (file.outline.path, focus))

    def _current(self, file: File, text: str, context: FileContext, focus: Focus) -> Analysis | None:
        known, revision = file.analyses.get(focus, (None, -1))
        if not known or known.outline is not file.outline or revision != self.db.revision:
            return None
        return known if known.text == text and known.context == context else None

    def _analyse(self, file: File, text: str, context: FileContext, focus: Focus) -> Analysis:
        units = self._split(file, text)
        if self._is_narrow and focus is not None:
            outline = self._install_lazily(file, text, units, context, focus)
            self._solve([key for key in outline.definitions if key in focus], context)
            detected = detect_only(self.db, (outline.path, focus))
        else:
            outline = self._install(file, text, units, context)
            self._solve(outline.definitions, context)
            detected = dict(zip(outline.definitions, detect_all(self.db, (outline.path, focus)), strict=True))
        elsewhere = {path: self.outlined(path) for found in detected.values() for path in found.elsewhere}
        return Analysis(text, context, outline, detected, elsewhere, focus)

    def _solve(self, keys: Iterable[Key], context: FileContext) -> None:
        if self.solves and context.enabled & solving.RULES:
            for job in solving.pending(self.db, keys):
                found = solver_cache.solved(solving.run, job) if self._is_narrow else solving.run(job)
                solving.accept(self.db, job, found)
            self.save_lifts()


def _is_same(old: Analysis, new: Analysis) -> bool:
    def parts(analysis: Analysis) -> object:
        return (
            analysis.outline,
            analysis.text,
            analysis.context,
            analysis.detected,
            [other.outline for other in analysis.elsewhere.values()],
        )

    return parts(old) == parts(new)
