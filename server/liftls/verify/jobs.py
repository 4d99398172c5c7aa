"""Decide whether to verify a function, and collect all that the verifier needs into a `Job`."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from liftls.analyses.crashes.findings import findings
from liftls.analyses.crashes.origins.parameters import bounds_of
from liftls.data.hole import digest
from liftls.data.jobs import Job
from liftls.data.verdicts import Findings
from liftls.db.queries import Database, Input, Query, Transient
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition, definitions, imported_names
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.verify.inherited import inherited, kept_by, may_state_contracts, overridden_by
from liftls.verify.linking.classes import has_contracts
from liftls.verify.linking.linker import meaning_of
from liftls.verify.linking.program import Program
from liftls.verify.shapes.declared import is_plain, shape_of
from liftls.verify.shapes.parameters import parameters_of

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
    is_stated = makes_promises(ctx)
    is_bound = is_stated or _relies_on_contracts(ctx)
    is_open = len(ctx.scope.nodes) <= _LARGEST and not role(db, key).is_test
    if not (is_bound or is_open):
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
    if not (is_bound or suspects or calls or result):
        return None
    return assembled(ctx, is_bound, suspects=suspects, calls=calls, unexplained=tuple(risky), result=result)


def makes_promises(ctx: FunctionContext) -> bool:
    """Whether a function has a postcondition, inherits one, or must keep an invariant."""
    if any(clause.role == "postcondition" for clause in ctx.scope.clauses):
        return True
    returns = ctx.function.returns
    is_builtin = returns is None or nodes.is_none(returns) or hasattr(builtins, nodes.dotted(returns) or "")
    if ctx.scope.is_placeholder:
        return False
    return bool(
        kept_by(ctx)
        or any(inherited(ctx, base, "postcondition") for base in overridden_by(ctx))
        or (
            not is_builtin
            and may_be_constrained(ctx.db, ctx.key.path)
            and shape_of(ctx, returns).kind == "refined"
        )
    )


@Query
def may_be_constrained(db: Database, path: str) -> bool:
    return any(name.startswith(("annotated_types", "pydantic")) for name in imported_names(db, path))


def _relies_on_contracts(ctx: FunctionContext) -> bool:
    """Whether a function states preconditions, or takes an object of a class that has contracts."""
    if (
        not may_state_contracts(ctx.db, ctx.key.path)
        or ctx.scope.is_placeholder
        or role(ctx.db, ctx.key).is_test
    ):
        return False
    if any(c.role == "precondition" and c.form in ("docstring", "decorator") for c in ctx.scope.clauses):
        return True
    shapes = [part for param in parameters_of(ctx) for part in param.shape.walk() if part.kind == "object"]
    owners = [Key(ctx.key.path, ctx.definition.owner)] if ctx.receiver and ctx.definition.owner else []
    is_typed = all(param.annotation for param in ctx.params) and not role(ctx.db, ctx.key).is_private
    return is_typed and any(
        has_contracts(ctx.db, key) for key in (*owners, *(shape.value for shape in shapes))
    )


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


def assembled(ctx: FunctionContext, has_contracts: bool, **asked: Any) -> Job:
    """A job for a function, with all that it may use. `asked` says which hints are wanted."""
    program = Program(ctx, has_contracts)
    function = program.functions[ctx.key]
    parameters = function.parameters if has_contracts else parameters_of(ctx)
    wanted = [
        (node.start, node.end)
        for name in ("suspects", "calls", "unexplained")
        for node in asked.get(name, ())
    ]
    parts = [
        repr(
            (ctx.key, parameters, wanted, asked.get("result"), program.meanings, [*program.results.values()])
        )
    ]
    parts += [
        repr(
            (
                f.source,
                f.obstacle,
                f.preconditions,
                f.postconditions,
                f.parameters,
                f.result,
                sorted(f.declared),
            )
        )
        for f in program.functions.values()
    ]
    parts += [
        repr((replace(cls, options=frozenset(), slots=None), sorted(cls.options), sorted(cls.slots or ())))
        for cls in program.classes.values()
    ]
    found = (program.functions, program.classes, program.meanings, parameters, has_contracts, program.results)
    doubted = tuple(sorted(program.doubted))
    return Job(ctx.key, digest(*parts, *doubted), *found, doubted, **asked)
