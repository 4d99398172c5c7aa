"""Choose the values that a test draws for a parameter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from liftls.analyses.specs.conditions import condition
from liftls.errors import Unfit
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.session.codegen import doctests, examples, items, literals, usage
from liftls.session.codegen.bounds import Bounds, bounds_of, constraints_in
from liftls.session.codegen.strategies import Strategies
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression
from liftls.types import declared, terms, type_expressions
from liftls.types.members import catalog_of
from liftls.types.terms import Union
from liftls.verify.annotations import expanded_type

_TYPE_NODES = (
    nodes.Name | nodes.Attribute | nodes.Subscript | nodes.BinOp | nodes.Constant | nodes.Str | nodes.Display
)
_SCALARS = (terms.INT, terms.FLOAT, terms.STR, terms.BYTES, terms.NONE)
_MOST_COLLECTED = 4


class Formal(NamedTuple):
    """A parameter, and the definition that its annotation and its default stand in."""

    ctx: FunctionContext
    param: nodes.Param
    annotation: str | None
    # Whether it serves to make an object for a test, which then cannot run unless the call succeeds.
    is_building: bool = False
    # For a field, what its class assigns to it.
    description: str = ""


class Drawn(NamedTuple):
    """A strategy. `origin` says what it rests on, if that is not the parameter's annotation."""

    strategy: str
    origin: str = ""

    @property
    def is_guess(self) -> bool:
        """Whether its values may be of a type that the function does not take."""
        return self.origin not in ("", "its default", "its docstring")


def formals_of(ctx: FunctionContext, is_building: bool = False) -> list[Formal]:
    """Those that a call must name. `*args` and `**kwargs` only build an object, as its doctests show."""
    return [
        Formal(ctx, param, ctx.text(param.annotation) if param.annotation else None, is_building)
        for param in ctx.params
        if not param.stars or (is_building and doctests.collected_by(ctx, param))
    ]


def drawn(strategies: Strategies, formal: Formal, tests: Sequence[str], is_valid: bool = True) -> Drawn:
    """The values of a parameter: those that may meet the conditions `tests`, or unless `is_valid` any.

    Raises:
        Unfit: If nothing shows what it takes, or no value of that can be made.
    """
    name = formal.param.name
    declarations = (formal.annotation or "", formal.description)
    tests = [*tests, *(test for text in declarations for test in constraints_in(name, text))]
    chooser = _Chooser(strategies, formal, *bounds_of(name, tests), is_valid)
    return chooser.starred() if formal.param.stars else chooser.named()


def default_of(strategies: Strategies, formal: Formal) -> str | None:
    """Source for a parameter's default, if it is a literal or a name."""
    ctx, default = formal.ctx, formal.param.default
    if default and (dotted := nodes.dotted(default)):
        return strategies.names.spelled(ctx, dotted, {})
    return examples.constant(strategies.names, ctx, default) if default else None


class _Chooser:
    def __init__(self, strategies: Strategies, formal: Formal, value: Bounds, size: Bounds, is_valid: bool):
        self._strategies, self._formal, self._names = strategies, formal, strategies.names
        self._ctx, self._param, self._annotation = formal[:3]
        self._value, self._size, self._is_valid = value, size, is_valid
        self._is_of_function = isinstance(self._ctx.scope.node, nodes.FunctionDef)
        self._is_building = formal.is_building
        self._is_of_constructor = self._is_building or self._ctx.key.name.endswith((".__init__", ".__new__"))

    def starred(self) -> Drawn:
        shown = doctests.collected_by(self._ctx, self._param)[: examples.MOST_VALUES]
        if shown and (self._is_building or not self._annotation):
            return Drawn(self._like(shown), examples.IN_DOCTESTS)
        if self._param.stars == "*" and self._annotation:
            rest = terms.TUPLE.of(self._read(self._annotation), (terms.ELLIPSIS,))
            return Drawn(self._strategies.within((rest,), size=self._size if self._is_valid else None))
        return Drawn(self._strategies.call("builds", "tuple" if self._param.stars == "*" else "dict"))

    def _like(self, shown: Sequence[tuple[str, str]]) -> str:
        """A few of the arguments that doctests give to `*args` or `**kwargs`, or of others of their types."""
        call, by_keyword = self._strategies.call, {}
        for keyword in dict.fromkeys(keyword for keyword, _ in shown):
            values = [text for other, text in shown if other == keyword]
            types = literals.types_of(values)
            others = [self._strategies.within(types)] if types else []
            by_keyword[keyword] = " | ".join([self._sampled(values), *others])
        if self._param.stars == "*":
            return f"{call('lists', by_keyword[''], max_size=_MOST_COLLECTED)}.map(tuple)"
        entries = ", ".join(f"{keyword!r}: {strategy}" for keyword, strategy in by_keyword.items())
        return call("fixed_dictionaries", "{}", f"optional={{{entries}}}")

    def named(self) -> Drawn:
        default, name = default_of(self._strategies, self._formal), self._param.name
        try:
            return self._declared(self._annotation) if self._annotation else self._guessed(default)
        except Unfit as fault:
            # What callers pass may be narrower than the annotation, and so can be made.
            if self._annotation and self._is_of_function and not default:
                with suppress(Unfit):
                    return self._guessed(None)
            if default:
                return Drawn(self._sampled([default]), "its default")
            if self._annotation:
                raise Unfit(f"no value can be made for `{name}`: {fault}") from None
            raise

    def _declared(self, annotation: str) -> Drawn:
        types = self._read(annotation)
        if self._needs_hypothesis(annotation, types):
            return Drawn(self._strategies.call("from_type", self._names.spelled(self._ctx, annotation, {})))
        strategy, values = self._of(types), self._usual(types)
        # Random text seldom gets past a parser, and real text does.
        if terms.STR in types and self._is_of_function:
            if self._is_of_constructor:
                known = examples.examples_of(self._names, self._ctx, self._param).values
            else:
                known = list(dict.fromkeys(examples.traced_values(self._ctx, self._param)))
            if texts := [text for text in known if text[0] in "'\""][: examples.MOST_VALUES]:
                values = list(dict.fromkeys([*values, *texts]))
            else:
                self._check_unparsed(types)
        return Drawn(f"{self._sampled(values)} | {strategy}" if values else strategy)

    def _usual(self, types: Union) -> list[str]:
        """The default, which may be the only value that works, unless the type gives it often enough.

        A name counts only for a plain value. Any other object would be shared, and might do harm.
        """
        default = default_of(self._strategies, self._formal)
        if not default or default in ("True", "False", "...") or self._value.choices:
            return []
        if default == "None" and terms.NONE in types:
            return []
        return [default] if literals.rewritten(default) or all(part in _SCALARS for part in types) else []

    def _check_unparsed(self, types: Union) -> None:
        """Raises `Unfit` if an object is made from text of some form, and no example of that is known."""
        is_text = terms.without(types, terms.BYTES) == (terms.STR,)
        if is_text and self._is_building and usage.is_parsed(self._ctx, self._param):
            raise Unfit(
                "it is parsed, and no valid text is known; pass some in a test or a docstring's example"
            )

    def _read(self, annotation: str) -> Union:
        node = parse_expression(annotation)
        if isinstance(node, nodes.Str) and node.value:
            return self._read(node.value)
        if node is None or not (_is_plain(node) or "Annotated[" in annotation):
            raise Unfit(f"`{annotation}` is not a plain type")
        db, here = self._ctx.db, self._ctx.definition
        written = type_expressions.read(
            type_expressions.parsed(annotation), lambda name: declared.resolve(db, here, name)
        )
        own = (declared.own(here.owner, here.key.path),) if here.owner else None
        types = terms.mapped(written or terms.UNSEEN, lambda part: own if part == terms.SELF else None)
        return catalog_of(db, here.key.path).expanded(types)

    def _needs_hypothesis(self, annotation: str, types: Union) -> bool:
        """Whether a builtin type comes with metadata, which Hypothesis reads when the test runs."""
        db, here, node = self._ctx.db, self._ctx.definition, parse_expression(annotation)
        is_builtin = all(
            part.home in ("builtins", "") and part != terms.UNKNOWN for part in terms.parts(types)
        )
        if not (is_builtin and node and _is_plain(node)) or any(
            isinstance(part, nodes.Str) for part in nodes.walk(node)
        ):
            return False
        with suppress(Unfit):
            if terms.has_unknown(expanded_type(db, here, annotation)) and self._is_of_function:
                return bool(condition(self._ctx, annotation, "precondition"))
        return False

    def _guessed(self, default: str | None) -> Drawn:
        ctx, param = self._ctx, self._param
        if param.default and isinstance(evaluate(param.default), bool):
            return Drawn(self._strategies.call("booleans"), "its default")
        known = items.of_one_type(ctx, param, examples.examples_of(self._names, ctx, param))
        values = list(dict.fromkeys([*filter(None, [default]), *known.values]))
        # A default such as "utf-8" is one of a few words that work, and the object would keep any other.
        is_option = self._is_of_constructor and default is not None and default[0] in "'\""
        fault = None
        for origin, types in () if is_option else self._types(known, default):
            try:
                strategy = self._of(types)
                if not values:
                    self._check_unparsed(types)
            except Unfit as error:
                fault = fault or error
            else:
                return Drawn(f"{self._sampled(values)} | {strategy}" if values else strategy, origin)
        if values:
            return Drawn(self._sampled(values), "the project's calls" if known.values else "its default")
        if self._value.choices:
            return Drawn(self._of(()), "its preconditions")
        if self._value.low or self._value.high:
            return Drawn(self._of((terms.INT,)), "its preconditions")
        if not (self._annotation or param.default) and usage.takes_anything(ctx, param):
            return Drawn(self._of((items.free_type(ctx, param),)), "its uses, which any value fits")
        if fault:
            raise Unfit(f"no value can be made for `{param.name}`: {fault}")
        raise Unfit(f"`{param.name}` has no type to draw values from")

    def _types(self, known: examples.Examples, default: str | None) -> Iterator[tuple[str, Union]]:
        """The types to try. A container whose items are not known comes last, and stays empty."""
        found = list(known.types)
        is_word = default is not None and default[0] in "'\""
        if is_word or usage.is_parsed(self._ctx, self._param):
            # Other text than that of the examples would be refused.
            found = [
                (origin, terms.without(types, terms.STR) if origin == examples.IN_DOCTESTS else types)
                for origin, types in found
            ]
            is_word |= any(text[0] in "'\"" for text in known.values)
        has_names = any(text[0].isalpha() and "." in text for text in known.values)
        if not (is_word or has_names or self._annotation) and (
            inferred := usage.inferred_type(self._ctx, self._param)
        ):
            found.append(("how it is used", inferred))
        if default and (number := literals.types_of([default])) in ((terms.INT,), (terms.FLOAT,)):
            found.append(("the type of its default", number))
        found = [(origin, _without_guesswork(types)) for origin, types in found]
        if has_names:
            # Of a class whose instances are constants, such as kinds of tokens, no new ones are wanted.
            found = [
                (origin, tuple(member for member in types if not member.is_own)) for origin, types in found
            ]
        found = [(origin, types) for origin, types in found if terms.without(types, terms.NONE)]
        return iter(sorted(found, key=lambda guess: terms.has_unknown(guess[1])))

    def _of(self, types: Union) -> str:
        if self._is_valid:
            return self._strategies.within(types, self._value, self._size)
        return self._strategies.around(types, self._value) if types else self._strategies.anything()

    def _sampled(self, values: Sequence[str]) -> str:
        call = self._strategies.call
        strategy = (
            call("just", values[0]) if len(values) == 1 else call("sampled_from", f"[{', '.join(values)}]")
        )
        is_mutable = any(text[0] in "[{(" or text == "set()" for text in values)
        return f"{strategy}.map({self._names.library('copy')}.deepcopy)" if is_mutable else strategy


def _is_plain(annotation: nodes.Expr) -> bool:
    return all(
        isinstance(part, _TYPE_NODES | nodes.StrToken | nodes.UnaryOp) for part in nodes.walk(annotation)
    )


def _without_guesswork(types: Union) -> Union:
    """In an inferred type, `Any` and a bare container mean that the items are not known."""

    def change(part: terms.Type) -> Union | None:
        if part in (terms.ANY, terms.OBJECT):
            return terms.UNSEEN
        if part in (terms.LIST, terms.SET, terms.SEQUENCE, terms.ITERABLE, terms.DICT, terms.MAPPING):
            return (part.of(*[terms.UNSEEN] * (2 if part in (terms.DICT, terms.MAPPING) else 1)),)
        return (part.of(terms.UNSEEN, (terms.ELLIPSIS,)),) if part == terms.TUPLE else None

    return terms.without(terms.mapped(types, change), terms.UNKNOWN)
