"""What the analyses are told about a file: its definitions, and who binds each name."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Literal, NamedTuple

from liftls.memo import Database, Input, Probe
from liftls.model import code
from liftls.model.choices import Choices
from liftls.model.clauses import Standing
from liftls.model.facts import Key, Lifted, Scope, ScopeKind
from liftls.model.imported import Placed, Reported
from liftls.model.plan import Directives
from liftls.model.security import Models
from liftls.model.settings import Settings
from liftls.syntax.split import Unit

MODULE = "<module>"
CLASS_BODY = "<body>"
_FEW_UNITS = 8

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


class Slot(NamedTuple):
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

    A function that has something to lend also has the words of its signature under that `Loan`.
    """

    use: Literal["reads", "defines", "takes", "annotates"] | Loan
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
    standings: Mapping[str, Standing] | None = None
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


definitions = Input[Key, Definition | None]("definitions", None)
members = Input[Slot, tuple[Member, ...]]("members", ())
keys = Input[str, tuple[Key, ...]]("keys", ())
# The definitions of a file that have a word.
sayers = Input[tuple[str, Word], tuple[Key, ...]]("sayers", ())
# The words in units that were skipped, wholly or in part: any of them may be a use that we cannot see.
unread_words = Input[str, frozenset[str]]("unread_words", frozenset())
standings = Input[tuple[str, str], Standing]("standings", Standing())
choices = Input[str, Choices | None]("choices", None)
test_data = Input[str, TestData]("test_data", TestData())
# Whether holes that the profile does not report will be shown, and so need their suggestions.
shows_checklist = Input[None, bool]("shows_checklist", True)
imported = Input[Key, tuple[Placed, ...]]("imported", ())
context = Input[str, FileContext]("context", FileContext(Settings(), False, frozenset()))
# Whether there is such a file, or with a final separator, such a folder.
exists = Probe[str, bool]("exists", False)
# Whether another file's definitions are in the database. Ask before reading any; asking fetches them.
is_loaded = Probe[str, bool]("is_loaded", False)
# The other files that take data from a client and may pass it to this one.
web_files_above = Probe[str, tuple[str, ...]]("web_files_above", ())
# For a file and a word: the nearest other files in whose text the word stands.
files_near = Probe[tuple[str, str], tuple[str, ...]]("files_near", ())


class Outline:
    """The inputs that one version of a file gives, and where each definition's unit starts."""

    def __init__(self, path: str, units: Sequence[tuple[Unit, Lifted]] = ()) -> None:
        self.path = path
        self.lifted = units
        self.definitions: dict[Key, Definition] = {}
        self.members: dict[Slot, tuple[Member, ...]] = {}
        self.units: dict[Key, Unit] = {}
        self._seen: Counter[tuple[str, str]] = Counter()
        # For each definition, the number of its unit.
        self._homes: list[int] = []
        for number, (unit, lifted) in enumerate(units):
            if lifted.scope:
                owner = ".".join([owner.name for owner in unit.owners])
                self._add(unit, lifted.scope, owner, None, owner or None)
                self._homes += [number] * (len(self.definitions) - len(self._homes))

    def followed_by(self, units: Sequence[tuple[Unit, Lifted]]) -> Outline:
        """The next version's. Most edits define and bind the same names, which saves working them out."""
        pairs = enumerate(zip(self.lifted, units, strict=False))
        changed = [n for n, ((a, old), (b, new)) in pairs if old is not new or a.owners != b.owners]
        if len(units) != len(self.lifted) or len(changed) > _FEW_UNITS:
            return Outline(self.path, units)
        after, names = copy(self), list(self.definitions)
        after.lifted, after.definitions = units, dict(self.definitions)
        for number in changed:
            old, new = Outline(self.path, [self.lifted[number]]), Outline(self.path, [units[number]])
            if old._shape() != new._shape():
                return Outline(self.path, units)
            for key, here in zip(
                names[bisect_left(self._homes, number) :], new.definitions.values(), strict=False
            ):
                after.definitions[key] = self.definitions[key]._replace(scope=here.scope)
        after.units = dict(zip(names, [units[number][0] for number in self._homes], strict=True))
        return after

    def _shape(self) -> object:
        return [(key, one.enclosing, one.owner) for key, one in self.definitions.items()], self.members

    def replace(self, old: Outline, db: Database) -> None:
        """Tell the database what differs from `old`."""
        if old.members is self.members:
            pairs = zip(old.definitions.values(), self.definitions.values(), strict=True)
            differing = {a.key for a, b in pairs if a is not b and a != b}
        else:
            differing = {key for key, _ in old.definitions.items() ^ self.definitions.items()}
            for slot, _ in old.members.items() ^ self.members.items():
                db.assign(members, slot, self.members.get(slot, ()))
            db.assign(keys, self.path, tuple(self.definitions))
        toggled: dict[Word, set[Key]] = {}
        for key in differing:
            db.assign(definitions, key, self.definitions.get(key))
            for word in _words(old.definitions.get(key)) ^ _words(self.definitions.get(key)):
                toggled.setdefault(word, set()).add(key)
        for word, changed in toggled.items():
            before = db.peek(sayers, (self.path, word))
            db.assign(sayers, (self.path, word), tuple(sorted(changed.symmetric_difference(before))))
        skipped = " ".join([unit.text for unit, lifted in self.lifted if lifted.problems])
        db.assign(unread_words, self.path, frozenset(re.findall(r"\w+", skipped)))

    def _add(
        self, unit: Unit, scope: Scope, namespace: str, enclosing: Key | None, owner: str | None
    ) -> None:
        node = scope.node
        name = node.name.id if node else CLASS_BODY if owner else MODULE
        key = self._key(f"{namespace}.{name}" if namespace else name, _variant(node))
        if node and not key.variant.startswith(("setter", "deleter")):
            self._member(
                namespace, name, "overload" if key.variant.startswith("overload") else "definition", key
            )
        if node:
            namespace = key.name
        if scope.kind is ScopeKind.CLASS:
            owner = key.name
        self.definitions[key] = Definition(key, scope, enclosing, owner)
        self.units[key] = unit
        if scope.kind is ScopeKind.FUNCTION:
            self._add_assignments(key, scope, owner)
            enclosing, owner = key, None
        else:
            for name, bindings in scope.bindings.items():
                if not all(
                    isinstance(one.node, code.FunctionDef | code.ClassDef | code.Loop) for one in bindings
                ):
                    self._member(namespace, name, "assignment", key)
        for inner in scope.nested:
            self._add(unit, inner, namespace, enclosing, owner)

    def _add_assignments(self, key: Key, scope: Scope, owner: str | None) -> None:
        for name in scope.outer_names:
            if name in scope.bindings and declares_global(scope, name):
                self._member("", name, "assignment", key)
        if owner and scope.params:
            prefix = f"{scope.params[0].name}."
            for name in scope.bindings:
                if name.startswith(prefix):
                    self._member(owner, name[len(prefix) :], "attribute", key)

    def _member(
        self,
        namespace: str,
        name: str,
        how: Literal["definition", "overload", "assignment", "attribute"],
        key: Key,
    ) -> None:
        slot = Slot(self.path, namespace, name)
        self.members[slot] = (*self.members.get(slot, ()), Member(how, key))

    def _key(self, name: str, variant: str) -> Key:
        self._seen[name, variant] = count = self._seen[name, variant] + 1
        return Key(self.path, name, variant if count == 1 else f"{variant}{count}")


def _words(here: Definition | None) -> set[Word]:
    if here is None:
        return set()
    scope = here.scope
    read = {node.name for node in scope.nodes if type(node) is code.Attr}
    read.update(name for name in scope.uses if not _is_variable(scope, name))
    if isinstance(scope.node, code.ClassDef):
        bases = (one.value for one in scope.node.bases)
        read.update(_last_name(one.value if isinstance(one, code.Index) else one) for one in bases)
    defined = [scope.node.name.id] if scope.node else []
    if here.owner and scope.kind is not ScopeKind.FUNCTION:
        defined += scope.bindings
    elif here.owner and scope.params:
        prefix = f"{scope.params[0].name}."
        defined += [name.removeprefix(prefix) for name in scope.bindings if name.startswith(prefix)]
    written = (getattr(scope.node, "returns", None), *(one.annotation for one in scope.params))
    signature = " ".join([scope.source[one.start : one.end] for one in written if one])
    return {
        *(Word("annotates", name) for name in re.findall(r"\w+|\|", signature)),
        *(Word("reads", name) for name in read),
        *(Word("defines", name) for name in defined),
        *(Word("takes", one.name) for one in scope.params if one.name != "self"),
        *(Word(loan, word) for loan in _loans(here) for word in signature_words(here)),
    }


def _loans(here: Definition) -> set[Loan]:
    scope = here.scope
    if scope.kind is not ScopeKind.FUNCTION:
        return set()
    found: set[Loan] = {one.role for one in scope.clauses if one.test and one.role != "invariant"}
    # The docstring of its class may speak for `__init__`.
    if here.key.name.endswith(".__init__") or (scope.docstring and scope.docstring.section("parameters")):
        found.add("description")
    return found


def signature_words(here: Definition) -> list[str]:
    """The names of a function and its parameters, and then their parts."""
    whole = [here.key.name.rpartition(".")[2], *(one.name for one in here.scope.params)]
    whole = [name for name in whole if name not in ("self", "cls", "__init__")]
    return list(dict.fromkeys([*whole, *(part for name in whole for part in name_parts(name))]))


def name_parts(name: str) -> list[str]:
    return [one.lower() for one in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _last_name(node: code.Expr) -> str:
    return (code.dotted(node) or "").rpartition(".")[2]


def _is_variable(scope: Scope, name: str) -> bool:
    bindings = scope.bindings.get(name)
    return bindings is not None and not isinstance(
        bindings[0].node, code.Alias | code.FunctionDef | code.ClassDef
    )


def declares_global(scope: Scope, name: str) -> bool:
    return any(
        type(node) is code.Keyword and node.word == "global" and name in node.names for node in scope.nodes
    )


def _variant(node: code.FunctionDef | code.ClassDef | None) -> str:
    for decorator in node.decorators if node else ():
        last = (code.dotted(decorator) or "").rpartition(".")[2]
        if last in ("overload", "setter", "deleter"):
            return last
    return ""


def definition(db: Database, key: Key) -> Definition:
    found = definitions(db, key)
    if found is None:
        raise LookupError(f"{key.label} is no longer defined")
    return found
