"""The commands with which the clients that ship with liftls review holes, one or many."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from liftls.errors import LiftlsError, sentence
from liftls.lsp.commands import listing, verifying
from liftls.lsp.commands.arguments import Argument, add_command
from liftls.lsp.commands.filling import Acceptance, Filling
from liftls.lsp.commands.listing import InFile, InFolders, InFunction
from liftls.lsp.commands.refs import Ref, Refs, hole_of
from liftls.lsp.commands.regressions import write_regression_test
from liftls.lsp.commands.sessions import Generate, Verify, generate
from liftls.lsp.commands.sessions import verify as verify_session
from liftls.lsp.handlers.actions import REGRESSION, is_in_session
from liftls.lsp.protocol.documents import Document, file_of
from liftls.lsp.protocol.progress import in_slices
from liftls.lsp.state import Server
from liftls.session import answering
from liftls.session.editor import unsolved_in

PREFIX = "liftls.editor."
# Raised whenever these commands change so that an older client would misread them.
PROTOCOL = 5


class Rejection(Refs):
    why: str


class Rejected(Argument):
    """A rejection of `count` holes, by the revision that made it."""

    uri: str
    session_id: str
    version: int
    count: int


class Unrejection(Argument):
    rejections: list[Rejected]


class Finalizing(InFunction):
    """With `why`, the checklist is rejected first."""

    why: str | None = None


def register(server: Server) -> None:
    filling = Filling()
    add_command(server, PREFIX + "file", InFile, listing.file_holes, writes=False)
    add_command(server, PREFIX + "function", InFunction, listing.function_holes, writes=False)
    add_command(server, PREFIX + "next", InFunction, listing.next_hole, writes=False)
    add_command(server, PREFIX + "page", InFunction, listing.session_page, writes=False)
    add_command(server, PREFIX + "scan", InFolders, listing.scan, writes=False)
    add_command(server, PREFIX + "check", Ref, check, writes=False)
    add_command(server, PREFIX + "preview", Acceptance, filling.preview, writes=False)
    add_command(server, PREFIX + "fill", Acceptance, filling.fill)
    add_command(server, PREFIX + "reject", Rejection, reject)
    add_command(server, PREFIX + "unreject", Unrejection, unreject)
    add_command(server, PREFIX + "finalize", Finalizing, finalize)
    add_command(server, PREFIX + "verify", InFunction, verify)
    add_command(server, PREFIX + "tests", InFunction, write_tests)
    add_command(server, REGRESSION, Ref, write_regression_test)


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


async def reject(ls: Server, given: Rejection) -> dict[str, Any]:
    """Each function gets one revision. `undo` names them for `unreject`."""
    by_function: dict[tuple[Document, str], list[str]] = {}
    skipped: list[str] = []
    undo: list[Rejected] = []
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
                version = session.current_draft.version
                undo.append(
                    Rejected(
                        uri=document.uri, session_id=session.session_id, version=version, count=len(names)
                    )
                )
            except LiftlsError as error:
                skipped.append(str(error))
            yield

    with ls.working("Rejecting holes") as progress:
        await in_slices(rejecting(), progress)
    count = sum(rejected.count for rejected in undo)
    return {"count": count, "skipped": skipped, "undo": [rejected.model_dump() for rejected in undo]}


async def unreject(ls: Server, given: Unrejection) -> dict[str, Any]:
    outcome: dict[str, Any] = {"count": 0, "skipped": []}

    def take_back(rejected: Rejected) -> None:
        file = file_of(rejected.uri)
        try:
            ls.sessions(file.parent if file else None).unreject(rejected.session_id, rejected.version)
            outcome["count"] += rejected.count
        except LiftlsError as error:
            outcome["skipped"].append(str(error))

    with ls.working("Taking the rejection back") as progress:
        await in_slices(map(take_back, given.rejections), progress)
    return outcome


def _rejectable(ls: Server, ref: Ref) -> tuple[Document, str]:
    if ref.session_id:
        return listing.analysed(ls, ref.uri)[0], ref.id
    document, analysis, hole = hole_of(ls, ref)
    if hole.rule.is_outside_spec:
        is_planned = hole.rule.phase == "quality"
        advice = (
            "change the plan in the project's session" if is_planned else "silence it with an ignore comment"
        )
        raise LiftlsError(f"`{hole.identifier}` is no part of a function's spec; {advice}.")
    if not is_in_session(document, analysis, hole):
        raise LiftlsError(
            f"`{hole.identifier}` is not in a function of a saved file; silence it with an ignore comment."
        )
    return document, hole.full_name


async def verify(ls: Server, given: InFunction) -> dict[str, Any]:
    """A function's draft if that is ahead of its code, or else the function. Outside any, the file."""
    function = listing.function_at(ls, given)
    session = listing.session_of(ls, function) if function else None
    if session and session.current_draft.state.pending:
        verified = await verify_session(ls, Verify(uri=given.uri, session_id=session.session_id))
        results = [result for result in verified.current_draft.smt_results if result["check"] == "proof"]
        message = f"In the draft: {verifying.summary(results, ())}"
    else:
        found = await verifying.verify(
            ls, verifying.Verify(uri=given.uri, function=function and function.key.label)
        )
        results, message = found["results"], found["message"]
    return {"message": message, "is_proved": {result["verdict"] for result in results} == {"proved"}}


async def write_tests(ls: Server, given: InFunction) -> dict[str, str]:
    function = listing.function_for(ls, given)
    sessions = ls.sessions(ls.project(function.document).root)
    session_id = listing.session_of(ls, function).session_id or sessions.open(function.subject).session_id
    wanted = Generate(uri=given.uri, session_id=session_id, write=True, tests=True)
    result = await generate(ls, wanted)
    notes = [
        f"Wrote {result['tests']['path']}.",
        *(f"Left out: {omission}." for omission in result["tests"]["omitted"]),
    ]
    return {"uri": result["tests_uri"], "message": " ".join(notes)}


async def finalize(ls: Server, given: Finalizing) -> dict[str, str]:
    document, _, key = listing.function_for(ls, given)
    await ls.solver.answer(unsolved_in(ls.opened(document), key))
    return await ls.solver.patiently(lambda: _finalized(ls, given))


def _finalized(ls: Server, given: Finalizing) -> dict[str, str]:
    function = listing.function_for(ls, given)
    sessions, subject = ls.sessions(ls.project(function.document).root), function.subject
    session_id = listing.session_of(ls, function).session_id or sessions.open(subject).session_id
    if given.why is not None:
        sessions.reject_checklist(session_id, given.why)
    sessions.finalize(session_id)
    return {"message": f"The spec of `{function.key.name}` is final; a departure from it will be reported."}
