"""R6: dead code to remove."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Self

from liftls.data.session import Finding
from liftls.errors import Unfit, counted, suggest
from liftls.semantic import inputs
from liftls.semantic.modules import PACKAGE
from liftls.semantic.references import is_part_of, word_for
from liftls.survey.plan.codebase import Codebase
from liftls.survey.plan.fields import Some, Target
from liftls.survey.plan.holes import boundaries
from liftls.survey.plan.values import HoleContext, HoleValue, PlanQuestion, quoted
from liftls.syntax.facts import Key


class Elimination(HoleValue):
    remove: Some[Target]

    @classmethod
    def findings(cls, case: HoleContext) -> Iterator[Finding]:
        for dead in case.codebase.survey.dead:
            subject = case.codebase.subject(dead.key)
            yield case.codebase.at(dead.key, f"no live code refers to `{subject.rpartition('::')[2]}`")

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        subjects = (case.codebase.subject(dead.key) for dead in case.codebase.survey.dead)
        if dead := [subject for subject in subjects if not _is_promised(case, subject)]:
            yield {"remove": dead}

    def admitted(self, case: HoleContext, earlier: Self | None) -> Self:
        """Check that new targets exist. A missing one counts as removed, so a typo would pass."""
        codebase = case.codebase
        for subject in self.remove:
            if not codebase.defines(codebase.key(subject)) and not (earlier and subject in earlier.remove):
                hint = suggest(subject, map(codebase.subject, codebase.inventory.symbols))
                raise Unfit(f"there is no `{subject}`{hint}")
        return self

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        codebase = case.codebase
        doomed = [codebase.key(subject) for subject in self.remove]
        for subject, key in zip(self.remove, doomed, strict=True):
            name = key.name or subject
            if _is_promised(case, subject):
                yield codebase.at(key, f"`{boundaries.QUESTION.identifier}` declares `{name}` public")
            yield from _hidden_uses(codebase, key, name)
            if held := _held_by(codebase, key, doomed):
                yield codebase.at(key, f"`{name}` is the package of {quoted(held)}")
            for place, _ in codebase.references(key):
                if not any(is_part_of(place.key, key) for key in doomed):
                    yield codebase.at(place, f"it refers to `{name}`")

    def summary(self, case: HoleContext) -> str:
        left = sum(case.codebase.defines(case.codebase.key(subject)) for subject in self.remove)
        advice = f"{left} still there; a quick-fix, or `liftls fix --select dead-code --unsafe`, removes code"
        return f"{counted(len(self.remove), 'target')}, {advice if left else 'all removed'}"


def _is_promised(case: HoleContext, subject: str) -> bool:
    stated, (path, _, name) = case.given(boundaries.Boundaries), subject.partition("::")
    return bool(stated and stated.declares_public(path, name))


def _held_by(codebase: Codebase, key: Key, doomed: list[Key]) -> list[str]:
    """The modules that stay in a package whose `__init__.py` is to go."""
    if key.name or os.path.basename(key.path) != PACKAGE or not codebase.defines(key):
        return []
    folder = os.path.dirname(key.path) + os.sep
    inside = (path for path in codebase.inventory.modules if path.startswith(folder))
    return [codebase.shown(path) for path in inside if Key(path, "") not in doomed]


def _hidden_uses(codebase: Codebase, key: Key, name: str) -> Iterator[Finding]:
    """The uses that no name in the code shows."""
    word = word_for(key)
    if any(is_part_of(entry, key) for entry in codebase.survey.entry_points):
        yield codebase.at(key, f"`{name}` is an entry point")
    if reason := codebase.survey.exposed.get(key):
        yield codebase.at(key, reason)
    for path, line, _ in codebase.inventory.unread:
        if line and inputs.is_loaded(codebase.db, path) and word in inputs.unread_words(codebase.db, path):
            yield codebase.on_line(path, line, f"code that does not parse has the word `{word}`")


QUESTION = PlanQuestion(
    "R6_elimination_targets",
    "Eliminations",
    "Which dead code is to go?",
    (boundaries.QUESTION.identifier,),
    Elimination,
    {"remove": ["shop/pricing.py::old_total", "shop/legacy.py"]},
)
