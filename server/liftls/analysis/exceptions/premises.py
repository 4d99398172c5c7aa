"""What a caller knows of its arguments, and which statements of the callee that rules out."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.analysis import names, targets
from liftls.analysis.constants import UNKNOWN, evaluate, truth
from liftls.analysis.exceptions.classes import as_exception
from liftls.analysis.library import words
from liftls.analysis.names import Ref
from liftls.analysis.targets import Run
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key

# A string, or a name that is neither an attribute nor a keyword argument.
_NAME = re.compile(r"""(\w*"[^"]*"|\w*'[^']*')|(?<![\w.])([^\W\d]\w*)\b(?!=[^=])""")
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


def renamed(text: str, new: Mapping[str, str]) -> str:
    return _NAME.sub(lambda found: found[1] or new.get(found[2], found[2]), text)


def premises(view: View, node: code.Node) -> Iterator[tuple[code.Expr, bool]]:
    """The outcomes of tests without which `node` is not reached, innermost first."""
    inner = node
    for outer in (*view.scope.ancestors(node), None):
        if isinstance(inner, code.Stmt):
            for earlier in view.scope.block_of(inner):
                if earlier is inner:
                    break
                yield from _survived(earlier)
        match outer:
            case code.If() if inner is not outer.test:
                yield outer.test, inner in outer.body
            case code.While() if inner in outer.body:
                yield outer.test, True
            case code.IfExp() if inner is not outer.test:
                yield outer.test, inner is outer.body
            case code.BoolOp() if inner is outer.right:
                yield outer.left, outer.op == "and"
        inner = outer or inner


def _survived(statement: code.Stmt) -> Iterator[tuple[code.Expr, bool]]:
    if isinstance(statement, code.Assert):
        yield statement.test, True
    elif isinstance(statement, code.If) and _leaves(statement.body):
        yield statement.test, False
        for one in statement.orelse:
            yield from _survived(one)
    elif isinstance(statement, code.If) and _leaves(statement.orelse):
        yield statement.test, True


def _leaves(block: code.Block) -> bool:
    match block[-1:]:
        case (code.Return() | code.Raise() | code.Keyword(word="break" | "continue"),):
            return True
        case (code.If(body=body, orelse=orelse),):
            return _leaves(body) and _leaves(orelse)
    return False


class Knowledge:
    """A function's view of what it was given."""

    def __init__(self, view: View, given: Given) -> None:
        self._view, self._facts = view, given.facts
        self._constants = {name: value for name, _, value in given.constants}
        self.classes = dict(given.classes)

    def is_dead(self, node: code.Node) -> bool:
        if not (self._constants or self._facts):
            return False
        tests = list(premises(self._view, node))
        if any(self.holds(test) == (not outcome) for test, outcome in tests):
            return True
        # A check of nothing but constants comes out the same each time, and working code passes it.
        guard = self._view.scope.parents.get(node)
        is_check = isinstance(node, code.Raise) and isinstance(guard, code.If)
        return is_check and isinstance(guard, code.If) and self._is_fixed(guard.test)

    def _is_fixed(self, test: code.Expr) -> bool:
        used = [one for one in code.free_names(test) if one.id not in words("pure-builtins")]
        return bool(used) and self.holds(test) is None and all(self.value(n) is not UNKNOWN for n in used)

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
        return not self._changes(name, 0, use)

    def _changes(self, name: str, since: int, use: code.Node) -> bool:
        """Whether a variable, or a part of it, may be assigned between an offset and a use."""
        scope = self._view.scope
        loops = [loop for loop in scope.loops_around(use) if loop.start >= since]
        until = max([use.start, *(loop.end for loop in loops)])
        binders = [one.node for one in scope.bindings.get(name, ()) if not isinstance(one.node, code.Param)]
        changes = [*binders, *(one for one in scope.uses.get(name, ()) if _is_mutation(self._view, one))]
        return any(
            since <= (one.header_end if isinstance(one, code.Compound) else one.end) <= until
            for one in changes
        )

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
        return Given(tuple(constants), frozenset(facts), tuple(classes))

    def _exception(self, node: code.Expr) -> Ref | None:
        known = self.classes.get(code.dotted(node) or "")
        return known or as_exception(self._view.db, targets.resolve(self._view, node))

    def _is_something(self, node: code.Expr) -> bool:
        if isinstance(node, code.Call):
            made = targets.call_targets(self._view.db, self._view.key).get(node)
            return made is not None and names.is_class(self._view.db, made)
        return isinstance(node, code.Str | code.Display | code.Dict | code.Comprehension | code.BinOp)

    def _facts_for(self, run: Run, passed: Mapping[str, code.Expr]) -> list[Fact]:
        new = {node.id: name for name, node in passed.items() if isinstance(node, code.Name)}
        if not new:
            return []
        dated = [
            (fact, test.end)
            for test, holds in premises(self._view, run.node)
            for fact in self._facts_in(test, holds)
        ]
        return [
            Fact(renamed(fact.text, new), fact.holds, frozenset(new[name] for name in fact.variables))
            for fact, since in (*dated, *((one, 0) for one in sorted(self._facts, key=lambda one: one[:2])))
            if fact.variables
            and fact.variables <= new.keys()
            and not any(self._changes(name, since, run.node) for name in fact.variables)
        ][:_MOST_FACTS]


def _is_mutation(view: View, use: code.Name) -> bool:
    parents = view.scope.parents
    part = parents[use]
    above = parents.get(part)
    is_assigned = part in getattr(above, "targets", ()) or part is getattr(above, "target", None)
    return is_assigned or (isinstance(part, code.Attr) and part.name in words("mutators"))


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
    defaults = [evaluate(one.default, view.constant) if one.default else UNKNOWN for one in used]
    raises = [one.exception for one in scope.nodes if type(one) is code.Raise]
    return _Signature(
        tuple((one.name, one.stars, repr(value), value) for one, value in zip(used, defaults, strict=True)),
        view.receiver.name if view.receiver and view.receiver.name in scope.uses else "",
        frozenset(code.dotted(one.func if isinstance(one, code.Call) else one) or "" for one in raises),
    )
