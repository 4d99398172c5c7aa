"""The command that turns a refutation into a regression test."""

from __future__ import annotations

from lsprotocol import types

from liftls.errors import LiftlsError, Unfit, sentence
from liftls.lsp.commands.refs import Ref, hole_of
from liftls.lsp.handlers import verdicts
from liftls.lsp.state import Server
from liftls.rules.quality.refutations import failing_calls
from liftls.semantic.context import FunctionContext
from liftls.session.codegen.regressions import regression_file
from liftls.workspace.generated import is_generated


def write_regression_test(ls: Server, ref: Ref) -> dict[str, str]:
    """Write the test of a hole's failing call, and show it."""
    document, analysis, hole = hole_of(ls, ref)
    if not document.file:
        raise LiftlsError("A test imports the function from its file; save the buffer first.")
    key = hole.place.key
    if not (group := failing_calls(verdicts.known(ls.engine, analysis, key)).get(hole.subject)):
        raise LiftlsError(f"`{hole.identifier}` has no failing call to make a test of.")
    try:
        file = regression_file(ls.project(document).root, FunctionContext(ls.engine.db, key), group)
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
