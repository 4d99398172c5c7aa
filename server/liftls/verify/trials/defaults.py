"""Widen the shapes of parameters to cover their defaults, which need not fit the annotations."""

from __future__ import annotations

from dataclasses import replace

from liftls.data.jobs import OPAQUE, Job, Parameter, Shape
from liftls.syntax import nodes
from liftls.verify.interpreter.concrete import Concrete
from liftls.verify.interpreter.instances import Instance, is_frozen
from liftls.verify.interpreter.interpreter import Interpreter
from liftls.verify.interpreter.machine import EXACT, Frame, Stop, Value
from liftls.verify.linking.changes import read_by
from liftls.verify.linking.writes import targets_of
from liftls.verify.shapes.declared import union

_TYPES = {"int": (int, bool), "bool": (bool,), "str": (str,), "bytes": (bytes,), "none": (type(None),)}
_CONTAINERS = {"list": (list,), "tuple": (tuple,), "set": (set,), "sequence": (list, tuple, str)}


def with_defaults(job: Job) -> Job:
    """The job with each shape widened to its default, or marked as guessed if that cannot be done."""
    defaults = {param.name: param.default for param in job.function.node.params}
    parameters = [
        _covering(job, parameter, default) if (default := defaults[parameter.name]) else parameter
        for parameter in job.parameters
    ]
    return replace(job, parameters=tuple(parameters))


def _covering(job: Job, parameter: Parameter, default: nodes.Expr) -> Parameter:
    if parameter.shape == OPAQUE and isinstance(default, nodes.Constant) and job.has_contracts:
        return parameter._replace(shape=Shape("literal", (), default.value), is_guessed=True)
    if parameter.is_guessed or parameter.shape.kind == "opaque":
        return parameter
    machine = Interpreter(job, Concrete())
    try:
        with machine.active():
            value = machine.value(default, Frame(job.key.path, {}))
    except (Stop, RecursionError):
        return parameter._replace(is_guessed=True)
    if _fits(value, parameter.shape) and (is_frozen(value) or _is_only_read(job, parameter.name, value)):
        return parameter
    if shape := _exactly(value):
        return parameter._replace(shape=union([parameter.shape, shape]))
    return parameter._replace(is_guessed=True)


def _fits(value: Value, shape: Shape) -> bool:
    kind, parts = shape.kind, shape.parts
    if kind == "union":
        return any(_fits(value, part) for part in parts)
    if kind == "refined":  # Nothing checks a default against the constraints.
        return False
    if kind == "object":
        return isinstance(value, Instance) and shape.value in value.cls.ancestors
    if kind == "literal":
        return type(value) is type(shape.value) and value == shape.value
    if kind == "float":
        return isinstance(value, float) or (isinstance(value, int) and abs(value) <= EXACT)
    if kind == "record":
        return type(value) is tuple and len(value) == len(parts) and all(map(_fits, value, parts))
    if kind in ("dict", "mapping"):
        return type(value) is dict and all(_fits(pair, Shape("record", parts)) for pair in value.items())
    if kind in _CONTAINERS:
        return type(value) in _CONTAINERS[kind] and all(_fits(item, parts[0]) for item in value)
    return (
        type(value) in _TYPES[kind]
        if kind in _TYPES
        else kind in ("opaque", "iterable", type(value).__name__)
    )


def _exactly(value: Value) -> Shape | None:
    if type(value) is tuple:
        parts = [shape for item in value if (shape := _exactly(item))]
        return Shape("record", tuple(parts)) if len(parts) == len(value) else None
    return Shape("literal", (), value) if isinstance(value, int | float | str | None) else None


def _is_only_read(job: Job, name: str, value: Value) -> bool:
    """Whether the body only reads a mutable default. Otherwise an earlier call may have changed it."""
    if not all(map(is_frozen, value.items() if type(value) is dict else value)):
        return False
    parts = [node for statement in job.function.node.body for node in nodes.walk(statement)]
    stored = {part for node in parts for target in targets_of(node) for part in nodes.walk(target)}
    called = {node.func for node in parts if isinstance(node, nodes.Call)}
    read = {part for node in parts if node not in stored for part in read_by(node, node in called)}
    return all(node in read for node in parts if nodes.dotted(node) == name)
