"""What sessions and investigations have decided about a function, as the rules are told it."""

from __future__ import annotations

from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from liftls.data.clauses import Clauses


class Answer(BaseModel):
    """What an investigation found for a hole. It lapses when the code no longer has its `basis`."""

    model_config = ConfigDict(defer_build=True)

    code: str
    subject: str
    basis: str
    value: str
    evidence_ids: list[str]
    confidence: float
    model_written: bool = False

    @property
    def summary(self) -> str:
        first, *more = self.value.strip().replace("`", "'").splitlines()
        return f"{'the model-written draft ' if self.model_written else ''}`{first}{' ...' if more else ''}`"

    @property
    def title(self) -> str:
        return f"Use {self.summary}{'' if self.model_written else ', as investigated'}"

    @property
    def caveat(self) -> str:
        if self.model_written:
            return "A model wrote it; read it before you rely on it."
        return "No check refuted it, but only you know what is meant."


class Decisions(NamedTuple):
    """What a function's sessions have decided: the digests of rejected holes, and a finalized spec."""

    rejected: frozenset[str] = frozenset()
    finalized: Clauses | None = None
    # The session that finalized it.
    session_id: str | None = None
    # What investigations have found, in the active session.
    answers: tuple[Answer, ...] = ()
