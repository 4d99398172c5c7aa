"""The special methods and accessors that code runs without a call being written."""

from __future__ import annotations

from collections.abc import Sequence

from liftls.models.callables import callables
from liftls.semantic.calls import attributes, results, tables
from liftls.semantic.calls.resolver import Invocation, Resolver
from liftls.semantic.calls.sites import Actual, Via
from liftls.semantic.calls.values import (
    DECLARED,
    Instance,
    Object,
    Property,
    Super,
    Values,
    join,
)
from liftls.syntax import nodes

_UNARY = {"-": "__neg__", "+": "__pos__", "~": "__invert__"}
# For each comparison, the methods that its left and its right side may have for it.
_COMPARISONS = {
    "==": (["__eq__"], ["__eq__"]), "!=": (["__ne__", "__eq__"], ["__ne__", "__eq__"]),
    "<": (["__lt__"], ["__gt__"]), ">": (["__gt__"], ["__lt__"]),
    "<=": (["__le__"], ["__ge__"]), ">=": (["__ge__"], ["__le__"]),
}  # fmt: skip
_LITERALS = (nodes.Str, nodes.Constant, nodes.Display, nodes.Dict, nodes.Comprehension, nodes.Compare)
_ITEM_METHODS = {"getter": "__getitem__", "setter": "__setitem__", "deleter": "__delitem__"}

KINDS = frozenset(
    {nodes.Attribute, nodes.Subscript, nodes.WithItem, nodes.For, nodes.Loop, nodes.Compare}
    | {nodes.BinOp, nodes.AugAssign, nodes.UnaryOp, nodes.Starred}
)


class ImplicitResolver(Resolver):
    def implicit(self, node: nodes.Node) -> None:
        self.start(node)
        if type(node) is nodes.Attribute:
            return self._attribute(node)
        match node:
            case nodes.Subscript() if self._instances(node.value, "__getitem__"):
                for access, given in self._accesses(node):
                    self._run(node.value, [_ITEM_METHODS[access]], node.index, *given)
            case nodes.WithItem() if self._instances(node.value, "__enter__"):
                prefix = "a" if getattr(self.here.scope.parents[node], "is_async", False) else ""
                self._run(node.value, [f"__{prefix}enter__"])
                self._run(node.value, [f"__{prefix}exit__"], None, None, None)
            case nodes.For() | nodes.Loop():
                self._iterate(node.iter, node.is_async)
            case nodes.Starred():
                self._iterate(node.value, False)
            case nodes.Compare():
                for left, op, right in zip(node.operands, node.ops, node.operands[1:], strict=False):
                    if op in _COMPARISONS:
                        self._binary(left, right, *_COMPARISONS[op])
                    elif op.endswith("in") and not self._run(right, ["__contains__"], left):
                        self._iterate(right, False)
            case nodes.BinOp():
                name = results.OPERATORS[node.op]
                self._binary(node.left, node.right, [f"__{name}__"], [f"__r{name}__"])
            case nodes.AugAssign():
                name = results.OPERATORS[node.op.removesuffix("=")]
                self._binary(node.target, node.value, [f"__i{name}__", f"__{name}__"], [f"__r{name}__"])
            case nodes.UnaryOp() if node.op in _UNARY:
                self._run(node.operand, [_UNARY[node.op]])
        return None

    def explicit(self, call: nodes.Call) -> None:
        super().explicit(call)
        sites = self.sites.get(call)
        if sites and type(name := sites[0].target) is str and (first := call.argument(0)):
            if methods := callables().protocols.get(name):
                self._run(first, methods)
            elif name in callables().names["consumers"] and not call.argument(1):
                self._iterate(first, False)

    def _instances(self, node: nodes.Expr, name: str) -> Values:
        """Its values, if one is an instance of the project's."""
        values = () if isinstance(node, _LITERALS) else self.ev.holder(self.here, node, name)
        return values if any(type(value) is Instance for value in values) else ()

    def _attribute(self, node: nodes.Attribute) -> None:
        ev, receiver = self.ev, Actual(node.value, None, "", self.here.key)
        holders = ev.holder(self.here, node.value, node.name)
        found = [
            value
            for holder in holders
            if isinstance(holder, Object | Super) and attributes.may_be_property(ev, holder, node.name)
            for value in attributes.lookup(ev, holder, node.name, receiver, False)
            if type(value) is Property
        ]
        for access, given in self._accesses(node) if found else ():
            self._invoke(join([getattr(value, access) for value in found]), holders, given)

    def _accesses(self, node: nodes.Expr) -> list[tuple[str, Sequence[nodes.Expr | None]]]:
        """Whether an attribute or an item is read, set or deleted, with the value that is set."""
        parents = self.here.scope.parents
        target, parent = node, parents.get(node)
        while isinstance(parent, nodes.Display | nodes.Starred):
            target, parent = parent, parents.get(parent)
        match parent:
            case nodes.Assign() if target in parent.targets:
                return [("setter", [parent.value if target is node else None])] if parent.value else []
            case nodes.AugAssign() if parent.target is node:
                return [("getter", []), ("setter", [parent.value])]
            case nodes.For() | nodes.Loop() | nodes.WithItem() if parent.target is target:
                return [("setter", [None])]
            case nodes.Delete():
                return [("deleter", [])]
        return [("getter", [])]

    def _binary(self, left: nodes.Expr, right: nodes.Expr, names: list[str], reflected: list[str]) -> None:
        if not self._run(left, names, right):
            self._run(right, reflected, left)

    def _iterate(self, node: nodes.Expr, is_async: bool) -> None:
        prefix = "a" if is_async else ""
        for value in self._instances(node, "__iter__"):
            self._run(node, [f"__{prefix}iter__"])
            for iterator in tables.iterators(self.ev, value, prefix):
                receiver = Actual(node, home=self.here.key) if iterator == value else None
                self._invoke(attributes.special(self.ev, iterator, f"__{prefix}next__", receiver), (), ())

    def _run(self, holder: nodes.Expr, names: Sequence[str], *given: nodes.Expr | None) -> bool:
        """Add the first of some methods that each value of an expression has. False if none has any."""
        holders, receiver = self._instances(holder, names[0]), Actual(holder, None, "", self.here.key)
        found = []
        for value in holders:
            methods = (attributes.special(self.ev, value, name, receiver) for name in names)
            found.append(next(filter(None, methods), ()))
        self._invoke(join(found), holders, given)
        return any(found)

    def _invoke(self, methods: Values, holders: Values, given: Sequence[nodes.Expr | None]) -> None:
        if methods:
            is_choice = len([holder for holder in holders if holder is not DECLARED]) > 1
            actuals = tuple([Actual(value, None, "", self.here.key) for value in given])
            self.invoke(
                methods, Invocation(actuals, Via.IMPLICIT | Via.CHOICE if is_choice else Via.IMPLICIT)
            )
