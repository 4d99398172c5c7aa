"""The results for one version of a file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from liftls import rules
from liftls.data.hole import Hole
from liftls.errors import LiftlsError, suggest
from liftls.semantic.index.outline import Outline
from liftls.semantic.inputs import FileContext
from liftls.source.lines import Lines, line_end, line_start
from liftls.syntax.facts import Key, Place, Problem, Scope, ScopeKind, Span
from liftls.syntax.identifiers import canonical
from liftls.syntax.lowering import Lifted
from liftls.syntax.units import Unit
from liftls.workspace.project.fingerprints import fingerprint

# The definitions whose holes are worked out in full, or None for all. The others' are only sketched.
Focus = frozenset[Key] | None
SKETCH: Focus = frozenset()


@dataclass(frozen=True, eq=False)
class Analysis:
    """Later versions do not change it."""

    text: str
    context: FileContext
    outline: Outline
    detected: Mapping[Key, rules.Detected]
    # The other files in which some evidence stands, without their results.
    elsewhere: Mapping[str, Analysis] = field(default_factory=dict)
    focus: Focus = None

    @property
    def path(self) -> str:
        return self.outline.path

    @property
    def units(self) -> Sequence[tuple[Unit, Lifted]]:
        return self.outline.lifted

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.text)

    @cached_property
    def problems(self) -> list[Problem]:
        """What was not analysed, with offsets into the file. A failing rule is named once."""
        found = [Problem(unit.start + at, why) for unit, lifted in self.units for at, why in lifted.problems]
        failures: dict[str, Problem] = {}
        for key, detected in self.detected.items():
            for code, (at, why) in detected.failures:
                failures.setdefault(code, Problem(self.outline.units[key].start + at, why))
        return sorted([*found, *failures.values()])

    @property
    def functions(self) -> list[Key]:
        """The file's functions in order. Overloads are part of their implementation."""
        return [
            key
            for key, heading in self.outline.headings.items()
            if heading.kind is ScopeKind.FUNCTION and not key.variant.startswith("overload")
        ]

    @property
    def classes(self) -> list[Key]:
        return [key for key, heading in self.outline.headings.items() if heading.kind is ScopeKind.CLASS]

    def methods(self, cls: Key) -> list[Key]:
        start, end = self.extent(cls)
        own = (key for key in self.functions if key.name.rpartition(".")[0] == cls.name)
        # Two classes of one name share a namespace.
        return [key for key in own if start <= self.name_span(key)[0] <= end]

    def extent(self, key: Key) -> Span:
        """Where a function or a class stands, with all the units of its body."""
        unit, node = self.outline.units[key], self.scope(key).node
        assert node
        start, end = self.span(Place(key, node.start, node.end))
        later = (other for other, _ in self.units if other.start > unit.start)
        for inner in takewhile(lambda other: len(other.owners) > len(unit.owners), later):
            end = inner.start + len(inner.text.rstrip())
        return start, end

    def subject_at(self, offset: int) -> Key | None:
        """The innermost function on whose lines an offset lies, or else the innermost class."""
        if function := self.function_at(offset):
            return function
        spans = ((key, self.extent(key)) for key in reversed(self.classes))
        text = self.text
        return next(
            (key for key, (a, b) in spans if line_start(text, a) <= offset <= line_end(text, b)), None
        )

    def function(self, label: str, or_class: bool = False) -> Key:
        """Raises `LiftlsError`, with the nearest name, if the file has no such function."""
        functions = {key.label: key for key in (*(self.classes if or_class else ()), *self.functions)}
        if key := functions.get(canonical(label)):
            return key
        methods = [name for name in functions if name.endswith(f".{label}")]
        hint = f"; did you mean `{methods[0]}`?" if methods else suggest(label, functions)
        raise LiftlsError(self.why_skipped(label) or f"it has no function `{label}`{hint}")

    def function_at(self, offset: int) -> Key | None:
        """The innermost function on whose lines an offset lies."""
        found = None
        for key in self.functions:
            node = self.scope(key).node
            assert node
            start, end = self.span(Place(key, node.start, node.end))
            if line_start(self.text, start) <= offset <= line_end(self.text, end):
                found = key
        return found

    def only(self, *keys: Key) -> Analysis:
        """For trying an edit whose effect on the other definitions need not be worked out in full."""
        return replace(self, focus=frozenset(keys))

    def focus_on(self, spans: Sequence[Span]) -> Focus:
        """The definitions of the units that some spans touch."""
        units = self.outline.units.items()
        return frozenset(key for key, unit in units for a, b in spans if unit.start <= b and a <= unit.end)

    def why_skipped(self, label: str, *words: str) -> str | None:
        """The problem in a unit that may hold a function: one that has its name, or all of `words`."""
        name = re.escape(label.partition("#")[0].rpartition(".")[2])
        for unit, lifted in self.units:
            has_words = any(words) and all(word in unit.text for word in words)
            if lifted.problems and (has_words or re.search(rf"\bdef\s+{name}\b", unit.text)):
                return lifted.problems[0].message
        return None

    def scope(self, key: Key) -> Scope:
        return self.outline.definitions[key].scope

    def holes(self, key: Key) -> tuple[Hole, ...]:
        """All holes of a definition, whatever the profile."""
        return self.detected[key].holes if key in self.detected else ()

    def reported(self, key: Key | None = None) -> list[Hole]:
        """The holes that the profile reports and the baseline lacks, by definition and then by priority."""
        holes = self._in_profile(key)
        return [hole for hole in holes if hole.identity not in self.accepted] if self.accepted else holes

    @cached_property
    def accepted(self) -> set[tuple[Key, str, str]]:
        """The identities of the holes that the baseline covers. Of identical ones, those are the first."""
        left, found = Counter(self.context.accepted), set()
        for hole in self._in_profile(None) if left else ():
            if left[name := self.fingerprint(hole)] > 0:
                left[name] -= 1
                found.add(hole.identity)
        return found

    def fingerprint(self, hole: Hole) -> str:
        return fingerprint(hole, self.scope(hole.place.key))

    def _in_profile(self, key: Key | None) -> list[Hole]:
        is_strict = self.context.settings.profile == "strict"
        groups = [self.detected[key]] if key else self.detected.values()
        return [hole for group in groups for hole in group.holes if is_strict or not hole.strict_only]

    def holding(self, place: Place) -> Analysis:
        """The file that a piece of evidence stands in."""
        return self.elsewhere.get(place.key.path, self)

    def span(self, place: Place) -> tuple[int, int]:
        start = self.outline.units[place.key].start
        return start + place.start, start + place.end

    def name_span(self, key: Key) -> tuple[int, int]:
        node = self.scope(key).node
        assert node
        return self.span(Place(key, node.name.start, node.name.end))
