"""Answer the `reveal_` calls in a program. Each probe is an adapter from one analysis to text."""

from pathlib import Path

from harness.cases import Mark
from harness.running import line_of
from liftls.analysis import names, targets
from liftls.analysis.types import bodies, inference, terms
from liftls.analysis.view import View
from liftls.model import code


def reveal_type(view, probe):
    """The type of an expression, or `Any` if it is unknown."""
    walker = bodies._Walker(view, inference._Earlier(view.db, view.key, inference.LAST_ROUND))
    walker.block(view.scope.body, walker.start())
    guess = walker.typer.seen.get(probe.args[0].value)
    return terms.shown(guess.union) if guess else "unreachable"


def reveal_mro(view, probe):
    """A class and its ancestors in method resolution order, without `object`."""
    cls = view.resolve_wide(probe.args[0].value)
    return (
        ", ".join(_shown(view, ancestor) for ancestor in names.mro_wide(view.db, cls)) if cls else "unknown"
    )


def reveal_callees(view, probe):
    """The project's functions that a call, a property or a subscript may run."""
    callees = {run.callee for run in targets.runs(view.db, view.key) if run.node is probe.args[0].value}
    return ", ".join(sorted(_shown(view, callee) for callee in callees)) or "none"


PROBES = {probe.__name__: probe for probe in (reveal_type, reveal_mro, reveal_callees)}


def _shown(view, symbol):
    """A name from another file has its module's last name in front."""
    if symbol.path in (None, view.key.path):
        return symbol.name
    module = Path(symbol.path.removesuffix("__init__.py")).stem
    return f"{module}.{symbol.name}"


def answers(program):
    for path, analysis in program.analyses.items():
        for key in analysis.outline.definitions:
            view = View(program.workspace.db, key)
            for call in view.scope.calls:
                if probe := PROBES.get(code.dotted(call.func)):
                    answer = Mark("revealed", message=probe(view, call))
                    yield path, line_of(analysis, view.place(call)), answer
