"""R8 and R9: the phases of the migration and the rollback of each, with commands that check them."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from liftls.data.session import Finding, Ran
from liftls.errors import Unfit, counted
from liftls.survey.plan import revisions, running
from liftls.survey.plan.fields import Many, Seconds, Some, Text
from liftls.survey.plan.holes import characterization, elimination, protocols, reshaping
from liftls.survey.plan.values import (
    DEFAULT_SECONDS,
    HoleContext,
    HoleValue,
    Permit,
    PlanQuestion,
    StrictModel,
    general,
    quoted,
)

# The holes whose answers call for changes to the code, in a good order to make them.
_WORK = {
    elimination.QUESTION.identifier: "Remove dead code",
    reshaping.CONSOLIDATION.identifier: "Merge clones",
    reshaping.EXTRACTION.identifier: "Split out",
}


def _words(data: Any) -> Any:
    if not isinstance(data, str):
        return data
    lexer = shlex.shlex(data, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if list(lexer) != (words := shlex.split(data)) or {"&&", "||", "|", ";", "&", ">", ">>", "<"} & set(
        words
    ):
        raise ValueError("it runs without a shell, so it cannot chain or redirect; put that in a script")
    return words


Command = Annotated[list[str], Field(min_length=1), BeforeValidator(_words)]


def _in_full(hole: str, case: HoleContext) -> str:
    """The identifier of the earlier hole that starts with `hole`, as on the command line."""
    found = [name for name in case.inherited if name.lower().startswith(hole.lower())]
    return found[0] if hole and len(found) == 1 else hole


class Phase(StrictModel):
    name: Text
    check: Command
    # The holes whose work it does.
    holes: Many[str] = []
    timeout: Seconds = DEFAULT_SECONDS


class RollbackStep(StrictModel):
    # With None, the step applies to every phase.
    phase: Text | None = None
    how: Text
    check: Command
    timeout: Seconds = DEFAULT_SECONDS


class Migration(HoleValue):
    runs: ClassVar[bool] = True

    phases: Some[Phase]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if twice := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"two phases are named `{twice[0]}`")
        return self

    @property
    def names(self) -> list[str]:
        return [phase.name for phase in self.phases]

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        if any(case.codebase.inventory.tests.values()):
            strategy = case.given(characterization.Strategy)
            check = shlex.join(["python", "-m", "pytest", "-q", *((strategy and strategy.suite) or ())])
            work = [
                {"name": name, "holes": [hole], "check": check}
                for hole, name in _WORK.items()
                if hole in case.inherited
            ]
            yield {"phases": work or [{"name": "Refactor", "check": check}]}

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        """Check the phases' holes. If any phase names one, every hole with work must be in some phase."""
        named = {_in_full(hole, case): phase.name for phase in self.phases for hole in phase.holes}
        for hole in (name for name in named if name not in case.inherited):
            yield general(f"the phase `{named[hole]}` names `{hole}`, which is no earlier hole with a value")
        for hole in (name for name in _WORK if named and name in case.inherited and name not in named):
            yield general(f"no phase does the work of `{hole}`")

    def summary(self, case: HoleContext) -> str:
        return ", then ".join(f"{phase.name} (`{shlex.join(phase.check)}`)" for phase in self.phases)

    def run(self, case: HoleContext, permit: Permit) -> Ran:
        return _checked(case, [(f"the phase `{phase.name}`", phase) for phase in self.phases], permit)


class Rollback(HoleValue):
    runs: ClassVar[bool] = True

    ways: Some[RollbackStep]

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        with suppress(Unfit):
            commit = revisions.commit_of(case.codebase.folder, "HEAD")[:12]
            how = f"Revert the commits since {commit}."
            yield {"ways": [{"how": how, "check": f"git merge-base --is-ancestor {commit} HEAD"}]}

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        migration, served = case.given(Migration), {way.phase for way in self.ways}
        yield from unknown_phases(case, [way.phase for way in self.ways])
        for name in migration.names if migration and None not in served else ():
            if name not in served:
                yield general(f"the phase `{name}` has no way back")

    def summary(self, case: HoleContext) -> str:
        return "; ".join(f"{way.how.rstrip('.')} (`{shlex.join(way.check)}`)" for way in self.ways)

    def run(self, case: HoleContext, permit: Permit) -> Ran:
        return _checked(
            case,
            [(f"the way back from `{way.phase}`" if way.phase else "the way back", way) for way in self.ways],
            permit,
        )


def unknown_phases(case: HoleContext, named: Sequence[str | None]) -> Iterator[Finding]:
    migration = case.given(Migration)
    for name in dict.fromkeys(
        phase for phase in named if phase and not (migration and phase in migration.names)
    ):
        known = f"its phases are {quoted(migration.names)}" if migration else "it has no value yet"
        yield general(f"`{MIGRATION.identifier}` has no phase `{name}`; {known}")


def _checked(case: HoleContext, steps: Sequence[tuple[str, Phase | RollbackStep]], permit: Permit) -> Ran:
    """Run the steps' checks. A command that several share runs once."""
    faults: dict[tuple[str, float], str | None] = {}
    failures = []
    for title, step in steps:
        if (known := (shlex.join(step.check), step.timeout)) not in faults:
            permit.on_start(known[0])
            faults[known] = running.run(step.check, case.codebase.root, step.timeout, permit).fault
        if faults[known]:
            failures.append(general(f"the check of {title}, `{known[0]}`, {faults[known]}"))
    return Ran(
        summary=f"{len(steps) - len(failures)} of {counted(len(steps), 'check')} passed", failures=failures
    )


MIGRATION = PlanQuestion(
    "R8_migration_path",
    "MigrationPath",
    "In which phases is the work done, and which command checks each?",
    (protocols.QUESTION.identifier, characterization.QUESTION.identifier),
    Migration,
    {
        "phases": [
            {"name": "Merge clones", "holes": ["R4_consolidation_targets"], "check": "pytest -q tests/tax"}
        ]
    },
)
ROLLBACK = PlanQuestion(
    "R9_rollback_mechanism",
    "Rollback",
    "What is the way back from each phase, and which command shows that it is open?",
    (MIGRATION.identifier,),
    Rollback,
    {"ways": [{"phase": "Merge clones", "how": "Deploy the tag v1.4 again.", "check": "git rev-parse v1.4"}]},
)
