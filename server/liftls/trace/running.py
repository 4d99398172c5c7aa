"""Run pytest with the tracer in the user's interpreter, and say how that ended."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from liftls.errors import LiftlsError
from liftls.process.commands import TAIL_BYTES, run_command
from liftls.trace.calls import RecordedCall, calls_from, values_from

Status = Literal["passed", "failed", "no-tests", "error", "crashed", "timeout", "cancelled"]

_PLUGIN = "_liftls_tracer"
_BY_EXIT_CODE: dict[int, Status] = {0: "passed", 1: "failed", 5: "no-tests"}
_PROBE = "import sys, importlib.util as u; print(*sys.version_info[:2], bool(u.find_spec('pytest')))"


class RecordedFunction(NamedTuple):
    """What one process recorded of a function. Only the calls of passing tests are kept."""

    path: str
    line: int
    name: str
    parameters: list[str]
    is_sampled: bool
    calls: list[RecordedCall]


class TracedRun(NamedTuple):
    """The result of a traced run. Test ids are relative to the folder `base`."""

    status: Status
    exit_code: int | None
    output: str
    base: str = ""
    passed: Sequence[str] = ()
    failed: Sequence[str] = ()
    functions: Sequence[RecordedFunction] = ()


class Watcher(NamedTuple):
    """The callbacks and limits of a run. Without an `output`, the end of what pytest prints is kept."""

    on_progress: Callable[[int, int], None]
    is_cancelled: Callable[[], bool]
    timeout: float | None
    output: IO[Any] | None


def split_command(command: Sequence[str]) -> tuple[str | None, list[str]]:
    """The interpreter that a command names, if any, and pytest's arguments."""
    first, *rest = command or ["pytest"]
    if re.fullmatch(r"py\.?test(?:\.exe)?", os.path.basename(first)):
        folder = os.path.dirname(first)
        return (
            shutil.which("python", path=folder) or os.path.join(folder, "python") if folder else None
        ), rest
    if rest[:2] == ["-m", "pytest"]:
        return first, rest[2:]
    raise LiftlsError(f"only pytest can be traced, not `{first}`; run `liftls trace -- pytest ARGS`")


def own_interpreter(root: Path) -> str | None:
    """The interpreter of the active virtual environment, or of the project's."""
    homes = [
        Path(folder) for folder in (os.environ.get("VIRTUAL_ENV"), root / ".venv", root / "venv") if folder
    ]
    own = (shutil.which("python", path=home / part) for home in homes for part in ("bin", "Scripts"))
    return next(filter(None, own), None)


def interpreter(named: str | None, root: Path, folder: Path) -> str:
    """Choose an interpreter: the named one, the project's, or else the first that has pytest.

    Raises:
        LiftlsError: If it is missing, too old, or has no pytest.
    """
    if named and os.path.dirname(named):
        named = os.path.join(folder, os.path.expanduser(named))
    chosen = named or own_interpreter(root)
    faults = []
    for candidate in [chosen] if chosen else [shutil.which("python") or "python3", sys.executable]:
        if not (fault := _unfit(candidate)):
            return shutil.which(candidate) or candidate
        faults.append(fault)
    raise LiftlsError(faults[0])


def _unfit(python: str) -> str | None:
    advice = "name the interpreter of your tests with `--python`"
    try:
        done = run_command([python, "-c", _PROBE], None, 60)
    except (OSError, ValueError) as error:
        return f"the interpreter `{python}` cannot be run ({getattr(error, 'strerror', error)}); {advice}"
    if done.stopped:
        return f"the interpreter `{python}` cannot be run ({done.stopped}); {advice}"
    found = re.search(r"(\d+) (\d+) (True|False)\s*$", done.output)
    if not found or (int(found[1]), int(found[2])) < (3, 9):
        return f"`{python}` is not Python 3.9 or later; {advice}"
    return None if found[3] == "True" else f"`{python}` has no pytest; install it there, or {advice}"


def run_pytest(
    python: str, arguments: Sequence[str], folder: Path, root: Path, test_files: str, watcher: Watcher
) -> TracedRun:
    """Trace the functions under `root` that are not in a file whose name matches `test_files`."""
    with tempfile.TemporaryDirectory(prefix="liftls-trace-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        environment = _with_plugin(scratch, root, test_files)
        with open(scratch / "output", "w+b") as log:
            code, stopped, _, _ = run_command(
                [python, "-m", "pytest", "-p", _PLUGIN, *arguments],
                folder,
                watcher.timeout,
                env=environment,
                stdout=watcher.output or log,
                stderr=subprocess.STDOUT,
                on_poll=_progress_reporter(scratch / "progress", watcher.on_progress),
                is_cancelled=watcher.is_cancelled,
                gentle=True,
            )
            log.seek(max(log.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
            output = log.read().decode(errors="replace")
        if code is None or watcher.is_cancelled():
            return TracedRun("timeout" if stopped == "timeout" else "cancelled", None, output)
        return _ended(scratch, code, output)


def _with_plugin(scratch: Path, root: Path, test_files: str) -> dict[str, str]:
    """Put the tracer and its orders in a folder, and give the environment in which pytest finds them."""
    # With a copy under a name of its own, nothing else of liftls gets on the tests' path.
    shutil.copytree(Path(__file__).with_name("agent"), scratch / _PLUGIN)
    orders = {"roots": [str(root), os.path.realpath(root)], "tests": test_files}
    (scratch / "orders.json").write_text(json.dumps(orders))
    path = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(scratch))))
    return {**os.environ, "PYTHONPATH": path}


def _progress_reporter(file: Path, on_progress: Callable[[int, int], None]) -> Callable[[], None]:
    """A function that reports how many tests of how many are done, if the tracer's file shows a change."""
    reported = (0, 0)

    def report() -> None:
        nonlocal reported
        with suppress(OSError):
            text = file.read_text()
            if (now := (text.count("."), max(map(int, re.findall(r"\d+", text)), default=0))) != reported:
                on_progress(*(reported := now))

    return report


def _ended(scratch: Path, code: int, output: str) -> TracedRun:
    try:
        main = json.loads((scratch / "main.calls").read_bytes())
        others = [json.loads(file.read_bytes()) for file in sorted(scratch.glob("worker-*.calls"))]
    except (OSError, ValueError):
        # Once tests have started, even an exit code of 0 is not pytest's own.
        has_begun = (scratch / "progress").exists() and (scratch / "progress").stat().st_size > 0
        return TracedRun("crashed" if has_begun or code < 0 else "error", code, output)
    status = _BY_EXIT_CODE.get(code, "error" if 0 < code < 5 else "crashed")
    if status == "passed" and not main["passed"]:
        status = "no-tests"
    functions = [function for worker in (main, *others) for function in _functions(worker, {*main["passed"]})]
    return TracedRun(status, code, output, main["base"], main["passed"], main["failed"], functions)


def _functions(written: dict[str, Any], passed: set[str]) -> Iterator[RecordedFunction]:
    values = values_from(written["values"])
    for function in written["functions"]:
        if calls := calls_from((row for row in function.pop("rows") if row[0] in passed), values):
            yield RecordedFunction(**function, calls=calls)
