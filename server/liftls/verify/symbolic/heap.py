"""The fields of symbolic objects, and which containers may be one and the same.

A field is read from the latest assignment to an object that turns out to be this one, or else is a function
of the object's address. Code that is not followed starts a new *epoch*, with other functions.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from liftls.data.hole import digest
from liftls.data.jobs import Class, Condition, Field, Function, Job, Shape
from liftls.syntax.facts import Key
from liftls.verify.interpreter.interpreter import Interpreter, enum_names
from liftls.verify.interpreter.machine import ABSENT, Unreadable, Unsupported, Value
from liftls.verify.interpreter.members import ABSTRACT_BASES, instances_of, is_factory, look_up
from liftls.verify.smt.terms import Term, any_of, term
from liftls.verify.symbolic import unknowns
from liftls.verify.symbolic.kinds import BOXED, described, made_by, may_be, options
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.sharing import EVERY_FIELD, PAYLOAD, Origin, SharedContainers, Write, reachable
from liftls.verify.symbolic.values import Box, Int, Opaque, Past, Ref, Seq, aged, lifted

if TYPE_CHECKING:
    from liftls.verify.symbolic.domain import Symbolic

_FIRST_MEMBER, _FIRST_NEW, _FIRST_QUANTIFIED = -10, -(10**6), -(10**9)
_MOST_MEMBERS = 1000
_DEEPEST_INVARIANT = 2
_ENTRY = Past((), {}, ())


class Heap(SharedContainers):
    machine: Interpreter

    def __init__(self, path: Path, job: Job, domain: Symbolic) -> None:
        super().__init__(path, job)
        self.domain = domain
        # Each reading of a field gives the same object.
        self._scalars: dict[tuple[str, str, int, Shape], Value] = {}
        # The fields on entry that were read, by the text of the address and by name.
        self.seen: dict[str, dict[str, Value]] = {}
        # The fields that were given a value which is not of their type.
        self.misfits: set[str] = set()
        # Whether there are new objects that were not seen made, such as those of a comprehension.
        self._has_strangers = False
        self._assuming = 0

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
        if shape.kind == "object" and cls:
            unread = (key for key in cls.subclasses if key not in job.classes or job.classes[key].obstacle)
            for name in ["a subclass"] if cls.has_more_subclasses else [f"`{key.name}`" for key in unread]:
                path.grant("other", f"{name} does not change what `{cls.name}` does here")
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
                part for outer in options(self._job, shape) for item in outer.parts for part in item.walk()
            )
            self._returned |= {BOXED[part.kind] for part in inner if part.kind in BOXED}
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
            if len(fitting := [part for part in shape.parts if may_be(job, value, part)]) == 1:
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
