"""A session's function (its subject), and previews of it with a draft's steps applied."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from liftls.analyses.specs.contracts import stated_conditions
from liftls.analyses.specs.restating import changes_for
from liftls.data import ir
from liftls.data.changes import Change, Implement
from liftls.data.clauses import LISTED, UNDOCUMENTED, Clauses, Difference, clauses_of, differences
from liftls.data.consistency import Stated
from liftls.data.hole import Fill, Hole
from liftls.data.session import Step
from liftls.errors import Unfit
from liftls.fixes import apply_edits
from liftls.rules.quality.inconsistency import is_compared
from liftls.semantic.context import FunctionContext
from liftls.syntax.facts import Key, Place
from liftls.workspace import fills, solver_cache, solving
from liftls.workspace.reporting.records import evidence_records, location
from liftls.workspace.reporting.specs import spec_without_holes
from liftls.workspace.workspace import Analysis, Opened

# Types go first, and in one edit; a rationale reads best under a summary that is already there.
_EARLY = {"type": 0, "returns": 0, "summary": 1, "rationale": 2}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class FunctionVersion(NamedTuple):
    """The function in one version of its file. `spec` has no holes; `holes` includes rejected ones."""

    analysis: Analysis
    spec: ir.Spec
    clauses: Clauses
    holes: Sequence[Hole]
    conditions: Sequence[Stated]

    def offering(self, code: str, value: str | None) -> list[tuple[Hole, Fill]]:
        holes = (hole for hole in self.holes if hole.rule.code == code)
        own = ((hole, fill) for hole in holes for fill in hole.fills if not fill.is_borrowed)
        return [(hole, fill) for hole, fill in own if fill.value == value]


class Preview(NamedTuple):
    """The result of applying steps. The code already had those in `made`; those in `stuck` failed."""

    version: FunctionVersion
    made: Sequence[Step]
    stuck: dict[Step, str]


class Subject:
    """A function and its versions. Without `has_source`, its file is a stub made from an IR's signature."""

    is_class = False

    def __init__(self, opened: Opened, key: Key, shown: str, has_source: bool = True) -> None:
        self.opened, self.key, self.shown, self.has_source = opened, key, shown, has_source
        # Names in annotations that nothing here could define.
        self.trusted: set[str] = set()
        # Those whose clauses are verified.
        self.functions: Sequence[Key] = [key]
        # Whether the solver is asked for more than an analysis has: proposals, and in an editor, verdicts.
        self.consults_solver = has_source
        self._versions: dict[str, FunctionVersion] = {}
        self._results: dict[tuple[str, Step], FunctionVersion] = {}
        self._previews: dict[tuple[Step, ...], Preview] = {}

    @property
    def source(self) -> FunctionVersion:
        return self.version(self.opened.analysis.text)

    def member_name(self, key: Key) -> str:
        """The name by which a class's steps and holes refer to one of its methods."""
        return ""

    def reported(self, version: FunctionVersion) -> list[Hole]:
        return version.analysis.reported(self.key)

    def version(self, text: str) -> FunctionVersion:
        """The function in some text of its file. Raises `Unfit` if the text lacks it."""
        if text not in self._versions:
            near = (
                next(reversed(self._versions.values())).analysis if self._versions else self.opened.analysis
            )
            with self.opened.workspace.trying(near, text) as analysis:
                self.learn(analysis)
        return self._versions[text]

    def learn(self, analysis: Analysis) -> None:
        """Cache the function's version from an analysis that is current in `workspace.trying`."""
        if self.key not in analysis.detected:
            raise Unfit("the code would not parse")
        spec = spec_without_holes(self.opened.workspace, analysis, self.key, self.shown)
        detected = analysis.detected[self.key]
        found = (*detected.holes, *detected.rejected)
        own = (hole for hole in found if hole.rule.code != "spec-drift" and not hole.rule.is_outside_spec)
        holes = [hole for hole in own if not is_compared(hole)]
        stated = tuple(stated_conditions(FunctionContext(self.opened.workspace.db, self.key)))
        self._versions[analysis.text] = FunctionVersion(analysis, spec, clauses_of(spec), holes, stated)

    @contextmanager
    def context_of(self, version: FunctionVersion) -> Iterator[FunctionContext]:
        with self.opened.workspace.trying(version.analysis, version.analysis.text):
            yield FunctionContext(self.opened.workspace.db, self.key)

    def located(self, evidence: Sequence[ir.IREvidence], member: str = "") -> list[ir.IREvidence]:
        """Map evidence from a preview to its place in the real file, or else to the function's name.

        In a class, that is the name of the method `member`.
        """
        source = self.source
        places = {cited.id: cited.location for cited in source.spec.metadata.evidence}
        home = places[source.spec.signature.provenance["evidence_id"]]
        for hole in source.holes if any(cited.id not in places for cited in evidence) else ():
            places |= {
                record["id"]: record["location"]
                for record in evidence_records(source.analysis, hole, self.shown)
            }
        if method := next(
            (key for key in self.functions if member and self.member_name(key) == member), None
        ):
            node = source.analysis.scope(method).node
            assert node
            home = location(source.analysis, Place(method, node.name.start, node.name.end), self.shown)
        home = home if self.has_source else self.key.name
        return [
            cited.model_copy(update={"location": places.get(cited.id, home) if self.has_source else home})
            for cited in evidence
        ]

    def preview(self, steps: Sequence[Step]) -> Preview:
        if (wanted := tuple(steps)) not in self._previews:
            preview = self._previewed(steps)
            # A server verifies the functions of its open files by itself, but no preview of one.
            if self.consults_solver and not self.opened.workspace.solves and (steps or self.is_class):
                preview = preview._replace(version=self._with_verdicts(preview.version))
            self._previews[wanted] = preview
        return self._previews[wanted]

    def _previewed(self, steps: Sequence[Step]) -> Preview:
        version, typed = self._annotated([step for step in steps if step.kind in ("type", "returns")])
        return self._applied(version, [step for step in steps if step not in typed])

    def _applied(self, version: FunctionVersion, steps: Sequence[Step]) -> Preview:
        made, stuck = [], {}
        for step in sorted(steps, key=lambda step: _EARLY.get(step.kind, len(_EARLY))):
            try:
                if self._is_made(version, step):
                    made.append(step)
                else:
                    version = self.apply(version, step)
            except Unfit as error:
                stuck[step] = str(error)
        return Preview(version, made, stuck)

    def _with_verdicts(self, version: FunctionVersion) -> FunctionVersion:
        """A version with the holes that follow from what the server's worker has found about it."""
        db, text = self.opened.workspace.db, version.analysis.text
        with self.context_of(version):
            jobs = [job for job in solving.pending(db, self.functions) if job.function.postconditions]
        if any(found := solver_cache.recalled(solving.run, jobs)):
            # The database keeps the latest findings of a function, and those on the real text must stay.
            with self.context_of(self.source):
                real = [job for key in self.functions if (job := solving.job_for(db, key))]
            for job, findings in zip(
                [*jobs, *real], [*found, *(solving.known(db, job) for job in real)], strict=True
            ):
                if findings:
                    solving.accept(db, job, findings)
            del self._versions[text]
        return self.version(text)

    def apply(self, version: FunctionVersion, step: Step) -> FunctionVersion:
        """Make one step, and check that lifting the result gives it back and loses nothing else.

        Raises:
            Unfit: If that cannot be done.
        """
        known = version.analysis.text, step
        if known not in self._results:
            if found := _UNPRINTABLE.search((step.after or "") + (step.note or "")):
                raise Unfit(f"it holds the control character U+{ord(found[0]):04X}")
            self._results[known] = self._apply(version, step)
        return self._results[known]

    def _apply(self, version: FunctionVersion, step: Step) -> FunctionVersion:
        wanted = step.difference
        if step.kind == "body":
            return self._edited(version, [Implement(step.after or "")])
        if wanted is None:
            offers = version.offering(step.name, step.after)
            _, fill = min(offers, key=lambda offer: offer[0].subject != step.note)
            result = self._edited(version, fill.changes)
            if not self._is_made(result, step):
                raise Unfit("it would not close the hole")
            return result
        if not wanted.fits(version.clauses):
            raise Unfit(f"{wanted.noun} has changed in the code since")
        result, parts = version, [wanted]
        if wanted.kind in LISTED and wanted.kind != "invariant" and wanted.change == "changed":
            parts = [replace(wanted, before=None), replace(wanted, after=None)]
        for part in parts:
            if not part.is_made(result.clauses):
                with self.context_of(result) as ctx:
                    changes = changes_for(ctx, part, step.note, self.trusted)
                result = self._edited(result, changes)
        if not wanted.is_made(result.clauses) or self._harms(version, result, wanted):
            raise Unfit("the code would not read back as it was written; reword it")
        return result

    def _harms(self, before: FunctionVersion, after: FunctionVersion, wanted: Difference) -> bool:
        """Whether an edit also changed some other clause, as when prose is parsed as a section."""
        has_comment = bool(before.analysis.scope(self.key).leading_comment)
        for difference in differences(before.clauses, after.clauses):
            # A guard raises, and a comment serves as the summary until the docstring has one.
            follows = (
                difference.kind == "raises" and {difference.before, difference.after} == {None, UNDOCUMENTED}
            ) or (has_comment and {difference.kind, wanted.kind} == {"summary", "rationale"})
            is_derived = difference.kind == "effect" and wanted.section in ("signature", "assertion")
            if not (follows or is_derived or difference.topics <= wanted.topics):
                return True
        return False

    def _edited(self, version: FunctionVersion, changes: Sequence[Change]) -> FunctionVersion:
        edits = fills.edits_in(version.analysis, self.key, changes)
        if not edits:
            raise Unfit("the code is laid out in a way that allows no clean edit; write it by hand")
        result = self.version(apply_edits(version.analysis.text, edits))
        if not fills.is_intact(version.analysis, result.analysis):
            raise Unfit("the edit would break the code or drop a comment; write it by hand")
        return result

    def _annotated(self, steps: Sequence[Step]) -> tuple[FunctionVersion, set[Step]]:
        """Apply many annotations in one edit. Returns the steps that it made; the rest are tried singly."""
        source, changes = self.source, {}
        if len(steps) < 2:
            return source, set()
        with self.context_of(source) as ctx:
            for step in steps:
                wanted = step.difference
                if wanted and wanted.fits(source.clauses) and not wanted.is_made(source.clauses):
                    with suppress(Unfit):
                        changes[step] = changes_for(ctx, wanted, None, self.trusted)
        with suppress(Unfit):
            result = self._edited(source, [change for group in changes.values() for change in group])
            if all(step.difference and step.difference.is_made(result.clauses) for step in changes):
                return result, set(changes)
        return source, set()

    def _is_made(self, version: FunctionVersion, step: Step) -> bool:
        if wanted := step.difference:
            return wanted.is_made(version.clauses)
        if step.kind == "body":
            return not version.analysis.scope(self.key).awaits_body
        return len(version.offering(step.name, step.after)) < max(step.among, 1)
