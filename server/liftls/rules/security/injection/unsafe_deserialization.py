"""A client's data is read by a loader that can build any object.

pickle, marshal, jsonpickle and YAML's full loaders call whatever the data names. Django's
`PickleSerializer` for sessions is reported too.

Example:

    config = yaml.load(request.data, Loader=yaml.Loader)

Use instead:

    config = yaml.safe_load(request.data)

For YAML the fill uses the safe loader. It is unsafe, since documents with Python tags then
raise an error. A loader or tags of the file's own get no fill. For sessions the fill uses Django's
JSON serializer, which raises for what JSON cannot hold. Bulk fixes take either only if this rule is
selected by name. pickle has no safe form, so it gets no fill: use JSON.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.data.changes import Replace
from liftls.data.hole import Fill, Hole
from liftls.rules.security.fills import repairs
from liftls.rules.security.findings import Advice, critical
from liftls.rules.security.flows import flow_holes
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = critical("unsafe-deserialization", 502)
EVERY_SCOPE = True
_EXTENSIONS = (
    "add_constructor",
    "add_multi_constructor",
    "add_implicit_resolver",
    "add_path_resolver",
    "YAMLObject",
)
_ADVICE = Advice(
    "can make {} build any object",
    "use a format that holds only data",
    "Use `json` or `yaml.safe_load`. Load a pickle only after checking a signature that proves it to be"
    " your own.",
    "be read only by a loader of plain data",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return (*flow_holes(ctx, RULE, _ADVICE, _fills), *misuse_holes(ctx, RULE, _ADVICE))


def _fills(ctx: FunctionContext, node: nodes.Node, hits: list[SinkHit]) -> Iterator[Fill]:
    if not isinstance(node, nodes.Call) or not (name := ctx.called(node)).startswith("yaml."):
        return
    function = repairs.spelled(ctx, "yaml", "safe_load_all" if name.endswith("_all") else "safe_load")
    if not function or any(arg.star for arg in node.args) or node.args[0].keyword not in (None, "stream"):
        return
    # The safe loader would not have what the program has taught its own.
    loader = node.argument(1, "Loader")
    if (loader and not ctx.library_name(loader).startswith("yaml.")) or repairs.file_has(ctx, *_EXTENSIONS):
        return
    changes = (
        Replace(node.func.start, node.func.end, *function),
        Replace(node.args[0].end, node.args[-1].end, ""),
    )
    caveat = "Documents with Python tags, or tags that were added to the old loader, now raise `YAMLError`."
    yield Fill(f"Use `{function[0]}`", function[0], changes, 0.9, caveat, raises=True)
