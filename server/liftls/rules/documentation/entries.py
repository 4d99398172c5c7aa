"""The fills that describe parameters, from the function's own code and from other docstrings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from liftls.analysis.conventions import usual
from liftls.analysis.descriptions import borrowed_descriptions, borrowed_result
from liftls.analysis.roles import docstring_style
from liftls.analysis.specs import assertion_of
from liftls.analysis.view import View
from liftls.analysis.wording import is_filler
from liftls.lift.contracts import parse_expression
from liftls.model import code
from liftls.model.changes import Document, Result
from liftls.model.hole import CONFIDENT, Evidence, Fill, Hole
from liftls.rules.questions import listed
from liftls.syntax.lines import line_end, line_start

_MOST_FILLS = 4
# A comment for a tool, or code that was commented out.
_NOT_PROSE = re.compile(r"(?:noqa|nosec|pragma|[\w-]+:)|\w+\s*=|.*[,(]$", re.IGNORECASE)


class _Text(NamedTuple):
    text: str
    confidence: float
    evidence: tuple[Evidence, ...]
    type: str | None = None


def with_entries(view: View, hole: Hole, params: Sequence[code.Param]) -> Hole:
    """A hole with fills: the confident entries, the best for every parameter, and then the runners-up."""
    texts = {one.name: found for one in params if (found := _texts(view, one, hole.is_backed))}
    if not texts:
        return hole
    best = {name: found[0] for name, found in texts.items()}
    confident = {name: one for name, one in best.items() if one.confidence >= CONFIDENT}
    others = [{name: one} for name, found in texts.items() for one in found[1:]]
    others.sort(key=lambda chosen: -min(one.confidence for one in chosen.values()))
    options = [*([confident] if confident and confident != best else []), best, *others][:_MOST_FILLS]
    docstring = view.scope.docstring
    is_new = not (docstring and (docstring.section("parameters") or docstring.section("returns")))
    result = borrowed_result(view) if is_new else None
    fills = [_fill(view, one, result and result[0], any(one is other for other in others)) for one in options]
    evidence = [each for option in options for one in option.values() for each in one.evidence]
    return replace(
        hole.citing([*evidence, *(result[1:] if result else ())]),
        fills=tuple(sorted(fills, key=lambda one: -one.confidence)),
    )


def _fill(view: View, chosen: Mapping[str, _Text], result: Result | None, is_runner_up: bool) -> Fill:
    entries = tuple((name, one.text) for name, one in chosen.items())
    types = tuple((name, one.type) for name, one in chosen.items() if one.type)
    is_typed = usual(view.db, view.key.path).is_typed
    origin = next(iter(chosen.values())).evidence[0].place.key
    where = f"as `{origin.name.removesuffix('.<body>')}` does" if is_runner_up else "in the docstring"
    return Fill(
        f"Document {listed(chosen)} {where if origin != view.key else 'in the docstring'}",
        "\n".join(f"{name}: {text}" for name, text in entries),
        (Document("parameters", entries, docstring_style(view), is_typed, types, result),),
        min(one.confidence for one in chosen.values()),
        "The text comes from the code, and may need your words.",
    )


def _texts(view: View, param: code.Param, is_omitted: bool) -> list[_Text]:
    """Best first. A bare fact serves only to complete a list that leaves the parameter out."""
    guards = list(_guards(view, param))
    if comment := _comment(view, param):
        return [_joined([comment, *guards])]
    found = [
        _Text(one.text, one.confidence, one.evidence, one.type)
        for one in borrowed_descriptions(view.db, (view.key, param.name))
    ]
    # What the parameter means is worth more than a condition that the code already shows.
    if guards and not (found and found[0].confidence >= 0.5):
        return [_joined(guards), *found]
    facts = list(_facts(view, param)) if is_omitted and not found else []
    return [_joined(facts)] if facts else found


def _joined(parts: Sequence[_Text]) -> _Text:
    evidence = tuple(each for one in parts for each in one.evidence)
    return _Text(" ".join(one.text for one in parts), parts[0].confidence, evidence)


def _comment(view: View, param: code.Param) -> _Text | None:
    scope = view.scope
    start, end = line_start(scope.source, param.start), line_end(scope.source, param.start)
    if sum(start <= one.start < end for one in (view.function.name, *scope.params)) > 1:
        return None
    for at, comment in (one for one in scope.comments if start <= one.start < end):
        text = view.scrub(comment.lstrip("#: ").partition(" #")[0]).strip()
        if not _NOT_PROSE.match(text) and not is_filler(param.name, text):
            evidence = view.evidence(code.Node(at, at + len(comment)), f"a comment describes `{param.name}`")
            return _Text(text[0].upper() + text[1:] + "." * (text[-1] not in ".!?"), CONFIDENT, (evidence,))
    return None


def _guards(view: View, param: code.Param) -> Iterator[_Text]:
    for clause in view.scope.clauses:
        if clause.role != "precondition" or clause.form == "docstring" or not clause.test:
            continue
        holds = assertion_of(view, clause).predicate
        test = parse_expression(holds)
        # A condition on other things too is no property of this parameter.
        if test and code.names_in(test) & {one.name for one in view.scope.params} == {param.name}:
            evidence = view.evidence(clause.test, f"`{param.name}` is checked here")
            if "`" not in holds and not isinstance(test, code.Name):
                yield _Text(f"Must satisfy `{holds}`.", CONFIDENT, (evidence,))


def _facts(view: View, param: code.Param) -> Iterator[_Text]:
    """True, but too slight to be written unasked."""
    parents, uses = view.scope.parents, view.scope.uses.get(param.name, [])
    arg = parents[uses[0]] if len(uses) == 1 else None
    if isinstance(arg, code.Arg) and arg.keyword and isinstance(call := parents[arg], code.Call):
        name = code.dotted(call.func)
        if name and not view.called(call).startswith("builtins."):
            evidence = view.evidence(arg, f"`{param.name}` is only passed on")
            yield _Text(f"Passed to `{name}` as `{arg.keyword}`.", 0.4, (evidence,))
    if param.default and not code.is_none(param.default) and "*" not in view.text(param.default):
        evidence = view.evidence(param.default, f"`{param.name}` has a default")
        yield _Text(f"Defaults to `{view.text(param.default)}`.", 0.4, (evidence,))
