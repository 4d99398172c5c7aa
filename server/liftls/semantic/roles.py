"""What kind of function a definition is, which decides its exemptions, and traits of its file."""

from __future__ import annotations

from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.models.library import words
from liftls.semantic import classes, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.conventions import usual
from liftls.semantic.inputs import (
    Symbol,
    context,
    headings,
    imported_names,
    members,
)
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import DocstringStyle, Key

# Bases that bring no methods to override.
_PLAIN_BASES = (
    "builtins.object",
    "abc.ABC",
    "typing.Generic",
    "typing.Protocol",
    "typing_extensions.Protocol",
)


class Role(NamedTuple):
    is_private: bool
    is_test: bool
    is_abstract: bool
    # The `@overload` signatures that stand for this function's own.
    overloads: tuple[Key, ...]
    # The methods of the project that it overrides, nearest first.
    overrides: tuple[Key, ...]
    may_override_elsewhere: bool
    # A decorator that might read annotations or the docstring at run time.
    active_decorator: str | None


def is_private_name(name: str) -> bool:
    return name.startswith("_") and not (name.startswith("__") and name.endswith("__"))


@Query
def role(db: Database, key: Key) -> Role:
    ctx = FunctionContext(db, key)
    here, function = ctx.definition, ctx.function
    slot = Symbol(key.path, *key.name.rpartition(".")[::2])
    ancestors = symbols.mro_wide(db, Ref(here.owner, key.path))[1:] if here.owner else ()
    foreign = [cls.name for cls in ancestors if cls.path is None]
    decorators = [symbols.decorator_name(decorator) for decorator in function.decorators]
    return Role(
        is_private=here.enclosing is not None or any(map(is_private_name, key.name.split("."))),
        is_test=_is_test(ctx, foreign),
        is_abstract=any(decorator.startswith("abstract") for decorator in decorators)
        or any(base.endswith(".Protocol") for base in foreign),
        overloads=tuple(member.key for member in members(db, slot) if member.how == "overload"),
        overrides=classes.overridden(db, key) if here.owner else (),
        may_override_elsewhere="override" in decorators or any(base not in _PLAIN_BASES for base in foreign),
        active_decorator=next(
            (name or "..." for name in decorators if name not in words("inert-decorators")), None
        ),
    )


def _is_test(ctx: FunctionContext, foreign_bases: list[str]) -> bool:
    here, db = ctx.definition, ctx.db
    if context(db, ctx.key.path).is_test or any(base.endswith("TestCase") for base in foreign_bases):
        return True
    if any(
        ctx.library_name(decorator).startswith(("pytest.", "pytest_asyncio."))
        for decorator in ctx.function.decorators
    ):
        return True
    if here.enclosing and role(db, here.enclosing).is_test:
        return True
    if not ctx.function.name.id.startswith("test_") or ctx.scope.returned:
        return False
    return any(type(node) is nodes.Assert for node in ctx.scope.nodes) or "pytest" in imported_names(
        db, ctx.key.path
    )


@Query
def is_overridden(db: Database, key: Key) -> bool:
    """Whether a subclass in this file redefines a method."""
    name = key.name.rpartition(".")[2]
    same_named = (Key(key.path, f"{cls}.{name}") for cls in classes.class_names(db, key.path))
    return any(headings(db, other) and key in classes.overridden(db, other) for other in same_named)


def docstring_style(ctx: FunctionContext) -> DocstringStyle:
    """The style for new entries: the docstring's own, or else the configured one, or the usual one."""
    configured = ctx.settings.docstring_style
    own = ctx.scope.docstring.style if ctx.scope.docstring else None
    return own or (usual(ctx.db, ctx.key.path).style if configured == "auto" else configured)
