"""What the commands share in printing."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import click

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MOST_UNREAD = 5


class Error(NamedTuple):
    path: str
    line: int | None
    message: str


def shown(path: Path) -> str:
    """A path relative to the working folder."""
    try:
        return Path(os.path.relpath(path)).as_posix()
    except ValueError:  # On another drive.
        return path.as_posix()


def printable(text: str) -> str:
    """One line of a user's text, unable to steer the terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text.replace("\f", " "))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_rows(lists: Mapping[str, Sequence[object]]) -> None:
    """JSON with one item on each line. Indenting within the items would take ten times as long."""

    def rows(items: Sequence[object]) -> str:
        return "[\n    " + ",\n    ".join(map(json.dumps, items)) + "\n  ]" if items else "[]"

    click.echo(
        "{\n" + ",\n".join(f'  "{name}": {rows(items)}' for name, items in lists.items()) + "\n}", color=True
    )


def problems(errors: Iterable[Error], unread: Iterable[Error]) -> dict[str, Sequence[object]]:
    """The keys that the JSON of the commands on files has in common."""
    return {"errors": [error._asdict() for error in errors], "unread": [error._asdict() for error in unread]}


def print_unread(unread: Sequence[Error]) -> None:
    print_errors(error._replace(message=f"not read: {error.message}") for error in unread[:_MOST_UNREAD])
    if more := len(unread[_MOST_UNREAD:]):
        click.echo(f"liftls: and {more:,} more were not read", err=True)


def unread_note(unread: Sequence[Error]) -> str:
    """The end of a summary, which would otherwise seem to cover everything."""
    if not unread:
        return ""
    return printable(f" Not read: {unread[0].path}{f' and {len(unread) - 1:,} more' if unread[1:] else ''}.")


def print_errors(errors: Iterable[Error]) -> None:
    for path, line, message in errors:
        click.echo(printable(f"liftls: {path}{f':{line}' if line else ''}: {message}"), err=True)
