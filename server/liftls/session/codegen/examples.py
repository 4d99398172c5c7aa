"""What is known of a parameter besides its annotation: from its docstring, traces, callers and uses."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from liftls.semantic import classes, symbols
from liftls.semantic.calls.graph import calls_to
from liftls.semantic.calls.sites import passed
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context
from liftls.session.codegen.names import Names
from liftls.suggest.annotations.name_heuristics import in_words
from liftls.suggest.annotations.suggestions import suggested
from liftls.syntax import nodes
from liftls.trace.evidence import observed
from liftls.trace.types import seen_types
from liftls.types import terms
from liftls.types.evaluation import type_of
from liftls.types.terms import Union

MOST_VALUES = 8
_MOST_CALLS = 40
_MOST_HOPS = 2
_LONGEST = 80
_LIKELY = 0.5
_TAKE_ANYTHING = ("str", "repr", "bool", "isinstance", "type", "id", "hash", "format", "callable")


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
    types.append(("its callers", given))
    for base in classes.overridden(ctx.db, ctx.key)[:1] if ctx.function.name.id != "__init__" else ():
        inherited = FunctionContext(ctx.db, base)
        at = ctx.scope.params.index(param)
        if hops and inherited.scope.params[at:] and inherited.scope.params[at].name == param.name:
            values += examples_of(names, inherited, inherited.scope.params[at], 0).values
    # `None` alone shows only that an option was left out.
    telling = [(origin, found) for origin, found in types if terms.without(found, terms.NONE, terms.UNKNOWN)]
    return Examples(list(dict.fromkeys(values))[:MOST_VALUES], telling)


def inferred_type(ctx: FunctionContext, param: nodes.Param) -> Union:
    """The annotation that liftls would suggest, if it is likelier than not."""
    best = suggested(ctx.db, ctx.key).by_name.get(param.name, [])[:1]
    return best[0].types if best and best[0].probability >= _LIKELY else ()


def takes_anything(ctx: FunctionContext, param: nodes.Param) -> bool:
    """Whether the function does to a parameter only what works for every value."""

    def is_safe(use: nodes.Node) -> bool:
        match parent := ctx.scope.parents.get(use):
            case nodes.Compare():
                is_item = parent.ops in (("in",), ("not in",)) and parent.operands[0] is use
                return is_item or set(parent.ops) <= {"==", "!=", "is", "is not"}
            case nodes.Arg(star=""):
                call = ctx.scope.parents[parent]
                return isinstance(call, nodes.Call) and call.args[0] is parent and _is_lenient(ctx, call)
            case nodes.Assign():
                return all(isinstance(target, nodes.Attribute | nodes.Subscript) for target in parent.targets)
        return isinstance(parent, nodes.If | nodes.Return | nodes.FormattedValue)

    return not ctx.scope.captures(param.name) and all(map(is_safe, ctx.scope.uses.get(param.name, ())))


def _is_lenient(ctx: FunctionContext, call: nodes.Call) -> bool:
    is_kept = isinstance(call.func, nodes.Attribute) and call.name in ("append", "appendleft", "add")
    return is_kept or ctx.called(call).removeprefix("builtins.") in _TAKE_ANYTHING


def traced_values(ctx: FunctionContext, param: nodes.Param) -> Iterator[str]:
    """Arguments of traced calls that did not raise."""
    summary = observed(ctx)
    for call in summary.kept if summary else ():
        value = call.arguments[summary.parameters.index(param.name)] if summary else None
        if call.outcome != "raised" and value and value.text and (text := _literal(value.text)):
            yield text


def constant(names: Names, ctx: FunctionContext, value: nodes.Expr) -> str | None:
    """Source for a literal, or for a constant or a class of the project, that stands in a definition."""
    text = ctx.text(value)
    if (dotted := nodes.dotted(value)) is None:
        return None if "***" in text else _literal(text)
    root, *steps = dotted.split(".")
    if symbols.binder_of(ctx.db, ctx.definition, root):
        return None
    ref = symbols.lookup(ctx.db, (ctx.key.path, root))
    is_named = any(step.lstrip("_")[:1].isupper() for step in (root, *steps))
    if not (ref and ref.path and is_named) or context(ctx.db, ref.path).is_test:
        return None
    return ".".join([names.of(ref), *steps])


def _literal(text: str) -> str | None:
    """A literal, written anew so that nothing else in the text gets into the tests."""
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if len(text) <= _LONGEST:
            tree = ast.parse(text, mode="eval")
            ast.literal_eval(tree)
            return ast.unparse(tree)
    return None


def _arguments(ctx: FunctionContext, param: nodes.Param) -> Iterator[tuple[FunctionContext, nodes.Expr]]:
    """What the project's calls pass for a parameter, but for the calls that a test expects to fail."""
    for key, site in islice(calls_to(ctx.db, ctx.key), _MOST_CALLS):
        caller, value = FunctionContext(ctx.db, key), passed(ctx.db, site).get(param.name)
        if value and not any(map(_expects_failure, caller.scope.ancestors(site.node))):
            yield caller, value


def _expects_failure(node: nodes.Node) -> bool:
    items = node.items if isinstance(node, nodes.With) else ()
    return any(isinstance(item.value, nodes.Call) and "raises" in item.value.name.lower() for item in items)
