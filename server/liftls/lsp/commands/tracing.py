"""The command `liftls.trace`."""

from __future__ import annotations

import asyncio
import os
import threading
from functools import partial
from typing import Any

from pydantic import Field

from liftls.errors import LiftlsError
from liftls.lsp.commands.arguments import Argument, add_command
from liftls.lsp.protocol.documents import file_of
from liftls.lsp.state import Server
from liftls.workspace.tracing import trace


class Trace(Argument):
    """`uri` is a file or a folder in the project that is meant, and `args` are for pytest."""

    uri: str | None = None
    args: list[str] = Field(default_factory=list)
    python: str | None = None
    timeout: float | None = Field(default=None, gt=0)


def register(server: Server) -> None:
    add_command(server, "liftls.trace", Trace, trace_tests)


async def trace_tests(ls: Server, given: Trace) -> dict[str, Any]:
    ls.check_trusted("Tracing")
    path = file_of(given.uri) if given.uri else next(iter(ls.folders.paths.values()), None)
    if not path:
        raise LiftlsError("There is no project to trace; open a folder or a file in one first.")
    if any("\0" in argument for argument in given.args):
        raise LiftlsError("An argument for pytest holds a null character.")
    root = ls.folders.projects.of(path if os.path.isdir(path) else path.parent).root
    cancelled, loop = threading.Event(), asyncio.get_running_loop()
    with ls.working("Tracing the tests", is_cancellable=True) as progress:

        def reach(done: int, total: int) -> None:
            if total and not cancelled.is_set():
                loop.call_soon_threadsafe(progress.reach, min(done, total), total, f"{done} of {total}")

        run = partial(trace, python=given.python, timeout=given.timeout, on_progress=reach)
        try:
            traced = await progress.during(
                asyncio.to_thread(run, root, ["pytest", *given.args], is_cancelled=cancelled.is_set)
            )
        finally:
            cancelled.set()
    return traced.record() | {"output": traced.run.output}
