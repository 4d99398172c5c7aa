"""The fields of a class's instances, from its annotations and from what its methods assign."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.data.jobs import NONE, OPAQUE, Field, Library, Shape
from liftls.db.queries import Database
from liftls.semantic import fields as records
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types.evaluation import type_of
from liftls.verify.interpreter.facilities import MAKERS
from liftls.verify.linking.changes import is_stored, makes_container
from liftls.verify.linking.linker import library_in_header, meaning_of
from liftls.verify.linking.writes import targets_of
from liftls.verify.shapes.declared import constrained, members_of, shape_of, shape_of_type, union
from liftls.verify.shapes.parameters import parameters_of

CONSTRUCTORS = ("__init__", "__post_init__", "__new__")


class _Write(NamedTuple):
    """`statement` assigns a field. `value` is None unless the field takes an expression whole."""

    ctx: FunctionContext
    statement: nodes.Node
    value: nodes.Expr | None

    @property
    def is_initial(self) -> bool:
        return self.ctx.key.name.rpartition(".")[2] in CONSTRUCTORS

    @property
    def always_runs(self) -> bool:
        return self.is_initial and self.value is not None and self.statement in self.ctx.scope.body


def mangled(name: str, owner: str) -> str:
    """What a private name means within a class: in `A`, `__x` is `_A__x`."""
    stem = owner.rpartition(".")[2].lstrip("_")
    return f"_{stem}{name}" if stem and name.startswith("__") and not name.endswith("__") else name


def fields_of(
    db: Database, ancestors: Sequence[Key], methods: Sequence[FunctionContext], is_record: bool
) -> dict[str, Field]:
    """`ancestors` are the project's classes in the MRO, and `methods` are all of theirs."""
    writes: dict[str, list[_Write]] = defaultdict(list)
    for ctx in methods:
        for name, write in _writes(ctx):
            writes[mangled(name, ctx.definition.owner or "")].append(write)
    in_body: dict[str, _Write] = {}
    for cls in reversed(ancestors):
        for name, body, statement in records.assignments(db, Ref(cls.name, cls.path)):
            if not _is_qualified(statement, "ClassVar"):
                in_body[mangled(name, cls.name)] = _Write(
                    FunctionContext(db, body.key), statement, statement.value
                )
    is_dynamic = any(map(_sets_any_field, methods))
    found = {}
    for name in dict.fromkeys([*in_body, *writes]):
        own, declared = writes.get(name, []), in_body.get(name)
        is_outside = is_dynamic or is_stored(db, ancestors[0].path, name)
        is_declared = declared is not None and getattr(declared.statement, "annotation", None) is not None
        is_field = is_record and is_declared
        if not (own or is_field or (declared and (declared.value is None or is_outside))):
            continue
        every = [*([declared] if declared else []), *own]
        annotated = next((write for write in every if _has_type(write)), None)
        is_set = is_field or bool(declared and declared.value) or any(write.always_runs for write in own)
        is_set &= all(ctx.function.name.id != "__setattr__" for ctx in methods)
        is_set &= not any(type(write.statement) is nodes.Delete for write in own)
        shape = _special(every) or (_declared(annotated, every) if annotated else _inferred(every))
        found[name] = Field(
            _with_factory(shape, every),
            is_inferred=not ((annotated or shape.kind == "literal") and is_set),
            is_fixed=not is_outside and all(write.is_initial for write in own),
            is_owned=bool(own) and not (is_field or is_outside) and all(map(_is_fresh, every)),
            parameter=_parameter_of(own),
            is_shared=is_outside,
        )
    return found


def _writes(ctx: FunctionContext) -> Iterator[tuple[str, _Write]]:
    receiver = ctx.receiver and ctx.receiver.name
    scopes = [ctx.scope]
    for scope in scopes:
        scopes += scope.nested
        for node in scope.nodes if receiver and receiver != "cls" else ():
            for target in targets_of(node):
                if type(target) is nodes.Attribute and nodes.dotted(target.value) == receiver:
                    yield (
                        target.name,
                        _Write(ctx, node, _value_of(target, node) if scope is ctx.scope else None),
                    )


def _value_of(target: nodes.Node, statement: nodes.Node) -> nodes.Expr | None:
    """The expression that a target takes whole, also in `a, b = 1, 2`."""
    if not isinstance(statement, nodes.Assign | nodes.AugAssign):
        return None
    value = statement.value
    for written in getattr(statement, "targets", [target]):
        if written is target:
            return value
        if isinstance(written, nodes.Display) and isinstance(value, nodes.Display) and value.kind != "set":
            is_flat = not any(isinstance(item, nodes.Starred) for item in (*written.items, *value.items))
            if is_flat and target in written.items and len(written.items) == len(value.items):
                return value.items[written.items.index(target)]
    return None


def _maker(write: _Write) -> str:
    """The library's function whose result a field is given, or `""`."""
    meaning = isinstance(write.value, nodes.Call) and meaning_of(
        write.ctx.db, (write.ctx.key.path, nodes.dotted(write.value.func) or "")
    )
    return meaning.name if isinstance(meaning, Library) else ""


def _special(writes: Sequence[_Write]) -> Shape | None:
    """The shape of a logger, a lock, or a container that does not act as its type says."""
    given = [
        write
        for write in writes
        if write.value or type(write.statement) is not nodes.Assign or write.statement.value
    ]
    makers = {_maker(write) for write in given}
    if len(facilities := {MAKERS.get(name) for name in makers}) == 1 and None not in facilities:
        return Shape("literal", (), facilities.pop())
    queues = [write.value for write in given if _maker(write) == "collections.deque"]
    is_bounded = any(isinstance(call, nodes.Call) and call.argument(1, "maxlen") for call in queues)
    return OPAQUE if is_bounded or "collections.Counter" in makers else None


def _with_factory(shape: Shape, writes: Sequence[_Write]) -> Shape:
    """A dictionary's `value` names the built-in that makes its missing values."""
    calls = [write.value for write in writes if _maker(write) == "collections.defaultdict"]
    if not calls:
        return shape
    names = {nodes.dotted(call.argument(0)) for call in calls if isinstance(call, nodes.Call)}
    is_sure = len(calls) == sum(write.value is not None for write in writes) and shape.kind == "dict"
    return shape._replace(value="int") if is_sure and names == {"int"} else OPAQUE


def _sets_any_field(ctx: FunctionContext) -> bool:
    """Whether a method may assign fields by computed names."""
    return any(
        (type(node) is nodes.Attribute and node.name == "__dict__")
        or (type(node) is nodes.Attribute and node.name == "__init__" and nodes.dotted(node.value) == "self")
        or (
            type(node) is nodes.Call
            and node.name in ("setattr", "delattr", "vars", "__setattr__")
            and not any(type(arg.value) is nodes.Str and arg.value.value for arg in node.args[:2])
        )
        for node in ctx.scope.nodes
    )


def _is_qualified(statement: nodes.Node, qualifier: str) -> bool:
    annotation = getattr(statement, "annotation", None)
    head = annotation.value if isinstance(annotation, nodes.Subscript) else annotation
    return (nodes.dotted(head) or "").rpartition(".")[2] == qualifier


def _has_type(write: _Write) -> bool:
    annotation = getattr(write.statement, "annotation", None)
    is_bare_final = _is_qualified(write.statement, "Final") and not isinstance(annotation, nodes.Subscript)
    return annotation is not None and not is_bare_final


def _declared(write: _Write, every: Sequence[_Write]) -> Shape:
    assert isinstance(write.statement, nodes.Assign)
    shape, value = shape_of(write.ctx, write.statement.annotation), write.value
    if isinstance(value, nodes.Call) and library_in_header(write.ctx, value).endswith(".Field"):
        shape = constrained(write.ctx, shape, value)
    # Code often assigns `None` where the annotation leaves it out.
    return union([shape, NONE]) if any(nodes.is_none(other.value) for other in every) else shape


def _inferred(writes: Sequence[_Write]) -> Shape:
    shapes = [shape for write in writes if (shape := _assigned(write))]
    # As for a type checker, the first value declares the type, and one that is not known is taken to fit.
    first = next((_assigned(write) for write in writes if write.is_initial), None)
    if first and first.kind not in ("opaque", "none"):
        shapes = [shape for shape in shapes if shape.kind != "opaque"]
    members = [member for shape in shapes for member in members_of(shape)]
    kinds = {member.kind for member in members}
    # An `int` covers a `bool`, a `float` an `int`, and a container of known items an empty one.
    covered = {"bool"} if kinds & {"int", "float"} else set()
    covered |= {"int"} if "float" in kinds else set()
    shape = union(member for member in members if member.kind not in covered)
    return OPAQUE if shape == NONE else shape


def _assigned(write: _Write) -> Shape | None:
    ctx, value = write.ctx, write.value
    is_update = type(write.statement) is nodes.AugAssign
    if value is None:
        return OPAQUE
    shape = shape_of_type(ctx, type_of(ctx.db, ctx.key, value))
    if isinstance(value, nodes.Name) and len(ctx.scope.bindings.get(value.id, ())) == 1:
        for parameter in parameters_of(ctx, True) if isinstance(ctx.scope.node, nodes.FunctionDef) else ():
            if parameter.name == value.id:
                shape = parameter.inferred if parameter.is_guessed else parameter.shape
    if is_update:  # It keeps the kind of value, except that it may turn an integer into a float.
        is_fraction = shape.kind == "float" or getattr(write.statement, "op", "") == "/"
        return Shape("float") if is_fraction else Shape("int") if shape.kind == "int" else None
    if isinstance(value, nodes.Display | nodes.Dict) and shape.kind in ("list", "set", "dict"):
        # Methods may add items of other types.
        return Shape(shape.kind, (OPAQUE,) * len(shape.parts))
    return shape


def _is_fresh(write: _Write) -> bool:
    """Whether a write gives the field a new container, or keeps the one that it has."""
    value, statement = write.value, write.statement
    if type(statement) is nodes.AugAssign or (type(statement) is nodes.Assign and statement.value is None):
        return True
    is_shared = len(getattr(statement, "targets", ())) > 1 or not write.ctx.receiver
    return makes_container(value) and not is_shared


def _parameter_of(writes: Sequence[_Write]) -> str | None:
    """The constructor's parameter that a field takes as it is, in a statement that always runs."""
    match [write for write in writes if write.is_initial]:
        case [_Write(ctx, nodes.Assign() as statement, nodes.Name(id=name))] if statement in ctx.scope.body:
            bindings = ctx.scope.bindings.get(name, [])
            return name if len(bindings) == 1 and bindings[0].node in ctx.params else None
    return None
