"""Record fills in sessions, and look sessions up."""

from __future__ import annotations

import hashlib
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from liftls.analysis.secrets import quotable
from liftls.engine.fills import Offer
from liftls.engine.specs import spec_of
from liftls.engine.workspace import Analysis, Workspace
from liftls.model.errors import LiftlsError
from liftls.model.facts import Key
from liftls.model.ir import Spec
from liftls.model.session import Draft, Revision, Session
from liftls.rewrite import apply_edits
from liftls.session.store import now, open_store


class _Version(NamedTuple):
    """A function at one moment."""

    spec: Spec
    ambiguities: list[str]
    priorities: Counter[str]
    metadata: dict[str, Any]


def record_fill(workspace: Workspace, before: Analysis, offer: Offer, root: Path) -> Session:
    """Add a draft for the code after a fill to its function's session, opening one if needed."""
    key, file = offer.hole.place.key, Path(before.path)
    shown = file.relative_to(root).as_posix() if file.is_relative_to(root) else before.path
    old = _version(workspace, before, before.text, key, shown)
    new = _version(workspace, before, apply_edits(before.text, offer.edits), key, shown)
    with open_store(root, writing=True) as store:
        subject = old.metadata["subject"]
        session_id = store.active_for(subject) or store.create(subject, old.metadata, _first_draft(old))
        session = store.load(session_id)
        previous = session.current_draft
        # Evidence stays once it is recorded, even when the code that it showed is gone.
        known = {one.id for one in new.spec.metadata.evidence}
        for one in (*previous.ir.metadata.evidence, *old.spec.metadata.evidence):
            if one.id not in known:
                known.add(one.id)
                new.spec.metadata.evidence.append(one)
        draft = _draft(new, previous.version + 1, previous.metadata)
        revision = Revision(
            version=draft.version,
            created_at=now(),
            action="fill",
            hole=offer.hole.identifier,
            value=offer.fill.value,
        )
        store.revise(session_id, draft, revision, session.metadata | new.metadata)
        return store.load(session_id)


def list_sessions(root: Path) -> list[Session]:
    with open_store(root) as store:
        return [store.load(one) for one in store.ids()]


def find_session(root: Path, wanted: str) -> Session:
    """The session with an id, the start of one, or a subject.

    Raises:
        LiftlsError: If that names no session, or several.
    """
    with open_store(root) as store:
        active = store.active_for(wanted) if wanted.isprintable() else None
        matches = [active] if active else [one for one in store.ids() if wanted and one.startswith(wanted)]
        if len(matches) == 1:
            return store.load(matches[0])
    fault = f"{len(matches)} sessions start with" if matches else "There is no session"
    raise LiftlsError(f"{fault} `{wanted}`; `liftls session list` shows their ids.")


def _version(workspace: Workspace, base: Analysis, text: str, key: Key, shown: str) -> _Version:
    with workspace.trying(base, text) as analysis:
        holes, body = analysis.holes(key), analysis.scope(key).body
        code = "".join(quotable(workspace.db, key)[body[0].start : body[-1].end].split())
        metadata = {
            "subject": f"{shown}::{key.label}",
            "path": shown,
            "function": key.name,
            # The same for the same body, whatever the function is called and wherever it stands.
            "fingerprint": hashlib.sha256(code.encode(errors="replace")).hexdigest()[:16],
        }
        priorities = Counter(hole.rule.priority.name.lower() for hole in holes)
        return _Version(
            spec_of(workspace, analysis, key, shown), [h.identifier for h in holes], priorities, metadata
        )


def _draft(function: _Version, version: int, metadata: dict[str, Any]) -> Draft:
    return Draft(
        version=version,
        ir=function.spec,
        validation_status="incomplete" if function.ambiguities else "pending",
        ambiguities=function.ambiguities,
        metadata=metadata,
    )


def _first_draft(function: _Version) -> Draft:
    source = function.spec.metadata
    metadata = {
        "reverse_analysis": {
            "source_file": source.source_path,
            "language": source.language,
            "evidence_counts": dict(Counter(one.analysis for one in source.evidence)),
        },
        "improvements_detected": {
            "total": len(function.ambiguities),
            "by_priority": dict(function.priorities),
        },
        "original_evidence": [one.model_dump() for one in source.evidence],
    }
    return _draft(function, 1, metadata)
