"""Exception classes: what they inherit from, and what a file calls them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator

from liftls.db.queries import Database, Query
from liftls.semantic import stdlib, symbols
from liftls.semantic.calls import targets
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import MODULE, context, definitions, exists
from liftls.semantic.modules import PACKAGE
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

BASE = Ref("builtins.BaseException")
CATCH_ALL = (Ref("builtins.Exception"), BASE)


@Query
def ancestry(db: Database, exception: Ref) -> tuple[Ref, ...]:
    """A class and its known bases. One of the standard library goes by the name that defines it."""
    found: list[Ref] = []
    for ref in symbols.mro_wide(db, exception):
        found += [Ref(name) for name in (() if ref.path else stdlib.class_mro(ref.name))] or [ref]
    return tuple(dict.fromkeys(found))


def is_opaque(ref: Ref) -> bool:
    """Whether nothing is known of a class but its name."""
    return ref.path is None and ref.name != "builtins.object" and not stdlib.class_mro(ref.name)


def as_exception(db: Database, ref: Ref | None) -> Ref | None:
    """The exception class that `ref` is, or is an instance of."""
    if ref is None:
        return None
    ref = Ref(ref.name.removesuffix(symbols.CALL), ref.path)
    last = ref.name.rpartition(".")[2]
    if ref.path:
        bases = ancestry(db, ref) if symbols.is_class(db, ref) else ()
        return ref if BASE in bases or any(map(is_opaque, bases)) else None
    if symbols.CALL in ref.name or ref.name.startswith("typing."):
        return None
    if is_opaque(ref):
        return ref if last == "error" or (last[:1].isupper() and not last.isupper()) else None
    own, *_ = bases = ancestry(db, ref)
    # An old alias such as `IOError` gives way to the builtin's own name.
    return None if BASE not in bases else own if own.name.startswith("builtins.") else ref


def spelled(exception: Ref) -> str:
    """An exception's name, wherever it is read."""
    return exception.name.removeprefix("builtins.").lstrip(".")


def spelled_in(ctx: FunctionContext, exception: Ref) -> str:
    """The name by which a function's file reaches an exception, or else the name to import."""
    db, plain = ctx.db, spelled(exception)
    if exception.path == ctx.key.path or exception.name.startswith("builtins."):
        return plain
    full = f"{_module_name(db, exception.path)}.{plain}".lstrip(".") if exception.path else plain
    parts = full.split(".")
    own = [(one.name, one.target) for one in ctx.scope.nodes if type(one) is nodes.Alias]
    candidates = []
    for name, target in (*own, *_imports(db, ctx.key.path)):
        if (last := target.rpartition(".")[2]) in parts:
            rest = parts[len(parts) - parts[::-1].index(last) :]
            candidates += [[name, *rest], [name, parts[-1]]]
    for first, *rest in sorted([[parts[-1]], *candidates], key=len):
        node: nodes.Expr = nodes.Name(0, 0, first)
        for step in rest:
            node = nodes.Attribute(0, 0, node, step)
        found = targets.resolve(ctx, node)
        if found and ancestry(db, found)[0] == ancestry(db, exception)[0]:
            return ".".join([first, *rest])
    return full


def _module_name(db: Database, path: str) -> str:
    folder, file = os.path.split(path)
    parts = [] if file == PACKAGE else [file.removesuffix(".py")]
    root = context(db, path).root or folder
    # A folder without `__init__.py` is a package too, unless imports start from it.
    while exists(db, os.path.join(folder, PACKAGE)) or (
        len(folder) > len(root) and os.path.basename(folder) != "src" and len(parts) < 2
    ):
        folder, name = os.path.split(folder)
        if not name:
            break
        parts.insert(0, name)
    return ".".join(parts)


@Query
def _imports(db: Database, path: str) -> tuple[tuple[str, str], ...]:
    """Each name that a module's own statements import, with its target."""

    def aliases() -> Iterator[nodes.Alias]:
        for n in itertools.count(1):
            here = definitions(db, Key(path, MODULE, str(n) if n > 1 else ""))
            if here is None:
                return
            yield from (one for one in here.scope.nodes if type(one) is nodes.Alias)

    return tuple((one.name, one.target) for one in aliases())
