"""The code that a plan is checked against: the survey, and the project's files where that is not enough."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from liftls.analysis import inputs
from liftls.analysis.outline import Outline
from liftls.analysis.references import Reference, references, word_for
from liftls.analysis.view import View
from liftls.engine.files import python_files, read_source
from liftls.engine.generated import is_generated
from liftls.engine.projects import Projects
from liftls.engine.workspace import Workspace
from liftls.lift import lift_unit
from liftls.model import code
from liftls.model.errors import LiftlsError
from liftls.model.facts import Key, Place
from liftls.model.hole import digest
from liftls.model.plan import is_within
from liftls.model.session import Finding
from liftls.survey.model import Module, Survey
from liftls.syntax.lines import Lines
from liftls.syntax.split import split


class Ground:
    """Keys have absolute paths. A plan's own *parts* and *subjects* have paths from the project's root."""

    def __init__(self, survey: Survey, projects: Projects) -> None:
        self.survey, self.inventory = survey, survey.inventory
        self.root, self.folder = survey.inventory.root, survey.inventory.folder
        self._projects = projects
        texts = {path: one.text for path, one in self.inventory.modules.items()}
        self.db = Workspace(lambda: projects, texts=texts).db
        self._starts: dict[str, tuple[Lines, Outline]] = {}

    @cached_property
    def texts(self) -> dict[str, str]:
        """Every Python file of the project, inside the folder or not."""
        found = {path: one.text for path, one in self.inventory.modules.items()}
        for path in python_files(self.root, self._projects, lambda _: None):
            with suppress(LiftlsError):
                found[str(path)] = found.get(str(path)) or read_source(path).text
        return dict(sorted(found.items()))

    @cached_property
    def digest(self) -> str:
        """Of all the code, but for the tests that liftls wrote."""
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

    def modules_in(self, part: str) -> list[Module]:
        return [one for path, one in self.inventory.sources.items() if is_within(self.shown(path), part)]

    def is_test(self, path: str) -> bool:
        return self._projects.of(Path(path).parent).context(Path(path)).is_test

    def view(self, key: Key) -> View | None:
        """That of a function or a class, if it exists."""
        exists = key.path in self.texts and inputs.is_loaded(self.db, key.path)
        return View(self.db, key) if exists and inputs.definitions(self.db, key) else None

    def defines(self, key: Key) -> bool:
        """Whether the file has that function, class or variable itself, and does not just import it."""
        if key.path in self.inventory.modules:
            return not key.name or key in self.inventory.symbols
        return bool(self.view(key)) if key.name else key.path in self.texts

    def nodes(self, pattern: str) -> Iterator[tuple[View, code.Node]]:
        """Those of the definitions, outside tests, in whose text a regular expression finds something."""
        wanted = re.compile(pattern)
        for path, module in self.inventory.sources.items():
            is_relevant = wanted.search(module.text) and inputs.is_loaded(self.db, path)
            for view in (View(self.db, key) for key in (inputs.keys(self.db, path) if is_relevant else ())):
                if wanted.search(view.scope.source):
                    decorators = view.scope.node.decorators if view.scope.node else ()
                    header = (node for one in (*decorators, *view.scope.params) for node in code.walk(one))
                    yield from ((view, node) for node in (*header, *view.scope.nodes))

    def references(self, target: Key) -> Iterator[Reference]:
        word = word_for(target)
        for path, text in self.texts.items():
            if word in text and not is_generated(text):
                yield from references(self.db, path, target)

    def at(self, where: Place | Key, message: str) -> Finding:
        """A finding at a place, at a definition's name, or failing that at the top of its file."""
        if isinstance(where, Key):
            symbol, view = self.inventory.symbols.get(where), None
            view = self.view(where) if not symbol and where.name else None
            if not (view and view.scope.node):
                return self.on_line(where.path, symbol.line if symbol else 1, message)
            where = view.place(view.scope.node.name)
        return self.on_line(where.key.path, self._line(where), message)

    def on_line(self, path: str, line: int | None, message: str) -> Finding:
        suffix = f":{line}" if line and os.path.isfile(path) else ""
        return Finding(location=self.shown(path) + suffix, message=message)

    def _line(self, place: Place) -> int:
        path = place.key.path
        if path in self.inventory.modules:
            return self.inventory.position(place)[0]
        if path not in self._starts:
            units = [(one, lift_unit(one)) for one in split(self.texts[path])]
            self._starts[path] = Lines(self.texts[path]), Outline(path, units)
        lines, outline = self._starts[path]
        return lines.position(outline.units[place.key].start + place.start)[0] + 1
