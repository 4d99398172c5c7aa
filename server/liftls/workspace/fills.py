"""Turn fills into edits, and let through only those whose result checks out.

A result checks out if everything that parsed still parses, every comment is still there, and the
hole is closed. A removal must take out just what it names.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from liftls.data.changes import Change, Document, Edit, Ignore, Need, Remove
from liftls.data.hole import Fill, Hole
from liftls.fixes import apply_edits, edits_for
from liftls.fixes.target import Target
from liftls.syntax.facts import Key
from liftls.syntax.lowering import Lifted
from liftls.syntax.parser import compiler_refusal
from liftls.workspace.workspace import Analysis, Workspace

Identity = tuple[Key, str, str]

_MOST_FAULTS = 2


class Offer(NamedTuple):
    hole: Hole
    fill: Fill
    edits: list[Edit]

    @property
    def ticket(self) -> Identity:
        """Names the fill from one version of the file to the next."""
        return self.hole.place.key, self.hole.rule.code, f"{self.hole.subject} {self.fill.value}"


class Fixed(NamedTuple):
    after: Analysis
    # The fills that went in together, in order, with the version that their edits refer to.
    batches: list[tuple[Analysis, list[Offer]]]

    @property
    def applied(self) -> list[Hole]:
        return [offer.hole for _, batch in self.batches for offer in batch]

    @property
    def text(self) -> str:
        return self.after.text


def is_annotation(hole: Hole) -> bool:
    return hole.rule.type_hint == "TypeAnnotation"


def offers(workspace: Workspace, analysis: Analysis, hole: Hole) -> list[Offer]:
    """A hole's fills that check out, best first."""
    return [offered for fill in hole.fills if (offered := offer(workspace, analysis, hole, fill))]


def offer(workspace: Workspace, analysis: Analysis, hole: Hole, fill: Fill) -> Offer | None:
    draft = drafted(analysis, hole, fill)
    return draft if draft and checked(workspace, analysis.only(hole.place.key), [draft]) else None


def ignoring(workspace: Workspace, analysis: Analysis, hole: Hole) -> list[Edit] | None:
    """The edits that silence a hole with a comment."""
    edits = edits_in(analysis, hole.place.key, [Ignore(hole.rule.code, hole.place.start, hole.place.end)])
    if edits:
        with workspace.trying(analysis.only(hole.place.key), apply_edits(analysis.text, edits)) as after:
            if len(after.problems) <= len(analysis.problems) and _is_closed(analysis, after, hole):
                return edits
    return None


def fix(workspace: Workspace, analysis: Analysis, unsafe: bool, skipped: Iterable[Identity] = ()) -> Fixed:
    """Apply each reported hole's preferred fill, unless its ticket is `skipped`, until no more follow."""
    batches: list[tuple[Analysis, list[Offer]]] = []
    # Each fill is made only once, which makes the loop end.
    spent = set(skipped)
    # Those that do not check out in the present text.
    refused: set[Identity] = set()
    # A fill may fail for what another has uncovered. It then waits for the rest, and at last goes in alone.
    faults: Counter[Identity] = Counter()
    with workspace.experimenting(analysis.path, is_series=True):
        while drafts := list(_preferred(analysis, unsafe, spent | refused)):
            least = min(faults[draft.ticket] for draft in drafts)
            batch = compatible(draft for draft in drafts if faults[draft.ticket] == least)
            batch = batch[:1] if least >= _MOST_FAULTS else batch
            while batch:
                after, faulty = _tried(workspace, analysis, batch)
                if after:
                    batches.append((analysis, batch))
                    analysis = after
                    spent.update(draft.ticket for draft in batch)
                    refused.clear()
                    break
                if len(batch) == 1:
                    refused.add(batch[0].ticket)
                    faulty = batch
                faults.update(draft.ticket for draft in faulty)
                # Where none is known to be at fault, halve the batch until that one is alone.
                batch = (
                    [draft for draft in batch if draft not in faulty] if faulty else batch[: len(batch) // 2]
                )
    return Fixed(analysis, batches)


def _preferred(analysis: Analysis, unsafe: bool, spent: set[Identity]) -> Iterable[Offer]:
    for hole in analysis.reported():
        fill = hole.bulk_fill(analysis.context.settings.select)
        is_wanted = fill and (unsafe or fill.safe)
        if fill and is_wanted and (draft := drafted(analysis, hole, fill)) and draft.ticket not in spent:
            yield draft


def compatible(drafts: Iterable[Offer]) -> list[Offer]:
    """As many fills as can go in together: annotations, or one other change, for each definition.

    A removal goes in alone.
    """
    batch: list[Offer] = []
    touched: dict[int, Edit] = {}
    restructured: set[Key] = set()
    imported: dict[str, Need] = {}
    for draft in drafts:
        if _is_removal(draft) and batch:
            continue
        if _is_removal(draft):
            return [draft]
        key, restructures = draft.hole.place.key, not is_annotation(draft.hole)
        needs = {
            need.name: need
            for change in draft.fill.changes
            for need in getattr(change, "needs", ())
            if need.name
        }
        # The result's type may depend on the parameters' types, so it waits for them.
        waits = draft.hole.rule.code == "missing-return-type" and batch and batch[-1].hole.place.key == key
        spots = {at: edit for edit in draft.edits for at in range(edit.start, edit.end + 1)}
        if (
            waits
            or (key in restructured and restructures)
            or any(imported.get(name, need) != need for name, need in needs.items())
            or any(touched.get(at, e) != e for at, e in spots.items())
        ):
            continue
        if restructures:
            restructured.add(key)
        touched |= spots
        imported |= needs
        batch.append(draft)
    return batch


def edits_in(analysis: Analysis, key: Key, changes: Sequence[Change]) -> list[Edit] | None:
    return edits_for(
        Target(analysis.text, analysis.units, analysis.outline.units[key], analysis.scope(key)), changes
    )


def drafted(analysis: Analysis, hole: Hole, fill: Fill) -> Offer | None:
    """A fill's edits, not yet checked."""
    edits = edits_in(analysis, hole.place.key, fill.changes)
    return Offer(hole, fill, edits) if edits else None


def checked(workspace: Workspace, before: Analysis, batch: Sequence[Offer]) -> Analysis | None:
    """The file after some compatible fills, if that checks out."""
    return _tried(workspace, before, batch)[0]


def _tried(
    workspace: Workspace, before: Analysis, batch: Sequence[Offer]
) -> tuple[Analysis | None, list[Offer]]:
    """As `checked`, with the fills that are known to be at fault."""
    text = apply_edits(before.text, {edit for draft in batch for edit in draft.edits})
    with workspace.trying(before, text) as after:
        if len(batch) == 1 and _is_removal(batch[0]):
            return after if _is_removed(before, after, batch[0].hole) else None, []
        faulty = [draft for draft in batch if not _is_closed(before, after, draft.hole, draft.fill)]
        return after if not faulty and is_intact(before, after) else None, faulty


def _is_removal(draft: Offer) -> bool:
    return any(isinstance(change, Remove) for change in draft.fill.changes)


def _is_removed(before: Analysis, after: Analysis, hole: Hole) -> bool:
    """Whether the name that is the hole's subject has gone, with all that was in it and nothing else."""

    def names(analysis: Analysis) -> set[str]:
        return {f"{symbol.namespace}.{symbol.name}.".lstrip(".") for symbol in analysis.outline.members}

    # A method takes with it the attributes that only it set.
    attributes = {
        f"{slot.namespace}.{slot.name}."
        for slot, members in before.outline.members.items()
        if all(member.key == hole.place.key and member.how == "attribute" for member in members)
    }
    kept = {name for name in names(before) if not name.startswith(f"{hole.subject}.")} - attributes
    is_whole = len(after.problems) <= len(before.problems) and names(after) == kept
    return is_whole and not (compiler_refusal(after.text) and not compiler_refusal(before.text))


def is_intact(before: Analysis, after: Analysis) -> bool:
    """Whether everything that parsed still does, and every function and comment is still there."""
    old, new = _differing(before, after), _differing(after, before)
    is_whole = _faults(after, new) <= _faults(before, old) and {*before.functions} <= {*after.functions}
    return is_whole and not _comments(old) - _comments(new) and _compiles(before, after)


def _differing(analysis: Analysis, other: Analysis) -> list[Lifted]:
    """The units that the other version lacks. The rest need not even be lifted."""
    shared = Counter((unit.kind, unit.text) for unit, _ in other.units)
    found = []
    for unit, lifted in analysis.units:
        shared[unit.kind, unit.text] -= 1
        if shared[unit.kind, unit.text] < 0:
            found.append(lifted)
    return found


def _faults(analysis: Analysis, units: Iterable[Lifted]) -> int:
    """How many problems some units have, and how many rules failed."""
    failed = {code for detected in analysis.detected.values() for code, _ in detected.failures}
    return len(failed) + sum(len(lifted.problems) for lifted in units)


def _compiles(before: Analysis, after: Analysis) -> bool:
    old, new = before.outline.units, after.outline.units
    return not any(
        compiler_refusal(new[key].text) and not compiler_refusal(old[key].text)
        for key in before.functions
        if new[key].text != old[key].text
    )


def _comments(units: Iterable[Lifted]) -> Counter[str]:
    return Counter(comment.text for lifted in units if lifted.scope for comment in lifted.scope.comments)


def _is_closed(before: Analysis, after: Analysis, hole: Hole, fill: Fill | None = None) -> bool:
    key = hole.place.key
    if fill and isinstance(change := fill.changes[0], Document) and change.kind == "parameters":
        # One hole covers all omitted parameters, and there may be words for only some.
        docstring = after.scope(key).docstring if key in after.detected else None
        return docstring is not None and all(
            docstring.entry("parameters", name) for name, _ in change.entries
        )

    # Like holes are told apart by their order, so closing one renames the others: count instead.
    # A fill may also uncover its rule's plain question, which has no evidence.
    old, new = (
        [
            other.message
            for other in side.holes(key)
            if (other.rule.code, other.is_imported) == (hole.rule.code, hole.is_imported)
            and other.is_backed == hole.is_backed
        ]
        for side in (before, after)
    )
    return len(new) < len(old) and new.count(hole.message) < old.count(hole.message)
