"""A spec as a flat set of clauses, and the differences between two such sets."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from liftls.data import ir
from liftls.data.hole import Kind, digest
from liftls.syntax.facts import RESULT

ClauseKind = Literal[
    "summary", "rationale", "example",
    "parameters", "type", "returns", "description",
    "precondition", "postcondition", "invariant", "requires", "ensures",
    "raises", "effect", "failure",
]  # fmt: skip

CHECKED = ("precondition", "postcondition", "invariant")
# `requires` and `ensures` are conditions in prose, which nothing checks.
ASSERTIONS = (*CHECKED, "requires", "ensures")
# A spec has any number of these, each known by its text.
LISTED = (*ASSERTIONS, "effect", "failure")
# The text of a `raises` clause that only the code states.
UNDOCUMENTED = "(undocumented)"

_LONGEST_PARSED = 2_000
_SECTIONS: dict[Kind, tuple[str, ...]] = {
    "intent": ("summary", "rationale", "example"),
    "signature": ("parameters", "type", "returns", "description"),
    "assertion": ASSERTIONS,
    "effect": ("raises", "effect", "failure"),
}
_NOUNS = {
    "parameters": "the parameter list",
    "type": "the type of `{}`",
    "returns": "the return type",
    "description": "the description of `{}`",
    "requires": "the unchecked precondition",
    "ensures": "the unchecked postcondition",
    "raises": "the exception `{}`",
    "failure": "the note on failure",
}


class Topic(NamedTuple):
    """What a clause is about: a parameter, an exception, or for a listed kind its canonical text."""

    kind: ClauseKind
    name: str = ""


Clauses = Mapping[Topic, str]


@dataclass(frozen=True, slots=True)
class Difference:
    """One clause before and after; None means that there is none. Listed kinds have no `name`."""

    kind: ClauseKind
    name: str
    before: str | None
    after: str | None

    @property
    def change(self) -> Literal["added", "removed", "changed"]:
        return "added" if self.before is None else "removed" if self.after is None else "changed"

    @property
    def section(self) -> Kind:
        return next(section for section, kinds in _SECTIONS.items() if self.kind in kinds)

    @property
    def topics(self) -> set[Topic]:
        return {
            topic_of(self.kind, self.name, text) for text in (self.before, self.after) if text is not None
        }

    @property
    def label(self) -> str:
        if self.kind in LISTED:
            text = canonical(self.kind, self.before or self.after or "")
            return f"{self.kind}_{digest(text, length=6)}"
        return "return_type" if self.kind == "returns" else f"{self.kind}_{self.name}".removesuffix("_")

    @property
    def digest(self) -> str:
        sides = ("\1" if text is None else canonical(self.kind, text) for text in (self.before, self.after))
        return digest(self.kind, self.name, *sides)

    @property
    def noun(self) -> str:
        return _NOUNS.get(self.kind, f"the {self.kind}").format(self.name)

    @property
    def only_documents(self) -> bool:
        """Whether it only adds documentation, and does not change what the function does."""
        if self.kind == "raises":
            return self.before == UNDOCUMENTED and self.after is not None
        return self.before is None and self.kind not in (*CHECKED, "effect")

    def reversed(self) -> Difference:
        return Difference(self.kind, self.name, self.after, self.before)

    def same(self, first: str | None, other: str | None) -> bool:
        """Whether two texts of this kind of clause are written alike in source."""
        first, other = (None if text == UNDOCUMENTED else text for text in (first, other))
        if first is None or other is None:
            return first is other
        return canonical(self.kind, first) == canonical(self.kind, other)

    def is_made(self, clauses: Clauses) -> bool:
        if self.kind not in LISTED:
            return self.same(clauses.get(Topic(self.kind, self.name)), self.after)
        return (self.after is None or self._is_in(clauses, self.after)) and not self._is_in(
            clauses, self.before
        )

    def fits(self, clauses: Clauses) -> bool:
        """Whether it can be applied to `clauses`, which must still have `before`."""
        if self.kind in LISTED:
            return self.before is None or self._is_in(clauses, self.before)
        return self.same(clauses.get(Topic(self.kind, self.name)), self.before)

    def _is_in(self, clauses: Clauses, text: str | None) -> bool:
        return text is not None and topic_of(self.kind, "", text) in clauses

    def sentence(self) -> str:
        """What is different now, to follow a colon."""
        before, after = (_quoted(self.kind, text) for text in (self.before, self.after))
        if self.change == "changed" and before and after:
            return f"{self.noun} is {after}, not {before}"
        if self.change == "changed":
            return f"{self.noun} is " + (f"documented as {after}" if after else "no longer documented")
        shown = f" ({before or after})" if before or after else ""
        return f"{self.noun}{shown} is {'new' if self.before is None else 'missing'}"


def _quoted(kind: ClauseKind, text: str | None) -> str:
    if not text or text == UNDOCUMENTED:
        return ""
    text = " ".join(text.split())
    text = text if len(text) <= 100 else text[:97] + "..."
    return f"`{text}`" if kind in (*CHECKED, "parameters", "type", "returns") else f'"{text}"'


def topic_of(kind: ClauseKind, name: str, text: str) -> Topic:
    return Topic(kind, canonical(kind, text) if kind in LISTED else name)


@lru_cache(maxsize=4096)
def canonical(kind: ClauseKind, text: str) -> str:
    """A clause's text in a normal form, so that running a formatter changes no spec."""
    if kind in ("type", "returns"):
        return re.sub(r"""[\s"']|,(?=\s*\])""", "", text)
    if kind in (*CHECKED, "parameters") and len(text) <= _LONGEST_PARSED:
        source = text.replace("(", "def f(", 1) + ": ..." if kind == "parameters" else f"({text})"
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.unparse(ast.parse(source))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            pass
    return " ".join(text.replace("``", "`").split())


def kind_of(record: ir.Assertion | ir.Effect) -> ClauseKind:
    if isinstance(record, ir.Effect):
        return "raises" if record.exception else "failure" if record.kind == "failure" else "effect"
    is_post = record.kind == "postcondition" or (
        record.kind not in CHECKED and RESULT in (record.reads_as or record.predicate)
    )
    if record.unchecked:
        return "ensures" if is_post else "requires"
    return "postcondition" if is_post else "invariant" if record.kind == "invariant" else "precondition"


def clause_of(record: ir.Assertion | ir.Effect) -> tuple[Topic, str] | None:
    """The topic and text of an IR record, or None if the record only holds holes."""
    kind = kind_of(record)
    if isinstance(record, ir.Effect) and record.exception:
        text = UNDOCUMENTED if record.condition is None else record.condition
        return Topic(kind, record.exception.rpartition(".")[2]), text
    text = record.description if isinstance(record, ir.Effect) else record.reads_as or record.predicate
    return (topic_of(kind, "", text), text) if text.strip() else None


def clauses_of(spec: ir.Spec) -> dict[Topic, str]:
    intent, signature = spec.intent, spec.signature
    single: list[tuple[Topic, str | None]] = [
        (Topic("parameters"), signature.shape()),
        *(
            (Topic("type", parameter.name), ir.known_type(parameter.type_hint))
            for parameter in signature.parameters
        ),
        (Topic("returns"), ir.known_type(signature.returns)),
        (Topic("summary"), intent.summary),
        (Topic("rationale"), intent.rationale),
        *(
            (Topic("description", parameter.name), parameter.description)
            for parameter in signature.parameters
        ),
    ]
    records: list[ir.Assertion | ir.Effect] = [*spec.assertions, *spec.effects]
    found = {topic: text for topic, text in single if text and text.strip()}
    for topic, text in filter(None, map(clause_of, records)):
        found.setdefault(topic, text)
    return found | ({Topic("example"): intent.example} if intent.example else {})


def differences(old: Clauses, new: Clauses) -> list[Difference]:
    """What turns `old` into `new`. A parameter that comes or goes takes its type and description along."""
    found = [
        Difference(kind, "" if kind in LISTED else name, old.get(topic), new.get(topic))
        for topic in {**old, **new}
        for kind, name in [topic]
        if topic not in old or topic not in new or canonical(kind, old[topic]) != canonical(kind, new[topic])
    ]
    lists = [side.get(Topic("parameters"), "") for side in (old, new)]
    shared = parameter_names(lists[0]) & parameter_names(lists[1])
    found = [
        difference
        for difference in found
        if difference.kind not in ("type", "description") or difference.name in shared
    ]
    return list(_paired(found))


def parameter_names(shape: str) -> set[str]:
    """The names in the text of a `parameters` clause."""
    flat = re.sub(r"""\"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", "", shape.partition("(")[2][:-1])
    while (inner := re.sub(r"[(\[{][^(\[{}\])]*[)\]}]", "", flat)) != flat:
        flat = inner
    return set(re.findall(r"(?:^|,)\s*\**(\w+)", flat))


def _paired(found: list[Difference]) -> Iterator[Difference]:
    """Merge a removed and an added condition into one change, if only they mention the same names."""
    groups: dict[object, list[Difference]] = {}
    for difference in found:
        names = frozenset(
            re.findall(r"(?<![\w.])[^\W\d]\w*(?![\w(])", difference.before or difference.after or "")
        )
        about = names - {"and", "or", "not", "is", "in", "None"}
        groups.setdefault((difference.kind, about) if difference.kind in CHECKED else difference, []).append(
            difference
        )
    for group in groups.values():
        if len(group) == 2 and group[0].after is None and group[1].before is None:
            yield Difference(group[0].kind, "", group[0].before, group[1].after)
        else:
            yield from group
