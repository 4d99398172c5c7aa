"""Put into words how and when an exception escapes."""

from __future__ import annotations

import re
from typing import NamedTuple

from liftls.analysis.exceptions import Escape, escapes, spelled
from liftls.analysis.view import View, conjunction
from liftls.model import code
from liftls.model.hole import Evidence

_LONGEST = 100
_NAME = re.compile(r"""("[^"]*"|'[^']*')|(?<![\w.])([^\W\d]\w*)""")


class Condition(NamedTuple):
    """`text` ends a sentence that starts with "If". `variables` are the function's own that it names."""

    text: str
    variables: frozenset[str]


def trail(view: View, escape: Escape) -> list[Evidence]:
    """The calls that lead to the `raise`, and the `raise` itself."""
    steps, seen = [], {view.key}
    while escape.via:
        steps.append(view.evidence(escape.node, f"`{view.key.name}` calls `{escape.via.name}`", "calls"))
        seen.add(escape.via)
        view = View(view.db, escape.via)
        onward = [one for one in escapes(view, escape.given).get(escape.exception, ()) if one.via not in seen]
        if not onward:
            return steps
        escape = onward[0]
    when = _own_condition(view, escape.node)
    message = f"`{view.key.name}` raises `{spelled(escape.exception)}`" + (f" if {when.text}" if when else "")
    return [*steps, view.evidence(escape.node, message)]


def conditions(view: View, escape: Escape) -> list[Condition | None]:
    """When an exception escapes this way, in the function's own terms. None: no short answer."""
    if not (escape.via and isinstance(escape.node, code.Call)):
        return [_own_condition(view, escape.node)]
    callee = View(view.db, escape.via)
    passed = {name: code.dotted(value) for name, value in view.arguments(escape.node, escape.via).items()}
    if (
        callee.receiver
        and view.receiver
        and code.dotted(getattr(escape.node.func, "value", None)) == view.receiver.name
    ):
        passed[callee.receiver.name] = view.receiver.name
    ways = escapes(callee, escape.given).get(escape.exception, [])
    return [None if way.via else _renamed(_own_condition(callee, way.node), passed) for way in ways] or [None]


def _renamed(condition: Condition | None, passed: dict[str, str | None]) -> Condition | None:
    names = {name: new for name in (condition.variables if condition else ()) if (new := passed.get(name))}
    if condition is None or not names or len(names) < len(condition.variables):
        return None

    def rename(span: re.Match[str]) -> str:
        return _NAME.sub(lambda found: found[1] or names.get(found[2], found[2]), span[0])

    return Condition(
        re.sub("`[^`]*`", rename, condition.text), frozenset(new.partition(".")[0] for new in names.values())
    )


def _own_condition(view: View, statement: code.Node) -> Condition | None:
    tests: list[tuple[code.Expr, bool]] = []
    inner = statement
    for outer in view.scope.ancestors(statement):
        if isinstance(outer, code.Handler) and not tests:
            attempt = view.scope.parents[outer]
            tried = (
                getattr(attempt.body[0], "value", None)
                if isinstance(attempt, code.Try) and len(attempt.body) == 1
                else None
            )
            return (
                _condition(view, view.text(tried), [tried], " fails")
                if isinstance(tried, code.Expr)
                else None
            )
        if isinstance(outer, code.Case):
            return None
        if isinstance(outer, code.If) and inner in outer.body:
            tests.insert(0, (outer.test, True))
        elif isinstance(outer, code.If) and not (tests and isinstance(inner, code.If)):
            chain = [outer]
            while isinstance(above := view.scope.parents.get(chain[0]), code.If) and above.orelse == (
                chain[0],
            ):
                chain.insert(0, above)
            tests[:0] = [(one.test, False) for one in chain]
        inner = outer
    if not tests and inner is statement:  # What is left after the cases that return.
        cases = [one for one in view.scope.body if one.end <= statement.start and _returns(one)]
        if all(
            isinstance(one, code.If) and not one.orelse and isinstance(one.body[-1], code.Return)
            for one in cases
        ):
            tests = [(one.test, False) for one in cases if isinstance(one, code.If)]
    text = conjunction([view.text(test) if holds else view.negation(test) for test, holds in tests])
    return _condition(view, text, [test for test, _ in tests], " is true" if text.isidentifier() else "")


def _returns(statement: code.Stmt) -> bool:
    return any(isinstance(node, code.Return) for node in code.walk(statement))


def _condition(view: View, text: str, nodes: list[code.Expr], ending: str) -> Condition | None:
    if not text or len(text) > _LONGEST or "`" in text:
        return None
    variables = frozenset(
        name for node in nodes for name in code.names_in(node) if name in view.scope.bindings
    )
    return Condition(f"`{text}`{ending}", variables)
