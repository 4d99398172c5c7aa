"""Preview and apply fills, one or many, as one edit, and then record them."""

from __future__ import annotations

import asyncio
import logging
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from lsprotocol import types

from liftls.data.session import Session
from liftls.errors import LiftlsError
from liftls.fixes import edits_between
from liftls.lsp.commands import listing
from liftls.lsp.commands.refs import Ref, Refs, hole_of
from liftls.lsp.protocol.documents import Document, joined
from liftls.lsp.protocol.progress import in_slices
from liftls.lsp.state import Server
from liftls.session.editor import EditorSessions
from liftls.session.planning import Plan, Wish, why_left_out

log = logging.getLogger(__name__)


class Acceptance(Refs):
    """With `bulk`, the server chooses the fills as `fix --unsafe` does. `rule` is one that the user named."""

    bulk: bool = False
    rule: str = ""


class _Planned(NamedTuple):
    """`inputs` is all that the plans were made from."""

    inputs: object
    plans: dict[Document, Plan]
    skipped: list[str]
    left_out: list[str]

    @property
    def fill_count(self) -> int:
        return sum(len(plan.taken) for plan in self.plans.values())


class Filling:
    """Keeps the latest preview, so that accepting it costs no second plan."""

    def __init__(self) -> None:
        self._previewed: _Planned | None = None

    async def preview(self, ls: Server, given: Acceptance) -> dict[str, Any]:
        planned = self._previewed = await _planned(ls, given)
        plans = planned.plans.items()
        return {
            "files": [
                {"uri": document.uri, "before": plan.start.text, "after": plan.end.text}
                for document, plan in plans
            ],
            "fills": [row for document, plan in plans for row in _rows(document, plan)],
            "count": planned.fill_count,
            "skipped": planned.skipped,
            "left_out": planned.left_out,
        }

    async def fill(self, ls: Server, given: Acceptance) -> dict[str, Any]:
        refs = _in_buffers(given)
        planned, self._previewed = self._previewed, None
        if not planned or planned.inputs != _inputs(ls, given):
            planned = await _planned(ls, given)
        if plans := planned.plans:
            is_versioned = ls.abilities.versions_edits
            edits = [
                document.workspace_edit(edits_between(plan.start.text, plan.end.text), is_versioned)
                for document, plan in plans.items()
            ]
            await ls.apply(joined(edits), "liftls: Fill holes")
            _start_recording(ls, {document: plan for document, plan in plans.items() if document.file})
        notes: list[str] = []
        stored = [ref for ref in given.holes if ref.session_id]
        # Only fills in several functions take long enough to be worth recording after the answer.
        if stored or len({(ref.uri, ref.function) for ref in refs}) == 1:
            await ls.recorded()
        for ref in stored:
            root = ls.project(listing.analysed(ls, ref.uri)[0]).root
            value = ref.suggestion if ref.value is None else ref.value
            work = partial(_fill_stored, ls.sessions(root), str(ref.session_id), ref.id, value)
            if (await ls.solver.patiently(work)).current_draft.state.pending:
                notes.append("The session has changes that are not in the code yet; generate to write them.")
        return {
            "count": planned.fill_count + len(stored),
            "skipped": planned.skipped,
            "left_out": planned.left_out,
            "notes": notes,
        }


def _fill_stored(sessions: EditorSessions, wanted: str, hole: str, value: str | None) -> Session:
    """A subject in the place of an id has no session yet."""
    return sessions.fill(sessions.open(wanted).session_id if "::" in wanted else wanted, hole, value)


def _in_buffers(given: Acceptance) -> list[Ref]:
    if given.bulk and any(ref.session_id or ref.value is not None for ref in given.holes):
        raise LiftlsError("Only the suggestions for the holes of a buffer can be taken in bulk.")
    return [ref for ref in given.holes if not ref.session_id]


def _rows(document: Document, plan: Plan) -> list[listing.Row]:
    """The fills of a plan, in the order of their functions."""
    order = {key: index for index, key in enumerate(plan.start.detected)}
    offers = sorted(
        (taken.offer for taken in plan.taken), key=lambda offer: order.get(offer.hole.place.key, 0)
    )
    return [
        listing.described(fill) | {"uri": document.uri, "function": listing.function_name(plan.start, hole)}
        for hole, fill, _ in offers
    ]


def _inputs(ls: Server, given: Acceptance) -> object:
    documents = filter(None, map(ls.document, dict.fromkeys(ref.uri for ref in given.holes)))
    return given, [(document, document.text, ls.context(document)) for document in documents]


async def _planned(ls: Server, given: Acceptance) -> _Planned:
    plans: dict[Document, Plan] = {}
    wishes: dict[Document, list[Wish]] = {}
    inputs, skipped = _inputs(ls, given), []

    def find(ref: Ref) -> None:
        try:
            document, analysis, hole = hole_of(ls, ref)
        except LiftlsError as error:
            skipped.append(str(error))
            return
        if document not in plans:
            selected = {*analysis.context.settings.select, given.rule} if given.bulk else None
            plans[document] = Plan(ls.engine, analysis, selected)
        wishes.setdefault(document, []).append(Wish(hole, ref.suggestion, ref.value))

    with ls.working("Working out the fills", is_cancellable=True) as progress:
        await in_slices(map(find, _in_buffers(given)), progress)
        for document, plan in plans.items():
            try:
                # The client has opened these files for the occasion, so the user has not chosen each.
                if len(plans) > 1 and document.file:
                    ls.check_inside(document.file)
            except LiftlsError as error:
                skipped.append(str(error))
                continue
            await in_slices(plan.extend(wishes[document]), progress)
            skipped += plan.skipped
    if any(
        ls.document(document.uri) is not document or document.text != plan.start.text
        for document, plan in plans.items()
    ):
        raise LiftlsError("The text changed meanwhile, so nothing was filled; try again.")
    left_out = why_left_out(hole for plan in plans.values() for hole in plan.left_out)
    return _Planned(
        inputs, {document: plan for document, plan in plans.items() if plan.taken}, skipped, left_out
    )


def _start_recording(ls: Server, plans: dict[Document, Plan]) -> None:
    async def record() -> None:
        steps = _recording(ls, plans)
        try:
            with ls.working("Recording the fills") as progress:
                await in_slices(steps, progress)
        except Exception:
            log.exception("recording the fills failed")
        finally:  # If the editor is leaving, the rest is recorded at once, since the fills stay in its files.
            deque(steps, 0)
        for document in plans:
            document.recordings -= 1
            if document.is_unsynced and ls.document(document.uri) is document:
                ls.follow(document)
        ls.sessions_changed()

    # A save in between would tell the sessions of fills that are still to be recorded.
    for document in plans:
        document.recordings += 1
    ls.recordings.add(task := asyncio.create_task(record()))
    task.add_done_callback(ls.recordings.discard)


def _recording(ls: Server, plans: dict[Document, Plan]) -> Iterator[None]:
    for document, plan in plans.items():
        taken = [taken for taken in plan.taken if not taken.offer.hole.rule.is_outside_spec]
        try:
            yield from ls.sessions().record_all(ls.project(document).root, ls.engine, taken)
        except LiftlsError as error:
            ls.tell(f"the edit was made, but not recorded. {error}", types.MessageType.Warning)
