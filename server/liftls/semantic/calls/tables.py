"""The values in containers: dispatch tables, lists of steps, and registries that are filled elsewhere."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from liftls.semantic.calls import attributes, registrations, results
from liftls.semantic.calls.sites import Actual
from liftls.semantic.calls.values import (
    ANY,
    ANYTHING,
    Class,
    Entry,
    Instance,
    Namespace,
    Parameter,
    Table,
    TableMethod,
    Value,
    Values,
    join,
    unknown_part,
)
from liftls.semantic.inputs import Definition, Symbol
from liftls.syntax import nodes

if TYPE_CHECKING:
    from liftls.semantic.calls.evaluator import Evaluator

_CONSTANT = Entry(None, ANYTHING)


def of_items(values: Values) -> Table:
    """Tables within tables within it are forgotten, or recursive code would nest them without end."""
    return Table(
        (Entry(None, tuple(dict.fromkeys(ANY if _holds_tables(value) else value for value in values))),)
    )


def _holds_tables(value: Value) -> bool:
    entries = value.entries if type(value) is Table else ()
    return any(type(item) is Table for _, held in entries if not isinstance(held, Actual) for item in held)


def shifted(table: Table) -> Table:
    """As the second part of a concatenation."""
    return (
        table
        if table.keys is not None
        else Table(tuple(Entry(None, entry.values) for entry in table.entries))
    )


def of_display(here: Definition, node: nodes.Display | nodes.Dict | nodes.Comprehension) -> Table:
    def entry(key: object, value: nodes.Expr, is_item: bool = False) -> Entry:
        # Constants are all alike, so an edit to one changes nothing here.
        is_constant = type(value) is nodes.Str or (type(value) is nodes.Constant and value.value is not None)
        return _CONSTANT if is_constant else Entry(key, Actual(value, None, "", here.key, is_item))

    entries: list[Entry] = []
    keys = None
    if isinstance(node, nodes.Comprehension):
        entries, keys = [entry(None, node.value)], [entry(None, node.key)] if node.key else None
    elif isinstance(node, nodes.Dict):
        keys = [entry(None, pair.key or pair.value, not pair.key) for pair in node.pairs]
        for pair in node.pairs:
            merged = Entry(None, Actual(pair.value, None, "**", here.key))
            entries.append(entry(constant_key(pair.key), pair.value) if pair.key else merged)
    else:
        is_placed = node.kind != "set"
        for index, item in enumerate(node.items):
            is_placed = is_placed and type(item) is not nodes.Starred
            inner = item.value if type(item) is nodes.Starred else item
            entries.append(entry(index if is_placed else None, inner, inner is not item))
    return Table(tuple(dict.fromkeys(entries)), None if keys is None else tuple(dict.fromkeys(keys)))


def constant_key(node: nodes.Node | None) -> object:
    return node.value if isinstance(node, nodes.Str | nodes.Constant) else None


def held_by(variable: Symbol, values: Values) -> Values:
    if all(type(value) is not Table for value in values):
        return values
    return tuple(
        Table(value.entries, value.keys, variable) if type(value) is Table and not value.variable else value
        for value in values
    )


def _entries(ev: Evaluator, table: Table, key: object, of_keys: bool = False) -> Iterator[Values]:
    # A table that starts with constants holds data, so no search is spent on it.
    is_data = table.entries == (_CONSTANT,)
    added = ev.shared(registrations.added_to, table.variable) if table.variable and not is_data else ()
    for part in (table, *added):
        assert isinstance(part, Table)
        entries = part.keys or () if of_keys else part.entries
        matching = [entry for entry in entries if key is not None and entry.key == key]
        for entry in entries:
            # A constant's entry has no key, and matters only if no other entry has this one.
            if (
                key is None
                or entry.key == key
                or (entry.key is None and not (matching and entry is _CONSTANT))
            ):
                if not isinstance(entry.values, Actual):
                    yield entry.values
                elif entry.values.star:
                    yield subscript(ev, ev.of_actual(entry.values), key)
                else:
                    yield ev.of_actual(entry.values)


def _item(value: Value) -> Values:
    if type(value) is Parameter and not value.is_item:
        return (Parameter(value.key, value.name, True),)
    return unknown_part(value)


def iterated(ev: Evaluator, values: Values, index: int | None = None) -> Values:
    """What a loop gets, or what unpacking puts at an index."""
    found = []
    for value in values:
        if type(value) is Table:
            is_mapping = value.keys is not None
            found.append(ev.once(_entries, value, None if is_mapping else index, is_mapping))
        elif type(value) is Instance:
            found.append(ev.once(_yielded, value))
        else:
            found.append(_item(value))
    return join(found)


def iterators(ev: Evaluator, value: Value, prefix: str = "") -> Values:
    """What `iter` gives for an instance, or with the prefix `a`, what `aiter` does."""
    return results.of(ev, attributes.special(ev, value, f"__{prefix}iter__"))


def _yielded(ev: Evaluator, value: Instance) -> Iterator[Values]:
    prefix = "a" if attributes.special(ev, value, "__aiter__") else ""
    for iterator in iterators(ev, value, prefix) or ANYTHING:
        if methods := attributes.special(ev, iterator, f"__{prefix}next__"):
            yield results.of(ev, methods)
        else:
            yield iterated(ev, (iterator,))


def subscript(ev: Evaluator, values: Values, key: object) -> Values:
    found = []
    for value in values:
        if type(value) is Table:
            found.append(ev.once(_entries, value, key))
        elif methods := attributes.special(ev, value, "__getitem__"):
            found.append(results.of(ev, methods, (Actual(None),)))
        else:  # As in `Box[int]`.
            found.append((value,) if type(value) is Class else _item(value))
    return join(found)


def subscripted(ev: Evaluator, here: Definition, node: nodes.Subscript) -> Iterator[Values]:
    for value in ev.of(here, node.value):
        if type(value) is Namespace:
            yield attributes.computed(ev, here, value.module, node.index, None)
        elif isinstance(node.index, nodes.Slice) and type(value) is not Instance:
            yield (of_items(iterated(ev, (value,))),) if type(value) is Table else unknown_part(value)
        else:
            yield subscript(ev, (value,), constant_key(node.index))


def _row(*columns: Values) -> Values:
    return (of_items((Table(tuple(Entry(index, column) for index, column in enumerate(columns))),)),)


def method_result(ev: Evaluator, method: TableMethod, actuals: Sequence[Actual]) -> Values:
    table: Values = (method.table,)
    match method.name:
        case "get" | "pop" | "setdefault" | "popleft":
            key = constant_key(actuals[0].value) if actuals and method.table.keys is not None else None
            return join([subscript(ev, table, key), *map(ev.of_actual, actuals[1:])])
        case "values":
            return (of_items(subscript(ev, table, None)),)
        case "keys":
            return (of_items(iterated(ev, table)),)
        case "items":
            return _row(iterated(ev, table), subscript(ev, table, None))
        case "copy":
            return table
    return ANYTHING


def modelled(ev: Evaluator, kind: str, actuals: Sequence[Actual]) -> Values:
    """The result of a library's call that makes a container or takes from one."""
    positional = [actual for actual in actuals if not actual.keyword]
    items = [
        actual._replace(star="", is_item=True) if not actual.star else Actual(None) for actual in positional
    ]
    match kind:
        case "items":
            return (Table(tuple(Entry(None, item) for item in items[:1])),)
        case "item" if items:
            return join([ev.of_actual(items[0]), *map(ev.of_actual, positional[1:])])
        case "mapping":
            merged = [Entry(None, actual._replace(star="**")) for actual in positional]
            named = [Entry(actual.keyword, actual) for actual in actuals if actual.keyword]
            return (Table((*merged, *named), (_CONSTANT,)),)
        case "defaults":
            made = results.of(ev, ev.of_actual(positional[0])) if positional else ()
            return (Table((Entry(None, made),), ()),)
        case "enumerate" if items:
            return _row(ANYTHING, ev.of_actual(items[0]))
        case "zip":
            return _row(*map(ev.of_actual, items))
    return ()
