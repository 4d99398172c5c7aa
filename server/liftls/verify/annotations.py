"""An annotation's type, in the form that is needed to make values of it."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable
from typing import cast

from liftls.db.queries import Database
from liftls.semantic import symbols
from liftls.semantic.inputs import Definition
from liftls.types import declared, terms, type_expressions
from liftls.types.terms import UNSEEN, Type, Union

Refine = Callable[[Definition, ast.AST], Type | None]


def expanded_type(
    db: Database,
    here: Definition,
    annotation: str,
    is_trusted: Callable[[Definition, str], bool] = lambda here, name: True,
    enclosing: tuple[Type, ...] = (),
    refine: Refine | None = None,
) -> Union:
    """Read an annotation with the project's aliases expanded. `enclosing` are those being expanded.

    A name that is not trusted is unknown. So is `Annotated`, whose metadata may rule values out, unless
    `refine` gives a type for that part of the annotation.
    """
    node, refined = type_expressions.parsed(annotation), dict[str, Type]()

    class Refiner(ast.NodeTransformer):
        def visit(self, part: ast.AST) -> ast.AST:
            if refine and (found := refine(here, part)):
                refined[name := f"refined {len(refined)}"] = found
                return ast.Name(name)
            return self.generic_visit(part)

    if node and refine and not isinstance(node, ast.Constant):
        node = cast(ast.expr, Refiner().visit(copy.deepcopy(node)))

    def resolve(name: str) -> Type | None:
        if name in refined:
            return refined[name]
        found = declared.resolve(db, here, name) if is_trusted(here, name) else None
        return None if found and found.name == "Annotated" else found

    def expand(alias: Type) -> Union | None:
        if not (alias.kind == "alias" and alias.is_own):
            return None
        match symbols.slot_bindings(db, declared.slot_of(alias)):
            case [(home, [(_, value)])] if value and not alias.args and alias not in enclosing:
                text = home.scope.source[value.start : value.end]
                return expanded_type(db, home, text, is_trusted, (*enclosing, alias), refine)
        return UNSEEN

    return terms.mapped(type_expressions.read(node, resolve) or UNSEEN, expand)


def none_last(types: Union) -> list[Type]:
    return sorted(types, key=lambda member: member == terms.NONE)
