"""Which frameworks a file uses, and whether its project takes data from clients at all."""

from __future__ import annotations

import os
import re
from functools import lru_cache

from liftls.db.queries import Database, Query
from liftls.models.library import tables, words
from liftls.models.schema import Models
from liftls.semantic import modules, symbols
from liftls.semantic.calls.mentions import others_with
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context, imported_names
from liftls.semantic.symbols import CALL, Ref

_PLAIN_HTTP = "BaseHTTPRequestHandler"


@lru_cache(maxsize=16)
def _framework_words(own: Models | None) -> frozenset[str]:
    """The imports that show that a file takes a client's data."""
    sources = (name for source in (own.source if own else ()) for name in source.calls)
    return words("web-frameworks").union(*(re.findall(r"\w+", name) for name in sources))


@Query
def frameworks(db: Database, path: str) -> frozenset[str]:
    found = {
        word
        for name in imported_names(db, path)
        for word in name.replace("http.server", _PLAIN_HTTP).split(".")
    }
    return _framework_words(context(db, path).models) & found


def uses_web_framework(ctx: FunctionContext) -> bool:
    return not frameworks(ctx.db, ctx.key.path).isdisjoint(words("web-frameworks"))


@Query
def packages(db: Database, path: str) -> frozenset[str]:
    """The libraries that a file imports."""
    names = {name.partition(".")[0] for name in imported_names(db, path)}
    return frozenset(name for name in names if not modules.is_inside(db, path, name))


def files_with_any(db: Database, path: str, identifiers: str) -> frozenset[str]:
    """The files of a project that have one of a named set of identifiers, searched once for a folder."""
    return (
        _files_with_any(db, (os.path.dirname(path), identifiers)) if context(db, path).root else frozenset()
    )


@Query
def _files_with_any(db: Database, wanted: tuple[str, str]) -> frozenset[str]:
    return frozenset(others_with(db, os.path.join(wanted[0], "*.py"), sorted(words(wanted[1]))))


def modelled_name(ctx: FunctionContext, name: str) -> str:
    """A member of a library's handler class, as a member of the ancestor that our models know."""
    cls, found, rest = name.partition(f"{CALL}.")
    if not (found and ctx.definition.owner and cls.endswith("Handler")):
        return name
    return f"{modelled_class(ctx.db, (ctx.key.path, cls))}{CALL}.{rest}"


@Query
def modelled_class(db: Database, wanted: tuple[str, str]) -> str:
    """For a file and a library's class: the ancestor that our models know, or else that class."""
    (path, cls), known = wanted, tables()
    if cls in known.names or not cls.endswith("Handler"):
        return cls
    listed = (entry.base for entry in known.models.subclass if re.fullmatch(entry.classes, cls))
    if base := next(listed, None):
        return base
    ancestors = [ancestor.name for ancestor in symbols.full_mro(db, path, Ref(cls))]
    if base := next((entry.base for entry in known.models.subclass if entry.base in ancestors), None):
        return base
    # It is not installed, so only the file's other imports can tell.
    bases = (entry.base for entry in known.models.subclass if len(ancestors) == 1)
    return next((base for base in bases if base.partition(".")[0] in packages(db, path)), cls)


def serves(db: Database, path: str) -> bool:
    """Whether a file's project may use a framework, or has sources of its own."""
    if context(db, path).models is not None or frameworks(db, path) or not context(db, path).root:
        return True
    return bool(files_with_any(db, path, "server-identifiers"))


def has_clients(db: Database, path: str) -> bool:
    """Whether a client's data may enter anywhere in a file's project."""
    return serves(db, path) or bool(files_with_any(db, path, "client-identifiers"))
