"""Use-def chains: which bindings of a variable a use of it may see.

    limit = 10              # A
    if strict:
        limit = 1           # B
    check(limit)            # A or B

An attribute of a variable, such as `self.limit`, has chains too; what calls may assign to it is not seen.
The chains rest on syntax alone, so that the resolution of calls can use them.
"""

from __future__ import annotations

from liftls.db.queries import Database, Transient
from liftls.flow.forward import ForwardAnalysis, bound_names
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Binding, Key, ScopeKind

# The chains of a use are a set of bits: one for no value, and then one for each binding of its name.
UNBOUND = 1

Use = nodes.Name | nodes.Attribute


def reaching(ctx: FunctionContext, use: Use) -> list[Binding]:
    """Those of the scope's bindings that may give `use` its value, in their order there.

    A lambda may run later, so a variable that it captures may have any of them.
    """
    bindings = ctx.scope.bindings.get(nodes.dotted(use) or "", [])
    if not bindings or (len(bindings) == 1 and type(use) is nodes.Name and _is_plain(ctx, bindings[0], use)):
        return bindings
    bits = _chains(ctx.db, ctx.key).get(use, 0)
    return [binding for number, binding in enumerate(bindings, 1) if bits >> number & 1]


def _is_plain(ctx: FunctionContext, only: Binding, use: nodes.Name) -> bool:
    """Whether a variable's only binding is the one that a use sees, if it sees any."""
    binder = only.node
    if type(binder) is nodes.Param:
        return binder in ctx.scope.params
    return binder.end <= use.start and (only.value is not None or type(binder) is nodes.Alias)


@Transient
def _chains(db: Database, key: Key) -> dict[nodes.Node, int]:
    return Chains(FunctionContext(db, key)).solve()


class Chains(ForwardAnalysis[int]):
    """Reaching definitions. A state has the bits of all names, each name's from its own offset."""

    def __init__(self, ctx: FunctionContext) -> None:
        super().__init__(ctx)
        self._found: dict[nodes.Node, int] = {}
        self._offsets: dict[str, int] = {}
        self._masks: dict[str, int] = {}
        self._bits: dict[tuple[nodes.Node, str], int] = {}
        # The attributes of each variable, which a new value of it outdates.
        self._attributes: dict[str, list[str]] = {}
        # The bindings that give the scope's own variables a value, and the others, such as a comprehension's.
        self._own = self._inner = 0
        self._inner_names: dict[int, str] = {}
        # What the latest step had bound when it last did something that may raise.
        self._midway = 0
        # For a function's own variables, the bit with which a use raises, so that no path goes on with it.
        self._fatal: dict[str, int] = {}
        offset = 0
        for name, bindings in ctx.scope.bindings.items():
            self._offsets[name], self._masks[name] = offset, (2 << len(bindings)) - 1 << offset
            for number, (binder, _) in enumerate(bindings, offset + 1):
                self._bits[binder, name] = 1 << number
                if _gives_own_value(ctx, binder):
                    self._own |= 1 << number
                else:
                    self._inner, self._inner_names[number] = self._inner | 1 << number, name
            if "." in name:
                self._attributes.setdefault(name.partition(".")[0], []).append(name)
            elif ctx.scope.kind is ScopeKind.FUNCTION and name not in ctx.scope.outer_names:
                self._fatal[name] = UNBOUND << offset
            offset += len(bindings) + 1

    def solve(self) -> dict[nodes.Node, int]:
        """The chains of each use that is reached."""
        state = sum(UNBOUND << offset for offset in self._offsets.values())
        for param in self.ctx.scope.params:
            state = self._bind(param.name, param, state)
        self.block(self.ctx.scope.body, state)
        return self._found

    def join(self, a: int, b: int) -> int:
        return a | b

    def interrupted(self, before: int, after: int | None) -> int:
        return before | self._midway

    def implicit(self, owner: nodes.Node, state: int) -> int:
        self._midway = 0
        return self._bind(owner.name or "", None, state) if isinstance(owner, nodes.ExceptHandler) else state

    def enter(self, node: nodes.For | nodes.MatchCase | nodes.ExceptHandler, state: int) -> int:
        if isinstance(node, nodes.For):
            return self._assign(node.target, node, state)
        if isinstance(node, nodes.MatchCase):
            return self._capture(node.pattern, state)
        state = self._read(node.type, state) if node.type else state
        return self._bind(node.name, node, state) if node.name else state

    def step(self, node: nodes.Node, state: int) -> int:
        self._midway = 0
        match node:
            case nodes.Assign(value=None):
                return state
            case nodes.Assign(value=nodes.Expr() as value):
                state = self._read(value, state)
                for target in node.targets:
                    self._midway |= 0 if type(target) is nodes.Name else state
                    state = self._assign(target, node, state)
                return state
            case nodes.AugAssign():
                return self._assign(node.target, node, self._read(node.value, self._read(node.target, state)))
            case nodes.WithItem(target=nodes.Expr() as target):
                return self._assign(target, node, self._read(node.value, state))
            case nodes.Delete():
                return self._assign(node.target, None, self._read(node.target, state))
            case nodes.Import():
                for alias in node.aliases:
                    self._midway |= state
                    state = self._bind(alias.name, alias, state)
                return state
            case nodes.FunctionDef() | nodes.ClassDef():
                header = node.params if isinstance(node, nodes.FunctionDef) else node.bases
                for part in (*node.decorators, *header):
                    state = self._read(part, state)
                return self._bind(node.name.id, node, state)
        return self._read(node, state)

    def _bind(self, name: str, binder: nodes.Node | None, state: int) -> int:
        """Without a binder, the name loses its value."""
        if name not in self._masks:
            return state
        for attribute in self._attributes.get(name, ()):
            state = self._bind(attribute, None, state)
        # The scope lists no binder in the header of a definition within it.
        bit = self._bits.get((binder, name), 0) if binder else UNBOUND << self._offsets[name]
        return state & ~self._masks[name] | bit

    def _assign(self, target: nodes.Expr, binder: nodes.Node | None, state: int) -> int:
        if isinstance(target, nodes.Name):
            return self._bind(target.id, binder, state)
        for part in nodes.children(target):
            if isinstance(target, nodes.Display | nodes.Starred) and isinstance(part, nodes.Expr):
                self._midway |= 0 if type(part) is nodes.Name and binder else state
                state = self._assign(part, binder, state)
            else:
                state = self._read(part, state)
        return self._bind(nodes.dotted(target) or "", binder, state)

    def _capture(self, pattern: nodes.Pattern, state: int) -> int:
        state = self._read(pattern.value, state) if pattern.value else state
        if pattern.kind == "or":
            return self.merge([self._capture(option, state) for option in pattern.parts]) or state
        for part in pattern.parts:
            state = self._capture(part, state)
        is_capture = pattern.name and pattern.kind != "keyword"
        return self._bind(pattern.name or "", pattern, state) if is_capture else state

    def _read(self, node: nodes.Node, state: int) -> int:
        """Note the uses in an expression, and give the state after its `:=`."""
        if type(node) is nodes.Name:
            self._note(node, node.id, state)
            return state & ~self._fatal.get(node.id, 0)
        match node:
            case nodes.Attribute(value=nodes.Name(id=holder)) if holder in self._attributes:
                self._note(node, f"{holder}.{node.name}", state)
            case nodes.NamedExpr():
                state = self._assign(node.target, node, self._read(node.value, state))
                self._midway |= state
                return state
            case nodes.BoolOp():
                yes, no = self._outcomes(node, state)
                return yes | no
            case nodes.IfExp():
                yes, no = self._outcomes(node.test, state)
                return self._read(node.body, yes) | self._read(node.orelse, no)
            case nodes.Lambda():
                return self._lambda(node, state)
            case nodes.Comprehension():
                return self._comprehension(node, state)
        for child in nodes.children(node):
            state = self._read(child, state)
        return state

    def _note(self, use: nodes.Node, name: str, state: int) -> None:
        if mask := self._masks.get(name):
            self._found[use] = self._found.get(use, 0) | (state & mask) >> self._offsets[name]

    def _outcomes(self, test: nodes.Expr, state: int) -> tuple[int, int]:
        """The states in which a test is true and false."""
        if isinstance(test, nodes.UnaryOp) and test.op == "not":
            return self._outcomes(test.operand, state)[::-1]
        if not isinstance(test, nodes.BoolOp):
            state = self._read(test, state)
            return state, state
        yes, no = self._outcomes(test.left, state)
        second_yes, second_no = self._outcomes(test.right, yes if test.op == "and" else no)
        return (second_yes, no | second_no) if test.op == "and" else (yes | second_yes, second_no)

    def _lambda(self, node: nodes.Lambda, state: int) -> int:
        for param in node.params:
            state = self._read(param, state)
        midway = self._midway
        inside = self._later(state)
        for param in node.params:
            inside = self._bind(param.name, param, inside)
        self._read(node.body, inside)
        self._midway = midway
        return state

    def _later(self, state: int) -> int:
        """Any binding of the scope itself, except for the names that an inner scope has taken over."""
        later, taken = self._own, state & self._inner
        while taken:
            mask = self._masks[self._inner_names[taken.bit_length() - 1]]
            later, taken = later & ~mask | state & mask, taken & ~mask
        return later

    def _comprehension(self, node: nodes.Comprehension, state: int) -> int:
        state = self._read(node.loops[0].iter, state)
        names = {name for loop in node.loops for name in bound_names(loop.target)}
        own = sum(self._masks.get(name, 0) for name in names)
        for name in names:
            own |= sum(self._masks[attribute] for attribute in self._attributes.get(name, ()))
        midway = self._midway
        while True:  # A `:=` may be read in the next round, and outside.
            rounds = inside = state
            for loop in node.loops:
                inside = inside if loop is node.loops[0] else self._read(loop.iter, inside)
                inside = self._assign(loop.target, loop, inside)
                for test in loop.tests:
                    inside, failed = self._outcomes(test, inside)
                    rounds |= failed
                rounds |= inside
            for part in filter(None, (node.key, node.value)):
                inside = self._read(part, inside)
            if (after := state | (rounds | inside) & ~own) == state:
                self._midway = midway | state
                return state
            state = after


def _gives_own_value(ctx: FunctionContext, binder: nodes.Node) -> bool:
    """Whether a binder gives a variable of the scope itself a value."""
    if type(binder) is nodes.Param:
        return binder in ctx.scope.params
    if type(binder) is nodes.Assign:
        return binder.value is not None
    return type(binder) not in (nodes.Loop, nodes.Delete)
