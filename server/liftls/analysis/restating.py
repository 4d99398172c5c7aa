"""Work out the changes that make a function state a clause differently."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable

from liftls.analysis.conditions import Condition, condition
from liftls.analysis.conventions import usual
from liftls.analysis.roles import docstring_style
from liftls.analysis.specs import assertion_of
from liftls.analysis.types.written import annotation
from liftls.analysis.view import View
from liftls.model import changes, code
from liftls.model.changes import Change, Need
from liftls.model.clauses import ASSERTIONS, LISTED, RESULT, UNDOCUMENTED, Difference, clause_of, topic_of
from liftls.model.errors import Unfit
from liftls.model.facts import NOTE_LABELS, Clause, Span
from liftls.syntax.lines import line_start

_MASKED = re.compile(r"""\*{4}|["']\*{2,}["']""")
_NOTED_IMPORT = re.compile(r"(?m)^from (\S+) import (\w+)( if TYPE_CHECKING)?$")
_INVERSES = {"==": "!=", "!=": "==", "is": "is not", "is not": "is", "in": "not in", "not in": "in"}


def changes_for(
    view: View, wanted: Difference, note: str | None = None, trusted: Container[str] = ()
) -> list[Change]:
    """`note` is the message of a check, an exception's full name, or a type's `imports_note`.

    Where a listed clause other than an invariant is to be replaced, this only removes the old one.

    Raises:
        Unfit: If the clause does not suit the function, or is none that can be written.
    """
    kind, name, text = wanted.kind, wanted.name, None if wanted.after == UNDOCUMENTED else wanted.after
    if text and _MASKED.search(text):
        raise Unfit("it holds a secret, which specs do not keep")
    if kind in ("type", "description") and name not in [one.name for one in view.scope.params]:
        raise Unfit(f"the function has no parameter `{name}`")
    if kind in ("type", "returns"):
        parameter = name if kind == "type" else None
        if not text:
            return [changes.Annotate(parameter, "")]
        offered = [Need(module, one, bool(late)) for module, one, late in _NOTED_IMPORT.findall(note or "")]
        return [annotation(view, parameter, text, trusted, offered)]
    if kind == "parameters":
        raise Unfit("only you can change the parameters, since callers depend on them")
    if kind in ASSERTIONS and wanted.before is not None:
        return _without(view, wanted)
    if text is None or (kind in LISTED and wanted.before is not None):
        return [changes.Erase(*_documented_at(view, wanted))]
    style = docstring_style(view)
    if kind not in ("example", "precondition", "postcondition"):
        text = " ".join(text.split())
    if kind == "summary" or kind == "rationale" or kind == "example":
        return [changes.Describe(kind, text, style)]
    if kind in ("description", "raises"):
        entry = (note if kind == "raises" and note and re.fullmatch(r"[\w.]+", note) else name, text)
        if kind == "raises":
            return [changes.Document("raises", (entry,), style)]
        return [changes.Document("parameters", (entry,), style, usual(view.db, view.key.path).is_typed)]
    if kind in NOTE_LABELS:
        return [changes.AddLine(NOTE_LABELS[kind], text, is_prose=True)]
    if kind == "invariant":
        raise Unfit("only you know where in the body it holds")
    return [contract(view, condition(view, text, kind), kind == "postcondition", note)]


def imports_note(needs: Iterable[Need]) -> str | None:
    """Where a type's names come from. By the time it is written, the clue that showed that may be gone."""
    lines = [f"from {one.module} import {one.name}{' if TYPE_CHECKING' * one.is_deferred}" for one in needs]
    return "\n".join(lines) or None


def contract(view: View, stated: Condition, is_post: bool, why: str | None = None) -> Change:
    """A condition in the project's `contract-style`."""
    style, rest = view.settings.contract_style, view.scope.after_checks
    params = [one.name for one in view.scope.params]
    is_variadic = any(one.stars and one.name in stated.names for one in view.scope.params)
    # Both libraries keep these names for themselves.
    is_reserved = bool({"result", "_", "OLD", "_ARGS", "_KWARGS"} & {*params})
    # deal's `_` is a dictionary, so `_.items` would be its method.
    is_hidden = style == "deal" and any(hasattr(dict, name) for name in params if name in stated.names)
    if style in ("icontract", "deal") and not (is_variadic or is_reserved or is_hidden):
        if view.is_taken(style) and not view.means(style, style):
            raise Unfit(f"the name `{style}` means something else in this file")
        return changes.AddDecorator(_decorator(style, stated, params, is_post), (*stated.needs, Need(style)))
    # A check in a body that subclasses replace would never run.
    if is_post or style not in ("guard", "assert") or (view.scope.is_placeholder and view.definition.owner):
        return changes.AddLine("post" if is_post else "pre", stated.text, False, stated.needs)
    before = rest[0] if rest else None
    if style == "assert":
        return changes.AddCheck("assert", stated.text, why, before, stated.needs)
    if view.is_taken("ValueError"):
        raise Unfit("the name `ValueError` means something else in this file")
    return changes.AddCheck(
        "guard", violation(stated), why or f"expected {stated.text}", before, stated.needs
    )


def _decorator(style: str, stated: Condition, params: list[str], is_post: bool) -> str:
    if style == "deal":
        body = stated.renamed({RESULT: "_.result", **{name: f"_.{name}" for name in params}})
        return f"deal.{'ensure' if is_post else 'pre'}(lambda _: {body})"
    used = [name for name in params if name in stated.names] + ["result"] * (RESULT in stated.names)
    head = f"lambda {', '.join(used)}".strip()
    return f"icontract.{'ensure' if is_post else 'require'}({head}: {stated.renamed({RESULT: 'result'})})"


def violation(stated: Condition) -> str:
    """The test of a guard. An ordering is not turned round, since NaN fails it both ways."""
    text, node = stated.text, stated.node
    is_bare = (node.start, node.end) == (0, len(text))
    match node:
        case code.UnaryOp(op="not", operand=code.Name() | code.Attr() | code.Call() | code.Index()) if (
            is_bare
        ):
            return text.removeprefix("not").strip()
        case code.Compare(operands=(left, right), ops=(op,)) if is_bare and op in _INVERSES:
            if text[left.end : right.start].split() == op.split():
                return f"{text[: left.end]} {_INVERSES[op]} {text[right.start :]}"
        case code.Name() | code.Attr() | code.Call() | code.Index():
            return f"not {text}"
    return f"not ({text})" if is_bare else f"not {text}"


def _without(view: View, wanted: Difference) -> list[Change]:
    clause = stating(view, wanted)
    if wanted.kind == "invariant" and wanted.after is not None:
        stated = condition(view, wanted.after, "invariant")
        return [changes.Replace(clause.start, clause.end, stated.text, stated.needs)]
    if clause.form == "prose":
        return [changes.Erase(clause.start, clause.end)]
    if clause.form != "docstring":
        return [changes.DropClause(clause)]
    start = line_start(view.scope.source, clause.start)
    label = re.search(r"(?:pre|post)(?:\[[^\]]*\])?:[ \t]*$", view.scope.source[start : clause.start])
    return [changes.Erase(start + label.start() if label else clause.start, clause.end)]


def stating(view: View, wanted: Difference) -> Clause:
    """Where the function states the condition `wanted.before`."""
    topic = topic_of(wanted.kind, "", wanted.before or "")
    for clause in view.scope.clauses:
        if (found := clause_of(assertion_of(view, clause))) and found[0] == topic:
            return clause
    raise Unfit("the code does not state it")


def _documented_at(view: View, wanted: Difference) -> Span:
    docstring, kind = view.scope.docstring, wanted.kind
    if docstring and kind in ("description", "raises"):
        for section in docstring.sections:
            for entry in (
                section.entries if section.kind == ("raises" if kind == "raises" else "parameters") else ()
            ):
                if [one.rpartition(".")[2] for one in entry.names] == [wanted.name]:
                    part = entry if len(section.entries) > 1 else section
                    return part.start, part.end
    elif docstring and kind in NOTE_LABELS:
        for note in docstring.notes:
            if note.kind == kind and wanted.same(docstring.plain(note.text), wanted.before):
                return note.start, note.end
    elif docstring and (span := docstring.span_of(kind)):
        return span
    raise Unfit("it does not come from the function's own docstring")
