"""Which surveyed files and definitions an import or an access path leads to.

`semantic` does the resolving. It takes a package for a library if that has a library's name or is off the
importer's search path, whereas a survey knows all its packages and goes on into them.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from liftls.db.queries import Database
from liftls.semantic import inputs, modules, symbols
from liftls.semantic.modules import PACKAGE
from liftls.semantic.mro import calculate_mro
from liftls.semantic.symbols import CALL, AccessPath, Ref
from liftls.syntax.facts import Key

_STEP = re.compile(r"\(\)|[^.(]+")


class Link(NamedTuple):
    """The variables and definitions that an access path passes, and where it ends."""

    keys: tuple[Key, ...]
    end: Ref | None


class Packages:
    """The dotted names and the top-level packages of the surveyed files, each given with its project root."""

    def __init__(self, roots: Mapping[str, str | None]) -> None:
        # The `__init__.py` of each file's top-level package, or the file itself if it is in none.
        self.top_of: dict[str, str] = {}
        self.name_of: dict[str, str] = {}
        exists = cache(os.path.exists)
        for path, root in roots.items():
            folder, name = modules.locate(path, root, exists)
            top = os.path.join(folder, name.partition(".")[0], PACKAGE)
            self.top_of[path], self.name_of[path] = (
                (top, name) if exists(top) else (path, modules.last_name(path))
            )
        self._tops_by_name: dict[str, list[str]] = {}
        for top in sorted(set(self.top_of.values())):
            self._tops_by_name.setdefault(modules.last_name(top), []).append(top)

    def nearest(self, importer: str, name: str, is_script: bool) -> str | None:
        """The top-level package of a name. A script may also import a module that is in no package."""
        if name in sys.stdlib_module_names and name != self.name_of[importer].partition(".")[0]:
            return None
        tops = self._tops_by_name.get(name, ())
        tops = [top for top in tops if top.endswith(PACKAGE) or (is_script and top != importer)]
        return max(tops, key=lambda top: len(os.path.commonpath([top, importer])), default=None)


class PackageLinker:
    """Resolves on behalf of one surveyed file. `is_script` says that it is run, not only imported."""

    def __init__(self, db: Database, packages: Packages, path: str, is_script: bool = False) -> None:
        self._db, self._packages, self._path, self._is_script = db, packages, path, is_script
        self._resolved: dict[AccessPath, Link] = {}

    def module(self, dotted: str) -> str | None:
        """The file of the module that a whole dotted name means."""
        file, steps = self._imported(dotted) or (None, ())
        for step in steps:
            file = file and modules.submodule(self._db, file, step)
        return file

    def module_name(self, file: str) -> str:
        root = inputs.context(self._db, self._path).root
        return self._packages.name_of.get(file) or modules.locate(file, root).name

    def resolve_import(self, dotted: str) -> Link:
        """Resolve an import. In `from a.b import c`, `b` is the module even if `a` has rebound that name."""
        module, _, name = dotted.rpartition(".")
        if module.strip(".") and (file := self.module(module)):
            return self._walk(Ref("", file), (name,))
        file, steps = self._imported(dotted) or (None, ())
        return self._walk(Ref("", file), steps) if file else Link((), None)

    def resolve_global(self, *steps: str) -> Link:
        return self._walk(Ref("", self._path), steps)

    def resolve(self, path: AccessPath) -> Link:
        if path not in self._resolved:
            self._resolved[path] = self._resolve(path)
        return self._resolved[path]

    def ancestors(self, cls: Ref) -> tuple[Key | str, ...]:
        """The rest of a class's MRO: keys in the project, and dotted names elsewhere."""

        def bases_of(ref: Ref) -> list[Ref]:
            return [self._enter(base).end or base for base in symbols.bases_of(self._db, ref)]

        return tuple(
            Key(ref.path, ref.name) if ref.path else ref.name for ref in calculate_mro(cls, bases_of)[1:]
        )

    def _resolve(self, path: AccessPath) -> Link:
        file, namespace, name = path.head
        if path.root == "import":
            keys, start = self.resolve_import(name)
            rest = self._walk(start, path.steps)
            return Link(keys + rest.keys, rest.end)
        if path.root == "slot" and not namespace:
            return self._walk(Ref("", file), (name, *path.steps))
        if path.root == "super":
            base = next(iter(symbols.bases_of(self._db, Ref(name, file))), None)
            return self._walk(self._enter(base).end, path.steps)
        return self._walk(self._enter(symbols.follow_wide(self._db, path._replace(steps=()))).end, path.steps)

    def _imported(self, dotted: str) -> tuple[str, tuple[str, ...]] | None:
        found = modules.imported(self._db, (self._path, dotted))
        head, *steps = dotted.split(".")
        # Within a package, `import redis` does not mean its own `redis.py`, unless the file is a script.
        if not head or (found and (self._is_script or "." not in self.module_name(found[0]))):
            return found
        top = self._packages.nearest(self._path, head, self._is_script)
        return (top, tuple(steps)) if top else None

    def _walk(self, ref: Ref | None, steps: Sequence[str], entered: tuple[Ref, ...] = ()) -> Link:
        keys: dict[Key, None] = {}
        for step in steps:
            if not (ref and ref.path):
                return Link(tuple(keys), None)
            if step != CALL:
                if not ref.name:
                    keys[Key(ref.path, step)] = None
                if home := symbols.home_of(self._db, (ref, step)):
                    keys[Key(home.path, ".".join(filter(None, home[1:])))] = None
            further, ref = self._enter(symbols.attribute_of(self._db, (ref, step)), entered)
            keys |= dict.fromkeys(further)
        return Link(tuple(keys), ref)

    def _enter(self, ref: Ref | None, entered: tuple[Ref, ...] = ()) -> Link:
        """Follow a library's name if its package is surveyed. `entered` are those being followed already."""
        if not ref or ref.path or ref in entered:
            return Link((), ref)
        head, *steps = _STEP.findall(ref.name) or [""]
        if not (top := self._packages.nearest(self._path, head, False)):
            return Link((), ref)
        # Only the last step is what the code names; the others are how it was found.
        holder = self._walk(Ref("", top), steps[:-1], (*entered, ref)).end
        return self._walk(holder, steps[-1:], (*entered, ref))
