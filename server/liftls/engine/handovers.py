"""Keep in the cache which sinks each web-facing file hands a client's data to.

Every function with a sink asks that of all such files above it, and the answer seldom changes. So it has
grounds of its own, and an edit to a handler voids other files' results only if the answer changes.
"""

from __future__ import annotations

from liftls.analysis.taint import Handovers, by_function, handovers
from liftls.analysis.taint.sinks import Site
from liftls.engine.cache import Cache
from liftls.engine.grounds import Grounds, Witness
from liftls.memo import Database
from liftls.model.facts import Key


def recalled(db: Database, cache: Cache, witness: Witness, name: str, path: str) -> Handovers | None:
    """From the cache if they still hold. None if they cannot be worked out, which the rule then reports."""
    stored = cache.get(name)
    old = Grounds.of(stored["grounds"]) if stored else None
    if old and (grounds := witness.renewed(path, None, old)):
        found = by_function(
            (Site(Key(*key), *rest), Key(*caller)) for (key, *rest), caller in stored["result"]
        )
    else:
        try:
            found, grounds = handovers(db, path), witness.take_for(handovers, path)
        except Exception:
            return None
    if grounds != old:
        cache.put(name, {"grounds": grounds, "result": [one for pairs in found.values() for one in pairs]})
    return found
