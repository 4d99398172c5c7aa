"""A name for a hole that outlasts moved lines and reformatting. Baselines store it, so it is fixed."""

from __future__ import annotations

import re

from liftls.data.hole import Hole, digest
from liftls.source.lines import overwritten
from liftls.syntax.facts import Scope

_LAYOUT = re.compile(r"""\\[\r\n]|,\s*(?=[)\]}])|[\s'"]""")


def fingerprint(hole: Hole, scope: Scope) -> str:
    """Identical holes in one function share it."""
    key, start, end = hole.place
    comments = [(at - start, at - start + len(text), " ") for at, text in scope.comments if start <= at < end]
    code = _LAYOUT.sub("", overwritten(scope.source[start:end], comments))
    # The subjects of these holes are numbered in order, so a new hole would rename an old one.
    is_numbered = hole.rule.phase == "security" or hole.rule.names_subject
    return digest(hole.rule.code, key.name, "" if is_numbered else hole.subject, code)
