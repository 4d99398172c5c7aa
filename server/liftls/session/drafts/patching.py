"""Change one clause of a draft's IR, and preserve the rest, including fields from other tools."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from copy import deepcopy
from typing import TypeVar, cast

from liftls.data import ir
from liftls.data.clauses import Difference, Topic, clause_of, topic_of

R = TypeVar("R", bound=ir.Assertion | ir.Effect)

_ORIGINS = {"summary": "provenance", "rationale": "rationale_provenance", "example": "example_provenance"}


def restate(spec: ir.Spec, change: Difference, donor: ir.Spec) -> None:
    """Copy the changed clause from `donor` into `spec`."""
    kind, signature = change.kind, spec.signature
    if kind in _ORIGINS:
        for field in (kind, _ORIGINS[kind]):
            setattr(spec.intent, field, getattr(donor.intent, field))
    elif kind == "returns":
        signature.returns = donor.signature.returns
    elif kind == "parameters":
        old = {param.name: param for param in signature.parameters}
        signature.is_async = donor.signature.is_async
        signature.parameters = [
            old.get(param.name, param).model_copy(update={"kind": param.kind, "default": param.default})
            for param in donor.signature.parameters
        ]
    elif kind in ("type", "description"):
        field = "type_hint" if kind == "type" else kind
        given = {param.name: getattr(param, field) for param in donor.signature.parameters}
        for param in signature.parameters:
            if param.name == change.name:
                setattr(param, field, given.get(param.name))
    elif change.section == "assertion":
        spec.assertions = _with_record(spec.assertions, change, donor.assertions)
    else:
        spec.effects = _with_record(spec.effects, change, donor.effects)


def _with_record(records: list[R], change: Difference, given: list[R]) -> list[R]:
    wanted = None if change.after is None else topic_of(change.kind, change.name, change.after)
    new = [deepcopy(record) for record in given if wanted and _topic(record) == wanted][:1]
    old = [n for n, record in enumerate(records) if _topic(record) in change.topics]
    at = old[0] if old else sum(_topic(record) is not None for record in records)
    if old and new and change.kind == "raises":  # The record that is there may hold more than ours.
        new = [cast(R, records[at].model_copy(update=new[0].model_dump(include={"condition"})))]
    return [*records[:at], *new, *(record for n, record in enumerate(records) if n >= at and n not in old)]


def _topic(record: ir.Assertion | ir.Effect) -> Topic | None:
    return found[0] if (found := clause_of(record)) else None


def provenances(spec: ir.Spec) -> Iterator[object]:
    yield from (spec.intent.rationale_provenance, spec.intent.example_provenance)
    yield from (part.provenance for part in (*spec.sections(), *spec.signature.parameters))


def evidence_id(provenance: object) -> str | None:
    found = provenance.get("evidence_id") if isinstance(provenance, dict) else None
    return found if isinstance(found, str) else None


def origins(spec: ir.Spec) -> dict[Topic, str]:
    """The id of the evidence behind each assertion and effect that has some."""
    records: list[ir.Assertion | ir.Effect] = [*spec.assertions, *spec.effects]
    return {
        topic: found
        for record in records
        if (topic := _topic(record)) and (found := evidence_id(record.provenance))
    }


def keep_evidence(spec: ir.Spec, evidence: Iterable[ir.IREvidence]) -> None:
    """Add evidence to a spec, and update the locations of what it has. Nothing is removed."""
    known = {cited.id: cited for cited in spec.metadata.evidence}
    for cited in evidence:
        if cited.id not in known:
            spec.metadata.evidence.append(known.setdefault(cited.id, cited))
        elif known[cited.id].analysis == cited.analysis and known[cited.id].message == cited.message:
            known[cited.id].location = cited.location


def set_holes(spec: ir.Spec, holes: Iterable[ir.IRHole], staying: Container[str]) -> None:
    """Replace the IR's holes. Those named in `staying` remain in their sections."""
    for part in spec.sections():
        part.holes = [hole for hole in part.holes if hole.identifier in staying]
    spec.effects = [effect for effect in spec.effects if _topic(effect) or effect.holes or effect.model_extra]
    spec.assertions = [
        assertion
        for assertion in spec.assertions
        if _topic(assertion) or assertion.holes or assertion.model_extra
    ]
    present = {hole.identifier for hole in spec.holes()}
    for hole in holes:
        if hole.identifier not in present:
            spec.place(hole)
