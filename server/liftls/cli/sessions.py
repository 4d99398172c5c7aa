"""`liftls session`. Each command imports what it needs when it runs, to keep start-up short."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

import liftls
from liftls.cli import session_output as output
from liftls.cli.options import F, format_option
from liftls.cli.output import print_json, printable
from liftls.model.errors import LiftlsError

if TYPE_CHECKING:
    from liftls.session.operations import Sessions


def _sessions() -> Sessions:
    return liftls.Sessions()


def _on_session(command: F) -> F:
    return click.argument("wanted", metavar="ID")(format_option("text", "json")(command))


@click.group()
def session() -> None:
    """Refine a function's spec, generate its code, and keep both in step.

    ID is a session's id, the start of one, or its subject, FILE::NAME.
    """


@session.command("open")
@click.argument("subject", metavar="FILE::NAME")
@format_option("text", "json")
def open_session(subject: str, form: str) -> None:
    """Open a function's session, or start one."""
    output.print_changed(_sessions().open(subject), form)


@session.command("import")
@click.argument("file", metavar="IR.json", type=click.Path(path_type=Path, readable=False, allow_dash=True))
@click.option("--no-detect", is_flag=True, help="Keep only the holes that the IR came with.")
@format_option("text", "json")
def import_ir(file: Path, no_detect: bool, form: str) -> None:
    """Start a session from any tool's IR, or restore an exported one. `-` reads standard input."""
    from liftls.formats.decoding import load_json, read_limited

    try:
        with click.open_file(file, "rb") as stream:
            data = read_limited(stream)
    except LiftlsError as error:
        raise LiftlsError(f"{file} cannot be read: {error}.") from None
    except OSError as error:
        raise LiftlsError(f"{file} cannot be read: {error.strerror}.") from None
    output.print_changed(_sessions().import_ir(load_json(data, file), detect=not no_detect), form)


@session.command("list")
@format_option("text", "json")
def list_sessions(form: str) -> None:
    """List this project's sessions."""
    output.print_list(_sessions().all(), form)


@session.command()
@_on_session
def show(wanted: str, form: str) -> None:
    """Show a session's spec, open holes, history and evidence."""
    output.print_whole(_sessions().show(wanted), form)


@session.command("next")
@_on_session
def next_hole(wanted: str, form: str) -> None:
    """Show the most urgent hole that waits on no other."""
    sessions = _sessions()
    output.print_hole(sessions.show(wanted), sessions.next(wanted), form)


# A value such as `-1 <= x` is no option.
@session.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@_on_session
@click.argument("hole")
@click.argument("value", required=False)
@click.option(
    "--suggestion", type=click.IntRange(1), metavar="N", help="Take the suggestion with this number."
)
def fill(wanted: str, form: str, hole: str, value: str | None, suggestion: int | None) -> None:
    """Fill a hole with VALUE, or with its first suggestion. `-` reads VALUE from standard input."""
    sessions = _sessions()
    if suggestion and value is not None:
        raise click.UsageError("Give VALUE or --suggestion, not both.")
    if suggestion:
        holes = sessions.show(wanted).current_draft.open_holes()
        offered = [text for one in holes if one.identifier == hole for text in one.texts("suggestions")]
        if suggestion > len(offered):
            raise LiftlsError(f"The session has no open hole `{hole}` with a suggestion {suggestion}.")
        value = offered[suggestion - 1]
    elif value == "-":
        value = sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape")
    output.print_changed(sessions.fill(wanted, hole, value), form)


@session.command()
@_on_session
@click.argument("hole", required=False)
@click.option("--checklist", is_flag=True, help="Reject every hole that only the strict profile reports.")
@click.option("--why", required=True, metavar="TEXT", help="The reason, for the history.")
def reject(wanted: str, form: str, hole: str | None, checklist: bool, why: str) -> None:
    """Close a hole without filling it, until its evidence changes."""
    if checklist == (hole is not None):
        raise click.UsageError("Give either HOLE or --checklist.")
    sessions = _sessions()
    output.print_changed(
        sessions.reject_checklist(wanted, why) if hole is None else sessions.reject(wanted, hole, why), form
    )


@session.command()
@_on_session
def undo(wanted: str, form: str) -> None:
    """Take back the latest change that still stands."""
    output.print_changed(_sessions().undo(wanted), form)


@session.command()
@_on_session
@click.argument("old", type=int, required=False)
@click.argument("new", type=int, required=False)
def diff(wanted: str, form: str, old: int | None, new: int | None) -> None:
    """Compare two drafts; by default, the last two."""
    output.print_diff(_sessions().diff(wanted, old, new), form)


@session.command()
@_on_session
def sync(wanted: str, form: str) -> None:
    """Bring in what has changed in the source."""
    output.print_changed(_sessions().sync(wanted), form)


@session.command()
@_on_session
def verify(wanted: str, form: str) -> None:
    """Prove or refute the draft's postconditions, without running the code."""
    verified = _sessions().verify(wanted)
    output.print_verified(verified, form)
    verdicts = {one["verdict"] for one in verified.current_draft.smt_results}
    sys.exit(1 if verdicts & {"refuted", "contradictory"} else 0)


@session.command()
@_on_session
def finalize(wanted: str, form: str) -> None:
    """Fix the spec, so that a departure from it is reported."""
    from liftls.session.operations import Unfinished

    try:
        output.print_changed(_sessions().finalize(wanted), form)
    except Unfinished as error:
        click.echo(printable(f"liftls: {error}"), err=True)
        sys.exit(1)


@session.command()
@_on_session
def abandon(wanted: str, form: str) -> None:
    """Put a session aside, and keep its history."""
    output.print_changed(_sessions().abandon(wanted), form)


@session.command()
@click.argument("wanted", metavar="ID")
@format_option("json", "markdown")
def export(wanted: str, form: str) -> None:
    """Print a session: as JSON that `import` restores, or as a page to read."""
    if form == "json":
        print_json(_sessions().export(wanted))
    else:
        click.echo("\n".join(map(printable, _sessions().export_markdown(wanted).split("\n"))), nl=False)


@session.command()
@_on_session
@click.option("--write", is_flag=True, help="Change the file.")
@click.option("--tests", is_flag=True, help="Show Hypothesis tests of the spec; --write writes those too.")
def generate(wanted: str, form: str, write: bool, tests: bool) -> None:
    """Show the change that turns the code into the draft."""
    output.print_generated(_sessions().generate(wanted, write=write, tests=tests), form)
