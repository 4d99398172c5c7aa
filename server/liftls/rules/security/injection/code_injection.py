"""A client's data is run as Python.

`eval`, `exec`, `compile` and dynamic imports give whoever controls the text all that the process
may do.

Example:

    settings = eval(request.form["settings"])

Use instead:

    settings = ast.literal_eval(request.form["settings"])

For `eval` with one argument that may be a literal's text, the fill uses `ast.literal_eval`. It is
unsafe, since anything but a literal then raises an error. Bulk fixes therefore take it only if this
rule is selected by name.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from liftls.analyses.taint.domain.values import GAP
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.data.changes import Replace
from liftls.data.hole import Fill, Hole
from liftls.rules.security.fills import repairs, splices
from liftls.rules.security.findings import Advice, critical
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = critical("code-injection", 94)
EVERY_SCOPE = True
_AROUND_LITERAL = re.compile(rf"""[\s,:'"(\[{{]*(?:{GAP}[\s,:'")\]}}]*)+""")
_ADVICE = Advice(
    "can change the code that {} runs",
    "parse it as data",
    "Read the value with `ast.literal_eval` or `json.loads`, or look it up in a fixed table.",
    "never be run as code",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE, _fills)


def _fills(ctx: FunctionContext, node: nodes.Node, hits: list[SinkHit]) -> Iterator[Fill]:
    if not isinstance(node, nodes.Call) or ctx.called(node) != "builtins.eval" or len(node.args) != 1:
        return
    text, function = node.argument(0), repairs.spelled(ctx, "ast", "literal_eval")
    # Bytes, a code object, and text that the program adds names or operators to would always be refused.
    if not text or not function or splices.may_be_bytes(ctx, text):
        return
    if all(not hit.taint.spliced or _AROUND_LITERAL.fullmatch(hit.text) for hit in hits):
        change = Replace(node.func.start, node.func.end, *function)
        caveat = "Only literals are accepted from now on; even `1 + 1` raises `ValueError`."
        yield Fill(f"Use `{function[0]}`", function[0], (change,), 0.8, caveat, raises=True)
