"""Holes and sessions as lists and pages, for the clients that ship with liftls."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from liftls.data import ir
from liftls.data.clauses import clauses_of
from liftls.data.decisions import Answer
from liftls.data.hole import Fill, Hole
from liftls.data.session import Session
from liftls.errors import LiftlsError
from liftls.formats import page
from liftls.formats.markup import Markup
from liftls.lsp.background.walking import Walk
from liftls.lsp.commands.arguments import Argument, Position
from liftls.lsp.handlers import verdicts
from liftls.lsp.handlers.actions import is_in_session
from liftls.lsp.protocol.documents import Document, document_key
from liftls.lsp.state import Server
from liftls.session import answering, proofs
from liftls.session.editor import unsolved_in
from liftls.session.preferring import answer_for
from liftls.session.questions import ALL_TYPES, code_of, priority_of, subject_of
from liftls.syntax.facts import Key, ScopeKind
from liftls.workspace.workspace import Analysis

Row = dict[str, Any]


class InFile(Argument):
    uri: str


class InFunction(InFile):
    function: str | None = None
    position: Position | None = None


class InFolders(Argument):
    """With no `uri`, every workspace folder."""

    uri: str | None = None


class Function(NamedTuple):
    """A function, or a class, which may have a session too."""

    document: Document
    analysis: Analysis
    key: Key

    @property
    def subject(self) -> str:
        if not self.document.file:
            raise LiftlsError("A session belongs to a file; save the buffer first.")
        return f"{self.document.file}::{self.key.label}"


def analysed(ls: Server, uri: str) -> tuple[Document, Analysis]:
    document = ls.document(uri)
    if not document or not (analysis := ls.analysis(document)):
        name = Path(document_key(uri)).name
        raise LiftlsError(f"The settings exclude {name}." if document else f"The file {name} is not open.")
    return document, analysis


def function_at(ls: Server, given: InFunction) -> Function | None:
    document, analysis = analysed(ls, given.uri)
    if given.function:
        key = next(
            (key for key in (*analysis.functions, *analysis.classes) if key.label == given.function), None
        )
    else:
        key = analysis.subject_at(document.offset(given.position.protocol())) if given.position else None
    return Function(document, analysis, key) if key else None


def function_for(ls: Server, given: InFunction) -> Function:
    if function := function_at(ls, given):
        return function
    raise LiftlsError(
        f"The file has no function `{given.function}`."
        if given.function
        else "Put the cursor in a function or a class first."
    )


def session_of(ls: Server, function: Function) -> Session:
    document = function.document
    root = ls.project(document).root if document.file else None
    return ls.sessions().current(root, ls.opened(document), function.key)


def reference(document: Document, hole: Hole) -> Row:
    """How a client names a hole. It no longer fits once the hole's evidence has changed."""
    return {"uri": document.uri, "function": hole.place.key.label, "id": hole.digest}


def function_name(analysis: Analysis, hole: Hole) -> str | None:
    """None for a hole outside any function."""
    key = hole.place.key
    return key.name if key in analysis.detected and analysis.scope(key).kind is ScopeKind.FUNCTION else None


def row(document: Document, analysis: Analysis, hole: Hole) -> Row:
    rule, ref = hole.rule, reference(document, hole)
    return {
        "ref": ref,
        "function": function_name(analysis, hole),
        "identifier": hole.identifier,
        "code": rule.code,
        "severity": rule.severity,
        "priority": rule.priority.name.lower().replace("_", " "),
        "rank": int(rule.priority),
        "message": hole.message,
        "optional": hole.strict_only and analysis.context.settings.profile != "strict",
        "rejectable": is_in_session(document, analysis, hole),
        "range": document.plain_range(analysis.span(hole.place)),
        "evidence": [
            {**document.location(analysis, evidence.place), "message": evidence.message}
            for evidence in hole.evidence
        ],
        "fills": [described(fill) | {"ref": ref | {"suggestion": fill.value}} for fill in hole.fills],
        "advice": answering.advice(rule.code, rule.type_hint)
        if answering.takes_text(analysis, hole)
        else None,
    }


def described(fill: Fill) -> Row:
    detail = f"{fill.confidence:.0%}, {'safe' if fill.safe else 'unsafe: may change behaviour'}"
    return {"title": fill.title, "detail": detail, "caveat": fill.caveat}


def session_rows(function: Function, session: Session) -> list[Row]:
    """A session's open holes. One that the buffer has too is filled there, and any other in the session."""
    document, analysis, key = function
    shown = {(hole.rule.code, hole.subject): hole for hole in analysis.holes(key)}
    rows, answers = [], session.current_draft.state.answers
    for record in session.current_draft.open_holes():
        if record.identifier == ir.BATCH and (
            own := [hole for hole in analysis.holes(key) if hole.rule.is_batched]
        ):
            rows += [row(document, analysis, hole) for hole in own]
            continue
        stored = _stored_row(function, session, record)
        hole = shown.get((code_of(record), subject_of(record)))
        found = row(document, analysis, hole) if hole else stored
        # Drift from another session's spec is no change that this one could accept.
        if hole and record.type_hint == "SpecChange" and "change" in record.constraints:
            found["fills"] += stored["fills"]
        if hole and record.constraints.get("notes"):
            found["fills"] = _with_proposals(record, found)
        if hole and (answer := answer_for(answers, hole.rule.code, hole.subject, analysis.scope(key))):
            found["fills"] = _answer_first(answer, found)
        rows.append(found | {"waits": session.current_draft.waits(record)})
    return rows


def _with_proposals(record: ir.IRHole, found: Row) -> list[Row]:
    """What the session proposes goes into the buffer, as a typed value does."""
    own = {fill["ref"]["suggestion"] for fill in found["fills"]}
    proposed = [
        {"title": value, "detail": note, "caveat": None, "ref": found["ref"] | {"value": value}}
        for value in record.texts("suggestions")
        if (note := record.note(value)) and value not in own
    ]
    return [*proposed, *found["fills"]]


def _answer_first(answer: Answer, found: Row) -> list[Row]:
    known = next((fill for fill in found["fills"] if fill["ref"].get("suggestion") == answer.value), None)
    detail = "model-written" if answer.model_written else "investigated"
    new = {"detail": detail, "caveat": answer.caveat, "ref": found["ref"] | {"value": answer.value}}
    return [(known or new) | {"title": answer.title}, *(fill for fill in found["fills"] if fill is not known)]


def _stored_ref(function: Function, session: Session, identifier: str) -> Row:
    """Until there is a session, its subject stands for it."""
    document, _, key = function
    wanted = session.session_id or (function.subject if document.file else "")
    return {"uri": document.uri, "function": key.label, "id": identifier, "session_id": wanted}


def _stored_row(function: Function, session: Session, hole: ir.IRHole) -> Row:
    document, analysis, key = function
    ref = _stored_ref(function, session, hole.identifier)
    label = f"{key.name}.{hole.text('member')}"
    place = next((method for method in analysis.functions if method.label == label), key)
    known = {fill["value"]: fill for fill in hole.constraints.get("fills", ()) if hole.text("member")}
    priority, is_change = priority_of(hole), hole.type_hint == "SpecChange"
    return {
        "ref": ref,
        "function": key.name,
        "identifier": hole.identifier,
        "code": code_of(hole) or hole.type_hint,
        "severity": "warning" if priority <= priority.CONFLICTS else "hint",
        "priority": priority.name.lower().replace("_", " "),
        "rank": int(priority),
        "message": hole.description,
        "optional": hole.is_checklist and analysis.context.settings.profile != "strict",
        "rejectable": True,
        "in_class": key in analysis.classes,
        "range": document.plain_range(analysis.name_span(place)),
        "evidence": [],
        "fills": [
            {
                "title": "Accept the change into the spec"
                if is_change
                else known.get(value, {}).get("title", value),
                "detail": hole.note(value) or "in the session",
                "caveat": known.get(value, {}).get("caveat"),
                "ref": ref | {"suggestion": value},
            }
            for value in hole.texts("suggestions")
        ],
        "advice": answering.advice(code_of(hole), hole.type_hint),
    }


def file_holes(ls: Server, given: InFile) -> list[Row]:
    document = ls.document(given.uri)
    analysis = ls.analysis(document)
    return [row(document, analysis, hole) for hole in analysis.reported()] if document and analysis else []


async def _await_verdicts(ls: Server, given: InFunction) -> None:
    """Until the solver has answered, a finalized function that it refutes would look done."""
    if function := function_at(ls, given):
        standing = (function.analysis.context.decisions or {}).get(function.key.label)
        if standing and standing.finalized is not None:
            await ls.solver.answer(unsolved_in(ls.opened(function.document), function.key))


async def function_holes(ls: Server, given: InFunction) -> list[Row]:
    """All holes of a function or a class, checklist included. Outside any, those on the line."""
    await _await_verdicts(ls, given)
    return await ls.solver.patiently(lambda: _function_holes(ls, given))


def _function_holes(ls: Server, given: InFunction) -> list[Row]:
    function, line = function_at(ls, given), given.position.line if given.position else None
    if not function or function.key in function.analysis.classes:
        on_line = [hole for hole in file_holes(ls, given) if hole["range"]["start"]["line"] == line]
        # A class's statements may have holes of their own, such as a secret.
        if not function or any(hole["code"] != "spec-drift" for hole in on_line):
            return on_line
    return session_rows(function, session_of(ls, function))


async def next_hole(ls: Server, given: InFunction) -> Row | None:
    """The function's most urgent hole that waits on no other, or else the file's most urgent."""
    here = sorted(await function_holes(ls, given), key=lambda entry: entry.get("waits", False))
    return next(iter(here or sorted(file_holes(ls, given), key=lambda entry: entry["rank"])), None)


def _with_verdicts(ls: Server, function: Function) -> Session:
    """The session for a page. Where its draft is the code, that has the code's verdicts."""
    session = session_of(ls, function)
    draft = session.current_draft
    if not (draft.state.pending or draft.state.proofs or draft.ir.signature.is_class):
        draft.smt_results += proofs.results(verdicts.known(ls.engine, function.analysis, function.key))
    return session


async def session_page(ls: Server, given: InFunction) -> Row | None:
    """A page is renewed after each edit, so it leaves the solver to the worker."""
    await _await_verdicts(ls, given)
    return await ls.solver.patiently(lambda: _page(ls, given))


def _page(ls: Server, given: InFunction) -> Row | None:
    if not (function := function_at(ls, given)):
        return None
    session = _with_verdicts(ls, function)
    draft = session.current_draft
    has_types = session.status == "active" and any(
        hole.text("member") and hole.type_hint == "TypeAnnotation" and hole.text("suggestions")
        for hole in draft.open_holes()
    )
    return {
        "uri": function.document.uri,
        "function": function.key.label,
        "session_id": session.session_id or None,
        "status": session.status,
        "title": session.title,
        "standing": page.standing(session),
        "signature": draft.ir.signature.as_code(),
        "sections": [
            {"title": title, "rows": [asdict(entry) for entry in rows]}
            for title, rows in page.sections(session, Markup(is_markdown=False))
        ],
        "holes": session_rows(function, session),
        "checklist": sum(hole.is_checklist for hole in draft.open_holes()),
        "promises": any(topic.kind == "postcondition" for topic in clauses_of(draft.ir))
        or any(result["check"] == "proof" for result in draft.smt_results),
        "types": _stored_ref(function, session, ALL_TYPES) if has_types else None,
        "pending": len(draft.state.pending),
        "markdown": page.markdown(session),
    }


async def scan(ls: Server, given: InFolders) -> Row:
    """The holes of every file in the folders. `errors` names what could not be read."""
    walk, rows = Walk(ls, given.uri), []
    with ls.working("Scanning for holes", is_cancellable=True) as progress:
        async for workspace, document, analysis in walk.visits(progress):
            async for _ in ls.solver.settling(workspace, analysis):
                progress.report()
            if workspace is ls.engine:
                rows += file_holes(ls, InFile(uri=document.uri))
            else:
                analysis = workspace.analyse(document.key, document.text, analysis.context)
                rows += [row(document, analysis, hole) for hole in analysis.reported()]
    ls.start(ls.solved())
    return {"holes": rows, "files": len(walk.files), "errors": walk.errors}
