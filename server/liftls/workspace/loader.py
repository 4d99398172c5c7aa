"""Put files into the database: those that are open, and the others that queries turn out to need."""

from __future__ import annotations

import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from operator import not_
from pathlib import Path
from typing import Any

from liftls.analyses.specs.contracts import consistencies
from liftls.db.queries import Database, Probe, path_of
from liftls.errors import LiftlsError
from liftls.semantic import inputs
from liftls.semantic.index.outline import Outline
from liftls.semantic.index.vocabulary import Vocabulary
from liftls.semantic.inputs import FileContext, Word
from liftls.syntax.facts import Key
from liftls.syntax.lowering import Facts, Lifted, lift_text
from liftls.syntax.units import Unit, UnitKind, split
from liftls.workspace import comparing, solving
from liftls.workspace.analysed import Analysis, Focus
from liftls.workspace.cache.store import Cache
from liftls.workspace.files import Stamp, read_source, stamp_of
from liftls.workspace.index import SEARCHES, Index, search_terms
from liftls.workspace.index.registry import Indexes
from liftls.workspace.project.placing import placed
from liftls.workspace.project.projects import Projects
from liftls.workspace.templates import Templates

_MOST_CHARACTERS = 6_000_000


@dataclass
class File:
    outline: Outline
    text: str = ""
    units: Sequence[Unit] = ()
    lifted: dict[tuple[UnitKind, str], Lifted] = field(default_factory=dict)
    # The whole analysis, the sketch and the last focused one, each with a revision at which it held.
    analyses: dict[Focus, tuple[Analysis, int]] = field(default_factory=dict)
    # Made when it is first asked for a word.
    vocabulary: Vocabulary | None = None
    context: FileContext = inputs.context.default
    # A file that is not open is here for the sake of those that import it, as the disk had it.
    is_open: bool = False
    is_installed: bool = False
    # Whether some of its units may not be lifted yet.
    is_lazy: bool = False
    is_in_series: bool = False
    stamp: Stamp = None
    # The text that `outline` was made from.
    outlined: str = ""
    # The definitions in which other tools have findings.
    with_findings: tuple[Key, ...] = ()
    # For each analysis that is kept, the definitions that `prepare` has done and that it does not hold yet.
    kept: dict[Focus, list[Key]] = field(default_factory=dict)


class Loader:
    """`lifts` counts the units that were lifted ahead of any query; `db.runs` counts everything after that.

    With `projects`, imports are followed into other files. Those are read when a query first needs
    them, or if it `defers`, noted as `wanted` until `fetch` reads them in small steps. Those among
    `texts` are taken from there. The `cache` keeps the project indexes from run to run.
    """

    def __init__(
        self,
        projects: Callable[[], Projects] | None = None,
        defers: bool = False,
        texts: Mapping[str, str] | None = None,
        cache: Cache | None = None,
        is_incremental: bool = True,
    ) -> None:
        self.db = Database(is_incremental)
        self.lifts = 0
        # How many times something wanted has been read.
        self.fetches = 0
        # Files, and with a final separator, the roots of projects to index.
        self.wanted: dict[str, None] = {}
        # The files that will be analysed. The units of others are lifted only when they are read.
        self.expected: set[str] = set()
        self._projects, self._defers, self._texts = projects, defers, dict(texts or {})
        self._files: dict[str, File] = {}
        self._indexes = Indexes(projects, self._texts, cache)
        self._templates = Templates()
        self.db.probes[inputs.is_loaded] = self._is_loaded
        self.db.probes[inputs.definitions_with] = self._definitions_with
        self.db.probes[inputs.introspecting] = lambda path: self._vocabulary(path).introspecting()
        self.db.probes[consistencies] = comparing.recalled if defers else comparing.if_allowed
        if projects:
            self.db.probes[inputs.exists] = lambda path: os.path.exists(path) or self._is_open(path)
            self.db.probes[inputs.templates_named] = lambda key: self._templates.named(projects(), *key)
            self.db.probes[inputs.template_text] = self._templates.text
            self.db.probes |= {search: partial(self._search, search) for search in SEARCHES}
        if projects and not defers:  # A recalled result may name a file that nothing here has asked for.
            self.db.suppliers = dict.fromkeys(inputs.ABOUT_A_FILE, self._supply)

    @property
    def is_full(self) -> bool:
        """Whether a run over many files had better `clear` it.

        While most of it was read for the sake of other files, the next one would only read that again.
        """
        analysed = sum(len(file.text) for file in self._files.values() if file.kept)
        if 2 * analysed <= _MOST_CHARACTERS:
            return False
        others = (lifted for file in self._files.values() if not file.kept for lifted in file.lifted.values())
        held = analysed + sum(len(lifted.text) for lifted in others if lifted.is_done)
        return held > _MOST_CHARACTERS and 2 * analysed > held

    def clear(self) -> None:
        """Forget every file and result, but not the indexes."""
        old, self.db, self._files = self.db, Database(self.db.is_incremental), {}
        self.db.probes, self.db.suppliers = old.probes, old.suppliers
        self.db.assign(inputs.shows_checklist, None, old.peek(inputs.shows_checklist, None))

    def revise(self, texts: Mapping[str, str]) -> None:
        """Let more texts stand in for files that are not open."""
        self._texts.update(texts)
        for path in texts.keys() & self._files.keys():
            deque(self._loading(path), 0)
        for root, index in self._indexes.ready.items():
            for path in texts.keys() & index.stamps.keys():
                index.reread(path)
            self._indexes.publish(root, self.db)

    def fetch(self, deadline: float = math.inf) -> Iterator[None]:
        """Read what is wanted, in small steps."""
        while self.wanted:
            for _ in self._reading(list(self.wanted)):
                if time.monotonic() >= deadline:
                    return
                yield

    def _reading(self, paths: Sequence[str]) -> Iterator[None]:
        """Whatever goes into the database makes work for the next request, so all of it goes in together."""
        read = {
            path: self._indexing(path) if path.endswith(os.sep) else self._loading(path) for path in paths
        }
        for steps in read.values():
            for _ in takewhile(not_, steps):
                yield
        for path, steps in read.items():
            deque(steps, 0)
            self.wanted.pop(path, None)
            self.fetches += 1

    def look_again(self, is_thorough: bool) -> Iterator[object]:
        """Take in what has changed on disk, in small steps. Only a thorough look finds new callers."""
        if is_thorough:
            self._templates.forget_listings()
        for probe in inputs.ON_DISK:
            for key in self.db.probed(probe):
                self.db.reprobe(probe, key)
                yield None
        for path, file in list(self._files.items()):
            if self._files.get(path) is not file:
                continue
            if not (file.is_open or self.db.is_probed(inputs.is_loaded, path) or path in self.wanted):
                self._drop(path)
            elif not file.is_open and file.is_installed:
                if file.stamp != stamp_of(path):
                    yield from self._loading(path)
                elif is_thorough:
                    self._set_context(file, self._context_of(path))
            yield None
        for root in list(self._indexes.ready) if is_thorough else ():
            self._indexes.forget_roots()
            yield from self._indexing(root)

    def outlined(self, path: str) -> Analysis:
        """A file that some result cites, without its results."""
        self._supply(path)
        file = self._files[path]
        return Analysis(file.outlined, file.context, file.outline, {})

    def text_of(self, path: str) -> str:
        """The text behind what the database has of a file."""
        return self._files[path].outlined if path in self._files else ""

    def index_for(self, path: str) -> Index | None:
        """The index that searches from a file go to. None if there is none, or it is only wanted yet."""
        root = self._indexes.root_of(path)
        if root and root not in self._indexes.ready:
            self._want(root)
        return self._indexes.ready.get(root)

    def note_saved(self, path: str) -> None:
        """Tell the index what an editor's file holds now. Once it is closed, that is what the disk has."""
        if self._defers:
            self._indexes.note(path, self.text_of(path) if self._is_open(path) else None, self.db)

    def _drop(self, path: str) -> None:
        if file := self._files.get(path):
            solving.forget(self.db, file.outline.definitions)
            self._set_outline(file, Outline(path))
            del self._files[path]
            self._set_context(file, inputs.context.default)
            self.db.collect()

    def _file(self, path: str) -> File:
        return self._files.get(path) or self._files.setdefault(path, File(Outline(path)))

    def _is_open(self, path: str) -> bool:
        return path in self._files and self._files[path].is_open

    def _is_loaded(self, path: str) -> bool:
        if not (path in self._files and self._files[path].is_installed):
            self._want(path)
        return path in self._files and self._files[path].is_installed

    def _supply(self, key: object) -> None:
        if isinstance(path := path_of(key), str) and path and path not in self._files:
            self._want(path)

    def _vocabulary(self, path: str) -> Vocabulary:
        file = self._file(path)
        file.vocabulary = file.vocabulary or Vocabulary(file.outline)
        return file.vocabulary

    def _definitions_with(self, wanted: tuple[str, Word]) -> tuple[Key, ...]:
        return self._vocabulary(wanted[0]).definitions_with(wanted[1])

    def _search(self, search: Probe[Any, Any], key: str | tuple[str, str]) -> object:
        terms = search_terms(key)
        file = self._files.get(terms[0])
        index = None if file and file.is_installed and not file.context.root else self.index_for(terms[0])
        return SEARCHES[search](index, *terms) if index else search.default

    def _want(self, path: str) -> None:
        if self._defers:
            self.wanted[path] = None
        elif self._projects:
            deque(self._indexing(path) if path.endswith(os.sep) else self._loading(path), 0)

    def _context_of(self, path: str) -> FileContext:
        assert self._projects
        return self._projects().of(Path(path).parent).context(Path(path))

    def _loading(self, path: str) -> Iterator[bool | None]:
        """It gives True before its last step, which alone changes the database.

        A file that cannot be read counts as empty; `check` reports it in its own turn.
        """
        file, stamp = self._file(path), stamp_of(path)
        if file.is_open and file.is_installed:
            return
        try:
            text = self._texts[path] if path in self._texts else read_source(Path(path)).text if stamp else ""
        except LiftlsError:
            text = ""
        units = self._split(file, text)
        if path in self.expected:  # Lifting gives the module index too.
            yield from self._lifting(file, units)
        file.is_lazy = True
        outline = self._outline_of(file, text, units)
        yield None
        yield True
        if self._files.get(path) is file and not (file.is_open and file.is_installed):
            file.is_lazy = True
            self._put(file, text, outline, self._context_of(path))
            file.stamp, file.lifted = stamp, {(unit.kind, unit.text): facts for unit, facts in outline.lifted}

    def _indexing(self, root: str) -> Iterator[bool | None]:
        yield from self._indexes.updating(root)
        yield True
        is_new = root not in self._indexes.ready
        self._indexes.publish(root, self.db)
        for path in [path for path in self._files if is_new and self._is_open(path)]:
            self.note_saved(path)

    def _lifting(self, file: File, units: Sequence[Unit]) -> Iterator[None]:
        """Lift all that is not lifted yet, a unit a step."""
        known = file.lifted
        for unit in [unit for unit in units if file.is_lazy or (unit.kind, unit.text) not in known]:
            if not (lifted := self._facts_of(file, unit)).is_done:
                self.lifts += 1
                lifted.lift()
                yield

    def _split(self, file: File, text: str) -> Sequence[Unit]:
        if text != file.text:
            file.text, file.units = text, split(text, file.text, file.units)
        return file.units

    def _facts_of(self, file: File, unit: Unit) -> Lifted:
        lifted = Lifted(unit.kind, unit.text, self._lifter(file))
        return file.lifted.setdefault((unit.kind, unit.text), lifted)

    def _lifter(self, file: File) -> Callable[[UnitKind, str], Facts]:
        return self._lift

    def _lift(self, kind: UnitKind, text: str) -> Facts:
        if not (store := self.db.persistence):
            return lift_text(kind, text)
        return store.memoised(f"{kind.name} {text}", partial(lift_text, kind, text))

    def _outline_of(self, file: File, text: str, units: Sequence[Unit]) -> Outline:
        if text == file.outlined and file.is_installed:
            return file.outline
        known = file.lifted.get
        pairs = [(unit, known((unit.kind, unit.text)) or self._facts_of(file, unit)) for unit in units]
        return file.outline if pairs == file.outline.lifted else file.outline.followed_by(pairs)

    def _install(self, file: File, text: str, units: Sequence[Unit], context: FileContext) -> Outline:
        """For a file that is analysed, and so has all its units lifted."""
        deque(self._lifting(file, units), 0)
        outline = self._outline_of(file, text, units)
        if file.is_lazy and any(lifted.problems for _, lifted in outline.lifted):
            outline = Outline(outline.path, outline.lifted)  # CPython may have read what lifting skips.
        file.is_lazy = False
        self._put(file, text, outline, context)
        return file.outline

    def _install_lazily(
        self, file: File, text: str, units: Sequence[Unit], context: FileContext, needed: Iterable[Key]
    ) -> Outline:
        """For a file of which only some definitions are analysed."""
        outline = self._outline_of(file, text, units)
        file.is_lazy = True
        sources = [outline.sources[outline.outermost(key)] for key in needed if key in outline.sources]
        if any(source.unit and source.unit.problems for source in sources):
            return self._install(file, text, units, context)
        self._put(file, text, outline, context)
        return file.outline

    def _put(self, file: File, text: str, outline: Outline, context: FileContext) -> None:
        if outline is not file.outline:
            self._set_outline(file, outline)
        file.outlined = text
        self._set_context(file, context)
        if not file.is_installed:
            file.is_installed = True
            self.db.reprobe(inputs.is_loaded, outline.path)

    def _set_outline(self, file: File, outline: Outline) -> None:
        differing, file.outline = outline.replace(file.outline, self.db), outline
        for word in file.vocabulary.update(outline, differing) if file.vocabulary else ():
            self.db.reprobe(inputs.definitions_with, (outline.path, word))
        self.db.reprobe(inputs.introspecting, outline.path)

    def _set_context(self, file: File, context: FileContext) -> None:
        path, old, new = file.outline.path, file.context.decisions or {}, context.decisions or {}
        rest = context._replace(decisions=None, findings=(), accepted=None, choices=None)
        self.db.assign(inputs.context, path, rest._replace(test_data=inputs.test_data.default))
        self.db.assign(inputs.test_data, path, context.test_data)
        if context.choices is not file.context.choices:
            self.db.assign(inputs.choices, path, context.choices)
        for label in () if old is new else {*old, *new}:
            self.db.assign(inputs.decisions, (path, label), new.get(label, inputs.decisions.default))
        found = placed(context.findings, file.outlined, file.outline)
        for key in {*file.with_findings, *found}:
            self.db.assign(inputs.imported, key, found.get(key, ()))
        file.context, file.with_findings = context, tuple(found)
