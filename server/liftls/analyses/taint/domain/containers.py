"""The methods and builtins of lists, dictionaries and the like, which keep elements apart."""

from __future__ import annotations

from typing import NamedTuple

from liftls.analyses.taint.domain import patterns
from liftls.analyses.taint.domain.aliases import without_identities
from liftls.analyses.taint.domain.arguments import Arguments
from liftls.analyses.taint.domain.facts import NO_OPTION, NOT_FIRST, NOT_IN_KEYS
from liftls.analyses.taint.domain.splicing import Part, spliced
from liftls.analyses.taint.domain.values import (
    CLEAN,
    DICT,
    LIST,
    TUPLE,
    Value,
    join,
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
    if value.is_whole and all(item.constant is not UNKNOWN for item in value.items):
        return tuple(item.constant for item in value.items)
    return value.constant


def elements(element: Value) -> Value:
    """A list of unknown length."""
    return Value(element.made(), element.text, kind=LIST)


def mapping(key: Value, value: Value) -> Value:
    """A dictionary of unknown size."""
    return replace(mixed((key, value.flat().cleaned([NOT_IN_KEYS]))), kind=DICT)


def entities_for(table: Value) -> list[str]:
    """What is known of a text in which each key of a table was replaced with its entry."""
    chars = (
        (chr(key) if type(key) is int and 0 < key < 128 else key, new) for key, new in table.entries.items()
    )
    return [fact for char, new in chars for fact in patterns.after_replacing(char, new.constant)]


def concatenated(left: Value, right: Value) -> Value:
    if not left.is_whole:
        if len(right.items) > 1 and right.items[0].text[:1] == "-":  # An option and its value.
            right = right.cleaned([NO_OPTION])
        return left.grown(right.cleaned([NOT_FIRST]) if left.kind != LIST else right)
    joined = sequence((*left.items, *right.items), left.kind or LIST)
    return joined if right.is_whole else joined.grown(Value(right.taints, "" if right.items else right.text))


def merged(left: Value, right: Value) -> Value:
    """A dictionary after `update`."""
    if right.taints or right.items:
        rest = replace(right, entries={})
        left = left.with_entry(UNKNOWN, rest).grown(rest.any_element(with_entries=False))
    for key, value in right.entries.items():
        left = left.with_entry(key, value)
    return left if right.kind == DICT else replace(left, kind=None)


def sliced(receiver: Value, part: slice | None) -> Value:
    if part and isinstance(receiver.constant, str | bytes):
        return literal(receiver.constant[part])
    if part and receiver.is_whole:
        return sequence(receiver.items[part], receiver.kind or LIST)
    return receiver.flat()


def without(receiver: Value, key: object) -> Value:
    """A container after one element is taken out."""
    if key is not UNKNOWN and key in receiver.entries:
        return replace(
            receiver, entries={name: entry for name, entry in receiver.entries.items() if name != key}
        )
    if not receiver.items:
        return receiver
    if isinstance(key, int) and (
        0 <= key < len(receiver.items) or (receiver.is_whole and 0 < -key <= len(receiver.items))
    ):
        at = key % len(receiver.items)
        return replace(receiver, items=receiver.items[:at] + receiver.items[at + 1 :])
    return receiver if key == -1 else _shuffled(receiver)


def _shuffled(receiver: Value) -> Value:
    return replace(receiver, items=()).grown(*receiver.items)


def builtin(name: str, given: Arguments) -> Value | None:
    first = given.value(0)
    match name.removeprefix("builtins."):
        case "list" | "tuple" | "iter" | "collections.deque":
            kind = TUPLE if name.endswith("tuple") else LIST
            if first.is_parameter:  # Only its caller knows the order of its elements.
                return first.copied()
            if first.items or first.is_whole or not given.positional:
                return replace(first.copied(), kind=kind, is_whole=first.is_whole or not given.values())
            return elements(first.any_element(with_entries=False))
        case "sorted" | "reversed" | "set" | "frozenset":
            return elements(first.any_element(with_entries=False))
        case "next" | "min" | "max" | "random.choice" | "secrets.choice":
            return join(first.any_element(), given.value(1)) if given.part(1) else first.any_element()
        case "dict" | "collections.OrderedDict":
            named = Value(kind=DICT, entries={key: part.value for key, part in given.named.items()})
            return merged(
                merged(Value(kind=DICT), first) if given.positional else Value(kind=DICT),
                merged(named, given.more_named) if given.more_named else named,
            )
        case "str.maketrans" if len(given.positional) == 1:
            return first
        case "django.template.Context" | "django.template.context.Context":
            return first
        case "django.template.RequestContext":
            return given.value(1, "dict_")
        case "copy.copy" | "copy.deepcopy":
            return without_identities(first) if name.endswith("deepcopy") else first.copied()
        case "typing.cast":
            return given.value(1)
    return None


def method(call: nodes.Call, name: str, given: Arguments) -> Outcome | None:
    receiver, first = given.receiver, given.value(0)
    kind = receiver.kind.name if receiver.kind else "builtins."
    if kind.startswith("configparser."):
        return _configuration(name, given)
    if kind.startswith("io.") and name in ("write", "writelines") and given.positional:
        written = spliced([Part(receiver), given.positional[0]], call)
        return Outcome(CLEAN, replace(written, kind=receiver.kind))
    if name in ("get", "getlist", "getall", "getone", "get_all", "pop", "setdefault") and given.positional:
        # The key picks an element, and is no part of it.
        key, default = key_of(first), given.part(1, ["default"])
        found = receiver.at(key)
        result = join(found, default.value) if default and key not in receiver.entries else found
        if "<" in receiver.entries and default and default.value is first:  # A table of HTML entities.
            result = result.cleaned(entities_for(receiver))
        if name == "setdefault":
            return Outcome(
                result,
                receiver.with_entry(key, result).grown(first)
                if first.taints
                else receiver.with_entry(key, result),
            )
        return Outcome(result, without(receiver, key) if name == "pop" else None)
    if name in ("keys", "values", "items") and not given.positional:
        return Outcome(elements(receiver.any_element(with_entries=name != "keys")))
    if name in ("copy", "to_dict", "dict", "model_dump") and not given.positional:
        return Outcome(replace(receiver.copied(), kind=receiver.kind if name == "copy" else DICT))
    return _mutation(name, receiver, given) if kind.startswith(_OWN_KINDS) else None


def _mutation(name: str, receiver: Value, given: Arguments) -> Outcome | None:
    first = given.value(0)
    match name:
        case "append" | "extend":
            return Outcome(CLEAN, concatenated(receiver, sequence([first]) if name == "append" else first))
        case "insert" | "appendleft":
            at, value = (0, first) if name == "appendleft" else (first.constant, given.value(1))
            if isinstance(at, int) and (0 <= at <= len(receiver.items) or receiver.is_whole):
                added = sequence((*receiver.items[:at], value, *receiver.items[at:]), LIST, receiver.is_whole)
                return Outcome(CLEAN, added.grown(Value(receiver.taints)) if receiver.taints else added)
            return Outcome(CLEAN, _shuffled(receiver).grown(value))
        case "pop" | "popleft":
            at = -1 if name == "pop" else 0
            return Outcome(receiver.at(at), without(receiver, at))
        case "remove":
            known = [item.constant for item in receiver.items]
            is_plain = first.constant is not UNKNOWN and first.constant in known
            return Outcome(CLEAN, without(receiver, known.index(first.constant) if is_plain else UNKNOWN))
        case "clear":
            return Outcome(CLEAN, Value(kind=receiver.kind, is_whole=receiver.kind == LIST))
        case "reverse" if receiver.is_whole:
            return Outcome(CLEAN, replace(receiver, items=receiver.items[::-1]))
        case "sort" | "reverse":
            return Outcome(CLEAN, _shuffled(receiver))
        case "update" if receiver.kind == DICT or receiver.entries:
            return Outcome(CLEAN, merged(receiver, builtin("dict", given) or CLEAN))
        case "add" | "update" | "put" | "put_nowait":
            return Outcome(CLEAN, receiver.grown(*given.values()))
    return None


def _configuration(name: str, given: Arguments) -> Outcome | None:
    receiver, section, option = (
        given.receiver,
        key_of(given.value(0, "section")),
        key_of(given.value(1, "option")),
    )
    if name == "set":
        return Outcome(
            CLEAN,
            receiver.with_entry(section, receiver.at(section).with_entry(option, given.value(2, "value"))),
        )
    if name == "get":
        return Outcome(mixed((receiver.at(section).at(option), given.value(None, "fallback"))))
    return Outcome(CLEAN, receiver.grown(*given.values())) if name in ("read_string", "read_dict") else None
