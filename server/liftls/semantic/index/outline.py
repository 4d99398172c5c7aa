"""The module index of one version of a file, and the inputs of the database that it gives."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, KeysView, Mapping, Sequence
from copy import copy
from typing import Any, Literal

from liftls.db.queries import Database, Input
from liftls.semantic import inputs
from liftls.semantic.index.identifiers import words_in
from liftls.semantic.index.scopes import ScopeIndex, index_of
from liftls.semantic.inputs import CLASS_BODY, MODULE, Definition, Heading, Import, Member, Source, Symbol
from liftls.syntax.facts import Key, ScopeKind
from liftls.syntax.lowering import Lifted
from liftls.syntax.units import Unit


class Outline:
    """Making one lifts only the units that CPython cannot parse. `units` has the unit of each definition."""

    def __init__(
        self,
        path: str,
        units: Sequence[tuple[Unit, Lifted]] = (),
        indexes: Sequence[ScopeIndex | None] | None = None,
    ) -> None:
        self.path = path
        self.lifted = units
        self.sources: dict[Key, Source] = {}
        self.headings: dict[Key, Heading] = {}
        self.members: dict[Symbol, tuple[Member, ...]] = {}
        self.imports: dict[Symbol, tuple[Import, ...]] = {}
        self.imported_names: set[str] = set()
        self._keys_in: dict[str, list[Key]] = {}
        self.units: dict[Key, Unit] = {}
        self._indexes = [index_of(lifted) for _, lifted in units] if indexes is None else indexes
        self._counts: dict[tuple[str, str], int] = {}
        self._nested: dict[Key, list[Key]] = {}
        # For each definition, the number of its unit.
        self._homes: list[int] = []
        for number, ((unit, lifted), index) in enumerate(zip(units, self._indexes, strict=True)):
            if index:
                owner = ".".join([owner.name for owner in unit.owners])
                self._add(unit, index, Source(lifted, None, 0, None, owner or None), owner)
                self._homes += [number] * (len(self.sources) - len(self._homes))

    @property
    def definitions(self) -> Mapping[Key, Definition]:
        """Reading a value lifts its unit."""
        return _Definitions(self.sources)

    def outermost(self, key: Key) -> Key:
        """The definition that is the whole of a definition's unit."""
        while parent := self.sources[key].parent:
            key = parent
        return key

    def keys_within(self, outermost: Key) -> list[Key]:
        return [outermost, *self._nested.get(outermost, ())]

    def followed_by(self, units: Sequence[tuple[Unit, Lifted]]) -> Outline:
        """The next version's. Most edits leave the index as it is, and then only texts and places differ."""
        if len(units) != len(self.lifted):
            known = {id(lifted): index for (_, lifted), index in zip(self.lifted, self._indexes, strict=True)}
            return Outline(self.path, units, [known.get(id(new)) or index_of(new) for _, new in units])
        indexes, changed, is_alike = list(self._indexes), [], True
        for number, ((old_unit, old), (new_unit, new)) in enumerate(zip(self.lifted, units, strict=True)):
            if old is not new or old_unit.owners != new_unit.owners:
                indexes[number] = index_of(new)
                is_alike &= indexes[number] == self._indexes[number] and old_unit.owners == new_unit.owners
                changed.append(number)
        if not is_alike:
            return Outline(self.path, units, indexes)
        after, keys = copy(self), list(self.sources)
        after.lifted, after.sources = units, dict(self.sources)
        for number in changed:
            if indexes[number]:
                key = keys[bisect_left(self._homes, number)]
                after.sources[key] = self.sources[key]._replace(unit=units[number][1])
        after.units = dict(zip(keys, [units[number][0] for number in self._homes], strict=True))
        return after

    def replace(self, old: Outline, db: Database) -> list[Key]:
        """Tell the database what differs from `old`, and give the definitions whose sources do."""
        if old.members is self.members:
            pairs = zip(old.sources.values(), self.sources.items(), strict=True)
            differing = [key for before, (key, source) in pairs if before is not source and before != source]
            for key in differing:
                db.assign(inputs.sources, key, self.sources[key])
        else:
            differing = _assign(db, inputs.sources, old.sources, self.sources)
            _assign(db, inputs.headings, old.headings, self.headings)
            _assign(db, inputs.members, old.members, self.members)
            _assign(db, inputs.imports, old.imports, self.imports)
            db.assign(inputs.imported_names, self.path, frozenset(self.imported_names))
            db.assign(inputs.keys, self.path, tuple(self.sources))
            for namespace in old._keys_in.keys() | self._keys_in.keys():
                db.assign(inputs.keys_in, (self.path, namespace), tuple(self._keys_in.get(namespace, ())))
        skipped = " ".join([unit.text for unit, lifted in self.lifted if lifted.is_done and lifted.problems])
        db.assign(inputs.unread_words, self.path, frozenset(words_in(skipped)))
        return differing

    def _add(self, unit: Unit, index: ScopeIndex, source: Source, namespace: str) -> None:
        enclosing, owner = source.enclosing, source.owner
        key = self._key(namespace, index.name or (CLASS_BODY if owner else MODULE), index.variant)
        if index.name and index.variant in ("", "overload"):
            self._member(namespace, index.name, "overload" if index.variant else "definition", key)
        if index.kind is ScopeKind.CLASS:
            owner = key.name
            source = source._replace(owner=owner)
        self.sources[key], self.units[key] = source, unit
        self._keys_in.setdefault(namespace, []).append(key)
        if source.parent:
            self._nested.setdefault(self.outermost(key), []).append(key)
        self.headings[key] = Heading(
            index.kind, enclosing, owner, index.decorators, index.parameters, index.is_async, index.bases
        )
        self.imported_names.update(*index.imports)
        for name in index.attributes if owner else ():
            self._member(namespace, name, "attribute", key)
        if index.name:
            namespace = key.name
        is_function = index.kind is ScopeKind.FUNCTION
        for name, imports in index.assigned:
            self._member("" if is_function else namespace, name, "assignment", key, imports)
        if is_function:
            enclosing, owner = key, None
        for position, inner in enumerate(index.nested):
            self._add(unit, inner, Source(None, key, position, enclosing, owner), namespace)

    def _member(
        self,
        namespace: str,
        name: str,
        how: Literal["definition", "overload", "assignment", "attribute"],
        key: Key,
        imports: tuple[Import, ...] = (),
    ) -> None:
        symbol = Symbol(self.path, namespace, name)
        earlier = self.members.get(symbol, ())
        self.members[symbol] = (*earlier, Member(how, key))
        if imports and (not earlier or symbol in self.imports):
            self.imports[symbol] = self.imports.get(symbol, ()) + imports
        elif earlier:
            self.imports.pop(symbol, None)

    def _key(self, namespace: str, name: str, variant: str) -> Key:
        name = f"{namespace}.{name}" if namespace else name
        self._counts[name, variant] = count = self._counts.get((name, variant), 0) + 1
        return Key(self.path, name, variant if count == 1 else f"{variant}{count}")


def _assign(
    db: Database, target: Input[Any, Any], old: Mapping[Any, Any], new: Mapping[Any, Any]
) -> list[Any]:
    differing = [key for key, value in new.items() if old.get(key) != value]
    differing += [key for key in old if key not in new]
    for key in differing:
        db.assign(target, key, new.get(key, target.default))
    return differing


class _Definitions(Mapping[Key, Definition]):
    def __init__(self, sources: Mapping[Key, Source]) -> None:
        self._sources = sources

    def __getitem__(self, key: Key) -> Definition:
        if definition := self._sources[key].definition(key, self.get):
            return definition
        raise KeyError(key)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __contains__(self, key: object) -> bool:
        return key in self._sources

    def keys(self) -> KeysView[Key]:
        return self._sources.keys()
