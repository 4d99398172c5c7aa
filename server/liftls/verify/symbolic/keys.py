"""Codes for the keys of sets and dictionaries: integers that are equal just if the keys are."""

from __future__ import annotations

from collections.abc import Callable

from liftls.verify.interpreter.machine import Raised, Unsupported, Value
from liftls.verify.smt.terms import Term, choose, term
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Int, Opaque, Ref, Seq, lifted, signature


def text_with(path: Path, identity: Term) -> Seq:
    """The text that has an identity."""
    size = path.shared("text_length", "Int", identity)
    return Seq(
        "str", size, lambda index: Int(path.shared("text_point", "Int", identity, index)), identity=identity
    )


def identity_of(path: Path, text: Seq) -> Term:
    if text.identity is not None:
        return text.identity
    with path.determined_by("identity", signature(text)):
        twin = text_with(path, identity := path.fresh("Int"))
    same = path.every(text.length, lambda index: twin.get(index).value.eq(text.get(index).value))
    path.assume(twin.length.eq(text.length), same)
    return identity


def code_of(path: Path, value: Value) -> Term:
    """Each kind of key has a remainder of its own by four. One that is not known may equal any."""
    match key := lifted(value):
        case Int():
            return key.value * 4
        case Seq(kind="str"):
            return identity_of(path, key) * 4 + 1
        case Ref() if path.heap.objects.is_compared_by_address(key):
            return key.address * 4 + 2
        case None:
            return term(3)
        case Seq(kind="tuple", known=tuple(parts)):
            found = term(0)
            for part in parts:
                found = path.shared("pair", "Int", found, code_of(path, part))
            return path.shared("tuple_code", "Int", found) * 4 + 3
        case Seq(kind="list" | "dict" | "deque"):
            raise Raised(TypeError)
        case Opaque():
            path.heap.objects.operation(key)
            return path.shared("code_of", "Int", key.address)
    raise Unsupported("a key of this type")


def places(path: Path, items: Seq) -> Callable[[Term], Term] | None:
    """The `place` of a set or a dictionary that is not known, whose keys are all different."""

    def code_at(index: Term) -> Term:
        item = items.get(index)
        return code_of(path, item.known[0] if items.kind == "dict" else item)

    guess = path.function("Int")
    try:
        variable, branches = path.survey(items.length, code_at)
    except Unsupported:
        return None
    if len(branches) != 1:
        return None
    code = branches[0].outcome
    path.axiom(lambda index: index.below(items.length).implies(guess(code.put(variable, index)).eq(index)))

    def place(wanted: Term) -> Term:
        found = guess(wanted)
        return choose(found.below(items.length) & code.put(variable, found).eq(wanted), found, -1)

    return place
