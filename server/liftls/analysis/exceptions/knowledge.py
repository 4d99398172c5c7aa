"""What a caller knows of its arguments, and which statements of the callee that rules out."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.analysis import names, targets
from liftls.analysis.constants import UNKNOWN, evaluate, truth
from liftls.analysis.exceptions.classes import as_exception
from liftls.analysis.exceptions.premises import deciders, guards, is_changed, is_filled, premises
from liftls.analysis.library import words
from liftls.analysis.names import Ref
from liftls.analysis.targets import Run
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key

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

    def __init__(self, view: View, given: Given) -> None:
        self._view, self._given, self._facts = view, given, given.facts
        self._constants = {name: value for name, _, value in given.constants}
        self.classes = dict(given.classes)

    def is_dead(self, node: code.Node) -> bool:
        if self._given == NOTHING_GIVEN:
            return False
        if any(self.holds(test) == (not outcome) for test, outcome in premises(self._view, node)):
            return True
        checks = guards(self._view, node) if isinstance(node, code.Raise) else []
        is_open = all(not isinstance(one, code.Expr) or self.holds(one) is None for one in checks)
        return bool(checks) and is_open and all(self._is_passed(node, one) for one in checks)

    def _is_passed(self, statement: code.Node, check: code.Node) -> bool:
        """Whether a check has nothing to do with the caller's input, so that working code passes it."""
        variables = code.names_in(check) & self._view.scope.bindings.keys()
        if variables and self._is_fixed(check):
            return True
        if variables and variables <= self._given.typed:
            raised = getattr(statement, "exception", None)
            return (raised.name if isinstance(raised, code.Call) else code.dotted(raised)) == "TypeError"
        receiver = self._view.receiver
        read = {one.name for one in code.walk(check) if isinstance(one, code.Attr)}
        if receiver and variables == {receiver.name} and read and read <= self._given.settled:
            return True
        return self._given.is_entered and self._is_flag(check)

    def _is_flag(self, test: code.Node) -> bool:
        match test:
            case code.UnaryOp(op="not", operand=inner) | code.Call(func=inner, args=()):
                return self._is_flag(inner)
            case code.Compare(operands=(inner, code.Const(value=None))):
                return self._is_flag(inner)
            case code.Attr(value=code.Name(id=holder), name=name) if self._view.receiver:
                return holder == self._view.receiver.name and any(one in name for one in words("lifecycle"))
        return False

    def _is_fixed(self, node: code.Node) -> bool:
        """Whether something is worked out from constants alone."""
        view, pending, seen = self._view, code.free_names(node), set()
        while pending:
            use = pending.pop()
            if use.id in seen:
                continue
            seen.add(use.id)
            if use.id not in view.scope.bindings:
                if use.id not in words("pure-builtins") and self.value(use) is UNKNOWN:
                    return False
            elif (sources := self._sources(use.id)) is None:
                return False
            else:
                pending += [name for source in sources for name in code.free_names(source)]
        return True

    def _sources(self, name: str) -> list[code.Expr] | None:
        """What decides on a variable's value. None if that includes something from outside."""
        view, found = self._view, []
        for binder, value in view.scope.bindings[name]:
            source = value or getattr(binder, "iter", None) or getattr(binder, "value", None)
            if isinstance(binder, code.Param):
                if name not in self._constants and name not in self._given.fixed:
                    return None
            elif source is None or any(isinstance(one, code.Try) for one in view.scope.ancestors(binder)):
                return None
            else:
                found += [source, *deciders(view, binder)]
        return None if name in view.scope.outer_names or is_filled(view, name) else found

    def _is_typed(self, node: code.Expr) -> bool:
        """Whether the class of a value is the program's own choice, and not its caller's."""
        if isinstance(node, code.Name):
            is_receiver = self._view.receiver and node.id == self._view.receiver.name
            values = [one.value for one in self._view.scope.bindings.get(node.id, ())]
            is_made = all(one and not isinstance(one, code.Name) and self._is_typed(one) for one in values)
            return bool(is_receiver or is_made or node.id in self._given.typed)
        is_converted = isinstance(node, code.Call) and code.dotted(node.func) in words("pure-builtins")
        return is_converted or isinstance(node, code.Attr | code.Const) or self._is_something(node)

    def holds(self, test: code.Expr) -> bool | None:
        match test:
            case code.UnaryOp(op="not"):
                inner = self.holds(test.operand)
                return None if inner is None else not inner
            case code.BoolOp():
                deciding, sides = test.op == "or", (self.holds(test.left), self.holds(test.right))
                return deciding if deciding in sides else None if None in sides else not deciding
            case code.Call(func=code.Name(id="isinstance"), args=(subject, kinds)):
                value = self.value(subject.value)
                classes = [getattr(builtins, code.dotted(n) or "", None) for n in code.items_of(kinds.value)]
                # A tuple stands for any display.
                if value is not UNKNOWN and not isinstance(value, tuple) and None not in classes:
                    return any(isinstance(cls, type) and isinstance(value, cls) for cls in classes)
            case code.Call(func=code.Attr(value=subject_text, name=name)) if name in words("string-tests"):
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

    def value(self, node: code.Expr) -> object:
        if not isinstance(node, code.Name):
            return UNKNOWN
        if node.id in self._constants:
            return self._constants[node.id] if self._is_as_given(node.id, node) else UNKNOWN
        constant = self._view.constant(node)
        # An empty list is there to be filled, and None to be replaced.
        return UNKNOWN if constant in ((), None) else constant

    def _is_as_given(self, name: str, use: code.Node) -> bool:
        return not is_changed(self._view, name, 0, use)

    def _fact(self, test: code.Expr, holds: bool) -> Fact:
        view = self._view
        text = view.text(test)
        if isinstance(test, code.Compare) and len(test.ops) == 1:
            (left, right), (op,) = test.operands, test.ops
            text = f"{view.text(left)} {_NEGATED.get(op, op)} {view.text(right)}"
            holds ^= op in _NEGATED
        return Fact(text, holds, frozenset(code.names_in(test) & view.scope.bindings.keys()))

    def _facts_in(self, test: code.Expr, holds: bool) -> Iterator[Fact]:
        if isinstance(test, code.UnaryOp) and test.op == "not":
            yield from self._facts_in(test.operand, not holds)
        elif not isinstance(test, code.BoolOp):
            yield self._fact(test, holds)
            if holds and code.dotted(test):
                yield self._fact(test, False)._replace(text=f"{code.dotted(test)} is None")
        elif holds == (test.op == "and"):
            yield from self._facts_in(test.left, holds)
            yield from self._facts_in(test.right, holds)

    def subclass(self, run: Run) -> Ref | None:
        """The class of the object that a run works on, as far as this function knows."""
        view, holder = self._view, run.holder
        is_super = isinstance(holder, code.Call) and holder.name == "super"
        if view.receiver and (is_super or code.dotted(holder) == view.receiver.name):
            return self.classes.get(view.receiver.name, Ref(view.definition.owner or "", view.key.path))
        return run.cls

    def given_to(self, run: Run) -> Given:
        view = self._view
        passed, signature = targets.passed(view, run), _signature(view.db, run.callee)
        arguments = run.node.args if isinstance(run.node, code.Call) else None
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

    def _is_made_up(self, node: code.Expr) -> bool:
        """Whether the program makes a value to fit, with no say for its input."""
        if isinstance(node, code.BinOp) and node.op == "&":
            return self._is_made_up(node.right)
        if isinstance(node, code.Call) and node.name in words("value-makers"):
            return all(self._is_made_up(arg.value) for arg in node.args)
        member = node.name if isinstance(node, code.Attr) and code.dotted(node) else ""
        return member.isupper() or self._is_fixed(node)

    def _is_computed(self, node: code.Expr | None) -> bool:
        if isinstance(node, code.Name) and (bindings := self._view.scope.bindings.get(node.id)):
            return all(
                node.id in self._given.computed
                if isinstance(binder, code.Param)
                else not isinstance(value, code.Name) and self._is_computed(value)
                for binder, value in bindings
            )
        return isinstance(node, code.BinOp | code.Const | code.Str)

    def checks_own_work(self, statement: code.Raise) -> bool:
        """Whether each parameter that decides on a `raise` has a value that its caller worked out."""
        view = self._view
        read = {name for check in guards(view, statement) for name in code.names_in(check)}
        parameters = read & {one.name for one in view.params}
        return bool(parameters) and parameters <= self._given.computed

    def _settled(self, run: Run) -> frozenset[str]:
        view, prefix = self._view, f"{code.dotted(run.holder)}."
        is_own = view.receiver and prefix == f"{view.receiver.name}."
        found = set(self._given.settled if is_own else ())
        for name, bindings in view.scope.bindings.items() if run.holder else ():
            earlier = [one.value for one in bindings if one.node.end <= run.node.start]
            if name.startswith(prefix) and earlier:
                is_set = earlier[-1] and (
                    (code.dotted(earlier[-1]) or "").isupper() or self._is_made_up(earlier[-1])
                )
                (found.add if is_set else found.discard)(name.removeprefix(prefix))
        return frozenset(found)

    def _is_entered(self, run: Run) -> bool:
        view, holder = self._view, code.dotted(run.holder)
        if self._given.is_entered and view.receiver and holder == view.receiver.name:
            return True
        blocks = (one for one in view.scope.ancestors(run.node) if isinstance(one, code.With))
        items = (item for block in blocks for item in block.items if item.end < run.node.start)
        return bool(holder) and any(holder in map(code.dotted, (one.value, one.target)) for one in items)

    def _exception(self, node: code.Expr) -> Ref | None:
        known = self.classes.get(code.dotted(node) or "")
        return known or as_exception(self._view.db, targets.resolve(self._view, node))

    def _is_something(self, node: code.Expr) -> bool:
        if isinstance(node, code.Call):
            made = targets.call_targets(self._view.db, self._view.key).get(node)
            return made is not None and names.is_class(self._view.db, made)
        return isinstance(node, code.Str | code.Display | code.Dict | code.Comprehension | code.BinOp)

    def _facts_for(self, run: Run, passed: Mapping[str, code.Expr]) -> list[Fact]:
        new = {spelled: name for name, node in passed.items() if (spelled := code.dotted(node))}
        if not new:
            return []
        dated = [
            (fact, test.end)
            for test, holds in premises(self._view, run.node)
            for fact in self._facts_in(test, holds)
        ]
        dated += [(one, 0) for one in sorted(self._facts, key=lambda one: one[:2])]
        steady = (
            fact
            for fact, since in dated
            if not any(is_changed(self._view, name, since, run.node) for name in fact.variables)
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
    view = View(db, key)
    scope = view.scope
    used = [one for one in view.params if one.name in scope.uses]
    defaults = [
        evaluate(one.default, Knowledge(view, Given()).value) if one.default else UNKNOWN for one in used
    ]
    raises = [one.exception for one in scope.nodes if type(one) is code.Raise]
    return _Signature(
        tuple((one.name, one.stars, repr(value), value) for one, value in zip(used, defaults, strict=True)),
        view.receiver.name if view.receiver and view.receiver.name in scope.uses else "",
        frozenset(code.dotted(one.func if isinstance(one, code.Call) else one) or "" for one in raises),
    )
