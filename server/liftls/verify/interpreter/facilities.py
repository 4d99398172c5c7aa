"""Loggers and locks. Using one changes nothing that a contract can see, so it is passed over."""

from __future__ import annotations

from dataclasses import dataclass

_LEVELS = ("debug", "info", "warning", "error", "exception", "critical", "log")


@dataclass(frozen=True, slots=True, eq=False)
class Facility:
    """`silent` are the methods that only return `None`. A lock also serves in a `with`."""

    name: str
    silent: tuple[str, ...] = ()

    def __reduce__(self) -> str:
        return self.name.upper()

    def __repr__(self) -> str:
        return self.name.title()


LOGGER, LOCK = Facility("logger", _LEVELS), Facility("lock")

MAKERS = {"logging.getLogger": LOGGER, "threading.Lock": LOCK, "threading.RLock": LOCK}
SILENT_FUNCTIONS = frozenset({"warnings.warn", *(f"logging.{level}" for level in _LEVELS)})
