"""The fields of a class's instances, from its annotations and from what its methods assign."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.data.jobs import NONE, OPAQUE, Field, Shape
from liftls.db.queries import Database
from liftls.semantic import fields as records
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types.evaluation import type_of
from liftls.verify.linking.changes import is_stored
from liftls.verify.linking.linker import library_in_header
from liftls.verify.linking.writes import targets_of
from liftls.verify.shapes.declared import constrained, members_of, shape_of, shape_of_type, union
from liftls.verify.shapes.parameters import parameters_of

CONSTRUCTORS = ("__init__", "__post_init__", "__new__")
_MAKERS = ("list", "dict", "set", "sorted", "deque", "defaultdict", "Counter", "copy", "deepcopy")


class _Write(NamedTuple):
    """`statement` assigns a field. `value` is None unless the field takes an expression whole."""

    ctx: FunctionContext
    statement: nodes.Node
    value: nodes.Expr | None

    @property
    def is_initial(self) -> bool:
        return self.ctx.key.name.rpartition(".")[2] in CONSTRUCTORS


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
        is_set = declared is not None or any(write.is_initial for write in own)
        found[name] = Field(
            _declared(annotated, every) if annotated else _inferred(every),
            is_inferred=not (annotated and is_set),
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
                    is_whole = scope is ctx.scope and (
                        target in getattr(node, "targets", ()) or type(node) is nodes.AugAssign
                    )
                    yield target.name, _Write(ctx, node, getattr(node, "value", None) if is_whole else None)


def _sets_any_field(ctx: FunctionContext) -> bool:
    """Whether a method may assign fields by computed names."""
    return any(
        (type(node) is nodes.Attribute and node.name == "__dict__")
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
    is_new = isinstance(value, nodes.Display | nodes.Dict | nodes.Comprehension | nodes.Constant) or (
        isinstance(value, nodes.Call) and value.name in _MAKERS
    )
    is_new |= isinstance(value, nodes.Subscript) and isinstance(value.index, nodes.Slice)
    is_shared = len(getattr(statement, "targets", ())) > 1 or not write.ctx.receiver
    return is_new and not is_shared


def _parameter_of(writes: Sequence[_Write]) -> str | None:
    """The constructor's parameter that a field takes as it is, in a statement that always runs."""
    match [write for write in writes if write.is_initial]:
        case [_Write(ctx, nodes.Assign() as statement, nodes.Name(id=name))] if statement in ctx.scope.body:
            bindings = ctx.scope.bindings.get(name, [])
            return name if len(bindings) == 1 and bindings[0].node in ctx.params else None
    return None
