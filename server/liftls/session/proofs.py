"""Verdicts on a draft's postconditions or invariants, which are valid until the code changes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from liftls.data.hole import digest
from liftls.data.jobs import Job
from liftls.data.session import Proofs
from liftls.data.verdicts import Findings, Verdict
from liftls.formats.verdicts import verdict_record
from liftls.session.drafts.subjects import FunctionVersion, Subject
from liftls.workspace import solving


class Claim(NamedTuple):
    """Jobs, and the digests under which their findings hold: the preview's and the generated code's."""

    jobs: Sequence[Job]
    digests: list[str]


def jobs_in(subject: Subject, version: FunctionVersion) -> list[Job]:
    """The verifier's jobs for a version of the subject: one for each function that has a clause to prove."""
    with subject.context_of(version) as ctx:
        jobs = [solving.job_for(ctx.db, key) for key in subject.functions]
    return [job for job in jobs if job and job.function.postconditions]


def _digest(jobs: Sequence[Job]) -> str:
    return jobs[0].digest if len(jobs) == 1 else digest(*(job.digest for job in jobs))


def claim(subject: Subject, preview: FunctionVersion, generated: FunctionVersion) -> Claim:
    jobs = [jobs_in(subject, version) for version in (generated, preview)]
    return Claim(jobs[0], list(dict.fromkeys(map(_digest, filter(None, jobs)))))


def standing(proofs: Proofs | None, subject: Subject, preview: FunctionVersion) -> Proofs | None:
    jobs = jobs_in(subject, preview) if proofs else ()
    return proofs if proofs and jobs and _digest(jobs) in proofs.digests else None


def of_jobs(subject: Subject, jobs: Sequence[Job], found: Sequence[Findings | None]) -> list[dict[str, Any]]:
    """The `smt_results` of some jobs. In a class's, each names its `method`."""
    return [
        result | ({"method": member} if (member := subject.member_name(job.key)) else {})
        for job, findings in zip(jobs, found, strict=True)
        for result in results(findings.verdicts if findings else ())
    ]


def known(subject: Subject, version: FunctionVersion) -> list[dict[str, Any]]:
    """The verdicts that the analysis of a version has had already."""
    jobs, db = jobs_in(subject, version), subject.opened.workspace.db
    return of_jobs(subject, jobs, [solving.known(db, job) for job in jobs])


def results(verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    """Verdicts in the form of a draft's `smt_results`."""
    return [{"check": "proof", **verdict_record(verdict)} for verdict in verdicts]
