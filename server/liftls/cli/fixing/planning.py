"""Work out the fills of many files, in rounds and in memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from liftls.cli.batch import Batch, Round
from liftls.data.changes import Edit
from liftls.fixes import apply_edits
from liftls.semantic import inputs
from liftls.source.lines import Lines
from liftls.syntax.facts import Key
from liftls.workspace import fills
from liftls.workspace.files import SourceFile
from liftls.workspace.fills import Identity, Offer
from liftls.workspace.reporting.records import Record
from liftls.workspace.workspace import Analysis, Opened, Workspace, detect_all

# Holes of one function may share their identifier, as each becomes the only one of its rule.
_MOST_ALIKE = 20


class Step(NamedTuple):
    """One fill. Its `edits` and its hole's `offset` refer to `base`, which the steps of a batch share."""

    path: Path
    base: str
    edits: list[Edit]
    ticket: Identity
    record: Record
    offset: int
    title: str
    value: str


class _Fixed(NamedTuple):
    source: SourceFile
    text: str
    steps: list[Step]
    # Its definitions that have changed, and those of other files that its holes rest on.
    news: set[Key]
    awaited: set[Key]


def texts_after(steps: Iterable[Step]) -> dict[Path, str]:
    """The new texts. A step rests only on earlier ones, so the start of a plan is itself a plan."""
    return {path: apply_edits(*batches[-1]) for path, batches in _batches(steps).items()}


def line_after(step: Step, kept: Iterable[Step]) -> int:
    """The line of a skipped step's hole, once the kept steps are made."""
    text, offset = step.base, step.offset
    for base, edits in _batches(kept).get(step.path, ()):
        if base == text:
            text = apply_edits(base, edits)
            offset += sum(len(new) - (end - start) for start, end, new in edits if end <= offset)
    return Lines(text).position(min(offset, len(text)))[0] + 1


def _batches(steps: Iterable[Step]) -> dict[Path, list[tuple[str, set[Edit]]]]:
    """For each file, its versions in order, with the edits to each. Fills may share an import's edit."""
    found: dict[Path, list[tuple[str, set[Edit]]]] = {}
    for step in steps:
        batches = found.setdefault(step.path, [])
        if not batches or batches[-1][0] != step.base:
            batches.append((step.base, set()))
        batches[-1][1].update(step.edits)
    return found


class Planner:
    """Its processes last until it is closed, so that a later plan works out only what has changed."""

    def __init__(self, batch: Batch, unsafe: bool) -> None:
        self._batch, self._unsafe = batch, unsafe
        self._stack = ExitStack()
        self._again: Round[_Fixed] | None = None
        # The files that some plan has changed, as they were first read.
        self.sources: dict[Path, SourceFile] = {}
        self._paths: set[Path] = set()

    def close(self) -> None:
        self._stack.close()

    def drop(self, path: Path) -> None:
        """Leave a file out of later plans."""
        self._paths.remove(path)

    def plan(self, kept: Iterable[Step] = (), skipped: Iterable[Identity] = ()) -> list[Step]:
        """The fills that follow those that are `kept`, without those `skipped` and what rests on them."""
        job = partial(_fix, self._unsafe, frozenset(skipped))
        if self._again is None:
            results, self._again = self._stack.enter_context(self._batch.rounds(job))
            self._paths = {fixed.source.path for fixed in results}
        else:
            texts = {path: source.text for path, source in self.sources.items()} | texts_after(kept)
            results = self._again(_by_name(texts), self._paths, job)
        return list(self._rounds(results, self._again, job))

    def _rounds(
        self, results: list[_Fixed], again: Round[_Fixed], job: Callable[[Opened], _Fixed]
    ) -> Iterator[Step]:
        """One file's new annotations may settle another's, and its new guards may raise in its callers.

        Within a round each file sees the others as the last round left them, so their order does not matter.
        """
        made = Counter[object]()
        awaited: dict[Path, set[Key]] = {}
        is_whole = True
        while True:
            # Two fills that reopen each other's holes must not go on for ever.
            changed = [
                fixed for fixed in results if any(made[_name(step)] < _MOST_ALIKE for step in fixed.steps)
            ]
            if is_whole and not changed:
                return
            for fixed in changed:
                self.sources.setdefault(fixed.source.path, fixed.source)
                made.update(map(_name, fixed.steps))
                yield from fixed.steps
            news = {key for fixed in changed for key in fixed.news}
            awaited |= {fixed.source.path: fixed.awaited for fixed in results}
            waiting = {path for path, keys in awaited.items() if keys & news}
            # New imports and words can also change which files are read, so the last round takes all.
            waiting = waiting or set(awaited)
            awaited = {path: keys for path, keys in awaited.items() if path not in waiting}
            results = again(_by_name({fixed.source.path: fixed.text for fixed in changed}), waiting, job)
            is_whole = not awaited


def _by_name(texts: Mapping[Path, str]) -> dict[str, str]:
    return {str(path): text for path, text in texts.items()}


def _name(step: Step) -> object:
    return step.path, *step.record.values()


def _fix(unsafe: bool, skipped: frozenset[Identity], opened: Opened) -> _Fixed:
    source, workspace, before = opened
    # One series, so that the fixed text is still in place for the second step.
    with workspace.experimenting(before.path, is_series=True):
        after, batches = fills.fix(workspace, before, unsafe, skipped)
        with workspace.trying(after, after.text):
            awaited = _read_elsewhere(workspace, after)
    steps = [_step(source.path, base, offer) for base, offers in batches for offer in offers]
    return _Fixed(source, after.text, steps, _changed(before, after), awaited)


def _step(path: Path, base: Analysis, offer: Offer) -> Step:
    hole, fill, edits = offer
    record = {"code": hole.rule.code, "identifier": hole.identifier, "function": hole.place.key.name}
    offset = base.span(hole.place)[0]
    return Step(path, base.text, edits, offer.ticket, record, offset, fill.title, fill.value)


def _changed(before: Analysis, after: Analysis) -> set[Key]:
    old, new = before.outline.units, after.outline.units
    return {key for key, unit in old.items() if key not in new or new[key].text != unit.text}


def _read_elsewhere(workspace: Workspace, analysis: Analysis) -> set[Key]:
    read = workspace.db.dependencies(detect_all, (analysis.path, None))
    return {key for query, key in read if query is inputs.sources and key.path != analysis.path}
