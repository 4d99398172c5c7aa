"""What libraries declare, from typeshed and from installed packages. Files are read, never imported."""

from __future__ import annotations

import ast
import logging
import os
import sys
import warnings
from collections.abc import Callable, Hashable
from functools import cache, cached_property, partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from liftls.data.hole import digest
from liftls.source.reading import read_file
from liftls.syntax.nodes import Passing
from liftls.types import terms, type_expressions
from liftls.types.terms import UNSEEN, Member, Parameter, Shape, Signature, Type, Union

if TYPE_CHECKING:
    from typeshed_client import NameDict, NameInfo

F = TypeVar("F", bound=Callable[..., Any])

# Code may use what is newer than its oldest Python, behind a test of the version.
_VERSION = (3, 13)
_MAX_HOPS = 10
_TYPING = ("typing", "typing_extensions")
_FORMS = {
    "Any", "Optional", "Union", "Literal", "Annotated", "ClassVar", "Final", "Callable", "Self", "NoReturn",
    "Generic", "Protocol", "TypeGuard", "TypeIs", "TypeAlias", "Required", "NotRequired", "ReadOnly",
    "Concatenate", "Unpack", "TypedDict",
}  # fmt: skip
# The older names that `typing` has for other modules' classes.
SYNONYMS = {
    "List": terms.LIST, "Dict": terms.DICT, "Set": terms.SET, "Tuple": terms.TUPLE, "Type": terms.TYPE,
    "FrozenSet": Type("frozenset"), "Text": terms.STR, "LiteralString": terms.STR, "Never": terms.NEVER,
    "Deque": Type("deque", "collections"), "DefaultDict": Type("defaultdict", "collections"),
    "OrderedDict": Type("OrderedDict", "collections"), "Counter": Type("Counter", "collections"),
    "ContextManager": Type("AbstractContextManager", "contextlib"),
    "AsyncContextManager": Type("AbstractAsyncContextManager", "contextlib"),
}  # fmt: skip
VARIABLE_MAKERS = ("TypeVar", "ParamSpec", "TypeVarTuple")


def module(name: str) -> Type:
    return Type("", name, (), "module")


@cache
def library_for(root: str | None) -> Library:
    """With the packages of the project's own environment, or else of the active one, or else of ours."""
    near = [os.path.join(root, name) for name in (".venv", "venv")] if root else []
    for folder in filter(None, (*near, os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"))):
        if found := sorted(Path(folder).glob("[Ll]ib/python3*/site-packages")) + sorted(
            Path(folder).glob("Lib/site-packages")
        ):
            return _library((found[-1],))
    return _library(tuple(Path(one) for one in sys.path if one.endswith(("site-packages", "dist-packages"))))


@cache
def _library(folders: tuple[Path, ...]) -> Library:
    return Library(folders)


def _remembered(method: F) -> F:
    @wraps(method)
    def remembering(self: Library, *key: Hashable) -> object:
        if (method, key) not in self.answers:
            self.answers[method, key] = method(self, *key)
        return self.answers[method, key]

    return cast(F, remembering)


class Library:
    def __init__(self, folders: tuple[Path, ...]) -> None:
        self._folders = folders
        self.answers: dict[Any, Any] = {}

    @cached_property
    def state(self) -> str:
        """Changes when a package is installed, upgraded or removed."""
        found = [str(one) for folder in self._folders for one in (folder, *sorted(folder.glob("*")))]
        return digest(ascii([one for one in found if not one.endswith("__pycache__")]))

    @_remembered
    def _context(self) -> Any:
        import typeshed_client

        logging.getLogger("typeshed_client").setLevel(logging.ERROR)
        return typeshed_client.get_search_context(
            search_path=self._folders, version=_VERSION, platform="linux", allow_py_files=True
        )

    @_remembered
    def file_of(self, name: str) -> Path | None:
        import typeshed_client

        return typeshed_client.get_stub_file(name, search_context=self._context()) if name else None

    @_remembered
    def _names(self, name: str) -> NameDict:
        import typeshed_client

        try:
            if file := self.file_of(name):
                read_file(file)  # typeshed_client would wait on a pipe, or read a device for ever.
            with warnings.catch_warnings(action="ignore"):
                return typeshed_client.get_stub_names(name, search_context=self._context()) or {}
        except Exception:  # Any package may be installed, in any syntax and encoding.
            return {}

    @_remembered
    def symbol(self, holder: Type, name: str) -> Type | None:
        """What a module's name, or a class's inner class, stands for."""
        if holder.kind == "module":
            return self._in_module(holder.home, name, 0)
        inner = holder.inner(name)
        return inner if isinstance(getattr(self._info(inner), "ast", None), ast.ClassDef) else None

    def _in_module(self, home: str, name: str, hops: int) -> Type | None:
        from typeshed_client import ImportedName

        if home in _TYPING and (name in _FORMS or name in SYNONYMS):
            return SYNONYMS.get(name) or terms.form(name)
        if home == "typing_extensions" and name in self._names("typing"):
            home = "typing"
        if not self.file_of(home):  # Of a package that is not installed we know only the names.
            return Type(name, home) if name[:1].isupper() and not name.isupper() else module(f"{home}.{name}")
        info = self._names(home).get(name)
        found = self._defined(home, name, info.ast) if info else None
        if info and isinstance(info.ast, ImportedName) and hops < _MAX_HOPS:
            source = ".".join(info.ast.module_name)
            found = self._in_module(source, info.ast.name, hops + 1) if info.ast.name else module(source)
        return found or (module(f"{home}.{name}") if self.file_of(f"{home}.{name}") else None)

    def _defined(self, home: str, name: str, node: object) -> Type | None:
        match _definitions(node)[0]:
            case ast.ClassDef():
                return Type(name, home)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return Type(name, home, (), "function")
            case ast.Assign(value=ast.Call(func=maker)) if _last(maker) in VARIABLE_MAKERS:
                return Type(name, home, (), "variable")
            case ast.AnnAssign(annotation=declared):
                return Type(name, home, (), "alias" if _last(declared) == "TypeAlias" else "value")
            case ast.Assign(value=value):
                is_alias = isinstance(value, ast.Subscript | ast.BinOp | ast.Name | ast.Attribute)
                return Type(name, home, (), "alias" if is_alias and not name.islower() else "value")
        return None

    def _info(self, symbol: Type) -> NameInfo | None:
        names, info = self._names(symbol.home), None
        for step in symbol.name.split("."):
            info = names.get(step)
            names = (info and info.child_nodes) or {}
        return info

    def resolve(self, home: str, dotted: str) -> Type | None:
        head, *steps = dotted.split(".")
        found = self.symbol(module(home if head in self._names(home) else "builtins"), head)
        for step in steps:
            found = found and self.symbol(found, step)
        return found

    def _read(self, home: str, node: ast.expr | None) -> Union:
        return type_expressions.read(node, partial(self.resolve, home)) if node else ()

    @_remembered
    def meaning(self, alias: Type) -> Union:
        """What an alias stands for, or the bound of a variable."""
        value = getattr(_definitions(getattr(self._info(alias), "ast", None))[0], "value", None)
        if isinstance(value, ast.Call):
            limits = [*value.args[1:], *(one.value for one in value.keywords if one.arg == "bound")]
            return terms.union(one for limit in limits for one in self._read(alias.home, limit)) or UNSEEN
        return self._read(alias.home, value) or UNSEEN

    @_remembered
    def shape(self, cls: Type) -> Shape:
        info = self._info(cls)
        if not info or not isinstance(info.ast, ast.ClassDef):
            return Shape((terms.UNKNOWN,))
        bases = (one for base in info.ast.bases for one in self._read(cls.home, base))
        return terms.shape_of(bases, info.child_nodes or ())

    @_remembered
    def member(self, symbol: Type) -> Member | None:
        info = self._info(symbol)
        nodes = _definitions(info.ast) if info else []
        match nodes[0] if nodes else None:
            case None:
                return None
            case ast.FunctionDef(decorator_list=decorators) | ast.AsyncFunctionDef(decorator_list=decorators):
                names = [_last(one) for one in decorators]
                functions = [one for one in nodes if isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef)]
                overloads = [one for one in functions if "overload" in map(_last, one.decorator_list)]
                signatures = tuple(self._signature(symbol.home, one) for one in overloads or functions[:1])
                wrapper = next((one for one in names if one.endswith("contextmanager")), "")
                return Member(terms.binding_of(names), signatures, wrapper=wrapper)
            case ast.AnnAssign(annotation=declared):
                return Member("value", type=self._read(symbol.home, declared))
            case ast.ClassDef():
                return Member("value", type=(terms.TYPE.of((symbol._replace(kind="class"),)),))
        return Member("value", type=UNSEEN)

    def _signature(self, home: str, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Signature:
        args = node.args
        positional = [(one, Passing.POSITIONAL_ONLY) for one in args.posonlyargs]
        positional += [(one, Passing.EITHER) for one in args.args]
        required = len(positional) - len(args.defaults)
        listed = [(one, passing, n >= required) for n, (one, passing) in enumerate(positional)]
        listed += [(one, Passing.VAR_POSITIONAL, True) for one in [args.vararg] if one]
        listed += [
            (one, Passing.KEYWORD_ONLY, default is not None)
            for one, default in zip(args.kwonlyargs, args.kw_defaults, strict=True)
        ]
        listed += [(one, Passing.VAR_KEYWORD, True) for one in [args.kwarg] if one]
        params = tuple(
            Parameter(one.arg, how, self._read(home, one.annotation), has) for one, how, has in listed
        )
        yields = any(isinstance(one, ast.Yield) for one in ast.walk(node))
        is_async = isinstance(node, ast.AsyncFunctionDef) and not yields
        return Signature(params, self._read(home, node.returns), is_async)

    def exports(self, home: str, name: str) -> bool:
        """Whether a module means others to import a name from it."""
        from typeshed_client.parser import ImportedName, get_dunder_all_from_info

        names = self._names(home)
        info, file = names.get(name), self.file_of(home)
        if info is None or file is None or name.startswith("_"):
            return False
        if info.is_exported or (file.name == "__init__.py" and isinstance(info.ast, ImportedName)):
            return True
        return (
            file.suffix == ".pyi"
            and "__all__" in names
            and name in (get_dunder_all_from_info(names["__all__"]) or ())
        )

    @_remembered
    def exists_at_run_time(self, symbol: Type) -> bool:
        """Whether it is public, and more than a stub's invention."""
        file, node = self.file_of(symbol.home), getattr(self._info(symbol), "ast", None)
        is_invented = "type_check_only" in map(_last, getattr(node, "decorator_list", ())) or (
            symbol.kind in ("alias", "variable") and bool(file and file.suffix == ".pyi")
        )
        is_private = symbol.home.startswith("_typeshed") or symbol.last_name.startswith("_")
        return symbol[:2] == ("AnyStr", "typing") or not (is_invented or is_private)


def _definitions(node: object) -> list[Any]:
    return list(getattr(node, "definitions", [node]))


def _last(node: ast.expr) -> str:
    return type_expressions.dotted(node.func if isinstance(node, ast.Call) else node).rpartition(".")[2]
