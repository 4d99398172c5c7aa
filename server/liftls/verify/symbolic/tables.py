"""Symbolic sets and dictionaries."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from liftls.verify.interpreter.machine import CallArguments, Raised, Unmodelled, Unsupported, Value
from liftls.verify.smt.terms import Term, choose, least, term
from liftls.verify.symbolic import containers, keys, sequences, unknowns
from liftls.verify.symbolic.containers import change, iterated
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Box, Seq, boolean, lifted, listed, retyped, sample, signature

SETS = ("set", "frozenset", "keys")
_OPERATORS = {"|": "union", "&": "intersection", "-": "difference"}


def distinct(path: Path, items: Seq, kind: str = "set") -> Seq:
    """The set of some items. Its order is unknown, even between equal sets."""
    if items.known == ():
        return retyped(items, kind)
    among = items.members or items
    if among.known is None:
        path.survey(among.length, lambda index: keys.code_of(path, among.get(index)))
    for element in among.known or ():
        keys.code_of(path, element)
    length = items.length
    if items.kind not in SETS:
        with path.determined_by("set", signature(items)):
            length = path.fresh("Int")
        path.assume(length.within(least(items.length, 1), items.length))
        if items.known is not None and len(items.known) <= 8:
            before = (listed("tuple", items.known[:n]) for n in range(len(items.known)))
            news = (
                ~sequences.contains(path, seen, item) for seen, item in zip(before, items.known, strict=True)
            )
            path.assume(length.eq(sum((choose(is_new, 1, 0) for is_new in news), term(0))))
    return _shuffled(path, items, kind, length, items.place if items.kind in SETS else None)


def _shuffled(path: Path, items: Seq, kind: str, length: Term, place: Callable[[Term], Term] | None) -> Seq:
    origin = path.function("Int")
    path.axiom(lambda index: index.below(length).implies(origin(index).below(items.length)))
    members = retyped(items.members or items, "tuple")
    return Seq(kind, length, lambda index: items.get(origin(index)), members=members, place=place)


def _with_member(path: Path, items: Seq, item: Value) -> Seq:
    if path.branch(sequences.contains(path, items, item)):
        return items
    old, code = items.place, keys.code_of(path, item)
    more = sequences.joined(retyped(items.members or items, "tuple"), listed("tuple", [item]))
    place = old and (lambda wanted: choose(wanted.eq(code), 0, old(wanted)))
    return _shuffled(path, more, items.kind, items.length + 1, place)


def _without_member(path: Path, items: Seq, item: Value) -> Seq:
    old, code = items.place, keys.code_of(path, item)
    rest = _filtered(path, items, lambda other: ~sequences.equal(path, other, item, True))
    place = old and (lambda wanted: choose(wanted.eq(code), -1, old(wanted)))
    return _shuffled(path, rest, items.kind, items.length - 1, place)


def _filtered(path: Path, items: Seq, keeps: Callable[[Value], Term]) -> Seq:
    among = retyped(items.members or items, "tuple")
    if among.known is not None:
        return listed("tuple", [item for item in among.known if path.branch(keeps(item))])
    return sequences.comprehended(path, among, lambda item: (path.branch(keeps(item)), item), "tuple")


def combined(path: Path, name: str, items: Seq, other: Value) -> Seq:
    """`union`, `intersection` or `difference`, or the operator for one."""
    name, kind = _OPERATORS.get(name, name), "set" if items.kind == "keys" else items.kind
    second = distinct(path, iterated(path, other))
    if name == "union":
        both = [retyped(side.members or side, "tuple") for side in (items, second)]
        found = distinct(path, sequences.joined(*both), kind)
        path.assume(
            found.length >= items.length, found.length.within(second.length, items.length + second.length)
        )
        return found
    is_wanted = term(name == "intersection")
    found = distinct(
        path, _filtered(path, items, lambda item: sequences.contains(path, second, item).eq(is_wanted)), kind
    )
    path.assume(found.length <= items.length, is_wanted.implies(found.length <= second.length))
    return found


def set_method(path: Path, holder: Value, name: str, arguments: CallArguments) -> Value:
    items = lifted(holder)

    def made(found: Seq) -> Value:
        return Box(path, found) if found.kind == "set" else found

    match name, *arguments.values:
        case _ if arguments.named or (items.kind == "keys" and name != "isdisjoint"):
            pass
        case ("copy",):
            return made(distinct(path, items, items.kind))
        case (("union" | "intersection" | "difference"), other):
            return made(combined(path, name, items, other))
        case (("issubset" | "issuperset"), other):
            pair = (items, distinct(path, iterated(path, other)))
            return boolean(sequences.is_subset(path, *(pair if name == "issubset" else pair[::-1])))
        case "isdisjoint", other:
            return boolean(combined(path, "intersection", items, other).length.eq(0))
        case _ if items.kind != "set":
            pass
        case ("clear",):
            return change(path, holder, listed("set", []))
        case "add", item:
            return change(path, holder, _with_member(path, items, item))
        case (("remove" | "discard"), item):
            if path.branch(sequences.contains(path, items, item)):
                return change(path, holder, _without_member(path, items, item))
            if name == "remove":
                raise Raised(KeyError)
            return None
        case (("update" | "intersection_update" | "difference_update"), other):
            return change(path, holder, combined(path, name.rpartition("_")[0] or "union", items, other))
    raise Unmodelled(name)


def value_of(path: Path, holder: Value, key: Value) -> Value:
    """`holder[key]`."""
    pairs = lifted(holder)
    if (place := sequences.key_position(path, pairs, key)) is not None:
        return sequences.at(path, pairs, place).known[1]
    if not (isinstance(holder, Box) and holder.factory):
        raise Raised(KeyError)
    value = path.heap.machine.call(holder.factory, CallArguments([]))
    change(path, holder, with_entry(path, lifted(holder), key, value))
    return value


def with_entry(path: Path, pairs: Seq, key: Value, value: Value) -> Seq:
    place, old = sequences.key_position(path, pairs, key), pairs.place
    if place is not None:
        entry = listed("tuple", [sequences.at(path, pairs, place).known[0], value])
        return replace(sequences.replaced(pairs, place, entry), place=old)
    code, longer = (
        keys.code_of(path, key),
        sequences.joined(pairs, listed("dict", [listed("tuple", [key, value])])),
    )
    return replace(longer, place=old and (lambda wanted: choose(wanted.eq(code), pairs.length, old(wanted))))


def removed(path: Path, holder: Value, key: Value) -> list[Value]:
    """Delete a key. Gives its value in a list, which is empty if there was none."""
    pairs = lifted(holder)
    if (gone := sequences.key_position(path, pairs, key)) is None:
        return []
    old, value = pairs.place, sequences.at(path, pairs, gone).known[1]

    def place(wanted: Term) -> Term:
        assert old and gone is not None
        return choose(old(wanted).eq(gone), -1, old(wanted) - choose(old(wanted) > gone, 1, 0))

    change(path, holder, replace(containers.without(pairs, gone), place=old and place))
    return [value]


def dictionary(path: Path, source: Value) -> Seq:
    """`dict(source)`. Of many pairs, it keeps only the keys, and that each entry is one of them."""
    if getattr(pairs := lifted(source), "kind", "") == "dict":
        return pairs  # type: ignore[no-any-return]
    if not isinstance(pairs, Seq):
        raise Unsupported("`dict` of such a value")
    pairs, found = iterated(path, source), listed("dict", [])
    if pairs.known is not None:
        for pair in pairs.known:
            found = with_entry(path, found, *path.heap.domain.unpack(pair, 2))
        return found
    if not (isinstance(pair := sample(pairs), Seq) and pair.kind == "tuple" and len(pair.known or ()) == 2):
        raise Unsupported("`dict` of such items")
    size, origin = unknowns.length(path), path.function("Int")
    path.assume(size.within(least(pairs.length, 1), pairs.length))
    path.axiom(lambda index: index.below(size).implies(origin(index).below(pairs.length)))
    found = Seq("dict", size, lambda index: pairs.get(origin(index)))
    if (place := keys.places(path, found)) is None:
        raise Unsupported("a key of this type")
    path.assume(
        path.every(pairs.length, lambda index: place(keys.code_of(path, pairs.get(index).known[0])) >= 0)
    )
    return replace(found, place=place)


def dict_method(path: Path, holder: Value, name: str, arguments: CallArguments) -> Value:
    pairs = lifted(holder)
    match name, *arguments.values:
        case ("popitem",) if all(
            keyword == "last" and type(last) is bool for keyword, last in arguments.named.items()
        ):
            if path.branch(pairs.length.eq(0)):
                raise Raised(KeyError)
            entry = sequences.at(
                path, pairs, pairs.length - 1 if arguments.named.get("last", True) else term(0)
            )
            return listed("tuple", [entry.known[0], *removed(path, holder, entry.known[0])])
        case _ if arguments.named:
            pass
        case "move_to_end", key:
            if not (found := removed(path, holder, key)):
                raise Raised(KeyError)
            return change(path, holder, with_entry(path, lifted(holder), key, found[0]))
        case ("copy",):
            copy = Box(path, pairs)
            copy.factory = getattr(holder, "factory", None)
            return copy
        case ("clear",):
            return change(path, holder, listed("dict", []))
        case (("get" | "setdefault"), key, *default) if len(default) < 2:
            if (place := sequences.key_position(path, pairs, key)) is not None:
                return sequences.at(path, pairs, place).known[1]
            value = default[0] if default else None
            if name == "setdefault":
                change(path, holder, with_entry(path, pairs, key, value))
            return value
        case "pop", key, *default if len(default) < 2:
            if not (found := removed(path, holder, key) or default):
                raise Raised(KeyError)
            return found[0]
        case "update", other if (more := dictionary(path, other)).known is not None:
            for pair in more.known:
                pairs = with_entry(path, pairs, *pair.known)
            return change(path, holder, pairs)
        case (("keys" | "values" | "items"),):
            shown = sequences.mapped(pairs, lambda pair: pair if name == "items" else pair.known[1], "view")
            return Box(
                path, sequences.elements(pairs) if name == "keys" else shown, containers.sources([holder])
            )
    raise Unmodelled(name)
