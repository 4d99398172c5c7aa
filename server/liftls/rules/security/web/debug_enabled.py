"""A web application runs in debug mode.

Error pages then show code and settings, and Flask's debugger runs whatever a visitor types. A
configuration that is named for development or tests is not reported.

Example:

    app.run(host="0.0.0.0", debug=True)

Use instead:

    app.run(host="0.0.0.0", debug=os.environ.get("DEBUG") == "1")

The fill turns debug mode off. It is unsafe. With `DEBUG = False` in its settings, Django refuses hosts
that are not in `ALLOWED_HOSTS`, so bulk fixes change that variable only if this rule is selected by name.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, medium
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext

RULE = medium("debug-enabled", 215, 489)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "turn it off, or read it from the environment",
    "Keep debug mode off unless the environment asks for it.",
    "debug mode must be off in production",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return misuse_holes(ctx, RULE, _ADVICE)
