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
unknown. It is unsafe, since a caller may rely on passing SQL. A table or column name cannot be
bound, so it gets no fill: check it against a fixed list.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from liftls.analysis.sql.binding import plans
from liftls.analysis.taint.sinks import Arrival
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Char, ParameterizeQuery
from liftls.model.hole import Fill, Hole
from liftls.rules.security.findings import Advice, critical, flow_holes, saying_if_cut

RULE = critical("sql-injection", 89)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can change the SQL that {} runs",
    "bind values as parameters",
    "Keep the query text constant and pass values as bound parameters. Table and column names cannot be"
    " bound, so check them against a fixed list.",
    "reach the database only as a bound parameter",
)


def detect(view: View) -> Iterable[Hole]:
    return saying_if_cut(
        view, flow_holes(view, RULE, _ADVICE, _fills, ", and check any table or column name")
    )


def _fills(view: View, node: code.Node, arrivals: list[Arrival]) -> Iterator[Fill]:
    is_direct = isinstance(node, code.Call) and not any(one.via for one in arrivals)
    options = plans(view, node, arrivals[0].sink) if is_direct and isinstance(node, code.Call) else []
    return (_fill(view, plan, is_only=len(options) == 1) for plan in options)


def _fill(view: View, plan: ParameterizeQuery, is_only: bool) -> Fill:
    marks = {bound.atoms[0]: plan.placeholder(bound) for bound in plan.bound}
    gone = {atom for bound in plan.bound for atom in bound.atoms}
    query = "".join(
        marks.get(atom, "")
        if atom in gone
        else atom.char
        if isinstance(atom, Char)
        else f"{{{view.text(atom.value)}}}"
        for operand in plan.operands
        for atom in operand.atoms
    )
    title = f"Parameterise the query with `{plan.placeholder(plan.bound[0])}`"
    caveat = "The values are sent as data, so SQL inside them no longer runs."
    if not is_only:
        title += f" ({plan.style} style)"
        caveat += " The driver is unknown: pick the style that it accepts."
    return Fill(title, view.scrub(" ".join(query.split())), (plan,), 0.9 if is_only else 0.5, caveat)
