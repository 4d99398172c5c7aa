"""The command that turns a refutation into a regression test."""

from __future__ import annotations

from lsprotocol import types

from liftls.errors import LiftlsError, Unfit, sentence
from liftls.lsp.commands.refs import Ref, hole_of
from liftls.lsp.state import Server
from liftls.rules.quality.refutations import counterexamples
from liftls.semantic.context import FunctionContext
from liftls.session.codegen.regressions import regression_file
from liftls.verify.jobs import findings_of
from liftls.workspace.generated import is_generated


def write_regression_test(ls: Server, ref: Ref) -> dict[str, str]:
    """Write the test of a hole's failing call, and show it."""
    document, _, hole = hole_of(ls, ref)
    if not document.file:
        raise LiftlsError("A test imports the function from its file; save the buffer first.")
    ctx = FunctionContext(ls.engine.db, hole.place.key)
    found = findings_of(ctx)
    if not (failing := found and counterexamples(ctx, found).get(hole.subject)):
        raise LiftlsError(f"`{hole.identifier}` has no failing call to make a test of.")
    try:
        file = regression_file(ls.project(document).root, ctx, *failing)
    except Unfit as error:
        raise LiftlsError(sentence(f"no test was written, since {error}")) from None
    if (shown := ls.documents.get(str(file.path))) and not is_generated(shown.text):
        raise LiftlsError(f"{file.shown} is open with changes of yours, so it was left alone.")
    file.write()
    message = f"Wrote {file.shown}."
    if ls.abilities.shows_documents:
        ls.window_show_document(types.ShowDocumentParams(file.path.as_uri(), take_focus=True))
    else:
        ls.tell(message)
    return {"uri": file.path.as_uri(), "message": message}
