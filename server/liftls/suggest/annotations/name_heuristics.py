"""Types that names point to: those of docstrings, of the file's classes, and of typed code at large."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from liftls.db.queries import Database, FileFact, Query
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Word, definition, definitions_with, headings, keys, name_parts
from liftls.suggest.annotations.neighbours import nearest
from liftls.suggest.annotations.ranking import habits
from liftls.types import declared, terms, type_expressions
from liftls.types.guesses import Guess
from liftls.types.members import catalog_of
from liftls.types.printer import top_imports
from liftls.types.stubs import Library, module
from liftls.types.terms import Type, Union
from liftls.types.written import importable

_MOST_DEFINERS = 12
_MOST_NAMED = 6
_FAMILIAR = (
    terms.STR,
    terms.BYTES,
    terms.LIST.of((terms.ANY,)),
    terms.DICT.of((terms.STR,), (terms.ANY,)),
    terms.SET.of((terms.STR,)),
    Type("Path", "pathlib"),
)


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
    found = [key for key in nearest(db, (path, Word("defines", name), _MOST_DEFINERS)) if key.name == name]
    is_class = len(found) == 1 and symbols.is_class(db, symbols.Ref(name, found[0].path))
    return declared.own(name, found[0].path) if is_class else None


@Query
def classes_with(db: Database, wanted: tuple[str, tuple[str, ...], bool]) -> tuple[Type, ...]:
    """The classes that have all of some attributes. The flag says whether other files are searched."""
    path, attributes, is_wide = wanted
    options = list(_FAMILIAR)
    for name in attributes[:2]:
        word = Word("defines", name)
        for key in (
            nearest(db, (path, word, _MOST_DEFINERS)) if is_wide else definitions_with(db, (path, word))
        ):
            if (heading := headings(db, key)) and heading.owner:
                options.append(declared.own(heading.owner, key.path))
    options += [
        seen.symbol for seen in visible_types(db, path) if seen.is_for_typing and seen.symbol.kind == "class"
    ]
    find = catalog_of(db, path).find
    return tuple(cls for cls in dict.fromkeys(options) if all(find(cls, name) for name in attributes))


@Query
def named_like(db: Database, wanted: tuple[str, str]) -> tuple[tuple[str, Guess], ...]:
    """The types whose names resemble a variable's or function's, each with the source of its clue."""
    path, name = wanted
    parts = tuple(name_parts(name))
    found = {
        seen.symbol: how
        for seen in visible_types(db, path)
        if seen.symbol.kind != "form" and (how := _likeness(parts, seen.parts))
    }
    if "same" not in found.values() and (cls := class_named(db, path, "".join(map(str.capitalize, parts)))):
        found[cls] = "same"
    best = sorted(found.items(), key=lambda item: item[1] != "same")[:_MOST_NAMED]
    return tuple((f"named {how}", Guess((symbol,), 1, "made")) for symbol, how in best)


def _likeness(variable: tuple[str, ...], cls: tuple[str, ...]) -> str:
    """How the words of a variable's name resemble those of a type's, or `""`."""
    if not variable or not cls:
        return ""
    if "".join(variable) == "".join(cls):
        return "same"
    own, theirs = _singular(variable), _singular(cls)
    if own[-1] == theirs[-1]:
        shared = "ends" if own[-len(theirs) :] == theirs or theirs[-len(own) :] == own else "last"
        return shared if variable[-1] == cls[-1] else "plural"
    if own[0] in theirs and set(own) <= set(theirs):
        return "within"
    letters, short = iter(theirs[-1]), own[-1]
    is_short = (
        2 < len(short) < 5 and short[0] == theirs[-1][:1] and all(letter in letters for letter in short)
    )
    return "short" if is_short else ""


@lru_cache(maxsize=1024)
def _singular(parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.removesuffix("s") for part in parts)


@lru_cache(maxsize=4096)
def is_measure(name: str) -> bool:
    """Whether a name is that of a quantity which is seldom whole."""
    return not words("measures").isdisjoint(name_parts(name)[-1:])


@lru_cache(maxsize=4096)
def habitual(
    library: Library, function: str, parameter: str | None, position: int
) -> list[tuple[str, Guess]]:
    """The types that typed code has under such names, each with the source of its clue."""
    found = []
    for what, key in habit_keys(function, parameter, position):
        is_fraction = parameter and what in ("name", "last word") and is_measure(parameter)
        for text, share in habits(key) or ([("float", 0.8)] if is_fraction else []):
            if types := commonly(library, text):
                found.append((f"habit {what}", Guess(types, share, "guessed")))
    return found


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
    parts, side = name_parts(name), "parameter" if parameter else "result"
    yield "name", f"{side} {name}"
    if len(parts) > 1 or (parts and parts[0] != name and not name.startswith(("__", "*"))):
        yield "last word", f"{side} *_{parts[-1]}"
        yield "first word", f"{side} {parts[0]}_*"
    if parameter and function != "__init__":
        yield "position", f"{side} {position} of {function}"
