"""Turn the lifted units of a file into the inputs of the database."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from copy import copy
from typing import Literal

from liftls.db.queries import Database
from liftls.semantic.inputs import (
    CLASS_BODY,
    MODULE,
    Definition,
    Member,
    Symbol,
    declares_global,
    definitions,
    keys,
    members,
    unread_words,
)
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Lifted, Scope, ScopeKind
from liftls.syntax.lowering.lazy import heading_of
from liftls.syntax.units import Unit

_FEW_UNITS = 8


class Outline:
    """The inputs that one version of a file gives, and where each definition's unit starts."""

    def __init__(self, path: str, units: Sequence[tuple[Unit, Lifted]] = ()) -> None:
        self.path = path
        self.lifted = units
        self.definitions: dict[Key, Definition] = {}
        self.members: dict[Symbol, tuple[Member, ...]] = {}
        self.units: dict[Key, Unit] = {}
        self._seen: Counter[tuple[str, str]] = Counter()
        # For each definition, the number of its unit.
        self._homes: list[int] = []
        for number, (unit, lifted) in enumerate(units):
            if lifted.scope:
                owner = ".".join([owner.name for owner in unit.owners])
                self._add(unit, lifted.scope, owner, None, owner or None)
                self._homes += [number] * (len(self.definitions) - len(self._homes))

    def followed_by(self, units: Sequence[tuple[Unit, Lifted]]) -> Outline:
        """The next version's. Most edits define and bind the same names, which saves working them out."""
        pairs = enumerate(zip(self.lifted, units, strict=False))
        changed = [n for n, ((a, old), (b, new)) in pairs if old is not new or a.owners != b.owners]
        if len(units) != len(self.lifted) or len(changed) > _FEW_UNITS:
            return Outline(self.path, units)
        after, names = copy(self), list(self.definitions)
        after.lifted, after.definitions = units, dict(self.definitions)
        for number in changed:
            old, new = Outline(self.path, [self.lifted[number]]), Outline(self.path, [units[number]])
            if old._shape() != new._shape():
                return Outline(self.path, units)
            for key, here in zip(
                names[bisect_left(self._homes, number) :], new.definitions.values(), strict=False
            ):
                after.definitions[key] = self.definitions[key]._replace(scope=here.scope)
        after.units = dict(zip(names, [units[number][0] for number in self._homes], strict=True))
        return after

    def _shape(self) -> object:
        return [(key, one.enclosing, one.owner) for key, one in self.definitions.items()], self.members

    def replace(self, old: Outline, db: Database) -> set[Key]:
        """Tell the database what differs from `old`, and give those definitions."""
        if old.members is self.members:
            pairs = zip(old.definitions.values(), self.definitions.values(), strict=True)
            differing = {a.key for a, b in pairs if a is not b and a != b}
        else:
            differing = {key for key, _ in old.definitions.items() ^ self.definitions.items()}
            for slot, _ in old.members.items() ^ self.members.items():
                db.assign(members, slot, self.members.get(slot, ()))
            db.assign(keys, self.path, tuple(self.definitions))
        for key in differing:
            db.assign(definitions, key, self.definitions.get(key))
        skipped = " ".join([unit.text for unit, lifted in self.lifted if lifted.problems])
        db.assign(unread_words, self.path, frozenset(re.findall(r"\w+", skipped)))
        return differing

    def _add(
        self, unit: Unit, scope: Scope, namespace: str, enclosing: Key | None, owner: str | None
    ) -> None:
        if heading := heading_of(scope):
            key = self._named(namespace, heading.name, heading.decorators)
            self.definitions[key], self.units[key] = Definition(key, scope, enclosing, owner), unit
            for name in heading.attributes if owner else ():
                self._member(namespace, name, "attribute", key)
            return
        if node := scope.node:
            decorators = [
                one.name if isinstance(one, nodes.Attribute) else nodes.dotted(one) or ""
                for one in node.decorators
            ]
            key = self._named(namespace, node.name.id, decorators)
            namespace = key.name
        else:
            key = self._key(namespace, CLASS_BODY if owner else MODULE, "")
        if scope.kind is ScopeKind.CLASS:
            owner = key.name
        self.definitions[key] = Definition(key, scope, enclosing, owner)
        self.units[key] = unit
        if scope.kind is ScopeKind.FUNCTION:
            self._add_assignments(key, scope, owner)
            enclosing, owner = key, None
        else:
            for name, bindings in scope.bindings.items():
                if not all(
                    isinstance(one.node, nodes.FunctionDef | nodes.ClassDef | nodes.Loop) for one in bindings
                ):
                    self._member(namespace, name, "assignment", key)
        for inner in scope.nested:
            self._add(unit, inner, namespace, enclosing, owner)

    def _add_assignments(self, key: Key, scope: Scope, owner: str | None) -> None:
        for name in scope.outer_names:
            if name in scope.bindings and declares_global(scope, name):
                self._member("", name, "assignment", key)
        if owner and scope.params:
            prefix = f"{scope.params[0].name}."
            for name in scope.bindings:
                if name.startswith(prefix):
                    self._member(owner, name[len(prefix) :], "attribute", key)

    def _member(
        self,
        namespace: str,
        name: str,
        how: Literal["definition", "overload", "assignment", "attribute"],
        key: Key,
    ) -> None:
        slot = Symbol(self.path, namespace, name)
        self.members[slot] = (*self.members.get(slot, ()), Member(how, key))

    def _named(self, namespace: str, name: str, decorators: Sequence[str]) -> Key:
        variant = next((one for one in decorators if one in ("overload", "setter", "deleter")), "")
        key = self._key(namespace, name, variant)
        if variant in ("", "overload"):
            self._member(namespace, name, "overload" if variant else "definition", key)
        return key

    def _key(self, namespace: str, name: str, variant: str) -> Key:
        name = f"{namespace}.{name}" if namespace else name
        self._seen[name, variant] = count = self._seen[name, variant] + 1
        return Key(self.path, name, variant if count == 1 else f"{variant}{count}")
