"""Decide whether the values spliced into a query can be bound, and in which placeholder styles."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from liftls.analysis.constants import UNKNOWN, evaluate
from liftls.analysis.library import driver_of, words
from liftls.analysis.names import fresh
from liftls.analysis.roles import imports
from liftls.analysis.sql.template import Unclear, always_runs, operands_of, text_of
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Atom, Bound, Char, Operand, ParameterizeQuery, Placeholder, Slot
from liftls.model.security import Sink

# PEP 249's styles, commonest first.
_ANY_STYLE: tuple[Placeholder, ...] = ("qmark", "format", "named", "pyformat", "numeric")
_STYLES: dict[Placeholder, str] = {
    "qmark": r"\?",
    "format": r"%s",
    "pyformat": r"%\(\w+\)s",
    "named": r"(?<![:\w]):[A-Za-z_]\w*",
    "numeric": r"(?<![:\w]):\d+",
    "dollar": r"\$\d+",
}
_TOKEN = re.compile(r"""'(?:[^']|'')*'?|"[^"]*"?|`[^`]*`?|--[^\n]*|/\*.*?(?:\*/|$)|\0""", re.DOTALL)
_BEFORE_VALUE = re.compile(
    r"(?:[=<>]|\b(?:i?like|limit|offset|between|between\s+\S+\s+and)|\blimit\s+\S+\s*,"
    r"|\bvalues\s*(?:\([^()]*\)\s*,\s*)*\((?:(?:[^()]|\([^()]*\))*,)?|=\s*[\w.]+\s*[-+*/])\s*$",
    re.IGNORECASE,
)
# After these words a quoted string is syntax, not a value.
_BEFORE_SYNTAX = re.compile(
    r"(?:\b(?:interval|date|time|timestamp|from|join|into|table|as|by|update|escape)\s*|\w)$", re.IGNORECASE
)
_OBJECT = re.compile(r"^(?!typing\.).*\.(?:[A-Z]\w*|uuid\d)\(\)$")
_ONE_COLUMN = re.compile(r"\(\s*\w+\s*\)\s*values\s*\($", re.IGNORECASE)
_TAKES_VALUES = re.compile(r"[\s(]*(?:select|insert|update|delete|replace|with|merge|call|\0)", re.IGNORECASE)


def plans(view: View, call: code.Call, sink: Sink) -> list[ParameterizeQuery]:
    """One plan for each placeholder style that may apply; none where binding cannot be right."""
    try:
        return list(_plans(view, call, sink))
    except Unclear:
        return []


def _plans(view: View, call: code.Call, sink: Sink) -> Iterator[ParameterizeQuery]:
    query = next((arg for arg in call.args if arg.value is call.argument(0, *sink.keywords)), None)
    if sink.binds is None or query is None or query is not call.args[0] or any(arg.star for arg in call.args):
        raise Unclear
    operands = operands_of(view, query.value)
    holders = [one for operand in operands for one in view.scope.ancestors(operand.node)]
    holders.append(query.value)
    is_marked = any(isinstance(one, code.Call) and view.called(one) in words("sql-text") for one in holders)
    collector = _collector(view, call, operands)
    atoms = [atom for operand in operands for atom in operand.atoms]
    existing, sql = _existing(call, sink), text_of(atoms)
    bare = _TOKEN.sub(lambda found: " " * len(found[0]), sql)
    in_use = [style for style, pattern in _STYLES.items() if re.search(pattern, bare)]
    styles = in_use or (["named"] if is_marked else _styles(view, call))
    if len(in_use) > 1 or bool(in_use) != (existing is not None) or not _TAKES_VALUES.match(sql):
        raise Unclear
    taken = (
        [pair.key.value for pair in existing.pairs if isinstance(pair.key, code.Str)]
        if isinstance(existing, code.Dict)
        else []
    )
    bound = tuple(_bound(view, atoms, call, bare, set(taken)))
    marks = len(re.findall(_STYLES[styles[0]], bare)) if styles else 0
    if (
        not bound
        or re.search(r"\?\d", bare)
        or (isinstance(existing, code.Display) and marks != len(existing.items))
    ):
        raise Unclear
    gone = {atom for one in bound for atom in one.atoms}
    unbound = text_of([atom for atom in atoms if atom not in gone])
    for style in styles:
        by_name = style in ("named", "pyformat")
        if collector and (
            existing or style not in ("qmark", "format") or (style == "format" and "%" in unbound)
        ):
            continue
        fits = existing is None or (
            by_name == isinstance(existing, code.Dict) and style not in ("numeric", "dollar")
        )
        # A name or a number would run into a following `::type`.
        if fits and not (style in ("named", "numeric") and re.search(r"\0['\"]?:", sql)):
            yield ParameterizeQuery(
                call, query, tuple(operands), bound, existing, style, sink.binds or None, collector
            )


def _collector(view: View, call: code.Call, operands: Sequence[Operand]) -> str | None:
    """A name for the list of values, if some of the text is added only on some paths."""
    statements = {one: view.scope.statement_of(one.node) for one in operands}
    sometimes = {one for one in statements.values() if not always_runs(view, one, call)}
    for statement in sometimes:
        text = text_of([atom for one in operands if statements[one] is statement for atom in one.atoms])
        if text.count("'") % 2 or text.count('"') % 2:
            raise Unclear
    if sometimes and (code.contains(call, operands[0].node) or code.contains(call, operands[-1].node)):
        raise Unclear
    taken = {name for name in ("params", "params_2") if view.is_taken(name)}
    return fresh("params", {*taken, *view.scope.bindings, *view.scope.uses}) if sometimes else None


def _existing(call: code.Call, sink: Sink) -> code.Display | code.Dict | None:
    given = (
        call.argument(None, sink.binds)
        if sink.binds
        else call.argument(1, "parameters", "params", "vars", "args")
    )
    if not sink.binds and len(call.args) > 1 + (given is not None):
        raise Unclear
    if given is None or isinstance(given, code.Dict):
        return given
    if (
        isinstance(given, code.Display)
        and given.items
        and not any(isinstance(i, code.Starred) for i in given.items)
    ):
        return given
    raise Unclear


def _styles(view: View, call: code.Call) -> list[Placeholder]:
    if call.name == "raw":  # Django's own layer.
        return ["format"]
    handle = call.argument(1, "con") if view.called(call).startswith("pandas.") else call.func
    own = driver_of(view.library_name(handle)) if handle else None
    drivers = (
        [own] if own else [d for name in sorted(imports(view.db, view.key.path)) if (d := driver_of(name))]
    )
    if drivers:
        return list(dict.fromkeys(driver.placeholder for driver in drivers if driver.placeholder))
    return ["dollar"] if call.name.startswith("fetch") else list(_ANY_STYLE)


def _bound(
    view: View, atoms: Sequence[Atom], call: code.Call, bare: str, taken: set[str | None]
) -> Iterator[Bound]:
    text = text_of(atoms)
    for found in _TOKEN.finditer(text):
        stretch = atoms[found.start() : found.end()]
        slots = [atom for atom in stretch if isinstance(atom, Slot)]
        if all(_is_fixed(view, slot) for slot in slots):
            continue
        before, after = text[: found.start()], text[found.end() : found.end() + 1]
        if found[0] == "\0":
            is_row = (
                after == ")"
                and re.search(r"\bvalues\s*\($", before, re.IGNORECASE)
                and not _ONE_COLUMN.search(before)
            )
            is_value = bool(_BEFORE_VALUE.search(before)) and not re.match(r"[\w.'\0(]", after) and not is_row
        else:
            # Double quotes make an identifier, except where SQLite and MySQL fall back to a string.
            is_string = found[0][0] == "'" or (found[0][0] == '"' and _BEFORE_VALUE.search(before))
            is_value = (
                bool(is_string) and not _BEFORE_SYNTAX.search(before) and found[0][1:].endswith(found[0][0])
            )
        if (
            not is_value
            or "\\" in found[0]
            or not all(slot.is_plain and _is_stable(view, slot, call) for slot in slots)
        ):
            raise Unclear
        if any(_may_be_sql(view, slot.value, found[0] == "\0", set()) for slot in slots):
            raise Unclear
        inner = stretch if found[0] == "\0" else stretch[1:-1]
        name = _name(slots[0].value, taken)
        position = len(re.findall(r"\?|%s", bare[: found.start()]))
        # Splicing turned an object into text, which the driver would not.
        is_object = _OBJECT.search(view.library_name(slots[0].value)) and len(inner) == 1
        yield Bound(
            tuple(stretch), ("", slots[0].value) if is_object else tuple(_pieces(inner)), name, position
        )


def _is_fixed(view: View, slot: Slot) -> bool:
    """Whether a spliced value is the program's own, or a number, and can stay in the text."""
    value, scope = slot.value, view.scope
    if not slot.is_plain and re.search(r"[dfx]\}?$", scope.source[slot.start : slot.end]):
        return True
    if isinstance(value, code.Name) and value.id in scope.bindings:
        return all(
            one.value and evaluate(one.value, view.constant) is not UNKNOWN
            for one in scope.bindings[value.id]
        )
    root = code.dotted(code.root_of(value))
    is_own_table = (
        root
        and view.receiver
        and root == view.receiver.name
        and "table" in (code.dotted(value) or "").lower()
    )
    return bool(is_own_table) or (root or "").isupper() or evaluate(value, view.constant) is not UNKNOWN


def _may_be_sql(view: View, value: code.Node, is_bare: bool, seen: set[str]) -> bool:
    """Whether a value may have been quoted, escaped or listed for the query, so that it is not plain data."""
    match value:
        case code.Str():
            text = value.literal_text.replace("\0", "")
            if re.search(r"\W" if is_bare else r"['\"]", text):
                return True
        case code.Index():
            return _may_be_sql(view, value.value, is_bare, seen)
        case code.Call() if value.name in ("get", "pop", "getattr"):
            return _may_be_sql(view, value.func, is_bare, seen)
        case code.Call() if is_bare and value.name not in (
            "str",
            "input",
            "get_json",
            *words("text-methods"),
        ):
            return not view.called(value).startswith(("builtins.int", "builtins.float", "builtins.len"))
        case code.Call() if re.search("quote|escape", value.name):
            return True
        case code.Name() if value.id not in seen:
            seen.add(value.id)
            sources = (getattr(one.node, "value", None) for one in view.scope.bindings.get(value.id, ()))
            return any(_may_be_sql(view, source, is_bare, seen) for source in sources if source)
    return any(_may_be_sql(view, part, is_bare, seen) for part in code.children(value))


def _is_stable(view: View, slot: Slot, call: code.Call) -> bool:
    """Whether the value is still the same when the call evaluates it."""
    scope, value = view.scope, slot.value
    parts = list(code.walk(value))
    if any(isinstance(part, code.Walrus | code.Await | code.Yield) for part in parts):
        return False
    if code.contains(call, value):
        return True
    if any(
        isinstance(part, code.Call) and part.name not in ("str", "get", *words("text-methods"))
        for part in parts
    ):
        return False
    loops = [loop for loop in scope.loops_around(call) if not code.contains(loop, value)]
    end = max([call.start, *(loop.end for loop in loops)])
    changes = [
        one.node for part in parts if (name := code.dotted(part)) for one in scope.bindings.get(name, ())
    ]
    for use in (use for name in code.names_in(value) for use in scope.uses.get(name, ())):
        holder = scope.parents[use]
        is_stored_to = isinstance(holder, code.Index) and holder in getattr(
            scope.parents[holder], "targets", ()
        )
        if is_stored_to or (isinstance(holder, code.Attr) and holder.name in words("mutators")):
            changes.append(holder)
    is_rebound = any(
        value.end <= node.end and node.start < end and not code.contains(node, call) for node in changes
    )
    return not is_rebound and not any(node in loops for node in changes)


def _pieces(atoms: Sequence[Atom]) -> Iterator[str | code.Expr]:
    text = ""
    for atom in atoms:
        if isinstance(atom, Char):
            text += atom.char
            continue
        if text:
            yield text.replace("''", "'")
        text = ""
        yield atom.value
    if text:
        yield text.replace("''", "'")


def _name(value: code.Expr, taken: set[str | None]) -> str:
    found = (
        getattr(part, "id", None) or getattr(part, "name", None)
        for part in code.walk(value)
        if not isinstance(part, code.Call)
    )
    base = next(
        (name for name in found if name and name.isascii() and not hasattr(str, name) and name != "str"),
        "value",
    )
    name = fresh(base, taken)
    taken.add(name)
    return name
