"""Match a value against the pattern of a `case`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from liftls.data.jobs import Class, Constant
from liftls.syntax import nodes
from liftls.verify.interpreter.machine import CallArguments, Frame, Raised, Unsupported, Value
from liftls.verify.interpreter.members import look_up

if TYPE_CHECKING:
    from liftls.verify.interpreter.statements import StatementInterpreter


def fits(machine: StatementInterpreter, pattern: nodes.Pattern, subject: Value, frame: Frame) -> bool:
    domain = machine.domain
    if pattern.kind == "value" and pattern.value:
        value = machine.value(pattern.value, frame)
        is_singleton = isinstance(pattern.value, nodes.Constant) and isinstance(value, bool | None)
        return domain.truth(domain.compare("is" if is_singleton else "==", subject, value))
    if pattern.kind == "or":
        return any(fits(machine, part, subject, frame) for part in pattern.parts)
    if pattern.kind in ("sequence", "mapping", "class"):
        match = {"sequence": _fits_sequence, "mapping": _fits_mapping, "class": _fits_class}[pattern.kind]
        return match(machine, pattern, subject, frame)
    is_fitting = all(fits(machine, part, subject, frame) for part in pattern.parts)
    if is_fitting and pattern.name:
        frame.variables[pattern.name] = subject
    return is_fitting


def _fits_sequence(
    machine: StatementInterpreter, pattern: nodes.Pattern, subject: Value, frame: Frame
) -> bool:
    domain, parts = machine.domain, pattern.parts
    if not domain.truth(domain.is_instance(subject, ["collections.abc.Sequence"])) or domain.truth(
        domain.is_instance(subject, ["builtins.str", "builtins.bytes"])
    ):
        return False
    star = next((n for n, part in enumerate(parts) if part.kind == "star"), None)
    size = domain.call("len", CallArguments([subject]))
    if not domain.truth(
        domain.compare("==" if star is None else ">=", size, len(parts) - (star is not None))
    ):
        return False
    items = domain.call("list", CallArguments([subject]))
    for n, part in enumerate(parts):
        rest = slice(n, n + 1 - len(parts) or None)
        place = n if star is None or n < star else rest if n == star else n - len(parts)
        if not fits(machine, part, domain.index(items, place), frame):
            return False
    return True


def _fits_mapping(
    machine: StatementInterpreter, pattern: nodes.Pattern, subject: Value, frame: Frame
) -> bool:
    domain = machine.domain
    if pattern.name:
        raise Unsupported("`**` in a pattern")
    if not domain.truth(domain.is_instance(subject, ["collections.abc.Mapping"])):
        return False
    for entry in pattern.parts:
        key = entry.value and machine.value(entry.value, frame)
        if not domain.truth(domain.compare("in", key, subject)):
            return False
        if not fits(machine, entry.parts[0], domain.index(subject, key), frame):
            return False
    return True


def _fits_class(machine: StatementInterpreter, pattern: nodes.Pattern, subject: Value, frame: Frame) -> bool:
    assert pattern.value
    domain, classes = machine.domain, machine.classes_in(pattern.value, frame)
    if not domain.truth(domain.is_instance(subject, classes)):
        return False
    for n, part in enumerate(pattern.parts):
        if part.kind != "keyword" and not isinstance(classes[0], Class) and len(pattern.parts) == 1:
            return fits(machine, part, subject, frame)
        name = part.name if part.kind == "keyword" else _positional(machine, classes[0], n)
        try:
            value = machine.attribute(subject, name or "", Frame(frame.path, {}))
        except Raised as raised:
            if "AttributeError" in raised.names:
                return False
            raise
        if not fits(machine, part.parts[0] if part.kind == "keyword" else part, value, frame):
            return False
    return True


def _positional(machine: StatementInterpreter, cls: Class | str, position: int) -> str:
    """The attribute that `__match_args__` has at a position."""
    names: list[object] = []
    if isinstance(cls, Class):
        given = look_up(machine.job, cls, "__match_args__")
        if isinstance(given, Constant):
            names = [getattr(item, "value", None) for item in nodes.items_of(given.value)]
        elif given is None:
            names = [
                item.name for item in cls.record if item.parameter and item.passing is nodes.Passing.EITHER
            ]
    if position >= len(names) or not isinstance(name := names[position], str):
        raise Unsupported("this class pattern")
    return name
