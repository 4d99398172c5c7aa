"""Turn a fill's changes into minimal text edits. No file is ever regenerated from a tree."""

from __future__ import annotations

from collections.abc import Iterable

from liftls.model.changes import (
    AddGuard,
    Annotate,
    Change,
    Document,
    Edit,
    Ignore,
    Need,
    ParameterizeQuery,
    WrapInWith,
)
from liftls.rewrite import blocks, docstrings, ignores, imports, queries, signatures
from liftls.rewrite.target import Declined, Target


def edits_for(target: Target, changes: Iterable[Change]) -> list[Edit] | None:
    """Sorted edits to the file's text, or None if the code's layout allows no clean change."""
    edits: list[Edit] = []
    needs: list[Need] = []
    try:
        for change in changes:
            match change:
                case Annotate():
                    edits += signatures.annotate(target, change)
                    needs += change.needs
                case Document():
                    edits += docstrings.document(target, change)
                case AddGuard():
                    edits += blocks.add_guard(target, change)
                case WrapInWith():
                    edits += blocks.wrap_in_with(target, change)
                    needs += [change.closer] if change.closer else []
                case ParameterizeQuery():
                    edits += queries.parameterize(target, change)
                case Ignore():
                    edits += ignores.ignore(target, change)
        shift = target.unit.start
        edits = imports.add_imports(target, needs) + [
            Edit(s + shift, e + shift, text) for s, e, text in edits
        ]
        return [Edit(start, end, text.replace("\n", target.newline)) for start, end, text in _merged(edits)]
    except Declined:
        return None


def _merged(edits: list[Edit]) -> list[Edit]:
    """Join edits that touch, so that no client has to order them."""
    merged: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        edit = edit._replace(text=edit.text.replace("\r\n", "\n").replace("\r", "\n"))
        if merged and edit.start < merged[-1].end:
            raise Declined
        if merged and edit.start == merged[-1].end:
            merged[-1] = Edit(merged[-1].start, edit.end, merged[-1].text + edit.text)
        else:
            merged.append(edit)
    return merged


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[done:start], new]
        done = end
    return "".join(pieces) + text[done:]
