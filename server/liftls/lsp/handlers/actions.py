"""Code actions: fills, the user's own answers, rejections, ignore comments, fix-all and sessions."""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from liftls.data.changes import Edit
from liftls.data.hole import Hole
from liftls.errors import LiftlsError
from liftls.fixes import edits_between
from liftls.lsp.handlers.diagnostics import SOURCE, Mark, marks
from liftls.lsp.protocol.client import Abilities
from liftls.lsp.protocol.documents import Document
from liftls.lsp.protocol.messages import outdated
from liftls.rules.quality.refutations import is_refutation
from liftls.session import answering
from liftls.session.editor import buffer
from liftls.session.preferring import answer_for
from liftls.source.lines import Lines, line_end, line_start
from liftls.syntax.facts import Key, ScopeKind
from liftls.workspace import fills
from liftls.workspace.fills import Offer
from liftls.workspace.workspace import Analysis, Workspace

QUICK_FIX = types.CodeActionKind.QuickFix.value
REWRITE = types.CodeActionKind.RefactorRewrite.value
FIX_ALL = "source.fixAll.liftls"
SESSION = "source.liftls.session"
KINDS = [QUICK_FIX, REWRITE, FIX_ALL, SESSION]

APPLY = "liftls.editor.apply"
RECORD = "liftls.session.record"
ACT = "liftls.editor.act"
REVEAL = "liftls.editor.reveal"
REGRESSION = "liftls.editor.regression"
SHOW_HOLES = "liftls.showHoles"
INVESTIGATE = "liftls.investigate"
# A client with prompts has these itself.
PICK = "liftls.pickHole"
SHOW_SESSION = "liftls.showSession"
INVESTIGATE_HOLE = "liftls.investigateHole"

_SESSION_VERBS = {
    "show": "Show the session",
    "next": "Go to the next hole",
    "checklist": "Reject the checklist",
    "undo": "Undo the session's last change",
    "generate": "Generate the code from the session",
    "finalize": "Finalize the spec",
    "verify": "Verify the postconditions",
    "tests": "Generate tests from the spec",
    "trace": "Run the project's tests and trace them",
    "survey": "Survey the project",
    "project": "Show the project's session",
}
_REMEMBERED = 200
# Every action is checked by an analysis of its result, so a large selection gets the most urgent only.
_MOST_HOLES = 12


class Issued(NamedTuple):
    """What an action stands for. With no edits it is fix-all, which is worked out when it is taken."""

    document: Document
    version: int | None
    analysis: Analysis
    edits: list[Edit] | None
    offer: Offer | None = None
    # For a client that takes only commands: the one that follows the edit.
    then: types.Command | None = None


class Actions:
    """Builds actions, and remembers the recent ones by a ticket that the client hands back."""

    def __init__(self, workspace: Workspace, abilities: Abilities) -> None:
        self._workspace = workspace
        self._abilities = abilities
        self._issued: dict[str, Issued] = {}

    def at(
        self, document: Document, analysis: Analysis, params: types.CodeActionParams
    ) -> list[types.CodeAction] | list[types.Command]:
        actions = self._literals(document, analysis, params)
        if not self._abilities.takes_literals:
            return [command for action in actions if (command := self._as_command(action))]
        if not self._abilities.resolves_edits:
            for action in actions:
                action.data = None
        return actions

    def _as_command(self, action: types.CodeAction) -> types.Command | None:
        """The server makes a command's edit, so a client that lets it make none is offered none."""
        if action.data is None:
            return action.command
        if not self._abilities.applies_edits:
            return None
        self._issued[action.data["ticket"]] = self._look_up(action.data)._replace(then=action.command)
        return types.Command(title=action.title, command=APPLY, arguments=[action.data])

    def _literals(
        self, document: Document, analysis: Analysis, params: types.CodeActionParams
    ) -> list[types.CodeAction]:
        def wanted(kind: str) -> bool:
            return not params.context.only or any(
                f"{kind}.".startswith(f"{only}.") for only in _kinds(params)
            )

        actions: list[types.CodeAction] = []
        span = document.span(params.range)
        ours = [diagnostic for diagnostic in params.context.diagnostics if diagnostic.source == SOURCE]
        chosen = _holes_at(analysis, span, [document.span(diagnostic.range) for diagnostic in ours])[
            :_MOST_HOLES
        ]
        if wanted(QUICK_FIX):
            actions += self._quick_fixes(document, analysis, chosen, ours)
        shown, key = [hole for _, hole in chosen], _defined_at(analysis, span[0], analysis.functions)
        if key and wanted(REWRITE) and not (self._abilities.prompts and shown):
            others = [hole for hole in analysis.holes(key) if hole not in shown]
            actions += self._own_answers(document, analysis, others, REWRITE)
        cls = None if key else _defined_at(analysis, span[0], analysis.classes)
        if cls and wanted(REWRITE) and document.file and self._abilities.prompts:
            title = f"Refine the spec of `{cls.name}`..."
            actions.append(_commanding(title, REWRITE, SHOW_SESSION, document, cls))
        if wanted(SESSION) and document.file and not self._abilities.prompts:
            actions += _session_actions(document, analysis, shown, key or cls)
        if wanted(FIX_ALL) and any(hole.fills and hole.fills[0].safe for hole in analysis.reported()):
            issued = Issued(document, document.version, analysis, None)
            actions.append(self._action("liftls: Apply all safe fills", FIX_ALL, issued))
        return actions

    def resolve(self, action: types.CodeAction) -> types.CodeAction:
        if action.data is None:  # It has only a command, but some clients resolve every action.
            return action
        action.edit, _ = self.steps(action.data)
        return action

    def steps(self, data: object) -> tuple[types.WorkspaceEdit, types.Command | None]:
        """An action's edit, and the command that the server is to run after it."""
        issued = self._look_up(data)
        if issued.document.version != issued.version or issued.document.text != issued.analysis.text:
            raise _outdated()
        return self._edit(issued), issued.then

    def redeem(self, ticket: str) -> Issued:
        """What a ticket stands for, once only."""
        self._look_up({"ticket": ticket})
        return self._issued.pop(ticket)

    def _look_up(self, data: object) -> Issued:
        ticket = data.get("ticket") if isinstance(data, dict) else None
        if not isinstance(ticket, str) or ticket not in self._issued:
            raise _outdated()
        return self._issued[ticket]

    def _quick_fixes(
        self,
        document: Document,
        analysis: Analysis,
        chosen: Sequence[tuple[Mark, Hole]],
        ours: Sequence[types.Diagnostic],
    ) -> Iterator[types.CodeAction]:
        ignores: dict[tuple[Edit, ...], types.CodeAction] = {}
        for mark, hole in chosen:
            related = [
                diagnostic
                for diagnostic in ours
                if document.span(diagnostic.range) == mark.span and diagnostic.code == mark.holes[0].rule.code
            ]
            offers, best = self._offers(analysis, hole)
            for offer in offers:
                issued = Issued(document, document.version, analysis, offer.edits, offer)
                action = self._action(offer.fill.title, QUICK_FIX, issued)
                action.diagnostics = related or None
                if self._abilities.shows_preferred:
                    action.is_preferred = offer is best
                if is_in_session(document, analysis, hole):
                    action.command = types.Command(
                        title="Record the fill", command=RECORD, arguments=[action.data]
                    )
                yield action
            if hole.rule.code == "spec-drift":
                yield _accepting(document, analysis, hole, related)
            if is_refutation(hole) and document.file:
                title, key = "Write a regression test for this call", hole.place.key
                action = _commanding(title, QUICK_FIX, REGRESSION, document, key, id=hole.digest)
                action.diagnostics = related or None
                yield action
            edits = fills.ignoring(self._workspace, analysis, hole)
            if edits and tuple(edits) not in ignores:
                issued = Issued(document, document.version, analysis, edits)
                ignores[tuple(edits)] = self._action(f"Ignore `{hole.rule.code}` here", QUICK_FIX, issued)
                ignores[tuple(edits)].diagnostics = related or None
        holes = [hole for _, hole in chosen]
        answers = list(self._own_answers(document, analysis, holes, QUICK_FIX))
        if self._abilities.prompts and document.file:
            holes = [hole for hole in holes if answering.takes_text(analysis, hole)]
            answers += _prompting("Reject with a reason...", QUICK_FIX, document, analysis, holes, "reject")
            answers += _investigating(document, analysis, [hole for _, hole in chosen])
        for action in answers:  # VS Code puts an action that names no diagnostic last.
            action.diagnostics = list(ours) or None
            yield action
        yield from ignores.values()

    def _offers(self, analysis: Analysis, hole: Hole) -> tuple[list[Offer], Offer | None]:
        """With an investigation's answer first, and the one to prefer, which is never a model's draft."""
        offers = fills.offers(self._workspace, analysis, hole)
        best, key = next(iter(offers), None), hole.place.key
        standing = (analysis.context.decisions or {}).get(key.label)
        if answer := standing and answer_for(
            standing.answers, hole.rule.code, hole.subject, analysis.scope(key)
        ):
            with suppress(LiftlsError):
                known = next((offer for offer in offers if offer.fill.value == answer.value), None)
                own = known or answering.typed(buffer(self._workspace, analysis), hole, answer.value)
                own = own._replace(fill=replace(own.fill, title=answer.title))
                return [
                    own,
                    *(offer for offer in offers if offer is not known),
                ], best if answer.model_written else own
        return offers, best

    def _own_answers(
        self, document: Document, analysis: Analysis, holes: Sequence[Hole], kind: str
    ) -> Iterator[types.CodeAction]:
        """A prompt, or for a client that has none, a line to complete."""
        holes = [hole for hole in holes if answering.takes_text(analysis, hole)]
        if self._abilities.prompts:
            yield from _prompting("Write your own...", kind, document, analysis, holes, "write")
            return
        for hole in holes:
            if found := answering.blank(buffer(self._workspace, analysis), hole):
                edits, text, selection = found
                issued = Issued(document, document.version, analysis, edits)
                action = self._action(f"Write your own for `{hole.identifier}`", kind, issued)
                after = replace(document, lines=Lines(document.mark + text))
                arguments = [{"uri": document.uri, **after.plain_range(selection)}]
                action.command = types.Command(
                    title="Go to the new line", command=REVEAL, arguments=arguments
                )
                yield action

    def _action(self, title: str, kind: str, issued: Issued) -> types.CodeAction:
        ticket = secrets.token_hex(8)
        self._issued[ticket] = issued
        if len(self._issued) > _REMEMBERED:  # Each entry keeps a version of its file alive.
            del self._issued[next(iter(self._issued))]
        is_lazy = self._abilities.resolves_edits or not self._abilities.takes_literals
        edit = None if is_lazy else self._edit(issued)
        return types.CodeAction(title=title, kind=kind, edit=edit, data={"ticket": ticket})

    def _edit(self, issued: Issued) -> types.WorkspaceEdit:
        edits = issued.edits
        if edits is None:
            whole = self._workspace.completed(issued.analysis)
            edits = edits_between(whole.text, fills.fix(self._workspace, whole, unsafe=False).text)
        return issued.document.workspace_edit(edits, self._abilities.versions_edits)


def is_in_session(document: Document, analysis: Analysis, hole: Hole) -> bool:
    """Sessions belong to functions, in files. What a project's plan asks for is decided in the project's."""
    is_function = analysis.scope(hole.place.key).kind is ScopeKind.FUNCTION
    return document.file is not None and is_function and not hole.rule.is_outside_spec


def _commanding(
    title: str, kind: str, command: str, document: Document, key: Key, **more: object
) -> types.CodeAction:
    arguments = [{"uri": document.uri, "function": key.label, **more}]
    return types.CodeAction(
        title=title, kind=kind, command=types.Command(title=title, command=command, arguments=arguments)
    )


def _session_actions(
    document: Document, analysis: Analysis, holes: Sequence[Hole], key: Key | None
) -> Iterator[types.CodeAction]:
    for hole in (hole for hole in holes if answering.takes_text(analysis, hole)):
        title = f"Reject `{hole.identifier}`"
        yield _commanding(title, SESSION, ACT, document, hole.place.key, verb="reject", id=hole.digest)
    for hole in holes:
        yield _investigation(SESSION, INVESTIGATE, document, analysis, hole, show=True)
    if key:
        for verb, title in _SESSION_VERBS.items():
            yield _commanding(f"liftls: {title}", SESSION, ACT, document, key, verb=verb)


def _investigating(
    document: Document, analysis: Analysis, holes: Sequence[Hole]
) -> Iterator[types.CodeAction]:
    """A function's several holes share one action, after which the client asks which."""
    for key in dict.fromkeys(hole.place.key for hole in holes):
        own = [hole for hole in holes if hole.place.key == key]
        if len(own) > 1 and analysis.scope(key).kind is ScopeKind.FUNCTION:
            yield _commanding("Investigate...", QUICK_FIX, INVESTIGATE_HOLE, document, key)
        else:
            yield from (_investigation(QUICK_FIX, INVESTIGATE_HOLE, document, analysis, hole) for hole in own)


def _investigation(
    kind: str, command: str, document: Document, analysis: Analysis, hole: Hole, **more: object
) -> types.CodeAction:
    key, title = hole.place.key, f"Investigate `{hole.identifier}`"
    name = key.label if analysis.scope(key).kind is ScopeKind.FUNCTION else ""
    return _commanding(title, kind, command, document, key, function=name, hole=hole.full_name, **more)


def _prompting(
    title: str, kind: str, document: Document, analysis: Analysis, holes: Sequence[Hole], verb: str
) -> Iterator[types.CodeAction]:
    """One action for each function. Hints fold into its name, so there the client offers all of its holes."""
    for key in dict.fromkeys(hole.place.key for hole in holes):
        own = [hole for hole in holes if hole.place.key == key]
        is_exact = len(own) == 1 and analysis.span(own[0].place) != analysis.name_span(key)
        more = {"identifier": own[0].identifier} if is_exact else {}
        yield _commanding(title, kind, PICK, document, key, verb=verb, **more)


def _defined_at(analysis: Analysis, offset: int, keys: Sequence[Key]) -> Key | None:
    """The function whose name stands on the line of an offset."""
    start, end = line_start(analysis.text, offset), line_end(analysis.text, offset)
    return next((key for key in keys if start <= analysis.name_span(key)[0] <= end), None)


def _accepting(
    document: Document, analysis: Analysis, hole: Hole, related: list[types.Diagnostic]
) -> types.CodeAction:
    standing = (analysis.context.decisions or {})[hole.place.key.label]
    title = f"Accept the change into the spec ({hole.identifier})"
    arguments = [{"uri": document.uri, "session_id": standing.session_id, "hole": hole.identifier}]
    return types.CodeAction(
        title=title,
        kind=QUICK_FIX,
        diagnostics=related or None,
        command=types.Command(title=title, command="liftls.session.fill", arguments=arguments),
    )


def _kinds(params: types.CodeActionParams) -> list[str]:
    return [
        kind.value if isinstance(kind, types.CodeActionKind) else kind for kind in params.context.only or ()
    ]


def _outdated() -> JsonRpcException:
    return outdated("The document has changed since this action was offered; ask for the actions again.")


def _holes_at(
    analysis: Analysis, span: tuple[int, int], marked: list[tuple[int, int]]
) -> list[tuple[Mark, Hole]]:
    """The holes in a selection and behind the given diagnostics; failing that, those on its line."""
    pairs = [(mark, hole) for mark in marks(analysis, analysis.reported()) for hole in mark.holes]
    for start, end in (span, (line_start(analysis.text, span[0]), line_end(analysis.text, span[1]))):
        found = [
            (mark, hole)
            for mark, hole in pairs
            if mark.span in marked
            or any(a <= end and start <= b for a, b in (mark.span, analysis.span(hole.place)))
        ]
        if found:
            return sorted(found, key=lambda pair: pair[1].rule.priority)
    return []
