"""The evaluator for the definition whose sites are wanted. It also has use-def chains, types and subclasses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from liftls.flow.use_def import reaching
from liftls.models.callables import modelled_methods
from liftls.semantic import classes
from liftls.semantic.calls import attributes
from liftls.semantic.calls.evaluator import Evaluator
from liftls.semantic.calls.values import Class, Instance, Object, Unknown, Values, is_open, join
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Definition
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Binding
from liftls.types import terms


class LocalEvaluator(Evaluator):
    """With `overrides` it searches the project. Without, `unsearched` has what such a search would ask."""

    def __init__(self, ctx: FunctionContext, overrides: bool, cls: Ref | None) -> None:
        super().__init__(ctx.db)
        self._ctx, self._overrides, self._cls = ctx, overrides, cls
        self._holders: dict[nodes.Node, Values] = {}
        # None stands for the callers of a function that stores its parameter.
        self.unsearched: dict[tuple[Ref, str, Ref | None] | None, None] = {}

    def reaching(self, here: Definition, use: nodes.Name) -> Sequence[Binding] | None:
        # No binding reaches a use in dead code, or a name that stands for `self` in `super()`.
        return (reaching(self._ctx, use) or None) if here.key == self._ctx.key else None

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
        if (
            type(node) is not nodes.Name
        ):  # A chain of attributes is evaluated once, and not again for each link.
            if (values := self._holders.get(node)) is None:
                values = self._holders[node] = self.of(here, node)
        else:
            values = self.of(here, node)
        if here.key != self._ctx.key or not self._may_have_type(node, values, name):
            return values
        from liftls.types.evaluation import type_of

        typed = tuple(self._typed(type_of(self.db, here.key, node), name))
        if not typed:
            return values
        is_declared = Unknown.DECLARED in values
        rest = [value for value in values if not (type(value) is str or is_open(value))]
        return join([typed, tuple(rest), (Unknown.DECLARED,) if is_declared else ()])

    def _may_have_type(self, node: nodes.Expr, values: Values, name: str) -> bool:
        """Whether it is worth a walk of the body to ask for a type."""
        if Unknown.DECLARED in values or (type(node) is nodes.Name and node.id in self._tested):
            return True
        if not (modelled := modelled_methods().get(name)):
            return False
        derived = [value for value in values if type(value) is str and CALL in value]
        return not any(f"{value}.{name}" in modelled for value in derived) and (
            Unknown.LIBRARY in values or any(f"{CALL}." in value or value[0].islower() for value in derived)
        )

    @cached_property
    def _tested(self) -> set[str]:
        """The variables that `isinstance` or `match` may narrow to a class of the project."""
        here, found = self._ctx.definition, set()
        tests = [
            (call.args[0].value, call.args[1].value)
            for call in here.scope.calls
            if call.name == "isinstance" and len(call.args) == 2
        ]
        if "match " in here.scope.source:
            matches = (node for node in here.scope.nodes if type(node) is nodes.Match)
            tests += [
                (node.subject, case.pattern.value)
                for node in matches
                for case in node.cases
                if case.pattern.value
            ]
        names = Evaluator(self.db)
        for subject, tested in tests:
            values = (value for item in nodes.items_of(tested) for value in names.of(here, item))
            if type(subject) is nodes.Name and any(type(value) is Class for value in values):
                found.add(subject.id)
        return found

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
