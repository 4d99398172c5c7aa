"""Exception classes: what they inherit from, and what a file calls them."""

from __future__ import annotations

from collections.abc import Sequence

from liftls.db.queries import Database, Query
from liftls.semantic import modules, stdlib, symbols
from liftls.semantic.classes import is_subclass
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import MODULE, all_named
from liftls.semantic.libraries import environment_for, environment_of
from liftls.semantic.symbols import Ref, canonical
from liftls.syntax import nodes

BASE = Ref("builtins.BaseException")
CATCH_ALL = (Ref("builtins.Exception"), BASE)


def mro_of(db: Database, exception: Ref, path: str = "") -> tuple[Ref, ...]:
    """Its MRO. That of an installed package's class needs the `path` of a file that can import it."""
    is_readable = path or exception.path or stdlib.is_standard(exception.name)
    return symbols.full_mro(db, path, exception) if is_readable else (exception,)


def common_base(db: Database, exceptions: Sequence[Ref]) -> Ref | None:
    """The nearest class of the project from which they all derive."""
    first, *others = (mro_of(db, exception) for exception in exceptions)
    return next((base for base in first if base.path and all(base in other for other in others)), None)


def is_opaque(ref: Ref) -> bool:
    """Whether it is a class of neither the project nor the standard library."""
    return ref.path is None and not (
        stdlib.is_standard(ref.name) and environment_for(None).find_class(ref.name)
    )


def as_exception(db: Database, ref: Ref | None) -> Ref | None:
    """The exception class that `ref` is, or is an instance of."""
    if ref is None:
        return None
    ref = Ref(ref.name.removesuffix(symbols.CALL), ref.path)
    last = ref.name.rpartition(".")[2]
    if ref.path:
        return (
            ref if symbols.is_class(db, ref) and is_subclass(db, ref.path, ref, BASE) is not False else None
        )
    if symbols.CALL in ref.name or ref.name.startswith("typing."):
        return None
    if is_opaque(ref):
        return ref if last == "error" or (last[:1].isupper() and not last.isupper()) else None
    own, *_ = bases = mro_of(db, ref)
    # An old alias such as `IOError` gives way to the builtin's own name.
    return None if BASE not in bases else own if own.name.startswith("builtins.") else ref


def spelled(exception: Ref) -> str:
    """An exception's name, wherever it is read."""
    return exception.name.removeprefix("builtins.").lstrip(".")


def spelled_in(ctx: FunctionContext, exception: Ref) -> str:
    """The name by which a function's file reaches an exception, or else the name to import."""
    db, plain, environment = ctx.db, spelled(exception), environment_of(ctx.db, ctx.key.path)
    if exception.path == ctx.key.path or exception.name.startswith("builtins."):
        return plain
    full = f"{modules.module_name(db, exception.path)}.{plain}" if exception.path else plain
    parts = full.split(".")
    own = [(node.name, node.target) for node in ctx.scope.nodes if type(node) is nodes.Alias]
    candidates = []
    for name, target in (*own, *_imports(db, ctx.key.path)):
        if (last := target.rpartition(".")[2]) in parts:
            rest = parts[len(parts) - parts[::-1].index(last) :]
            candidates += [[name, *rest], [name, parts[-1]]]
    for first, *rest in sorted([[parts[-1]], *candidates], key=len):
        node: nodes.Expr = nodes.Name(0, 0, first)
        for step in rest:
            node = nodes.Attribute(0, 0, node, step)
        found = ctx.resolve_wide(node)
        if found and (
            found == exception or canonical(environment, found) == canonical(environment, exception)
        ):
            return ".".join([first, *rest])
    return full


@Query
def _imports(db: Database, path: str) -> tuple[tuple[str, str], ...]:
    """Each name that a module's own statements import, with its target."""
    scopes = (here.scope for here in all_named(db, path, MODULE))
    return tuple(
        (node.name, node.target) for scope in scopes for node in scope.nodes if type(node) is nodes.Alias
    )
