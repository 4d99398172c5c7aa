"""What a call into a library gives, by our models. One that they do not know passes its taints on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from liftls.analyses.taint.domain import containers, markup, patterns, splicing
from liftls.analyses.taint.domain.arguments import Arguments
from liftls.analyses.taint.domain.facts import (
    EVERYWHERE,
    HANDLED,
    PATH,
    SHELL,
    TEMPLATE,
    TEXT,
    UNSURE,
    XSS,
    only_for,
)
from liftls.analyses.taint.domain.guarded import Guard
from liftls.analyses.taint.domain.splicing import Part, spliced
from liftls.analyses.taint.domain.taints import Origin
from liftls.analyses.taint.domain.values import CLEAN, GAP, LIST, TUPLE, Value, literal, mixed, sequence
from liftls.analyses.taint.shell import quoting
from liftls.analyses.taint.templates import inline
from liftls.models.library import words
from liftls.models.schema import Propagator, Sanitiser, Tables
from liftls.plain import replace
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.inputs import name_parts
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes

_FOLDED = (
    "lower",
    "upper",
    "strip",
    "lstrip",
    "rstrip",
    "casefold",
    "startswith",
    "endswith",
    "replace",
    "split",
)
_MATCHERS = ("match", "fullmatch", "search", "findall", "finditer")


class Outcome(NamedTuple):
    """With `is_element`, the result was there before, and is not of the call's making."""

    result: Value
    receiver: Value | None = None
    is_element: bool = False


def outcome(
    tables: Tables, call: nodes.Call, name: str, method: str, func: Value, given: Arguments
) -> Outcome:
    """`name` is the function's dotted name, if known, and `method` its last word if it has a receiver."""
    if folded := _folded(name, method, given):
        return Outcome(folded, is_element=True)
    sanitisers = (
        () if name in tables.propagators.by_name else given.meeting(tables.sanitisers.all(name, method))
    )
    if sanitiser := next(iter(sanitisers), None):
        if sanitiser.quotes:
            text = next(iter(given.values()), CLEAN)
            return Outcome(_quoted_line(text, call) if sanitiser.quotes == "words" else quoting.quoted(text))
        return Outcome(_sanitised(sanitiser, mixed((given.receiver, *given.values())), given.receiver.kind))
    if found := containers.builtin(name, given):
        return Outcome(found, is_element=True)
    # A row comes from the database, and not from whoever asked for it.
    if (nodes.dotted(call.func) or "").endswith(tuple(words("row-look-ups"))):
        return Outcome(CLEAN)
    if name == "builtins.getattr":
        key = given.value(1).constant
        return Outcome(given.value(0).at(f".{key}" if isinstance(key, str) else UNKNOWN), is_element=True)
    if name in ("builtins.map", "builtins.filter") and len(given.positional) == 2:
        applied = given.value(0).kind
        sanitiser = tables.sanitisers.get(applied.name) if applied and call.name == "map" else None
        if sanitiser and sanitiser.quotes:
            return Outcome(_each_quoted(given.value(1)))
        items = given.value(1).flat()
        return Outcome(replace(_sanitised(sanitiser, items) if sanitiser else items, kind=LIST))
    if name in ("re.sub", "re.compile().sub"):
        return Outcome(_substituted(given, name == "re.sub", call))
    if name == "re.compile":
        return Outcome(
            replace(
                pattern := given.value(0, "pattern").flat(),
                text=patterns.with_flags(pattern.text, call.argument(1, "flags")),
            )
        )
    # An ASGI application awaits `receive()` for the client's next message.
    if nodes.dotted(call.func) == "receive" and not call.args:
        return Outcome(func.flat(), is_element=True)
    if call.name in _MATCHERS and name in (f"re.{call.name}", f"re.compile().{call.name}"):
        return Outcome(_matched(given, "()" not in name))
    if name not in tables.propagators.by_name and method:
        if found := _text_method(call, method, given):
            return Outcome(found, is_element=True)
        if changed := containers.method(call, method, given):
            is_number = nodes.dotted(call.argument(2 if method == "get" else None, "type")) in (
                "int",
                "float",
            )
            return Outcome(CLEAN if is_number else changed.result, changed.receiver, is_element=True)
    if propagator := tables.propagators.get(name, method):
        return Outcome(_propagated(propagator, call, given))
    # The request's own methods are among its data, wherever it is passed.
    if method in words("request-data") and func.taints and not given.values():
        return Outcome(func if func.is_parameter else func.flat(), is_element=True)
    kind, arguments = given.receiver.kind, mixed(given.values())
    if not method or (kind and not kind.path and CALL not in kind.name):
        return Outcome(mixed((given.receiver if method else func, arguments)).opaque())
    # A method of some object rather finds something by its arguments than reshapes them.
    is_converter = not words("converting-words").isdisjoint(name_parts(method))
    own = given.receiver.flat().changing(
        lambda taint: taint.knowing([UNSURE]) if taint.opaque and not is_converter else taint
    )
    return Outcome(mixed((own.opaque(), arguments.opaque() if is_converter else arguments.guessed())))


def validated(tables: Tables, call: nodes.Call, name: str, given: Arguments) -> Iterator[Guard]:
    """What is known of a call's argument once it has not raised."""
    sanitiser = tables.sanitisers.get(name)
    if sanitiser and sanitiser.validates and given.positional:
        checked = given.positional[1:] if call.name == "safe_join" else given.positional[:1]
        yield from (Guard(part.value, frozenset(sanitiser.codes or [EVERYWHERE])) for part in checked)
    taints = given.receiver.taints
    if (
        call.name == "relative_to"
        and taints
        and all("resolved" in taint.harmless_in for taint in taints if taint.origin is Origin.REMOTE)
    ):
        yield Guard(given.receiver, frozenset([PATH]), True)


def _folded(name: str, method: str, given: Arguments) -> Value | None:
    """The result of a common call on constants."""
    known, receiver = [argument.constant for argument in given.values()], given.receiver.constant
    if name in ("builtins.len", "builtins.str") and len(known) == 1 and isinstance(known[0], str):
        return literal(len(known[0]) if name.endswith("len") else known[0])
    if name == "builtins.len" and given.value(0).is_whole:
        return literal(len(given.value(0).items))
    if method in _FOLDED and isinstance(receiver, str) and len(receiver) < 1000 and not given.named:
        try:
            is_plain = all(isinstance(constant, str) and len(constant) < 100 for constant in known)
            result = getattr(receiver, method)(*known) if is_plain else None
        except (TypeError, ValueError):
            return None
        return (
            sequence(map(literal, result))
            if isinstance(result, list)
            else None
            if result is None
            else literal(result)
        )
    return None


def _sanitised(sanitiser: Sanitiser, value: Value, kind: Ref | None = None) -> Value:
    if sanitiser.is_total:
        return CLEAN
    cleaned = value.cleaned(
        (*sanitiser.codes, *sanitiser.facts, TEXT, *(only_for([TEMPLATE]) if sanitiser.renders else ()))
    )
    if sanitiser.codes == ("resolved",):
        if value.text in (f"/{GAP}", f"//{GAP}"):  # Nothing lies above the root.
            cleaned = cleaned.cleaned(["no .."])
        return replace(cleaned, kind=kind) if kind and kind.name.startswith("pathlib.") else cleaned
    # It is a new piece of text, whose place in a longer one is still to come.
    return Value(cleaned.changing(lambda taint: replace(taint, spliced=False)).taints)


def _each_quoted(argv: Value) -> Value:
    known = sequence(map(quoting.quoted, argv.items))
    return known if argv.is_whole else known.grown(quoting.quoted(Value(argv.taints)))


def _quoted_line(argv: Value, call: nodes.Call) -> Value:
    """The result of `shlex.join`."""
    return _joined(literal(" "), Part(_each_quoted(argv)), call)


def _joined(separator: Value, given: Part, call: nodes.Call) -> Value:
    listed = given.value
    nodes = getattr(given.node, "items", ()) if listed.is_whole else ()
    parts = [
        Part(item, nodes[index] if len(nodes) == len(listed.items) else None)
        for index, item in enumerate(listed.items)
    ]
    if not listed.is_whole:
        rest = Value(listed.taints, listed.text)
        parts.append(Part(rest.any_element(with_entries=False) if rest.taints else rest))
    return spliced([piece for part in parts for piece in (Part(separator), part)][1:], call)


def _propagated(model: Propagator, call: nodes.Call, given: Arguments) -> Value:
    receiver = [Part(given.receiver)] * bool(given.receiver.taints or given.receiver.text)
    parts = [*receiver, *given.positional, *(Part(more) for more in [given.more] if more)]
    if model.first_only or model.last_only:
        found = (given.value(0, "url") if model.first_only else parts[-1].value if parts else CLEAN).flat()
    elif model.joins is not None and len(parts) > 1:
        between = Part(literal(model.joins))
        found = spliced([piece for part in parts for piece in (between, part)][1:], call, is_path=True)
    else:
        found = mixed([*(part.value for part in parts), *(part.value for part in given.named.values())])
        found = replace(found, text=parts[0].value.flat().text) if parts else found
    if model.undoes:
        found = found.changing(
            lambda taint: replace(taint, harmless_in=taint.harmless_in.difference(model.undoes))
        )
    found = found.cleaned(model.facts)
    if model.second:
        return sequence([found, found.cleaned(model.second)], TUPLE)
    if call.name == "str":
        found = found.cleaned([TEXT])
    return replace(found, kind=Ref(model.returns)) if model.returns else found


def _text_method(call: nodes.Call, method: str, given: Arguments) -> Value | None:
    receiver, first = given.receiver, given.value(0)
    if method in ("format", "join") and markup.is_markup(receiver):
        return mixed(given.values()).cleaned([XSS])
    if method in ("format", "join") and receiver.kind and receiver.kind.name.endswith(".sql.SQL()"):
        return receiver  # psycopg quotes each value that it is given.
    if method in ("format", "format_map"):
        named = dict[object, Part](enumerate(given.positional)) | given.named if method == "format" else {}
        rest = first if method == "format_map" else given.more_named or given.more or CLEAN
        return spliced(splicing.braces(Part(receiver), named, rest), call)
    is_template = method == "render" and receiver.kind is not None and "Template" in receiver.kind.name
    if method in ("substitute", "safe_substitute"):
        return spliced([Part(receiver), *map(Part, given.values())], call)
    if is_template or (method == "render" and "no autoescape" in receiver.marks):
        return inline.rendered(receiver.text, given, "autoescape" in receiver.marks, call)
    if method == "translate" and first.entries:
        return receiver.flat().cleaned(containers.entities_for(first))
    if method == "join" and len(given.positional) == 1:
        return _joined(receiver, given.positional[0], call)
    if method == "replace" and len(given.positional) >= 2:
        new = given.value(1)
        if not new.taints and first.constant is UNKNOWN:  # It may escape a character that we cannot see.
            return receiver.flat().cleaned([HANDLED])
        if new.taints:
            before, _, after = receiver.text.partition(first.text or GAP)
            return spliced(
                [Part(Value(receiver.taints, before)), given.positional[1], Part(Value(text=after))], call
            )
        return receiver.flat().cleaned(
            _after_replacing(first.constant, new.constant) if len(given.positional) == 2 else ()
        )
    if receiver.kind and not receiver.kind.name.endswith(CALL) and not receiver.taints and not receiver.text:
        return None  # A module's function, such as `re.split`, works on its arguments.
    if method in ("strip", "lstrip") and "/" in first.text:
        return receiver.flat().cleaned(["relative"])
    if method in ("split", "rsplit", "splitlines", "partition", "rpartition"):
        return replace(receiver.flat(), kind=LIST)
    return receiver.flat() if method in words("text-methods") else None


def _after_replacing(old: object, new: object) -> set[str]:
    if old == "'" and new in ("'\\''", "'\"'\"'"):
        return {SHELL, quoting.ESCAPED}
    return patterns.after_replacing(old, new)


def _matched(given: Arguments, has_pattern: bool) -> Value:
    """A match holds only the text that its pattern lets through."""
    pattern = given.value(0) if has_pattern else given.receiver
    text = Value(given.value(has_pattern + 0, "string").made())
    return text.cleaned(patterns.after_match(pattern.text, "fullmatch"))


def _substituted(given: Arguments, has_pattern: bool, call: nodes.Call) -> Value:
    pattern = given.value(0) if has_pattern else given.receiver
    new, text = given.value(has_pattern + 0, "repl"), given.value(has_pattern + 1, "string")
    is_plain = (
        isinstance(new.constant, str)
        and re.fullmatch(r"[\w-]*", new.constant)
        and len(given.values()) <= 2 + has_pattern
    )
    facts = set(patterns.after_removal(pattern.text) - {"no .."} if is_plain else ())
    match call.argument(has_pattern + 0, "repl"):
        # Each character that the pattern finds is looked up in a table, or written as its number.
        case nodes.Lambda(body=nodes.Subscript() | nodes.Str() | nodes.BinOp() as body) if isinstance(
            body, nodes.Subscript
        ) or "ord" in nodes.names_in(body):
            facts = {
                f"entity {char}" for char in "<\"'" if f"no {char}" in patterns.after_removal(pattern.text)
            }
    return mixed((text.flat().cleaned(facts), new))
