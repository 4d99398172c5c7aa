"""An untrusted value becomes part of the text of a SQL statement.

Whoever controls the value can end the string literal and write SQL of their own. Data from a web
request counts however it arrives. A parameter, `input()` or `sys.argv` counts when it is spliced
into the text, unless the function is private and every caller passes constants. Numeric conversion,
an allow-list check and a driver's quoting functions make a value harmless.

Example:

    db.execute(f"SELECT id FROM users WHERE name = '{name}'")

Use instead:

    db.execute("SELECT id FROM users WHERE name = ?", (name,))

The fill binds the values in the driver's placeholder style, and offers each style if the driver is
unknown. It is unsafe, since a caller may rely on passing SQL. A value in quotes is sent as the text
that stood there. A value outside quotes is sent as a number, and converted unless it is declared as
one and no caller is seen to pass text. A fill that converts can raise, as can one for a driver that
checks types, such as asyncpg, so `fix --unsafe` takes those only with `--select sql-injection`.

A table or column name cannot be bound, so it gets no fill: check it against a fixed list. Nor does
a list, a typed literal such as `INTERVAL '...'`, DDL, text with several statements, or a value
that the function or a caller in its file has escaped.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from liftls.analyses.sql.binding import Plan, Risk, plans
from liftls.analyses.taint.findings import findings
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.data.changes import Char
from liftls.data.hole import Fill, Hole
from liftls.rules.security.findings import Advice, critical
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = critical("sql-injection", 89)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can change the SQL that {} runs",
    "bind values as parameters",
    "Keep the query text constant and pass values as bound parameters. Table and column names cannot be"
    " bound, so check them against a fixed list.",
    "reach the database only as a bound parameter",
)
_RISKS = {
    Risk.CONVERTED: "A value outside quotes is converted with `int`, which raises for a fraction or `NULL`.",
    Risk.COERCED: (
        "A value outside quotes is sent as an integer if it is all digits, and otherwise as it is: other"
        " text, such as `1.5` or `NULL`, is a number only if the column's type makes it one, and the driver"
        " may refuse another type."
    ),
    Risk.PARSED: (
        "A value outside quotes is sent as an `int` or a `float` if it spells one, and otherwise as it is, so"
        " `NULL` and `TRUE` are text. A malformed number raises, and the driver may refuse another type."
    ),
    Risk.TYPED: (
        "The database may raise for a value of another type than it expects there, such as text for a date,"
        " or if it cannot infer one. A value may be sent as its own type, and so `None` as NULL."
    ),
}


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE, _fills, ", and check any table or column name")


def _fills(ctx: FunctionContext, node: nodes.Node, hits: list[SinkHit]) -> Iterator[Fill]:
    if isinstance(node, nodes.Call) and not any(hit.via for hit in hits):
        is_remote = any(flow.node is node and flow.is_remote for flow in findings(ctx.db, ctx.key).flows)
        yield from (_fill(ctx, plan) for plan in plans(ctx, node, hits[0].sink, is_remote))


def _fill(ctx: FunctionContext, plan: Plan) -> Fill:
    change = plan.change
    marks = {bound.atoms[0]: change.placeholder(bound) for bound in change.bound}
    gone = {atom for bound in change.bound for atom in bound.atoms}
    query = "".join(
        marks.get(atom, "")
        if atom in gone
        else atom.char
        if isinstance(atom, Char)
        else f"{{{ctx.text(atom.value)}}}"
        for operand in change.operands
        for atom in operand.atoms
    )
    title = f"Parameterise the query with `{change.placeholder(change.bound[0])}`"
    caveat = "The values leave the query's text and are sent as data, so SQL inside them no longer runs."
    caveat += "".join(f" {text}" for risk, text in _RISKS.items() if risk in plan.risks)
    if not plan.is_sure:
        title += f" ({change.style} style)"
        caveat += " The driver is unknown: pick the style that it accepts."
    value = ctx.scrub(" ".join(query.split()))
    return Fill(title, value, (change,), 0.9 if plan.is_sure else 0.5, caveat, raises=bool(plan.risks))
