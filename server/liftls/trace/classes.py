"""What test runs show about a class as it is now, and the invariants that it states."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from liftls.analyses.specs.extraction import assertion_of
from liftls.analyses.specs.invariants import own_invariants
from liftls.db.queries import Database, Query
from liftls.errors import LiftlsError
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context, keys_in, test_data
from liftls.semantic.symbols import Ref
from liftls.syntax.facts import Clause, Key
from liftls.trace import store
from liftls.trace.evidence import WAIT_SECONDS, recorded
from liftls.trace.invariants import Invariant


class StatedInvariant(NamedTuple):
    """An invariant of `cls`. `home` is the part of that class which states it."""

    cls: Ref
    home: FunctionContext
    clause: Clause
    text: str


def stated_invariants(db: Database, cls: Ref) -> Iterator[StatedInvariant]:
    """Those of a class and of its ancestors in the project."""
    for ancestor in symbols.mro_wide(db, cls):
        if ancestor.path and symbols.is_class(db, ancestor):
            for home, clause in own_invariants(FunctionContext(db, Key(ancestor.path, ancestor.name))):
                if clause.test:
                    yield StatedInvariant(ancestor, home, clause, assertion_of(home, clause).predicate)


def observed_invariants(db: Database, class_key: Key) -> Sequence[str]:
    """Conditions over `self` that held whenever a public method was entered or left, the strongest first."""
    return [invariant.text for invariant in traced_invariants(db, class_key)]


def traced_invariants(db: Database, class_key: Key) -> tuple[Invariant, ...]:
    """The same with their counts. There are none once a method that changed the fields has been edited."""
    return _traced(db, class_key) if test_data(db, class_key.path).traces else ()


@Query
def _traced(db: Database, key: Key) -> tuple[Invariant, ...]:
    """It may read the disk, since `test_data` changes with the store."""
    traces, root, found = test_data(db, key.path).traces, context(db, key.path).root, None
    if traces and root and Path(key.path).is_relative_to(root):
        # The project reports a store that cannot be used.
        with suppress(LiftlsError), store.open_store(traces[0], wait=WAIT_SECONDS) as opened:
            found = opened.traced_class(Path(key.path).relative_to(root).as_posix(), key.name)
    if not found:
        return ()
    names = {name for name, _ in found.writers}
    methods = (method for method in keys_in(db, (key.path, key.name)) if method.name in names)
    current = {
        (method.name, traced.version)
        for method in methods
        if (traced := recorded(FunctionContext(db, method)))
    }
    return found.invariants if current >= set(found.writers) else ()
