"""Examples for a docstring, from calls that tests made."""

from __future__ import annotations

from dataclasses import replace

from liftls.data.changes import Describe
from liftls.data.hole import Fill, Hole
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import docstring_style, role
from liftls.trace.calls import RecordedCall
from liftls.trace.evidence import cited, observed, quoted, written

_MOST = 3
_WIDEST = 72
_CAVEAT = "The result may depend on more than the arguments."


def with_examples(ctx: FunctionContext, hole: Hole) -> Hole:
    """Only a plain function can be called from a doctest with nothing set up."""
    here, summary = ctx.definition, observed(ctx)
    is_plain = not (here.owner or here.enclosing or ctx.function.is_async or ctx.key.name.startswith("__"))
    if not summary or not is_plain or role(ctx.db, ctx.key).active_decorator:
        return hole
    results: dict[str, dict[str, RecordedCall]] = {}
    for call in summary.kept:
        if call.outcome == "returned" and call.is_replayable and call.result and not call.changed:
            results.setdefault(written(ctx, summary, call), {})[call.result.text or ""] = call
    # A call that gave two results would fail as a doctest.
    steady = [(source, *next(iter(seen.items()))) for source, seen in results.items() if len(seen) == 1]
    usable = sorted(
        (example for example in steady if _is_fit(*example)), key=lambda example: _dullness(*example)
    )
    fills, evidence = [], []
    varied = [
        example for n, example in enumerate(usable) if all(example[1] != other[1] for other in usable[:n])
    ]
    for source, result, call in varied[:_MOST]:
        text = f">>> {source}\n{result}"
        change = Describe("example", text, docstring_style(ctx))
        fills.append(Fill(f"Add the example {quoted(source)}", text, (change,), 0.6, _CAVEAT))
        said = f"{quoted(source)} returned {quoted(result)} in {quoted(call.test_name)}"
        evidence.append(cited(ctx, ctx.function.name, said))
    return replace(hole.citing(evidence), fills=tuple(fills))


def _is_fit(source: str, result: str, call: RecordedCall) -> bool:
    """A set prints in no fixed order, and quotes and backslashes would not survive in a docstring."""
    is_printed = result != "None" and not result.startswith("float(") and "set[" not in str(call.result)
    is_safe = not any(mark in source + result for mark in ("\\", '"', "'''"))
    return is_printed and is_safe and max(len(source), len(result)) <= _WIDEST


def _dullness(source: str, result: str, call: RecordedCall) -> tuple[int, int]:
    """Empty values and a result that repeats an argument show little. Otherwise, short is good."""
    values = [
        value
        for value in (*call.arguments, call.result)
        if value and value.text and value.text in source + result
    ]
    repeats = any(value.text == result for value in call.arguments)
    return sum(not value.plain for value in values) + repeats, len(source + result)
