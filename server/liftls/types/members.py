"""Classes of the project and of libraries alike: their ancestors and members, and what fits what."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple, cast

from liftls.db.queries import Database, Query
from liftls.semantic import symbols
from liftls.semantic.inputs import Symbol, members
from liftls.semantic.libraries import MARKERS
from liftls.semantic.symbols import Ref
from liftls.types import declared, terms
from liftls.types.stubs import Library
from liftls.types.terms import (
    CALLABLE,
    ELLIPSIS,
    NONE,
    OBJECT,
    SELF,
    TUPLE,
    TYPE,
    UNKNOWN,
    UNSEEN,
    Member,
    Shape,
    Type,
    Union,
    is_vague,
    substituted,
)

Bound = dict[Type, Union]

_MAX_DEPTH = 4
_PROMOTED = {"float": ("int", "bool"), "complex": ("int", "bool", "float"), "bytes": ("bytearray",)}


class Found(NamedTuple):
    """A member, the class that has it, and what that class's variables stand for."""

    member: Member
    owner: Type
    bound: Bound


class Catalog:
    """Like a view, it is valid only within the query that made it."""

    def __init__(self, db: Database, library: Library) -> None:
        self.db, self.library = db, library
        self._found: dict[tuple[Type, str], Found | None] = {}

    def shape(self, cls: Type) -> Shape:
        return declared.shape(self.db, cls.bare) if cls.is_own else self.library.shape(cls.bare)

    def declaration(self, symbol: Type) -> Member | None:
        if symbol.is_own:
            return declared.member(self.db, declared.slot_of(symbol))
        return self.library.member(Type(symbol.name, symbol.home))

    def meaning(self, alias: Type) -> Union:
        found = declared.meaning(self.db, alias.bare) if alias.is_own else self.library.meaning(alias.bare)
        variables = terms.variables_in(found) if alias.kind == "alias" else ()
        return substituted(found, dict(zip(variables, alias.args, strict=False))) if variables else found

    def expanded(self, types: Union, depth: int = _MAX_DEPTH) -> Union:
        """With its aliases replaced by what they stand for, though not within arguments."""
        for member in types:
            if member.kind == "alias":
                opened = (self.meaning(part) if part.kind == "alias" else (part,) for part in types)
                return self.expanded(terms.union(chain(*opened)), depth - 1) if depth else UNSEEN
        return types

    def classes(self, types: Union) -> Union:
        """The classes whose members a value has."""
        if all(member.kind == "class" for member in types):
            return types
        found: list[Type] = []
        for member in self.expanded(types):
            if member.kind == "variable":
                found += [
                    each if each.kind != "variable" else UNKNOWN
                    for each in self.expanded(self.meaning(member))
                ]
            else:
                found.append(Type(member.home) if member.kind == "literal" else member)
        return terms.union(found)

    def ancestry(self, cls: Type) -> tuple[Type, ...]:
        """A class's ancestors, nearest first and without `object`, in terms of its variables."""
        if cls.is_own:
            return _own_ancestry(self.db, cls.bare)
        key = ("ancestry", cls.name, cls.home)
        if key not in self.library.answers:
            self.library.answers[key] = self.linearised(cls.bare)
        found: tuple[Type, ...] = self.library.answers[key]
        return found

    def linearised(self, cls: Type) -> tuple[Type, ...]:
        """The MRO after `cls`, each class with the arguments that it is first reached with."""
        applied = {cls: cls._replace(args=tuple((variable,) for variable in self.shape(cls).variables))}
        ancestors = []
        for bare in self._mro(cls):
            ancestors.append(ancestor := applied.get(bare, bare))
            written = self.shape(bare).bases if bare != UNKNOWN else ()
            for base in self.expanded(substituted(written, self.bound(ancestor))):
                applied.setdefault(base.bare, base)
        return tuple(ancestor for ancestor in dict.fromkeys(ancestors) if not ancestor.is_a(cls))

    def _mro(self, cls: Type) -> Iterator[Type]:
        """`UNKNOWN` stands for a base that is no class, and for the bases of a class that cannot be read."""
        ref = Ref(cls.name, cls.home) if cls.is_own else Ref(f"{cls.home}.{cls.name}")
        for ancestor in symbols.linearised(self.db, self.library.environment, ref):
            if ancestor.name in MARKERS:
                continue
            if symbols.is_class(self.db, ancestor):
                yield declared.own(ancestor.name, ancestor.path or "")
                continue
            found = (
                None if ancestor.path or symbols.CALL in ancestor.name else self.library.named(ancestor.name)
            )
            if found and found.kind == "class":
                yield found
            if not (found and found.kind == "class" and self.library.file_of(found.home)):
                yield UNKNOWN

    def bound(self, cls: Type) -> Bound:
        """What a class's variables stand for."""
        if not cls.args:
            return {}
        args = (items_of(cls),) if cls.is_a(TUPLE) else cls.args
        return dict(zip(self.shape(cls).variables, args, strict=False))

    def as_base(self, cls: Type, base: Type) -> Type | None:
        """`list[str]` as an `Iterable` is `Iterable[str]`."""
        if cls.is_a(base):
            return cls
        for found in self.ancestry(cls) if cls.kind == "class" else ():
            if found[0] == base[0] and found[1] == base[1]:
                return substituted((found,), self.bound(cls))[0] if found.args else found
        return None

    def find(self, cls: Type, name: str, skips_own: bool = False) -> Found | None:
        """A member of a class's instances. A declared type counts for more than a nearer assignment."""
        if cls.kind != "class":
            return None
        if skips_own:
            return self.look_up(cls, name, True)
        if cls.is_own:
            return _own_member(self.db, (cls, name))
        # What is known of a library's class holds for good, and does not depend on the project.
        known = self._found if cls.args else self.library.answers
        if (cls, name) not in known:
            known[cls, name] = self.look_up(cls, name, False)
        return known[cls, name]

    def look_up(self, cls: Type, name: str, skips_own: bool) -> Found | None:
        nearest = None
        for owner in (*[cls][skips_own:], *self.ancestry(cls), OBJECT):
            is_absent = owner.is_own and not members(self.db, Symbol(owner.home, owner.name, name))
            member = not is_absent and owner != UNKNOWN and self.declaration(owner.inner(name))
            if owner == UNKNOWN or (nearest and member and member.how != "value"):
                break
            if member:
                seen = owner if owner is cls else substituted((owner,), self.bound(cls))[0]
                found = Found(member, owner.bare, {**self.bound(seen), SELF: (cls,)})
                if member.how != "value" or member.type:
                    return found
                nearest = nearest or found
        return nearest

    def has(self, types: Union, name: str) -> bool | None:
        """Whether some of these has an attribute. None if that cannot be told."""
        classes = terms.without(self.classes(types), NONE)
        if any(self.find(cls, name) for cls in classes):
            return True
        is_open = any(
            cls.kind != "class"
            or cls.is_a(TYPE)
            or UNKNOWN in self.ancestry(cls)
            or self.find(cls, "__getattr__")
            for cls in classes
        )
        return None if is_open else False

    def fits(self, given: Union, wanted: Union, depth: int = _MAX_DEPTH) -> bool | None:
        """Whether every value of `given` is one of `wanted`. None if that cannot be told."""
        if given == wanted or OBJECT in wanted:
            return True
        if depth < _MAX_DEPTH:
            return self._all_fit(given, wanted, depth)
        if (fits := self.library.answers.get((given, wanted), UNKNOWN)) is UNKNOWN:
            fits = self._all_fit(given, wanted, depth)
            if not terms.has_own(given + wanted):
                self.library.answers[given, wanted] = fits
        return cast("bool | None", fits)

    def _all_fit(self, given: Union, wanted: Union, depth: int) -> bool | None:
        options = self.expanded(wanted)
        if terms.ANY in options or not depth:
            return True
        if len(given) == len(options) == 1 and given[0].kind == "class":
            return self._fits(given[0], options[0], depth)
        return _every(
            written in wanted or _some(self._fits(each, other, depth) for other in options)
            for written in given
            for each in self.expanded((written,))
        )

    def _fits(self, given: Type, wanted: Type, depth: int) -> bool | None:
        if given == wanted:
            return True
        if wanted.kind == "variable":
            limit = self.meaning(wanted)
            return limit == UNSEEN or self.fits((given,), limit, depth - 1)
        if is_vague((given, wanted)) or SELF in (given, wanted) or given.kind == "variable":
            return None
        if wanted.is_a(CALLABLE):
            return given.kind == "function" or given.is_a(CALLABLE) or bool(self.find(given, "__call__"))
        given = Type(given.home) if given.kind == "literal" else given
        if given.kind != "class" or wanted.kind != "class":
            return False
        if given.home == wanted.home == "builtins" and given.name in _PROMOTED.get(wanted.name, ()):
            return True
        if base := self.as_base(given, wanted):
            pairs = zip(base.args, wanted.args, strict=False)
            if wanted.is_a(TUPLE) and (ELLIPSIS,) in (*base.args, *wanted.args):
                pairs = zip([items_of(base)], [items_of(wanted)], strict=True)
            return all(self.fits(mine, other, depth - 1) is not False for mine, other in pairs)
        if demands := self.shape(wanted).demands:
            return _every(self.has((given,), name) for name in demands)
        return None if UNKNOWN in self.ancestry(given) else False

    def unify(self, wanted: Union, given: Union, bound: Bound, depth: int = _MAX_DEPTH) -> None:
        """Bind the variables in `wanted` so that it covers `given`."""
        wanted = self.expanded(wanted)
        if not depth or not terms.variables_in(wanted):
            return
        variable = next((option for option in wanted if option.kind == "variable"), None)
        generics = [option for option in wanted if option.args]
        for option in self.expanded(given) if generics else given:
            if option in wanted and option.kind != "variable":
                continue
            is_placed = any(self._unify(each, option, bound, depth) for each in generics)
            if variable and not is_placed:
                bound[variable] = terms.join(bound.get(variable, ()), (option,))

    def _unify(self, wanted: Type, given: Type, bound: Bound, depth: int) -> bool:
        pairs: list[tuple[Union, Union]] = []
        if base := self.as_base(given, wanted):
            is_open = wanted.is_a(TUPLE) and (ELLIPSIS,) in wanted.args
            pairs += zip(wanted.args, [items_of(base)] if is_open else base.args, strict=False)
        elif wanted.is_a(CALLABLE) and (given.is_a(TYPE) or given.kind == "function"):
            member = self.declaration(given) if given.kind == "function" else None
            results = (
                [signature.returns for signature in member.signatures if not signature.is_async]
                if member
                else [given.arg(0)]
            )
            pairs += (
                [(wanted.arg(1), substituted(results[0], {}) or UNSEEN)] if len(set(results)) == 1 else []
            )
        elif wanted.kind == "class":
            for name in self.shape(wanted).demands:
                theirs, ours = self.find(wanted, name), self.find(given, name)
                if theirs and ours and theirs.member.signatures and ours.member.signatures:
                    first, second = (
                        substituted(each.member.signatures[0].returns, each.bound) for each in (theirs, ours)
                    )
                    pairs.append((first, second))
        for mine, other in pairs:
            self.unify(mine, other, bound, depth - 1)
        return bool(pairs)


@Query
def _own_ancestry(db: Database, cls: Type) -> tuple[Type, ...]:
    return catalog_of(db, cls.home).linearised(cls)


@Query
def _own_member(db: Database, wanted: tuple[Type, str]) -> Found | None:
    return catalog_of(db, wanted[0].home).look_up(*wanted, False)


def catalog_of(db: Database, path: str) -> Catalog:
    return Catalog(db, declared.library_of(db, path))


def items_of(a_tuple: Type) -> Union:
    return terms.join_all(item for item in a_tuple.args if item != (ELLIPSIS,)) if a_tuple.args else UNSEEN


def _every(answers: Iterable[bool | None]) -> bool | None:
    found: bool | None = True
    for answer in answers:
        if answer is False:
            return False
        found = found and answer
    return found


def _some(answers: Iterable[bool | None]) -> bool | None:
    found: bool | None = False
    for answer in answers:
        if answer:
            return True
        found = None if answer is None else found
    return found
