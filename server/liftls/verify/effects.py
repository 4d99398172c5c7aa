"""What a call of a function may change, as far as the text of the job's functions shows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from liftls.data.jobs import Class, Constant, Function, Job, Library
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.verify.interpreter.facilities import SILENT_FUNCTIONS
from liftls.verify.interpreter.library import is_modelled
from liftls.verify.linking.changes import MUTATING_METHODS, makes_container
from liftls.verify.linking.fields import CONSTRUCTORS, mangled
from liftls.verify.linking.writes import targets_of

_BUILT_IN_METHODS = {name for kind in (str, bytes, int, float, list, dict, set) for name in dir(kind)}
_BUILT_IN_METHODS |= {"match", "fullmatch", "search", "findall", "group", "groups", "sub", "popleft"}
_MUTATING_FUNCTIONS = ("heapq.heap", "bisect.insort", "builtins.next")
_HARMLESS = ("typing.cast", "builtins.super", "builtins.getattr", "builtins.hasattr", *SILENT_FUNCTIONS)


class Effects(NamedTuple):
    """The `fields` that may be assigned, whether `containers` may change, and whether anything else may."""

    fields: frozenset[str] = frozenset()
    containers: bool = False
    anything: bool = False


def effects_of(job: Job, function: Function) -> Effects:
    """Those of a function, of its overrides and of all that they may call."""
    found = [_own_effects(job, callee)[0] for callee in called_by(job, function)]
    return Effects(
        frozenset().union(*(own.fields for own in found)),
        any(own.containers for own in found),
        any(own.anything for own in found),
    )


def called_by(job: Job, function: Function) -> list[Function]:
    """A function, its overrides, and all that they may call."""
    if ("called", function) not in job.memo:
        # Operators may call any special method that only reads. Those that write are reached by a store.
        others = (*CONSTRUCTORS, "__setitem__", "__delitem__", "__setattr__")
        implicit = [f for f in job.functions.values() if f.name.endswith("__") and f.name not in others]
        reached = [function, *(_named(job, function.name) if function.owner else ()), *implicit]
        for current in reached:
            reached += [f for f in dict.fromkeys(_own_effects(job, current)[1]) if f not in reached]
        job.memo["called", function] = reached
    functions: list[Function] = job.memo["called", function]
    return functions


def _named(job: Job, *names: str) -> list[Function]:
    return [function for function in job.functions.values() if function.owner and function.name in names]


def _own_effects(job: Job, function: Function) -> tuple[Effects, list[Function]]:
    if ("own effects", function) not in job.memo:
        job.memo["own effects", function] = _Scan(job, function).result()
    found: tuple[Effects, list[Function]] = job.memo["own effects", function]
    return found


class _Scan:
    def __init__(self, job: Job, function: Function) -> None:
        self._job, self._function = job, function
        self._parts = [node for statement in function.node.body for node in nodes.walk(statement)]
        self._fields, self._callees = set[str](), list[Function]()
        self._containers, self._anything = False, bool(function.obstacle or function.nonlocals)
        cls = job.classes.get(function.owner) if function.owner else None
        shapes = [param.inferred if param.is_guessed else param.shape for param in function.parameters]
        shapes += [field.shape for field in (cls.fields.values() if cls else ())]
        self._has_unknowns = bool(cls and cls.is_open) or any(shape.kind == "opaque" for shape in shapes)
        self._new = self._new_containers()
        if function.binding == "cached":
            self._fields.add(function.name)
        assigned = (nodes.dotted(target) for node in self._parts for target in targets_of(node))
        self._is_building = function.name in CONSTRUCTORS and function.receiver not in assigned

    def result(self) -> tuple[Effects, list[Function]]:
        for node in self._parts:
            for target in targets_of(node):
                self._store(target, node)
            if type(node) is nodes.Call:
                self._call(node)
            elif type(node) is nodes.Attribute:
                self._callees += _named(self._job, node.name)
            self._callees += self._meant(node)
        # A method that nothing in the project implements may do anything.
        self._anything |= self._function.is_abstract and all(
            f.is_abstract for f in _named(self._job, self._function.name)
        )
        return Effects(frozenset(self._fields), self._containers, self._anything), self._callees

    def _new_containers(self) -> set[str]:
        """The variables that only ever hold a value that the function has just made."""
        fresh, other = set[str](), {param.name for param in self._function.node.params}
        for node in self._parts:
            value = getattr(node, "value", None)
            if isinstance(node, nodes.Pattern) and node.name:
                other.add(node.name)
            is_new = makes_container(value) or isinstance(value, nodes.Str)
            for target in targets_of(node) if type(node) is not nodes.AugAssign else ():
                if type(target) is nodes.Name:
                    (fresh if is_new and target in getattr(node, "targets", ()) else other).add(target.id)
        scalars = {
            p.name
            for p in self._function.parameters
            if p.shape.kind in ("int", "float", "str") and not p.is_guessed
        }
        rebound = {
            nodes.dotted(t)
            for node in self._parts
            if type(node) is not nodes.AugAssign
            for t in targets_of(node)
        }
        return (fresh - other) | (scalars - rebound)

    def _store(self, target: nodes.Node, statement: nodes.Node) -> None:
        function = self._function
        if isinstance(target, nodes.Attribute):
            if not (self._is_building and nodes.dotted(target.value) == function.receiver):
                self._fields.add(mangled(target.name, function.owner.name if function.owner else ""))
            self._callees += _named(self._job, "__setattr__")
        elif isinstance(target, nodes.Subscript):
            self._change(target.value)
            self._callees += _named(self._job, "__setitem__", "__delitem__")
        if type(statement) is nodes.AugAssign and not self._is_arithmetic(statement):
            self._change(statement.target)

    def _is_arithmetic(self, update: nodes.AugAssign) -> bool:
        """Whether an update is of a number or a text, which makes a new value."""
        name = getattr(update.target, "name", "")
        fields = [cls.fields[name].shape for cls in self._job.classes.values() if name in cls.fields]
        is_scalar = bool(fields) and all(shape.kind in ("int", "float", "str") for shape in fields)
        return is_scalar or (isinstance(update.value, nodes.Constant) and update.op in "+-")

    def _change(self, holder: nodes.Expr) -> None:
        if nodes.dotted(holder) not in self._new:
            self._containers = True
            self._anything |= self._has_unknowns

    def _meant(self, node: nodes.Node) -> Iterator[Function]:
        meaning = self._meaning(node)
        if isinstance(meaning, Key) and meaning in self._job.functions:
            yield self._job.functions[meaning]
        elif isinstance(meaning, Key):
            cls: Class = self._job.classes[meaning]
            yield from (f for f in _named(self._job, *CONSTRUCTORS) if f.owner in cls.ancestors)

    def _meaning(self, node: nodes.Node) -> object:
        name = nodes.dotted(node) or ""
        is_local = name.partition(".")[0] in self._function.variables
        return None if is_local else self._job.meanings.get((self._function.key.path, name))

    def _call(self, call: nodes.Call) -> None:
        meaning = self._meaning(call.func)
        if isinstance(meaning, Library):
            self._containers |= meaning.name.startswith(_MUTATING_FUNCTIONS)
            is_harmless = is_modelled(meaning.name) or meaning.name in _HARMLESS
            self._anything |= not is_harmless and not all(
                isinstance(a.value, nodes.Str | nodes.Constant) for a in call.args
            )
        elif isinstance(meaning, Constant) or (
            call.name in CONSTRUCTORS and self._function.name != call.name
        ):
            self._anything = True
        elif meaning is None and isinstance(call.func, nodes.Attribute):
            is_own = bool(_named(self._job, call.name))
            if call.name in MUTATING_METHODS:
                self._change(call.func.value)
            is_self = is_own and nodes.dotted(call.func.value) == self._function.receiver
            self._anything |= not is_self and (
                self._has_unknowns or not (is_own or call.name in _BUILT_IN_METHODS)
            )
        elif meaning is None:
            self._anything |= not any(inner.name == call.name for inner in self._function.nested.values())
