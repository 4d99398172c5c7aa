"""Length, items, slices, equality and membership of symbolic sequences."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from liftls.verify.interpreter.machine import Raised, Step, Unsupported, Value
from liftls.verify.smt.terms import FALSE, TRUE, Term, all_of, any_of, choose, least, most, term
from liftls.verify.symbolic import keys, numbers
from liftls.verify.symbolic.paths import Branch, Path
from liftls.verify.symbolic.values import (
    Int,
    Number,
    Opaque,
    Real,
    Ref,
    Seq,
    lifted,
    listed,
    merged,
    moved,
    retyped,
    sample,
    settled,
    signature,
)

INDEXED = ("str", "bytes", "list", "tuple", "sequence", "range", "deque")
_LONGEST_KNOWN = 200


def whole(value: Value) -> Term:
    """The term of a value that must be an integer."""
    if isinstance(number := lifted(value), Int):
        return number.value
    raise Unsupported("something other than an `int` where one is needed")


def elements(items: Seq) -> Seq:
    """What iterating gives: a string's characters, a dictionary's keys."""
    if items.kind not in ("str", "dict"):
        return items
    if items.kind == "dict":
        return replace(mapped(items, lambda pair: pair.known[0], "keys"), place=items.place)
    return mapped(
        items, lambda point: chr(point) if isinstance(point, int) else listed("str", [point]), "tuple"
    )


def mapped(items: Seq, change: Callable[[Value], Value], kind: str) -> Seq:
    if items.known is not None:
        return listed(kind, [change(item) for item in items.known])
    return Seq(kind, items.length, lambda index: settled(change(items.get(index))))


def at(path: Path, items: Seq, index: Term) -> Value:
    """The item at a position that is in range."""
    if items.known and items.kind != "str":
        return next(
            (item for n, item in enumerate(items.known[:-1]) if path.branch(index.eq(n))), items.known[-1]
        )
    path.recall(index)
    return items.get(index)


def position(path: Path, items: Seq, index: Value) -> Term:
    given = whole(index)
    if not path.branch((given >= -items.length) & (given < items.length)):
        raise Raised(IndexError)
    return given + items.length if path.branch(given < 0) else given


def stretch(items: Seq, start: Term, length: Term, step: int = 1) -> Seq:
    if items.known is not None and start.known is not None and length.known is not None:
        return listed(
            items.kind, [items.known[int(start.known) + n * step] for n in range(int(length.known))]
        )
    if items.known == ():
        return items
    return Seq(items.kind, length, lambda index: items.get(start + index * step))


def sliced(path: Path, items: Seq, lower: Value, upper: Value, step: Value) -> Seq:
    step, size = 1 if step is None else step, items.length
    if not isinstance(step, int) or step == 0:
        raise Unsupported("a slice with this step")
    low, high = (term(0), size) if step > 0 else (term(-1), size - 1)

    def clamped(bound: Value, default: Term) -> Term:
        if bound is None:
            return default
        given = whole(bound)
        if given.known is None and path.check(~given.within(0, high)).is_impossible:
            return given
        return path.named(choose(given < 0, most(given + size, low), least(given, high)))

    start, stop = clamped(lower, low if step > 0 else high), clamped(upper, high if step > 0 else low)
    return stretch(items, start, path.named(count_between(start, stop, step)), int(step))


def count_between(start: Term, stop: Term, step: int) -> Term:
    span = stop - start if step > 0 else start - stop
    return most(span if abs(step) == 1 else (span + (abs(step) - 1)).quotient(abs(step)), 0)


def joined(a: Seq, b: Seq) -> Seq:
    if a.known is not None and b.known is not None:
        return listed(a.kind, a.known + b.known)
    if () in (a.known, b.known):
        rest = b if a.known == () else a
        return Seq(a.kind, rest.length, rest.get)
    for item in (*(a.known or ()), *(b.known or ())):
        settled(item)
    seams = (*a.seams, a.length, *(seam + a.length for seam in b.seams))
    return Seq(
        a.kind,
        a.length + b.length,
        lambda index: merged(index < a.length, a.get(index), b.get(index - a.length)),
        seams=seams[:8],
    )


def repeated(items: Seq, times: Term) -> Seq:
    if items.known == () or (
        items.known and times.known is not None and times.known * len(items.known) <= _LONGEST_KNOWN
    ):
        return listed(items.kind, items.known * int(times.known or 0))
    is_single = items.length.known == 1
    return Seq(
        items.kind,
        items.length * most(times, 0),
        lambda index: items.get(term(0) if is_single else index.remainder(items.length)),
    )


def replaced(items: Seq, index: Term, value: Value) -> Seq:
    if items.known is not None and index.known is not None:
        return listed(items.kind, [value if n == index.known else item for n, item in enumerate(items.known)])
    new = settled(value)
    return Seq(items.kind, items.length, lambda other: merged(other.eq(index), new, items.get(other)))


def equal(path: Path, left: Value, right: Value, are_items: bool = False) -> Term:
    """`==`. With `are_items`, identical objects count as equal, even NaN, as within containers."""
    a, b = lifted(left), lifted(right)
    if isinstance(a, Number) and isinstance(b, Number):
        same = numbers.compared(path, "==", a, b)
        if are_items and isinstance(a, Real) and isinstance(b, Real):
            return same | (a.is_nan & b.is_nan & path.fresh("Bool"))
        return same
    if not (isinstance(a, Number | Seq | None) and isinstance(b, Number | Seq | None)):
        return path.heap.objects.equal(left, right, are_items)
    if not (isinstance(a, Seq) and isinstance(b, Seq)):
        return term(a is None and b is None)
    if {a.kind, b.kind} <= {"set", "frozenset", "keys"}:
        return is_subset(path, a, b) & is_subset(path, b, a)
    if a.kind == b.kind == "dict":
        return _has_entries_of(path, a, b) & _has_entries_of(path, b, a)
    if not {a.kind, b.kind} <= {"str", "bytes", "list", "tuple", "deque", "dict", "set"}:
        raise Unsupported("`==` between such containers")
    if a.kind != b.kind or (lengths := a.length.eq(b.length)) is FALSE:
        return FALSE
    if a.known is not None and b.known is not None:
        return all_of([equal(path, x, y, True) for x, y in zip(a.known, b.known, strict=True)])
    length = a.length if b.known is None else b.length
    same = lengths & path.every(length, lambda index: equal(path, a.get(index), b.get(index), True))
    if a.identity is not None and b.identity is not None:
        path.assume(same.eq(a.identity.eq(b.identity)))
    return same


def is_subset(path: Path, part: Seq, whole: Seq) -> Term:
    among = elements(part.members or part)
    return path.every(among.length, lambda index: contains(path, whole, among.get(index)))


def _has_entries_of(path: Path, a: Seq, b: Seq) -> Term:
    def has(index: Term) -> Term:
        key, value = b.get(index).known
        place = key_position(path, a, key)
        return FALSE if place is None else equal(path, at(path, a, place).known[1], value, True)

    if a.known == () or b.known == ():
        return b.length.eq(0)
    return path.every(b.length, has)


def key_position(path: Path, pairs: Seq, key: Value) -> Term | None:
    code = keys.code_of(path, key)
    if pairs.place is None:
        return find(path, elements(pairs), key)
    found = path.named(pairs.place(code))
    return found if path.branch(found >= 0) else None


def starts_at(path: Path, text: Seq, part: Seq, start: Term) -> Term:
    fits = (start >= 0) & (start + part.length <= text.length)
    return fits & path.every(
        part.length, lambda index: text.get(start + index).value.eq(part.get(index).value)
    )


def contains(path: Path, items: Seq, wanted: Value) -> Term:
    if items.kind == "str":
        part = lifted(wanted)
        if not (isinstance(part, Seq) and part.kind == "str"):
            raise Raised(TypeError)
        likely = (
            [starts_at(path, items, part, offset) for offset in (term(0), *items.seams)]
            if part.known is None
            else []
        )
        return any_of(likely) | ~path.every(
            items.length - part.length + 1, lambda index: ~starts_at(path, items, part, index)
        )
    if items.kind in ("set", "frozenset", "dict", "keys"):
        code = keys.code_of(path, wanted)
        if items.place is not None:
            return items.place(code) >= 0
    if items.kind == "bytes" and not (isinstance(wanted, int) and 0 <= wanted < 256):
        raise Unsupported("this use of `in` on bytes")
    if items.kind == "sequence":
        return _in_sequence(path, items, lifted(wanted))
    among = elements(items.members or items)
    if among.known is not None:
        return any_of([equal(path, item, wanted, True) for item in among.known])
    return ~path.every(among.length, lambda index: ~equal(path, among.get(index), wanted, True))


def _in_sequence(path: Path, items: Seq, wanted: Value) -> Term:
    """`in` on a `Sequence`, which may be a string (a substring test) or bytes (which can raise)."""
    item = sample(items)
    if isinstance(item, Ref) or (isinstance(item, Seq) and item.kind != "str"):
        return contains(path, retyped(items, "tuple"), wanted)
    if not (isinstance(wanted, Int) and isinstance(item, Number)):
        raise Unsupported("`in` on a `Sequence`, which may be a string or bytes")
    found = contains(path, retyped(items, "tuple"), wanted)
    may_be_bytes = path.every(items.length, lambda index: items.get(index).value.within(0, 255))
    if path.branch(~wanted.value.within(0, 255) & ~found & may_be_bytes):
        raise Unsupported("a possible `ValueError` from `in`, if the `Sequence` is bytes")
    return found


def find(path: Path, items: Seq, wanted: Value) -> Term | None:
    """The first position of an item."""
    if items.known is not None:
        return next(
            (term(n) for n, item in enumerate(items.known) if path.branch(equal(path, item, wanted, True))),
            None,
        )
    if not path.branch(contains(path, items, wanted)):
        return None
    with path.determined_by("find", signature(items), signature(wanted)):
        found = path.fresh("Int")
    if not isinstance(lifted(wanted), Int | Seq):
        found = path.fresh("Int")
    path.assume(found.below(items.length), equal(path, items.get(found), wanted, True))
    if items.kind != "keys":
        path.assume(path.every(found, lambda index: ~equal(path, items.get(index), wanted, True)))
    return found


def one_value(branches: list[Branch]) -> Value:
    value = settled(branches[-1].outcome)
    for condition, other in reversed(branches[:-1]):
        value = merged(condition, other, value)
    return value


def comprehended(path: Path, source: Seq, step: Step, kind: str) -> Seq:
    """A comprehension over any number of items."""
    variable, branches = path.survey(source.length, lambda index: step(source.get(index)))
    kept = [Branch(branch.condition, branch.outcome[1]) for branch in branches if branch.outcome[0]]
    if not kept:
        return listed(kind, [])
    value = one_value(kept)
    every = Seq(kind, source.length, lambda index: moved(value, variable, index))
    if len(kept) == len(branches):
        return every
    test = any_of(branch.condition for branch in kept)
    return _filtered(path, every, lambda index: test.put(variable, index), variable)


def _filtered(path: Path, every: Seq, keeps: Callable[[Term], Term], variable: Term) -> Seq:
    size, anywhere = every.length, Term("?", "Int")
    with path.determined_by("filter", keeps(anywhere).text):
        origin, place = path.function("Int"), path.function("Int")
    length = total(path, Seq("list", size, lambda index: Int(choose(keeps(index), 1, 0)))).value
    path.assume(length.within(0, size))
    path.assume(path.throughout(variable, size, keeps(variable)).eq(length.eq(size)))
    path.assume(path.throughout(variable, size, ~keeps(variable)).eq(length.eq(0)))
    path.axiom(
        lambda new: new.below(length).implies(
            origin(new).below(size) & keeps(origin(new)) & place(origin(new)).eq(new)
        )
    )
    path.axiom(
        lambda old: (old.below(size) & keeps(old)).implies(
            place(old).below(length) & origin(place(old)).eq(old)
        )
    )
    addends = Seq("list", size, lambda index: merged(keeps(index), every.get(index), 0))
    return Seq(every.kind, length, lambda index: every.get(origin(index)), addends=addends)


def total(path: Path, items: Seq) -> Int:
    """The sum of integers. Sums over a sequence and over its start share one function of the length."""
    size = items.length

    def item(index: Term) -> Term:
        return whole(items.get(index))

    with path.determined_by("sum", item(Term("?", "Int")).text):
        running = path.function("Int")
    found = running(size)
    path.assume(running(term(0)).eq(0), (size > 0).implies(found.eq(running(size - 1) + item(size - 1))))
    with path.determined_by("range", size.text, item(Term("?", "Int")).text):
        lowest, highest = path.fresh("Int"), path.fresh("Int")
        low, high = item(lowest), item(highest)
        path.axiom(lambda index: index.below(size).implies(item(index).within(low, high)))
    # Linear consequences come first, since the solver may not get to use the products.
    facts = [lowest.below(size), highest.below(size), low <= high]
    facts += [(low >= 0).implies(found >= high), (high <= 0).implies(found <= low)]
    facts += [(low >= 1).implies(found >= size), (high <= 1).implies(found <= size)]
    path.assume((size > 0).implies(all_of(facts)))
    if path.has_products:
        path.assume((size > 0).implies(found.within(low * size, high * size)))
    path.recall(lowest)
    path.recall(highest)
    return Int(found)


def precedes(path: Path, op: str, a: Seq, b: Seq) -> Term:
    """`<` or `<=` between strings, which the first difference decides."""
    with path.determined_by("differ", *sorted((signature(a), signature(b)))):
        split = path.fresh("Int")
    shared, x, y = least(a.length, b.length), a.get(split).value, b.get(split).value
    path.assume(split.within(0, shared), (split < shared).implies(~x.eq(y)))
    agree = a.get(term(0)).value.eq(b.get(term(0)).value)
    path.assume(
        path.every(split, lambda index: a.get(index).value.eq(b.get(index).value)), (split > 0).implies(agree)
    )
    return choose(split < shared, x < y, a.length < b.length if op == "<" else a.length <= b.length)


def truth_of(value: Value) -> Term:
    match value := lifted(value):
        case Int():
            return ~value.value.eq(0) if value.truth is None else value.truth
        case Real():
            return ~(value.is_finite & value.value.eq(0))
        case Seq():
            return TRUE if value.kind == "iterator" else value.length > 0
        case Ref() | Opaque():
            raise Unsupported("the truth of an object as an item")
    return term(value is not None)
