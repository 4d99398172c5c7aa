"""The verifier's entry point: run a job, and return its verdicts and hints."""

from __future__ import annotations

import logging

from liftls.data.jobs import Job
from liftls.data.verdicts import Findings, Verdict
from liftls.syntax.parser import allow_deep_recursion
from liftls.verify.hints import Hints
from liftls.verify.proofs.breaches import failing_calls
from liftls.verify.trials.running import Trials

log = logging.getLogger(__name__)


def findings(job: Job) -> Findings:
    allow_deep_recursion()
    try:
        return _findings(job)
    except Exception as error:
        log.debug("the solver failed on %s", job.key.label, exc_info=True)
        return without_answer(job, f"the solver failed with {type(error).__name__}; this is a bug in liftls")


def without_answer(job: Job, reason: str) -> Findings:
    clauses = job.function.postconditions
    return Findings(
        job.digest, tuple(Verdict(clause.text, clause.span, "unknown", reason) for clause in clauses)
    )


def _findings(job: Job) -> Findings:
    stated: tuple[Verdict, ...] = ()
    if job.function.postconditions:
        # This loads z3, which most functions never need.
        from liftls.verify.proofs.proving import verdicts

        stated = verdicts(Trials(job))
    hints = Hints(Trials(job))
    broken = tuple(hints.broken_calls())
    if job.function.obstacle or any(pre.fault for pre in job.function.preconditions):
        return Findings(job.digest, stated, broken_calls=broken)
    failing = tuple(failing_calls(Trials(job))) if job.has_contracts else ()
    return Findings(job.digest, stated, *hints.operations(), hints.postconditions(), broken, failing)
