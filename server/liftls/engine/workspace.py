"""Keep files analysed as they change, doing only the work that a change calls for."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from liftls import rules
from liftls.analysis import inputs
from liftls.analysis.inputs import FileContext, Outline
from liftls.engine.files import SourceFile
from liftls.lift import lift_unit
from liftls.memo import Database, Query
from liftls.model.errors import LiftlsError
from liftls.model.facts import Key, Lifted, Place, Problem, Scope, ScopeKind
from liftls.model.hole import Hole
from liftls.model.settings import suggest
from liftls.syntax.lines import Lines, line_end, line_start
from liftls.syntax.split import Unit, UnitKind, split

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Analysis:
    """The results for one version of a file. Later versions do not change it."""

    text: str
    context: FileContext
    outline: Outline
    detected: Mapping[Key, rules.Detected]

    @property
    def path(self) -> str:
        return self.outline.path

    @property
    def units(self) -> Sequence[tuple[Unit, Lifted]]:
        return self.outline.lifted

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.text)

    @cached_property
    def problems(self) -> list[Problem]:
        """What was not analysed, with offsets into the file. A failing rule is named once."""
        found = [Problem(unit.start + at, why) for unit, lifted in self.units for at, why in lifted.problems]
        failures: dict[str, Problem] = {}
        for key, detected in self.detected.items():
            for code, (at, why) in detected.failures:
                failures.setdefault(code, Problem(self.outline.units[key].start + at, why))
        return sorted([*found, *failures.values()])

    @property
    def functions(self) -> list[Key]:
        """The file's functions in order. Overloads are part of their implementation."""
        return [
            key
            for key, here in self.outline.definitions.items()
            if here.scope.kind is ScopeKind.FUNCTION and not key.variant.startswith("overload")
        ]

    def function(self, label: str) -> Key:
        """Raises `LiftlsError`, with the nearest name, if the file has no such function."""
        functions = {key.label: key for key in self.functions}
        if label in functions:
            return functions[label]
        methods = [one for one in functions if one.endswith(f".{label}")]
        hint = f"; did you mean `{methods[0]}`?" if methods else suggest(label, functions)
        raise LiftlsError(self.why_skipped(label) or f"it has no function `{label}`{hint}")

    def function_at(self, offset: int) -> Key | None:
        """The innermost function on whose lines an offset lies."""
        found = None
        for key in self.functions:
            node = self.scope(key).node
            assert node
            start, end = self.span(Place(key, node.start, node.end))
            if line_start(self.text, start) <= offset <= line_end(self.text, end):
                found = key
        return found

    def why_skipped(self, label: str, *words: str) -> str | None:
        """The problem in a unit that may hold a function: one that has its name, or all of `words`."""
        name = re.escape(label.partition("#")[0].rpartition(".")[2])
        for unit, lifted in self.units:
            has_words = any(words) and all(word in unit.text for word in words)
            if lifted.problems and (has_words or re.search(rf"\bdef\s+{name}\b", unit.text)):
                return lifted.problems[0].message
        return None

    def scope(self, key: Key) -> Scope:
        return self.outline.definitions[key].scope

    def holes(self, key: Key) -> tuple[Hole, ...]:
        """All holes of a definition, whatever the profile."""
        return self.detected[key].holes if key in self.detected else ()

    def reported(self, key: Key | None = None) -> list[Hole]:
        """The holes that the profile reports, by definition and then by priority."""
        is_strict = self.context.settings.profile == "strict"
        groups = [self.detected[key]] if key else self.detected.values()
        return [hole for group in groups for hole in group.holes if is_strict or not hole.strict_only]

    def span(self, place: Place) -> tuple[int, int]:
        start = self.outline.units[place.key].start
        return start + place.start, start + place.end

    def name_span(self, key: Key) -> tuple[int, int]:
        node = self.scope(key).node
        assert node
        return self.span(Place(key, node.name.start, node.name.end))


class Opened(NamedTuple):
    """A file, as the editor or else the disk has it."""

    source: SourceFile
    workspace: Workspace
    analysis: Analysis


@dataclass
class _File:
    outline: Outline
    text: str = ""
    units: Sequence[Unit] = ()
    lifted: dict[tuple[UnitKind, str], Lifted] = field(default_factory=dict)
    analysis: Analysis | None = None
    context: FileContext = inputs.context.default


@Query
def _detect_all(db: Database, path: str) -> list[rules.Detected]:
    return [rules.detect(db, key) for key in inputs.keys(db, path)]


class Workspace:
    """`lifts` counts the units that were parsed and lifted; `db.runs` counts everything after that."""

    def __init__(self) -> None:
        self.db = Database()
        self.lifts = 0
        self._files: dict[str, _File] = {}

    def analyse(self, path: str, text: str, context: FileContext) -> Analysis:
        file = self._file(path)
        if file.analysis is None or file.analysis.text != text or file.analysis.context != context:
            file.analysis = self._analyse(file, text, context)
            file.lifted = {(unit.kind, unit.text): lifted for unit, lifted in file.analysis.units}
            self.db.collect()
        return file.analysis

    def prepare(self, path: str, text: str, context: FileContext) -> Iterator[None]:
        """Do the work of `analyse` in small steps, between which the workspace may be used."""
        file = self._file(path)
        units = self._split(file, text)
        for unit in units:
            if (unit.kind, unit.text) not in file.lifted:
                self._lift(file, unit)
                yield
        if file.analysis and file.analysis.text == text and file.analysis.context == context:
            return
        outline = self._install(file, units, context)
        for key in outline.definitions:
            if file.outline is not outline:
                return
            rules.detect(self.db, key)
            yield

    @contextmanager
    def trying(self, analysis: Analysis, text: str) -> Iterator[Analysis]:
        """Analyse another text in the file's place, and put the file back afterwards."""
        file = self._file(analysis.path)
        if file.analysis is analysis and text == analysis.text:
            yield analysis
            return
        outline, lifted, current = file.outline, dict(file.lifted), file.analysis
        before, context = (file.text, file.units), file.context
        file.lifted.update({(unit.kind, unit.text): facts for unit, facts in analysis.units})
        try:
            yield self._analyse(file, text, analysis.context)
        finally:
            outline.replace(file.outline, self.db)
            self._set_context(file, context)
            file.outline, file.lifted, file.analysis = outline, lifted, current
            file.text, file.units = before

    def close(self, path: str) -> None:
        if file := self._files.pop(path, None):
            Outline(path).replace(file.outline, self.db)
            self._set_context(file, inputs.context.default)
            self.db.release(_detect_all, path)
            self.db.collect()

    def _file(self, path: str) -> _File:
        if path not in self._files:
            self._files[path] = _File(Outline(path))
            self.db.keep(_detect_all, path)
        return self._files[path]

    def _split(self, file: _File, text: str) -> Sequence[Unit]:
        if text != file.text:
            file.text, file.units = text, split(text, file.text, file.units)
        return file.units

    def _lift(self, file: _File, unit: Unit) -> Lifted:
        lifted = file.lifted.get((unit.kind, unit.text))
        if lifted is None:
            self.lifts += 1
            try:
                lifted = lift_unit(unit)
            except Exception as error:
                log.debug("lifting failed", exc_info=True)
                why = f"Skipped this definition after a {type(error).__name__}; this is a bug in liftls."
                lifted = Lifted(None, (Problem(0, why),))
            file.lifted[unit.kind, unit.text] = lifted
        return lifted

    def _install(self, file: _File, units: Sequence[Unit], context: FileContext) -> Outline:
        path, pairs = file.outline.path, [(unit, self._lift(file, unit)) for unit in units]
        if pairs != file.outline.lifted:
            outline = Outline(path, pairs)
            outline.replace(file.outline, self.db)
            file.outline = outline
        self._set_context(file, context)
        file.analysis = None
        return file.outline

    def _set_context(self, file: _File, context: FileContext) -> None:
        path, old, new = file.outline.path, file.context.standings or {}, context.standings or {}
        self.db.assign(inputs.context, path, context._replace(standings=None))
        for label in () if old is new else {*old, *new}:
            self.db.assign(inputs.standings, (path, label), new.get(label, inputs.standings.default))
        file.context = context

    def _analyse(self, file: _File, text: str, context: FileContext) -> Analysis:
        outline = self._install(file, self._split(file, text), context)
        detected = dict(zip(outline.definitions, _detect_all(self.db, outline.path), strict=True))
        return Analysis(text, context, outline, detected)
