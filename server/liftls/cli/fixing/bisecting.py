"""`liftls fix --verify`: find the fills that make a command fail.

A plan is a list of fills, each of which rests only on earlier ones. If the command fails with all of them,
a binary search finds a fill such that it passes with those before it, and fails with that one too. Those
before it are kept, that one is skipped, and the rest is planned anew, since it may have rested on that one.
So of two fills that fail only together, the later one is left out.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click

from liftls.cli.batch import Batch
from liftls.cli.fixing.planning import Planner, Step, line_after, texts_after
from liftls.cli.fixing.worktree import Unwritable, Worktree
from liftls.cli.interrupts import Interrupts
from liftls.cli.output import Error, shown
from liftls.errors import LiftlsError, counted
from liftls.process.commands import run_command
from liftls.syntax.facts import Key
from liftls.workspace.fills import Identity


class Command(NamedTuple):
    line: str
    seconds: float | None


class Failure(NamedTuple):
    """`reason` goes on from "the command". The rest is the end of what it printed."""

    reason: str
    stdout: str
    stderr: str


class LeftOut(NamedTuple):
    step: Step
    line: int
    failure: Failure


class _Culprit(NamedTuple):
    step: Step
    failure: Failure
    # How many fills it was tried after.
    position: int


class CommandFails(LiftlsError):
    """The command fails with no fill to blame."""

    def __init__(self, message: str, failure: Failure) -> None:
        super().__init__(message)
        self.failure = failure


class Bisection:
    def __init__(
        self, command: Command, batch: Batch, planner: Planner, worktree: Worktree, interrupts: Interrupts
    ) -> None:
        self._command, self._batch, self._planner = command, batch, planner
        self._worktree, self._interrupts = worktree, interrupts
        self.runs = 0
        # The command has passed with just these.
        self._kept: list[Step] = []
        self._culprits: dict[Identity, _Culprit] = {}
        self._has_just_passed = False

    def run(self) -> tuple[list[Step], list[LeftOut]]:
        """The fills that are now on disk, and those that were left out.

        Raises:
            LiftlsError: If it cannot come to a state that passes. The caller then rolls back.
        """
        if failure := self._failure([]):
            raise CommandFails(
                f"the command {failure.reason} before any fill, so it cannot tell which fills do harm. "
                "Make it pass first: deselect the tests that fail, or have your type checker accept "
                "its present errors, with a baseline or ignore comments",
                failure,
            )
        while steps := self._plan():
            try:
                if self._search(steps):
                    break
            except Unwritable as error:
                self._leave_alone(error)
        self._retry()
        if not self._has_just_passed:
            self._confirm()
        left_out = {}
        for step, failure, _ in self._culprits.values():
            line = line_after(step, self._kept)
            # Like holes are numbered, so one fill may have failed under two tickets.
            name = step.path, line, step.record["code"], step.title, step.value
            left_out[name] = LeftOut(step, line, failure)
        return self._kept, [left_out[name] for name in sorted(left_out)]

    def _search(self, steps: list[Step]) -> bool:
        """Keep all of the steps and give True, or else keep those before a culprit and skip that."""
        if not (failure := self._failure(steps)):
            self._kept += steps
            return True
        good, bad = 0, len(steps)
        while bad - good > 1:
            middle = (good + bad) // 2
            if found := self._failure(steps[:middle]):
                bad, failure = middle, found
            else:
                good = middle
        if not good:  # A command that has begun to fail by itself would have us blame every fill.
            self._confirm()
        self._kept += steps[:good]
        self._culprits[steps[good].ticket] = _Culprit(steps[good], failure, len(self._kept))
        return False

    def _retry(self) -> None:
        """A fill may have failed only for lack of a later one, as half of a signature does in strict mypy."""
        by_function: dict[Key, list[Identity]] = {}
        for ticket in self._culprits:
            by_function.setdefault(ticket[0], []).append(ticket)
        for tickets in by_function.values():
            if len(tickets) > 1:
                self._readmit(tickets)
        for ticket, culprit in list(self._culprits.items()):
            if culprit.position < len(self._kept):
                self._readmit([ticket])

    def _readmit(self, tickets: Sequence[Identity]) -> None:
        steps = self._plan(tickets)
        # A hole may have gone since.
        retried = {step.ticket for step in steps}.intersection(tickets)
        try:
            if retried and not self._failure(steps):
                self._kept += steps
                for ticket in retried:
                    del self._culprits[ticket]
        except Unwritable as error:
            self._leave_alone(error)

    def _confirm(self) -> None:
        if failure := self._failure([]):
            raise CommandFails(
                f"the command {failure.reason} on files with which it had passed; "
                "it is flaky, or something else has changed",
                failure,
            )

    def _leave_alone(self, error: Unwritable) -> None:
        if error.is_changed:
            raise error
        self._batch.fail(Error(shown(error.path), None, str(error)))
        self._planner.drop(error.path)

    def _plan(self, retried: Sequence[Identity] = ()) -> list[Step]:
        with self._interrupts.allowed():
            return self._planner.plan(self._kept, self._culprits.keys() - {*retried})

    def _failure(self, steps: Sequence[Step]) -> Failure | None:
        """Run the command with the kept fills and these. None if it passes."""
        self._has_just_passed = False
        self._worktree.check_out(texts_after([*self._kept, *steps]))
        self._interrupts.check()
        self.runs += 1
        line, seconds = self._command
        try:
            ended = run_command(
                line, Path.cwd(), seconds, is_cancelled=lambda: bool(self._interrupts.received)
            )
        except OSError as error:
            raise LiftlsError(f"the command cannot be started: {error.strerror}") from None
        self._interrupts.check()
        if ended.stopped:
            reason = f"runs past {seconds:g} seconds" if ended.stopped == "timeout" else "prints without end"
        else:
            reason = f"fails with exit code {ended.code}" if ended.code else "passes"
        with suppress(OSError):
            fills = counted(len(self._kept) + len(steps), "fill")
            click.echo(f"Run {self.runs}, with {fills}: the command {reason}.", err=True)
        self._has_just_passed = ended.code == 0
        return None if ended.code == 0 else Failure(reason, ended.output, ended.errors)
