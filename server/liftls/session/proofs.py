"""Verdicts on a draft's postconditions, which are valid until the code changes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from liftls.data.jobs import Job
from liftls.data.session import Proofs
from liftls.data.verdicts import Verdict
from liftls.session.drafts.subjects import FunctionVersion, Subject
from liftls.workspace import solving


class ProofJob(NamedTuple):
    """A job, and the digests under which its findings hold: the preview's and the generated code's."""

    job: Job | None
    digests: list[str]


def job_in(subject: Subject, version: FunctionVersion) -> Job | None:
    """The verifier's job for a version of the function, or None if it has no postcondition."""
    with subject.context_of(version) as ctx:
        job = solving.job_for(ctx.db, ctx.key)
    return job if job and job.function.postconditions else None


def claim(subject: Subject, preview: FunctionVersion, generated: FunctionVersion) -> ProofJob:
    jobs = [job_in(subject, version) for version in (generated, preview)]
    return ProofJob(jobs[0], list(dict.fromkeys(job.digest for job in jobs if job)))


def standing(proofs: Proofs | None, subject: Subject, preview: FunctionVersion) -> Proofs | None:
    job = job_in(subject, preview) if proofs else None
    return proofs if proofs and job and job.digest in proofs.digests else None


def results(verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    """Verdicts in the form of a draft's `smt_results`."""
    return [
        {
            "check": "proof",
            "clause": verdict.clause,
            "verdict": verdict.status,
            "reason": verdict.reason,
            "counterexample": verdict.counterexample and dict(verdict.counterexample.arguments),
            "call": verdict.counterexample and verdict.counterexample.text,
            "role": verdict.role,
            "origin": verdict.origin or None,
            "assumptions": list(verdict.assumptions),
            "precondition": verdict.precondition,
            "advice": verdict.advice or None,
        }
        for verdict in verdicts
    ]
