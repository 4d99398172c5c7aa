"""The fills that mend a check which is nearly right."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.taint.checks import WeakCheck
from liftls.analyses.taint.sources.declarations import assigned
from liftls.data.changes import Need, Replace
from liftls.data.hole import Fill
from liftls.rules.security.fills.repairs import source_of, spelled
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes


def fills(ctx: FunctionContext, check: WeakCheck) -> Iterator[Fill]:
    if found := _mended(ctx, check):
        node, text, needs, caveat = found
        shown = ctx.scrub(" ".join(text.split()))
        yield Fill(
            f"Use `{shown}`", shown, (Replace(node.start, node.end, text, needs),), 0.85, caveat, raises=True
        )


def _mended(ctx: FunctionContext, check: WeakCheck) -> tuple[nodes.Node, str, tuple[Need, ...], str] | None:
    """The node to replace, its new text, what that imports, and what changes."""
    node, subject = check.node, source_of(ctx, check.subject)
    has_os, can_repeat = (
        not ctx.is_taken("os") or ctx.means("os", "os"),
        nodes.dotted(check.subject) is not None,
    )
    first = node.argument(0) if isinstance(node, nodes.Call) else None
    match check.kind, node:
        case "path prefix", nodes.Call() if first and has_os:
            return (
                first,
                f'os.path.join({source_of(ctx, first)}, "")',
                (Need("os"),),
                "The folder itself no longer passes.",
            )
        case "common prefix", _:
            call = (assigned(ctx, check.subject) or (ctx, check.subject))[1]
            if isinstance(call, nodes.Call) and isinstance(call.func, nodes.Attribute):
                caveat = "An absolute path beside a relative one, or on another drive, raises `ValueError`."
                return call.func, f"{source_of(ctx, call.func.value)}.commonpath", (), caveat
        case "dots", nodes.Compare(ops=(op,)) if has_os and can_repeat:
            added = "or" if op == "in" else "and not"
            return (
                node,
                f"({source_of(ctx, node)} {added} os.path.isabs({subject}))",
                (Need("os"),),
                "An absolute path no longer passes.",
            )
        case "pattern", nodes.Call(func=nodes.Attribute(value=owner)):
            return (
                node.func,
                f"{source_of(ctx, owner)}.fullmatch",
                (),
                "A text with anything around the match no longer passes.",
            )
        case "address", nodes.Call(name="ip_address") if function := spelled(ctx, "ipaddress", "IPv4Address"):
            return node.func, *function, "An IPv6 address raises `ValueError`."
        case "slash", _ if can_repeat:
            text = f'({source_of(ctx, node)} and not {subject}.startswith(("//", "/\\\\")))'
            return node, text, (), "A URL that starts with two slashes no longer passes."
        case "origin", _ if isinstance(first, nodes.Str) and len(first.tokens) == 1:
            end = first.tokens[0].inner[1]
            text = f"{ctx.scope.source[first.start : end]}/{ctx.scope.source[end : first.end]}"
            return first, text, (), "A URL with a port, or with no path, no longer passes."
        case "suffix", _ if isinstance(first, nodes.Str) and len(first.tokens) == 1:
            start = first.tokens[0].inner[0]
            text = f"{ctx.scope.source[first.start : start]}.{ctx.scope.source[start : first.end]}"
            return first, text, (), "The domain itself no longer passes, only its subdomains."
    return None
