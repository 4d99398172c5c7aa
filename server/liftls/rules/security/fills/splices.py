"""Where untrusted values are spliced into text, and whether a fill may change them there."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from liftls.analyses.taint.domain.taints import Step
from liftls.analyses.taint.findings import findings
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.data.changes import Replace
from liftls.models.library import words
from liftls.rules.security.fills.repairs import source_of, spelled
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind

# A field of `%` or of `format` that does more than `str`.
_PERCENT_FORMAT = re.compile(r"%(?:\(\w*\))?(?:[ra]|[-#0 +\d.*]+[sra])")
_BRACE_FORMAT = re.compile(r"\{\w*(?:![ra]|(?:!s)?:[^}]*[^}dxXeEfFgG%]\})")
_HOLDERS = (
    nodes.BinOp
    | nodes.FormattedValue
    | nodes.StrToken
    | nodes.Str
    | nodes.Display
    | nodes.Arg
    | nodes.Starred
)


def first_splices(ctx: FunctionContext, hits: Sequence[SinkHit]) -> list[Step] | None:
    """Where each value is first spliced into text. None unless that is here, and only for sinks."""
    flows = findings(ctx.db, ctx.key).flows
    sinks = {flow.node for flow in flows if flow.hit.sink.code == hits[0].sink.code}
    found = {}
    for hit in hits:
        step = next((s for s in reversed(hit.taint.steps) if s.message.endswith("into text")), None)
        if not step or not step.part or step.part not in ctx.scope.parents:
            return None
        # A helper that adds text of its own may put the value anywhere.
        is_extended = hit.via is not None and hit.via[1].taint.spliced
        if is_extended or not _serves_only(ctx, step.node, sinks, set()):
            return None
        found[step.part] = step
    return sorted(found.values(), key=lambda step: step.node.start)


def _serves_only(
    ctx: FunctionContext, node: nodes.Node, sinks: Collection[nodes.Node], seen: set[nodes.Node]
) -> bool:
    """Whether the text that `node` gives goes nowhere but to these sinks and to a log."""
    if node in sinks or node in seen:
        return True
    seen.add(node)
    holder = ctx.scope.parents.get(node)
    match node:
        case nodes.Assign(targets=(nodes.Name() as name,)) | nodes.AugAssign(target=nodes.Name() as name):
            uses = _later_uses(ctx, name, node)
        case nodes.Call(name="append" | "extend", func=nodes.Attribute(value=nodes.Name() as name)):
            uses = _later_uses(ctx, name, ctx.scope.statement_of(node))
        case nodes.Call() if node.name in words("logging-calls"):
            return True
        case nodes.Call() if node.name not in words("text-builders"):
            return False
        case nodes.Stmt():
            return False
        case _:
            is_passed_on = isinstance(
                holder, _HOLDERS | nodes.IfExp | nodes.Attribute | nodes.Call | nodes.Stmt
            )
            return holder is not None and is_passed_on and _serves_only(ctx, holder, sinks, seen)
    return uses is not None and all(_serves_only(ctx, use, sinks, seen) for use in uses)


def _later_uses(ctx: FunctionContext, name: nodes.Name, statement: nodes.Stmt) -> list[nodes.Name] | None:
    """The uses that may see what a statement puts in a variable. None if other code can read it too."""
    scope = ctx.scope
    bindings = scope.bindings.get(name.id, [])
    is_local = scope.kind is ScopeKind.FUNCTION and bindings and name.id not in scope.outer_names
    is_callers = isinstance(statement, nodes.ExprStmt) and any(b.node in scope.params for b in bindings)
    if not is_local or is_callers or scope.captures(name.id):
        return None
    loops, uses = scope.loops_around(statement), scope.uses.get(name.id, [])
    if loops:
        return [use for use in uses if use.start > loops[-1].start]
    block = scope.block_of(statement)
    renewals = (b.node for b in bindings if isinstance(b.node, nodes.Assign) and b.node in block)
    until = next((later.end for later in renewals if later.start > statement.start), len(scope.source))
    return [use for use in uses if statement.end <= use.start < until]


def origins(ctx: FunctionContext, value: nodes.Expr) -> Iterator[nodes.Node]:
    """The nodes of an expression, and of all that its local variables are given or default to."""
    pending, seen = [value], set()
    while pending:
        for node in nodes.walk(pending.pop()):
            yield node
            if isinstance(node, nodes.Name) and node.id not in seen:
                seen.add(node.id)
                for binder, given in ctx.scope.bindings.get(node.id, ()):
                    other = (
                        binder.default if isinstance(binder, nodes.Param) else getattr(binder, "value", None)
                    )
                    pending += filter(None, [given or other])


def may_be_bytes(ctx: FunctionContext, value: nodes.Expr) -> bool:
    parts = list(origins(ctx, value))
    names = {node.name for node in parts if isinstance(node, nodes.Attribute | nodes.Call)}
    if names & {"decode", "str"} or any(getattr(node, "keyword", "") == "as_text" for node in parts):
        return False
    # Where `request.data` is parsed already, its entries are text.
    keyed = {
        node.value
        for node in parts
        if isinstance(node, nodes.Subscript | nodes.Attribute) and _is_keyed(node)
    }
    return any(
        (isinstance(node, nodes.Str) and node.is_bytes)
        or (
            isinstance(node, nodes.Attribute | nodes.Call)
            and node.name in words("byte-values")
            and node not in keyed
        )
        for node in parts
    )


def _is_keyed(node: nodes.Subscript | nodes.Attribute) -> bool:
    return node.name == "get" if isinstance(node, nodes.Attribute) else isinstance(node.index, nodes.Str)


def is_declared_text(ctx: FunctionContext, value: nodes.Expr) -> bool:
    param = next((param for param in ctx.params if param.name == nodes.dotted(value)), None)
    is_declared = param is not None and nodes.dotted(param.annotation) == "str"
    return is_declared or (isinstance(value, nodes.Call) and value.name == "str")


def is_added(step: Step) -> bool:
    return isinstance(step.node, nodes.BinOp | nodes.AugAssign) and step.node.op == "+"


def _is_formatted(ctx: FunctionContext, step: Step) -> bool:
    """Whether the splice does more to its value than `str`, or gives bytes."""
    assert step.part
    holder = ctx.scope.parents[step.part]
    if isinstance(holder, nodes.FormattedValue):
        is_labelled = source_of(ctx, holder)[:-1].rstrip().endswith("=")
        return holder.conversion not in ("", "s") or bool(holder.spec) or is_labelled
    match step.node:
        case nodes.BinOp(op="%", left=template):
            pattern = _PERCENT_FORMAT
        case nodes.Call(name="format", func=nodes.Attribute(value=template)):
            pattern = _BRACE_FORMAT
        case _:
            return isinstance(step.node, nodes.Expr) and may_be_bytes(ctx, step.node)
    constant = ctx.constant(template)
    texts = [node.literal_text for node in origins(ctx, template) if isinstance(node, nodes.Str)]
    texts += [constant] if isinstance(constant, str) else []
    return not texts or may_be_bytes(ctx, template) or any(map(pattern.search, texts))


def wrapped(
    ctx: FunctionContext, steps: Sequence[Step], module: str, name: str
) -> tuple[str, list[Replace]] | None:
    """Put each untrusted value through a function of text where it is spliced."""
    function = spelled(ctx, module, name)
    if not function or ctx.is_taken("str") or any(_is_formatted(ctx, step) for step in steps):
        return None
    changes = []
    for step in steps:
        assert step.part
        text = source_of(ctx, step.part)
        text = text if is_added(step) or is_declared_text(ctx, step.part) else f"str({text})"
        changes.append(Replace(step.part.start, step.part.end, f"{function[0]}({text})", function[1]))
    return function[0], changes
