"""Which functions can be called again outside their tests, and what their results depend on."""

from __future__ import annotations

import sys

from liftls.analysis import names
from liftls.analysis.effects import effects
from liftls.analysis.view import View, function_behind
from liftls.model import code
from liftls.model.facts import Key, ScopeKind
from liftls.model.hole import digest
from liftls.survey.coupling import outermost
from liftls.survey.model import Inventory
from liftls.survey.plan.conventions import words

# They change neither how a function is called nor what it gives.
_TRANSPARENT = ("staticmethod", "cache", "lru_cache")
_MOST_CALLEES = 200


def is_replayable(view: View) -> bool:
    """Whether it can be called by its name alone, and neither it nor what it calls touches the world.

    Its test may have put a stand-in in the place of anything that does.
    """
    if view.scope.kind is not ScopeKind.FUNCTION or view.receiver or view.definition.enclosing:
        return False
    function = view.function
    if function.is_async or any(names.decorator_name(one) not in _TRANSPARENT for one in function.decorators):
        return False
    seen, pending = {view.key}, [view]
    while pending and len(seen) < _MOST_CALLEES:
        here = pending.pop()
        refs = {one: here.resolve_wide(one.func) for one in here.scope.calls}
        if _has_effects(here) or not all(_is_harmless(here, *one) for one in refs.items()):
            return False
        callees = {
            key for ref in refs.values() if ref and ref.path and (key := function_behind(view.db, ref))
        }
        inner = {
            here.key._replace(name=f"{here.key.name}.{one.node.name.id}")
            for one in here.scope.nested
            if one.node
        }
        pending += [View(view.db, key) for key in (callees | inner) - seen]
        seen |= callees | inner
    return not pending


def _has_effects(view: View) -> bool:
    return any(
        kind != "raises" and (kind != "mutation" or "global" in description or "environment" in description)
        for kind, description, _ in effects(view)
    )


def _is_harmless(view: View, call: code.Call, ref: names.Ref | None) -> bool:
    """Nothing is known of what another library does."""
    if ref is None:
        root = code.root_of(call.func)
        is_own = isinstance(root, code.Name) and view.receiver and root.id == view.receiver.name
        return not isinstance(root, code.Name) or (
            not is_own and bool(names.binder_of(view.db, view.definition, root.id))
        )
    if ref.path:
        return True
    steps = ref.name.replace(names.CALL, "").split(".")
    starts = {".".join(steps[:n]) for n in range(1, len(steps) + 1)}
    return steps[0] in sys.stdlib_module_names and (
        not starts & words("impure") or bool(starts & words("pure"))
    )


def closure_digest(inventory: Inventory, function: Key) -> str:
    """Of all the code that its result can depend on: what it names, and whatever names those variables."""
    seen, pending, texts = {outermost(function)}, [outermost(function)], []
    while pending:
        key = pending.pop()
        module, symbol = inventory.modules.get(key.path), inventory.symbols.get(key)
        if not module or module.is_test:
            continue
        rows = module.text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        texts += (
            ["\n".join(rows[first - 1 : last]) for first, last in symbol.spans] if symbol else [module.text]
        )
        texts += [f"{one.module} {one.names}" for one in module.imports]
        found = {
            outermost(one.target)
            for one in inventory.made_in.get(key.path, ())
            if outermost(one.source) == key
        }
        if symbol and not symbol.is_function:
            users = inventory.referrers.get(key, ())
            found |= {
                outermost(one.source)
                for one in users
                if symbol.kind == "variable" or one.source not in inventory.symbols
            }
        pending += found - seen
        seen |= found
    return digest(*sorted(set(texts)))
