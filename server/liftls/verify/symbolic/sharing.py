"""The containers that other code can reach, and which of them may be one and the same.

Those from outside the function are taken to be different until one changes. Then the path branches on whether
each other one is the same.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from liftls.data.jobs import Class, Job, Library, Shape
from liftls.verify.interpreter.machine import Routine, Unsupported, Value
from liftls.verify.smt.terms import FALSE, Term, term
from liftls.verify.symbolic import unknowns
from liftls.verify.symbolic.kinds import BOXED, may_overlap, options
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Box, Past, Ref, Seq

if TYPE_CHECKING:
    from liftls.verify.symbolic.objects import Objects

# The field that holds the built-in value which an object is, and the name that stands for all fields.
PAYLOAD, EVERY_FIELD = "<payload>", "*"


class Write(NamedTuple):
    """An assignment of a field. Without a `ref`, it starts the epoch `value` for all objects."""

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


class SharedContainers:
    objects: Objects

    def __init__(self, path: Path, job: Job) -> None:
        self._path, self._job = path, job
        self.origins: dict[Box, Origin] = {}
        self._changed: list[Box] = []
        self._cache: dict[tuple[str, str, int], Box] = {}
        # The pairs of containers that this path takes to be the same.
        self.linked: list[tuple[Box, Box]] = []
        # Its items are replaced whenever a field or a shared container changes.
        self.clock = Box(path, Seq("list", term(0), lambda index: None))
        self._epochs = 0
        # The shapes of the containers that were read for each of many objects at once.
        self._copied: set[Shape] = set()
        # The kinds of the containers within the results of code that is not followed.
        self._returned: set[str] = set()
        # The functions that other code can call.
        self._closures: list[Routine] = []

    def is_same(self, a: Ref, b: Ref) -> Term:
        return a.address.eq(b.address) if set(a.classes) & set(b.classes) else FALSE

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
        if not (isinstance(value, Seq) and value.kind in BOXED):
            return value
        kinds = [part for part in options(self._job, shape) if BOXED.get(part.kind) == BOXED[value.kind]]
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
        if not may_overlap(a.shape, b.shape):
            return FALSE
        if a.holder and b.holder and (a.field, a.epoch) == (b.field, b.epoch) and a.is_owned:
            if a.holder.address.text != b.holder.address.text:
                self._path.grant("apart", f"no two objects share {a.label}")
            return self.is_same(a.holder, b.holder)
        is_one_holder = a.holder and b.holder and a.holder.address.text == b.holder.address.text
        if (a.is_owned or b.is_owned or is_one_holder) and a.field != b.field and not (a.epoch or b.epoch):
            if not (a.is_owned and b.is_owned):
                self._path.grant("apart", " is not ".join(sorted((a.label, b.label))))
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
        if origin.shape and any(may_overlap(origin.shape, other) for other in self._nested()):
            if not origin.holder:
                raise Unsupported("a change to a container that may be an item of another")
            path.grant("apart", f"{origin.label} is no item of another container")
        if BOXED.get(box.items.kind) in self._returned:
            raise Unsupported("a change to a container that may be an item of a result")
        if origin.shape and box.items.kind == "deque":
            path.grant("other", f"{origin.label} has no `maxlen`")
        if origin.shape and any(may_overlap(origin.shape, other) for other in self._copied):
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
            parts = [inner for shape in shapes for outer in options(job, shape) for inner in outer.parts]
            job.memo["nested"] = [
                option for part in parts for inner in part.walk() for option in options(job, inner)
            ]
        nested: list[Shape] = job.memo["nested"]
        return nested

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

    def forget_containers(self, why: str, is_foreign: bool = True) -> None:
        """Give new contents to each container that other code can reach. Unseen code `is_foreign`."""
        path = self._path
        for watch in path.watchers if self.origins or self._job.classes else ():
            watch(Write(None, PAYLOAD, None))
        if self._returned or any(part.kind in BOXED for part in (*self._nested(), *self._copied)):
            if not is_foreign:
                raise Unsupported(f"what {why} does to nested containers")
            path.grant("other", f"{why} changes no container that was read out of another")
        for box, origin in list(self.origins.items()):
            if box in path.frozen:
                raise Unsupported(f"what {why} does to a container that is an item of another")
            if box.items.kind in BOXED:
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
            if any(part.kind in BOXED for part in options(self._job, shape))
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
