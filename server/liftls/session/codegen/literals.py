"""Literals as source text, and their types."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from contextlib import suppress

from liftls.types import terms
from liftls.types.terms import Type, Union

_LONGEST = 80
_NOT_LITERAL = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
_SCALARS = {bool: terms.BOOL, int: terms.INT, float: terms.FLOAT, str: terms.STR, bytes: terms.BYTES}


def rewritten(text: str) -> str | None:
    """A literal, written anew so that nothing else in the text gets into the tests."""
    with suppress(*_NOT_LITERAL):
        if len(text) <= _LONGEST:
            tree = ast.parse(text, mode="eval")
            ast.literal_eval(tree)
            return ast.unparse(tree)
    return None


def types_of(texts: Iterable[str]) -> Union:
    """The types of those texts that are literals."""
    values = []
    for text in texts:
        with suppress(*_NOT_LITERAL):
            values.append(ast.literal_eval(text))
    return _types(values)


def _types(values: Iterable[object]) -> Union:
    return terms.join_all((member,) for value in values if (member := _type(value)))


def _type(value: object) -> Type | None:
    """None for an empty container, which shows no type of items."""
    match value:
        case None:
            return terms.NONE
        case list() | set() if items := _types(value):
            return (terms.LIST if isinstance(value, list) else terms.SET).of(items)
        case tuple() if value and all(parts := [_types([item]) for item in value]):
            return terms.TUPLE.of(*parts)
        case dict() if (keys := _types(value)) and (items := _types(value.values())):
            return terms.DICT.of(keys, items)
    return _SCALARS.get(type(value))
