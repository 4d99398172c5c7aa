"""The type of what a function returns or yields, from the expressions on every path."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from liftls.analysis import names
from liftls.analysis.calls import Summarised
from liftls.analysis.constants import evaluate
from liftls.analysis.flow import falls_through
from liftls.analysis.library import words
from liftls.analysis.roles import role
from liftls.analysis.types.parameters import Candidate, documented_type, literal_type, parameter_types
from liftls.analysis.types.stubs import result_of
from liftls.analysis.types.terms import NONE, Guess, any_of, container, instance, named, read
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.facts import Key

_NOTHING = Guess(frozenset())
_CONTAINERS = ("list", "dict", "set", "frozenset", "tuple")
_TEXT = ("str", "bytes")
_NUMBERS = ("int", "float", "bool")


class _Result(NamedTuple):
    guess: Guess | None
    is_async: bool = False
    # A decorator may put something else in the place of the result.
    is_wrapped: bool = False


def result_type(view: View) -> Candidate | None:
    guess = _RESULTS.detail(view.db, view.key).guess
    scope = view.scope
    if guess and guess.union:
        shown = [
            node for node in scope.nodes if type(node) is (code.Yield if scope.is_generator else code.Return)
        ]
        evidence = [view.evidence(node, f"{view.quote(node)} gives the result") for node in shown[:3]]
        if not scope.is_generator and falls_through(view):
            evidence.append(
                view.evidence(scope.body[-1], "the function can end after this without returning a value")
            )
        return Candidate(guess, tuple(evidence))
    for entry in scope.docstring.entries("returns") if scope.docstring and not scope.is_generator else ():
        if entry.type and (guess := documented_type(entry.type)):
            span = code.Node(entry.start, entry.end)
            return Candidate(
                guess.doubted(0.8), (view.evidence(span, f"the docstring says {view.quote(span)}"),)
            )
    return None


def _analyse(view: View, result_of_callee: Callable[[Key], _Result]) -> _Result:
    is_manager = names.has_decorator(view.definition, "contextmanager", "asynccontextmanager")
    is_wrapped = is_manager or role(view.db, view.key).active_decorator is not None
    return _Result(
        _guess(view, result_of_callee), view.function.is_async and not view.scope.is_generator, is_wrapped
    )


def _guess(view: View, result_of_callee: Callable[[Key], _Result]) -> Guess | None:
    scope, function = view.scope, view.function
    if function.returns and code.dotted(function.returns) not in ("Any", "typing.Any"):
        return read(view, function.returns)
    if scope.is_placeholder:
        return NONE if function.name.id == "__init__" else None
    typer = _Typer(view, result_of_callee)
    if scope.is_generator:
        yields = [node for node in scope.nodes if type(node) is code.Yield]
        if scope.returned or not all(isinstance(scope.parents[node], code.Evaluate) for node in yields):
            return None
        item = any_of(
            None if one.delegates else typer.type_of(one.value) if one.value else NONE for one in yields
        )
        return (
            container("AsyncIterator" if function.is_async else "Iterator", [item], "abc") if item else None
        )
    returns = [node for node in scope.nodes if type(node) is code.Return]
    guesses = [typer.type_of(node.value) if node.value else NONE for node in returns]
    if falls_through(view):
        # The last call of a function that otherwise returns values may be one that never returns.
        guesses.append(NONE.doubted(0.7) if scope.returned else NONE)
    return any_of(guesses)


_RESULTS = Summarised[_Result, _Result](_analyse, lambda result: result, _Result(_NOTHING))


class _Typer:
    """Types expressions without regard to order: a variable has the union of all it is assigned."""

    def __init__(self, view: View, result_of_callee: Callable[[Key], _Result]) -> None:
        self._view = view
        self._result_of_callee = result_of_callee
        self._variables: dict[str, Guess | None] = {}

    def type_of(self, node: code.Expr | None) -> Guess | None:
        match node:
            case code.Const():
                return NONE if node.value is None else literal_type(node.value)
            case code.Str():
                return None if node.is_template else named("bytes" if node.is_bytes else "str")
            case code.Name() if node.id in self._view.scope.bindings:
                return self._variable(node.id)
            case code.Name(id="NotImplemented"):
                return _NOTHING
            case code.Name() | code.Attr():
                guess = literal_type(self._view.constant(node))
                return guess and guess.doubted(0.9 if isinstance(node, code.Name) else 0.7)
            case code.Compare():
                # Arrays and query builders overload the ordering operators.
                return named("bool", 1.0 if all(op.startswith(("i", "not")) for op in node.ops) else 0.9)
            case code.UnaryOp(op="not"):
                return named("bool")
            case code.UnaryOp():
                guess = self.type_of(node.operand)
                return guess if guess and guess.is_only("int", "float") else None
            case code.BoolOp():
                left = self.type_of(node.left)
                left = left and Guess(
                    left.union - NONE.union if node.op == "or" else left.union, left.confidence
                )
                return any_of((left, self.type_of(node.right)))
            case code.IfExp():
                return any_of((self.type_of(node.body), self.type_of(node.orelse)))
            case code.BinOp():
                return _operation(self.type_of(node.left), node.op, self.type_of(node.right), node.right)
            case code.Display() | code.Dict() | code.Comprehension():
                return self._container(node)
            case code.Call():
                return self._call(node, awaited=False)
            case code.Await(value=code.Call() as call):
                return self._call(call, awaited=True)
            case code.Index():
                return self._element(node)
        return None

    def _variable(self, name: str) -> Guess | None:
        if name not in self._variables:
            self._variables[name] = _NOTHING  # What `x += 1` reads while `x` is being worked out.
            scope = self._view.scope
            guess = any_of(
                [
                    self._bound(name, node, value)
                    for node, value in scope.bindings[name]
                    if not isinstance(node, code.AugAssign)
                ]
            )
            for node, _ in scope.bindings[name]:
                if isinstance(node, code.AugAssign):
                    guess = any_of((guess, _operation(guess, node.op, self.type_of(node.value), node.value)))
            if guess and len(guess.union) > 1:  # Tests and order may rule out some members.
                guess = guess.doubted(0.6)
            is_shared = name in scope.outer_names or any(name in inner.outer_names for inner in scope.nested)
            self._variables[name] = (
                None if is_shared or not (guess and guess.union) else self._after_changes(name, guess)
            )
        return self._variables[name]

    def _bound(self, name: str, node: code.Node, value: code.Expr | None) -> Guess | None:
        view = self._view
        if isinstance(node, code.Param) and (node.stars or node not in view.params):
            return None
        if isinstance(node, code.Param | code.Assign) and node.annotation:
            return read(view, node.annotation)
        if isinstance(node, code.Param):
            candidates = parameter_types(view.db, view.key)[name]
            return candidates[0].guess if candidates else None
        if isinstance(node, code.For | code.Loop) and isinstance(node.target, code.Name):
            return self._item(node.iter)
        return self.type_of(value) if value and not isinstance(node, code.WithItem) else None

    def _item(self, source: code.Expr) -> Guess | None:
        if isinstance(source, code.Call) and self._view.called(source) == "builtins.range":
            return named("int")
        guess = self.type_of(source)
        if not guess or len(guess.union) != 1:
            return None
        (one,) = guess.union
        if one.name == "str":
            return guess
        return Guess(one.args[0], guess.confidence) if one.args and one.name != "tuple" else None

    def _after_changes(self, name: str, guess: Guess) -> Guess:
        """A container that this function builds holds whatever it adds later."""
        scope = self._view.scope
        is_built = all(
            isinstance(one.node, code.Assign) and not one.node.annotation for one in scope.bindings[name]
        )
        if not is_built or len(guess.union) != 1 or not guess.is_only("list", "set", "dict"):
            return guess
        (own,) = guess.union
        added: list[Guess | None] = [Guess(own.args[-1], guess.confidence)] if own.args else []
        is_empty = all(one.value and not code.children(one.value) for one in scope.bindings[name])
        for use in scope.uses.get(name, ()):
            holder = scope.parents[use]
            above = scope.parents.get(holder)
            if (
                isinstance(holder, code.Attr)
                and holder.name in ("append", "add")
                and isinstance(above, code.Call)
            ):
                added += [self.type_of(arg.value) for arg in above.args]
            elif getattr(holder, "name", "") in words("mutators") or holder in getattr(above, "targets", ()):
                added.append(None)
        if len(added) == bool(own.args):
            return guess
        return container(own.name, [any_of(added) if own.name != "dict" and (own.args or is_empty) else None])

    def _container(self, node: code.Display | code.Dict | code.Comprehension) -> Guess | None:
        if isinstance(node, code.Dict):
            keys = any_of(self.type_of(pair.key) for pair in node.pairs)
            return container("dict", [keys, any_of(self.type_of(pair.value) for pair in node.pairs)])
        if isinstance(node, code.Comprehension):
            if node.kind == "generator":
                return None
            parts = (node.key, node.value) if node.kind == "dict" else (node.value,)
            return container(node.kind, [self.type_of(part) for part in parts])
        items = [self.type_of(item) for item in node.items]
        return container(node.kind, items if node.kind == "tuple" else [any_of(items)])

    def _element(self, node: code.Index) -> Guess | None:
        holder = self.type_of(node.value)
        if not holder or len(holder.union) != 1:
            return None
        (one,) = holder.union
        if one.name == "str" or (isinstance(node.index, code.Slice) and one.name in ("bytes", "list")):
            return holder
        return Guess(one.args[-1], holder.confidence) if one.args and one.name in ("list", "dict") else None

    def _call(self, call: code.Call, awaited: bool) -> Guess | None:
        view = self._view
        target = view.resolve(call.func)
        if target and names.is_class(view.db, target):
            guess = instance(view, target)
            return guess and guess.doubted(0.9 if code.dotted(call.func) == target.name else 0.7)
        if callee := view.callee(call):
            result = self._result_of_callee(callee)
            if result.is_wrapped or result.is_async != awaited or not result.guess:
                return None
            # A subclass may override a method, and a callee's None is seldom meant as a result.
            return result.guess.doubted(
                0.6 if result.guess.is_only("None") else 0.85 if "." in callee.name else 0.95
            )
        name = view.called(call)
        if name.startswith("builtins.") and "(" not in name:
            name = name.removeprefix("builtins.")
            if name in _CONTAINERS or name == "sorted":
                item = self._item(call.args[0].value) if call.args and name not in ("dict", "tuple") else None
                return container("list" if name == "sorted" else name, [item])
            if name in ("abs", "max", "min") and (name == "abs" or len(call.args) > 1):
                guess = any_of(self.type_of(arg.value) for arg in call.args)
                return guess if guess and guess.is_only("int", "float") else None
            return named(name) if name in (*_TEXT, *_NUMBERS) else result_of(name)
        holder = self.type_of(call.func.value) if isinstance(call.func, code.Attr) else None
        if (
            holder
            and len(holder.union) == 1
            and (guess := result_of(f"{next(iter(holder.union)).name}.{call.name}"))
        ):
            return guess.doubted(holder.confidence)
        return None


def _operation(left: Guess | None, op: str, right: Guess | None, operand: code.Expr) -> Guess | None:
    if left and left.is_only(*_TEXT) and len(left.union) == 1 and op in ("%", "+", "*"):
        return left if op == "%" or right else left.doubted(0.9)
    if right and right.is_only(*_TEXT) and len(right.union) == 1 and op == "+":
        return right.doubted(0.9)
    if left is None or right is None:
        return None
    confidence = min(left.confidence, right.confidence)
    both = Guess(left.union | right.union, confidence)
    if both.is_only(*_NUMBERS) and op != "@":
        exponent = evaluate(operand)
        if op == "**" and not (isinstance(exponent, int) and exponent >= 0):
            return named("float", min(confidence, 0.7))
        if both.is_only("bool") and op in "&|^":
            return both
        return named("int" if both.is_only("int", "bool") and op != "/" else "float", confidence)
    return both if op == "+" and len(both.union) == 1 and both.is_only("list") else None
