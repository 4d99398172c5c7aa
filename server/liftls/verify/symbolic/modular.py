"""Stand in for a call by the callee's contract: show its preconditions, and assume its postconditions."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from functools import partial

from liftls.data.jobs import NONE, Class, Condition, ErrorClass, Function, Shape
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT, only_raises
from liftls.verify.effects import called_by, effects_of
from liftls.verify.interpreter.facilities import Facility
from liftls.verify.interpreter.machine import Frame, Raised, Unsupported, Value, Violation
from liftls.verify.interpreter.members import instances_of, is_factory
from liftls.verify.linking.linker import error_class
from liftls.verify.smt.terms import TRUE
from liftls.verify.symbolic.kinds import made_by
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.sharing import EVERY_FIELD
from liftls.verify.symbolic.values import Int, Opaque, Real, Ref, Seq, as_real, lifted, sample

_KINDS = {"mapping": ("dict",), "sequence": ("list", "tuple", "sequence"), "record": ("tuple",)}


def call_by_contract(
    path: Path, function: Function, given: Mapping[str, Value], promises: tuple[Condition, ...], result: Shape
) -> Value:
    """`promises` are the postconditions to assume, and `result` the shape of what it returns."""
    heap, machine, name = path.heap, path.heap.machine, f"`{function.key.name}`"
    is_root = function is machine.job.function
    for param in function.parameters if promises else ():
        shape = param.inferred if param.is_guessed else param.shape
        if not fits(path, given[param.name], shape, is_strict=is_root):
            raise Unsupported(f"a call of {name} whose `{param.name}` may not fit its annotation")
    machine.running.append(function)
    try:
        invariants = [clause for clause in function.postconditions if clause.is_invariant]
        for clause in (*invariants, *function.preconditions):
            if not machine.is_true(clause, function, given):
                raise Violation(
                    function.key.name, clause, "invariant" if clause.is_invariant else "precondition"
                )
        if promises:
            _check_objects(path, function, given)
        _run_guards(path, function, given)
        old = machine.on_entry(function, given)
        _change(path, function, given)
        for kind in _raised_later(path, function):
            if path.branch(path.fresh("Bool")):
                raised = Raised(kind, f"{name} says that it raises it")
                raised.is_inexact = True
                raise raised
        value = heap.from_outside(_or_none(function, result), f"the result of {name}", False, not is_root)
        for clause in promises:
            path.suppose(partial(machine.is_true, clause, function, {**given, **old, RESULT: value}))
        return value
    finally:
        machine.running.pop()


def _check_objects(path: Path, function: Function, given: Mapping[str, Value]) -> None:
    """A contract is proved only for valid objects, so those that changed and that it may reach must be."""
    heap, job = path.heap, path.heap.machine.job
    heap.check_types([EVERY_FIELD])
    shapes = [param.inferred if param.is_guessed else param.shape for param in function.parameters]
    owner = job.classes.get(function.owner) if function.owner and function.receiver else None
    shapes += [field.shape for field in (owner.fields.values() if owner else ())]
    reached: list[Class] = []
    for shape in shapes:
        for key in (part.value for part in shape.walk() if part.kind == "object"):
            new = [cls for cls in instances_of(job, key) if cls not in reached]
            reached += new
            shapes += [
                inner for cls in new for inner in (cls.payload, *(f.shape for f in cls.fields.values()))
            ]
    receiver = given.get(function.receiver or "")
    for ref in heap.changed_objects():
        is_receiver = isinstance(receiver, Ref) and receiver.address.text == ref.address.text
        for cls in (cls for cls in ref.classes if cls in reached or is_receiver):
            clauses = (*cls.established, *(cls.invariants if cls in reached else ()))
            for clause in clauses if clauses and path.branch(heap.has_class(ref, [cls])) else ():
                if not heap.machine.is_true_of(clause, ref):
                    raise Unsupported(f"a call of `{function.key.name}` while `{clause.text}` may be false")


def _or_none(function: Function, result: Shape) -> Shape:
    returns = (node for node in nodes.walk(function.node) if type(node) is nodes.Return and node.value)
    return NONE if result.kind == "opaque" and not (function.is_abstract or any(returns)) else result


def _run_guards(path: Path, function: Function, given: Mapping[str, Value]) -> None:
    machine, left = path.heap.machine, dict(function.guards)
    frame = Frame(
        function.key.path, dict(given), function, owner=function.owner.name if function.owner else ""
    )
    for statement in function.node.body:
        if getattr(statement, "test", None) in left and only_raises(statement):
            list(machine.block([statement], frame))
            left = {test: text for test, text in left.items() if not nodes.contains(statement, test)}
    if any(machine.holds(test, frame) for test in left):
        raise Unsupported(f"a guard of `{function.key.name}` that may refuse the call")


def _change(path: Path, function: Function, given: Mapping[str, Value]) -> None:
    heap, effects = path.heap, effects_of(path.heap.machine.job, function)
    heap.expose(given.values())
    if effects.anything:
        heap.objects.forget_all(f"`{function.key.name}`")
        return
    for name in sorted(effects.fields):
        heap.forget_field(name)
    if effects.containers:
        heap.forget_containers(f"`{function.key.name}`", False)


def _raised_later(path: Path, function: Function) -> list[ErrorClass]:
    """The documented exceptions, unless nothing past the guards can raise."""
    rest = [s for s in function.node.body if getattr(s, "test", None) not in function.guards]
    risky = nodes.Raise | nodes.Call | nodes.Subscript | nodes.Assert
    parts = [node for statement in rest for node in nodes.walk(statement)]
    is_alone = len(called_by(path.heap.machine.job, function)) == 1
    if (
        function.guards
        and is_alone
        and not any(isinstance(n, risky) or getattr(n, "op", "") in ("/", "//", "%") for n in parts)
    ):
        return []
    job, found = path.heap.machine.job, []
    known = [m for m in job.meanings.values() if isinstance(m, ErrorClass)] + [
        c.error for c in job.classes.values() if c.error
    ]
    for name in sorted(function.declared):
        built_in = getattr(builtins, name, None)
        own = next((kind for kind in known if kind.names[0].rpartition(":")[2] == name), None)
        if not own and not (isinstance(built_in, type) and issubclass(built_in, BaseException)):
            raise Unsupported(f"the exception `{name}` of `{function.key.name}`")
        found.append(own or error_class(built_in))  # type: ignore[arg-type]
    return found


def fits(path: Path, value: Value, shape: Shape, is_strict: bool) -> bool:
    """Whether a value is sure to be of a shape. Unless `is_strict`, unknown and huge ones pass."""
    job, kind, item = path.heap.machine.job, shape.kind, lifted(value)
    if kind in ("opaque", "iterable", "iterator") or (isinstance(item, Opaque) and not is_strict):
        return True
    if kind == "union":
        return any(fits(path, value, part, is_strict) for part in shape.parts)
    if kind == "refined":
        return fits(path, value, shape.parts[0], is_strict) and path.heap.machine.meets_constraints(
            value, shape
        )
    if kind == "object":
        cls = job.classes.get(shape.value)
        if cls and is_factory(job, cls):
            return not is_strict and fits(path, value, made_by(job, cls), False)
        if isinstance(item, Opaque):
            return not instances_of(job, shape.value)
        return isinstance(item, Ref) and all(shape.value in other.ancestors for other in item.classes)
    if kind in ("none", "literal"):
        return isinstance(value, int | str | Facility | None) and value == shape.value
    if isinstance(item, Int | Real):
        is_float = kind == "float" and (as_real(item).fits or not is_strict)
        return is_float or (
            isinstance(item, Int) and (kind == "int" or (kind == "bool" and item.is_bool is TRUE))
        )
    if not (isinstance(item, Seq) and item.kind in _KINDS.get(kind, (kind,))):
        return False
    if kind == "record":
        pairs = zip(item.known or (), shape.parts, strict=False)
        return len(item.known or ()) == len(shape.parts) and all(
            fits(path, *pair, is_strict) for pair in pairs
        )
    part = Shape("record", shape.parts) if len(shape.parts) == 2 else shape.parts[0] if shape.parts else None
    items = [sample(item)] if item.known is None else item.known
    return part is None or all(fits(path, element, part, is_strict) for element in items)
