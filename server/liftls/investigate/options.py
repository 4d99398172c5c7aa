"""An investigation's request, the options that its loop runs with, and its result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from liftls.investigate.agent.citations import Citation
from liftls.investigate.agent.command import Agent
from liftls.investigate.hypotheses import HoleOutcome, Status

MOST_ITERATIONS = 10


class Request(NamedTuple):
    """The command's arguments. `asked` is a subject, a question in words, or None to resume."""

    asked: str | None = None
    hole: str | None = None
    max_iterations: int = MOST_ITERATIONS
    pause: bool = False
    agent: str | None = None
    model: str | None = None
    timeout: float | None = None


@dataclass
class Options:
    """The settings of a run. `tell` reports a step; `ask` gets a yes or no, or None if nobody can answer."""

    agent: Agent | None
    max_iterations: int
    pauses: bool
    tell: Callable[[str], None]
    ask: Callable[[str], bool | None]
    is_stopped: bool = False
    _has_begun: bool = False

    def goes_on(self) -> bool:
        """Whether to do the next iteration. With `pauses`, it asks the user before each but the first."""
        if self.pauses and self._has_begun and not self.is_stopped:
            self.is_stopped = not self.ask("Go on with the next round?")
        self._has_begun = True
        return not self.is_stopped


@dataclass(frozen=True, slots=True)
class Result:
    status: Status
    summary: str
    folder: Path
    subject: str | None = None
    session_id: str | None = None
    holes: Sequence[HoleOutcome] = ()
    # For a question in words: the rounds of this run, and what the last one cited.
    rounds: int = 0
    citations: Sequence[Citation] = ()

    def record(self, shown: Callable[[Path], str] = str) -> dict[str, Any]:
        return {
            "status": self.status,
            "summary": self.summary,
            "folder": shown(self.folder),
            "subject": self.subject,
            "session_id": self.session_id,
            "holes": [hole.record() for hole in self.holes],
            "rounds": self.rounds,
            "citations": [
                {"location": cited.location, "exists": not cited.fault} for cited in self.citations
            ],
        }
