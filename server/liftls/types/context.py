"""What the walk over one definition has at hand, and what it notes down."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.types import declared, terms
from liftls.types.calling import Caller, Outcome
from liftls.types.guesses import MISSING, About, Argument, Called, Clue, Earlier, Guess, either
from liftls.types.members import Catalog, Found, catalog_of, items_of
from liftls.types.stubs import module
from liftls.types.terms import NONE, STR, TUPLE, TYPE, UNSEEN, Type, Union

_BUILTINS = module("builtins")


class Scene:
    def __init__(self, ctx: FunctionContext, earlier: Earlier) -> None:
        self.ctx, self.earlier = ctx, earlier
        self.catalog: Catalog = catalog_of(ctx.db, ctx.key.path)
        self.caller = Caller(self.catalog, earlier)
        self.calls: dict[nodes.Node, Called] = {}
        # By node, so that a second walk through a loop replaces what the first has noted.
        self.clues: dict[tuple[nodes.Node, str, About], Clue] = {}
        self._outer: dict[str, Guess] = {}

    def note(
        self, value: Guess, source: str, node: nodes.Node, wanted: Guess | None = None, detail: str = ""
    ) -> None:
        """Note how an untyped value is used, and as what type."""
        is_idle = wanted and (terms.is_vague(wanted.union) or terms.OBJECT in wanted.union)
        if value.about and not is_idle and not (wanted and wanted.about == value.about):
            guess = wanted._replace(about=None) if wanted else Guess(())
            self.clues[node, source, value.about] = Clue(source, guess, self.ctx.place(node), detail)

    def expect(self, outcome: Outcome, node: nodes.Node, name: str) -> None:
        for argument, wanted in outcome.expected:
            self.note(
                argument.guess, "library" if wanted.origin == "library" else "passed on", node, wanted, name
            )
            for function in (one for one in argument.guess.union if one.kind == "function" and one.is_own):
                self._call_back(function, wanted, argument.node)

    def _call_back(self, function: Type, wanted: Guess, node: nodes.Expr) -> None:
        member = self.catalog.declaration(function)
        key = member.signatures[0].key if member and member.signatures else None
        for one in self.catalog.expanded(wanted.union):
            if key and one.is_a(terms.CALLABLE) and one.arg(0) and one.arg(0)[0].is_a(terms.PARAMETERS):
                given = tuple(Argument(None, "", wanted.giving(types), node) for types in one.arg(0)[0].args)
                self.calls[node] = Called(function.last_name, key, given, bool(function.args))

    def outer(self, name: str) -> Guess:
        """The value of a name that this scope does not bind."""
        if name not in self._outer:
            self._outer[name] = self._look_up(name)
        return self._outer[name]

    def _look_up(self, name: str) -> Guess:
        ctx, path = self.ctx, self.ctx.key.path
        binder = symbols.binder_of(ctx.db, ctx.definition, name)
        if binder and binder.scope.node:
            if found := declared.local_symbol(ctx.db, binder, name):
                return self.value_of(found)
            return self.earlier.captured(binder.key, name) if binder.key != ctx.key else MISSING
        if found := declared.symbol(ctx.db, (path, name)):
            return self.value_of(found)
        if name in ("__name__", "__file__"):
            return Guess((STR,))
        if name == "NotImplemented":
            return Guess(())
        found = None if ctx.is_taken(name) else self.catalog.library.symbol(_BUILTINS, name)
        return (
            self.value_of(found).doubted(0.8 if declared.has_blind_star(ctx.db, path) else 1)
            if found
            else MISSING
        )

    def value_of(self, symbol: Type | None) -> Guess:
        if symbol is None:
            return MISSING
        if symbol.kind in ("module", "function"):
            return Guess((symbol,))
        if symbol.kind != "value":
            meant = (
                self.catalog.expanded((symbol,))
                if symbol.kind == "alias" and not symbol.is_own
                else (symbol,)
            )
            return Guess((TYPE.of(meant),), 1, "made")
        member = self.catalog.declaration(symbol)
        if member and member.type:
            return Guess(member.type, 1, "declared" if symbol.is_own else "library")
        return self.earlier.stored(symbol) if symbol.is_own else MISSING

    def attribute(self, holder: Guess, name: str) -> Guess:
        classes = terms.without(self.catalog.classes(holder.union), NONE)
        found = [self._attribute(one, name) for one in classes]
        # A member that lacks it has presumably been ruled out.
        known = [one for one in found if one]
        if not known:
            return MISSING
        return either(known).doubted(min(_trust(holder), 1 if len(known) == len(found) else 0.9))

    def _attribute(self, holder: Type, name: str) -> Guess | None:
        if holder.kind == "module":
            return self.value_of(declared.step(self.ctx.db, self.catalog.library, holder, name))
        if holder.kind != "class":
            return Guess((STR,), 0.95, "library") if name in ("__name__", "__qualname__") else MISSING
        if name == "__class__":
            return Guess((TYPE.of((holder,)),))
        inner = self.catalog.classes(holder.arg(0)) if holder.is_a(TYPE) else ()
        found = self.catalog.find(inner[0], name) if len(inner) == 1 else None
        if found and found.member.how == "value" and not name.startswith("_") and self._is_enum(inner[0]):
            return Guess(inner, 1, "made")
        found = found or self.catalog.find(holder, name)
        return self.member(found, holder, name) if found else None

    def _is_enum(self, cls: Type) -> bool:
        return any(one[:2] == ("Enum", "enum") for one in self.catalog.ancestry(cls))

    def member(self, found: Found, holder: Type, name: str) -> Guess:
        member, owner = found.member, found.owner
        symbol = owner.inner(name)
        if member.how == "property":
            return self.caller.method(found, holder, ()).result
        if member.how != "value":
            return Guess((symbol._replace(kind="function", args=((holder,),)),))
        if member.type:
            return Guess(
                terms.substituted(member.type, found.bound), 1, "declared" if owner.is_own else "library"
            )
        return self.earlier.stored(symbol) if owner.is_own else MISSING

    def special(
        self, holder: Guess, name: str, node: nodes.Node, arguments: Sequence[Argument] = ()
    ) -> Guess:
        """The result of a special method."""
        results = []
        for one in terms.without(self.catalog.classes(holder.union), NONE):
            outcome = self.caller.named(one, name, arguments) or Outcome(MISSING)
            results.append(outcome.result._replace(about=None))
            for argument, wanted in outcome.expected:
                self.note(argument.guess, "operand", node, wanted.doubted(holder.confidence), name)
            if outcome.key:
                self.calls[node] = Called(name, outcome.key, tuple(arguments), True)
        result = either(results).doubted(_trust(holder)) if results else MISSING
        return result._replace(origin=holder.origin) if result.origin == "library" else result

    def item(self, source: Guess, node: nodes.Node, is_async: bool = False) -> Guess:
        """What iterating over a value gives."""
        self.note(source, "iterated", node)
        classes = terms.without(self.catalog.classes(source.union), NONE)
        found = either(self._item(one, node, is_async) for one in classes) if classes else MISSING
        return Guess(found.union, min(found.confidence, _trust(source)), source.origin, item_of(source))

    def _item(self, cls: Type, node: nodes.Node, is_async: bool) -> Guess:
        if cls.is_a(TUPLE):
            return Guess(items_of(cls))
        wanted = Type("AsyncIterable", "typing") if is_async else terms.ITERABLE
        if (base := self.catalog.as_base(cls, wanted)) and base.args:
            return Guess(base.args[0])
        iterator = self.special(Guess((cls,)), "__aiter__" if is_async else "__iter__", node)
        return (
            self.awaited(self.special(iterator, "__anext__", node))
            if is_async
            else self.special(iterator, "__next__", node)
        )

    def awaited(self, value: Guess) -> Guess:
        bases = (
            self.catalog.as_base(one, Type("Awaitable", "typing"))
            for one in self.catalog.classes(value.union)
        )
        return value._replace(union=terms.join_all(one.arg(0) if one else UNSEEN for one in bases) or UNSEEN)

    def instances(self, classes: Guess) -> Union:
        """Of the classes that `isinstance` or `except` is given."""
        return terms.union(_instances(classes.union))


def _trust(holder: Guess) -> float:
    """Other code may have added to a container."""
    is_open = holder.origin == "built" and not all(one.is_a(TUPLE) for one in holder.union)
    return min(holder.confidence, 0.95) if is_open else holder.confidence


def _instances(types: Union) -> Iterable[Type]:
    for one in types:
        if one.is_a(TUPLE):
            yield from _instances(items_of(one))
        else:
            yield from one.arg(0) if one.is_a(TYPE) else UNSEEN


def item_of(source: Guess) -> About | None:
    return About(source.about.name, "item") if source.about and not source.about.part else None
