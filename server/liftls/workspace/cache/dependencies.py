"""What a file's cached results depend on, as JSON data, and whether it is unchanged in a later run.

The database records every input that a result has read. In another file those are single definitions and
names, so an edit there invalidates only the results that read what it changed.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from liftls.data.hole import digest
from liftls.db import queries
from liftls.db.queries import FileFact, Query
from liftls.errors import LiftlsError
from liftls.semantic import inputs
from liftls.semantic.inputs import FileContext, Symbol, Word
from liftls.syntax.facts import Key
from liftls.types.stubs import library_for
from liftls.verify.jobs import job_of
from liftls.workspace import solving
from liftls.workspace.analysed import Analysis
from liftls.workspace.files import Stamp, read_source, stamp_of
from liftls.workspace.index import SEARCHES, Index, index_root, indexed_files, search_terms
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace, detect_all

# With more changed files than this, checking each costs more than analysing again.
_MOST_CHANGED = 24
# The inputs whose keys name a part of a file, with functions from a key to strings and back.
_PARTS: dict[Query[Any, Any], tuple[Callable[[Any], Sequence[str]], Callable[..., Hashable]]] = {
    inputs.sources: (tuple, Key),
    inputs.headings: (tuple, Key),
    inputs.imports: (tuple, Symbol),
    inputs.members: (tuple, Symbol),
    inputs.definitions_with: (lambda key: (key[0], *key[1]), lambda path, *word: (path, Word(*word))),
}
_WHOLE = (lambda path: (path,), str)
_OF_WHOLE_FILES = (inputs.keys, inputs.unread_words)
_SEARCHES_BY_NAME = {search.name: answer for search, answer in SEARCHES.items()}


class FileRead(NamedTuple):
    """What was read of another file. `questions` has a query and a key on each line; the rest are digests."""

    text: str
    context: str
    questions: str
    answers: str


class Dependencies(NamedTuple):
    """`text` and `context` are digests of the file itself. `present` and `absent` are paths looked for."""

    text: str
    context: str
    others: dict[str, FileRead]
    present: list[str]
    absent: list[str]
    # Searches of the index, as (path, perhaps a word, name of the search). `found` digests their results.
    searches: list[Sequence[str]]
    found: str
    # For each project that was searched, a digest of the state of its files.
    trees: dict[str, str]

    @staticmethod
    def of(data: Sequence[Any]) -> Dependencies:
        found = Dependencies(*data)
        return found._replace(others={path: FileRead(*read) for path, read in found.others.items()})


class Validator:
    """Records and revalidates dependencies. It assumes that no file changes during its one run."""

    def __init__(self, projects: Projects, workspace: Callable[[], Workspace]) -> None:
        self._projects, self._workspace = projects, workspace
        self._changed: set[str] = set()
        self._asked: dict[tuple[Query[Any, Any], Hashable], tuple[str, str, str]] = {}
        self._exists, self._text_held = cache(os.path.exists), lru_cache(maxsize=1024)(_text_digest)
        self._text_on_disk, self._context_of = cache(_text_on_disk), cache(self._context_on_disk)
        self._tree_on_disk, self._tree_of = cache(self._walked), cache(self._indexed)
        self._index_root = cache(lambda folder: str(index_root(Path(folder), projects)))

    def record(self, analysis: Analysis) -> Dependencies:
        roots: list[queries.QueryKey] = [(detect_all, (analysis.path, None))]
        roots += [(job_of, key) for key in analysis.detected if analysis.context.enabled & solving.RULES]
        return self._record(analysis.path, _context_digest(analysis.path, analysis.context), roots)

    def _record(self, own: str, context: str, roots: Sequence[queries.QueryKey]) -> Dependencies:
        workspace = self._workspace()
        read: dict[str, dict[str, str]] = {}
        exists: dict[str, bool] = {}
        searches: dict[Sequence[str], object] = {}
        for query, key, value in workspace.db.dependencies(*roots):
            if query in _PARTS or query in _OF_WHOLE_FILES or isinstance(query, FileFact):
                path, question, answer = self._asked.get((query, key)) or self._describe(query, key, value)
                read.setdefault(path, {})[question] = answer
            elif query is inputs.exists:
                exists[key] = value
            elif query in SEARCHES:
                searches[*search_terms(key), query.name] = value
            elif query is inputs.is_loaded or query is inputs.context:
                read.setdefault(key, {})
        others = {
            path: FileRead(
                self._text_held(workspace.text_of(path)),
                self._context_of(path),
                "\n".join(answers),
                digest(*answers.values()),
            )
            for path, answers in read.items()
            if path != own
        }
        searched = {self._index_root(os.path.dirname(path)): path for path, *_ in searches}
        return Dependencies(
            self._text_held(workspace.text_of(own)),
            context,
            others,
            [path for path, is_there in exists.items() if is_there],
            [path for path, is_there in exists.items() if not is_there],
            list(searches),
            digest(ascii(list(searches.values()))),
            {root: self._tree_of(workspace.index_for(path)) for root, path in searched.items()},
        )

    def revalidate(self, path: str, context: FileContext | None, stored: Dependencies) -> Dependencies | None:
        """The dependencies brought up to date, or None if stale. `context` defaults to that on disk."""
        if (
            stored.text != self._text_on_disk(path)
            or stored.context != (_context_digest(path, context) if context else self._context_of(path))
            or not all(map(self._exists, stored.present))
            or any(map(self._exists, stored.absent))
            or any(read.context != self._context_of(other) for other, read in stored.others.items())
        ):
            return None
        changed = {
            other: read for other, read in stored.others.items() if read.text != self._text_on_disk(other)
        }
        if len(self._changed | changed.keys()) > _MOST_CHANGED:
            return None
        self._changed |= changed.keys()
        if any(
            digest(*self._answers(other, read.questions)) != read.answers for other, read in changed.items()
        ):
            return None
        roots = {self._index_root(os.path.dirname(search[0])) for search in stored.searches}
        trees = {root: self._tree_on_disk(root) for root in roots}
        if trees != stored.trees and digest(ascii(list(map(self._search, stored.searches)))) != stored.found:
            return None
        now = {other: read._replace(text=self._text_on_disk(other)) for other, read in changed.items()}
        return stored._replace(others=stored.others | now, trees=trees)

    def _describe(self, query: Query[Any, Any], key: Hashable, value: object) -> tuple[str, str, str]:
        path, *rest = _PARTS.get(query, _WHOLE)[0](key)
        found = self._asked[query, key] = path, "\t".join([query.name, *rest]), digest(_canonical(value))
        return found

    def _answers(self, path: str, questions: str) -> Iterable[str]:
        db = self._workspace().db
        inputs.is_loaded(db, path)
        queries = {query.name: query for query in (*_PARTS, *_OF_WHOLE_FILES, *FileFact.all)}
        for name, *rest in (line.split("\t") for line in questions.split("\n") if line):
            query = queries[name]
            key = _PARTS.get(query, _WHOLE)[1](path, *rest)
            yield (self._asked.get((query, key)) or self._describe(query, key, query(db, key)))[2]

    def _search(self, wanted: Sequence[str]) -> object:
        *terms, name = wanted
        return _SEARCHES_BY_NAME[name](self._workspace().index_for(terms[0]), *terms)

    def _context_on_disk(self, path: str) -> str:
        return _context_digest(path, self._projects.of(Path(path).parent).context(Path(path)))

    def _walked(self, root: str) -> str:
        return self._tree({path: stamp_of(path) for path in indexed_files(Path(root), self._projects)})

    def _indexed(self, index: Index) -> str:
        return self._tree(index.stamps)

    def _tree(self, stamps: Mapping[str, Stamp]) -> str:
        return digest(*(f"{path!a} {stamp} {self._context_of(path)}" for path, stamp in stamps.items()))


def _text_digest(text: str) -> str:
    return digest(ascii(text) if not text.isascii() else text)


def _text_on_disk(path: str) -> str:
    try:
        return _text_digest(read_source(Path(path)).text)
    except LiftlsError:
        return _text_digest("")


def _context_digest(path: str, context: FileContext) -> str:
    # Coverage data counts only for a file that is older than it.
    age = context.test_data.coverage and stamp_of(path)
    return digest(*map(_canonical_once, context), str(age), library_for(context.root).state)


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
