"""Widen the shapes of parameters to cover their defaults, which need not fit the annotations."""

from __future__ import annotations

from dataclasses import replace

from liftls.data.jobs import Job, Parameter, Shape
from liftls.syntax import nodes
from liftls.verify.interpreter.concrete import Concrete, is_frozen
from liftls.verify.interpreter.machine import EXACT, Frame, Stop, Value
from liftls.verify.interpreter.statements import Interpreter
from liftls.verify.shapes import MEASURING, union

_TYPES = {"int": (int, bool), "bool": (bool,), "str": (str,), "none": (type(None),)}
_CONTAINERS = {"list": (list,), "tuple": (tuple,), "set": (set,), "sequence": (list, tuple, str)}
_READING_METHODS = ("get", "keys", "count", "index")


def with_defaults(job: Job) -> Job:
    """The job with each shape widened to its default, or marked as guessed if that cannot be done."""
    defaults = {param.name: param.default for param in job.function.node.params}
    parameters = [
        _covering(job, parameter, default) if (default := defaults[parameter.name]) else parameter
        for parameter in job.parameters
    ]
    return replace(job, parameters=tuple(parameters))


def _covering(job: Job, parameter: Parameter, default: nodes.Expr) -> Parameter:
    if parameter.is_guessed or parameter.shape.kind == "opaque":
        return parameter
    try:
        value = Interpreter(job, Concrete()).value(default, Frame(job.key.path, {}))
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
    if kind == "literal":
        return type(value) is type(shape.value) and value == shape.value
    if kind == "float":
        return isinstance(value, float) or (isinstance(value, int) and abs(value) <= EXACT)
    if kind == "record":
        return type(value) is tuple and len(value) == len(parts) and all(map(_fits, value, parts))
    if kind == "dict":
        return type(value) is dict and all(_fits(pair, Shape("record", parts)) for pair in value.items())
    if kind in _CONTAINERS:
        return type(value) in _CONTAINERS[kind] and all(_fits(item, parts[0]) for item in value)
    # No proof reads a value of the other kinds.
    return type(value) in _TYPES[kind] if kind in _TYPES else True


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
    stored = {part for node in parts for target in _targets(node) for part in nodes.walk(target)}
    read = {part for node in parts if node not in stored for part in _read_by(node)}
    return all(node in read for node in parts if nodes.dotted(node) == name)


def _targets(node: nodes.Node) -> tuple[nodes.Expr, ...]:
    if isinstance(node, nodes.AugAssign | nodes.For | nodes.Loop):
        return (node.target,)
    return node.targets if isinstance(node, nodes.Assign) else ()


def _read_by(node: nodes.Node) -> list[nodes.Node]:
    match node:
        case nodes.For() | nodes.Loop():
            return [node.iter]
        case nodes.If() | nodes.IfExp() | nodes.While() | nodes.Assert():
            return [node.test]
        case nodes.Compare() | nodes.UnaryOp() | nodes.BinOp() | nodes.Subscript():
            return nodes.children(node)
        case nodes.Call(func=nodes.Name(id=called)) if called in MEASURING:
            return [arg.value for arg in node.args[:1]]
        case nodes.Attribute() if node.name in _READING_METHODS:
            return [node.value]
    return []
