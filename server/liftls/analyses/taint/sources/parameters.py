"""The values with which a function starts."""

from __future__ import annotations

from collections.abc import Mapping

from liftls.analyses.taint.domain.facts import (
    CODE,
    EVERYWHERE,
    LOADER,
    MASS_ASSIGNMENT,
    TEMPLATE,
    TEXT,
    XXE,
    only_for,
)
from liftls.analyses.taint.domain.taints import Origin
from liftls.analyses.taint.domain.values import CLEAN, Value, untrusted
from liftls.analyses.taint.sources.declarations import (
    checked_facts,
    declared_class,
    dependency_of,
    field_facts,
    model_of,
)
from liftls.analyses.taint.sources.handlers import Handler, handler_of
from liftls.analyses.taint.sources.requests import request_certainty, request_value
from liftls.plain import replace
from liftls.semantic import symbols
from liftls.semantic.calls.sites import CallSite
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import headings
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind

# What the content of a file can harm, besides the sinks that take its path.
CONTENT = only_for((CODE, LOADER, TEMPLATE, XXE))


def content_of(path: Value) -> Value:
    """Whoever chooses a file chooses its content."""
    return Value(path.flat().changing(lambda taint: replace(taint, spliced=False)).taints).cleaned(CONTENT)


def parameter_value(ctx: FunctionContext, param: nodes.Param, handler: Handler | None) -> Value:
    annotation = param.annotation
    declared = declared_class(ctx, annotation)
    classes = symbols.mro(ctx.db, declared) if declared else ()
    if any(ancestor.name.startswith("enum.") or ancestor.name.endswith(".Literal") for ancestor in classes):
        return CLEAN
    if handler and param.name in handler.converted:
        return CLEAN
    if handler and param.name in handler.environments:
        return request_value(param, param.name, True)
    if handler and param.name in handler.inputs:
        return _input(ctx, param, handler)
    own = untrusted(Origin.PARAMETER, param.name, param, "{} is a parameter")
    is_sure = request_certainty(ctx, param)
    return own if is_sure is None else request_value(param, param.name, is_sure, own)


def _input(ctx: FunctionContext, param: nodes.Param, handler: Handler) -> Value:
    annotation, facts = param.annotation, set(handler.facts)
    if handler.is_typed:
        facts |= checked_facts(ctx, annotation, param.default)
    if EVERYWHERE in facts:
        return CLEAN
    if not (annotation and nodes.names_in(annotation) & {"dict", "Dict", "Any"}):
        facts |= {TEXT, MASS_ASSIGNMENT}
    if param.name in handler.uploads:
        facts |= CONTENT
    found = untrusted(Origin.REMOTE, param.name, param, f"{{}} {handler.says}", facts)
    model = model_of(ctx, annotation) if handler.is_typed else None
    return with_fields(found, field_facts(ctx.db, model), ".") if model else found


def with_fields(value: Value, known: Mapping[str, frozenset[str]], prefix: str = "") -> Value:
    """A form's or a model's data, with what is known of some fields. `prefix` is a dot for attributes."""
    entries: dict[object, Value] = {
        prefix + name: CLEAN if EVERYWHERE in facts else value.at(prefix + name).cleaned(facts)
        for name, facts in known.items()
    }
    return replace(value, entries={**value.entries, **entries})


def dependency_site(ctx: FunctionContext, param: nodes.Param) -> CallSite | None:
    """The call by which FastAPI fills a parameter, if that runs the project's code."""
    handler = handler_of(ctx)
    if not (handler and handler.is_typed) or param.name in handler.inputs:
        return None
    dependency = dependency_of(ctx, param)
    target = dependency and dependency[0].resolve_wide(dependency[1])
    cls = target if target and symbols.is_class(ctx.db, target) else None
    target = symbols.attribute_of(ctx.db, (cls, "__init__")) if cls else target
    heading = target and target.path and headings(ctx.db, key := Key(target.path, target.name))
    if not heading or heading.kind is not ScopeKind.FUNCTION:
        return None
    return CallSite(param, key, cls=cls, is_bound=cls is not None)
