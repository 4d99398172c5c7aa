"""The building blocks of a survey's Markdown. Text from the code is escaped."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from liftls.formats.markup import Markup
from liftls.survey.model import Survey
from liftls.survey.records import shown, subject
from liftls.syntax.facts import Key

MOST_ROWS = 40
# How many rows a ranking has.
TOP = 10

_MARKUP = Markup(is_markdown=True)
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Replace the control characters, which could steer a terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def code(text: str) -> str:
    return _MARKUP.code(inert(text))


def prose(text: str) -> str:
    return _MARKUP.prose(inert(text))


def fenced(language: str, text: str) -> str:
    return _MARKUP.block(inert(text)).replace("python", language, 1)


def table(head: str, rows: Iterable[Sequence[object]], most: int = MOST_ROWS) -> str:
    """A Markdown table of at most `most` rows. `head` has the titles, separated by ` | `."""
    titles, rows = head.split(" | "), list(rows)
    lines = [titles, ["---"] * len(titles), *rows[:most]]
    text = "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)
    return (
        f"{text}\n\nAnd {len(rows) - most:,} more, which `--format json` lists." if len(rows) > most else text
    )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value).replace("|", "\\|")


def some(items: Sequence[str], most: int = 6) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


class Page:
    """Formats the paths and subjects of one survey, relative to a base folder."""

    def __init__(self, survey: Survey, base: Path) -> None:
        self.survey, self.inventory, self.base = survey, survey.inventory, base

    def path(self, path: str, line: int | None = None) -> str:
        return code(shown(path, self.base) + (f":{line}" if line else ""))

    def paths(self, paths: Iterable[str], most: int = 6) -> str:
        return some([self.path(path) for path in paths], most)

    def subject(self, key: Key) -> str:
        return code(subject(key, self.base))

    def subjects(self, keys: Iterable[Key], most: int = 6) -> str:
        return some([self.subject(key) for key in keys], most)
