"""Changes to a container that is an item of another, as in `grid[i][j] = 0` or `groups[key].append(x)`.

Such an item has no box of its own, so a change is written back to its holder. That is right only if
nothing else names the item, which the text of the function has to show.
"""

from __future__ import annotations

from dataclasses import replace

from liftls.data.jobs import Function
from liftls.syntax import nodes
from liftls.verify.interpreter.machine import Value
from liftls.verify.linking.changes import MUTATING_METHODS, makes_container
from liftls.verify.linking.writes import targets_of
from liftls.verify.smt.terms import Term
from liftls.verify.symbolic import sequences
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Box, Seq, listed, merged


class Row(Box):
    """The item at `position` of a list or a dictionary, for the length of one change."""

    def __init__(self, path: Path, holder: Box, position: Term) -> None:
        self._holder, self._position = holder, position
        super().__init__(path, self._row(holder.items, position))

    @staticmethod
    def _row(outer: Seq, position: Term) -> Value:
        item = outer.get(position)
        return item.known[1] if outer.kind == "dict" else item

    def change(self, path: Path, items: Seq) -> None:
        # Any other item may be the same container, as all are in `[[0] * n] * n`.
        outer, is_same, old = self._holder.items, path.function("Bool"), self.items
        path.axiom(lambda n: is_same(n).implies(self._row(outer, n).length.eq(old.length)))

        def get(n: Term) -> Value:
            row = merged(n.eq(self._position) | is_same(n), items, self._row(outer, n))
            return listed("tuple", [outer.get(n).known[0], row]) if outer.kind == "dict" else row

        self._holder.change(path, replace(outer, get=get, known=None, members=None, addends=None))
        self.items = items


def row_of(path: Path, holder: Value, index: Value, item: Value, name: str) -> Value:
    """`item`, which is `holder[index]`, in a form that can be changed."""
    is_loose = item in path.frozen if isinstance(item, Box) else isinstance(item, Seq)
    kind = getattr(item.items if isinstance(item, Box) else item, "kind", "")
    if not (isinstance(holder, Box) and is_loose and kind in ("list", "set", "dict")) or type(index) is slice:
        return item
    outer = holder.items
    find = sequences.key_position if outer.kind == "dict" else sequences.position
    if (position := find(path, outer, index)) is None:
        return item
    path.grant("apart", f"nothing but `{name}` holds its items")
    return Row(path, holder, position)


def changed_rows(function: Function) -> set[nodes.Node]:
    """The subscripts whose values a function changes, if it gives their containers' items no name."""
    parts = [node for statement in function.node.body for node in nodes.walk(statement)]
    holders = [t.value for node in parts for t in targets_of(node) if type(t) is nodes.Subscript]
    holders += [
        node.value for node in parts if type(node) is nodes.Attribute and node.name in MUTATING_METHODS
    ]
    rows = [node for node in holders if type(node) is nodes.Subscript and nodes.dotted(node.value)]
    if not rows or function.nested:
        return set()
    # The uses that give neither a container nor its items a name.
    closed = {*holders, *(part for node in parts for part in _looked_at(node))}
    closed |= {node.value for node in parts if type(node) is nodes.Subscript and node in closed}
    inner = (node.value for node in parts if type(node) is nodes.Subscript)
    closed |= {node.value for node in inner if type(node) is nodes.Subscript}
    closed -= {part for node in parts for part in _shares_items(node)}
    names = {nodes.dotted(row.value) for row in rows}
    names -= {nodes.dotted(node) for node in parts if node not in closed}
    is_called = any(
        nodes.dotted(getattr(node.func, "value", None)) == "self"
        for node in parts
        if type(node) is nodes.Call
    )
    return {
        row
        for row in rows
        if (name := nodes.dotted(row.value)) in names and not (is_called and "." in (name or ""))
    }


def _looked_at(node: nodes.Node) -> list[nodes.Node]:
    match node:
        case nodes.Call(name="len"):
            return [arg.value for arg in node.args]
        case nodes.Compare() | nodes.Return():
            return nodes.children(node)
        case nodes.Assign(targets=[target]) if _is_new_throughout(node.value):
            return [target]
    return []


def _shares_items(node: nodes.Node) -> list[nodes.Node]:
    """The containers whose items get another name, or that are given an item which has one."""
    match node:
        case nodes.Subscript(index=nodes.Slice()):
            return [node.value]
        case nodes.Call(func=nodes.Attribute(value=holder)) if not isinstance(holder, nodes.Subscript):
            is_added = node.name == "append" and all(_is_new_throughout(arg.value) for arg in node.args)
            return [] if is_added else [holder]
        case nodes.Assign() | nodes.AugAssign() if not _is_new_throughout(node.value):
            return [
                target.value
                for target in targets_of(node)
                if type(target) is nodes.Subscript and nodes.dotted(target.value)
            ]
    return []


def _is_new_throughout(value: nodes.Expr | None) -> bool:
    """Whether an expression makes a container, and each container directly within it."""
    match value:
        case nodes.Comprehension():
            return _is_new(value.value)
        case nodes.Display():
            return all(map(_is_new, value.items))
        case nodes.Dict():
            return not value.pairs
        case nodes.BinOp(op="*"):
            return _is_new_throughout(value.left)
    return (
        isinstance(value, nodes.Call)
        and makes_container(value)
        and (value.name == "defaultdict" or not value.args)
    )


def _is_new(value: nodes.Expr) -> bool:
    return makes_container(value) or (isinstance(value, nodes.BinOp) and makes_container(value.left))
