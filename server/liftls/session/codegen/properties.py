"""Write a draft's contract as Hypothesis tests."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from liftls.analyses.specs.extraction import assertion_of
from liftls.data.clauses import UNDOCUMENTED, Clauses, Topic, clause_of
from liftls.errors import Unfit
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.session.codegen import hierarchy
from liftls.session.codegen.bounds import as_long_as, container_of, is_type_tested
from liftls.session.codegen.checks import Checks, OldValues, enclosed
from liftls.session.codegen.constructors import creators
from liftls.session.codegen.harm import harm_of, may_run_long
from liftls.session.codegen.names import Names, mangled
from liftls.session.codegen.objects import Objects, Receiver
from liftls.session.codegen.parameters import Drawn, Formal, drawn
from liftls.session.codegen.unmet import skipped_if_unmet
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

_MEMBER_OF = '''\
def \0(container, otherwise):
    """The strategy for a member of a container, or `otherwise` if those cannot be listed."""
    if not hasattr(container, "__iter__") or not hasattr(container, "__len__"):
        return otherwise
    members = [member for _, member in zip(range(100), container)]
    {hypothesis}.assume(members)
    return {st}.sampled_from(members)'''

_HOLDS = '''\
def \0(condition):
    """Whether a condition is true. An example for which it cannot be evaluated is dropped."""
    try:
        return bool(condition())
    except Exception:
        {hypothesis}.reject()'''


class _Requirement(NamedTuple):
    test: str
    # What the function raises if it does not hold, where the function checks it.
    exception: str | None
    # Whether it is checked at run time. A `pre:` line is not.
    is_enforced: bool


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
        if guards := self._reachable(required):
            body = self._refusing(guards, len(guards) < len(required))
            found.append(self._test("refuses_bad_arguments", guards, body, False))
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
        stated = [(clause, clause_of(assertion_of(ctx, clause))) for clause in ctx.scope.clauses]
        guarded = {found[0] for clause, found in stated if found and clause.form in ("assert", "guard")}
        for clause, found in stated:
            # A `pre:` line that repeats a guard must not take its place.
            if not (found and clause.test) or (clause.form == "docstring" and found[0] in guarded):
                continue
            if not (text := left.pop(found[0], None)):
                continue
            exception = {"assert": "AssertionError", "guard": "Exception"}.get(clause.form)
            if isinstance(guard := ctx.scope.parents.get(clause.test), nodes.If):
                # `not (a < b)` differs from `a >= b` for NaN, so the guard is negated as a whole.
                is_negated = isinstance(clause.test, nodes.UnaryOp) and clause.test.op == "not"
                text = text if is_negated else f"not ({ctx.text(clause.test)})"
                exception = self._raised(guard.body[-1]) or exception
            if test := self._checked(text, "precondition"):
                yield _Requirement(test, exception, bool(exception) or clause.form != "docstring")
            elif exception:
                self._unchecked.add(exception)
        # The spec has these and the code does not. If the spec documents ValueError for one, test for that.
        entry = self._clauses.get(Topic("raises", "ValueError"), "")
        for text in left.values():
            if test := self._checked(text, "precondition"):
                is_guard = f"`{text}`" in entry
                yield _Requirement(test, "ValueError" if is_guard else None, is_guard)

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

    def _reachable(self, required: Sequence[_Requirement]) -> list[_Requirement]:
        """The checks that a call passes through, up to the last guard that a test can count on reaching.

        A `pre:` line stops no call, so it is left out. A decorator does, and may hide a guard.
        """
        found, hidden = list[_Requirement](), set[str]()
        for pre in (pre for pre in required if pre.is_enforced):
            node = parse_expression(pre.test)
            variables = {name.id for name in (nodes.free_names(node) if node else ())} & {*self._variables}
            if not pre.exception:
                hidden |= variables
            elif variables & hidden:
                self._checks.omitted.append(
                    f"the guard for `{pre.test}` is not tested, since a decorator may refuse such calls first"
                )
                pre = pre._replace(exception=None)
            found.append(pre)
        while found and not found[-1].exception:
            found.pop()
        return found

    def _refusing(self, guards: Sequence[_Requirement], is_partial: bool) -> Iterator[str]:
        """The body of the test of bad arguments: the first check that fails must raise.

        If `is_partial`, the guards may rely on preconditions that are not among them.
        """
        tests = [pre.test for pre in guards]
        may_fail = is_partial or any(is_type_tested(param.name, tests) for param in self._ctx.params)
        for n, (test, exception, _) in enumerate(guards):
            is_bad = self._spelled(_opposite(test))
            if may_fail:
                is_bad = f"{self._helper('holds', _HOLDS)}(lambda: {enclosed(is_bad)})"
            yield f"{'elif' if n else 'if'} {is_bad}:"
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
        is_guessed = self._objects.has_guesses or any(values.is_guess for values in given.values())
        statements = [*(self._draw_by_fields(given, tests) if is_valid else ()), *body]
        if is_guessed:
            statements = self._unless_mistyped(statements)
        given = given or {"_": Drawn(f"{self._names.st}.none()")}
        stem = re.sub(r"[\W_]+", "_", ctx.key.label).strip("_").lower()
        lines = [
            f"@{skipped_if_unmet(self._names)}",
            f"@{hypothesis}.settings(deadline=None, suppress_health_check=list({hypothesis}.HealthCheck))",
            f"@{hypothesis}.given(",
            *(
                f"    {name}={strategy},{f'  # Going by {origin}.' if origin else ''}"
                for name, (strategy, origin) in given.items()
            ),
            ")",
            f"def {self._names.fresh(f'test_{stem}_{claim}')}({', '.join(given)}):",
        ]
        return "\n".join([*lines, *(f"    {line}" for line in statements)])

    def _helper(self, name: str, source: str) -> str:
        return self._names.helper(name, source.format(hypothesis=self._names.hypothesis, st=self._names.st))

    def _container(self, param: nodes.Param, tests: Sequence[str]) -> str | None:
        if param.stars or not (self._ctx.receiver and self._receiver) or self._is_constructor:
            return None
        return container_of(param.name, self._ctx.receiver.name, tests)

    def _draw_by_fields(self, given: dict[str, Drawn], tests: Sequence[str]) -> list[str]:
        """The statements that draw the arguments which depend on a field. Those are taken out of `given`."""
        statements = []
        for param in self._ctx.params:
            if strategy := self._by_field(param, given[param.name].strategy, tests):
                data = self._names.local("data", self._variables.values())
                given[data] = Drawn(self._strategies.call("data"))
                del given[param.name]
                statements.append(f"{param.name} = {data}.draw({strategy})")
        return statements

    def _by_field(self, param: nodes.Param, strategy: str, tests: Sequence[str]) -> str | None:
        """A strategy narrowed to the members of a field or to its length, if a precondition asks for that."""
        if container := self._container(param, tests):
            return f"{self._helper('member_of', _MEMBER_OF)}({self._spelled(container)}, {strategy})"
        receiver, call = self._ctx.receiver, parse_expression(strategy)
        # A default or the examples may come first.
        call = call.right if isinstance(call, nodes.BinOp) else call
        if not (receiver and isinstance(call, nodes.Call) and call.name in ("lists", "text", "binary")):
            return None
        # Items that cannot be drawn leave only the empty list.
        if ".nothing()" in strategy or not (field := as_long_as(param.name, receiver.name, tests)):
            return None
        size = f"len({self._spelled(field)})"
        items = [strategy[arg.value.start : arg.value.end] for arg in call.args if not arg.keyword]
        return self._strategies.call(call.name, *items, f"min_size={size}", f"max_size={size}")

    def _unless_mistyped(self, statements: Sequence[str]) -> list[str]:
        error = self._names.local("error", self._variables.values())
        hypothesis = self._names.hypothesis
        assumed = list(takewhile(lambda line: line.startswith(f"{hypothesis}.assume("), statements))
        # A precondition that cannot be evaluated on a guessed value, None included, does not admit it.
        admitting = [
            "try:",
            *(f"    {line}" for line in assumed),
            "except TypeError:",
            f"    {hypothesis}.reject()",
        ]
        return [
            *(admitting if assumed else ()),
            "try:",
            *(f"    {line}" for line in statements[len(assumed) :]),
            f"except TypeError as {error}:",
            "    # Some types were guessed, so this counts only if it is about None.",
            f"    {hypothesis}.assume('NoneType' in str({error}))",
            "    raise",
        ]

    def _drawn(self, param: nodes.Param, tests: Sequence[str], is_valid: bool) -> Drawn:
        annotation = self._clauses.get(Topic("type", param.name))
        try:
            values = drawn(self._strategies, Formal(self._ctx, param, annotation), tests, is_valid)
        except Unfit as fault:
            if self._container(param, tests):
                return Drawn(self._strategies.anything())
            if "; " in str(fault):
                raise
            if annotation:
                raise Unfit(f"{fault}; annotate it with builtin types or the project's classes") from None
            advice = f"fill `type_{param.name}` first, or run `liftls trace` on tests that call the function"
            raise Unfit(f"{fault}; {advice}") from None
        if not (is_valid or param.stars) and is_type_tested(param.name, tests):
            # No value of its own type would reach such a guard.
            return values._replace(strategy=f"{values.strategy} | {self._strategies.anything()}")
        return values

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
