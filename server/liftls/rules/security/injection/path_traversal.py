"""A client's data chooses a file's path.

`..` or an absolute path in the value leads out of the intended folder, and joining it to a base
does not prevent that. Taking the base name, `secure_filename`, `safe_join`, or checking that the
resolved path lies within the base makes it harmless. The strict profile also reports calls that
only show whether a file exists.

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

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.fills import path_fills
from liftls.rules.security.findings import Advice, flow_holes, high
from liftls.semantic.context import FunctionContext

RULE = high("path-traversal", 22)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can choose the path that {} uses",
    "check that it stays within its folder",
    "Resolve the path and check that it lies within the base folder, or keep only its base name.",
    "name a path within the base folder",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE, path_fills.fills)
