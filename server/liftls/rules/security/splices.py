"""Where untrusted values are spliced into text, and whether a fill may change them there."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from liftls.analysis import taint
from liftls.analysis.library import words
from liftls.analysis.taint.sinks import Arrival
from liftls.analysis.taint.values import Step
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Replace
from liftls.model.facts import ScopeKind
from liftls.rules.security.repairs import source_of, spelled

# A field of `%` or of `format` that does more than `str`.
_PERCENT_FORMAT = re.compile(r"%(?:\(\w*\))?(?:[ra]|[-#0 +\d.*]+[sra])")
_BRACE_FORMAT = re.compile(r"\{\w*(?:![ra]|(?:!s)?:[^}]*[^}dxXeEfFgG%]\})")
_HOLDERS = code.BinOp | code.Field | code.StrToken | code.Str | code.Display | code.Arg | code.Starred


def first_splices(view: View, arrivals: Sequence[Arrival]) -> list[Step] | None:
    """Where each value is first spliced into text. None unless that is here, and only for sinks."""
    flows = taint.findings(view.db, view.key).flows
    sinks = {flow.node for flow in flows if flow.arrival.sink.code == arrivals[0].sink.code}
    found = {}
    for arrival in arrivals:
        step = next((s for s in reversed(arrival.taint.steps) if s.message.endswith("into text")), None)
        if not step or not step.part or step.part not in view.scope.parents:
            return None
        # A helper that adds text of its own may put the value anywhere.
        is_extended = arrival.via is not None and arrival.via[1].taint.spliced
        if is_extended or not _serves_only(view, step.node, sinks, set()):
            return None
        found[step.part] = step
    return sorted(found.values(), key=lambda step: step.node.start)


def _serves_only(view: View, node: code.Node, sinks: Collection[code.Node], seen: set[code.Node]) -> bool:
    """Whether the text that `node` gives goes nowhere but to these sinks and to a log."""
    if node in sinks or node in seen:
        return True
    seen.add(node)
    holder = view.scope.parents.get(node)
    match node:
        case code.Assign(targets=(code.Name() as name,)) | code.AugAssign(target=code.Name() as name):
            uses = _later_uses(view, name, node)
        case code.Call(name="append" | "extend", func=code.Attr(value=code.Name() as name)):
            uses = _later_uses(view, name, view.scope.statement_of(node))
        case code.Call() if node.name in words("logging-calls"):
            return True
        case code.Call() if node.name not in words("text-builders"):
            return False
        case code.Stmt():
            return False
        case _:
            is_passed_on = isinstance(holder, _HOLDERS | code.IfExp | code.Attr | code.Call | code.Stmt)
            return holder is not None and is_passed_on and _serves_only(view, holder, sinks, seen)
    return uses is not None and all(_serves_only(view, use, sinks, seen) for use in uses)


def _later_uses(view: View, name: code.Name, statement: code.Stmt) -> list[code.Name] | None:
    """The uses that may see what a statement puts in a variable. None if other code can read it too."""
    scope = view.scope
    bindings = scope.bindings.get(name.id, [])
    is_local = scope.kind is ScopeKind.FUNCTION and bindings and name.id not in scope.outer_names
    is_callers = isinstance(statement, code.Evaluate) and any(b.node in scope.params for b in bindings)
    if not is_local or is_callers or scope.captures(name.id):
        return None
    loops, uses = scope.loops_around(statement), scope.uses.get(name.id, [])
    if loops:
        return [use for use in uses if use.start > loops[-1].start]
    block = scope.block_of(statement)
    renewals = (b.node for b in bindings if isinstance(b.node, code.Assign) and b.node in block)
    until = next((later.end for later in renewals if later.start > statement.start), len(scope.source))
    return [use for use in uses if statement.end <= use.start < until]


def origins(view: View, value: code.Expr) -> Iterator[code.Node]:
    """The nodes of an expression, and of all that its local variables are given or default to."""
    pending, seen = [value], set()
    while pending:
        for node in code.walk(pending.pop()):
            yield node
            if isinstance(node, code.Name) and node.id not in seen:
                seen.add(node.id)
                for binder, given in view.scope.bindings.get(node.id, ()):
                    other = (
                        binder.default if isinstance(binder, code.Param) else getattr(binder, "value", None)
                    )
                    pending += filter(None, [given or other])


def may_be_bytes(view: View, value: code.Expr) -> bool:
    nodes = list(origins(view, value))
    names = {node.name for node in nodes if isinstance(node, code.Attr | code.Call)}
    if names & {"decode", "str"} or any(getattr(node, "keyword", "") == "as_text" for node in nodes):
        return False
    # Where `request.data` is parsed already, its entries are text.
    keyed = {node.value for node in nodes if isinstance(node, code.Index | code.Attr) and _is_keyed(node)}
    return any(
        (isinstance(node, code.Str) and node.is_bytes)
        or (
            isinstance(node, code.Attr | code.Call)
            and node.name in words("byte-values")
            and node not in keyed
        )
        for node in nodes
    )


def _is_keyed(node: code.Index | code.Attr) -> bool:
    return node.name == "get" if isinstance(node, code.Attr) else isinstance(node.index, code.Str)


def is_declared_text(view: View, value: code.Expr) -> bool:
    param = next((param for param in view.params if param.name == code.dotted(value)), None)
    is_declared = param is not None and code.dotted(param.annotation) == "str"
    return is_declared or (isinstance(value, code.Call) and value.name == "str")


def is_added(step: Step) -> bool:
    return isinstance(step.node, code.BinOp | code.AugAssign) and step.node.op == "+"


def _is_formatted(view: View, step: Step) -> bool:
    """Whether the splice does more to its value than `str`, or gives bytes."""
    assert step.part
    holder = view.scope.parents[step.part]
    if isinstance(holder, code.Field):
        is_labelled = source_of(view, holder)[:-1].rstrip().endswith("=")
        return holder.conversion not in ("", "s") or bool(holder.spec) or is_labelled
    match step.node:
        case code.BinOp(op="%", left=template):
            pattern = _PERCENT_FORMAT
        case code.Call(name="format", func=code.Attr(value=template)):
            pattern = _BRACE_FORMAT
        case _:
            return isinstance(step.node, code.Expr) and may_be_bytes(view, step.node)
    constant = view.constant(template)
    texts = [node.literal_text for node in origins(view, template) if isinstance(node, code.Str)]
    texts += [constant] if isinstance(constant, str) else []
    return not texts or may_be_bytes(view, template) or any(map(pattern.search, texts))


def wrapped(view: View, steps: Sequence[Step], module: str, name: str) -> tuple[str, list[Replace]] | None:
    """Put each untrusted value through a function of text where it is spliced."""
    function = spelled(view, module, name)
    if not function or view.is_taken("str") or any(_is_formatted(view, step) for step in steps):
        return None
    changes = []
    for step in steps:
        assert step.part
        text = source_of(view, step.part)
        text = text if is_added(step) or is_declared_text(view, step.part) else f"str({text})"
        changes.append(Replace(step.part.start, step.part.end, f"{function[0]}({text})", function[1]))
    return function[0], changes
