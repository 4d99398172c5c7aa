"""Keep in the cache which sinks each web-facing file hands a client's data to.

Every function with a sink asks this of the web-facing files that import it, and the answer seldom changes.
So it is cached separately, and editing a handler invalidates other files only if the answer changes.
"""

from __future__ import annotations

from liftls.analyses.taint import Handovers, by_function, handovers
from liftls.analyses.taint.sinks import Site
from liftls.db.queries import Database
from liftls.syntax.facts import Key
from liftls.workspace.cache.dependencies import Dependencies, Validator
from liftls.workspace.cache.store import Cache


def recalled(db: Database, cache: Cache, validator: Validator, name: str, path: str) -> Handovers | None:
    """From the cache if they still hold. None if they cannot be worked out, which the rule then reports."""
    stored = cache.get(name)
    old = Dependencies.of(stored["grounds"]) if stored else None
    if old and (deps := validator.revalidate(path, None, old)):
        found = by_function(
            (Site(Key(*key), *rest), Key(*caller)) for (key, *rest), caller in stored["result"]
        )
    else:
        try:
            found, deps = handovers(db, path), validator.record_for(handovers, path)
        except Exception:
            return None
    if deps != old:
        cache.put(name, {"grounds": deps, "result": [pair for pairs in found.values() for pair in pairs]})
    return found
