"""The lifted units of a file, kept from one session command to the next.

A verdict needs a look at all of its function's file, for code that rebinds a name. Loading those
units is several times faster than lifting them again.
"""

from __future__ import annotations

import base64
import pickle
from collections.abc import Mapping
from contextlib import suppress
from typing import cast

from liftls.data.hole import digest
from liftls.db import serialisation
from liftls.syntax.lowering import Facts, lift_text
from liftls.syntax.units import UnitKind
from liftls.workspace.cache.store import Cache

# Fewer units are lifted faster than the cache is read or written.
_FEW = 12


class LiftCache:
    def __init__(self, path: str) -> None:
        self._name, self._cache = f"lifts {path}", Cache()
        self._stored: Mapping[str, str] | None = None
        self._used: dict[str, Facts] = {}

    def lift(self, kind: UnitKind, text: str) -> Facts:
        name = digest(kind.name, ascii(text), length=32)
        self._used[name] = facts = self._recalled(name) or lift_text(kind, text)
        return facts

    def _recalled(self, name: str) -> Facts | None:
        if self._stored is None and len(self._used) >= _FEW:
            found = self._cache.get(self._name)
            self._stored = found if isinstance(found, dict) else {}
        with suppress(KeyError, pickle.UnpicklingError, ValueError, TypeError, EOFError):
            return cast(Facts, serialisation.loads(base64.b64decode((self._stored or {})[name])))
        return None

    def save(self) -> None:
        """Store the units that this run has used, if many of them are new."""
        stored = self._stored or {}
        if len(self._used.keys() - stored.keys()) > _FEW:
            with suppress(RecursionError):  # What is too deep to store is lifted each time.
                self._stored = {
                    name: stored.get(name) or base64.b64encode(serialisation.dumps(facts)).decode()
                    for name, facts in self._used.items()
                }
                self._cache.put(self._name, self._stored)
