"""The values that a project's users accepted or rejected, counted for each kind of hole."""

from __future__ import annotations

import keyword
import re
from collections.abc import Mapping
from typing import NamedTuple


class Matter(NamedTuple):
    """The key of similar holes: a rule, and the name of a parameter, an exception or a function."""

    code: str
    about: str


class Tally(NamedTuple):
    """In how many functions a value was taken, lost to another, or went with a rejected hole."""

    value: str
    taken: int = 0
    passed_over: int = 0
    rejected: int = 0


# The tallies of each kind of hole, by the `spelling` of their values.
Choices = Mapping[Matter, Mapping[str, Tally]]

# One hole of these rules may cover all parameters, so each line of a value says what it is about.
BY_PARAMETER = ("undocumented-parameter", "missing-precondition")
_FREE_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?![\w(])")


def matter_of(code: str, subject: str, function: str, line: str = "") -> Matter:
    """The kind of a hole. One with no subject, such as a return type's, goes by its function's name."""
    if code in BY_PARAMETER:
        return Matter(
            code, next((name for name in _FREE_NAME.findall(line) if not keyword.iskeyword(name)), "")
        )
    return Matter(code, subject or function.rpartition(".")[2].partition("#")[0])


def lines_of(code: str, value: str) -> list[str]:
    """The parts of a value that are judged apart."""
    parts = value.split("\n") if code in BY_PARAMETER else [value]
    return [part.strip() for part in parts if part.strip()]


def spelling(line: str) -> str:
    """A value without its spaces and quotes, for comparison."""
    return re.sub(r"""[\s"'`]""", "", line)
