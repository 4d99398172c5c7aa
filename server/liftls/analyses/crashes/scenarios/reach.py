"""A glance at where a value goes, which spares most origins the walk."""

from __future__ import annotations

from collections.abc import Callable

from liftls.analyses.crashes.scenarios.carriers import Carriers, path_of, value_of
from liftls.analyses.crashes.scenarios.values import VALUES, Bad, bad_kind
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

# Whether it matters that an expression has a bad value.
Goal = Callable[[nodes.Expr, Bad], bool]

_PASSING = (nodes.IfExp, nodes.BoolOp, nodes.Await, nodes.NamedExpr)


class Reach:
    """It knows no order of statements, and no tests."""

    def __init__(self, ctx: FunctionContext, carriers: Carriers, goal: Goal) -> None:
        self._scope, self._carriers, self._goal = ctx.scope, carriers, goal
        self._ends: dict[tuple[str, Bad], int] = {}

    def of_path(self, path: str, bad: Bad) -> int:
        """The offset after which the value no longer matters. It is 0 if it never does."""
        if (path, bad) not in self._ends:
            self._ends[path, bad] = 0
            uses = self._carriers.occurrences(path)
            self._ends[path, bad] = max([self.of_node(use, bad) for use in uses], default=0)
        return self._ends[path, bad]

    def of_node(self, node: nodes.Expr, bad: Bad) -> int:
        parents = self._scope.parents
        parent = parents.get(node)
        if self._goal(node, bad):
            loops = self._scope.loops_around(node)
            return max(
                loops[-1].end if loops else self._scope.statement_of(node).end,
                self._onward(node, parent, bad),
            )
        return self._onward(node, parent, bad)

    def _onward(self, node: nodes.Expr, parent: nodes.Node | None, bad: Bad) -> int:
        if bad in ("unbound", "unset"):
            return 0
        if bad == "absent":
            return self.of_node(node, "none") if type(node) is nodes.Call and len(node.args) == 1 else 0
        end = 0
        if isinstance(parent, nodes.Assign | nodes.NamedExpr) and parent.value is node:
            targets = parent.targets if type(parent) is nodes.Assign else (getattr(parent, "target", None),)
            end = max(self.of_path(path, bad) if (path := path_of(target)) else 0 for target in targets)
        if type(parent) is nodes.Display and (path := path_of(self._paired(node, parent))):
            return self.of_path(path, bad)
        if isinstance(parent, _PASSING):
            is_replaced = type(parent) is nodes.BoolOp and parent.op == "or" and parent.left is node
            is_passed = not is_replaced and getattr(parent, "test", None) is not node
            return max(end, self.of_node(parent, bad) if is_passed else 0)
        if bad == "none" or parent is None:
            return end
        outer = (
            self._scope.parents.get(parent)
            if type(parent) in (nodes.Arg, nodes.Attribute, nodes.Loop)
            else parent
        )
        if isinstance(outer, nodes.Expr) and (derived := bad_kind(value_of(outer, {node: VALUES[bad]}))):
            return self.of_node(outer, derived)
        return end

    def _paired(self, item: nodes.Expr, given: nodes.Display) -> nodes.Expr | None:
        """The target of one item in `a, b = x, y`."""
        statement = self._scope.parents.get(given)
        if type(statement) is not nodes.Assign or statement.value is not given:
            return None
        targets = nodes.items_of(statement.targets[0])
        return targets[given.items.index(item)] if len(targets) == len(given.items) > 1 else None
