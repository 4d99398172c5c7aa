"""R3: protocols and abstract classes, and whether their implementations fit them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from liftls.data.session import Finding
from liftls.errors import counted
from liftls.semantic import inputs, symbols
from liftls.semantic.context import FunctionContext
from liftls.survey.plan.codebase import Codebase
from liftls.survey.plan.fields import Some, Subject
from liftls.survey.plan.holes import boundaries
from liftls.survey.plan.values import HoleContext, HoleValue, PlanQuestion, quoted
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.syntax.nodes import Passing
from liftls.types import terms
from liftls.types.declared import library_of, read
from liftls.types.members import Catalog

_NOT_MEMBERS = ("__init__", "__new__", "__init_subclass__", "__class_getitem__", "__slots__", "__doc__")
_POSITIONAL = (Passing.POSITIONAL_ONLY, Passing.EITHER)


class Protocols(HoleValue):
    protocols: Annotated[dict[Subject, Some[Subject]], Field(min_length=1)]

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        """Each protocol or abstract class with an abstract method, and the classes that implement it."""
        codebase, inventory = case.codebase, case.codebase.inventory
        methods: dict[Key, dict[str, bool]] = {
            key: {} for key in inventory.ancestors if key.path in inventory.sources
        }
        for key, symbol in inventory.symbols.items():
            if symbol.kind == "method" and (owner := Key(key.path, key.name.rpartition(".")[0])) in methods:
                methods[owner][symbol.name] = symbol.is_placeholder
        found = {}
        for key, own in methods.items():
            bases = [base.rpartition(".")[2] for base in inventory.ancestors[key] if isinstance(base, str)]
            wanted = {name for name, only_declares in own.items() if only_declares}
            fitting = [
                other
                for other, theirs in methods.items()
                if (key in inventory.ancestors[other] or ("Protocol" in bases and len(wanted) > 1))
                and all(theirs.get(name) is False for name in wanted)
            ]
            if wanted and fitting and {"Protocol", "ABC"} & set(bases):
                found[codebase.subject(key)] = list(map(codebase.subject, fitting))
        if found:
            yield {"protocols": found}

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        codebase = case.codebase
        for protocol, implementations in self.protocols.items():
            keys = [codebase.key(subject) for subject in (protocol, *implementations)]
            missing = [
                key for key in keys if not ((ctx := codebase.ctx(key)) and ctx.scope.kind is ScopeKind.CLASS)
            ]
            yield from (codebase.at(key, f"there is no class `{key.name}`") for key in missing)
            wanted = {} if keys[0] in missing else _members(codebase, keys[0])
            if not wanted and keys[0] not in missing:
                yield codebase.at(keys[0], f"`{keys[0].name}` declares no member")
            for key in (key for key in keys[1:] if key not in missing):
                yield from _misfits(codebase, keys[0], wanted, key)

    def summary(self, case: HoleContext) -> str:
        count = sum(map(len, self.protocols.values()))
        listed = quoted(subject.partition("::")[2] for subject in self.protocols)
        return f"{listed}, with {counted(count, 'implementation')}"


def _members(codebase: Codebase, cls: Key) -> dict[str, FunctionContext]:
    """A class's members along its MRO: each method, or the scope that sets the attribute."""
    found: dict[str, FunctionContext] = {}
    for ancestor in symbols.mro_wide(codebase.db, symbols.Ref(cls.name, cls.path)):
        keys = (
            inputs.keys(codebase.db, ancestor.path)
            if ancestor.path and inputs.is_loaded(codebase.db, ancestor.path)
            else ()
        )
        contexts = [
            FunctionContext(codebase.db, key)
            for key in keys
            if not key.variant.startswith(("overload", "setter", "deleter"))
        ]
        own = [ctx for ctx in contexts if ctx.definition.owner == ancestor.name]
        for ctx in own:
            is_method = ctx.scope.kind is ScopeKind.FUNCTION
            for name in [ctx.function.name.id] if is_method else ctx.scope.bindings:
                if name not in _NOT_MEMBERS and (is_method or not _binds_function(ctx, name)):
                    found.setdefault(name, ctx)
    return found


def _binds_function(ctx: FunctionContext, name: str) -> bool:
    return any(isinstance(binding.node, nodes.FunctionDef) for binding in ctx.scope.bindings[name])


def _misfits(
    codebase: Codebase, protocol: Key, wanted: dict[str, FunctionContext], cls: Key
) -> Iterator[Finding]:
    own, mro = _members(codebase, cls), symbols.mro_wide(codebase.db, symbols.Ref(cls.name, cls.path))
    for name, declared in wanted.items():
        found, is_method = own.get(name), declared.scope.kind is ScopeKind.FUNCTION
        is_inherited = bool(found and found.key == declared.key)
        if is_inherited and not _only_declares(declared, name):
            continue
        slots = (inputs.Symbol(ancestor.path, ancestor.name, name) for ancestor in mro if ancestor.path)
        if any(member.how == "attribute" for slot in slots for member in inputs.members(codebase.db, slot)):
            continue
        if (
            name.startswith("_")
            and not name.endswith("__")
            and not (is_method and _only_declares(declared, name))
        ):
            continue
        if not found or is_inherited:
            yield codebase.at(cls, f"`{cls.name}` lacks `{name}`, which `{protocol.name}` declares")
        elif is_method and found.scope.kind is ScopeKind.FUNCTION:
            for why in _differences(declared, found):
                yield codebase.at(
                    found.key, f"`{found.key.name}` does not match `{declared.key.name}`: {why}"
                )


def _only_declares(ctx: FunctionContext, name: str) -> bool:
    """Whether a member is abstract. Outside a protocol, an empty method is a hook that may be inherited."""
    if ctx.scope.kind is not ScopeKind.FUNCTION:
        return all(binding.value is None for binding in ctx.scope.bindings[name])
    if symbols.has_decorator(ctx.definition, "abstractmethod"):
        return True
    mro = symbols.mro_wide(ctx.db, symbols.Ref(ctx.definition.owner or "", ctx.key.path))
    in_protocol = any(ancestor.name.endswith(".Protocol") and not ancestor.path for ancestor in mro)
    return ctx.scope.is_placeholder and (
        in_protocol or any(map(nodes.is_unimplemented, ctx.scope.statements))
    )


def _differences(declared: FunctionContext, found: FunctionContext) -> Iterator[str]:
    """The ways in which a call that suits the declaration would not suit the method."""
    old, new = (
        symbols.has_decorator(method.definition, "property", "cached_property")
        for method in (declared, found)
    )
    if old != new:
        yield f"it is {'a property, not a method' if new else 'a method, not a property'}"
        return
    if declared.function.is_async != found.function.is_async and not found.scope.is_generator:
        yield f"it is {'' if found.function.is_async else 'not '}async"
    stars = {param.passing for param in found.params}
    positional = [param for param in found.params if param.passing in _POSITIONAL]
    by_name = {
        param.name: param for param in found.params if param.passing in (Passing.EITHER, Passing.KEYWORD_ONLY)
    }
    # Python passes the operands of its special methods by position.
    is_special, matched = declared.function.name.id.endswith("__"), set()
    for at, wanted in enumerate(declared.params):
        if wanted.stars:
            if wanted.passing not in stars:
                yield (f"it takes no `{wanted.stars}{wanted.name}`")
            continue
        by_position = wanted.passing in _POSITIONAL
        own = (positional[at] if at < len(positional) else None) if by_position else by_name.get(wanted.name)
        if not own:
            rest = Passing.VAR_POSITIONAL if by_position else Passing.VAR_KEYWORD
            if rest not in stars:
                yield (f"it takes no `{wanted.name}`{' by position' if wanted.name in by_name else ''}")
            continue
        matched.add(own)
        if wanted.passing is Passing.EITHER and not is_special and by_name.get(wanted.name) is not own:
            yield f"its parameter `{own.name}` cannot be passed as `{wanted.name}=`"
        if wanted.default and not own.default:
            yield f"`{own.name}` has no default"
        if _is_refused(declared, wanted.annotation, found, own.annotation):
            yield f"`{own.name}` does not take every {declared.quote(wanted.annotation or wanted)}"
    yield from (
        f"it also requires `{param.name}`"
        for param in found.params
        if not (param in matched or param.stars or param.default)
    )
    if _is_refused(found, found.function.returns, declared, declared.function.returns):
        yield f"it returns {found.quote(found.function.returns or found.function.name)}"


def _is_refused(
    giver: FunctionContext, given: nodes.Expr | None, taker: FunctionContext, taken: nodes.Expr | None
) -> bool:
    """Whether some value of the type that is given certainly does not fit the type that is taken."""
    values, accepted = read(giver.db, giver.definition, given), read(taker.db, taker.definition, taken)
    # What a type variable or `Self` stands for depends on the class.
    if any(part.kind == "variable" or part == terms.SELF for part in terms.parts((*values, *accepted))):
        return False
    catalog = Catalog(giver.db, library_of(giver.db, giver.key.path))
    return bool(values and accepted) and catalog.fits(values, accepted) is False


QUESTION = PlanQuestion(
    "R3_abstraction_layers",
    "Abstractions",
    "Which protocols are there to be, and which classes implement each?",
    (boundaries.QUESTION.identifier,),
    Protocols,
    {"protocols": {"shop/ports.py::Store": ["shop/db.py::SqlStore", "shop/memory.py::MemoryStore"]}},
)
