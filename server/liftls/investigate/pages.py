"""The Markdown of the log and the findings. Text from the code or from a model is escaped."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from liftls.data.ir import IREvidence
from liftls.errors import sentence
from liftls.formats.markup import Markup
from liftls.investigate.agent.citations import Citation
from liftls.investigate.hypotheses import STAGES, Check, HoleOutcome, Hypothesis, Verdict, brief

_MARKUP = Markup(is_markdown=True)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_RESULT = re.compile(r"(?im)^\**result:?\**:? *\**(confirmed|valid|refuted|undecided)\b")
_STANCES = {"refutes": "refuted", "supports": "supported", "agrees": "consistent", "silent": "no verdict"}


def prose(text: str) -> str:
    return _MARKUP.prose(_UNPRINTABLE.sub(" ", text))


def indented(text: str) -> str:
    """An indented code block, which its text can neither end nor use to forge a marker of the log."""
    return "\n".join(f"    {line}".rstrip() for line in _UNPRINTABLE.sub(" ", text).split("\n"))


def _value(value: str) -> str:
    return indented(value) if "\n" in value or len(value) > 90 else _MARKUP.code(_UNPRINTABLE.sub(" ", value))


def _cited(evidence: IREvidence) -> str:
    return f"{_MARKUP.code(str(evidence.location).rpartition(':')[0])}: {prose(evidence.message or '')}"


def _check(check: Check) -> Iterator[str]:
    yield f"- [x] {check.stage.capitalize()}: {_STANCES[check.stance]}" + (
        f"; {prose(check.note)}" if check.note else ""
    )
    yield from (f"  - {_cited(cited)}" for cited in check.evidence)


def hypothesis_entry(hypothesis: Hypothesis, number: int) -> str:
    value, origin, _ = hypothesis.candidate
    lines = [line for check in hypothesis.checks for line in _check(check)]
    if refutation := hypothesis.refutation:
        later = STAGES[STAGES.index(refutation.stage) + 1 :]
        if later:
            lines.append(f"- [ ] {', '.join(later).capitalize()}: not needed")
    parts = [
        f"## Hypothesis {number} for {_MARKUP.code(hypothesis.hole)}",
        _value(value),
        prose(sentence(origin)),
        "\n".join(lines),
        f"**Result:** {hypothesis.verdict}",
    ]
    if refutation and refutation.leads:
        parts.append(f"That points to {prose(' or '.join(map(brief, refutation.leads)))}.")
    return "\n\n".join(parts)


def verdict_in(entry: str) -> Verdict | None:
    """The verdict in an entry of the log, which the user may have corrected."""
    found = _RESULT.search(entry)
    verdicts: tuple[Verdict, ...] = ("confirmed", "valid", "refuted", "undecided")
    return next((verdict for verdict in verdicts if found and verdict == found[1].lower()), None)


def named(status: str) -> str:
    return status.replace("-", " ").capitalize()


def outcome_lines(outcomes: Sequence[HoleOutcome]) -> list[str]:
    """A line for each distinct ending, with the holes that had it."""
    alike: dict[str, list[str]] = {}
    for outcome in outcomes:
        alike.setdefault(f"{named(outcome.status).lower()}. {outcome.summary}", []).append(
            f"`{outcome.hole}`"
        )
    return [f"{', '.join(holes)}: {ending}" for ending, holes in alike.items()]


def listed(title: str, lines: Sequence[str]) -> str:
    return f"## {title}\n\n" + "\n".join(f"- {prose(line)}" for line in lines)


def key_findings(lines: Sequence[str]) -> str:
    return listed("Key findings", lines)


def places(cited: Sequence[Citation]) -> str:
    lines = [
        f"- [{' ' if citation.fault else 'x'}] {_MARKUP.code(citation.location)} "
        + (f"does not exist: {citation.fault}" if citation.fault else "exists")
        for citation in cited
    ]
    return "Cited places:\n\n" + "\n".join(lines) if lines else "It cites no place."


def findings(title: str, status: str, summary: str, sections: Sequence[str]) -> str:
    head = [f"# Findings: {prose(title)}", f"**{named(status)}.** {prose(summary)}"]
    return "\n\n".join([*head, *sections]) + "\n"


def hole_section(outcome: HoleOutcome, command: str | None) -> str:
    """The section of the findings for one hole. `command` is the one that accepts its answer."""
    parts = [f"## {_MARKUP.code(outcome.hole)}: {named(outcome.status).lower()}", prose(outcome.summary)]
    if answer := outcome.answer:
        if brief(answer.candidate.value) != f"`{answer.candidate.value}`":
            parts.append(_value(answer.candidate.value))
        if answer.support:
            parts.append("\n".join(f"- {_cited(citation)}" for citation in answer.support))
    others = []
    for other in (hypothesis for hypothesis in outcome.hypotheses if hypothesis is not answer):
        check = other.refutation if other.verdict == "refuted" else None
        reason = f"; {prose(check.note)}" if check and check.note else ""
        others.append(f"- {prose(brief(other.candidate.value))} is {other.verdict}{reason}")
        others += [f"  - {_cited(cited)}" for cited in (check.evidence if check else other.support)]
    parts += ["Also tried:" if answer else "Tried:", "\n".join(others)] if others else []
    return "\n\n".join(parts + ([f"To take it: {_MARKUP.code(command)}"] if answer and command else []))
