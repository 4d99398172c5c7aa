"""The type of any expression, by evaluation alone: no guess of the fitted ranker goes into it.

Each body is walked once, and what it needs of other bodies is resolved when a type is asked for. As in a
type checker, a method's result is that of the method which is found, whatever an override returns.
Nothing here asks the call graph, which itself falls back on these types.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from zlib import crc32

from liftls.db.queries import Database, Query, Stored, Transient
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, members
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types import terms
from liftls.types.bodies import Body, Walker
from liftls.types.guesses import EMPTY, LIKELY, MISSING, Guess, Source, join, join_all
from liftls.types.members import catalog_of
from liftls.types.operations import Operations
from liftls.types.resolver import Resolver
from liftls.types.terms import NONE, UNKNOWN, Union

# A value that is less sure than this rests on a heuristic, and so may also be something else.
_SURE = 0.9
# How often the value of a source on a cycle may grow before it is widened with `UNKNOWN`.
_JOINS = 8
_RESULT = "return"


def type_of(db: Database, key: Key, node: nodes.Expr) -> Union:
    """It holds `terms.UNKNOWN` if the value may be of some other type, or if the code is not reached."""
    value = body_of(db, key).types.get(node, MISSING)
    if value.deferred:
        value = Resolver(Operations(catalog_of(db, key.path)), partial(evaluate_source, db)).resolve(value)
    return value.union if value.confidence >= _SURE else terms.union((*value.union, UNKNOWN))


@Transient
def body_of(db: Database, key: Key) -> Body:
    return Walker(FunctionContext(db, key)).walk()


@Stored
def _outputs(db: Database, key: Key) -> Mapping[str, Guess]:
    """What other definitions may get from this one: its result, and the variables and fields that it sets."""
    body = body_of(db, key)
    is_placeholder = FunctionContext(db, key).scope.is_placeholder
    return {**body.assigned, _RESULT: MISSING if is_placeholder else body.result}


def written_to(db: Database, source: Source) -> Guess:
    """All that is returned or assigned to a source, still deferred."""
    kind, key, name = source
    if kind != "stored":
        return _outputs(db, key).get(name or _RESULT, MISSING)
    writers = members(db, Symbol(key.path, key.name, name))
    return join_all(
        _outputs(db, writer).get(f".{name}" if how == "attribute" else name, MISSING)
        for how, writer in writers
    )


def as_read(source: Source, value: Guess) -> Guess:
    """The value of a source as others see it. Code that we do not see may assign it too, or add to it."""
    if source.kind == "captured":
        return value.standing_for(None).doubted(LIKELY)
    union, is_open = value.union, source.kind == "stored" or "." in source.key.name
    # That is a placeholder for other code, or for a subclass, to replace.
    if is_open and union in ((), (NONE,), (terms.NEVER,)):
        return Guess(terms.union((*terms.without(union, terms.NEVER), UNKNOWN)))
    opened = (cls.of(*(arg or terms.UNSEEN for arg in cls.args)) if () in cls.args else cls for cls in union)
    is_guessed = source.kind == "result" or value.origin in ("built", "self")
    return Guess(tuple(opened), min(value.confidence, LIKELY), "guessed" if is_guessed else value.origin)


def evaluate_source(db: Database, source: Source) -> Guess:
    """A parameter with no annotation may be anything."""
    return MISSING if source.kind == "parameter" else _solve(db, source)


@Query
def _solve(db: Database, root: Source) -> Guess:
    """Iterate, from no type at all, over the sources that `root` turns out to depend on.

    `Fixpoint` needs the edges beforehand, but which `x` is meant in `self.part.x` depends on a solution.
    Another query is asked only for a source that is earlier in a fixed, scattered order. So no query waits
    for itself, and the sources of a long chain share most of the work.
    """
    operations, limit = Operations(catalog_of(db, root.key.path)), _order(root)
    known, changes = {root: EMPTY}, Counter[Source]()
    readers = defaultdict[Source, dict[Source, None]](dict)
    stack = {root: None}

    def read(source: Source) -> Guess:
        if source.kind == "parameter" or _order(source) < limit:
            return evaluate_source(db, source)
        if source not in known:
            known[source], stack[source] = EMPTY, None
        readers[source][current] = None
        return known[source]

    while stack:
        current, height = next(reversed(stack)), len(stack)
        value = Resolver(operations, read).resolve(written_to(db, current))
        if len(stack) > height:  # It has met new sources, which come first.
            continue
        del stack[current]
        old, value = known[current], as_read(current, value)
        if changes[current] == _JOINS:
            value = MISSING
        if UNKNOWN not in old.union and (new := join(old, value) if old.union else value) != old:
            known[current] = new
            changes[current] += 1
            stack |= readers[current]
    return known[root]


def _order(source: Source) -> int:
    return crc32(f"{source.key.name} {source.name}".encode())
