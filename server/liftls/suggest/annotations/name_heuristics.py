"""Types that names point to: those of docstrings, of the file's classes, and of typed code at large."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from liftls.db.queries import Database, FileFact, Query
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import MODULE, Word, definition, definitions_with, headings, keys, name_parts
from liftls.suggest.annotations.neighbours import nearest
from liftls.suggest.annotations.ranking import habits
from liftls.types import declared, terms, type_expressions
from liftls.types.guesses import Guess
from liftls.types.members import catalog_of
from liftls.types.printer import annotates_with, top_imports
from liftls.types.stubs import Library, module
from liftls.types.terms import Type, Union
from liftls.types.written import importable

_MOST_DEFINERS = 12
_MOST_NAMED = 6
# A class of another file is sought only for a name of so few words.
_MOST_WORDS = 2
_FAMILIAR = (
    terms.STR,
    terms.BYTES,
    terms.LIST.of((terms.ANY,)),
    terms.DICT.of((terms.STR,), (terms.ANY,)),
    terms.SET.of((terms.STR,)),
    Type("Path", "pathlib"),
)


class _Words(NamedTuple):
    """A name's words, the same without a plural `s`, and all of them run together."""

    parts: tuple[str, ...]
    singular: tuple[str, ...]
    whole: str


@lru_cache(maxsize=4096)
def _words_of(name: str) -> _Words:
    parts = name_parts(name)
    return _Words(parts, tuple(part.removesuffix("s") for part in parts), "".join(parts))


@FileFact
def _type_names(db: Database, path: str) -> dict[str, _Words]:
    """The names at a file's top level that look like those of types."""
    found = {imported.name for imported in top_imports(db, path)}
    for key in keys(db, path):
        found.update(definition(db, key).scope.bindings if key.name == MODULE else [key.name])
    names = (name for name in sorted(found) if name.isidentifier() and name.lstrip("_")[:1].isupper())
    return {name: spelled for name in names if (spelled := _words_of(name)).parts}


class FileTypes(NamedTuple):
    # Each alias that the file has a name for, under what it stands for apart from `None`.
    aliases: Mapping[Union, list[Type]]
    # The types that it imports, and the aliases that it defines, which no function or class reads.
    for_typing: tuple[Type, ...]
    # Whether it imports some such type and does not use it. Then its signatures hardly need another import.
    has_idle_imports: bool


@Query
def file_types(db: Database, path: str) -> FileTypes:
    catalog, imported = catalog_of(db, path), {imported.name for imported in top_imports(db, path)}
    aliases: dict[Union, list[Type]] = {}
    for_typing, has_idle_imports = [], False
    for name in _type_names(db, path):
        symbol = declared.symbol(db, (path, name))
        if not symbol or symbol.kind not in ("class", "alias", "variable", "form"):
            continue
        if symbol.kind == "alias":
            meaning = terms.without(catalog.expanded((symbol,)), terms.NONE, terms.UNKNOWN, terms.ANY)
            aliases.setdefault(meaning, []).append(symbol)
        is_borrowed = symbol.home != path or symbol.kind != "class"
        if is_borrowed and all(
            key.name == MODULE for key in definitions_with(db, (path, Word("reads", name)))
        ):
            for_typing.append(symbol)
            has_idle_imports |= name in imported and not annotates_with(db, (path, name))
    return FileTypes(aliases, tuple(for_typing), has_idle_imports)


def _class_named(db: Database, path: str, name: str) -> Type | None:
    """The project's class of that name, if there is just one near a file."""
    definers = nearest(db, path, Word("defines", name), _MOST_DEFINERS, f"def {name}")
    found = [key for key in definers if key.name == name]
    is_class = len(found) == 1 and symbols.is_class(db, symbols.Ref(name, found[0].path))
    return declared.own(name, found[0].path) if is_class else None


@Query
def classes_with(db: Database, wanted: tuple[str, tuple[str, ...], bool]) -> tuple[Type, ...]:
    """The classes that have all of some attributes. The flag says whether other files are searched."""
    path, attributes, is_wide = wanted
    options = list(_FAMILIAR)
    for name in attributes[:2]:
        word, spellings = Word("defines", name), (f"def {name}", f"{name} =") if is_wide else ()
        for key in nearest(db, path, word, _MOST_DEFINERS, *spellings):
            if (heading := headings(db, key)) and heading.owner:
                options.append(declared.own(heading.owner, key.path))
    if is_wide:
        options += [symbol for symbol in file_types(db, path).for_typing if symbol.kind == "class"]
    find = catalog_of(db, path).find
    return tuple(cls for cls in dict.fromkeys(options) if all(find(cls, name) for name in attributes))


def named_like(db: Database, path: str, name: str, is_wide: bool) -> list[tuple[str, Guess]]:
    """The types whose names resemble a variable's or a function's, each with the source of its clue."""
    found, parts = dict(_named_in_file(db, (path, name))), _words_of(name).parts
    is_sought = is_wide and 0 < len(parts) <= _MOST_WORDS and name[0] != "_" and "same" not in found.values()
    if is_sought and (cls := _class_named(db, path, "".join(map(str.capitalize, parts)))):
        found[cls] = "same"
    best = sorted(found.items(), key=lambda item: item[1] != "same")[:_MOST_NAMED]
    return [(f"named {how}", Guess((symbol,), 1, "made")) for symbol, how in best]


@Query
def _named_in_file(db: Database, wanted: tuple[str, str]) -> tuple[tuple[Type, str], ...]:
    path, own = wanted[0], _words_of(wanted[1])
    names = _type_names(db, path).items() if own.parts else ()
    return tuple(
        (symbol, how)
        for name, theirs in names
        if (how := _likeness(own, theirs))
        and (symbol := declared.symbol(db, (path, name)))
        and symbol.kind in ("class", "alias", "variable")
    )


def _likeness(variable: _Words, cls: _Words) -> str:
    """How a variable's name resembles a type's, or `""`."""
    if variable.whole == cls.whole:
        return "same"
    own, theirs = variable.singular, cls.singular
    short, last = own[-1], theirs[-1]
    if short == last:
        shared = "ends" if own[-len(theirs) :] == theirs or theirs[-len(own) :] == own else "last"
        return shared if variable.parts[-1] == cls.parts[-1] else "plural"
    if short in theirs and set(own) <= set(theirs):
        return "within"
    if not (2 < len(short) < 5 and short[0] == last[:1]):
        return ""
    letters = iter(last)
    return "short" if all(letter in letters for letter in short) else ""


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
            or (_class_named(ctx.db, ctx.key.path, last) if last[:1].isupper() else None)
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
