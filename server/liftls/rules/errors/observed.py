"""The exceptions that escaped a function in traced calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from liftls.analyses import exceptions
from liftls.data.changes import Document
from liftls.data.hole import Evidence, Fill, Hole, Rule
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import docstring_style
from liftls.semantic.symbols import Ref
from liftls.trace.calls import RecordedCall
from liftls.trace.evidence import cited, counts, observed, quoted, written
from liftls.trace.summary import Summary
from liftls.trace.types import class_named

_LONGEST = 70
# What Python itself raises when a test passes the wrong kind of thing on purpose.
_SLIPS = ("TypeError", "AttributeError", "RecursionError", "StopIteration")


def with_exceptions(
    ctx: FunctionContext,
    rule: Rule,
    holes: Iterable[Hole],
    is_unstated: Callable[[Ref], bool],
    is_default: bool,
) -> list[Hole]:
    """The holes that the code shows, with the calls that bear them out, and those that only calls show."""
    found, summary = {hole.subject: hole for hole in holes}, observed(ctx)
    if not summary:
        return list(found.values())
    for name, support in summary.raised.items():
        if not (exception := _resolved(ctx, name)):
            continue
        subject, shown = exceptions.spelled(exception), exceptions.spelled_in(ctx, exception)
        calls = [
            call for call in summary.kept if call.outcome == "raised" and call.result == (name, None, None)
        ]
        # With only plain arguments, the exception was not planted by a mock or a callback.
        plain = [call for call in calls if all(value.text for value in call.arguments[bool(ctx.receiver) :])]
        # A call with no arguments would not show why it fails.
        plain = [call for call in plain if not written(ctx, summary, call).endswith("()")]
        call = min(plain, key=lambda call: len(written(ctx, summary, call)), default=None)
        such = f", such as {quoted(written(ctx, summary, call))}" if call else ""
        evidence = cited(ctx, ctx.function.name, f"it raised `{shown}` in {counts(summary, support)}{such}")
        fills = tuple(_fill(ctx, summary, shown, call)) if call else ()
        if known := found.get(subject):
            found[subject] = replace(known.citing([evidence]), fills=known.fills or fills)
        elif is_unstated(exception) and subject != "NotImplementedError":
            is_telling = is_default and call is not None and subject not in _SLIPS
            found[subject] = _hole(ctx, rule, subject, shown, evidence, fills, is_telling)
    return list(found.values())


def _resolved(ctx: FunctionContext, name: str) -> Ref | None:
    cls = class_named(ctx, name)
    if cls.kind != "class" or name in ("builtins:Exception", "builtins:BaseException"):
        return None
    ref = Ref(cls.name, cls.home) if cls.is_own else Ref(f"{cls.home}.{cls.name}")
    return exceptions.mro_of(ctx.db, ref)[0]


def _hole(
    ctx: FunctionContext,
    rule: Rule,
    subject: str,
    shown: str,
    seen: Evidence,
    fills: tuple[Fill, ...],
    is_telling: bool,
) -> Hole:
    name = ctx.function.name
    message = f"`{name.id}` raised `{shown}` in a test; say so in its docstring."
    # A rejection should outlast a change in the counts.
    hole = Hole(rule, subject, ctx.place(name), message, (), fills, 0.9, not is_telling)
    return replace(hole, evidence=(seen,), fixed_digest=hole.digest)


def _fill(ctx: FunctionContext, summary: Summary, shown: str, call: RecordedCall) -> Iterator[Fill]:
    source = written(ctx, summary, call)
    if len(source) <= _LONGEST and not any(mark in source for mark in ("\\", "`", '"', "'''")):
        text = f"For example in `{source}`."
        change = Document("raises", ((shown, text),), docstring_style(ctx))
        caveat = "It gives one call from the tests, and not the whole condition."
        yield Fill(f"Document `{shown}` in the docstring", f"{shown}: {text}", (change,), 0.5, caveat)
