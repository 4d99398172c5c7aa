"""Decide whether to verify a function, and collect all that the verifier needs into a `Job`."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator

from liftls.analyses.crashes.findings import findings
from liftls.analyses.crashes.origins.parameters import bounds_of
from liftls.data.hole import digest
from liftls.data.jobs import Constant, Function, Job, Library, Meaning, Parameter, Shape
from liftls.data.verdicts import Findings
from liftls.db.queries import Database, Input, Query, Transient
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition, definitions
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.verify.linking.linker import is_hidden_in_header, meaning_of, settled_meaning_of, type_parameters
from liftls.verify.shapes import is_plain, parameters_of, shape_of
from liftls.verify.stated import declared_by, function_of

_MOST_FUNCTIONS = 12
# In nodes. A function that states no postcondition is left alone if it is larger.
_LARGEST = 250
_RISKY_CALLS = ("max", "min", "divmod", "pop", "sqrt", "log", "log2", "log10", "isqrt")
_SIZED = ("str", "list", "tuple")

# The findings for a definition's latest few versions, so that undoing an edit brings them back.
solved = Input[Key, tuple[Findings, ...]]("solved", ())


def findings_of(ctx: FunctionContext) -> Findings | None:
    """What the solver has found in the function as it is now. This never runs the solver."""
    known = solved(ctx.db, ctx.key)
    job = job_of(ctx.db, ctx.key) if known else None
    return next((found for found in known if job and found.digest == job.digest), None)


@Transient
def job_of(db: Database, key: Key) -> Job | None:
    here = definitions(db, key)
    if here is None or here.scope.kind is not ScopeKind.FUNCTION or key.variant.startswith("overload"):
        return None
    ctx = FunctionContext(db, key)
    is_stated = any(clause.role == "postcondition" for clause in ctx.scope.clauses)
    is_open = len(ctx.scope.nodes) <= _LARGEST and not role(db, key).is_test
    if not (is_stated or is_open):
        return None
    parameters = parameters_of(ctx)
    is_typed = bool(parameters) and all(
        is_plain(param.shape) and not param.is_guessed for param in parameters
    )
    # All callers of a private function are in the project, so it gets no suggested contract.
    is_offered = is_open and is_typed and not role(db, key).is_private
    # A framework may refuse what the types admit.
    is_offered = is_offered and not any(bound for param in ctx.params for bound in bounds_of(ctx, param))
    explained = [found.crash.operation for found in findings(db, key)] if is_open else []
    is_special = ctx.function.name.id.startswith("__")
    risky = (
        [node for node in ctx.scope.nodes if _is_risky(node) and node not in explained]
        if is_offered and not is_special
        else []
    )
    suspects = tuple(dict.fromkeys([*explained, *risky]))
    calls = tuple(_constrained_calls(ctx)) if is_open else ()
    result = shape_of(ctx, ctx.function.returns) if is_offered and not is_stated else None
    # Lengths are worth proposing only to someone who writes contracts.
    is_wanted = result and (result.kind in ("int", "float") or (result.kind in _SIZED and ctx.scope.clauses))
    result = result if is_wanted and not is_special else None
    if not (is_stated or suspects or calls or result):
        return None
    return _assembled(ctx, parameters, suspects, calls, tuple(risky), result)


def _is_risky(node: nodes.Node) -> bool:
    match node:
        case nodes.BinOp() | nodes.AugAssign():
            return node.op in ("/", "//", "%")
        case nodes.Subscript():
            return not isinstance(node.index, nodes.Slice)
    return isinstance(node, nodes.Call) and node.name in _RISKY_CALLS


def _constrained_calls(ctx: FunctionContext) -> Iterator[nodes.Call]:
    """Calls of functions with preconditions, except under `try` or `with`, where failing may be meant."""
    for call in ctx.scope.calls:
        name = nodes.dotted(call.func)
        if not name or not call.args or symbols.binder_of(ctx.db, ctx.definition, name.partition(".")[0]):
            continue
        callee = meaning_of(ctx.db, (ctx.key.path, name))
        if (
            isinstance(callee, Key)
            and _has_preconditions(ctx.db, callee)
            and not any(
                isinstance(ancestor, nodes.Try | nodes.With) for ancestor in ctx.scope.ancestors(call)
            )
        ):
            yield call


@Query
def _has_preconditions(db: Database, key: Key) -> bool:
    return any(clause.role == "precondition" and clause.test for clause in definition(db, key).scope.clauses)


def _assembled(
    ctx: FunctionContext,
    parameters: tuple[Parameter, ...],
    suspects: tuple[nodes.Node, ...],
    calls: tuple[nodes.Call, ...],
    unexplained: tuple[nodes.Node, ...],
    result: Shape | None,
) -> Job:
    db = ctx.db
    functions = {ctx.key: function_of(ctx)}
    meanings: dict[tuple[str, str], Meaning] = {}
    # A variable of an enclosing function hides the global of its name.
    outer = definition(db, ctx.definition.enclosing) if ctx.definition.enclosing else None
    hidden = set()
    pending = [(ctx.key.path, name) for name in _globals(functions[ctx.key])]
    if outer:
        hidden = {lookup for lookup in pending if symbols.binder_of(db, outer, lookup[1].partition(".")[0])}
    hidden |= {(ctx.key.path, name) for name in type_parameters(ctx)}
    early = [(ctx.key.path, name) for name in _in_defaults(functions[ctx.key])]
    hidden |= {name for name in early if is_hidden_in_header(ctx, name[1])}
    look_up = settled_meaning_of if functions[ctx.key].postconditions else meaning_of
    for name in pending:
        meaning = None if name in meanings or name in hidden else look_up(db, name)
        if isinstance(meaning, Key) and meaning not in functions:
            if len(functions) == _MOST_FUNCTIONS:
                continue
            functions[meaning] = function_of(FunctionContext(db, meaning))
            pending += [(meaning.path, used) for used in _globals(functions[meaning])]
            early += [(meaning.path, name) for name in _in_defaults(functions[meaning])]
        elif isinstance(meaning, Constant):
            used = [(meaning.path, name) for name in _dotted_names([meaning.value])]
            pending += used
            early += used
        if meaning:
            meanings[name] = meaning
    # A constant or a default may be evaluated before the module replaces a builtin of that name.
    for name in early:
        if hasattr(builtins, name[1]) and meanings.get(name) != Library(f"builtins.{name[1]}"):
            meanings.pop(name, None)
    declared = declared_by(ctx)
    asked = [(node.start, node.end) for node in (*suspects, *calls, *unexplained)]
    parts = [repr((ctx.key, parameters, sorted(declared), asked, result, meanings))]
    parts += [
        f"{function.source} {function.obstacle} {function.preconditions} {function.postconditions}"
        for function in functions.values()
    ]
    return Job(
        ctx.key,
        digest(*parts),
        functions,
        meanings,
        parameters,
        declared,
        suspects,
        calls,
        unexplained,
        result,
    )


def _globals(function: Function) -> list[str]:
    conditions = [
        clause.node for clause in (*function.preconditions, *function.postconditions) if clause.node
    ]
    used = _dotted_names(function.node.body)
    used = [name for name in used if name.partition(".")[0] not in function.variables]
    # Candidate conditions call `len`.
    return [*used, *_dotted_names(conditions), *_in_defaults(function), "len"]


def _in_defaults(function: Function) -> list[str]:
    return _dotted_names(param.default for param in function.node.params if param.default)


def _dotted_names(roots: Iterable[nodes.Node]) -> list[str]:
    return list(
        dict.fromkeys(name for root in roots for node in nodes.walk(root) if (name := nodes.dotted(node)))
    )
