"""A client's data chooses the host that the server sends a request to.

The client can then reach services that only the server can see. A value that comes after a fixed
host and a slash is harmless, and so is a URL whose host was checked against a list.

Example:

    requests.get(request.args["url"])

Use instead:

    if urlparse(url).hostname not in ALLOWED_HOSTS:
        abort(400)
    requests.get(url, allow_redirects=False)

There is no fill, since only you know which hosts are meant.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, high
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext

RULE = high("ssrf", 918)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can choose the host that {} calls",
    "check the host against a fixed list",
    "Check the URL's scheme and host against a fixed list, and do not follow redirects.",
    "name only a host from a fixed list",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE)
