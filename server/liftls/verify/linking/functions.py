"""A function of the project in the form that the interpreter takes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.analyses.specs.extraction import assertion_of
from liftls.data.jobs import CONSTRAINTS, UNREAD, VALUE, Binding, Condition, Function, Shape
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, declares_global, definitions, keys_in, members
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT, Key
from liftls.syntax.lowering.contracts import parse_expression
from liftls.syntax.lowering.scopes import header_nodes
from liftls.verify.inherited import inherited, kept_by, overridden_by, passes_contracts_on
from liftls.verify.linking.decorators import decorator_obstacle, snapshots_of
from liftls.verify.linking.linker import library_in_header
from liftls.verify.linking.rebinding import is_altered
from liftls.verify.shapes.declared import shape_of
from liftls.verify.shapes.parameters import parameters_of
from liftls.verify.stated import declared_by, own_conditions


def function_of(ctx: FunctionContext, is_whole: bool = True) -> Function:
    """Unless it `is_whole`, it lacks all that only contracts need: shapes, and what it inherits."""
    scope, owner = ctx.scope, ctx.definition.owner
    checks = [c for c in scope.clauses if c.role == "precondition" and c.form in ("guard", "assert")]
    pre, post = own_conditions(ctx, "precondition"), own_conditions(ctx, "postcondition")
    bases = list(overridden_by(ctx)) if is_whole else []
    demands = [inherited(ctx, base, "precondition") for base in bases]
    demanded = next(filter(None, demands), ())
    is_bound = bool(pre and bases) and any(base.scope.clauses for base in bases)
    if pre and demanded and passes_contracts_on(ctx):
        pre, is_bound = _either(pre, demanded), False
    result = shape_of(ctx, ctx.function.returns) if is_whole else Shape("opaque")
    if is_whole:
        post += tuple(clause for base in bases for clause in inherited(ctx, base, "postcondition"))
        post += (*_constraints(ctx, result), *kept_by(ctx))
    return Function(
        key=ctx.key,
        source=scope.source,
        node=ctx.function,
        variables=frozenset(_variables(ctx) - scope.outer_names),
        preconditions=pre or demanded,
        postconditions=tuple({(clause.text, clause.path): clause for clause in post}.values()),
        guards={check.test: assertion_of(ctx, check).predicate for check in checks if check.test},
        obstacle=_obstacle(ctx),
        parameters=parameters_of(ctx, True) if is_whole else (),
        result=result,
        declared=declared_by(ctx).union(*map(declared_by, bases)),
        owner=Key(ctx.key.path, owner) if owner else None,
        binding=_binding(ctx),
        snapshots={name: value for base in (*bases, ctx) for name, value in snapshots_of(base)},
        overridden=(bases[0].key, demanded) if is_bound else None,
        nested=dict(_nested(ctx)) if is_whole else {},
        nonlocals=scope.outer_names,
        is_generator=scope.is_generator,
        is_context_manager=any(
            library_in_header(ctx, node) == "contextlib.contextmanager" for node in ctx.function.decorators
        ),
        is_abstract=bool(owner) and scope.is_placeholder and _is_abstract(ctx),
    )


def _is_abstract(ctx: FunctionContext) -> bool:
    last = ctx.function.body[-1]
    is_elided = isinstance(last, nodes.ExprStmt) and getattr(last.value, "value", None) is ...
    return (
        is_elided or nodes.is_unimplemented(last) or symbols.has_decorator(ctx.definition, "abstractmethod")
    )


def _either(own: tuple[Condition, ...], other: tuple[Condition, ...]) -> tuple[Condition, ...]:
    """icontract admits a call that meets an override's preconditions, or else those that it inherits."""
    if faulty := next((clause for clause in (*own, *other) if not clause.node), None):
        return (faulty,)
    text = " or ".join(" and ".join(f"({clause.text})" for clause in group) for group in (other, own))
    fault = "" if other[0].path == own[0].path or not own[0].path else "is stated in two files"
    return (own[0]._replace(text=text, node=None if fault else parse_expression(text), fault=fault),)


def _constraints(ctx: FunctionContext, result: Shape) -> Iterator[Condition]:
    """The postconditions in a return annotation such as `Annotated[int, Gt(0)]`."""
    returns = ctx.function.returns
    for constraint in result.value if returns and result.kind == "refined" else ():
        assert returns
        if (text := constraint.replace(VALUE, RESULT)) != UNREAD:
            yield Condition(text, parse_expression(text), (returns.start, returns.end), path=CONSTRAINTS)


def _binding(ctx: FunctionContext) -> Binding:
    if not ctx.receiver:
        return "function"
    if symbols.has_decorator(ctx.definition, "classmethod") or ctx.function.name.id == "__new__":
        return "class"
    if symbols.has_decorator(ctx.definition, "cached_property"):
        return "cached"
    return "property" if symbols.has_decorator(ctx.definition, "property") else "method"


def _nested(ctx: FunctionContext) -> Iterator[tuple[nodes.FunctionDef, Function]]:
    for key in keys_in(ctx.db, (ctx.key.path, ctx.key.name)) if ctx.scope.nested else ():
        here = definitions(ctx.db, key)
        if here and here.scope in ctx.scope.nested and isinstance(here.scope.node, nodes.FunctionDef):
            yield here.scope.node, function_of(FunctionContext(ctx.db, key))


def _variables(ctx: FunctionContext) -> set[str]:
    """The function's local variables, without those that only its comprehensions and lambdas bind."""

    def is_in_lambda(node: nodes.Node) -> bool:
        around = (
            ancestor
            for ancestor in ctx.scope.ancestors(node)
            if isinstance(ancestor, nodes.Lambda | nodes.Stmt)
        )
        return isinstance(next(around, None), nodes.Lambda)

    return {
        name
        for name, bindings in ctx.scope.bindings.items()
        for node, _ in bindings
        if node in ctx.scope.params or not (isinstance(node, nodes.Loop | nodes.Param) or is_in_lambda(node))
    }


def _has_mangled_twin(ctx: FunctionContext) -> bool:
    """Whether a private name is also used in its mangled form: in a class `A`, `__x` is `_A__x`."""
    spelled = {name for name in (*ctx.scope.bindings, *ctx.scope.uses) if "." not in name}
    private = [name for name in spelled if name.startswith("__") and not name.endswith("__")]
    return any(other != name and other.endswith(name) for name in private for other in spelled)


def _obstacle(ctx: FunctionContext) -> str:
    scope, function = ctx.scope, ctx.function
    if obstacle := decorator_obstacle(ctx):
        return obstacle
    owner, _, name = ctx.key.name.rpartition(".")
    if any(member.how == "assignment" for member in members(ctx.db, Symbol(ctx.key.path, owner, name))):
        return "a function whose name is also assigned"
    if any(clause.role == "postcondition" for clause in scope.clauses) and is_altered(ctx.db, ctx.key):
        return "a function whose code or defaults may be replaced"
    if function.is_async:
        return "a coroutine"
    if any(declares_global(scope, name) for name in scope.outer_names):
        return "`global`"
    if any(
        isinstance(node, nodes.Yield | nodes.NamedExpr)
        for inner in scope.nested
        for node, _ in header_nodes(inner)
    ):
        return "a nested definition"
    if _has_mangled_twin(ctx):
        return "a private name that is also spelled with its class"
    return "`except*`" if re.search(r"\bexcept\s*\*", scope.source[function.start : function.end]) else ""
