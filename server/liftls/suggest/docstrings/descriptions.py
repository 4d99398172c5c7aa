"""Descriptions for a function's parameters and its result, from what the project already says."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from liftls.data.changes import Result
from liftls.data.choices import spelling
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Query
from liftls.flow.dataflow import falls_through
from liftls.semantic import symbols
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.calls.sites import CallSite, passed
from liftls.semantic.classes import overridden
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import name_parts
from liftls.suggest.docstrings.wording import (
    Wording,
    adapted,
    class_wording,
    is_filler,
    source_of,
    wording_of,
)
from liftls.suggest.similar import lenders
from liftls.syntax import nodes
from liftls.syntax.facts import Key

Source = Literal["overridden", "class", "callee", "similar", "renamed"]

# Each confidence follows what `tests/benchmarks/suggestions.py` measures for its kind.
_CONFIDENCE: dict[Source, float] = {"overridden": 0.85, "class": 0.3, "renamed": 0.1}
# For a parameter of the same name: the least support, and the confidence that it gives.
_BY_SUPPORT = ((0.8, 0.85), (0.7, 0.7), (0.55, 0.55), (0.45, 0.25))
# By how many of these hold: the name is the same, the value has no other use, another docstring agrees.
_BY_SIGNS = (0.1, 0.25, 0.6, 0.85)
# With less support, only a parameter this alike is worth a look. One of another name must be so too.
_WORTH_A_LOOK = 0.55
_LOWEST = 0.1
_MOST_CITED = 2
_MOST_CALLS = 4


class Description(NamedTuple):
    text: str
    # The type that the entry had where it was found.
    type: str | None
    confidence: float
    source: Source
    evidence: tuple[Evidence, ...]


class _Found(NamedTuple):
    """`wording` is of the parameter `name` of the function or class `holder`."""

    source: Source
    holder: Key
    name: str
    wording: Wording
    likeness: float = 1.0


@Query
def borrowed_descriptions(db: Database, parameter: tuple[Key, str]) -> tuple[Description, ...]:
    """Best first. The function's own docstring plays no part."""
    ctx = FunctionContext(db, parameter[0])
    param = next(param for param in ctx.params if param.name == parameter[1])
    groups: dict[str, list[tuple[_Found, str]]] = {}
    for found in (
        *_overridden(ctx, param),
        *_callees(ctx, param),
        *_class(ctx, param),
        *_similar(ctx, param),
    ):
        if text := _fitted(ctx, param, found):
            groups.setdefault(" ".join(re.findall(r"\w+", text.lower())), []).append((found, text))
    weights = {name: sum(found.likeness**4 for found, _ in group) for name, group in groups.items()}
    described = [
        _description(ctx, param, group, weights[name] / sum(weights.values()))
        for name, group in groups.items()
    ]
    return tuple(
        sorted(
            (description for description in described if description.confidence),
            key=lambda description: -description.confidence,
        )
    )


def _description(
    ctx: FunctionContext, param: nodes.Param, group: list[tuple[_Found, str]], share: float
) -> Description:
    """`group` are those who agree on a text, and `share` is their part of all the likeness found."""
    distinct = {found.wording.place: found for found, _ in group}
    rated = [(_confidence(ctx, param, found, len(distinct), share), found, text) for found, text in group]
    confidence, best, text = max(rated, key=lambda rating: rating[0])
    others = [other for place, other in distinct.items() if place != best.wording.place]
    is_same = best.wording.default == source_of(ctx, param.default)
    return Description(
        text,
        best.wording.type if is_same else None,
        confidence,
        best.source,
        tuple(_evidence(param, other) for other in (best, *others)[:_MOST_CITED]),
    )


def _confidence(
    ctx: FunctionContext, param: nodes.Param, found: _Found, agreeing: int, share: float
) -> float:
    if found.source == "callee":
        return _BY_SIGNS[(found.name == param.name) + (len(ctx.scope.uses[param.name]) == 1) + (agreeing > 1)]
    if found.source != "similar":
        return _CONFIDENCE[found.source]
    # A name of several words is seldom shared by chance.
    support = found.likeness + 0.05 * min(agreeing - 1, 3) + 0.05 * (len(name_parts(param.name)) > 1)
    annotations = {
        spelling(written)
        for written in (found.wording.annotation, source_of(ctx, param.annotation))
        if written
    }
    support = support * (1 + share) / 2 - 0.15 * (len(annotations) > 1)
    fallback = _LOWEST if found.likeness >= _WORTH_A_LOOK else 0
    return next((value for least, value in _BY_SUPPORT if support >= least), fallback)


def _evidence(param: nodes.Param, found: _Found) -> Evidence:
    holder = f"`{found.holder.name}`"
    who = {
        "overridden": f"the overridden method {holder}",
        "class": f"the class {holder}",
        "callee": f"`{param.name}` is passed on to {holder}, which",
    }.get(found.source, f"the similar function {holder}")
    return Evidence("calls", found.wording.place, f"{who} describes `{found.name}`")


def _fitted(ctx: FunctionContext, param: nodes.Param, found: _Found) -> str:
    text, own = found.wording.text, {own_param.name for own_param in ctx.scope.params}
    is_function = found.source != "class"
    absent = wording_of(ctx.db, found.holder).names - own if is_function else frozenset[str]()
    # "The width in pixels" is no description of `height`.
    if found.source == "renamed" and {*name_parts(found.name)} - {*name_parts(param.name)} & {
        *name_parts(text)
    }:
        return ""
    text = adapted(
        text, {found.name: param.name}, absent, found.wording.default == source_of(ctx, param.default)
    )
    declared = f"{found.wording.type} {source_of(ctx, param.annotation)}"
    return "" if is_filler(f"{param.name} {declared}", text) else text


@Query
def _parameter_names(db: Database, key: Key) -> tuple[str, ...]:
    return tuple(param.name for param in FunctionContext(db, key).params)


def _overridden(ctx: FunctionContext, param: nodes.Param) -> Iterator[_Found]:
    own = _parameter_names(ctx.db, ctx.key)
    for base in overridden(ctx.db, ctx.key):
        name, theirs = param.name, _parameter_names(ctx.db, base)
        # An override may rename a parameter, but a constructor is free to take others.
        if name not in theirs and len(theirs) == len(own) and not base.name.endswith(("__init__", "__new__")):
            name = theirs[own.index(name)] if theirs[own.index(name)] not in own else name
        if wording := wording_of(ctx.db, base).parameters.get(name):
            yield _Found("overridden", base, name, wording)
            return


def _unchanged_uses(ctx: FunctionContext, param: nodes.Param) -> list[nodes.Name]:
    return ctx.scope.uses.get(param.name, []) if len(ctx.scope.bindings[param.name]) == 1 else []


def _site_of(ctx: FunctionContext, call: nodes.Node) -> CallSite | None:
    """That of the other function which a call names; for a class, its `__init__`."""
    sites = reversed(call_sites_in(ctx.db, ctx.key).get(call, ()))
    return next((site for site in sites if site.callee not in (None, ctx.key) and not site.via), None)


def _callees(ctx: FunctionContext, param: nodes.Param) -> Iterator[_Found]:
    parents = ctx.scope.parents
    arguments = [(use, parents[use]) for use in _unchanged_uses(ctx, param)]
    calls = [(use, parents[arg]) for use, arg in arguments if isinstance(arg, nodes.Arg) and not arg.star]
    for use, call in calls[:_MOST_CALLS]:
        if (site := _site_of(ctx, call)) and (callee := site.callee):
            for name, value in passed(ctx.db, site).items():
                if value is use and (wording := wording_of(ctx.db, callee).parameters.get(name)):
                    yield _Found("callee", callee, name, wording)


def _class(ctx: FunctionContext, param: nodes.Param) -> Iterator[_Found]:
    """The attribute in which the value is stored, or the class's parameter or attribute of its name."""
    owner, receiver = ctx.definition.owner, ctx.receiver
    if not owner:
        return
    holders = (ctx.scope.parents[use] for use in _unchanged_uses(ctx, param))
    targets = [target for holder in holders if isinstance(holder, nodes.Assign) for target in holder.targets]
    stored = [
        target.name.lstrip("_")
        for target in targets
        if isinstance(target, nodes.Attribute) and receiver and nodes.dotted(target.value) == receiver.name
    ]
    worded, is_constructor = class_wording(ctx.db, ctx.key.path, owner), ctx.key.name.endswith(".__init__")
    # What the class says of its parameters is the constructor's own documentation.
    told = worded.attributes if is_constructor else {**worded.parameters, **worded.attributes}
    makes_one = is_constructor or symbols.has_decorator(ctx.definition, "classmethod")
    if name := next(
        (candidate for candidate in ([*stored, param.name] if makes_one else stored) if candidate in told),
        None,
    ):
        yield _Found("class", Key(ctx.key.path, owner), name, told[name])


def _similar(ctx: FunctionContext, param: nodes.Param) -> Iterator[_Found]:
    for key, name, likeness in lenders(ctx.db, (ctx.key, param.name, "description")):
        wording = wording_of(ctx.db, key).parameters.get(name)
        if wording and (name == param.name or likeness >= _WORTH_A_LOOK):
            yield _Found("similar" if name == param.name else "renamed", key, name, wording, likeness)


def borrowed_result(ctx: FunctionContext) -> tuple[Result, Evidence] | None:
    """What the overridden method says of the result, or the one callee whose result is handed on."""
    scope = ctx.scope
    sources = [(base, f"the overridden method `{base.name}`") for base in overridden(ctx.db, ctx.key)]
    if callee := _sole_source(ctx):
        sources.append((callee, f"the result comes from `{callee.name}`, which"))
    for key, who in sources:
        worded = wording_of(ctx.db, key)
        absent = worded.names - {param.name for param in scope.params}
        if worded.result and (text := adapted(worded.result.text, {}, absent, True)):
            # A generator's annotation is not the type of what it yields.
            declared = None if scope.is_generator else source_of(ctx, ctx.function.returns)
            result = Result(scope.is_generator, text, declared or worded.result.type)
            if _is_generator(ctx.db, key) == scope.is_generator:
                return result, Evidence("calls", worded.result.place, f"{who} describes the result")
    return None


@Query
def _is_generator(db: Database, key: Key) -> bool:
    return FunctionContext(db, key).scope.is_generator


def _sole_source(ctx: FunctionContext) -> Key | None:
    scope = ctx.scope
    if scope.is_generator:
        values = [node.value if node.delegates else None for node in scope.nodes if type(node) is nodes.Yield]
    else:
        values = [node.value for node in scope.nodes if type(node) is nodes.Return]
        if falls_through(ctx):
            values.append(None)
    calls = [value.value if isinstance(value, nodes.Await) else value for value in values]
    sites = (_site_of(ctx, call) if call else None for call in calls)
    callees = {site.callee if site else None for site in sites}
    return callees.pop() if len(callees) == 1 else None
