"""Gather all that bears on the type of a parameter or of a result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.index.nearby import with_word
from liftls.semantic.inputs import Word, definition, definitions, definitions_with
from liftls.suggest.annotations import name_heuristics
from liftls.suggest.annotations.ranking import habits
from liftls.suggest.similar import alike, name_parts
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place, ScopeKind
from liftls.types import declared, terms
from liftls.types.calling import paired
from liftls.types.guesses import NOTHING, About, Body, Clue, Earlier, Guess, either
from liftls.types.members import catalog_of
from liftls.types.terms import ANY, NONE, Signature, Type

_MOST_CALLERS = 12
_MOST_RELATIVES = 6
_STARRED = {nodes.Passing.VAR_POSITIONAL, nodes.Passing.VAR_KEYWORD}
_TABLE = terms.DICT.of((terms.STR,), (ANY,))
_FAMILIAR = (
    terms.STR,
    terms.BYTES,
    terms.LIST.of((ANY,)),
    _TABLE,
    terms.SET.of((terms.STR,)),
    Type("Path", "pathlib"),
)


class Gatherer:
    """`body` gives this round's walk of a definition. Only with `looks_around` are others' walked."""

    def __init__(
        self, ctx: FunctionContext, earlier: Earlier, body: Callable[[Key], Body], looks_around: bool
    ) -> None:
        self.ctx, self._earlier, self._body, self._looks_around = ctx, earlier, body, looks_around
        self.catalog = catalog_of(ctx.db, ctx.key.path)
        self.own = body(ctx.key)
        self._name = ctx.function.name.id
        owner = ctx.definition.owner
        self.cls = declared.own(owner, ctx.key.path) if owner else None

    def for_parameter(self, param: nodes.Param) -> list[Clue]:
        place, position = self.ctx.place(param), self.ctx.params.index(param)
        clues = list(self._usage(self.own, param.name, ""))
        if param.stars:  # What is annotated is the type of its items.
            clues = [one._replace(source=one.source[5:]) for one in clues if one.source.startswith("item ")]
        if param.default:
            clues.append(Clue("default", self.own.assigned[f"={param.name}"], self.ctx.place(param.default)))
        for field in {one.detail for one in clues if one.source == "kept"}:
            clues += [
                clue
                for body in self._methods_reading(field[1:])
                for clue in self._usage(body, field, "field ")
            ]
        # Sums and comparisons with whole numbers do not make it one, nor its items.
        if _is_measure(param.name) or _is_measure(param.name.removesuffix("s")):
            clues = [_as_float(one) for one in clues]
        clues += self._passed.get(param.name, ())
        clues += self._documented("parameters", param.name)
        clues += self._from_relatives(param.name, position)
        clues += self._from_similar(param)
        clues += [*self._by_attributes(clues, place), *_by_manner(clues)]
        return [*clues, *self._by_name(param.stars + param.name, position, place)]

    def for_result(self) -> list[Clue]:
        ctx, body, place = self.ctx, self.own, self.ctx.place(self.ctx.function.name)
        clues = (
            [] if ctx.scope.is_placeholder and self._name != "__init__" else list(self._given(body, place))
        )
        clues += self._documented("returns", None)
        clues += self._from_relatives(None, 0)
        for caller in self._callers:
            used = self._usage(caller, ctx.key, "result ")
            clues += [one for one in used if one.guess.union and one.source in _TELLING_USES]
        return [*clues, *self._by_name(None, 0, place)]

    def _given(self, body: Body, place: Place) -> Iterator[Clue]:
        ctx, scope = self.ctx, self.ctx.scope
        returns = [*body.returns.values(), *[NOTHING] * body.falls_through]
        if not scope.is_generator:
            first = next((node for node in body.returns if node.value), scope.body[-1])
            yield Clue(
                "gives" if returns else "never", either(returns or [Guess((terms.NEVER,))]), ctx.place(first)
            )
        elif body.yields:
            item, result = either(body.yields.values()), either(returns or [NOTHING])
            is_sent = any(not isinstance(scope.parents[one], nodes.ExprStmt) for one in body.yields)
            sent = terms.UNSEEN if is_sent else (NONE,)
            whole = terms.GENERATOR.of(item.union, sent, result.union)
            whole = terms.ASYNC_GENERATOR.of(item.union, sent) if ctx.function.is_async else whole
            yield Clue("yields", item.giving((whole,)), ctx.place(next(iter(body.yields))))

    def _usage(self, body: Body, name: str | Key, prefix: str) -> Iterator[Clue]:
        for part in ("", "item", "narrowed"):
            for one in body.clues.get(About(name, part), ()):
                yield one._replace(source=f"{prefix}{part} {one.source}".replace("  ", " ").strip())

    def _methods_reading(self, attribute: str) -> list[Body]:
        owner = self.ctx.definition.owner
        readers = definitions_with(self.ctx.db, (self.ctx.key.path, Word("reads", attribute)))
        methods = [key for key in readers if key.name.rpartition(".")[0] == owner]
        return [self._body(key) for key in methods[:_MOST_CALLERS]]

    @cached_property
    def _callers(self) -> list[Body]:
        db, key = self.ctx.db, self.ctx.key
        spellings = [self._name]
        found: list[Key] = []
        if self.cls and self._name in ("__init__", "__new__"):
            spellings = [self.cls.last_name]
            found += [
                one
                for one in definitions_with(db, (key.path, Word("takes", "cls")))
                if one.name.startswith(f"{self.cls.name}.")
            ]
            found += [one.key for one, relation in self._relatives if relation == "overrider" and one.key]
        elif self._name.startswith("__") and self._name.endswith("__"):
            return []
        if self._looks_around:
            found += [one for word in spellings for one in with_word(db, (key.path, Word("reads", word)))]
        return [self._body(one) for one in list(dict.fromkeys(found))[:_MOST_CALLERS] if self._looks_around]

    @cached_property
    def _passed(self) -> dict[str, list[Clue]]:
        ctx, found = self.ctx, dict[str, list[Clue]]()
        params = declared.signature(ctx.db, ctx.key).params
        for body in self._callers:
            for call in body.calls.values():
                is_loose = call.key is None and call.name == self._name and ctx.receiver is not None
                pairs = (
                    paired(params[call.is_bound :], call.arguments)
                    if is_loose or call.key == ctx.key
                    else None
                )
                for param, (_, _, guess, node) in pairs or ():
                    if guess.union and (body is not self.own or guess.about != About(param.name)):
                        source, place = (
                            "maybe passed" if is_loose else "passed",
                            Place(body.key, node.start, node.end),
                        )
                        found.setdefault(param.name, []).append(
                            Clue(source, guess._replace(about=None), place)
                        )
        return found

    def _documented(self, section: str, name: str | None) -> Iterator[Clue]:
        ctx = self.ctx
        holders = [ctx]
        if self.cls and self._name == "__init__" and definitions(ctx.db, Key(ctx.key.path, self.cls.name)):
            holders.append(FunctionContext(ctx.db, Key(ctx.key.path, self.cls.name)))
        for holder in holders:
            for entry in holder.scope.docstring.entries(section) if holder.scope.docstring else ():
                if (
                    entry.type
                    and (name is None or name in entry.names)
                    and (types := name_heuristics.in_words(ctx, entry.type))
                ):
                    yield Clue(
                        "docstring", Guess(types, 1, "declared"), Place(holder.key, entry.start, entry.end)
                    )

    @cached_property
    def _relatives(self) -> list[tuple[Signature, str]]:
        """The method that this one overrides, those that override it, and other functions of its name."""
        db, key, found = self.ctx.db, self.ctx.key, []
        base = self.cls and self.catalog.find(self.cls, self._name, skips_own=True)
        if base and len(base.member.signatures) == 1 and key.variant != "setter":
            one = base.member.signatures[0]
            bound = {**base.bound, terms.SELF: (terms.SELF,)}
            params = tuple(p._replace(type=terms.substituted(p.type, bound)) for p in one.params)
            found.append((one._replace(params=params, returns=terms.substituted(one.returns, bound)), "base"))
        elif base and base.member.type:
            found.append((Signature((), base.member.type), "base"))
        if self.cls and self._name.startswith("__"):  # Nearly every class has these, so look for subclasses.
            heirs = with_word(db, (key.path, Word("reads", self.cls.last_name))) if self._looks_around else ()
            others = [
                Key(one.path, f"{one.name}.{self._name}")
                for one in heirs
                if symbols.is_class(db, symbols.Ref(one.name, one.path))
            ]
        else:
            others = list(with_word(db, (key.path, Word("defines", self._name))))
        for other in others[: _MOST_RELATIVES * 3]:
            here = definitions(db, other)
            is_function = (
                here and here.scope.kind is ScopeKind.FUNCTION and other.name.rpartition(".")[2] == self._name
            )
            if here and is_function and other != key and not (found and found[0][0].key == other):
                owner = declared.own(here.owner, other.path) if here.owner else None
                is_heir = self.cls and owner and owner != self.cls and self.catalog.as_base(owner, self.cls)
                is_accessor = other[:2] == key[:2] and {other.variant, key.variant} == {"", "setter"}
                relation = "overrider" if is_heir else "accessor" if is_accessor else "namesake"
                found.append((declared.signature(db, other), relation))
        return sorted(found, key=lambda one: one[1] == "namesake")[:_MOST_RELATIVES]

    @property
    def is_overridden(self) -> bool:
        return any(relation == "overrider" for _, relation in self._relatives)

    def _from_relatives(self, name: str | None, position: int) -> Iterator[Clue]:
        for signature, relation in self._relatives:
            key, params, is_init = signature.key, signature.params, self._name == "__init__"
            param = next((one for one in params if one.name == name), None)
            if relation == "accessor":  # A setter takes what its getter gives.
                param = params[-1] if name is None and len(params) == 2 else None
            elif name and not param and not is_init and relation != "namesake":
                param = next(iter(params[position + 1 :]), None)
            if param is None and name is not None and relation != "accessor":
                continue
            guess = Guess(param.type if param else signature.returns, 1, "declared" if key else "library")
            if not guess.union and key:
                guess = self._earlier.parameter(key, param.name) if param else self._earlier.result(key)
            if guess.union and terms.UNKNOWN not in guess.union:
                source = f"{relation} init" if is_init else relation
                yield Clue(source, guess, Place(key or self.ctx.key, 0, 0), param.name if param else "")

    def _from_similar(self, param: nodes.Param) -> Iterator[Clue]:
        db = self.ctx.db
        for match in alike(db, (self.ctx.key, param.name)):
            other = next(
                one for one in declared.signature(db, match.key).params if one.name == match.parameter
            )
            if {other.passing, param.passing} & _STARRED and other.passing is not param.passing:
                continue
            written = other.type
            guess = (
                Guess(written, 1, "declared")
                if written
                else self._earlier.parameter(match.key, match.parameter)
            )
            if not terms.is_vague(guess.union):
                detail = "close" if match.likeness >= 0.7 else "near" if match.likeness >= 0.5 else "far"
                yield Clue(f"similar {detail}", guess, Place(match.key, 0, 0), match.parameter)

    def _by_attributes(self, clues: list[Clue], place: Place) -> Iterator[Clue]:
        """The classes that have all the attributes that are used."""
        uses = attribute_uses(clues)
        db, path = self.ctx.db, self.ctx.key.path
        used = sorted(uses, key=lambda name: -len(name))
        if not used:
            return
        definers = (
            key for name in used[:2] for key in with_word(db, (path, Word("defines", name)))[:_MOST_CALLERS]
        )
        owners = [declared.own(owner, key.path) for key in definers if (owner := definition(db, key).owner)]
        typed = [
            one.symbol
            for one in name_heuristics.visible_types(db, path)
            if one.is_for_typing and one.symbol.kind == "class"
        ]
        options = dict.fromkeys((*_FAMILIAR, *owners, *typed))
        fitting = [one for one in options if all(self.catalog.find(one, name) for name in used)]
        rivals = "alone" if len(fitting) == 1 else "few" if len(fitting) < 4 else "many"
        for cls in fitting[:_MOST_RELATIVES]:
            yield Clue(f"has {rivals}", Guess((cls,), 1, "made"), uses[used[0]].place, used[0])

    def _by_name(self, name: str | None, position: int, place: Place) -> Iterator[Clue]:
        db, path = self.ctx.db, self.ctx.key.path
        for what, key in name_heuristics.habit_keys(self._name, name, position):
            is_measure = name and what in ("name", "last word") and _is_measure(name)
            for text, share in habits(key) or ([("float", 0.8)] if is_measure else []):
                if types := name_heuristics.commonly(self.catalog.library, text):
                    yield Clue(f"habit {what}", Guess(types, share, "guessed"), place, key)
        for symbol, how in name_heuristics.named_like(db, (path, name or self._name))[:_MOST_RELATIVES]:
            yield Clue(f"named {how}", Guess((symbol,), 1, "made"), place)
        may_make = self._name.startswith(("__", "copy", "clone", "from_", "with_"))
        is_maker = self._name == "__new__" or (may_make and not self.ctx.scope.returned)
        if self.cls and (name in ("other", "parent") or (name is None and is_maker)):
            yield Clue("own class", Guess((self.cls,), 1, "self"), place)


_TELLING_USES = ("result returned", "result assigned", "result passed on", "result compared")

# What a use that works for many types most often means.
_MANNERS = {
    ("formatted", ""): terms.STR,
    ("truth", ""): terms.BOOL,
    ("called", ""): terms.CALLABLE.of((terms.ELLIPSIS,), (ANY,)),
    ("indexed", "str"): _TABLE,
    ("spread", "**"): _TABLE,
}


def _is_measure(name: str) -> bool:
    return not words("measures").isdisjoint(name_parts(name)[-1:])


def _as_float(clue: Clue) -> Clue:
    is_whole = clue.guess.union == (terms.INT,) and clue.source.endswith(("scaled", "counted", "compared"))
    is_needed = clue.detail in ("repeat", "<<", ">>", "&", "|", "^")
    return clue._replace(guess=clue.guess.giving((terms.FLOAT,))) if is_whole and not is_needed else clue


def _by_manner(clues: list[Clue]) -> list[Clue]:
    manners = {(one.source.removeprefix("field "), one.detail): one for one in reversed(clues)}
    return [
        Clue(f"used {manner[0]}", Guess((_MANNERS[manner],)), one.place)
        for manner, one in manners.items()
        if manner in _MANNERS
    ]


def attribute_uses(clues: Iterable[Clue]) -> dict[str, Clue]:
    uses = (one for one in clues if one.source in ("attribute", "field attribute"))
    return {one.detail: one for one in uses if not one.detail.startswith("__")}
