"""An import breaks the layers that the project's session states in `R1_target_architecture`.

It is reported only where a session on a folder has stated layers. Tests are exempt. An import inside a
function counts. One under `if TYPE_CHECKING:` counts only if the layers say `"type_checking": true`.

Example:

    # In shop/model.py, with the layers `shop/cli > shop/model`:
    from shop.cli import render

There is no fill. Move the code, pass it in from above, or list the pair under `"allow"`.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from liftls.data.hole import Hole, Priority, Rule
from liftls.data.plan import Layering
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context, definition
from liftls.semantic.references import imported_file
from liftls.syntax import nodes
from liftls.syntax.facts import Scope

RULE = Rule(
    "layer-violation", "quality", "respect_layers", "Architecture", "metadata", Priority.CONFLICTS,
    severity="warning", rank=1, is_outside_spec=True,
)  # fmt: skip
EVERY_SCOPE = True


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    here = context(ctx.db, ctx.key.path)
    if here.directives and here.directives.layerings and here.root and not here.is_test:
        yield from _breaches(ctx, here.root, here.directives.layerings)


def _breaches(ctx: FunctionContext, root: str, layerings: Sequence[Layering]) -> Iterator[Hole]:
    def shown(path: str) -> str:
        return path.removeprefix(os.path.join(root, "")).replace(os.sep, "/")

    for statement in ctx.scope.nodes:
        if type(statement) is not nodes.Import:
            continue
        found = (imported_file(ctx.db, ctx.key.path, alias) for alias in statement.aliases)
        for other in dict.fromkeys(shown(target[0]) for target in found if target):
            for layering in layerings:
                why = layering.breach(shown(ctx.key.path), other)
                if why and (layering.covers_type_checking or not _is_for_types(ctx, statement)):
                    evidence = ctx.evidence(statement, f"it imports `{other}`, but {why}")
                    message = f"This import of `{other}` breaks the architecture: {why}."
                    yield Hole(RULE, other, ctx.place(statement), message, (evidence,))


def _is_for_types(ctx: FunctionContext, statement: nodes.Stmt) -> bool:
    def is_guarded(scope: Scope) -> bool:
        return any(
            type(node) is nodes.If
            and (nodes.dotted(node.test) or "").endswith("TYPE_CHECKING")
            and node.body[0].start <= statement.start < node.body[-1].end
            for node in scope.nodes
        )

    enclosing = ctx.definition.enclosing
    return is_guarded(ctx.scope) or bool(enclosing and is_guarded(definition(ctx.db, enclosing).scope))
