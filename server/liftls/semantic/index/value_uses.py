"""Where a definition uses a name as a value, and does not just call it or take an attribute of it."""

from __future__ import annotations

import re

from liftls.semantic.index.identifiers import REVEALING
from liftls.syntax import nodes
from liftls.syntax.facts import Scope
from liftls.syntax.lowering.scopes import header_nodes

_DOTTED_NAME = re.compile(r"(?:[\w.]+[.:])?(\w+)")


def value_uses(scope: Scope) -> dict[str, list[nodes.Node]]:
    """By the last name. A string that is only a name counts, and so does an import that renames."""
    found: dict[str, list[nodes.Node]] = {}
    passed_over: set[nodes.Node] = set()
    header = (node for node, _ in header_nodes(scope))
    for node in (*header, *scope.nodes):  # Parents come before their children.
        name = None
        if type(node) is nodes.Name:
            name = node.id
        elif type(node) is nodes.Attribute:
            name = node.name
            if name not in REVEALING:
                passed_over.add(node.value)
        elif type(node) is nodes.Call:
            passed_over.add(node.func)
        elif type(node) is nodes.Pattern and node.kind == "class" and node.value:
            passed_over.add(node.value)
        elif type(node) is nodes.Assign:
            passed_over.update(node.targets)
        elif type(node) is nodes.Str and (match := _DOTTED_NAME.fullmatch(node.value or "")):
            name = match[1]
        elif type(node) is nodes.Alias and not f".{node.target}".endswith(f".{node.name}"):
            name = node.target.rpartition(".")[2]
        if name and node not in passed_over:
            found.setdefault(name, []).append(node)
    return found
