"""A session and its drafts, as stored and as printed."""

from __future__ import annotations

from typing import Any, Literal

from liftls.model.ir import Record, Spec


class Draft(Record):
    version: int
    ir: Spec
    # `pending` is a draft with no open hole that no solver has checked.
    validation_status: Literal["pending", "incomplete", "valid", "contradictory"]
    ambiguities: list[str]
    smt_results: list[dict[str, Any]] = []
    metadata: dict[str, Any] = {}


class Revision(Record):
    """What led to the draft `version`."""

    version: int
    created_at: str
    action: str
    hole: str | None = None
    value: str | None = None


class Session(Record):
    session_id: str
    status: Literal["active", "finalized", "abandoned"]
    source: Literal["reverse_mode", "prompt"]
    created_at: str
    updated_at: str
    revision_count: int
    metadata: dict[str, Any]
    ambiguities: list[str]
    current_draft: Draft
    revisions: list[Revision]
