"""Whether the program has a say in a value, or must take what it is given."""

from __future__ import annotations

from liftls.analyses.crashes import choices
from liftls.analyses.crashes.scenarios.interference import is_harmless
from liftls.analyses.crashes.scenarios.walk import iterated
from liftls.analyses.taint.sources.frameworks import frameworks
from liftls.flow.use_def import reaching
from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes


def is_outside(
    ctx: FunctionContext,
    node: nodes.Expr,
    takes_private: bool = False,
    seen: frozenset[nodes.Node] = frozenset(),
) -> bool:
    """Whether a value is a public function's argument, or is read from outside the program."""
    if type(node) is nodes.Call:
        name = ctx.called(node)
        if node.name in words("outside-readers") or name.startswith(("os.environ.", "os.getenv")):
            return True
        is_method = type(node.func) is nodes.Attribute and not name.startswith(("re.", "shlex."))
        inner = getattr(node.func, "value", None) if is_method else node.argument(0)
        is_kept = node.name in words("pure-methods") or node.name == "pop" or is_harmless(ctx, node)
        return inner is not None and is_kept and is_outside(ctx, inner, takes_private, seen)
    if isinstance(node, nodes.Subscript | nodes.Await):
        return is_outside(ctx, node.value, takes_private, seen)
    if type(node) is nodes.Attribute or (type(node) is nodes.Name and node.id not in ctx.scope.bindings):
        is_request = (
            type(node) is nodes.Attribute
            and node.name in words("request-data")
            and "request" in ctx.text(node.value)
            and bool(frameworks(ctx.db, ctx.key.path))
        )
        return is_request or ctx.library_name(node) in ("os", "glob", "sys.argv", "sys.stdin", "os.environ")
    if type(node) is not nodes.Name or node in seen:
        return False
    for binder, value in reaching(ctx, node):
        given = (
            iterated(binder.iter)
            if isinstance(binder, nodes.For | nodes.Loop)
            else value or getattr(binder, "value", None)
        )
        is_argument = (
            type(binder) is nodes.Param
            and binder is not ctx.receiver
            and type(binder.default) is not nodes.Call
        )
        if is_argument and (takes_private or choices.is_public(ctx)):
            return True
        if given and is_outside(ctx, given, takes_private, seen | {node}):
            return True
    return False
