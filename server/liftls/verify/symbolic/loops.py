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
from liftls.verify.interpreter.machine import Frame, Unreadable, Unsupported, Value
from liftls.verify.smt.terms import FALSE, TRUE, Term, all_of, term
from liftls.verify.symbolic import sequences, unknowns
from liftls.verify.symbolic.invariants import InvariantGuesser, LoopHead
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Box, Seq, listed

Loop = nodes.For | nodes.While


class Restart(Exception):
    """An assumption about a loop turned out false, so the exploration must start again."""


class IterationDone(Exception):
    """The path is back at the head of a loop, where the invariant covers the later iterations."""


@dataclass
class Refinements:
    """What earlier explorations learnt, by loop and then by guess or by variable."""

    broken: set[tuple[Loop, str]] = field(default_factory=set)
    shapes: dict[tuple[Loop, str], Shape] = field(default_factory=dict)
    mutated: set[tuple[Loop, str]] = field(default_factory=set)


class LoopSummariser:
    def __init__(self, path: Path, refinements: Refinements, guesser: InvariantGuesser) -> None:
        self._path, self._refinements, self._guesser = path, refinements, guesser
        self.was_used = False

    def __call__(self, loop: Loop, frame: Frame, items: Seq | None) -> Generator[Value, None, None]:
        path, variables, self.was_used = self._path, frame.variables, True
        rebound = _rebound(loop, variables)
        boxes = {name: value for name, value in variables.items() if isinstance(value, Box)}
        mutated = {name: box for name, box in boxes.items() if (loop, name) in self._refinements.mutated}
        changing = [name for name in (*rebound, *mutated) if name in variables]
        guesses = self._guesser.for_loop(loop, frame, items, changing)
        held = self._holding(
            guesses(LoopHead(variables, term(0)), lambda name: (loop, name) not in self._refinements.broken)
        )

        shapes = self._forget(loop, variables, rebound, mutated)
        done = path.fresh("Int")
        path.assume(done.within(0, items.length) if items else done >= 0)
        assumed = guesses(LoopHead(variables, done, TRUE), held.__contains__)
        path.assume(*assumed.values())
        if items and not path.branch(done < items.length):
            return

        first_new = path.serial

        def watch(serial: int) -> None:
            if serial < first_new and all(box.serial != serial for box in mutated.values()):
                name = next((name for name, box in boxes.items() if box.serial == serial), None)
                if name is None or name in rebound:
                    raise Unsupported("a loop that changes a list by another name")
                self._refinements.mutated.add((loop, name))
                raise Restart

        path.watchers.append(watch)
        try:
            yield sequences.at(path, Seq(items.kind, items.length, items.get), done) if items else None
        finally:
            path.watchers.remove(watch)
        self._check_shapes(loop, variables, shapes)
        after = guesses(LoopHead(variables, done + 1), held.__contains__)
        if lost := held - self._holding(after):
            self._refinements.broken |= {(loop, name) for name in lost}
            raise Restart
        raise IterationDone

    def _forget(
        self, loop: Loop, variables: dict[str, Value], rebound: list[str], mutated: Mapping[str, Box]
    ) -> dict[str, Shape]:
        """Havoc: replace all that the loop changes with unknowns, and return their shapes."""
        path, shapes = self._path, {}
        for name in (*mutated, *rebound):
            shape = unknowns.shape_of(variables.get(name, Unreadable("")))
            shapes[name] = shape = unknowns.widened(shape, self._refinements.shapes.get((loop, name), shape))
            if shape.kind == "opaque" and name not in mutated:
                variables[name] = Unreadable(f"`{name}` after a round of a loop")
                continue
            is_empty = shape.kind in ("list", "dict") and not shape.parts
            value = listed(shape.kind, []) if is_empty else unknowns.unknown(path, _filled(shape))
            if name in mutated:
                mutated[name].change(path, value)
                continue
            variables[name] = value
            if getattr(value, "kind", "") in ("list", "dict"):
                _seal(path)
        return shapes

    def _check_shapes(self, loop: Loop, variables: Mapping[str, Value], shapes: Mapping[str, Shape]) -> None:
        now = {
            name: unknowns.widened(old, unknowns.shape_of(variables.get(name, Unreadable(""))))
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
        left = {name: guess for name, guess in guesses.items() if guess is not FALSE}
        while left:
            answer = self._path.check(~all_of(left.values()), "match")
            if answer.is_impossible:
                break
            values = answer.model.values(list(left.values())) if answer.model else [True]
            if all(values):
                return {
                    name for name, guess in left.items() if self._path.check(~guess, "match").is_impossible
                }
            left = {name: guess for (name, guess), holds in zip(left.items(), values, strict=True) if holds}
        return set(left)


def _filled(shape: Shape) -> Shape:
    """The shape, once checked for a list with no item type, for which no unknown can be made."""
    if shape.kind in ("list", "dict") and not shape.parts:
        raise Unsupported("a variable that is a list or `None` in a loop")
    return Shape(shape.kind, tuple(map(_filled, shape.parts)))


def _seal(path: Path) -> None:
    """Forbid changes to the lists made so far, since a variable that a loop rebinds may alias any."""
    first_new = path.serial

    def watch(serial: int) -> None:
        if serial < first_new:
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
            case nodes.AugAssign() | nodes.For() | nodes.NamedExpr():
                targets.append(node.target)
            case nodes.ExceptHandler(name=str(name)) | nodes.Pattern(name=str(name)):
                names.add(name)
    for target in targets:
        if isinstance(target, nodes.Display):
            targets += target.items
        elif isinstance(target, nodes.Starred):
            targets.append(target.value)
        elif isinstance(target, nodes.Name):
            names.add(target.id)
    return sorted(names)
