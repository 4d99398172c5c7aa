"""Answer the `reveal_` calls in a program. Each probe is an adapter from one analysis to text."""

from pathlib import Path

from harness.cases import Mark
from harness.running import line_of
from liftls.semantic import symbols
from liftls.semantic.calls import graph, sites
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition
from liftls.syntax import nodes
from liftls.syntax.facts import Key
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
    """The project's functions that an expression may run; with no argument, the statement before."""
    return (
        ", ".join(sorted({_shown(ctx, site.callee) for site in _sites(ctx, probe) if site.callee})) or "none"
    )


def reveal_sites(ctx, probe):
    """The same with lambdas and libraries, with what each target gets and how it was found."""
    return "; ".join(_shown_site(ctx, site) for site in _sites(ctx, probe)) or "none"


def reveal_callers(ctx, probe):
    """The definitions that call the function of a name, and those that may in ways that cannot be seen."""
    key = Key(ctx.key.path, probe.args[0].value.value)
    calling, referring = (
        ", ".join(_shown(ctx, key) for key in keys if key != ctx.key)
        for keys in (graph.callers_of(ctx.db, key), graph.referrers_of(ctx.db, key))
    )
    return (calling or "none") + (f"; referred to in {referring}" if referring else "")


PROBES = {
    probe.__name__: probe
    for probe in (reveal_type, reveal_mro, reveal_symbol, reveal_callees, reveal_sites, reveal_callers)
}


def _sites(ctx, probe):
    by_node = graph.call_sites_in(ctx.db, ctx.key, overrides=True)
    if probe.args:
        return by_node.get(probe.args[0].value, ())
    statement = ctx.scope.statement_of(probe)
    block = ctx.scope.block_of(statement)
    return [site for node in nodes.walk(block[block.index(statement) - 1]) for site in by_node.get(node, ())]


def _shown_site(ctx, site):
    def text(actual):
        if actual.value is None:
            return "?"
        source = definition(ctx.db, actual.home or ctx.key).scope.source
        written = nodes.dotted(actual.value) or source[actual.value.start : actual.value.end]
        home = f" in {actual.home.name}" if actual.home else ""
        return f"{actual.star}{'item of ' if actual.is_item else ''}{written}{home}"

    if site.library_name:
        name, pairs = site.library_name, [(actual.keyword, actual) for actual in site.actuals]
    else:
        binding = sites.bind(ctx.db, site)
        name = _shown(ctx, site.callee) if site.callee else "lambda"
        pairs = [(formal.name, actual) for formal, actual in binding.pairs]
        pairs += [(None, actual) for actual in (*binding.unpacked, *binding.surplus)]
    arguments = ", ".join(
        f"{keyword}={text(actual)}" if keyword else text(actual) for keyword, actual in pairs
    )
    notes = [flag.name.lower() for flag in site.via] + [f"through {relay.key.name}" for relay in site.through]
    return " ".join([f"{name}({arguments})", *notes])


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
