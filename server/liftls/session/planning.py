"""Plan many fills of one file in rounds, so that one analysis checks a fill of every function."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from liftls.engine import fills
from liftls.engine.fills import Offer
from liftls.engine.workspace import Analysis, Workspace
from liftls.model.errors import LiftlsError, sentence
from liftls.model.hole import Hole
from liftls.rewrite import apply_edits
from liftls.session import answering
from liftls.session.editor import Taken, buffer


class Wish(NamedTuple):
    """A hole as it was listed, with one of its suggestions or else the user's own `value`."""

    hole: Hole
    suggestion: str | None
    value: str | None


class Plan:
    """`taken` are the fills that lead from `start` to `end`. `skipped` says why others were left out."""

    def __init__(self, workspace: Workspace, start: Analysis) -> None:
        self._workspace, self.start, self.end = workspace, start, start
        self.taken: list[Taken] = []
        self.skipped: list[str] = []

    def extend(self, wishes: Iterable[Wish]) -> Iterator[None]:
        """Take what can be taken, in steps between which the workspace may be used."""
        waiting = _rounds(wishes)[::-1]
        while waiting:
            # An earlier fill may have closed a hole.
            group = [(one, hole) for one in waiting.pop() if (hole := answering.again(one.hole, self.end))]
            if len(group) == 1:
                self._alone(*group[0])
            elif group:
                waiting += self._together(group)
            yield

    def _together(self, group: Sequence[tuple[Wish, Hole]]) -> list[list[Wish]]:
        """Take the suggestions that can go in at once, and give the groups that are left to try."""
        drafts = [self._draft(wish, hole) for wish, hole in group]
        batch = fills.compatible(filter(None, drafts))
        if batch and (after := fills.checked(self._workspace, self.end, batch)):
            self.taken += [Taken(self.end, one, after) for one in batch]
            self.end, done = after, {one.hole.place.key for one in batch}
            return [[wish for wish, hole in group if hole.place.key not in done]]
        wishes, half = [wish for wish, _ in group], len(group) // 2
        return [wishes[half:], wishes[:half]]  # Halved until a faulty fill is alone.

    def _draft(self, wish: Wish, hole: Hole) -> Offer | None:
        if wish.value is not None or not hole.fills:
            return None
        return fills.drafted(self.end, hole, min(hole.fills, key=lambda one: one.value != wish.suggestion))

    def _alone(self, wish: Wish, hole: Hole) -> None:
        opened = buffer(self._workspace, self.end)
        try:
            if wish.value is None:
                offer = answering.suggested(opened, hole, wish.suggestion)
            else:
                offer = answering.typed(opened, hole, wish.value)
        except LiftlsError as error:
            name = f"`{hole.identifier}` of `{hole.place.key.name}`"
            self.skipped.append(sentence(f"{name} cannot be filled: {error}"))
            return
        with self._workspace.trying(self.end, apply_edits(self.end.text, offer.edits)) as after:
            self.taken.append(Taken(self.end, offer, after))
            self.end = after


def _rounds(wishes: Iterable[Wish]) -> list[list[Wish]]:
    """Each round has one rule, and at most one hole of a definition.

    Types go before the result that depends on them, and like holes from the last, so that none is renamed.
    """
    rounds: dict[tuple[int, int, str, int], list[Wish]] = defaultdict(list)
    seen: Counter[object] = Counter()
    for wish in sorted(wishes, key=lambda one: -one.hole.place.start):
        rule, key = wish.hole.rule, wish.hole.place.key
        seen[key, rule.code] += 1
        rounds[rule.priority, rule.rank, rule.code, seen[key, rule.code]].append(wish)
    return [rounds[turn] for turn in sorted(rounds)]
