"""Put into words how and when an exception escapes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from liftls.analysis import names, targets
from liftls.analysis.constants import UNKNOWN
from liftls.analysis.exceptions import Escape, onward, spelled
from liftls.analysis.exceptions.knowledge import Given, Knowledge, renamed
from liftls.analysis.exceptions.premises import is_rebound
from liftls.analysis.exceptions.values import classes_of
from liftls.analysis.view import View, conjunction
from liftls.model import code
from liftls.model.hole import Evidence

_LONGEST = 100
_LONGEST_CONSTANT = 40
_MOST_WAYS = 4
_DEEPEST = 5
_ALONE = re.compile(
    r"(?:^|\(|(?:[,=]| [<>]|\b(?:and|or|not)) )\0(?=$|[),]| (?:[<>=!][ =]|(?:and|or|not|in|is) ))", re.M
)


class Condition(NamedTuple):
    """All of `tests` hold, and then `attempt` fails. With neither, the exception is always raised.

    `variables` are the function's own that it names.
    """

    tests: tuple[str, ...] = ()
    attempt: str = ""
    variables: frozenset[str] = frozenset()
    # Other names, which mean what they do in the file that they come from.
    outer: frozenset[str] = frozenset()
    # Whether the variables are parameters that still have what the caller passed.
    is_in_arguments: bool = True

    @property
    def text(self) -> str:
        """The end of a sentence that starts with "If"."""
        joined = conjunction(list(self.tests))
        parts = [f"`{joined}`" + " is true" * joined.isidentifier()] if joined else []
        return " and ".join(parts + [f"`{self.attempt}` fails"] * bool(self.attempt))


def path(view: View, escape: Escape) -> list[tuple[View, Escape]]:
    """The shortest way to the `raise`, function by function."""
    steps = [(view, escape)]
    while escape.via and (ways := onward(view.db, escape)) and ways[0].distance < escape.distance:
        view, escape = View(view.db, escape.via.key), ways[0]
        steps.append((view, escape))
    return steps


def trail(view: View, escape: Escape) -> list[Evidence]:
    """The calls that lead to the `raise`, and the `raise` itself."""
    found = []
    for here, step in path(view, escape):
        name = f"`{here.key.name}`"
        if step.via:
            verb = "calls" if isinstance(step.node, code.Call) else "uses"
            found.append(here.evidence(step.node, f"{name} {verb} `{step.via.key.name}`", "calls"))
        else:
            when = _checked(_own_condition(here, step.node, Given()))
            ending = f" if {when.text}" if when and when.text else ""
            found.append(here.evidence(step.node, f"{name} raises `{spelled(step.exception)}`{ending}"))
    return found


def conditions(view: View, escape: Escape) -> list[Condition | None]:
    """When an exception escapes this way, in the function's own terms. None: no short answer."""
    return [_checked(one) for one in _conditions(view, escape, Given(), _DEEPEST)]


def _checked(condition: Condition | None) -> Condition | None:
    source = "".join([*condition.tests, condition.attempt]) if condition else ""
    return condition if len(source) <= _LONGEST and "`" not in source else None


def _conditions(view: View, escape: Escape, given: Given, depth: int) -> Iterator[Condition | None]:
    if makers := _makers(view, escape):
        yield from (_own_condition(view, one, given) for one in makers)
        return
    own = _own_condition(view, escape.node, given)
    for statement in escape.reraises:
        handler = next(one for one in view.scope.ancestors(statement) if isinstance(one, code.Handler))
        own = _both(own, _own_condition(view, statement, given, handler))
    if own is None or not (escape.via and escape.run):
        yield own
        return
    callee, ways = View(view.db, escape.via.key), onward(view.db, escape)
    # Each level may multiply the cases, so only the nearest one has several.
    taken = ways[: _MOST_WAYS if depth >= _DEEPEST - 1 else 1] if depth else []
    for way in taken:
        for inner in _conditions(callee, way, escape.via.given, depth - 1):
            yield _both(own, inner and _translated(inner, callee, view, escape))
    if len(taken) < len(ways) or not ways:
        yield None


def _makers(view: View, escape: Escape) -> list[code.Node]:
    """Where a variable that is assigned in several places gets this exception, to raise it later."""
    raised = escape.node.exception if isinstance(escape.node, code.Raise) else None
    bindings = view.scope.bindings.get(code.dotted(raised) or "", [])
    return [
        binder
        for binder, value in bindings
        if len(bindings) > 1 and value and binder not in view.scope.body
        if escape.exception in classes_of(view, value)
    ]


def _both(first: Condition | None, second: Condition | None) -> Condition | None:
    if first is None or second is None:
        return None
    return Condition(
        tuple(dict.fromkeys(first.tests + second.tests)),
        first.attempt or second.attempt,
        first.variables | second.variables,
        first.outer | second.outer,
        first.is_in_arguments and second.is_in_arguments,
    )


def _translated(condition: Condition, callee: View, caller: View, escape: Escape) -> Condition | None:
    """A callee's condition with the arguments in the place of its parameters."""
    assert escape.run and escape.via
    passed = targets.passed(caller, escape.run)
    defaults = {name: callee.scrub(text) for name, text, _ in escape.via.given.constants}
    new: dict[str, str] = {}
    used: list[code.Expr] = []
    for name in condition.variables:
        node = passed.get(name)
        if not condition.is_in_arguments or not (node or name in defaults):
            return None
        is_atom = isinstance(node, code.Attr | code.Call | code.Index | code.Const | code.Str)
        text = (code.dotted(node) or caller.text(node)) if node else defaults[name]
        is_bare = is_atom or not node or text.isidentifier()
        is_bare |= isinstance(node, code.BinOp | code.UnaryOp) and _stands_alone(name, condition)
        new[name] = text if is_bare and not text.startswith("not ") else f"({text})"
        used += filter(None, [node])
    outer = set()
    for name in condition.outer:
        word = code.Name(0, 0, name)
        constant = callee.constant(word)
        is_same = callee.key.path == caller.key.path or (
            callee.resolve_wide(word) == caller.resolve_wide(word)
            and _home(callee, name) == _home(caller, name)
        )
        if callee.definition.enclosing == caller.key and name in caller.scope.bindings:
            used.append(code.Name(escape.node.start, escape.node.start, name))
        elif is_same and name not in caller.scope.bindings:
            outer.add(name)
        elif constant is not UNKNOWN and len(repr(constant)) <= _LONGEST_CONSTANT:
            new[name] = callee.scrub(repr(constant))
        elif (module := callee.library_name(word)) != name or not module:
            return None
    own = _condition(caller, (), "", used)
    tests = tuple(renamed(test, new) for test in condition.tests)
    return own._replace(tests=tests, attempt=renamed(condition.attempt, new), outer=own.outer | outer)


def _stands_alone(name: str, condition: Condition) -> bool:
    """Whether a name is each time a whole side of a comparison, or a whole argument."""
    marked = renamed("\n".join([*condition.tests, condition.attempt]), {name: "\0"})
    return len(_ALONE.findall(marked)) == marked.count("\0")


def _home(view: View, name: str) -> object:
    """Where a module's variable is assigned. Other names are told apart by what they resolve to."""
    if view.resolve_wide(code.Name(0, 0, name)):
        return None
    return names.home_of(view.db, (names.Ref("", view.key.path), name))


def _own_condition(
    view: View, node: code.Node, given: Given, within: code.Handler | None = None
) -> Condition | None:
    tests: list[tuple[code.Expr, bool]] = []
    inner, tried = node, None
    for outer in view.scope.ancestors(node):
        if outer is within:
            break
        if isinstance(outer, code.Handler) and not tried:
            attempt = view.scope.parents[outer]
            is_single = isinstance(attempt, code.Try) and len(attempt.body) == 1
            tried = getattr(code.blocks_of(attempt)[0][0], "value", None) if is_single else None
            if not isinstance(tried, code.Call | code.Await | code.Index | code.Attr | code.BinOp):
                return None
        elif isinstance(outer, code.Case) or (isinstance(outer, code.For) and inner in outer.orelse):
            return None
        elif isinstance(outer, code.IfExp) and inner is not outer.test:
            tests.insert(0, (outer.test, inner is outer.body))
        elif isinstance(outer, code.BoolOp) and inner is outer.right:
            tests.insert(0, (outer.left, outer.op == "and"))
        elif isinstance(outer, code.If) and inner in outer.body:
            tests.insert(0, (outer.test, True))
        elif (
            isinstance(outer, code.If)
            and inner in outer.orelse
            and not (tests and isinstance(inner, code.If))
        ):
            chain = [outer]
            while isinstance(above := view.scope.parents.get(chain[0]), code.If) and above.orelse == (
                chain[0],
            ):
                chain.insert(0, above)
            tests[:0] = [(one.test, False) for one in chain]
        inner = outer
    if not (tests or tried or within) and isinstance(node, code.Raise):
        # What is left after the cases that return.
        cases = [one for one in view.scope.body if one.end <= node.start and _returns(one)]
        if inner is not node or not all(map(_is_case, cases)):
            return None
        tests = [(one.test, False) for one in cases if isinstance(one, code.If)]
    if given != Given():
        known = Knowledge(view, given)
        tests = [(_undecided(known, test), holds) for test, holds in tests if known.holds(test) is None]
    texts = tuple(dict.fromkeys(view.text(test) if holds else view.negation(test) for test, holds in tests))
    nodes = [test for test, _ in tests] + ([tried] if tried else [])
    return _condition(view, texts, view.text(tried) if tried else "", nodes)


def _undecided(known: Knowledge, test: code.Expr) -> code.Expr:
    """A test without the side of an `and` or an `or` that the call has settled."""
    sides = (test.left, test.right) if isinstance(test, code.BoolOp) else ()
    left = [one for one in sides if known.holds(one) is None]
    return _undecided(known, left[0]) if len(left) == 1 else test


def _is_case(statement: code.Stmt) -> bool:
    return (
        isinstance(statement, code.If)
        and not statement.orelse
        and isinstance(statement.body[-1], code.Return)
    )


def _returns(statement: code.Stmt) -> bool:
    return any(isinstance(node, code.Return) for node in code.walk(statement))


def _condition(view: View, tests: tuple[str, ...], attempt: str, nodes: list[code.Expr]) -> Condition:
    scope, uses = view.scope, [name for node in nodes for name in code.free_names(node)]
    own = [
        use for use in uses if not all(isinstance(n, code.Alias) for n, _ in scope.bindings.get(use.id, ()))
    ]
    variables, parameters = frozenset(use.id for use in own), {one.name for one in scope.params}
    is_in_arguments = variables <= parameters and not any(is_rebound(view, use.id, 0, use) for use in own)
    return Condition(
        tests, attempt, variables, frozenset(use.id for use in uses) - variables, is_in_arguments
    )
