"""Work that runs beside the handlers, once at a time however often it is asked for."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod


class Chore(ABC):
    _task: asyncio.Task[None] | None = None
    _is_due = False

    def wake(self) -> None:
        """There may be something to do."""
        self._is_due = True
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._keep_up())

    @abstractmethod
    async def _keep_up(self) -> None:
        """Clears `_is_due` before each round, and goes on while it is set."""
