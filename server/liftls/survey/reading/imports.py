"""The imports of a file, and when each of them runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from liftls.semantic.inputs import Definition
from liftls.survey.model import ImportEdge, ImportKind
from liftls.survey.reading.resolver import PackageLinker
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place, ScopeKind


class ImportedName(NamedTuple):
    """One name of an import statement, or the module that a call such as `import_module("a")` loads."""

    # As it is written, with its leading dots.
    module: str
    # The file of that module, if it is the project's.
    file: str | None
    # What a `from` import takes of the module, and the two as one dotted name.
    name: str
    target: str
    # The name that it binds.
    alias: str
    # The declaration in which it stands.
    user: str
    kind: ImportKind
    line: int
    place: Place
    # The definitions that it names.
    keys: tuple[Key, ...]


def imported_names(
    here: Definition, user: str, line_of: Callable[[int], int], resolver: PackageLinker
) -> Iterator[ImportedName]:
    for node in here.scope.nodes:
        if type(node) is nodes.Alias:
            module, alias, target = node.module, node.name, max(node.target, node.module, key=len)
            name = target.rpartition(".")[2] if target != module else "*" if alias == "*" else ""
            kind, line = _kind_of(here, node), line_of(here.scope.parents[node].start)
        elif type(node) is nodes.Call and (module := _loaded_module(node)):
            name, alias, target, kind, line = "", "", module, "dynamic", line_of(node.start)
        else:
            continue
        place, keys = Place(here.key, node.start, node.end), resolver.resolve_import(target).keys
        yield ImportedName(
            module, resolver.module(module), name, target, alias, user, kind, line, place, keys
        )


def by_statement(names: Iterable[ImportedName], resolver: PackageLinker) -> list[ImportEdge]:
    """The names that one statement takes from one module come as one import."""
    imports: dict[tuple[str, int], ImportEdge] = {}
    for imported in names:
        submodule = resolver.module(imported.target) if imported.name not in ("", "*") else None
        file = submodule or imported.file
        module = resolver.module_name(file) if file else imported.module
        statement = imports.setdefault(
            (module, imported.line),
            ImportEdge(module, file, (), imported.kind, imported.line, imported.place),
        )
        if imported.name and not submodule:
            imports[module, imported.line] = statement._replace(names=(*statement.names, imported.name))
    return list(imports.values())


def guard_of(test: nodes.Expr) -> str | None:
    """`main` or `typing` for the usual tests of those, with `not ` before it if the test is negated."""
    match test:
        case nodes.UnaryOp(op="not") if (inner := guard_of(test.operand)) in ("main", "typing"):
            return f"not {inner}"
        case nodes.BoolOp(op="and"):
            guards = map(guard_of, (test.left, test.right))
            return next((guard for guard in guards if guard in ("main", "typing")), None)
        case nodes.Compare(operands=operands, ops=("==",)):
            return "main" if any(getattr(side, "value", None) == "__main__" for side in operands) else None
    return "typing" if (nodes.dotted(test) or "").endswith(("TYPE_CHECKING", "MYPY")) else None


def _kind_of(here: Definition, node: nodes.Node) -> ImportKind:
    for outer in here.scope.ancestors(node):
        if type(outer) is nodes.If:
            guard = guard_of(outer.test)
            if guard and (node.start < outer.body[-1].end) != guard.startswith("not "):
                return "main" if guard.endswith("main") else "typing"
    return "function" if here.enclosing or here.scope.kind is ScopeKind.FUNCTION else "top"


def _loaded_module(call: nodes.Call) -> str:
    first = call.argument(0) if call.name in ("import_module", "__import__") else None
    name = first.value if isinstance(first, nodes.Str) else None
    return name if name and re.fullmatch(r"[\w.]+", name) else ""
