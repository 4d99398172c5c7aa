"""Walk one definition in order, keeping a `Value` for each variable."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from liftls.analysis import names
from liftls.analysis.constants import UNKNOWN, evaluate, truth
from liftls.analysis.flow import Flow, bound_names
from liftls.analysis.library import covering, sanitisers, sinks, sources, words
from liftls.analysis.sql.text import looks_like_sql
from liftls.analysis.taint.guards import validated
from liftls.analysis.taint.sinks import interpreted, is_on_database
from liftls.analysis.taint.values import (
    CLEAN,
    SHELL,
    SQL,
    SQL_IF_QUOTED,
    Arrival,
    Origin,
    Passage,
    Step,
    Summary,
    Taint,
    Value,
    either,
    literal,
    mixed,
    sequence,
    spliced,
)
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.facts import Key

# Variables by name; `a.b` has an entry once it is assigned or validated.
Variables = dict[str, Value]

_CONVERSION = re.compile(r"%(?:\(\w*\))?[-#0 +]*\d*(?:\.\d+)?([a-zA-Z%])")
_NUMERIC = "dioxXeEfFgG"


class Tracked(NamedTuple):
    arrivals: tuple[Arrival, ...]
    result: Value

    def summary(self) -> Summary:
        taints = sorted(
            self.result.taints, key=lambda t: (t.name, t.spliced, t.opaque, sorted(t.harmless_in))
        )
        passages = frozenset(
            Passage(one.taint.name, one.code, one.is_certain)
            for one in self.arrivals
            if one.taint.origin is Origin.PARAMETER and not one.taint.spliced and not one.taint.opaque
        )
        return Summary(Value(tuple(replace(taint, steps=()) for taint in taints), self.result.text), passages)


class Tracker(Flow[Variables]):
    def __init__(self, view: View, summary_of: Callable[[Key], Summary]) -> None:
        super().__init__(view)
        self._summary_of = summary_of
        self._arrivals: dict[tuple[code.Call, str, Taint], Arrival] = {}
        self._results: list[Value] = []

    def run(self) -> Tracked:
        start = {one.name: CLEAN if self._is_closed(one) else _parameter(one) for one in self.view.params}
        self.block(self.view.scope.body, start)
        return Tracked(tuple(self._arrivals.values()), mixed(self._results))

    def _is_closed(self, param: code.Param) -> bool:
        """Whether a parameter is declared to be one of a fixed set of values."""
        annotation = param.annotation
        ref = (
            self.view.resolve(annotation.value if isinstance(annotation, code.Index) else annotation)
            if annotation
            else None
        )
        classes = names.lineage(self.view.db, ref) if ref else ()
        return any(one.name.startswith("enum.") or one.name.endswith(".Literal") for one in classes)

    def join(self, a: Variables, b: Variables) -> Variables:
        joined = {name: either(value, b[name]) if name in b else value for name, value in a.items()}
        # An attribute that only one side knows falls back to its holder's taint, unless that loses some.
        return {n: v for n, v in (b | joined).items() if "." not in n or v.taints or (n in a and n in b)}

    def step(self, node: code.Node, state: Variables) -> Variables:
        state = dict(state)
        match node:
            case code.Expr():
                self._value(node, state)
            case code.Assign(value=code.Expr() as source):
                value = self._value(source, state)
                for target in node.targets:
                    self._assign(target, value, state)
            case code.AugAssign():
                before, value = self._value(node.target, state), self._value(node.value, state)
                self._assign(node.target, self._operation(node, before, value, state), state)
            case code.WithItem():
                value = self._value(node.value, state)
                if node.target:
                    self._assign(node.target, value, state)
            case code.Return(value=code.Expr() as result):
                self._results.append(self._value(result, state))
            case code.Evaluate() | code.Raise():
                for part in code.children(node):
                    self._value(part, state)
        return state

    def enter(self, node: code.For | code.Case | code.Handler, state: Variables) -> Variables:
        state = dict(state)
        if isinstance(node, code.For):
            self._iterate(node, state)
        elif isinstance(node, code.Case):
            match = self.view.scope.parents[node]
            assert isinstance(match, code.Match)
            state.update(dict.fromkeys(bound_names(node.pattern), self._value(match.subject, state).flat()))
            is_literal = all(
                p.kind in ("value", "or") for p in code.walk(node.pattern) if isinstance(p, code.Pattern)
            )
            if is_literal and (name := code.dotted(match.subject)):
                state[name] = CLEAN
        elif node.name:
            state[node.name] = CLEAN
        return state

    def assume(self, test: code.Expr, holds: bool, state: Variables) -> Variables | None:
        if truth(test, lambda node: state.get(code.dotted(node) or "", CLEAN).constant) == (not holds):
            return None
        name = code.dotted(validated(self.view, test, holds, lambda node: self._value(node, dict(state))))
        return {**state, name: CLEAN} if name else state

    def _iterate(self, loop: code.For | code.Loop, state: Variables) -> None:
        source = self._value(loop.iter, state)
        self._assign(loop.target, source.flat(), state)
        if (
            isinstance(loop.iter, code.Call)
            and loop.iter.name == "enumerate"
            and isinstance(loop.target, code.Display)
        ):
            self._assign(loop.target.items[0], CLEAN, state)

    def _assign(self, target: code.Expr, value: Value, state: Variables) -> None:
        if isinstance(target, code.Display):
            items = value.items if value.items and len(value.items) == len(target.items) else None
            for index, part in enumerate(target.items):
                self._assign(part, items[index] if items else value.flat(), state)
        elif isinstance(target, code.Starred):
            self._assign(target.value, value.flat(), state)
        elif name := code.dotted(target):
            for stale in [other for other in state if other.startswith(f"{name}.")]:
                del state[stale]
            state[name] = value
        elif isinstance(target, code.Index) and (name := code.dotted(target.value)):
            holder, key = self._value(target.value, state), evaluate(target.index)
            if holder.entries is not None and isinstance(key, str):
                state[name] = _mapping({**holder.entries, key: value})
            else:
                state[name] = mixed((holder, value, self._value(target.index, state)))

    def _value(self, node: code.Node, state: Variables) -> Value:
        match node:
            case code.Const():
                return literal(node.value)
            case code.Str():
                return self._string(node, state)
            case code.Name() | code.Attr():
                return self._variable(node, state)
            case code.Call():
                return self._call(node, state)
            case code.BinOp():
                return self._operation(
                    node, self._value(node.left, state), self._value(node.right, state), state
                )
            case code.Index():
                return self._element(self._value(node.value, state), node.index, state)
            case code.IfExp():
                paths = zip((node.body, node.orelse), self.branches(node.test, state), strict=True)
                values = [self._value(part, dict(path)) for part, path in paths if path is not None]
                return either(values[0], values[-1]) if values else CLEAN
            case code.BoolOp():
                left, right = self._value(node.left, state), self._value(node.right, state)
                return right.flat() if node.op == "and" else either(left, right)
            case code.Display():
                values = [self._value(item, state) for item in node.items]
                known = next(
                    (i for i, item in enumerate(node.items) if isinstance(item, code.Starred)), len(values)
                )
                whole = sequence(values)
                return replace(whole, items=(whole.items or ())[:known])
            case code.Dict():
                pairs = [
                    (p.key and self._value(p.key, state), self._value(p.value, state)) for p in node.pairs
                ]
                if all(key and isinstance(key.constant, str) for key, _ in pairs):
                    return _mapping({key.constant: value for key, value in pairs if key})
                return mixed(part for pair in pairs for part in pair if part)
            case code.Comprehension():
                return self._comprehension(node, dict(state))
            case code.Walrus():
                value = self._value(node.value, state)
                self._assign(node.target, value, state)
                return value
            case code.Lambda():
                self._value(node.body, state | dict.fromkeys((param.name for param in node.params), CLEAN))
                return CLEAN
            case code.Await():
                return self._value(node.value, state)
        inner = mixed([self._value(part, state) for part in code.children(node)])
        if isinstance(node, code.Yield):
            self._results.append(inner)
        return inner if isinstance(node, code.Starred) else CLEAN

    def _variable(self, node: code.Name | code.Attr, state: Variables) -> Value:
        if (name := code.dotted(node)) and name in state:
            return state[name]
        if source := self._source(node):
            return source
        if (constant := self.view.constant(node)) is not UNKNOWN:
            return literal(constant)
        if isinstance(node, code.Name):
            return self._captured(node)
        holder = self._value(node.value, state)
        if code.dotted(node.value) == "request" and holder.taints and node.name in words("request-data"):
            return self._untrusted(node, Origin.REMOTE)
        return CLEAN if node.name.startswith("__") else Value(holder.taints)

    def _captured(self, node: code.Name) -> Value:
        """A parameter of an enclosing function is as untrusted inside a closure."""
        binder = names.binder_of(self.view.db, self.view.definition, node.id)
        if binder and binder is not self.view.definition:
            (first, _), *rebound = binder.scope.bindings[node.id]
            if isinstance(first, code.Param) and not rebound and first is not names.receiver_of(binder):
                return _parameter(first)
        return CLEAN

    def _source(self, node: code.Expr) -> Value | None:
        source = covering(self.view.library_name(node), sources())
        return self._untrusted(node, Origin.REMOTE if source.remote else Origin.LOCAL) if source else None

    def _untrusted(self, node: code.Expr, origin: Origin) -> Value:
        what = "holds data from the client" if origin is Origin.REMOTE else "holds input from the user"
        return Value((Taint(origin, self.view.text(node), steps=(Step(node, "{} " + what),)),))

    def _string(self, node: code.Str, state: Variables) -> Value:
        if node.value is not None:
            return literal(node.value)
        parts = []
        for part in (part for token in node.tokens for part in token.parts):
            if isinstance(part, str):
                parts.append(literal(part))
            else:
                value = self._value(part.value, state)
                is_number = part.spec and isinstance(part.spec[-1], str) and part.spec[-1][-1:] in _NUMERIC
                parts.append(CLEAN if is_number else value)
        if node.is_template:  # A t-string keeps its values apart from its text.
            return CLEAN
        return parts[0].flat() if len(parts) == 1 else spliced(parts, node)

    def _operation(
        self, node: code.BinOp | code.AugAssign, left: Value, right: Value, state: Variables
    ) -> Value:
        if node.op == "+" and (left.items is not None or right.items is not None):
            # Only a display is sure to have all its items listed.
            whole = left.items is not None and isinstance(getattr(node, "left", None), code.Display)
            items = (*(left.items or ()), *((right.items or ()) if whole else ()))
            return replace(mixed((left, right)), items=items)
        if isinstance(node, code.BinOp) and not (left.taints or right.taints):
            constant = evaluate(node, lambda name: state.get(code.dotted(name) or "", CLEAN).constant)
            if constant is not UNKNOWN:
                return literal(constant)
        if node.op == "+":
            is_sum = any(isinstance(side.constant, int | float) for side in (left, right))
            return CLEAN if is_sum else spliced((left, right), node)
        if node.op == "%":
            return spliced((left, *_formatted(left.text, right)), node, has_template=True)
        if node.op == "*":  # The count of a repetition does not show in the result.
            return next((side.flat() for side in (left, right) if side.text or side.items), CLEAN)
        return Value(mixed((left, right)).taints) if node.op in ("/", "|") else CLEAN

    def _element(self, holder: Value, index: code.Expr, state: Variables) -> Value:
        key = self._value(index, state).constant
        if holder.items and isinstance(key, int) and 0 <= key < len(holder.items):
            return holder.items[key]
        if holder.entries and isinstance(key, str) and key in holder.entries:
            return holder.entries[key]
        return holder.flat()

    def _comprehension(self, node: code.Comprehension, state: Variables) -> Value:
        for loop in node.loops:
            self._iterate(loop, state)
            for test in loop.tests:
                passed = self.branches(test, state)[0]
                if passed is None:
                    return CLEAN
                state = dict(passed)
        return replace(mixed([self._value(part, state) for part in (node.key, node.value) if part]), items=())

    def _call(self, call: code.Call, state: Variables) -> Value:
        view, func = self.view, call.func
        source = (
            self._source(func) if code.dotted(func) and code.dotted(code.root_of(func)) not in state else None
        )
        holder = self._value(func.value, state) if isinstance(func, code.Attr) and not source else CLEAN
        values: dict[code.Node, Value] = {arg.value: self._value(arg.value, state) for arg in call.args}
        if source:
            return CLEAN if code.dotted(call.argument(None, "type")) in ("int", "float") else source
        if callee := view.callee(call):
            return self._own_call(call, callee, values)
        if sink := view.model(call, sinks()):
            if (value := interpreted(sink, call, values)) is not None:
                is_certain = not sink.ambiguous or is_on_database(view, call)
                self._arrive(call, sink.code, value, is_certain, None)
            return CLEAN
        if sanitiser := view.model(call, sanitisers()):
            return mixed((holder, *values.values())).cleaned(sanitiser.codes) if sanitiser.codes else CLEAN
        if view.called(call) in ("builtins.locals", "builtins.vars") and not call.args:
            return _mapping(dict(state.items()))
        if view.called(call) in words("text-functions") | words("sql-text"):
            return mixed(values.values())
        if view.called(call) in ("builtins.map", "builtins.filter") and len(call.args) == 2:
            sanitiser = sanitisers().get(view.library_name(call.args[0].value))
            items = values[call.args[1].value].flat()
            return items if not sanitiser else items.cleaned(sanitiser.codes) if sanitiser.codes else CLEAN
        if isinstance(func, code.Attr):
            return self._method(call, func, holder, list(values.values()), state)
        return mixed(values.values()).opaque()

    def _method(
        self, call: code.Call, func: code.Attr, holder: Value, given: list[Value], state: Variables
    ) -> Value:
        name = func.name
        if name in ("format", "format_map", "substitute", "safe_substitute"):
            return spliced((holder, *(_named_in(holder.text, one) for one in given)), call, has_template=True)
        if name == "join" and len(given) == 1:
            return spliced((given[0], holder), call)
        if name == "replace" and len(given) >= 2:
            if given[0].constant in ("'", '"') and given[1].constant == given[0].text * 2:
                return holder.cleaned((SQL_IF_QUOTED,))
            if given[0].constant == "'" and given[1].constant in ("'\\''", "'\"'\"'"):
                return holder.cleaned((SHELL,))
            return spliced((holder, given[1]), call) if given[1].taints else holder.flat()
        if name in words("text-methods"):
            return holder if name == "copy" else holder.flat()
        if name in ("get", "pop") and call.args:  # The key picks an element, and is no part of it.
            return mixed((self._element(holder, call.args[0].value, state), *given[1:]))
        if name in words("mutators") and (variable := code.dotted(func.value)):
            grown = mixed((holder, *given))
            keeps_start = name in ("append", "extend") and holder.items is not None
            added = given[0].items or () if name == "extend" and given else given
            state[variable] = (
                replace(grown, items=(*(holder.items or ()), *added)[:16]) if keeps_start else grown
            )
            return CLEAN
        return mixed((holder, *given)).opaque()

    def _own_call(self, call: code.Call, callee: Key, values: Mapping[code.Node, Value]) -> Value:
        summary = self._summary_of(callee)
        given = {name: values[node] for name, node in self.view.arguments(call, callee).items()}
        for parameter, rule, is_certain in sorted(summary.passages):
            if parameter in given:
                self._arrive(call, rule, given[parameter], is_certain, (callee, parameter))
        if callee.name.endswith(".__init__"):
            return mixed(values.values()).opaque()
        results = [Value((), summary.result.text)]
        for inner in summary.result.taints:
            if inner.origin is not Origin.PARAMETER:
                step = Step(call, f"{{}} returns `{inner.name.replace('{', '{{').replace('}', '}}')}`")
                results.append(Value((inner.after(step),)))
                continue
            value = given.get(inner.name, CLEAN).flat()
            value = value.cleaned(inner.harmless_in) if inner.harmless_in else value
            results.append(
                spliced((value,), call) if inner.spliced else value.opaque() if inner.opaque else value
            )
        return mixed(results)

    def _arrive(
        self, call: code.Call, rule: str, value: Value, is_certain: bool, via: tuple[Key, str] | None
    ) -> None:
        is_certain = is_certain or looks_like_sql(value.text)
        ending = "{} hands it on" if via else "{} runs it as SQL" if rule == SQL else "{} runs it in a shell"
        for taint in value.taints:
            if rule not in taint.harmless_in:
                arrival = Arrival(call, rule, taint, (*taint.steps, Step(call, ending)), is_certain, via)
                if is_certain or (call, rule, taint) not in self._arrivals:
                    self._arrivals[call, rule, taint] = arrival


def _parameter(param: code.Param) -> Value:
    return Value((Taint(Origin.PARAMETER, param.name, steps=(Step(param, "{} is a parameter"),)),))


def _mapping(entries: Mapping[object, Value]) -> Value:
    return replace(mixed(entries.values()), entries={key: value.flat() for key, value in entries.items()})


def _formatted(template: str, given: Value) -> list[Value]:
    """The values that `template % given` shows as text; `%d` and the like accept only numbers."""
    conversions = [one for one in _CONVERSION.findall(template) if one != "%"]
    if conversions and all(one in _NUMERIC for one in conversions):
        return []
    if given.items and len(given.items) == len(conversions):
        return [item for item, one in zip(given.items, conversions, strict=True) if one not in _NUMERIC]
    return [_named_in(template, given)]


def _named_in(template: str, given: Value) -> Value:
    """Of a mapping, the entries that a template mentions; of anything else, the whole."""
    used = set(re.findall(r"\w+", template))
    entries = [value for key, value in (given.entries or {}).items() if key in used]
    return mixed(entries) if entries else given.flat()
