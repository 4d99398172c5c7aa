"""Run a project's tests under the tracer, and store what the passing ones show.

It imports no parser and no rules, since its start-up adds to the time of the tests.
"""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from liftls.errors import LiftlsError, counted
from liftls.source.encodings import decode
from liftls.source.reading import read_file
from liftls.source.roots import STATE_FOLDER, TEST_FILE, create_state_folder, marked_root
from liftls.trace import running, store
from liftls.trace.calls import RecordedCall
from liftls.trace.invariants import Invariant
from liftls.trace.running import Status, TracedRun
from liftls.trace.summary import Summary, summarise
from liftls.trace.versions import Located, functions_in
from liftls.workspace.traced_classes import traced_classes

_KEPT = "earlier evidence stays"
_MOST_NAMED = 3
# Each with its file and its qualified name.
_Functions = Sequence[tuple[Path, str, Summary]]
_Classes = Sequence[tuple[Path, str, Sequence[Invariant]]]


@dataclass(frozen=True)
class Traced:
    """How a trace ended. Only the statuses `passed` and `failed` store anything."""

    status: Status
    message: str
    python: str
    run: TracedRun
    # The functions that passing tests reached.
    functions: _Functions = ()
    # The classes of those functions that have invariants.
    classes: _Classes = ()

    def record(self, shown: Callable[[Path], str] = str) -> dict[str, Any]:
        """The JSON shape of the public interface."""
        return {
            "status": self.status,
            "message": self.message,
            "python": self.python,
            "exit_code": self.run.exit_code,
            "tests": {"passed": len(self.run.passed), "failed": len(self.run.failed)},
            "functions": [
                {
                    "path": shown(file),
                    "function": name,
                    **summary.reach._asdict(),
                    "sampled": summary.is_sampled,
                    "raised": [name.rpartition(":")[2] for name in summary.raised if name != "?"],
                    "invariants": _records(summary.invariants),
                }
                for file, name, summary in self.functions
            ],
            "classes": [
                {"path": shown(file), "class": name, "invariants": _records(invariants)}
                for file, name, invariants in self.classes
            ],
        }


def _records(invariants: Sequence[Invariant]) -> list[dict[str, Any]]:
    return [
        {"predicate": invariant.text, "kind": invariant.role, **invariant.support._asdict()}
        for invariant in invariants
    ]


@dataclass
class _Reached:
    parameters: list[str]
    code: str
    variants: int
    calls: list[RecordedCall] = field(default_factory=list)
    is_sampled: bool = False


def trace(
    folder: Path,
    command: Sequence[str] = (),
    *,
    python: str | None = None,
    timeout: float | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    is_cancelled: Callable[[], bool] = lambda: False,
    output: IO[Any] | None = None,
) -> Traced:
    """Run `command`, such as `["pytest", "-x"]`, in an absolute `folder`. It blocks, and may run in a thread.

    pytest prints to the file `output`. Without one, the end of what it printed is in `run.output`.

    Raises:
        LiftlsError: If the command is not pytest, or the interpreter or the store cannot be used.
    """
    root = marked_root(folder) or folder
    named, arguments = running.split_command(command)
    python = running.interpreter(python or named, root, folder)
    # Better to learn of a store that cannot be used before the tests have run.
    with _store_of(root, writing=False):
        start = time.time_ns()
    watcher = running.Watcher(on_progress, is_cancelled, timeout, output)
    try:
        run = running.run_pytest(python, arguments, folder, root, TEST_FILE.pattern, watcher)
    except OSError as error:
        raise LiftlsError(f"the tests cannot be started: {error.strerror}") from None
    functions, classes = _stored(root, run, start) if run.status in ("passed", "failed") else ([], [])
    return Traced(run.status, _message(run, functions, classes, timeout), python, run, functions, classes)


@contextmanager
def _store_of(root: Path, writing: bool) -> Iterator[store.TraceStore]:
    file = root / STATE_FOLDER / store.NAME
    try:
        if writing:
            create_state_folder(root)
        with store.open_store(file, writing) as opened:
            yield opened
    except (LiftlsError, OSError) as error:
        raise LiftlsError(f"the trace store {file}: {getattr(error, 'strerror', error)}") from None


def _stored(top: Path, run: TracedRun, start: int) -> tuple[_Functions, _Classes]:
    """A project inside the traced one has a store of its own."""
    by_root: dict[Path, dict[tuple[Path, str, str], _Reached]] = {}
    root_of = cache(lambda folder: marked_root(folder) or top)
    located = cache(partial(_located, start))
    for key, reached in _reached(top, run, located).items():
        by_root.setdefault(root_of(key[0].parent), {})[key] = reached
    found, classes = [], []
    for root, functions in by_root.items():
        tests, fresh = _Tests(root, run), {}
        with _store_of(root, writing=True) as opened:
            for (file, name, version), new in sorted(functions.items()):
                path = file.relative_to(root).as_posix()
                old, was_sampled = opened.calls(path, name, version)
                calls = [call for call in old if tests.stands(call)]
                is_sampled = new.is_sampled or (was_sampled and bool(calls))
                calls += map(tests.rebased, new.calls) if str(root) != run.base else new.calls
                summary = summarise(new.parameters, calls, is_sampled, new.code)
                opened.put(path, name, version, summary, calls)
                fresh[path, name, version] = calls
                opened.prune(path, name, new.variants)
                found.append((file, name, summary))
            _withdraw(opened, tests, {(path, name) for path, name, _ in fresh})
            opened.replace_classes(mined := list(traced_classes(opened, fresh, root, located)))
            owners = {(path, name.rpartition(".")[0]) for path, name, _ in fresh}
            classes += [(root / cls.path, cls.name, cls.invariants) for cls in mined if cls[:2] in owners]
    return found, classes


def _withdraw(opened: store.TraceStore, tests: _Tests, reached: set[tuple[str, str]]) -> None:
    """Take back what a test once showed about a function that it no longer reaches."""
    for path, name, version in opened.functions():
        if (path, name) not in reached:
            old, is_sampled = opened.calls(path, name, version)
            calls = [call for call in old if tests.stands(call)]
            if len(calls) < len(old):
                opened.narrow(path, name, version, calls, is_sampled)


class _Tests:
    """The tests of a run, named from a project's root."""

    def __init__(self, root: Path, run: TracedRun) -> None:
        self._root, self._base = root, run.base
        self.named = cache(self._named)
        self._text = cache(self._read)
        self._passed = set(map(self.named, run.passed))
        failed = {self.named(test).partition("[")[0] for test in run.failed}
        self._whole = {test.partition("[")[0] for test in self._passed} - failed

    def stands(self, call: RecordedCall) -> bool:
        """Whether an earlier call still counts: its test exists, and has not just given new ones."""
        if call.test in self._passed or call.test_name in self._whole:
            return False
        file, _, inner = call.test_name.partition("::")
        text = self._text(file)
        # Only the outermost name must be in the file, since a class may inherit its tests.
        return text is not None and inner.partition("::")[0].rpartition(".")[2] in text

    def rebased(self, call: RecordedCall) -> RecordedCall:
        return call._replace(test=self.named(call.test))

    def _named(self, test: str) -> str:
        if str(self._root) == self._base:
            return test
        file, colons, rest = test.partition("::")
        return Path(os.path.relpath(os.path.join(self._base, file), self._root)).as_posix() + colons + rest

    def _read(self, file: str) -> str | None:
        try:
            return read_file(self._root / file).decode(errors="replace")
        except (OSError, LiftlsError):
            return None


def _located(start: int, file: Path) -> list[Located]:
    """A file's functions. What ran is not known if it has changed since the time `start`."""
    try:
        text = decode(read_file(file)).text
        return [] if start <= file.stat().st_ctime_ns <= time.time_ns() else list(functions_in(text))
    except (OSError, LiftlsError):
        return []


def _reached(
    root: Path, run: TracedRun, located: Callable[[Path], list[Located]]
) -> dict[tuple[Path, str, str], _Reached]:
    """By file, qualified name and version."""

    @cache
    def indexed(path: str) -> tuple[Path, dict[int, Located], Counter[str]]:
        by_line = {function.first: function for function in located(root / path)}
        return root / path, by_line, Counter(function.name for function in by_line.values())

    found: dict[tuple[Path, str, str], _Reached] = {}
    for function in run.functions:
        file, by_line, names = indexed(function.path)
        here = by_line.get(function.line)
        if here and here.name.rpartition(".")[2] == function.name:
            new = _Reached(function.parameters, here.code, names[here.name])
            reached = found.setdefault((file, here.name, here.version.text), new)
            reached.calls += function.calls
            reached.is_sampled |= function.is_sampled
    return found


def _about_classes(classes: _Classes) -> str:
    """A sentence with the first invariant of each of the best tested classes."""
    best = sorted(classes, key=lambda cls: -cls[2][0].support.tests)[:_MOST_NAMED]
    named = ", ".join(f"`{invariants[0].text}` for `{name}`" for _, name, invariants in best)
    return f" Class invariants among them include {named}." if best else ""


def _message(run: TracedRun, functions: _Functions, classes: _Classes, timeout: float | None) -> str:
    mined = [*(summary.invariants for *_, summary in functions), *(found for *_, found in classes)]
    invariants = counted(sum(map(len, mined)), "invariant")
    gain = f"reached {counted(len(functions), 'function')}, and gave {invariants}"
    passed, code = counted(len(run.passed), "test"), run.exit_code or 0
    match run.status:
        case "passed" if functions:
            return f"{passed} passed, {gain}.{_about_classes(classes)}"
        case "passed":
            return f"{passed} passed, but reached no function here; do they import an installed copy?"
        case "failed":
            fault = (
                f"{counted(len(run.failed), 'test')} failed" if run.failed else "pytest reported a failure"
            )
            return f"{fault}, which gives no evidence; {_KEPT}. {passed} passed, {gain}."
        case "no-tests":
            return f"No test ran and passed, so nothing was stored; {_KEPT}."
        case "timeout":
            return f"The tests were stopped after {timeout:g} seconds, so nothing was stored; {_KEPT}."
        case "cancelled":
            return f"The trace was cancelled, so nothing was stored; {_KEPT}."
    how = f"on signal {-code}" if code < 0 else f"with exit code {code}"
    what = (
        "The test process crashed"
        if run.status == "crashed"
        else "pytest could not run the tests, and stopped"
    )
    return f"{what} {how}, so nothing was stored; {_KEPT}."
