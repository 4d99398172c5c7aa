"""A client's data chooses a file's path.

`..` or an absolute path in the value leads out of the intended folder, and joining it to a base
does not prevent that. Taking the base name, `secure_filename`, `safe_join`, or checking that the
resolved path lies within the base makes it harmless. The strict profile also reports calls that
only show whether a file exists. A tar archive from [outside the project](security.md#libraries-and-tools)
that is extracted with no filter is reported too, and its fill adds one.

Example:

    open(os.path.join(UPLOADS, request.args["name"]))

Use instead:

    path = (Path(UPLOADS) / request.args["name"]).resolve()
    if not path.is_relative_to(Path(UPLOADS).resolve()):
        abort(404)

Where the base folder is plain to see, the fill adds such a check, which raises `ValueError`. It is
unsafe, and bulk fixes take it only if this rule is selected by name.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.data.changes import Replace
from liftls.data.hole import Fill, Hole
from liftls.rules.security.fills import path_fills
from liftls.rules.security.findings import Advice, high
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = high("path-traversal", 22)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can choose the path that {} uses",
    "check that it stays within its folder",
    "Resolve the path and check that it lies within the base folder, or keep only its base name.",
    "name a path within the base folder",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE, _fills)


def _fills(ctx: FunctionContext, node: nodes.Node, hits: list[SinkHit]) -> Iterator[Fill]:
    if not all(hit.sink.any_input for hit in hits):
        yield from path_fills.fills(ctx, node, hits)
    elif (
        isinstance(node, nodes.Call)
        and node.name.startswith("extract")
        and not any(hit.via for hit in hits)
        and not any(arg.star or arg.keyword == "filter" for arg in node.args)
    ):
        end = node.args[-1].end if node.args else node.end - 1
        change = Replace(end, end, ', filter="data"' if node.args else 'filter="data"')
        caveat = (
            "A member that leaves the folder, or is a device, raises `FilterError`, and owners and some"
            " modes are not kept. Before Python 3.8.17, 3.9.17, 3.10.12 and 3.11.4, the keyword raises"
            " `TypeError`."
        )
        yield Fill('Pass `filter="data"`', 'filter="data"', (change,), 0.85, caveat, raises=True)
