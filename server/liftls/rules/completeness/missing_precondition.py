"""Some argument makes an operation fail, and nothing rules that argument out.

By default this covers a divisor that can be zero, the first or last item or the `max` of a
sequence that can be empty, and the use of a parameter that is declared to accept `None`. A guard,
an `assert`, a `pre:` line, a handler or a documented exception rules the failure out. The strict
profile also asks about every function that has parameters and no precondition.

The solver adds a failing call as evidence, and drops the hole if it proves that no path fails. In a
public function with annotated parameters it also finds other divisors, indices and square roots
that can fail, and proposes the weakest simple condition that is proved to prevent that.

Example:

    def average(values):
        return sum(values) / len(values)

Use instead:

    def average(values):
        if len(values) == 0:
            raise ValueError("values must not be empty")
        return sum(values) / len(values)

The fill adds that guard, and a Raises entry if there is a docstring. It is unsafe, since callers
get `ValueError` in place of the earlier exception. The `contract-style` setting chooses an
`assert`, a `pre:` line or a decorator instead. Further fills are the conditions that similar
functions put on a like parameter.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from liftls.analysis.conditions import condition
from liftls.analysis.documentation import said
from liftls.analysis.exceptions import is_caught
from liftls.analysis.failures import Failure, failures
from liftls.analysis.like_contracts import Borrowed, borrowed_conditions, holds_for
from liftls.analysis.names import Ref
from liftls.analysis.restating import contract
from liftls.analysis.roles import docstring_style
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import AddCheck, Change, Document
from liftls.model.errors import Unfit
from liftls.model.hole import Fill, Hole, Priority, Rule
from liftls.rules.completeness import solved
from liftls.rules.completeness.borrowing import with_conditions
from liftls.rules.completeness.observed import with_preconditions
from liftls.rules.questions import is_shown, needs_contract, question

RULE = Rule(
    "missing-precondition",
    "completeness",
    "add_preconditions",
    "AssertionList",
    "assertion",
    Priority.PRECONDITIONS,
)

# For each witness: how to say it, the precondition, and the test of its guard.
_FORMS = {
    "zero": ("zero", "{} != 0", "{} == 0"),
    "empty": ("empty", "len({}) > 0", "len({}) == 0"),
    "none": ("None", "{} is not None", "{} is None"),
}


def detect(view: View) -> Iterator[Hole]:
    if not view.params or not needs_contract(view):
        return
    found = [one for one in failures(view.db, view.key) if not solved.is_cleared(view, one.operation)]
    for failure in found:
        name, state = failure.param.name, _FORMS[failure.witness][0]
        operation = view.quote(failure.operation)
        evidence = (
            view.evidence(failure.param, f"nothing keeps `{name}` from being {state}"),
            view.evidence(failure.operation, f"{operation} then raises `{failure.exception}`"),
        )
        message = f"{operation} raises `{failure.exception}` when `{name}` is {state}; rule that out."
        subject = (
            name if sum(one.param is failure.param for one in found) == 1 else f"{name}_{failure.witness}"
        )
        hole = Hole(
            RULE, subject, view.place(failure.operation), message, evidence, tuple(_guard(view, failure)), 0.8
        )
        like = () if view.is_sketch else tuple(_ruling_out(view, failure))
        hole = with_conditions(view, solved.with_failing_call(view, hole), "precondition", like)
        yield with_preconditions(view, hole)
    others = list(
        solved.failing_operations(view, RULE, {(one.operation.start, one.operation.end) for one in found})
    )
    yield from others
    if (
        not (found or others)
        and is_shown(view)
        and not any(clause.role == "precondition" for clause in view.scope.clauses)
    ):
        message = "No precondition says which arguments are valid; add a guard or a `pre:` line."
        like = borrowed_conditions(view.db, (view.key, "precondition"))
        yield with_preconditions(
            view, with_conditions(view, question(view, RULE, message), "precondition", like)
        )


def _ruling_out(view: View, failure: Failure) -> Iterator[Borrowed]:
    """The conditions of similar functions that the failing argument does not meet."""
    witness = {"zero": 0, "empty": (), "none": None}[failure.witness]
    for one in borrowed_conditions(view.db, (view.key, "precondition")):
        test = condition(view, one.predicate, "precondition").node
        if holds_for(view, test, failure.param.name, witness) is False:
            yield one


def _guard(view: View, failure: Failure) -> Iterator[Fill]:
    name = failure.param.name
    state, predicate, violation = _FORMS[failure.witness]
    before = _position(view, failure)
    if before is None or view.is_taken("ValueError"):
        return
    # An iterator has no length and an array no truth value, so use what the code already relies on.
    is_measured = failure.exception != "ValueError" and not isinstance(failure.operation, code.Call)
    if failure.witness == "empty" and (not is_measured or failure.param.annotation or view.is_taken("len")):
        violation = "not {}"
    message, style = f"{name} must not be {state}", view.settings.contract_style
    changes: list[Change] = [AddCheck("guard", violation.format(name), message, before)]
    # A failure on only some paths needs a check on those paths, which no contract can be.
    if style != "guard" and view.scope.after_checks[:1] == (before,):
        holds = name if violation == "not {}" else predicate.format(name)
        with suppress(Unfit):
            change = contract(view, condition(view, holds, "precondition"), False, message)
            caveat = f"Callers may get another exception than `{failure.exception}`."
            yield Fill(
                f"Require that `{name}` is not {state}", predicate.format(name), (change,), 0.7, caveat
            )
        return
    if view.scope.docstring and "ValueError" not in said(view.db, view.key).exceptions:
        changes.append(
            Document("raises", (("ValueError", f"If `{name}` is {state}."),), docstring_style(view))
        )
    caveat = f"Callers get `ValueError` in place of `{failure.exception}`."
    # A default of None that fails is a bug to mend, not a case to refuse.
    confidence = 0.5 if failure.witness == "none" or _may_be_array(view, failure) else 0.8
    yield Fill(
        f"Add a guard: `{name}` must not be {state}",
        predicate.format(name),
        tuple(changes),
        confidence,
        caveat,
    )


def _may_be_array(view: View, failure: Failure) -> bool:
    """`== 0` has no truth value for an array, and methods called on the dividend suggest one."""
    methods = (one.func for one in code.walk(failure.operation) if isinstance(one, code.Call))
    holders = {code.dotted(one.value) for one in methods if isinstance(one, code.Attr)}
    return (
        failure.witness == "zero"
        and not failure.param.annotation
        and any(one.name in holders for one in view.params)
    )


def _position(view: View, failure: Failure) -> code.Stmt | None:
    """Where a guard rejects no call that works today."""
    scope = view.scope
    statement = scope.statement_of(failure.operation)
    inner = failure.operation
    for outer in scope.ancestors(inner):
        if inner is statement:
            break
        if (
            isinstance(outer, code.BoolOp | code.IfExp | code.Comprehension)
            and inner is not code.children(outer)[0]
        ):
            return None
        inner = outer
    if is_caught(view, statement, Ref("builtins.ValueError")):
        return None
    parent = scope.parents.get(statement)
    if (
        isinstance(parent, code.If)
        and statement.start > parent.start
        and scope.source.startswith("elif", statement.start)
    ):
        return None
    earlier = [node for node in scope.nodes if node.end <= statement.start]
    if parent or any(isinstance(node, code.Return | code.Yield) for node in earlier):
        return statement
    guards = [
        clause
        for clause in scope.clauses
        if clause.role == "precondition" and clause.form in ("guard", "assert")
    ]
    after = max((clause.end for clause in guards), default=0)
    return next((one for one in scope.statements if after <= one.start <= statement.start), statement)
