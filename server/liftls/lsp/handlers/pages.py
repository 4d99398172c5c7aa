"""Open a Markdown page in a client that has no plugin to show it."""

from __future__ import annotations

import tempfile
from functools import cache
from pathlib import Path

from lsprotocol import types

from liftls.data.hole import digest
from liftls.errors import LiftlsError
from liftls.lsp.state import Server


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    """A private folder, which goes when the server does."""
    return tempfile.TemporaryDirectory(prefix="liftls-", ignore_cleanup_errors=True)


def show(ls: Server, name: str, text: str) -> None:
    try:
        # An editor would not read a file again that it has open, so each text has its own.
        file = Path(_folder().name, f"{name}-{digest(text, length=8)}.md")
        file.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise LiftlsError(f"The page cannot be written: {error.strerror}.") from None
    if ls.abilities.shows_documents:
        ls.window_show_document(types.ShowDocumentParams(file.as_uri(), take_focus=True))
    else:
        ls.tell(f"The page is in {file}.")
