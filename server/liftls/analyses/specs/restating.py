"""Work out the changes that make a function state a clause differently."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable

from liftls.analyses.specs.conditions import OLD, SNAPSHOTS, Condition, condition
from liftls.analyses.specs.extraction import assertion_of
from liftls.analyses.specs.snapshots import snapshots
from liftls.data import changes
from liftls.data.changes import Change, Need
from liftls.data.clauses import ASSERTIONS, LISTED, UNDOCUMENTED, Difference, clause_of, topic_of
from liftls.errors import Unfit
from liftls.semantic.context import FunctionContext
from liftls.semantic.conventions import usual
from liftls.semantic.roles import docstring_style
from liftls.source.lines import line_start
from liftls.syntax import nodes
from liftls.syntax.facts import NOTE_LABELS, RESULT, Clause, Span
from liftls.types.written import annotation

_MASKED = re.compile(r"""\*{4}|["']\*{2,}["']""")
_NOTED_IMPORT = re.compile(r"(?m)^from (\S+) import (\w+)( if TYPE_CHECKING)?$")
_INVERSES = {"==": "!=", "!=": "==", "is": "is not", "is not": "is", "in": "not in", "not in": "in"}


def changes_for(
    ctx: FunctionContext, wanted: Difference, note: str | None = None, trusted: Container[str] = ()
) -> list[Change]:
    """The changes that make the function state a clause as wanted.

    `note` is the message of a check, an exception's full name, or a type's `imports_note`.

    Where a listed clause other than an invariant is to be replaced, this only removes the old one.

    Raises:
        Unfit: If the clause does not suit the function, or is none that can be written.
    """
    kind, name, text = wanted.kind, wanted.name, None if wanted.after == UNDOCUMENTED else wanted.after
    if text and _MASKED.search(text):
        raise Unfit("it holds a secret, which specs do not keep")
    if kind in ("type", "description") and name not in [param.name for param in ctx.scope.params]:
        raise Unfit(f"the function has no parameter `{name}`")
    if kind in ("type", "returns"):
        parameter = name if kind == "type" else None
        if not text:
            return [changes.Annotate(parameter, "")]
        offered = [
            Need(module, imported, bool(late)) for module, imported, late in _NOTED_IMPORT.findall(note or "")
        ]
        return [annotation(ctx, parameter, text, trusted, offered)]
    if kind == "parameters":
        raise Unfit("only you can change the parameters, since callers depend on them")
    if kind in ASSERTIONS and wanted.before is not None:
        return _without(ctx, wanted)
    if text is None or (kind in LISTED and wanted.before is not None):
        return [changes.Erase(*_documented_at(ctx, wanted))]
    if kind not in ("example", "precondition", "postcondition"):
        text = " ".join(text.split())
    if kind == "summary" or kind == "rationale" or kind == "example":
        return [changes.Describe(kind, text, docstring_style(ctx))]
    if kind in ("description", "raises"):
        entry = (note if kind == "raises" and note and re.fullmatch(r"[\w.]+", note) else name, text)
        style = docstring_style(ctx)
        if kind == "raises":
            return [changes.Document("raises", (entry,), style)]
        return [changes.Document("parameters", (entry,), style, usual(ctx.db, ctx.key.path).is_typed)]
    if kind in NOTE_LABELS:
        return [changes.AddLine(NOTE_LABELS[kind], text, is_prose=True)]
    if kind == "invariant":
        raise Unfit("only you know where in the body it holds")
    return [contract(ctx, condition(ctx, text, kind), kind == "postcondition", note)]


def imports_note(needs: Iterable[Need]) -> str | None:
    """The imports that a type needs, as text that a draft can keep until the type is written."""
    lines = [
        f"from {need.module} import {need.name}{' if TYPE_CHECKING' if need.is_deferred else ''}"
        for need in needs
    ]
    return "\n".join(lines) or None


def contract(ctx: FunctionContext, stated: Condition, is_post: bool, why: str | None = None) -> Change:
    """A condition in the project's `contract-style`."""
    style, rest = ctx.settings.contract_style, ctx.scope.after_checks
    params = [param.name for param in ctx.scope.params]
    is_variadic = any(param.stars and param.name in stated.names for param in ctx.scope.params)
    # Both libraries keep these names for themselves.
    is_reserved = bool({"result", "_", "OLD", "_ARGS", "_KWARGS"} & {*params})
    # deal's `_` is a dictionary, so `_.items` would be its method.
    is_hidden = style == "deal" and any(hasattr(dict, name) for name in params if name in stated.names)
    if is_post and SNAPSHOTS in stated.names and snapshots(ctx):
        raise Unfit(f"`{SNAPSHOTS}` is only for a decorator of your own; write `{OLD}.name` instead")
    if style in ("icontract", "deal") and not (
        is_variadic or is_reserved or is_hidden or OLD in stated.names
    ):
        if ctx.is_taken(style) and not ctx.means(style, style):
            raise Unfit(f"the name `{style}` means something else in this file")
        return changes.AddDecorator(_decorator(style, stated, params, is_post), (*stated.needs, Need(style)))
    # A check in a body that subclasses replace would never run.
    if is_post or style not in ("guard", "assert") or (ctx.scope.is_placeholder and ctx.definition.owner):
        return changes.AddLine("post" if is_post else "pre", stated.text, False, stated.needs)
    before = rest[0] if rest else None
    if style == "assert":
        return changes.AddCheck("assert", stated.text, why, before, stated.needs)
    if ctx.is_taken("ValueError"):
        raise Unfit("the name `ValueError` means something else in this file")
    return changes.AddCheck(
        "guard", violation(stated), why or f"expected {stated.text}", before, stated.needs
    )


def _decorator(style: str, stated: Condition, params: list[str], is_post: bool) -> str:
    if style == "deal":
        body = stated.renamed({RESULT: "_.result", **{name: f"_.{name}" for name in params}})
        return f"deal.{'ensure' if is_post else 'pre'}(lambda _: {body})"
    used = [name for name in params if name in stated.names]
    if RESULT in stated.names:
        used.append("result")
    head = f"lambda {', '.join(used)}".strip()
    return f"icontract.{'ensure' if is_post else 'require'}({head}: {stated.renamed({RESULT: 'result'})})"


def violation(stated: Condition) -> str:
    """The test of a guard. An ordering is not turned round, since NaN fails it both ways."""
    text, node = stated.text, stated.node
    is_bare = (node.start, node.end) == (0, len(text))
    match node:
        case nodes.UnaryOp(
            op="not", operand=nodes.Name() | nodes.Attribute() | nodes.Call() | nodes.Subscript()
        ) if is_bare:
            return text.removeprefix("not").strip()
        case nodes.Compare(operands=(left, right), ops=(op,)) if is_bare and op in _INVERSES:
            if text[left.end : right.start].split() == op.split():
                return f"{text[: left.end]} {_INVERSES[op]} {text[right.start :]}"
        case nodes.Name() | nodes.Attribute() | nodes.Call() | nodes.Subscript():
            return f"not {text}"
    return f"not ({text})" if is_bare else f"not {text}"


def _without(ctx: FunctionContext, wanted: Difference) -> list[Change]:
    clause = stating(ctx, wanted)
    if wanted.kind == "invariant" and wanted.after is not None:
        stated = condition(ctx, wanted.after, "invariant")
        return [changes.Replace(clause.start, clause.end, stated.text, stated.needs)]
    if clause.form == "prose":
        return [changes.Erase(clause.start, clause.end)]
    if clause.form != "docstring":
        return [changes.DropClause(clause)]
    start = line_start(ctx.scope.source, clause.start)
    label = re.search(r"(?:pre|post)(?:\[[^\]]*\])?:[ \t]*$", ctx.scope.source[start : clause.start])
    return [changes.Erase(start + label.start() if label else clause.start, clause.end)]


def stating(ctx: FunctionContext, wanted: Difference) -> Clause:
    """Where the function states the condition `wanted.before`."""
    topic = topic_of(wanted.kind, "", wanted.before or "")
    for clause in ctx.scope.clauses:
        if (found := clause_of(assertion_of(ctx, clause))) and found[0] == topic:
            return clause
    raise Unfit("the code does not state it")


def _documented_at(ctx: FunctionContext, wanted: Difference) -> Span:
    docstring, kind = ctx.scope.docstring, wanted.kind
    if docstring and kind in ("description", "raises"):
        for section in docstring.sections:
            for entry in (
                section.entries if section.kind == ("raises" if kind == "raises" else "parameters") else ()
            ):
                if [listed.rpartition(".")[2] for listed in entry.names] == [wanted.name]:
                    part = entry if len(section.entries) > 1 else section
                    return part.start, part.end
    elif docstring and kind in NOTE_LABELS:
        for note in docstring.notes:
            if note.kind == kind and wanted.same(docstring.plain(note.text), wanted.before):
                return note.start, note.end
    elif docstring and (span := docstring.span_of(kind)):
        return span
    raise Unfit("it does not come from the function's own docstring")
