"""Walk one definition in order, keeping a `Value` for each variable. Calls are left to `tracker`."""

from __future__ import annotations

from liftls.analyses.taint import containers, markup, patterns, splicing
from liftls.analyses.taint.guards import Assurance
from liftls.analyses.taint.splicing import Part, spliced
from liftls.analyses.taint.values import (
    CLEAN,
    DICT,
    EVERYWHERE,
    LIST,
    MAX_ITEMS,
    TUPLE,
    XSS,
    Origin,
    Taint,
    Value,
    either,
    literal,
    mixed,
    sequence,  # fmt: skip
)
from liftls.flow.dataflow import Flow, bound_names
from liftls.plain import replace
from liftls.semantic.constants import UNKNOWN, arithmetic, compare
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

# Variables by name. `?name` follows what was passed for a parameter, whatever the name is rebound
# to. The marks of `!source` are what guards have shown about a source that no variable holds.
Variables = dict[str, Value]

_PATH = Ref("pathlib.Path()")
_MOST_PASSES = 40
# A loop is walked until nothing changes, unless that takes this many steps for each node.
_STEPS_PER_NODE = 30


class Walker(Flow[Variables]):
    def __init__(self, ctx: FunctionContext) -> None:
        super().__init__(ctx)
        # The latest value of each expression, and all that each variable or attribute was ever given.
        self.seen: dict[nodes.Node, Value] = {}
        self.stores: dict[str, Value] = {}
        self.yields: list[Value] = []
        self.unsettled: nodes.Node | None = None
        self._budget = _STEPS_PER_NODE * len(ctx.scope.nodes)

    def call(self, node: nodes.Call, state: Variables) -> Value:
        raise NotImplementedError

    def outer(self, node: nodes.Name) -> Value:
        """The value of a name that is no local variable."""
        raise NotImplementedError

    def attribute(self, node: nodes.Attribute, holder: Value, state: Variables) -> Value:
        raise NotImplementedError

    def indexed(self, node: nodes.Subscript, holder: Value, state: Variables) -> Value | None:
        """What the holder's own `__getitem__` gives, if it has one."""
        raise NotImplementedError

    def stored(self, target: nodes.Attribute | nodes.Subscript, holder: Value, value: Value) -> None:
        """Called for each assignment to an attribute or an element."""

    def returned(self, node: nodes.Return, value: Value, state: Variables) -> None:
        """Called for each `return`."""

    def learn(self, test: nodes.Expr, holds: bool, state: Variables) -> Variables:
        raise NotImplementedError

    def passes(self, depth: int) -> int:
        return _MOST_PASSES if self._budget > 0 else 1

    def gave_up(self, loop: nodes.While | nodes.For, state: Variables) -> None:
        if any(taint.origin is Origin.REMOTE for one in state.values() for taint in one.everything()):
            self.unsettled = self.unsettled or loop

    def join(self, a: Variables, b: Variables) -> Variables:
        joined = {name: value for name, value in (b | a).items() if name[0] != "!"}
        for name, value in a.items():
            if (other := b.get(name, value)) is not value and name[0] != "!":
                joined[name] = either(value, other)
            elif name[0] == "!" and name in b:
                joined[name] = Value(marks=value.marks & other.marks)
        return joined

    def step(self, node: nodes.Node, state: Variables) -> Variables:
        state = dict(state)
        self._budget -= 1
        match node:
            case nodes.Assign(value=nodes.Expr() as source):
                value = self.value(source, state)
                for target in node.targets:
                    self.assign(target, value, state)
            case nodes.AugAssign():
                before, value = self.value(node.target, state), self.value(node.value, state)
                self.assign(
                    node.target,
                    self._operation(node, Part(before, node.target), Part(value, node.value)),
                    state,
                )
            case nodes.WithItem():
                value = self.value(node.value, state)
                if node.target:
                    self.assign(node.target, value, state)
            case nodes.Return():
                self.returned(node, self.value(node.value, state) if node.value else literal(None), state)
            case nodes.Delete(target=nodes.Subscript() as target):
                holder, key = self.value(target.value, state), self.value(target.index, state)
                self.mutate(target.value, containers.without(holder, containers.key_of(key)), state)
            case nodes.Expr():
                self.value(node, state)
            case nodes.ExprStmt() | nodes.Raise():
                for part in nodes.children(node):
                    self.value(part, state)
        return state

    def enter(
        self, node: nodes.For | nodes.MatchCase | nodes.ExceptHandler, state: Variables
    ) -> Variables | None:
        state = dict(state)
        if isinstance(node, nodes.For):
            self._iterate(node, state)
        elif isinstance(node, nodes.MatchCase):
            subject = self._subject(node)
            if self._matches(node.pattern, subject, state) is False:
                return None
            self._capture(node.pattern, subject, state)
            if all(
                one.kind in ("value", "or")
                for one in nodes.walk(node.pattern)
                if isinstance(one, nodes.Pattern)
            ):
                return vouched(state, Assurance(subject, frozenset([EVERYWHERE])))
        elif node.name:
            state[node.name] = CLEAN
        return state

    def always_matches(self, case: nodes.MatchCase, state: Variables) -> bool:
        return self._matches(case.pattern, self._subject(case), dict(state)) is True

    def _subject(self, case: nodes.MatchCase) -> Value:
        match = self.ctx.scope.parents[case]
        assert isinstance(match, nodes.Match)
        return self.seen[match.subject]

    def _matches(self, pattern: nodes.Pattern, subject: Value, state: Variables) -> bool | None:
        if pattern.kind == "value" and pattern.value:
            found = compare(subject.constant, "==", self.value(pattern.value, state).constant)
            return None if found is UNKNOWN else bool(found)
        if pattern.kind not in ("or", "capture"):
            return None
        options = [self._matches(one, subject, state) for one in pattern.parts] or [True]
        return True if True in options else None if None in options else False

    def _capture(self, pattern: nodes.Pattern, value: Value, state: Variables) -> None:
        is_plain = pattern.kind == "sequence" and all(one.kind != "star" for one in pattern.parts)
        if is_plain:
            for index, part in enumerate(pattern.parts):
                self._capture(part, value.at(index), state)
        else:
            state.update(
                dict.fromkeys(bound_names(pattern), value if pattern.kind == "capture" else value.flat())
            )

    def assume(self, test: nodes.Expr, holds: bool, state: Variables) -> Variables | None:
        constant = self.seen[test].constant
        if constant is not UNKNOWN:
            return state if bool(constant) == holds else None
        return self.learn(test, holds, state)

    def _iterate(self, loop: nodes.For | nodes.Loop, state: Variables) -> None:
        source = self.seen[loop.iter] if isinstance(loop, nodes.For) else self.value(loop.iter, state)
        element, call = source.any_element(with_entries=False), loop.iter
        if isinstance(call, nodes.Call):
            given = [
                self.seen[one.value].any_element(with_entries=False) for one in call.args if not one.keyword
            ]
            if nodes.dotted(call.func) in ("enumerate", "zip"):
                element = sequence([CLEAN, *given[:1]] if call.name == "enumerate" else given, TUPLE)
            elif call.name == "items" and isinstance(call.func, nodes.Attribute):
                holder = self.seen[call.func.value]
                element = sequence([holder.any_element(with_entries=False), holder.any_element()], TUPLE)
        self.assign(loop.target, element, state)

    def assign(self, target: nodes.Expr, value: Value, state: Variables) -> None:
        match target:
            case nodes.Name():
                state[target.id] = value
                self._note(target.id, value)
            case nodes.Display():
                star = next((n for n, one in enumerate(target.items) if isinstance(one, nodes.Starred)), None)
                for index, part in enumerate(target.items):
                    key = (
                        index
                        if star is None or index < star
                        else index - len(target.items)
                        if index > star
                        else UNKNOWN
                    )
                    self.assign(part, value.at(key), state)
            case nodes.Starred():
                self.assign(target.value, containers.elements(value), state)
            case nodes.Attribute() | nodes.Subscript():
                holder = self.value(target.value, state)
                key = (
                    self.value(target.index, state)
                    if isinstance(target, nodes.Subscript)
                    else literal(f".{target.name}")
                )
                self.stored(target, holder, sequence([key, value]))
                changed = holder.with_entry(containers.key_of(key), value)
                self.mutate(target.value, changed.grown(key) if key.taints else changed, state)
                if name := nodes.dotted(target):
                    self._note(name, value)

    def mutate(self, node: nodes.Expr, value: Value, state: Variables) -> None:
        """Change the object that an expression has just given, under all of its names."""
        old = self.seen.get(node)
        if isinstance(node, nodes.Name):
            for name in [name for name, one in state.items() if one is old and old is not CLEAN] or [node.id]:
                state[name] = value
            self._note(node.id, value)
        elif isinstance(node, nodes.Attribute | nodes.Subscript) and node.value in self.seen:
            key = (
                containers.key_of(self.seen[node.index])
                if isinstance(node, nodes.Subscript)
                else f".{node.name}"
            )
            self.mutate(node.value, self.seen[node.value].with_entry(key, value), state)
            if path := nodes.dotted(node):
                self._note(path, value)

    def _note(self, name: str, value: Value) -> None:
        self.stores[name] = either(self.stores.get(name, value), value)

    def value(self, node: nodes.Node, state: Variables) -> Value:
        value = self._value(node, state)
        if (
            len(value.taints) == 1
            and value.taints[0].exact
            and (known := state.get(f"!{value.taints[0].source}"))
        ):
            value = value.cleaned(known.marks)
        self.seen[node] = value
        return value

    def _value(self, node: nodes.Node, state: Variables) -> Value:
        match node:
            case nodes.Name():
                return state[node.id] if node.id in state else self.outer(node)
            case nodes.Attribute():
                return self.attribute(node, self.value(node.value, state), state)
            case nodes.Call():
                return self.call(node, state)
            case nodes.Constant():
                return literal(node.value)
            case nodes.Str():
                return self._string(node, state)
            case nodes.BinOp():
                left = Part(self.value(node.left, state), node.left)
                return self._operation(node, left, Part(self.value(node.right, state), node.right))
            case nodes.Subscript():
                return self._element(node, state)
            case nodes.Compare():
                return self._comparison(node, state)
            case nodes.IfExp():
                paths = zip((node.body, node.orelse), self.branches(node.test, state), strict=True)
                values = [self.value(part, dict(path)) for part, path in paths if path is not None]
                return either(values[0], values[-1]) if values else CLEAN
            case nodes.BoolOp():
                return self._choice(node, state)
            case nodes.UnaryOp():
                constant = self.value(node.operand, state).constant
                if node.op == "not" and constant is not UNKNOWN:
                    return literal(not constant)
                return literal(-constant) if node.op == "-" and isinstance(constant, int | float) else CLEAN
            case nodes.Display() | nodes.Dict():
                return self._display(node, state)
            case nodes.Comprehension():
                return self._comprehension(node, dict(state))
            case nodes.NamedExpr():
                self.assign(node.target, value := self.value(node.value, state), state)
                return value
            case nodes.Lambda():
                self.value(node.body, state | dict.fromkeys((param.name for param in node.params), CLEAN))
                return CLEAN
            case nodes.Await() | nodes.Starred():
                return self.value(node.value, state)
        inner = mixed([self.value(part, state) for part in nodes.children(node)])
        if isinstance(node, nodes.Yield):
            self.yields.append(inner)
        return CLEAN

    def _string(self, node: nodes.Str, state: Variables) -> Value:
        if node.value is not None:
            return literal(node.value)
        parts = []
        for part in (part for token in node.tokens for part in token.parts):
            if isinstance(part, str):
                parts.append(Part(literal(part)))
            else:
                value = self.value(part.value, state)
                is_number = (
                    part.spec and isinstance(part.spec[-1], str) and part.spec[-1][-1:] in splicing.NUMERIC
                )
                parts.append(Part(CLEAN if is_number else value, part.value))
        if node.is_template:  # A t-string keeps its values apart from its text.
            return CLEAN
        return parts[0].value.flat().cleaned(["text"]) if len(parts) == 1 else spliced(parts, node)

    def _operation(self, node: nodes.BinOp | nodes.AugAssign, left: Part, right: Part) -> Value:
        a, b = left.value, right.value
        if (constant := arithmetic(a.constant, node.op, b.constant)) is not UNKNOWN:
            return literal(constant)
        if node.op in ("+", "%") and (markup.is_markup(a) or markup.is_markup(b)):
            return replace(mixed((a, b)).cleaned([XSS]), kind=a.kind if markup.is_markup(a) else b.kind)
        if node.op == "+" and (a.kind in (LIST, TUPLE) or b.kind in (LIST, TUPLE)):
            return containers.concatenated(a, b)
        if node.op == "+":
            is_sum = any(isinstance(side.constant, int | float) for side in (a, b))
            return CLEAN if is_sum else spliced((left, right), node)
        if node.op == "%":
            return spliced(list(splicing.percent(left, right)), node)
        if node.op == "*":  # The count of a repetition does not show in the result.
            return next((side.flat() for side in (a, b) if side.text or side.items), CLEAN)
        if node.op == "/" and not any(isinstance(side.constant, int | float) for side in (a, b)):
            joined = spliced((left, Part(literal("/")), right), node, is_path=True)
            # A parameter may as well be a number, so only a client's data counts as spliced.
            kept = joined.changing(
                lambda one: one if one.origin is Origin.REMOTE else replace(one, spliced=False)
            )
            return replace(kept, kind=a.kind if a.kind and a.kind.path is None else _PATH)
        return containers.merged(a, b) if node.op == "|" and DICT in (a.kind, b.kind) else CLEAN

    def _element(self, node: nodes.Subscript, state: Variables) -> Value:
        holder = self.value(node.value, state)
        if isinstance(node.index, nodes.Slice):
            ends = (node.index.lower, node.index.upper, node.index.step)
            known = [self.value(one, state).constant if one else None for one in ends]
            self.seen[node.index] = CLEAN
            is_plain = all(one is None or isinstance(one, int) for one in known) and known[2] != 0
            return containers.sliced(holder, slice(*known) if is_plain else None)
        key = containers.key_of(self.value(node.index, state))
        if isinstance(holder.constant, str) and isinstance(key, int):
            return (
                literal(holder.constant[key])
                if -len(holder.constant) <= key < len(holder.constant)
                else CLEAN
            )
        found = self.indexed(node, holder, state) or holder.at(key)
        if (separator := _split_off_by(node.value, key)) is not None:
            found = found.cleaned(patterns.without(frozenset(separator)))
        # A client of a database gives its collections by name.
        return replace(found, kind=holder.kind) if holder.kind and "mongo" in holder.kind.name else found

    def _comparison(self, node: nodes.Compare, state: Variables) -> Value:
        known = [containers.key_of(self.value(one, state)) for one in node.operands]
        results = [compare(a, op, b) for a, op, b in zip(known, node.ops, known[1:], strict=False)]
        return literal(False) if False in results else CLEAN if UNKNOWN in results else literal(True)

    def _choice(self, node: nodes.BoolOp, state: Variables) -> Value:
        """A chain of one operator is walked once, and not once for each link."""
        chain = [node]
        while isinstance(first := chain[-1].left, nodes.BoolOp) and first.op == node.op:
            chain.append(first)
        left, onward = self._operand(first, node.op, state)
        for link in reversed(chain):
            if onward is not None:
                if link is node:
                    right = self.value(link.right, dict(onward))
                else:
                    right, onward = self._operand(link.right, node.op, onward)
                # What `and` gives of its left side is empty or false.
                kept = CLEAN if node.op == "and" else left
                left = either(kept, right) if left.constant is UNKNOWN else right
            self.seen[link] = left
        return left

    def _operand(self, node: nodes.Expr, op: str, state: Variables) -> tuple[Value, Variables | None]:
        """Its value, and the state in which the next operand is evaluated."""
        onward = self.branches(node, state)[op == "or"]
        is_compound = isinstance(node, nodes.BoolOp | nodes.UnaryOp)
        return self.value(node, dict(state)) if is_compound else self.seen[node], onward

    def _display(self, node: nodes.Display | nodes.Dict, state: Variables) -> Value:
        if isinstance(node, nodes.Dict):
            found, surplus = Value(kind=DICT), None
            for pair in node.pairs:
                key, value = pair.key and self.value(pair.key, state), self.value(pair.value, state)
                if key and len(found.entries) >= MAX_ITEMS and containers.key_of(key) not in found.entries:
                    # Each would be merged into every entry, so merge them with each other first.
                    surplus = either(surplus or value, value)
                    found = found.grown(key) if key.taints else found
                    continue
                found = (
                    found.with_entry(containers.key_of(key), value)
                    if key
                    else containers.merged(found, value)
                )
                found = found.grown(key) if key and key.taints else found
            return found.with_entry(UNKNOWN, surplus) if surplus else found
        values = [self.value(item, state) for item in node.items]
        found = sequence([], TUPLE if node.kind == "tuple" else LIST)
        if not any(isinstance(item, nodes.Starred) for item in node.items):
            return sequence(values, found.kind or LIST)
        for item, value in zip(node.items, values, strict=True):
            found = containers.concatenated(
                found, value if isinstance(item, nodes.Starred) else sequence([value])
            )
        return found

    def _comprehension(self, node: nodes.Comprehension, state: Variables) -> Value:
        for loop in node.loops:
            self._iterate(loop, state)
            if _quotes_each(node) and (source := self.seen[loop.iter]).is_whole:
                # The order of a command's words decides how often each is read.
                quoted = []
                for item in source.items:
                    self.assign(loop.target, item, state)
                    quoted.append(self.value(node.value, state))
                return sequence(quoted)
            for test in loop.tests:
                passed = self.branches(test, state)[0]
                if passed is None:
                    return CLEAN
                state = dict(passed)
        found = mixed([self.value(part, state) for part in (node.key, node.value) if part])
        return replace(found, kind=DICT if node.key else LIST)


def _quotes_each(node: nodes.Comprehension) -> bool:
    is_plain = len(node.loops) == 1 and not node.loops[0].tests and node.kind in ("list", "generator")
    return is_plain and isinstance(node.value, nodes.Call) and node.value.name == "quote"


def _split_off_by(pieces: nodes.Expr, index: object) -> str | None:
    """The character that the last piece of `text.split(character)` cannot hold."""
    if not isinstance(pieces, nodes.Call) or not isinstance(separator := pieces.argument(0), nodes.Str):
        return None
    is_last = (pieces.name == "rsplit" and index in (1, -1)) or (
        pieces.name == "split" and index == -1 and len(pieces.args) == 1
    )
    return separator.value if is_last and len(separator.value or "") == 1 else None


def vouched(state: Variables, assurance: Assurance) -> Variables:
    """The state in which a guard has held."""
    value, facts, is_wide = assurance
    taints = [one for one in value.everything() if is_wide or (one.exact and len(value.taints) == 1)]
    if not is_wide and (value.items or value.entries):
        taints = []
    sources = {(one.origin, one.source) for one in taints}
    if not sources and not any(value.everything()):
        return state

    def changed(taint: Taint) -> Taint:
        return (
            taint.assured(facts)
            if (is_wide or taint.exact) and (taint.origin, taint.source) in sources
            else taint
        )

    def renewed(one: Value) -> Value:
        if one is value:
            return one.cleaned(facts)
        if any(part is value for part in one.entries.values()):
            one = replace(one, entries={key: renewed(part) for key, part in one.entries.items()})
        return one.changing(changed) if sources else one

    # Names for one object stay names for one object.
    news: dict[int, Value] = {}
    after = {name: news.get(id(one)) or news.setdefault(id(one), renewed(one)) for name, one in state.items()}
    for _, source in sources:
        after[f"!{source}"] = Value(marks=state.get(f"!{source}", CLEAN).marks | facts)
    return after
