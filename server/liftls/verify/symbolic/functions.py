"""Built-in and `math` functions on symbolic arguments."""

from __future__ import annotations

import functools
from fractions import Fraction

from liftls.verify.interpreter.machine import (
    EXACT,
    CallArguments,
    Raised,
    Routine,
    Unmodelled,
    Unsupported,
    Value,
)
from liftls.verify.smt.terms import Term, choose, term
from liftls.verify.symbolic import containers, floats, numbers, sequences, strings, tables
from liftls.verify.symbolic.containers import iterated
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
    integer,
    lifted,
    listed,
    merged,
    retyped,
    sample,
    signature,
)

_ROUNDINGS = {
    "math.floor": "floor",
    "math.ceil": "ceil",
    "math.trunc": "trunc",
    "int": "trunc",
    "round": "round",
}


# These go through the items of their first argument.
ITERATING = (
    *(
        "min",
        "max",
        "sorted",
        "enumerate",
        "all",
        "any",
        "sum",
        "list",
        "tuple",
        "set",
        "frozenset",
        "zip",
        "iter",
    ),
    *("collections.deque", "itertools.pairwise", "itertools.islice"),
)


def call(path: Path, name: str, arguments: CallArguments) -> Value:
    values = arguments.values
    if (
        name in ("min", "max")
        and values
        and arguments.named.keys() <= ({"default"} if len(values) == 1 else set())
    ):
        return _extreme(path, name, arguments)
    if name == "sorted" and len(values) == 1:
        return Box(path, containers.ordered(path, iterated(path, values[0]), arguments))
    if name == "enumerate" and len(values) == 1 and list(arguments.named) == ["start"]:
        values = [*values, arguments.named["start"]]
    elif arguments.named:
        raise Unmodelled(name)
    given = [lifted(value) for value in values]
    if name == "int" and len(given) == 1 and getattr(given[0], "kind", "") == "str":
        return strings.parsed_int(path, given[0])
    if name == "str" and len(given) == 1:
        return strings.printed(path, given[0])
    if name == "print":
        for value in values:
            strings.printed(path, "" if value is None else value)
        return None
    if given and all(isinstance(value, Number) for value in given):
        return _of_numbers(path, name, given)
    return _of_sequences(path, name, list(values))


def _of_numbers(path: Path, name: str, given: list[Value]) -> Value:
    match name, given:
        case "abs", [number]:
            return numbers.magnitude(number)
        case _, [number] if name in _ROUNDINGS:
            whole = numbers.to_whole(path, _ROUNDINGS[name], number)
            return (
                Int(whole.value, path.fresh("Bool") & number.is_bool)
                if name.startswith("math") and isinstance(number, Int)
                else whole
            )
        case "round", [number, Int(value=Term(known=int(places)))] if 0 <= places <= 20:
            return Int(number.value) if isinstance(number, Int) else floats.to_places(path, number, places)
        case "float" | "math.fabs", [number]:
            found = floats.converted(path, as_real(number))
            return found if name == "float" else numbers.magnitude(found)
        case "math.isnan" | "math.isinf" | "math.isfinite", [number]:
            found = floats.converted(path, as_real(number))
            return boolean({"nan": found.is_nan, "inf": found.is_inf}.get(name[7:], found.is_finite))
        case "math.sqrt", [number]:
            return floats.square_root(path, as_real(number))
        case "math.isclose", [a, b]:
            return boolean(
                _is_close(path, floats.converted(path, as_real(a)), floats.converted(path, as_real(b)))
            )
        case "math.log" | "math.log2" | "math.log10", [number]:
            return _logarithm(path, name, as_real(number))
        case "divmod", [Int() as a, Int() as b]:
            return listed("tuple", [numbers.binary(path, op, a, b) for op in ("//", "%")])
        case "chr", [Int(value=point)]:
            if not path.branch(point.within(0, 0x10FFFF)):
                raise Unsupported("`chr` out of range")
            return listed("str", [Int(point)])
        case "math.isqrt", [Int(value=square)]:
            if path.branch(square < 0):
                raise Raised(ValueError)
            with path.determined_by(name, square.text):
                root = path.fresh("Int")
            path.assume(root >= 0, root * root <= square, (root + 1) * (root + 1) > square)
            return Int(root)
        case "math.gcd", [Int(value=a), Int(value=b)]:
            with path.determined_by(name, a.text, b.text):
                factor = path.fresh("Int")
            path.assume(factor >= 0, factor.eq(0).eq(a.eq(0) & b.eq(0)))
            path.assume(
                *(
                    operand.eq(0) | ((factor <= abs(operand)) & operand.remainder(factor).eq(0))
                    for operand in (a, b)
                )
            )
            return Int(factor)
        case "range", [Int(value=start), Int(value=stop), Int(value=Term(known=None) as step)]:
            return _stepping(path, start, stop, step)
        case "range", bounds if len(bounds) <= 3:
            return _range(
                *[sequences.whole(bound) for bound in (bounds if len(bounds) > 1 else [0, *bounds])]
            )
    raise Unmodelled(name)


def _is_close(path: Path, a: Real, b: Real) -> Term:
    gap, size = abs(a.value - b.value), abs(a.value)
    is_near = a.is_finite & b.is_finite & (gap * 10**10 <= size) & (size >= Fraction(1, 10**290))
    with path.determined_by("isclose", signature(a), signature(b)):
        return floats.equal(a, b) | is_near | (a.is_finite & b.is_finite & path.fresh("Bool"))


def _logarithm(path: Path, name: str, number: Real) -> Real:
    if path.branch(~number.is_nan & (number.value <= 0)):
        raise Raised(ValueError)
    found = floats.some_float(path, name, signature(number))
    signs = (number.value >= 1).implies(found.value >= 0) & (number.value <= 1).implies(found.value <= 0)
    path.assume(number.is_finite.implies(found.is_finite & signs))
    return found


def _stepping(path: Path, start: Term, stop: Term, step: Term) -> Seq:
    """A range whose step is not constant. Its items are known to lie between its ends, and to start there."""
    if path.branch(step.eq(0)):
        raise Raised(ValueError)
    sign = 1 if path.branch(step > 0) else -1
    span = (stop - start) * sign
    with path.determined_by("range", start.text, stop.text, step.text):
        length, offset = path.fresh("Int"), path.function("Int")
        path.axiom(lambda index: index.below(length).implies(offset(index).within(index, span - 1)))
    path.assume(choose(span > 0, length.within(1, span), length.eq(0)), offset(term(0)).eq(0))
    return Seq("range", length, lambda index: Int(start + offset(index) * sign))


def _range(start: Term, stop: Term, step: Term | None = None) -> Seq:
    stride = 1 if step is None else step.known
    if not stride:
        raise Unsupported("a range with this step")
    items = containers.counting(start, sequences.count_between(start, stop, int(stride)), int(stride))
    if start.known is not None and items.length.known is not None and items.length.known <= 200:
        return listed(
            "range", range(int(start.known), int(start.known + items.length.known * stride), int(stride))
        )
    return items


def _of_sequences(path: Path, name: str, values: list[Value]) -> Value:
    match name, *values:
        case "len", value:
            if not isinstance(items := lifted(value), Seq) or items.kind == "iterator":
                raise (
                    Raised(TypeError) if isinstance(items, Number | Seq | None) else Unsupported("this `len`")
                )
            if items.kind == "range" and path.branch(items.length >= 2**63):
                raise Raised(OverflowError)
            return integer(items.length)
        case "ord", value:
            if not path.branch((text := strings.text_of(value)).length.eq(1)):
                raise Raised(TypeError)
            return sequences.at(path, text, term(0))
        case (("all" | "any"), value):
            holds = containers.every(path, iterated(path, value), name == "all")
            return boolean(holds if name == "all" else ~holds)
        case "sum", value:
            return containers.total(path, iterated(path, value))
        case "sum", value, start if isinstance(lifted(start), Int):
            return Int(
                sequences.whole(containers.total(path, iterated(path, value))) + sequences.whole(start)
            )
        case (("list" | "tuple" | "collections.deque"), *value) if len(value) < 2:
            items = retyped(iterated(path, value[0]) if value else listed(name, []), name.rpartition(".")[2])
            return items if name == "tuple" else Box(path, items)
        case (("set" | "frozenset"), *value) if len(value) < 2:
            items = tables.distinct(path, iterated(path, value[0]) if value else listed(name, []), name)
            return Box(path, items) if name == "set" else items
        case (("dict" | "collections.OrderedDict"), *value) if len(value) < (2 if name == "dict" else 1):
            return Box(path, tables.dictionary(path, value[0]) if value else listed("dict", []))
        case "collections.defaultdict", Routine() as factory:
            made = Box(path, listed("dict", []))
            made.factory = factory
            return made
        case "iter", value:
            return _iterator(path, iterated(path, value), values)
        case "next", Box(items=Seq(kind="iterator") as items) as iterator, *default if len(default) < 2:
            containers.check_unchanged(iterator.sources)
            if path.branch(items.length > 0):
                iterator.change(path, sequences.stretch(items, term(1), items.length - 1))
                return sequences.at(path, items, term(0))
            if not default:
                raise Raised(StopIteration)
            return default[0]
        case (("concatenated" | "itertools.chain.from_iterable"), value):
            items = containers.concatenated(path, iterated(path, value))
            return Box(path, items) if name == "concatenated" else _iterator(path, items, values)
        case "itertools.chain", first, *others:
            parts = [retyped(iterated(path, value), "iterator") for value in (first, *others)]
            return _iterator(path, functools.reduce(sequences.joined, parts), values)
        case "itertools.pairwise", value:
            items = iterated(path, value)
            return _iterator(
                path, containers.zipped([items, sequences.sliced(path, items, 1, None, None)]), values
            )
        case "itertools.islice", value, stop if not path.branch(~sequences.whole(stop).within(0, EXACT)):
            return _iterator(path, sequences.sliced(path, iterated(path, value), None, stop, None), values)
        case _, value, wanted if name.startswith("bisect.") and getattr(lifted(value), "kind", "") == "list":
            return _bisected(path, name, value, wanted)
        case "reversed", value if getattr(lifted(value), "kind", "") in sequences.INDEXED:
            return _iterator(path, containers.backwards(iterated(path, value)), values)
        case "enumerate", value, *start if len(start) < 2:
            items, first = iterated(path, value), sequences.whole(start[0] if start else 0)
            places = (
                _range(first, first + items.length)
                if items.known is not None
                else containers.counting(first, items.length)
            )
            return _iterator(path, containers.zipped([places, items]), values)
        case "zip", _, *_:
            return _iterator(path, containers.zipped([iterated(path, value) for value in values]), values)
    raise Unmodelled(name)


def _bisected(path: Path, name: str, holder: Value, wanted: Value) -> Value:
    """The place that a binary search finds has the right neighbours, even if the list is not sorted."""
    items, number = lifted(holder), sequences.whole(wanted)
    with path.determined_by("left" if name.endswith("left") else "right", signature(items), number.text):
        place = path.fresh("Int")
    before, after = (sequences.whole(items.get(index)) for index in (place - 1, place))
    bounds = (
        (before < number, number <= after) if name.endswith("left") else (before <= number, number < after)
    )
    path.assume(
        place.within(0, items.length),
        (place > 0).implies(bounds[0]),
        (place < items.length).implies(bounds[1]),
    )
    if "insort" not in name:
        return Int(place)
    return containers.method(path, holder, "insert", CallArguments([Int(place), wanted]))


def _iterator(path: Path, items: Seq, over: list[Value]) -> Box:
    return Box(path, retyped(items, "iterator"), containers.sources(over))


def _extreme(path: Path, name: str, arguments: CallArguments) -> Value:
    values, key = arguments.values, arguments.key
    items = iterated(path, values[0]) if len(values) == 1 else listed("tuple", values)
    if path.branch(items.length.eq(0)):
        if "default" in arguments.named:
            return arguments.named["default"]
        raise Raised(ValueError)
    if items.known is None and isinstance(item := sample(items), Opaque) and not key:
        return path.heap.objects.operation(item)
    if items.known is None:
        return containers.extreme(path, name, items, key)
    with path.leaving_lists_alone():
        ranked = [(item, key(item) if key else item) for item in items.known]
    best, rank = ranked[0]
    for candidate, other in ranked[1:]:
        wins = precedes(path, "<", *((rank, other) if name == "max" else (other, rank)))
        if name == "max" and any(isinstance(side, Ref) for side in (rank, other)):
            raise Unsupported("`max` of objects")
        if all(isinstance(lifted(value), Int) for value in (best, rank, candidate, other)):
            best, rank = merged(wins, candidate, best), merged(wins, other, rank)
        elif path.branch(wins):
            best, rank = candidate, other
    return best


def precedes(path: Path, op: str, left: Value, right: Value) -> Term:
    """`<` or `<=`."""
    a, b = lifted(left), lifted(right)
    if isinstance(a, Number) and isinstance(b, Number):
        return numbers.compared(path, op, a, b)
    if not (isinstance(a, Number | Seq | None) and isinstance(b, Number | Seq | None)):
        return term(path.heap.domain.truth(path.heap.objects.ordered(op, left, right)))
    if not (isinstance(a, Seq) and isinstance(b, Seq)):
        raise Raised(TypeError)
    if a.kind == b.kind and a.kind in ("str", "bytes"):
        return sequences.precedes(path, op, a, b)
    if {a.kind, b.kind} <= {"set", "frozenset"}:
        is_within = sequences.is_subset(path, a, b)
        return is_within if op == "<=" else is_within & ~sequences.is_subset(path, b, a)
    if a.kind == b.kind and a.kind in ("tuple", "list") and a.known is not None and b.known is not None:
        for x, y in zip(a.known, b.known, strict=False):
            if not path.branch(sequences.equal(path, x, y, True)):
                return precedes(path, op, x, y)
        return term(len(a.known) < len(b.known) + (op == "<="))
    raise Unsupported("the order of such values")
