"""What all commands share: one JSON object as the argument, and refusals as errors."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from lsprotocol import types
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pygls.exceptions import JsonRpcInvalidParams

from liftls.errors import LiftlsError
from liftls.formats.decoding import mistakes_in
from liftls.lsp.protocol.messages import failed
from liftls.lsp.state import Server

A = TypeVar("A", bound="Argument")


class Argument(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Position(BaseModel):
    line: int = Field(ge=0, lt=2**31)
    character: int = Field(ge=0, lt=2**31)

    def protocol(self) -> types.Position:
        return types.Position(self.line, self.character)


def add_command(
    server: Server, name: str, model: type[A], work: Callable[[Server, A], object], writes: bool = True
) -> None:
    """`work` may be asynchronous. `writes` says whether it can change a session."""
    # Any other command on a session syncs it first.
    reads_store = not writes and name.startswith("liftls.session.")

    @contextmanager
    def refusing() -> Iterator[None]:
        try:
            yield
        except LiftlsError as error:
            raise failed(str(error)) from None
        finally:
            if writes:
                server.sessions_changed()

    async def later(given: A) -> object:
        if writes:  # A session must have the fills that are in its code before anything else changes it.
            await server.recorded()
        while reads_store and server.syncs:
            await asyncio.wait(server.syncs)
        with refusing():
            result = work(server, given)
            return _plain(await result if isinstance(result, Awaitable) else result)

    async def awaited(result: Awaitable[object]) -> object:
        with refusing():
            return _plain(await result)

    def run(*arguments: Any) -> object:
        given = _parsed(model, arguments)
        if (
            inspect.iscoroutinefunction(work)
            or (writes and server.recordings)
            or (reads_store and server.syncs)
        ):
            return later(given)
        with refusing():
            result = work(server, given)
            return awaited(result) if isinstance(result, Awaitable) else _plain(result)

    server.command(name)(run)


def _parsed(model: type[A], arguments: tuple[Any, ...]) -> A:
    if len(arguments) > 1:
        raise JsonRpcInvalidParams("The command takes one object.")
    try:
        return model.model_validate(arguments[0] if arguments else {})
    except ValidationError as error:
        raise JsonRpcInvalidParams(f"The command's argument is not valid: {mistakes_in(error)}.") from None


def _plain(result: object) -> object:
    return result.model_dump() if isinstance(result, BaseModel) else result
