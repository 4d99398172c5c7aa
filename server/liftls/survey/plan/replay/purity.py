"""Which functions can be called again outside their tests, and what their results depend on."""

from __future__ import annotations

import sys

from liftls.analyses.effects import effects
from liftls.data.hole import digest
from liftls.semantic import symbols
from liftls.semantic.calls.graph import callees_of
from liftls.semantic.context import FunctionContext
from liftls.survey.metrics.coupling import outermost
from liftls.survey.model import Inventory
from liftls.survey.plan.conventions import words
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind

# They change neither how a function is called nor what it gives.
_TRANSPARENT = ("staticmethod", "cache", "lru_cache")


def is_replayable(ctx: FunctionContext) -> bool:
    """Whether a function can be called by its name alone, and neither it nor its callees have effects.

    Its test may have put a stand-in in the place of anything that does.
    """
    if ctx.scope.kind is not ScopeKind.FUNCTION or ctx.receiver or ctx.definition.enclosing:
        return False
    function = ctx.function
    if function.is_async or any(
        symbols.decorator_name(decorator) not in _TRANSPARENT for decorator in function.decorators
    ):
        return False
    seen, pending = {ctx.key}, [ctx]
    while pending:
        here = pending.pop()
        if _has_effects(here) or not all(_is_harmless(here, call) for call in here.scope.calls):
            return False
        nested = (f"{here.key.name}.{scope.node.name.id}" for scope in here.scope.nested if scope.node)
        reached = {
            *callees_of(ctx.db, here.key, overrides=True),
            *(Key(here.key.path, name) for name in nested),
        }
        pending += [FunctionContext(ctx.db, key) for key in reached - seen]
        seen |= reached
    return True


def _has_effects(ctx: FunctionContext) -> bool:
    return any(
        kind != "raises" and (kind != "mutation" or "global" in description or "environment" in description)
        for kind, description, _ in effects(ctx)
    )


def _is_harmless(ctx: FunctionContext, call: nodes.Call) -> bool:
    """Whether a call is to the project or to a pure standard function. Other libraries are unknown."""
    if (ref := ctx.resolve_wide(call.func)) is None:
        root = nodes.root_of(call.func)
        is_own = isinstance(root, nodes.Name) and ctx.receiver and root.id == ctx.receiver.name
        return not isinstance(root, nodes.Name) or (
            not is_own and bool(symbols.binder_of(ctx.db, ctx.definition, root.id))
        )
    if ref.path:
        return True
    steps = ref.name.replace(symbols.CALL, "").split(".")
    starts = {".".join(steps[:n]) for n in range(1, len(steps) + 1)}
    return steps[0] in sys.stdlib_module_names and (
        not starts & words("impure") or bool(starts & words("pure"))
    )


def closure_digest(inventory: Inventory, function: Key) -> str:
    """A digest of the code that a result can depend on: what it refers to, and who uses those variables."""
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
        texts += [f"{statement.module} {statement.names}" for statement in module.imports]
        found = {
            outermost(reference.target)
            for reference in inventory.made_in.get(key.path, ())
            if outermost(reference.source) == key
        }
        if symbol and not symbol.is_function:
            users = inventory.referrers.get(key, ())
            found |= {
                outermost(user.source)
                for user in users
                if symbol.kind == "variable" or user.source not in inventory.symbols
            }
        pending += found - seen
        seen |= found
    return digest(*sorted(set(texts)))
