"""`liftls investigate`. It has exit codes of its own, among which 2 does not mean bad usage."""

from __future__ import annotations

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from liftls.cli.interrupts import handled_by
from liftls.cli.options import format_option, timeout_option
from liftls.cli.output import print_json, printable, shown
from liftls.errors import LiftlsError

if TYPE_CHECKING:
    from liftls.investigate.options import Result

_EXIT_CODES = {"found": 0, "out-of-iterations": 2, "blocked": 3, "inconclusive": 4, "interrupted": 130}


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.show()
            ctx.exit(1)


@click.command(cls=_Command)
@click.argument("asked", required=False, metavar='[FILE::NAME | "QUESTION"]')
@click.option("--hole", metavar="ID", help="Only this hole of the function.")
@click.option(
    "--max-iterations",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    metavar="N",
    help="New hypotheses for each hole, or rounds for a question.",
)
@click.option("--pause", is_flag=True, help="Ask before each further round.")
@click.option("--agent", metavar="CMD", help="The outside command, run without a shell; with '', none.")
@click.option("--model", metavar="M", help="Passed on to the command as `--model M`, or in place of {model}.")
@timeout_option("The command's time for each round.  [default: 300]")
@format_option("text", "json")
def investigate(form: str, **given: Any) -> None:
    """Test hypotheses about a function's holes, or put a question to an outside command.

    With no argument, it resumes the latest question, or else writes a template.

    Exit codes: 0 found, 1 error or template written, 2 out of iterations, 3 blocked, 4 inconclusive,
    130 interrupted.
    """

    def tell(line: str) -> None:
        click.echo(printable(line), err=form == "json")

    try:
        with handled_by(signal.default_int_handler):
            from liftls.investigate import options, running

            result = running.investigate(
                options.Request(**given), Path.cwd(), tell, lambda question: _ask(question, given["pause"])
            )
    except KeyboardInterrupt:
        sys.exit(_EXIT_CODES["interrupted"])
    except LiftlsError as error:
        click.echo(printable(" ".join(f"liftls: {error}".split("\n"))), err=True)
        sys.exit(1)
    if form == "json":
        print_json(result.record(shown))
    else:
        _print(result)
    sys.exit(_EXIT_CODES.get(result.status, 1))


def _ask(question: str, is_wanted: bool) -> bool | None:
    """Whoever gives `--pause` may pipe the answers in. Otherwise only a terminal is asked."""
    if not sys.stdin or not (is_wanted or sys.stdin.isatty()):
        return None
    while True:
        click.echo(f"{question} [Y/n] ", nl=not sys.stdin.isatty(), err=True)
        if not (line := sys.stdin.readline()):
            return None
        if (word := line.strip().lower()[:1]) in ("", "y", "c", "n", "q", "s"):
            return word in ("", "y", "c")


def _print(result: Result) -> None:
    if result.status == "template":
        click.echo(printable(result.summary))
        return
    from liftls.investigate.pages import named, outcome_lines

    is_many = len(result.holes) > 1
    for outcome in (hole for hole in result.holes if hole.answer):
        if is_many:
            click.echo(printable(outcome_lines([outcome])[0]))
        for citation in outcome.answer.support if outcome.answer else ():
            click.echo(printable(f"    {citation.location}: {citation.message}"))
    for line in outcome_lines([hole for hole in result.holes if is_many and not hole.answer]):
        click.echo(printable(line))
    click.echo(printable(f"{named(result.status)}: {result.summary}"), err=result.status == "error")
    click.echo(printable(f"The findings are in {shown(result.folder / 'FINDINGS.md')}."))
