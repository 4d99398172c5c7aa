"""The guard that refuses an argument for which a function fails."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from liftls.analyses.crashes.origins.parameters import declared_types
from liftls.analyses.crashes.scenarios.values import Bad
from liftls.analyses.exceptions import is_caught
from liftls.analyses.specs.conditions import condition
from liftls.analyses.specs.documentation import said
from liftls.analyses.specs.restating import contract
from liftls.data.changes import AddCheck, AddLine, Change, Document
from liftls.data.hole import Fill
from liftls.errors import Unfit
from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import files_with, imported_names
from liftls.semantic.roles import docstring_style
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes


class Failure(NamedTuple):
    """A crash for which the value of one parameter is enough."""

    param: nodes.Param
    witness: Bad
    operation: nodes.Node
    exception: str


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
_FALSE_IF_EMPTY = {"list", "str", "bytes", "deque", "set"}


def fills(ctx: FunctionContext, failure: Failure) -> Iterator[Fill]:
    name, form = failure.param.name, FORMS[failure.witness]
    violation, before = _violation(ctx, failure), _position(ctx, failure)
    if before is None or ctx.is_taken("ValueError"):
        return
    predicate = form.predicate.format(name)
    message, style = f"{name} must not be {form.state}", ctx.settings.contract_style
    # A failure on only some paths needs a check on those paths, which no contract can be.
    is_precondition = ctx.scope.after_checks[:1] == (before,)
    if violation is None:
        if is_precondition and not ctx.is_taken("len"):
            line, caveat = AddLine("pre", predicate, is_prose=False), "Nothing checks it at run time."
            yield Fill(f"State that `{name}` must not be {form.state}", predicate, (line,), 0.5, caveat)
        return
    if style != "guard" and is_precondition:
        holds = name if violation == f"not {name}" else predicate
        with suppress(Unfit):
            change = contract(ctx, condition(ctx, holds, "precondition"), False, message)
            caveat = f"Callers may get another exception than `{failure.exception}`."
            yield Fill(f"Require that `{name}` is not {form.state}", predicate, (change,), 0.7, caveat)
        return
    changes: list[Change] = [AddCheck("guard", violation, message, before)]
    if ctx.scope.docstring and "ValueError" not in said(ctx.db, ctx.key).exceptions:
        entry = "ValueError", f"If `{name}` is {form.state}."
        changes.append(Document("raises", (entry,), docstring_style(ctx)))
    caveat = (
        f"Each call in which `{name}` is {form.state} there raises `ValueError`, in place of"
        f" `{failure.exception}` or of whatever another kind of value would give."
    )
    # A default of None that fails is a bug to mend, not a case to refuse.
    confidence = 0.5 if failure.witness == "none" else 0.8
    yield Fill(
        f"Add a guard: `{name}` must not be {form.state}", predicate, tuple(changes), confidence, caveat
    )


def _violation(ctx: FunctionContext, failure: Failure) -> str | None:
    """The guard's test. None if it could itself fail on a value that works today."""
    param = failure.param
    test = FORMS[failure.witness].violation.format(param.name)
    declared = declared_types(ctx, param)
    # People pass arrays for a `float` or a `list`, whatever the annotation says.
    if failure.witness == "zero":
        return None if declared != {"int"} and _may_be_array(ctx, failure) else test
    if failure.witness == "none":
        return test
    is_list = "list" in declared
    if param.stars or (declared and declared <= _FALSE_IF_EMPTY and not (is_list and _has_arrays(ctx))):
        return f"not {param.name}"
    # An iterator has no length, and an array no truth value.
    has_length = (declared and not declared & {"Iterable", "None"}) or _takes_length(ctx, failure)
    return test if has_length and not ctx.is_taken("len") else None


def _takes_length(ctx: FunctionContext, failure: Failure) -> bool:
    """Whether each run that gets to the failing operation asks for the argument's length."""
    scope = ctx.scope
    statement = scope.statement_of(failure.operation)
    for call in scope.calls:
        if ctx.called(call) in ("builtins.len", "random.choice") and _is_of(call, failure.param):
            own = scope.statement_of(call)
            is_on_the_way = own in scope.body and own.start <= statement.start
            if (own is statement or is_on_the_way) and not is_conditional(ctx, call):
                return True
    return False


def _is_of(call: nodes.Call, param: nodes.Param) -> bool:
    return nodes.dotted(call.argument(0)) == param.name


def _may_be_array(ctx: FunctionContext, failure: Failure) -> bool:
    """Whether the project has arrays at all, or a method is called on the dividend as on one."""
    methods = (node.func for node in nodes.walk(failure.operation) if isinstance(node, nodes.Call))
    holders = {nodes.dotted(method.value) for method in methods if isinstance(method, nodes.Attribute)}
    is_hinted = not failure.param.annotation and any(param.name in holders for param in ctx.params)
    return is_hinted or _has_arrays(ctx)


def _has_arrays(ctx: FunctionContext) -> bool:
    imported = {name.partition(".")[0] for name in imported_names(ctx.db, ctx.key.path)}
    return any(
        library in imported or files_with(ctx.db, (ctx.key.path, f"import {library}"))
        for library in sorted(words("array-libraries"))
    )


def is_conditional(ctx: FunctionContext, node: nodes.Node) -> bool:
    """Whether its statement may run without evaluating it."""
    for outer in ctx.scope.ancestors(node):
        if isinstance(node, nodes.Stmt):
            break
        is_branching = isinstance(outer, nodes.BoolOp | nodes.IfExp | nodes.Comprehension | nodes.Compare)
        always = nodes.children(outer)[: 2 if isinstance(outer, nodes.Compare) else 1]
        if isinstance(outer, nodes.Lambda) or (is_branching and node not in always):
            return True
        node = outer
    return False


def _position(ctx: FunctionContext, failure: Failure) -> nodes.Stmt | None:
    """The statement ahead of which a guard refuses only the calls that fail, and skips nothing else."""
    scope = ctx.scope
    statement = scope.statement_of(failure.operation)
    if is_conditional(ctx, failure.operation) or is_caught(ctx, statement, Ref("builtins.ValueError")):
        return None
    if parent := scope.parents.get(statement):
        is_elif = isinstance(parent, nodes.If) and scope.source.startswith("elif", statement.start)
        return None if is_elif else statement
    earlier = scope.statements[: scope.statements.index(statement)]
    for previous in reversed(earlier):
        if not _only_computes(ctx, previous, failure.param):
            break
        statement = previous
    return statement


def _only_computes(ctx: FunctionContext, statement: nodes.Stmt, param: nodes.Param) -> bool:
    """Whether it does no more than give other local variables their values."""
    if not isinstance(statement, nodes.Assign):
        return False
    assigned = [target.id if isinstance(target, nodes.Name) else "" for target in statement.targets]
    return not {"", param.name, *ctx.scope.outer_names}.intersection(assigned) and all(
        ctx.called(node).removeprefix("builtins.") in words("pure-builtins")
        if isinstance(node, nodes.Call)
        else not isinstance(node, nodes.Yield | nodes.Await | nodes.NamedExpr)
        for node in nodes.walk(statement)
    )
