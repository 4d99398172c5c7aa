"""Sessions as an investigation uses them: drafts to try things on, and a place for the answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from liftls.data.decisions import Answer
from liftls.data.ir import IREvidence
from liftls.session.drafts import patching
from liftls.session.drafts.drafting import Drafting
from liftls.session.editor import buffer
from liftls.session.lookup.sources import Sources
from liftls.session.operations import Sessions
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Opened, Workspace


class _BufferSources(Sources):
    """`Sources` that reads an editor's texts in the place of their files, and runs the solver."""

    def __init__(self, projects: Projects, texts: Mapping[Path, str]) -> None:
        super().__init__(
            projects, {path: partial(self._analysed, path, text) for path, text in texts.items()}
        )
        by_name = {str(path): text for path, text in texts.items()}
        self._workspace = Workspace(lambda: projects, texts=by_name, solves=True)

    def _analysed(self, path: Path, text: str) -> Opened:
        context = self.projects.of(path.parent).context(path)
        return buffer(self._workspace, self._workspace.analyse(str(path), text, context))


class InvestigatedSessions(Sessions):
    """`Sessions` with one workspace for all operations, since they are many and read the same files."""

    def __init__(
        self, folder: Path, projects: Projects | None = None, texts: Mapping[Path, str] | None = None
    ) -> None:
        super().__init__(folder)
        self.sources = _BufferSources(projects or Projects([self._folder], {}), texts or {})

    def _sources(self) -> Sources:
        return self.sources

    def drafting(self, session: str) -> Drafting:
        """A copy of the current draft, after a sync. Nothing that is done to it is stored."""
        with self._transaction(session) as transaction:
            return transaction.drafting()

    def prefer(
        self,
        session: str,
        hole: str,
        topic: tuple[str, str],
        answer: Answer | None,
        evidence: Sequence[IREvidence],
    ) -> None:
        """Make `answer` the first suggestion for a rule and subject, or with None withdraw an earlier one."""
        with self._transaction(session) as transaction:
            drafting = transaction.drafting()
            state = drafting.state
            earlier = next((known for known in state.answers if (known.code, known.subject) == topic), None)
            if earlier != answer:
                state.answers = [kept for kept in (*state.answers, answer) if kept and kept is not earlier]
                patching.keep_evidence(drafting.spec, evidence)
                transaction.commit(
                    drafting, "investigate", hole=hole, value=answer.summary if answer else "no answer"
                )
