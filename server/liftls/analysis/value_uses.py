"""Where a definition uses a name as a value, and does not just call it or take an attribute of it."""

from __future__ import annotations

import re

from liftls.analysis.identifiers import REVEALING
from liftls.lift.scopes import header_nodes
from liftls.model import code
from liftls.model.facts import Scope

_DOTTED_NAME = re.compile(r"(?:[\w.]+[.:])?(\w+)")


def value_uses(scope: Scope) -> dict[str, list[code.Node]]:
    """By the last name. A string that is only a name counts, and so does an import that renames."""
    found: dict[str, list[code.Node]] = {}
    passed_over: set[code.Node] = set()
    header = (node for node, _ in header_nodes(scope))
    for node in (*header, *scope.nodes):  # Parents come before their children.
        name = None
        if type(node) is code.Name:
            name = node.id
        elif type(node) is code.Attr:
            name = node.name
            if name not in REVEALING:
                passed_over.add(node.value)
        elif type(node) is code.Call:
            passed_over.add(node.func)
        elif type(node) is code.Assign:
            passed_over.update(node.targets)
        elif type(node) is code.Str and (match := _DOTTED_NAME.fullmatch(node.value or "")):
            name = match[1]
        elif type(node) is code.Alias and not f".{node.target}".endswith(f".{node.name}"):
            name = node.target.rpartition(".")[2]
        if name and node not in passed_over:
            found.setdefault(name, []).append(node)
    return found
