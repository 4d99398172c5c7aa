"""Plan many fills of one file in rounds, so that one analysis checks a fill of every function."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from liftls.data.hole import CONFIDENT, Fill, Hole
from liftls.errors import LiftlsError, Unfit, counted, sentence
from liftls.fixes import apply_edits
from liftls.session import answering
from liftls.session.editor import Taken, buffer
from liftls.workspace import fills
from liftls.workspace.fills import Offer
from liftls.workspace.workspace import Analysis, Workspace


class Wish(NamedTuple):
    """A requested fill: a hole as it was listed, with one of its suggestions or the user's own `value`."""

    hole: Hole
    suggestion: str | None
    value: str | None


class Plan:
    """A batch of fills. `taken` lead from `start` to `end`; `skipped` says why others failed.

    With `selected`, the rules that are selected by name, it takes only what `Hole.bulk_fill` allows,
    and `left_out` has the other holes.
    """

    def __init__(self, workspace: Workspace, start: Analysis, selected: Container[str] | None = None) -> None:
        self._workspace, self.start, self.end = workspace, start, start
        self._selected = selected
        self.taken: list[Taken] = []
        self.skipped: list[str] = []
        self.left_out: list[Hole] = []

    def extend(self, wishes: Iterable[Wish]) -> Iterator[None]:
        """Apply the fills that can be applied. It yields between steps, so that other work may run."""
        while True:
            count, self.left_out = len(self.taken), []
            yield from self._in_rounds(wishes)
            if len(self.taken) == count or not self.left_out:
                return
            # As in `fix`, one fill may make another confident enough to take in bulk.
            wishes = [Wish(hole, None, None) for hole in self.left_out]

    def _in_rounds(self, wishes: Iterable[Wish]) -> Iterator[None]:
        waiting = _rounds(wishes)[::-1]
        while waiting:
            # An earlier fill may have closed a hole.
            group = [
                (wanted, hole) for wanted in waiting.pop() if (hole := answering.again(wanted.hole, self.end))
            ]
            if self._selected is not None:
                self.left_out += [hole for wish, hole in group if not self._fill(wish, hole)]
                group = [(wish, hole) for wish, hole in group if self._fill(wish, hole)]
            if len(group) == 1:
                self._alone(*group[0])
            elif group:
                waiting += self._together(group)
            yield

    def _together(self, group: Sequence[tuple[Wish, Hole]]) -> list[list[Wish]]:
        """Apply the suggestions that can go in at once, and return the groups that are left to try."""
        drafts = [self._draft(wish, hole) for wish, hole in group]
        batch = fills.compatible(filter(None, drafts))
        if batch and (after := fills.checked(self._workspace, self.end, batch)):
            self.taken += [Taken(self.end, wanted, after) for wanted in batch]
            self.end, done = after, {wanted.hole.place.key for wanted in batch}
            return [[wish for wish, hole in group if hole.place.key not in done]]
        wishes, half = [wish for wish, _ in group], len(group) // 2
        return [wishes[half:], wishes[:half]]  # Bisect until the faulty fill is alone.

    def _fill(self, wish: Wish, hole: Hole) -> Fill | None:
        """The fill to apply. No other replaces the one that the user saw, since it may be far less sure."""
        if self._selected is not None:
            return hole.bulk_fill(self._selected)
        return next((fill for fill in hole.fills if wish.suggestion in (None, fill.value)), None)

    def _draft(self, wish: Wish, hole: Hole) -> Offer | None:
        fill = self._fill(wish, hole) if wish.value is None else None
        return fills.drafted(self.end, hole, fill) if fill else None

    def _offer(self, wish: Wish, hole: Hole) -> Offer:
        if wish.value is not None:
            return answering.typed(buffer(self._workspace, self.end), hole, wish.value)
        if not (fill := self._fill(wish, hole)):
            raise Unfit("that suggestion no longer stands" if wish.suggestion else "it has no suggestion")
        if not (offer := fills.offer(self._workspace, self.end, hole, fill)):
            raise Unfit("the suggestion gives no clean edit")
        return offer

    def _alone(self, wish: Wish, hole: Hole) -> None:
        try:
            offer = self._offer(wish, hole)
        except LiftlsError as error:
            name = f"`{hole.identifier}` of `{hole.place.key.name}`"
            self.skipped.append(sentence(f"{name} cannot be filled: {error}"))
            return
        with self._workspace.trying(self.end, apply_edits(self.end.text, offer.edits)) as after:
            self.taken.append(Taken(self.end, offer, after))
            self.end = after


def why_left_out(holes: Iterable[Hole]) -> list[str]:
    """A sentence for each reason why these holes have no fill to take in bulk."""
    reasons = Counter(map(_reason, holes))
    return [f"Left out {counted(count, 'hole')} {reason}." for reason, count in reasons.most_common()]


def _reason(hole: Hole) -> str:
    if not hole.fills:
        return "with no suggestion"
    if hole.fills[0].confidence < CONFIDENT:
        return f"whose best fill has a confidence below {CONFIDENT:.0%}"
    if hole.bulk_fill({hole.rule.code}):
        return f"whose fill may make working calls raise, unless you accept {hole.rule.code} by name"
    return "whose fill is only offered by itself"


def _rounds(wishes: Iterable[Wish]) -> list[list[Wish]]:
    """Group requests into rounds, each with one rule and at most one hole of a definition.

    Types go before the result that depends on them, and like holes from the last, so that none is renamed.
    """
    rounds: dict[tuple[int, int, str, int], list[Wish]] = defaultdict(list)
    seen: Counter[object] = Counter()
    for wish in sorted(wishes, key=lambda wanted: -wanted.hole.place.start):
        rule, key = wish.hole.rule, wish.hole.place.key
        seen[key, rule.code] += 1
        rounds[rule.priority, rule.rank, rule.code, seen[key, rule.code]].append(wish)
    return [rounds[turn] for turn in sorted(rounds)]
