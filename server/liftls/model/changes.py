"""What a fill does to the code, as data. `liftls.rewrite` turns each into text edits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from liftls.model import code
from liftls.model.facts import DocstringStyle

Placeholder = Literal["qmark", "format", "named", "pyformat", "numeric", "dollar"]


class Edit(NamedTuple):
    """Replace `start:end` of a text."""

    start: int
    end: int
    text: str


class Need(NamedTuple):
    """`from module import name`, which the new code relies on."""

    module: str
    name: str


@dataclass(frozen=True, slots=True)
class Annotate:
    """Annotate a parameter, or with None the return. `own_names` are classes of the same file."""

    parameter: str | None
    annotation: str
    needs: tuple[Need, ...] = ()
    own_names: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Document:
    """Add `(name, description)` entries to a docstring section, creating what is missing."""

    kind: Literal["parameters", "raises"]
    entries: tuple[tuple[str, str], ...]
    style: DocstringStyle


@dataclass(frozen=True, slots=True)
class AddGuard:
    """Raise `ValueError(message)` if `violation` holds, ahead of the statement `before`."""

    violation: str
    message: str
    before: code.Stmt


@dataclass(frozen=True, slots=True)
class WrapInWith:
    """Run `statements` inside a `with` on `acquisition`.

    If `binds`, the first statement is `name = acquisition` and becomes the header; otherwise the
    acquisition moves out of it and `name` takes its place. `closer` is a helper to wrap it in.
    """

    acquisition: code.Expr
    name: str
    binds: bool
    statements: code.Block
    redundant_close: code.Stmt | None
    closer: Need | None


@dataclass(frozen=True, slots=True, eq=False)
class Char:
    """One character of a query, and the source text that spells it."""

    char: str
    start: int
    end: int
    token: code.StrToken


@dataclass(frozen=True, slots=True, eq=False)
class Slot:
    """A value spliced into a query: by a field of `token`, or without one as an operand of `+`."""

    value: code.Expr
    start: int
    end: int
    token: code.StrToken | None
    is_plain: bool = True


Atom = Char | Slot


@dataclass(frozen=True, slots=True, eq=False)
class Operand:
    """One term of a `+` chain. `template` is set if the term is `"..." % x` or `"...".format(x)`."""

    node: code.Expr
    previous: Operand | None
    atoms: tuple[Atom, ...]
    template: code.Str | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Bound:
    """A stretch of the query that becomes one placeholder, and the pieces of its value."""

    atoms: tuple[Atom, ...]
    pieces: tuple[str | code.Expr, ...]
    name: str
    # How many of the query's existing placeholders come before this one.
    position: int


@dataclass(frozen=True, slots=True)
class ParameterizeQuery:
    """Replace spliced values with placeholders, and pass the values to `call`."""

    call: code.Call
    query: code.Arg
    operands: tuple[Operand, ...]
    bound: tuple[Bound, ...]
    existing: code.Display | code.Dict | None
    style: Placeholder
    # The keyword for the values, where the call does not take them right after the query.
    keyword: str | None

    def placeholder(self, bound: Bound) -> str:
        number = self.bound.index(bound) + 1
        by_name = {"named": f":{bound.name}", "pyformat": f"%({bound.name})s"}
        return {"qmark": "?", "format": "%s", "numeric": f":{number}", "dollar": f"${number}", **by_name}[
            self.style
        ]


@dataclass(frozen=True, slots=True)
class Ignore:
    """Add an ignore comment for `code` to the statement around `start:end`."""

    code: str
    start: int
    end: int


Change = Annotate | Document | AddGuard | WrapInWith | ParameterizeQuery | Ignore
