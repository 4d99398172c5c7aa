"""An untrusted value becomes part of the text of a SQL statement.

Whoever controls the value can end the string literal and write SQL of their own. Data from a web
request counts however it arrives. A parameter, `input()` or `sys.argv` counts when it is spliced
into the text, unless the function is private and every caller passes constants. Values are
followed through assignments, string building and the functions of the same file. Numeric
conversion, an allow-list check and a driver's quoting functions make a value harmless.

Example:

    db.execute(f"SELECT id FROM users WHERE name = '{name}'")

Use instead:

    db.execute("SELECT id FROM users WHERE name = ?", (name,))

The fill binds the values in the driver's placeholder style, and offers each style if the driver is
unknown. It is unsafe, since a caller may rely on passing SQL. A table or column name cannot be
bound, so it gets no fill: check it against a fixed list.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis.library import sinks
from liftls.analysis.sql.binding import plans
from liftls.analysis.view import View
from liftls.model.changes import Char, ParameterizeQuery
from liftls.model.hole import Fill, Hole, Priority, Rule
from liftls.rules.questions import listed
from liftls.rules.security.findings import flaws

RULE = Rule(
    "sql-injection", "security", "security_critical", "SecurityFix", "assertion", Priority.CRITICAL,
    severity="error", cwe=89, names_subject=True,
)  # fmt: skip
EVERY_SCOPE = True


def detect(view: View) -> Iterator[Hole]:
    for flaw in flaws(view, RULE):
        sink = view.model(flaw.call, sinks())
        options = plans(view, flaw.call, sink) if sink and flaw.is_direct else []
        advice = "bind values as parameters" + ("" if options else ", and check any table or column name")
        yield Hole(
            RULE,
            flaw.subject,
            view.place(flaw.call),
            f"{listed(flaw.sources)} can change the SQL that {view.quote(flaw.call.func)} runs; {advice}.",
            flaw.evidence,
            tuple(_fill(view, plan, is_only=len(options) == 1) for plan in options),
            flaw.confidence,
            remediation="Keep the query text constant and pass values as bound parameters. "
            "Table and column names cannot be bound, so check them against a fixed list.",
        )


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
