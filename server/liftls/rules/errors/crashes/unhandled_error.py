"""A library raises for data that a client, or the text being parsed, is free to send.

That is a request's text that reaches `int`, `json.loads`, `strptime`, `decode` or the like with no handler,
so that the client gets a server error; or a number that reaches `chr` with no test of its range. So is a
user id that reaches `pwd.getpwuid`, since in a container it may have no entry. The call may be in a
function that is given the value. `models/crashes/exceptions.toml` says what each library raises.

Example:

    @app.get("/items")
    def items():
        return listing(int(request.args["page"]))

Use instead:

    @app.get("/items")
    def items():
        try:
            page = int(request.args["page"])
        except ValueError:
            abort(400)
        return listing(page)

For `chr`, the fills are the replacement character, a clear error and an early return. For a request, the fill
answers with status 400 in Flask, Django, FastAPI and aiohttp.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.arguments import exception_ref
from liftls.analyses.crashes.scenarios.carriers import path_of
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.exceptions import mro_of
from liftls.analyses.taint.sources.frameworks import frameworks
from liftls.data.changes import Need, WrapInTry
from liftls.data.hole import Fill, Hole
from liftls.rules.errors.crashes import fills, reporting
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = reporting.crash_rule("unhandled-error", "handle_bad_data", 248)

# For each framework, the statement that answers with status 400, and the name that it needs.
_REFUSALS = {
    "flask": ("abort(400)", Need("flask", "abort")),
    "django": (
        'raise BadRequest("malformed request") from None',
        Need("django.core.exceptions", "BadRequest"),
    ),
    "fastapi": ("raise HTTPException(status_code=400) from None", Need("fastapi", "HTTPException")),
    "aiohttp": ("raise HTTPBadRequest() from None", Need("aiohttp.web", "HTTPBadRequest")),
}


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    return reporting.holes(
        ctx, RULE, ("malformed", "large", "surrogate", "unlisted"), "check it, or catch the exception", _fills
    )


def _fills(ctx: FunctionContext, crash: Crash) -> Iterator[Fill]:
    if crash.bad == "malformed":
        yield from _refusal(ctx, crash)
        return
    if crash.bad == "unlisted":
        return
    call = ctx.scope.parents[ctx.scope.parents[crash.operand]]
    name = fills.source_of(ctx, crash.operand)
    if path_of(crash.operand) and not crash.callee:
        text = f'(chr({name}) if 0 <= {name} < 0xD800 or 0xDFFF < {name} <= 0x10FFFF else "\\ufffd")'
        yield fills.replacing(
            "Use the replacement character", call, text, "A surrogate also becomes U+FFFD.", 0.65
        )
    violation = "not 0 <= {0} <= 0x10FFFF" if crash.bad == "large" else "0xD800 <= {} <= 0xDFFF"
    yield from fills.checks(ctx, crash, crash.operand, violation, "{} is not the code of a character")


def _refusal(ctx: FunctionContext, crash: Crash) -> Iterator[Fill]:
    used = [name for name in _REFUSALS if name in frameworks(ctx.db, ctx.key.path)]
    statement = ctx.scope.statement_of(crash.operand)
    is_value_error = exception_ref("ValueError") in mro_of(
        ctx.db, exception_ref(crash.exception), ctx.key.path
    )
    if (
        len(used) != 1
        or isinstance(statement, nodes.Compound)
        or not is_value_error
        or ctx.is_taken("ValueError")
    ):
        return
    code, need = _REFUSALS[used[0]]
    if not ctx.is_taken(need.name) or ctx.means(need.name, f"{need.module}.{need.name}"):
        change = WrapInTry(None, (statement,), (code,), needs=(need,), clause="except ValueError")
        caveat = "Any `ValueError` of the statement then gives status 400."
        yield Fill("Answer with status 400", f"except ValueError: {code}", (change,), 0.7, caveat)
