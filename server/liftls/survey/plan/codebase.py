"""The code that a plan is checked against: the survey, and the project's files where that is not enough."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from liftls.data.hole import digest
from liftls.data.plan import is_within
from liftls.data.session import Finding
from liftls.errors import LiftlsError
from liftls.semantic import inputs
from liftls.semantic.context import FunctionContext
from liftls.semantic.references import Reference, references, word_for
from liftls.survey.model import Survey, SurveyedModule
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place
from liftls.workspace.files import files_under, read_source
from liftls.workspace.generated import is_generated
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace


class Codebase:
    """A surveyed project. Keys have absolute paths; a plan's *parts* and *subjects* start at the root."""

    def __init__(self, survey: Survey, projects: Projects) -> None:
        self.survey, self.inventory = survey, survey.inventory
        self.root, self.folder = survey.inventory.root, survey.inventory.folder
        self._projects = projects
        texts = {path: module.text for path, module in self.inventory.modules.items()}
        self._workspace = Workspace(lambda: projects, texts=texts)
        self.db = self._workspace.db

    @cached_property
    def texts(self) -> dict[str, str]:
        """Every Python file of the project, inside the folder or not."""
        found = {path: module.text for path, module in self.inventory.modules.items()}
        for path in files_under(self.root, self._projects, lambda _: None):
            with suppress(LiftlsError):
                found[str(path)] = found.get(str(path)) or read_source(path).text
        return dict(sorted(found.items()))

    @cached_property
    def digest(self) -> str:
        """A digest of all the code, except for the tests that liftls generated."""
        own = ((self.shown(path), text) for path, text in self.texts.items() if not is_generated(text))
        return digest(*(part for pair in own for part in pair))

    def shown(self, path: str | Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def subject(self, key: Key) -> str:
        is_module = key.name in ("", inputs.MODULE)
        return self.shown(key.path) + ("" if is_module else f"::{key.name}")

    def key(self, subject: str) -> Key:
        path, _, name = subject.partition("::")
        return Key(str(self.root / path), name)

    def modules_in(self, part: str) -> list[SurveyedModule]:
        return [
            module for path, module in self.inventory.sources.items() if is_within(self.shown(path), part)
        ]

    def is_test(self, path: str) -> bool:
        return self._projects.of(Path(path).parent).context(Path(path)).is_test

    def ctx(self, key: Key) -> FunctionContext | None:
        """The context of a function or a class, if it exists."""
        exists = key.path in self.texts and inputs.is_loaded(self.db, key.path)
        return FunctionContext(self.db, key) if exists and inputs.definitions(self.db, key) else None

    def defines(self, key: Key) -> bool:
        """Whether the file has that function, class or variable itself, and does not just import it."""
        if key.path in self.inventory.modules:
            return not key.name or key in self.inventory.symbols
        return bool(self.ctx(key)) if key.name else key.path in self.texts

    def matching(self, pattern: str) -> Iterator[tuple[FunctionContext, nodes.Node]]:
        """The nodes of each definition outside tests whose text matches a regular expression."""
        wanted = re.compile(pattern)
        for path, module in self.inventory.sources.items():
            is_relevant = wanted.search(module.text) and inputs.is_loaded(self.db, path)
            for ctx in (
                FunctionContext(self.db, key) for key in (inputs.keys(self.db, path) if is_relevant else ())
            ):
                if wanted.search(ctx.scope.source):
                    decorators = ctx.scope.node.decorators if ctx.scope.node else ()
                    header = (node for part in (*decorators, *ctx.scope.params) for node in nodes.walk(part))
                    yield from ((ctx, node) for node in (*header, *ctx.scope.nodes))

    def references(self, target: Key) -> Iterator[Reference]:
        word = word_for(target)
        for path, text in self.texts.items():
            if word in text and not is_generated(text):
                yield from references(self.db, path, target)

    def at(self, where: Place | Key, message: str) -> Finding:
        """A finding at a place, at a definition's name, or failing that at the top of its file."""
        if isinstance(where, Key):
            symbol, ctx = self.inventory.symbols.get(where), None
            ctx = self.ctx(where) if not symbol and where.name else None
            if not (ctx and ctx.scope.node):
                return self.on_line(where.path, symbol.line if symbol else 1, message)
            where = ctx.place(ctx.scope.node.name)
        return self.on_line(where.key.path, self._line(where), message)

    def on_line(self, path: str, line: int | None, message: str) -> Finding:
        suffix = f":{line}" if line and os.path.isfile(path) else ""
        return Finding(location=self.shown(path) + suffix, message=message)

    def _line(self, place: Place) -> int:
        path = place.key.path
        if path in self.inventory.modules:
            return self.inventory.position(place)[0]
        file = self._workspace.outlined(path)
        return file.lines.position(file.span(place)[0])[0] + 1
