"""The fields of symbolic objects, and which containers may be one and the same.

A field is read from the latest assignment to an object that turns out to be this one, or else is a function
of the object's address. Code that is not followed starts a new *epoch*, with other functions.

Containers from outside the function are taken to be different until one changes. Then the path branches on
whether each other one is the same.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from liftls.data.hole import digest
from liftls.data.jobs import Class, Condition, Field, Function, Job, Library, Shape
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.verify.interpreter.interpreter import Interpreter, enum_names
from liftls.verify.interpreter.machine import ABSENT, Routine, Unreadable, Unsupported, Value
from liftls.verify.interpreter.members import ABSTRACT_BASES, instances_of, is_factory, look_up
from liftls.verify.smt.terms import FALSE, Term, any_of, term
from liftls.verify.symbolic import unknowns
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Box, Int, Opaque, Past, Ref, Seq, aged, lifted

if TYPE_CHECKING:
    from liftls.verify.symbolic.domain import Symbolic
    from liftls.verify.symbolic.objects import Objects

# The field that holds the built-in value which an object is, and the name that stands for all fields.
PAYLOAD, EVERY_FIELD = "<payload>", "*"
_BOXED = {
    "list": "list",
    "sequence": "list",
    "deque": "deque",
    "dict": "dict",
    "mapping": "dict",
    "set": "set",
}
_FIRST_MEMBER, _FIRST_NEW, _FIRST_QUANTIFIED = -10, -(10**6), -(10**9)
_MOST_MEMBERS = 1000
_DEEPEST_INVARIANT = 2
_ENTRY = Past((), {}, ())


class Write(NamedTuple):
    """An assignment of a field. Without a `ref`, it starts the epoch `value` for that field of all objects."""

    ref: Ref | None
    name: str
    value: Value

    @property
    def serial(self) -> int:
        return self.ref.serial if self.ref else -1


class Origin(NamedTuple):
    """Where a container that other code can reach comes from. One that the function made has no `shape`."""

    address: Term
    label: str
    shape: Shape | None = None
    epoch: int = 0
    # For the value of a field: the object, the field's name, and whether no other field can hold it.
    holder: Ref | None = None
    field: str = ""
    is_owned: bool = False


class Heap:
    objects: Objects
    machine: Interpreter

    def __init__(self, path: Path, job: Job, domain: Symbolic) -> None:
        self._path, self._job, self.domain = path, job, domain
        self.origins: dict[Box, Origin] = {}
        self._changed: list[Box] = []
        self._cache: dict[tuple[str, str, int], Box] = {}
        # Each reading of a field gives the same object.
        self._scalars: dict[tuple[str, str, int, Shape], Value] = {}
        # The fields on entry that were read, by the text of the address and by name.
        self.seen: dict[str, dict[str, Value]] = {}
        # The pairs of containers that this path takes to be the same.
        self.linked: list[tuple[Box, Box]] = []
        # Its items are replaced whenever a field or a shared container changes.
        self.clock = Box(path, Seq("list", term(0), lambda index: None))
        self._epochs, self._assuming = 0, 0
        # The shapes of the containers that were read for each of many objects at once.
        self._copied: set[Shape] = set()
        # The fields that were given a value which is not of their type.
        self.misfits: set[str] = set()
        # The functions that other code can call, and whether there are new objects that were not seen made.
        self._closures: list[Routine] = []
        self._has_strangers = False
        # The kinds of the containers within the results of code that is not followed.
        self._returned: set[str] = set()

    def number_of(self, cls: Class) -> int:
        return list(self._job.classes).index(cls.key)

    def has_class(self, ref: Ref, classes: Sequence[Class]) -> Term:
        if len(classes) in (0, len(ref.classes)):
            return term(bool(classes))
        return any_of(
            self._path.shared("class_of", "Int", ref.address).eq(self.number_of(cls)) for cls in classes
        )

    def member(self, cls: Class, name: str) -> Ref:
        position = list(enum_names(self._job, cls)).index(name)
        return self._tagged(Ref(term(_FIRST_MEMBER - self.number_of(cls) * _MOST_MEMBERS - position), (cls,)))

    def members(self, cls: Class) -> dict[str, Ref]:
        names = enum_names(self._job, cls)
        if len(names) > _MOST_MEMBERS:
            raise Unsupported("an enumeration this large")
        return {name: self.member(cls, name) for name in dict.fromkeys(names.values())}

    def _tagged(self, ref: Ref) -> Ref:
        tag = self._path.shared("class_of", "Int", ref.address)
        self._path.assume(any_of(tag.eq(self.number_of(cls)) for cls in ref.classes))
        return ref

    def allocate(self, cls: Class, payload: Value) -> Ref:
        path = self._path
        address = path.fresh("Int") if path.is_quantified else term(_FIRST_NEW - path.serial)
        if path.is_quantified:  # Each index has an object of its own, which is none of the others here.
            path.assume(
                address < _FIRST_QUANTIFIED, *(~address.eq(w.ref.address) for w in path.writes if w.ref)
            )
        ref = self._tagged(Ref(address, (cls,), serial=path.serial))
        path.serial += 1
        if payload is not ABSENT:
            self.write(ref, PAYLOAD, payload)
        return ref

    def some_object(self, shape: Shape, why: str) -> Value:
        path, job = self._path, self._job
        if shape.kind == "instances":
            classes = tuple(cls for key, cls in job.classes.items() if key in shape.value)
        elif (cls := job.classes.get(shape.value)) and is_factory(job, cls):
            return unknowns.unknown(path, made_by(job, cls), why)
        elif not (classes := instances_of(job, shape.value)):
            return Opaque(path.fresh("Int"), why)
        if (
            shape.kind == "object"
            and cls
            and cls not in classes
            and not any(a in ABSTRACT_BASES for a in cls.ancestors)
        ):
            path.grant("other", f"each `{cls.name}` is of a subclass")
        ref = Ref(path.fresh("Int"), classes)
        for cls in (cls for cls in classes if cls.kind == "enum"):
            is_member = any_of(ref.address.eq(member.address) for member in self.members(cls).values())
            path.assume(self.has_class(ref, [cls]).implies(is_member))
        return self._tagged(ref)

    def from_outside(self, shape: Shape, why: str, is_entry: bool, keeps_invariants: bool = True) -> Value:
        """An argument, or else the result of code that is not followed."""
        value = unknowns.unknown(self._path, shape, why)
        if not is_entry:
            self._has_strangers |= any(part.kind == "object" for part in shape.walk())
            inner = (
                part for outer in _options(self._job, shape) for item in outer.parts for part in item.walk()
            )
            self._returned |= {_BOXED[part.kind] for part in inner if part.kind in _BOXED}
        self.assume_valid(value, shape, is_entry, keeps_invariants)
        self._epochs += not is_entry
        return self._boxed(
            value, shape, Origin(self._path.fresh("Int"), why, None, 0 if is_entry else self._epochs)
        )

    def assume_valid(self, value: Value, shape: Shape, is_entry: bool, keeps_invariants: bool = True) -> None:
        """Assume the constraints of a value that `unknown` made, and the invariants of its objects."""
        path, job = self._path, self._job
        if not any(part.kind in ("refined", "object") for part in shape.walk()):
            return
        cls = job.classes.get(shape.value) if shape.kind == "object" else None
        if shape.kind == "union":
            if len(fitting := [part for part in shape.parts if _may_be(job, value, part)]) == 1:
                self.assume_valid(value, fitting[0], is_entry)
        elif shape.kind == "refined":
            path.suppose(lambda: self.machine.meets_constraints(value, shape))
            self.assume_valid(value, shape.parts[0], is_entry)
        elif cls and is_factory(job, cls):
            self.assume_valid(value, made_by(job, cls), is_entry)
            self._assume_made(value, cls)
        elif isinstance(value, Ref):
            self._assume_invariants(value, is_entry, keeps_invariants)
        elif isinstance(value, Seq) and shape.kind == "record":
            for item, part in zip(value.known or (), shape.parts, strict=True):
                self.assume_valid(item, part, is_entry)
        elif isinstance(value, Seq):
            part = Shape("record", shape.parts) if len(shape.parts) == 2 else shape.parts[0]
            path.for_each(value.length, lambda index: self.assume_valid(value.get(index), part, is_entry))

    def _assume_made(self, value: Value, cls: Class) -> None:
        maker = look_up(self._job, cls, "__new__")
        assert isinstance(maker, Function)
        if made_by(self._job, cls).kind == "opaque" or not maker.preconditions:
            return
        names = [param.name for param in maker.parameters]
        given = dict(zip(names, value.known if len(names) > 1 else [value], strict=True))
        self._path.grant("made", f"`{cls.name}`")
        for pre in maker.preconditions:
            self._path.suppose(partial(self.machine.is_true, pre, maker, given))

    def _assume_invariants(self, ref: Ref, is_entry: bool, keeps_invariants: bool) -> None:
        path = self._path
        if is_entry and all(cls.kind != "enum" for cls in ref.classes):
            path.assume(ref.address >= 0)
        stated: dict[tuple[Key | None, str], list[Class]] = {}
        clauses = {}
        for cls in ref.classes if self._assuming < _DEEPEST_INVARIANT else ():
            for clause in (*cls.established, *(cls.invariants if keeps_invariants else ())):
                stated.setdefault((clause.origin, clause.text), []).append(cls)
                clauses[clause.origin, clause.text] = clause
        holder = replace(ref, past=_ENTRY) if is_entry and (path.writes or self._changed) else ref
        changed = [] if is_entry else self.changed_objects()
        self._assuming += 1
        try:
            for wanted, classes in stated.items():
                clause, applies = clauses[wanted], self.has_class(ref, classes)
                applies &= ~any_of(self.is_same(ref, other) for other in changed)
                assert clause.origin
                path.grant("invariants" if clause.is_invariant else "made", f"`{clause.origin.name}`")
                path.suppose(partial(self._holds_if, applies, clause, holder))
        finally:
            self._assuming -= 1

    def _holds_if(self, applies: Term, clause: Condition, holder: Ref) -> bool:
        return not self._path.branch(applies) or self.machine.is_true_of(clause, holder)

    def is_same(self, a: Ref, b: Ref) -> Term:
        return a.address.eq(b.address) if set(a.classes) & set(b.classes) else FALSE

    def read(self, ref: Ref, cls: Class, name: str) -> Value:
        path, field = self._path, self._field(cls, name)
        if cls.kind == "enum":
            return self._of_member(ref, cls, name)
        for write in reversed(ref.past.writes if ref.past else path.writes):
            if (
                write.ref is None
                and write.name == EVERY_FIELD
                and field
                and field.is_fixed
                and name != PAYLOAD
            ):
                path.grant("fixed", f"`{cls.name}.{name}`")
            if (
                write.ref is None
                and field
                and (write.name == name or (write.name == EVERY_FIELD and not field.is_fixed))
            ):
                return self._initial(ref, cls, name, field, write.value)
            if write.ref and write.name == name and path.branch(self.is_same(ref, write.ref)):
                if type(write.value) is Unreadable:
                    raise Unsupported(write.value.why)
                return aged(write.value, ref.past) if ref.past else write.value
        is_touched = any(write.ref is None and write.name == EVERY_FIELD for write in path.writes)
        if field is None and look_up(self._job, cls, name) is None and (ref.serial < 0 or is_touched):
            path.grant("other", f"no other code sets `{cls.name}.{name}`")
        return self._initial(ref, cls, name, field, 0) if field and ref.serial < 0 else ABSENT

    def _field(self, cls: Class, name: str) -> Field | None:
        if name == PAYLOAD:
            return Field(cls.payload, is_fixed=True, is_owned=True)
        member = look_up(self._job, cls, name)
        is_cached = isinstance(member, Function) and member.binding == "cached"
        return Field(member.result) if is_cached and isinstance(member, Function) else cls.fields.get(name)

    def _of_member(self, ref: Ref, cls: Class, name: str) -> Value:
        if name not in ("name", "value", PAYLOAD):
            return ABSENT
        *others, found = members = self.members(cls)
        found = next(
            (other for other in others if self._path.branch(ref.address.eq(members[other].address))), found
        )
        return found if name == "name" else self.domain.adopt(self._job.memo["enum", cls][found])

    def _initial(self, ref: Ref, cls: Class, name: str, field: Field, epoch: int) -> Value:
        """A field as it is at the start of an epoch."""
        path, shape = self._path, field.shape
        is_cached = name != PAYLOAD and name not in cls.fields
        if is_cached and not path.branch(path.shared(f"cached_{digest(name)}_{epoch}", "Bool", ref.address)):
            return ABSENT
        owners = [self._job.classes.get(key) for key in cls.ancestors if isinstance(key, Key)]
        home = next((owner for owner in reversed(owners) if owner and owner.fields.get(name) == field), cls)
        why = f"`{cls.name}`" if name == PAYLOAD else f"`{home.name}.{name}`"
        if cls.kind == "tuple" and name != PAYLOAD:
            position = [item.name for item in cls.record].index(name)
            return self.read(ref, cls, PAYLOAD).known[position]
        with path.depending_on([ref.address], f"{name} {epoch} {shape!r}"):
            value, address = unknowns.unknown(path, shape, why), path.fresh("Int")
        if field.is_inferred and shape.kind != "opaque":
            path.grant("inferred", f"{why} is `{described(shape)}`")
        if cls.is_open:
            path.grant("plain", why)
        is_old = not epoch and not (self._has_strangers and path.branch(ref.address < 0))
        if is_old:
            if any(part.kind == "refined" for part in shape.walk()):
                path.grant("other", f"{why} meets its constraints")
            self.assume_valid(value, shape, True)
            self.seen.setdefault(ref.address.text, {})[name] = value
        origin, wanted = (
            Origin(address, why, None, epoch or -(not is_old), ref, name, field.is_owned),
            (ref.address.text, name, epoch),
        )
        found = self._boxed(value, shape, origin, wanted, ref.past)
        if not (isinstance(found, Box) or path.is_quantified or shape.kind == "union" or shape.parts):
            found = self._scalars.setdefault((*wanted, shape), found)
        return aged(found, ref.past) if ref.past else found

    def now(self) -> Past:
        return Past(self._path.writes, {box: box.items for box in self.origins}, tuple(self._changed))

    def _boxed(
        self,
        value: Value,
        shape: Shape,
        origin: Origin,
        key: tuple[str, str, int] | None = None,
        past: Past | None = None,
    ) -> Value:
        """A container from outside as a box. It may be one that has changed already."""
        path = self._path
        if not (isinstance(value, Seq) and value.kind in _BOXED):
            return value
        kinds = [part for part in _options(self._job, shape) if _BOXED.get(part.kind) == _BOXED[value.kind]]
        origin = origin._replace(shape=kinds[0] if len(kinds) == 1 else Shape(value.kind))
        changed = past.changed if past else self._changed
        if key and self._cache.get(key) in changed:
            return self._cache[key]
        for box in changed:
            if path.branch(self._may_be_same(origin, self.origins[box])):
                return box
        if past:
            return value
        if key in self._cache:
            assert key
            return self._cache[key]
        box = Box(path, value)
        box.serial = -1
        if kinds and kinds[0].kind == "dict" and kinds[0].value:
            box.factory = Routine(Library(f"builtins.{kinds[0].value}"))
        assert origin.shape
        if path.is_quantified and origin.holder and "k!" in origin.holder.address.text:
            self._copied.add(origin.shape)
            return value
        self.origins[box] = origin
        if key:
            self._cache[key] = box
        return box

    def _may_be_same(self, a: Origin, b: Origin) -> Term:
        if a.shape is None or b.shape is None:  # What the function has made was not there on entry.
            return a.address.eq(b.address) if a.epoch or b.epoch else FALSE
        if not _may_overlap(a.shape, b.shape):
            return FALSE
        if a.holder and b.holder and (a.field, a.epoch) == (b.field, b.epoch) and a.is_owned:
            if a.holder.address.text != b.holder.address.text:
                self._path.grant("other", f"no two objects share {a.label}")
            return self.is_same(a.holder, b.holder)
        if (a.is_owned or b.is_owned) and a.field != b.field and not (a.epoch or b.epoch):
            if not (a.is_owned and b.is_owned):
                self._path.grant("other", f"{a.label} is not {b.label}")
            return FALSE
        return a.address.eq(b.address)

    def identical(self, a: Box, b: Box) -> Term:
        if a is b or a not in self.origins or b not in self.origins:
            return term(a is b)
        return self._may_be_same(self.origins[a], self.origins[b])

    def aliases_of(self, box: Box) -> list[Box]:
        """The other boxes that are the same container as one that is about to change."""
        path, origin = self._path, self.origins.get(box)
        if origin is None:
            return []
        if origin.shape and any(_may_overlap(origin.shape, other) for other in self._nested()):
            if not origin.is_owned:
                raise Unsupported("a change to a container that may be an item of another")
            path.grant("other", f"{origin.label} is no item of another container")
        if _BOXED.get(box.items.kind) in self._returned:
            raise Unsupported("a change to a container that may be an item of a result")
        if origin.shape and box.items.kind == "deque":
            path.grant("other", f"{origin.label} has no `maxlen`")
        if origin.shape and any(_may_overlap(origin.shape, other) for other in self._copied):
            raise Unsupported("a change to a container that one of many objects may hold")
        found = []
        for other in list(self.origins):
            if other is not box and path.branch(self.identical(box, other)):
                path.assume(box.items.length.eq(other.items.length))
                found.append(other)
                self.linked.append((box, other))
        self.objects.move_on()
        self._changed += [changed for changed in (box, *found) if changed not in self._changed]
        self.clock.items = replace(self.clock.items)
        return found

    def _nested(self) -> list[Shape]:
        """The shapes of the containers that come from outside within others, and so have no box."""
        job = self._job
        if "nested" not in job.memo:
            shapes = [param.inferred if param.is_guessed else param.shape for param in job.parameters]
            shapes += [field.shape for cls in job.classes.values() for field in cls.fields.values()]
            shapes += [cls.payload for cls in job.classes.values()]
            parts = [inner for shape in shapes for outer in _options(job, shape) for inner in outer.parts]
            job.memo["nested"] = [
                option for part in parts for inner in part.walk() for option in _options(job, inner)
            ]
        nested: list[Shape] = job.memo["nested"]
        return nested

    def write(self, ref: Ref | None, name: str, value: Value) -> None:
        path, write = self._path, Write(ref, name, value)
        if ref and ref.past:
            raise Unsupported("a change to `__old__`")
        for watch in path.watchers:
            watch(write)
        self.expose([value])
        path.writes += (write,)
        self.objects.move_on()
        self.clock.items = replace(self.clock.items)

    def export(self, values: Iterable[Value]) -> None:
        """Keep the numbers in the objects that a comprehension makes, whose assignments are not kept."""
        for ref in (value for value in reachable(values) if isinstance(value, Ref) and value.serial >= 0):
            self._has_strangers |= self._path.is_quantified
            for name, field in ref.classes[0].fields.items() if self._path.is_quantified else ():
                if field.shape.kind == "int" and isinstance(
                    number := lifted(self.read(ref, ref.classes[0], name)), Int
                ):
                    self._path.assume(
                        self._initial(ref, ref.classes[0], name, field, 0).value.eq(number.value)
                    )

    def check_types(self, names: Iterable[str]) -> None:
        """Called before some fields are taken to be of their types again."""
        if wrong := [name for name in sorted(self.misfits) if {name, EVERY_FIELD} & {*names}]:
            raise Unsupported(f"a value in `.{wrong[0]}` that is not of its type")

    def has_hidden_state(self) -> bool:
        """Whether the variables and the assignments of fields are not all that later code depends on."""
        is_open = (
            self._closures or self._has_strangers or self.objects.has_lent or self._returned or self._copied
        )
        return bool(is_open or self._changed or self.misfits)

    def changed_objects(self) -> list[Ref]:
        """Those whose fields or containers this path has changed."""
        holders = [self.origins[box].holder for box in self._changed]
        refs = filter(None, (*(write.ref for write in self._path.writes), *holders))
        return list({ref.address.text: ref for ref in refs}.values())

    def forget_field(self, name: str) -> None:
        self.check_types([name])
        if self._job.classes:
            self._epochs += 1
            self.write(None, name, self._epochs)

    def expose(self, values: Iterable[Value]) -> None:
        """Note that other code can reach the containers in some values from now on."""
        for box in reachable([*values, *self._closures]):
            if isinstance(box, Routine) and box.frame and box not in self._closures:
                if getattr(box.target, "nonlocals", ()):
                    raise Unsupported("a function with `nonlocal` that other code may call")
                self._closures.append(box)
            if isinstance(box, Box) and box not in self.origins:
                for watch in self._path.watchers:
                    watch(box)
                self.origins[box] = Origin(self._path.fresh("Int"), "a new container")

    def forget_containers(self, why: str) -> None:
        """Give new contents to each container that other code can reach."""
        path = self._path
        for watch in path.watchers if self.origins or self._job.classes else ():
            watch(Write(None, PAYLOAD, None))
        if self._returned or any(part.kind in _BOXED for part in (*self._nested(), *self._copied)):
            raise Unsupported(f"what {why} does to nested containers")
        for box, origin in list(self.origins.items()):
            if box in path.frozen:
                raise Unsupported(f"what {why} does to a container that is an item of another")
            if box.items.kind in _BOXED:
                unknown = Shape(box.items.kind, (Shape("opaque"),) * (2 if box.items.kind == "dict" else 1))
                box.items = unknowns.unknown(
                    path, origin.shape if origin.shape and origin.shape.parts else unknown, origin.label
                )
                self._changed += [box] if box not in self._changed else []
            else:
                box.is_used_up = True
        # A container that nothing has read yet is different too, even if its field is fixed.
        for name in dict.fromkeys(
            name for cls in self._job.classes.values() for name in self._with_containers(cls)
        ):
            self._epochs += 1
            path.writes += (Write(None, name, self._epochs),)
        self.clock.items = replace(self.clock.items)

    def _with_containers(self, cls: Class) -> Iterator[str]:
        fields = {**{name: field.shape for name, field in cls.fields.items()}, PAYLOAD: cls.payload}
        return (
            name
            for name, shape in fields.items()
            if any(part.kind in _BOXED for part in _options(self._job, shape))
        )


def reachable(values: Iterable[Value]) -> list[Value]:
    """Some values and those within them, as far as they are not part of a formula."""
    found = list(values)
    for value in found:
        inner: Iterable[Value] = ()
        if isinstance(value, Box | Seq):
            inner = (value.items if isinstance(value, Box) else value).known or ()
        elif isinstance(value, Routine):
            inner, frame = [value.receiver], value.frame
            while frame:
                inner, frame = [*inner, *frame.variables.values()], frame.parent
        found += [
            part
            for part in inner
            if not isinstance(part, int | str) and not any(part is old for old in found)
        ]
    return found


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


def _options(job: Job, shape: Shape) -> list[Shape]:
    """The shapes that a value of one may have, past unions, constraints and checked aliases."""
    if shape.kind in ("union", "refined"):
        return [option for part in shape.parts for option in _options(job, part)]
    cls = job.classes.get(shape.value) if shape.kind == "object" else None
    return [made_by(job, cls)] if cls and is_factory(job, cls) else [shape]


def _may_be(job: Job, value: Value, shape: Shape) -> bool:
    """Whether `unknown` may have made a value for a member of a union."""
    kind = getattr(value := lifted(value), "kind", "")
    for option in _options(job, shape):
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


def _may_overlap(a: Shape, b: Shape) -> bool:
    """Whether one container can have both shapes in a program that keeps to its annotations."""
    if a.kind not in _BOXED or _BOXED[a.kind] != _BOXED.get(b.kind):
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
