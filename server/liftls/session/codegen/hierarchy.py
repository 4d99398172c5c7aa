"""The classes that tests may build, which include those that a module makes from mixins by calling `type`."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.db.queries import Database, Query
from liftls.semantic import classes, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import (
    MODULE,
    Symbol,
    all_files_with,
    all_named,
    context,
    headings,
    is_loaded,
    members,
)
from liftls.semantic.mro import calculate_mro
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key


def candidates(db: Database, cls: Ref) -> Iterator[Ref]:
    """A class, and then the subclasses that a test can import."""
    yield cls
    family = classes.subclasses(db, cls)
    for subclass in family:
        heading = headings(db, Key(subclass.path or "", subclass.name))
        if heading and not heading.enclosing and not context(db, subclass.path or "").is_test:
            yield subclass
    found: dict[Ref, None] = {}
    for base in (cls, *family):
        home = base.path or ""
        for path in (home, *all_files_with(db, (home, base.name.rpartition(".")[2]))):
            if is_loaded(db, path) and not context(db, path).is_test:
                found |= {made: None for made, bases in _composed(db, path).items() if base in bases}
    yield from found


@Query
def _composed(db: Database, path: str) -> dict[Ref, tuple[Ref, ...]]:
    """The bases of each class that a module makes as in `Parser = type("Parser", (Reader, Mixin), {})`."""
    found = {}
    for here in all_named(db, path, MODULE):
        for statement in here.scope.body:
            match statement:
                case nodes.Assign(
                    targets=(nodes.Name(id=name),),
                    value=nodes.Call(
                        func=nodes.Name(id="type"),
                        args=(
                            _,
                            nodes.Arg(value=nodes.Display(items=written)),
                            nodes.Arg(value=nodes.Dict(pairs=())),
                        ),
                    ),
                ):
                    bases = (FunctionContext(db, here.key).resolve_wide(base) for base in written)
                    found[Ref(name, path)] = tuple(
                        base or symbols.UNKNOWN_BASE for base in bases if base != symbols.OBJECT
                    )
    return found


def parts_of(db: Database, cls: Ref) -> tuple[Ref, ...]:
    """A class that has a `class` statement, or else its bases."""
    return (cls,) if symbols.is_class(db, cls) else _composed(db, cls.path or "").get(cls, ())


def ancestors(db: Database, cls: Ref) -> tuple[Ref, ...]:
    """As `symbols.mro_wide`, but without a class that has no `class` statement."""
    if symbols.is_class(db, cls):
        return symbols.mro_wide(db, cls)
    return calculate_mro(cls, lambda each: parts_of(db, cls) if each == cls else symbols.bases_of(db, each))[
        1:
    ]


def method_of(db: Database, cls: Ref, name: str, after: Ref | None = None) -> Key | None:
    """The project's method that a class has under a name, or that `super()` finds in the class `after`."""
    if symbols.is_class(db, cls) and after is None:
        return classes.method_of(db, cls, name)
    order = ancestors(db, cls)
    for owner in order[order.index(after) + 1 if after in order else 0 :]:
        found = members(db, Symbol(owner.path, owner.name, name)) if owner.path else ()
        if any(member.how != "attribute" for member in found):
            return classes.method_of(db, owner, name)
    return None
