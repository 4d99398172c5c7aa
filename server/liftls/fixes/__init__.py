"""Turn a fill's changes into minimal text edits. No file is ever regenerated from a tree."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any

from liftls.data import changes as kinds
from liftls.data.changes import Change, Edit
from liftls.fixes import (
    blocks,
    classes,
    contracts,
    docstrings,
    ignores,
    imports,
    prose,
    queries,
    removals,
    signatures,
)
from liftls.fixes.target import Declined, Target

_WRITERS: dict[type, Callable[[Target, Any], Iterable[Edit]]] = {
    kinds.Annotate: signatures.annotate,
    kinds.Document: docstrings.document,
    kinds.Describe: prose.describe,
    kinds.AddLine: prose.add_line,
    kinds.Erase: prose.erase,
    kinds.AddCheck: contracts.add_check,
    kinds.AddDecorator: contracts.add_decorator,
    kinds.DropClause: contracts.drop_clause,
    kinds.Replace: contracts.replace,
    kinds.InClassDocstring: classes.in_docstring,
    kinds.Insert: blocks.insert,
    kinds.WrapInIf: blocks.wrap_in_if,
    kinds.Implement: blocks.implement,
    kinds.WrapInWith: blocks.wrap_in_with,
    kinds.WrapInTry: blocks.wrap_in_try,
    kinds.ParameterizeQuery: queries.parameterize,
    kinds.Remove: removals.remove,
    kinds.Ignore: ignores.ignore,
}


def edits_for(target: Target, changes: Sequence[Change]) -> list[Edit] | None:
    """Sorted edits to the file's text, or None if the code's layout allows no clean change."""
    try:
        shift = target.unit.start
        edits = [
            Edit(start + shift, end + shift, text)
            for change in changes
            for start, end, text in _WRITERS[type(change)](target, change)
        ]
        needs = [need for change in changes for need in getattr(change, "needs", ())]
        first = min((edit.start for edit in edits), default=shift)
        edits = imports.add_imports(target, needs, first) + edits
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


def edits_between(old: str, new: str) -> list[Edit]:
    """Edits for the lines that differ, so that marks and folds elsewhere survive."""
    before, after = (re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text) for text in (old, new))
    starts = list(accumulate(map(len, before), initial=0))
    steps = difflib.SequenceMatcher(None, before, after).get_opcodes()
    return [Edit(starts[a], starts[b], "".join(after[c:d])) for tag, a, b, c, d in steps if tag != "equal"]
