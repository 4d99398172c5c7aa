"""Whether a function's decorators do what their conditions seem to say, and nothing more."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from liftls.data.jobs import Condition
from liftls.db.queries import Database, Query
from liftls.models.contract_libraries import ContractDecorator, contract_decorators, decorator_of
from liftls.semantic import fields as records
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, definitions, members
from liftls.syntax import nodes
from liftls.syntax.facts import Clause, Key
from liftls.syntax.lowering.contracts import parse_expression
from liftls.verify.linking.linker import library_in_header
from liftls.verify.linking.writes import targets_of

_DESCRIPTORS = (
    "builtins.staticmethod",
    "builtins.classmethod",
    "builtins.property",
    "functools.cached_property",
)
_MARKS = tuple(f"{home}.{name}" for home in ("typing", "typing_extensions") for name in ("final", "override"))
_HARMLESS = (*_MARKS, "abc.abstractmethod", "contextlib.contextmanager")
_HARMLESS_ON_CLASSES = (
    *(
        *_MARKS,
        "dataclasses.dataclass",
        "functools.total_ordering",
        "enum.unique",
        "typing.runtime_checkable",
    ),
)
_UNUSUAL = ("InitVar", "dataclasses.InitVar")
_CACHES = ("functools.cache", "functools.lru_cache")
_METACLASSES = ("abc.ABCMeta", "icontract.DBCMeta")
_MISMATCH = "has other parameters than the function"


def library_of(ctx: FunctionContext, call: nodes.Call) -> ContractDecorator | None:
    """The contract library's decorator that a call names. An alias does not count, as in lifting."""
    name = library_in_header(ctx, call)
    return contract_decorators().get(name) if name.endswith(f".{call.name}") else None


def decorator_obstacle(ctx: FunctionContext) -> str:
    """The first decorator, of the function or its class, that may change what a call does."""
    # A contract cannot wrap a descriptor, which in turn works only in a class.
    owner, name = ctx.definition.owner, ctx.function.name.id
    may_be_descriptor = bool(owner)
    for node in ctx.function.decorators:
        library = library_in_header(ctx, node)
        if library in _CACHES:
            is_understood = not ctx.receiver and _has_only_scalars(ctx)
        elif isinstance(node, nodes.Call):
            is_understood = _states_contract(ctx, node) or bool(_snapshot(ctx, node))
            may_be_descriptor = False
        else:
            is_descriptor = library in _DESCRIPTORS or nodes.dotted(node) == f"{name}.setter"
            is_understood = library in _HARMLESS or (may_be_descriptor and is_descriptor)
        if not (is_understood or _only_registers(ctx, node)):
            return f"the decorator `@{symbols.decorator_name(node)}`"
    return class_obstacle(ctx.db, Key(ctx.key.path, owner)) if owner else ""


def _only_registers(ctx: FunctionContext, decorator: nodes.Expr) -> bool:
    """Whether a decorator of the same file returns what it is given, and at most stores it."""
    owner, _, name = (nodes.dotted(decorator) or "").rpartition(".")
    found = members(ctx.db, Symbol(ctx.key.path, owner, name)) if name else ()
    here = definitions(ctx.db, found[0].key) if len(found) == 1 and found[0].how == "definition" else None
    if not (here and isinstance(function := here.scope.node, nodes.FunctionDef)):
        return False
    scope, marks = here.scope, [nodes.dotted(node) for node in function.decorators]
    if marks != (["classmethod"] if owner else []) or len(scope.params) != 1 + bool(owner) or scope.nested:
        return False
    given = scope.params[-1].name
    users = [scope.parents.get(use) for use in scope.uses.get(given, ())]
    stored = {target for node in scope.nodes for target in targets_of(node)}
    returns = [node for node in scope.nodes if isinstance(node, nodes.Return)]
    return (
        function.body[-1] in returns
        and all(nodes.dotted(node.value) == given for node in returns)
        and len(scope.bindings[given]) == 1
        and not any(user in stored or getattr(user, "name", "") in ("__dict__", "__code__") for user in users)
        and all(
            getattr(scope.parents.get(user), "name", "") == "append"
            for user in users
            if isinstance(user, nodes.Arg)
        )
    )


def _has_only_scalars(ctx: FunctionContext) -> bool:
    """Whether a cache cannot show: what the function takes can be hashed, and what it gives cannot change."""
    annotations = [ctx.function.returns, *(param.annotation for param in ctx.params)]
    return all(nodes.dotted(annotation) in ("int", "str", "bool") for annotation in annotations)


def misreading(ctx: FunctionContext, clause: Clause) -> str:
    """Why the library would evaluate a decorator's condition differently from how it reads, or `""`."""
    call, validator = decorator_of(ctx.scope, clause)
    if not (known := library_of(ctx, call)):
        return ""
    switch = call.argument(known.arguments.index(known.switch), known.switch) if known.switch else None
    if switch and ctx.text(switch) not in ("True", "__debug__"):
        return "may be switched off"
    if ctx.scope.is_generator and known.passes != "by name":
        return "is checked as the generator runs"
    if clause.role == "invariant":
        names = [param.name for param in validator.params]
        is_taken = names == ["self"] if known.passes == "by name" else len(names) == 1 and names != ["_"]
        return "" if is_taken else "does not take the object alone"
    given = {param.name for param in ctx.scope.params}
    if clause.role == "postcondition":
        given |= {"result", "OLD"} if known.passes == "by name" else {"result"}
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


def _is_well_formed(ctx: FunctionContext, call: nodes.Call, known: ContractDecorator) -> bool:
    """Whether the library accepts the decorator's arguments and the function's parameters."""
    return not any(param.name in known.reserved for param in ctx.scope.params) and all(
        arg.keyword in known.arguments if arg.keyword else not arg.star and position < known.positional
        for position, arg in enumerate(call.args)
    )


@Query
def class_obstacle(db: Database, cls: Key) -> str:
    """What in a class or its ancestors may change what its instances do, or `""`."""
    for ancestor in symbols.mro_wide(db, symbols.Ref(cls.name, cls.path)):
        here = definitions(db, Key(ancestor.path, ancestor.name)) if ancestor.path else None
        if not (here and isinstance(here.scope.node, nodes.ClassDef)):
            continue
        ctx = FunctionContext(db, here.key)
        for node in here.scope.node.decorators:
            if library_in_header(ctx, node) not in _HARMLESS_ON_CLASSES and not (
                _states_contract(ctx, node) or _only_registers(ctx, node)
            ):
                return f"the class decorator `@{symbols.decorator_name(node)}`"
            is_record = library_in_header(ctx, node) == "dataclasses.dataclass"
            if is_record and not all(map(_is_plain_option, getattr(node, "args", ()))):
                return f"the options of the dataclass `{ancestor.name}`"
        for name, _, statement in records.assignments(db, symbols.Ref(here.key.name, here.key.path)):
            if any(
                nodes.dotted(part) in _UNUSUAL or getattr(part, "keyword", "") == "repr"
                for part in nodes.walk(statement)
            ):
                return f"the field `{ancestor.name}.{name}`"
        for base in here.scope.node.bases:
            if base.keyword == "metaclass" and library_in_header(ctx, base.value) not in _METACLASSES:
                return f"the metaclass of `{ancestor.name}`"
        for hook in ("__getattribute__", "__init_subclass__"):
            if members(db, Symbol(here.key.path, here.key.name, hook)):
                return f"`{ancestor.name}.{hook}`"
    return ""


def _is_plain_option(arg: nodes.Arg) -> bool:
    return isinstance(arg.value, nodes.Constant) and arg.keyword not in (None, "match_args")


def snapshots_of(ctx: FunctionContext) -> Iterator[tuple[str, Condition]]:
    """What icontract's `snapshot` decorators capture, by name."""
    for node in ctx.function.decorators:
        if isinstance(node, nodes.Call) and (found := _snapshot(ctx, node)):
            text = ctx.text(found[1])
            yield found[0], Condition(text, parse_expression(text), path=ctx.key.path)


def _snapshot(ctx: FunctionContext, call: nodes.Call) -> tuple[str, nodes.Expr] | None:
    capture, name = call.argument(0, "capture"), call.argument(1, "name")
    if library_in_header(ctx, call) != "icontract.snapshot" or not isinstance(capture, nodes.Lambda):
        return None
    taken, own = [param.name for param in capture.params], {param.name for param in ctx.scope.params}
    is_plain = set(taken) <= own and own.isdisjoint(name.id for name in nodes.free_names(capture))
    label = name.value if isinstance(name, nodes.Str) else taken[0] if len(taken) == 1 and not name else None
    return (label, capture.body) if label and is_plain and len(call.args) <= 1 + bool(name) else None


def _states_contract(ctx: FunctionContext, node: nodes.Expr) -> bool:
    scope = ctx.scope
    stating = [decorator_of(scope, clause)[0] for clause in scope.clauses if clause.form == "decorator"]
    known = library_of(ctx, node) if isinstance(node, nodes.Call) and node in stating else None
    return isinstance(node, nodes.Call) and known is not None and _is_well_formed(ctx, node, known)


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
        # Without a snapshot, icontract has no `OLD` to pass.
        has_old = known.passes == "by name" and any(snapshots_of(ctx))
        taken = [param for param in taken if param is not result and not (has_old and param.name == "OLD")]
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
