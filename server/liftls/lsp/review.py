"""Fill or reject holes, one or many, for the clients that ship with liftls."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import starmap
from typing import Any

from liftls.engine.fills import Offer
from liftls.engine.workspace import Analysis, Opened
from liftls.lsp import listing
from liftls.lsp.arguments import Argument, add_command
from liftls.lsp.documents import Document, joined
from liftls.lsp.listing import InFile, InFolders, InFunction
from liftls.lsp.progress import in_slices
from liftls.lsp.state import Server
from liftls.model.errors import LiftlsError, sentence
from liftls.model.facts import ScopeKind
from liftls.model.hole import Hole
from liftls.rewrite import apply_edits, edits_between
from liftls.session import answering
from liftls.session.editor import buffer

PREFIX = "liftls.editor."
# Raised whenever these commands change so that an older client would misread them.
PROTOCOL = 1


class Ref(Argument):
    """A hole in an open document, or with `session_id` in a session, and perhaps what to fill it with."""

    uri: str
    function: str
    id: str
    session_id: str | None = None
    suggestion: str | None = None
    value: str | None = None


class Refs(Argument):
    holes: list[Ref]


class Rejection(Refs):
    why: str


class Finalizing(InFunction):
    """With `why`, the checklist is rejected first."""

    why: str | None = None


@dataclass
class _Plan:
    """The fills for one document, each with the version that it applies to."""

    document: Document
    start: Analysis
    text: str
    steps: list[tuple[Opened, Offer]] = field(default_factory=list)


def register(server: Server) -> None:
    add_command(server, PREFIX + "file", InFile, listing.file_holes, writes=False)
    add_command(server, PREFIX + "function", InFunction, listing.function_holes, writes=False)
    add_command(server, PREFIX + "next", InFunction, listing.next_hole, writes=False)
    add_command(server, PREFIX + "page", InFunction, listing.session_page, writes=False)
    add_command(server, PREFIX + "scan", InFolders, listing.scan, writes=False)
    add_command(server, PREFIX + "check", Ref, check, writes=False)
    add_command(server, PREFIX + "preview", Refs, preview, writes=False)
    add_command(server, PREFIX + "fill", Refs, fill)
    add_command(server, PREFIX + "reject", Rejection, reject)
    add_command(server, PREFIX + "finalize", Finalizing, finalize)


def hole_of(ls: Server, ref: Ref) -> tuple[Document, Analysis, Hole]:
    document, analysis = listing.analysed(ls, ref.uri)
    for key in (key for key in analysis.detected if key.label == ref.function):
        if hole := next((one for one in analysis.holes(key) if one.digest == ref.id), None):
            return document, analysis, hole
    raise LiftlsError(f"A hole of `{ref.function}` has closed or changed since it was listed.")


def check(ls: Server, ref: Ref) -> dict[str, str | None]:
    """Why a value would be refused, or null."""
    try:
        if ref.session_id:
            document, _ = listing.analysed(ls, ref.uri)
            ls.sessions(ls.project(document).root).check(ref.session_id, ref.id, ref.value or "")
        else:
            document, _, hole = hole_of(ls, ref)
            answering.typed(ls.opened(document), hole, ref.value or "")
    except LiftlsError as error:
        return {"reason": sentence(str(error))}
    return {"reason": None}


async def preview(ls: Server, given: Refs) -> dict[str, Any]:
    plans, skipped = await _planned(ls, [one for one in given.holes if not one.session_id])
    files = [{"uri": one.document.uri, "before": one.start.text, "after": one.text} for one in plans]
    return {"files": files, "count": sum(len(one.steps) for one in plans), "skipped": skipped}


async def fill(ls: Server, given: Refs) -> dict[str, Any]:
    """All fills go in as one edit, and each is then recorded in its function's session."""
    plans, skipped = await _planned(ls, [one for one in given.holes if not one.session_id])
    notes, count = [], sum(len(one.steps) for one in plans)
    if plans:
        is_versioned = ls.abilities.versions_edits
        edits = [
            one.document.workspace_edit(edits_between(one.start.text, one.text), is_versioned)
            for one in plans
        ]
        await ls.apply(joined(edits), "liftls: Fill holes")
        try:
            with ls.working("Recording the fills") as progress:
                await in_slices(_recording(ls, plans), progress)
        except LiftlsError as error:
            notes.append(f"The edit was made, but not recorded. {error}")
    for ref in (one for one in given.holes if one.session_id):
        root = ls.project(listing.analysed(ls, ref.uri)[0]).root
        value = ref.suggestion if ref.value is None else ref.value
        if ls.sessions(root).fill(str(ref.session_id), ref.id, value).current_draft.state.pending:
            notes.append("The session has changes that are not in the code yet; generate to write them.")
        count += 1
    return {"count": count, "skipped": skipped, "notes": notes}


async def _planned(ls: Server, refs: Sequence[Ref]) -> tuple[list[_Plan], list[str]]:
    plans: dict[Document, _Plan] = {}
    wanted: list[tuple[_Plan, Hole, Ref]] = []
    skipped: list[str] = []

    def find(ref: Ref) -> None:
        try:
            document, analysis, hole = hole_of(ls, ref)
        except LiftlsError as error:
            skipped.append(str(error))
        else:
            wanted.append((plans.setdefault(document, _Plan(document, analysis, analysis.text)), hole, ref))

    with ls.working("Working out the fills", is_cancellable=True) as progress:
        await in_slices(map(find, refs), progress)
        # Types before the result that depends on them, and like holes from the last, so that none is renamed.
        wanted.sort(
            key=lambda one: (one[1].rule.priority, one[1].rule.rank, one[1].rule.code, -one[1].place.start)
        )
        await in_slices(starmap(partial(_extend, ls, skipped), wanted), progress)
    if any(
        ls.document(one.document.uri) is not one.document or one.document.text != one.start.text
        for one in plans.values()
    ):
        raise LiftlsError("The text changed meanwhile, so nothing was filled; try again.")
    return [one for one in plans.values() if one.steps], skipped


def _extend(ls: Server, skipped: list[str], plan: _Plan, listed: Hole, ref: Ref) -> None:
    near = plan.steps[-1][0].analysis if plan.steps else plan.start
    with ls.engine.trying(near, plan.text) as analysis:
        if not (hole := answering.again(listed, analysis)):  # An earlier fill has closed it.
            return
    opened = buffer(ls.engine, analysis)
    try:
        if ref.value is None:
            offer = answering.suggested(
                opened, hole, ref.suggestion or next((one.value for one in listed.fills), None)
            )
        else:
            offer = answering.typed(opened, hole, ref.value)
    except LiftlsError as error:
        skipped.append(sentence(f"`{hole.identifier}` of `{hole.place.key.name}` was not filled: {error}"))
    else:
        plan.steps.append((opened, offer))
        plan.text = apply_edits(plan.text, offer.edits)


def _recording(ls: Server, plans: Sequence[_Plan]) -> Iterator[object]:
    # A save in between would tell the sessions of fills that are still to be recorded.
    for plan in plans:
        plan.document.recordings += 1
    try:
        for plan in (one for one in plans if one.document.file):
            for opened, offer in plan.steps:
                if opened.analysis.scope(offer.hole.place.key).kind is ScopeKind.FUNCTION:
                    yield ls.sessions().record(ls.project(plan.document).root, opened, offer)
    finally:
        for plan in plans:
            plan.document.recordings -= 1
            if plan.document.is_unsynced and ls.document(plan.document.uri) is plan.document:
                ls.follow(plan.document)


async def reject(ls: Server, given: Rejection) -> dict[str, Any]:
    """Each function gets one revision. `undo` has the arguments for `liftls.session.undo`."""
    by_function: dict[tuple[Document, str], list[str]] = {}
    skipped, undo = [], []
    if not given.why.strip():
        raise LiftlsError("A rejection needs a reason.")
    for ref in given.holes:
        try:
            document, name = _rejectable(ls, ref)
            by_function.setdefault((document, ref.function), []).append(name)
        except LiftlsError as error:
            skipped.append(str(error))

    def rejecting() -> Iterator[None]:
        for (document, label), names in by_function.items():
            sessions = ls.sessions(ls.project(document).root)
            try:
                session = sessions.reject_shown(f"{document.file}::{label}", names, given.why)
                undo.append(({"uri": document.uri, "session_id": session.session_id}, len(names)))
            except LiftlsError as error:
                skipped.append(str(error))
            yield

    with ls.working("Rejecting holes") as progress:
        await in_slices(rejecting(), progress)
    return {"count": sum(n for _, n in undo), "skipped": skipped, "undo": [one for one, _ in undo]}


def _rejectable(ls: Server, ref: Ref) -> tuple[Document, str]:
    if ref.session_id:
        return listing.analysed(ls, ref.uri)[0], ref.id
    document, analysis, hole = hole_of(ls, ref)
    if not document.file or analysis.scope(hole.place.key).kind is not ScopeKind.FUNCTION:
        raise LiftlsError(
            f"`{hole.identifier}` is not in a function of a saved file; silence it with an ignore comment."
        )
    return document, hole.full_name


def finalize(ls: Server, given: Finalizing) -> dict[str, str]:
    function = listing.function_for(ls, given)
    sessions, subject = ls.sessions(ls.project(function.document).root), function.subject
    session_id = listing.session_of(ls, function).session_id or sessions.open(subject).session_id
    if given.why is not None:
        sessions.reject_checklist(session_id, given.why)
    sessions.finalize(session_id)
    return {"message": f"The spec of `{function.key.name}` is final; a departure from it will be reported."}
