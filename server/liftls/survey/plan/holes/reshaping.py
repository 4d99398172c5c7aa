"""R4 and R5: code to merge and code to split out. Both must behave as their recorded calls show."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from liftls.data.session import Finding, Ran, Recording
from liftls.errors import counted
from liftls.semantic.references import is_part_of
from liftls.survey.plan.codebase import Codebase
from liftls.survey.plan.fields import Many, Seconds, Some, Subject, Target
from liftls.survey.plan.holes import boundaries
from liftls.survey.plan.holes.layers import Layers
from liftls.survey.plan.replay import comparison
from liftls.survey.plan.replay.recording import record, traced
from liftls.survey.plan.replay.replays import Successor, forwarded_names, forwarding
from liftls.survey.plan.values import (
    DEFAULT_SECONDS,
    HoleContext,
    HoleValue,
    Permit,
    PlanQuestion,
    StrictModel,
    quoted,
)
from liftls.syntax.facts import Key

_CALLS_PER_FUNCTION = 40


def _arguments(text: str) -> str:
    forwarding(text)
    return text


class Merge(StrictModel):
    clones: Some[Subject]
    into: Subject
    # For a clone that is removed: what `into` is passed in its place, such as `amount, rate=0.2`.
    arguments: dict[Subject, Annotated[str, AfterValidator(_arguments)]] = {}

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if set(self.clones) == {self.into}:
            raise ValueError("there is nothing to merge but `into` itself")
        if stray := self.arguments.keys() - self.clones:
            raise ValueError(f"`arguments` names {quoted(sorted(stray))}, which is not among `clones`")
        return self


class Split(StrictModel):
    # A function that is to call the parts, or a module that they are to leave.
    source: Target = Field(alias="from")
    parts: Some[Subject]

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.source in self.parts:
            raise ValueError(f"`{self.source}` cannot be a part of itself")
        return self


class Reshaping(HoleValue):
    runs: ClassVar[bool] = True

    def successors(self, case: HoleContext) -> dict[str, Successor]:
        """For each function that is to keep its behaviour, the one that has it once the work is done."""
        raise NotImplementedError

    def recorded(self, case: HoleContext) -> dict[str, Recording]:
        return record(case.codebase, self.successors(case), _CALLS_PER_FUNCTION, case.recordings)

    def _compare(self, case: HoleContext, untested: list[str], seconds: float, permit: Permit) -> Ran:
        successors = {
            subject: successor
            for subject, successor in self.successors(case).items()
            if subject in case.recordings and subject not in untested
        }
        return comparison.compare(case, successors, seconds, permit)


class Consolidation(Reshaping):
    merges: Some[Merge]
    # Functions whose behaviour is not compared.
    untested: Many[Subject] = []
    timeout: Seconds = DEFAULT_SECONDS

    @classmethod
    def findings(cls, case: HoleContext) -> Iterator[Finding]:
        for clone in case.codebase.survey.clones:
            first, *others = clone.keys
            yield case.codebase.at(
                first, f"`{first.name}` has the shape of {quoted(map(case.codebase.subject, others))}"
            )

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        """Merge each group into the clone that the layers let all the others import."""
        codebase, merges = case.codebase, []
        for clone in codebase.survey.clones:
            subjects = list(map(codebase.subject, clone.keys))
            into = next(
                (
                    subject
                    for subject in subjects
                    if not any(_breach(case, other, subject) for other in subjects)
                ),
                None,
            )
            if into:
                merges.append({"clones": subjects, "into": into})
        if merges:
            yield {"merges": merges}

    def successors(self, case: HoleContext) -> dict[str, Successor]:
        found = {}
        for merge in self.merges:
            for clone in merge.clones:
                stays = clone != merge.into and case.codebase.defines(case.codebase.key(clone))
                found[clone] = (
                    Successor(clone) if stays else Successor(merge.into, merge.arguments.get(clone))
                )
        return found

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        codebase = case.codebase
        for merge in self.merges:
            into = codebase.key(merge.into)
            if not codebase.defines(into):
                yield codebase.at(into, f"`{merge.into}` does not exist yet")
            yield from _still_alike(codebase, merge)
            for subject in merge.clones:
                if subject != merge.into:
                    yield from _unmerged(case, subject, merge.into)
                yield from _unrecorded(case, subject, [subject], self.untested)
                known = (
                    {name.lstrip("=*") for name in case.recordings[subject].parameters}
                    if subject in case.recordings
                    else None
                )
                if known is not None and (stray := forwarded_names(merge.arguments.get(subject, "")) - known):
                    yield codebase.at(
                        into, f"`arguments` uses {quoted(sorted(stray))}, no parameter of `{subject}`"
                    )

    def summary(self, case: HoleContext) -> str:
        count, into = sum(len(merge.clones) for merge in self.merges), (merge.into for merge in self.merges)
        return f"{counted(count, 'clone')} into {quoted(into, 3)}{_leaving(self.untested)}"

    def run(self, case: HoleContext, permit: Permit) -> Ran:
        return self._compare(case, self.untested, self.timeout, permit)


class Extraction(Reshaping):
    splits: Some[Split]
    untested: Many[Target] = []
    timeout: Seconds = DEFAULT_SECONDS

    @classmethod
    def findings(cls, case: HoleContext) -> Iterator[Finding]:
        for mixed in case.codebase.survey.mixed:
            name = case.codebase.subject(mixed.key).rpartition("::")[2]
            yield case.codebase.at(mixed.key, f"`{name}` has several jobs: {mixed.reason.rstrip('.')}")

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        """Split modules, keeping the largest part in place. Only the user can name a function's parts."""
        codebase, splits = case.codebase, []
        for mixed in (mixed for mixed in codebase.survey.mixed if len(mixed.parts) > 1):
            path, parts = Path(mixed.key.path), []
            for group in sorted(mixed.parts, key=len, reverse=True)[1:]:
                tops = list(dict.fromkeys(key.name.partition(".")[0] for key in group))
                home = path.with_name(f"{path.stem.strip('_')}_{tops[0].strip('_').lower()}.py")
                parts += [f"{codebase.shown(home)}::{name}" for name in tops]
            splits.append({"from": codebase.shown(path), "parts": parts})
        if splits:
            yield {"splits": splits}

    def successors(self, case: HoleContext) -> dict[str, Successor]:
        return {
            subject: successor for split in self.splits for subject, successor in _heirs(case, split).items()
        }

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        codebase = case.codebase
        for split in self.splits:
            source = codebase.key(split.source)
            if source.name and not codebase.defines(source):
                yield codebase.at(source, f"there is no `{split.source}`")
            for part in split.parts:
                key = codebase.key(part)
                if not codebase.defines(key):
                    yield codebase.at(source, f"`{part}` does not exist yet")
                elif source.name and not _reaches(codebase, source, key):
                    yield codebase.at(source, f"`{source.name}` does not use `{part}`")
                elif not source.name and codebase.defines(old := Key(source.path, key.name)):
                    yield codebase.at(old, f"`{key.name}` is still defined here")
                if why := _breach(case, split.source, part) if source.name else None:
                    yield codebase.at(source, f"it could not call `{part}`, since {why}")
            yield from _unrecorded(case, split.source, list(_heirs(case, split)), self.untested)

    def summary(self, case: HoleContext) -> str:
        count, sources = (
            sum(len(split.parts) for split in self.splits),
            (split.source for split in self.splits),
        )
        return f"{counted(count, 'part')} out of {quoted(sources, 3)}{_leaving(self.untested)}"

    def run(self, case: HoleContext, permit: Permit) -> Ran:
        skipped = [
            subject
            for split in self.splits
            if split.source in self.untested
            for subject in _heirs(case, split)
        ]
        return self._compare(case, [*self.untested, *skipped], self.timeout, permit)


def _heirs(case: HoleContext, split: Split) -> dict[str, Successor]:
    codebase, source, found = case.codebase, case.codebase.key(split.source), {}
    for subject in dict.fromkeys([*case.recordings, *traced(codebase)]):
        key = codebase.key(subject)
        if not is_part_of(key, source):
            continue
        moved = (
            part for part in map(codebase.key, split.parts) if is_part_of(key._replace(path=part.path), part)
        )
        home = None if source.name else next(moved, None)
        if home or (source.name and codebase.ctx(key)):
            found[subject] = Successor(codebase.subject(key._replace(path=home.path)) if home else subject)
    return found


def _still_alike(codebase: Codebase, merge: Merge) -> Iterator[Finding]:
    """The clones that call `into` and are still clones. Those that do not call it fail another check."""
    into = codebase.key(merge.into)
    for group in (clone.keys for clone in codebase.survey.clones if into not in clone.keys):
        alike = [
            key for key in map(codebase.key, merge.clones) if key in group and _reaches(codebase, key, into)
        ]
        for key in alike[1:]:
            yield codebase.at(key, f"`{key.name}` is still a clone of `{codebase.subject(alike[0])}`")


def _unmerged(case: HoleContext, subject: str, into: str) -> Iterator[Finding]:
    codebase, key, target = case.codebase, case.codebase.key(subject), case.codebase.key(into)
    if not codebase.defines(key):
        module = codebase.inventory.modules.get(key.path)
        is_imported = module and any(key.name in statement.names for statement in module.imports)
        # A method that has gone may be inherited, and a function may be imported under its old name.
        for place, _ in () if "." in key.name or is_imported else codebase.references(key):
            yield codebase.at(place, f"it still refers to `{key.name}`, which is gone")
        return
    if why := _breach(case, subject, into):
        yield codebase.at(key, f"`{key.name}` could not call `{into}`, since {why}")
    if any(key in clone.keys and target in clone.keys for clone in codebase.survey.clones):
        yield codebase.at(key, f"`{key.name}` is still a clone of `{into}`")
    elif not _reaches(codebase, key, target):
        yield codebase.at(key, f"`{key.name}` is still there, and does not call `{into}`")


def _reaches(codebase: Codebase, source: Key, target: Key) -> bool:
    """Whether one definition names another, itself or through others."""
    seen, pending = {source}, [source]
    while pending:
        here = pending.pop()
        named = {
            reference.target
            for reference in codebase.inventory.made_in.get(here.path, ())
            if is_part_of(reference.source, here)
        }
        pending += named - seen
        seen |= named
    return target in seen or any(
        is_part_of(reference.place.key, source) for reference in codebase.references(target)
    )


def _breach(case: HoleContext, caller: str, callee: str) -> str | None:
    layers = case.given(Layers)
    return layers.layering.breach(caller.partition("::")[0], callee.partition("::")[0]) if layers else None


def _unrecorded(
    case: HoleContext, subject: str, functions: list[str], untested: list[str]
) -> Iterator[Finding]:
    if subject not in untested and not any(function in case.recordings for function in functions):
        advice = "run `liftls trace -- pytest` before you change it, or list it under `untested`"
        yield case.codebase.at(case.codebase.key(subject), f"no call of `{subject}` is recorded; {advice}")


def _leaving(untested: list[str]) -> str:
    return f", {len(untested)} of them untested" if untested else ""


CONSOLIDATION = PlanQuestion(
    "R4_consolidation_targets",
    "Consolidations",
    "Which clones are to be merged, and into what?",
    (boundaries.QUESTION.identifier,),
    Consolidation,
    {
        "merges": [
            {
                "clones": ["shop/tax.py::vat", "shop/tax.py::duty"],
                "into": "shop/tax.py::levy",
                "arguments": {"shop/tax.py::duty": "amount, rate=0.05"},
            }
        ]
    },
)
EXTRACTION = PlanQuestion(
    "R5_extraction_targets",
    "Extractions",
    "What is to be split out of a function or a module, and where to?",
    (boundaries.QUESTION.identifier,),
    Extraction,
    {"splits": [{"from": "shop/orders.py::checkout", "parts": ["shop/mail.py::send_receipt"]}]},
)
