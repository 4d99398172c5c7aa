"""Put into words how and when an exception escapes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.analyses.exceptions import Escape, onward, spelled, terms
from liftls.analyses.exceptions.bodies import BodyKey
from liftls.analyses.exceptions.points import tested
from liftls.analyses.exceptions.summaries import call_of
from liftls.analyses.exceptions.values import classes_of
from liftls.analyses.exceptions.variables import is_rebound
from liftls.analyses.exceptions.ways import CallTranslator, is_portable
from liftls.data.hole import Evidence
from liftls.semantic import symbols
from liftls.semantic.calls.sites import passed
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext, conjunction
from liftls.syntax import nodes

_LONGEST = 100
_LONGEST_CONSTANT = 40
_MOST_WAYS = 4
# A string, or a dotted name that is not the keyword of an argument.
_DOTTED = re.compile(r"""(\w*"[^"]*"|\w*'[^']*')|(?<![\w.])([^\W\d]\w*+(?:\.\w+)*+)(?!=[^=])""")
_ALONE = re.compile(
    r"(?:^|\(|(?:[,=]| [<>]|\b(?:and|or|not)) )\0(?=$|[),]| (?:[<>=!][ =]|(?:and|or|not|in|is) ))", re.M
)


# The calls that lead to a function, outermost first, by the body that each runs.
_Calls = Mapping[BodyKey, CallTranslator]


class RaiseCondition(NamedTuple):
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
        parts = [f"`{joined}` is true" if joined.isidentifier() else f"`{joined}`"] if joined else []
        return " and ".join([*parts, f"`{self.attempt}` fails"] if self.attempt else parts)


def name_of(body: BodyKey) -> str:
    return "lambda" if body.number else body.key.name


def path(ctx: FunctionContext, escape: Escape) -> list[tuple[FunctionContext, Escape]]:
    """The shortest way to the `raise`, function by function."""
    steps = [(ctx, escape)]
    while escape.via and (ways := onward(ctx.db, escape)) and ways[0].distance < escape.distance:
        ctx, escape = FunctionContext(ctx.db, escape.via.key), ways[0]
        steps.append((ctx, escape))
    return steps


def trail(ctx: FunctionContext, escape: Escape) -> list[Evidence]:
    """The calls that lead to the `raise`, and the `raise` itself."""
    found = []
    for here, step in path(ctx, escape):
        name = f"`{here.key.name}`"
        if step.via:
            verb = "calls" if isinstance(step.node, nodes.Call) else "uses"
            found.append(here.evidence(step.node, f"{name} {verb} `{name_of(step.via)}`", "calls"))
        else:
            when = _checked(_own_condition(here, step.node, {}))
            ending = f" if {when.text}" if when and when.text else ""
            found.append(here.evidence(step.node, f"{name} raises `{spelled(step.exception)}`{ending}"))
    return found


def conditions(ctx: FunctionContext, escape: Escape) -> list[RaiseCondition | None]:
    """When an exception escapes this way, in the function's own terms. None: no short answer."""
    return [_checked(condition) for condition in _conditions(ctx, escape, {})]


def _checked(condition: RaiseCondition | None) -> RaiseCondition | None:
    source = "".join([*condition.tests, condition.attempt]) if condition else ""
    return condition if len(source) <= _LONGEST and "`" not in source else None


def _conditions(ctx: FunctionContext, escape: Escape, calls: _Calls) -> Iterator[RaiseCondition | None]:
    # A test that the summary could not put in the caller's terms is seldom short after this many calls.
    if escape.distance > 2 and all(way.guard and not way.guard.test for way, _ in escape.ways):
        yield None
        return
    if makers := _makers(ctx, escape):
        yield from (_own_condition(ctx, maker, calls) for maker in makers)
        return
    own = _own_condition(ctx, escape.node, calls)
    for statement in escape.reraises:
        handler = next(
            node for node in ctx.scope.ancestors(statement) if isinstance(node, nodes.ExceptHandler)
        )
        own = _both(own, _own_condition(ctx, statement, calls, handler))
    if own is None or not (escape.via and escape.site) or escape.via in calls:
        # A recursion is not unrolled.
        yield None if escape.via else own
        return
    callee, ways = FunctionContext(ctx.db, escape.via.key), onward(ctx.db, escape)
    # Each level may multiply the cases, so only the nearest two have several.
    taken, call = ways[: _MOST_WAYS if len(calls) < 2 else 1], call_of(ctx, escape)
    for way in taken:
        for inner in _conditions(callee, way, {**calls, escape.via: call}):
            yield _both(own, inner and _translated(inner, callee, ctx, escape, call))
    if len(taken) < len(ways) or not ways:
        yield None


def _makers(ctx: FunctionContext, escape: Escape) -> list[nodes.Node]:
    """Where a variable that is assigned in several places gets this exception, to raise it later."""
    raised = escape.node.exception if isinstance(escape.node, nodes.Raise) else None
    bindings = ctx.scope.bindings.get(nodes.dotted(raised) or "", [])
    return [
        binder
        for binder, value in bindings
        if len(bindings) > 1 and value and binder not in ctx.scope.body
        if escape.exception in classes_of(ctx, value)
    ]


def _both(first: RaiseCondition | None, second: RaiseCondition | None) -> RaiseCondition | None:
    if first is None or second is None:
        return None
    return RaiseCondition(
        tuple(dict.fromkeys(first.tests + second.tests)),
        first.attempt or second.attempt,
        first.variables | second.variables,
        first.outer | second.outer,
        first.is_in_arguments and second.is_in_arguments,
    )


def _translated(
    condition: RaiseCondition,
    callee: FunctionContext,
    caller: FunctionContext,
    escape: Escape,
    call: CallTranslator,
) -> RaiseCondition | None:
    """A callee's condition with the arguments in the place of its parameters."""
    assert escape.site
    arguments = passed(caller.db, escape.site)
    new: dict[str, str] = {}
    used: list[nodes.Expr] = []
    for name in condition.variables:
        node, (default, *_) = arguments.get(name), call.argument(name).options
        text = callee.scrub(default.text) if isinstance(default, terms.ConstantTerm) else ""
        if not condition.is_in_arguments or not (node or text):
            return None
        is_atom = isinstance(
            node, nodes.Attribute | nodes.Call | nodes.Subscript | nodes.Constant | nodes.Str
        )
        text = (nodes.dotted(node) or caller.text(node)) if node else text
        is_bare = is_atom or not node or text.isidentifier()
        is_bare |= isinstance(node, nodes.BinOp | nodes.UnaryOp) and _stands_alone(name, condition)
        new[name] = text if is_bare and not text.startswith("not ") else f"({text})"
        used += filter(None, [node])
    outer = set()
    for name in condition.outer:
        word = nodes.Name(0, 0, name)
        constant = callee.constant(word)
        is_same = callee.key.path == caller.key.path or (
            callee.resolve_wide(word) == caller.resolve_wide(word)
            and _home(callee, name) == _home(caller, name)
        )
        if callee.definition.enclosing == caller.key and name in caller.scope.bindings:
            used.append(nodes.Name(escape.node.start, escape.node.start, name))
        elif is_same and name not in caller.scope.bindings:
            outer.add(name)
        elif constant is not UNKNOWN and len(repr(constant)) <= _LONGEST_CONSTANT:
            new[name] = callee.scrub(repr(constant))
        elif (module := callee.library_name(word)) != name or not module:
            return None
    own = _condition(caller, (), "", used)
    tests = tuple(renamed(test, new) for test in condition.tests)
    return own._replace(tests=tests, attempt=renamed(condition.attempt, new), outer=own.outer | outer)


def renamed(text: str, new: Mapping[str, str]) -> str:
    def put(found: re.Match[str]) -> str:
        first, dot, rest = found[0].partition(".")
        return found[1] or new.get(first, first) + dot + rest

    return _DOTTED.sub(put, text)


def _stands_alone(name: str, condition: RaiseCondition) -> bool:
    """Whether a name is each time a whole side of a comparison, or a whole argument."""
    marked = renamed("\n".join([*condition.tests, condition.attempt]), {name: "\0"})
    return len(_ALONE.findall(marked)) == marked.count("\0")


def _home(ctx: FunctionContext, name: str) -> object:
    """Where a module's variable is assigned. Other names are told apart by what they resolve to."""
    if ctx.resolve_wide(nodes.Name(0, 0, name)):
        return None
    return symbols.home_of(ctx.db, (symbols.Ref("", ctx.key.path), name))


def _own_condition(
    ctx: FunctionContext, node: nodes.Node, calls: _Calls, within: nodes.ExceptHandler | None = None
) -> RaiseCondition | None:
    tests: list[tuple[nodes.Expr, bool]] = []
    inner, tried = node, None
    for outer in ctx.scope.ancestors(node):
        if outer is within or isinstance(outer, nodes.Lambda):
            break
        if isinstance(outer, nodes.ExceptHandler) and not tried:
            attempt = ctx.scope.parents[outer]
            is_single = isinstance(attempt, nodes.Try) and len(attempt.body) == 1
            tried = getattr(nodes.blocks_of(attempt)[0][0], "value", None) if is_single else None
            if not isinstance(
                tried, nodes.Call | nodes.Await | nodes.Subscript | nodes.Attribute | nodes.BinOp
            ):
                return None
        elif isinstance(outer, nodes.MatchCase) or (isinstance(outer, nodes.For) and inner in outer.orelse):
            return None
        elif isinstance(outer, nodes.IfExp) and inner is not outer.test:
            tests.insert(0, (outer.test, inner is outer.body))
        elif isinstance(outer, nodes.BoolOp) and inner is outer.right:
            tests.insert(0, (outer.left, outer.op == "and"))
        elif isinstance(outer, nodes.If) and inner in outer.body:
            tests.insert(0, (outer.test, True))
        elif (
            isinstance(outer, nodes.If)
            and inner in outer.orelse
            and not (tests and isinstance(inner, nodes.If))
        ):
            chain = [outer]
            while isinstance(above := ctx.scope.parents.get(chain[0]), nodes.If) and above.orelse == (
                chain[0],
            ):
                chain.insert(0, above)
            tests[:0] = [(branch.test, False) for branch in chain]
        inner = outer
    if not (tests or tried or within) and isinstance(node, nodes.Raise):
        # What is left after the cases that return.
        cases = [case for case in ctx.scope.body if case.end <= node.start and _returns(case)]
        if inner is not node or not all(map(_is_case, cases)):
            return None
        tests = [(case.test, False) for case in cases if isinstance(case, nodes.If)]
    tests = [(_undecided(ctx, test, calls), holds) for test, holds in tests if _is_open(ctx, test, calls)]
    texts = tuple(dict.fromkeys(ctx.text(test) if holds else ctx.negation(test) for test, holds in tests))
    sources = [test for test, _ in tests] + ([tried] if tried else [])
    return _condition(ctx, texts, ctx.text(tried) if tried else "", sources)


def _is_open(ctx: FunctionContext, test: nodes.Expr, calls: _Calls) -> bool:
    """Whether the calls that lead here leave the outcome of a test undecided."""
    if not calls:
        return True
    term = terms.operation("and", *tested(ctx.db, (ctx.key, test, True))[1])
    if not terms.variables([term]) - {terms.ANYTHING.name}:
        return terms.decide(term, ()) is None
    for call in reversed([*calls.values()]):
        cases = [case for (case,) in call.cases((term,))]
        if {terms.decide(case, call.point.known) for case in cases} in ({True}, {False}):
            return False
        if len(cases) > 1 or not is_portable(term := cases[0], call.point.unchanged):
            break
    return True


def _undecided(ctx: FunctionContext, test: nodes.Expr, calls: _Calls) -> nodes.Expr:
    """A test without the side of an `and` or an `or` that the calls have settled."""
    sides = (test.left, test.right) if isinstance(test, nodes.BoolOp) else ()
    left = [side for side in sides if _is_open(ctx, side, calls)]
    return _undecided(ctx, left[0], calls) if len(left) == 1 else test


def _is_case(statement: nodes.Stmt) -> bool:
    return (
        isinstance(statement, nodes.If)
        and not statement.orelse
        and isinstance(statement.body[-1], nodes.Return)
    )


def _returns(statement: nodes.Stmt) -> bool:
    return any(isinstance(node, nodes.Return) for node in nodes.walk(statement))


def _condition(
    ctx: FunctionContext, tests: tuple[str, ...], attempt: str, sources: list[nodes.Expr]
) -> RaiseCondition:
    scope, uses = ctx.scope, [name for node in sources for name in nodes.free_names(node)]
    own = [
        use for use in uses if not all(isinstance(n, nodes.Alias) for n, _ in scope.bindings.get(use.id, ()))
    ]
    variables, parameters = frozenset(use.id for use in own), {param.name for param in scope.params}
    is_in_arguments = variables <= parameters and not any(is_rebound(ctx, use.id, 0, use) for use in own)
    return RaiseCondition(
        tests, attempt, variables, frozenset(use.id for use in uses) - variables, is_in_arguments
    )
