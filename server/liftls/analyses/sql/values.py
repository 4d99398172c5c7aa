"""What is known of a value that is spliced into a query: its type, and when it can be evaluated."""

from __future__ import annotations

import re
from collections.abc import Sequence

from liftls.data.changes import Operand, Slot
from liftls.models.library import words
from liftls.semantic.calls.graph import passed_for
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes


def constants(ctx: FunctionContext, value: nodes.Expr) -> list[str] | None:
    """The texts that a value may have, if all are constants."""
    bindings = ctx.scope.bindings.get(value.id) if isinstance(value, nodes.Name) else None
    sources = [binding.value for binding in bindings] if bindings else [value]
    found = [evaluate(source, ctx.constant) if source else UNKNOWN for source in sources]
    return None if UNKNOWN in found else [str(constant) for constant in found]


def is_numeral(ctx: FunctionContext, slot: Slot) -> bool:
    """Whether only a number can come of it."""
    if not slot.is_plain:
        return bool(re.search(r"[dfx]\}?$", ctx.scope.source[slot.start : slot.end]))
    bindings = ctx.scope.bindings.get(slot.value.id) if isinstance(slot.value, nodes.Name) else None
    return all(
        isinstance(source, nodes.Call) and ctx.called(source) in words("number-makers")
        for source in ([binding.value for binding in bindings] if bindings else [slot.value])
    )


def is_configured(ctx: FunctionContext, value: nodes.Expr) -> bool:
    """Whether its name marks a value as the program's own, though its text is not in sight."""
    root = nodes.dotted(nodes.root_of(value)) or ""
    is_own_table = (
        ctx.receiver and root == ctx.receiver.name and "table" in (nodes.dotted(value) or "").lower()
    )
    return bool(is_own_table) or (root.isupper() and root not in ctx.scope.bindings)


def type_of(ctx: FunctionContext, value: nodes.Expr, seen: frozenset[str] = frozenset()) -> str:
    """The name of a value's class where the code shows it, such as `str` or `int`, or else `""`."""
    match value:
        case nodes.Str():
            return "" if value.is_bytes else "str"
        case nodes.Subscript(value=nodes.Attribute(value=holder, name=name)) if (
            f"{(nodes.dotted(holder) or '').rpartition('.')[2]}.{name}" in words("text-tables")
        ):
            return "str"
        case nodes.Call() if ctx.called(value) in ("builtins.str", "builtins.input"):
            return "str"
        case nodes.Call(func=nodes.Attribute(value=receiver)) if value.name in words("text-methods"):
            return "str" if value.name != "encode" and type_of(ctx, receiver, seen) == "str" else ""
        case nodes.Name() if value.id not in seen:
            found = {
                _declared(node)
                if isinstance(node, nodes.Param)
                else source and type_of(ctx, source, seen | {value.id})
                for node, source in ctx.scope.bindings.get(value.id, ())
            }
            return (found.pop() or "") if len(found) == 1 else ""
    return ""


def _declared(param: nodes.Param) -> str:
    return "" if param.stars or nodes.is_none(param.default) else nodes.dotted(param.annotation) or ""


def may_be_sql(ctx: FunctionContext, value: nodes.Node, is_bare: bool, seen: set[str]) -> bool:
    """Whether a value may have been quoted, escaped or listed for the query, so that it is not plain data."""
    match value:
        case nodes.Str():
            return _is_sql(value.literal_text.replace("\0", ""), is_bare)
        case nodes.Subscript():
            return may_be_sql(ctx, value.value, is_bare, seen)
        case nodes.Call() if value.name in ("get", "pop"):
            parts = [value.func, *value.args[1:]]
            return any(may_be_sql(ctx, part, is_bare, seen) for part in parts)
        case nodes.Call() if is_bare and value.name not in (
            "str",
            "input",
            "get_json",
            *words("text-methods"),
        ):
            return ctx.called(value) not in words("number-makers")
        case nodes.Call() if re.search("quote|escape", value.name):
            return True
        case nodes.Name() if value.id in ctx.scope.bindings and value.id not in seen:
            seen.add(value.id)
            sources = (
                node.default if isinstance(node, nodes.Param) else getattr(node, "value", None)
                for node, _ in ctx.scope.bindings[value.id]
            )
            return any(may_be_sql(ctx, source, is_bare, seen) for source in sources if source)
        case nodes.Name() | nodes.Attribute() if isinstance(constant := ctx.constant(value), str):
            return _is_sql(constant, is_bare)
    return any(may_be_sql(ctx, part, is_bare, seen) for part in nodes.children(value))


def is_given_text(ctx: FunctionContext, value: nodes.Expr) -> bool:
    """Whether a caller in the file passes a `str` for the value, whatever that is declared as."""
    return any(type_of(caller, given) == "str" for caller, given in passed_for(ctx, value))


def is_given_sql(ctx: FunctionContext, value: nodes.Expr) -> bool:
    """Whether a caller in the file passes `NULL` for the value, or text that it has quoted or escaped."""
    return any(
        # A plain string with a quote in it may as well be a name such as O'Brien.
        bool(re.search("''|^'.*'$|^NULL$", given.literal_text))
        if isinstance(given, nodes.Str)
        else may_be_sql(caller, given, False, set())
        for caller, given in passed_for(ctx, value)
    )


def _is_sql(text: str, is_bare: bool) -> bool:
    return bool(re.search(r"\D" if is_bare else r"['\"\\]", text))


def has_effects(node: nodes.Node) -> bool:
    """Whether evaluating it twice, or at another time, could show."""
    return any(
        isinstance(part, nodes.NamedExpr | nodes.Await | nodes.Yield)
        or (
            isinstance(part, nodes.Call)
            and part.name not in ("str", "int", "len", "get", *words("text-methods"))
        )
        for part in nodes.walk(node)
    )


def keeps_order(operands: Sequence[Operand], moved: Sequence[Slot], existing: nodes.Expr | None) -> bool:
    """Whether each call still runs once and in its turn, when the `moved` values follow the query."""
    slots = [atom for operand in operands for atom in operand.atoms if isinstance(atom, Slot)]
    values = {slot.value for slot in slots}
    for node in (operand.node for operand in operands if operand.template):
        given = node.right if isinstance(node, nodes.BinOp) else node
        arguments = [given] if given in values else nodes.children(given)
        arguments = arguments[1:] if given is node else arguments
        if any(has_effects(part) and not values & {*nodes.walk(part)} for part in arguments):
            return False
    if not any(has_effects(slot.value) for slot in slots):
        return True
    # A plain variable reads the same before and after a call.
    before = sorted(
        {slot.value for slot in slots if not isinstance(slot.value, nodes.Name)}, key=lambda v: v.start
    )
    after = [slot.value for slot in sorted(slots, key=moved.__contains__) if slot.value in before]
    is_interleaved = existing and any(
        isinstance(part, nodes.Call | nodes.Attribute) for part in nodes.walk(existing)
    )
    return before == after and not (is_interleaved and any(has_effects(slot.value) for slot in moved))


def is_stable(ctx: FunctionContext, value: nodes.Expr, call: nodes.Call) -> bool:
    """Whether the value is still the same when the call evaluates it."""
    scope, parts = ctx.scope, list(nodes.walk(value))
    if any(isinstance(part, nodes.NamedExpr | nodes.Await | nodes.Yield) for part in parts):
        return False
    if nodes.contains(call, value):
        return True
    if has_effects(value) or any(
        isinstance(o, nodes.Lambda | nodes.Comprehension) for o in scope.ancestors(call)
    ):
        return False
    loops = [loop for loop in scope.loops_around(call) if not nodes.contains(loop, value)]
    end = max([call.start, *(loop.end for loop in loops)])
    changes = [
        binding.node
        for part in parts
        if (name := nodes.dotted(part))
        for binding in scope.bindings.get(name, ())
    ]
    for use in (use for name in nodes.names_in(value) for use in scope.uses.get(name, ())):
        holder = scope.parents[use]
        is_stored_to = holder in getattr(scope.parents.get(holder), "targets", ())
        if is_stored_to or (isinstance(holder, nodes.Attribute) and holder.name in words("mutators")):
            changes.append(holder)
    changes += [other for other in scope.calls if _may_change(ctx, other, value)]
    if not isinstance(value, nodes.Name):
        # A look-up can raise, and must do so to the same handlers.
        blocks = (outer for node in (value, call) for outer in scope.ancestors(node))
        if any(
            isinstance(b, nodes.Try) and nodes.contains(b, value) != nodes.contains(b, call) for b in blocks
        ):
            return False
    is_rebound = any(
        value.end <= node.end and node.start < end and not nodes.contains(node, call) for node in changes
    )
    return not is_rebound and not any(node in loops for node in changes)


def _may_change(ctx: FunctionContext, call: nodes.Call, value: nodes.Expr) -> bool:
    """Whether a call is given an object that the value is read from, or may rebind its variable."""
    scope = ctx.scope
    if isinstance(value, nodes.Name):
        is_shared = (
            value.id not in scope.bindings or value.id in scope.outer_names or scope.captures(value.id)
        )
        return is_shared and not ctx.called(call) and call.name != "cursor"
    if not has_effects(call) or call.name in ("cursor", "print"):
        return False
    holders = {
        nodes.dotted(part.value)
        for part in nodes.walk(value)
        if isinstance(part, nodes.Attribute | nodes.Subscript)
    }
    given = [arg.value for arg in call.args] + (
        [call.func.value] if isinstance(call.func, nodes.Attribute) else []
    )
    return any(nodes.dotted(node) in holders - {None} for node in given)
