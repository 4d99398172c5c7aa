"""The project's session has marked this code for removal, in `R6_elimination_targets`.

It is reported once that hole is resolved, so after the whole project was searched for references, and for
ways to reach the code without its name, such as a library's base class or an instance that is passed on. If a
nearby file has come to refer to it since, it is no longer reported.

Example:

    def legacy_total(order): ...  # After `liftls session fill ID R6_elimination_targets`.

The fill removes the definition, with its decorators and the comments in it and directly above it. It is
unsafe, since code outside the project may use it. A whole module has no fill: delete its file.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from liftls.data.changes import Remove
from liftls.data.hole import Fill, Hole, Priority, Rule
from liftls.semantic import inputs
from liftls.semantic.context import FunctionContext
from liftls.semantic.references import Reference, is_part_of, references, word_for
from liftls.syntax import nodes
from liftls.syntax.facts import Key

RULE = Rule(
    "dead-code", "quality", "remove", "DeadCode", "implementation", Priority.OTHER,
    severity="warning", names_subject=True, is_outside_spec=True,
)  # fmt: skip
EVERY_SCOPE = True
_CAVEAT = "Code outside the project, or a name that is put together at run time, may still use it."


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    here = inputs.context(ctx.db, ctx.key.path)
    if not (here.directives and here.directives.doomed and here.root):
        return
    own = ctx.key.path.replace(os.sep, "/")
    if not any(own.endswith(path) for path, _ in here.directives.doomed):
        return
    doomed = [Key(os.path.join(here.root, *path.split("/")), name) for path, name in here.directives.doomed]
    for target in (key for key in doomed if key.path == ctx.key.path):
        if not (found := _defining(ctx, target)):
            continue
        near = inputs.files_near(ctx.db, (target.path, word_for(target)))
        uses = [use for path in (target.path, *near) for use in references(ctx.db, path, target)]
        if all(any(is_part_of(use.place.key, other) for other in doomed) for use in uses):
            yield _hole(ctx, target, *found, uses)


def _defining(ctx: FunctionContext, target: Key) -> tuple[nodes.Node, nodes.Stmt | None] | None:
    """Where to report it, and the statement to remove."""
    scope, (holder, _, name) = ctx.scope, target.name.rpartition(".")
    if not target.name:
        is_first = inputs.keys(ctx.db, target.path)[0] == ctx.key and scope.body
        return (scope.node.name if scope.node else scope.body[0], None) if is_first else None
    if scope.node:
        return (scope.node.name, scope.node) if ctx.key == target else None
    for node, _ in scope.bindings.get(name, ()) if holder == (ctx.definition.owner or "") else ():
        if isinstance(node, nodes.Assign):
            # A call may do something besides giving the value.
            is_idle = not any(isinstance(part, nodes.Call) for part in nodes.walk(node))
            return node.targets[0], node if is_idle and [*map(nodes.dotted, node.targets)] == [name] else None
    return None


def _hole(
    ctx: FunctionContext, target: Key, at: nodes.Node, statement: nodes.Stmt | None, uses: Sequence[Reference]
) -> Hole:
    name = target.name or os.path.basename(target.path)
    holder, _, own = target.name.rpartition(".")
    bound = inputs.members(ctx.db, inputs.Symbol(target.path, holder, own))
    has_setter = any(
        inputs.definitions(ctx.db, target._replace(variant=variant)) for variant in ("setter", "deleter")
    )
    if not all(use.is_deferred for use in uses):
        advice, statement = "remove the dead code that uses it first", None
    elif statement and (len(bound) > 1 or has_setter):
        advice, statement = "remove each of its definitions", None
    else:
        advice = "remove it" if target.name else "delete the file"
    fills = (Fill(f"Remove `{name}`", "remove", (Remove(statement),), 0.9, _CAVEAT),) if statement else ()
    evidence = ctx.evidence(at, "no live code refers to it, and the project's session marks it for removal")
    return Hole(RULE, name, ctx.place(at), f"`{name}` is dead code; {advice}.", (evidence,), fills)
