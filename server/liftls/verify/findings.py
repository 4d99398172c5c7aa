"""Do a job."""

from __future__ import annotations

from liftls.model.jobs import Job
from liftls.model.verdicts import Findings
from liftls.verify.proving import verdicts
from liftls.verify.trials import Trials


def findings(job: Job) -> Findings:
    return Findings(job.digest, verdicts(Trials(job)))
