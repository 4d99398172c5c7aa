"""Whether a function's decorators do what their conditions seem to say, and nothing more."""

from __future__ import annotations

from collections.abc import Sequence

from liftls.data.jobs import Library
from liftls.models.contract_libraries import ContractDecorator, contract_decorators, decorator_of
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definitions
from liftls.syntax import nodes
from liftls.syntax.facts import Clause, Key
from liftls.verify.linking.linker import meaning_in_header

_DESCRIPTORS = ("builtins.staticmethod", "builtins.classmethod", "builtins.property")
_HARMLESS = ("typing.final",)
_HARMLESS_ON_CLASSES = (*_HARMLESS, "dataclasses.dataclass", "functools.total_ordering")
_MISMATCH = "has other parameters than the function"


def library_of(ctx: FunctionContext, call: nodes.Call) -> ContractDecorator | None:
    """The contract library's decorator that a call names. An alias does not count, as in lifting."""
    name = _library_name(ctx, call)
    return contract_decorators().get(name) if name.endswith(f".{call.name}") else None


def decorator_obstacle(ctx: FunctionContext) -> str:
    """The first decorator, of the function or its class, that may change what a call does."""
    scope = ctx.scope
    stating = [decorator_of(scope, clause)[0] for clause in scope.clauses if clause.form == "decorator"]
    # A contract cannot wrap a descriptor, which in turn works only in a class.
    may_be_descriptor = bool(ctx.definition.owner)
    for node in ctx.function.decorators:
        if isinstance(node, nodes.Call):
            known = library_of(ctx, node) if node in stating else None
            is_understood = known is not None and _is_well_formed(ctx, node, known)
            may_be_descriptor = False
        else:
            name = _library_name(ctx, node)
            is_understood = name in _HARMLESS or (may_be_descriptor and name in _DESCRIPTORS)
        if not is_understood:
            return f"the decorator `@{symbols.decorator_name(node)}`"
    return _class_obstacle(ctx)


def misreading(ctx: FunctionContext, clause: Clause) -> str:
    """Why the library would evaluate a decorator's condition differently from how it reads, or `""`."""
    call, validator = decorator_of(ctx.scope, clause)
    if not (known := library_of(ctx, call)):
        return ""
    switch = call.argument(known.arguments.index(known.switch), known.switch) if known.switch else None
    if switch and ctx.text(switch) not in ("True", "__debug__"):
        return "may be switched off"
    given = {param.name for param in ctx.scope.params}
    if clause.role == "postcondition":
        given.add("result")
    if shadowed := {*given, "_", "__return__"} & {name.id for name in nodes.free_names(validator)}:
        return f"names `{min(shadowed)}`, which its lambda does not take"
    if [param.name for param in validator.params] == [known.short]:
        is_readable = known.passes == "as called" and _reads_arguments(validator, given)
        return "" if is_readable else f"uses `{known.short}` for something other than an argument"
    if any(
        isinstance(node, nodes.Attribute) and nodes.dotted(node.value) == "_"
        for node in nodes.walk(validator)
    ):
        return "reads an attribute of `_`"
    return "" if _takes_arguments(ctx, clause, known, validator.params) else _MISMATCH


def _library_name(ctx: FunctionContext, node: nodes.Expr) -> str:
    name = nodes.dotted(node.func if isinstance(node, nodes.Call) else node)
    meaning = meaning_in_header(ctx, name) if name else None
    return meaning.name if isinstance(meaning, Library) else ""


def _is_well_formed(ctx: FunctionContext, call: nodes.Call, known: ContractDecorator) -> bool:
    """Whether the library accepts the decorator's arguments and the function's parameters."""
    return not any(param.name in known.reserved for param in ctx.scope.params) and all(
        arg.keyword in known.arguments if arg.keyword else not arg.star and position < known.positional
        for position, arg in enumerate(call.args)
    )


def _class_obstacle(ctx: FunctionContext) -> str:
    """What in a method's class may add checks to its calls, such as an invariant, or `""`."""
    db, path, owner = ctx.db, ctx.key.path, ctx.definition.owner
    if not owner:
        return ""
    packages = {name.partition(".")[0] for name in contract_decorators()}
    for ancestor in symbols.mro_wide(db, symbols.Ref(owner, path)):
        here = definitions(db, Key(ancestor.path, ancestor.name)) if ancestor.path else None
        if not ancestor.path and ancestor.name.partition(".")[0] in packages:
            return f"the contracts that `{ancestor.name}` passes on"
        if not (here and isinstance(here.scope.node, nodes.ClassDef)):
            continue
        cls = FunctionContext(db, here.key)
        for node in here.scope.node.decorators:
            if _library_name(cls, node) not in _HARMLESS_ON_CLASSES:
                return f"the class decorator `@{symbols.decorator_name(node)}`"
        for base in here.scope.node.bases:
            if base.keyword == "metaclass" and _library_name(cls, base.value) != "abc.ABCMeta":
                return f"the metaclass of `{ancestor.name}`"
    return ""


def _reads_arguments(validator: nodes.Lambda, given: set[str]) -> bool:
    """Whether each `_.name` reads an argument. `_` is a dictionary, so `_.items` never does."""
    short, parts = validator.params[0].name, list(nodes.walk(validator.body))
    reads = [
        node for node in parts if isinstance(node, nodes.Attribute) and nodes.dotted(node.value) == short
    ]
    others = nodes.names_in(validator.body) | {node.name for node in parts if isinstance(node, nodes.Param)}
    return len(reads) == sum(nodes.dotted(node) == short for node in parts) and all(
        read.name in given and read.name not in others and not hasattr(dict, read.name) for read in reads
    )


def _takes_arguments(
    ctx: FunctionContext, clause: Clause, known: ContractDecorator, taken: Sequence[nodes.Param]
) -> bool:
    """Whether every call gives each parameter of the lambda the value that its name suggests."""
    own = ctx.scope.params
    if any(param.stars for param in taken):
        return False
    if known.passes == "result":
        return len(taken) == 1 and taken[0].passing is not nodes.Passing.KEYWORD_ONLY
    if clause.role == "postcondition" and taken:
        # `result` is passed by keyword, so deal's positional arguments must not reach it.
        candidates = taken if known.passes == "by name" else taken[-1:]
        result = next((param for param in candidates if param.name == "result" and _is_named(param)), None)
        if not result and known.passes == "as called":
            return False
        taken = [param for param in taken if param is not result]
    elif clause.role == "postcondition" and known.passes == "as called":
        return False
    if known.passes == "by name":
        # icontract pairs arguments with names by their index, which goes wrong beside `*args` or `**kwargs`.
        is_variadic = any(param.stars for param in own)
        passed = {param.name for param in own if not is_variadic or param.passing is nodes.Passing.EITHER}
        return all(param.name in passed and _is_named(param) for param in taken)
    return len(taken) == len(own) and all(_stands_for(ctx, *pair) for pair in zip(taken, own, strict=True))


def _is_named(param: nodes.Param) -> bool:
    return param.passing is not nodes.Passing.POSITIONAL_ONLY


def _stands_for(ctx: FunctionContext, taken: nodes.Param, own: nodes.Param) -> bool:
    """Whether a lambda's parameter mirrors the function's, with its default, which deal does not pass."""
    if own.stars or taken.name != own.name or taken.passing not in (own.passing, nodes.Passing.EITHER):
        return False
    if own.default is None or taken.default is None:
        return own.default is None
    source = ctx.scope.source
    is_repeated = (
        source[own.default.start : own.default.end] == source[taken.default.start : taken.default.end]
    )
    changeable = nodes.Call | nodes.Display | nodes.Dict | nodes.Comprehension
    return is_repeated and not any(isinstance(node, changeable) for node in nodes.walk(own.default))
