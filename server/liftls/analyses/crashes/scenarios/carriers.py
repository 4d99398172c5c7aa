"""Which expressions of a scope carry a value, and what an expression gives in a scenario."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial

from liftls.analyses.crashes.scenarios.paths import Holder, Known
from liftls.analyses.crashes.scenarios.values import EMPTY, VALUES, bad_kind
from liftls.models.library import words
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.syntax import nodes
from liftls.syntax.facts import Scope

_ROOT = re.compile(r"[^.\[]+")
_PARSED = ("large", "surrogate")


def path_of(node: nodes.Node | None) -> str | None:
    """A variable with attributes and keys that are constants or paths themselves, in one spelling."""
    if type(node) is nodes.Name:
        return node.id
    if type(node) is nodes.Attribute:
        return (base := path_of(node.value)) and f"{base}.{node.name}"
    return entry_path(node.value, node.index) if type(node) is nodes.Subscript else None


def entry_path(holder: nodes.Expr, key: nodes.Expr) -> str | None:
    is_constant = type(key) is nodes.Constant or (type(key) is nodes.Str and key.value is not None)
    spelled = repr(getattr(key, "value", None)) if is_constant else nodes.dotted(key)
    return spelled and (base := path_of(holder)) and f"{base}[{spelled}]"


def looked_up(node: nodes.Node | None) -> str | None:
    """For `table.get(key)` and `key in table`, the path of `table[key]`."""
    if type(node) is nodes.Call and type(func := node.func) is nodes.Attribute and func.name == "get":
        return entry_path(func.value, key) if (key := node.argument(0)) else None
    if type(node) is nodes.Compare and node.ops in (("in",), ("not in",)):
        key, holder = node.operands
        if type(holder) is nodes.Call and holder.name == "keys" and type(holder.func) is nodes.Attribute:
            holder = holder.func.value
        return entry_path(holder, key)
    return None


def root_name(path: str) -> str:
    found = _ROOT.match(path)
    return found[0] if found else path


def is_below(path: str, holder: str) -> bool:
    """Whether a path leads through another, as `a.b[0]` does through `a.b`."""
    return path.startswith(holder) and path[len(holder) : len(holder) + 1] in (".", "[")


class Carriers:
    """An index of a scope's access paths, which grows as it is asked."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._by_root: dict[str, dict[str, list[nodes.Expr]]] = {}
        self._around: dict[Holder, set[nodes.Node]] = {}
        # The path of each occurrence that has been indexed.
        self.paths: dict[nodes.Node, str] = {}

    def under(self, root: str) -> dict[str, list[nodes.Expr]]:
        """The occurrences of each path that starts with a variable, those that look a key up included."""
        if (found := self._by_root.get(root)) is None:
            found = self._by_root[root] = {}
            for use in self._scope.uses.get(root, ()):
                self._index(use, found)
            for binder, _ in self._scope.bindings.get(root, ()):
                if isinstance(binder, nodes.AugAssign | nodes.Delete) and type(binder.target) is nodes.Name:
                    self._index(binder.target, found)
        return found

    def _index(self, node: nodes.Expr, found: dict[str, list[nodes.Expr]]) -> None:
        parents, path = self._scope.parents, path_of(node)
        while path:
            found.setdefault(path, []).append(node)
            self.paths[node] = path
            parent = parents.get(node)
            if type(parent) is nodes.Attribute:
                if parent.name in ("get", "keys"):
                    call = parents.get(parent)
                    self._index_look_up(parents.get(call or parent) if parent.name == "keys" else call, found)
                node, path = parent, f"{path}.{parent.name}"
            elif type(parent) is nodes.Subscript and parent.value is node:
                node, path = parent, path_of(parent)
            else:
                if type(parent) is nodes.Compare and parent.operands[-1] is node:
                    self._index_look_up(parent, found)
                return

    def _index_look_up(self, node: nodes.Node | None, found: dict[str, list[nodes.Expr]]) -> None:
        if isinstance(node, nodes.Expr) and (path := looked_up(node)):
            found.setdefault(path, []).append(node)

    def occurrences(self, path: str) -> list[nodes.Expr]:
        return self.under(root_name(path)).get(path, [])

    def around(self, holder: Holder) -> set[nodes.Node]:
        """A holder's occurrences, and all that encloses them within their statements."""
        if (found := self._around.get(holder)) is None:
            inner = self.occurrences(holder) if isinstance(holder, str) else [holder]
            found = self._around[holder] = set()
            self.enclose(inner, found)
        return found

    def enclose(self, inner: Iterable[nodes.Node], found: set[nodes.Node]) -> None:
        parents = self._scope.parents
        for start in inner:
            node: nodes.Node | None = start
            while node and node not in found:
                found.add(node)
                node = None if isinstance(node, nodes.Stmt) else parents.get(node)

    def depends(self, node: nodes.Node, known: Known) -> bool:
        for holder in known:  # noqa: SIM110  A generator is slower, and this is the walk's commonest question.
            if node in self.around(holder):
                return True
        return False


def value_of(node: nodes.Expr, known: Known) -> object:
    return known[node] if node in known else evaluate(node, partial(_look_up, known))


def _look_up(known: Known, node: nodes.Expr) -> object:
    if node in known:
        return known[node]
    if (path := path_of(node)) and path in known:
        return known[path]
    match node:
        case nodes.Await() | nodes.NamedExpr():
            return value_of(node.value, known)
        case nodes.Comprehension() if bad_kind(value_of(node.loops[0].iter, known)) == "empty":
            # A filter may leave nothing of any list, so it is an origin itself.
            return UNKNOWN if any(loop.tests for loop in node.loops) else EMPTY
        case nodes.Subscript(index=nodes.Slice(step=None) as part):
            whole = value_of(node.value, known)
            lower, upper = (evaluate(bound) if bound else None for bound in (part.lower, part.upper))
            if bad_kind(whole) == "empty" or (bad_kind(whole) == "short" and (lower, upper) == (1, None)):
                return EMPTY
        case nodes.Call():
            return _result(node, known)
    return UNKNOWN


def _result(call: nodes.Call, known: Known) -> object:
    if (path := looked_up(call)) and known.get(path) is VALUES["absent"]:
        return value_of(default, known) if (default := call.argument(1, "default")) else None
    if type(call.func) is nodes.Attribute:
        holder = value_of(call.func.value, known) if call.name in words("value-keepers") else UNKNOWN
        return holder if bad_kind(holder) in ("empty", "malformed") else UNKNOWN
    first = value_of(call.args[0].value, known) if call.args and not call.args[0].star else UNKNOWN
    if call.name in words("length-keepers") and bad_kind(first) in ("empty", "short"):
        return first
    is_count = call.name == "sum" and len(call.args) == 1 and bad_kind(first) == "empty"
    return 0 if is_count else first if call.name == "int" and bad_kind(first) in _PARSED else UNKNOWN
