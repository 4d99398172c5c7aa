"""Write stated conditions as code for the tests. Those that could have a side effect are left out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from liftls.analyses.specs import snapshots
from liftls.analyses.specs.conditions import OLD, SELF, condition
from liftls.analyses.specs.extraction import assertion_of
from liftls.db.queries import Database
from liftls.errors import Unfit
from liftls.semantic import classes, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import members
from liftls.semantic.symbols import Ref
from liftls.session.codegen import hierarchy
from liftls.session.codegen.names import Names, mangled
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.syntax.lowering.contracts import parse_expression
from liftls.trace.classes import stated_invariants

_COPIED = '''\
def \0(instance):
    """A deep copy of an object. It shares a field that cannot be copied, such as a lock."""
    try:
        return {deepcopy}(instance)
    except Exception:
        twin = type(instance).__new__(type(instance))
    for name, field in vars(instance).items():
        try:
            vars(twin)[name] = {deepcopy}(field)
        except Exception:
            vars(twin)[name] = field
    for base, fill in ((dict, dict.update), (list, list.extend), (set, set.update)):
        if isinstance(instance, base):
            fill(twin, {deepcopy}(list(dict.items(instance) if base is dict else base.__iter__(instance))))
    return twin'''


class Checks:
    """`drafted` has the invariants of classes whose source does not state them all yet."""

    def __init__(self, db: Database, names: Names, drafted: Mapping[Ref, Sequence[str]]) -> None:
        self._db, self._names, self._drafted = db, names, drafted
        # What the tests leave untested, and why.
        self.omitted: list[str] = []

    def checked(self, ctx: FunctionContext, text: str, role: str) -> str | None:
        """A condition, or None unless it is free of side effects. Drafts may be imported."""
        try:
            if "***" in text:
                raise Unfit("it holds a secret")
            return condition(ctx, text, role).text
        except Unfit as error:
            self.omitted.append(f"`{text}` is not tested, since {str(error).rstrip('?')}")
            return None

    def invariants(self, cls: Ref) -> list[tuple[FunctionContext, str]]:
        """Those of a class and its ancestors, each with the class that states it."""
        parts = [part for part in hierarchy.parts_of(self._db, cls) if part.path]
        found = [(stated.cls, stated.text) for part in parts for stated in stated_invariants(self._db, part)]
        ancestors = hierarchy.ancestors(self._db, cls)
        found += [(owner, text) for owner in ancestors for text in self._drafted.get(owner, ())]
        homes = [
            (FunctionContext(self._db, Key(c.path or "", c.name)), text) for c, text in dict.fromkeys(found)
        ]
        return [(home, test) for home, text in homes if (test := self.checked(home, text, "invariant"))]

    def of_instance(self, cls: Ref, variable: str) -> list[str]:
        """A class's invariants as code about a variable."""
        return [self._names.spelled(home, text, {SELF: variable}) for home, text in self.invariants(cls)]

    def unenforced(self, ctx: FunctionContext, variables: Mapping[str, str]) -> Iterator[str]:
        """The preconditions that only a function's docstring states, as code."""
        for clause in ctx.scope.clauses:
            if clause.role == "precondition" and clause.form == "docstring" and clause.test:
                text = assertion_of(ctx, clause).predicate
                if (test := self.checked(ctx, text, "precondition")) and _names_in(test, ctx) <= {*variables}:
                    yield self._names.spelled(ctx, test, variables)


def _names_in(text: str, ctx: FunctionContext) -> set[str]:
    """The parameters that a condition names."""
    node = parse_expression(text)
    return {name.id for name in (nodes.free_names(node) if node else ())} & {p.name for p in ctx.scope.params}


def enclosed(test: str) -> str:
    """A condition that can stand as one argument, or after `assert`."""
    return f"({test})" if isinstance(parse_expression(test), nodes.Display | nodes.Comprehension) else test


def preconditions_of(ctx: FunctionContext) -> list[str]:
    stated = (clause for clause in ctx.scope.clauses if clause.role == "precondition" and clause.test)
    return [assertion_of(ctx, clause).predicate for clause in stated]


class OldValues:
    """Takes on entry what postconditions read through `__old__` or a snapshot.

    Only the fields that they name are copied, since an object may hold what cannot be, such as a lock.
    """

    def __init__(self, names: Names, ctx: FunctionContext, variables: Mapping[str, str]) -> None:
        self._names, self._ctx, self._variables = names, ctx, variables
        # Each variable, by the code that gives its value.
        self._taken: dict[str, str] = {}

    @property
    def statements(self) -> list[str]:
        return [f"{variable} = {value}" for value, variable in self._taken.items()]

    def spelled(self, text: str) -> str:
        """A postcondition as code, with a variable in the place of each old value."""
        text = snapshots.with_snapshots_replaced(self._ctx, text, self._snapshot)
        node = parse_expression(text)
        assert node
        parents = {child: part for part in nodes.walk(node) for child in nodes.children(part)}
        for name in sorted(nodes.free_names(node), key=lambda name: -name.start):
            if name.id == OLD and isinstance(read := parents.get(name), nodes.Attribute):
                value, outer = self._variables[read.name], parents.get(read)
                copier = f"{self._names.library('copy')}.deepcopy"
                if isinstance(outer, nodes.Attribute) and self._is_field(read.name, outer.name):
                    read, value = outer, f"{value}.{mangled(self._ctx, outer.name)}"
                elif self._ctx.receiver and read.name == self._ctx.receiver.name:
                    copier = self._names.helper("copied", _COPIED.replace("{deepcopy}", copier))
                text = text[: read.start] + self._take(read.name, f"{copier}({value})") + text[read.end :]
        taken = {variable: variable for variable in self._taken.values()}
        return self._names.spelled(self._ctx, text, {**self._variables, **taken})

    def _is_field(self, holder: str, name: str) -> bool:
        """Whether reading an attribute ahead of its turn cannot fail."""
        ctx = self._ctx
        if not (ctx.receiver and ctx.receiver.name == holder and ctx.definition.owner):
            return False
        cls = Ref(ctx.definition.owner, ctx.key.path)
        if accessors := classes.property_of(ctx.db, cls, name):
            body = FunctionContext(ctx.db, accessors.getter).scope.statements
            return isinstance(body[0], nodes.Return) and bool(nodes.dotted(body[0].value)) if body else False
        home = symbols.home_of(ctx.db, (cls, name))
        return bool(home and all(member.how != "definition" for member in members(ctx.db, home)))

    def _snapshot(self, name: str, capture: str) -> str:
        # icontract runs the same expression on every call, so taking it again does nothing new.
        return self._take(name, self._names.spelled(self._ctx, capture, self._variables))

    def _take(self, name: str, value: str) -> str:
        if value not in self._taken:
            others = {*self._variables.values(), *self._variables, *self._taken.values()}
            self._taken[value] = self._names.local(f"old_{name.strip('_')}", others)
        return self._taken[value]
