"""The guard that refuses an argument for which a function fails."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from liftls.analysis.conditions import condition
from liftls.analysis.documentation import said
from liftls.analysis.exceptions import is_caught
from liftls.analysis.failures import Failure, declared_types
from liftls.analysis.inputs import files_with
from liftls.analysis.library import words
from liftls.analysis.names import Ref
from liftls.analysis.restating import contract
from liftls.analysis.roles import docstring_style, imports
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import AddCheck, AddLine, Change, Document
from liftls.model.errors import Unfit
from liftls.model.hole import Fill


class Form(NamedTuple):
    """How to say a witness, the precondition that rules it out, and the test of the guard."""

    state: str
    predicate: str
    violation: str


FORMS = {
    "zero": Form("zero", "{} != 0", "{} == 0"),
    "empty": Form("empty", "len({}) > 0", "len({}) == 0"),
    "none": Form("None", "{} is not None", "{} is None"),
}
# The builtin types whose truth value says whether they are empty.
_FALSE_IF_EMPTY = {"list", "List", "str", "bytes", "deque", "set"}


def fills(view: View, failure: Failure) -> Iterator[Fill]:
    name, form = failure.param.name, FORMS[failure.witness]
    violation, before = _violation(view, failure), _position(view, failure)
    if before is None or view.is_taken("ValueError"):
        return
    predicate = form.predicate.format(name)
    message, style = f"{name} must not be {form.state}", view.settings.contract_style
    # A failure on only some paths needs a check on those paths, which no contract can be.
    is_precondition = view.scope.after_checks[:1] == (before,)
    if violation is None:
        if is_precondition and not view.is_taken("len"):
            line, caveat = AddLine("pre", predicate, is_prose=False), "Nothing checks it at run time."
            yield Fill(f"State that `{name}` must not be {form.state}", predicate, (line,), 0.5, caveat)
        return
    if style != "guard" and is_precondition:
        holds = name if violation == f"not {name}" else predicate
        with suppress(Unfit):
            change = contract(view, condition(view, holds, "precondition"), False, message)
            caveat = f"Callers may get another exception than `{failure.exception}`."
            yield Fill(f"Require that `{name}` is not {form.state}", predicate, (change,), 0.7, caveat)
        return
    changes: list[Change] = [AddCheck("guard", violation, message, before)]
    if view.scope.docstring and "ValueError" not in said(view.db, view.key).exceptions:
        entry = "ValueError", f"If `{name}` is {form.state}."
        changes.append(Document("raises", (entry,), docstring_style(view)))
    caveat = (
        f"Each call in which `{name}` is {form.state} there raises `ValueError`, in place of"
        f" `{failure.exception}` or of whatever another kind of value would give."
    )
    # A default of None that fails is a bug to mend, not a case to refuse.
    confidence = 0.5 if failure.witness == "none" else 0.8
    yield Fill(
        f"Add a guard: `{name}` must not be {form.state}", predicate, tuple(changes), confidence, caveat
    )


def _violation(view: View, failure: Failure) -> str | None:
    """The guard's test. None if it could itself fail on a value that works today."""
    param = failure.param
    test = FORMS[failure.witness].violation.format(param.name)
    declared = declared_types(param)
    # People pass arrays for a `float` or a `list`, whatever the annotation says.
    if failure.witness == "zero":
        return None if declared != {"int"} and _may_be_array(view, failure) else test
    if failure.witness == "none":
        return test
    is_list = not declared.isdisjoint({"list", "List"})
    if param.stars or (declared and declared <= _FALSE_IF_EMPTY and not (is_list and _has_arrays(view))):
        return f"not {param.name}"
    # An iterator has no length, and an array no truth value.
    has_length = (declared and not declared & {"Iterable", "None"}) or _takes_length(view, failure)
    return test if has_length and not view.is_taken("len") else None


def _takes_length(view: View, failure: Failure) -> bool:
    """Whether each run that gets to the failing operation asks for the argument's length."""
    scope = view.scope
    statement = scope.statement_of(failure.operation)
    for call in scope.calls:
        if view.called(call) in ("builtins.len", "random.choice") and _is_of(call, failure.param):
            own = scope.statement_of(call)
            is_on_the_way = own in scope.body and own.start <= statement.start
            if (own is statement or is_on_the_way) and not _is_conditional(view, call):
                return True
    return False


def _is_of(call: code.Call, param: code.Param) -> bool:
    return code.dotted(call.argument(0)) == param.name


def _may_be_array(view: View, failure: Failure) -> bool:
    """Whether the project has arrays at all, or a method is called on the dividend as on one."""
    methods = (node.func for node in code.walk(failure.operation) if isinstance(node, code.Call))
    holders = {code.dotted(method.value) for method in methods if isinstance(method, code.Attr)}
    is_hinted = not failure.param.annotation and any(param.name in holders for param in view.params)
    return is_hinted or _has_arrays(view)


def _has_arrays(view: View) -> bool:
    imported = {name.partition(".")[0] for name in imports(view.db, view.key.path)}
    return any(
        library in imported or files_with(view.db, (view.key.path, f"import {library}"))
        for library in sorted(words("array-libraries"))
    )


def _is_conditional(view: View, node: code.Node) -> bool:
    """Whether its statement may run without evaluating it."""
    for outer in view.scope.ancestors(node):
        if isinstance(node, code.Stmt):
            break
        is_branching = isinstance(outer, code.BoolOp | code.IfExp | code.Comprehension | code.Compare)
        always = code.children(outer)[: 2 if isinstance(outer, code.Compare) else 1]
        if isinstance(outer, code.Lambda) or (is_branching and node not in always):
            return True
        node = outer
    return False


def _position(view: View, failure: Failure) -> code.Stmt | None:
    """The statement ahead of which a guard refuses only the calls that fail, and skips nothing else."""
    scope = view.scope
    statement = scope.statement_of(failure.operation)
    if _is_conditional(view, failure.operation) or is_caught(view, statement, Ref("builtins.ValueError")):
        return None
    if parent := scope.parents.get(statement):
        is_elif = isinstance(parent, code.If) and scope.source.startswith("elif", statement.start)
        return None if is_elif else statement
    earlier = scope.statements[: scope.statements.index(statement)]
    for previous in reversed(earlier):
        if not _only_computes(view, previous, failure.param):
            break
        statement = previous
    return statement


def _only_computes(view: View, statement: code.Stmt, param: code.Param) -> bool:
    """Whether it does no more than give other local variables their values."""
    if not isinstance(statement, code.Assign):
        return False
    assigned = [target.id if isinstance(target, code.Name) else "" for target in statement.targets]
    return not {"", param.name, *view.scope.outer_names}.intersection(assigned) and all(
        view.called(node).removeprefix("builtins.") in words("pure-builtins")
        if isinstance(node, code.Call)
        else not isinstance(node, code.Yield | code.Await | code.Walrus)
        for node in code.walk(statement)
    )
