"""Write and remove the code that checks a condition: guards, assertions and decorators."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import dropwhile

from liftls.data.changes import AddCheck, AddDecorator, DropClause, Edit, Replace
from liftls.fixes.blocks import insert_after, insert_before, remove
from liftls.fixes.prose import body_indent
from liftls.fixes.target import WIDTH, Declined, Target
from liftls.source.lines import indent_at, line_start
from liftls.syntax import nodes


def literal(text: str) -> str:
    """A string literal, in double quotes unless they would need escapes."""
    spelled = repr(text)
    return f'"{spelled[1:-1]}"' if '"' not in text else spelled


def add_check(target: Target, change: AddCheck) -> Iterator[Edit]:
    step, message = target.step, change.message and literal(change.message)
    if change.form == "assert":
        lines = [f"assert {change.test}" + (f", {message}" if message else "")]
    else:
        lines = [f"if {change.test}:", f"{step}raise ValueError({message or ''})"]
        if len((body_indent(target) + lines[1]).expandtabs(4)) > WIDTH:
            lines[1:] = [f"{step}raise ValueError(", f"{step * 2}{message}", f"{step})"]
    block = target.scope.block_of(change.before) if change.before else ()
    # A name may not be used ahead of its `global` or `nonlocal`.
    rest = dropwhile(_declares, block[block.index(change.before) :]) if change.before else ()
    if before := next(iter(rest), None):
        # A comment that stands in for the docstring speaks of the whole function.
        yield insert_before(target, before, lines, target.scope.leading_comment)
    else:
        yield insert_after(target, target.scope.body[-1], lines)


def _declares(statement: nodes.Stmt) -> bool:
    return isinstance(statement, nodes.Keyword) and statement.word in ("global", "nonlocal")


def add_decorator(target: Target, change: AddDecorator) -> Iterator[Edit]:
    source, header = target.source, target.scope.node
    assert header
    at = line_start(source, header.name.start)
    if source[at : header.name.start].split() not in (["def"], ["async", "def"], ["class"]):
        raise Declined
    # The innermost contract is checked first, and a later condition may rely on the earlier ones.
    tests = [clause.test for clause in target.scope.clauses if clause.form == "decorator" and clause.test]
    for decorator in reversed(header.decorators):
        # An invariant must see the methods that a decorator such as `dataclass` adds.
        if isinstance(header, nodes.FunctionDef) and not any(
            nodes.contains(decorator, test) for test in tests
        ):
            break
        at = line_start(source, source.rindex("@", 0, decorator.start))
    yield Edit(at, at, f"{indent_at(source, at)}@{change.expression}\n")


def drop_clause(target: Target, change: DropClause) -> Iterator[Edit]:
    scope, clause = target.scope, change.clause
    assert clause.test and scope.node
    if clause.form == "decorator":
        holder = next(
            decorator for decorator in scope.node.decorators if nodes.contains(decorator, clause.test)
        )
        yield remove(target, target.source.rindex("@", 0, holder.start), holder.end)
        return
    statement = scope.statement_of(clause.test)
    block = scope.block_of(statement)
    is_more = isinstance(statement, nodes.If) and (
        statement.orelse or len(statement.body) > 1 or statement not in scope.body
    )
    if is_more:  # It does more than check, or it is one branch of a chain.
        raise Declined
    yield (
        remove(target, statement.start, statement.end)
        if len(block) > 1
        else Edit(statement.start, statement.end, "pass")
    )


def replace(target: Target, change: Replace) -> Iterator[Edit]:
    yield Edit(change.start, change.end, change.text)
