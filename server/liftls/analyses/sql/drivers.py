"""Which drivers may run a query, and so how its placeholders are spelled and its values sent."""

from __future__ import annotations

from typing import NamedTuple

from liftls.models.library import driver_of, words
from liftls.models.schema import Placeholder
from liftls.semantic.calls import targets
from liftls.semantic.calls.binding import is_variadic
from liftls.semantic.calls.signatures import signature_of
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import imported_names
from liftls.syntax import nodes

# PEP 249's styles, commonest first.
_ANY_STYLE: tuple[Placeholder, ...] = ("qmark", "format", "named", "pyformat", "numeric")


class Dialect(NamedTuple):
    style: Placeholder
    # What the code uses of the drivers that may be meant. With none, it may be any driver of the style.
    names: tuple[str, ...] = ()

    def is_surely(self, trait: str) -> bool:
        """Whether each of its drivers is in one of the lists in sql.toml."""
        return bool(self.names) and all(_is_listed(name, trait) for name in self.names)

    def may_be(self, trait: str) -> bool:
        return any(_is_listed(name, trait) for name in self.names)


def _is_listed(name: str, trait: str) -> bool:
    return any(f"{name}.".startswith(f"{module}.") for module in words(trait))


def _may_be_wrapper(ctx: FunctionContext, call: nodes.Call) -> bool:
    """Whether it may go to the project's own method around a driver, which takes a query and no values."""
    for key in targets.methods_named(ctx, call):
        parameters = signature_of(ctx.db, key).parameters
        takes_only_text = len(parameters) == 2 and not is_variadic(parameters[1])
        if takes_only_text and any(map(driver_of, imported_names(ctx.db, key.path))):
            return True
    return False


def dialects(
    ctx: FunctionContext, call: nodes.Call, is_marked: bool, in_use: Placeholder | None
) -> list[Dialect]:
    """The placeholder dialects that a call may need. `is_marked` is for SQLAlchemy's `text`."""
    imported = sorted(imported_names(ctx.db, ctx.key.path))
    handle = call.argument(1, "con") if ctx.called(call).startswith("pandas.") else call.func
    ref = targets.resolve(ctx, handle) if handle else None
    own = ref.name.replace("()", "") if ref and not ref.path else ""
    if not driver_of(own) and _may_be_wrapper(ctx, call):
        return []
    names = [own] if driver_of(own) else [name for name in imported if driver_of(name)]
    is_awaited = isinstance(ctx.scope.parents.get(call), nodes.Await)
    if is_marked:  # The engine's URL chooses the driver, and the usual asynchronous one is asyncpg.
        return [Dialect("named", ("asyncpg",) if is_awaited else ())] if in_use in (None, "named") else []
    if call.name == "raw":
        is_django = ".objects." in ctx.text(call.func) or any(name.startswith("django.") for name in imported)
        return [Dialect(in_use or "format", ("django.db",))] if is_django else []
    by_style: dict[Placeholder, list[str]] = {}
    for name in names:
        if (driver := driver_of(name)) and driver.placeholder:
            by_style.setdefault(driver.placeholder, []).append(name)
    if call.name.startswith("fetch"):
        return [Dialect("dollar", ("asyncpg",))] if is_awaited and not in_use else []
    if in_use:
        return [Dialect(in_use, tuple(by_style.get(in_use, names)))]
    if names:
        return [Dialect(style, tuple(found)) for style, found in by_style.items()]
    return [Dialect(style) for style in _ANY_STYLE]
