"""How the clients that ship with liftls name a hole."""

from __future__ import annotations

from liftls.data.hole import Hole
from liftls.errors import LiftlsError
from liftls.lsp.commands import listing
from liftls.lsp.commands.arguments import Argument
from liftls.lsp.protocol.documents import Document
from liftls.lsp.state import Server
from liftls.workspace.workspace import Analysis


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


def hole_of(ls: Server, ref: Ref) -> tuple[Document, Analysis, Hole]:
    document, analysis = listing.analysed(ls, ref.uri)
    for key in (key for key in analysis.detected if key.label == ref.function):
        if hole := next((hole for hole in analysis.holes(key) if hole.digest == ref.id), None):
            return document, analysis, hole
    raise LiftlsError(f"A hole of `{ref.function}` has closed or changed since it was listed.")
