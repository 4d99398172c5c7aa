"""Set an annotation."""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.data.changes import Annotate, Edit
from liftls.fixes.target import Declined, Target
from liftls.syntax import nodes

_EQUALS = re.compile(r" *= *")


def annotate(target: Target, change: Annotate) -> Iterator[Edit]:
    function, text = target.function, change.annotation
    if change.is_quoted or not all(_is_bound_earlier(target, name) for name in change.own_names):
        text = f'"{text}"' if '"' not in text and "\\" not in text else repr(text)
    if change.parameter is None:
        end = _end_of(target, function.params_end, function.returns)
        yield Edit(function.params_end, end, text and f" -> {text}")
        return
    param = next(param for param in function.params if param.name == change.parameter)
    end = _end_of(target, param.end, param.annotation)
    # PEP 8 puts spaces around the `=` of a default if, and only if, there is an annotation.
    if equals := _EQUALS.match(target.source, end) if param.default else None:
        if not text:
            yield Edit(param.end, equals.end(), "=")
            return
        if equals[0] == "=" and not target.source[equals.end()].isspace():
            yield Edit(param.end, equals.end(), f": {text} = ")
            return
    yield Edit(param.end, end, text and f": {text}")


def _end_of(target: Target, start: int, annotation: nodes.Expr | None) -> int:
    """Where an annotation that is introduced at `start` ends, with any parentheses around it."""
    if annotation is None:
        return start
    end = annotation.end
    for _ in range(target.source.count("(", start, annotation.start)):
        if not (end := target.source.find(")", end) + 1):
            raise Declined
    return end


def _is_bound_earlier(target: Target, name: str) -> bool:
    """Whether a name of the module certainly exists by the time the annotation is evaluated."""
    if target.unit.owners and target.unit.owners[0].name == name:
        return False
    earlier = [
        lifted.scope
        for unit, lifted in target.units
        if lifted.scope and unit.start < target.unit.start and not unit.owners
    ]
    inner = (node for scope in earlier if not scope.node for node in scope.nodes)
    if any(type(node) is nodes.Delete and name in nodes.names_in(node.target) for node in inner):
        return False
    statements = (
        statement for scope in earlier for statement in ((scope.node,) if scope.node else scope.body)
    )
    return any(name in _bound_by(statement) for statement in statements)


def _bound_by(statement: nodes.Stmt) -> list[str | None]:
    match statement:
        case nodes.ClassDef():
            return [statement.name.id]
        case nodes.Import():
            return [alias.name for alias in statement.aliases]
        case nodes.Assign(value=nodes.Expr()):
            return [nodes.dotted(target) for target in statement.targets]
    return []
