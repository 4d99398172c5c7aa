"""The interpreter of lowered statements, which runs on either the concrete or the symbolic domain.

Nothing is imported, compiled or executed: all that happens is in the domain, whose operations
have no effect outside their own values.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress

from liftls.data.jobs import Condition, Function, Job
from liftls.semantic.calls.binding import ActualValue, map_actuals_to_formals
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.verify.interpreter.expressions import ExpressionInterpreter, unmodelled
from liftls.verify.interpreter.machine import (
    CallArguments,
    Domain,
    Frame,
    PreconditionFailed,
    Raised,
    Stop,
    Unreadable,
    Unsupported,
    Value,
)

_DEEPEST = 32
# Their constructors look at the arguments, and may fail or make another class.
_PICKY_ERRORS = {"OSError", "UnicodeError", "SyntaxError", "BaseExceptionGroup"}


class _Jump(Exception):
    def __init__(self, word: str, value: Value = None) -> None:
        self.word, self.value = word, value


class Interpreter(ExpressionInterpreter):
    """One run of a function. `calls` has each call of `job.calls` that ran, and the clause it broke."""

    def __init__(self, job: Job, domain: Domain) -> None:
        super().__init__(job, domain)
        self.calls: list[tuple[nodes.Call, str | None]] = []
        # The top-level statement of the body that is running.
        self.reached: nodes.Stmt | None = None
        self._handling: list[Raised] = []

    def run(self, arguments: Mapping[str, Value], assumed: Sequence[Condition] = ()) -> Value:
        """Call the verified function. Raises `PreconditionFailed` if a precondition does not hold."""
        function = self.job.function
        if function.obstacle:
            raise Unsupported(function.obstacle)
        for condition in (pre for pre in function.preconditions if pre.node):
            self._require(condition, arguments)
        for condition in assumed:
            self._require(condition, arguments)
        frame = Frame(function.key.path, self._variables(arguments), function)
        try:
            for self.reached in function.node.body:
                self._statement(self.reached, frame)
        except _Jump as jump:
            return jump.value
        return None

    def meets(self, condition: Condition, arguments: Mapping[str, Value], result: Value = None) -> bool:
        assert condition.node
        return self.holds(
            condition.node, Frame(self.job.key.path, {**self._variables(arguments), RESULT: result})
        )

    def _variables(self, arguments: Mapping[str, Value]) -> dict[str, Value]:
        unknown = {param.name: Unreadable(f"`{param.name}`") for param in self.job.function.node.params}
        return {**unknown, **arguments}

    def _require(self, condition: Condition, arguments: Mapping[str, Value]) -> None:
        with self.domain.leaving_alone(arguments.values()), suppress(Raised):
            if self.meets(condition, arguments):
                return
        raise PreconditionFailed

    def enter(self, function: Function, arguments: CallArguments, call: nodes.Call | None) -> Value:
        if function.obstacle or self.depth >= _DEEPEST:
            raise Unsupported(f"{function.obstacle or 'deep recursion'} in `{function.key.name}`")
        self.domain.tick()
        given = self.bound(function, arguments)
        self.depth += 1
        try:
            if call in self.job.calls and self.depth == 1:
                assert call
                self.calls.append((call, self.broken(function, given)))
            self._enforce(function, function.preconditions, given)
            result = None
            try:
                self._block(function.node.body, Frame(function.key.path, dict(given), function))
            except _Jump as jump:
                result = jump.value
            self._enforce(function, function.postconditions, {**given, RESULT: result})
            return result
        except Raised as raised:
            raised.is_direct = False
            raise
        finally:
            self.depth -= 1

    def broken(self, function: Function, given: Mapping[str, Value]) -> str | None:
        """The first precondition of a callee that the arguments break. Impure ones are skipped."""
        tests = [(pre.node, pre.text, True) for pre in function.preconditions if pre.node]
        asserted = {statement.test for statement in function.node.body if isinstance(statement, nodes.Assert)}
        tests += [(test, text, test in asserted) for test, text in function.guards.items()]
        for test, text, wanted in tests:
            frame = Frame(function.key.path, dict(given))
            if all(self._is_inert(node, frame) for node in nodes.walk(test) if isinstance(node, nodes.Call)):
                with suppress(Raised, Unsupported):
                    if self.holds(test, frame) != wanted:
                        return text
        return None

    def _is_inert(self, call: nodes.Call, frame: Frame) -> bool:
        name = getattr(self.meaning(call.func, frame), "name", "")
        return name.startswith("math.is") or name in ("builtins.len", "builtins.isinstance", "builtins.abs")

    def _enforce(
        self, function: Function, conditions: Sequence[Condition], given: Mapping[str, Value]
    ) -> None:
        for condition in conditions:
            if condition.is_enforced and not (
                condition.node and self.holds(condition.node, Frame(function.key.path, dict(given)))
            ):
                raise Unsupported(f"a call that breaks the contract of `{function.key.name}`")

    def bound(self, function: Function, arguments: CallArguments) -> dict[str, Value]:
        """Bind arguments to a callee's parameters, filling in the defaults."""
        params, mismatch = function.node.params, Unsupported(f"this way of calling `{function.key.name}`")
        actuals = [ActualValue(value) for value in arguments.values]
        actuals += [ActualValue(value, name) for name, value in arguments.named.items()]
        binding = map_actuals_to_formals(params, actuals)
        if binding.surplus or any(param.stars for param in params):
            raise mismatch
        given = {param.name: actual.value for param, actual in binding.pairs}
        for param in binding.unbound:
            if param.default is None:
                raise mismatch
            try:
                given[param.name] = self.constant(
                    param.default, function.key.path, f"the default of `{param.name}`"
                )
            except Unsupported as unsupported:
                given[param.name] = Unreadable(str(unsupported))
        return given

    def _block(self, block: nodes.Block, frame: Frame) -> None:
        for statement in block:
            self._statement(statement, frame)

    def _statement(self, node: nodes.Stmt, frame: Frame) -> None:
        self.domain.tick()
        try:
            self._step(node, frame)
        except Stop as stop:
            self.locate(stop, node, frame)
            raise

    def _step(self, node: nodes.Stmt, frame: Frame) -> None:
        match node:
            case nodes.Assign():
                if node.value:
                    value = self.value(node.value, frame)
                    for target in node.targets:
                        self.assign(target, value, frame)
                elif not isinstance(node.targets[0], nodes.Name):  # Python evaluates part of such a target.
                    raise unmodelled(node)
            case nodes.AugAssign():
                self._update(node, frame)
            case nodes.If():
                is_taken = self.holds(node.test, frame)
                if is_taken:
                    self._refuse(node.test)
                self._block(node.body if is_taken else node.orelse, frame)
            case nodes.Return():
                raise _Jump("return", node.value and self.value(node.value, frame))
            case nodes.ExprStmt(value=nodes.Constant() | nodes.Str(value=str())) | nodes.Keyword(word="pass"):
                pass
            case nodes.ExprStmt():
                self.value(node.value, frame)
            case nodes.For(is_async=False) | nodes.While():
                self._loop(node, frame)
            case nodes.Keyword(word="break" | "continue"):
                raise _Jump(node.word)
            case nodes.Assert():
                if not self.holds(node.test, frame):
                    self._refuse(node.test)
                    if node.message:
                        self.value(node.message, frame)
                    raise Raised(AssertionError)
            case nodes.Raise():
                raise self._raised(node, frame)
            case nodes.Try():
                self._try(node, frame)
            case nodes.Match():
                self._match(node, frame)
            case _:
                raise unmodelled(node)

    def _refuse(self, test: nodes.Expr) -> None:
        if not self.depth and test in self.job.function.guards:
            raise PreconditionFailed

    def _update(self, node: nodes.AugAssign, frame: Frame) -> None:
        domain, target = self.domain, node.target
        if isinstance(target, nodes.Subscript):
            holder, index = self.value(target.value, frame), self.value(target.index, frame)
            old = domain.index(holder, index)
            domain.store(holder, index, domain.binary(node.op, old, self.value(node.value, frame), True))
        else:
            old = self.value(target, frame)
            self.assign(target, domain.binary(node.op, old, self.value(node.value, frame), True), frame)

    def _loop(self, node: nodes.For | nodes.While, frame: Frame) -> None:
        source = self.value(node.iter, frame) if isinstance(node, nodes.For) else None
        with closing(self.domain.rounds(node, frame, source)) as rounds:
            for item in rounds:
                if isinstance(node, nodes.For):
                    self.assign(node.target, item, frame)
                elif not self.holds(node.test, frame):
                    break
                try:
                    self._block(node.body, frame)
                except _Jump as jump:
                    if jump.word == "break":
                        return
                    if jump.word == "return":
                        raise
        self._block(node.orelse, frame)

    def _raised(self, node: nodes.Raise, frame: Frame) -> Raised:
        made = node.exception
        if made is None:
            if not self._handling:
                raise Unsupported("`raise` outside a handler")
            return self._handling[-1]
        kind = self.error_class(made.func if isinstance(made, nodes.Call) else made, frame)
        arguments = made.args if isinstance(made, nodes.Call) else ()
        if any(arg.keyword or arg.star for arg in arguments) or (
            _PICKY_ERRORS & {*kind.names} and (len(arguments) > 1 or "OSError" not in kind.names)
        ):
            raise Unsupported("the arguments of this exception")
        for arg in arguments:
            self.value(arg.value, frame)
        if (
            node.cause
            and not nodes.is_none(node.cause)
            and frame.variables.get(nodes.dotted(node.cause) or "") is not _CAUGHT
        ):
            raise Unsupported("the cause of this exception")
        return Raised(kind)

    def _try(self, node: nodes.Try, frame: Frame) -> None:
        # `finally` runs for Python's exceptions and jumps, but not when the interpreter gives up.
        try:
            try:
                self._block(node.body, frame)
            except Raised as raised:
                self._handle(node, raised, frame)
            else:
                self._block(node.orelse, frame)
        except (Raised, _Jump) as leaving:
            self._while_handling(leaving, node.final, frame)
            raise
        self._block(node.final, frame)

    def _handle(self, node: nodes.Try, raised: Raised, frame: Frame) -> None:
        for handler in node.handlers:
            kinds = (
                [self.error_class(item, frame) for item in nodes.items_of(handler.type)]
                if handler.type
                else None
            )
            if kinds is None or any(kind.names[0] in raised.kind.names for kind in kinds):
                if handler.name:
                    frame.variables[handler.name] = _CAUGHT
                try:
                    return self._while_handling(raised, handler.body, frame)
                finally:
                    frame.variables.pop(handler.name or "", None)
        raise raised

    def _while_handling(self, cause: Raised | _Jump, block: nodes.Block, frame: Frame) -> None:
        before = self._handling
        self._handling = [*before, cause] if isinstance(cause, Raised) else before
        try:
            self._block(block, frame)
        finally:
            self._handling = before

    def _match(self, node: nodes.Match, frame: Frame) -> None:
        subject = self.value(node.subject, frame)
        for case in node.cases:
            if self._fits(case.pattern, subject, frame) and (not case.guard or self.holds(case.guard, frame)):
                self._block(case.body, frame)
                return

    def _fits(self, pattern: nodes.Pattern, subject: Value, frame: Frame) -> bool:
        if pattern.kind == "value" and pattern.value:
            value = self.value(pattern.value, frame)
            is_singleton = isinstance(pattern.value, nodes.Constant) and isinstance(value, bool | None)
            return self.domain.truth(self.domain.compare("is" if is_singleton else "==", subject, value))
        if pattern.kind == "or":
            return any(self._fits(part, subject, frame) for part in pattern.parts)
        if pattern.kind != "capture":
            raise Unsupported(f"a {pattern.kind} pattern")
        fits = all(self._fits(part, subject, frame) for part in pattern.parts)
        if fits and pattern.name:
            frame.variables[pattern.name] = subject
        return fits


_CAUGHT = Unreadable("an exception as a value")
