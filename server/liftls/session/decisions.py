"""Read the decisions that affect a file's diagnostics from the session store: rejections and final specs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from liftls.data.choices import Choices
from liftls.data.clauses import clauses_of
from liftls.data.decisions import Decisions
from liftls.data.plan import Directives
from liftls.data.session import Status
from liftls.semantic.inputs import FileContext
from liftls.session.choices import choices_in
from liftls.session.lookup.sources import shown_path
from liftls.session.store import BRIEF_WAIT, Busy, SessionRow, SessionStore, StoreError, open_store, stamp


class FileDecisions(NamedTuple):
    """What the store says of a file. `fault` is why it could not be read."""

    entries: Sequence[SessionRow] = ()
    decisions: Mapping[str, Decisions] | None = None
    fault: str | None = None
    has_store: bool = False
    # Set if another process had locked the store, so that the rest may be out of date.
    busy: str | None = None
    choices: Choices | None = None
    directives: Directives | None = None

    def added_to(self, context: FileContext) -> FileContext:
        return context._replace(decisions=self.decisions, choices=self.choices, directives=self.directives)


@dataclass
class _Cached:
    stamp: object = None
    decisions: FileDecisions = field(default_factory=FileDecisions)
    drafts: dict[tuple[str, Status, int], Decisions] = field(default_factory=dict)


class DecisionReader:
    """Caches each file's decisions. It reads a store only when that has changed, and then only new drafts."""

    def __init__(self, wait: float = BRIEF_WAIT) -> None:
        self._wait = wait
        self._files: dict[Path, _Cached] = {}
        self._plans: dict[Path, tuple[object, Directives | None]] = {}

    def of(self, root: Path, path: Path) -> FileDecisions:
        file = self._files.setdefault(path, _Cached())
        try:
            if (current := stamp(root)) != file.stamp:
                try:
                    with open_store(root, wait=self._wait) as store:
                        decisions, choices = (
                            _read(store, shown_path(root, path), file),
                            choices_in(store, root),
                        )
                        if self._plans.get(root, (None,))[0] != current:
                            self._plans[root] = current, _directives(store)
                    directives = self._plans[root][1] if root in self._plans else None
                    file.decisions = decisions._replace(
                        has_store=current is not None, choices=choices, directives=directives
                    )
                except Busy:
                    raise
                except StoreError as error:
                    file.decisions = FileDecisions(fault=str(error))
                file.stamp = current
        except Busy as error:
            return file.decisions._replace(busy=str(error))
        return file.decisions

    def forget(self, path: Path) -> None:
        self._files.pop(path, None)


def _read(store: SessionStore, shown: str, file: _Cached) -> FileDecisions:
    entries, drafts = store.in_file(shown), {}
    decisions: dict[str, Decisions] = {}
    for entry in entries:
        own = drafts[entry[:3]] = file.drafts.get(entry[:3]) or _standing(store, entry)
        if own != Decisions():
            earlier = decisions.get(entry.label, Decisions())
            # The latest finalized spec is the one in force.
            latest = own if own.finalized else earlier
            decisions[entry.label] = latest._replace(
                rejected=earlier.rejected | own.rejected, answers=own.answers
            )
        # A class's session puts a method's name before the digest of its hole.
        for member, _, name in (name.partition(" ") for name in own.rejected if " " in name):
            method = decisions.get(label := f"{entry.label}.{member}", Decisions())
            decisions[label] = method._replace(rejected=method.rejected | {name})
    file.drafts = drafts
    # Reusing the old object lets the workspace compare by identity on every request.
    return FileDecisions(
        entries, file.decisions.decisions if decisions == file.decisions.decisions else decisions or None
    )


def _directives(store: SessionStore) -> Directives | None:
    """The layers and the dead code that refactoring plans declare. A folder's latest layers win."""
    drafts = ((entry, store.draft(entry.session_id, entry.version)) for entry in store.of_projects())
    plans = [
        (entry.metadata.get("subject"), draft.state.plan)
        for entry, draft in drafts
        if draft and draft.state.plan
    ]
    layerings = {str(folder): plan.layering for folder, plan in plans if plan.layering}
    doomed = dict.fromkeys(target for _, plan in plans if not plan.is_outdated for target in plan.doomed)
    return Directives(tuple(layerings.values()), tuple(doomed)) if layerings or doomed else None


def _standing(store: SessionStore, entry: SessionRow) -> Decisions:
    draft = store.draft(entry.session_id, entry.version)
    assert draft
    rejections = (decision for decision in draft.state.decisions if decision.action == "reject")
    rejected = frozenset(digest for rejection in rejections for digest in rejection.digests)
    if entry.status == "finalized":
        return Decisions(rejected, clauses_of(draft.ir), entry.session_id)
    return Decisions(rejected, answers=tuple(draft.state.answers))
