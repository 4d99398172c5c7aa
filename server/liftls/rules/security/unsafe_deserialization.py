"""A client's data is read by a loader that can build any object.

pickle, marshal, jsonpickle and YAML's full loaders call whatever the data names. Django's
`PickleSerializer` for sessions is reported too.

Example:

    config = yaml.load(request.data, Loader=yaml.Loader)

Use instead:

    config = yaml.safe_load(request.data)

For YAML the fill uses the safe loader. It is unsafe, since documents with Python tags no longer
load. pickle has no safe form, so it gets no fill: use JSON.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from liftls.analysis.taint.sinks import Arrival
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Replace
from liftls.model.hole import Fill, Hole
from liftls.rules.security import repairs
from liftls.rules.security.findings import Advice, critical, flow_holes, misuse_holes

RULE = critical("unsafe-deserialization", 502)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can make {} build any object",
    "use a format that holds only data",
    "Use `json` or `yaml.safe_load`. Load a pickle only after checking a signature that proves it to be"
    " your own.",
    "be read only by a loader of plain data",
)


def detect(view: View) -> Iterable[Hole]:
    return (*flow_holes(view, RULE, _ADVICE, _fills), *misuse_holes(view, RULE, _ADVICE))


def _fills(view: View, node: code.Node, arrivals: list[Arrival]) -> Iterator[Fill]:
    name = view.called(node) if isinstance(node, code.Call) else ""
    safe = "safe_load_all" if name.endswith("_all") else "safe_load"
    function = repairs.spelled(view, "yaml", safe)
    if (
        isinstance(node, code.Call)
        and name.startswith("yaml.")
        and function
        and node.args[0].keyword in (None, "stream")
    ):
        changes = (
            Replace(node.func.start, node.func.end, *function),
            Replace(node.args[0].end, node.args[-1].end, ""),
        )
        yield Fill(
            f"Use `{function[0]}`", function[0], changes, 0.9, "Documents with Python tags no longer load."
        )
