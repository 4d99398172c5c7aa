"""What is known of a parameter besides its annotation: from its docstring, traces and callers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from liftls.semantic import symbols
from liftls.semantic.calls.graph import call_sites_in, calls_to, referrers_of
from liftls.semantic.calls.sites import passed
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context, definitions
from liftls.session.codegen import doctests, literals
from liftls.session.codegen.harm import PLAIN_METHODS
from liftls.session.codegen.names import Names
from liftls.suggest.annotations.name_heuristics import in_words
from liftls.syntax import nodes
from liftls.trace.evidence import observed
from liftls.trace.types import seen_types
from liftls.types import terms
from liftls.types.evaluation import type_of
from liftls.types.terms import Union

MOST_VALUES = 8
IN_DOCTESTS = "the examples in docstrings"
_MOST_CALLS = 40
_MOST_HOPS = 2


class Examples(NamedTuple):
    """Values as source for the tests, and types by where they were found, the most trusted first."""

    values: list[str]
    types: list[tuple[str, Union]]


def examples_of(names: Names, ctx: FunctionContext, param: nodes.Param, hops: int = _MOST_HOPS) -> Examples:
    values, types = list(traced_values(ctx, param)), []
    entry = ctx.scope.docstring and ctx.scope.docstring.entry("parameters", param.name)
    if entry and entry.type:
        types.append(("its docstring", in_words(ctx, entry.type)))
    if summary := observed(ctx):
        types.append(("traced calls", seen_types(ctx, summary, param)))
    shown = doctests.passed_to(ctx, param)
    values += shown
    given: Union = ()
    for caller, value in _arguments(ctx, param):
        known = terms.without(type_of(ctx.db, caller.key, value), terms.UNKNOWN)
        values += filter(None, [constant(names, caller, value)])
        relayed = next((outer for outer in caller.params if outer.name == nodes.dotted(value)), None)
        if (
            relayed
            and hops
            and not (known or relayed.stars)
            and len(caller.scope.bindings[relayed.name]) == 1
        ):
            outer = examples_of(names, caller, relayed, hops - 1)
            values += outer.values
            known = outer.types[0][1] if outer.types else ()
        given = terms.join(given, known)
    types += [("its callers", given), (IN_DOCTESTS, literals.types_of(shown))]
    # `None` alone shows only that an option was left out.
    telling = [(origin, found) for origin, found in types if terms.without(found, terms.NONE, terms.UNKNOWN)]
    return Examples(list(dict.fromkeys(values))[:MOST_VALUES], telling)


def traced_values(ctx: FunctionContext, param: nodes.Param) -> Iterator[str]:
    """Arguments of traced calls that did not raise."""
    summary = observed(ctx)
    for call in summary.kept if summary else ():
        value = call.arguments[summary.parameters.index(param.name)] if summary else None
        if call.outcome != "raised" and value and value.text and (text := literals.rewritten(value.text)):
            yield text


def constant(names: Names, ctx: FunctionContext, value: nodes.Expr) -> str | None:
    """Source for a literal, or for a constant or a class of the project, that stands in a definition."""
    text = ctx.text(value)
    if (dotted := nodes.dotted(value)) is None:
        return None if "***" in text else literals.rewritten(text)
    root, *steps = dotted.split(".")
    if symbols.binder_of(ctx.db, ctx.definition, root):
        return None
    ref = symbols.lookup(ctx.db, (ctx.key.path, root))
    is_named = any(step.lstrip("_")[:1].isupper() for step in (root, *steps))
    if not (ref and ref.path and is_named) or context(ctx.db, ref.path).is_test:
        return None
    return ".".join([names.of(ref), *steps])


def _arguments(ctx: FunctionContext, param: nodes.Param) -> Iterator[tuple[FunctionContext, nodes.Expr]]:
    """What the project's calls pass for a parameter, but for the calls that a test expects to fail."""
    db, found = ctx.db, []
    for key, site in islice(calls_to(db, ctx.key), _MOST_CALLS):
        found.append((FunctionContext(db, key), site.node, passed(db, site).get(param.name)))
    if not found and ctx.receiver and not ctx.function.name.id.startswith("__"):
        found += islice(_calls_by_name(ctx, param), _MOST_CALLS)
    for caller, call, value in found:
        if value and not any(map(_expects_failure, caller.scope.ancestors(call))):
            yield caller, value


def _calls_by_name(
    ctx: FunctionContext, param: nodes.Param
) -> Iterator[tuple[FunctionContext, nodes.Node, nodes.Expr | None]]:
    """The calls on objects of unknown type that have a method's name, and as many arguments as it takes."""
    name = ctx.function.name.id
    least = sum(not (other.default or other.stars) for other in ctx.params)
    if name in PLAIN_METHODS and least < 2:
        return
    for key in referrers_of(ctx.db, ctx.key):
        if definitions(ctx.db, key):
            caller, sites = FunctionContext(ctx.db, key), call_sites_in(ctx.db, key)
            for call in caller.scope.calls:
                if call.name == name and call not in sites and least <= len(call.args) <= len(ctx.params):
                    yield caller, call, call.argument(ctx.params.index(param), param.name)


def _expects_failure(node: nodes.Node) -> bool:
    items = node.items if isinstance(node, nodes.With) else ()
    return any(isinstance(item.value, nodes.Call) and "raises" in item.value.name.lower() for item in items)
