"""What a method has to keep beside its own contract: inherited clauses, and its class's invariants."""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.analyses.specs.invariants import own_invariants
from liftls.data.jobs import Condition
from liftls.db.queries import Database, FileFact, Query
from liftls.semantic import classes, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, definitions, keys, members, text_of
from liftls.semantic.roles import is_private_name
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.syntax.lowering.contracts import parse_expression
from liftls.verify.linking.linker import library_in_header
from liftls.verify.stated import condition_of, own_conditions

_CONTRACT = re.compile(
    r"""(?m)(?:^[ \t]*|['"]{3})(?:pre|post|inv)(?:\[[^\]]*\])?:"""
    r"""|@(?:\w+\.)?(?:require|ensure|invariant|pre|post|inv)\("""
)
# Python or icontract may call these on an object that is not ready, or is being reported as broken.
_UNCHECKED = (
    "__new__",
    "__repr__",
    "__getattribute__",
    "__getattr__",
    "__setattr__",
    "__del__",
    "__setstate__",
)


@FileFact
def may_state_contracts(db: Database, path: str) -> bool:
    """Whether a file's text has anything like a written contract. No definition is lifted."""
    return any(_CONTRACT.search(text_of(db, key)) for key in keys(db, path))


@Query
def may_inherit(db: Database, cls: Key) -> bool:
    """Whether the file of a class or of one of its ancestors may state contracts."""
    paths = {ancestor.path for ancestor in symbols.mro_wide(db, Ref(cls.name, cls.path))}
    return any(may_state_contracts(db, path) for path in sorted(filter(None, paths)))


@Query
def ancestors_of(db: Database, cls: Key) -> tuple[Key | str, ...]:
    """A class's MRO. One from a library, or one that cannot be read, is a dotted name."""
    return tuple(
        key
        if ref.path and symbols.is_class(db, ref) and definitions(db, key := Key(ref.path, ref.name))
        else ref.name
        for ref in symbols.mro_wide(db, Ref(cls.name, cls.path))
    )


@Query
def invariants_of(db: Database, cls: Key) -> tuple[Condition, ...]:
    """A class's own and its ancestors', the oldest first."""
    owners = [ancestor for ancestor in ancestors_of(db, cls) if isinstance(ancestor, Key)]
    return tuple(
        condition_of(home, clause)._replace(origin=owner, is_invariant=True, path=owner.path)
        for owner in (reversed(owners) if may_inherit(db, cls) else ())
        for home, clause in own_invariants(FunctionContext(db, owner))
    )


def keeps_invariants(name: str) -> bool:
    """Whether a method of that name may count on its class's invariants, and has to leave them true."""
    return not is_private_name(name) and name not in _UNCHECKED


def kept_by(ctx: FunctionContext) -> tuple[Condition, ...]:
    """The invariants that must hold when a method returns."""
    owner, name = ctx.definition.owner, ctx.function.name
    is_method = ctx.receiver and not symbols.has_decorator(ctx.definition, "classmethod")
    if not (owner and ctx.receiver and is_method and keeps_invariants(name.id)):
        return ()
    found = invariants_of(ctx.db, Key(ctx.key.path, owner))
    kept = [_restated(ctx, condition, {"self": ctx.receiver.name}) for condition in found]
    is_inherited = ctx.receiver.name == "self" and name.id not in ("__init__", "__post_init__")
    return (*kept, *(_of_heirs(ctx, Key(ctx.key.path, owner)) if is_inherited else ()))


def _of_heirs(ctx: FunctionContext, cls: Key) -> Iterator[Condition]:
    """The invariants of the subclasses that inherit a method as it is. Each applies to its own instances."""
    db, name = ctx.db, ctx.function.name.id
    for heir in classes.subclasses(db, Ref(cls.name, cls.path)) if may_inherit(db, cls) else ():
        key = Key(heir.path or "", heir.name)
        owners = [ancestor for ancestor in ancestors_of(db, key) if isinstance(ancestor, Key)]
        if next((a for a in owners if members(db, Symbol(a.path, a.name, name))), None) != cls:
            continue
        for clause in invariants_of(db, key):
            if clause.origin == key and clause.node and heir.name.isidentifier():
                node = parse_expression(f"not isinstance(self, {heir.name}) or ({clause.text})")
                yield _restated(ctx, clause, {})._replace(node=node, is_enforced=False)


def overridden_by(ctx: FunctionContext) -> Iterator[FunctionContext]:
    """The methods whose contracts a method inherits, nearest first. Constructors inherit none."""
    owner, name = ctx.definition.owner, ctx.function.name.id
    is_special = name in ("__init__", "__new__", "__post_init__") or ctx.key.variant
    if owner and not is_special and may_inherit(ctx.db, Key(ctx.key.path, owner)):
        for key in classes.overridden(ctx.db, ctx.key):
            here = definitions(ctx.db, key)
            if here and isinstance(here.scope.node, nodes.FunctionDef) and not key.variant:
                yield FunctionContext(ctx.db, key)


def inherited(ctx: FunctionContext, base: FunctionContext, role: str) -> tuple[Condition, ...]:
    """The clauses of an overridden method, over the parameters of its override."""
    origin = Key(base.key.path, base.definition.owner or "")
    pairs = zip(base.scope.params, ctx.scope.params, strict=False)
    renamed = {old.name: new.name for old, new in pairs if old.name not in {p.name for p in ctx.scope.params}}
    is_passed_on = passes_contracts_on(ctx)
    return tuple(
        _restated(ctx, clause, renamed)._replace(
            origin=origin, path=origin.path, is_enforced=clause.is_enforced and is_passed_on
        )
        for clause in own_conditions(base, role)
    )


def passes_contracts_on(ctx: FunctionContext) -> bool:
    """Whether icontract checks inherited contracts in a method's class, which takes its `DBC`."""
    ancestors = ancestors_of(ctx.db, Key(ctx.key.path, ctx.definition.owner or ""))
    headers = (FunctionContext(ctx.db, key) for key in ancestors if isinstance(key, Key))
    return "icontract.DBC" in ancestors or any(
        library_in_header(header, base.value) == "icontract.DBCMeta"
        for header in headers
        for base in getattr(header.scope.node, "bases", ())
    )


def _restated(ctx: FunctionContext, clause: Condition, renamed: dict[str, str]) -> Condition:
    """A clause from elsewhere, shown at the function's name."""
    name = ctx.function.name
    clause = clause._replace(span=(name.start, name.end))
    node = parse_expression(clause.text) if clause.node else None
    if node is None or (text := nodes.renamed(clause.text, node, renamed)) == clause.text:
        return clause
    return clause._replace(text=text, node=parse_expression(text))
