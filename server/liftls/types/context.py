"""What the walk over one definition has at hand, and the uses of untyped values that it notes down."""

from __future__ import annotations

from typing import NamedTuple

from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types import declared, terms
from liftls.types.calling import Outcome, parameters_of
from liftls.types.guesses import EMPTY, MISSING, About, Argument, Guess, Source, from_source
from liftls.types.members import catalog_of
from liftls.types.operations import Operations
from liftls.types.stubs import module
from liftls.types.terms import STR, UNSEEN

_BUILTINS = module("builtins")
_TELLING = ("returned", "assigned", "passed on", "compared")


class Use(NamedTuple):
    """How an untyped value is used, and as what type, if the use names one."""

    kind: str
    # As in `About`.
    part: str
    start: int
    end: int
    wanted: Guess
    detail: str


class Called(NamedTuple):
    """A call of the project's function `key`, or with None of a method of some unknown `callee`."""

    name: str
    key: Key | None
    callee: Guess
    # Whether the first parameter is bound already.
    is_bound: bool
    arguments: tuple[Argument, ...]
    values: tuple[nodes.Expr, ...]


class InferenceContext:
    def __init__(self, ctx: FunctionContext) -> None:
        self.ctx = ctx
        self.catalog = catalog_of(ctx.db, ctx.key.path)
        self.operations = Operations(self.catalog)
        # Both are keyed by node, so that a later pass through a loop replaces what an earlier one noted.
        self.calls: dict[nodes.Node, Called] = {}
        self.uses: dict[tuple[nodes.Node, str, About], Use] = {}
        self._outer: dict[str, Guess] = {}

    def note(
        self, value: Guess, kind: str, node: nodes.Node, wanted: Guess = EMPTY, detail: str = ""
    ) -> None:
        about = value.about
        if about and wanted.about != about and (type(about.name) is str or _tells(kind, wanted, about)):
            self.uses[node, kind, about] = Use(kind, about.part, node.start, node.end, wanted, detail)

    def expect(
        self, receiver: Guess, special: str, arguments: tuple[Argument, ...], node: nodes.Node, name: str = ""
    ) -> None:
        """Note what a callee, or else a special method of `receiver`, wants of its untyped arguments."""
        for argument in arguments if receiver.deferred or receiver.union != UNSEEN else ():
            if (about := argument.guess.about) and not (special and type(about.name) is Key):
                wanted = self.operations.expected(receiver, special, argument.position, *arguments)
                self.note(
                    argument.guess, "operand" if special else "passed on", node, wanted, special or name
                )

    def note_call(
        self, node: nodes.Call, callee: Guess, arguments: tuple[Argument, ...], outcome: Outcome
    ) -> None:
        is_loose = type(node.func) is nodes.Attribute and terms.is_vague(callee.union)
        if outcome.key or is_loose:
            values = tuple([arg.value for arg in node.args])
            known = MISSING if outcome.key else callee
            self.calls[node] = Called(
                node.name, outcome.key, known, outcome.is_bound or is_loose, arguments, values
            )
        if callee.deferred:
            self.expect(callee, "", arguments, node, node.name)
        for position, wanted in outcome.expected:
            given = arguments[position].guess
            self.note(given, "passed on", node, wanted, node.name)
            for function in given.union:
                if function.kind == "function" and function.is_own:
                    self._note_callback(function, wanted, node.args[position].value)

    def _note_callback(self, function: terms.Type, wanted: Guess, node: nodes.Expr) -> None:
        member = self.catalog.declaration(function)
        key = member.signatures[0].key if member and member.signatures else None
        for option in self.catalog.expanded(wanted.union):
            if key and option.is_a(terms.CALLABLE) and (params := parameters_of(option)):
                given = tuple(Argument(wanted.giving(types), at) for at, types in enumerate(params))
                is_bound = bool(function.args)
                self.calls[node] = Called(
                    function.last_name, key, MISSING, is_bound, given, (node,) * len(given)
                )

    def item(self, source: Guess, node: nodes.Node, is_async: bool = False) -> Guess:
        self.note(source, "iterated", node)
        return self.operations.item(source, is_async).standing_for(item_of(source))

    def outer(self, name: str) -> Guess:
        """The value of a name that the state does not hold."""
        if name not in self._outer:
            self._outer[name] = self._look_up(name)
        return self._outer[name]

    def _look_up(self, name: str) -> Guess:
        ctx, path, value_of = self.ctx, self.ctx.key.path, self.operations.value_of
        binder = symbols.binder_of(ctx.db, ctx.definition, name)
        if binder and binder.scope.node:
            if symbol := declared.local_symbol(ctx.db, binder, name):
                return value_of(symbol)
            return from_source(Source("captured", binder.key, name)) if binder.key != ctx.key else MISSING
        if symbol := declared.symbol(ctx.db, (path, name)):
            return value_of(symbol)
        if name in ("__name__", "__file__"):
            return Guess((STR,))
        if name == "NotImplemented":
            return EMPTY
        symbol = None if ctx.is_taken(name) else self.catalog.library.symbol(_BUILTINS, name)
        return value_of(symbol).doubted(0.8 if symbol and declared.has_blind_star(ctx.db, path) else 1)


def _tells(kind: str, wanted: Guess, result: About) -> bool:
    """Whether a use of a function's result names a type for it."""
    return kind in _TELLING and bool(wanted.union) and not result.part


def item_of(source: Guess) -> About | None:
    return About(source.about.name, "item") if source.about and not source.about.part else None
