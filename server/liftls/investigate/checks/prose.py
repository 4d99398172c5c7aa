"""The few claims in prose that the code can refute: an example's result, and that nothing is raised."""

from __future__ import annotations

import ast
import doctest
import re
from collections.abc import Iterator
from contextlib import suppress

from liftls.investigate.checks.attempts import Attempt
from liftls.investigate.checks.conditions import Values, defaults, holds, trial_of
from liftls.investigate.hypotheses import CheckFinding
from liftls.semantic.context import FunctionContext
from liftls.syntax.facts import RESULT
from liftls.trace.calls import RecordedValue
from liftls.verify.interpreter.machine import Raised

_UNREADABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)
_NEVER_FAILS = re.compile(
    r"(?i)(?:it |this function )?(?:(?:never|does not|cannot) (?:raise|fail)s?|raises (?:nothing|no)"
    r"|never|none|nothing)(?: (?:an?|any))?(?: (?:exception|error)s?)?\.?"
)


def in_body(attempt: Attempt) -> Iterator[CheckFinding]:
    case, value = attempt.case, attempt.candidate.value
    if case.question.code == "undocumented-exception" and _NEVER_FAILS.fullmatch(value.strip()):
        for hole in case.version.holes:
            if hole.rule.code == "missing-precondition" and hole.is_backed:
                evidence = [cited for cited in hole.evidence if not cited.is_borrowed]
                yield CheckFinding("refutes", "it can fail", evidence[::-1] or [case.at_hole(hole.message)])
    elif case.question.code == "missing-example":
        with case.context_of() as ctx:
            faults = [_fault(attempt, ctx, *example) for example in _examples(ctx, value)]
        yield from (
            CheckFinding("refutes", "the example is wrong", [case.at_hole(fault)])
            for fault in faults
            if fault
        )


def _examples(ctx: FunctionContext, text: str) -> Iterator[tuple[str, Values, RecordedValue]]:
    """Calls of the function that have constants for their arguments and their result."""
    if ctx.definition.owner or any(param.stars for param in ctx.params):
        return
    try:
        examples = doctest.DocTestParser().get_examples(text)
    except ValueError:
        return
    names = [param.name for param in ctx.params]
    for example in examples:
        with suppress(*_UNREADABLE):
            call = ast.parse(example.source, mode="eval").body
            if isinstance(call, ast.Call) and ast.unparse(call.func) == ctx.function.name.id:
                given = dict(zip(names, call.args, strict=False)) | {
                    str(keyword.arg): keyword.value for keyword in call.keywords
                }
                values = defaults(ctx) | {name: _constant(node) for name, node in given.items()}
                yield ctx.scrub(example.source.strip()), values, _constant(example.want.strip())


def _constant(source: ast.expr | str) -> RecordedValue:
    return RecordedValue("?", repr(ast.literal_eval(source)))


def _fault(
    attempt: Attempt, ctx: FunctionContext, call: str, values: Values, shown: RecordedValue
) -> str | None:
    for text in (*attempt.stated("precondition"), *attempt.stated("postcondition")):
        # A postcondition sees mutable arguments after the call, and those values are not known here.
        fixed = {
            name: value for name, value in values.items() if not isinstance(value.plain, list | dict | set)
        }
        if holds(ctx, text, {**fixed, RESULT: shown}) is False:
            return f"`{call}` with the result `{shown.text}` breaks `{text}`"
    trial = None if ctx.scope.is_placeholder else trial_of(ctx, values)
    if trial and isinstance(trial.stop, Raised):
        return f"`{call}` raises `{trial.stop.names[0]}`"
    if trial and not trial.stop:
        with suppress(*_UNREADABLE):
            if (result := _constant(repr(trial.result))).plain != shown.plain:
                return ctx.scrub(f"`{call}` gives `{result.text}`, not `{shown.text}`")
    return None
