"""Write a draft's contract as Hypothesis tests."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.analyses.effects import effects
from liftls.analyses.specs.conditions import condition
from liftls.analyses.specs.extraction import assertion_of
from liftls.data.clauses import UNDOCUMENTED, Clauses, Topic, clause_of
from liftls.errors import Unfit
from liftls.semantic import symbols
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.semantic.context import FunctionContext
from liftls.session.codegen.strategies import Bounds, Strategies, bounds_of
from liftls.session.drafts.drafting import GENERATED_ENTRY
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.syntax.lowering.contracts import parse_expression
from liftls.types import declared, terms
from liftls.verify.annotations import expanded_type

# The effects with which random arguments could do harm.
_OUTWARD = ("files", "network", "process", "database", "resource")
_RESULT_TYPES = {"float": "(int, float)"} | {
    name: name for name in ("int", "bool", "str", "bytes", "list", "tuple", "dict", "set", "frozenset")
}
_QUICK_CALLS = ("len", "min", "max", "abs", "isinstance", "int", "float", "bool", "divmod", "sum", "sorted")


class PropertySuite(NamedTuple):
    """The tests' source, the standard `modules` that it needs, and what it leaves untested."""

    body: str
    modules: list[str]
    omitted: list[str]


class _Requirement(NamedTuple):
    test: str
    # What the function raises if it does not hold, where the function checks it.
    exception: str | None


class Properties:
    """Writes the tests of `clauses` for the function in `ctx`. They import its module as `self.module`."""

    def __init__(self, ctx: FunctionContext, clauses: Clauses, module: str) -> None:
        self._ctx, self._clauses = ctx, clauses
        self._taken = {param.name for param in ctx.scope.params} | set(dir(builtins))
        self._taken |= {
            word for text in self._texts("precondition", "postcondition") for word in _bound(text)
        }
        self.st, self.hypothesis, self.pytest = map(self._fresh, ("st", "hypothesis", "pytest"))
        self.module, self._result = self._fresh(module), self._fresh("result")
        self._renamed = {param.name: param.name for param in ctx.params} | {RESULT: self._result}
        if ctx.receiver:
            is_class = symbols.has_decorator(ctx.definition, "classmethod")
            self._renamed[ctx.receiver.name] = self._owner() if is_class else self._fresh("instance")
        self._modules: set[str] = set()
        self._omitted = [f"`{text}` is in words" for text in self._texts("requires", "ensures")]
        self._unchecked: set[str] = set()
        self._strategies = Strategies(ctx, self.st, self._spelled, _may_run_long(ctx))

    def suite(self) -> PropertySuite:
        """Write the tests. Raises `Unfit` if no test could call the function."""
        ctx = self._ctx
        if ctx.definition.enclosing or ctx.key.variant or ctx.scope.is_generator:
            raise Unfit("a test cannot call a nested function, a setter, a redefinition or a generator")
        required = list(self._requirements())
        parts = [*self._skip(), self._test("keeps_its_promises", required, self._keeping(required), True)]
        if any(pre.exception for pre in required):
            parts.append(self._test("refuses_bad_arguments", required, self._refusing(required), False))
        return PropertySuite("\n\n\n".join(parts), sorted(self._modules), self._omitted)

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _texts(self, *kinds: str) -> list[str]:
        return [text for topic, text in self._clauses.items() if topic.kind in kinds]

    def _owner(self) -> str:
        return f"{self.module}.{self._ctx.definition.owner}"

    def _spelled(self, text: str) -> str:
        """Rewrite an expression from the function's scope with the names that the test uses."""
        node, new = parse_expression(text), dict(self._renamed)
        assert node
        for name in {name.id for name in nodes.free_names(node)} - new.keys():
            if self._ctx.is_taken(name):
                new[name] = f"{self.module}.{name}"
            elif not hasattr(builtins, name):
                self._modules.update(need.module for need in condition(self._ctx, name, "precondition").needs)
        return nodes.renamed(text, node, new)

    def _checked(self, text: str, role: str) -> str | None:
        """A condition as code, or None unless it is free of side effects. Drafts may be imported."""
        try:
            if "***" in text:
                raise Unfit("it holds a secret")
            return condition(self._ctx, text, role).text
        except Unfit as error:
            self._omitted.append(f"`{text}` is not tested, since {str(error).rstrip('?')}")
            return None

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
        yield from (f"{self.hypothesis}.assume({self._spelled(pre.test)})" for pre in required)
        call = f"{self._result} = {self._call()}"
        if allowed := self._declared(required):
            caught = allowed[0] if len(allowed) == 1 else f"({', '.join(allowed)})"
            yield from ("try:", f"    {call}", f"except {caught}:", f"    {self.hypothesis}.reject()")
        else:
            yield call
        match expanded_type(self._ctx.db, self._ctx.definition, self._clauses.get(Topic("returns"), "")):
            case [terms.NONE]:
                yield f"assert {self._result} is None"
            case [returned] if returned.home == "builtins" and returned.name in _RESULT_TYPES:
                yield f"assert isinstance({self._result}, {_RESULT_TYPES[returned.name]})"
        for text in self._texts("postcondition"):
            if test := self._checked(text, "postcondition"):
                is_tuple = isinstance(parse_expression(test), nodes.Display)
                yield f"assert ({self._spelled(test)})" if is_tuple else f"assert {self._spelled(test)}"

    def _refusing(self, required: Sequence[_Requirement]) -> Iterator[str]:
        """The body of the test of bad arguments: the first precondition that fails must raise, if checked."""
        last = max(n for n, pre in enumerate(required) if pre.exception)
        for n, (test, exception) in enumerate(required[: last + 1]):
            yield f"{'elif' if n else 'if'} {self._spelled(_opposite(test))}:"
            if exception:
                yield from (f"    with {self.pytest}.raises({exception}):", f"        {self._call()}")
            else:
                yield "    return"

    def _call(self) -> str:
        ctx = self._ctx
        holder = self._renamed[ctx.receiver.name] if ctx.receiver else None
        callee = f"{holder}.{ctx.function.name.id}" if holder else f"{self.module}.{ctx.key.name}"
        if symbols.has_decorator(ctx.definition, "property", "cached_property"):
            return callee
        arguments = [
            f"{param.name}={param.name}"
            if param.passing is nodes.Passing.KEYWORD_ONLY
            else param.stars + param.name
            for param in ctx.params
        ]
        call = f"{callee}({', '.join(arguments)})"
        if ctx.function.is_async:
            self._modules.add("asyncio")
            return f"asyncio.run({call})"
        return call

    def _test(self, claim: str, required: Sequence[_Requirement], body: Iterator[str], is_valid: bool) -> str:
        ctx, tests = self._ctx, [pre.test for pre in required]
        drawn = {param.name: self._strategy(param, tests, is_valid) for param in ctx.params}
        if ctx.receiver and (instance := self._renamed[ctx.receiver.name]) != self._owner():
            drawn = {instance: f"{self.st}.builds({self._owner()})", **drawn}
        lines = list(body)
        name = re.sub(r"\W+", "_", ctx.key.name).strip("_").lower()
        checks = f"list({self.hypothesis}.HealthCheck)"
        head = [
            f"@{self.hypothesis}.settings(deadline=None, suppress_health_check={checks})",
            f"@{self.hypothesis}.given(",
            *(
                f"    {parameter}={strategy},"
                for parameter, strategy in drawn.items() or [("_", f"{self.st}.none()")]
            ),
            ")",
            f"def test_{name}_{claim}({', '.join(drawn) or '_'}):",
        ]
        return "\n".join([*head, *(f"    {line}" for line in lines)])

    def _strategy(self, param: nodes.Param, tests: Sequence[str], is_valid: bool) -> str:
        annotation = self._clauses.get(Topic("type", param.name))
        value, size = bounds_of(param.name, tests)
        if param.stars == "*" and annotation:
            return self._strategies.within(
                f"tuple[{annotation}, ...]", Bounds(), size if is_valid else Bounds()
            )
        if param.stars:
            return f"{self.st}.builds({'tuple' if param.stars == '*' else 'dict'})"
        if annotation and is_valid:
            return self._strategies.within(annotation, value, size)
        if annotation:
            return self._strategies.around(annotation, value)
        if param.default and evaluate(param.default) is not UNKNOWN:
            return f"{self.st}.just({self._spelled(self._ctx.text(param.default))})"
        raise Unfit(f"`{param.name}` has no type to draw values from; fill `type_{param.name}` first")

    def _skip(self) -> Iterator[str]:
        if outward := [effect.description for effect in effects(self._ctx) if effect.kind in _OUTWARD]:
            why = (
                f"The function {outward[0]}, here with random arguments. Isolate that, then delete this line."
            )
            self._omitted.append(f"the tests are marked to be skipped, since the function {outward[0]}")
            yield f"pytestmark = {self.pytest}.mark.skip(reason={why!r})"


def _opposite(test: str) -> str:
    node = parse_expression(test)
    if isinstance(node, nodes.UnaryOp) and node.op == "not":
        return test[node.operand.start : node.operand.end]
    return f"not ({test})"


def _bound(text: str) -> set[str]:
    """The names that comprehensions and lambdas in an expression may bind."""
    node = parse_expression(text)
    free = nodes.free_names(node) if node else []
    return {
        part.id
        for part in (nodes.walk(node) if node else ())
        if isinstance(part, nodes.Name) and part not in free
    }


def _may_run_long(ctx: FunctionContext) -> bool:
    """Whether a huge integer could make it loop, recurse or allocate without end."""
    parts = [node for statement in ctx.scope.after_checks for node in nodes.walk(statement)]
    types = {
        member for param in ctx.params for member in declared.read(ctx.db, ctx.definition, param.annotation)
    }
    has_sequence = not types <= {terms.INT, terms.FLOAT, terms.BOOL} or any(
        isinstance(node, nodes.Str | nodes.Display) for node in parts
    )
    return any(
        isinstance(node, nodes.For | nodes.While | nodes.Comprehension)
        or (isinstance(node, nodes.Call) and nodes.dotted(node.func) not in _QUICK_CALLS)
        or (isinstance(node, nodes.BinOp) and (node.op in ("**", "<<") or (node.op == "*" and has_sequence)))
        for node in parts
    )
