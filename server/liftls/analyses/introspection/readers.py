"""What may read a function's docstring or annotations while the program runs.

Code must first get hold of the function: as a decorator, because the function escapes, or by reflection
on its class or module. If it can, there is a *possible* reader. The reader is *known* if the project
also has something that reads them, or if the function goes to a library that nothing is known about.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from liftls.analyses.introspection.escapes import (
    EscapeSite,
    EscapeSites,
    escapes,
    given_to,
    importers,
    instance_escapes,
)
from liftls.db.queries import Database, Query, Transient
from liftls.models.library import words
from liftls.semantic import classes, modules, stdlib, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.index.identifiers import REVEALING
from liftls.semantic.inputs import (
    context,
    definitions,
    exists,
    headings,
    introspecting,
    introspection,
    text_of,
)
from liftls.semantic.references import is_part_of
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

Part = Literal["annotation", "docstring"]

# Whoever is given a class or an instance to call reads one of these.
_CALLED = ("__init__", "__new__", "__call__")
_INERT_ON_CLASSES = ("dataclass", "total_ordering", "unique", "runtime_checkable", "ABCMeta")


class Reader(NamedTuple):
    # What it is, as the subject of a sentence.
    name: str
    is_known: bool = False
    # Whether it takes a docstring for a grammar.
    parses: bool = False


@Transient
def reader_of(db: Database, wanted: tuple[Key, Part]) -> Reader | None:
    return _surest(_Search(db, wanted[0].path, wanted[1]).readers(FunctionContext(db, wanted[0])))


@Query
def _reader_of_methods(db: Database, wanted: tuple[Key, Part, str]) -> Reader | None:
    """For a class, and one of `_CALLED` or "" for any other method."""
    cls, part, method = wanted
    return _surest(_Search(db, cls.path, part).through_class(cls, method))


def _surest(readers: Iterable[Reader]) -> Reader | None:
    """A known reader if there is one, or else a possible one."""
    possible = None
    for reader in readers:
        if reader.is_known:
            return reader
        possible = possible or reader
    return possible


@Query
def _introspection_in(db: Database, path: str) -> frozenset[str]:
    return frozenset().union(*introspecting(db, path).values())


def _introspection_within(db: Database, outer: Key) -> frozenset[str]:
    pairs = introspecting(db, outer.path).items()
    return frozenset().union(*(found for key, found in pairs if is_part_of(key, outer)))


def _named(word: str) -> str:
    return f"`{word.removeprefix('import ').removesuffix('(')}`"


class _Search:
    def __init__(self, db: Database, path: str, part: Part) -> None:
        self._db, self._part = db, part
        self._project = introspection(db, path)
        self._own = _introspection_in(db, path)
        self._scanners = words(f"{part}-scanners")
        self._readers = self._searchers = words(f"{part}-readers")
        if part == "docstring":
            # A file that imports `click` seldom uses it on all that it looks up, and only help would change.
            self._searchers = frozenset(word for word in self._readers if not word.startswith("import "))

    def readers(self, ctx: FunctionContext) -> Iterator[Reader]:
        here = ctx.definition
        yield from self._scanning(self._own)
        if self._part == "annotation":
            yield from self._known(self._project.anywhere, words("annotation-hooks"))
        for decorator in ctx.function.decorators:
            yield from self._of_decorator(ctx, decorator)
        # To name a property is to call it.
        if not symbols.has_decorator(here, "property", "cached_property", "setter", "deleter"):
            yield from self._of_escapes(escapes(self._db, ctx.key), "it", is_direct=True)
        elif self._readers.intersection(REVEALING, {*self._project.anywhere, *self._own}):
            revealed = tuple(site for site in escapes(self._db, ctx.key).found if site.receiver in REVEALING)
            yield from self._of_escapes(EscapeSites(revealed, True), "it", is_direct=True)
        if here.owner:
            method = ctx.function.name.id if ctx.function.name.id in _CALLED else ""
            if reader := _reader_of_methods(self._db, (Key(ctx.key.path, here.owner), self._part, method)):
                yield reader
        elif not here.enclosing:
            yield from self._through_module(ctx.key)

    def _known(self, present: Iterable[str], readers: Collection[str]) -> Iterator[Reader]:
        found = [word for word in present if word in readers]
        # A library says more to the user than `__doc__` does.
        if best := min(found, key=lambda word: (not word.startswith("import "), word), default=None):
            yield Reader(
                _named(best) if best.startswith("import ") else f"Code that uses {_named(best)}", True
            )

    def _scanning(self, present: frozenset[str]) -> Iterator[Reader]:
        """A library that looks through what a file defines."""
        grammars = present & self._scanners & words("grammar-readers")
        for reader in self._known(grammars or present, self._scanners):
            yield reader._replace(parses=bool(grammars))

    def _reflecting(self, path: str, readers: Collection[str] = ()) -> Iterator[Reader]:
        """Code in a file that gets attributes by computed names, and reads what it gets."""
        present = _introspection_in(self._db, path)
        yield from self._known(present, self._scanners)
        if present & words("member-reflection"):
            yield from self._known(present, readers or self._searchers)

    def _possible(self, present: Collection[str]) -> Iterator[Reader]:
        weak = words("signature-readers") if self._part == "annotation" else frozenset()
        if not (self._readers | weak).isdisjoint(present):
            yield Reader("Code that looks functions up by name")

    def _of_decorator(self, ctx: FunctionContext, decorator: nodes.Expr) -> Iterator[Reader]:
        name, escape = symbols.decorator_name(decorator), given_to(ctx, decorator)
        is_accessor = name in ("setter", "getter", "deleter")
        is_standard = stdlib.is_standard(escape.receiver) or escape.library == "typing_extensions"
        if name in words("inert-decorators") and (is_standard or is_accessor):
            return
        if self._part == "docstring" and name in words("help-decorators"):
            yield Reader(f"`@{name}`", True)
        if not isinstance(decorator, nodes.Call):
            yield from self._dispatching(escape)
        yield from self._of_escape(escape, is_direct=True)
        yield Reader(f"`@{name or '...'}`")

    def _dispatching(self, escape: EscapeSite) -> Iterator[Reader]:
        """`singledispatch` takes a function's type from its first annotation."""
        is_registered = (
            escape.receiver.rpartition(".")[2] == "register" and escape.receiver != "atexit.register"
        )
        if self._part == "annotation" and is_registered:
            yield Reader("`register`", True)

    def _of_escapes(self, found: EscapeSites, what: str, is_direct: bool) -> Iterator[Reader]:
        """Unless `is_direct`, it is the function's class or module that escapes."""
        for escape in found.found:
            if escape.is_annotation:
                yield from self._known(
                    _introspection_in(self._db, escape.path) if is_direct else (), self._readers
                )
                continue
            yield from self._dispatching(escape) if is_direct else ()
            yield from self._of_escape(escape, is_direct)
            yield Reader(f"Code to which `{os.path.basename(escape.path)}` hands {what}")
        if not found.is_complete:
            yield Reader("Code in one of the many files that have its name")

    def _of_escape(self, escape: EscapeSite, is_direct: bool) -> Iterator[Reader]:
        """Only known readers."""
        db, callee = self._db, escape.callee
        if is_direct:
            if self._part == "annotation" and escape.receiver == "inspect.signature":
                yield Reader("`inspect.signature`", True)
            yield from self._known(_introspection_in(db, escape.path), self._readers)
            yield from self._known(_introspection_within(db, callee) if callee else (), self._readers)
        else:
            yield from self._reflecting(escape.path, self._readers)
            yield from self._reflecting(callee.path) if callee else ()
        # What a test is handed stays there.
        if not (escape.is_near or context(db, escape.path).is_test):
            far = self._project.anywhere if is_direct else self._project.reflective
            readers = self._readers if is_direct else self._searchers
            yield from self._known(far, readers - words("annotation-relays"))
        yield from self._unknown_library(escape)

    def _unknown_library(self, escape: EscapeSite) -> Iterator[Reader]:
        if escape.library and escape.library not in words("indifferent-libraries"):
            yield Reader(f"`{escape.library}`", True)

    def through_class(self, cls: Key, method: str) -> Iterator[Reader]:
        yield from self._of_class(cls, method)
        for subclass in classes.subclasses(self._db, Ref(cls.name, cls.path)):  # It has the method too.
            yield from self._of_class(Key(subclass.path or "", subclass.name), method)
        module = self._of_escapes(escapes(self._db, Key(cls.path, "")), "its module", is_direct=False)
        yield from (reader for reader in module if reader.is_known)
        yield from self._discovering()
        yield from self._possible(self._project.reflective)
        if self._own & words("member-reflection"):
            yield from self._possible(self._project.anywhere)

    def _of_class(self, cls: Key, method: str) -> Iterator[Reader]:
        db, is_called = self._db, bool(method)
        for ancestor in symbols.mro_wide(db, Ref(cls.name, cls.path)):
            if ancestor.path:
                yield from self._scanning(_introspection_in(db, ancestor.path))
                yield from self._reflecting(ancestor.path)
                yield from self._of_class_header(Key(ancestor.path, ancestor.name), is_called)
            elif not stdlib.is_standard(ancestor.name):
                yield Reader("Its base class")
        yield from self._of_escapes(escapes(db, cls), "its class", is_called)
        instances = instance_escapes(db, cls)
        for escape in instances.found:
            yield from self._reflecting(escape.path)
            if method == "__call__" and escape.receiver:
                yield from self._of_escape(escape, is_direct=True)
            elif escape.receiver:
                yield from self._of_escape(escape._replace(library=""), is_direct=False)
            for reader in self._unknown_library(escape):
                yield reader._replace(is_known=False)
        if not instances.is_complete:
            yield Reader("Code in one of the many files that use its class")

    def _of_class_header(self, cls: Key, is_called: bool) -> Iterator[Reader]:
        """Its decorators and its metaclass."""
        heading = headings(self._db, cls)
        is_wrapped = heading and (heading.decorators or "metaclass" in text_of(self._db, cls))
        found = definitions(self._db, cls) if is_wrapped else None
        node = found.scope.node if found else None
        if not isinstance(node, nodes.ClassDef):
            return
        for wrapper in (*node.decorators, *(arg.value for arg in node.bases if arg.keyword == "metaclass")):
            name = symbols.decorator_name(wrapper)
            if name not in _INERT_ON_CLASSES and name not in words("inert-decorators"):
                escape = given_to(FunctionContext(self._db, cls), wrapper)
                if escape.callee:  # A metaclass is handed the methods, and need not look them up.
                    yield from self._known(_introspection_within(self._db, escape.callee), self._readers)
                yield from self._of_escape(escape, is_called)
                yield Reader(f"`{name or '...'}`, which gets its class,")

    def _through_module(self, function: Key) -> Iterator[Reader]:
        yield from self._of_globals(function.path)
        present = frozenset(self._project.anywhere)
        can_search = present & (words("global-reflection") | words("member-reflection"))
        if present & self._scanners or (can_search and present & self._readers):
            for path in importers(self._db, function):
                if self._part == "docstring":
                    yield from self._scanning(_introspection_in(self._db, path) & words("grammar-readers"))
                yield from (reader for reader in self._of_globals(path) if reader.is_known)
        yield from self._discovering()
        yield from self._possible(self._project.discovering)

    def _discovering(self) -> Iterator[Reader]:
        """A loader of plugins, which may get hold of anything."""
        return self._known(self._project.discovering, self._searchers - words("annotation-relays"))

    def _of_globals(self, path: str) -> Iterator[Reader]:
        present = _introspection_in(self._db, path)
        if present & words("global-reflection"):
            yield from self._known(present, self._readers)
            yield from self._known(self._project.reflective, self._searchers - words("annotation-relays"))
            yield Reader("Code that looks through its module")
        # A package may have taken its modules' names into its own.
        while exists(self._db, path):
            yield from self._of_escapes(escapes(self._db, Key(path, "")), "its module", is_direct=False)
            folder = os.path.dirname(path.removesuffix(os.sep + modules.PACKAGE))
            path = os.path.join(folder, modules.PACKAGE)
            if folder == os.path.dirname(folder):
                break
