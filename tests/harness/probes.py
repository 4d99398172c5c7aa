"""Answer the `reveal_` calls in a program. Each probe is an adapter from one analysis to text."""

from pathlib import Path

from harness.cases import Mark
from harness.running import line_of
from liftls.semantic import symbols
from liftls.semantic.calls import graph
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.types import terms
from liftls.types.evaluation import body_of, type_of


def reveal_type(ctx, probe):
    """The type of an expression, or `Any` if it is unknown."""
    node = probe.args[0].value
    is_reached = node in body_of(ctx.db, ctx.key).types
    return terms.shown(type_of(ctx.db, ctx.key, node)) if is_reached else "unreachable"


def reveal_mro(ctx, probe):
    """A class and its ancestors in method resolution order, without `object`."""
    cls = ctx.resolve_wide(probe.args[0].value)
    ancestors = symbols.full_mro(ctx.db, ctx.key.path, cls) if cls else ()
    return ", ".join(_shown(ctx, ancestor) for ancestor in ancestors) or "unknown"


def reveal_symbol(ctx, probe):
    """What an expression refers to. A module of the project ends in a dot."""
    ref = ctx.resolve_wide(probe.args[0].value)
    return _shown(ctx, ref) if ref else "unknown"


def reveal_callees(ctx, probe):
    """The project's functions that a call, a property or a subscript may run."""
    callees = {
        site.callee
        for site in graph.call_sites_in(ctx.db, ctx.key).get(probe.args[0].value, ())
        if site.callee
    }
    return ", ".join(sorted(_shown(ctx, callee) for callee in callees)) or "none"


PROBES = {probe.__name__: probe for probe in (reveal_type, reveal_mro, reveal_symbol, reveal_callees)}


def _shown(ctx, symbol):
    """A name from another file has its module's last name in front."""
    if symbol.path in (None, ctx.key.path):
        return symbol.name
    module = Path(symbol.path.removesuffix("__init__.py")).stem
    return f"{module}.{symbol.name}"


def answers(program):
    for path, analysis in program.analyses.items():
        for key in analysis.outline.definitions:
            ctx = FunctionContext(program.workspace.db, key)
            for call in ctx.scope.calls:
                if probe := PROBES.get(nodes.dotted(call.func)):
                    answer = Mark("revealed", message=probe(ctx, call))
                    yield path, line_of(analysis, ctx.place(call)), answer
