"""Whether a private function's parameter only ever holds constants."""

from __future__ import annotations

from liftls.analysis import names
from liftls.analysis.calls import call_sites
from liftls.analysis.constants import UNKNOWN
from liftls.analysis.library import tables, words
from liftls.analysis.roles import is_private_name, role
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key

Seen = set[tuple[Key, str]]


@Query
def only_gets_constants(db: Database, parameter: tuple[Key, str]) -> bool:
    key, name = parameter
    binder = names.binder_of(db, View(db, key).definition, name)
    return binder is not None and _parameter_is_constant(View(db, binder.key), name, set())


def _parameter_is_constant(view: View, name: str, seen: Seen) -> bool:
    kind = role(view.db, view.key)
    is_private = is_private_name(view.function.name.id) or view.definition.enclosing is not None
    # With no caller in sight, the callers are somewhere else.
    sites = call_sites(view.db, view.key) if is_private and not kind.active_decorator else None
    if not sites:
        return False
    param = next(one for one in view.scope.params if one.name == name)
    for caller, call in sites:
        if param.stars or any(arg.star for arg in call.args):
            passed = [arg.value for arg in call.args]
        else:
            passed = [one] if (one := caller.arguments(call, view.key).get(name)) else []
        if not all(_is_constant(caller, value, seen) for value in passed):
            return False
    return True


def _is_constant(view: View, node: code.Node, seen: Seen) -> bool:
    match node:
        case code.Name():
            return _variable_is_constant(view, node, seen)
        case code.Attr():
            return view.constant(node) is not UNKNOWN or node.name.startswith("__")
        case code.IfExp():
            return _is_constant(view, node.body, seen) and _is_constant(view, node.orelse, seen)
        case code.Call():
            return any(one.validates for one in view.model(node, tables().sanitisers.by_name) or ()) or (
                view.called(node) in ("builtins.len", "builtins.bool", "builtins.round", "builtins.range")
            )
        case code.Await() | code.Yield() | code.Lambda():
            return False
    return all(_is_constant(view, part, seen) for part in code.children(node))


def _variable_is_constant(view: View, node: code.Name, seen: Seen) -> bool:
    binder = names.binder_of(view.db, view.definition, node.id)
    if binder is None:
        return view.constant(node) is not UNKNOWN
    if (binder.key, node.id) in seen:
        return True
    seen.add((binder.key, node.id))
    view = View(view.db, binder.key)
    holders = (view.scope.parents.get(use) for use in view.scope.uses.get(node.id, ()))
    if any(isinstance(holder, code.Attr) and holder.name in words("mutators") for holder in holders):
        return False
    for statement, value in view.scope.bindings[node.id]:
        if isinstance(statement, code.Param):
            is_constant = statement in view.params and _parameter_is_constant(view, node.id, seen)
        else:
            source = statement.iter if isinstance(statement, code.For | code.Loop) else value
            source = source or getattr(statement, "value", None)
            is_constant = source is not None and _is_constant(view, source, seen)
        if not is_constant:
            return False
    return True
