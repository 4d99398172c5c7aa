"""Strings that escape whatever is joined to them."""

from __future__ import annotations

from liftls.analyses.taint.domain.values import Value
from liftls.db.queries import Database
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.symbols import Ref


def is_markup(value: Value) -> bool:
    """Whether it is a string that escapes whatever is joined to it."""
    return value.kind is not None and value.kind.name in words("markup-strings")


def renders_itself(db: Database, cls: Ref | None) -> bool:
    """Whether it is a class of the project with `__html__`, which promises to escape what it holds."""
    return bool(cls and cls.path and symbols.is_class(db, cls) and symbols.home_of(db, (cls, "__html__")))
