"""What a caller knows of its arguments, and which statements of the callee that rules out."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.analyses.exceptions.classes import as_exception
from liftls.analyses.exceptions.premises import deciders, guards, is_changed, is_filled, premises
from liftls.db.queries import Database, Query
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.calls import targets
from liftls.semantic.calls.targets import CallSite
from liftls.semantic.constants import UNKNOWN, evaluate, truth
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

# A string, or a dotted name that is not the keyword of an argument.
_DOTTED = re.compile(r"""(\w*"[^"]*"|\w*'[^']*')|(?<![\w.])([^\W\d]\w*+(?:\.\w+)*+)(?!=[^=])""")
_NEGATED = {"!=": "==", "is not": "is", "not in": "in", ">=": "<", "<=": ">"}
_MOST_FACTS = 6


class Fact(NamedTuple):
    """The outcome of a test on the `variables`."""

    text: str
    holds: bool
    variables: frozenset[str]


class Given(NamedTuple):
    """What a call shows about the parameters of its callee. It holds no position."""

    # Each with its text, which tells 1 from True.
    constants: tuple[tuple[str, str, object], ...] = ()
    facts: frozenset[Fact] = frozenset()
    # The class of `self` where that is a subclass, and exception classes that are passed.
    classes: tuple[tuple[str, Ref], ...] = ()
    # The parameters whose value comes from constants alone, and those whose class the caller has chosen.
    fixed: frozenset[str] = frozenset()
    typed: frozenset[str] = frozenset()
    # Those that get a default, a literal or the result of an operator.
    computed: frozenset[str] = frozenset()
    # The attributes of `self` that the caller has just set to constants.
    settled: frozenset[str] = frozenset()
    # Whether the caller is inside a `with` block on `self`.
    is_entered: bool = False


NOTHING_GIVEN = Given()


def renamed(text: str, new: Mapping[str, str]) -> str:
    def put(found: re.Match[str]) -> str:
        first, dot, rest = found[0].partition(".")
        return found[1] or new.get(first, first) + dot + rest

    return _DOTTED.sub(put, text)


class Knowledge:
    """A function's view of what it was given."""

    def __init__(self, ctx: FunctionContext, given: Given) -> None:
        self._ctx, self._given, self._facts = ctx, given, given.facts
        self._constants = {name: value for name, _, value in given.constants}
        self.classes = dict(given.classes)

    def is_dead(self, node: nodes.Node) -> bool:
        if self._given == NOTHING_GIVEN:
            return False
        if any(self.holds(test) == (not outcome) for test, outcome in premises(self._ctx, node)):
            return True
        checks = guards(self._ctx, node) if isinstance(node, nodes.Raise) else []
        is_open = all(not isinstance(one, nodes.Expr) or self.holds(one) is None for one in checks)
        return bool(checks) and is_open and all(self._is_passed(node, one) for one in checks)

    def _is_passed(self, statement: nodes.Node, check: nodes.Node) -> bool:
        """Whether a check has nothing to do with the caller's input, so that working code passes it."""
        variables = nodes.names_in(check) & self._ctx.scope.bindings.keys()
        if variables and self._is_fixed(check):
            return True
        if variables and variables <= self._given.typed:
            raised = getattr(statement, "exception", None)
            return (raised.name if isinstance(raised, nodes.Call) else nodes.dotted(raised)) == "TypeError"
        receiver = self._ctx.receiver
        read = {one.name for one in nodes.walk(check) if isinstance(one, nodes.Attribute)}
        if receiver and variables == {receiver.name} and read and read <= self._given.settled:
            return True
        return self._given.is_entered and self._is_flag(check)

    def _is_flag(self, test: nodes.Node) -> bool:
        match test:
            case nodes.UnaryOp(op="not", operand=inner) | nodes.Call(func=inner, args=()):
                return self._is_flag(inner)
            case nodes.Compare(operands=(inner, nodes.Constant(value=None))):
                return self._is_flag(inner)
            case nodes.Attribute(value=nodes.Name(id=holder), name=name) if self._ctx.receiver:
                return holder == self._ctx.receiver.name and any(one in name for one in words("lifecycle"))
        return False

    def _is_fixed(self, node: nodes.Node) -> bool:
        """Whether something is worked out from constants alone."""
        ctx, pending, seen = self._ctx, nodes.free_names(node), set()
        while pending:
            use = pending.pop()
            if use.id in seen:
                continue
            seen.add(use.id)
            if use.id not in ctx.scope.bindings:
                if use.id not in words("pure-builtins") and self.value(use) is UNKNOWN:
                    return False
            elif (sources := self._sources(use.id)) is None:
                return False
            else:
                pending += [name for source in sources for name in nodes.free_names(source)]
        return True

    def _sources(self, name: str) -> list[nodes.Expr] | None:
        """What decides on a variable's value. None if that includes something from outside."""
        ctx, found = self._ctx, []
        for binder, value in ctx.scope.bindings[name]:
            source = value or getattr(binder, "iter", None) or getattr(binder, "value", None)
            if isinstance(binder, nodes.Param):
                if name not in self._constants and name not in self._given.fixed:
                    return None
            elif source is None or any(isinstance(one, nodes.Try) for one in ctx.scope.ancestors(binder)):
                return None
            else:
                found += [source, *deciders(ctx, binder)]
        return None if name in ctx.scope.outer_names or is_filled(ctx, name) else found

    def _is_typed(self, node: nodes.Expr) -> bool:
        """Whether the class of a value is the program's own choice, and not its caller's."""
        if isinstance(node, nodes.Name):
            is_receiver = self._ctx.receiver and node.id == self._ctx.receiver.name
            values = [one.value for one in self._ctx.scope.bindings.get(node.id, ())]
            is_made = all(one and not isinstance(one, nodes.Name) and self._is_typed(one) for one in values)
            return bool(is_receiver or is_made or node.id in self._given.typed)
        is_converted = isinstance(node, nodes.Call) and nodes.dotted(node.func) in words("pure-builtins")
        return is_converted or isinstance(node, nodes.Attribute | nodes.Constant) or self._is_something(node)

    def holds(self, test: nodes.Expr) -> bool | None:
        match test:
            case nodes.UnaryOp(op="not"):
                inner = self.holds(test.operand)
                return None if inner is None else not inner
            case nodes.BoolOp():
                deciding, sides = test.op == "or", (self.holds(test.left), self.holds(test.right))
                return deciding if deciding in sides else None if None in sides else not deciding
            case nodes.Call(func=nodes.Name(id="isinstance"), args=(subject, kinds)):
                value = self.value(subject.value)
                classes = [
                    getattr(builtins, nodes.dotted(n) or "", None) for n in nodes.items_of(kinds.value)
                ]
                # A tuple stands for any display.
                if value is not UNKNOWN and not isinstance(value, tuple) and None not in classes:
                    return any(isinstance(cls, type) and isinstance(value, cls) for cls in classes)
            case nodes.Call(func=nodes.Attribute(value=subject_text, name=name)) if name in words(
                "string-tests"
            ):
                text, *rest = (
                    evaluate(one, self.value) for one in (subject_text, *(n.value for n in test.args))
                )
                if isinstance(text, str) and len(rest) == name.endswith("with"):
                    return bool(getattr(text, name)(*rest)) if all(isinstance(n, str) for n in rest) else None
        if self._facts:
            own = self._fact(test, True)
            known = next((one for one in self._facts if one.text == own.text), None)
            if known and all(self._is_as_given(name, test) for name in known.variables):
                return known.holds == own.holds
        return truth(test, self.value)

    def value(self, node: nodes.Expr) -> object:
        if not isinstance(node, nodes.Name):
            return UNKNOWN
        if node.id in self._constants:
            return self._constants[node.id] if self._is_as_given(node.id, node) else UNKNOWN
        constant = self._ctx.constant(node)
        # An empty list is there to be filled, and None to be replaced.
        return UNKNOWN if constant in ((), None) else constant

    def _is_as_given(self, name: str, use: nodes.Node) -> bool:
        return not is_changed(self._ctx, name, 0, use)

    def _fact(self, test: nodes.Expr, holds: bool) -> Fact:
        ctx = self._ctx
        text = ctx.text(test)
        if isinstance(test, nodes.Compare) and len(test.ops) == 1:
            (left, right), (op,) = test.operands, test.ops
            text = f"{ctx.text(left)} {_NEGATED.get(op, op)} {ctx.text(right)}"
            holds ^= op in _NEGATED
        return Fact(text, holds, frozenset(nodes.names_in(test) & ctx.scope.bindings.keys()))

    def _facts_in(self, test: nodes.Expr, holds: bool) -> Iterator[Fact]:
        if isinstance(test, nodes.UnaryOp) and test.op == "not":
            yield from self._facts_in(test.operand, not holds)
        elif not isinstance(test, nodes.BoolOp):
            yield self._fact(test, holds)
            if holds and nodes.dotted(test):
                yield self._fact(test, False)._replace(text=f"{nodes.dotted(test)} is None")
        elif holds == (test.op == "and"):
            yield from self._facts_in(test.left, holds)
            yield from self._facts_in(test.right, holds)

    def subclass(self, run: CallSite) -> Ref | None:
        """The class of the object that a run works on, as far as this function knows."""
        ctx, holder = self._ctx, run.holder
        is_super = isinstance(holder, nodes.Call) and holder.name == "super"
        if ctx.receiver and (is_super or nodes.dotted(holder) == ctx.receiver.name):
            return self.classes.get(ctx.receiver.name, Ref(ctx.definition.owner or "", ctx.key.path))
        return run.cls

    def given_to(self, run: CallSite) -> Given:
        ctx = self._ctx
        passed, signature = targets.passed(ctx, run), _signature(ctx.db, run.callee)
        arguments = run.node.args if isinstance(run.node, nodes.Call) else None
        is_spelled_out = arguments is not None and not any(arg.star for arg in arguments)
        constants, classes, facts = [], [], set(self._facts_for(run, passed))
        for name, stars, _, default in signature.parameters:
            node = passed.get(name)
            if stars:
                rest = [arg for arg in arguments or () if bool(arg.keyword) == (stars == "**")]
                is_empty = is_spelled_out and all(arg.value in passed.values() for arg in rest)
                value = () if is_empty else UNKNOWN
            elif node is None:
                value = default if is_spelled_out else UNKNOWN
            else:
                value = evaluate(node, self.value)
            if value is not UNKNOWN:
                constants.append((name, repr(value), value))
            elif node and self._is_something(node):
                facts.add(Fact(f"{name} is None", False, frozenset([name])))
            if node and name in signature.raised and (cls := self._exception(node)):
                classes.append((name, cls))
        cls = self.subclass(run) if signature.receiver else None
        if cls and cls != Ref(run.callee.name.rpartition(".")[0], run.callee.path):
            classes.append((signature.receiver, cls))
        used = {name: passed[name] for name, *_ in signature.parameters if name in passed}
        defaults = {name for name, stars, *_ in signature.parameters if is_spelled_out and not stars} - {
            *used
        }
        return Given(
            tuple(constants),
            frozenset(facts),
            tuple(classes),
            frozenset(defaults | {name for name, node in used.items() if self._is_made_up(node)}),
            frozenset(defaults | {name for name, node in used.items() if self._is_typed(node)}),
            frozenset(defaults | {name for name, node in used.items() if self._is_computed(node)}),
            self._settled(run),
            self._is_entered(run),
        )

    def _is_made_up(self, node: nodes.Expr) -> bool:
        """Whether the program makes a value to fit, with no say for its input."""
        if isinstance(node, nodes.BinOp) and node.op == "&":
            return self._is_made_up(node.right)
        if isinstance(node, nodes.Call) and node.name in words("value-makers"):
            return all(self._is_made_up(arg.value) for arg in node.args)
        member = node.name if isinstance(node, nodes.Attribute) and nodes.dotted(node) else ""
        return member.isupper() or self._is_fixed(node)

    def _is_computed(self, node: nodes.Expr | None) -> bool:
        if isinstance(node, nodes.Name) and (bindings := self._ctx.scope.bindings.get(node.id)):
            return all(
                node.id in self._given.computed
                if isinstance(binder, nodes.Param)
                else not isinstance(value, nodes.Name) and self._is_computed(value)
                for binder, value in bindings
            )
        return isinstance(node, nodes.BinOp | nodes.Constant | nodes.Str)

    def checks_own_work(self, statement: nodes.Raise) -> bool:
        """Whether each parameter that decides on a `raise` has a value that its caller worked out."""
        ctx = self._ctx
        read = {name for check in guards(ctx, statement) for name in nodes.names_in(check)}
        parameters = read & {one.name for one in ctx.params}
        return bool(parameters) and parameters <= self._given.computed

    def _settled(self, run: CallSite) -> frozenset[str]:
        ctx, prefix = self._ctx, f"{nodes.dotted(run.holder)}."
        is_own = ctx.receiver and prefix == f"{ctx.receiver.name}."
        found = set(self._given.settled if is_own else ())
        for name, bindings in ctx.scope.bindings.items() if run.holder else ():
            earlier = [one.value for one in bindings if one.node.end <= run.node.start]
            if name.startswith(prefix) and earlier:
                is_set = earlier[-1] and (
                    (nodes.dotted(earlier[-1]) or "").isupper() or self._is_made_up(earlier[-1])
                )
                (found.add if is_set else found.discard)(name.removeprefix(prefix))
        return frozenset(found)

    def _is_entered(self, run: CallSite) -> bool:
        ctx, holder = self._ctx, nodes.dotted(run.holder)
        if self._given.is_entered and ctx.receiver and holder == ctx.receiver.name:
            return True
        blocks = (one for one in ctx.scope.ancestors(run.node) if isinstance(one, nodes.With))
        items = (item for block in blocks for item in block.items if item.end < run.node.start)
        return bool(holder) and any(holder in map(nodes.dotted, (one.value, one.target)) for one in items)

    def _exception(self, node: nodes.Expr) -> Ref | None:
        known = self.classes.get(nodes.dotted(node) or "")
        return known or as_exception(self._ctx.db, targets.resolve(self._ctx, node))

    def _is_something(self, node: nodes.Expr) -> bool:
        if isinstance(node, nodes.Call):
            made = targets.call_targets(self._ctx.db, self._ctx.key).get(node)
            return made is not None and symbols.is_class(self._ctx.db, made)
        return isinstance(node, nodes.Str | nodes.Display | nodes.Dict | nodes.Comprehension | nodes.BinOp)

    def _facts_for(self, run: CallSite, passed: Mapping[str, nodes.Expr]) -> list[Fact]:
        new = {spelled: name for name, node in passed.items() if (spelled := nodes.dotted(node))}
        if not new:
            return []
        dated = [
            (fact, test.end)
            for test, holds in premises(self._ctx, run.node)
            for fact in self._facts_in(test, holds)
        ]
        dated += [(one, 0) for one in sorted(self._facts, key=lambda one: one[:2])]
        steady = (
            fact
            for fact, since in dated
            if not any(is_changed(self._ctx, name, since, run.node) for name in fact.variables)
        )
        return [one for fact in steady if (one := _in_terms_of(fact, new))][:_MOST_FACTS]


def _in_terms_of(fact: Fact, parameters: Mapping[str, str]) -> Fact | None:
    """A caller's fact as the callee would put it, if all that it is about is passed."""
    used: set[str | None] = set()

    def put(found: re.Match[str]) -> str:
        steps = (found[2] or "").split(".")
        if steps[0] not in fact.variables:
            return found[0]
        size = next((n for n in range(len(steps), 0, -1) if ".".join(steps[:n]) in parameters), 0)
        used.add(name := parameters.get(".".join(steps[:size])))
        return ".".join([name or "", *steps[size:]])

    text = _DOTTED.sub(put, fact.text)
    return Fact(text, fact.holds, frozenset(filter(None, used))) if used and None not in used else None


class _Signature(NamedTuple):
    # Each name with its stars, and its default with the text of that.
    parameters: tuple[tuple[str, str, str, object], ...]
    # The name of `self`, if the function uses it.
    receiver: str
    # The parameters that may end up in a `raise`.
    raised: frozenset[str]


@Query
def _signature(db: Database, key: Key) -> _Signature:
    ctx = FunctionContext(db, key)
    scope = ctx.scope
    used = [one for one in ctx.params if one.name in scope.uses]
    defaults = [
        evaluate(one.default, Knowledge(ctx, Given()).value) if one.default else UNKNOWN for one in used
    ]
    raises = [one.exception for one in scope.nodes if type(one) is nodes.Raise]
    return _Signature(
        tuple((one.name, one.stars, repr(value), value) for one, value in zip(used, defaults, strict=True)),
        ctx.receiver.name if ctx.receiver and ctx.receiver.name in scope.uses else "",
        frozenset(nodes.dotted(one.func if isinstance(one, nodes.Call) else one) or "" for one in raises),
    )
