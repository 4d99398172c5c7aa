"""The names in a file of generated tests: its imports, its helpers, and the variables of its functions."""

from __future__ import annotations

import builtins
import keyword
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from liftls.db.queries import Database
from liftls.models.library import words
from liftls.semantic import modules, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, exists, is_loaded, members
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression

_LIBRARIES = ("hypothesis", "hypothesis.strategies", "pytest")


class Names:
    """Gives out names so that no variable hides a global. Only what the tests use is written to the file."""

    def __init__(self, db: Database, root: Path, reserved: Iterable[str]) -> None:
        self._db, self._root = db, root
        self._locals, self._globals = set(reserved), {*dir(builtins), *keyword.kwlist}
        # Aliases by the dotted name of a library's module, and by the path of one of the project's.
        self._libraries: dict[str, str] = {}
        self._modules: dict[str, str] = {}
        # Each helper's name, by its source with `\0` for that name.
        self._helpers: dict[str, str] = {}
        self.hypothesis, self.st = self.library("hypothesis"), self.library("hypothesis.strategies", "st")

    def local(self, name: str, others: Iterable[str] = ()) -> str:
        """A name for a variable, in a function that has the `others` already."""
        while name in self._globals or name in others:
            name += "_"
        self._locals.add(name)
        return name

    def fresh(self, name: str) -> str:
        """A name that nothing else in the file has."""
        while name in self._globals or name in self._locals:
            name += "_"
        self._globals.add(name)
        return name

    def library(self, module: str, alias: str = "") -> str:
        if module not in self._libraries:
            self._libraries[module] = self.fresh(alias or module.replace(".", "_"))
        return self._libraries[module]

    def module(self, path: str) -> str:
        if path not in self._modules:
            last = modules.last_name(path)
            self._modules[path] = self.fresh(last if last.isidentifier() else "module")
        return self._modules[path]

    def of(self, ref: Ref) -> str:
        """A module of the project, or something in it."""
        assert ref.path
        return ".".join(filter(None, (self.module(ref.path), ref.name)))

    def helper(self, name: str, source: str) -> str:
        """Define a global by `source`, which has `\\0` for its name, unless an equal one is there."""
        if source not in self._helpers:
            self._helpers[source] = self.fresh(symbols.fresh(name, self._globals))
        return self._helpers[source]

    def spelled(self, ctx: FunctionContext, text: str, variables: Mapping[str, str]) -> str:
        """Rewrite an expression from a definition's scope with the names that the tests use."""
        node = parse_expression(text)
        assert node
        free = nodes.free_names(node)
        self._locals |= nodes.names_in(node) - {name.id for name in free}
        new = {name.id: variables.get(name.id) or self._global(ctx, name.id) for name in free}
        edits = [(name.start, name.end, new[name.id]) for name in free]
        edits += [
            (part.end - len(part.name), part.end, mangled(ctx, part.name))
            for part in nodes.walk(node)
            if isinstance(part, nodes.Attribute)
        ]
        for start, end, word in sorted(edits, reverse=True):
            text = text[:start] + word + text[end:]
        return text

    def _global(self, ctx: FunctionContext, name: str) -> str:
        path, owner = ctx.key.path, ctx.definition.owner
        if symbols.lookup(self._db, (path, name)) or members(self._db, Symbol(path, "", name)):
            return f"{self.module(path)}.{name}"
        if name in words("pure-modules"):
            return self.library(name)
        is_member = owner and not hasattr(builtins, name) and members(self._db, Symbol(path, owner, name))
        return f"{self.module(path)}.{owner}.{mangled(ctx, name)}" if is_member else name

    def completed(self, tests: str, folder: Path) -> str:
        """The tests, for a file in `folder`, with the imports and helpers that they use before them."""
        used, parts = set(re.findall(r"\w+", tests)), [tests]
        # A helper is defined after those that it uses.
        for source, name in reversed(self._helpers.items()):
            if name in used:
                parts.insert(0, source.replace("\0", name))
                used.update(re.findall(r"\w+", source))
        roots = set(re.findall(r"(?<![\w.])(\w+)\.", "\n".join(parts)))
        own = {path: alias for path, alias in self._modules.items() if alias in roots}
        statements = sorted(self._import(path, alias) for path, alias in own.items())
        # pytest puts the folder of the tests on the path, but the project need not be installed.
        bases = {modules.locate(path, str(self._root)).folder for path in own} - {str(folder)}
        paths = [self._path_entry(Path(os.path.relpath(base, folder))) for base in sorted(bases)]
        roots.update(
            re.findall(r"(\w+)\.(?:import_module|path\.insert|Path)\(", " ".join(statements + paths))
        )
        imports = {
            module: _plain_import(module, alias)
            for module, alias in sorted(self._libraries.items())
            if alias in roots
        }
        head = [
            [line for module, line in imports.items() if module not in _LIBRARIES],
            [line for module, line in imports.items() if module in _LIBRARIES],
            paths,
            statements,
        ]
        return "\n\n\n".join(["\n\n".join("\n".join(lines) for lines in head if lines), *parts])

    def _path_entry(self, way: Path) -> str:
        folder = f"({self.library('pathlib')}.Path(__file__).parent / {way.as_posix()!r}).resolve()"
        return f"{self.library('sys')}.path.insert(0, str({folder}))"

    def _import(self, path: str, alias: str) -> str:
        dotted = modules.locate(path, str(self._root)).name
        is_plain = all(step.isidentifier() and not keyword.iskeyword(step) for step in dotted.split("."))
        if is_plain and not self._is_hidden(path):
            return _plain_import(dotted, alias)
        return f"{alias} = {self.library('importlib')}.import_module({dotted!r})"

    def _is_hidden(self, path: str) -> bool:
        """Whether a package gives a module's name to something else, as `from .parse import parse` does."""
        folder = os.path.dirname(path.removesuffix(os.sep + modules.PACKAGE))
        package = os.path.join(folder, modules.PACKAGE)
        if not (exists(self._db, package) and is_loaded(self._db, package)):
            return False
        found = symbols.lookup_attribute(self._db, (package, modules.last_name(path)))
        return bool(found and found.path and found != Ref("", path)) or self._is_hidden(package)


def mangled(ctx: FunctionContext, name: str) -> str:
    """An attribute as code outside the class must spell it."""
    is_class = isinstance(ctx.scope.node, nodes.ClassDef)
    owner = (ctx.key.name if is_class else ctx.definition.owner or "").rpartition(".")[2].lstrip("_")
    return f"_{owner}{name}" if owner and name.startswith("__") and not name.endswith("__") else name


def snake_case(name: str) -> str:
    return re.sub(r"\W+|(?<=[a-z0-9])(?=[A-Z])", "_", name).strip("_").lower()


def _plain_import(module: str, alias: str) -> str:
    return f"import {module}" if module == alias else f"import {module} as {alias}"
