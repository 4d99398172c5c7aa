"""The shapes of a function's parameters: declared, or else guessed from how the body uses them."""

from __future__ import annotations

from liftls.data.jobs import NONE, OPAQUE, Constant, Parameter, Shape
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, headings, keys_in, members
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.types import declared, type_expressions
from liftls.verify.linking.linker import meaning_of
from liftls.verify.shapes.declared import ANYTHING, members_of, shape_of, shape_of_type, union

MEASURING = ("len", "sum", "sorted", "enumerate", "reversed", "min", "max", "zip")
_INT, _FLOAT, _STR = Shape("int"), Shape("float"), Shape("str")
_ORDERINGS = {"<", "<=", ">", ">="}


def parameters_of(ctx: FunctionContext, infers: bool = False) -> tuple[Parameter, ...]:
    """Those that a caller passes, so without `self`. Only with `infers` can a guess serve a proof."""
    return tuple(_parameter(ctx, param, infers) for param in ctx.params)


def _parameter(ctx: FunctionContext, param: nodes.Param, infers: bool) -> Parameter:
    if param.stars:
        item = shape_of(ctx, param.annotation) if param.annotation else ANYTHING
        shape = Shape("tuple", (item,)) if param.stars == "*" else Shape("dict", (_STR, OPAQUE))
        return Parameter(param.name, shape if infers else OPAQUE)
    if not param.annotation:
        if not infers:
            return Parameter(param.name, _guess(ctx, param), True)
        inferred = _inferred(ctx, param)
        return Parameter(
            param.name, _examples(ctx, param) if inferred == OPAQUE else inferred, True, inferred
        )
    shape = shape_of(ctx, param.annotation)
    # A default of `None` is admitted even where the annotation leaves it out.
    return Parameter(param.name, union([shape, NONE]) if nodes.is_none(param.default) else shape)


def _users(ctx: FunctionContext, param: nodes.Param) -> list[nodes.Node | None]:
    return [ctx.scope.parents.get(use) for use in ctx.scope.uses.get(param.name, ())]


def _calls(ctx: FunctionContext, param: nodes.Param) -> list[nodes.Call]:
    calls = [ctx.scope.parents.get(user) for user in _users(ctx, param) if isinstance(user, nodes.Arg)]
    return [call for call in calls if isinstance(call, nodes.Call)]


def _is_sized(ctx: FunctionContext, param: nodes.Param) -> bool:
    return any(
        isinstance(user, nodes.For | nodes.Loop)
        or (isinstance(user, nodes.Subscript) and nodes.dotted(user.value) == param.name)
        for user in _users(ctx, param)
    ) or any(call.name in MEASURING and len(call.args) == 1 for call in _calls(ctx, param))


def _guess(ctx: FunctionContext, param: nodes.Param) -> Shape:
    """A likely shape, even where there is no evidence. It serves counterexamples, never proofs."""
    users, default = _users(ctx, param), evaluate(param.default) if param.default else UNKNOWN
    methods = {user.name for user in users if isinstance(user, nodes.Attribute)}
    is_whole = any(isinstance(user, nodes.Subscript | nodes.Slice) for user in users) or any(
        call.name == "range" for call in _calls(ctx, param)
    )
    shape = Shape("list", (_INT,)) if _is_sized(ctx, param) or methods else _INT if is_whole else _FLOAT
    if isinstance(default, str) or not all(hasattr(list, name) for name in methods):
        shape = _STR if all(hasattr(str, name) for name in methods) else OPAQUE
    return union([shape, NONE]) if default is None else shape


def _inferred(ctx: FunctionContext, param: nodes.Param) -> Shape:
    """The shape that the docstring, the default or the operations on a parameter show."""
    users, default = _users(ctx, param), evaluate(param.default) if param.default else UNKNOWN
    if (required := _required(ctx, param)) != OPAQUE:
        return required
    if any(call.name in ("isinstance", "type", "hasattr", "callable") for call in _calls(ctx, param)):
        return OPAQUE
    operands = [
        operand
        for user in users
        if isinstance(user, nodes.Compare | nodes.BinOp | nodes.AugAssign)
        for operand in nodes.children(user)
    ]
    is_optional = default is None or any(map(nodes.is_none, operands))
    shape = _documented(ctx, param)
    if shape == OPAQUE:
        is_scalar = type(default) in (bool, int, float, str)
        shape = Shape(type(default).__name__) if is_scalar else _by_operations(ctx, param, operands)
    return union([shape, NONE]) if is_optional else shape


def _required(ctx: FunctionContext, param: nodes.Param) -> Shape:
    """The type that a written precondition demands by `isinstance`."""
    stated = (
        c.test for c in ctx.scope.clauses if c.role == "precondition" and c.form == "docstring" and c.test
    )
    for test in (part for clause in stated for part in nodes.conjuncts(clause)):
        names = (
            [nodes.dotted(arg.value) for arg in test.args]
            if isinstance(test, nodes.Call) and test.name == "isinstance"
            else []
        )
        if (
            len(names) == 2
            and names[0] == param.name
            and names[1] in ("int", "float", "str", "bytes", "bool")
        ):
            return Shape(names[1])
    return OPAQUE


def _is_mixed(operands: list[nodes.Node]) -> bool:
    """Whether a parameter meets literals of several types, and so is meant to take any."""
    literals = (
        node for node in operands if isinstance(node, nodes.Str | nodes.Dict | nodes.Constant | nodes.Display)
    )
    kinds = {getattr(node, "kind", type(node)) for node in literals if not nodes.is_none(node)}
    return len(kinds - {"tuple", "set"}) > 1


def _documented(ctx: FunctionContext, param: nodes.Param) -> Shape:
    entry = ctx.scope.docstring and ctx.scope.docstring.entry("parameters", param.name)
    if not (entry and entry.type):
        return OPAQUE
    node = type_expressions.documented(entry.type)
    return shape_of_type(
        ctx, type_expressions.read(node, lambda name: declared.resolve(ctx.db, ctx.definition, name))
    )


def _by_operations(ctx: FunctionContext, param: nodes.Param, operands: list[nodes.Node]) -> Shape:
    users = _users(ctx, param)
    if methods := {user.name for user in users if isinstance(user, nodes.Attribute)}:
        is_text = all(hasattr(str, name) for name in methods) and not methods <= {"count", "index"}
        return _STR if is_text else _duck(ctx, methods)
    if _is_mixed(operands):
        return OPAQUE
    if any(isinstance(operand, nodes.Str) for operand in operands):
        return OPAQUE if any(getattr(user, "op", "") == "%" for user in users) else _STR
    if _is_sized(ctx, param):
        is_summed = any(call.name in ("sum", "min", "max") for call in _calls(ctx, param))
        return Shape("list", (_INT,)) if is_summed else OPAQUE
    is_numeric = any(
        isinstance(user, nodes.BinOp | nodes.AugAssign | nodes.Slice)
        or (isinstance(user, nodes.UnaryOp) and user.op != "not")
        or (isinstance(user, nodes.Compare) and _ORDERINGS.intersection(user.ops))
        for user in users
    ) or any(call.name in ("range", "abs", "round", "divmod") for call in _calls(ctx, param))
    if not is_numeric or any(isinstance(operand, nodes.Display) for operand in operands):
        return OPAQUE
    has_fractions = any(
        getattr(node, "op", "") == "/" or (isinstance(node, nodes.Constant) and type(node.value) is float)
        for node in ctx.scope.nodes
    )
    return _FLOAT if has_fractions else _INT


def _duck(ctx: FunctionContext, attributes: set[str]) -> Shape:
    """The class of this file that has some attributes: the method's own, or else the only one."""
    db, path = ctx.db, ctx.key.path
    if any(all(hasattr(kind, name) for name in attributes) for kind in (list, dict, set, bytes, float)):
        return OPAQUE
    fitting = [
        key
        for key in keys_in(db, (path, ""))
        if getattr(headings(db, key), "kind", None) is ScopeKind.CLASS
        and all(members(db, Symbol(path, key.name, name)) for name in attributes)
    ]
    own = [key for key in fitting if key.name == ctx.definition.owner]
    return Shape("object", (), (own or fitting)[0]) if own or len(fitting) == 1 else OPAQUE


def _examples(ctx: FunctionContext, param: nodes.Param) -> Shape:
    """For a parameter of no evident type: what the body compares it with, or else a likely shape."""
    found = []
    for user in _users(ctx, param):
        operands = user.operands if isinstance(user, nodes.Compare) else ()
        for name in filter(None, (nodes.dotted(item) for side in operands for item in nodes.items_of(side))):
            heads = [name.rsplit(".", cuts)[0] for cuts in range(name.count(".") + 1)]
            is_local = heads[-1] in ctx.scope.bindings
            meanings = () if is_local else (meaning_of(ctx.db, (ctx.key.path, head)) for head in heads)
            if any(isinstance(meaning, Constant | Key) for meaning in meanings):
                found.append(Shape("global", (), (ctx.key.path, name)))
    if found:
        return union([*found, *([NONE] if nodes.is_none(param.default) else [])])
    guess = _guess(ctx, param)
    methods = {user.name for user in _users(ctx, param) if isinstance(user, nodes.Attribute)}
    keys = [user.index for user in _users(ctx, param) if isinstance(user, nodes.Subscript)]
    is_keyed = any(isinstance(key, nodes.Str) for key in keys) or methods & {"get", "items", "keys", "values"}
    if is_keyed and all(hasattr(dict, name) for name in methods):
        return Shape("dict", (_STR, _STR))
    if guess == Shape("list", (_INT,)):
        owner = ctx.definition.owner or ""
        is_sized = owner and members(ctx.db, Symbol(ctx.key.path, owner, "__len__"))
        peers = [Shape("object", (), Key(ctx.key.path, owner))] if is_sized and ctx.receiver else []
        return Shape("union", (guess, Shape("list", (_STR,)), _STR, *peers))
    if _FLOAT in members_of(guess):  # Nothing suggests a number.
        return Shape("union", (_INT, _STR, *([NONE] if NONE in members_of(guess) else [])))
    return guess
