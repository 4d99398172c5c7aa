"""`liftls session`. Each command imports what it needs when it runs, to keep start-up short."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

import liftls
from liftls.cli import session_output as output
from liftls.cli.options import F, format_option
from liftls.cli.output import print_json, printable
from liftls.errors import LiftlsError
from liftls.process import garbage

if TYPE_CHECKING:
    from liftls.session.operations import Sessions


def _sessions() -> Sessions:
    sessions = liftls.Sessions()
    sessions._jobs = os.cpu_count() or 1
    return sessions


def _read(file: Path) -> bytes:
    from liftls.formats.decoding import read_limited

    try:
        with click.open_file(file, "rb") as stream:
            return read_limited(stream)
    except LiftlsError as error:
        raise LiftlsError(f"{file} cannot be read: {error}.") from None
    except OSError as error:
        raise LiftlsError(f"{file} cannot be read: {error.strerror}.") from None


def _identifier(sessions: Sessions, wanted: str, hole: str) -> str:
    """A project's hole may be named by its start."""
    if not sessions.is_project(wanted):
        return hole
    from liftls.survey.plan.assessing import question

    return question(hole).identifier


def _on_session(command: F) -> F:
    return click.argument("wanted", metavar="ID")(format_option("text", "json")(command))


@click.group()
@click.pass_context
def session(context: click.Context) -> None:
    """Refine a function's spec, generate its code, and keep both in step; or plan a folder's refactoring.

    ID is a session's id, the start of one, or its subject: FILE::NAME or FOLDER.
    """
    context.with_resource(garbage.paused())


@session.command("open")
@click.argument("subject", metavar="FILE::NAME|FOLDER")
@format_option("text", "json")
def open_session(subject: str, form: str) -> None:
    """Open the session of a function, a class or a folder, or start one."""
    output.print_changed(_sessions().open(subject), form)


@session.command("import")
@click.argument("file", metavar="IR.json", type=click.Path(path_type=Path, readable=False, allow_dash=True))
@click.option("--no-detect", is_flag=True, help="Keep only the holes that the IR came with.")
@format_option("text", "json")
def import_ir(file: Path, no_detect: bool, form: str) -> None:
    """Start a session from any tool's IR, or restore an exported one. `-` reads standard input."""
    from liftls.formats.decoding import load_json

    output.print_changed(_sessions().import_ir(load_json(_read(file), file), detect=not no_detect), form)


@session.command("list")
@format_option("text", "json")
def list_sessions(form: str) -> None:
    """List this project's sessions."""
    output.print_list(_sessions().all(suggestions=form == "json"), form)


@session.command()
@_on_session
@click.argument("hole", required=False)
def show(wanted: str, form: str, hole: str | None) -> None:
    """Show a session's spec, open holes, history and evidence; or all of one open hole."""
    sessions = _sessions()
    found = sessions.show(wanted)
    if hole is None:
        output.print_whole(found, form)
        return
    holes, name = (
        {question.identifier: question for question in found.current_draft.open_holes()},
        _identifier(sessions, wanted, hole),
    )
    if name not in holes:
        raise LiftlsError(f"The session has no open hole `{name}`.")
    output.print_hole(found, holes[name], form)


@session.command("next")
@_on_session
def next_hole(wanted: str, form: str) -> None:
    """Show the most urgent hole that waits on no other."""
    from liftls.session.operations import next_hole_of

    found = _sessions().show(wanted)
    output.print_hole(found, next_hole_of(found), form)


# A value such as `-1 <= x` is no option.
@session.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@_on_session
@click.argument("hole")
@click.argument("value", required=False)
@click.option(
    "--suggestion", type=click.IntRange(1), metavar="N", help="Take the suggestion with this number."
)
@click.option("--file", type=click.Path(path_type=Path, readable=False), help="Read VALUE from this file.")
def fill(
    wanted: str, form: str, hole: str, value: str | None, suggestion: int | None, file: Path | None
) -> None:
    """Fill a hole with VALUE, or with its first suggestion. `-` reads VALUE from standard input.

    A folder's hole keeps a value that the code does not meet yet, and stays open; then the exit code is 1.
    """
    sessions = _sessions()
    if sum(given is not None for given in (value, suggestion, file)) > 1:
        raise click.UsageError("Give only one of VALUE, --suggestion and --file.")
    hole = _identifier(sessions, wanted, hole)
    if suggestion:
        holes = sessions.show(wanted).current_draft.open_holes()
        offered = [
            text
            for question in holes
            if question.identifier == hole
            for text in question.texts("suggestions")
        ]
        if suggestion > len(offered):
            raise LiftlsError(f"The session has no open hole `{hole}` with a suggestion {suggestion}.")
        value = offered[suggestion - 1]
    elif file or value == "-":
        value = _read(file or Path("-")).decode("utf-8-sig", errors="surrogateescape")
    filled = sessions.fill(wanted, hole, value)
    output.print_changed(filled, form, hole)
    if any((row["hole"], row["status"]) == (hole, "failing") for row in filled.current_draft.progress):
        sys.exit(1)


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
@click.argument("holes", nargs=-1, metavar="[HOLE]...")
@click.option("--execute", is_flag=True, help="Run a folder's tests and check commands, or those of HOLE.")
@click.option("--python", metavar="EXE", help="The interpreter of the tests.")
def verify(wanted: str, form: str, holes: tuple[str, ...], execute: bool, python: str | None) -> None:
    """Prove or refute the draft's postconditions, or check a folder's answers. Only --execute runs code."""
    if (holes or python) and not execute:
        raise click.UsageError("HOLE and --python say what to run, so they need --execute.")
    verified = _sessions().verify(
        wanted, execute=execute, holes=holes, python=python,
        on_start=lambda what: click.echo(printable(f"liftls: running {what}"), err=True),
    )  # fmt: skip
    output.print_verified(verified, form)
    verdicts = {result["verdict"] for result in verified.current_draft.smt_results}
    verdicts |= {row["status"] for row in verified.current_draft.progress}
    sys.exit(1 if verdicts & {"refuted", "contradictory", "failing"} else 0)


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
