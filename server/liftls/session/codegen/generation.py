"""Turn a draft into the text of its file."""

from __future__ import annotations

import textwrap
from contextlib import suppress
from typing import NamedTuple

from liftls.data.clauses import UNDOCUMENTED, Topic
from liftls.data.session import Step
from liftls.errors import LiftlsError, Unfit
from liftls.session.drafts.drafting import Drafting
from liftls.session.drafts.subjects import FunctionVersion
from liftls.source.lines import line_start

_VALUE_ERROR = Topic("raises", "ValueError")


class GeneratedCode(NamedTuple):
    """The code of a draft: the whole file's `text`, and the function's `code`."""

    text: str
    code: str
    omitted: list[str]


def generate(drafting: Drafting) -> GeneratedCode:
    """Apply a draft's pending steps. Raises `LiftlsError` if one no longer fits the source."""
    subject, preview = drafting.subject, drafting.preview
    faults = [
        f"{step.noun} cannot be written, since {why.rstrip('?')}" for step, why in preview.stuck.items()
    ]
    if faults and subject.has_source:
        waiting = ", ".join(question.identifier for question in drafting.open_questions() if question.change)
        advice = f"Accept or reject {waiting} first" if waiting else "Undo that fill, or write it by hand"
        raise LiftlsError(f"Nothing was generated: {'; '.join(faults)}. {advice}.")
    entry = raises_entry(drafting, preview.version)
    analysis = (subject.apply(preview.version, entry) if entry else preview.version).analysis
    if not subject.has_source:
        return GeneratedCode(analysis.text, analysis.text, faults)
    start, end = analysis.extent(subject.key)
    code = analysis.text[line_start(analysis.text, start) : end]
    return GeneratedCode(analysis.text, textwrap.dedent(code) + "\n", [])


def raises_entry(drafting: Drafting, version: FunctionVersion) -> Step | None:
    """The step that adds the docstring's Raises entry for a new guard, unless that hole was rejected."""
    subject, key = drafting.subject, drafting.subject.key
    guards = [
        sum(clause.form == "guard" for clause in side.analysis.scope(key).clauses)
        for side in (subject.source, version)
    ]
    is_refused = any(
        decision.action == "reject" and decision.subject == "ValueError" and not decision.is_bulk
        for decision in drafting.state.decisions
    )
    if guards[1] <= guards[0] or is_refused or version.clauses.get(_VALUE_ERROR) != UNDOCUMENTED:
        return None
    holes = (hole for hole in version.holes if hole.subject == "ValueError")
    text = next(
        (fill.value.partition(": ")[2] for hole in holes for fill in hole.fills),
        "If a precondition does not hold.",
    )
    with suppress(Unfit):
        subject.apply(version, step := Step(kind="raises", name="ValueError", after=text))
        return step
    return None
