"""For a client with no plugin: actions that the server carries out in the place of prompts and views."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Literal

from lsprotocol import types

from liftls.errors import LiftlsError
from liftls.formats import page
from liftls.lsp.commands import inquiries, listing, review, sessions, tracing, verifying
from liftls.lsp.commands.arguments import Argument, Position, add_command
from liftls.lsp.commands.listing import InFunction
from liftls.lsp.commands.refs import Ref
from liftls.lsp.handlers import pages
from liftls.lsp.handlers.actions import ACT, REVEAL, SHOW_HOLES
from liftls.lsp.state import Server

_REASON = "Rejected in the editor."


class _Act(InFunction):
    verb: Literal[
        "show", "next", "reject", "checklist", "undo", "generate", "finalize", "verify", "tests", "trace",
        "survey", "project",
    ]  # fmt: skip
    id: str = ""


class _Reveal(Argument):
    uri: str
    start: Position
    end: Position


def register(server: Server) -> None:
    add_command(server, ACT, _Act, _act)
    add_command(server, REVEAL, _Reveal, _reveal, writes=False)
    add_command(server, SHOW_HOLES, InFunction, _show_holes, writes=False)


async def _act(ls: Server, given: _Act) -> None:
    """Many clients only log a command's error, so it is shown as a message."""
    try:
        if message := await _VERBS[given.verb](ls, given):
            ls.tell(message)
    except LiftlsError as error:
        ls.tell(str(error), types.MessageType.Warning)


def _reveal(ls: Server, given: _Reveal) -> None:
    if ls.abilities.shows_documents:
        where = types.Range(given.start.protocol(), given.end.protocol())
        ls.window_show_document(types.ShowDocumentParams(given.uri, take_focus=True, selection=where))
    else:
        ls.tell(f"Go on at line {given.start.line + 1}, column {given.start.character + 1}.")


def _show_holes(ls: Server, given: InFunction) -> None:
    _, analysis, key = listing.function_for(ls, given)
    rows = [f"{hole.identifier}: {hole.message}" for hole in analysis.holes(key)]
    ls.tell("\n".join([f"the holes of `{key.name}`:", *rows]) if rows else f"`{key.name}` has no holes.")


async def _show(ls: Server, given: _Act) -> str | None:
    if not (found := await listing.session_page(ls, given)):
        raise LiftlsError("Put the cursor in a function first.")
    text = str(found["markdown"])
    if not ls.abilities.shows_documents:
        return text
    pages.show(ls, "session", text)
    return None


async def _next(ls: Server, given: _Act) -> str:
    if not (hole := await listing.next_hole(ls, given)):
        return "No hole is open."
    _reveal(ls, _Reveal(uri=given.uri, start=hole["range"]["start"], end=hole["range"]["start"]))
    return f"{hole['identifier']}: {hole['message']}"


async def _reject(ls: Server, given: _Act) -> str:
    ref = Ref(uri=given.uri, function=given.function or "", id=given.id)
    result = await review.reject(ls, review.Rejection(holes=[ref], why=_REASON))
    if result["skipped"]:
        raise LiftlsError(result["skipped"][0])
    return "The hole is rejected until its evidence changes."


async def _checklist(ls: Server, given: _Act) -> str:
    sessions, subject = ls.sessions(), listing.function_for(ls, given).subject
    sessions.open(subject)
    return f"The session is {page.standing(sessions.reject_checklist(subject, _REASON))}."


async def _undo(ls: Server, given: _Act) -> str:
    return f"The session is {page.standing(ls.sessions().undo(listing.function_for(ls, given).subject))}."


async def _generate(ls: Server, given: _Act) -> str | None:
    subject = listing.function_for(ls, given).subject
    result = await sessions.generate(ls, sessions.Generate(subject=subject, write=True))
    return None if result["written"] else "The code already says all that the session does."


async def _finalize(ls: Server, given: _Act) -> str:
    return (await review.finalize(ls, review.Finalizing(uri=given.uri, function=given.function)))["message"]


async def _verify(ls: Server, given: _Act) -> str:
    return str(
        (await verifying.verify(ls, verifying.Verify(uri=given.uri, function=given.function)))["message"]
    )


async def _tests(ls: Server, given: _Act) -> str:
    result = await review.write_tests(ls, given)
    if ls.abilities.shows_documents:
        ls.window_show_document(types.ShowDocumentParams(result["uri"], take_focus=True))
    return result["message"]


async def _trace(ls: Server, given: _Act) -> str:
    result = await tracing.trace_tests(ls, tracing.Trace(uri=given.uri))
    if result["status"] != "passed":
        raise LiftlsError(result["message"])
    return str(result["message"])


async def _survey(ls: Server, given: _Act) -> None:
    pages.show(ls, "survey", (await inquiries.survey(ls, inquiries.Survey(uri=given.uri)))["markdown"])


async def _project(ls: Server, given: _Act) -> None:
    pages.show(ls, "project", (await inquiries.project_page(ls, inquiries.Survey(uri=given.uri)))["markdown"])


_VERBS: dict[str, Callable[[Server, _Act], Awaitable[str | None]]] = {
    "show": _show,
    "next": _next,
    "reject": _reject,
    "checklist": _checklist,
    "undo": _undo,
    "generate": _generate,
    "finalize": _finalize,
    "verify": _verify,
    "tests": _tests,
    "trace": _trace,
    "survey": _survey,
    "project": _project,
}
