"""The fills that describe parameters, from the function's own code and from other docstrings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from liftls.analyses.specs.extraction import assertion_of
from liftls.data.changes import Document, Result
from liftls.data.hole import CONFIDENT, Evidence, Fill, Hole
from liftls.rules.questions import listed
from liftls.semantic.context import FunctionContext
from liftls.semantic.conventions import usual
from liftls.semantic.roles import docstring_style
from liftls.source.lines import line_end, line_start
from liftls.suggest.docstrings.descriptions import borrowed_descriptions, borrowed_result
from liftls.suggest.docstrings.wording import is_filler
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression

_MOST_FILLS = 4
# A comment for a tool, or code that was commented out.
_NOT_PROSE = re.compile(r"(?:noqa|nosec|pragma|[\w-]+:)|\w+\s*=|.*[,(]$", re.IGNORECASE)


class _Text(NamedTuple):
    text: str
    confidence: float
    evidence: tuple[Evidence, ...]
    type: str | None = None


def with_entries(ctx: FunctionContext, hole: Hole, params: Sequence[nodes.Param]) -> Hole:
    """A hole with fills: the confident entries, the best for every parameter, and then the runners-up."""
    texts = {param.name: found for param in params if (found := _texts(ctx, param, hole.is_backed))}
    if not texts:
        return hole
    best = {name: found[0] for name, found in texts.items()}
    confident = {name: text for name, text in best.items() if text.confidence >= CONFIDENT}
    others = [{name: text} for name, found in texts.items() for text in found[1:]]
    others.sort(key=lambda chosen: -min(text.confidence for text in chosen.values()))
    options = [*([confident] if confident and confident != best else []), best, *others][:_MOST_FILLS]
    docstring = ctx.scope.docstring
    is_new = not (docstring and (docstring.section("parameters") or docstring.section("returns")))
    result = borrowed_result(ctx) if is_new else None
    fills = [
        _fill(ctx, option, result and result[0], any(option is other for other in others))
        for option in options
    ]
    evidence = [item for option in options for text in option.values() for item in text.evidence]
    return replace(
        hole.citing([*evidence, *(result[1:] if result else ())]),
        fills=tuple(sorted(fills, key=lambda fill: -fill.confidence)),
    )


def _fill(
    ctx: FunctionContext, chosen: Mapping[str, _Text], result: Result | None, is_runner_up: bool
) -> Fill:
    entries = tuple((name, text.text) for name, text in chosen.items())
    types = tuple((name, text.type) for name, text in chosen.items() if text.type)
    is_typed = usual(ctx.db, ctx.key.path).is_typed
    origin = next(iter(chosen.values())).evidence[0].place.key
    where = f"as `{origin.name.removesuffix('.<body>')}` does" if is_runner_up else "in the docstring"
    return Fill(
        f"Document {listed(chosen)} {where if origin != ctx.key else 'in the docstring'}",
        "\n".join(f"{name}: {text}" for name, text in entries),
        (Document("parameters", entries, docstring_style(ctx), is_typed, types, result),),
        min(text.confidence for text in chosen.values()),
        "The text comes from the code, and may need your words.",
    )


def _texts(ctx: FunctionContext, param: nodes.Param, is_omitted: bool) -> list[_Text]:
    """Best first. A bare fact serves only to complete a list that leaves the parameter out."""
    guards = list(_guards(ctx, param))
    if comment := _comment(ctx, param):
        return [_joined([comment, *guards])]
    found = [
        _Text(description.text, description.confidence, description.evidence, description.type)
        for description in borrowed_descriptions(ctx.db, (ctx.key, param.name))
    ]
    # What the parameter means is worth more than a condition that the code already shows.
    if guards and not (found and found[0].confidence >= 0.5):
        return [_joined(guards), *found]
    facts = list(_facts(ctx, param)) if is_omitted and not found else []
    return [_joined(facts)] if facts else found


def _joined(parts: Sequence[_Text]) -> _Text:
    evidence = tuple(item for part in parts for item in part.evidence)
    return _Text(" ".join(part.text for part in parts), parts[0].confidence, evidence)


def _comment(ctx: FunctionContext, param: nodes.Param) -> _Text | None:
    scope = ctx.scope
    start, end = line_start(scope.source, param.start), line_end(scope.source, param.start)
    if sum(start <= name.start < end for name in (ctx.function.name, *scope.params)) > 1:
        return None
    for at, comment in (comment for comment in scope.comments if start <= comment.start < end):
        text = ctx.scrub(comment.lstrip("#: ").partition(" #")[0]).strip()
        if not _NOT_PROSE.match(text) and not is_filler(param.name, text):
            evidence = ctx.evidence(nodes.Node(at, at + len(comment)), f"a comment describes `{param.name}`")
            return _Text(
                text[0].upper() + text[1:] + ("" if text[-1] in ".!?" else "."), CONFIDENT, (evidence,)
            )
    return None


def _guards(ctx: FunctionContext, param: nodes.Param) -> Iterator[_Text]:
    for clause in ctx.scope.clauses:
        if clause.role != "precondition" or clause.form == "docstring" or not clause.test:
            continue
        holds = assertion_of(ctx, clause).predicate
        test = parse_expression(holds)
        # A condition on other things too is no property of this parameter.
        if test and nodes.names_in(test) & {other.name for other in ctx.scope.params} == {param.name}:
            evidence = ctx.evidence(clause.test, f"`{param.name}` is checked here")
            if "`" not in holds and not isinstance(test, nodes.Name):
                yield _Text(f"Must satisfy `{holds}`.", CONFIDENT, (evidence,))


def _facts(ctx: FunctionContext, param: nodes.Param) -> Iterator[_Text]:
    """True, but too slight to be written unasked."""
    parents, uses = ctx.scope.parents, ctx.scope.uses.get(param.name, [])
    arg = parents[uses[0]] if len(uses) == 1 else None
    if isinstance(arg, nodes.Arg) and arg.keyword and isinstance(call := parents[arg], nodes.Call):
        name = nodes.dotted(call.func)
        if name and not ctx.called(call).startswith("builtins."):
            evidence = ctx.evidence(arg, f"`{param.name}` is only passed on")
            yield _Text(f"Passed to `{name}` as `{arg.keyword}`.", 0.4, (evidence,))
    if param.default and not nodes.is_none(param.default) and "*" not in ctx.text(param.default):
        evidence = ctx.evidence(param.default, f"`{param.name}` has a default")
        yield _Text(f"Defaults to `{ctx.text(param.default)}`.", 0.4, (evidence,))
