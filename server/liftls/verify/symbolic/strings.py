"""The methods of symbolic strings. Beyond ASCII, only what holds for all Unicode versions is assumed."""

from __future__ import annotations

import itertools
import re
import string
from collections.abc import Callable, Sequence
from contextlib import nullcontext

from liftls.data.jobs import Shape
from liftls.verify.interpreter.machine import CallArguments, Raised, Unmodelled, Unsupported, Value
from liftls.verify.smt.terms import Term, any_of, choose, least, most, term
from liftls.verify.symbolic import keys, sequences, unknowns
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import (
    Box,
    Int,
    Opaque,
    Real,
    Seq,
    boolean,
    lifted,
    listed,
    sample,
    signature,
)

_SPACES = ((9, 13), (28, 32), (133, 133), (160, 160), (5760, 5760), (8192, 8202), (8232, 8233))
_SPACES_BEYOND = (8239, 8287, 12288)
# The ranges of ASCII code points for which each test is true.
_CLASSES = {
    "isdigit": ((48, 57),),
    "isdecimal": ((48, 57),),
    "isnumeric": ((48, 57),),
    "isalpha": ((65, 90), (97, 122)),
    "isalnum": ((48, 57), (65, 90), (97, 122)),
    "isspace": _SPACES[:2],
}
_CASES = ("upper", "lower", "casefold", "title", "capitalize", "swapcase")
# Python refuses to print an integer of more than 4,300 digits, or as few as 640 if it is told so.
_PRINTABLE = 10**640


def text_of(value: Value) -> Seq:
    if isinstance(found := lifted(value), Seq) and found.kind == "str":
        return found
    raise Unsupported("something other than a `str` where one is needed")


def printed(path: Path, value: Value, spec: str = "") -> Value:
    """`format(value, spec)`."""
    number = lifted(value)
    if isinstance(number, Seq) and number.kind == "str" and not spec:
        return number
    if not isinstance(number, Int | Real):
        return path.heap.objects.printed(value, "", spec)
    is_fixed = spec[:1] == "." and spec[1:-1].isdigit() and len(spec) < 5 and spec[-1] == "f"
    if spec and not (is_fixed and isinstance(number, Real) and number.fits):
        raise Unsupported(f"the format `{spec}`")
    if path.branch((abs(number.value) >= _PRINTABLE) & path.fresh("Bool")):
        raise Raised(ValueError, "Python limits the digits of an integer that it prints")
    # A float's `signature` cannot tell 0.0 from -0.0, which print differently.
    with path.determined_by("print", signature(number)) if isinstance(number, Int) else nullcontext():
        found = unknowns.text(path)
    path.assume(found.length > 0)
    if isinstance(number, Int):
        size = found.length - choose(number.value < 0, 1, 0)
        digits = [(abs(number.value) < 10**n).eq(size <= n) for n in range(1, 7)]
        path.assume(*(number.is_bool | fact for fact in (size > 0, *digits)))
    return found


def method(path: Path, text: Seq, name: str, values: Sequence[Value]) -> Value:
    match name, *values:
        case (("startswith" | "endswith"), Seq(kind="tuple", known=tuple(affixes))):
            found = [_affixed(path, text, name, text_of(affix)) for affix in affixes]
            return boolean(any_of(map(sequences.truth_of, found)))
        case (("startswith" | "endswith" | "removeprefix" | "removesuffix"), affix):
            return _affixed(path, text, name, text_of(affix))
        case (("strip" | "lstrip" | "rstrip"),):
            return _stripped(path, text, name, "", is_space)
        case (("strip" | "lstrip" | "rstrip"), str(chars)):
            return _stripped(
                path, text, name, repr(chars), lambda point: any_of(point.eq(ord(char)) for char in chars)
            )
        case (_,) if name in _CASES:
            return _recased(path, text, name)
        case (_,) if name in _CLASSES:
            return boolean(
                (text.length > 0)
                & path.every(text.length, lambda index: is_in(path, name, text.get(index).value))
            )
        case (("partition" | "rpartition"), str(separator)) if separator:
            start = _found(path, text, "find" if name == "partition" else "rfind", text_of(separator))
            if isinstance(start, int):
                return listed("tuple", [text, "", ""][:: 1 if name == "partition" else -1])
            end = start.value + len(separator)
            rest = sequences.stretch(text, end, text.length - end)
            return listed("tuple", [sequences.stretch(text, term(0), start.value), separator, rest])
        case (("isupper" | "islower" | "istitle" | "isidentifier"),):
            with path.determined_by(name, signature(text)):
                return boolean((text.length > 0) & path.fresh("Bool"))
        case (("find" | "rfind" | "index" | "rindex"), part):
            return _found(path, text, name, text_of(part))
        case "count", part:
            return Int(_count(path, text, text_of(part)))
        case "replace", old, new:
            return _replaced(path, text, text_of(old), text_of(new))
        case ("split",) | ("split", _) | ("splitlines",) if None not in values:
            return Box(path, _split(path, text, name, text_of(values[0]) if values else None))
        case (("split" | "rsplit"), separator, int(cuts)) if separator is not None and 0 <= cuts < 1000:
            return Box(path, _split(path, text, name, text_of(separator), cuts))
        case (("ljust" | "rjust" | "center" | "zfill"), width, *fill) if len(fill) <= (name != "zfill"):
            return _padded(path, text, name, sequences.whole(width), text_of(fill[0] if fill else " "))
    raise Unmodelled(name)


def filled(path: Path, template: str, arguments: CallArguments) -> Value:
    """`template.format(...)`, where each field is a position or a keyword."""
    domain, found, values = path.heap.domain, "", dict[str, Value](arguments.named)
    values |= {str(position): value for position, value in enumerate(arguments.values)}
    try:
        parts = list(string.Formatter().parse(template))
    except ValueError:
        raise Raised(ValueError) from None
    names = [name for _, name, _, _ in parts if name is not None]
    numbers = map(str, itertools.count())
    for literal, name, spec, conversion in parts:
        found = domain.binary("+", found, literal)
        if name is not None:
            is_mixed = "" in names and any(other.isdigit() for other in names)
            if (name := name or next(numbers)) not in values or "{" in (spec or "") or is_mixed:
                raise Unsupported("this format")
            found = domain.binary("+", found, domain.formatted(values[name], conversion or "", spec or ""))
    return found


def interpolated(path: Path, template: str, given: Value) -> Value:
    """`template % given`, with only `%s`, `%r` and `%d`."""
    items, parts = lifted(given), re.split(r"%(.?)", template, flags=re.DOTALL)
    is_tuple = isinstance(items, Seq) and items.kind in ("tuple", "sequence")
    values, codes = (items.known if is_tuple else (given,)), [code for code in parts[1::2] if code != "%"]
    if values is None or len(values) != len(codes) or not set(codes) <= set("srd"):
        raise Unsupported("this format")
    domain, found, left = path.heap.domain, parts[0], iter(values)
    for code, literal in zip(parts[1::2], parts[2::2], strict=True):
        value = "%" if code == "%" else next(left)
        value = Int(sequences.whole(value)) if code == "d" and not isinstance(value, Opaque) else value
        found = domain.binary(
            "+", domain.binary("+", found, domain.formatted(value, "r" if code == "r" else "s", "")), literal
        )
    return found


def parsed_int(path: Path, text: Seq) -> Int:
    """`int(text)`. Only digits, after a sign or none, are sure to be accepted."""
    first = text.get(term(0)).value
    is_signed = (text.length > 1) & (first.eq(ord("-")) | first.eq(ord("+")))
    are_digits = path.every(
        text.length, lambda index: is_in(path, "isdecimal", text.get(index).value) | (index.eq(0) & is_signed)
    )
    if path.branch(text.length.eq(0)) or (not path.branch(are_digits) and path.branch(path.fresh("Bool"))):
        raise Raised(ValueError)
    if not path.check(text.length > 640).is_impossible:
        path.grant("digits")
    found = path.shared("int_of", "Int", keys.identity_of(path, text))
    path.assume((are_digits & ~first.eq(ord("-"))).implies(found >= 0))
    path.assume((are_digits & first.within(ord("1"), ord("9"))).implies(found > 0))
    path.assume((text.length.eq(1) & first.within(48, 57)).implies(found.eq(first - 48)))
    path.assume(*((text.length <= size).implies(abs(found) < 10**size) for size in (1, 2, 3, 4, 9)))
    return Int(found)


def is_space(point: Term) -> Term:
    return any_of(
        [*(point.within(*span) for span in _SPACES), *(point.eq(space) for space in _SPACES_BEYOND)]
    )


def is_in(path: Path, name: str, point: Term) -> Term:
    with path.determined_by(name):
        table = path.function("Bool")
    return choose(point < 128, any_of(point.within(*span) for span in _CLASSES[name]), table(point))


def _affixed(path: Path, text: Seq, name: str, affix: Seq) -> Value:
    is_front, rest = name in ("startswith", "removeprefix"), text.length - affix.length
    has = sequences.starts_at(path, text, affix, term(0) if is_front else rest)
    if not name.startswith("remove"):
        return boolean(has)
    return sequences.stretch(text, affix.length if is_front else term(0), rest) if path.branch(has) else text


def _stripped(path: Path, text: Seq, name: str, key: str, is_cut: Callable[[Term], Term]) -> Seq:
    def cuts(index: Term) -> Term:
        return is_cut(text.get(index).value)

    with path.determined_by(name, key, signature(text)):
        start = term(0) if name == "rstrip" else path.fresh("Int")
        stop = text.length if name == "lstrip" else path.fresh("Int")
        path.axiom(
            lambda index: (index.below(text.length) & ((index < start) | (index >= stop))).implies(
                cuts(index)
            )
        )
    path.assume(start.within(0, stop), stop <= text.length)
    if name != "rstrip":
        path.assume((start < stop).implies(~cuts(start)))
    if name != "lstrip":
        path.assume((start < stop).implies(~cuts(stop - 1)))
    return sequences.stretch(text, start, stop - start)


def _recased(path: Path, text: Seq, name: str) -> Seq:
    """`upper`, `lower` and the like. One character may become up to three, as `ß` becomes `SS`."""
    with path.determined_by(name, signature(text)):
        found = unknowns.text(path)
    is_ascii = path.every(text.length, lambda index: text.get(index).value < 128)
    path.assume(
        found.length.within(text.length, text.length * 3), is_ascii.implies(found.length.eq(text.length))
    )
    if name in ("upper", "lower"):
        first, shift = (97, -32) if name == "upper" else (65, 32)

        def agrees(index: Term) -> Term:
            point = text.get(index).value
            return choose(point.within(first, first + 25), point + shift, point).eq(found.get(index).value)

        path.assume(is_ascii.implies(path.every(text.length, agrees)))
    return found


def _found(path: Path, text: Seq, name: str, part: Seq) -> Value:
    if not path.branch(sequences.contains(path, text, part)):
        if name.endswith("index"):
            raise Raised(ValueError)
        return -1
    with path.determined_by("last" if name[0] == "r" else "first", signature(text), signature(part)):
        start = path.fresh("Int")
    path.assume(sequences.starts_at(path, text, part, start))
    if name[0] != "r":
        path.assume(path.every(start, lambda index: ~sequences.starts_at(path, text, part, index)))
    return Int(start)


def _count(path: Path, text: Seq, part: Seq) -> Term:
    with path.determined_by("count", signature(text), signature(part)):
        count: Term = path.fresh("Int")
    path.assume(choose(part.length > 0, count.within(0, text.length), count.eq(text.length + 1)))
    path.assume((count > 0).eq(sequences.contains(path, text, part)))
    if part.known:
        path.assume(count * part.length <= text.length)
    return count


def _replaced(path: Path, text: Seq, old: Seq, new: Seq) -> Seq:
    if old.length.known == new.length.known == 1:
        before, after = old.get(term(0)).value, new.get(term(0)).value
        return Seq(
            "str",
            text.length,
            lambda index: Int(choose(text.get(index).value.eq(before), after, text.get(index).value)),
        )
    with path.determined_by("replace", *map(signature, (text, old, new))):
        found = unknowns.text(path)
    count = _count(path, text, old)
    path.assume(found.length.eq(text.length + count * (new.length - old.length)))
    path.assume(count.eq(0).implies(sequences.equal(path, found, text)))
    if old.length.known == 1:
        path.assume(sequences.contains(path, found, old).implies(sequences.contains(path, new, old)))
    return found


def _split(path: Path, text: Seq, name: str, separator: Seq | None, cuts: int | None = None) -> Seq:
    if separator and path.branch(separator.length.eq(0)):
        raise Raised(ValueError)
    with path.determined_by(name, str(cuts), signature(text), signature(separator)):
        parts: Seq = unknowns.unknown(path, Shape("list", (Shape("str"),)))
    shortest = int(name == "split" and not separator)
    path.assume(path.every(parts.length, lambda index: parts.get(index).length.within(shortest, text.length)))
    cut = separator.get(term(0)).value if separator and separator.length.known == 1 and cuts is None else None

    def is_clean(index: Term) -> Term:
        def is_kept(point: Term) -> Term:
            if cut is not None:
                return ~point.eq(cut)
            return ~is_space(point) if shortest else ~point.within(10, 13)

        part = parts.get(index)
        return path.every(part.length, lambda inner: is_kept(part.get(inner).value))

    if cut is not None or not separator:
        path.assume(path.every(parts.length, is_clean))
    if separator:
        count = _count(path, text, separator)
        path.assume(parts.length.eq((count if cuts is None else least(count, term(cuts))) + 1))
    else:
        path.assume(parts.length <= text.length)
    return parts


def _padded(path: Path, text: Seq, name: str, width: Term, fill: Seq) -> Seq:
    if fill.length.known != 1:
        raise Unsupported("this way of padding")
    padding = sequences.repeated(fill, width - text.length)
    if name in ("ljust", "rjust"):
        return sequences.joined(text, padding) if name == "ljust" else sequences.joined(padding, text)
    with path.determined_by(name, width.text, signature(text), signature(fill)):
        found = unknowns.text(path)
    return Seq("str", most(text.length, width), found.get)


def join(path: Path, separator: Seq, parts: Seq) -> Seq:
    if parts.known is not None:
        found = text_of(parts.known[0] if parts.known else "")
        for part in parts.known[1:]:
            found = sequences.joined(sequences.joined(found, separator), text_of(part))
        return found
    if isinstance(item := sample(parts), Opaque):
        path.heap.objects.operation(item)
        return unknowns.text(path)
    is_single = text_of(item).length.known == 1
    if is_single and separator.known == ():
        return Seq("str", parts.length, lambda index: parts.get(index).get(term(0)))
    with path.determined_by("join", signature(separator), signature(parts)):
        found = unknowns.text(path)
    size = sequences.total(path, Seq("list", parts.length, lambda index: Int(parts.get(index).length))).value
    return Seq("str", size + separator.length * most(parts.length - 1, 0), found.get)
