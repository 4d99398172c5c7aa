"""A session and its drafts, as stored and as printed."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from liftls.data.clauses import ClauseKind, Difference
from liftls.data.decisions import Answer
from liftls.data.ir import IRHole, Record, Spec
from liftls.data.plan import Layering

Status = Literal["active", "finalized", "abandoned"]
# `pending` is a draft with no open hole for which the solver gave no answer.
Validation = Literal["pending", "incomplete", "valid", "contradictory"]


class _Model(BaseModel):
    # The server starts sooner if a validator is built on its first use.
    model_config = ConfigDict(defer_build=True)


class Step(_Model):
    """Something to write into the code: a clause, a body, or a `repair`: a fill of the rule `name`."""

    model_config = ConfigDict(frozen=True)

    kind: ClauseKind | Literal["repair", "body"]
    name: str = ""
    before: str | None = None
    after: str | None = None
    # The message of a check, the imports of a type, or the subject of a repair's hole.
    note: str | None = None
    # How many holes offered a repair. Once fewer do, it has been made.
    among: int = 1
    # In a class's session, the method that it changes.
    member: str = ""

    @classmethod
    def of(cls, change: Difference, note: str | None = None) -> Step:
        return cls(kind=change.kind, name=change.name, before=change.before, after=change.after, note=note)

    def within(self, member: str) -> Step:
        return self.model_copy(update={"member": member})

    @property
    def difference(self) -> Difference | None:
        if self.kind == "repair" or self.kind == "body":
            return None
        return Difference(self.kind, self.name, self.before, self.after)

    @property
    def noun(self) -> str:
        if self.difference:
            return self.difference.noun + (f" in `{self.member}`" if self.member else "")
        return "the body" if self.kind == "body" else f"the fill of {self.name}"


class Decision(_Model):
    """A fill or a rejection, made in the draft `version`. It closes the holes that have its `digests`."""

    version: int
    action: Literal["fill", "reject"]
    hole: str
    code: str = ""
    subject: str = ""
    value: str | None = None
    digests: list[str] = []
    # The clauses that a fill changed, by which we know it when it is undone in the source.
    changes: list[Step] = []
    is_bulk: bool = False
    # What was suggested at the time.
    offered: list[str] = []


class Proofs(_Model):
    """What `verify` found, which holds for the code whose job has one of the `digests`."""

    digests: list[str]
    results: list[dict[str, Any]]


class Finding(_Model):
    """A fact about a project. `location` is `file:line` from its root, or a file alone."""

    model_config = ConfigDict(frozen=True)

    location: str | None
    message: str


class Recording(_Model):
    """A function's traced calls, kept from before it was changed. Each is a `Call` of `trace.calls`."""

    # The stars and the name of each parameter, with `=` before one that is passed by keyword only.
    parameters: list[str]
    calls: list[Any]
    # Whether calling it with literals, outside its tests, is safe and means the same.
    is_replayable: bool
    # Until the calls are first replayed: the digest of the code that they were traced on.
    basis: str | None = None


class Ran(_Model):
    """What running a hole's checks showed, which holds for the code and the value that have this `digest`."""

    digest: str = ""
    summary: str
    failures: list[Finding] = []


class Resolution(_Model):
    """The `value` that a project's hole was given, or else `why` it was rejected."""

    value: Any = None
    why: str | None = None
    # The digests of the findings that a rejection covers. It lapses when there is any other.
    covers: list[str] = []
    recordings: dict[str, Recording] = {}
    ran: Ran | None = None


# Raise this when the checks of dead code become stricter, so that what passed the old ones is checked again.
LIVENESS_VERSION = 1


class Plan(_Model):
    """A project's answers by hole, and what the rules need to know of them."""

    answers: dict[str, Resolution] = {}
    layering: Layering | None = None
    doomed: list[tuple[str, str]] = []
    # The `LIVENESS_VERSION` whose checks `doomed` has passed.
    liveness_version: int = 0

    @property
    def is_outdated(self) -> bool:
        """Whether older checks, which may have missed a use, marked its code for removal."""
        return bool(self.doomed) and self.liveness_version < LIVENESS_VERSION


class State(_Model):
    """What a draft holds besides its IR."""

    detects: bool = True
    # What the draft has and the source does not have yet.
    pending: list[Step] = []
    decisions: list[Decision] = []
    # The holes that came with an imported IR.
    carried: list[IRHole] = []
    # Imported findings that one of our own holes stands for: its identifier, by the evidence's id.
    merged: dict[str, str] = {}
    # Fills that were undone in the source, to suggest them again.
    withdrawn: list[Decision] = []
    answers: list[Answer] = []
    awaits_body: bool = False
    proofs: Proofs | None = None
    # Only a project's session has one.
    plan: Plan | None = None


class Draft(Record):
    version: int
    ir: Spec
    validation_status: Validation
    ambiguities: list[str]
    smt_results: list[dict[str, Any]] = []
    metadata: dict[str, Any] = {}
    state: State = State()

    @property
    def progress(self) -> list[dict[str, Any]]:
        """For a project, each hole with its status and a summary."""
        rows = self.metadata.get("progress")
        return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []

    def open_holes(self) -> list[IRHole]:
        """The open holes: the findings and then the checklist, each with the most urgent first."""
        holes = {hole.identifier: hole for hole in self.ir.holes()}
        found = [holes[name] for name in self.ambiguities if name in holes]
        return found if self.state.plan else sorted(found, key=lambda hole: hole.is_checklist)

    def waits(self, hole: IRHole) -> bool:
        """Whether another open hole should be filled first. No finding waits on the checklist."""
        return any(
            other.identifier in hole.texts("depends_on") and (hole.is_checklist or not other.is_checklist)
            for other in self.open_holes()
        )


class Event(Record):
    """One of the things that a revision did."""

    action: str
    hole: str | None = None
    value: str | None = None

    def sentence(self) -> str:
        joint = " = " if self.action == "fill" else ": "
        return " ".join(filter(None, (self.action, self.hole))) + (joint + self.value if self.value else "")


class Revision(Event):
    """What led to the draft `version`. The `value` of a rejection is its reason."""

    version: int
    created_at: str
    events: list[Event] = []
    # For an undo, the version that it took back.
    undoes: int | None = None


class Session(Record):
    session_id: str
    status: Status
    source: Literal["reverse_mode", "prompt"]
    created_at: str
    updated_at: str
    revision_count: int
    metadata: dict[str, Any]
    ambiguities: list[str]
    current_draft: Draft
    revisions: list[Revision]

    @property
    def title(self) -> str:
        return str(self.metadata.get("subject") or self.current_draft.ir.signature.name)

    @property
    def is_project(self) -> bool:
        return self.current_draft.state.plan is not None


class GeneratedTests(_Model):
    """A module of Hypothesis tests. `path` is relative to the project's root."""

    path: str
    code: str
    written: bool = False
    # What the tests leave out, each with the reason.
    omitted: list[str]


class Generated(Session):
    """A session, with the code that its draft gives."""

    # The file that the code is for, relative to the project's root.
    path: str | None
    code: str
    diff: str
    written: bool
    # Clauses of an imported IR that cannot be code, each with the reason.
    omitted: list[str]
    # None unless they were asked for.
    tests: GeneratedTests | None = None


class ClauseChange(_Model):
    change: Literal["added", "removed", "changed"]
    clause: str
    before: str | None
    after: str | None
    description: str


class DraftDiff(_Model):
    session_id: str
    old: int
    new: int
    changes: list[ClauseChange]
    opened: list[str]
    closed: list[str]
