"""Whether a function's decorators do what their conditions seem to say, and nothing more."""

from __future__ import annotations

from collections.abc import Sequence

from liftls.analysis import names
from liftls.analysis.contract_libraries import ContractDecorator, contract_decorators, decorator_of
from liftls.analysis.inputs import definitions
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.facts import Clause, Key
from liftls.model.jobs import Library
from liftls.verify.linking import meaning_in_header

_DESCRIPTORS = ("builtins.staticmethod", "builtins.classmethod", "builtins.property")
_HARMLESS = ("typing.final",)
_HARMLESS_ON_CLASSES = (*_HARMLESS, "dataclasses.dataclass", "functools.total_ordering")
_MISMATCH = "has other parameters than the function"


def library_of(view: View, call: code.Call) -> ContractDecorator | None:
    """Lifting took a clause's role from the name as written, so an alias has no meaning here."""
    name = _library_name(view, call)
    return contract_decorators().get(name) if name.endswith(f".{call.name}") else None


def decorator_obstacle(view: View) -> str:
    """The first decorator, of the function or its class, that may change what a call does."""
    scope = view.scope
    stating = [decorator_of(scope, clause)[0] for clause in scope.clauses if clause.form == "decorator"]
    # A contract cannot wrap a descriptor, which in turn works only in a class.
    may_be_descriptor = bool(view.definition.owner)
    for node in view.function.decorators:
        if isinstance(node, code.Call):
            known = library_of(view, node) if node in stating else None
            is_understood = known is not None and _is_well_formed(view, node, known)
            may_be_descriptor = False
        else:
            name = _library_name(view, node)
            is_understood = name in _HARMLESS or (may_be_descriptor and name in _DESCRIPTORS)
        if not is_understood:
            return f"the decorator `@{names.decorator_name(node)}`"
    return _class_obstacle(view)


def misreading(view: View, clause: Clause) -> str:
    """Why the library would not evaluate a decorator's condition as it reads, or `""`."""
    call, validator = decorator_of(view.scope, clause)
    if not (known := library_of(view, call)):
        return ""
    switch = call.argument(known.arguments.index(known.switch), known.switch) if known.switch else None
    if switch and view.text(switch) not in ("True", "__debug__"):
        return "may be switched off"
    given = {param.name for param in view.scope.params}
    if clause.role == "postcondition":
        given.add("result")
    if shadowed := {*given, "_", "__return__"} & {name.id for name in code.free_names(validator)}:
        return f"names `{min(shadowed)}`, which its lambda does not take"
    if [param.name for param in validator.params] == [known.short]:
        is_readable = known.passes == "as called" and _reads_arguments(validator, given)
        return "" if is_readable else f"uses `{known.short}` for something other than an argument"
    if any(isinstance(node, code.Attr) and code.dotted(node.value) == "_" for node in code.walk(validator)):
        return "reads an attribute of `_`"
    return "" if _takes_arguments(view, clause, known, validator.params) else _MISMATCH


def _library_name(view: View, node: code.Expr) -> str:
    name = code.dotted(node.func if isinstance(node, code.Call) else node)
    meaning = meaning_in_header(view, name) if name else None
    return meaning.name if isinstance(meaning, Library) else ""


def _is_well_formed(view: View, call: code.Call, known: ContractDecorator) -> bool:
    """Whether the library accepts the decorator's arguments and the function's parameters."""
    return not any(param.name in known.reserved for param in view.scope.params) and all(
        arg.keyword in known.arguments if arg.keyword else not arg.star and position < known.positional
        for position, arg in enumerate(call.args)
    )


def _class_obstacle(view: View) -> str:
    """An invariant or an inherited contract is checked on each call of a method."""
    db, path, owner = view.db, view.key.path, view.definition.owner
    if not owner:
        return ""
    packages = {name.partition(".")[0] for name in contract_decorators()}
    for ancestor in names.mro_wide(db, names.Ref(owner, path)):
        here = definitions(db, Key(ancestor.path, ancestor.name)) if ancestor.path else None
        if not ancestor.path and ancestor.name.partition(".")[0] in packages:
            return f"the contracts that `{ancestor.name}` passes on"
        if not (here and isinstance(here.scope.node, code.ClassDef)):
            continue
        cls = View(db, here.key)
        for node in here.scope.node.decorators:
            if _library_name(cls, node) not in _HARMLESS_ON_CLASSES:
                return f"the class decorator `@{names.decorator_name(node)}`"
        for base in here.scope.node.bases:
            if base.keyword == "metaclass" and _library_name(cls, base.value) != "abc.ABCMeta":
                return f"the metaclass of `{ancestor.name}`"
    return ""


def _reads_arguments(validator: code.Lambda, given: set[str]) -> bool:
    """Whether each `_` reads an argument. It is a dictionary, so `_.items` is a method whatever is passed."""
    short, nodes = validator.params[0].name, list(code.walk(validator.body))
    reads = [node for node in nodes if isinstance(node, code.Attr) and code.dotted(node.value) == short]
    others = code.names_in(validator.body) | {node.name for node in nodes if isinstance(node, code.Param)}
    return len(reads) == sum(code.dotted(node) == short for node in nodes) and all(
        read.name in given and read.name not in others and not hasattr(dict, read.name) for read in reads
    )


def _takes_arguments(
    view: View, clause: Clause, known: ContractDecorator, taken: Sequence[code.Param]
) -> bool:
    """Whether every call gives each parameter of the lambda the value that its name suggests."""
    own = view.scope.params
    if any(param.stars for param in taken):
        return False
    if known.passes == "result":
        return len(taken) == 1 and taken[0].passing is not code.Passing.KEYWORD_ONLY
    if clause.role == "postcondition" and taken:
        # It comes by keyword, so deal's positional arguments must not reach it.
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
        passed = {param.name for param in own if not is_variadic or param.passing is code.Passing.EITHER}
        return all(param.name in passed and _is_named(param) for param in taken)
    return len(taken) == len(own) and all(_stands_for(view, *pair) for pair in zip(taken, own, strict=True))


def _is_named(param: code.Param) -> bool:
    return param.passing is not code.Passing.POSITIONAL_ONLY


def _stands_for(view: View, taken: code.Param, own: code.Param) -> bool:
    """deal does not fill in the function's defaults, so the lambda must repeat them."""
    if own.stars or taken.name != own.name or taken.passing not in (own.passing, code.Passing.EITHER):
        return False
    if own.default is None or taken.default is None:
        return own.default is None
    source = view.scope.source
    is_repeated = (
        source[own.default.start : own.default.end] == source[taken.default.start : taken.default.end]
    )
    changeable = code.Call | code.Display | code.Dict | code.Comprehension
    return is_repeated and not any(isinstance(node, changeable) for node in code.walk(own.default))
