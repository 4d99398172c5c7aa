"""Origins that tests imply: whoever tests for None, or for a key, believes that it may be so."""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.analyses.crashes.origins.library import value_behind
from liftls.analyses.crashes.origins.local import is_read, is_shared
from liftls.analyses.crashes.origins.parameters import admits_none
from liftls.analyses.crashes.scenarios.carriers import Carriers, looked_up, path_of, root_name
from liftls.analyses.crashes.scenarios.reach import Reach
from liftls.analyses.crashes.scenarios.values import Origin
from liftls.db.queries import Database, Query
from liftls.flow.use_def import reaching
from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import headings, keys_in, text_of
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind

_KEY_TEST = re.compile(r"""(?:\bif|\band|\bor|\breturn) +(?:not +)?["']?\w+["']? +(?:not +)?in +\w""")


def belief_origins(ctx: FunctionContext, carriers: Carriers, reach: Reach) -> Iterator[Origin]:
    scope, started = ctx.scope, set[str]()
    yield from _for_emptiness(ctx, reach)
    for node in scope.nodes:
        if type(node) is nodes.Compare and node.ops in (("is",), ("is not",), ("==",), ("!=",)):
            if nodes.is_none(node.operands[1]) and (path := path_of(node.operands[0])) and _is_own(ctx, path):
                yield from _for_none(ctx, node, path, reach, started)
        elif type(node) is nodes.If and (name := _only_reported(ctx, node)) and reach.of_path(name, "none"):
            assert isinstance(node.test, nodes.UnaryOp)
            yield Origin("none", "belief", node.test, "allows for None", name, node.test.operand, False)
        elif type(node) is nodes.BoolOp and node.op == "and" and (path := _protected(ctx, node)):
            yield from _for_none(ctx, node, path, reach, started)
        elif type(node) in (nodes.Compare, nodes.Call) and (path := looked_up(node)) and _is_own(ctx, path):
            assert isinstance(node, nodes.Expr)
            if any(is_read(scope, use) for use in carriers.occurrences(path)):
                yield from _for_key(ctx, node, path, started)


def _for_emptiness(ctx: FunctionContext, reach: Reach) -> Iterator[Origin]:
    """The variables that are indexed in one place, and whose truth is a whole test in a later one."""
    scope = ctx.scope
    for name, uses in scope.uses.items() if "[" in scope.source else ():
        indexed = next((use for use in uses if type(scope.parents[use]) is nodes.Subscript), None)
        binders = [
            binder for binder, _ in scope.bindings.get(name, ()) if indexed and binder.start < indexed.start
        ]
        if not (indexed and binders) or not isinstance(binders[-1], nodes.Assign | nodes.For):
            continue
        for use in (use for use in uses if use.start > indexed.start):
            test = outer if type(outer := scope.parents[use]) is nodes.UnaryOp else use
            is_same = (
                reaching(ctx, use) == reaching(ctx, indexed)
                if type(scope.parents[test]) is nodes.If
                else False
            )
            if is_same and _is_own(ctx, name) and reach.of_path(name, "empty") and not _is_shrunk(ctx, uses):
                yield Origin("empty", "belief", test, "allows for it to be empty", name, binders[-1])
                break


def _is_shrunk(ctx: FunctionContext, uses: list[nodes.Name]) -> bool:
    """Whether the function may itself empty a container, so that a later test says nothing of the start."""
    outers = (
        ctx.scope.parents[ctx.scope.parents[use]]
        for use in uses
        if not isinstance(ctx.scope.parents[use], nodes.Stmt)
    )
    return any(
        type(outer) is nodes.Delete or getattr(outer, "name", "") in words("mutators") for outer in outers
    )


def _only_reported(ctx: FunctionContext, statement: nodes.If) -> str | None:
    """The `x` of `if not x: log(...)`, if the code goes on to a field of it, which nothing empty has."""
    test, scope = statement.test, ctx.scope
    name = test.operand.id if type(test) is nodes.UnaryOp and type(test.operand) is nodes.Name else ""
    calls = [getattr(getattr(inner, "value", None), "name", "") for inner in statement.body]
    if (
        not name
        or statement.orelse
        or not _is_own(ctx, name)
        or not words("reporting-calls").issuperset(calls)
    ):
        return None
    first = next((scope.parents[use] for use in scope.uses[name] if use.start > test.end), None)
    is_field = type(first) is nodes.Attribute and type(scope.parents[first]) is not nodes.Call
    return name if first and is_field and first.start > statement.end else None


def _protected(ctx: FunctionContext, both: nodes.BoolOp) -> str | None:
    """The parameter `x` in `x and x.field`. With a method or an item, the test may be for emptiness."""
    name = both.left.id if type(both.left) is nodes.Name else ""
    if not _is_given(ctx, name, both):
        return None
    field = both.right.operands[0] if type(both.right) is nodes.Compare else both.right
    return name if type(field) is nodes.Attribute and nodes.dotted(field.value) == name else None


def _is_given(ctx: FunctionContext, name: str, test: nodes.Expr) -> bool:
    """Whether a test is of a parameter that still has the caller's value."""
    is_parameter = any(param.name == name for param in ctx.params)
    return is_parameter and all(binder.start > test.start for binder, _ in ctx.scope.bindings[name][1:])


def shared_beliefs(ctx: FunctionContext, carriers: Carriers) -> Iterator[Origin]:
    """The keys of a field, or of what a method gives, that other methods of the class test for."""
    owner = ctx.definition.owner
    if not (owner and ctx.receiver and "[" in ctx.scope.source) or ctx.function.name.id.startswith("__"):
        return
    tested = _tested_keys(ctx.db, (ctx.key.path, owner))
    for path, trigger, spelling in _entries(ctx, carriers) if tested else ():
        if (home := tested.get(spelling)) and home != ctx.key:
            use = next((use for use in carriers.occurrences(path) if is_read(ctx.scope, use)), None)
            note = f"is tested for with `in` in `{home.name}`"
            # To read what a caller names is meant to raise `KeyError`, and so is `remove`, as with a set.
            is_deleted = use and type(ctx.scope.parents[use]) is nodes.Delete
            if use and (path.endswith("']") or (is_deleted and ctx.function.name.id != "remove")):
                yield Origin("absent", "belief", use, note, path, trigger, home=home)


def _entries(ctx: FunctionContext, carriers: Carriers) -> Iterator[tuple[str, nodes.Node | None, str]]:
    """Each entry of a field or of a method's result, and a spelling of it that other methods share."""
    assert ctx.receiver
    own = ctx.receiver.name
    for name, ((binder, value), *others) in ctx.scope.bindings.items():
        is_result = (
            type(value) is nodes.Call
            and not value.args
            and (nodes.dotted(value.func) or "").startswith(f"{own}.")
        )
        if name == own or (is_result and not others and "." not in name):
            holder = own if name == own else f"{nodes.dotted(getattr(value, 'func', None))}()"
            for path in carriers.under(name):
                field, _, key = path[len(name) :].partition("[")
                is_given = name == own and any(f"{param.name}]" == key for param in ctx.params)
                if is_given or (key.endswith("']") and "[" not in key):
                    yield path, None if name == own else binder, f"{holder}{field}[{']' if is_given else key}"


@Query
def _tested_keys(db: Database, cls: tuple[str, str]) -> dict[str, Key]:
    found: dict[str, Key] = {}
    for key in keys_in(db, cls):
        if (
            not _KEY_TEST.search(text_of(db, key))
            or not (heading := headings(db, key))
            or heading.kind is not ScopeKind.FUNCTION
        ):
            continue
        ctx = FunctionContext(db, key)
        carriers = Carriers(ctx.scope)
        for path, _, spelling in _entries(ctx, carriers) if ctx.receiver else ():
            tests = (use for use in carriers.occurrences(path) if type(use) is nodes.Compare)
            if any(not (_is_asserted(ctx, test) or _is_demanded(ctx, test)) for test in tests):
                found.setdefault(spelling, key)
    return found


def _is_own(ctx: FunctionContext, path: str) -> bool:
    """Any call may change what a global holds."""
    root = root_name(path)
    return root in ctx.scope.bindings and not is_shared(ctx.scope, root)


def _is_asserted(ctx: FunctionContext, test: nodes.Expr) -> bool:
    return type(ctx.scope.statement_of(test)) is nodes.Assert


def _is_demanded(ctx: FunctionContext, test: nodes.Compare) -> bool:
    """Whether a constant key is one that the object is refused without."""
    body = getattr(ctx.scope.statement_of(test), "body", ())
    return type(test.operands[0]) is nodes.Str and any(type(inner) is nodes.Raise for inner in body)


def _for_none(
    ctx: FunctionContext, test: nodes.Compare | nodes.BoolOp, path: str, reach: Reach, started: set[str]
) -> Iterator[Origin]:
    param = next((param for param in ctx.params if param.name == path), None)
    if path in started or not reach.of_path(path, "none") or _is_asserted(ctx, test):
        return
    if param and _is_given(ctx, path, test):
        started.add(path)
        if not admits_none(ctx, param):
            yield Origin("none", "belief", test, "allows for None", path)
    elif type(test) is nodes.Compare:
        yield Origin("none", "belief", test, "allows for None", path, test, test.ops[0] in ("is", "=="))


def _for_key(ctx: FunctionContext, node: nodes.Expr, path: str, started: set[str]) -> Iterator[Origin]:
    if path in started or _is_asserted(ctx, node):
        return
    started.add(path)
    holder = (
        node.operands[-1]
        if type(node) is nodes.Compare
        else getattr(getattr(node, "func", None), "value", None)
    )
    if holder and getattr(value_behind(ctx, holder), "name", "") in ("defaultdict", "Counter"):
        return
    note, bindings = "allows for a missing key", ctx.scope.bindings
    parts = [name for name in nodes.names_in(node) if name in bindings and _names(path, name)]
    binders = [binder for name in parts for binder, _ in bindings[name] if type(binder) is not nodes.Param]
    earlier = [binder for binder in binders if binder.start < node.start]
    if not earlier:
        yield Origin("absent", "belief", node, note, path)
        return
    latest = max(earlier, key=lambda binder: binder.start)
    if isinstance(latest, nodes.Assign | nodes.For) and not isinstance(
        getattr(latest, "value", None), nodes.Dict
    ):
        yield Origin("absent", "belief", node, note, path, latest)


def _names(path: str, name: str) -> bool:
    return root_name(path) == name or f"[{name}]" in path or f"[{name}." in path
