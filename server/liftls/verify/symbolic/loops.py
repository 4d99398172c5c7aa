"""Summarise any number of iterations of a loop by one, under an inferred invariant (as Houdini does).

What the loop changes is replaced by unknowns, of which the guessed invariants are assumed. A guess
that one more round does not keep is dropped, and the whole exploration starts again. So one that
comes to its end has used only guesses that hold, by induction, on every path.
"""

from __future__ import annotations

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field

from liftls.data.jobs import Shape
from liftls.syntax import nodes
from liftls.verify.interpreter.machine import ABSENT, Frame, Unreadable, Unsupported, Value
from liftls.verify.linking.changes import is_unshared
from liftls.verify.smt.terms import FALSE, TRUE, Term, all_of, term
from liftls.verify.symbolic import sequences, unknowns
from liftls.verify.symbolic.invariants import InvariantGuesser, LoopHead
from liftls.verify.symbolic.paths import Change, Path
from liftls.verify.symbolic.sharing import PAYLOAD, Write
from liftls.verify.symbolic.values import Box, Int, Ref, Seq, listed

Loop = nodes.For | nodes.While

_CONTAINERS = ("list", "dict", "set", "deque")


class Restart(Exception):
    """An assumption about a loop turned out false, so the exploration must start again."""


class IterationDone(Exception):
    """The path has come where another covers the rest, such as back to the head of a loop."""


@dataclass
class Refinements:
    """What earlier explorations learnt, by loop and then by guess or by place.

    A place is a variable, or a field of the object in one, as in `self.count`.
    """

    broken: set[tuple[Loop, str]] = field(default_factory=set)
    shapes: dict[tuple[Loop, str], Shape] = field(default_factory=dict)
    # The places whose containers change, and the fields among the places that are assigned.
    mutated: set[tuple[Loop, str]] = field(default_factory=set)
    assigned: set[tuple[Loop, str]] = field(default_factory=set)
    # The fields that change in any object. `PAYLOAD` stands for all shared containers.
    forgotten: set[tuple[Loop, str]] = field(default_factory=set)


def _of(loop: Loop, learnt: set[tuple[Loop, str]]) -> list[str]:
    return sorted(name for other, name in learnt if other is loop)


class LoopSummariser:
    def __init__(self, path: Path, refinements: Refinements, guesser: InvariantGuesser) -> None:
        self._path, self._refinements, self._guesser = path, refinements, guesser
        self.was_used = False

    def __call__(self, loop: Loop, frame: Frame, items: Seq | None) -> Generator[Value, None, None]:
        path, known, self.was_used = self._path, self._refinements, True
        rebound = _rebound(loop, frame.variables)
        holders = {
            name: ref for name, ref in frame.variables.items() if isinstance(ref, Ref) and name not in rebound
        }
        places = {*self._guesser.mentioned(loop), *_of(loop, known.mutated), *_of(loop, known.assigned)}
        fields = sorted(place for place in places if place.rpartition(".")[0] in holders)

        def state() -> dict[str, Value]:
            found = {place: self._read(holders, place, (loop, place) in known.assigned) for place in fields}
            return frame.variables | {place: value for place, value in found.items() if value is not ABSENT}

        entry = state()
        rebound += [place for place in fields if (loop, place) in known.assigned]
        boxes = {name: value for name, value in entry.items() if isinstance(value, Box)}
        mutated = {name: box for name, box in boxes.items() if (loop, name) in known.mutated}
        changing = [name for name in dict.fromkeys((*rebound, *mutated)) if name in entry]
        guesses = self._guesser.for_loop(loop, frame, entry, items, changing)
        held = self._holding(guesses(LoopHead(entry, term(0)), lambda name: (loop, name) not in known.broken))

        shapes, values = self._forget(loop, entry, rebound, mutated)
        owned: list[Box] = []
        for name, value in values.items():
            if (
                getattr(value, "kind", "") in _CONTAINERS
                and frame.function
                and is_unshared(frame.function, name)
            ):
                values[name] = value = Box(path, value)
                owned.append(value)
            holder, _, attribute = name.rpartition(".")
            if holder:
                path.heap.write(holders[holder], attribute, value)
            else:
                frame.variables[name] = value
        if any(getattr(value, "kind", "") in _CONTAINERS for value in values.values()):
            _seal(path)
        done = path.fresh("Int")
        path.assume(done.within(0, items.length) if items else done >= 0)
        path.assume(*guesses(LoopHead(state(), done, TRUE), held.__contains__).values())
        if items and not path.branch(done < items.length):
            return

        first_new = path.serial

        def watch(change: Change) -> None:
            if change.serial < first_new and not any(box is change for box in (*mutated.values(), *owned)):
                self._learn(
                    loop, change, holders, {name: box for name, box in boxes.items() if name not in rebound}
                )

        path.watchers.append(watch)
        exposed = [box in path.heap.origins for box in mutated.values()]
        try:
            item = sequences.at(path, Seq(items.kind, items.length, items.get), done) if items else None
            if isinstance(
                item, Int
            ):  # The solver instantiates a quantifier only for terms that some fact has.
                path.assume(path.shared("is_met", "Bool", item.value))
            yield item
        finally:
            path.watchers.remove(watch)
        if exposed != [box in path.heap.origins for box in mutated.values()]:
            raise Unsupported("a loop that hands a container to other code")
        path.heap.check_types(_of(loop, known.forgotten))
        self._check_shapes(loop, end := state(), shapes)
        if lost := held - self._holding(guesses(LoopHead(end, done + 1), held.__contains__)):
            known.broken |= {(loop, name) for name in lost}
            raise Restart
        raise IterationDone

    def _read(self, holders: Mapping[str, Ref], place: str, is_assigned: bool) -> Value:
        """A field that a loop changes, or else one that may serve as a bound."""
        holder, _, name = place.rpartition(".")
        ref = holders[holder]
        shapes = {cls.fields[name].shape.kind if name in cls.fields else "" for cls in ref.classes}
        if not (is_assigned or name == PAYLOAD or shapes <= {"int", "str", *_CONTAINERS}):
            return ABSENT
        cls = self._path.heap.domain.class_of(ref, lambda cls: (cls.fields.get(name), cls.payload))
        assert cls
        try:
            return self._path.heap.read(ref, cls, name)
        except Unsupported as unsupported:
            return Unreadable(str(unsupported))

    def _learn(
        self, loop: Loop, change: Change, holders: Mapping[str, Ref], boxes: Mapping[str, Box]
    ) -> None:
        """Start again if the head of the loop did not allow for a change."""
        known, forgotten = self._refinements, _of(loop, self._refinements.forgotten)

        def holder_of(ref: Ref | None) -> str | None:
            return next(
                (name for name, other in holders.items() if ref and other.address.text == ref.address.text),
                None,
            )

        if isinstance(change, Write):
            if holder := holder_of(change.ref):
                learnt, place = known.assigned, f"{holder}.{change.name}"
            else:
                learnt, place = known.forgotten, change.name
        else:
            assert isinstance(change, Box)
            origin, learnt = self._path.heap.origins.get(change), known.mutated
            place = next((name for name, box in boxes.items() if box is change), "")
            if not place and origin and PAYLOAD in forgotten:
                return
            if not place and origin and (holder := holder_of(origin.holder)):
                place = f"{holder}.{origin.field}"
            if not place or (loop, place) in learnt:
                raise Unsupported("a loop that changes a container by another name")
        if (loop, place) not in learnt:
            learnt.add((loop, place))
            raise Restart

    def _forget(
        self, loop: Loop, state: Mapping[str, Value], rebound: list[str], mutated: Mapping[str, Box]
    ) -> tuple[dict[str, Shape], dict[str, Value]]:
        """Havoc all that the loop changes. Gives each place's shape, and values for the rebound ones."""
        path, shapes, values = self._path, {}, dict[str, Value]()
        for name in (*mutated, *rebound):
            shape = unknowns.shape_of(state.get(name, Unreadable("")))
            shapes[name] = unknowns.widened(shape, self._refinements.shapes.get((loop, name), shape))
        for name, shape in shapes.items():
            if shape.kind == "opaque" and name not in mutated:
                values[name] = Unreadable(f"`{name}` after a round of a loop")
                continue
            if shape.kind == "opaque":
                raise Unsupported(f"a loop that changes `{name}`")
            is_empty = shape.kind in _CONTAINERS and not shape.parts
            value = listed(shape.kind, []) if is_empty else unknowns.unknown(path, _filled(shape))
            if name in mutated:
                mutated[name].change(path, value)
            if name in rebound:
                values[name] = value
        for name in _of(loop, self._refinements.forgotten):
            if name == PAYLOAD:
                path.heap.forget_containers("a loop", False)
            else:
                path.heap.forget_field(name)
        return shapes, values

    def _check_shapes(self, loop: Loop, state: Mapping[str, Value], shapes: Mapping[str, Shape]) -> None:
        now = {
            name: unknowns.widened(old, unknowns.shape_of(state.get(name, Unreadable(""))))
            for name, old in shapes.items()
        }
        if now != shapes:
            for name, shape in now.items():
                self._refinements.shapes[loop, name] = unknowns.widened(
                    shape, self._refinements.shapes.get((loop, name), shape)
                )
            raise Restart

    def _holding(self, guesses: Mapping[str, Term]) -> set[str]:
        """The guesses that are sure to hold here. One model usually rules out many."""
        left, sure = {name: guess for name, guess in guesses.items() if guess is not FALSE}, set[str]()
        while left:
            answer = self._path.check(~all_of(left.values()), "match")
            if answer.is_impossible:
                break
            values = answer.model.truths(list(left.values())) if answer.model else [True]
            doubted = [name for name, holds in zip(left, values, strict=False) if not holds] or list(left)
            for name in doubted:
                # A model that leaves quantifiers open says little about a guess that has one.
                is_unsure = answer.is_open and (all(values) or self._path.stands_for_quantifier(left[name]))
                if is_unsure and self._path.check(~left[name], "match").is_impossible:
                    sure.add(name)
                del left[name]
        return sure | set(left)


def _filled(shape: Shape) -> Shape:
    """The shape, once checked for a list with no item type, for which no unknown can be made."""
    if shape.kind in _CONTAINERS and not shape.parts:
        raise Unsupported("a variable that is a list or `None` in a loop")
    # What is opaque here is a mixture of types, on which no operation may be taken to succeed.
    return shape._replace(
        kind="mixed" if shape.kind == "opaque" else shape.kind, parts=tuple(map(_filled, shape.parts))
    )


def _seal(path: Path) -> None:
    """Forbid changes to the lists made so far, since a variable that a loop rebinds may alias any."""
    first_new = path.serial

    def watch(change: Change) -> None:
        if isinstance(change, Box) and change.serial < first_new:
            raise Unsupported("a change to a list that may have another name")

    path.watchers.insert(0, watch)


def _rebound(loop: Loop, variables: Mapping[str, Value]) -> list[str]:
    """The variables that a loop assigns. `+=` on a list changes the list, and not the variable."""
    targets: list[nodes.Expr] = []
    names: set[str] = set()
    for node in nodes.walk(loop):
        match node:
            case nodes.Assign():
                targets += node.targets
            case nodes.AugAssign(target=nodes.Name(id=name)) if isinstance(variables.get(name), Box):
                pass
            case nodes.AugAssign() | nodes.For() | nodes.NamedExpr() | nodes.Delete() | nodes.WithItem() if (
                node.target
            ):
                targets.append(node.target)
            case nodes.FunctionDef():
                names.add(node.name.id)
            case nodes.ExceptHandler(name=str(name)) | nodes.Pattern(name=str(name)) | nodes.Alias(name=name):
                names.add(name)
    for target in targets:
        if isinstance(target, nodes.Display):
            targets += target.items
        elif isinstance(target, nodes.Starred):
            targets.append(target.value)
        elif isinstance(target, nodes.Name):
            names.add(target.id)
    return sorted(names)
