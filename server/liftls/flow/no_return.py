"""Which calls never return: a library's exits, and the project's functions that always raise or exit.

It is asked for every call statement, so most functions are ruled out by their text, or else by their own
graph. Only the calls that end a path are followed. Names are resolved without the call graph, which asks
for types, and so for this.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from liftls.db.queries import Database, Stored, Transient
from liftls.flow.fixpoint import Fixpoint
from liftls.flow.forward import Reach
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.classes import overrides
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Definition, definitions
from liftls.semantic.libraries import environment_of
from liftls.semantic.stdlib import is_standard
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.types import declared, terms

_NEVER = re.compile(r"\b(?:NoReturn|Never)\b")
_LONG_STRING = re.compile(r"""("{3}|'{3}).*?\1""", re.DOTALL)
_PLAIN_RETURN = re.compile(r"^[ \t]*+return\b[^(\\\n]*+$", re.MULTILINE)


class _Callee(NamedTuple):
    """A function, and the class whose subclasses may put another in its place."""

    key: Key
    cls: Ref | None
    is_awaited: bool


class _Ending(NamedTuple):
    """How a function may end. One that only loops or recurses does neither."""

    returns: bool = False
    raises: bool = False
    # The methods that were taken not to return, whose overrides are still to be checked.
    methods: frozenset[_Callee] = frozenset()


def never_returns(ctx: FunctionContext, call: nodes.Call) -> bool:
    """Whether a call certainly raises or exits."""
    return _stops(ctx, call, isinstance(ctx.scope.parents.get(call), nodes.Await))


@Transient
def dead_ends(db: Database, key: Key) -> frozenset[nodes.Node]:
    """The steps of a scope's graph that are calls which never return."""
    ctx = FunctionContext(db, key)
    found = [step for step, call, is_awaited in call_steps(ctx) if _stops(ctx, call, is_awaited)]
    return frozenset(found) if found else _NO_STEPS


_NO_STEPS = frozenset[nodes.Node]()


def call_steps(ctx: FunctionContext) -> Iterator[tuple[nodes.Node, nodes.Call, bool]]:
    """Each step that only calls something, with that call and whether it is awaited."""
    for node in ctx.scope.nodes:
        if type(node) is nodes.ExprStmt and (found := _call_in(node)):
            yield found


def _call_in(statement: nodes.ExprStmt | nodes.Return) -> tuple[nodes.Node, nodes.Call, bool] | None:
    step: nodes.Node = statement
    value = statement.value
    if type(value) is nodes.BoolOp and type(statement) is nodes.ExprStmt:
        step = value = value.right
    call = value.value if type(value) is nodes.Await else value
    return (step, call, call is not value) if type(call) is nodes.Call else None


def may_swallow(ctx: FunctionContext, item: nodes.WithItem) -> bool:
    """False only for the standard library's managers that let every exception through."""
    ref = ctx.resolve_wide(item.value)
    if not ref or ref.path or not is_standard(ref.name):
        return True
    name = ref.name.rpartition(".")[2].partition(CALL)[0]
    return name in words("suppressors") or name in words("open-ended-managers")


def _stops(ctx: FunctionContext, call: nodes.Call, is_awaited: bool) -> bool:
    target = _target(ctx, call, is_awaited)
    return _never_returns(ctx.db, target) if isinstance(target, _Callee) else target


def _target(ctx: FunctionContext, call: nodes.Call, is_awaited: bool) -> _Callee | bool:
    """The project's function that may never return, or else whether the call is a library's exit."""
    db, ref = ctx.db, ctx.resolve_wide(call.func)
    if ref is None or ref.path is None:
        return ref is not None and is_exit(db, ctx.key.path, ref.name)
    key = Key(ref.path, ref.name)
    if _last_calls(db, key) is None:
        return False
    receiver = ctx.resolve_wide(call.func.value) if isinstance(call.func, nodes.Attribute) else None
    cls = Ref(receiver.name.removesuffix(CALL), receiver.path) if receiver and receiver.path else None
    return _Callee(key, cls if cls and symbols.is_class(db, cls) else None, is_awaited)


def is_exit(db: Database, path: str, name: str) -> bool:
    """Whether the library's function that a file calls by a dotted name never returns."""
    # The standard library's stubs also mark hooks that are there to be overridden, so a list stands for them.
    if name in words("exits") or is_standard(name) or "." not in name:
        return name in words("exits")
    environment = environment_of(db, path)
    holder, _, method = name.rpartition(f"{CALL}.")
    owners = symbols.full_mro(db, path, Ref(holder)) if holder and environment.find_class(holder) else ()
    found = map(environment.find, [f"{owner.name}.{method}" for owner in owners] if holder else [name])
    declaration = next(filter(None, found), None)
    overloads = environment.statements(declaration) if declaration else []
    return bool(overloads) and all(
        isinstance(function, ast.FunctionDef)
        and function.returns
        and _NEVER.fullmatch(_last(function.returns))
        for function in overloads
    )


def _last(annotation: ast.expr) -> str:
    return ast.unparse(annotation).strip("'").rpartition(".")[2]


def function_never_returns(db: Database, key: Key, is_awaited: bool) -> bool:
    """The same for one of the project's functions, apart from any that overrides it."""
    return _never_returns(db, _Callee(key, None, is_awaited))


def _never_returns(db: Database, callee: _Callee) -> bool:
    pending, seen = [callee], {callee}
    for key, cls, is_awaited in pending:
        # Looking for overrides reads other files, so the method itself is asked first.
        for method in _with_overrides(db, key, cls):
            ending = _ending(db, method, is_awaited, lambda known: _ENDINGS.summary(db, known))
            if ending.returns or not ending.raises:
                return False
            pending += sorted(ending.methods - seen)
            seen |= ending.methods
    return True


def _with_overrides(db: Database, key: Key, cls: Ref | None) -> Iterator[Key]:
    yield key
    if cls:
        yield from (override.key for override in overrides(db, cls, key.name.rpartition(".")[2]))


def _ending(db: Database, key: Key, is_awaited: bool, summary_of: Callable[[Key], _Ending]) -> _Ending:
    found = _last_calls(db, key)
    return _Ending(returns=True) if found is None or found.is_async != is_awaited else summary_of(key)


class _LastCalls(NamedTuple):
    is_async: bool
    callees: tuple[Key, ...] = ()


@Stored
def _last_calls(db: Database, key: Key) -> _LastCalls | None:
    """None if a function returns whatever its callees do. Otherwise, where to look for those."""
    here = definitions(db, key)
    if not here or here.scope.kind is not ScopeKind.FUNCTION or _text_returns(here):
        return None
    ctx = FunctionContext(db, key)
    if symbols.has_decorator(here, "property", "cached_property") or ctx.scope.is_generator:
        return None
    if _is_declared(ctx):
        return _LastCalls(ctx.function.is_async)
    if not _counts(ctx):
        return None
    calls = list(_tail_calls(ctx))
    if _walk(ctx, [step for step, _, _ in calls]).returns:
        return None
    refs = filter(None, (ctx.resolve_wide(call.func) for _, call, _ in calls))
    return _LastCalls(
        ctx.function.is_async, tuple(sorted({Key(ref.path, ref.name) for ref in refs if ref.path}))
    )


def _text_returns(here: Definition) -> bool:
    """Whether a function has a `return` of no call. It reads only the text, so that nothing is lifted."""
    text = here.scope.source
    if text.count("def ") != 1 or _NEVER.search(text):
        return False
    return bool(_PLAIN_RETURN.search(_LONG_STRING.sub("", text)))


def _is_declared(ctx: FunctionContext) -> bool:
    written = ctx.function.returns
    is_named = written and _NEVER.search(ctx.scope.source, written.start, written.end)
    return bool(is_named) and declared.read(ctx.db, ctx.definition, written) == (terms.NEVER,)


def _counts(ctx: FunctionContext) -> bool:
    """Whether the body is what runs, is more than a placeholder, and was not written to return."""
    decorators = {symbols.decorator_name(decorator) for decorator in ctx.function.decorators}
    if "abstractmethod" in decorators or not decorators <= words("inert-decorators"):
        return False
    returns = (node for node in ctx.scope.nodes if type(node) is nodes.Return)
    return not nodes.is_unimplemented(ctx.scope.body[-1]) and all(map(_call_in, returns))


def _tail_calls(ctx: FunctionContext) -> Iterator[tuple[nodes.Node, nodes.Call, bool]]:
    """The calls that end a block. Any other that never returned would leave dead code behind it."""
    compounds = (node for node in ctx.scope.nodes if isinstance(node, nodes.Compound))
    inner = (node for node in compounds if not isinstance(node, nodes.FunctionDef | nodes.ClassDef))
    for block in (ctx.scope.body, *(block for node in inner for block in nodes.blocks_of(node))):
        if (
            block
            and isinstance(last := block[-1], nodes.ExprStmt | nodes.Return)
            and (found := _call_in(last))
        ):
            yield found


class CertainReach(Reach):
    """It leaves out only the paths that are sure not to run."""

    def swallows(self, item: nodes.WithItem) -> bool:
        return may_swallow(self.ctx, item)


def _walk(ctx: FunctionContext, stops: list[nodes.Node]) -> _Ending:
    reach = CertainReach(ctx)
    reach.dead_ends = frozenset(stops)
    end = reach.block(ctx.scope.body, True)
    returns = end is not None or any(isinstance(statement, nodes.Return) for statement, _ in reach.exits)
    asserts = (node for node in ctx.scope.body if isinstance(node, nodes.Assert))
    return _Ending(returns, bool(reach.exits or any(asserts)))


def _transfer(db: Database, key: Key, summary_of: Callable[[Key], _Ending]) -> _Ending:
    ctx = FunctionContext(db, key)
    if _is_declared(ctx):
        return _Ending(raises=True)
    stops, found = [], _Ending()
    for step, call, is_awaited in _tail_calls(ctx):
        target = _target(ctx, call, is_awaited)
        if isinstance(target, _Callee):
            ending = _ending(db, target.key, is_awaited, summary_of)
            ending = _join(ending, _Ending(methods=frozenset([target] if target.cls else [])))
        else:
            ending = _Ending(not target, target)
        if not ending.returns:
            stops.append(step)
            found = _join(found, ending)
    own = _walk(ctx, stops)
    return _Ending(returns=True) if own.returns else _join(found, own)


def _join(a: _Ending, b: _Ending) -> _Ending:
    return _Ending(a.returns or b.returns, a.raises or b.raises, a.methods | b.methods)


def _successors(db: Database, key: Key) -> list[Key]:
    found = _last_calls(db, key)
    return [callee for callee in found.callees if _last_calls(db, callee)] if found else []


_ENDINGS = Fixpoint[Key, _Ending, _Ending](
    "ending",
    successors=_successors,
    transfer=_transfer,
    summarise=lambda ending: ending,
    bottom=_Ending(),
    join=_join,
)
