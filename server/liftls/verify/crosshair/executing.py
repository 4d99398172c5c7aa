"""Run CrossHair on a clause that is still unknown, in the user's interpreter and under a time limit."""

from __future__ import annotations

import importlib.util
import json
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL
from typing import Any, NamedTuple

from liftls.data.jobs import Condition, Job
from liftls.data.verdicts import Example, Verdict
from liftls.errors import LiftlsError
from liftls.process.commands import run_command
from liftls.semantic.modules import locate
from liftls.syntax import nodes
from liftls.verify.interpreter.machine import NoMessage

# For starting Python, and for importing CrossHair and the module.
_GRACE_SECONDS = 15


class Execution(NamedTuple):
    """The verdict after a CrossHair run. `failure` says why the search ended early."""

    verdict: Verdict
    failure: str = ""


def executed(job: Job, verdict: Verdict, python: str, root: Path, seconds: float) -> Execution:
    """Search for a counterexample to a clause. If none is found, the verdict stays unknown.

    Raises:
        LiftlsError: If the interpreter cannot be run, or has no CrossHair.
    """
    function = job.function
    clause = next(
        post for post in function.postconditions if (post.span, post.text) == (verdict.span, verdict.clause)
    )
    if verdict.status != "unknown" or any(condition.fault for condition in (clause, *function.preconditions)):
        return Execution(verdict)
    if clause.origin or re.search(r"\b(?:__old__|OLD)\b", clause.text):
        return Execution(verdict)
    if any(param.is_guessed for param in job.parameters) or function.node.is_async or job.key.variant:
        note = "CrossHair needs a plain function whose parameters are annotated"
        return Execution(replace(verdict, reason=f"{verdict.reason}; {note}"))
    found = _ask(python, root, _orders(job, verdict, root, seconds))
    if found.get("missing"):
        raise LiftlsError(
            f"`{python}` has no CrossHair; install `crosshair-tool` there, or name another with `--python`"
        )
    if "arguments" not in found:
        failure = found.get("failure", "")
        note = failure or f"CrossHair found no counterexample within {seconds:g} s"
        return Execution(replace(verdict, reason=f"{verdict.reason}; {note}"), failure)
    named = {param.name for param in function.node.params if param.passing is nodes.Passing.KEYWORD_ONLY}
    shown = [f"{name}={text}" if name in named else text for name, text in found["arguments"].items()]
    example = Example(f"{job.key.name}({', '.join(shown)})", tuple(found["arguments"].items()))
    reason = f"`{example.call}` {found['fault']}, as CrossHair found"
    return Execution(replace(verdict, status="refuted", reason=reason, counterexample=example))


def _orders(job: Job, verdict: Verdict, root: Path, seconds: float) -> dict[str, Any]:
    folder, module = locate(job.key.path)
    ours = importlib.util.find_spec("crosshair")
    return {
        "module": module,
        "folders": [folder, str(root)],
        "function": job.key.name,
        "preconditions": [*map(_source, job.function.preconditions), *job.function.guards.values()],
        "clause": verdict.clause,
        "declared": sorted(job.function.declared),
        "seconds": seconds,
        "tag": sys.implementation.cache_tag,
        "spare": [str(Path(ours.origin).parents[1])] if ours and ours.origin else [],
    }


def _source(condition: Condition) -> str:
    if isinstance(condition.node, NoMessage):
        return f"(lambda value: type(value) is not str and value)({condition.text})"
    return condition.text


def _ask(python: str, root: Path, orders: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="liftls-verify-", ignore_cleanup_errors=True) as name:
        # A script's own folder is on its path, and ours has a `numbers.py`.
        script = shutil.copy(Path(__file__).with_name("executor.py"), f"{name}/_liftls.py")
        given = Path(name, "orders")
        given.write_text(json.dumps(orders), encoding="utf-8")
        quiet, limit = DEVNULL, orders["seconds"] + min(orders["seconds"] * 5, _GRACE_SECONDS)
        try:
            done = run_command([python, "-B", script, str(given)], root, limit, stdout=quiet, stderr=quiet)
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            raise LiftlsError(f"the interpreter `{python}` cannot be run ({why})") from None
        if done.stopped:
            return {"failure": f"CrossHair timed out after {limit:g} s"}
        with suppress(OSError, ValueError):
            return dict(json.loads(Path(f"{given}.answer").read_text(encoding="utf-8")))
        return {"failure": f"CrossHair's process ended with exit code {done.code} and no answer"}
