"""A client's data is sent back as HTML without being escaped.

A `<script>` in the value then runs in the victim's browser. The sinks are HTML responses, the
string that a Flask view returns, `Markup` and `mark_safe`. JSON, plain text and escaping templates
are not. Turning off a web application's autoescaping is reported too. A template in the code is
read for `|safe`, but template files are not.

Example:

    return f"<h1>Hello {request.args['name']}</h1>"

Use instead:

    return f"<h1>Hello {html.escape(request.args['name'])}</h1>"

The fill escapes each value where it is spliced. It is unsafe, since the value may be meant to hold
markup. Escaping does not protect a value inside a script or as a whole URL.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from liftls.analysis.taint.sinks import Arrival
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Replace
from liftls.model.hole import Fill, Hole
from liftls.rules.security import repairs
from liftls.rules.security.findings import Advice, flow_holes, high, misuse_holes

RULE = high("xss", 79)
EVERY_SCOPE = True
# Within a script, in an attribute with no quotes, or at the start of a link.
_UNPROTECTED = re.compile(
    r"""<script(?!.*</script)|<[^>]*=$|(?:href|src|action)=["']$|\bon\w+=["'][^>]*$""", re.I | re.S
)
_ADVICE = Advice(
    "can put markup into the HTML that {} gives",
    "escape it",
    "Escape the value with `html.escape`, or render it through a template that escapes.",
    "be escaped before it is sent as HTML",
)


def detect(view: View) -> Iterable[Hole]:
    return (
        *flow_holes(view, RULE, _ADVICE, _fills),
        *misuse_holes(view, RULE, _ADVICE._replace(action="turn it on")),
    )


def _fills(view: View, node: code.Node, arrivals: list[Arrival]) -> Iterator[Fill]:
    steps = repairs.splices(view, arrivals)
    if any(_UNPROTECTED.search(step.before) for step, _ in steps or ()):
        return
    found = repairs.wrapped(view, arrivals, "html", "escape") if steps else _whole(view, node, arrivals)
    if found:
        caveat = "Markup in the value is now shown as text."
        yield Fill(f"Escape it with `{found[0]}`", found[0], tuple(found[1]), 0.85, caveat)


def _whole(view: View, node: code.Node, arrivals: list[Arrival]) -> tuple[str, list[Replace]] | None:
    is_returned = not arrivals[0].sink.calls
    value = (
        node
        if is_returned
        else node.argument(0, *arrivals[0].sink.keywords)
        if isinstance(node, code.Call)
        else None
    )
    function = repairs.spelled(view, "html", "escape")
    if (
        not value
        or not function
        or isinstance(value, code.Display)
        or not all(not one.taint.spliced and not one.via for one in arrivals)
    ):
        return None
    return function[0], [
        Replace(value.start, value.end, f"{function[0]}(str({repairs.source_of(view, value)}))", function[1])
    ]
