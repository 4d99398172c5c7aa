"""What Python's operations give for abstract values. They read declarations, but no syntax and no body."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

from liftls.syntax.facts import Key
from liftls.types import declared, terms
from liftls.types.calling import UNKNOWN_OUTCOME, Caller, Outcome, wrapped
from liftls.types.guesses import (
    LIKELY,
    MISSING,
    Argument,
    Guess,
    Source,
    container,
    defer,
    from_source,
    join,
    join_all,
)
from liftls.types.members import Catalog, Found, items_of
from liftls.types.terms import (
    BOOL,
    BYTES,
    ELLIPSIS,
    FLOAT,
    INT,
    NONE,
    STR,
    TUPLE,
    TYPE,
    UNKNOWN,
    UNSEEN,
    Type,
    Union,
)

F = TypeVar("F", bound=Callable[..., Guess])

NUMBERS = frozenset({INT, FLOAT, BOOL})
BINARY_METHODS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow",
    "@": "matmul", "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift",
}  # fmt: skip
_UNARY_METHODS = {"-": "__neg__", "+": "__pos__", "~": "__invert__"}
_TEXTS = ((STR,), (BYTES,))


def _deferrable(operation: F) -> F:
    @wraps(operation)
    def deferring(self: Operations, *operands: Any) -> Guess:
        return defer(operation(self, *operands), operation.__name__, operands)

    return cast(F, deferring)


class Operations:
    """Valid only within the query that made its catalog."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._caller = Caller(catalog)

    def join(self, *values: Guess) -> Guess:
        return join_all(values)

    def classes_of(self, value: Guess) -> Union:
        """Without `None`, on which an operation is presumably not done."""
        union = value.union
        if len(union) == 1 and (union[0].kind == "class" or union == UNSEEN):
            return union
        return terms.without(self.catalog.classes(union), NONE)

    def value_of(self, symbol: Type | None) -> Guess:
        """Of a module's name."""
        if symbol is None:
            return MISSING
        if symbol.kind in ("module", "function"):
            return Guess((symbol,))
        if symbol.kind != "value":
            is_opened = symbol.kind == "alias" and not symbol.is_own
            return Guess((TYPE.of(self.catalog.expanded((symbol,)) if is_opened else (symbol,)),), 1, "made")
        member = self.catalog.declaration(symbol)
        if member and member.type:
            return Guess(member.type, 1, "declared" if symbol.is_own else "library")
        return _stored(symbol)

    @_deferrable
    def attribute(self, holder: Guess, name: str) -> Guess:
        if holder.union == UNSEEN and not name.startswith("__"):
            return MISSING.doubted(_trust(holder))
        found = [self._attribute(cls, name) for cls in self.classes_of(holder)]
        # A member of the union that lacks it has presumably been ruled out.
        known = [value for value in found if value]
        if not known:
            return MISSING
        value = join_all(known).doubted(min(_trust(holder), 1 if len(known) == len(found) else 0.9))
        return value._replace(origin=holder.origin) if name == "__class__" else value

    def _attribute(self, holder: Type, name: str) -> Guess | None:
        catalog = self.catalog
        if holder.kind == "module":
            return self.value_of(declared.step(catalog.db, catalog.library, holder, name))
        if holder.kind != "class":
            return Guess((STR,), LIKELY, "library") if name in ("__name__", "__qualname__") else MISSING
        if name == "__class__":
            return Guess((TYPE.of((holder,)),))
        inner = catalog.classes(holder.arg(0)) if holder.is_a(TYPE) else ()
        found = catalog.find(inner[0], name) if len(inner) == 1 else None
        if found and found.member.how == "value" and not name.startswith("_") and self._is_enum(inner[0]):
            return Guess(inner, 1, "made")
        found = found or catalog.find(holder, name)
        return self.member(found, holder, name) if found else None

    def _is_enum(self, cls: Type) -> bool:
        return any(base[:2] == ("Enum", "enum") for base in self.catalog.ancestry(cls))

    def member(self, found: Found, holder: Type, name: str) -> Guess:
        member, owner, bound = found
        if member.how == "property":
            return self._caller.method(found, holder, ()).result
        if member.how != "value":
            return Guess((Type(f"{owner.name}.{name}", owner.home, ((holder,),), "function", owner.is_own),))
        if member.type:
            return Guess(terms.substituted(member.type, bound), 1, "declared" if owner.is_own else "library")
        return _stored(owner.inner(name))

    def call(self, callee: Guess, method: str, *arguments: Argument) -> Guess:
        return self.call_outcome(callee, method, arguments).result

    def call_outcome(self, callee: Guess, method: str, arguments: tuple[Argument, ...]) -> Outcome:
        """`method` is the attribute's name, if an attribute is called."""
        if callee.union == UNSEEN:
            result, expected, key, is_bound = MISSING.doubted(callee.confidence), *UNKNOWN_OUTCOME[1:]
        else:
            outcomes = [self._caller.call(function, arguments) for function in self.classes_of(callee)]
            result, expected, key, is_bound = _join_outcomes(outcomes, callee.confidence)
        if method and terms.is_vague(callee.union):
            result = self._by_method_name(method, arguments) or result
        elif callee.origin == "self" and result.origin == "made":
            result = result._replace(origin="self")
        if callee.deferred or not (result.deferred or callee.union == UNSEEN):
            result = defer(result, "call", (callee, method, *arguments))
        return Outcome(result, expected, key, is_bound)

    def _by_method_name(self, name: str, arguments: tuple[Argument, ...]) -> Guess | None:
        """On an unknown object, a method that only text has among the builtins gives what it gives there."""
        if not is_textual(name):
            return None
        has_bytes = name in ("decode", "hex") or any(given.guess.union == (BYTES,) for given in arguments)
        outcome = self._caller.named(BYTES if has_bytes else STR, name, arguments)
        return outcome and Guess(outcome.result.union, 0.8, "guessed")

    def special(self, holder: Guess, name: str, *arguments: Argument) -> Guess:
        return self.special_outcome(holder, name, arguments).result

    def special_outcome(self, holder: Guess, name: str, arguments: tuple[Argument, ...]) -> Outcome:
        """Of a special method, such as `__getitem__`."""
        named = self._caller.named
        outcomes = [named(cls, name, arguments) or UNKNOWN_OUTCOME for cls in self.classes_of(holder)]
        result, expected, _, _ = _join_outcomes(outcomes, holder.confidence)
        result = result.standing_for(None).doubted(_trust(holder))
        if result.origin == "library":
            result = result._replace(origin=holder.origin)
        if holder.deferred or not (result.deferred or holder.union == UNSEEN):
            result = defer(result, "special", (holder, name, *arguments))
        return Outcome(result, expected)

    @_deferrable
    def expected(self, receiver: Guess, special: str, position: int, *arguments: Argument) -> Guess:
        """The type that a callee, or else a special method of `receiver`, wants of one argument."""
        if terms.is_vague(receiver.union):
            return MISSING
        find = self.special_outcome if special else self.call_outcome
        asking = [given._replace(is_asking=given.position == position) for given in arguments]
        return dict(find(receiver, special, tuple(asking)).expected).get(position, MISSING)

    @_deferrable
    def index(self, holder: Guess, index: Argument) -> Guess:
        classes, at = self.classes_of(holder), index.constant
        row = self.catalog.as_base(classes[0], TUPLE) if len(classes) == 1 and type(at) is int else None
        if row and type(at) is int and (ELLIPSIS,) not in row.args and -len(row.args) <= at < len(row.args):
            return holder.giving(row.args[at])
        if len(classes) == 1 and classes[0].is_a(TYPE):
            return MISSING
        return self.special(holder, "__getitem__", index)

    @_deferrable
    def item(self, source: Guess, is_async: bool = False) -> Guess:
        """What iterating over a value gives."""
        item = join_all([self._item(cls, is_async) for cls in self.classes_of(source)] or [MISSING])
        return Guess(item.union, item.confidence, source.origin, None, item.deferred).doubted(_trust(source))

    def _item(self, cls: Type, is_async: bool) -> Guess:
        if cls == UNKNOWN:
            return MISSING
        if cls.is_a(TUPLE):
            return Guess(items_of(cls))
        base = self.catalog.as_base(cls, Type("AsyncIterable", "typing") if is_async else terms.ITERABLE)
        if base and base.args:
            return Guess(base.args[0])
        if is_async:
            return self.awaited(self.special(self.special(Guess((cls,)), "__aiter__"), "__anext__"))
        return self.special(self.special(Guess((cls,)), "__iter__"), "__next__")

    def rows(self, value: Guess, length: int) -> list[Type]:
        """The tuples that a value may be, if it is surely one of that length."""
        rows = [self.catalog.as_base(cls, TUPLE) for cls in self.classes_of(value)]
        even = [row for row in rows if row and len(row.args) == length and (ELLIPSIS,) not in row.args]
        return even if len(even) == len(rows) else []

    @_deferrable
    def element(self, value: Guess, position: int, length: int) -> Guess:
        """What one of several targets gets."""
        rows = self.rows(value, length)
        return value.giving(terms.join_all(row.args[position] for row in rows)) if rows else self.item(value)

    @_deferrable
    def mapping_part(self, value: Guess, position: int) -> Guess:
        """The keys, or the values."""
        mapping = self.catalog.as_base(value.union[0], terms.MAPPING) if value.union else None
        return value.giving(mapping.arg(position) if mapping else UNSEEN)

    container = staticmethod(container)
    wrapped = staticmethod(wrapped)

    @_deferrable
    def function(self, result: Guess, arity: int) -> Guess:
        return result.giving((terms.CALLABLE.of((terms.PARAMETERS.of(*[UNSEEN] * arity),), result.union),))

    @_deferrable
    def awaited(self, value: Guess) -> Guess:
        awaitable = Type("Awaitable", "typing")
        bases = (self.catalog.as_base(cls, awaitable) for cls in self.catalog.classes(value.union))
        results = terms.join_all(base.arg(0) if base else UNSEEN for base in bases)
        return Guess(results or UNSEEN, value.confidence, value.origin, value.about)

    @_deferrable
    def instances(self, classes: Guess) -> Guess:
        """Of the classes that `isinstance` or `except` is given."""
        return Guess(terms.union(_instances(classes.union)), 1, "made")

    def present(self, value: Guess) -> Guess:
        """Without `None`."""
        if value.deferred and value.deferred.operation == "present":
            return value
        opened, kept = self.catalog.expanded(value.union), value
        if NONE in opened:
            union = terms.without(value.union if NONE in value.union else opened, NONE) or UNSEEN
            kept = Guess(union, value.confidence, value.origin, value.about)
        return defer(kept, "present", (value,))

    @_deferrable
    def tested(self, value: Guess, classes: Guess, holds: bool) -> Guess:
        """What is left of a value after `isinstance`."""
        members, fits = self.catalog.expanded(value.union), self.catalog.fits
        is_known = value.union != UNSEEN and not terms.is_vague(classes.union)
        matching = tuple(cls for cls in members if fits((cls,), classes.union)) if is_known else ()
        if not holds:
            return value.giving(terms.without(members, *matching) or UNSEEN) if matching else value
        if matching and not terms.is_vague(members):
            return value.giving(matching)
        return Guess(matching or classes.union, value.confidence if matching else 1, "made")

    @_deferrable
    def conjunction(self, left: Guess, right: Guess) -> Guess:
        """`left and right`."""
        is_kept = terms.without(left.union, NONE) == right.union or left.union == (BOOL,)
        falsy = left.union if is_kept else tuple(cls for cls in left.union if cls in (NONE, UNKNOWN))
        return join(left.giving(falsy), right).doubted(1 if falsy == left.union else 0.8).standing_for(None)

    @_deferrable
    def binary(self, op: str, left: Argument, right: Argument) -> Guess:
        first, second = self.classes_of(left.guess), self.classes_of(right.guess)
        confidence = min(left.guess.confidence, right.guess.confidence)
        if first in _TEXTS and op in "+*%":
            return Guess(first, left.guess.confidence if op == "%" or second == first else LIKELY, "operator")
        if second in _TEXTS and op in "+*" and (terms.is_vague(first) or first == (INT,)):
            return Guess(second, LIKELY, "operator")
        members = {*first, *second}
        if members & NUMBERS and members - NUMBERS <= {UNKNOWN} and op != "@":
            is_whole = FLOAT not in members and op != "/"
            number = BOOL if members == {BOOL} and op in "&|^" else INT if is_whole else FLOAT
            # A negative power is a fraction, and the root of a negative number is complex.
            if op == "**" and not (isinstance(right.constant, int) and right.constant >= 0):
                confidence = min(confidence, 0.7 if is_whole else LIKELY)
            return Guess(terms.union({number, *members & {UNKNOWN}}), confidence, "operator")
        # A number leaves whatever is no number to the other operand.
        is_left_out = first and NUMBERS.issuperset(first)
        result = MISSING if is_left_out else self.special(left.guess, f"__{BINARY_METHODS[op]}__", right)
        if terms.is_vague(result.union) and not (terms.is_vague(first) or result.deferred):
            result = self.special(right.guess, f"__r{BINARY_METHODS[op]}__", left)
        return result.doubted(0.9 if terms.is_vague(second) else confidence)

    @_deferrable
    def augmented(self, op: str, left: Argument, right: Argument) -> Guess:
        """With an unknown operand, a variable presumably keeps its type."""
        result = self.binary(op, left, right)
        return left.guess.doubted(LIKELY) if result.union == UNSEEN and not result.deferred else result

    @_deferrable
    def unary(self, op: str, operand: Guess) -> Guess:
        if operand.union in ((INT,), (FLOAT,)):
            return operand.giving(operand.union)
        return self.special(operand, _UNARY_METHODS[op]) if op in _UNARY_METHODS else MISSING

    @_deferrable
    def as_declared(self, value: Guess, written: Union) -> Guess:
        """An annotated variable. Code that no type checker has seen may assign what that rules out."""
        stated, fits = Guess(written, 1, "declared"), self.catalog.fits(value.union, written)
        if fits is False and value.confidence == 1:
            return value.standing_for(None)
        is_union = len(self.catalog.expanded(written)) > 1
        if fits and is_union and not any(cls.args for cls in value.union):
            return value
        is_given = value.about and not isinstance(value.about.name, Key)
        kept = stated if NONE in value.union or is_given else self.present(stated)
        return kept.doubted(
            1 if fits and value.confidence == 1 else 0.9 if value.deferred and is_union else LIKELY
        )


@lru_cache(maxsize=4096)
def is_textual(method: str) -> bool:
    return (hasattr(str, method) or hasattr(bytes, method)) and not hasattr(list, method)


def _stored(symbol: Type) -> Guess:
    namespace, _, name = symbol.name.rpartition(".")
    return from_source(Source("stored", Key(symbol.home, namespace), name)) if symbol.is_own else MISSING


def _join_outcomes(outcomes: list[Outcome], confidence: float) -> Outcome:
    if len(outcomes) == 1 and confidence == 1:
        return outcomes[0]
    if not outcomes:
        return UNKNOWN_OUTCOME
    first = next((outcome for outcome in outcomes if outcome.key or outcome.expected), outcomes[0])
    result = join_all([outcome.result for outcome in outcomes]).doubted(confidence)
    expected = [(position, wanted.doubted(confidence)) for position, wanted in first.expected]
    return Outcome(result, expected, first.key, first.is_bound)


def _trust(holder: Guess) -> float:
    """Other code may have added to a container."""
    is_open = holder.origin == "built" and not all(cls.is_a(TUPLE) for cls in holder.union)
    return min(holder.confidence, LIKELY) if is_open else holder.confidence


def _instances(classes: Union) -> Iterable[Type]:
    for cls in classes:
        if cls.is_a(TUPLE):
            yield from _instances(items_of(cls))
        else:
            yield from cls.arg(0) if cls.is_a(TYPE) else UNSEEN
