"""Put off lifting a function of another file until its body is read, which for most is never.

CPython's parser, which takes a tenth of the time, says whether it is valid and which names it gives.
"""

from __future__ import annotations

import ast
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import Any, NamedTuple

from liftls.source.lines import NEWLINE
from liftls.syntax.facts import Lifted, Scope, ScopeKind
from liftls.syntax.parser import host_tree
from liftls.syntax.units import Unit, UnitKind

_FIELDS = [one.name for one in fields(Scope)]
# They give names to the file, or may.
_TELLING = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Global | ast.Nonlocal
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
# As in `[0 for self.last in items]`, the one way for an expression to assign an attribute.
_ATTRIBUTE_IN_LOOP = re.compile(r"\bfor\b(?:#.*|(?!\bin\b)[^.])*+\.")


class Heading(NamedTuple):
    """What an outline needs of a function."""

    name: str
    # The last name of each decorator that is not called.
    decorators: tuple[str, ...]
    parameters: tuple[str, ...]
    # Those that it assigns on its first parameter.
    attributes: tuple[str, ...]
    # Its first lines, which hold at least its header.
    text: str


class _Late(Scope):
    __slots__ = ("heading", "lift")
    heading: Heading
    lift: Callable[[], Scope]


class _Postponed(_Late):
    """Only `kind` and `source` are there. Reading any other fact lifts it, and makes it a plain scope."""

    __slots__ = ()

    def __init__(self, source: str, heading: Heading, lift: Callable[[], Scope]) -> None:
        self._take(kind=ScopeKind.FUNCTION, source=source, heading=heading, lift=lift)

    def __getattr__(self, name: str) -> Any:
        if name not in _FIELDS:
            raise AttributeError(name)
        scope = self.lift()
        self._take(**{one: getattr(scope, one) for one in _FIELDS}, heading=None, lift=None, __class__=_Late)
        return getattr(scope, name)

    def _take(self, **values: object) -> None:
        for name, value in values.items():
            setattr(self, name, value)


def heading_of(scope: Scope) -> Heading | None:
    """None unless the scope is still to be lifted."""
    return scope.heading if type(scope) is _Postponed else None


def postponed(unit: Unit, lift: Callable[[], Scope]) -> Lifted | None:
    """None if the unit has to be lifted at once."""
    text = unit.text
    # A postponed function is searched by its text, so that must spell each name as Python reads it.
    if unit.kind is not UnitKind.FUNCTION or not unicodedata.is_normalized("NFKC", text):
        return None
    tree = host_tree(text)
    body = tree.body[0].body if tree and isinstance(tree.body[0], ast.ClassDef) else tree.body if tree else ()
    if len(body) != 1 or not isinstance(function := body[0], ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    statements = list(_within(function))
    if any(isinstance(one, _TELLING) for one in statements):
        return None
    given = function.args
    listed = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    parameters = tuple([one.arg for one in listed if one])
    holders = ast.walk(function) if _ATTRIBUTE_IN_LOOP.search(text) else statements
    attributes = [
        one.attr
        for holder in holders
        for one in _targets(holder)
        if isinstance(one.value, ast.Name) and one.value.id in parameters[:1]
    ]
    heading = Heading(
        function.name,
        tuple(getattr(one, "attr", None) or getattr(one, "id", "") for one in function.decorator_list),
        parameters,
        tuple(dict.fromkeys(attributes)),
        " ".join(NEWLINE.split(text, function.body[0].lineno)[: function.body[0].lineno]),
    )
    return Lifted(_Postponed(text, heading, lift))


def _within(node: ast.AST) -> Iterator[ast.AST]:
    """Its statements and clauses, at any depth."""
    pending = [node]
    while pending:
        fields = vars(pending.pop())
        if "body" in fields or "cases" in fields:
            inner = [one for name in _BLOCKS for one in fields.get(name, ())]
            pending += inner
            yield from inner


def _targets(node: ast.AST) -> Iterator[ast.Attribute]:
    """The attributes that a statement or clause assigns or deletes."""
    own = vars(node)
    pending = [
        *own.get("targets", ()),
        own.get("target"),
        *[one.optional_vars for one in own.get("items", ())],
    ]
    while pending:
        match pending.pop():
            case ast.Attribute() as found:
                yield found
            case ast.Starred(value=inner):
                pending.append(inner)
            case ast.Tuple(elts=inner) | ast.List(elts=inner):
                pending += inner
