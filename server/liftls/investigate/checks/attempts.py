"""A hole under investigation, and what its function becomes with a value in it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from liftls.data.clauses import ClauseKind
from liftls.data.hole import Evidence, Hole
from liftls.data.ir import IREvidence
from liftls.fixes import edits_between
from liftls.investigate.hypotheses import Candidate, CheckFinding
from liftls.semantic.context import FunctionContext
from liftls.session.drafts.drafting import Drafting
from liftls.session.drafts.subjects import FunctionVersion, Subject
from liftls.session.lookup.sources import shown_path
from liftls.session.questions import Question
from liftls.syntax import nodes
from liftls.syntax.facts import Place
from liftls.workspace.reporting.records import evidence_record

_MOST_CITED = 3


def copied(drafting: Drafting) -> Drafting:
    return Drafting(drafting.subject, drafting.spec, drafting.state, drafting.version, drafting.is_final)


class OpenHole:
    """A hole under investigation. Evidence refers to `version`, which has the pending steps applied."""

    def __init__(self, root: Path, drafting: Drafting, question: Question) -> None:
        self.root, self.drafting, self.question = root, drafting, question
        self.subject: Subject = drafting.subject
        self.version = drafting.preview.version

    @property
    def hole(self) -> Hole | None:
        return self.question.found

    def context_of(self) -> AbstractContextManager[FunctionContext]:
        return self.subject.context_of(self.version)

    def suggestions(self) -> Iterator[Candidate]:
        chances = {fill.value: fill.confidence for fill in self.hole.fills} if self.hole else {}
        for value in self.question.record.texts("suggestions"):
            yield Candidate(value, "suggested" + (f" at {chances[value]:.0%}" if value in chances else ""))

    def attempt(self, candidate: Candidate) -> Attempt:
        """Fill the hole in a copy of the draft. Raises `Unfit` if a session would refuse the value."""
        after = copied(self.drafting)
        after.fill(self.question, candidate.value)
        return Attempt(self, candidate, after)

    def at_hole(self, message: str, analysis: str = "static") -> Evidence:
        if self.hole:
            return Evidence(analysis, self.hole.place, message)
        with self.context_of() as ctx:
            return Evidence(analysis, ctx.place(ctx.function.name), message)

    def located(self, evidence: Iterable[Evidence]) -> list[IREvidence]:
        """The evidence at its places in the real files, which lack the draft's pending steps."""
        source, found = self.subject.source.analysis, {}
        for cited in evidence:
            path = cited.place.key.path
            is_here = path == source.path
            holder = self.version.analysis if is_here else self.subject.opened.workspace.outlined(path)
            shown = shown_path(self.root, Path(path))
            record = IREvidence(**evidence_record(holder, cited, shown))
            if is_here and holder.text != source.text and not cited.far:
                line, column = source.lines.position(
                    _moved(holder.text, source.text, *holder.span(cited.place))
                )
                record.location = f"{shown}:{line + 1}:{column + 1}"
            found[record.id] = record
        return list(found.values())


def _moved(old: str, new: str, start: int, end: int) -> int:
    """Map the start of a span to another version of the text. In changed lines, it is searched for."""
    shift = 0
    for edit in edits_between(old, new):
        if start < edit.start:
            break
        if start < edit.end:
            pattern = rf"(?<!\w){re.escape(old[start:end])}(?!\w)"
            before = len(re.findall(pattern, old[edit.start : start]))
            alike = [match.start() for match in re.finditer(pattern, edit.text)] or [0]
            return edit.start + shift + alike[min(before, len(alike) - 1)]
        shift += len(edit.text) - (edit.end - edit.start)
    return start + shift


@dataclass(frozen=True)
class Attempt:
    """A candidate that is being checked. `after` is a copy of the draft, with the candidate filled in."""

    case: OpenHole
    candidate: Candidate
    after: Drafting

    @property
    def version(self) -> FunctionVersion:
        return self.after.preview.version

    def stated(self, kind: ClauseKind) -> list[str]:
        return [text for topic, text in self.version.clauses.items() if topic.kind == kind]

    def added(self, kind: ClauseKind) -> list[str]:
        before = self.case.version.clauses
        return [
            text for topic, text in self.version.clauses.items() if topic.kind == kind and topic not in before
        ]


def weighed(findings: Iterable[CheckFinding], otherwise: str) -> CheckFinding:
    """Combine observations: the first refutation, or else the strongest support with its evidence."""
    found = list(findings)
    for stance in ("refutes", "supports", "agrees"):
        if alike := [finding for finding in found if finding.stance == stance]:
            evidence = [cited for finding in alike for cited in finding.evidence][:_MOST_CITED]
            return alike[0] if stance == "refutes" else alike[0]._replace(evidence=evidence)
    return CheckFinding("silent", otherwise)


def is_meant_to_fail(ctx: FunctionContext, node: nodes.Node) -> bool:
    """Whether a node is where an exception is expected, as under `pytest.raises`, and so proves nothing."""
    for outer in ctx.scope.ancestors(node):
        header = ctx.scope.source[outer.start : outer.header_end] if isinstance(outer, nodes.With) else ""
        is_tried = isinstance(outer, nodes.Try) and outer.handlers and node.start < outer.handlers[0].start
        if is_tried or any(word in header.lower() for word in ("raises", "suppress")):
            return True
    return False


def caller_name(name: str) -> str:
    return "the module" if name in ("", "<module>") else f"`{name}`"


def node_at(ctx: FunctionContext, place: Place) -> nodes.Node | None:
    return next((node for node in ctx.scope.nodes if (node.start, node.end) == place[1:]), None)
