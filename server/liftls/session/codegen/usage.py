"""What the uses of a parameter with no annotation show about the values that it takes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.semantic import classes
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.calls.sites import passed
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import headings, keys_in
from liftls.semantic.symbols import Ref
from liftls.suggest.annotations import inference
from liftls.suggest.annotations.suggestions import suggested
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.types import declared, terms
from liftls.types.evaluation import type_of
from liftls.types.members import catalog_of
from liftls.types.terms import Union

_LIKELY = 0.5
_MOST_HOPS = 3
_COMPARISON = re.compile(r"__(?:eq|ne|lt|le|gt|ge)__")
_TAKE_ANYTHING = ("str", "repr", "bool", "isinstance", "type", "id", "hash", "format", "callable")
_SORTERS = ("bisect.", "heapq.")
_PARSER = re.compile(
    r"(?i)parse|tokeni[sz]|^(?:fullmatch|match|search|int|float|loads|strptime|fromisoformat)$"
)
_TAKE_ITEMS = ("list", "tuple", "set", "frozenset", "sorted", "len", "iter", "enumerate", "zip", "sum")
# The methods of builtin containers whose arguments are keys or items.
_KEEP = (
    "append", "appendleft", "add", "discard", "get", "setdefault", "count", "index", "remove",
    "__getitem__", "__setitem__", "__delitem__", "__contains__",
)  # fmt: skip
# The sources of clues that lie in what the code does with a parameter, and not in its name.
_IN_THE_CODE = re.compile(
    r"\b(?:required|assigned|library|tested|fallback|replaced|scaled|counted|joined|operand|compared|among|has|used)\b"
)

_Use = tuple[FunctionContext, nodes.Expr]


def inferred_type(ctx: FunctionContext, param: nodes.Param) -> Union:
    """The annotation that liftls would suggest if it is likelier than not, or a type that fits every use.

    An optional parameter has none if the code calls it, or if only its name suggests one.
    """
    catalog, uses = catalog_of(ctx.db, ctx.key.path), list(_uses(ctx, param.name, _MOST_HOPS))
    parents = [here.scope.parents.get(use) for here, use in uses]
    read = {parent.name for parent in parents if isinstance(parent, nodes.Attribute)}
    owner = ctx.definition.owner
    if owner and _COMPARISON.fullmatch(ctx.function.name.id):
        return (declared.own(owner, ctx.key.path),)
    offered = suggested(ctx.db, ctx.key).by_name.get(param.name, [])
    calls = [(here, call) for (here, use), call in zip(uses, parents, strict=True) if _is_call_of(call, use)]
    if param.default and (calls or not (read or is_iterated(ctx, param) or _has_clues(ctx, param))):
        return ()
    if offered and offered[0].probability >= _LIKELY and not calls:
        return offered[0].types
    is_peer = owner and param.name == "other"
    namesake = (declared.own(owner, ctx.key.path),) if owner and is_peer else _class_named(ctx, param.name)
    for types in (namesake, *(suggestion.types for suggestion in offered if read)):
        if types and all(catalog.has(types, name) for name in read):
            return types
    is_plural = param.name.endswith("s") and (item := _class_named(ctx, param.name[:-1]))
    if is_plural and read <= {*dir(list)}:
        return (terms.LIST.of(item),)
    if calls and all(isinstance(call, nodes.Expr) and _takes_anything(here, call) for here, call in calls):
        return (terms.CALLABLE.of((terms.ELLIPSIS,), (terms.INT,)),)
    if calls:
        likely = offered[0].types if offered and offered[0].probability >= _LIKELY else ()
        return tuple(member for member in likely if member.is_a(terms.CALLABLE) or member.is_a(terms.TYPE))
    if uses and all(_takes_items(here, use) for here, use in uses if not _takes_anything(here, use)):
        return (terms.LIST.of((terms.INT,)),) if any(_takes_items(*use) for use in uses) else ()
    return ()


def _has_clues(ctx: FunctionContext, param: nodes.Param) -> bool:
    _, clues = inference.choice(inference.gatherer(ctx.db, ctx.key), param)
    return any(_IN_THE_CODE.search(clue.source) and clue.guess.origin != "guessed" for clue in clues)


def is_iterated(ctx: FunctionContext, param: nodes.Param) -> bool:
    """Whether some use takes a parameter for a collection."""
    return any(_takes_items(here, use) for here, use in _uses(ctx, param.name, _MOST_HOPS))


def takes_anything(ctx: FunctionContext, param: nodes.Param) -> bool:
    """Whether all that is done to a parameter works for an integer, and is not special to one."""
    uses = _uses(ctx, param.name, _MOST_HOPS)
    if ctx.scope.captures(param.name) or is_parsed(ctx, param):
        return False
    return all(_takes_anything(here, use) for here, use in uses)


def is_parsed(ctx: FunctionContext, param: nodes.Param) -> bool:
    """Whether a function hands a parameter to a parser or a pattern, which random text will not get past."""
    for hops in range(_MOST_HOPS + 1):
        for here, use in _uses(ctx, param.name, hops):
            call = here.scope.parents.get(here.scope.parents.get(use) or use)
            is_passed = isinstance(here.scope.parents.get(use), nodes.Arg) and isinstance(use, nodes.Name)
            if is_passed and isinstance(call, nodes.Call) and _PARSER.search(call.name):
                return True
    return False


def _is_call_of(node: nodes.Node | None, function: nodes.Expr) -> bool:
    return isinstance(node, nodes.Call) and node.func is function


def _class_named(ctx: FunctionContext, name: str) -> Union:
    """The project's class that a variable such as `line_item` is named after."""
    found = declared.symbol(ctx.db, (ctx.key.path, name.title().replace("_", "")))
    return (found,) if found and found.is_own and found.kind == "class" else ()


def _uses(ctx: FunctionContext, name: str, hops: int) -> Iterator[_Use]:
    """Where a parameter's value is used: here, in the functions that get it, and as a field of `self`."""
    for use in ctx.scope.uses.get(name, ()):
        yield from _followed(ctx, use, hops)


def _followed(ctx: FunctionContext, use: nodes.Expr, hops: int) -> Iterator[_Use]:
    parent, db = ctx.scope.parents.get(use), ctx.db
    if isinstance(parent, nodes.Arg) and hops:
        sites = [
            site for site in call_sites_in(db, ctx.key).get(ctx.scope.parents[parent], ()) if site.callee
        ]
        takers = [
            (site.callee, name) for site in sites for name, given in passed(db, site).items() if given is use
        ]
        for callee, name in takers:
            for body in _bodies(ctx, callee, name) if callee else ():
                yield from _uses(body, name, hops - 1)
        if takers:
            return
    yield ctx, use
    target = parent.targets[0] if isinstance(parent, nodes.Assign) and parent.value is use else None
    if hops and isinstance(target, nodes.Attribute) and ctx.receiver and ctx.definition.owner:
        for key in keys_in(db, (ctx.key.path, ctx.definition.owner)):
            heading = headings(db, key)
            method = FunctionContext(db, key) if heading and heading.kind is ScopeKind.FUNCTION else None
            for node in method.scope.nodes if method else ():
                if (
                    method
                    and isinstance(node, nodes.Attribute)
                    and nodes.dotted(node) == nodes.dotted(target)
                ):
                    yield from _followed(method, node, 0)


def _bodies(ctx: FunctionContext, callee: Key, name: str) -> list[FunctionContext]:
    """A callee, or its overrides if it ignores the parameter, as an abstract method does."""
    body = FunctionContext(ctx.db, callee)
    if body.scope.uses.get(name) or not body.definition.owner:
        return [body]
    heirs = classes.subclasses(ctx.db, Ref(body.definition.owner, callee.path))
    keys = dict.fromkeys(classes.method_of(ctx.db, heir, body.function.name.id) for heir in heirs)
    return [FunctionContext(ctx.db, key) for key in keys if key]


def _takes_anything(ctx: FunctionContext, use: nodes.Expr) -> bool:
    match parent := ctx.scope.parents.get(use):
        case nodes.Compare():
            if parent.ops in (("in",), ("not in",)):
                return parent.operands[0] is use
            is_ordered = not set(parent.ops) <= {"==", "!=", "is", "is not"}
            return not (
                is_ordered and any(isinstance(side, nodes.Str | nodes.Display) for side in parent.operands)
            )
        case nodes.Arg(star="") if isinstance(call := ctx.scope.parents[parent], nodes.Call):
            is_kept = isinstance(call.func, nodes.Attribute) and call.name in (*_KEEP, "format")
            is_lenient = (
                call.args[0] is parent and ctx.called(call).removeprefix("builtins.") in _TAKE_ANYTHING
            )
            is_lenient |= call.args[0] is not parent and ctx.called(call).lstrip("_").startswith(_SORTERS)
            return is_kept or is_lenient or isinstance(ctx.scope.parents.get(call), nodes.Raise)
        case nodes.Assign():
            return all(isinstance(target, nodes.Attribute | nodes.Subscript) for target in parent.targets)
        case nodes.Subscript():
            return parent.index is use and _is_mapping(ctx, parent.value)
    return isinstance(parent, nodes.If | nodes.Return | nodes.ExprStmt | nodes.FormattedValue | nodes.Display)


def _is_mapping(ctx: FunctionContext, value: nodes.Expr) -> bool:
    catalog = catalog_of(ctx.db, ctx.key.path)
    return bool(catalog.has(terms.without(type_of(ctx.db, ctx.key, value), terms.UNKNOWN), "keys"))


def _takes_items(ctx: FunctionContext, use: nodes.Expr) -> bool:
    """Whether a use works for a list of any plain values."""
    match parent := ctx.scope.parents.get(use):
        case nodes.For(target=nodes.Name(id=item)) | nodes.Loop(target=nodes.Name(id=item)) if (
            parent.iter is use
        ):
            reads = (node for node in ctx.scope.nodes if isinstance(node, nodes.Name) and node.id == item)
            return all(read is parent.target or _takes_anything(ctx, read) for read in reads)
        case nodes.Compare(ops=("in" | "not in",)):
            return parent.operands[1] is use
        case nodes.Arg(star="") if isinstance(call := ctx.scope.parents[parent], nodes.Call):
            return not parent.keyword and ctx.called(call).removeprefix("builtins.") in _TAKE_ITEMS
    return False
