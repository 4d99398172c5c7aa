"""The command line. Each command imports what it needs when it runs, to keep start-up short."""

from __future__ import annotations

import errno
import io
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from liftls.cli.interrupts import Interrupts, handled_by
from liftls.cli.investigating import investigate
from liftls.cli.options import F, format_option, timeout_option
from liftls.cli.output import printable
from liftls.cli.sessions import session
from liftls.errors import LiftlsError
from liftls.process import garbage

_paths = click.argument(
    "paths", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="[PATH]..."
)
_baseline = click.option(
    "--baseline", metavar="FILE", help="Leave out the holes in this baseline; with '', use none."
)


def _selection(command: F) -> F:
    for option in (
        click.option("--ignore", multiple=True, metavar="S,..", help="Leave out these rules or phases."),
        click.option("--select", multiple=True, metavar="S,..", help="Use only these rules or phases."),
        click.option(
            "--profile", type=click.Choice(["default", "strict"]), help="strict adds the checklist."
        ),
    ):
        command = option(command)
    return command


def _overrides(
    profile: str | None,
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    baseline: str | None,
    sarif: tuple[str, ...] = (),
) -> dict[str, object]:
    given = {"profile": profile, "select": ",".join(select), "ignore": ",".join(ignore)}
    found: dict[str, object] = {name: value for name, value in given.items() if value}
    # Paths in settings start from the project's folder, but those in flags from the working folder.
    if sarif:
        found["sarif"] = [os.path.abspath(report) for report in sarif]
    if baseline is not None:
        found["baseline"] = baseline and os.path.abspath(baseline)
    return found


def _shard(context: click.Context, option: click.Parameter, value: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", value.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("give a part and the number of parts, from 1/N to N/N, such as 2/4")
    return int(found[1]), int(found[2])


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LiftlsError as error:
            click.echo(printable(" ".join(f"liftls: {error}".split("\n"))), err=True)
            ctx.exit(2)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().main(*args, **kwargs)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            with suppress(OSError):
                click.echo(
                    f"liftls: {error.filename or 'the output'} cannot be written: {error.strerror}", err=True
                )
            # What is still buffered would fail again as Python ends, and change the exit code.
            sys.stdout = sys.stderr = io.StringIO()
            sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="liftls", message="liftls %(version)s")
def main() -> None:
    """Show what Python functions leave unsaid or unsafe, and fill the gaps."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@main.command()
@click.option(
    "--stdio", is_flag=True, expose_value=False, help="Talk over stdin and stdout, as is the default."
)
def server() -> None:
    """Run the language server."""
    with garbage.paused():
        from liftls.lsp.server import serve

    sys.exit(serve())


@main.command()
@_paths
@_selection
@format_option("text", "json", "sarif", "github")
@click.option("--sarif", multiple=True, metavar="FILE", help="Add the findings of another tool. Repeatable.")
@_baseline
@click.option("--write-baseline", is_flag=True, help="Accept the present holes, by writing the baseline.")
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "hint"]),
    default="hint",
    show_default=True,
    help="The least severity that gives exit code 1.",
)
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    metavar="N",
    help="How many processes. By default, one for each core.",
)
@click.option("--shard", metavar="I/N", default="1/1", callback=_shard, help="Check only part I of N.")
def check(
    paths: tuple[Path, ...],
    form: str,
    fail_on: str,
    write_baseline: bool,
    no_cache: bool,
    jobs: int | None,
    shard: tuple[int, int],
    **selection: Any,
) -> None:
    """Report the holes in files and folders."""
    with garbage.paused():
        from liftls.cli import batch, checking

    files = batch.Batch(paths, _overrides(**selection), jobs=jobs, shard=shard)
    sys.exit(checking.run(files, form, fail_on, write_baseline, not no_cache))


@main.command()
@_paths
@_selection
@_baseline
@format_option("text", "json")
@click.option("--unsafe", is_flag=True, help="Also apply confident fills that may change behaviour.")
@click.option("--diff", is_flag=True, help="Print the changes and write nothing.")
@click.option(
    "--verify",
    metavar="COMMAND",
    help="Run this shell command before and after, and leave out the fills that make it fail.",
)
@timeout_option("Count a longer run of that command as a failure.")
def fix(
    paths: tuple[Path, ...],
    form: str,
    unsafe: bool,
    diff: bool,
    verify: str | None,
    timeout: float | None,
    **selection: Any,
) -> None:
    """Apply each hole's preferred fill."""
    if verify is not None and not verify.strip():
        raise click.UsageError("--verify needs a command, such as 'pytest -x'.")
    if verify and diff:
        raise click.UsageError(
            "--verify must write the files to try them, and --diff writes nothing; give one."
        )
    if timeout and not verify:
        raise click.UsageError("--timeout is for the command of --verify.")
    interrupts = Interrupts()
    with handled_by(interrupts.handle):
        from liftls.cli import fixing

        command = fixing.Command(verify, timeout) if verify else None
        sys.exit(fixing.run(paths, _overrides(**selection), form, unsafe, diff, command, interrupts))


@main.command()
@click.argument("subject", metavar="FILE[::NAME]")
@format_option("json")
def lift(subject: str, form: str) -> None:
    """Print a function's spec as JSON, or a list of them for a file."""
    from liftls.cli import lifting

    sys.exit(lifting.run(subject))


@main.command(context_settings={"allow_interspersed_args": False})
@click.option("--python", metavar="EXE", help="The interpreter of the tests. By default, the project's.")
@timeout_option("Stop after this.")
@format_option("text", "json")
@click.argument("command", nargs=-1, metavar="-- pytest [ARGS]...")
def trace(command: tuple[str, ...], python: str | None, timeout: float | None, form: str) -> None:
    """Run the tests, and keep what their calls show as evidence."""
    from liftls.cli import tracing

    sys.exit(tracing.run(command, python, timeout, form))


@main.command()
@click.argument("targets", nargs=-1, metavar="[PATH... | FILE::NAME]")
@click.option("--execute", is_flag=True, help="Give what stays unknown to CrossHair, which runs your code.")
@click.option("--python", metavar="EXE", help="The interpreter for --execute. By default, the project's.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="CrossHair's time for each clause.",
)
@click.option("--write-tests", is_flag=True, help="Write a regression test for each failing call.")
@format_option("text", "json")
def verify(
    targets: tuple[str, ...], execute: bool, python: str | None, timeout: float, write_tests: bool, form: str
) -> None:
    """Prove each postcondition, or refute it with a call."""
    from liftls.cli import verifying

    sys.exit(
        verifying.run(targets, verifying.Execute(python, timeout) if execute else None, form, write_tests)
    )


@main.command()
@click.argument("path", default=".", type=click.Path(path_type=Path, readable=False))
@format_option("markdown", "json")
def survey(path: Path, form: str) -> None:
    """Measure a project, and say what to refactor in which order."""
    from liftls.cli import surveying

    sys.exit(surveying.run(path, form))


@main.command()
@click.argument("code", required=False)
@format_option("text", "json")
def rule(code: str | None, form: str) -> None:
    """Explain a rule, or list them all."""
    from liftls.cli import manual

    manual.run(code, form)


@main.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes any free one."
)
def http(port: int) -> None:
    """Serve sessions over HTTP, on this machine only."""
    from liftls.http import serve

    serve(Path.cwd(), port, click.echo)


main.add_command(investigate)
main.add_command(session)
