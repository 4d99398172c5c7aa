"""The evaluator for the definition whose sites are wanted. It also knows tests, types and subclasses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from liftls.flow.conditions import path_conditions
from liftls.flow.narrowing import predicates
from liftls.flow.use_def import reaching
from liftls.models.callables import modelled_methods
from liftls.semantic import classes
from liftls.semantic.calls import attributes
from liftls.semantic.calls.evaluator import Evaluator
from liftls.semantic.calls.values import (
    DECLARED,
    Class,
    Instance,
    Object,
    Values,
    from_library,
    is_open,
    join,
)
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Definition
from liftls.semantic.symbols import CALL, Ref, mro_wide
from liftls.syntax import nodes
from liftls.types import terms
from liftls.types.evaluation import type_of


class LocalEvaluator(Evaluator):
    """With `overrides` it searches the project. Without, `unsearched` has what such a search would ask."""

    def __init__(self, ctx: FunctionContext, overrides: bool, cls: Ref | None) -> None:
        super().__init__(ctx.db)
        self._ctx, self._overrides, self._cls = ctx, overrides, cls
        self._holders: dict[nodes.Node, Values] = {}
        # None stands for the callers of a function that stores its parameter.
        self.unsearched: dict[tuple[Ref, str, Ref | None] | None, None] = {}

    def own_class(self, here: Definition, owner: str) -> Ref:
        is_within = here.key.path == self._ctx.key.path and f"{self._ctx.key.name}.".startswith(
            f"{here.key.name}."
        )
        return self._cls if self._cls and is_within else super().own_class(here, owner)

    def redefiners(self, holder: Object, name: str, after: Ref | None) -> Sequence[Ref]:
        if holder.precision == "own" and holder.cls == self._cls:
            return ()
        if self._overrides:
            return subclasses_for(self._ctx, (holder.cls, name, after))
        self.unsearched[holder.cls, name, after] = None
        return ()

    def looks_everywhere(self) -> bool:
        self.unsearched[None] = None
        return self._overrides

    def holder(self, here: Definition, node: nodes.Expr, name: str) -> Values:
        if (values := self._holders.get(node)) is None:
            values = self._refined(here, node, name)
            # A variable whose evaluation is under way may still get more values.
            if not (self.under_way and type(node) is nodes.Name):
                self._holders[node] = values
        return values

    def _refined(self, here: Definition, node: nodes.Expr, name: str) -> Values:
        values = self.of(here, node)
        if here.key != self._ctx.key:
            return values
        if (
            type(node) is nodes.Name
            and node.id in self._tested
            and (narrowed := self._narrowed(node, values))
        ):
            return narrowed
        if not self._may_have_type(values, name):
            return values
        typed = tuple(self._typed(type_of(self.db, here.key, node), name))
        if not typed:
            return values
        is_declared = DECLARED in values
        rest = [value for value in values if not (type(value) is str or is_open(value))]
        return join([typed, tuple(rest), (DECLARED,) if is_declared else ()])

    def _may_have_type(self, values: Values, name: str) -> bool:
        """Whether it is worth a walk of the body to ask for a type."""
        if DECLARED in values:
            return True
        if not (modelled := modelled_methods().get(name)):
            return False
        origins = {from_library(value) if type(value) is str and CALL in value else value for value in values}
        return not any(f"{value}.{name}" in modelled for value in values if type(value) is str) and any(
            from_library(full) in origins for full in modelled
        )

    @cached_property
    def _tested(self) -> set[str | None]:
        """The variables that `isinstance` tests for a class of the project."""
        tests = [
            call.args for call in self._ctx.scope.calls if call.name == "isinstance" and len(call.args) == 2
        ]
        return {nodes.dotted(subject.value) for subject, tested in tests if self._classes(tested.value)}

    def _classes(self, node: nodes.Expr) -> list[Ref]:
        """Those that `isinstance` is given, if all are the project's."""
        is_union = type(node) is nodes.BinOp
        parts = (
            [part for part in nodes.walk(node) if type(part) is nodes.Name]
            if is_union
            else nodes.items_of(node)
        )
        values = join([Evaluator(self.db).of(self._ctx.definition, part) for part in parts])
        found = [value.cls for value in values if type(value) is Class]
        return found if len(found) == len(values) else []

    def _narrowed(self, use: nodes.Name, values: Values) -> Values:
        """What the nearest `isinstance` leaves of a variable's values. Nothing, if none tests it."""
        ctx = self._ctx
        for test, outcome in path_conditions(ctx, use):
            for kind, subject, holds, _, operand, *_ in predicates(test, outcome):
                is_test = (
                    kind == "instance" and holds and type(subject) is nodes.Name and subject.id == use.id
                )
                if is_test and operand and reaching(ctx, subject) == reaching(ctx, use):  # type: ignore[arg-type]
                    tested = self._classes(operand)
                    fitting = [
                        value
                        for value in values
                        if type(value) is Instance
                        and not set(tested).isdisjoint(mro_wide(self.db, value.cls))
                    ]
                    is_closed = fitting and all(type(value) is Instance for value in values)
                    return tuple(fitting if is_closed else [Instance(cls, "declared") for cls in tested])
        return ()

    def _typed(self, union: terms.Union, name: str) -> Iterator[Object | str]:
        for member in union:
            if member.is_a(terms.TYPE):
                yield from (
                    Class(Ref(cls.name, cls.home), "declared") for cls in member.arg(0) if _is_own(cls)
                )
            elif _is_own(member):
                yield Instance(Ref(member.name, member.home), "declared")
            elif member.kind == "class":
                package, suffix = member.home.partition(".")[0], f".{member.name}{CALL}.{name}"
                known = (full for full in sorted(modelled_methods().get(name, ())) if full.endswith(suffix))
                yield from [full.rpartition(".")[0] for full in known if full.startswith(f"{package}.")][:1]


def _is_own(member: terms.Type) -> bool:
    return member.is_own and member.kind == "class"


def subclasses_for(ctx: FunctionContext, lookup: tuple[Ref, str, Ref | None]) -> Sequence[Ref]:
    """An empty name stands for one that is computed."""
    return attributes.redefiners_of(ctx.db, lookup) if lookup[1] else classes.subclasses(ctx.db, lookup[0])
