"""A temporary file has a name that another user can take first.

They can then read it, or make it a link to some other file. This covers `tempfile.mktemp`, and
writing to a fixed name in `/tmp`.

Example:

    file = open(tempfile.mktemp(), "w")

Use instead:

    file = tempfile.NamedTemporaryFile("w", delete=False)

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, medium
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext

RULE = medium("insecure-temp-file", 377)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "use `tempfile.NamedTemporaryFile` or `mkstemp`",
    "Let `tempfile` create the file as well as name it.",
    "the temporary file must be created exclusively",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return misuse_holes(ctx, RULE, _ADVICE)
