"""A class of the project in the form that the interpreter takes."""

from __future__ import annotations

import builtins
import collections.abc
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from liftls.data.jobs import OPAQUE, Class, Condition, Constant, ErrorClass, Field, RecordField, Shape
from liftls.db.queries import Database, Query
from liftls.semantic import classes, symbols
from liftls.semantic import fields as records
from liftls.semantic.access_paths import is_above
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import (
    CLASS_BODY,
    Symbol,
    all_named,
    definition,
    definitions,
    headings,
    keys_in,
    members,
)
from liftls.semantic.modules import locate
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.syntax.lowering.contracts import parse_expression
from liftls.verify.inherited import ancestors_of, invariants_of
from liftls.verify.linking.changes import constant_of, is_mutated, is_stored
from liftls.verify.linking.decorators import class_obstacle
from liftls.verify.linking.fields import CONSTRUCTORS, fields_of, mangled
from liftls.verify.linking.linker import error_class, library_in_header
from liftls.verify.linking.writes import writes
from liftls.verify.shapes.declared import ANYTHING, shape_of
from liftls.verify.stated import own_conditions

_BASES = {f"builtins.{name}": name for name in ("list", "dict", "set", "frozenset", "tuple", "str", "int")}
_BASES |= {"builtins.float": "float", "builtins.bytes": "bytes", "enum.IntEnum": "int", "enum.StrEnum": "str"}
_BASES |= {f"typing.{name}": name.lower() for name in ("List", "Dict", "Set", "Tuple", "FrozenSet")}
_ENUMS = ("enum.Enum", "enum.IntEnum", "enum.StrEnum")
# They add nothing that the interpreter does not know of.
INERT_BASES = (
    *(
        "builtins.object",
        "abc.ABC",
        "icontract.DBC",
        "pydantic.BaseModel",
        "pydantic.main.BaseModel",
        *_ENUMS,
    ),
    *(
        f"{home}.{name}"
        for home in ("typing", "typing_extensions")
        for name in ("Generic", "Protocol", "NamedTuple")
    ),
)
_IMMUTABLE = {
    "int",
    "bool",
    "float",
    "str",
    "bytes",
    "none",
    "literal",
    "union",
    "refined",
    "record",
    "tuple",
}
_MOST_SUBCLASSES = 24


@Query
def class_of(db: Database, key: Key) -> Class | None:
    """None if the key is not that of a class at the top of a module or within another."""
    here, ref = definitions(db, key), Ref(key.name, key.path)
    if not (here and isinstance(here.scope.node, nodes.ClassDef)) or here.enclosing:
        return None
    ancestors = ancestors_of(db, key)
    own = [ancestor for ancestor in ancestors if isinstance(ancestor, Key)]
    libraries = [ancestor for ancestor in ancestors if isinstance(ancestor, str)]
    methods = [ctx for ancestor in own for ctx in _methods(db, ancestor)]
    kind = _kind(db, own, libraries)
    record = () if kind in ("plain", "enum") else tuple(_record(db, ref))
    fields = fields_of(db, own, methods, bool(record)) if kind != "enum" else {}
    options = _options(db, own, kind)
    for item in record:
        if item.name in fields:
            is_fixed = fields[item.name].is_fixed
            fields[item.name] = fields[item.name]._replace(parameter=item.parameter, is_fixed=is_fixed)
    subclasses = [Key(sub.path or "", sub.name) for sub in classes.subclasses(db, ref)]
    errors = [error for name in libraries if (error := _builtin_error(name))]
    foreign = [name for name in libraries if name not in (*_BASES, *INERT_BASES) and not _builtin_error(name)]
    abstract = [kind for name in foreign if (kind := abstract_base(name))]
    foreign = [name for name in foreign if not abstract_base(name)]
    base = "tuple" if kind == "tuple" else next((_BASES[name] for name in libraries if name in _BASES), "")
    lacks = _lacks_attributes(
        db, own, methods, fields, [getattr(builtins, base or "object"), *errors, *abstract]
    )
    invariants = invariants_of(db, key)
    too_many = len(subclasses) > _MOST_SUBCLASSES
    patched = f"what is assigned to `{key.name}`" if key.name in writes(db, key.path).names else ""
    return Class(
        key=key,
        ancestors=tuple(f"builtins.{_BASES[a]}" if a in _BASES and a not in _ENUMS else a for a in ancestors),
        members=dict(_members(db, key)),
        fields=fields,
        kind=kind,
        record=record,
        options=options,
        base=base,
        payload=_payload(db, own, base, [fields[item.name].shape for item in record if item.name in fields]),
        invariants=invariants,
        established=tuple(_established(db, methods, fields)),
        subclasses=() if too_many else tuple(subclasses),
        has_more_subclasses=too_many,
        error=ErrorClass((*(f"{a.path}:{a.name}" for a in own), *_names_of(errors))) if errors else None,
        is_abstract=_is_abstract(methods, libraries) or (lacks and bool(subclasses) and not foreign),
        is_open=bool(foreign) or (lacks and kind != "enum"),
        checks_assignments=any(name == "deal.inv" for name, _ in _decorators(db, own)),
        obstacle=class_obstacle(db, key) or patched,
        slots=_slots(db, own, record),
        is_customised=_is_customised(db, own, methods, kind),
        module=locate(key.path).name,
        docstring=_docstring(db, key),
    )


def _docstring(db: Database, cls: Key) -> str:
    bodies = [definition(db, cls), *all_named(db, cls.path, f"{cls.name}.{CLASS_BODY}")]
    return next((body.scope.docstring.node.value or "" for body in bodies if body.scope.docstring), "")


def _slots(db: Database, own: Sequence[Key], record: Sequence[RecordField]) -> frozenset[str] | None:
    found = [member for key in own for name, member in _members(db, key) if name == "__slots__"]
    if not (
        found
        or any(getattr(node, "argument", lambda *_: None)(None, "slots") for _, node in _decorators(db, own))
    ):
        return None
    listed = (
        item for member in found if isinstance(member, Constant) for item in nodes.items_of(member.value)
    )
    names = [item.value for item in listed if isinstance(item, nodes.Str) and item.value]
    return frozenset(
        [*(mangled(name, key.name) for name in names for key in own), *(item.name for item in record)]
    )


def _is_customised(db: Database, own: Sequence[Key], methods: Sequence[FunctionContext], kind: str) -> bool:
    """Whether a model has validators or settings, or another class has `__del__`."""
    names = {name for key in own for name, _ in _members(db, key)}
    if kind != "model":
        return "__del__" in names
    headers = [FunctionContext(db, key).scope.node for key in own]
    decorators = [symbols.decorator_name(node) for ctx in methods for node in ctx.function.decorators]
    return (
        not names.isdisjoint(("model_config", "Config", "model_post_init"))
        or any(base.keyword for header in headers for base in getattr(header, "bases", ()))
        or any("validat" in name for name in decorators)
    )


def has_contracts(db: Database, key: Key) -> bool:
    """Whether a class, or that of one of its fields, has invariants or a constructor with preconditions."""
    cls = class_of(db, key)
    parts = [part for field in (cls.fields.values() if cls else ()) for part in field.shape.walk()]
    return any(_restricts(db, other) for other in (key, *(p.value for p in parts if p.kind == "object")))


@Query
def _restricts(db: Database, key: Key) -> bool:
    if not definitions(db, key):
        return False
    owners = [ancestor for ancestor in ancestors_of(db, key) if isinstance(ancestor, Key)]
    makers = (ctx for owner in owners for ctx in _methods(db, owner) if ctx.function.name.id in CONSTRUCTORS)
    return bool(invariants_of(db, key)) or any(own_conditions(ctx, "precondition") for ctx in makers)


def abstract_base(name: str) -> type | None:
    """The class of `collections.abc` that a dotted name means, if any."""
    home, _, last = name.rpartition(".")
    found = (
        getattr(collections.abc, last, None) if home in ("collections.abc", "collections", "typing") else None
    )
    return found if isinstance(found, type) else None


def _builtin_error(name: str) -> type[BaseException] | None:
    found = getattr(builtins, name.removeprefix("builtins."), None) if name.startswith("builtins.") else None
    return found if isinstance(found, type) and issubclass(found, BaseException) else None


def _names_of(errors: Sequence[type[BaseException]]) -> list[str]:
    return list(dict.fromkeys(name for kind in errors for name in error_class(kind).names))


def _methods(db: Database, cls: Key) -> Iterator[FunctionContext]:
    for key in keys_in(db, (cls.path, cls.name)):
        heading = headings(db, key)
        is_method = heading and heading.kind is ScopeKind.FUNCTION and not key.variant.startswith("overload")
        if is_method and definitions(db, key):
            yield FunctionContext(db, key)


def _decorators(db: Database, own: Sequence[Key]) -> Iterator[tuple[str, nodes.Expr]]:
    for ctx in (FunctionContext(db, key) for key in own):
        for node in ctx.scope.node.decorators if ctx.scope.node else ():
            yield library_in_header(ctx, node), node


def _kind(db: Database, own: Sequence[Key], libraries: Sequence[str]) -> Any:
    if any(name in _ENUMS for name in libraries):
        return "enum"
    kinds = (records.record_kind(db, Ref(key.name, key.path)) for key in own)
    return next((kind for kind in kinds if kind and kind != "attrs"), "plain")


def _options(db: Database, own: Sequence[Key], kind: str) -> frozenset[str]:
    """What its own decorators generate. Only `frozen` is inherited."""
    decorators = list(_decorators(db, own[:1]))
    found = {"total_ordering"} if any(name == "functools.total_ordering" for name, _ in decorators) else set()
    found |= {"frozen"} if kind == "tuple" else set()
    found |= _options(db, own[1:], kind) & {"frozen"} if own[1:] else set()
    if node := next((node for name, node in decorators if name == "dataclasses.dataclass"), None):
        given = {a.keyword: getattr(a.value, "value", None) for a in getattr(node, "args", ())}
        defaults = {"init": True, "repr": True, "eq": True, "order": False, "frozen": False}
        found |= {name for name, default in defaults.items() if given.get(name, default)}
        found |= {"hash"} if given.get("unsafe_hash") or {"eq", "frozen"} <= found else set()
    return frozenset(found)


def _record(db: Database, cls: Ref) -> Iterator[RecordField]:
    for item in records.fields(db, cls) or ():
        value, is_factory, is_compared = item.statement and item.statement.value, False, True
        if isinstance(value, nodes.Call) and value.name in ("field", "Field"):
            factory, compare = value.argument(None, "default_factory"), value.argument(None, "compare")
            is_factory, is_compared = factory is not None, getattr(compare, "value", True) is not False
            value = factory or value.argument(0 if value.name == "Field" else None, "default")
        default = Constant(item.owner.path or "", value) if value and item.has_default else None
        passing = nodes.Passing.KEYWORD_ONLY if item.is_keyword_only else nodes.Passing.EITHER
        yield RecordField(item.name, item.parameter, passing, default, is_factory, is_compared)


def _members(db: Database, cls: Key) -> Iterator[tuple[str, Key | Constant | None]]:
    bodies = [FunctionContext(db, cls).definition, *all_named(db, cls.path, f"{cls.name}.{CLASS_BODY}")]
    inside, constants = keys_in(db, (cls.path, cls.name)), dict[str, Constant]()
    names = [name for body in bodies for name in body.scope.bindings]
    names += [key.name.rpartition(".")[2] for key in inside]
    for name in filter(str.isidentifier, dict.fromkeys(names)):
        found = [
            m for m in members(db, Symbol(cls.path, cls.name, name)) if m.how in ("definition", "assignment")
        ]
        bindings = [(body, binding) for body in bodies for binding in body.scope.bindings.get(name, ())]
        bindings = [pair for pair in bindings if getattr(pair[1].node, "value", pair) is not None]
        defined = [
            m.key for m in found if m.how == "definition" and m.key.variant not in ("setter", "deleter")
        ]
        if len(defined) == 1 and all(m.how == "definition" for m in found):
            is_replaced = is_stored(db, cls.path, name, False) and not _is_property(db, defined[0])
            is_replaced |= any(
                inner.node and inner.node.name.id == name and inner.node not in body.scope.body
                for body in bodies
                for inner in body.scope.nested
            )
            yield mangled(name, cls.name), None if is_replaced else defined[0]
            if (setter := defined[0]._replace(variant="setter")) in inside:
                yield f"{mangled(name, cls.name)}#setter", setter
        elif len(bindings) == 1 and not defined and (value := bindings[0][1].value):
            is_certain = bindings[0][1].node in bindings[0][0].scope.body
            if is_certain and (method := _aliased(db, cls, bindings[0][0].key, value)):
                yield mangled(name, cls.name), None if is_stored(db, cls.path, name, False) else method
                continue
            siblings = {
                free.id: constants.get(free.id) for free in nodes.free_names(value) if free.id in names
            }
            if is_certain and None not in siblings.values():
                constants[name] = constant_of(db, cls.path, name, value)._replace(
                    siblings=(*siblings.items(),)
                )
            yield mangled(name, cls.name), constants.get(name)
        elif bindings or defined:
            yield mangled(name, cls.name), None


def _aliased(db: Database, cls: Key, body: Key, value: nodes.Expr) -> Key | None:
    """The earlier method that a value names, as in `__radd__ = __add__`."""
    found = members(db, Symbol(cls.path, cls.name, value.id)) if isinstance(value, nodes.Name) else ()
    is_method = len(found) == 1 and found[0].how == "definition"
    return found[0].key if is_method and is_above(db, found[0].key, definition(db, body)) else None


def _is_property(db: Database, key: Key) -> bool:
    heading = headings(db, key)
    return heading is not None and "property" in heading.decorators


def _lacks_attributes(
    db: Database,
    own: Sequence[Key],
    methods: Sequence[FunctionContext],
    fields: Mapping[str, Field],
    bases: Sequence[type],
) -> bool:
    """Whether its methods read an attribute that it does not have, as those of a mixin do."""
    return any(
        mangled(node.name, ctx.definition.owner or "") not in fields
        and not any(hasattr(base, node.name) for base in bases)
        and not any(
            members(db, Symbol(cls.path, cls.name, name))
            for cls in own
            for name in (node.name, "__getattr__")
        )
        for ctx in methods
        for node in ctx.scope.nodes
        if type(node) is nodes.Attribute
        and nodes.dotted(node.value) == "self"
        and node.name[:1] + node.name[-2:] != "___"
    )


def _is_abstract(methods: Sequence[FunctionContext], libraries: Sequence[str]) -> bool:
    """Whether it leaves a method to its subclasses."""
    nearest = {ctx.function.name.id: ctx for ctx in reversed(methods)}
    return any(name.endswith(".Protocol") for name in libraries) or any(
        symbols.has_decorator(ctx.definition, "abstractmethod")
        or (nodes.is_unimplemented(ctx.function.body[-1]) and ctx.scope.is_placeholder and name[0] != "_")
        for name, ctx in nearest.items()
    )


def _payload(db: Database, own: Sequence[Key], base: str, record: Sequence[Shape]) -> Shape:
    """The shape of the built-in value that an instance is, as in `class Names(list[str])`."""
    if base == "tuple" and record:
        return Shape("record", tuple(record))
    for ctx in (FunctionContext(db, key) for key in own):
        for written in getattr(ctx.scope.node, "bases", ()):
            if (shape := shape_of(ctx, written.value)).kind == base:
                return shape
    return (
        Shape(base, (ANYTHING,) * {"dict": 2, "list": 1, "set": 1, "tuple": 1}.get(base, 0))
        if base
        else OPAQUE
    )


def _established(
    db: Database, methods: Sequence[FunctionContext], fields: Mapping[str, Field]
) -> Iterator[Condition]:
    """The constructor's preconditions as conditions on `self`, where they cannot stop holding."""
    ctx = next((ctx for ctx in methods if ctx.function.name.id in ("__init__", "__post_init__")), None)
    if ctx is None:
        return
    lasting = {
        name: field.parameter
        for name, field in fields.items()
        if field.is_fixed
        and (
            all(part.kind in _IMMUTABLE for part in field.shape.walk())
            or not is_mutated(db, ctx.key.path, name)
        )
    }
    is_later = ctx.function.name.id == "__post_init__"
    renamed = {parameter: f"self.{name}" for name, parameter in lasting.items() if parameter and not is_later}
    stated = [pre.text for pre in own_conditions(ctx, "precondition") if pre.node]
    stated += [
        ctx.text(clause.test) if clause.form == "assert" else f"not ({ctx.text(clause.test)})"
        for clause in ctx.scope.clauses
        if clause.role == "precondition" and clause.test and clause.form in ("guard", "assert")
    ]
    assigned = {name.partition(".")[2] for name in ctx.scope.bindings} if is_later else set()
    for text in stated:
        if (node := parse_expression(text)) is None or "***" in text:
            continue
        used = {name.id for name in nodes.free_names(node)} & {param.name for param in ctx.scope.params}
        read = [part for part in nodes.walk(node) if type(part) is nodes.Attribute]
        if is_later:
            own = [part.name for part in read if nodes.dotted(part.value) == "self"]
            is_lasting = used == {"self"} and set(own) <= lasting.keys() - assigned
        else:
            is_lasting = used <= renamed.keys()
        # The fields of another object may change.
        holders = [fields[name].shape for name, param in lasting.items() if param in used or is_later]
        if is_lasting and not any(part.kind in ("object", "opaque") for s in holders for part in s.walk()):
            text = nodes.renamed(text, node, renamed)
            yield Condition(
                text, parse_expression(text), origin=Key(ctx.key.path, ctx.definition.owner or "")
            )
