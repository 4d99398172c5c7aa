"""Built-in functions and methods that take a whole symbolic sequence."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from liftls.verify.interpreter.machine import EXACT, CallArguments, Raised, Unmodelled, Unsupported, Value
from liftls.verify.smt.terms import TRUE, Term, all_of, least, term
from liftls.verify.symbolic import floats, numbers, sequences
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import (
    Box,
    Int,
    Number,
    Opaque,
    Real,
    Ref,
    Seq,
    as_real,
    boolean,
    lifted,
    listed,
    retyped,
    sample,
    signature,
)

Key = Callable[[Value], Value] | None


def iterated(path: Path, value: Value) -> Seq:
    """The items that iterating over a value yields. This consumes an iterator."""
    if isinstance(value, Ref | Opaque):
        return iterated(path, path.heap.objects.iterable(value))
    items = lifted(value)
    if not isinstance(items, Seq):
        raise (
            Raised(TypeError) if isinstance(items, Number | None) else Unsupported("a loop over such a value")
        )
    if isinstance(value, Box) and items.kind == "iterator":
        check_unchanged(value.sources)
        value.change(path, items)
        value.is_used_up = True
    return sequences.elements(items)


def sources(values: Sequence[Value]) -> list[tuple[Box, Seq]]:
    """The mutable containers that a loop over these values reads lazily, with their present items."""
    return [
        pair for value in values if isinstance(value, Box) for pair in ((value, value.items), *value.sources)
    ]


def check_unchanged(read: Sequence[tuple[Box, Seq]]) -> None:
    if any(box.items is not items for box, items in read):
        raise Unsupported("a change to a list during a loop over it")


def zipped(parts: Sequence[Seq]) -> Seq:
    if all(part.known is not None for part in parts):
        return listed(
            "iterator",
            [listed("tuple", row) for row in zip(*(part.known or () for part in parts), strict=False)],
        )
    length = parts[0].length
    for part in parts[1:]:
        length = least(length, part.length)
    return Seq("iterator", length, lambda index: listed("tuple", [part.get(index) for part in parts]))


def concatenated(path: Path, parts: Seq) -> Seq:
    """The items of all parts in turn. Of many parts, only that each item is in one of them is kept."""
    if parts.known is not None:
        found = listed("list", [])
        for part in parts.known:
            found = sequences.joined(found, iterated(path, part))
        return found
    if getattr(sample(parts), "kind", "") not in ("list", "tuple"):
        raise Unsupported("a loop over such items")
    size = sequences.total(path, Seq("list", parts.length, lambda index: Int(parts.get(index).length))).value
    outer, inner = path.function("Int"), path.function("Int")
    path.assume(size >= 0)
    path.axiom(
        lambda n: n.below(size).implies(
            outer(n).below(parts.length) & inner(n).below(parts.get(outer(n)).length)
        )
    )
    return Seq("list", size, lambda index: parts.get(outer(index)).get(inner(index)))


def counting(start: Term, length: Term, step: int = 1) -> Seq:
    return Seq("range", length, lambda index: Int(start + index * step))


def backwards(items: Seq) -> Seq:
    return replace(
        sequences.stretch(items, items.length - 1, items.length, -1), addends=items.addends or items
    )


def every(path: Path, items: Seq, wanted: bool) -> Term:
    """Whether the truth of each item is as wanted."""
    among = items.members or items
    if among.known is not None:
        return all_of([sequences.truth_of(item).eq(term(wanted)) for item in among.known])
    return path.every(among.length, lambda index: sequences.truth_of(among.get(index)).eq(term(wanted)))


def total(path: Path, items: Seq) -> Value:
    if items.known is not None and all(isinstance(lifted(item), Int) for item in items.known):
        return Int(sum((sequences.whole(item) for item in items.known), term(0)))
    if isinstance(item := sample(items), Opaque):
        return path.heap.objects.operation(item)
    if not isinstance(item, Number):
        raise Unsupported("a sum of such items")
    if isinstance(item, Int):
        return sequences.total(path, items.addends or items)
    if not item.fits:
        raise Unsupported("a sum of numbers of mixed types")
    # Python 3.12 began to add floats with a correction, so nothing here rests on how it rounds.
    found = floats.some_float(path, "sum", signature(items))
    are_ints = path.every(items.length, lambda index: as_real(items.get(index)).is_int)
    are_positive = path.every(
        items.length, lambda index: numbers.ordered("<=", Int(term(0)), items.get(index))
    )
    path.assume(are_ints.implies(found.is_finite & (abs(found.value) <= items.length * EXACT)))
    path.assume(are_positive.implies(~found.is_nan & (found.value >= 0)))
    return Real(found.value, found.is_nan, found.is_inf, are_ints, False)


def _keys(path: Path, items: Seq, key: Key) -> Seq:
    """The sort keys of the items. Only numbers, strings and tuples of them are sure to be comparable."""
    keys = sequences.comprehended(path, items, lambda item: (True, key(item)), "list") if key else items
    if not _is_orderable(sample(keys)):
        raise Unsupported("the order of such items")
    return keys


def _is_orderable(key: Value) -> bool:
    if isinstance(key, Seq) and key.kind == "tuple" and key.known:
        return all(_is_orderable(lifted(part)) for part in key.known)
    return isinstance(key, Number) or (isinstance(key, Seq) and key.kind == "str")


def extreme(path: Path, name: str, items: Seq, key: Key) -> Value:
    """`min` or `max` of a non-empty sequence. A NaN is the result only if it comes first."""
    keys = _keys(path, items, key)
    with path.determined_by(name, signature(keys)):
        place = path.fresh("Int")
        if isinstance(best := keys.get(place), Number):

            def beats(index: Term) -> Term:
                return numbers.ordered(
                    "<", *((best, keys.get(index)) if name == "max" else (keys.get(index), best))
                )

            path.axiom(lambda index: index.below(items.length).implies(~beats(index)))
            path.assume(as_real(best).is_nan.eq(as_real(keys.get(term(0))).is_nan))
    path.assume(place.below(items.length))
    path.recall(place)
    return items.get(place)


def ordered(path: Path, items: Seq, arguments: CallArguments) -> Seq:
    is_reversed = arguments.named.get("reverse", False)
    if not isinstance(is_reversed, bool) or arguments.named.keys() - {"reverse"}:
        raise Unsupported("this way of sorting")
    if items.known == ():
        return retyped(items, "list")
    keys, size = _keys(path, items, arguments.key), items.length
    has_order = TRUE
    if isinstance(sample(keys), Real):
        has_order = path.every(size, lambda index: ~as_real(keys.get(index)).is_nan)
    with path.determined_by("sorted", str(is_reversed), signature(keys)):
        origin, place = path.function("Int"), path.function("Int")

        def follows(a: Term, b: Term) -> Term:
            pair = (keys.get(origin(a)), keys.get(origin(b)))[:: -1 if is_reversed else 1]
            return (has_order & (a >= 0) & (a < b) & (b < size)).implies(numbers.ordered("<=", *pair))

        def is_kept(old: Term) -> Term:
            # Mentioning the item makes the solver instantiate this fact wherever the item occurs.
            a, b = keys.get(old), keys.get(origin(place(old)))
            same = a.value.eq(b.value) if isinstance(a, Number) else a.length.eq(b.length)
            return old.below(size).implies(place(old).below(size) & origin(place(old)).eq(old) & same)

        path.axiom(lambda new: new.below(size).implies(origin(new).below(size) & place(origin(new)).eq(new)))
        path.axiom(is_kept)
        if isinstance(sample(keys), Number):
            path.axiom(follows, 2)
    if items.members and not is_reversed and isinstance(sample(keys), Int):
        # Sorting what is in order changes nothing.
        is_in_order = path.every(size - 1, lambda n: keys.get(n).value <= keys.get(n + 1).value)
        path.axiom(lambda index: (is_in_order & index.below(size)).implies(origin(index).eq(index)))
    return Seq(
        "list",
        size,
        lambda index: items.get(origin(index)),
        members=items.members or items,
        addends=items.addends or items,
    )


def change(path: Path, holder: Value, items: Seq) -> None:
    if not isinstance(holder, Box):
        raise Unsupported("a change to a list that may have another name")
    holder.change(path, items)


def method(path: Path, holder: Value, name: str, arguments: CallArguments) -> Value:
    items, values = lifted(holder), arguments.values
    if name == "sort" and items.kind == "list" and not values:
        return change(path, holder, ordered(path, items, arguments))
    if arguments.named:
        raise Unsupported(f"this use of `{name}`")
    match items.kind, name, *values:
        case (("list" | "deque"), "copy"):
            return Box(path, items)
        case (("list" | "deque"), "clear"):
            return change(path, holder, listed(items.kind, []))
        case (("list" | "deque"), "append", item):
            return change(path, holder, sequences.joined(items, listed(items.kind, [item])))
        case (("list" | "deque"), "extend", more):
            return change(path, holder, sequences.joined(items, iterated(path, more)))
        case "list", "reverse":
            return change(path, holder, backwards(items))
        case "list", "insert", index, item if not path.branch(abs(sequences.whole(index)) >= 2**63):
            before = sequences.sliced(path, items, None, index, None)
            after = sequences.sliced(path, items, index, None, None)
            return change(
                path, holder, sequences.joined(sequences.joined(before, listed("list", [item])), after)
            )
        case ("list" | "deque", "pop") | ("list", "pop", _):
            if values and path.branch(abs(sequences.whole(values[0])) >= 2**63):
                raise Unsupported("an index this large")
            place = sequences.position(path, items, values[0] if values else -1)
            item = sequences.at(path, items, place)
            change(
                path, holder, without(items, place) if values else sequences.stretch(items, term(0), place)
            )
            return item
        case (("list" | "tuple"), ("index" | "remove"), item) if name == "index" or items.kind == "list":
            if (found := sequences.find(path, items, item)) is None:
                raise Raised(ValueError)
            return Int(found) if name == "index" else change(path, holder, without(items, found))
        case (("list" | "tuple"), "count", item):
            return total(
                path,
                sequences.comprehended(
                    path,
                    items,
                    lambda element: (True, boolean(sequences.equal(path, element, item, True))),
                    "list",
                ),
            )
        case "deque", "appendleft", item:
            return change(path, holder, sequences.joined(listed("deque", [item]), items))
        case "deque", "popleft":
            item = sequences.at(path, items, sequences.position(path, items, 0))
            change(path, holder, sequences.stretch(items, term(1), items.length - 1))
            return item
    raise Unmodelled(name)


def without(items: Seq, place: Term) -> Seq:
    return sequences.joined(
        sequences.stretch(items, term(0), place),
        sequences.stretch(items, place + 1, items.length - place - 1),
    )
