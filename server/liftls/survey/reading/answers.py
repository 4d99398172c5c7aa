"""Run the analyses' queries over tables, so that a file need not be lifted where its names are followed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from liftls.db.queries import Database, Query


class Answers(Database):
    """A database that is told the answers to some queries. Nothing in it ever changes."""

    def __init__(self, told: Mapping[Query[Any, Any], Callable[[Any], object]]) -> None:
        super().__init__()
        self._told = told

    def ask(self, query: Query[Any, Any], key: Hashable) -> object:
        answer = self._told.get(query)
        return answer(key) if answer else super().ask(query, key)
