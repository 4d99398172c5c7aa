"""What the standard library and installed packages declare. Their files are read on demand, and never run.

A module is read from typeshed, a stub package, its own stub or its source, whichever is found first.
`find("requests.ConnectionError")` follows the package's imports to `requests.exceptions`, which declares it.
"""

from __future__ import annotations

import ast
import builtins
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from liftls.data.hole import digest
from liftls.db.queries import Database
from liftls.semantic.inputs import context
from liftls.source.reading import read_file

if TYPE_CHECKING:
    from typeshed_client import NameDict, NameInfo, SearchContext

Version = tuple[int, int]

# Code may use what is newer than its oldest Python, behind a test of the version.
_NEWEST = (3, 13)
# The older names that `typing` has for other modules' classes.
SYNONYMS = {
    "List": "builtins.list", "Dict": "builtins.dict", "Set": "builtins.set", "Tuple": "builtins.tuple",
    "Type": "builtins.type", "FrozenSet": "builtins.frozenset", "Text": "builtins.str",
    "Deque": "collections.deque", "DefaultDict": "collections.defaultdict",
    "OrderedDict": "collections.OrderedDict", "Counter": "collections.Counter",
    "ContextManager": "contextlib.AbstractContextManager",
    "AsyncContextManager": "contextlib.AbstractAsyncContextManager",
}  # fmt: skip
# As bases, these bring no members.
MARKERS = ("typing.Generic", "typing.Protocol")


class Declaration(NamedTuple):
    """A name, dotted within a class, in the module that defines it. The module itself has no name."""

    module: str
    name: str = ""

    @property
    def dotted(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module


def environment_of(db: Database, path: str) -> Environment:
    return environment_for(context(db, path).root)


@cache
def environment_for(root: str | None) -> Environment:
    """The project's own virtual environment, or else the active one, or else ours."""
    near = [os.path.join(root, name) for name in (".venv", "venv")] if root else []
    for folder in filter(None, (*near, os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"))):
        patterns = ("[Ll]ib/python3*/site-packages", "Lib/site-packages")
        if found := [packages for pattern in patterns for packages in sorted(Path(folder).glob(pattern))]:
            return _environment((found[-1],))
    own = [Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    return _environment(tuple(own))


class Environment:
    """The standard library of one Python, and the packages in some folders. It remembers what it reads."""

    def __init__(
        self, folders: tuple[Path, ...], version: Version = _NEWEST, platform: str = "linux"
    ) -> None:
        self._folders, self._version, self._platform = folders, version, platform
        self.file_of, self.names = cache(self._file_of), cache(self._names)
        self.member, self.find = cache(self._member), cache(self._find)
        self.find_class, self.bases = cache(self._find_class), cache(self._bases)

    @cached_property
    def state(self) -> str:
        """Changes when a package is installed, upgraded or removed."""
        entries = [str(entry) for folder in self._folders for entry in (folder, *sorted(folder.glob("*")))]
        return digest(ascii([entry for entry in entries if not entry.endswith("__pycache__")]))

    @cached_property
    def _search(self) -> SearchContext:
        import typeshed_client

        logging.getLogger("typeshed_client").setLevel(logging.ERROR)
        return typeshed_client.get_search_context(
            search_path=self._folders, version=self._version, platform=self._platform, allow_py_files=True
        )

    def _file_of(self, module: str) -> Path | None:
        import typeshed_client

        if not all(map(str.isidentifier, module.split("."))):
            return None
        # typeshed_client finds packages, but no module that is a single file.
        single = (folder / f"{module}{suffix}" for suffix in (".pyi", ".py") for folder in self._folders)
        found = typeshed_client.get_stub_file(module, search_context=self._search)
        return found or next(filter(os.path.exists, single), None)

    def _names(self, module: str) -> NameDict:
        """What a module binds. Each star import stands under a name that starts with `*`."""
        from typeshed_client import ModulePath, parse_ast

        if not (file := self.file_of(module)):
            return {}
        try:
            path, is_package = ModulePath(tuple(module.split("."))), file.stem == "__init__"
            return parse_ast(_parsed(file), self._search, path, file_path=file, is_init=is_package)
        except Exception:  # Any package may be installed, in any syntax and encoding.
            return {}

    def info(self, declaration: Declaration) -> NameInfo | None:
        names, info = self.names(declaration.module), None
        for step in declaration.name.split("."):
            info = names.get(step)
            names = (info and info.child_nodes) or {}
        return info

    def statements(self, declaration: Declaration) -> list[Any]:
        """Those that bind it: several for overloads, and none if its module cannot be read."""
        info = self.info(declaration)
        return list(getattr(info.ast, "definitions", [info.ast])) if info else []

    def statement(self, declaration: Declaration) -> Any:
        return next(iter(self.statements(declaration)), None)

    def _find(self, dotted: str) -> Declaration | None:
        head, *steps = dotted.split(".")
        found: Declaration | None = Declaration(head) if head else None
        for step, following in zip(steps, [*steps[1:], None], strict=False):
            if found is None:
                return None
            # `unittest.main` is a class, and also the module that defines it.
            inner = f"{found.module}.{step}"
            is_module = following and not found.name and following in self.names(inner)
            found = Declaration(inner) if is_module else self.member(found, step)
        return found

    def resolve(self, module: str, dotted: str) -> Declaration | None:
        """What a dotted name means in a module's own code."""
        head, *steps = dotted.split(".")
        is_bound = head in self.names(module) or self._star_source(module, head)
        found = self.member(Declaration(module if is_bound else "builtins"), head)
        for step in steps:
            found = found and self.member(found, step)
        return found

    def _member(self, holder: Declaration, name: str) -> Declaration | None:
        """What a module or the body of a class has under a name, past any imports."""
        if holder.name:
            inner = Declaration(holder.module, f"{holder.name}.{name}")
            return inner if self.info(inner) else None
        passed: dict[Declaration, None] = {}
        current: Declaration | None = Declaration(holder.module, name)
        while current and current not in passed:
            passed[current] = None
            if (source := self._source(current)) == current or (source and not source.name):
                return source
            current = source
        # In `from . import name`, the package's name leads back to itself.
        return next((Declaration(step.dotted) for step in passed if self.file_of(step.dotted)), None)

    def _source(self, binding: Declaration) -> Declaration | None:
        """Where a module takes a name from: the binding itself, if it defines the name."""
        from typeshed_client import ImportedName

        module, name = binding
        if module == "typing_extensions" and name in self.names("typing"):
            return Declaration("typing", name)
        if module == "typing" and name in SYNONYMS:
            return Declaration(*SYNONYMS[name].split("."))
        if not self.file_of(module):  # Of a package that is not installed we know only the names.
            return binding if name[:1].isupper() and not name.isupper() else Declaration(binding.dotted)
        if not (info := self.names(module).get(name)):
            source = self._star_source(module, name)
            return Declaration(source, name) if source else None
        if isinstance(info.ast, ImportedName):
            return Declaration(".".join(info.ast.module_name), info.ast.name or "")
        # `os` assigns its submodule to `path`.
        is_module = isinstance(getattr(info.ast, "value", None), ast.Name) and self.file_of(binding.dotted)
        return Declaration(binding.dotted) if is_module else binding

    def _star_source(self, module: str, name: str) -> str | None:
        return self.exporter(name, *self._starred(module))

    def _starred(self, module: str) -> list[str]:
        stars: Iterator[Any] = (info.ast for name, info in self.names(module).items() if name[0] == "*")
        return [".".join(star.module_name) for star in stars]

    def exporter(self, name: str, *starred: str) -> str | None:
        """The module that binds a name which star imports of some modules bring. The last import wins."""
        pending, seen = list(starred), set[str]()
        while pending:
            if (module := pending.pop()) not in seen:
                seen.add(module)
                listed, info = self._listed(module), self.names(module).get(name)
                if name.startswith("_") if listed is None else name not in listed:
                    continue
                # In a stub, a plain import is private.
                if listed or (info and (info.is_exported or not self.is_stub(module))):
                    return module
                pending += self._starred(module)
        return None

    def _listed(self, module: str) -> list[str] | None:
        """A module's `__all__`, if it is written out."""
        from typeshed_client.parser import InvalidStub, get_dunder_all_from_info

        try:
            info = self.names(module).get("__all__")
            return get_dunder_all_from_info(info) if info else None
        except InvalidStub:
            return None

    def is_stub(self, module: str) -> bool:
        file = self.file_of(module)
        return file is not None and file.suffix == ".pyi"

    def exports(self, module: str, name: str) -> bool:
        """Whether a module means others to import a name from it."""
        info, file = self.names(module).get(name), self.file_of(module)
        if file is None or name.startswith("_"):
            return False
        if info is None:
            return self._star_source(module, name) is not None
        if info.is_exported or file.name == "__init__.py":
            return True
        return self.is_stub(module) and name in (self._listed(module) or ())

    def _find_class(self, dotted: str) -> str | None:
        """The name that defines a class, given any alias of it. None if it is no class that can be read."""
        if error := _builtin_exception(dotted):
            return f"builtins.{error.__name__}"
        found = self._unaliased(self.find(dotted))
        if found and (error := _builtin_exception(found.dotted)):
            return f"builtins.{error.__name__}"
        is_class = found and (found.dotted in MARKERS or isinstance(self.statement(found), ast.ClassDef))
        return found.dotted if found and is_class else None

    def _unaliased(self, found: Declaration | None) -> Declaration | None:
        seen = set()
        while found and found not in seen and found.dotted not in MARKERS:
            seen.add(found)
            statement = self.statement(found)
            name = dotted_name(getattr(statement, "value", None))
            if not (name and isinstance(statement, ast.Assign | ast.AnnAssign)):
                break
            found = self.resolve(found.module, name)
        return found

    def _bases(self, cls: str) -> tuple[str, ...]:
        """Of a class as `find_class` names it. One that cannot be read has its name as imported, or `?`."""
        if error := _builtin_exception(cls):
            return tuple(f"builtins.{base.__name__}" for base in error.__bases__)
        if not (found := self.find(cls)):
            return ()
        outer = found.name.rpartition(".")[0]
        bases = []
        for written in map(dotted_name, getattr(self.statement(found), "bases", ())):
            sibling = self.member(Declaration(found.module, outer), written) if outer else None
            base = self._unaliased(sibling or self.resolve(found.module, written)) if written else None
            bases.append((self.find_class(base.dotted) or base.dotted) if base and base != found else "?")
        return tuple(base for base in bases if base not in MARKERS)


_environment = cache(Environment)


def _builtin_exception(dotted: str) -> type | None:
    """The interpreter knows these, which spares most saves the reading of any stub."""
    module, _, name = dotted.partition(".")
    found = getattr(builtins, name, None) if module == "builtins" else None
    return found if isinstance(found, type) and issubclass(found, BaseException) else None


@cache
def _parsed(file: Path) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(read_file(file))
    pending: list[ast.AST] = list(tree.body)
    while pending:
        match node := pending.pop():
            case ast.FunctionDef():
                node.body = []  # Only its header is read.
            case ast.ImportFrom(names=[ast.alias(name="*") as star]):
                # With a name it passes for any import. Else typeshed_client reads its module at once.
                star.asname = f"*{node.lineno}:{node.col_offset}"
            case ast.ClassDef() | ast.If() | ast.Try():
                pending += [*node.body, *getattr(node, "orelse", ()), *getattr(node, "finalbody", ())]
    return tree


def dotted_name(node: ast.expr | None) -> str:
    """The dotted name that an expression is, apart from type arguments, or `""`."""
    if isinstance(node, ast.Subscript):
        return dotted_name(node.value)
    if isinstance(node, ast.Attribute):
        return (base := dotted_name(node.value)) and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def decorator_names(node: ast.AST | None) -> list[str]:
    """The last name of each decorator of a statement."""
    return [last_name(decorator) for decorator in getattr(node, "decorator_list", ())]


def last_name(node: ast.expr) -> str:
    return dotted_name(node.func if isinstance(node, ast.Call) else node).rpartition(".")[2]
