"""Verdicts on a draft's postconditions, which stand for as long as the code that they are about."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from liftls.data.jobs import Job
from liftls.data.session import Proofs
from liftls.data.verdicts import Verdict
from liftls.session.drafts.subjects import Subject, Version
from liftls.workspace import solving


class ProofJob(NamedTuple):
    """A job, and the digests under which its findings hold: the preview's and the generated code's."""

    job: Job | None
    digests: list[str]


def job_in(subject: Subject, version: Version) -> Job | None:
    """None if the function has no postcondition."""
    with subject.context_of(version) as ctx:
        job = solving.job_for(ctx.db, ctx.key)
    return job if job and job.function.postconditions else None


def claim(subject: Subject, preview: Version, generated: Version) -> ProofJob:
    jobs = [job_in(subject, one) for one in (generated, preview)]
    return ProofJob(jobs[0], list(dict.fromkeys(one.digest for one in jobs if one)))


def standing(proofs: Proofs | None, subject: Subject, preview: Version) -> Proofs | None:
    job = job_in(subject, preview) if proofs else None
    return proofs if proofs and job and job.digest in proofs.digests else None


def results(verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    """As they stand in a draft's `smt_results`."""
    return [
        {
            "check": "proof",
            "clause": one.clause,
            "verdict": one.status,
            "reason": one.reason,
            "counterexample": one.counterexample and dict(one.counterexample.arguments),
            "call": one.counterexample and one.counterexample.call,
        }
        for one in verdicts
    ]
