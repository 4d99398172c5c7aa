"""Keep the untyped items of an object, and the arguments that meet them, of one type.

One example has `Bag("abc")` and another `Bag([1, 2]).add(3)`. Both are valid, and `Bag("abc").add(3)` is not.
The *item type* of a value is `int` for a number, `str` or `bytes` for those, and for a container that of its
items or keys.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from liftls.db.queries import Database, Query
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import headings, keys_in
from liftls.session.codegen import doctests, literals, usage
from liftls.session.codegen.examples import Examples
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.types import terms
from liftls.types.terms import Type, Union

_ITEM_TYPES = {terms.INT: terms.INT, terms.FLOAT: terms.INT, terms.STR: terms.STR, terms.BYTES: terms.BYTES}


def of_one_type(ctx: FunctionContext, param: nodes.Param, known: Examples) -> Examples:
    """What is known of a parameter, without the values and types that would not mix with the others."""
    own = _item_types(literals.types_of(known.values))
    own |= {item for origin, types in known.types if origin != "its docstring" for item in _item_types(types)}
    pooled = _pooled(ctx.db, _home(ctx))
    mixed = {name: seen for name, seen in pooled.items() if len(set(seen)) > 1}
    if len(own) < 2 and not (own and param.name in mixed and _holds_items(ctx, param, mixed)):
        return known
    chosen = _commonest(item for seen in mixed.values() for item in seen)
    if len(own) > 1 and chosen not in own:
        chosen = next(item for item in _ITEM_TYPES if item in own)
    values = [text for text in known.values if _item_types(literals.types_of([text])) <= {chosen}]
    kept = [
        (
            origin,
            tuple(
                member for member in types if origin == "its docstring" or _item_types((member,)) <= {chosen}
            ),
        )
        for origin, types in known.types
    ]
    kept = [(origin, types) for origin, types in kept if terms.without(types, terms.NONE)]
    if not kept and chosen:
        shown = literals.types_of(known.values)
        is_many = any(member.args for member in shown) or usage.is_iterated(ctx, param)
        kept = [("the other examples", (terms.LIST.of((chosen,)) if is_many else chosen,))]
    return Examples(values, kept)


def free_type(ctx: FunctionContext, param: nodes.Param) -> Type:
    """The type for a parameter that any value fits: the one that examples give its name or the items."""
    pooled = _pooled(ctx.db, _home(ctx))
    namesakes = pooled.get(param.name, ())
    mixed = [item for seen in pooled.values() if len(set(seen)) > 1 for item in seen]
    if len(set(namesakes)) == 1:
        return namesakes[0]
    return _commonest(mixed) or terms.INT


def _holds_items(ctx: FunctionContext, param: nodes.Param, mixed: Iterable[str]) -> bool:
    """Whether a parameter could be of another type than its own examples show."""
    for key in _functions(ctx.db, _home(ctx)):
        if key.name.rpartition(".")[2] in doctests.CONSTRUCTORS and any(
            other.name in mixed for other in FunctionContext(ctx.db, key).params
        ):
            return True
    return usage.takes_anything(ctx, param)


def _home(ctx: FunctionContext) -> Key:
    """A method's class, or else the function."""
    return Key(ctx.key.path, ctx.definition.owner) if ctx.definition.owner else ctx.key


def _functions(db: Database, home: Key) -> list[Key]:
    keys = dict.fromkeys((home, *keys_in(db, (home.path, home.name))))
    return [key for key in keys if (heading := headings(db, key)) and heading.kind is ScopeKind.FUNCTION]


@Query
def _pooled(db: Database, home: Key) -> dict[str, tuple[Type, ...]]:
    """By the name of an untyped parameter, the item type of each example in a class or a function."""
    found: dict[str, tuple[Type, ...]] = {}
    for key in _functions(db, home):
        ctx = FunctionContext(db, key)
        for param in ctx.params:
            for text in () if param.annotation else doctests.passed_to(ctx, param):
                seen = sorted(_item_types(literals.types_of([text])), key=lambda item: item.name)
                found[param.name] = (*found.get(param.name, ()), *seen)
    return found


def _commonest(items: Iterable[Type]) -> Type | None:
    return next((item for item, _ in Counter(items).most_common(1)), None)


def _item_types(types: Union) -> set[Type]:
    found = {_ITEM_TYPES[member] for member in types if member in _ITEM_TYPES}
    return found.union(
        *(_item_types(member.args[0]) for member in types if member.args and not member.is_own)
    )
