"""What is known of a value that is spliced into a query: its type, and when it can be evaluated."""

from __future__ import annotations

import re
from collections.abc import Sequence

from liftls.analysis.calls import passed_for
from liftls.analysis.constants import UNKNOWN, evaluate
from liftls.analysis.library import words
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Operand, Slot


def constants(view: View, value: code.Expr) -> list[str] | None:
    """The texts that a value may have, if all are constants."""
    bindings = view.scope.bindings.get(value.id) if isinstance(value, code.Name) else None
    sources = [binding.value for binding in bindings] if bindings else [value]
    found = [evaluate(source, view.constant) if source else UNKNOWN for source in sources]
    return None if UNKNOWN in found else [str(constant) for constant in found]


def is_numeral(view: View, slot: Slot) -> bool:
    """Whether only a number can come of it."""
    if not slot.is_plain:
        return bool(re.search(r"[dfx]\}?$", view.scope.source[slot.start : slot.end]))
    bindings = view.scope.bindings.get(slot.value.id) if isinstance(slot.value, code.Name) else None
    return all(
        isinstance(source, code.Call) and view.called(source) in words("number-makers")
        for source in ([binding.value for binding in bindings] if bindings else [slot.value])
    )


def is_configured(view: View, value: code.Expr) -> bool:
    """Whether its name marks a value as the program's own, though its text is not in sight."""
    root = code.dotted(code.root_of(value)) or ""
    is_own_table = (
        view.receiver and root == view.receiver.name and "table" in (code.dotted(value) or "").lower()
    )
    return bool(is_own_table) or (root.isupper() and root not in view.scope.bindings)


def type_of(view: View, value: code.Expr, seen: frozenset[str] = frozenset()) -> str:
    """The name of a value's class where the code shows it, such as `str` or `int`, or else `""`."""
    match value:
        case code.Str():
            return "" if value.is_bytes else "str"
        case code.Index(value=code.Attr(value=holder, name=name)) if (
            f"{(code.dotted(holder) or '').rpartition('.')[2]}.{name}" in words("text-tables")
        ):
            return "str"
        case code.Call() if view.called(value) in ("builtins.str", "builtins.input"):
            return "str"
        case code.Call(func=code.Attr(value=receiver)) if value.name in words("text-methods"):
            return "str" if value.name != "encode" and type_of(view, receiver, seen) == "str" else ""
        case code.Name() if value.id not in seen:
            found = {
                _declared(node)
                if isinstance(node, code.Param)
                else source and type_of(view, source, seen | {value.id})
                for node, source in view.scope.bindings.get(value.id, ())
            }
            return (found.pop() or "") if len(found) == 1 else ""
    return ""


def _declared(param: code.Param) -> str:
    return "" if param.stars or code.is_none(param.default) else code.dotted(param.annotation) or ""


def may_be_sql(view: View, value: code.Node, is_bare: bool, seen: set[str]) -> bool:
    """Whether a value may have been quoted, escaped or listed for the query, so that it is not plain data."""
    match value:
        case code.Str():
            return _is_sql(value.literal_text.replace("\0", ""), is_bare)
        case code.Index():
            return may_be_sql(view, value.value, is_bare, seen)
        case code.Call() if value.name in ("get", "pop"):
            parts = [value.func, *value.args[1:]]
            return any(may_be_sql(view, part, is_bare, seen) for part in parts)
        case code.Call() if is_bare and value.name not in (
            "str",
            "input",
            "get_json",
            *words("text-methods"),
        ):
            return view.called(value) not in words("number-makers")
        case code.Call() if re.search("quote|escape", value.name):
            return True
        case code.Name() if value.id in view.scope.bindings and value.id not in seen:
            seen.add(value.id)
            sources = (
                node.default if isinstance(node, code.Param) else getattr(node, "value", None)
                for node, _ in view.scope.bindings[value.id]
            )
            return any(may_be_sql(view, source, is_bare, seen) for source in sources if source)
        case code.Name() | code.Attr() if isinstance(constant := view.constant(value), str):
            return _is_sql(constant, is_bare)
    return any(may_be_sql(view, part, is_bare, seen) for part in code.children(value))


def is_given_text(view: View, value: code.Expr) -> bool:
    """Whether a caller in the file passes a `str` for the value, whatever that is declared as."""
    return any(type_of(caller, given) == "str" for caller, given in passed_for(view, value))


def is_given_sql(view: View, value: code.Expr) -> bool:
    """Whether a caller in the file passes `NULL` for the value, or text that it has quoted or escaped."""
    return any(
        # A plain string with a quote in it may as well be a name such as O'Brien.
        bool(re.search("''|^'.*'$|^NULL$", given.literal_text))
        if isinstance(given, code.Str)
        else may_be_sql(caller, given, False, set())
        for caller, given in passed_for(view, value)
    )


def _is_sql(text: str, is_bare: bool) -> bool:
    return bool(re.search(r"\D" if is_bare else r"['\"\\]", text))


def has_effects(node: code.Node) -> bool:
    """Whether evaluating it twice, or at another time, could show."""
    return any(
        isinstance(part, code.Walrus | code.Await | code.Yield)
        or (
            isinstance(part, code.Call)
            and part.name not in ("str", "int", "len", "get", *words("text-methods"))
        )
        for part in code.walk(node)
    )


def keeps_order(operands: Sequence[Operand], moved: Sequence[Slot], existing: code.Expr | None) -> bool:
    """Whether each call still runs once and in its turn, when the `moved` values follow the query."""
    slots = [atom for operand in operands for atom in operand.atoms if isinstance(atom, Slot)]
    values = {slot.value for slot in slots}
    for node in (operand.node for operand in operands if operand.template):
        given = node.right if isinstance(node, code.BinOp) else node
        arguments = [given] if given in values else code.children(given)
        arguments = arguments[1:] if given is node else arguments
        if any(has_effects(part) and not values & {*code.walk(part)} for part in arguments):
            return False
    if not any(has_effects(slot.value) for slot in slots):
        return True
    # A plain variable reads the same before and after a call.
    before = sorted(
        {slot.value for slot in slots if not isinstance(slot.value, code.Name)}, key=lambda v: v.start
    )
    after = [slot.value for slot in sorted(slots, key=moved.__contains__) if slot.value in before]
    is_interleaved = existing and any(isinstance(part, code.Call | code.Attr) for part in code.walk(existing))
    return before == after and not (is_interleaved and any(has_effects(slot.value) for slot in moved))


def is_stable(view: View, value: code.Expr, call: code.Call) -> bool:
    """Whether the value is still the same when the call evaluates it."""
    scope, parts = view.scope, list(code.walk(value))
    if any(isinstance(part, code.Walrus | code.Await | code.Yield) for part in parts):
        return False
    if code.contains(call, value):
        return True
    if has_effects(value) or any(
        isinstance(o, code.Lambda | code.Comprehension) for o in scope.ancestors(call)
    ):
        return False
    loops = [loop for loop in scope.loops_around(call) if not code.contains(loop, value)]
    end = max([call.start, *(loop.end for loop in loops)])
    changes = [
        binding.node
        for part in parts
        if (name := code.dotted(part))
        for binding in scope.bindings.get(name, ())
    ]
    for use in (use for name in code.names_in(value) for use in scope.uses.get(name, ())):
        holder = scope.parents[use]
        is_stored_to = holder in getattr(scope.parents.get(holder), "targets", ())
        if is_stored_to or (isinstance(holder, code.Attr) and holder.name in words("mutators")):
            changes.append(holder)
    changes += [other for other in scope.calls if _may_change(view, other, value)]
    if not isinstance(value, code.Name):
        # A look-up can raise, and must do so to the same handlers.
        blocks = (outer for node in (value, call) for outer in scope.ancestors(node))
        if any(isinstance(b, code.Try) and code.contains(b, value) != code.contains(b, call) for b in blocks):
            return False
    is_rebound = any(
        value.end <= node.end and node.start < end and not code.contains(node, call) for node in changes
    )
    return not is_rebound and not any(node in loops for node in changes)


def _may_change(view: View, call: code.Call, value: code.Expr) -> bool:
    """Whether a call is given an object that the value is read from, or may rebind its variable."""
    scope = view.scope
    if isinstance(value, code.Name):
        is_shared = (
            value.id not in scope.bindings or value.id in scope.outer_names or scope.captures(value.id)
        )
        return is_shared and not view.called(call) and call.name != "cursor"
    if not has_effects(call) or call.name in ("cursor", "print"):
        return False
    holders = {
        code.dotted(part.value) for part in code.walk(value) if isinstance(part, code.Attr | code.Index)
    }
    given = [arg.value for arg in call.args] + ([call.func.value] if isinstance(call.func, code.Attr) else [])
    return any(code.dotted(node) in holders - {None} for node in given)
