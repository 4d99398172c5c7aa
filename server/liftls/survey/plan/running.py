"""Run a plan's commands and tests. Nothing here is called without a `Permit`."""

from __future__ import annotations

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from liftls.errors import LiftlsError
from liftls.process.commands import run_command
from liftls.survey.plan.values import Permit
from liftls.trace.running import interpreter, own_interpreter

_LAST_LINES = 4
_MOST_CHARACTERS = 400


class CommandResult(NamedTuple):
    """How a command ended. `fault` completes a sentence after its name, and is None for exit code 0."""

    code: int | None
    fault: str | None


class TestOutcomes(NamedTuple):
    """For each test, None if it passed, or else why it did not. `fault` is about the run as a whole."""

    outcomes: Mapping[str, str | None]
    fault: str | None


def run(command: Sequence[str], root: Path, seconds: float, permit: Permit, **more: str) -> CommandResult:
    """Run a command with the project's interpreter first on the path. Raises `LiftlsError` if cancelled."""
    python = shutil.which(permit.python) if permit.python else own_interpreter(root)
    path = os.pathsep.join(
        filter(None, (python and os.path.dirname(os.path.abspath(python)), os.environ.get("PATH")))
    )
    env = {**os.environ, "PATH": path, "PYTHONDONTWRITEBYTECODE": "1", **more}
    try:
        code, stopped, output, errors = run_command(
            command, root, seconds, env=env, is_cancelled=permit.is_cancelled
        )
    except (OSError, ValueError) as error:
        return CommandResult(None, f"cannot be started: {getattr(error, 'strerror', error)}")
    if stopped == "cancelled":
        raise LiftlsError("The run was cancelled, so nothing was stored.")
    if stopped == "flood":
        return CommandResult(None, "was stopped, since it printed too much")
    how = f"was stopped after {seconds:g} seconds" if stopped else f"exited with {code}"
    said = excerpt(f"{output}\n{errors}")
    return CommandResult(code, None if code == 0 else f"{how}: {said}" if said else how)


def excerpt(output: str) -> str:
    lines = [line.strip(" =_!-") for line in output.splitlines() if line.strip(" =_!-")]
    return " | ".join(lines[-_LAST_LINES:])[-_MOST_CHARACTERS:]


def python_for(root: Path, permit: Permit) -> str:
    return interpreter(permit.python, root, Path.cwd())


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="liftls-plan-", ignore_cleanup_errors=True) as name:
        yield Path(name)


def pytest(
    launcher: Sequence[str], arguments: Sequence[str], root: Path, seconds: float, permit: Permit
) -> TestOutcomes:
    """Run `launcher -m pytest`, and read its report. A test that was skipped has no outcome."""
    with scratch_folder() as scratch:
        report = scratch / "report.xml"
        own = ["-q", "--tb=short", "--maxfail=0", f"--junit-xml={report}", "-o", f"cache_dir={scratch}"]
        code, fault = run([*launcher, "-m", "pytest", *own, *arguments], root, seconds, permit)
        try:
            cases = list(ElementTree.parse(report).iter("testcase")) if code in (0, 1, 5) else None
        except (OSError, ElementTree.ParseError):
            cases = None
    if cases is None:
        return TestOutcomes({}, f"`{shlex.join(['pytest', *arguments[-1:]])}` {fault or 'wrote no report'}")
    outcomes: dict[str, str | None] = {}
    for case in (case for case in cases if case.find("skipped") is None):
        faults = [child.get("message") or "it failed" for child in case if child.tag in ("failure", "error")]
        outcomes[f"{case.get('classname')}::{case.get('name')}"] = (
            faults[0].split("\n")[0][:_MOST_CHARACTERS] if faults else None
        )
    return TestOutcomes(outcomes, None)
