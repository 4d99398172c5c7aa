"""Follow the imports and the names of files that were read apart."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from liftls.semantic import inputs, modules, symbols
from liftls.semantic.inputs import FileContext, Symbol
from liftls.semantic.modules import PACKAGE
from liftls.semantic.star_imports import star_imports
from liftls.semantic.symbols import CALL, AccessPath, Ref
from liftls.survey.model import Import
from liftls.survey.reading.answers import Answers
from liftls.survey.reading.files import Reading, Wanted
from liftls.syntax.facts import Key


class Followed(NamedTuple):
    """The symbols on a chain's way, and where it ends."""

    keys: tuple[Key, ...]
    end: Ref | None


class Linker:
    def __init__(self, readings: Mapping[str, Reading], context: Callable[[str], FileContext]) -> None:
        self._readings, self._context = readings, context
        self.top_of, self.name_of = cache(self._top_of), cache(self._name_of)
        self.module = cache(self._module)
        self._submodule = cache(lambda path, name: modules.submodule(self._db, path, name))
        self._followed: dict[AccessPath, Followed] = {}
        self._exists: dict[str, bool] = dict.fromkeys(readings, True)
        self._db = Answers(
            {
                inputs.context: context,
                inputs.exists: self._is_there,
                inputs.is_loaded: readings.__contains__,
                inputs.members: lambda slot: self._of(slot.path).members.get(slot, ()),
                symbols.slot_chain: lambda slot: self._of(slot.path).chains.get(slot),
                symbols.class_bases: lambda key: self._of(key.path).bases.get(key),
                star_imports: lambda path: self._of(path).stars,
                modules.imported: self._imported,
            }
        )
        self._starts: dict[tuple[str, str], tuple[str, tuple[str, ...]] | None] = {}
        # The outermost packages, and the modules in none, by name.
        self._tops: dict[str, list[str]] = {}
        for top in sorted({self.top_of(path) for path in readings}):
            self._tops.setdefault(self.name_of(top), []).append(top)

    def _of(self, path: str) -> Reading:
        return self._readings.get(path) or _NOTHING

    def _is_there(self, path: str) -> bool:
        if path not in self._exists:
            self._exists[path] = os.path.exists(path)
        return self._exists[path]

    def _top_of(self, path: str) -> str:
        """The `__init__.py` of a file's outermost package, or the file if it is in none."""
        root, folder = self._context(path).root or "", os.path.dirname(path)
        # A folder within a package needs no `__init__.py`.
        while not self._is_there(os.path.join(folder, PACKAGE)):
            if not folder.startswith(root + os.sep) or folder == os.path.dirname(folder):
                return path
            folder = os.path.dirname(folder)
        return os.path.join(modules.top_package(self._db, os.path.join(folder, PACKAGE)) or folder, PACKAGE)

    def _name_of(self, path: str) -> str:
        top = self.top_of(path)
        base = os.path.dirname(os.path.dirname(top) if os.path.basename(top) == PACKAGE else top)
        inside = path[len(base) :].strip(os.sep).removesuffix(".py").removesuffix(f"{os.sep}__init__")
        return inside.replace(os.sep, ".")

    def _imported(self, wanted: tuple[str, str]) -> tuple[str, tuple[str, ...]] | None:
        if wanted not in self._starts:
            self._starts[wanted] = self._nearest(*wanted)
        return self._starts[wanted]

    def _nearest(self, path: str, target: str) -> tuple[str, tuple[str, ...]] | None:
        """In `from a.b import c`, `b` is the module even if `a` has bound that name to something else."""
        module, _, name = target.rpartition(".")
        if module.strip(".") and (found := self.module(path, module)) and self._is_there(found):
            return found, (name,)
        start = self._start_of(path, target)
        while start and start[1][1:] and (inner := self._submodule(start[0], start[1][0])):
            start = inner, start[1][1:]
        return start

    def _start_of(self, path: str, target: str) -> tuple[str, tuple[str, ...]] | None:
        """A survey knows all the files, so it finds a package in any folder, and whatever it is called."""
        found = modules.imported.compute(self._db, (path, target))
        head, *steps = target.split(".")
        if not head or (head in sys.stdlib_module_names and head != self.name_of(path).partition(".")[0]):
            return found
        # Within a package, `import redis` does not mean its own `redis.py`, unless the file is run as it is.
        is_run = self._context(path).is_test or self._of(path).is_script
        if found and (is_run or "." not in self.name_of(found[0])):
            return found
        tops = [one for one in self._tops.get(head, ()) if one.endswith(PACKAGE) or (is_run and one != path)]
        nearest = max(tops, key=lambda one: len(os.path.commonpath([one, path])), default=None)
        return (nearest, tuple(steps)) if nearest else None

    def imports(self, path: str) -> tuple[Import, ...]:
        """The names that one statement takes from one module come as one import."""
        found: dict[tuple[str, int], Import] = {}
        for wanted in self._readings[path].wanted:
            new = self._import(path, wanted)
            old = found.get(at := (new.module, new.line))
            found[at] = old._replace(names=old.names + new.names) if old else new
        return tuple(found.values())

    def _import(self, path: str, wanted: Wanted) -> Import:
        taken = (wanted.name,) if wanted.name else ()
        target = self.module(path, wanted.target) if taken and wanted.name != "*" else None
        if target:
            taken = ()
        else:
            target = self.module(path, wanted.module)
        module = self.name_of(target) if target else wanted.module
        known = target if target in self._readings else None
        return Import(module, known, taken, wanted.kind, wanted.line, wanted.place)

    def _module(self, path: str, dotted: str) -> str | None:
        """The file of the module that a whole dotted name means."""
        found, steps = self._imported((path, dotted)) or (None, ())
        for step in steps:
            found = found and self._submodule(found, step)
        return found

    def follow(self, chain: AccessPath) -> Followed:
        if chain not in self._followed:
            self._followed[chain] = self._follow(chain)
        return self._followed[chain]

    def _follow(self, chain: AccessPath) -> Followed:
        db, (path, namespace, name), steps = self._db, chain.head, chain.steps
        ref: Ref | None
        if chain.root == "import":
            start = self._imported((path, name))
            ref, steps = (Ref("", start[0]), (*start[1], *steps)) if start else (None, ())
        elif chain.root == "slot" and not namespace:
            ref, steps = Ref("", path), (name, *steps)
        elif chain.root == "super":
            ref = next(iter(symbols.mro_wide(db, Ref(name, path))[1:]), None)
        else:
            ref = symbols.follow_wide(db, chain._replace(steps=()))
        keys: list[Key] = []
        for step in steps:
            if not (ref and ref.path):
                return Followed(tuple(keys), None)
            if step != CALL:
                keys += self._symbols(Symbol(ref.path, "", step) if not ref.name else None)
                keys += self._symbols(symbols.home_of(db, (ref, step)))
            ref = symbols.attribute_of(db, (ref, step))
        return Followed(tuple(dict.fromkeys(keys)), ref)

    def _symbols(self, slot: Symbol | None) -> Iterator[Key]:
        if slot and (symbol := self._of(slot.path).symbols.get(".".join(filter(None, slot[1:])))):
            yield symbol.key

    def references(self, path: str, line_of: Callable[[int], int]) -> Iterator[tuple[Key, Key, int]]:
        """Importing a name is a reference to it, since removing it would break the import."""
        reading = self._readings[path]
        for wanted in reading.wanted:
            for key in self.follow(AccessPath("import", Symbol(path, "", wanted.target))).keys:
                yield Key(path, wanted.user), key, wanted.line
        for name, uses in reading.uses.items():
            for chain, offset in uses.chains.items():
                for key in self.follow(chain).keys:
                    yield Key(path, name), key, line_of(offset)

    def is_from_library(self, chain: AccessPath) -> bool:
        """Whether it is a library's own function or class, and not an object that the project has made."""
        ref = symbols.follow_wide(self._db, chain)
        return ref is not None and ref.path is None and CALL not in ref.name

    def ancestors(self, cls: Key) -> tuple[Key | str, ...]:
        mro = symbols.mro_wide(self._db, Ref(cls.name, cls.path))[1:]
        return tuple(
            Key(ancestor.path, ancestor.name) if ancestor.path else ancestor.name for ancestor in mro
        )


_NOTHING = Reading("")
