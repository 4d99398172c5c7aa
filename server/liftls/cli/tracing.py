"""`liftls trace`."""

from __future__ import annotations

import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import click

from liftls.cli.interrupts import handled_by
from liftls.cli.output import print_json, printable, shown
from liftls.process import garbage
from liftls.workspace.tracing import trace

_EXIT_CODES = {"passed": 0, "failed": 1, "cancelled": 130}


def run(command: Sequence[str], python: str | None, timeout: float | None, form: str) -> int:
    cancelled = threading.Event()
    output = sys.stderr if form == "json" else sys.stdout
    with handled_by(lambda *_: cancelled.set()), garbage.paused():
        traced = trace(
            Path.cwd(), command, python=python, timeout=timeout, is_cancelled=cancelled.is_set, output=output
        )
    if form == "json":
        print_json(traced.record(shown))
    elif traced.status == "passed":
        click.echo(
            printable(
                f"{traced.message} `liftls check` now uses this evidence."
                if traced.functions
                else traced.message
            )
        )
    else:
        click.echo(printable(f"liftls: {traced.message}"), err=True)
    return _EXIT_CODES.get(traced.status, 2)
