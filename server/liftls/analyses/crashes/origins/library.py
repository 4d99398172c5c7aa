"""Origins in what libraries give, by `models/crashes/results.toml` and by the stubs."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator

from liftls.analyses.crashes.scenarios.operations import models_of
from liftls.analyses.crashes.scenarios.reach import Reach
from liftls.analyses.crashes.scenarios.values import Bad, Origin
from liftls.models.failures import Result, failures
from liftls.models.library import words
from liftls.plain import replace
from liftls.semantic import symbols
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol
from liftls.semantic.stdlib import is_standard
from liftls.syntax import nodes
from liftls.types import terms
from liftls.types.evaluation import type_of
from liftls.types.members import catalog_of

_STATES: dict[str, str] = {
    "none": "is None",
    "empty": "is empty",
    "short": "has one item",
    "zero": "is zero",
    "unlisted": "has no entry",
}
_OF_BUILTINS = frozenset({*dir(str), *dir(list), *dir(dict)} - {"get", "copy", "count", "update", "title"})
_A_SEPARATOR = re.compile("sep|delim|char|split|token|marker")
_A_KEY = re.compile(r"[\w.: -]+")
_ANCHOR = re.compile(r"\$|\\[ZzbB]|\(\?[=!<]")


def library_origins(
    ctx: FunctionContext, call: nodes.Call, reach: Reach, tried: tuple[Bad, ...]
) -> Iterator[Origin]:
    if call.name == "int" and "large" in tried:
        yield from _parsed_numbers(ctx, call, reach)
    models = [model for model in _models(ctx, call) if _applies(ctx, call, model)]
    whole = awaited(ctx, call)
    for model in models:
        is_used = model.gives in tried and reach.of_node(whole, model.gives)
        if is_used and (origin := _modelled(ctx, call, model)):
            yield replace(origin, node=whole)
            if origin.bad == "short" and len(call.args) == 1 and reach.of_node(call, "long"):
                yield replace(
                    origin, bad="long", note="has more items if the text has the separator more often"
                )
        if model.has_empty_items and "empty" in tried:
            yield from _empty_items(ctx, call, reach)
    if (
        not models
        and "none" in tried
        and call.name not in ("get", "pop")
        and (origin := _declared(ctx, call, reach))
    ):
        yield origin


def awaited(ctx: FunctionContext, call: nodes.Call) -> nodes.Expr:
    """A call, with its `await` if it has one."""
    parent = ctx.scope.parents.get(call)
    return parent if type(parent) is nodes.Await else call


def argument_origins(ctx: FunctionContext, reach: Reach) -> Iterator[Origin]:
    """A program may be run with no arguments."""
    for root, path in (("sys", "sys.argv"), ("argv", "argv")):
        uses = (use if root == path else ctx.scope.parents[use] for use in ctx.scope.uses.get(root, ()))
        named = (use for use in uses if isinstance(use, nodes.Expr) and nodes.dotted(use) == path)
        if (
            (use := next(named, None))
            and ctx.library_name(use) == "sys.argv"
            and reach.of_path(path, "short")
        ):
            yield Origin(
                "short", "library", use, "has one item if there are no arguments", path, inputs=(use,)
            )


def _models(ctx: FunctionContext, call: nodes.Call) -> list[Result]:
    table = failures().results
    if call.name == "get" and ".request." in f".{nodes.dotted(call.func)}":
        return table.all("", "get")
    found = models_of(ctx, call, table)
    if found or type(call.func) is not nodes.Attribute:
        return found
    if call.name in ("match", "search", "fullmatch") and _is_used_with(ctx, call, words("match-methods")):
        return table.all(f"re.compile().{call.name}")
    if call.name == "find" and _is_used_with(ctx, call, words("element-attributes")):
        return table.all("bs4.BeautifulSoup().find")
    return []


def _is_used_with(ctx: FunctionContext, call: nodes.Call, attributes: frozenset[str]) -> bool:
    """Whether a method is no function of the project, and one of some attributes is taken of its result."""
    scope = ctx.scope
    targets = getattr(scope.parents.get(call), "targets", ())
    uses = [call, *(use for target in targets for use in scope.uses.get(nodes.dotted(target) or "", ()))]
    is_own = getattr(ctx.resolve_wide(call.func), "path", None)
    return not is_own and any(getattr(scope.parents.get(use), "name", "") in attributes for use in uses)


def _applies(ctx: FunctionContext, call: nodes.Call, model: Result) -> bool:
    positional = [arg for arg in call.args if not arg.keyword]
    if any(arg.star for arg in call.args) or len(positional) not in (model.arguments or [len(positional)]):
        return False
    default = call.argument(model.default_at, "default") if model.default_at else None
    return default is None or nodes.is_none(default)


def _inputs(call: nodes.Call, model: Result) -> tuple[nodes.Expr, ...]:
    if model.subject is not None:
        return tuple(filter(None, [call.argument(model.subject)]))
    receiver = [call.func.value] if type(call.func) is nodes.Attribute else []
    return (*receiver, *(arg.value for arg in call.args))


def _modelled(ctx: FunctionContext, call: nodes.Call, model: Result) -> Origin | None:
    bad, is_weak, names = model.gives, False, {param.name for param in ctx.params}
    if model.is_regex:
        pattern = _pattern_of(ctx, call, model)
        # A search gets to the end of the text, where `$` holds.
        if pattern and call.name == "search" and "^" not in pattern and not pattern.endswith("\\$"):
            pattern = pattern.removesuffix("$")
        if pattern is not None and call.name != "fullmatch" and _matches_anything(pattern):
            return None
        is_weak = pattern is None and not any(
            type(text) is nodes.Name and text.id in names for text in _inputs(call, model)
        )
    elif call.name in ("get", "pop") and not ctx.called(call).startswith("os."):
        if not _may_lack_key(ctx, call):
            return None
    elif bad == "short" and nodes.is_none(call.argument(0)):
        bad = "empty"
    elif bad == "short" and type(separator := call.argument(0)) is nodes.Name and not ctx.called(call):
        # Other classes than `str` have a `split` too.
        is_weak = separator.id in names and not _A_SEPARATOR.search(separator.id)
    inputs = _inputs(call, model)
    if (
        call.name.endswith(("split", "splitlines"))
        and inputs
        and evaluate(inputs[0], ctx.constant) is not UNKNOWN
    ):
        return None
    return Origin(bad, "library", call, f"{_STATES[bad]} if {model.when}", is_weak=is_weak, inputs=inputs)


def _may_lack_key(ctx: FunctionContext, call: nodes.Call) -> bool:
    """Whether `get` is a mapping's, and not that of a queue, a client or a manager of rows."""
    key = call.args[0].value
    if type(ctx.scope.parents.get(call)) is nodes.Await:
        return False
    if any(arg.keyword not in (None, "default", "type") for arg in call.args):
        return False
    assert isinstance(call.func, nodes.Attribute)
    written = value_behind(ctx, call.func.value)
    if type(written) is nodes.Dict and type(key) is nodes.Str:
        return all(type(pair.key) is nodes.Str and pair.key.value != key.value for pair in written.pairs)
    if type(key) is nodes.Str and key.value is not None:
        return _A_KEY.fullmatch(key.value) is not None
    is_plain = type(call.func.value) is nodes.Name and _is_used_with(ctx, call, _OF_BUILTINS)
    return type(written) is nodes.Dict or is_plain or terms.NONE in type_of(ctx.db, ctx.key, call)


def value_behind(ctx: FunctionContext, node: nodes.Expr) -> nodes.Expr | None:
    """The one expression that a variable, a global or a field is assigned. It may stand in another unit."""
    if type(node) is nodes.Name and node.id in ctx.scope.bindings:
        bindings = ctx.scope.bindings[node.id]
        return bindings[0].value if len(bindings) == 1 else None
    slot = None
    if type(node) is nodes.Name:
        ref = symbols.lookup(ctx.db, (ctx.key.path, node.id))
        slot = Symbol(ref.path, "", ref.name) if ref and ref.path else None
    elif type(node) is nodes.Attribute and (holder := ctx.resolve_wide(node.value)):
        slot = symbols.home_of(ctx.db, (holder, node.name))
    else:
        return node
    found = (
        [binding for _, bindings in symbols.slot_bindings(ctx.db, slot) for binding in bindings]
        if slot
        else []
    )
    return found[0].value if len(found) == 1 else None


def _pattern_of(ctx: FunctionContext, call: nodes.Call, model: Result) -> str | None:
    written = call.argument(0) if model.subject else getattr(call.func, "value", None)
    defaults = {param.name: param.default for param in ctx.params}
    written = defaults.get(nodes.dotted(written) or "") or written
    node = written and value_behind(ctx, written)
    if type(node) is nodes.Call and node.name == "compile":
        node = node.argument(0)
    elif type(node) is nodes.Call:
        return None
    text = evaluate(node) if node else UNKNOWN
    return text.decode("latin-1") if isinstance(text, bytes) else text if isinstance(text, str) else None


def _matches_anything(pattern: str) -> bool:
    """Whether it matches the empty text, and asks nothing of what follows, but perhaps `.*$`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            takes_nothing = any(re.match(pattern, "", flags) for flags in (0, re.VERBOSE))
    except (re.error, OverflowError, RecursionError):
        return True
    return takes_nothing and (not _ANCHOR.search(pattern) or ".*" in pattern)


def _empty_items(ctx: FunctionContext, call: nodes.Call, reach: Reach) -> Iterator[Origin]:
    """A line, or a part between two separators, may be empty."""
    scope, note = ctx.scope, "may give an empty string"
    targets = getattr(scope.parents.get(call), "targets", ())
    names = [
        target.id for target in targets if type(target) is nodes.Name and len(scope.bindings[target.id]) == 1
    ]
    if call.name == "splitlines" and call.args:
        return
    inputs = (call.func.value,) if type(call.func) is nodes.Attribute else ()
    for use in (call, *(use for name in names for use in scope.uses.get(name, ()))):
        parent = scope.parents.get(use)
        if isinstance(parent, nodes.For | nodes.Loop) and type(parent.target) is nodes.Name:
            if reach.of_path(parent.target.id, "empty"):
                yield Origin("empty", "library", call, note, parent.target.id, parent, inputs=inputs)
        elif (
            type(parent) is nodes.Subscript
            and type(parent.index) is not nodes.Slice
            and reach.of_node(parent, "empty")
        ):
            yield Origin("empty", "library", parent, "may be an empty string", inputs=inputs)


def _parsed_numbers(ctx: FunctionContext, call: nodes.Call, reach: Reach) -> Iterator[Origin]:
    """Text may spell any number, unless it is cut to a few digits."""
    text = call.argument(0)
    if text is None or type(text) is nodes.BinOp:
        return
    sources = (value_behind(ctx, name) for name in nodes.free_names(text) if name.id in ctx.scope.bindings)
    parts = [part for root in (text, *sources) if root for part in nodes.walk(root)]
    is_cut = any(
        getattr(part, "upper", None) or getattr(part, "name", "") in ("group", "groups", "read")
        for part in parts
    )
    for bad, number in (("large", "0x110000 or more"), ("surrogate", "a surrogate, such as 0xD800")):
        if reach.of_node(call, bad):  # type: ignore[arg-type]
            yield Origin(bad, "library", call, f"may be {number}", is_weak=is_cut, inputs=(text,))  # type: ignore[arg-type]


def _declared(ctx: FunctionContext, call: nodes.Call, reach: Reach) -> Origin | None:
    """A result that the stubs declare optional."""
    is_listed = call.name in words("optional-methods") and type(call.func) is nodes.Attribute
    name = "" if is_listed else ctx.called(call)
    is_asked = (
        is_listed
        or (is_standard(name) and not name.startswith("builtins."))
        or (name and ctx.settings.profile == "strict")
    )
    if not is_asked or not reach.of_node(call, "none") or not (is_listed or _may_be_optional(ctx, name)):
        return None
    if getattr(ctx.resolve_wide(call.func), "path", None):
        return None
    types = type_of(ctx.db, ctx.key, call)
    if terms.NONE not in types or terms.UNKNOWN in types or any(cls.is_own for cls in types):
        return None
    is_weak = call.name in words("seldom-none") or not (is_listed or is_standard(name))
    receiver = [call.func.value] if type(call.func) is nodes.Attribute else []
    note = "is always None" if types == (terms.NONE,) else "is declared to give None in some cases"
    return Origin(
        "none", "library", call, note, is_weak=is_weak, inputs=(*receiver, *(arg.value for arg in call.args))
    )


def _may_be_optional(ctx: FunctionContext, name: str) -> bool:
    """Whether it is worth asking for the type of a call of a library's function."""
    catalog = catalog_of(ctx.db, ctx.key.path)
    holder, _, method = name.rpartition(f"{symbols.CALL}.")
    symbol = catalog.library.named(holder or name) if symbols.CALL not in holder else None
    if symbol is None:
        return False
    found = catalog.find(symbol, method) if holder else None
    member = found.member if found else None if holder else catalog.declaration(symbol)
    return member is not None and any(terms.NONE in signature.returns for signature in member.signatures)
