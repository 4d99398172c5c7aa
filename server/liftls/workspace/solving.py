"""Hand functions to the solver, and its findings to the rules.

Making a job and taking findings in are cheap. Only `run` is slow, and it needs no workspace.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from liftls.data.jobs import Job
from liftls.data.verdicts import Findings, Verdict
from liftls.db.queries import Database
from liftls.process import garbage
from liftls.syntax.facts import Key
from liftls.verify.jobs import job_of, solved

# The rules that read findings.
RULES = frozenset(
    {"missing-precondition", "missing-postcondition", "conflicting-spec"}
    | {"none-dereference", "unbound-variable", "index-out-of-range", "absent-key", "zero-division"}
)
_VERSIONS = 4


def job_for(db: Database, key: Key) -> Job | None:
    """None if the solver has nothing to say about the definition."""
    return job_of(db, key)


def known(db: Database, job: Job) -> Findings | None:
    return next((findings for findings in db.peek(solved, job.key) if findings.digest == job.digest), None)


def pending(db: Database, keys: Iterable[Key]) -> list[Job]:
    """The jobs of these definitions whose findings the database lacks."""
    return [job for key in keys if (job := job_for(db, key)) and not known(db, job)]


@lru_cache(maxsize=512)
def run(job: Job) -> Findings:
    """Runs none of the user's code."""
    from liftls.verify.findings import findings

    with garbage.collected():  # The solver's garbage holds megabytes.
        return findings(job)


def failed(job: Job, reason: str) -> Findings:
    """What stands for the findings of a job that timed out or whose worker died.

    The server calls this, so it must not import the verifier, which may be what crashed.
    """
    verdicts = (Verdict(post.text, post.span, "unknown", reason) for post in job.function.postconditions)
    return Findings(job.digest, tuple(verdicts))


def accept(db: Database, job: Job, findings: Findings) -> None:
    """Rules see the findings for as long as the definition gives the same job."""
    others = [other for other in db.peek(solved, job.key) if other.digest != findings.digest]
    db.assign(solved, job.key, (findings, *others)[:_VERSIONS])


def forget(db: Database, keys: Iterable[Key]) -> None:
    for key in keys:
        db.assign(solved, key, ())
