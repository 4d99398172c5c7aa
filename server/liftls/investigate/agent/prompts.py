"""The prompts for the outside command: templates filled with specs and evidence."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from itertools import islice
from pathlib import Path
from string import Template

from liftls.errors import LiftlsError
from liftls.investigate.agent.citations import Citation
from liftls.investigate.checks.attempts import OpenHole
from liftls.investigate.checks.pipeline import IMPLEMENTATION
from liftls.investigate.hypotheses import Hypothesis
from liftls.investigate.pages import indented
from liftls.semantic.inputs import name_parts
from liftls.semantic.secrets import secret_spans
from liftls.session import answering
from liftls.session.drafts.subjects import FunctionVersion, Subject
from liftls.session.lookup.sources import Sources, shown_path, title_of
from liftls.source.lines import overwritten
from liftls.syntax.facts import Place
from liftls.trace.evidence import observed
from liftls.workspace.files import files_under, read_source
from liftls.workspace.reporting.records import evidence_records

_MOST_FUNCTIONS = 8
_MOST_LINES = 150
_MOST_FILES = 5000
_MOST_LISTED = 200
_LONGEST_LOG = 40_000
_DEFINITION = re.compile(r"(?m)^[ \t]*(?:async[ \t]+)?(?:def|class)[ \t]+(\w+)")
_FILLERS = {
    "the", "and", "for", "are", "can", "does", "how", "why", "what", "when", "where", "which", "with", "that",
    "this", "from", "not", "get",
}  # fmt: skip
_BODY_RULES = (
    "It must meet every postcondition for all arguments that meet the preconditions, and raise nothing that "
    "the docstring does not declare. Add no checks of the arguments, and put any import in the body. Plain "
    "code is the easiest to prove."
)
_PROSE_RULES = "Say only what the code shows, in plain words, and do not repeat the function's name."


class FunctionSearch:
    """Finds the functions of a project that are relevant to a question."""

    def __init__(self, root: Path, sources: Sources) -> None:
        self._root, self._sources = root, sources
        self.files = list(islice(files_under(root, sources.projects, lambda _: None), _MOST_FILES))
        self._defined: dict[Path, set[str]] = {}
        for path in self.files:
            with suppress(LiftlsError):
                self._defined[path] = set(_DEFINITION.findall(read_source(path).text))

    def context(self, question: str, cited: Sequence[Citation]) -> str:
        """Describe the named or cited functions, then those with similar names, and list the files."""
        subjects: dict[str, Subject] = {}
        for subject in self._relevant(question, cited):
            subjects.setdefault(title_of(subject), subject)
            if len(subjects) == _MOST_FUNCTIONS:
                break
        names = [shown_path(self._root, file) for file in self.files]
        listed = names[:_MOST_LISTED] + (
            [f"... and {len(names) - _MOST_LISTED:,} more"] if len(names) > _MOST_LISTED else []
        )
        parts = [described(subject, subject.source) for subject in subjects.values()]
        return "\n\n".join([*parts, "## The Python files", indented("\n".join(listed) or "None.")])

    def _relevant(self, question: str, cited: Sequence[Citation]) -> Iterator[Subject]:
        words = set(re.findall(r"\w+", question))
        parts = {_stem(part) for word in words for part in name_parts(word) if len(part) > 2} - _FILLERS

        def relevance(name: str) -> float:
            own = {_stem(part) for part in name_parts(name)}
            return len(own & parts) / (len(own) + 1) + (name in words and name not in _FILLERS)

        rated = [
            (relevance(name) + 0.2 * (path.stem in words) - 0.3 * path.name.startswith("test_"), path, name)
            for path, names in self._defined.items()
            for name in names
            if relevance(name) or path.name in question
        ]
        rated.sort(key=lambda row: (-row[0], row[1:]))
        yield from self._named([row for row in rated if row[0] > 1][: _MOST_FUNCTIONS // 2], words)
        for citation in reversed(cited):
            if citation.file in self._defined:
                yield from self._functions(citation.file, line=citation.line)
        yield from self._named(rated[: _MOST_FUNCTIONS * 2], words)

    def _named(self, rated: Sequence[tuple[float, Path, str]], words: set[str]) -> Iterator[Subject]:
        for _, path, name in rated:
            own = [subject for subject in self._functions(path) if name in subject.key.name.split(".")]
            yield from sorted(own, key=lambda subject: -len(words & {*subject.key.name.split(".")}))[:2]

    def _functions(self, path: Path, line: int | None = None) -> Iterator[Subject]:
        with suppress(LiftlsError):
            opened = self._sources.read(path)
            keys = opened.analysis.functions
            if line is not None:
                key = opened.analysis.function_at(opened.analysis.lines.offset(line - 1, 0))
                keys = [key] if key else []
            yield from (Subject(opened, key, shown_path(self._root, path)) for key in keys)


def _stem(word: str) -> str:
    return re.sub(r"(?<=...)(?:ing|ed|es|e|s)$", "", word.lower())


def described(subject: Subject, version: FunctionVersion) -> str:
    """A function's source with line numbers, its spec, and its holes with their evidence."""
    analysis = version.analysis
    with subject.context_of(version) as ctx:
        node, source = ctx.function, ctx.scope.source
        text = overwritten(source, [(*span, "*") for span in secret_spans(ctx.db, ctx.key)])
        traced = [
            f"Held in {invariant.support}: {invariant.text}"
            for invariant in getattr(observed(ctx), "invariants", ())
        ]
    first = analysis.lines.position(analysis.span(Place(subject.key, node.start, node.end))[0])[0] + 1
    lines = re.split(r"\r\n?|\n", text[source.rfind("\n", 0, node.start) + 1 : node.end])
    facts = [f"{title}: {said}" for title, said in version.spec.clauses()] + traced[:6]
    for hole in (hole for hole in version.holes if not hole.strict_only):
        facts.append(f"Hole {hole.identifier}: {hole.message}")
        facts += [
            f"  {record['location']}: {record['message']}"
            for record in evidence_records(analysis, hole, subject.shown)
        ]
    numbered = [f"{first + n:>4} | {line}" for n, line in enumerate(lines[:_MOST_LINES])]
    if len(lines) > _MOST_LINES:
        numbered.append("     | ...")
    return "\n\n".join([f"## {title_of(subject)}", indented("\n".join([*numbered, "", *facts]))])


def for_question(root: Path, number: int, question: str, context: str, log: str) -> str:
    recent = log if len(log) <= _LONGEST_LOG else "...\n" + log[-_LONGEST_LOG:].partition("\n")[2]
    return _filled(
        "question.md", round=number, root=root, question=_quoted(question), context=context,
        log=_quoted(recent) if recent.strip() else "Nothing yet.",
    )  # fmt: skip


def for_draft(case: OpenHole, question: str, earlier: Sequence[Hypothesis]) -> str:
    record, feedback = case.question.record, []
    for hypothesis in earlier[-5:]:
        reasons = (
            "; ".join(hypothesis.refutation.sentences()) if hypothesis.refutation else "nothing confirms it"
        )
        feedback += [_quoted(hypothesis.candidate.value), f"Refused: {reasons}."]
    return _filled(
        "draft.md", hole=record.identifier, type=record.type_hint, description=record.description,
        advice=answering.advice(case.question.code, record.type_hint), question=_quoted(question),
        rules=_BODY_RULES if record.type_hint == IMPLEMENTATION else _PROSE_RULES,
        context=described(case.subject, case.version), feedback="\n\n".join(feedback) or "None yet.",
    )  # fmt: skip


def _quoted(text: str) -> str:
    """Quote a text, so that a command which echoes its prompt does not seem to give a signal."""
    return "\n".join(f"> {line}".rstrip() for line in text.strip("\n").split("\n"))


def _filled(name: str, **values: object) -> str:
    return Template(files(__package__).joinpath(name).read_text(encoding="utf-8")).substitute(values)
