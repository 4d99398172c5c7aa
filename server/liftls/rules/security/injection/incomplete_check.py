"""A check of a client's data is nearly right, and lets one kind of harmful input through.

The message gives such an input. The flow itself is reported too, at its sink, and mending the check clears
both.

| Check | What passes | Fill |
| --- | --- | --- |
| `path.startswith(base)` | A folder beside `base` whose name starts the same | Adds a separator |
| `commonprefix` | The same | Uses `commonpath` |
| `".." in name` | An absolute path | Adds `os.path.isabs` |
| `re.match` or `re.search` that stops before the end | Anything after the match | Uses `fullmatch` |
| `inet_aton`, `ip_address` | Text after a space, or in an IPv6 scope | Uses `IPv4Address` for `ip_address` |
| `url.startswith("/")` | `//evil.example` | Refuses two slashes |
| `url.startswith("https://host")` | `https://host@evil.example` | Adds a slash |
| `host.endswith("example.com")` | `evilexample.com` | Adds a dot |
| An empty `netloc`, or the host after `urljoin` | Four slashes, which a browser reads as two | |

A prefix test of a resolved path that raises is reported even where no client is in sight.

Example:

    if not os.path.realpath(path).startswith(BASE):
        abort(404)

Use instead:

    if not os.path.realpath(path).startswith(os.path.join(BASE, "")):
        abort(404)

Each fill is unsafe, since some input that passes today is then refused. Bulk fixes take it only if this rule
is selected by name.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

from liftls.analyses.taint.checks import Kind, WeakCheck, weak_checks
from liftls.analyses.taint.domain.facts import is_harmless, with_implied
from liftls.analyses.taint.findings import remote_hits
from liftls.analyses.taint.sources.frameworks import has_clients
from liftls.analyses.taint.trails import trail
from liftls.data.hole import Evidence, Hole
from liftls.rules.security.fills import check_fills
from liftls.rules.security.findings import Advice, Subjects, medium, plain_hole
from liftls.semantic.calls.graph import callers_of
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind

RULE = medium("incomplete-check", 184, 625)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "",
    "Make the check rule out all that its sink would interpret.",
    "the check must refuse every harmful input",
)
_MOST_CALLERS = 24
_ACTIONS: Mapping[Kind, str] = {
    "common prefix": "compare whole names with `os.path.commonpath`",
    "path prefix": "end the prefix with a separator",
    "dots": "refuse absolute paths too",
    "pattern": "match the whole text with `fullmatch`",
    "address": "check it with `ipaddress.IPv4Address`",
    "slash": "refuse a second slash",
    "origin": "end the prefix with a slash",
    "suffix": "start the suffix with a dot",
    "no host": "allow only a path that starts with one slash",
    "rebased": "use the joined URL that was checked",
}


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    subjects = Subjects(RULE)
    for check in weak_checks(ctx.db, ctx.key).values():
        steps = _flow_past(ctx, check)
        if steps or _is_evident(ctx, check):
            says = f"{ctx.quote(check.node)} lets `{check.passes!r}` through"
            advice, fills = _ADVICE._replace(action=_ACTIONS[check.kind]), check_fills.fills(ctx, check)
            yield plain_hole(ctx, RULE, advice, subjects.of(check.kind), check.node, says, steps, fills)


def _flow_past(ctx: FunctionContext, check: WeakCheck) -> list[Evidence]:
    """The steps of a flow that always passes a check, and that the mended check would stop."""
    db, near = ctx.db, [ctx.key]
    for key in islice(near, _MOST_CALLERS) if has_clients(db, ctx.key.path) else ():
        hits = remote_hits(db, key)
        for node, hit in hits:
            facts = hit.taint.harmless_in
            same = (other for at, other in hits if at is node and other.taint.source == hit.taint.source)
            if (
                check.fact in facts
                and is_harmless(with_implied(facts | check.mended), hit.sink.code, hit.form)
                and all(check.fact in other.taint.harmless_in for other in same)
            ):
                return trail(db, key, node, hit)
        # The callers of a function that has its own client have no more to tell.
        if not hits and definition(db, key).scope.kind is ScopeKind.FUNCTION:
            near += [caller for caller in callers_of(db, key, is_near=True) if caller not in near]
    return []


def _is_evident(ctx: FunctionContext, check: WeakCheck) -> bool:
    """Code that refuses a path outside a folder shows by that that it does not trust the path."""
    statement = ctx.scope.statement_of(check.node)
    refuses = (
        isinstance(statement, nodes.If)
        and isinstance(statement.body[-1], nodes.Raise)
        and statement.test is not check.node
    )
    return check.kind in ("common prefix", "path prefix") and refuses
