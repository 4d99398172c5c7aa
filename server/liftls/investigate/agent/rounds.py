"""A question in words, put to the outside command round by round."""

from __future__ import annotations

import re

from liftls.data.hole import digest
from liftls.errors import counted, sentence
from liftls.investigate import pages
from liftls.investigate.agent import prompts
from liftls.investigate.agent.citations import Citation, citations
from liftls.investigate.agent.command import Agent, Reply
from liftls.investigate.hypotheses import Status
from liftls.investigate.hypothesis_loop import NO_AGENT
from liftls.investigate.notebook import LOG, Notebook
from liftls.investigate.options import Options, Result
from liftls.session.lookup.sources import Sources

_ENDINGS: dict[str, Status] = {"BLOCKED": "blocked", "FOUND": "found", "INCONCLUSIVE": "inconclusive"}


class QuestionLoop:
    """Runs the rounds. Each reads the question and the log again, so edits during a pause count."""

    def __init__(self, notebook: Notebook, sources: Sources, options: Options) -> None:
        self._notebook, self._sources, self._options = notebook, sources, options
        self._count, self._reply, self._cited = 0, Reply("", None), list[Citation]()

    def run(self) -> Result:
        if not (agent := self._options.agent):
            return self.ended("blocked", sentence(f"a question in words {NO_AGENT}"))
        library = prompts.FunctionSearch(self._notebook.root, self._sources)
        while self._count < self._options.max_iterations:
            if not self._options.goes_on():
                return self.ended("inconclusive", "It was stopped at a pause; run it again to go on.")
            reply = self._round(agent, library)
            if reply.fault:
                return self.ended("error", reply.fault)
            if reply.signal and (status := _ENDINGS.get(reply.signal.kind)):
                return self.ended(status, self._said(reply.signal.text or "The command gave no reason."))
            # With `--pause`, the user is about to be asked anyway.
            if not (
                reply.signal or self._options.pauses or self._options.ask("The reply has no signal. Go on?")
            ):
                return self.ended(
                    "inconclusive", f"The reply of {agent.name} ended with no signal; run it again to go on."
                )
        return self.ended(
            "out-of-iterations", f"No answer after {counted(self._count, 'round')}; run it again to go on."
        )

    def ended(self, status: Status, summary: str) -> Result:
        notebook, sections = self._notebook, []
        if self._reply.text or self._cited:
            label = "It is model-written. Only that the cited places exist has been checked."
            sections = [
                "## The last reply",
                label,
                pages.indented(self._reply.text),
                pages.places(self._cited),
            ]
        notebook.log(pages.key_findings([f"{pages.named(status)}: {summary}"]), status=status)
        title = notebook.asked().text.partition("\n")[0]
        notebook.conclude(pages.findings(title, status, summary, sections))
        return Result(status, summary, notebook.folder, rounds=self._count, citations=self._cited)

    def _round(self, agent: Agent, library: prompts.FunctionSearch) -> Reply:
        notebook, root = self._notebook, self._notebook.root
        earlier = [
            entry.data["round"] for entry in notebook.entries() if type(entry.data.get("round")) is int
        ]
        number, question = max(earlier, default=0) + 1, notebook.asked().text
        self._note_question(question)
        log = re.sub(r"(?m)^(?:<!-- liftls .*-->|# Investigation)\n", "", notebook.read(LOG))
        context = library.context(
            question, citations(f"{log}\n{question}", root, agent.folder, library.files)
        )
        self._options.tell(f"Round {number}: asking {agent.name}.")
        reply = self._reply = agent.ask(prompts.for_question(root, number, question, context, log))
        self._count += 1
        kind, said = reply.signal or ("none", "")
        self._cited = citations(f"{reply.text}\n{said}", root, agent.folder, library.files)
        result = reply.fault or f"Signal: {kind.lower()}" + (f": {said}" if said else "")
        parts = [
            f"## Round {number}",
            pages.prose(f"Model-written, by {agent.name}:"),
            pages.indented(reply.text or "(nothing)"),
            pages.places(self._cited),
            f"**Result:** {pages.prose(result)}",
        ]
        notebook.log("\n\n".join(parts), round=number)
        if kind == "CONTINUE" or not (reply.signal or reply.fault):
            last = reply.text.strip().rpartition("\n")[2][:200]
            self._options.tell(f"Round {number}: {last or 'the reply is empty.'}{self._doubt()}")
        return reply

    def _note_question(self, question: str) -> None:
        """Log an edit of the question, so that earlier rounds are not taken for answers to the new one."""
        logged = [entry.data["question"] for entry in self._notebook.entries() if "question" in entry.data]
        if logged[-1:] != [key := digest(*question.split())]:
            title = "The question has changed" if logged else "The question"
            self._notebook.log(f"## {title}\n\n{pages.indented(question)}", question=key)

    def _said(self, text: str) -> str:
        """The command's own words, with a warning if it cites places that do not exist."""
        doubt = self._doubt()
        return text + ("." if doubt and not text.endswith((".", "?", "!")) else "") + doubt

    def _doubt(self) -> str:
        missing = [f"`{citation.location}`" for citation in self._cited if citation.fault]
        verb = "does" if len(missing) == 1 else "do"
        return f" It cites {', '.join(missing[:5])}, which {verb} not exist." if missing else ""
