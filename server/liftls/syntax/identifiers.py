"""Identifiers as Python compares them."""

from __future__ import annotations

import unicodedata
from sys import intern


def canonical(name: str) -> str:
    """The NFKC form, in which a ligature equals its letters. Its length may differ from the spelling's."""
    return intern(name if name.isascii() else unicodedata.normalize("NFKC", name))
