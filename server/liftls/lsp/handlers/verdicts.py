"""The solver's verdicts on a function, as hover, lenses and messages show them."""

from __future__ import annotations

from collections.abc import Sequence

from liftls.data.verdicts import Verdict
from liftls.formats.verdicts import tally
from liftls.syntax.facts import Key
from liftls.workspace import solving
from liftls.workspace.workspace import Analysis, Workspace

_LONGEST_CALL = 60


def has_postcondition(workspace: Workspace, analysis: Analysis, key: Key) -> bool:
    """One of its own or, for a method, one that it inherits or an invariant of its class."""
    own = [clause for clause in analysis.scope(key).clauses if clause.role == "postcondition"]
    if any(clause.form != "prose" for clause in own):
        return True
    job = solving.job_for(workspace.db, key) if analysis.outline.headings[key].owner else None
    return job is not None and len(job.function.postconditions) > len(own)


def known(workspace: Workspace, analysis: Analysis, key: Key) -> Sequence[Verdict]:
    """Those on the function as it is now, if the worker has given any. This never runs the solver."""
    job = solving.job_for(workspace.db, key) if has_postcondition(workspace, analysis, key) else None
    found = solving.known(workspace.db, job) if job else None
    return found.verdicts if found else ()


def title(verdicts: Sequence[Verdict]) -> str:
    """For a lens."""
    if not verdicts:
        return "not verified yet"
    statuses = [verdict.status for verdict in verdicts]
    text = statuses[0] if len(statuses) == 1 else tally(statuses)
    example = next((verdict.counterexample for verdict in verdicts if verdict.counterexample), None)
    if not example:
        return text
    # VS Code would draw `$(name)` as an icon.
    call = example.text.replace("$(", "$ (")
    return f"{text}: {call if len(call) <= _LONGEST_CALL else call[: _LONGEST_CALL - 3] + '...'}"
