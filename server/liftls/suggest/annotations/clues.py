"""The clues that a function holds for its own types: its body, its docstring, its base and its names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definitions
from liftls.semantic.roles import role
from liftls.suggest.annotations import name_heuristics
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place
from liftls.types import declared, terms
from liftls.types.bodies import Body
from liftls.types.context import Use
from liftls.types.guesses import MISSING, Clue, Guess, Source
from liftls.types.members import catalog_of
from liftls.types.operations import NUMBERS, Operations
from liftls.types.resolver import Resolver
from liftls.types.terms import ANY, FLOAT, INT, UNKNOWN, Signature

_TABLE = terms.DICT.of((terms.STR,), (ANY,))
_MOST_FITTING = 6
# What a use that works for many types most often means.
_MANNERS = {
    ("formatted", ""): terms.STR,
    ("truth", ""): terms.BOOL,
    ("called", ""): terms.CALLABLE.of((terms.ELLIPSIS,), (ANY,)),
    ("indexed", "str"): _TABLE,
    ("spread", "**"): _TABLE,
}


class Gatherer:
    """`read` gives the values of the sources that `own`, the function's body, depends on."""

    # Whether this is the second round, whose candidates are offered.
    is_final = False

    def __init__(self, ctx: FunctionContext, own: Body, read: Callable[[Source], Guess]) -> None:
        self.ctx, self._body, self._read = ctx, own, read
        self.catalog = catalog_of(ctx.db, ctx.key.path)
        self._operations = Operations(self.catalog)
        self._name = ctx.function.name.id
        owner = ctx.definition.owner
        self.cls = declared.own(owner, ctx.key.path) if owner else None
        self.falls_through = own.falls_through
        self.returns_value = bool(ctx.scope.returned)
        self._resolver = Resolver(self._operations, read)

    @cached_property
    def own(self) -> Body:
        """With the returned values resolved."""
        return self._body._replace(
            returns={node: self._resolved(value) for node, value in self._body.returns.items()}
        )

    @property
    def is_overridden(self) -> bool:
        return False

    @cached_property
    def traits(self) -> frozenset[str]:
        """What kind of function it is."""
        ctx, kind = self.ctx, role(self.ctx.db, self.ctx.key)
        decorators = {symbols.decorator_name(decorator) for decorator in ctx.function.decorators}
        traits = {
            "idle imports": self.is_final
            and name_heuristics.file_types(ctx.db, ctx.key.path).has_idle_imports,
            "first round": not self.is_final,
            "private": kind.is_private,
            "method": ctx.receiver,
            "special": self._name.startswith("__"),
            "init": self._name == "__init__",
            "placeholder": ctx.scope.is_placeholder,
            "abstract": kind.is_abstract,
            "overridden": self.is_overridden,
            "decorated": kind.active_decorator,
            "nested": ctx.definition.enclosing,
            "property": decorators & {"property", "cached_property"},
            "manager": decorators & {"contextmanager", "asynccontextmanager"},
        }
        return frozenset([trait for trait, holds in traits.items() if holds])

    def _resolved(self, value: Guess) -> Guess:
        return self._resolver.resolve(value) if value.deferred else value

    def for_parameter(self, param: nodes.Param) -> list[Clue]:
        ctx, name = self.ctx, param.name
        place, position = ctx.place(param), ctx.params.index(param)
        uses = self._body.uses.get(name, ())
        if param.stars:  # What is annotated is the type of its items.
            uses = [use._replace(part="") for use in uses if use.part == "item"]
        clues = [clue for use in uses if (clue := self._clue(use, ctx.key))]
        if param.default:
            default = self._resolved(self._body.types.get(param.default, MISSING))
            clues.append(Clue("default", default, ctx.place(param.default)))
        for field in dict.fromkeys([clue.detail for clue in clues if clue.source == "kept"]):
            clues += self._of_field(field)
        # Sums and comparisons with whole numbers do not make it one, nor its items.
        if name_heuristics.is_measure(name) or name_heuristics.is_measure(name.removesuffix("s")):
            clues = [_as_float(clue) for clue in clues]
        clues += self._documented("parameters", name)
        clues += self._from_others(param, position)
        clues += [*self._by_attributes(clues), *_by_manner(clues)]
        return clues + self._by_name(param.stars + name, position, place)

    def for_result(self) -> list[Clue]:
        ctx = self.ctx
        clues = [] if ctx.scope.is_placeholder and self._name != "__init__" else [self._given()]
        clues += self._documented("returns", None)
        clues += self._from_others(None, 0)
        return clues + self._by_name(None, 0, ctx.place(ctx.function.name))

    def _read_for_result(self, source: Source) -> Guess:
        return self._read(source)

    def _given(self) -> Clue:
        scope, body = self.ctx.scope, self._body
        result = Resolver(self._operations, self._read_for_result).resolve(body.result)
        if scope.is_generator:
            first = next(node for node in scope.nodes if type(node) is nodes.Yield)
            return Clue("yields", result, self.ctx.place(first))
        returning = next((node for node in body.returns if node.value), scope.body[-1])
        source = "gives" if body.returns or body.falls_through else "never"
        return Clue(source, result, self.ctx.place(returning))

    def _clue(self, use: Use, key: Key, prefix: str = "", quote: str = "") -> Clue | None:
        """None if the use turns out to show nothing."""
        kind, part, start, end, wanted, detail = use
        if wanted.union:
            wanted = self._resolved(wanted).standing_for(None)
            if kind.endswith(" operand"):
                other = wanted.giving(self._operations.classes_of(wanted))
                kind, wanted, detail = _as_operand(other, detail, kind == "left operand")
            elif kind == "passed on" and wanted.origin == "library":
                kind = "library"
            if terms.is_vague(wanted.union) or terms.OBJECT in wanted.union:
                return None
        return Clue(
            f"{prefix}{part} {kind}" if part else prefix + kind, wanted, Place(key, start, end), detail, quote
        )

    def _of_field(self, field: str) -> list[Clue]:
        """The uses of the field that keeps a parameter."""
        uses = self._body.uses.get(field, ())
        return [clue for use in uses if (clue := self._clue(use, self.ctx.key, "field "))]

    def _documented(self, section: str, name: str | None) -> Iterator[Clue]:
        ctx = self.ctx
        holders = [ctx.definition]
        if (
            self.cls
            and self._name == "__init__"
            and (cls := definitions(ctx.db, Key(ctx.key.path, self.cls.name)))
        ):
            holders.append(cls)
        for key, scope, _, _ in holders:
            for entry in scope.docstring.entries(section) if scope.docstring else ():
                is_meant = entry.type and (name is None or name in entry.names)
                if is_meant and (types := name_heuristics.in_words(ctx, entry.type or "")):
                    place = Place(key, entry.start, entry.end)
                    quote = FunctionContext(ctx.db, key).quote(nodes.Node(entry.start, entry.end))
                    yield Clue("docstring", Guess(types, 1, "declared"), place, quote=quote)

    @cached_property
    def _base(self) -> Signature | None:
        """The method or the field that this one overrides, in terms of this class."""
        base = self.cls and self.catalog.find(self.cls, self._name, skips_own=True)
        if not base or len(base.member.signatures) != 1 or self.ctx.key.variant == "setter":
            return Signature((), base.member.type) if base and base.member.type else None
        (params, returns, is_async, key), bound = (
            base.member.signatures[0],
            base.bound | {terms.SELF: (terms.SELF,)},
        )
        if len(bound) > 1 or not key:
            params = tuple(param._replace(type=terms.substituted(param.type, bound)) for param in params)
        return Signature(params, terms.substituted(returns, bound), is_async, key)

    def _from_others(self, param: nodes.Param | None, position: int) -> list[Clue]:
        return [*self._from_relative(self._base, "base", param, position)] if self._base else []

    def _from_relative(
        self, signature: Signature, relation: str, own: nodes.Param | None, position: int
    ) -> Iterator[Clue]:
        (params, returns, _, key), is_init = signature, self._name == "__init__"
        if relation == "accessor":  # A setter takes what its getter gives.
            param = params[-1] if own is None and len(params) == 2 else None
        else:
            param = next((param for param in params if param.name == own.name), None) if own else None
            if own and not param:
                if is_init or relation == "namesake" or position + 1 >= len(params):
                    return
                param = params[position + 1]
        name = param.name if param else ""
        guess = Guess(param.type if param else returns, 1, "declared" if key else "library")
        if not guess.union and key:
            guess = self._guessed(Source("parameter" if param else "result", key, name))
        if guess.union and UNKNOWN not in guess.union:
            yield Clue(
                f"{relation} init" if is_init else relation, guess, Place(key or self.ctx.key, 0, 0), name
            )

    def _guessed(self, source: Source) -> Guess:
        """What the ranker makes of another function."""
        return MISSING

    def _by_attributes(self, clues: list[Clue]) -> Iterator[Clue]:
        """The classes that have all the attributes that are used."""
        if uses := attribute_uses(clues):
            used = tuple(sorted(uses, key=len, reverse=True))
            fitting = name_heuristics.classes_with(self.ctx.db, (self.ctx.key.path, used, self.is_final))
            rivals = "alone" if len(fitting) == 1 else "few" if len(fitting) < 4 else "many"
            first = uses[used[0]]
            for cls in fitting[:_MOST_FITTING]:
                yield Clue(f"has {rivals}", Guess((cls,), 1, "made"), first.place, used[0], first.quote)

    def _by_name(self, name: str | None, position: int, place: Place) -> list[Clue]:
        ctx, own = self.ctx, self._name
        habits = name_heuristics.habitual(self.catalog.library, own, name, position)
        clues = [Clue(source, guess, place) for source, guess in habits]
        named = name_heuristics.named_like(ctx.db, ctx.key.path, name or own, self.is_final)
        clues += [Clue(source, guess, place) for source, guess in named]
        if name:
            is_own = name in ("other", "parent")
        else:
            may_make = own.startswith(("__", "copy", "clone", "from_", "with_"))
            is_own = own == "__new__" or (may_make and not self.returns_value)
        if self.cls and is_own:
            clues.append(Clue("own class", Guess((self.cls,), 1, "self"), place))
        return clues


def _as_operand(other: Guess, op: str, is_left: bool) -> tuple[str, Guess, str]:
    """What an operator and its other operand suggest: the kind of use, the type and a detail."""
    known = terms.without(other.union, UNKNOWN)
    if NUMBERS.issuperset(known) and (known or op in ("*", "/", "**", "-")):
        # Counts get added to and taken from; quantities get scaled, or taken from a whole.
        is_scaled = op in ("*", "/", "**") or (op == "-" and not is_left)
        is_open = not known or (is_scaled and UNKNOWN in other.union)
        return "scaled" if is_scaled else "counted", other.giving((FLOAT,) if is_open else known), op
    if op == "*":
        return "counted", other.giving((INT,)), "repeat"
    return "joined", other if op in "+|&-" else MISSING, op


def _as_float(clue: Clue) -> Clue:
    is_whole = clue.guess.union == (INT,) and clue.source.endswith(("scaled", "counted", "compared"))
    is_needed = clue.detail in ("repeat", "<<", ">>", "&", "|", "^")
    return clue._replace(guess=clue.guess.giving((FLOAT,))) if is_whole and not is_needed else clue


def _by_manner(clues: list[Clue]) -> list[Clue]:
    manners = {(clue.source.removeprefix("field "), clue.detail): clue for clue in reversed(clues)}
    return [
        Clue(f"used {manner[0]}", Guess((_MANNERS[manner],)), clue.place, quote=clue.quote)
        for manner, clue in manners.items()
        if manner in _MANNERS
    ]


def attribute_uses(clues: Iterable[Clue]) -> dict[str, Clue]:
    return {
        clue.detail: clue
        for clue in clues
        if clue.source in ("attribute", "field attribute") and not clue.detail.startswith("__")
    }
