"""What the standard library of a Python version defines, read from typeshed's stubs."""

from __future__ import annotations

import ast
import builtins
import sys
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from liftls.semantic.mro import calculate_mro

if TYPE_CHECKING:
    from typeshed_client import Resolver

Version = tuple[int, int]


class Member(NamedTuple):
    """`module` is what has to be imported to reach it."""

    kind: Literal["module", "class", "exception", "function", "value"]
    module: str


def is_standard(dotted: str) -> bool:
    return dotted.partition(".")[0] in sys.stdlib_module_names


@cache
def member(dotted: str, version: Version) -> Member | None:
    """What a name such as `json.JSONDecodeError` is, or None if there is no such thing."""
    from typeshed_client import ModulePath

    if not is_standard(dotted):
        return None
    parts, resolver = dotted.split("."), _resolver(version)
    size = next(
        (n for n in range(len(parts), 0, -1) if resolver.get_module(ModulePath(tuple(parts[:n]))).exists), 0
    )
    module = ".".join(parts[:size])
    if size in (0, len(parts)):
        return Member("module", module) if size else None
    _, node = _defined(module, parts[size], version)
    if node is None or any(
        ast.unparse(one) == "type_check_only" for one in getattr(node, "decorator_list", ())
    ):
        return None
    if len(parts) > size + 1 or isinstance(node, ast.Assign | ast.AnnAssign):
        return Member("value", module)
    if isinstance(node, ast.ClassDef):
        return Member("exception" if _is_exception(module, parts[size], version) else "class", module)
    return Member("function", module)


@cache
def class_mro(dotted: str) -> tuple[str, ...]:
    """A class and its ancestors without `object`, each by the name that defines it. Empty for no class."""
    found = _class(dotted)
    return calculate_mro(found.name, _bases) if found else ()


class _Class(NamedTuple):
    name: str
    bases: tuple[str, ...]


def _bases(name: str) -> list[str]:
    cls = _class(name)
    return [base.name for base in map(_class, cls.bases if cls else ()) if base]


@cache
def _class(dotted: str) -> _Class | None:
    module, _, name = dotted.rpartition(".")
    if module == "builtins":
        cls = getattr(builtins, name, None)
        if not isinstance(cls, type) or cls is object:
            return None
        return _Class(
            f"builtins.{cls.__name__}", tuple(f"builtins.{base.__name__}" for base in cls.__bases__)
        )
    if not (module and is_standard(module)):
        return None
    module, node = _defined(module, name, sys.version_info[:2])
    if isinstance(node, ast.Assign):
        return _class(_qualified(module, node.value))
    if not isinstance(node, ast.ClassDef):
        return None
    if module == "builtins":
        return _class(f"builtins.{node.name}")
    return _Class(f"{module}.{node.name}", tuple(_qualified(module, base) for base in node.bases))


def _qualified(module: str, node: ast.expr) -> str:
    """The full name of what an expression in a module's stub names."""
    name = ast.unparse(node)
    if "." in name:
        return name
    is_own = _defined(module, name, sys.version_info[:2])[1] is not None
    return f"{module if is_own else 'builtins'}.{name}"


@cache
def _resolver(version: Version) -> Resolver:
    import typeshed_client

    return typeshed_client.Resolver(typeshed_client.get_search_context(search_path=[], version=version))


def _defined(module: str, name: str, version: Version) -> tuple[str, object]:
    """The module in which a name is really defined, and its statement there."""
    from typeshed_client import ImportedInfo, NameInfo

    found = _resolver(version).get_fully_qualified_name(f"{module}.{name}")
    if isinstance(found, ImportedInfo):
        return ".".join(found.source_module), found.info.ast
    return module, found.ast if isinstance(found, NameInfo) else None


def _is_exception(module: str, name: str, version: Version) -> bool:
    module, node = _defined(module, name, version)
    bases = [ast.unparse(one) for one in node.bases] if isinstance(node, ast.ClassDef) else []
    return any(
        base.endswith(("Error", "Exception", "Warning"))
        or (base.isidentifier() and base != name and _is_exception(module, base, version))
        for base in bases
    )
