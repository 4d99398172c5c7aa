"""Strings that escape whatever is joined to them."""

from __future__ import annotations

from liftls.analyses.taint.domain.values import Value
from liftls.models.library import words


def is_markup(value: Value) -> bool:
    """Whether it is a string that escapes whatever is joined to it."""
    return value.kind is not None and value.kind.name in words("markup-strings")
