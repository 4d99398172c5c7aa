"""A class as the subject of a session. Its own clauses are invariants; its other steps go to its methods."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager

from liftls.analyses.specs.invariants import invariant_changes
from liftls.data.clauses import clauses_of
from liftls.data.hole import Hole
from liftls.data.session import Step
from liftls.errors import Unfit
from liftls.rules.quality.inconsistency import is_compared
from liftls.session.drafts.subjects import FunctionVersion, Preview, Subject
from liftls.syntax.facts import Key
from liftls.workspace.reporting.specs import spec_without_holes
from liftls.workspace.workspace import Analysis, Opened

# The holes of methods that a class's session asks about. Each method's own session has the rest.
_ASKED = ("missing-parameter-type", "missing-return-type", "conflicting-spec")


def subject_of(opened: Opened, key: Key, shown: str) -> Subject:
    return (ClassSubject if key in opened.analysis.classes else Subject)(opened, key, shown)


class ClassSubject(Subject):
    is_class = True

    def __init__(self, opened: Opened, key: Key, shown: str) -> None:
        super().__init__(opened, key, shown)
        self.functions = opened.analysis.methods(key)
        self._methods: dict[tuple[str, str], Subject] = {}

    def member_name(self, key: Key) -> str:
        return key.label.removeprefix(f"{self.key.name}.") if key in self.functions else ""

    def reported(self, version: FunctionVersion) -> list[Hole]:
        holes = (hole for key in self.functions for hole in version.analysis.reported(key))
        return [*super().reported(version), *filter(_is_asked, holes)]

    def learn(self, analysis: Analysis) -> None:
        if not {self.key, *self.functions} <= analysis.detected.keys():
            raise Unfit("the code would not parse")
        spec = spec_without_holes(self.opened.workspace, analysis, self.key, self.shown)
        found = (analysis.detected[key] for key in self.functions)
        holes = [hole for own in found for hole in (*own.holes, *own.rejected) if _is_asked(hole)]
        self._versions[analysis.text] = FunctionVersion(analysis, spec, clauses_of(spec), holes, ())

    def method(self, member: str, analysis: Analysis) -> Subject:
        """A method as a subject, whose source is a version of the file. Raises `Unfit` if it is gone."""
        if (known := (member, analysis.text)) not in self._methods:
            if not (key := next((key for key in self.functions if self.member_name(key) == member), None)):
                raise Unfit(f"the class has no method `{member}`")
            self._methods[known] = Subject(self.opened._replace(analysis=analysis.only(key)), key, self.shown)
            self._methods[known].consults_solver = False
        return self._methods[known]

    def in_series(self) -> AbstractContextManager[None]:
        """Go from each version of the file to the next. Going back in between costs much more."""
        return self.opened.workspace.experimenting(self.key.path, is_series=True)

    def with_methods(self, steps: Sequence[Step]) -> tuple[Analysis, list[Step], dict[Step, str]]:
        """The file after the steps in methods, with those that it already had and those that failed."""
        analysis, made, stuck = self.opened.analysis, list[Step](), dict[Step, str]()
        for member in dict.fromkeys(step.member for step in steps if step.member):
            own = {step.within(""): step for step in steps if step.member == member}
            try:
                preview = self.method(member, analysis).preview(list(own))
            except Unfit as error:
                stuck |= dict.fromkeys(own.values(), str(error))
                continue
            analysis = preview.version.analysis
            made += [own[step] for step in preview.made]
            stuck |= {own[step]: why for step, why in preview.stuck.items()}
        return analysis, made, stuck

    def _previewed(self, steps: Sequence[Step]) -> Preview:
        with self.in_series():
            analysis, made, stuck = self.with_methods(steps)
            own = self._applied(self.version(analysis.text), [step for step in steps if not step.member])
        return Preview(own.version, [*made, *own.made], stuck | own.stuck)

    def _apply(self, version: FunctionVersion, step: Step) -> FunctionVersion:
        wanted = step.difference
        if wanted is None or not wanted.fits(version.clauses):
            raise Unfit(f"{step.noun} has changed in the code since")
        with self.context_of(version) as ctx:
            changes = invariant_changes(ctx, wanted)
        result = self._edited(version, changes)
        if not wanted.is_made(result.clauses) or self._harms(version, result, wanted):
            raise Unfit("the code would not read back as it was written; reword it")
        return result


def _is_asked(hole: Hole) -> bool:
    return hole.rule.code in _ASKED and not is_compared(hole)
