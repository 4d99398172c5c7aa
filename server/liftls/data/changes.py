"""What a fill does to the code, as data. `liftls.fixes` turns each into text edits."""

from __future__ import annotations

from typing import Literal, NamedTuple

from liftls.models.schema import Placeholder
from liftls.plain import by_identity, by_value
from liftls.syntax import nodes
from liftls.syntax.facts import Clause, DocstringStyle


class Edit(NamedTuple):
    """Replace `start:end` of a text."""

    start: int
    end: int
    text: str


class Need(NamedTuple):
    """`from module import name`, or with no name `import module`, which the new code relies on."""

    module: str
    name: str = ""
    # Whether it goes under `if TYPE_CHECKING:`.
    is_deferred: bool = False


@by_value
class Annotate:
    """Set the annotation of a parameter, or with None of the return. An empty one removes it.

    It is also quoted unless the file has bound all of `own_names` by the time it is evaluated.
    """

    parameter: str | None
    annotation: str
    needs: tuple[Need, ...] = ()
    own_names: tuple[str, ...] = ()
    is_quoted: bool = False


class Result(NamedTuple):
    """What a Returns or Yields section says."""

    is_yielded: bool
    text: str
    type: str | None


@by_value
class Document:
    """Add `(name, description)` entries to a docstring section, creating what is missing.

    An entry that is there gets the new description. New ones carry types if those beside them do, or
    in a new section if `is_typed`: the annotation, or else what `types` has. A `result` is written
    only along with a new section.
    """

    kind: Literal["parameters", "raises"]
    entries: tuple[tuple[str, str], ...]
    style: DocstringStyle
    is_typed: bool = False
    types: tuple[tuple[str, str], ...] = ()
    result: Result | None = None


@by_value
class Describe:
    """Set a part of a docstring, creating what is missing."""

    part: Literal["summary", "rationale", "example"]
    text: str
    style: DocstringStyle


@by_value
class AddLine:
    """Add `label: text` to a docstring. Prose is wrapped; a condition stays on one line."""

    label: str
    text: str
    is_prose: bool
    needs: tuple[Need, ...] = ()


@by_value
class Erase:
    """Take `start:end` out of a docstring, and the docstring too if nothing else is in it."""

    start: int
    end: int


@by_value
class AddCheck:
    """Check the arguments ahead of the statement `before`, or with None at the end of the body.

    A guard raises `ValueError(message)` if `test` holds; an `assert` fails unless it does.
    """

    form: Literal["guard", "assert"]
    test: str
    message: str | None
    before: nodes.Stmt | None
    needs: tuple[Need, ...] = ()


@by_value
class AddDecorator:
    """Put a decorator above a `def` and its contracts, or above a class and all its decorators."""

    expression: str
    needs: tuple[Need, ...]


@by_value
class DropClause:
    """Remove a guard, an `assert` or a contract decorator."""

    clause: Clause


@by_value
class Replace:
    """Put other code in the place of an expression."""

    start: int
    end: int
    text: str
    needs: tuple[Need, ...] = ()


@by_value
class InClassDocstring:
    """Make a change in a class's docstring. Its offsets are relative to the unit that has the docstring."""

    change: AddLine | Erase | Replace

    @property
    def needs(self) -> tuple[Need, ...]:
        return () if isinstance(self.change, Erase) else self.change.needs


@by_value
class Insert:
    """Put lines ahead of a statement, or after it. A leading tab stands for a level of indentation."""

    statement: nodes.Stmt
    lines: tuple[str, ...]
    is_after: bool = False


@by_value
class WrapInIf:
    """Run a statement only if `test` holds."""

    statement: nodes.Stmt
    test: str


@by_value
class Implement:
    """Put statements in the place of a placeholder."""

    body: str


@by_value
class WrapInWith:
    """Run `statements` inside a `with` on `acquisition`.

    If `binds`, the first statement acquires it and becomes the header; otherwise the acquisition
    moves out of it and `name` takes its place. `closer` is a helper to wrap it in. The `dropped`
    statements are releases that the block makes needless.
    """

    acquisition: nodes.Expr
    name: str | None
    binds: bool
    statements: nodes.Block
    dropped: nodes.Block = ()
    closer: Need | None = None
    is_async: bool = False

    @property
    def needs(self) -> tuple[Need, ...]:
        return (self.closer,) if self.closer else ()


@by_value
class WrapInTry:
    """Run `statements` inside a `try`, whose `finally`, or other `clause`, has the lines `cleanup`.

    They follow `opening`, or with None are a whole block.
    """

    opening: nodes.Stmt | None
    statements: nodes.Block
    cleanup: tuple[str, ...]
    dropped: nodes.Block = ()
    needs: tuple[Need, ...] = ()
    clause: str = "finally"


@by_identity
class Char:
    """One character of a query, and the source text that spells it."""

    char: str
    start: int
    end: int
    token: nodes.StrToken


@by_identity
class Slot:
    """A value spliced into a query: by a field of `token`, or without one as an operand of `+`."""

    value: nodes.Expr
    start: int
    end: int
    token: nodes.StrToken | None
    is_plain: bool = True


Atom = Char | Slot


@by_identity
class Operand:
    """One term of a `+` chain. `template` is set if the term is `"..." % x` or `"...".format(x)`."""

    node: nodes.Expr
    previous: Operand | None
    atoms: tuple[Atom, ...]
    template: nodes.Str | None = None


@by_identity
class Bound:
    """A stretch of the query that becomes one placeholder, and the pieces of its value."""

    atoms: tuple[Atom, ...]
    pieces: tuple[str | nodes.Expr, ...]
    name: str
    # How many of the query's existing placeholders come before this one.
    position: int
    # The code around each mention of the value, as in `("int(", ")")`.
    form: tuple[str, ...]


@by_value
class ParameterizeQuery:
    """Replace spliced values with placeholders, and pass the values to `call`."""

    call: nodes.Call
    query: nodes.Arg
    operands: tuple[Operand, ...]
    bound: tuple[Bound, ...]
    existing: nodes.Display | nodes.Dict | None
    style: Placeholder
    # The keyword for the values, where the call does not take them right after the query.
    keyword: str | None
    # The name of a new list that gathers the values as the text grows, where its parts vary.
    collector: str | None
    # Whether the driver starts to read `%` as its own, now that the query has parameters.
    doubles_percent: bool

    def placeholder(self, bound: Bound) -> str:
        number = self.bound.index(bound) + 1
        by_name = {"named": f":{bound.name}", "pyformat": f"%({bound.name})s"}
        return {"qmark": "?", "format": "%s", "numeric": f":{number}", "dollar": f"${number}", **by_name}[
            self.style
        ]


@by_value
class Remove:
    """Take out a whole definition or assignment of a module or a class."""

    statement: nodes.Stmt


@by_value
class Ignore:
    """Add an ignore comment for `code` to the statement around `start:end`."""

    code: str
    start: int
    end: int


Change = (
    Annotate | Document | Describe | AddLine | Erase | AddCheck | AddDecorator | DropClause
    | Replace | InClassDocstring | Insert | WrapInIf | Implement | WrapInWith | WrapInTry
    | ParameterizeQuery | Remove | Ignore
)  # fmt: skip
