"""What the docstrings that apply to a function say, inherited ones included."""

from __future__ import annotations

import re
from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import CLASS_BODY, definition, definitions
from liftls.semantic.roles import role
from liftls.syntax.facts import Docstring, Key

_ABOUT_FAILURE = re.compile(r"\b(?:rais|throw|fail|error|exception)", re.IGNORECASE)
_REASON = re.compile(
    r"\b(?:because|so that|in order to|to avoid|to prevent|needed (?:by|for)|used (?:by|to|for))\b"
)


class Said(NamedTuple):
    """A docstring's content, without positions."""

    summary: str = ""
    has_rationale: bool = False
    has_example: bool = False
    states_failure: bool = False
    # Every capitalised word, and whatever a Raises section lists: any may name an exception.
    exceptions: frozenset[str] = frozenset()
    parameters: tuple[tuple[str, str], ...] = ()

    def plus(self, other: Said) -> Said:
        return Said(
            self.summary or other.summary,
            self.has_rationale or other.has_rationale,
            self.has_example or other.has_example,
            self.states_failure or other.states_failure,
            self.exceptions | other.exceptions,
            other.parameters + self.parameters,
        )


def gives_reason(summary: str) -> bool:
    return bool(_REASON.search(summary))


def speaks_of_failure(text: str) -> bool:
    return bool(_ABOUT_FAILURE.search(text))


def rationale_of(docstring: Docstring | None, comment: str) -> str:
    """What follows the summary; or a leading comment, unless that has to serve as the summary."""
    notes = " ".join(entry.description for entry in docstring.entries("notes")) if docstring else ""
    if docstring is None or not docstring.summary:
        return notes or comment.partition(". ")[2]
    return docstring.details or notes or comment


def summary_of(docstring: Docstring | None, comment: str) -> str:
    first, stop, _ = comment.partition(". ")
    return (docstring.summary if docstring else "") or first + stop.strip()


@Query
def _said_in(db: Database, key: Key) -> Said:
    here = definitions(db, key)
    if here is None:
        return Said()
    docstring, comment = here.scope.docstring, here.scope.leading_comment
    summary = summary_of(docstring, comment)
    has_rationale = bool(rationale_of(docstring, comment) or gives_reason(summary))
    if docstring is None:
        return Said(summary, has_rationale)
    text = docstring.node.value or ""
    listed = [name.rpartition(".")[2] for entry in docstring.entries("raises") for name in entry.names]
    return Said(
        summary,
        has_rationale,
        docstring.has_example,
        bool(listed or speaks_of_failure(text)),
        frozenset([*listed, *re.findall(r"\b(?!Exception\b)[A-Z]\w+", text)]),
        tuple((name, entry.description) for entry in docstring.entries("parameters") for name in entry.names),
    )


@Query
def said(db: Database, key: Key) -> Said:
    """A function's own documentation with that of its overloads, its bases and, for `__init__`, its class."""
    kind = role(db, key)
    sources = [*kind.overloads, *kind.overrides]
    owner, _, name = key.name.rpartition(".")
    if name in ("__init__", "__new__") and definition(db, key).owner:
        sources += [Key(key.path, owner), Key(key.path, f"{owner}.{CLASS_BODY}")]
    result = _said_in(db, key)
    for source in sources:
        result = result.plus(_said_in(db, source))
    return result


def needs_documentation(ctx: FunctionContext) -> bool:
    """False for tests, and for overrides that may inherit a docstring which we cannot see."""
    kind = role(ctx.db, ctx.key)
    inherits = kind.may_override_elsewhere and ctx.scope.docstring is None
    return not (kind.is_test or inherits or ctx.key.variant.startswith(("setter", "deleter")))
