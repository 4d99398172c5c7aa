"""Whether what a stored taint stands for was written there from a client's data."""

from __future__ import annotations

from functools import reduce
from itertools import islice

from liftls.analyses.taint.domain.facts import REBASED, UNSURE, is_harmless, with_implied
from liftls.analyses.taint.domain.taints import ROWS, Origin, Store, Taint
from liftls.analyses.taint.domain.values import Value
from liftls.analyses.taint.provenance import Hop, Way, evidence_for, value_at, ways_to
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.analyses.taint.stores.reads import text_fields
from liftls.analyses.taint.stores.writes import Write, forms_of, writers_of
from liftls.analyses.taint.trails import told
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Query
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, members
from liftls.semantic.symbols import Ref
from liftls.syntax.facts import Key

_MOST_WRITES = 24


def field_read(taint: Taint) -> str | None:
    """The field or the key of its store that a taint is of."""
    assert taint.store
    key, columns = taint.path[0] if taint.path and taint.path != ROWS else None, taint.store.columns
    if isinstance(key, int):
        return columns[key] if 0 <= key < len(columns) and "*" not in columns else None
    return key.removeprefix(".") if isinstance(key, str) else None


def written_by_client(db: Database, path: str, hit: SinkHit) -> tuple[Evidence, ...] | None:
    """The evidence that comes before a hit's own steps. None if nothing harmful is seen to be stored."""
    store, field = hit.taint.store, field_read(hit.taint)
    if not (store and field) or hit.taint.opaque or hit.sink.strict:
        return None
    if store.kind == "model" and field not in text_fields(db, Ref(store.name, store.path)):
        return None
    for facts, evidence in _stored(db, (store.path or path, store._replace(columns=()), field)):
        if not is_harmless(with_implied(facts | hit.taint.harmless_in), hit.sink.code, hit.form):
            return evidence
    return None


@Query
def _stored(
    db: Database, wanted: tuple[str, Store, str]
) -> tuple[tuple[frozenset[str], tuple[Evidence, ...]], ...]:
    """The ways by which a client fills a field, each with what is known of the text."""
    path, store, field = wanted
    found: dict[frozenset[str], tuple[Evidence, ...]] = {}
    says = f"stores it in `{field}` of {f'`{store.name}`' if store.name else f'the {store.kind}'}"
    for key, write in islice(writers_of(db, path, store, field), _MOST_WRITES):
        if way := from_client(db, key, write, field):
            ctx = FunctionContext(db, key)
            last = ctx.evidence(write.node, f"{ctx.quote(write.node)} {says}", "taint")
            steps = (*evidence_for(db, way[:-1]), *told(db, key, way[-1].taint.steps[len(way) > 1 :]), last)
            found.setdefault(way[0].taint.harmless_in - {REBASED}, steps)
    if store.kind == "model":
        cls = Ref(store.name, store.path)
        # A model that assigns its own field may clean it as it is saved.
        slots = (Symbol(base.path, base.name, field) for base in symbols.mro_wide(db, cls) if base.path)
        if any(member.how == "attribute" for slot in slots for member in members(db, slot)):
            return ()
        for ctx, statement in islice(forms_of(db, store, field), 1):
            said = f"the form with {ctx.quote(statement)} takes a client's text and {says}"
            found.setdefault(text_fields(db, cls)[field], (ctx.evidence(statement, said, "taint"),))
    return tuple(found.items())


def from_client(db: Database, key: Key, write: Write, field: str) -> Way | None:
    """How a client's text gets to a write without passing through a function that we do not know."""
    value = reduce(Value.at, write.path if write.field else (field,), value_at(db, key, write.value))
    ways = ways_to(
        db,
        [Hop(key, taint) for taint in value.made()],
        lambda taint: not taint.opaque and UNSURE not in taint.harmless_in,
    )
    return next(
        (way for way in ways if way[0].taint.origin is Origin.REMOTE and not way[0].taint.is_upload), None
    )
