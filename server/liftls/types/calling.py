"""What a call gives, and what it expects of its arguments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.semantic.calls.binding import map_actuals_to_formals
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.syntax.nodes import Passing
from liftls.types import terms, type_expressions
from liftls.types.guesses import MISSING, About, Argument, Earlier, Guess, either
from liftls.types.members import Bound, Catalog, Found
from liftls.types.terms import NONE, SELF, TYPE, UNSEEN, Parameter, Signature, Type, Union

Pairs = list[tuple[Parameter, Argument]]

_MANAGERS = {
    "contextmanager": Type("AbstractContextManager", "contextlib"),
    "asynccontextmanager": Type("AbstractAsyncContextManager", "contextlib"),
}


class Outcome(NamedTuple):
    """`expected` has a type for each argument of which the callee wants one."""

    result: Guess
    expected: Sequence[tuple[Argument, Guess]] = ()
    key: Key | None = None
    is_bound: bool = False


def paired(params: Sequence[Parameter], arguments: Sequence[Argument]) -> Pairs | None:
    """Each plain argument with its parameter. None if the call cannot be meant for these."""
    binding = map_actuals_to_formals(params, arguments)
    is_missing = not binding.unpacked and not all(param.has_default for param in binding.unbound)
    return None if binding.surplus or is_missing else binding.pairs


def exact(argument: Argument) -> Union:
    """With the very value of a constant, since overloads tell those apart."""
    node = argument.node
    is_plain = isinstance(node, nodes.Constant) or (isinstance(node, nodes.Str) and not node.is_bytes)
    value = getattr(node, "value", None) if is_plain else None
    return (type_expressions.literal(value),) if isinstance(value, str | int) else argument.guess.union


class Caller:
    def __init__(self, catalog: Catalog, earlier: Earlier) -> None:
        self._catalog, self._earlier = catalog, earlier

    def call(self, callee: Type, arguments: Sequence[Argument]) -> Outcome:
        """A function's argument is its receiver, if it is bound to one."""
        catalog = self._catalog
        if callee.kind == "function":
            receiver = callee.args[0][0] if callee.args else None
            if receiver is None:
                member = catalog.declaration(callee)
                return self.method(Found(member, callee, {}), None, arguments) if member else Outcome(MISSING)
            cls = receiver.arg(0)[0] if receiver.is_a(TYPE) else receiver
            owner = catalog.as_base(cls, callee._replace(name=callee.name.rpartition(".")[0])) or cls
            member, bound = catalog.declaration(callee), {**catalog.bound(owner), SELF: (cls,)}
            return (
                self.method(Found(member, owner.bare, bound), receiver, arguments)
                if member
                else Outcome(MISSING)
            )
        if callee.is_a(TYPE) and len(callee.arg(0)) == 1:
            return self._construct(callee.arg(0)[0], arguments)
        if callee.is_a(terms.CALLABLE):
            wanted = (
                callee.arg(0)[0].args if callee.arg(0) and callee.arg(0)[0].is_a(terms.PARAMETERS) else ()
            )
            plain = [one for one in arguments if not one.keyword and not one.star]
            expected = [(one, Guess(types, 1, "declared")) for one, types in zip(plain, wanted, strict=False)]
            return Outcome(Guess(callee.arg(1), 1, "declared"), expected)
        return self.named(callee, "__call__", arguments) or Outcome(MISSING)

    def named(self, receiver: Type, name: str, arguments: Sequence[Argument] = ()) -> Outcome | None:
        found = self._catalog.find(receiver, name)
        return self.method(found, receiver, arguments) if found and found.member.signatures else None

    def method(self, found: Found, receiver: Type | None, arguments: Sequence[Argument]) -> Outcome:
        member = found.member
        on_class = receiver is not None and receiver.is_a(TYPE) and not found.owner.is_a(TYPE)
        is_bound = receiver is not None and (
            member.how == "classmethod" or (member.how != "static" and not on_class)
        )
        viable = list(self._viable(member.signatures, receiver if is_bound else None, arguments))
        if not viable:
            return Outcome(MISSING)
        # Past an overload that surely fits, no other is chosen.
        last = next((n for n, (_, _, fits) in enumerate(viable) if fits), len(viable))
        results = [self._result(found, receiver, one, pairs) for one, pairs, _ in viable[: last + 1]]
        result = (
            results[0] if all(one.union == results[0].union for one in results) else results[0].doubted(0.7)
        )
        key = viable[0][0].key
        if manager := _MANAGERS.get(member.wrapper):
            result = result.giving((manager.of(result.union[0].arg(0)),) if result.union else UNSEEN)
        elif member.wrapper:
            result = result.doubted(0.8)
        elif viable[0][0].is_async:
            result = result._replace(union=(terms.COROUTINE.of((terms.ANY,), (terms.ANY,), result.union),))
        return Outcome(result, self._expected(found, [one[:2] for one in viable]), key, is_bound)

    def _viable(
        self, signatures: Sequence[Signature], receiver: Type | None, arguments: Sequence[Argument]
    ) -> Iterator[tuple[Signature, Pairs, bool]]:
        for one in signatures:
            takes_receiver = bool(
                receiver and one.params and one.params[0].passing is not Passing.VAR_POSITIONAL
            )
            pairs = paired(one.params[takes_receiver:], arguments)
            if pairs is None or len(signatures) == 1:
                yield from [(one, pairs or [], True)] * (len(signatures) == 1)
                continue
            checks = [(exact(argument), param.type) for param, argument in pairs]
            if receiver and takes_receiver and not receiver.is_a(TYPE):
                checks.append(((receiver,), one.params[0].type))
            answers = [
                self._catalog.fits(terms.without(has, NONE) or has, wants) for has, wants in checks if wants
            ]
            if False not in answers:
                yield one, pairs, all(answers)

    def _result(self, found: Found, receiver: Type | None, signature: Signature, pairs: Pairs) -> Guess:
        key = signature.key
        # The stubs leave it out that a group may not have matched.
        guess = Guess(
            signature.returns,
            0.95 if found.owner[:2] == ("Match", "re") else 1,
            "declared" if key else "library",
        )
        if not signature.returns:
            guess = self._earlier.result(key)._replace(about=About(key)) if key else MISSING
        if not any(one.kind == "variable" or one == SELF for one in terms.parts(guess.union)):
            return guess
        solved: Bound = {}
        if receiver and signature.params and found.member.how != "static":
            self._catalog.unify(signature.params[0].type, (receiver,), solved)
        for param, argument in pairs:
            if terms.variables_in(param.type) or any(one.kind == "alias" for one in param.type):
                self._catalog.unify(param.type, argument.guess.union, solved)
                guess = guess.doubted(argument.guess.confidence)
        return guess._replace(union=terms.substituted(guess.union, solved | found.bound))

    def _expected(self, found: Found, viable: list[tuple[Signature, Pairs]]) -> list[tuple[Argument, Guess]]:
        wanted: dict[Argument, list[Guess]] = {}
        for signature, pairs in viable:
            for param, argument in pairs:
                if not argument.guess.about and not any(
                    one.kind == "function" for one in argument.guess.union
                ):
                    continue
                key = signature.key
                guess = Guess(param.type, 1, "declared" if key else "library")
                if not param.type:
                    guess = self._earlier.parameter(key, param.name) if key else MISSING
                if terms.variables_in(guess.union):
                    guess = guess._replace(union=self._settled(guess.union, found.bound))
                wanted.setdefault(argument, []).append(guess)
        return [(argument, either(guesses)) for argument, guesses in wanted.items()]

    def _settled(self, types: Union, bound: Bound) -> Union:
        limits = {one: self._catalog.meaning(one) for one in terms.variables_in(types) if one not in bound}
        return terms.substituted(types, limits | bound)

    def _construct(self, cls: Type, arguments: Sequence[Argument]) -> Outcome:
        catalog = self._catalog
        if cls.kind != "class":
            return Outcome(Guess((cls,), 1, "made") if cls.kind in ("alias", "variable") else MISSING)
        shape = catalog.shape(cls)
        if cls.is_a(TYPE):
            given = catalog.classes(arguments[0].guess.union) if len(arguments) == 1 else UNSEEN
            return Outcome(arguments[0].guess.giving((TYPE.of(given),)) if arguments else MISSING)
        if not cls.is_own and terms.UNKNOWN in shape.bases and not catalog.library.file_of(cls.home):
            return Outcome(Guess((cls,), 0.8, "made"))  # Only its spelling says that it is a class.
        generic = cls if cls.args else cls._replace(args=tuple((one,) for one in shape.variables))
        found = self._maker(generic)
        outcome = self.method(found, generic, arguments) if found else Outcome(MISSING)
        made = outcome.result
        if cls.is_own or cls.args or not shape.variables or not any(one.is_a(cls) for one in made.union):
            creator = catalog.find(cls, "__new__")
            made = Guess((cls,), 0.95 if creator and creator.owner.is_own else 1)
        elif cls.is_a(terms.TUPLE):
            made = made.giving((cls.of(made.union[0].arg(0), (terms.ELLIPSIS,)),))
        if shape.variables and not arguments and not cls.args and not cls.is_own:
            made = Guess((cls.of(*[()] * len(shape.variables)),))
        is_container = cls.home in ("builtins", "collections") and bool(shape.variables)
        return outcome._replace(
            result=Guess(made.union, made.confidence, "built" if is_container else "made")
        )

    def _maker(self, generic: Type) -> Found | None:
        """A class's constructor, as a method that returns the instance."""
        catalog = self._catalog
        makers = [maker for name in ("__init__", "__new__") if (maker := catalog.find(generic, name))]
        found = next((one for one in makers if one.owner != terms.OBJECT and one.member.signatures), None)
        line = [one for one in (generic, *catalog.ancestry(generic)) if one.kind == "class"]
        if catalog.shape(generic).fields is not None and not (found and found.owner.is_a(generic)):
            fields = {one.name: one for cls in reversed(line) for one in catalog.shape(cls).fields or ()}
            params = (Parameter("self", Passing.EITHER, (), False), *fields.values())
            return Found(terms.Member("method", (Signature(params, (generic,)),)), generic.bare, {})
        if found is None:
            return None
        signatures = []
        for one in found.member.signatures:
            own = one.params[0].type if one.params and not one.key else ()
            is_telling = any(each.is_a(generic) for each in one.returns)
            returns = one.returns if is_telling else own if own and own[0].is_a(generic) else (generic,)
            params = tuple(p._replace(type=()) if not n else p for n, p in enumerate(one.params))
            signatures.append(one._replace(params=params, returns=returns))
        bound = {k: v for k, v in found.bound.items() if k != SELF and v != (k,)}
        return Found(terms.Member("method", tuple(signatures)), found.owner, bound)
