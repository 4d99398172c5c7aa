"""What sessions have decided about a file's functions, for those who report its holes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from liftls.analysis.inputs import FileContext
from liftls.model.choices import Choices
from liftls.model.clauses import Standing, clauses_of
from liftls.model.plan import Directives
from liftls.model.session import Status
from liftls.session.choices import choices_in
from liftls.session.sources import shown_path
from liftls.session.store import BRIEF_WAIT, Busy, Entry, Store, StoreError, open_store, stamp


class Known(NamedTuple):
    """`standings` is None if nothing has been decided. `fault` says why the store could not be read."""

    entries: Sequence[Entry] = ()
    standings: Mapping[str, Standing] | None = None
    fault: str | None = None
    has_store: bool = False
    # Set if the store was held by another process, so that this may be out of date.
    busy: str | None = None
    choices: Choices | None = None
    directives: Directives | None = None

    def added_to(self, context: FileContext) -> FileContext:
        return context._replace(standings=self.standings, choices=self.choices, directives=self.directives)


@dataclass
class _File:
    stamp: object = None
    known: Known = field(default_factory=Known)
    drafts: dict[tuple[str, Status, int], Standing] = field(default_factory=dict)


class Standings:
    """Reads a store only when it has changed, and then only the drafts that are new."""

    def __init__(self, wait: float = BRIEF_WAIT) -> None:
        self._wait = wait
        self._files: dict[Path, _File] = {}
        self._plans: dict[Path, tuple[object, Directives | None]] = {}

    def of(self, root: Path, path: Path) -> Known:
        file = self._files.setdefault(path, _File())
        try:
            if (current := stamp(root)) != file.stamp:
                try:
                    with open_store(root, wait=self._wait) as store:
                        known, choices = _read(store, shown_path(root, path), file), choices_in(store, root)
                        if self._plans.get(root, (None,))[0] != current:
                            self._plans[root] = current, _directives(store)
                    directives = self._plans[root][1] if root in self._plans else None
                    file.known = known._replace(
                        has_store=current is not None, choices=choices, directives=directives
                    )
                except Busy:
                    raise
                except StoreError as error:
                    file.known = Known(fault=str(error))
                file.stamp = current
        except Busy as error:
            return file.known._replace(busy=str(error))
        return file.known

    def forget(self, path: Path) -> None:
        self._files.pop(path, None)


def _read(store: Store, shown: str, file: _File) -> Known:
    entries, drafts = store.in_file(shown), {}
    standings: dict[str, Standing] = {}
    for entry in entries:
        own = drafts[entry[:3]] = file.drafts.get(entry[:3]) or _standing(store, entry)
        if own != Standing():
            earlier = standings.get(entry.label, Standing())
            # The latest finalized spec is the one in force.
            latest = own if own.finalized else earlier
            standings[entry.label] = latest._replace(
                rejected=earlier.rejected | own.rejected, answers=own.answers
            )
    file.drafts = drafts
    # Staying the same object spares the engine a comparison on every request.
    return Known(entries, file.known.standings if standings == file.known.standings else standings or None)


def _directives(store: Store) -> Directives | None:
    """A folder's latest layers are the ones in force."""
    drafts = ((one, store.draft(one.session_id, one.version)) for one in store.of_projects())
    plans = [
        (entry.metadata.get("subject"), draft.state.plan)
        for entry, draft in drafts
        if draft and draft.state.plan
    ]
    layerings = {str(folder): plan.layering for folder, plan in plans if plan.layering}
    doomed = dict.fromkeys(target for _, plan in plans if not plan.is_outdated for target in plan.doomed)
    return Directives(tuple(layerings.values()), tuple(doomed)) if layerings or doomed else None


def _standing(store: Store, entry: Entry) -> Standing:
    draft = store.draft(entry.session_id, entry.version)
    assert draft
    rejected = frozenset(d for one in draft.state.decisions if one.action == "reject" for d in one.digests)
    if entry.status == "finalized":
        return Standing(rejected, clauses_of(draft.ir), entry.session_id)
    return Standing(rejected, answers=tuple(draft.state.answers))
