"""Check candidate values for one hole until one holds. When they run out, ask the agent for drafts."""

from __future__ import annotations

import ast
import re
import textwrap
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from liftls.data.choices import spelling
from liftls.errors import counted, sentence
from liftls.investigate import pages
from liftls.investigate.agent.command import Agent, Reply
from liftls.investigate.hypotheses import Candidate, HoleOutcome, Hypothesis, Status, brief
from liftls.investigate.notebook import Notebook
from liftls.investigate.options import Options

_FENCED = re.compile(r"(?ms)^[ \t]*(```+|~~~+)[^\n`]*\n(.*?)^[ \t]*\1")
# The text of a signal counts as a draft of prose only if it has this many words.
_FEWEST_WORDS = 5
NO_AGENT = "needs an outside command, and none is configured; name one with `--agent`"


@dataclass(frozen=True, slots=True)
class SearchSpace:
    """A hole's candidates and their check. With `prompt`, the agent drafts more from those that failed."""

    hole: str
    candidates: Iterable[Candidate]
    examine: Callable[[Candidate], Hypothesis]
    prompt: Callable[[list[Hypothesis]], str] | None = None
    is_prose: bool = False
    # What the rule says to do about a flaw, for when no fill repairs it.
    advice: str = ""


class _Ended(Exception):
    def __init__(self, status: Status, summary: str) -> None:
        self.status, self.summary = status, summary


class HypothesisLoop:
    """Checks candidates in turn. One that the log has with the same results is not counted again."""

    def __init__(self, space: SearchSpace, notebook: Notebook, options: Options) -> None:
        self._space, self._notebook, self._options = space, notebook, options
        entries = [entry for entry in notebook.entries() if entry.data.get("hole") == space.hole]
        self._logged = {str(entry.data["id"]): entry.text for entry in entries if "id" in entry.data}
        drafts = [entry.data["draft"] for entry in entries if isinstance(entry.data.get("draft"), str)]
        self._queue = deque([*space.candidates, *(Candidate(text, "model-written", True) for text in drafts)])
        self._tried: list[Hypothesis] = []
        self._iterations = 0

    def run(self) -> HoleOutcome:
        try:
            answer = self._search()
        except _Ended as ended:
            return HoleOutcome(self._space.hole, ended.status, ended.summary, self._tried)
        status: Status = "found" if answer.holds else "inconclusive"
        return HoleOutcome(self._space.hole, status, _concluded(answer), self._tried, answer)

    def _search(self) -> Hypothesis:
        while True:
            is_new_draft = not self._queue
            candidate = self._drafted() if is_new_draft else self._queue.popleft()
            known = (spelling(tried.candidate.value) for tried in self._tried)
            if spelling(candidate.value) in known and not is_new_draft:
                continue
            hypothesis = self._recorded(self._space.examine(candidate), is_new_draft)
            self._tried.append(hypothesis)
            # A draft that nothing refutes is kept, since another might be no easier to prove.
            if hypothesis.holds or (candidate.is_draft and hypothesis.verdict == "undecided"):
                return hypothesis
            if refutation := hypothesis.refutation:
                origin = f"it follows from the refutation of {brief(candidate.value)}"
                self._queue.extendleft(Candidate(lead, origin) for lead in reversed(refutation.leads))

    def _recorded(self, hypothesis: Hypothesis, is_counted: bool) -> Hypothesis:
        if hypothesis.id in self._logged:
            verdict = pages.verdict_in(self._logged[hypothesis.id]) or hypothesis.verdict
            hypothesis = replace(hypothesis, verdict=verdict)
            if not is_counted:
                return hypothesis
        elif not is_counted:
            self._count_iteration()
        candidate, hole = hypothesis.candidate, self._space.hole
        entry = pages.hypothesis_entry(hypothesis, len(self._tried) + 1)
        self._notebook.log(
            entry, hole=hole, id=hypothesis.id, **{"draft": candidate.value} if candidate.is_draft else {}
        )
        said = (
            refutation_of(hypothesis)
            if hypothesis.verdict == "refuted"
            else f"{brief(candidate.value)} is {hypothesis.verdict}."
        )
        self._options.tell(f"{hole}: {said}")
        return hypothesis

    def _count_iteration(self) -> None:
        if self._iterations == self._options.max_iterations:
            raise _Ended(
                "out-of-iterations",
                f"No answer after {counted(self._iterations, 'iteration')}; run it again to go on.",
            )
        if not self._options.goes_on():
            raise _Ended("inconclusive", "It was stopped at a pause; run it again to go on.")
        self._iterations += 1

    def _drafted(self) -> Candidate:
        agent, prompt = self._options.agent, self._space.prompt
        if not prompt:
            raise _Ended("inconclusive", _exhausted(self._tried, self._space.advice))
        if not agent:
            raise _Ended("blocked", sentence(f"a draft {NO_AGENT}"))
        while True:
            self._count_iteration()
            self._options.tell(f"{self._space.hole}: asking {agent.name} for a draft.")
            reply = agent.ask(prompt(self._tried))
            if value := self._draft_of(reply):
                return Candidate(value, f"model-written, by {agent.name}", True)
            ended = self._without_draft(agent, reply)
            if not (reply.signal and reply.signal.kind == "CONTINUE"):
                raise ended

    def _draft_of(self, reply: Reply) -> str:
        """The draft in a reply, or `""`. A remark such as "still looking" must not pass as prose."""
        kind, said = reply.signal or (None, "")
        is_remark = kind == "CONTINUE" and self._space.is_prose and not _FENCED.search(reply.text)
        if reply.fault or is_remark or kind in ("BLOCKED", "INCONCLUSIVE"):
            return ""
        is_draft = len(said.split()) >= (_FEWEST_WORDS if self._space.is_prose else 2)
        return draft_in(reply.text or (said if is_draft else ""))

    def _without_draft(self, agent: Agent, reply: Reply) -> _Ended:
        kind, said = reply.signal or (None, "")
        summary = reply.fault or sentence(f"{agent.name} gave no draft" + (f": {said}" if said else ""))
        parts = ["## No draft", pages.prose(summary), reply.text and pages.indented(reply.text)]
        self._notebook.log("\n\n".join(filter(None, parts)), hole=self._space.hole)
        return _Ended("error" if reply.fault else "blocked" if kind == "BLOCKED" else "inconclusive", summary)


def draft_in(reply: str) -> str:
    """A reply's last fenced block, or else all of it. A whole function is cut to its body and its imports."""
    blocks = _FENCED.findall(reply)
    text = textwrap.dedent(blocks[-1][1] if blocks else reply).strip("\n").rstrip()
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        match ast.parse(text).body if re.search(r"(?m)^(?:async )?def ", text) else ():
            case [*before, ast.FunctionDef() | ast.AsyncFunctionDef() as function]:
                body = function.body[ast.get_docstring(function) is not None :]
                imports = [node for node in before if isinstance(node, ast.Import | ast.ImportFrom)]
                if body and body[0].lineno > function.lineno and imports == before:
                    rest = textwrap.dedent("\n".join(text.split("\n")[body[0].lineno - 1 :]))
                    return "\n".join([*(ast.unparse(node) for node in imports if _is_used(node, body)), rest])
    return text


def _is_used(statement: ast.Import | ast.ImportFrom, body: list[ast.stmt]) -> bool:
    used = {node.id for root in body for node in ast.walk(root) if isinstance(node, ast.Name)}
    return any((alias.asname or alias.name.partition(".")[0]) in used for alias in statement.names)


def refutation_of(hypothesis: Hypothesis) -> str:
    value, check = brief(hypothesis.candidate.value), hypothesis.refutation
    if not check:
        return f"{value} is marked as refuted in the log."
    first = check.evidence[0]
    where = str(first.location).rpartition(":")[0]
    return sentence(
        f"{value} is refuted by the {check.stage}: {first.message}".removesuffix(".") + f" ({where})"
    )


def _concluded(answer: Hypothesis) -> str:
    value = ("The model-written draft " if answer.candidate.is_draft else "") + brief(answer.candidate.value)
    stages = [f"the {check.stage}" for check in answer.checks if check.stance == "supports"]
    if answer.verdict == "valid":
        return f"{value} is a valid fill; no check can tell whether it is right, so read it."
    if answer.verdict == "undecided":
        return f"{value} is a valid fill, but {answer.checks[-1].note}."
    if not stages or answer.refutation:
        return f"{value} is marked as confirmed in the log."
    return f"{value} is confirmed by {' and '.join(filter(None, (', '.join(stages[:-1]), stages[-1])))}."


def _exhausted(tried: list[Hypothesis], advice: str) -> str:
    if advice and all(hypothesis.verdict == "refuted" for hypothesis in tried):
        return f"No fill repairs this, so it takes an edit of your own: {advice}"
    if not tried:
        return (
            "Nothing suggests a value; add a `Try:` line to QUESTION.md, or get evidence with `liftls trace`."
        )
    if undecided := [hypothesis.candidate for hypothesis in tried if hypothesis.verdict == "undecided"]:
        return f"Nothing refutes {brief(undecided[0].value)}, but nothing confirms it either."
    return f"Every hypothesis is refuted ({len(tried)} tried); the code and its uses may disagree."
