"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def format_option(*choices: str) -> Callable[[F], F]:
    return click.option("--format", "form", type=click.Choice(choices), default=choices[0], show_default=True)


def timeout_option(help: str) -> Callable[[F], F]:
    """The time limit of an outside command."""
    return click.option("--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help=help)
