"""A call's arguments do not fit the signature of what it calls.

An argument is missing, is one too many, or has a keyword that no parameter has. It covers the project's
functions and classes, and positional arguments to the standard library's functions. A callee is left out if a
decorator, a metaclass or an override may take other arguments.

Example:

    def connect(host, timeout=10): ...

    def main():
        connect("localhost", timout=5)

Use instead:

    def connect(host, timeout=10): ...

    def main():
        connect("localhost", timeout=5)

For a misspelt keyword, the fill takes the nearest parameter.
"""

from __future__ import annotations

from collections.abc import Iterator
from difflib import get_close_matches

from liftls.analyses.crashes.findings import is_analysed
from liftls.analyses.crashes.mismatches.calls import Misfit, misfits
from liftls.data.hole import Fill, Hole
from liftls.rules.errors.crashes import fills, reporting
from liftls.rules.questions import listed
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = reporting.crash_rule("invalid-call", "fit_arguments", 628)
EVERY_SCOPE = True


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    taken: set[str] = set()
    for misfit in misfits(ctx) if is_analysed(ctx) else ():
        call = misfit.call
        takes = listed(param.name for param in misfit.parameters) if misfit.parameters else "no arguments"
        callee = FunctionContext(ctx.db, misfit.callee) if misfit.callee else ctx
        header = callee.scope.node.name if misfit.callee and callee.scope.node else call.func
        yield Hole(
            RULE,
            reporting.subject_for(call.name, taken),
            ctx.place(misfit.surplus[0] if misfit.surplus else call),
            f"`{call.name}` {_fault(misfit)}, so the call raises `TypeError`; fit it to the signature.",
            (
                callee.evidence(
                    header, f"`{misfit.callee.name if misfit.callee else call.name}` takes {takes}", "calls"
                ),
                ctx.evidence(call, f"{ctx.quote(call)} does not fit that"),
            ),
            tuple(_respelt(misfit)),
            0.9,
        )


def _fault(misfit: Misfit) -> str:
    if not misfit.surplus:
        return f"gets no value for {listed(misfit.missing)}"
    keyword = misfit.surplus[0].keyword
    if keyword is None:
        return "gets too many positional arguments"
    is_known = any(
        param.name == keyword and param.passing is not nodes.Passing.POSITIONAL_ONLY
        for param in misfit.parameters
    )
    return f"gets two values for `{keyword}`" if is_known else f"takes no keyword `{keyword}`"


def _respelt(misfit: Misfit) -> Iterator[Fill]:
    arg, given = next(iter(misfit.surplus), None), {arg.keyword for arg in misfit.call.args}
    free = [param.name for param in misfit.parameters if param.name not in given]
    for name in get_close_matches(arg.keyword, free, 1) if arg and arg.keyword else ():
        assert arg and arg.keyword
        span = nodes.Node(arg.start, arg.start + len(arg.keyword))
        yield fills.replacing(
            f"Change it to `{name}`", span, name, "The nearest name may not be the one that is meant."
        )
