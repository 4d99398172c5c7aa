"""The spec of a function as JSON: the IR. Keys that we do not know survive a round trip."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

IR_VERSION = 1


class Record(BaseModel):
    model_config = ConfigDict(extra="allow")


class IREvidence(Record):
    id: str
    analysis: str
    location: str
    message: str
    metadata: dict[str, Any] = {}


class IRHole(Record):
    identifier: str
    type_hint: str
    description: str
    kind: str
    constraints: dict[str, Any] = {}


class Provenance(Record):
    """Where a clause comes from: which part of the source, and the evidence that shows it."""

    source: str
    evidence_id: str


class Intent(Record):
    summary: str = ""
    rationale: str | None = None
    holes: list[IRHole] = []
    provenance: Provenance | None = None
    rationale_provenance: Provenance | None = None


class Parameter(Record):
    name: str
    type_hint: str | None = None
    description: str | None = None
    kind: str = "positional_or_keyword"
    default: str | None = None
    provenance: Provenance | None = None


class Signature(Record):
    name: str
    parameters: list[Parameter] = []
    returns: str | None = None
    is_async: bool = False
    decorators: list[str] = []
    holes: list[IRHole] = []
    provenance: Provenance | None = None

    def as_code(self) -> str:
        parts, previous = [], ""
        for one in self.parameters:
            if previous == "positional_only" != one.kind:
                parts.append("/")
            if one.kind == "keyword_only" and previous not in ("keyword_only", "var_positional"):
                parts.append("*")
            text = {"var_positional": "*", "var_keyword": "**"}.get(one.kind, "") + one.name
            text += f": {one.type_hint}" if one.type_hint else ""
            parts.append(
                text + ("" if one.default is None else f"{' = ' if one.type_hint else '='}{one.default}")
            )
            previous = one.kind
        parts += ["/"] if previous == "positional_only" else []
        result = f" -> {self.returns}" if self.returns else ""
        return f"{'async ' if self.is_async else ''}def {self.name}({', '.join(parts)}){result}"


class Effect(Record):
    description: str
    kind: str | None = None
    holes: list[IRHole] = []
    provenance: Provenance | None = None


class Assertion(Record):
    predicate: str
    rationale: str | None = None
    kind: str | None = None
    holes: list[IRHole] = []
    provenance: Provenance | None = None


class Metadata(Record):
    source_path: str | None = None
    qualified_name: str | None = None
    origin: Literal["reverse", "prompt", "hybrid"] = "reverse"
    language: str = "python"
    evidence: list[IREvidence] = []


class Spec(Record):
    """A hole about a clause that does not exist yet sits in a clause with empty text."""

    version: int = IR_VERSION
    intent: Intent
    signature: Signature
    effects: list[Effect] = []
    assertions: list[Assertion] = []
    metadata: Metadata

    def holes(self) -> list[IRHole]:
        parts: list[Intent | Signature | Effect | Assertion] = [self.intent, self.signature]
        return [hole for part in (*parts, *self.effects, *self.assertions) for hole in part.holes]

    def clauses(self) -> list[tuple[str, str]]:
        """What the spec states beside the signature, as titles and texts."""
        titles = {"precondition": "Requires", "postcondition": "Ensures"}
        stated = [
            ("Intent", self.intent.summary),
            ("Rationale", self.intent.rationale or ""),
            *((titles.get(one.kind or "", "Asserts"), one.predicate) for one in self.assertions),
            ("Effects", "; ".join(one.description for one in self.effects if one.description)),
        ]
        return [(title, text) for title, text in stated if text]
