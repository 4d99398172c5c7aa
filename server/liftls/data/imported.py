"""Findings of other tools, as their reports give them and as they lie in today's text."""

from __future__ import annotations

from typing import Literal, NamedTuple

from liftls.syntax.facts import Place

Gravity = Literal["critical", "high", "medium", "low"]


class Excerpt(NamedTuple):
    """Text that a tool saw, split into lines. Unless it `is_whole`, it may start and end within a line."""

    first: int
    lines: tuple[str, ...]
    is_whole: bool = True


class Region(NamedTuple):
    """Lines and columns start at 0. With no `end_column`, it runs to the end of the line."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int | None
    encoding: Literal["utf-8", "utf-16", "utf-32"]
    excerpt: Excerpt | None = None


class Claim(NamedTuple):
    """The content of another tool's finding, without its location."""

    tool: str
    rule: str
    message: str
    gravity: Gravity
    cwes: tuple[int, ...]
    is_stale: bool = False


class Reported(NamedTuple):
    """A finding as a report gives it. `steps` lead from the source to `region`, each with its message."""

    claim: Claim
    region: Region
    steps: tuple[tuple[Region, str], ...] = ()
    # The digest of the whole file as the tool read it: an algorithm of `hashlib`, and the value.
    file_hash: tuple[str, str] | None = None


class Placed(NamedTuple):
    """A finding in a definition. A step in another file keeps its region."""

    claim: Claim
    place: Place
    steps: tuple[tuple[Place | Region, str], ...]
