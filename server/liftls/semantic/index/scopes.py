"""The module index of one unit: the names, imports and headings of its scopes, without their bodies.

It is plain data that stays equal when only a body changes. A unit that is lifted already gives it for
next to nothing. For any other, CPython's parser gives the same in a tenth of the time that lifting takes.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from liftls.semantic.inputs import Import, Parameter, declares_global
from liftls.syntax import nodes
from liftls.syntax.facts import Scope, ScopeKind
from liftls.syntax.lowering import Lifted
from liftls.syntax.nodes import Passing
from liftls.syntax.parser import host_dotted, host_statements
from liftls.syntax.units import UnitKind

_VARIANTS = ("overload", "setter", "deleter")
# Their names are listed as nested scopes, or belong to a comprehension or a lambda.
_NOT_ASSIGNMENTS = (nodes.FunctionDef, nodes.ClassDef, nodes.Loop, nodes.Param)
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")

# A name that a statement binds, such as `x` or `self.x`, with what it imports, if that is how.
_Assignment = tuple[str, Import | None]


class ScopeIndex(NamedTuple):
    """`inputs.Heading` explains the fields that it shares."""

    kind: ScopeKind
    name: str = ""
    # `overload`, `setter` or `deleter`, if a decorator makes it one.
    variant: str = ""
    decorators: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    is_async: bool = False
    bases: tuple[str, ...] = ()
    # The names that it assigns, each with its imports if nothing else assigns it. A function has its globals.
    assigned: tuple[tuple[str, tuple[Import, ...]], ...] = ()
    # Those that a function assigns on its first parameter.
    attributes: tuple[str, ...] = ()
    imports: tuple[Import, ...] = ()
    nested: tuple[ScopeIndex, ...] = ()


def index_of(unit: Lifted) -> ScopeIndex | None:
    """None if the unit cannot be read."""
    if not unit.is_done and (index := _without_lifting(unit)):
        return index
    return _of_scope(unit.scope) if unit.scope else None


def _completed(
    heading: ScopeIndex,
    assignments: Iterable[_Assignment],
    global_names: Sequence[str],
    nested: list[ScopeIndex],
) -> ScopeIndex:
    by_name: dict[str, list[Import | None]] = {}
    for name, imported in assignments:
        by_name.setdefault(name, []).append(imported)
    names, attributes = sorted(by_name), []
    if heading.kind is ScopeKind.FUNCTION:
        prefix = f"{heading.parameters[0].name}." if heading.parameters else " "
        attributes = [name[len(prefix) :] for name in names if name.startswith(prefix)]
        names = sorted({*by_name, *(inner.name for inner in nested)}.intersection(global_names))
    imports = {name: tuple(filter(None, found)) for name, found in sorted(by_name.items()) if any(found)}
    assigned = [(name, imports[name] if all(by_name.get(name, [None])) else ()) for name in names]
    every_import = tuple([imported for found in imports.values() for imported in found])
    return ScopeIndex(*heading[:7], tuple(assigned), tuple(attributes), every_import, tuple(nested))


def _heading(
    kind: ScopeKind, name: str, decorators: Sequence[tuple[str, bool]], **rest: object
) -> ScopeIndex:
    """Each decorator is its last name, and whether it is called."""
    variant = next((word for word, is_called in decorators if word in _VARIANTS and not is_called), "")
    return ScopeIndex(kind, name, variant, tuple([word for word, _ in decorators]), **rest)  # type: ignore[arg-type]


def _of_scope(scope: Scope) -> ScopeIndex:
    node, heading = scope.node, ScopeIndex(scope.kind)
    decorators = [_decorator(decorator) for decorator in node.decorators] if node else []
    if isinstance(node, nodes.FunctionDef):
        parameters = tuple(
            [Parameter(param.name, param.passing, bool(param.default)) for param in node.params]
        )
        heading = _heading(
            scope.kind, node.name.id, decorators, parameters=parameters, is_async=node.is_async
        )
    elif node:
        values = [
            nodes.Starred(0, 0, base.value) if base.star else base.value
            for base in node.bases
            if not base.keyword
        ]
        bases = [
            nodes.dotted(base.value if isinstance(base, nodes.Subscript) else base) or "" for base in values
        ]
        heading = _heading(scope.kind, node.name.id, decorators, bases=tuple(bases))
    assignments = (
        (name, Import(binder.target, binder.module) if type(binder) is nodes.Alias else None)
        for name, bindings in scope.bindings.items()
        for binder, _ in bindings
        if type(binder) not in _NOT_ASSIGNMENTS
    )
    global_names = [name for name in scope.outer_names if declares_global(scope, name)]
    return _completed(heading, assignments, global_names, [_of_scope(inner) for inner in scope.nested])


def _decorator(node: nodes.Expr) -> tuple[str, bool]:
    if isinstance(node, nodes.Call):
        return node.name, True
    return node.name if isinstance(node, nodes.Attribute) else nodes.dotted(node) or "", False


class _NeedsLifting(Exception):
    """Only lifting can tell what the unit binds, or whether libcst reads it."""


def _without_lifting(unit: Lifted) -> ScopeIndex | None:
    body = host_statements(unit.text, unit.kind is UnitKind.CLASS)
    if body is None:
        return None
    # Only statements are looked at, so `:=` would be missed where it binds a name of a module or a class.
    has_walrus = ":=" in unit.text
    try:
        if unit.kind is UnitKind.STATEMENTS:
            return _of_tree(ScopeIndex(ScopeKind.STATEMENTS), body, has_walrus)
        nested = _of_tree(ScopeIndex(ScopeKind.FUNCTION), body, has_walrus).nested
        return nested[0] if len(body) == len(nested) == 1 else None
    except _NeedsLifting:
        return None


def _of_tree(heading: ScopeIndex, body: Sequence[ast.AST], has_walrus: bool) -> ScopeIndex:
    assignments: list[_Assignment] = []
    global_names, nested, pending = [], [], [*reversed(body)]
    while pending:
        node = pending.pop()
        if type(node) in (ast.Expr, ast.Return, ast.Raise):
            continue
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            nested.append(_of_tree(_heading_of_tree(node), node.body, has_walrus))
        elif isinstance(node, ast.Global):
            global_names += node.names
        elif isinstance(node, ast.Import | ast.ImportFrom):
            assignments += _imports(node)
        else:
            fields = vars(node)
            if type(node) is not ast.If:
                assignments += [(name, None) for name in _targets(node)]
            if "body" in fields or "cases" in fields:
                pending += reversed([inner for block in _BLOCKS for inner in fields.get(block, ())])
    if has_walrus and (global_names or heading.kind is not ScopeKind.FUNCTION):
        raise _NeedsLifting
    return _completed(heading, assignments, global_names, nested)


def _heading_of_tree(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> ScopeIndex:
    decorators = [
        (_last_name(decorator.func), True)
        if isinstance(decorator, ast.Call)
        else (_last_name(decorator), False)
        for decorator in node.decorator_list
    ]
    if isinstance(node, ast.ClassDef):
        if node.keywords and any(isinstance(base, ast.Starred) for base in node.bases):
            raise _NeedsLifting  # libcst refuses `*bases` after a keyword.
        bases = [host_dotted(base.value if isinstance(base, ast.Subscript) else base) for base in node.bases]
        return _heading(ScopeKind.CLASS, node.name, decorators, bases=tuple(bases))
    parameters, is_async = tuple(_parameters(node.args)), isinstance(node, ast.AsyncFunctionDef)
    return _heading(ScopeKind.FUNCTION, node.name, decorators, parameters=parameters, is_async=is_async)


def _parameters(given: ast.arguments) -> Iterator[Parameter]:
    positional = [*given.posonlyargs, *given.args]
    for position, arg in enumerate(positional):
        passing = Passing.POSITIONAL_ONLY if position < len(given.posonlyargs) else Passing.EITHER
        yield Parameter(arg.arg, passing, len(positional) - position <= len(given.defaults))
    if given.vararg:
        yield Parameter(given.vararg.arg, Passing.VAR_POSITIONAL, False)
    for arg, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        yield Parameter(arg.arg, Passing.KEYWORD_ONLY, default is not None)
    if given.kwarg:
        yield Parameter(given.kwarg.arg, Passing.VAR_KEYWORD, False)


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[_Assignment]:
    for alias in node.names:
        if isinstance(node, ast.Import):
            package = alias.name.partition(".")[0]
            yield alias.asname or package, Import(alias.name if alias.asname else package, alias.name)
        else:
            module = "." * node.level + (node.module or "")
            target = module if alias.name == "*" else f"{module}{'.' if node.module else ''}{alias.name}"
            yield alias.asname or alias.name, Import(target, module)


def _targets(node: ast.AST) -> Iterator[str]:
    """What a statement or a clause assigns or deletes."""
    fields = vars(node)
    if isinstance(node, ast.AnnAssign) and node.target.col_offset != node.col_offset:
        raise _NeedsLifting  # libcst refuses `(name): int`.
    pending = [*fields.get("targets", ()), fields.get("target"), fields.get("name")]
    if isinstance(node, ast.With | ast.AsyncWith):
        pending = [item.optional_vars for item in node.items]
    elif isinstance(node, ast.match_case):
        pending = [vars(part).get(field) for part in ast.walk(node.pattern) for field in ("name", "rest")]
    while pending:
        match pending.pop():
            case None:
                pass
            case ast.Name(id=name) | str(name):
                yield name
            case ast.Attribute(value=ast.Name(id=holder), attr=name):
                yield f"{holder}.{name}"
            case ast.Starred(value=inner):
                pending.append(inner)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                pending += items


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
