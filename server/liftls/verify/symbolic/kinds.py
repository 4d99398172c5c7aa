"""What shapes say about symbolic values: which they admit, and which containers may be one."""

from __future__ import annotations

from liftls.data.jobs import Class, Function, Job, Shape
from liftls.syntax import nodes
from liftls.verify.interpreter.machine import Value
from liftls.verify.interpreter.members import instances_of, is_factory, look_up
from liftls.verify.symbolic.values import Ref, lifted

BOXED = {
    "list": "list",
    "sequence": "list",
    "deque": "deque",
    "dict": "dict",
    "mapping": "dict",
    "set": "set",
}


def made_by(job: Job, cls: Class) -> Shape:
    """The shape of what a `__new__` gives that returns its argument, or a tuple of its arguments."""
    maker = look_up(job, cls, "__new__")
    assert isinstance(maker, Function)
    *before, last = maker.node.body
    value = last.value if isinstance(last, nodes.Return) else None
    value = value.args[-1].value if isinstance(value, nodes.Call) and value.name == "cast" else value
    names, shapes = [param.name for param in maker.parameters], [param.shape for param in maker.parameters]
    is_plain = all(
        (isinstance(s, nodes.ExprStmt) and isinstance(s.value, nodes.Str))
        or getattr(s, "test", None) in maker.guards
        for s in before
    )
    if not (value and is_plain) or any(param.is_guessed for param in maker.parameters):
        return Shape("opaque")
    if [nodes.dotted(value)] == names:
        return shapes[0]
    is_tuple = isinstance(value, nodes.Display) and value.kind == "tuple" and len(names) > 1
    return (
        Shape("record", tuple(shapes))
        if is_tuple and list(map(nodes.dotted, nodes.items_of(value))) == names
        else Shape("opaque")
    )


def options(job: Job, shape: Shape) -> list[Shape]:
    """The shapes that a value of one may have, past unions, constraints and checked aliases."""
    if shape.kind in ("union", "refined"):
        return [option for part in shape.parts for option in options(job, part)]
    cls = job.classes.get(shape.value) if shape.kind == "object" else None
    return [made_by(job, cls)] if cls and is_factory(job, cls) else [shape]


def may_be(job: Job, value: Value, shape: Shape) -> bool:
    """Whether `unknown` may have made a value for a member of a union."""
    kind = getattr(value := lifted(value), "kind", "")
    for option in options(job, shape):
        if option.kind == "object" and isinstance(value, Ref):
            return value.classes == instances_of(job, option.value)
        if (
            (option.kind == "none") == (value is None)
            and not isinstance(value, Ref)
            and option.kind != "object"
        ):
            return (
                bool(kind) == (option.kind not in ("int", "bool", "float", "none"))
                or option.kind == "literal"
            )
    return False


def may_overlap(a: Shape, b: Shape) -> bool:
    """Whether one container can have both shapes in a program that keeps to its annotations."""
    if a.kind not in BOXED or BOXED[a.kind] != BOXED.get(b.kind):
        return False
    is_loose = {"sequence", "mapping"} & {a.kind, b.kind} and all(
        x.kind == y.kind
        or {x.kind, y.kind} <= {"int", "bool", "float"}
        or {x.kind, y.kind} & {"union", "refined", "object", "sequence"}
        for x, y in zip(a.parts, b.parts, strict=False)
    )
    is_vague = not (a.parts and b.parts) or any(
        part.kind == "opaque" for side in (a, b) for part in side.walk()
    )
    return a.parts == b.parts or bool(is_loose) or is_vague


def described(shape: Shape) -> str:
    """A shape as an annotation."""
    parts = [described(part) for part in shape.parts]
    if shape.kind in ("union", "refined"):
        return " | ".join(parts)
    if shape.kind in ("object", "literal"):
        return shape.value.name if shape.kind == "object" else repr(shape.value)
    name = {"none": "None", "record": "tuple", "opaque": "Any"}.get(shape.kind, shape.kind)
    return f"{name}[{', '.join(parts)}]" if set(parts) - {"Any"} else name
