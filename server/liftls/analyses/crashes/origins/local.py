"""Origins that a function's own text shows: literals, filters, and variables with no value."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.scenarios.carriers import Carriers, entry_path
from liftls.analyses.crashes.scenarios.reach import Reach
from liftls.analyses.crashes.scenarios.values import Bad, Origin
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Scope

_NOTES: dict[Bad, str] = {"none": "", "zero": "", "empty": "starts empty"}
_HOLDERS = (nodes.Assign, nodes.IfExp, nodes.Arg, nodes.Display, nodes.Return)


def literal_kind(node: nodes.Node | None) -> Bad | None:
    """Of an expression that is plainly None, zero or empty."""
    if type(node) is nodes.Constant:
        return (
            "none"
            if node.value is None
            else "zero"
            if type(node.value) in (int, float) and not node.value
            else None
        )
    is_made = type(node) is nodes.Call and not node.args and node.name in ("list", "set", "deque")
    return "empty" if is_made or (type(node) is nodes.Display and not node.items) else None


def literal_origins(ctx: FunctionContext, reach: Reach, tried: tuple[Bad, ...]) -> Iterator[Origin]:
    parents = ctx.scope.parents
    for node in ctx.scope.nodes:
        if type(node) is nodes.Comprehension:
            is_filtered = any(loop.tests for loop in node.loops) and node.kind != "dict"
            if is_filtered and "empty" in tried and reach.of_node(node, "empty"):
                yield Origin(
                    "empty",
                    "library",
                    node,
                    "is empty if no item passes the test",
                    inputs=(node.loops[0].iter,),
                )
        elif (
            type(node) in (nodes.Constant, nodes.Display, nodes.Call) and (bad := literal_kind(node)) in tried
        ):
            assert bad and isinstance(node, nodes.Expr)
            parent = parents.get(node)
            if (
                isinstance(parent, _HOLDERS)
                and not _is_shared(ctx.scope, parent, bad)
                and reach.of_node(node, bad)
            ):
                yield Origin(bad, "local", node, _NOTES[bad])


def _is_shared(scope: Scope, statement: nodes.Node, bad: Bad) -> bool:
    """Whether other code may change the variable, or its value, at any time."""
    names = [target.id for target in getattr(statement, "targets", ()) if type(target) is nodes.Name]
    return any(is_shared(scope, name) or (bad == "empty" and _is_captured(scope, name)) for name in names)


def is_shared(scope: Scope, name: str) -> bool:
    return name in scope.outer_names or any(name in inner.outer_names for inner in scope.nested)


def _is_captured(scope: Scope, name: str) -> bool:
    outers = (outer for use in scope.uses.get(name, ()) for outer in scope.ancestors(use))
    return scope.captures(name) or ("lambda" in scope.source and nodes.Lambda in map(type, outers))


def absent_origins(ctx: FunctionContext, carriers: Carriers) -> Iterator[Origin]:
    """The keys that are read from a dictionary which was written out without them."""
    for name, bindings in ctx.scope.bindings.items():
        for statement, value in bindings:
            keys = _written_keys(value)
            if keys is None or value is None or type(statement) is not nodes.Assign:
                continue
            target, *others = statement.targets
            if others or type(target) is not nodes.Name:
                continue
            parents = (ctx.scope.parents[use] for use in ctx.scope.uses.get(name, ()))
            if any(
                type(parent) is nodes.Subscript and type(parent.index) is not nodes.Str for parent in parents
            ):
                continue  # Its keys come from data.
            present = {f"{name}[{key!r}]" for key in keys}
            for path, uses in carriers.under(name).items():
                key = getattr(uses[0], "index", None)
                is_entry = type(key) is nodes.Str and path == entry_path(target, key)
                is_lacking = is_entry and path not in present and any(is_read(ctx.scope, use) for use in uses)
                if is_lacking and not (is_shared(ctx.scope, name) or _is_captured(ctx.scope, name)):
                    yield Origin("absent", "local", value, "lacks that key", path, statement)


def _written_keys(value: nodes.Expr | None) -> list[str | None] | None:
    """Those of `{...}` or `dict(...)`, if all of them are written out."""
    if type(value) is nodes.Dict:
        keys = [pair.key.value if type(pair.key) is nodes.Str else None for pair in value.pairs]
    elif type(value) is nodes.Call and nodes.dotted(value.func) == "dict":
        keys = [arg.keyword for arg in value.args]
    else:
        return None
    return None if None in keys else keys


def is_read(scope: Scope, node: nodes.Expr) -> bool:
    """Whether it is a subscript or an attribute that is not just assigned."""
    target: nodes.Node = node
    while type(parent := scope.parents.get(target)) is nodes.Display:
        target = parent
    is_stored = target in getattr(parent, "targets", ()) or (
        isinstance(parent, nodes.For | nodes.Loop | nodes.WithItem) and parent.target is target
    )
    return isinstance(node, nodes.Subscript | nodes.Attribute) and not is_stored


def unbound_origins(ctx: FunctionContext, carriers: Carriers) -> Iterator[Origin]:
    scope = ctx.scope
    for name, bindings in scope.bindings.items():
        binders = [binder for binder, value in bindings if _gives_value(binder)]
        if "." in name or not binders or is_shared(scope, name):
            continue
        lost = [binder for binder in binders if isinstance(binder, nodes.Delete | nodes.ExceptHandler)]
        first = binders[0]
        if not lost and (
            type(first) is nodes.Param
            or (first in scope.body and type(first) is nodes.Assign and _comes_first(scope, name, first))
        ):
            continue
        uses = carriers.occurrences(name)
        if type(first) is not nodes.Param and not _are_covered(scope, uses, binders):
            yield Origin("unbound", "local", first, "", name)
        for binder in lost:
            if any(use.start >= binder.end for use in uses) and not _are_covered(
                scope, uses, binders, binder.end
            ):
                yield Origin("unbound", "local", binder, "", name, binder)


def _comes_first(scope: Scope, name: str, binder: nodes.Node) -> bool:
    uses = scope.uses.get(name)
    return not uses or uses[0].start >= binder.end


def _gives_value(binder: nodes.Node) -> bool:
    """A comprehension's variable is not the function's. A lambda's parameter is taken for the function's."""
    return type(binder) is not nodes.Loop and not (type(binder) is nodes.Assign and binder.value is None)


def _are_covered(scope: Scope, uses: list[nodes.Expr], binders: list[nodes.Node], since: int = 0) -> bool:
    """Whether each use lies in the rest of a block that has bound the variable, or in a body that does."""
    spans = []
    for binder in binders:
        if binder.start < since or isinstance(
            binder, nodes.Delete | nodes.AugAssign | nodes.NamedExpr | nodes.Pattern | nodes.Param
        ):
            continue
        if isinstance(binder, nodes.For | nodes.ExceptHandler):
            spans.append((binder.header_end, binder.body[-1].end))
        else:
            spans.append((binder.end, scope.block_of(scope.statement_of(binder))[-1].end))
    return all(use.start < since or any(start <= use.start < end for start, end in spans) for use in uses)
