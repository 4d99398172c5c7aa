"""The input and the output of the functions that parse a hole's value."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from liftls.data.clauses import ClauseKind, Topic, topic_of
from liftls.data.session import Step
from liftls.errors import Unfit
from liftls.semantic.context import FunctionContext
from liftls.session.drafts.subjects import FunctionVersion
from liftls.session.questions import Question


class FillSteps(NamedTuple):
    """The steps that a value calls for. `settles` closes the hole even if its rule still reports it."""

    steps: list[Step]
    settles: bool = True


@dataclass(frozen=True, slots=True)
class FillContext:
    ctx: FunctionContext
    version: FunctionVersion
    question: Question
    trusted: set[str]

    def setting(self, kind: ClauseKind, name: str, text: str | None) -> Step:
        return Step(kind=kind, name=name, before=self.version.clauses.get(Topic(kind, name)), after=text)

    def adding(self, kind: ClauseKind, text: str) -> Step:
        # One requirement may answer several imported findings.
        if topic_of(kind, "", text) in self.version.clauses and self.question.code != "imported-finding":
            raise Unfit(f"the {self.ctx.scope.kind.value} already states `{text}`")
        return Step(kind=kind, after=text)


def one_line(text: str) -> str:
    if not re.search(r"\w", text):
        raise Unfit("it has no words in it")
    return " ".join(text.split())
