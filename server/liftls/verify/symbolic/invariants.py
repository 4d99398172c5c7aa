"""Guess loop invariants: simple relations between variables, and the postconditions up to this iteration."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from liftls.data.jobs import Condition
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.verify.interpreter.interpreter import Interpreter
from liftls.verify.interpreter.machine import EXACT, Frame, Raised, Unreadable, Unsupported, Value, Violation
from liftls.verify.smt.terms import FALSE, TRUE, Term, any_of, least, most, term
from liftls.verify.symbolic import numbers, sequences
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Box, Int, Number, Real, Seq, as_real, lifted

_MOST_BOUNDS = 8
# What it costs to state a guess.
_FEE = 80


class LoopHead(NamedTuple):
    """The state at the head of a loop, after `done` iterations.

    A guess that does not apply to what a variable holds counts as `otherwise`: false where it has to
    be shown, and true where it is assumed, since assuming a falsehood would prove anything.
    """

    variables: Mapping[str, Value]
    done: Term
    otherwise: Term = FALSE


Guess = Callable[[LoopHead], Term]

Guesses = Callable[[LoopHead, Callable[[str], bool]], dict[str, Term]]


class InvariantGuesser:
    """Guesses invariants. `goals` are the clauses to prove, and `arguments` those of the call."""

    def __init__(
        self, path: Path, interpreter: Interpreter, arguments: Mapping[str, Value], goals: Sequence[Condition]
    ) -> None:
        self._path, self._interpreter, self._arguments, self._goals = path, interpreter, arguments, goals

    def mentioned(self, loop: nodes.Node) -> set[str]:
        """The dotted names in a loop and in the goals."""
        roots = [loop, *(goal.node for goal in self._goals if goal.node)]
        return set(filter(None, (nodes.dotted(node) for root in roots for node in nodes.walk(root))))

    def for_loop(
        self,
        loop: nodes.For | nodes.While,
        frame: Frame,
        state: Mapping[str, Value],
        items: Seq | None,
        changing: Sequence[str],
    ) -> Guesses:
        """A function that gives a loop's guesses as terms, by name, for some state of its head."""
        entry = {
            name: value.items if isinstance(value, Box) else lifted(value) for name, value in state.items()
        }
        guesses = dict(self._of_sizes(loop, entry, changing))
        guesses |= self._of_values(entry, changing, items)
        if frame.function is self._interpreter.job.function and not self._interpreter.depth:
            guesses |= self._of_goals(
                loop, frame, items, [name for name in changing if isinstance(entry[name], Int)]
            )

        def stated(loop_head: LoopHead, is_wanted: Callable[[str], bool]) -> dict[str, Term]:
            wanted = [name for name in guesses if is_wanted(name)]
            self._path.solver.spend(_FEE * len(wanted))
            return {name: guesses[name](loop_head) for name in wanted}

        return stated

    def _of_sizes(
        self, loop: nodes.Node, entry: Mapping[str, Value], changing: Sequence[str]
    ) -> Iterator[tuple[str, Guess]]:
        """Guesses that relate integers, lengths and the number of iterations."""
        sizes = {name: size for name, value in entry.items() if (size := _size(value)) is not None}
        roots = [loop, *(goal.node for goal in self._goals if goal.node)]
        read = self.mentioned(loop)
        constants = [
            node.value for root in roots for node in nodes.walk(root) if isinstance(node, nodes.Constant)
        ]
        fixed = {name: size for name, size in sizes.items() if name not in changing and name in read}
        fixed |= {str(value): term(value) for value in constants if type(value) is int}
        fixed = dict(itertools.islice(fixed.items(), _MOST_BOUNDS))
        starts = {**{name: sizes[name] for name in changing if name in sizes}, "#": term(0)}

        def guess(test: Callable[..., Term], *names: str) -> Guess:
            def at(loop_head: LoopHead) -> Term:
                now = [
                    loop_head.done if name == "#" else _size(lifted(loop_head.variables.get(name)))
                    for name in names
                ]
                return loop_head.otherwise if any(size is None for size in now) else test(*now)

            return at

        for name in list(starts)[:-1]:
            yield f"{name} is as it was, at first", guess(partial(_is_unmoved, starts[name]), name, "#")
            for label, bound in {**fixed, "0": term(0), "1": term(1), "start": starts[name]}.items():
                for slack in (0,) if label == "start" or label.isdigit() else (0, 1, -1):
                    yield f"{name} <= {label} + {slack}", guess(partial(Term.__ge__, bound + slack), name)
                    yield f"{name} >= {label} + {slack}", guess(partial(Term.__le__, bound + slack), name)
        steps = {"1": term(1), "-1": term(-1)}
        steps |= {
            name: size
            for name, size in fixed.items()
            if size.known not in (0, 1) and (size.known is not None or self._path.has_products)
        }
        for a, b in itertools.permutations(starts, 2):
            gap = partial(_gap, starts[a], starts[b])
            for label, step in steps.items() if a != "#" else ():
                yield (
                    f"{a} gains at most {label} per {b}",
                    guess(lambda x, y, gap=gap, step=step: gap(x, y, step) <= 0, a, b),
                )
                yield (
                    f"{a} gains at least {label} per {b}",
                    guess(lambda x, y, gap=gap, step=step: gap(x, y, step) >= 0, a, b),
                )
                if step.known is None:
                    yield (
                        f"{a} gains {label} as {b} falls",
                        guess(lambda x, y, gap=gap, step=step: gap(x, y, -step).eq(0), a, b),
                    )
            yield f"{a} <= {b}", guess(Term.__le__, a, b)
            yield f"{a} <= {b} + 1", guess(lambda x, y: x <= y + 1, a, b)

    def _of_values(
        self, entry: Mapping[str, Value], changing: Sequence[str], items: Seq | None
    ) -> dict[str, Guess]:
        path, zero = self._path, Int(term(0))
        found: dict[str, Guess] = {}

        def of_number(name: str, test: Callable[[Number], Term], loop_head: LoopHead) -> Term:
            value = lifted(loop_head.variables.get(name))
            if isinstance(value, Seq) and value.kind == "dict" and value.known != ():
                value = sequences.mapped(value, lambda pair: pair.known[1], "list")
            if isinstance(value, Seq) and value.kind in ("list", "dict"):
                return (
                    TRUE
                    if value.known == ()
                    else self._attempt(
                        lambda: path.every(value.length, lambda n: test(_number(value.get(n))))
                    )
                )
            return (
                test(value) if isinstance(value, Number) else TRUE if value is None else loop_head.otherwise
            )

        def is_small(name: str, loop_head: LoopHead) -> Term:
            if not isinstance(value := lifted(loop_head.variables.get(name)), Number):
                return loop_head.otherwise
            return as_real(value).is_int.implies(abs(value.value) <= (loop_head.done + 1) * EXACT)

        def is_set_at_once(name: str, loop_head: LoopHead) -> Term:
            value = loop_head.variables.get(name)
            return (
                loop_head.otherwise if type(value) is Unreadable else loop_head.done.eq(0).eq(value is None)
            )

        for name in changing:
            start = entry[name]
            found[f"{name} is not negative"] = partial(of_number, name, partial(numbers.ordered, "<=", zero))
            found[f"{name} is positive"] = partial(of_number, name, partial(numbers.ordered, "<", zero))
            found[f"{name} is small"] = partial(is_small, name)
            if isinstance(start, Real):
                found[f"{name} rises"] = partial(of_number, name, partial(numbers.ordered, "<=", start))
                found[f"{name} falls"] = partial(of_number, name, partial(numbers.ordered, "<=", b=start))
            if start is None:
                found[f"{name} is set at once"] = partial(is_set_at_once, name)
        return found

    def _of_goals(
        self, loop: nodes.For | nodes.While, frame: Frame, items: Seq | None, counters: Sequence[str]
    ) -> dict[str, Guess]:
        """Guesses that a clause would hold if the input ended here and the function returned now."""
        assert frame.function
        last = frame.function.node.body[-1]
        returned = last.value if isinstance(last, nodes.Return) else None
        header = nodes.names_in(loop.iter if isinstance(loop, nodes.For) else loop.test)
        walked = {
            name: size
            for name, value in self._arguments.items()
            if name in header and (size := _size(lifted(value))) is not None
        }
        cuts: dict[str, Callable[[LoopHead, Term], Term | None]] = {"all": lambda loop_head, size: None}
        if items and walked:
            cuts["so far"] = lambda loop_head, size: size - (items.length - loop_head.done)
        for name, back in itertools.product(
            [counter for counter in counters if counter in header and not items and walked], (0, 1)
        ):
            cuts[f"{name} - {back}"] = partial(_counted, name, back)

        def guess(
            clause: Condition, cut: Callable[[LoopHead, Term], Term | None], loop_head: LoopHead
        ) -> Term:
            def holds() -> Term:
                ends = {name: cut(loop_head, size) for name, size in walked.items()}
                shortened = {
                    name: _shortened(lifted(self._arguments[name]), end)
                    for name, end in ends.items()
                    if end is not None
                }
                now = frame._replace(variables=dict(loop_head.variables))
                result = returned and self._interpreter.value(returned, now)
                given = {**self._arguments, **shortened, RESULT: result}
                assert frame.function and clause.node
                value = self._interpreter.value(
                    clause.node, self._interpreter.frame_of(clause, frame.function, given)
                )
                return self._path.heap.objects.truth(value)

            return self._attempt(holds)

        def if_begun(inner: Guess, loop_head: LoopHead) -> Term:
            return loop_head.done.eq(0) | inner(loop_head)

        clauses = [
            goal._replace(node=part)
            for goal in self._goals
            if goal.node
            for part in nodes.conjuncts(goal.node)
        ]
        found: dict[str, Guess] = {}
        for (n, clause), (label, cut) in itertools.product(enumerate(clauses), cuts.items()):
            found[f"clause {n}, {label}"] = whole = partial(guess, clause, cut)
            found[f"clause {n}, {label}, once begun"] = partial(if_begun, whole)
        return found

    def _attempt(self, test: Callable[[], Term]) -> Term:
        """Evaluate a guess. It is false on the branches that raise.

        Giving up must mean the same when a guess is assumed as when it is checked, and it does not
        for what is merely unsupported. There the guess is some unknown truth value.
        """
        branches = self._path.side_trip(test)
        return any_of(
            condition & (self._path.fresh("Bool") if isinstance(outcome, Unsupported) else outcome)
            for condition, outcome in branches
            if not isinstance(outcome, Raised | Violation)
        )


def _number(value: Value) -> Number:
    if isinstance(value, Number):
        return value
    raise Raised(TypeError)


def _size(value: Value) -> Term | None:
    return value.value if isinstance(value, Int) else value.length if isinstance(value, Seq) else None


def _is_unmoved(start: Term, now: Term, done: Term) -> Term:
    return done.eq(0).implies(now.eq(start))


def _gap(first: Term, second: Term, a: Term, b: Term, step: Term) -> Term:
    return a - first - (b - second) * step


def _counted(name: str, back: int, loop_head: LoopHead, size: Term) -> Term:
    return sequences.whole(loop_head.variables.get(name)) - back


def _shortened(value: Int | Seq, end: Term) -> Value:
    return (
        Int(end)
        if isinstance(value, Int)
        else sequences.stretch(value, term(0), most(least(end, value.length), 0))
    )
