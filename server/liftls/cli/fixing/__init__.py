"""`liftls fix`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import click

from liftls.cli.batch import Batch
from liftls.cli.fixing.bisecting import Bisection, CommandFails
from liftls.cli.fixing.bisecting import Command as Command
from liftls.cli.fixing.planning import Planner, Step, texts_after
from liftls.cli.fixing.report import Changed, Outcome, print_outcome
from liftls.cli.fixing.worktree import Unwritable, Worktree
from liftls.cli.interrupts import Interrupts
from liftls.cli.output import Error, printable, shown
from liftls.errors import LiftlsError, counted
from liftls.source.boundary import Outside
from liftls.source.journal import Journal, journal_file
from liftls.source.writing import remove_leftovers
from liftls.workspace.files import patch, write_source

_UNCHANGED = "No file was changed."


def run(
    paths: Sequence[Path],
    overrides: Mapping[str, object],
    form: str,
    unsafe: bool,
    diff: bool,
    command: Command | None,
    interrupts: Interrupts,
) -> int:
    batch = Batch(paths, overrides, writes=not diff, needs_files=False)
    with ExitStack() as stack:
        planner = stack.enter_context(closing(Planner(batch, unsafe)))
        journals = {} if diff else _recovered(batch, stack, is_verifying=command is not None)
        if command:
            outcome = _verified(batch, planner, command, journals, interrupts)
        else:
            outcome = _plain(batch, planner, diff, interrupts)
    if outcome.status == "interrupted":
        with suppress(OSError):  # After a hang-up there is no terminal.
            print_outcome(outcome, batch, form, diff, command)
        return 128 + (interrupts.received or 0)
    print_outcome(outcome, batch, form, diff, command)
    return 2 if batch.has_failures or outcome.status == "failed" else 0


def _plain(batch: Batch, planner: Planner, diff: bool, interrupts: Interrupts) -> Outcome:
    try:
        with interrupts.allowed():
            steps = planner.plan()
    except KeyboardInterrupt:
        return Outcome("interrupted", f"interrupted. {_UNCHANGED}")
    outcome, texts = Outcome(), texts_after(steps)
    # Fills in one file may rest on those in another, so once writing has begun, it goes on to the end.
    for changed in _by_file(batch, steps):
        source, text, name = planner.sources[changed.path], texts[changed.path], shown(changed.path)
        try:
            if not diff:
                write_source(source, text, batch.boundary(changed.path))
            outcome.changed.append(changed._replace(diff=patch(source, text, name)) if diff else changed)
        except LiftlsError as error:
            advice = "; to fix it all the same, name it on the command line"
            batch.fail(Error(name, None, f"{error}{advice if isinstance(error, Outside) else ''}"))
    if interrupts.received:
        state = (
            _UNCHANGED
            if diff
            else "The files that are listed have all their fills, and no other has changed."
        )
        outcome.status, outcome.message = "interrupted", f"interrupted at the end. {state}"
    return outcome


def _verified(
    batch: Batch, planner: Planner, command: Command, journals: Mapping[Path, Journal], interrupts: Interrupts
) -> Outcome:
    if not batch.files:
        return Outcome("failed", f"there is no file to fix, so the command was not run. {_UNCHANGED}")
    _tell(
        "the files will change while the command runs. If this is killed, the next `liftls fix` restores them"
    )
    worktree = Worktree(batch, planner.sources, journals)
    bisection = Bisection(command, batch, planner, worktree, interrupts)
    try:
        kept, left_out = bisection.run()
        worktree.commit()
        return Outcome(changed=_by_file(batch, kept), left_out=left_out, runs=bisection.runs)
    except KeyboardInterrupt:
        outcome = Outcome("interrupted", "interrupted")
    except Unwritable as error:
        outcome = Outcome("failed", f"the search stopped at {shown(error.path)}: {error}")
    except LiftlsError as error:
        outcome = Outcome(
            "failed", str(error), failure=error.failure if isinstance(error, CommandFails) else None
        )
    finally:
        stuck = worktree.roll_back()
    for path, fault in stuck:
        batch.fail(Error(shown(path), None, f"it was not restored: {fault}"))
    state = "Every file is restored to its old text." if bisection.runs > 1 else _UNCHANGED
    if stuck:
        state = f"{counted(len(stuck), 'file')} could not be restored; every other has its old text."
    outcome.message, outcome.runs = f"{outcome.message}. {state}", bisection.runs
    return outcome


def _by_file(batch: Batch, steps: Iterable[Step]) -> list[Changed]:
    groups: dict[Path, list[Step]] = {}
    for step in steps:
        groups.setdefault(step.path, []).append(step)
    return [Changed(path, groups[path]) for path, _ in batch.files if path in groups]


def _recovered(batch: Batch, stack: ExitStack, is_verifying: bool) -> dict[Path, Journal]:
    """Clean up after a run that was killed. Gives the journals that are open, by their projects' roots."""
    journals: dict[Path, Journal] = {}
    by_file: dict[Path, Journal] = {}
    for root in dict.fromkeys(project.root for project in batch.projects.values()):
        file = journal_file(root)
        if file not in by_file and (is_verifying or os.path.exists(file)):
            by_file[file] = stack.enter_context(closing(Journal(root)))
            for path, fault in by_file[file].roll_back():
                what = f"it was not restored: {fault}" if fault else "its old text is restored"
                _tell(f"{shown(path)}: an earlier `fix --verify` was killed; {what}")
        if file in by_file:
            journals[root] = by_file[file]
    folders = {project.root for project in batch.projects.values()}
    for path, _ in batch.files:
        with suppress(Outside):
            folders.add(batch.boundary(path).resolve(path).parent)
    for folder in sorted({Path(os.path.realpath(folder)) for folder in folders}):
        for backup in remove_leftovers(folder):
            _tell(
                f"{shown(backup)}: a write was cut short, and this may be the only copy of an old text; "
                "compare it with its file, and then delete it"
            )
    return journals


def _tell(message: str) -> None:
    click.echo(printable(f"liftls: {message}"), err=True)
