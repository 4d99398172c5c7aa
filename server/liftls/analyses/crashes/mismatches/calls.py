"""Calls of the project's functions and classes whose arguments do not fit the signature."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from liftls.analyses.crashes.arguments import callee_of, has_alternatives
from liftls.analyses.crashes.mismatches.builtin_types import SAMPLES, is_surely, may_not_run
from liftls.analyses.exceptions import is_caught
from liftls.db.queries import Database, Query
from liftls.semantic import classes, symbols
from liftls.semantic.calls.binding import map_actuals_to_formals
from liftls.semantic.context import FunctionContext
from liftls.semantic.fields import record_kind
from liftls.semantic.inputs import Parameter, headings, text_of
from liftls.semantic.star_imports import has_unread_star
from liftls.semantic.stdlib import is_standard
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types.declared import library_of
from liftls.types.stubs import Library


class Misfit(NamedTuple):
    call: nodes.Call
    # None for the standard library.
    callee: Key | None
    parameters: tuple[Parameter, ...]
    surplus: tuple[nodes.Arg, ...]
    missing: tuple[str, ...]


def misfits(ctx: FunctionContext) -> Iterator[Misfit]:
    for call in ctx.scope.calls:
        ref = ctx.resolve_wide(call.func)
        if ref and not ref.path and (misfit := _in_library(ctx, call, ref.name)):
            yield misfit
        if (
            not (ref and ref.path)
            or ref.name.rpartition(".")[2] != call.name
            or has_alternatives(ctx, call.func)
        ):
            continue
        is_class = symbols.is_class(ctx.db, ref)
        found = _constructor(ctx.db, ref) if is_class else _function(ctx, call)
        misfit = found and _misfit(call, *found)
        if misfit and (is_class or _is_final(ctx, misfit)) and not _is_allowed_for(ctx, call):
            yield misfit


def _in_library(ctx: FunctionContext, call: nodes.Call, name: str) -> Misfit | None:
    """For a function of the standard library or a method of a builtin type, by all its overloads."""
    signatures = _signatures(library_of(ctx.db, ctx.key.path), name) if is_standard(name) else ()
    found = [_misfit(call, None, parameters) for parameters in signatures]
    # The stubs are of one version of Python, and keywords come and go.
    is_counted = all(misfit and not any(arg.keyword for arg in call.args) for misfit in found)
    if not found or not is_counted or _is_allowed_for(ctx, call) or has_unread_star(ctx.db, ctx.key.path):
        return None
    holder = name.removeprefix("builtins.").rpartition(f"{symbols.CALL}.")[0]
    return found[0] if not holder or is_surely(ctx, getattr(call.func, "value", call), holder) else None


@cache
def _signatures(library: Library, name: str) -> tuple[tuple[Parameter, ...], ...]:
    holder, _, method = name.rpartition(f"{symbols.CALL}.")
    if holder and holder.removeprefix("builtins.") not in SAMPLES:
        return ()
    symbol = library.named(holder or name)
    is_function = symbol and symbol.kind == "function" and "." not in symbol.name
    member = (
        symbol and library.member(symbol.inner(method))
        if holder
        else library.member(symbol._replace(kind="class"))
        if symbol and is_function
        else None
    )
    if not member or member.how != "method":
        return ()
    # The stubs mark more parameters as positional-only than are.
    loosened = {nodes.Passing.POSITIONAL_ONLY: nodes.Passing.EITHER}
    return tuple(
        tuple(
            Parameter(param.name, loosened.get(param.passing, param.passing), param.has_default)
            for param in signature.params[bool(holder) :]
        )
        for signature in member.signatures
    )


def _is_allowed_for(ctx: FunctionContext, call: nodes.Call) -> bool:
    subjects = nodes.names_in(call.func) & ctx.scope.bindings.keys()
    return may_not_run(ctx, call, subjects or {""}) or is_caught(ctx, call, Ref("builtins.TypeError"))


def _misfit(call: nodes.Call, callee: Key | None, parameters: tuple[Parameter, ...]) -> Misfit | None:
    binding = map_actuals_to_formals(parameters, call.args)
    missing = (
        () if binding.unpacked else tuple(param.name for param in binding.unbound if not param.has_default)
    )
    return (
        Misfit(call, callee, parameters, tuple(binding.surplus), missing)
        if binding.surplus or missing
        else None
    )


def _after_receiver(parameters: Sequence[Parameter]) -> tuple[Parameter, ...]:
    takes_any = parameters and parameters[0].passing is nodes.Passing.VAR_POSITIONAL
    return tuple(parameters if takes_any else parameters[1:])


def _function(ctx: FunctionContext, call: nodes.Call) -> tuple[Key, tuple[Parameter, ...]] | None:
    key = callee_of(ctx, call)
    heading = key and headings(ctx.db, key)
    if not (key and heading) or "wraps" in heading.decorators:
        return None
    if type(call.func) is not nodes.Attribute:
        return None if heading.owner else (key, heading.parameters)
    holder = ctx.resolve_wide(call.func.value)
    if not heading.owner:
        return (key, heading.parameters) if holder and not holder.name else None
    if "staticmethod" in heading.decorators or call.name == "__new__":
        return key, heading.parameters
    is_through_class = holder and symbols.is_class(ctx.db, holder) and "classmethod" not in heading.decorators
    return key, heading.parameters if is_through_class else _after_receiver(heading.parameters)


def _is_final(ctx: FunctionContext, misfit: Misfit) -> bool:
    """Whether no other method can run in the callee's place."""
    assert misfit.callee
    owner, _, name = misfit.callee.name.rpartition(".")
    cls = Ref(owner, misfit.callee.path)
    if not symbols.is_class(ctx.db, cls):
        return True
    is_super = "super" in nodes.names_in(misfit.call.func)
    own = Ref(ctx.definition.owner or "", ctx.key.path)
    if is_super:  # In a subclass with several bases, another class may come next.
        named = nodes.names_in(misfit.call.func) - {"super", "self", "cls", own.name}
        return not named and all(
            len(symbols.bases_of(ctx.db, sub)) == 1 for sub in (own, *classes.subclasses(ctx.db, own))
        )
    # A metaclass's methods are bound otherwise, and an interface only describes the class that will run.
    foreign = (base.name for base in symbols.mro_wide(ctx.db, cls) if not base.path)
    is_apart = any(name.endswith(("builtins.type", ".Protocol", "Interface")) for name in foreign)
    is_explicit = name == "__init__"
    return not is_apart and (is_explicit or len(classes.overrides(ctx.db, cls, name)) == 1)


@Query
def _constructor(db: Database, cls: Ref) -> tuple[Key, tuple[Parameter, ...]] | None:
    """None if anything but `__init__`, or a dataclass's fields, may take the arguments."""
    ancestors = [ancestor for ancestor in symbols.mro_wide(db, cls) if ancestor.name != "abc.ABC"]
    headers = [Key(ancestor.path, ancestor.name) for ancestor in ancestors if ancestor.path]
    if classes.method_of(db, cls, "__new__") or any("metaclass" in text_of(db, key) for key in headers):
        return None
    is_own = len(headers) == len(ancestors)
    key = classes.method_of(db, cls, "__init__")
    if record_kind(db, cls) == "dataclass" and key is None and is_own:
        passing = {True: nodes.Passing.KEYWORD_ONLY, False: nodes.Passing.EITHER}
        fields = classes.fields(db, cls) or ()
        listed = (
            Parameter(field.parameter, passing[field.is_keyword_only], field.has_default)
            for field in fields
            if field.parameter
        )
        return headers[0], tuple(listed)
    heading = key and headings(db, key)
    is_decorated = any((found := headings(db, header)) is None or found.decorators for header in headers)
    foreign = [ancestor.name for ancestor in ancestors if not ancestor.path]
    is_plain = all(
        name.startswith(("builtins.", "typing.Generic")) and name != "builtins.type" for name in foreign
    )
    if not (key and heading) or heading.decorators or is_decorated or not is_plain:
        return None
    return key, _after_receiver(heading.parameters)
