"""Code actions: quick-fixes, ignore comments and fix-all."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from liftls.engine import fills
from liftls.engine.fills import Offer
from liftls.engine.workspace import Analysis, Workspace
from liftls.lsp.client import Abilities
from liftls.lsp.diagnostics import SOURCE, Mark, marks
from liftls.lsp.documents import Document, edits_between
from liftls.model.changes import Edit
from liftls.model.facts import ScopeKind
from liftls.model.hole import Hole
from liftls.syntax.lines import line_end, line_start

FIX_ALL = "source.fixAll.liftls"
RECORD = "liftls.session.record"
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


class Actions:
    """Builds actions, and remembers the recent ones by a ticket that the client hands back."""

    def __init__(self, workspace: Workspace, abilities: Abilities) -> None:
        self._workspace = workspace
        self._abilities = abilities
        self._issued: dict[str, Issued] = {}

    def at(
        self, document: Document, analysis: Analysis, params: types.CodeActionParams
    ) -> list[types.CodeAction]:
        def wanted(kind: str) -> bool:
            return not params.context.only or any(
                f"{kind}.".startswith(f"{only}.") for only in _kinds(params)
            )

        actions: list[types.CodeAction] = []
        if wanted(types.CodeActionKind.QuickFix.value):
            actions += self._quick_fixes(document, analysis, params)
        if wanted(FIX_ALL) and any(hole.fills and hole.fills[0].safe for hole in analysis.reported()):
            issued = Issued(document, document.version, analysis, None)
            actions.append(self._action("liftls: Apply all safe fills", FIX_ALL, issued))
        return actions

    def resolve(self, action: types.CodeAction) -> types.CodeAction:
        issued = self._look_up(action.data)
        if issued.document.version != issued.version or issued.document.text != issued.analysis.text:
            raise _outdated()
        action.edit = self._edit(issued)
        return action

    def redeem(self, data: dict[str, str]) -> Issued:
        """What a ticket stands for, once only."""
        self._look_up(data)
        return self._issued.pop(data["ticket"])

    def _look_up(self, data: object) -> Issued:
        ticket = data.get("ticket") if isinstance(data, dict) else None
        if not isinstance(ticket, str) or ticket not in self._issued:
            raise _outdated()
        return self._issued[ticket]

    def _quick_fixes(
        self, document: Document, analysis: Analysis, params: types.CodeActionParams
    ) -> Iterator[types.CodeAction]:
        ours = [one for one in params.context.diagnostics if one.source == SOURCE]
        chosen = _holes_at(analysis, document.span(params.range), [document.span(one.range) for one in ours])
        ignores: dict[tuple[Edit, ...], types.CodeAction] = {}
        for mark, hole in chosen[:_MOST_HOLES]:
            related = [
                one
                for one in ours
                if document.span(one.range) == mark.span and one.code == mark.holes[0].rule.code
            ]
            for rank, offer in enumerate(fills.offers(self._workspace, analysis, hole)):
                issued = Issued(document, document.version, analysis, offer.edits, offer)
                action = self._action(offer.fill.title, types.CodeActionKind.QuickFix, issued)
                action.is_preferred, action.diagnostics = rank == 0, related or None
                # Sessions belong to functions, in files.
                if analysis.scope(hole.place.key).kind is ScopeKind.FUNCTION and document.file:
                    action.command = types.Command(
                        title="Record the fill", command=RECORD, arguments=[action.data]
                    )
                yield action
            if hole.rule.code == "spec-drift":
                yield _accepting(document, analysis, hole, related)
            edits = fills.ignoring(self._workspace, analysis, hole)
            if edits and tuple(edits) not in ignores:
                issued = Issued(document, document.version, analysis, edits)
                ignores[tuple(edits)] = self._action(
                    f"Ignore `{hole.rule.code}` here", types.CodeActionKind.QuickFix, issued
                )
                ignores[tuple(edits)].diagnostics = related or None
        yield from ignores.values()

    def _action(self, title: str, kind: str, issued: Issued) -> types.CodeAction:
        ticket = secrets.token_hex(8)
        self._issued[ticket] = issued
        if len(self._issued) > _REMEMBERED:  # Each entry keeps a version of its file alive.
            del self._issued[next(iter(self._issued))]
        edit = None if self._abilities.resolves_edits else self._edit(issued)
        return types.CodeAction(title=title, kind=kind, edit=edit, data={"ticket": ticket})

    def _edit(self, issued: Issued) -> types.WorkspaceEdit:
        edits = issued.edits
        if edits is None:
            edits = edits_between(
                issued.analysis.text, fills.fix(self._workspace, issued.analysis, unsafe=False).text
            )
        return issued.document.workspace_edit(edits, self._abilities.versions_edits)


def _accepting(
    document: Document, analysis: Analysis, hole: Hole, related: list[types.Diagnostic]
) -> types.CodeAction:
    standing = (analysis.context.standings or {})[hole.place.key.label]
    title = f"Accept the change into the spec ({hole.identifier})"
    arguments = [{"uri": document.uri, "session_id": standing.session_id, "hole": hole.identifier}]
    return types.CodeAction(
        title=title,
        kind=types.CodeActionKind.QuickFix,
        diagnostics=related or None,
        command=types.Command(title=title, command="liftls.session.fill", arguments=arguments),
    )


def _kinds(params: types.CodeActionParams) -> list[str]:
    return [
        kind.value if isinstance(kind, types.CodeActionKind) else kind for kind in params.context.only or ()
    ]


def _outdated() -> JsonRpcException:
    message = "The document has changed since this action was offered; ask for the actions again."
    return JsonRpcException(message, types.LSPErrorCodes.ContentModified.value)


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
