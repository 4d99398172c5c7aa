"""Write the helpers that build the objects of a test, and that vary their state by calling their methods."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from liftls.db.queries import Database
from liftls.errors import Unfit
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import CLASS_BODY, context, defined_names
from liftls.semantic.symbols import Ref
from liftls.session.codegen import constructors, hierarchy, wholeness
from liftls.session.codegen.checks import Checks, enclosed, preconditions_of
from liftls.session.codegen.harm import harm_of, only_changes_self
from liftls.session.codegen.names import Names, snake_case
from liftls.session.codegen.parameters import Formal, drawn, formals_of
from liftls.session.codegen.strategies import Strategies
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types.members import catalog_of

# How deep objects may be nested. A recursive class ends there.
_DEPTH = 3
_MOST_SUBCLASSES = _MOST_FACTORIES = 3
_MOST_TRIED = 12
_MOST_METHODS = 6
_MOST_CALLS = 5
_MUTATORS = ("__setitem__", "__delitem__")

_AFTER_CALLS = '''\
def \0(instance, calls):
    """An object after some calls of its methods."""
    for method, arguments in calls:
        method(instance, *arguments)
    return instance'''


class Receiver(NamedTuple):
    """The objects on which a method is tested."""

    cls: Ref
    strategy: str
    # The fields that they may lack, and that the method reads on some paths.
    missing: Sequence[str]
    # Whether the class has another method of that name.
    is_overridden: bool


class Objects:
    """Gives strategies for the project's classes, and raises `Unfit` for one that cannot be built.

    `home` is the file under test. Arguments that a constructor or an earlier call refuses are not
    under test, so such an example is dropped.
    """

    def __init__(self, db: Database, names: Names, checks: Checks, home: str) -> None:
        self._db, self._names, self._checks, self._home = db, names, checks, home
        self._built: dict[tuple[Ref, int], str | Unfit] = {}
        # Whether the type of some argument that builds or changes an object is a guess.
        self.has_guesses = False

    @property
    def classes(self) -> list[Ref]:
        """Those that have a strategy so far."""
        return list(dict.fromkeys(cls for (cls, _), found in self._built.items() if isinstance(found, str)))

    def strategies(
        self, path: str, keeps_small: bool, depth: int = _DEPTH, is_tame: bool = False
    ) -> Strategies:
        instances = partial(self._instances, depth=depth)
        return Strategies(self._names, catalog_of(self._db, path), instances, keeps_small, is_tame)

    def receiver(self, ctx: FunctionContext, is_made: bool = True) -> Receiver:
        """A class whose instances run a method. Unless `is_made`, the test makes them itself."""
        db, name = self._db, ctx.function.name.id
        assert ctx.definition.owner
        owner, first = Ref(ctx.definition.owner, ctx.key.path), None
        is_abstract = symbols.has_decorator(ctx.definition, "abstractmethod")
        is_abstract |= wholeness.is_stub(ctx)
        usable: list[Receiver] = []
        for cls, is_unfinished in self._candidates(owner):
            if is_unfinished and usable:
                break
            method = hierarchy.method_of(db, cls, name)
            is_overridden = bool(method and method[:2] != ctx.key[:2]) and not is_abstract
            if is_overridden and not is_made:
                continue
            try:
                wholeness.check_concrete(db, cls)
                missing = wholeness.missing_fields(db, cls, method if method and is_abstract else ctx.key)
                usable.append(
                    Receiver(cls, self._exact(cls, _DEPTH + 1) if is_made else "", missing, is_overridden)
                )
            except Unfit as fault:
                first = first or fault
            if usable and not (usable[-1].missing or usable[-1].is_overridden):
                break
        if not usable:
            raise _unbuilt(owner, first)
        best = min(usable, key=lambda found: (found.is_overridden, len(found.missing)))
        return best._replace(strategy=self._varied(best.cls, best.strategy)) if is_made else best

    def _instances(self, cls: Ref, depth: int) -> str:
        """Those of a class, or if it cannot have any, of its subclasses."""
        if depth <= 0 and not constructors.is_enum(self._db, cls):
            raise Unfit("objects would have to be nested too deeply")
        found, first = list[str](), None
        for candidate, is_unfinished in self._candidates(cls):
            if is_unfinished and found:
                break
            try:
                found.append(self._exact(candidate, depth))
            except Unfit as fault:
                first = first or fault
            if (found and candidate == cls) or len(found) == _MOST_SUBCLASSES:
                break
        if not found:
            raise _unbuilt(cls, first)
        return " | ".join(found)

    def _candidates(self, cls: Ref) -> Iterator[tuple[Ref, bool]]:
        """A class and its subclasses, each with whether it is unfinished. Those that are come last."""
        unfinished = []
        for candidate in islice(hierarchy.candidates(self._db, cls), _MOST_TRIED):
            if wholeness.is_unfinished(self._db, candidate):
                unfinished.append(candidate)
            else:
                yield candidate, False
        yield from ((candidate, True) for candidate in unfinished)

    def _exact(self, cls: Ref, depth: int) -> str:
        if (cls, depth) not in self._built:
            try:
                self._built[cls, depth] = self._build(cls, depth)
            except Unfit as fault:
                self._built[cls, depth] = fault
        if isinstance(found := self._built[cls, depth], Unfit):
            raise found
        return found

    def _build(self, cls: Ref, depth: int) -> str:
        db, names = self._db, self._names
        if context(db, cls.path or "").is_test and cls.path != self._home:
            raise Unfit("it belongs to the tests")
        wholeness.check_concrete(db, cls)
        if constructors.is_enum(db, cls):
            return f"{names.st}.sampled_from(list({names.of(cls)}))"
        self._check_harmless(cls, None)
        try:
            return self._made_by(constructors.constructor_of(db, cls), cls, depth)
        except Unfit:
            found = []
            for factory in constructors.factories(db, cls):
                with suppress(Unfit):
                    found.append(self._made_by(factory, cls, depth))
            if not found:
                raise
            return " | ".join(found[:_MOST_FACTORIES])

    def _check_harmless(self, cls: Ref, factory: Key | None) -> None:
        others = filter(None, (factory, hierarchy.method_of(self._db, cls, "__del__")))
        for key in (*constructors.creators(self._db, cls), *others):
            if harm := harm_of(self._db, key, cls, self.classes):
                raise Unfit(f"`{key.name}` {harm}; pass in what does that, so that a test can leave it out")

    def _made_by(self, constructor: constructors.Constructor, cls: Ref, depth: int) -> str:
        names = self._names
        callee = Ref(constructor.factory.name, cls.path) if constructor.factory else cls
        strategies = self.strategies(cls.path or "", True, depth - 1, is_tame=True)
        # A field tends to be the argument of the same name.
        tests = [re.sub(r"\bself\._?", "", text) for _, text in self._checks.invariants(cls)]
        homes = [formal.ctx for formal in constructor.formals[:1] if formal.ctx.scope.params]
        tests += [text for home in homes for text in preconditions_of(home)]
        values = self._arguments(strategies, constructor.formals, tests)
        # Its arguments may be of classes that were not known before.
        self._check_harmless(cls, constructor.factory)
        variables = self._variables(values)
        arguments = _passed(constructor.formals, variables)
        if constructor.content:
            values["content"] = strategies.within((constructor.content,))
            arguments = [variables.setdefault("content", names.local("content"))]
        instance = names.local("instance", variables.values())
        lines = [
            *(self._assume(test) for home in homes for test in self._checks.unenforced(home, variables)),
            f"{instance} = {names.of(callee)}({', '.join(arguments)})",
        ]
        ending = [*map(self._assume, self._checks.of_instance(cls, instance)), f"return {instance}"]
        stem = snake_case(callee.name)
        maker = names.helper(f"new_{stem}", self._function(list(variables.values()), lines, ending))
        parts = [maker, *(f"{variables[name]}={strategy}" for name, strategy in values.items())]
        return names.helper(f"any_{stem}", f"\0 = {_spread(f'{names.st}.builds', parts)}")

    def _varied(self, cls: Ref, fresh: str) -> str:
        """The instances of `fresh`, after a few calls of the public methods that only change them."""
        offered, st = dict(islice(self._steps(cls), _MOST_METHODS)), self._names.st
        # One call may store an object whose methods another calls.
        steps = [step for key, step in offered.items() if only_changes_self(self._db, key, cls, self.classes)]
        if not steps:
            return fresh
        choices = _spread(f"{st}.one_of", steps) if steps[1:] else steps[0]
        calls = self._names.helper(f"{snake_case(cls.name)}_call", f"\0 = {choices}")
        driver = self._names.helper("after_calls", _AFTER_CALLS)
        return f"{st}.builds({driver}, {fresh}, {st}.lists({calls}, max_size={_MOST_CALLS}))"

    def _steps(self, cls: Ref) -> Iterator[tuple[Key, str]]:
        db = self._db
        ancestors = [ancestor for ancestor in hierarchy.ancestors(db, cls) if ancestor.path]
        listed = (name for owner in ancestors for name in defined_names(db, owner.path or "", owner.name))
        for name in dict.fromkeys(listed):
            key = hierarchy.method_of(db, cls, name) if name[0] != "_" or name in _MUTATORS else None
            if (
                key
                and _is_plain_method(ctx := FunctionContext(db, key))
                and only_changes_self(db, key, cls, ())
            ):
                with suppress(Unfit):
                    wholeness.missing_fields(db, cls, key)
                    yield key, self._step(ctx, name)

    def _step(self, ctx: FunctionContext, name: str) -> str:
        """The strategy for one call: a function that makes it, and its arguments."""
        assert ctx.receiver
        formals = formals_of(ctx)
        strategies = self.strategies(ctx.key.path, True, _DEPTH - 1, is_tame=True)
        values = self._arguments(strategies, formals, preconditions_of(ctx))
        variables = self._variables(values)
        instance = self._names.local("instance", variables.values())
        assumed = self._checks.unenforced(ctx, {**variables, ctx.receiver.name: instance})
        # A call that is not allowed is left out. Dropping the whole example for it would leave too few.
        lines = [line for test in assumed for line in (f"if not ({test}):", "    return")]
        lines.append(f"{instance}.{name}({', '.join(_passed(formals, variables))})")
        source = self._function([instance, *variables.values()], lines, [])
        caller = self._names.helper(f"call_{name.strip('_')}", source)
        return strategies.call(
            "tuples", strategies.call("just", caller), strategies.call("tuples", *values.values())
        )

    def _arguments(
        self, strategies: Strategies, formals: Sequence[Formal], tests: Sequence[str]
    ) -> dict[str, str]:
        """A strategy for each parameter, but for those with a default that nothing can be drawn for."""
        found = {}
        for formal in formals:
            try:
                values = drawn(strategies, formal, tests)
                found[formal.param.name] = values.strategy
                self.has_guesses |= values.is_guess
            except Unfit as fault:
                if formal.param.default and formal.param.passing is not nodes.Passing.POSITIONAL_ONLY:
                    continue
                if "; " in str(fault):
                    raise
                step = "give it a type that liftls can draw" if formal.annotation else "annotate it"
                place = formal.ctx.key.name.removesuffix(f".{CLASS_BODY}")
                raise Unfit(f"{fault}; {step} in `{place}`, or trace tests that call that") from None
        return found

    def _variables(self, values: Mapping[str, str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for name in values:
            found[name] = self._names.local(name, {*values, *found.values()} - {name})
        return found

    def _assume(self, test: str) -> str:
        return f"{self._names.hypothesis}.assume({enclosed(test)})"

    def _function(self, parameters: Sequence[str], tried: Sequence[str], ending: Sequence[str]) -> str:
        lines = ["try:", *(f"    {line}" for line in tried), "except (Exception, SystemExit):"]
        lines += [f"    {self._names.hypothesis}.reject()", *ending]
        return "\n    ".join([f"def \0({', '.join(parameters)}):", *lines])


def _unbuilt(cls: Ref, fault: Unfit | None) -> Unfit:
    advice = "" if "; " in str(fault) else "; a subclass that liftls can build would do"
    return Unfit(f"`{cls.name}` cannot be built, since {fault}{advice}")


def _is_plain_method(ctx: FunctionContext) -> bool:
    """Whether calling it on an instance runs its body."""
    is_bound_otherwise = any(
        re.search("property|classmethod|contextmanager", symbols.decorator_name(decorator))
        for decorator in ctx.function.decorators
    )
    return bool(ctx.receiver) and not (is_bound_otherwise or ctx.function.is_async or ctx.scope.is_generator)


def _passed(formals: Sequence[Formal], variables: Mapping[str, str]) -> list[str]:
    """The arguments of a call. They go by name once a parameter has been left out."""
    found, is_named = [], False
    for param in (formal.param for formal in formals):
        is_named |= param.name not in variables or param.passing is nodes.Passing.KEYWORD_ONLY
        if param.stars:
            is_passed = param.name in variables and not (is_named and param.stars == "*")
            found += [param.stars + variables[param.name]] if is_passed else []
        elif param.name in variables:
            found.append(f"{param.name}={variables[param.name]}" if is_named else variables[param.name])
    return found


def _spread(function: str, arguments: Sequence[str]) -> str:
    """A call, with an argument on each line if it has several."""
    if len(arguments) == 1:
        return f"{function}({arguments[0]})"
    return "".join([f"{function}(\n", *(f"    {argument},\n" for argument in arguments), ")"])
