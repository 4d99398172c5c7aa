"""Result types of builtin functions and methods, read from typeshed's stub."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from functools import cache

from liftls.analysis.types.terms import Guess, any_of, container, named

_PLAIN = ("str", "bytes", "int", "float", "bool")


def result_of(name: str) -> Guess | None:
    """What `len` or `str.upper` returns, where all its overloads agree on a plain type."""
    return _results().get(name)


@cache
def _results() -> Mapping[str, Guess | None]:
    import typeshed_client

    search = typeshed_client.get_search_context(search_path=[])
    found: dict[str, set[Guess | None]] = {}
    for name, function in _functions(typeshed_client.get_stub_ast("builtins", search_context=search), ""):
        found.setdefault(name, set()).add(_read(function.returns))
    return {name: results.pop() for name, results in found.items() if len(results) == 1}


def _functions(node: ast.AST | None, prefix: str) -> Iterator[tuple[str, ast.FunctionDef]]:
    for child in ast.iter_child_nodes(node) if node else ():
        if isinstance(child, ast.FunctionDef):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from _functions(child, f"{child.name}.")
        elif isinstance(child, ast.If):
            yield from _functions(child, prefix)


def _read(annotation: ast.expr | None) -> Guess | None:
    match annotation:
        case ast.Name(id="LiteralString"):
            return named("str")
        case ast.Name(id=name) if name in _PLAIN:
            return named(name)
        case ast.BinOp(left=left, right=right):
            return any_of((_read(left), _read(right)))
        case ast.Subscript(value=ast.Name(id="list"), slice=item) if part := _read(item):
            return container("list", [part])
    return None
