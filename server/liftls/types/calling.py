"""What a call gives, and what it expects of its arguments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.semantic.calls.binding import map_actuals_to_formals
from liftls.syntax.facts import Key
from liftls.syntax.nodes import Passing
from liftls.types import terms, type_expressions
from liftls.types.guesses import LIKELY, MISSING, About, Argument, Guess, Source, defer, from_source, join_all
from liftls.types.members import Bound, Catalog, Found
from liftls.types.terms import ANY, NONE, SELF, TYPE, UNSEEN, Parameter, Signature, Type, Union

Pairs = list[tuple[Parameter, Argument]]

_MANAGERS = {
    "contextmanager": Type("AbstractContextManager", "contextlib"),
    "asynccontextmanager": Type("AbstractAsyncContextManager", "contextlib"),
}


class Outcome(NamedTuple):
    """`expected` has, by position, the type that the callee wants of each argument that asks."""

    result: Guess
    expected: Sequence[tuple[int, Guess]] = ()
    key: Key | None = None
    is_bound: bool = False


UNKNOWN_OUTCOME = Outcome(MISSING)


def paired(params: Sequence[Parameter], arguments: Sequence[Argument]) -> Pairs | None:
    """Each plain argument with its parameter. None if the call cannot be meant for these."""
    binding = map_actuals_to_formals(params, arguments)
    is_missing = not binding.unpacked and not all(param.has_default for param in binding.unbound)
    return None if binding.surplus or is_missing else binding.pairs


def wrapped(result: Guess, wrapper: str) -> Guess:
    """What a call gives, if the function is `async` or is a generator that is made into a manager."""
    if manager := _MANAGERS.get(wrapper):
        whole = result.giving((manager.of(result.union[0].arg(0)),) if result.union else UNSEEN)
    else:
        whole = result.giving((terms.COROUTINE.of((ANY,), (ANY,), result.union),)).standing_for(result.about)
    return defer(whole, "wrapped", (result, wrapper))


class Caller:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def call(self, callee: Type, arguments: Sequence[Argument]) -> Outcome:
        """A function's type argument is its receiver, if it is bound to one."""
        catalog = self._catalog
        if callee.kind == "function":
            if not (member := catalog.declaration(callee)):
                return UNKNOWN_OUTCOME
            if not callee.args:
                return self.method(Found(member, callee, {}), None, arguments)
            receiver = callee.args[0][0]
            cls = receiver.arg(0)[0] if receiver.is_a(TYPE) else receiver
            owner = catalog.as_base(cls, Type(callee.name.rpartition(".")[0], callee.home)) or cls
            found = Found(member, owner.bare, {**catalog.bound(owner), SELF: (cls,)})
            return self.method(found, receiver, arguments)
        if callee.is_a(TYPE) and len(callee.arg(0)) == 1:
            return self._construct(callee.arg(0)[0], arguments)
        if callee.is_a(terms.CALLABLE):
            plain = [argument for argument in arguments if not argument.keyword and not argument.star]
            pairs = zip(plain, parameters_of(callee), strict=False)
            expected = [(argument.position, Guess(types, 1, "declared")) for argument, types in pairs]
            return Outcome(Guess(callee.arg(1), 1, "declared"), expected)
        return self.named(callee, "__call__", arguments) or UNKNOWN_OUTCOME

    def named(self, receiver: Type, name: str, arguments: Sequence[Argument] = ()) -> Outcome | None:
        found = self._catalog.find(receiver, name)
        return self.method(found, receiver, arguments) if found and found.member.signatures else None

    def method(self, found: Found, receiver: Type | None, arguments: Sequence[Argument]) -> Outcome:
        how, signatures, _, wrapper = found.member
        is_bound = receiver is not None and (
            how == "classmethod" or (how != "static" and (found.owner.is_a(TYPE) or not receiver.is_a(TYPE)))
        )
        is_asked = any(argument.is_asking for argument in arguments)
        if len(signatures) == 1:
            needs_pairs = arguments and (is_asked or terms.is_generic(signatures[0].returns))
            pairs = paired(_formals(signatures[0], is_bound), arguments) if needs_pairs else None
            viable = [(signatures[0], pairs or [])]
            result = self._result(found, receiver, *viable[0])
        else:
            viable, results, is_chosen = [], [], False
            for signature, pairs, fits in self._overloads(
                signatures, receiver if is_bound else None, arguments
            ):
                viable.append((signature, pairs))
                if not is_chosen:
                    results.append(self._result(found, receiver, signature, pairs))
                # Past an overload that surely fits, no other is chosen.
                if (is_chosen := is_chosen or fits) and not is_asked:
                    break
            if not viable:
                return UNKNOWN_OUTCOME
            is_agreed = all(other.union == results[0].union for other in results)
            result = results[0] if is_agreed else results[0].doubted(0.7)
        if wrapper in _MANAGERS or (viable[0][0].is_async and not wrapper):
            result = wrapped(result, wrapper)
        elif wrapper:
            result = result.doubted(0.8)
        return Outcome(result, self._expected(found, viable) if is_asked else (), viable[0][0].key, is_bound)

    def _overloads(
        self, signatures: Sequence[Signature], receiver: Type | None, arguments: Sequence[Argument]
    ) -> Iterator[tuple[Signature, Pairs, bool]]:
        """Those that may fit, each with whether it surely does."""
        given = {argument.position: _exact(argument) for argument in arguments}
        for signature in signatures:
            formals = _formals(signature, receiver is not None)
            if (pairs := paired(formals, arguments)) is None:
                continue
            checks = [(given[argument.position], param.type) for param, argument in pairs]
            if receiver and len(formals) < len(signature.params) and not receiver.is_a(TYPE):
                checks.append(((receiver,), signature.params[0].type))
            answers = [self._catalog.fits(actual, formal) for actual, formal in checks if formal]
            if False not in answers:
                yield signature, pairs, all(answers)

    def _result(self, found: Found, receiver: Type | None, signature: Signature, pairs: Pairs) -> Guess:
        key, returns = signature.key, signature.returns
        if not returns:
            return from_source(Source("result", key), About(key)) if key else MISSING
        # The stubs leave it out that a group may not have matched.
        confidence = LIKELY if found.owner[:2] == ("Match", "re") else 1
        if terms.is_generic(returns):
            solved: Bound = {}
            if receiver and signature.params and found.member.how != "static":
                self._catalog.unify(signature.params[0].type, (receiver,), solved)
            for param, argument in pairs:
                if terms.is_generic(param.type) or any(part.kind == "alias" for part in param.type):
                    self._catalog.unify(param.type, argument.guess.union, solved)
                    confidence = min(confidence, argument.guess.confidence)
            returns = terms.substituted(returns, solved | found.bound)
        return Guess(returns, confidence, "declared" if key else "library")

    def _expected(self, found: Found, viable: list[tuple[Signature, Pairs]]) -> list[tuple[int, Guess]]:
        wanted: dict[int, list[Guess]] = {}
        for signature, pairs in viable:
            for param, argument in pairs:
                if argument.is_asking:
                    wanted.setdefault(argument.position, []).append(self._wanted(found, signature.key, param))
        return [(position, join_all(guesses)) for position, guesses in wanted.items()]

    def _wanted(self, found: Found, key: Key | None, param: Parameter) -> Guess:
        if not (types := param.type):
            return from_source(Source("parameter", key, param.name)) if key else MISSING
        if terms.is_generic(types):
            bounds = {variable: self._catalog.meaning(variable) for variable in terms.variables_in(types)}
            types = terms.substituted(types, bounds | found.bound)
        return Guess(types, 1, "declared" if key else "library")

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
        generic = cls if cls.args else cls._replace(args=tuple((variable,) for variable in shape.variables))
        found = self._constructor(generic) if arguments else None
        outcome = self.method(found, generic, arguments) if found else UNKNOWN_OUTCOME
        made = outcome.result
        if shape.variables and not arguments and not cls.args and not cls.is_own:
            made = Guess((cls.of(*[()] * len(shape.variables)),))
        elif cls.is_own or cls.args or not shape.variables or not any(map(cls.is_a, made.union)):
            creator = cls.is_own and catalog.find(cls, "__new__")
            made = Guess((cls,), LIKELY if creator and creator.owner.is_own else 1)
        elif cls.is_a(terms.TUPLE):
            made = made.giving((cls.of(made.union[0].arg(0), (terms.ELLIPSIS,)),))
        is_container = cls.home in ("builtins", "collections") and bool(shape.variables)
        return Outcome(Guess(made.union, made.confidence, "built" if is_container else "made"), *outcome[1:])

    def _constructor(self, generic: Type) -> Found | None:
        """A class's constructor, as a method that returns the instance."""
        catalog = self._catalog
        methods = filter(None, (catalog.find(generic, name) for name in ("__init__", "__new__")))
        found = next((new for new in methods if new.owner != terms.OBJECT and new.member.signatures), None)
        if catalog.shape(generic).fields is not None and not (found and found.owner.is_a(generic)):
            mro = [cls for cls in (generic, *catalog.ancestry(generic)) if cls.kind == "class"]
            fields = {field.name: field for cls in reversed(mro) for field in catalog.shape(cls).fields or ()}
            params = (Parameter("self", Passing.EITHER, (), False), *fields.values())
            return Found(terms.Member("method", (Signature(params, (generic,)),)), generic.bare, {})
        if found is None:
            return None
        signatures = []
        for params, returns, is_async, key in found.member.signatures:
            if not any(map(generic.is_a, returns)):
                # A stub's `__init__` may annotate `self` with what it makes.
                own = params[0].type if params and not key else ()
                returns = own if own and own[0].is_a(generic) else (generic,)
            if params and params[0].type:
                params = (params[0]._replace(type=()), *params[1:])
            signatures.append(Signature(params, returns, is_async, key))
        bound = {name: types for name, types in found.bound.items() if name != SELF and types != (name,)}
        return Found(terms.Member("method", tuple(signatures)), found.owner, bound)


def parameters_of(function: Type) -> tuple[Union, ...]:
    """The parameter types of a `Callable`, if it lists them."""
    listed = function.arg(0)
    return listed[0].args if listed and listed[0].is_a(terms.PARAMETERS) else ()


def _formals(signature: Signature, is_bound: bool) -> Sequence[Parameter]:
    params = signature.params
    return params[1:] if is_bound and params and params[0].passing is not Passing.VAR_POSITIONAL else params


def _exact(argument: Argument) -> Union:
    if argument.constant is not None:
        return (type_expressions.literal(argument.constant),)
    return terms.without(argument.guess.union, NONE) or argument.guess.union
