"""Types that names point to: those of docstrings, of the file's classes, and of typed code at large."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from liftls.db.queries import Database, FileFact, Query
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.index.nearby import with_word
from liftls.semantic.inputs import Word, definition, definitions_with, keys
from liftls.suggest.similar import name_parts
from liftls.types import declared, terms, type_expressions
from liftls.types.printer import top_imports
from liftls.types.stubs import Library, module
from liftls.types.terms import Type, Union
from liftls.types.written import importable


class Visible(NamedTuple):
    """A class or alias that a file has a name for."""

    name: str
    parts: tuple[str, ...]
    symbol: Type
    # Whether the file imports it, or defines the alias, and no statement reads it.
    is_for_typing: bool


@FileFact
def _type_names(db: Database, path: str) -> tuple[str, ...]:
    found = {one.name for one in top_imports(db, path)}
    for key in keys(db, path):
        found.update(definition(db, key).scope.bindings if key.name == "<module>" else [key.name])
    return tuple(sorted(one for one in found if one.isidentifier() and one.lstrip("_")[:1].isupper()))


@Query
def _is_read(db: Database, wanted: tuple[str, str]) -> bool:
    return any(key.name != "<module>" for key in definitions_with(db, (wanted[0], Word("reads", wanted[1]))))


@Query
def visible_types(db: Database, path: str) -> tuple[Visible, ...]:
    found = []
    for name in _type_names(db, path):
        symbol = declared.symbol(db, (path, name))
        if symbol and symbol.kind in ("class", "alias", "variable", "form"):
            is_borrowed = symbol.home != path or symbol.kind != "class"
            found.append(
                Visible(name, tuple(name_parts(name)), symbol, is_borrowed and not _is_read(db, (path, name)))
            )
    return tuple(found)


def class_named(db: Database, path: str, name: str) -> Type | None:
    """The project's class of that name, if there is just one near a file."""
    found = [key for key in with_word(db, (path, Word("defines", name))) if key.name == name]
    is_class = len(found) == 1 and symbols.is_class(db, symbols.Ref(name, found[0].path))
    return declared.own(name, found[0].path) if is_class else None


@Query
def named_like(db: Database, wanted: tuple[str, str]) -> tuple[tuple[Type, str], ...]:
    """The file's types whose names resemble a variable's or function's, each with how."""
    path, name = wanted
    words = name_parts(name)
    found = {
        one.symbol: how
        for one in visible_types(db, path)
        if one.symbol.kind != "form" and (how := _likeness(words, one.parts))
    }
    if "same" not in found.values() and (cls := class_named(db, path, "".join(map(str.capitalize, words)))):
        found[cls] = "same"
    return tuple(sorted(found.items(), key=lambda item: item[1] != "same"))


def _likeness(words: list[str], parts: tuple[str, ...]) -> str:
    """How a variable's name resembles a type's, or `""`."""
    own, theirs = ([one.removesuffix("s") for one in side] for side in (words, parts))
    if not own or not theirs:
        return ""
    if "".join(words) == "".join(parts):
        return "same"
    if own[-1] == theirs[-1]:
        shared = "ends" if own[-len(theirs) :] == theirs or theirs[-len(own) :] == own else "last"
        return shared if words[-1] == parts[-1] else "plural"
    if set(own) <= set(theirs):
        return "within"
    letters = iter(theirs[-1])
    short = own[-1]
    is_short = 2 < len(short) < 5 and short[0] == theirs[-1][:1] and all(one in letters for one in short)
    return "short" if is_short else ""


def in_words(ctx: FunctionContext, text: str) -> Union:
    """The type that a docstring gives. It may name what the file does not import."""

    def resolve(dotted: str) -> Type | None:
        last = dotted.rpartition(".")[2]
        return (
            declared.resolve(ctx.db, ctx.definition, dotted)
            or (class_named(ctx.db, ctx.key.path, last) if last[:1].isupper() else None)
            or _well_known(declared.library_of(ctx.db, ctx.key.path), dotted)
        )

    return _read(type_expressions.documented(text), resolve)


def commonly(library: Library, text: str) -> Union:
    """A type that is written with the builtins and the best-known names of the standard library."""
    key = ("commonly", text)
    if key not in library.answers:
        library.answers[key] = _read(type_expressions.parsed(text), partial(_well_known, library))
    found: Union = library.answers[key]
    return found


def _read(node: ast.expr | None, resolve: type_expressions.Resolve) -> Union:
    found = type_expressions.read(node, resolve)
    return () if terms.UNKNOWN in terms.parts(found) else found


def _well_known(library: Library, dotted: str) -> Type | None:
    home, _, name = dotted.rpartition(".")
    home = home or ("builtins" if library.exports("builtins", name) else importable().get(name, ""))
    return library.symbol(module(home), name) if library.file_of(home) else None


def habit_keys(function: str, parameter: str | None, position: int) -> Iterator[tuple[str, str]]:
    """The names under which the habits of typed code are looked up, each with what it stands for."""
    name = (parameter or function).lstrip("_") if parameter or not function.startswith("__") else function
    words, side = name_parts(name), "parameter" if parameter else "result"
    yield "name", f"{side} {name}"
    if len(words) > 1 or (words and words[0] != name and not name.startswith(("__", "*"))):
        yield "last word", f"{side} *_{words[-1]}"
        yield "first word", f"{side} {words[0]}_*"
    if parameter and function != "__init__":
        yield "position", f"{side} {position} of {function}"
