"""The methods and builtins of lists, dictionaries and the like, which keep elements apart."""

from __future__ import annotations

from typing import NamedTuple

from liftls.analyses.taint.arguments import Arguments
from liftls.analyses.taint.splicing import Part, spliced
from liftls.analyses.taint.values import (
    CLEAN,
    DICT,
    LIST,
    NOT_FIRST,
    TUPLE,
    XSS,
    Value,
    either,
    literal,
    mixed,
    sequence,
)
from liftls.plain import replace
from liftls.semantic.constants import UNKNOWN
from liftls.syntax import nodes

_OWN_KINDS = ("builtins.", "collections.", "queue.", "io.", "asyncio.Queue", "configparser.")


class Outcome(NamedTuple):
    """`receiver` is the container afterwards, if the method changed it."""

    result: Value
    receiver: Value | None = None


def key_of(value: Value) -> object:
    if value.is_whole and all(one.constant is not UNKNOWN for one in value.items):
        return tuple(one.constant for one in value.items)
    return value.constant


def elements(element: Value) -> Value:
    """A list of unknown length."""
    return Value(element.made(), element.text, kind=LIST)


def concatenated(left: Value, right: Value) -> Value:
    if not left.is_whole:
        return left.grown(right.cleaned([NOT_FIRST]) if left.kind != LIST else right)
    joined = sequence((*left.items, *right.items), left.kind or LIST)
    return joined if right.is_whole else joined.grown(Value(right.taints, "" if right.items else right.text))


def merged(left: Value, right: Value) -> Value:
    """A dictionary after `update`."""
    if right.taints or right.items:
        left = left.with_entry(UNKNOWN, replace(right, entries={}))
    for key, value in right.entries.items():
        left = left.with_entry(key, value)
    return left if right.kind == DICT else replace(left, kind=None)


def sliced(holder: Value, part: slice | None) -> Value:
    if part and isinstance(holder.constant, str | bytes):
        return literal(holder.constant[part])
    if part and holder.is_whole:
        return sequence(holder.items[part], holder.kind or LIST)
    return holder.flat()


def without(holder: Value, key: object) -> Value:
    """A container after one element is taken out."""
    if key is not UNKNOWN and key in holder.entries:
        return replace(holder, entries={name: one for name, one in holder.entries.items() if name != key})
    if not holder.items:
        return holder
    if isinstance(key, int) and (
        0 <= key < len(holder.items) or (holder.is_whole and 0 < -key <= len(holder.items))
    ):
        at = key % len(holder.items)
        return replace(holder, items=holder.items[:at] + holder.items[at + 1 :])
    return holder if key == -1 else _shuffled(holder)


def _shuffled(holder: Value) -> Value:
    return replace(holder, items=()).grown(*holder.items)


def builtin(name: str, given: Arguments) -> Value | None:
    first = given.value(0)
    match name.removeprefix("builtins."):
        case "list" | "tuple" | "iter" | "collections.deque":
            kind = TUPLE if name.endswith("tuple") else LIST
            if first.is_parameter:  # Only its caller knows the order of its elements.
                return replace(first)
            if first.items or first.is_whole or not given.positional:
                return replace(first, kind=kind, is_whole=first.is_whole or not given.values())
            return elements(first.any_element(with_entries=False))
        case "sorted" | "reversed" | "set" | "frozenset":
            return elements(first.any_element(with_entries=False))
        case "next" | "min" | "max" | "random.choice" | "secrets.choice":
            return either(first.any_element(), given.value(1)) if given.part(1) else first.any_element()
        case "dict" | "collections.OrderedDict":
            named = Value(kind=DICT, entries={key: one.value for key, one in given.named.items()})
            return merged(
                merged(Value(kind=DICT), first) if given.positional else Value(kind=DICT),
                merged(named, given.more_named) if given.more_named else named,
            )
        case "copy.copy" | "copy.deepcopy":
            return replace(first)
        case "typing.cast":
            return given.value(1)
    return None


def method(call: nodes.Call, given: Arguments) -> Outcome | None:
    name, holder, first = call.name, given.receiver, given.value(0)
    kind = holder.kind.name if holder.kind else "builtins."
    if kind.startswith("configparser."):
        return _configuration(name, given)
    if kind.startswith("io.") and name in ("write", "writelines") and given.positional:
        written = spliced([Part(holder), given.positional[0]], call)
        return Outcome(CLEAN, replace(written, kind=holder.kind))
    if name in ("get", "getlist", "getall", "getone", "get_all", "pop", "setdefault") and given.positional:
        # The key picks an element, and is no part of it.
        key, default = key_of(first), given.part(1, ["default"])
        found = holder.at(key)
        result = either(found, default.value) if default and key not in holder.entries else found
        if "<" in holder.entries and default and default.value is first:  # A table of HTML entities.
            result = result.cleaned([XSS])
        if name == "setdefault":
            return Outcome(result, holder.with_entry(key, result))
        return Outcome(result, without(holder, key) if name == "pop" else None)
    if name in ("keys", "values", "items") and not given.positional:
        return Outcome(elements(holder.any_element(with_entries=name != "keys")))
    if name in ("copy", "to_dict", "dict", "model_dump") and not given.positional:
        return Outcome(replace(holder, kind=holder.kind if name == "copy" else DICT))
    return _mutation(name, holder, given) if kind.startswith(_OWN_KINDS) else None


def _mutation(name: str, holder: Value, given: Arguments) -> Outcome | None:
    first = given.value(0)
    match name:
        case "append" | "extend":
            return Outcome(CLEAN, concatenated(holder, sequence([first]) if name == "append" else first))
        case "insert" | "appendleft":
            at, value = (0, first) if name == "appendleft" else (first.constant, given.value(1))
            if isinstance(at, int) and (0 <= at <= len(holder.items) or holder.is_whole):
                added = sequence((*holder.items[:at], value, *holder.items[at:]), LIST, holder.is_whole)
                return Outcome(CLEAN, added.grown(Value(holder.taints)) if holder.taints else added)
            return Outcome(CLEAN, _shuffled(holder).grown(value))
        case "pop" | "popleft":
            at = -1 if name == "pop" else 0
            return Outcome(holder.at(at), without(holder, at))
        case "remove":
            known = [one.constant for one in holder.items]
            is_plain = first.constant is not UNKNOWN and first.constant in known
            return Outcome(CLEAN, without(holder, known.index(first.constant) if is_plain else UNKNOWN))
        case "clear":
            return Outcome(CLEAN, Value(kind=holder.kind, is_whole=holder.kind == LIST))
        case "reverse" if holder.is_whole:
            return Outcome(CLEAN, replace(holder, items=holder.items[::-1]))
        case "sort" | "reverse":
            return Outcome(CLEAN, _shuffled(holder))
        case "update" if holder.kind == DICT or holder.entries:
            return Outcome(CLEAN, merged(holder, builtin("dict", given) or CLEAN))
        case "add" | "update" | "put" | "put_nowait":
            return Outcome(CLEAN, holder.grown(*given.values()))
    return None


def _configuration(name: str, given: Arguments) -> Outcome | None:
    holder, section, option = (
        given.receiver,
        key_of(given.value(0, "section")),
        key_of(given.value(1, "option")),
    )
    if name == "set":
        return Outcome(
            CLEAN, holder.with_entry(section, holder.at(section).with_entry(option, given.value(2, "value")))
        )
    if name == "get":
        return Outcome(mixed((holder.at(section).at(option), given.value(None, "fallback"))))
    return Outcome(CLEAN, holder.grown(*given.values())) if name in ("read_string", "read_dict") else None
