"""How libraries fail, read from the files in `crashes/`, which explain each field."""

from __future__ import annotations

from functools import cache, cached_property
from typing import Literal

from liftls.models.library import entries
from liftls.models.schema import Call, Model, Names, Table


class Result(Call):
    gives: Literal["none", "empty", "short", "zero", "unlisted"]
    when: str
    arguments: tuple[int, ...] | None = None
    default_at: int | None = None
    subject: int | None = None
    is_regex: bool = False
    has_empty_items: bool = False


class Refusal(Call):
    value: Literal["none", "empty", "zero", "large", "unlisted"]
    exception: str
    at: tuple[int, ...] = (0,)
    unless: tuple[str, ...] = ()
    alone: bool = False


class Raises(Call):
    exceptions: Names
    parses: Literal["", "argument", "receiver"] = ""
    is_family: bool = False
    lookalikes: tuple[str, ...] = ()


class Failures(Model):
    result: tuple[Result, ...]
    refusal: tuple[Refusal, ...]
    raises: tuple[Raises, ...]

    @cached_property
    def results(self) -> Table[Result]:
        return Table(self.result)

    @cached_property
    def refusals(self) -> Table[Refusal]:
        return Table(self.refusal)

    @cached_property
    def raisers(self) -> Table[Raises]:
        return Table(self.raises)


@cache
def failures() -> Failures:
    return Failures.model_validate(entries("crashes"))
