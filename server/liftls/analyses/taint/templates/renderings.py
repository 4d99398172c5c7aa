"""The code that renders a template's file, and the values that it gives the template."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import NamedTuple

from liftls.analyses.taint.domain.facts import XSS, is_harmless
from liftls.analyses.taint.domain.taints import ROWS, Step, Store
from liftls.analyses.taint.domain.values import CLEAN, DICT, Value, join
from liftls.analyses.taint.sources.declarations import assigned, declared_in, word_of
from liftls.analyses.taint.sources.requests import request_value
from liftls.analyses.taint.stores.reads import Read, is_model, stored_value
from liftls.analyses.taint.templates.outputs import Output, file_outputs, template_file
from liftls.analyses.taint.templates.terms import EACH, Term
from liftls.models.library import words
from liftls.plain import replace
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, context, members
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind

_FILE = re.compile(r"[\w./-]+\.(?:html?|xhtml|jinja2?|j2|tpl)")
_RENDERER = re.compile(r"render|template", re.IGNORECASE)
_NOT_HTML = re.compile(r"\.(?!html?\.)\w+\.(?:jinja2?|j2|tpl)$")


class Rendering(NamedTuple):
    """`whole` are dictionaries of variables. `implicit` has those that the framework adds."""

    outputs: tuple[Output, ...]
    named: Mapping[str, nodes.Expr]
    whole: tuple[nodes.Expr, ...]
    implicit: Mapping[str, Value]

    @property
    def operands(self) -> tuple[nodes.Expr, ...]:
        return (*self.named.values(), *self.whole)

    def shown(self, value_of: Callable[[nodes.Expr], Value]) -> Iterator[Value]:
        """What each output writes."""
        for term, _ in self.outputs:
            if given := self.named.get(term.variable):
                value = value_of(given)
            else:
                value = self.implicit.get(term.variable) or reduce(
                    join, [value_of(whole).at(term.variable) for whole in self.whole] or [CLEAN]
                )
            yield written(value, term)


def written(variable: Value, term: Term) -> Value:
    return reduce(_part, term.path, variable).cleaned(term.facts)


def _part(value: Value, key: str | int) -> Value:
    """A template looks for an entry and for an attribute alike."""
    if key == EACH:
        return value.any_element()
    if isinstance(key, int) or key in value.entries or value.kind == DICT:
        return value.at(key)
    return (
        Value(value.at(f".{key}").taints + value.at(key).taints) if value.parameter else value.at(f".{key}")
    )


def renderings(ctx: FunctionContext) -> Iterator[tuple[nodes.Expr, Rendering]]:
    """Each with the call that renders, or else the value that a view returns for its template."""
    for call in ctx.scope.calls:
        if _RENDERER.search(call.name) and call.name != "get_template" and (found := _by_call(ctx, call)):
            yield call, found
    if name := _template_of_result(ctx):
        for result in ctx.scope.returned:
            if found := _rendering(ctx, name, result, {}, (result,), _of_view(ctx, result)):
                yield result, found
    elif ctx.scope.kind is not ScopeKind.FUNCTION and (owner := ctx.definition.owner):
        for _, value in ctx.scope.bindings.get("template_name", ()):
            is_alone = not members(ctx.db, Symbol(ctx.key.path, owner, "get_context_data"))
            if (
                value
                and is_alone
                and (name := _name(ctx, value))
                and (found := _rendering(ctx, name, value, {}, (), _of_view(ctx, value)))
            ):
                yield value, found


def _name(ctx: FunctionContext, node: nodes.Expr | None) -> str | None:
    if isinstance(node, nodes.Name | nodes.Attribute) and "template" in word_of(node).lower():
        node = (assigned(ctx, node) or (ctx, None))[1]
    if isinstance(node, nodes.Call) and node.name == "get_template":
        node = node.argument(0)
    name = node.value if isinstance(node, nodes.Str) else None
    return name if name and _FILE.fullmatch(name) and not _NOT_HTML.search(name) else None


def _by_call(ctx: FunctionContext, call: nodes.Call) -> Rendering | None:
    positional = [arg.value for arg in call.args if not (arg.keyword or arg.star)]
    receiver = (
        call.func.value if isinstance(call.func, nodes.Attribute) and call.name.startswith("render") else None
    )
    if isinstance(receiver, nodes.Name):
        receiver = (assigned(ctx, receiver) or (ctx, None))[1]
    candidates = [
        receiver if isinstance(receiver, nodes.Call) else None,
        *positional[:2],
        call.argument(None, "name", "template", "template_name"),
    ]
    at, name = next(
        ((at, name) for at, node in enumerate(candidates) if (name := _name(ctx, node))), (0, None)
    )
    if not name:
        return None
    whole = [node for node in positional[at:] if word_of(node) != "request"][:1]
    whole += [arg.value for arg in call.args if arg.star == "**" or arg.keyword == "context"]
    named = {arg.keyword: arg.value for arg in call.args if arg.keyword and arg.keyword != "request"}
    # Flask escapes by the file's suffix.
    is_raw = ctx.called(call).startswith(("flask.", "quart.")) and not name.endswith(("htm", "html"))
    return _rendering(ctx, name, call, named, tuple(whole), {}, escapes=not (is_raw and ".htm" in name))


def _template_of_result(ctx: FunctionContext) -> str | None:
    node, owner = ctx.scope.node, ctx.definition.owner
    if not isinstance(node, nodes.FunctionDef):
        return None
    if owner and node.name.id == "get_context_data":
        return _name(ctx, _class_option(ctx, "template_name")[1])
    calls = (
        call
        for call in node.decorators
        if isinstance(call, nodes.Call) and call.name in words("template-decorators")
    )
    return next(filter(None, (_name(ctx, call.argument(0, "renderer")) for call in calls)), None)


def _class_option(ctx: FunctionContext, option: str) -> tuple[FunctionContext, nodes.Expr | None]:
    declared = declared_in(ctx.db, Ref(ctx.definition.owner or "", ctx.key.path))
    return [(ctx, None), *((home, statement.value) for name, home, statement in declared if name == option)][
        -1
    ]


def _of_view(ctx: FunctionContext, node: nodes.Node) -> dict[str, Value]:
    """The rows that one of Django's generic views gives its template."""
    home, given = _class_option(ctx, "model") if ctx.definition.owner else (ctx, None)
    cls = given and home.resolve_wide(given)
    if not (cls and is_model(ctx.db, cls)):
        return {}
    rows, short = stored_value(node, Read(Store("model", cls.name, cls.path), ROWS)), cls.name.lower()
    own = _class_option(ctx, "context_object_name")[1]
    names = [
        "object",
        "object_list",
        "page_obj",
        *([own.literal_text] if isinstance(own, nodes.Str) else [short, f"{short}_list"]),
    ]
    return dict.fromkeys(names, rows)


def _rendering(
    ctx: FunctionContext,
    name: str,
    node: nodes.Expr,
    named: Mapping[str, nodes.Expr],
    whole: tuple[nodes.Expr, ...],
    implicit: Mapping[str, Value],
    escapes: bool = True,
) -> Rendering | None:
    db, root = ctx.db, context(ctx.db, ctx.key.path).root
    if not (root and (file := template_file(db, root, ctx.key.path, name))):
        return None
    for plain in whole:  # Most dictionaries are written out, so only some of their entries matter.
        keys = [pair.key for pair in plain.pairs] if isinstance(plain, nodes.Dict) else [None]
        if isinstance(plain, nodes.Dict) and all(isinstance(key, nodes.Str) for key in keys):
            named = {
                **named,
                **{
                    pair.key.literal_text: pair.value
                    for pair in plain.pairs
                    if isinstance(pair.key, nodes.Str)
                },
            }
            whole = tuple(other for other in whole if other is not plain)
    request = request_value(node, "request", True).changing(
        lambda taint: replace(taint, steps=(Step(node, "{} gives its template the client's request"),))
    )
    outputs = file_outputs(db, (file, root, escapes))
    implicit = {
        term.variable: value
        for term, _ in outputs
        if term.variable not in named
        and (value := request if term.variable == "request" else implicit.get(term.variable))
        if not all(is_harmless(taint.harmless_in, XSS) for taint in written(value, term).made())
    }
    outputs = tuple(output for output in outputs if whole or output.term.variable in {*named, *implicit})
    used = {output.term.variable for output in outputs}
    return (
        Rendering(outputs, {key: value for key, value in named.items() if key in used}, whole, implicit)
        if outputs
        else None
    )
