"""Write a draft's contract as Hypothesis tests."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.analyses.specs.extraction import assertion_of
from liftls.data.clauses import UNDOCUMENTED, Clauses, Topic, clause_of
from liftls.errors import Unfit
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.session.codegen import hierarchy
from liftls.session.codegen.checks import Checks, OldValues, enclosed
from liftls.session.codegen.constructors import creators
from liftls.session.codegen.harm import harm_of, may_run_long
from liftls.session.codegen.names import Names, mangled
from liftls.session.codegen.objects import Objects, Receiver
from liftls.session.codegen.parameters import Drawn, Formal, drawn
from liftls.session.drafts.drafting import GENERATED_ENTRY
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.syntax.lowering.contracts import parse_expression
from liftls.trace.states import CONSTRUCTORS, keeps_invariants
from liftls.types import terms
from liftls.verify.annotations import expanded_type

_RESULT_TYPES = {"float": "(int, float)"} | {
    name: name for name in ("int", "bool", "str", "bytes", "list", "tuple", "dict", "set", "frozenset")
}
_ON_THE_CLASS = ("__new__", "__init_subclass__", "__class_getitem__")


class _Requirement(NamedTuple):
    test: str
    # What the function raises if it does not hold, where the function checks it.
    exception: str | None


class Properties:
    """Writes the tests of `clauses` for the function in `ctx`. Raises `Unfit` if no test could call it."""

    def __init__(
        self, ctx: FunctionContext, clauses: Clauses, names: Names, checks: Checks, objects: Objects
    ):
        if ctx.definition.enclosing or ctx.key.variant not in ("", "setter") or ctx.scope.is_generator:
            raise Unfit("a test cannot call a nested function, a redefinition or a generator")
        self._ctx, self._clauses, self._names, self._checks = ctx, clauses, names, checks
        # Fields are small, so a precondition that compares an argument with one is met only by small values.
        is_tied = bool(ctx.receiver) and any("self." in text for text in self._texts("precondition"))
        self._strategies = objects.strategies(ctx.key.path, is_tied or may_run_long(ctx), is_tame=is_tied)
        self._variables = {param.name: param.name for param in ctx.params}
        self._variables[RESULT] = self._result = names.local("result", self._variables)
        self._objects = objects
        self._unchecked: set[str] = set()
        self._is_constructor = ctx.function.name.id == "__init__" and ctx.receiver is not None
        self._receiver: Receiver | None = None
        if ctx.receiver and ctx.definition.owner:
            if symbols.has_decorator(ctx.definition, "classmethod") or ctx.function.name.id in _ON_THE_CLASS:
                self._holder = names.of(Ref(ctx.definition.owner, ctx.key.path))
            else:
                self._receiver = objects.receiver(ctx, not self._is_constructor)
                self._holder = names.local("instance", self._variables)
            self._variables[ctx.receiver.name] = self._holder
        self._class = self._receiver.cls if self._receiver else None

    def tests(self) -> list[str]:
        """The source of each test."""
        self._checks.omitted += [f"`{text}` is in words" for text in self._texts("requires", "ensures")]
        required = list(self._requirements())
        first = self._ctx.scope.statements[:1]
        if first and self._raised(first[0]) in self._declared(required):
            raise Unfit("it raises on every call, as its docstring allows")
        found = [self._test("keeps_its_promises", required, self._keeping(required), True)]
        if any(pre.exception for pre in required):
            found.append(self._test("refuses_bad_arguments", required, self._refusing(required), False))
        # What the function may call depends on the objects that were chosen for it.
        marks = list(self._marks())
        return ["\n".join([*marks, test]) for test in found]

    def _texts(self, *kinds: str) -> list[str]:
        return [text for topic, text in self._clauses.items() if topic.kind in kinds]

    def _spelled(self, text: str) -> str:
        return self._names.spelled(self._ctx, text, self._variables)

    def _checked(self, text: str, role: str) -> str | None:
        ctx = self._ctx
        if self._is_constructor and ctx.receiver:
            before = "__old__\\." if role == "postcondition" else ""
            if re.search(rf"\b{before}{ctx.receiver.name}\b", text):
                self._checks.omitted.append(
                    f"`{text}` is not tested, since there is no object before the call"
                )
                return None
        return self._checks.checked(ctx, text, role)

    def _requirements(self) -> Iterator[_Requirement]:
        """The preconditions, in the order in which the function checks them."""
        ctx, left = self._ctx, {t: x for t, x in self._clauses.items() if t.kind == "precondition"}
        for clause in ctx.scope.clauses:
            found = clause_of(assertion_of(ctx, clause))
            if not (found and clause.test and (text := left.pop(found[0], None))):
                continue
            exception = {"assert": "AssertionError", "guard": "Exception"}.get(clause.form)
            if isinstance(guard := ctx.scope.parents.get(clause.test), nodes.If):
                # `not (a < b)` differs from `a >= b` for NaN, so the guard is negated as a whole.
                is_negated = isinstance(clause.test, nodes.UnaryOp) and clause.test.op == "not"
                text = text if is_negated else f"not ({ctx.text(clause.test)})"
                exception = self._raised(guard.body[-1]) or exception
            if test := self._checked(text, "precondition"):
                yield _Requirement(test, exception)
            elif exception:
                self._unchecked.add(exception)
        # The spec has these and the code does not. If the spec documents ValueError for one, test for that.
        entry = self._clauses.get(Topic("raises", "ValueError"), "")
        for text in left.values():
            if test := self._checked(text, "precondition"):
                yield _Requirement(test, "ValueError" if f"`{text}`" in entry else None)

    def _raised(self, statement: nodes.Stmt) -> str | None:
        raised = statement.exception if isinstance(statement, nodes.Raise) else None
        return self._exception(nodes.dotted(raised.func if isinstance(raised, nodes.Call) else raised) or "")

    def _exception(self, name: str) -> str | None:
        root = name.partition(".")[0]
        is_known = hasattr(builtins, root) or self._ctx.is_taken(root)
        is_plain = re.fullmatch(r"[^\W\d][\w.]*", name) and root not in self._ctx.scope.bindings
        return self._spelled(name) if is_known and is_plain and parse_expression(name) else None

    def _declared(self, required: Sequence[_Requirement]) -> list[str]:
        """The exceptions that valid arguments may cause. One that only a guard raises is not among them."""
        ctx, found = self._ctx, set(self._unchecked)
        parts = [node for statement in ctx.scope.after_checks for node in nodes.walk(statement)]
        may_raise = any(isinstance(node, nodes.Call | nodes.Raise) for node in parts)
        entries = ctx.scope.docstring.entries("raises") if ctx.scope.docstring else []
        full = {name.rpartition(".")[2]: name for entry in entries for name in entry.names}
        for (kind, name), text in self._clauses.items():
            if (
                kind == "raises"
                and text != UNDOCUMENTED
                and (spelled := self._exception(full.get(name, name)))
            ):
                is_guards = any(pre.exception == spelled for pre in required)
                if not is_guards or (may_raise and not GENERATED_ENTRY.fullmatch(text)):
                    found.add(spelled)
        return sorted(found)

    def _keeping(self, required: Sequence[_Requirement]) -> Iterator[str]:
        hypothesis, name = self._names.hypothesis, self._ctx.function.name.id
        invariants = self._checks.of_instance(self._class, self._holder) if self._class else []
        assumed = [
            *(() if name in CONSTRUCTORS else invariants),
            *(self._spelled(pre.test) for pre in required),
        ]
        yield from (f"{hypothesis}.assume({enclosed(test)})" for test in assumed)
        old = OldValues(self._names, self._ctx, self._variables)
        checked = (self._checked(text, "postcondition") for text in self._texts("postcondition"))
        promised = [old.spelled(test) for test in checked if test]
        yield from old.statements
        if self._is_constructor:
            call = f"{self._holder} = {self._call()}"
            yield from [f"{self._result} = None"] if any(self._result in test for test in promised) else []
        else:
            call = f"{self._result} = {self._call()}"
        handlers = list(self._handlers(required))
        yield from ("try:", f"    {call}", *handlers) if handlers else (call,)
        returns = "" if self._is_constructor else self._clauses.get(Topic("returns"), "")
        match expanded_type(self._ctx.db, self._ctx.definition, returns):
            case [terms.NONE]:
                yield f"assert {self._result} is None"
            case [returned] if returned.home == "builtins" and returned.name in _RESULT_TYPES:
                check = f"isinstance({self._result}, {_RESULT_TYPES[returned.name]})"
                may_decline = "NotImplemented" in self._ctx.scope.uses or self._ctx.function.decorators
                is_operator = name.startswith("__") and may_decline
                yield f"assert {check}{f' or {self._result} is NotImplemented' if is_operator else ''}"
        kept = invariants if keeps_invariants(name) else []
        yield from (f"assert {enclosed(test)}" for test in (*promised, *kept))

    def _handlers(self, required: Sequence[_Requirement]) -> Iterator[str]:
        """The `except` clauses that drop an example."""
        hypothesis = self._names.hypothesis
        if allowed := self._declared(required):
            yield f"except {allowed[0] if len(allowed) == 1 else '(' + ', '.join(allowed) + ')'}:"
            yield f"    {hypothesis}.reject()"
        if self._receiver and (missing := self._receiver.missing):
            listed = ", ".join(f"`{name}`" for name in missing)
            self._checks.omitted.append(
                f"`{self._ctx.key.name}` is not tested where its object needs {listed}, which it may lack"
            )
            error = self._names.local("error", self._variables.values())
            endings = tuple(f"attribute '{name}'" for name in missing)
            yield f"except AttributeError as {error}:"
            yield from (f"    {hypothesis}.assume(not str({error}).endswith({endings!r}))", "    raise")

    def _refusing(self, required: Sequence[_Requirement]) -> Iterator[str]:
        """The body of the test of bad arguments: the first precondition that fails must raise, if checked."""
        last = max(n for n, pre in enumerate(required) if pre.exception)
        for n, (test, exception) in enumerate(required[: last + 1]):
            yield f"{'elif' if n else 'if'} {self._spelled(_opposite(test))}:"
            if exception:
                yield from (
                    f"    with {self._names.library('pytest')}.raises({exception}):",
                    f"        {self._call()}",
                )
            else:
                yield "    return"

    def _call(self) -> str:
        ctx, name = self._ctx, mangled(self._ctx, self._ctx.function.name.id)
        arguments = [
            f"{param.name}={param.name}"
            if param.passing is nodes.Passing.KEYWORD_ONLY
            else param.stars + param.name
            for param in ctx.params
        ]
        if ctx.key.variant == "setter":
            return f"setattr({self._holder}, {name!r}, {', '.join(arguments)})"
        if self._is_constructor and self._class:
            callee = self._names.of(self._class)
        elif self._receiver and self._receiver.is_overridden:
            callee = f"{self._names.of(Ref(ctx.definition.owner or '', ctx.key.path))}.{name}"
            callee += f".__get__({self._holder})"
        elif ctx.receiver:
            callee = self._holder if name == "__new__" else f"{self._holder}.{name}"
        else:
            callee = f"{self._names.of(Ref(ctx.definition.owner or '', ctx.key.path))}.{name}"
        if any(symbols.decorator_name(node).endswith("property") for node in ctx.function.decorators):
            return callee
        call = f"{callee}({', '.join(arguments)})"
        return f"{self._names.library('asyncio')}.run({call})" if ctx.function.is_async else call

    def _test(
        self,
        claim: str,
        required: Sequence[_Requirement],
        body: Iterator[str],
        is_valid: bool,
    ) -> str:
        ctx, tests, hypothesis = self._ctx, [pre.test for pre in required], self._names.hypothesis
        receiver = self._receiver
        given = {self._holder: Drawn(receiver.strategy)} if receiver and receiver.strategy else {}
        given |= {param.name: self._drawn(param, tests, is_valid) for param in ctx.params}
        given = given or {"_": Drawn(f"{self._names.st}.none()")}
        stem = re.sub(r"[\W_]+", "_", ctx.key.label).strip("_").lower()
        lines = [
            f"@{hypothesis}.settings(deadline=None, suppress_health_check=list({hypothesis}.HealthCheck))",
            f"@{hypothesis}.given(",
            *(
                f"    {name}={strategy},{f'  # Going by {origin}.' if origin else ''}"
                for name, (strategy, origin) in given.items()
            ),
            ")",
            f"def {self._names.fresh(f'test_{stem}_{claim}')}({', '.join(given)}):",
        ]
        return "\n".join([*lines, *(f"    {line}" for line in body)])

    def _drawn(self, param: nodes.Param, tests: Sequence[str], is_valid: bool) -> Drawn:
        annotation = self._clauses.get(Topic("type", param.name))
        try:
            return drawn(self._strategies, Formal(self._ctx, param, annotation), tests, is_valid)
        except Unfit as fault:
            if "; " in str(fault):
                raise
            if annotation:
                raise Unfit(f"{fault}; annotate it with builtin types or the project's classes") from None
            advice = f"fill `type_{param.name}` first, or run `liftls trace` on tests that call the function"
            raise Unfit(f"{fault}; {advice}") from None

    def _marks(self) -> Iterator[str]:
        ctx = self._ctx
        # An abstract method runs as an override, and `__init__` with the rest of what makes an object.
        others = creators(ctx.db, self._class) if self._class and self._is_constructor else []
        override = self._class and hierarchy.method_of(ctx.db, self._class, ctx.function.name.id)
        harms = (
            harm_of(ctx.db, key, self._class, self._objects.classes)
            for key in (ctx.key, *others, *filter(None, [override]))
        )
        if harm := next(filter(None, harms), None):
            why = f"The function {harm}, here with random arguments. Isolate that, then delete this line."
            self._checks.omitted.append(
                f"the tests of `{ctx.key.name}` are marked to be skipped, since it {harm}"
            )
            yield f"@{self._names.library('pytest')}.mark.skip(reason={why!r})"


def _opposite(test: str) -> str:
    node = parse_expression(test)
    if isinstance(node, nodes.UnaryOp) and node.op == "not":
        return test[node.operand.start : node.operand.end]
    return f"not ({test})"
