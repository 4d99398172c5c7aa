"""Read an annotation, be it the project's, a stub's or a docstring's."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable
from functools import lru_cache

from liftls.syntax.parser import host_dotted
from liftls.types import terms
from liftls.types.terms import ELLIPSIS, NONE, PARAMETERS, UNSEEN, Type, Union, union

# Gives what a dotted name stands for.
Resolve = Callable[[str], Type | None]

_LONGEST = 2000
_WRAPPERS = ("Annotated", "ClassVar", "Final", "Required", "NotRequired", "ReadOnly", "InitVar")
_IN_WORDS = {
    "string": "str", "integer": "int", "boolean": "bool", "dictionary": "dict", "strings": "str",
    "integers": "int", "ints": "int", "floats": "float", "strs": "str", "unicode": "str",
    "callable": "Callable", "iterable": "Iterable", "sequence": "Sequence", "mapping": "Mapping",
}  # fmt: skip


@lru_cache(maxsize=4096)
def parsed(text: str) -> ast.expr | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(f"({text}\n)", mode="eval").body if len(text) < _LONGEST else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def read(node: ast.expr | None, resolve: Resolve) -> Union:
    match node:
        case ast.Constant(value=None):
            return (NONE,)
        case ast.Constant(value=str(text)):
            return read(parsed(text), resolve)
        case ast.Constant() if node.value is ...:
            return (ELLIPSIS,)
        case ast.BinOp(op=ast.BitOr()):
            return union((*read(node.left, resolve), *read(node.right, resolve)))
        case ast.List():
            return (PARAMETERS.of(*(read(element, resolve) for element in node.elts)),)
        case ast.Subscript() if generic := _named(node.value, resolve):
            items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            return _applied(generic, items, resolve) if items else UNSEEN
    found = _named(node, resolve)
    if found and found.name == "MaybeNone":  # Typeshed's mark for a `None` that callers may ignore.
        return ()
    return (found,) if found and found.name not in _WRAPPERS else UNSEEN


def _named(node: ast.expr | None, resolve: Resolve) -> Type | None:
    found = resolve(name) if (name := host_dotted(node)) else None
    return found if found and found.kind not in ("module", "function", "value") else None


def _applied(generic: Type, items: list[ast.expr], resolve: Resolve) -> Union:
    if generic.name in _WRAPPERS:
        return read(items[0], resolve)
    if generic.kind == "form" and generic.name == "Literal":
        return union(member for item in items for member in _literal(item))
    args = [read(item, resolve) for item in items]
    match generic.name if generic.kind == "form" else "":
        case "Optional":
            return union((*args[0], NONE))
        case "Union":
            return union(member for arg in args for member in arg)
        case "TypeGuard" | "TypeIs":
            return (terms.BOOL,)
    return (generic.of(*args),)


def _literal(node: ast.expr) -> Union:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        return UNSEEN
    return (NONE if value is None else literal(value),)


def literal(value: object) -> Type:
    return Type(repr(value), type(value).__name__, (), "literal")


def documented(text: str) -> ast.expr | None:
    """A docstring's type, which may be in words: `list of str or None, optional`."""
    text = re.sub(r":[\w:]+:|[`~]", "", text)
    text = re.sub(r",?\s*\(?(?:\boptional\b(?!\[)|\bdefault\b.*)\)?$", "", text.strip(), flags=re.IGNORECASE)
    text = re.sub(r"\w+", lambda word: _IN_WORDS.get(word[0], word[0]), text)
    text = re.sub(r"\b(list|set|List|Iterable|Sequence)(?: of ([\w.]+)|\(([\w.]+)\))", r"\1[\2\3]", text)
    return parsed(re.sub(r",? or ", " | ", text))
