"""The exceptions that escaped a function in traced calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from liftls.analysis import exceptions
from liftls.analysis.names import Ref
from liftls.analysis.roles import docstring_style
from liftls.analysis.view import View
from liftls.model.changes import Document
from liftls.model.hole import Evidence, Fill, Hole, Rule
from liftls.trace.calls import Call
from liftls.trace.evidence import cited, counts, observed, quoted, written
from liftls.trace.summary import Summary
from liftls.trace.types import class_named

_LONGEST = 70
# What Python itself raises when a test passes the wrong kind of thing on purpose.
_SLIPS = ("TypeError", "AttributeError", "RecursionError", "StopIteration")


def with_exceptions(
    view: View, rule: Rule, holes: Iterable[Hole], is_unstated: Callable[[Ref], bool], is_default: bool
) -> list[Hole]:
    """The holes that the code shows, with the calls that bear them out, and those that only calls show."""
    found, summary = {one.subject: one for one in holes}, observed(view)
    if not summary:
        return list(found.values())
    for name, support in summary.raised.items():
        if not (exception := _resolved(view, name)):
            continue
        subject, shown = exceptions.spelled(exception), exceptions.spelled_in(view, exception)
        calls = [one for one in summary.kept if one.outcome == "raised" and one.result == (name, None, None)]
        # With only plain arguments, the exception was not planted by a mock or a callback.
        plain = [one for one in calls if all(value.text for value in one.arguments[bool(view.receiver) :])]
        # A call with no arguments would not show why it fails.
        plain = [one for one in plain if not written(view, summary, one).endswith("()")]
        call = min(plain, key=lambda one: len(written(view, summary, one)), default=None)
        such = f", such as {quoted(written(view, summary, call))}" if call else ""
        evidence = cited(view, view.function.name, f"it raised `{shown}` in {counts(summary, support)}{such}")
        fills = tuple(_fill(view, summary, shown, call)) if call else ()
        if known := found.get(subject):
            found[subject] = replace(known.citing([evidence]), fills=known.fills or fills)
        elif is_unstated(exception) and subject != "NotImplementedError":
            is_telling = is_default and call is not None and subject not in _SLIPS
            found[subject] = _hole(view, rule, subject, shown, evidence, fills, is_telling)
    return list(found.values())


def _resolved(view: View, name: str) -> Ref | None:
    cls = class_named(view, name)
    if cls.kind != "class" or name in ("builtins:Exception", "builtins:BaseException"):
        return None
    ref = Ref(cls.name, cls.home) if cls.is_own else Ref(f"{cls.home}.{cls.name}")
    return exceptions.ancestry(view.db, ref)[0]


def _hole(
    view: View,
    rule: Rule,
    subject: str,
    shown: str,
    seen: Evidence,
    fills: tuple[Fill, ...],
    is_telling: bool,
) -> Hole:
    name = view.function.name
    message = f"`{name.id}` raised `{shown}` in a test; say so in its docstring."
    # A rejection should outlast a change in the counts.
    hole = Hole(rule, subject, view.place(name), message, (), fills, 0.9, not is_telling)
    return replace(hole, evidence=(seen,), grounds=hole.digest)


def _fill(view: View, summary: Summary, shown: str, call: Call) -> Iterator[Fill]:
    source = written(view, summary, call)
    if len(source) <= _LONGEST and not any(one in source for one in ("\\", "`", '"', "'''")):
        text = f"For example in `{source}`."
        change = Document("raises", ((shown, text),), docstring_style(view))
        caveat = "It gives one call from the tests, and not the whole condition."
        yield Fill(f"Document `{shown}` in the docstring", f"{shown}: {text}", (change,), 0.5, caveat)
