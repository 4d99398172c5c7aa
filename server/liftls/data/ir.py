"""The spec of a function as JSON: the IR. Keys that we do not know survive a round trip."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer

from liftls.data.hole import Rule

IR_VERSION = 1
BATCH = "security_medium_batch"
OUR_ANALYSES = ("static", "taint", "calls", "trace", "solver")

_RAISES = re.compile(
    r"(?:(?:[Mm]ay|[Cc]an) )?[Rr]aises? ((?:\w+\.)*(?:_*[A-Z]\w*|(?<=\.)\w+))\b[:,]?(.*)", re.DOTALL
)


# In NFKC, as Python compares names and as they are lifted.
Identifier = Annotated[str, AfterValidator(lambda name: unicodedata.normalize("NFKC", name))]


def known_type(hint: str | None) -> str | None:
    return None if hint is None or hint.strip().lower() in ("", "unknown") else hint


class Record(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class IREvidence(Record):
    """A piece of evidence in an IR. It is written out with exactly the keys that it came with."""

    id: str | int = ""
    analysis: str = "unknown"
    location: Any = None
    message: str | None = None
    metadata: dict[str, Any] | None = None

    @model_serializer(mode="wrap")
    def _as_given(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        absent = IREvidence.model_fields.keys() - self.model_fields_set
        return {key: value for key, value in handler(self).items() if key not in absent}

    @property
    def is_ours(self) -> bool:
        """Whether liftls made it. Another tool may use the analysis's name, but hardly its kind of id."""
        is_made_here = self.analysis in OUR_ANALYSES or self.detail("via") == "sarif"
        return is_made_here and bool(re.fullmatch(r"[0-9a-f]{8}(?:[._]\d+)*", str(self.id)))

    def detail(self, key: str) -> Any:
        """A value that may sit on the evidence or in its metadata."""
        return (self.model_extra or {}).get(key) or (self.metadata or {}).get(key)


class IRHole(Record):
    identifier: str
    type_hint: str = "unknown"
    description: str = ""
    kind: str = "intent"
    constraints: dict[str, Any] = {}

    def texts(self, key: str) -> list[str]:
        """A constraint that is a list of strings, whatever another tool put there."""
        value = self.constraints.get(key)
        return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]

    def text(self, key: str) -> str:
        return next(iter(self.texts(key)), "")

    def note(self, suggestion: str) -> str:
        """What backs a suggestion that the session itself proposes."""
        notes = self.constraints.get("notes")
        return str(notes.get(suggestion, "")) if isinstance(notes, dict) else ""

    @property
    def is_checklist(self) -> bool:
        """Whether only the strict profile reports it."""
        return self.constraints.get("checklist") is True


def hole(
    rule: Rule,
    identifier: str,
    subject: str,
    description: str,
    evidence_ids: Sequence[str] = (),
    suggestions: Sequence[str] = (),
    is_checklist: bool = False,
) -> IRHole:
    constraints = {
        "code": rule.code,
        "subject": subject,
        "priority": rule.priority.name.lower(),
        "checklist": is_checklist,
        "evidence_id": evidence_ids[-1] if evidence_ids else None,
        "evidence_ids": list(evidence_ids),
        "suggestions": list(suggestions),
    }
    return IRHole(
        identifier=identifier,
        type_hint=rule.type_hint,
        description=description,
        kind=rule.kind,
        constraints=constraints,
    )


def batch(holes: Sequence[IRHole]) -> IRHole:
    """One hole for several findings of medium severity."""
    first = holes[0].model_copy(deep=True, update={"identifier": BATCH})
    first.description = " ".join(dict.fromkeys(hole.description for hole in holes))
    for key in ("evidence_ids", "suggestions"):
        first.constraints[key] = list(dict.fromkeys(text for hole in holes for text in hole.texts(key)))
    first.constraints["checklist"] = all(hole.is_checklist for hole in holes)
    return first


def provenance(source: str, evidence_id: str | None = None) -> dict[str, str | None]:
    """Which part of the source a clause comes from, and the evidence that shows it.

    Other tools give provenance other shapes, which are kept as they are.
    """
    return {"source": source, "evidence_id": evidence_id}


class Intent(Record):
    summary: str = ""
    rationale: str | None = None
    example: str | None = None
    holes: list[IRHole] = []
    provenance: Any = None
    rationale_provenance: Any = None
    example_provenance: Any = None


class Parameter(Record):
    name: Identifier
    type_hint: str | None = None
    description: str | None = None
    kind: str = "positional_or_keyword"
    default: str | None = None
    provenance: Any = None


class Signature(Record):
    name: Identifier
    parameters: list[Parameter] = []
    returns: str | None = None
    is_async: bool = False
    decorators: list[str] = []
    holes: list[IRHole] = []
    provenance: Any = None

    @property
    def is_class(self) -> bool:
        return (self.model_extra or {}).get("kind") == "class"

    def as_code(self) -> str:
        if self.is_class:
            return f"class {self.name}"
        result = f" -> {self.returns}" if known_type(self.returns) else ""
        return f"{'async ' if self.is_async else ''}def {self.name}({self._listed(True)}){result}"

    def shape(self) -> str:
        """How it is called: the parameters without their types."""
        return f"{'async ' if self.is_async else ''}({self._listed(False)})"

    def _listed(self, with_types: bool) -> str:
        parts, previous = [], ""
        for parameter in self.parameters:
            if previous == "positional_only" != parameter.kind:
                parts.append("/")
            if parameter.kind == "keyword_only" and previous not in ("keyword_only", "var_positional"):
                parts.append("*")
            hint = known_type(parameter.type_hint) if with_types else None
            text = {"var_positional": "*", "var_keyword": "**"}.get(parameter.kind, "") + parameter.name
            text += f": {hint}" if hint else ""
            parts.append(
                text + ("" if parameter.default is None else f"{' = ' if hint else '='}{parameter.default}")
            )
            previous = parameter.kind
        return ", ".join(parts + (["/"] if previous == "positional_only" else []))


class Effect(Record):
    description: str = ""
    kind: str | None = None
    # For an exception: what the docstring says of it, or None if it is not listed there.
    condition: str | None = None
    holes: list[IRHole] = []
    provenance: Any = None

    @property
    def exception(self) -> str | None:
        found = _RAISES.match(self.description) if self.kind == "raises" else None
        return found[1] if found else None

    def read_as_exception(self) -> None:
        """Parse another tool's "raises X if ..." into a kind and a condition."""
        if self.kind is None and (found := _RAISES.match(self.description)):
            self.kind, self.condition = "raises", self.condition or found[2].strip()


class Assertion(Record):
    predicate: str = ""
    rationale: str | None = None
    kind: str | None = None
    # True for a condition in prose, which is documented and never checked.
    unchecked: bool = False
    # An imported predicate as we spell it, where that differs.
    reads_as: str | None = None
    holes: list[IRHole] = []
    provenance: Any = None


class Metadata(Record):
    source_path: str | None = None
    qualified_name: str | None = None
    origin: Literal["reverse", "prompt", "hybrid"] = "reverse"
    language: str = "python"
    evidence: list[IREvidence] = []


class Spec(Record):
    """The IR. A hole about a clause that does not exist yet is in a clause with empty text."""

    # Other tools number their formats in their own ways.
    version: int | float | str = IR_VERSION
    intent: Intent
    signature: Signature
    effects: list[Effect] = []
    assertions: list[Assertion] = []
    metadata: Metadata = Metadata()

    def sections(self) -> list[Intent | Signature | Effect | Assertion]:
        """Everything that holds holes."""
        return [self.intent, self.signature, *self.effects, *self.assertions]

    def holes(self) -> list[IRHole]:
        return [hole for part in self.sections() for hole in part.holes]

    def place(self, hole: IRHole) -> None:
        origin = provenance("hole", hole.text("evidence_id") or None)
        if hole.kind == "effect":
            self.effects.append(Effect(holes=[hole], provenance=origin))
        elif hole.kind == "assertion":
            self.assertions.append(Assertion(holes=[hole], provenance=origin))
        else:
            (self.signature if hole.kind == "signature" else self.intent).holes.append(hole)

    def clauses(self) -> list[tuple[str, str]]:
        """What the spec states beside the signature, as titles and texts."""
        titles = {"precondition": "Requires", "postcondition": "Ensures"}
        stated = [
            ("Intent", self.intent.summary),
            ("Rationale", self.intent.rationale or ""),
            *(
                (
                    titles.get(assertion.kind or "", "Asserts")
                    + (" (unchecked)" if assertion.unchecked else ""),
                    assertion.predicate,
                )
                for assertion in self.assertions
            ),
            ("Effects", "; ".join(effect.description for effect in self.effects if effect.description)),
        ]
        return [(title, text) for title, text in stated if text]
