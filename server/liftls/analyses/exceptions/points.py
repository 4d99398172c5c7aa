"""What holds where a function raises or calls, and what a call passes, as the terms of a summary."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from liftls.analyses.exceptions import terms
from liftls.analyses.exceptions.terms import ANYTHING, Operation, Term, VariableTerm, operation
from liftls.analyses.exceptions.variables import fillings, global_constant, handed_on, is_changed, origin_of
from liftls.analyses.exceptions.ways import (
    NO_INPUTS,
    ArgumentFacts,
    CallTranslator,
    Excuses,
    Inputs,
    Point,
    RaiseGuard,
    Way,
    is_portable,
)
from liftls.db.queries import Database, Transient
from liftls.flow.conditions import path_conditions
from liftls.flow.narrowing import Predicate, predicates
from liftls.flow.use_def import reaching
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.calls.binding import is_variadic
from liftls.semantic.calls.results import actuals_of
from liftls.semantic.calls.sites import Actual, CallSite, LambdaTarget, bind
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_OPERATORS = {"identical": "is", "equal": "==", "member": "in", "instance": "isinstance"}


def term_of(ctx: FunctionContext, node: nodes.Expr) -> Term:
    """A variable stands for the value that it has at `node`."""
    parts: tuple[nodes.Expr, ...]
    match node:
        case nodes.Name(id=name) if symbols.binder_of(ctx.db, ctx.definition, name):
            return VariableTerm(name)
        case nodes.Name(id=name):
            value = global_constant(ctx, name)
            if value is not UNKNOWN:
                return terms.constant(value)
            return Operation(f"sentinel {name}" if _is_sentinel(ctx, node) else f"global {name}")
        case nodes.Attribute():
            op, parts = f".{node.name}", (node.value,)
        case nodes.Subscript():
            op, parts = "[]", (node.value, node.index)
        case nodes.BinOp():
            op, parts = node.op, (node.left, node.right)
        case nodes.Display():
            op, parts = "tuple", node.items
        case nodes.Call() if not any(arg.keyword or arg.star for arg in node.args):
            op, parts = "call", (node.func, *(arg.value for arg in node.args))
        case _:
            return terms.constant(evaluate(node))
    # A long chain is of no use in a summary.
    if op != "tuple" and node.end - node.start > 200:
        return ANYTHING
    return operation(op, *[term_of(ctx, part) for part in parts])


def _is_sentinel(ctx: FunctionContext, node: nodes.Name) -> bool:
    """Whether a global is an object of its own, as after `_MISSING = object()`."""
    ref = ctx.resolve_wide(node)
    if not (ref and ref.name.endswith(symbols.CALL)):
        return False
    cls = symbols.Ref(ref.name.removesuffix(symbols.CALL), ref.path)
    return cls == symbols.OBJECT or symbols.is_class(ctx.db, cls)


def _test_term(ctx: FunctionContext, test: nodes.Expr, outcome: bool) -> Term:
    return operation("and", *dict.fromkeys(_shown(ctx, part) for part in _stated(predicates(test, outcome))))


def _stated(shown: tuple[Predicate, ...] | list[Predicate]) -> list[Predicate]:
    """One view of each test, and for `x := f()` the one about `x`."""
    return [
        part for part in shown if part.kind != "type" and (part.kind != "length" or not _is_compare(part))
    ]


def _is_compare(predicate: Predicate) -> bool:
    return isinstance(predicate.test, nodes.Compare)


def _shown(ctx: FunctionContext, predicate: Predicate) -> Term:
    kind = predicate.kind
    if kind == "any":
        cases = ([_shown(ctx, part) for part in _stated(case)] for case in predicate.alternatives)
        return operation("or", *[operation("and", *dict.fromkeys(case)) for case in cases])
    term = term_of(ctx, predicate.subject)
    if kind == "length":
        term = operation("call", Operation("global len"), term)
    if kind == "none":
        term = operation("is", term, terms.NONE)
    elif predicate.operand:
        term = terms.comparison(term, predicate.op or _OPERATORS[kind], term_of(ctx, predicate.operand))
    return term if predicate.holds else terms.negation(term)


def _conjuncts(term: Term) -> tuple[Term, ...]:
    return term.operands if type(term) is Operation and term.op == "and" else (term,)


def _unchanged_at(ctx: FunctionContext, node: nodes.Node) -> frozenset[str]:
    """The parameters, and the variables of enclosing functions, that have at `node` their first value."""
    scope = ctx.scope
    names = [name for name, bindings in scope.bindings.items() if type(bindings[0].node) is nodes.Param]
    if ctx.definition.enclosing:
        names += [name for name in scope.uses if name not in scope.bindings]
    return frozenset(name for name in names if not is_changed(ctx, name, 0, node))


@Transient
def tested(db: Database, wanted: tuple[Key, nodes.Expr, bool]) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """What the outcome of a test shows, and the part of that which is about the arguments."""
    key, test, outcome = wanted
    ctx = FunctionContext(db, key)
    shown, unchanged = _conjuncts(_test_term(ctx, test, outcome)), _unchanged_at(ctx, test)
    present = [part.subject for part in predicates(test, outcome) if part.excludes_none]
    implied = [terms.negation(operation("is", term_of(ctx, subject), terms.NONE)) for subject in present]
    known = [fact for fact in (*shown, *implied) if ANYTHING not in terms.parts(fact)]
    return tuple(known), tuple(fact if is_portable(fact, unchanged) else ANYTHING for fact in shown)


@Transient
def point_at(db: Database, wanted: tuple[Key, nodes.Node]) -> Point:
    ctx, node = FunctionContext(db, wanted[0]), wanted[1]
    known: set[Term] = set()
    portable: dict[nodes.Expr, tuple[Term, ...]] = {}
    for test, outcome in path_conditions(ctx, node):
        facts, portable[test] = tested(db, (ctx.key, test, outcome))
        changed = {name for name in terms.variables(facts) if is_changed(ctx, name, test.end, node)}
        known.update(fact for fact in facts if not changed or changed.isdisjoint(terms.variables([fact])))
    conditions = dict.fromkeys(fact for facts in portable.values() for fact in facts if fact != ANYTHING)
    return Point(
        Way(tuple(conditions), _guard(ctx, node, portable)), frozenset(known), _unchanged_at(ctx, node)
    )


def _guard(
    ctx: FunctionContext, node: nodes.Node, tests: Mapping[nodes.Expr, tuple[Term, ...]]
) -> RaiseGuard | None:
    """The nearest test, the block that failed, or the cases that come first in the function."""
    scope = ctx.scope
    statement = scope.statement_of(node)
    parent, params = scope.parents.get(statement), frozenset(param.name for param in scope.params)
    checks: list[nodes.Node]
    if isinstance(parent, nodes.If):
        checks = [parent.test]
    elif isinstance(parent, nodes.ExceptHandler):
        checks = [*nodes.blocks_of(scope.parents[parent])[0]]
    elif tests and parent is None:
        checks = [*tests]
    elif parent or any(type(other) is nodes.Return and other.end <= node.start for other in scope.nodes):
        return RaiseGuard(subjects=params or None)
    else:
        return None
    shown = [fact for check in checks for fact in tests.get(check, [ANYTHING])]  # type: ignore[call-overload]
    inputs, is_pure = origin_of(ctx, checks)
    read = frozenset(name for check in checks for name in nodes.names_in(check) if name in scope.bindings)
    receiver = frozenset([ctx.receiver.name] if ctx.receiver else [])
    excuses = Excuses(
        inputs if read and is_pure else None,
        read if read and read <= params - receiver else None,
        receiver if read == receiver and read and all(map(_asks_if_ready, checks)) else None,
    )
    test = None if ANYTHING in shown else operation("and", *shown)
    if any(isinstance(check, nodes.Import) for check in checks):
        # A package is missing, which is the call's fault only if an argument asks for it.
        around = (outer.test for outer in scope.ancestors(node) if isinstance(outer, nodes.If))
        return RaiseGuard(test, excuses, origin_of(ctx, around).inputs & params)
    return RaiseGuard(test, excuses, (inputs if parent else params) or None)


def _asks_if_ready(test: nodes.Node) -> bool:
    match test:
        case nodes.UnaryOp(op="not", operand=inner) | nodes.Call(func=inner, args=()):
            return _asks_if_ready(inner)
        case nodes.Compare(operands=(inner, nodes.Constant(value=None))):
            return _asks_if_ready(inner)
        case nodes.Attribute(value=nodes.Name(), name=name):
            return any(word in name for word in words("lifecycle"))
    return False


def call_at(ctx: FunctionContext, site: CallSite, defaults: Mapping[str, Term]) -> CallTranslator:
    """`defaults` are those of the site's target."""

    def argument_for(name: str) -> ArgumentFacts:
        binding = bind(ctx.db, site)
        pairs = [(formal, actual) for formal, actual in binding.pairs if formal.name == name]
        actuals = [actual for _, actual in pairs]
        if pairs and not is_variadic(pairs[0][0]):
            return _given(ctx, site, actuals[0], site.is_bound and pairs[0] == binding.pairs[0])
        if name not in defaults and _shares_variables(ctx, site):
            return _argument(ctx, site, nodes.Name(site.node.start, site.node.start, name))
        if actuals or binding.unpacked:
            return _made_of(ctx, [*actuals, *binding.unpacked])
        return (
            ArgumentFacts((defaults[name],), Excuses(NO_INPUTS, NO_INPUTS))
            if name in defaults
            else ArgumentFacts()
        )

    return CallTranslator(point_at(ctx.db, (ctx.key, site.node)), argument_for)


def defaults_of(ctx: FunctionContext, params: tuple[nodes.Param, ...]) -> dict[str, Term]:
    """What each parameter holds if a call leaves it out."""
    found = {param.name: terms.constant(()) if param.stars else ANYTHING for param in params}
    written = {param.name: term_of(ctx, param.default) for param in params if param.default}
    return found | {name: term for name, term in written.items() if not terms.variables([term])}


def _shares_variables(ctx: FunctionContext, site: CallSite) -> bool:
    """Whether the target is a lambda or a closure that sees the caller's variables."""
    target = site.target
    if isinstance(target, LambdaTarget):
        return target.key == ctx.key
    around = (key[:2] for key in (ctx.key, ctx.definition.enclosing) if key)
    return isinstance(target, Key) and (target.path, target.name.rpartition(".")[0]) in around


def _given(ctx: FunctionContext, site: CallSite, actual: Actual, is_receiver: bool) -> ArgumentFacts:
    if actual.value is None:
        if not (is_receiver and isinstance(site.node, nodes.Call)):
            return ArgumentFacts()
        # A new instance holds whatever its class was given, and a data class nothing else.
        made = _made_of(ctx, actuals_of(site.node, None))
        is_data = site.callee is not None and "post_init" in site.callee.name
        return made._replace(is_record=True) if is_data else made._replace(excuses=Excuses())
    if actual.is_item:
        return _made_of(ctx, [actual])
    if actual.home:
        value = evaluate(actual.value)
        return (
            ArgumentFacts()
            if value is UNKNOWN
            else ArgumentFacts((terms.constant(value),), Excuses(NO_INPUTS, NO_INPUTS))
        )
    argument = _argument(ctx, site, actual.value)
    # The state of an object in a field is the concern of the field's owner.
    own = frozenset(subject for subject in argument.subjects if "." not in subject or not is_receiver)
    return argument._replace(subjects=own, same=argument.same & own)


def _made_of(ctx: FunctionContext, actuals: Sequence[Actual]) -> ArgumentFacts:
    """An argument that is some part of these actuals, or a collection of them."""
    values = [actual.value for actual in actuals if actual.value and not actual.home]
    carried = [handed_on(ctx.db, (ctx.key, value)) for value in values]
    subjects, same = (NO_INPUTS.union(*[pair[part] for pair in carried]) for part in (0, 1))
    inputs, is_pure = origin_of(ctx, values)
    excuses = Excuses(inputs if is_pure and len(values) == len(actuals) else None)
    return ArgumentFacts(excuses=excuses, subjects=subjects, same=same)


def _argument(ctx: FunctionContext, site: CallSite, value: nodes.Expr) -> ArgumentFacts:
    spelled, options = nodes.dotted(value), tuple(dict.fromkeys(_options(ctx, value, set())))
    receiver = ctx.receiver.name if ctx.receiver and spelled == ctx.receiver.name else ""
    inputs, is_pure = origin_of(ctx, [value])
    is_made_up = all(type(option) is terms.ConstantTerm for option in options) or _is_made_up(ctx, value)
    blocks = (outer for outer in ctx.scope.ancestors(site.node) if isinstance(outer, nodes.With))
    items = (item for block in blocks for item in block.items if item.end < site.node.start)
    is_entered = spelled and any(spelled in map(nodes.dotted, (item.value, item.target)) for item in items)
    excuses = Excuses(
        NO_INPUTS if is_made_up else inputs if is_pure else None,
        _class_inputs(ctx, value),
        NO_INPUTS if is_entered else frozenset([receiver]) if receiver else None,
    )
    subjects, same = handed_on(ctx.db, (ctx.key, value))
    return ArgumentFacts(options, excuses, subjects, same, _settled(ctx, site, spelled), receiver)


def _options(ctx: FunctionContext, value: nodes.Expr, seen: set[nodes.Node]) -> Iterator[Term]:
    if isinstance(value, nodes.IfExp):
        yield from _options(ctx, value.body, seen)
        yield from _options(ctx, value.orelse, seen)
        return
    if isinstance(value, nodes.Name) and (held := _constants_in(ctx, value, seen)):
        yield from held
        return
    term = term_of(ctx, value)
    is_opaque = type(term) is not terms.ConstantTerm and not isinstance(value, nodes.BinOp)
    yield terms.NOT_NONE if is_opaque and _is_new(ctx, value) else term


def _constants_in(ctx: FunctionContext, use: nodes.Name, seen: set[nodes.Node]) -> list[Term]:
    """The values of a local variable that holds only constants."""
    if use not in ctx.scope.parents or use.id in ctx.scope.outer_names or use in seen:
        return []
    found: list[Term] = []
    for binder, value in reaching(ctx, use):
        if isinstance(binder, nodes.For | nodes.Loop) and isinstance(binder.target, nodes.Name):
            items = getattr(term_of(ctx, binder.iter), "value", None)
            found += map(terms.constant, items) if isinstance(items, tuple) and items else [ANYTHING]
        elif value and isinstance(binder, nodes.Assign):
            found += _options(ctx, value, seen | {use})
        else:
            return []
    is_constant = found and all(type(term) is terms.ConstantTerm for term in found)
    return found if is_constant and not (fillings(ctx, use.id) or _is_nonlocal(ctx, use.id)) else []


def _is_nonlocal(ctx: FunctionContext, name: str) -> bool:
    return any(name in inner.outer_names for inner in ctx.scope.nested)


def _is_new(ctx: FunctionContext, value: nodes.Expr) -> bool:
    """Whether an expression makes an object whose class is plain to see."""
    if isinstance(value, nodes.Call):
        made = ctx.resolve_wide(value.func)
        return made is not None and symbols.is_class(ctx.db, made)
    return isinstance(value, nodes.Str | nodes.Display | nodes.Dict | nodes.Comprehension | nodes.BinOp)


def _is_made_up(ctx: FunctionContext, value: nodes.Expr) -> bool:
    """Whether the value is constant or generated, and so independent of input."""
    if isinstance(value, nodes.BinOp) and value.op == "&":
        return _is_made_up(ctx, value.right)
    if isinstance(value, nodes.Call) and value.name in words("value-makers"):
        return all(_is_made_up(ctx, arg.value) for arg in value.args)
    is_member = isinstance(value, nodes.Attribute) and value.name.isupper() and nodes.dotted(value)
    return bool(is_member) or origin_of(ctx, [value]) == (NO_INPUTS, True)


def _class_inputs(ctx: FunctionContext, value: nodes.Expr) -> Inputs | None:
    """The parameters that decide a value's class. There are none if the function chooses it."""
    if not isinstance(value, nodes.Name):
        is_converted = isinstance(value, nodes.Call) and nodes.dotted(value.func) in words("pure-builtins")
        is_chosen = is_converted or isinstance(value, nodes.Attribute | nodes.Constant) or _is_new(ctx, value)
        return NO_INPUTS if is_chosen else None
    if any(param.name == value.id for param in ctx.params):
        return frozenset([value.id])
    sources = [source for node, source in ctx.scope.bindings.get(value.id, ()) if node is not ctx.receiver]
    named = any(source is None or isinstance(source, nodes.Name) for source in sources)
    return (
        None
        if named or any(_class_inputs(ctx, source) is None for source in sources if source)
        else NO_INPUTS
    )


def _settled(ctx: FunctionContext, site: CallSite, holder: str | None) -> frozenset[str]:
    found = set()
    for name, bindings in ctx.scope.bindings.items() if holder else ():
        if name.startswith(f"{holder}."):
            last = next((value for node, value in reversed(bindings) if node.end <= site.node.start), None)
            if last and ((nodes.dotted(last) or "").isupper() or _is_made_up(ctx, last)):
                found.add(name.partition(".")[2])
    return frozenset(found)
