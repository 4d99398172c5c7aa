"""What the analyses are told about a file: its module index, its definitions and its context.

`keys`, `headings`, `members`, `imports` and `imported_names` are the module index. They cost nothing to read,
and an edit to a body seldom changes them. Reading a `Definition` lifts its unit, so ask `headings` whether a
key is a class, a function or a property, `imports` what an imported name stands for, and `text_of` for text.

Every input and probe has a plain value that compares by content.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from liftls.data.choices import Choices
from liftls.data.decisions import Decisions
from liftls.data.imported import Placed, Reported
from liftls.data.plan import Directives
from liftls.data.settings import Settings
from liftls.db.queries import Database, Input, Probe, Query
from liftls.models.schema import Models
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Scope, ScopeKind
from liftls.syntax.lowering import Lifted

MODULE = "<module>"
CLASS_BODY = "<body>"
MOST_FILES_SEARCHED = 12
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

Loan = Literal["description", "precondition", "postcondition"]


class Definition(NamedTuple):
    """A scope in its surroundings.

    `enclosing` is the nearest function around it. `owner` is the class that it is a method of, or
    whose body it is.
    """

    key: Key
    scope: Scope
    enclosing: Key | None
    owner: str | None


class Source(NamedTuple):
    """What a definition is lifted from: a whole `unit`, or else a `position` among the scopes in `parent`."""

    unit: Lifted | None
    parent: Key | None
    position: int
    enclosing: Key | None
    owner: str | None

    def definition(self, key: Key, look_up: Callable[[Key], Definition | None]) -> Definition | None:
        """None if libcst cannot read what CPython could."""
        scope = self.unit.scope if self.unit else None
        if self.parent and (outer := look_up(self.parent)) and self.position < len(outer.scope.nested):
            scope = outer.scope.nested[self.position]
        return Definition(key, scope, self.enclosing, self.owner) if scope else None


class Parameter(NamedTuple):
    name: str
    passing: nodes.Passing
    has_default: bool


class Heading(NamedTuple):
    """What is known of a definition without lifting it. `enclosing` and `owner` are as in `Definition`."""

    kind: ScopeKind
    enclosing: Key | None
    owner: str | None
    # The last name of each, whether it is called or not: `route` for `@app.route("/")`.
    decorators: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    is_async: bool
    # The dotted name of each base without its subscript, or "" for any other expression.
    bases: tuple[str, ...]


class Import(NamedTuple):
    """As in `nodes.Alias`: the dotted name that is bound, and the module that gets imported."""

    target: str
    module: str


class Symbol(NamedTuple):
    """A name in a namespace: the module's (`""`), a class's or a function's."""

    path: str
    namespace: str
    name: str


class Member(NamedTuple):
    """`key` is what a slot names, an overload of it, a scope that assigns it, or a method that sets it."""

    how: Literal["definition", "overload", "assignment", "attribute"]
    key: Key


class Word(NamedTuple):
    """A name that a definition reads, gives to itself or an attribute, takes, or annotates with.

    It *mentions* those that it uses as values, also in its header or in a string that only names them.
    It *reaches* those mentions that follow a dot or stand in a string, as another class's members must.
    It *imports* them, as it does a module, if they also stand in an import, but not if they follow `self.`.

    A function that has something to lend also has the words of its signature under that `Loan`.
    """

    use: Literal["reads", "mentions", "reaches", "imports", "defines", "takes", "annotates"] | Loan
    text: str


class TestData(NamedTuple):
    """A project's trace store and coverage data, each with something that changes when the file does."""

    traces: tuple[Path, object] | None = None
    coverage: tuple[Path, object] | None = None


class FileContext(NamedTuple):
    settings: Settings
    is_test: bool
    # The codes of the rules that the settings leave on for this file.
    enabled: frozenset[str]
    # By the function's label. The database has each under its own key, so that a change stays local.
    decisions: Mapping[str, Decisions] | None = None
    # The project's folder, within which imports are followed. None for code that is in no file.
    root: str | None = None
    # The user's own sources, sinks and sanitisers.
    models: Models | None = None
    # What other tools report in this file. The database has each under the definition that it is in.
    findings: tuple[Reported, ...] = ()
    # How many holes of each fingerprint the baseline accepts. No query reads it.
    accepted: Mapping[str, int] | None = None
    # What the project's sessions took and turned down. The database has it apart from the rest.
    choices: Choices | None = None
    # The database has this apart too, so that a test run disturbs only what reads it.
    test_data: TestData = TestData()
    # The layers and the dead code that the project's sessions have stated.
    directives: Directives | None = None


class Introspection(NamedTuple):
    """The words by which a project, outside its tests, looks into functions at run time."""

    anywhere: tuple[str, ...] = ()
    # Those of the files that get attributes by computed names.
    reflective: tuple[str, ...] = ()
    # Those of the reflective files that also load modules by computed names.
    discovering: tuple[str, ...] = ()


sources = Input[Key, Source | None]("sources", None)
headings = Input[Key, Heading | None]("headings", None)
members = Input[Symbol, tuple[Member, ...]]("members", ())
# The imports that bind a name, in order, if nothing else binds it. Star imports bind `*`.
imports = Input[Symbol, tuple[Import, ...]]("imports", ())
# Every module and dotted name that a file imports, also within its functions.
imported_names = Input[str, frozenset[str]]("imported_names", frozenset())
keys = Input[str, tuple[Key, ...]]("keys", ())
# For a file and a namespace, as in `Symbol`: the definitions directly in it.
keys_in = Input[tuple[str, str], tuple[Key, ...]]("keys_in", ())
# The words in units that were skipped, wholly or in part: any of them may be a use that we cannot see.
unread_words = Input[str, frozenset[str]]("unread_words", frozenset())
decisions = Input[tuple[str, str], Decisions]("decisions", Decisions())
choices = Input[str, Choices | None]("choices", None)
test_data = Input[str, TestData]("test_data", TestData())
# Whether holes that the profile does not report will be shown, and so need their suggestions.
shows_checklist = Input[None, bool]("shows_checklist", True)
imported = Input[Key, tuple[Placed, ...]]("imported", ())
context = Input[str, FileContext]("context", FileContext(Settings(), False, frozenset()))
# The definitions of a file that have a word.
definitions_with = Probe[tuple[str, Word], tuple[Key, ...]]("definitions_with", ())
# The definitions of a file whose units look into functions at run time, each with the words that say so.
introspecting = Probe[str, Mapping[Key, frozenset[str]]]("introspecting", {})
# Whether there is such a file, or with a final separator, such a folder.
exists = Probe[str, bool]("exists", False)
# For a project's root and a template's name: the files whose paths end so. And the text of such a file.
templates_named = Probe[tuple[str, str], tuple[str, ...]]("templates_named", ())
template_text = Probe[str, str]("template_text", "")
# Whether another file's definitions are in the database. Ask before reading any; asking fetches them.
is_loaded = Probe[str, bool]("is_loaded", False)
# For a file and a word: the nearest other files in whose text the word stands.
files_near = Probe[tuple[str, str], tuple[str, ...]]("files_near", ())
# For a file and an identifier as `index/identifiers.py` spells it: other files of the project that have
# it, importers first. One more than `MOST_FILES_SEARCHED` stands for all the rest.
files_with = Probe[tuple[str, str], tuple[str, ...]]("files_with", ())
# The same, but only the few nearest.
files_near_with = Probe[tuple[str, str], tuple[str, ...]]("files_near_with", ())
# The same without a bound, in order of their paths.
all_files_with = Probe[tuple[str, str], tuple[str, ...]]("all_files_with", ())
# For any of a project's files.
introspection = Probe[str, Introspection]("introspection", Introspection())

# Those that ask the disk, and so may change while no Python file does.
ON_DISK: tuple[Probe[Any, Any], ...] = (exists, templates_named, template_text)
# Those that have values only once the file that their key starts with is loaded.
ABOUT_A_FILE = (
    *(sources, headings, members, imports, imported_names, keys, keys_in, unread_words),
    *(decisions, choices, test_data, imported, context, definitions_with, introspecting),
)


@Query
def definitions(db: Database, key: Key) -> Definition | None:
    source = sources(db, key)
    return source.definition(key, partial(definitions, db)) if source else None


def text_of(db: Database, key: Key) -> str:
    """The same as a definition's `scope.source`, without lifting it. Empty if there is none."""
    source = sources(db, key)
    while source and source.parent:
        source = sources(db, source.parent)
    return source.unit.text if source and source.unit else ""


def defined_names(db: Database, path: str, namespace: str) -> list[str]:
    """The names of the functions and classes in a namespace."""
    names = (key.name.rpartition(".")[2] for key in keys_in(db, (path, namespace)))
    return [name for name in names if name.isidentifier()]


def keys_below(db: Database, path: str, namespace: str) -> Iterator[Key]:
    """The definitions in a class or a function, at any depth."""
    inside = keys_in(db, (path, namespace))
    yield from inside
    for name in dict.fromkeys(key.name for key in inside):
        yield from keys_below(db, path, name)


def signature_words(here: Definition) -> list[str]:
    return words_of_signature(here.key, [param.name for param in here.scope.params])


def words_of_signature(key: Key, parameters: Iterable[str]) -> list[str]:
    """The names of a function and its parameters, and then their parts."""
    whole = [
        name for name in (key.name.rpartition(".")[2], *parameters) if name not in ("self", "cls", "__init__")
    ]
    return list(dict.fromkeys([*whole, *(part for name in whole for part in name_parts(name))]))


@lru_cache(maxsize=8192)
def name_parts(name: str) -> tuple[str, ...]:
    return tuple([part.lower() for part in _NAME_PART.findall(name)])


def declares_global(scope: Scope, name: str) -> bool:
    return any(
        type(node) is nodes.Keyword and node.word == "global" and name in node.names for node in scope.nodes
    )


def all_named(db: Database, path: str, name: str) -> Iterator[Definition]:
    """The runs of statements that make up a module or a class body. No other definition is read."""
    variants = chain([""], map(str, count(2)))
    while found := definitions(db, Key(path, name, next(variants))):
        yield found


def definition(db: Database, key: Key) -> Definition:
    found = definitions(db, key)
    if found is None:
        raise LookupError(f"{key.label} is no longer defined")
    return found
