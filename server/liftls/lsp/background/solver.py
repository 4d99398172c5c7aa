"""Run the solver in a worker, once diagnostics are out, and publish again if that changes them."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import TypeVar

from liftls.analyses.specs.contracts import consistencies
from liftls.data.consistency import Consistency, Contract
from liftls.data.jobs import Job
from liftls.data.verdicts import Findings
from liftls.db.queries import Database, Query
from liftls.lsp.background.solver_worker import Failure, SolverWorker
from liftls.lsp.background.suggestions import BackgroundTask, Host
from liftls.lsp.protocol.documents import Document
from liftls.lsp.protocol.progress import in_slices
from liftls.semantic import inputs
from liftls.workspace import comparing, solver_cache, solving
from liftls.workspace.workspace import Analysis, Workspace

T = TypeVar("T")

# The solver bounds its own effort. This is for when that fails.
_JOB_SECONDS = 60
_PAUSE_SECONDS = 0.2
# How long one file may go on before its results are published and the next has its turn.
_TURN_SECONDS = 2

log = logging.getLogger(__name__)


@Query
def _jobs(db: Database, path: str) -> list[Job | None]:
    """Kept for each open file, so that a save makes the jobs of only what it changed."""
    return [solving.job_for(db, key) for key in inputs.keys(db, path)]


class Solver(BackgroundTask):
    def __init__(self, server: Host) -> None:
        self._ls, self._worker = server, SolverWorker()
        # The digests of the jobs whose findings only say that the worker failed, and the reasons told.
        self._failed: set[str] = set()
        self._told: set[str] = set()

    def forget(self, path: str) -> None:
        self._ls.engine.db.release(_jobs, path)

    async def findings(self, job: Job) -> Findings:
        """If the worker crashes or takes too long, every verdict is `unknown` and says why."""
        try:
            found = await self._worker.run(solving.run, job, _JOB_SECONDS)
        except Failure as failure:
            self._failed.add(job.digest)
            self._report(f"`{job.key.name}` was not verified", failure)
            return solving.failed(job, str(failure))
        self._failed.discard(job.digest)
        return found

    async def renewed(self, db: Database, job: Job) -> Findings:
        """What is known of a job, unless that is only an earlier failure."""
        found = solving.known(db, job)
        if not found or job.digest in self._failed:
            solving.accept(db, job, found := await self.findings(job))
        return found

    async def answer(self, jobs: Sequence[tuple[Database, Job]]) -> None:
        """Do some jobs out of turn, for a request that must not miss what they find."""
        for db, job in jobs:
            if not solving.known(db, job):
                solving.accept(db, job, await self.findings(job))
        if jobs:
            self._ls.start(self._ls.solved())

    async def compare(self, contract: Contract) -> None:
        try:
            answer = await self._worker.run(comparing.compared, contract, _JOB_SECONDS)
        except Failure as failure:
            self._report("some conditions were not compared", failure)
            answer = Consistency("unknown")
        comparing.remember(contract, answer)

    async def patiently(self, work: Callable[[], T]) -> T:
        """Do work that can be started again, with the worker answering what it asks of the solver."""
        while True:
            try:
                with comparing.without_solver():
                    return work()
            except (comparing.Unsolved, solver_cache.Unanswered) as asked:
                await self.settle(asked)

    async def settle(self, asked: comparing.Unsolved | solver_cache.Unanswered) -> None:
        """Have the worker answer what some work could not go on without."""
        if isinstance(asked, comparing.Unsolved):
            await self.compare(asked.contract)
            return
        for problem in asked.problems:
            answer: object = None
            try:
                answer = await self._worker.run(asked.work, problem, _JOB_SECONDS)
            except Failure as failure:
                self._report("a session goes without some of the solver's answers", failure)
            solver_cache.remember(asked.work, problem, answer)
        # The answers may be about an open file.
        self._ls.start(self._ls.solved())

    async def settling(self, workspace: Workspace, analysis: Analysis) -> AsyncIterator[None]:
        """Answer the open questions of a file, with a step after each."""
        db = workspace.db
        for contract in db.probed(consistencies):
            if comparing.recalled(contract) is None:
                await self.compare(contract)
                db.reprobe(consistencies, contract)
                yield
            db.reprobe(consistencies, contract)
        jobs = await self.jobs(workspace, analysis) if analysis.context.enabled & solving.RULES else []
        # Stated postconditions come first, since someone is waiting for their verdicts.
        for job in sorted(jobs, key=lambda job: not job.function.postconditions):
            if not solving.known(db, job):
                solving.accept(db, job, await self.findings(job))
                yield

    async def jobs(self, workspace: Workspace, analysis: Analysis) -> list[Job]:
        """Those of a file's functions, once the files that they call into have been read."""
        while True:
            found: list[Job | None] = []
            await in_slices(
                map(found.append, (solving.job_for(workspace.db, key) for key in analysis.functions)),
                pause=self._ls.background.quiet,
            )
            if not workspace.wanted:
                return [job for job in found if job]
            if workspace is self._ls.engine:
                self._ls.background.wake()
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                await in_slices(workspace.fetch())

    def _report(self, what: str, failure: Failure) -> None:
        if (why := str(failure)) not in self._told:
            self._told.add(why)
            self._ls.warn_once(f"{what}: {why}.")

    async def _keep_up(self) -> None:
        try:
            await self._ls.background.quiet()
            with self._ls.working("Verifying") as progress:
                while self._is_due:
                    await self._ls.background.quiet()
                    self._is_due = False
                    for document in list(self._ls.documents.values()):
                        await progress.during(self._take_turn(document))
        except Exception:
            log.exception("the solver's work could not be handed out")

    async def _take_turn(self, document: Document) -> None:
        ls, analysis, end = self._ls, document.analysis, time.monotonic() + _TURN_SECONDS
        if not analysis or not ls.is_settled(document):
            return
        db, revision, has_news = ls.engine.db, ls.engine.db.revision, False
        db.keep(_jobs, document.key)
        async for _ in self.settling(ls.engine, analysis):
            has_news = True
            if not ls.is_settled(document) or document.analysis is not analysis or time.monotonic() > end:
                self._is_due = True
                break
        else:
            if ls.is_settled(document):
                _jobs(db, document.key)
        if has_news or db.revision != revision:
            await ls.solved()
