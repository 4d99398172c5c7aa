"""Which variables the text of a template's expression is made from."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from liftls.analyses.taint.domain.facts import JSON
from liftls.models.library import words

_TOKEN = re.compile(r"""\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\w+|[=!<>]=|\S)""")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_TESTS = ("==", "!=", "<", ">", "<=", ">=", "in", "is", "not")
_MOST_TOKENS = 400
_DEEPEST = 20
_MOST_TERMS = 16
# In a path: any element.
EACH = "*"
ESCAPED = frozenset(["entity <", 'entity "', "entity '"])


class Term(NamedTuple):
    """A part of a variable that the template is given. With `is_safe`, autoescaping leaves it alone."""

    variable: str
    path: tuple[str | int, ...] = ()
    facts: frozenset[str] = frozenset()
    is_safe: bool = False

    def at(self, key: str | int) -> Term:
        return self._replace(path=(*self.path, key))


Terms = tuple[Term, ...]
# The names that the template has bound. Under `EACH`, if it is there, stand all others.
Names = Mapping[str, Terms]
Arguments = list[tuple[str | None, Terms]]


class Expression:
    """Reads the text from left to right. `calls` gathers the calls of names, which may be macros."""

    def __init__(self, text: str, names: Names) -> None:
        self._tokens, self._names, self._depth = deque(_TOKEN.findall(text)[:_MOST_TOKENS]), names, 0
        self.calls: list[tuple[str, Arguments]] = []

    def _next(self) -> str:
        return self._tokens[0] if self._tokens else ""

    def _take(self) -> str:
        return self._tokens.popleft() if self._tokens else ""

    def arguments(self, closer: str = "") -> Arguments:
        """A list of values, each perhaps with a keyword, apart by commas or, as in Django, by spaces."""
        found: Arguments = []
        self._depth += 1
        while self._next() not in (closer, "") and self._depth < _DEEPEST:
            keyword = self._take() if len(self._tokens) > 1 and self._tokens[1] == "=" else None
            if keyword:
                self._take()
            found.append((keyword, self.value()))
            if self._next() in (",", ":"):
                self._take()
        self._depth -= 1
        self._take()
        return found

    def value(self) -> Terms:
        found = self._filtered()
        while (operator := self._next()) in (*_TESTS, "~", "+", "%", "or", "and", "if", "else"):
            self._take()
            other = self._filtered()
            if operator == "if":
                while self._next() in (*_TESTS, "and", "or"):
                    self._take()
                    self._filtered()
            else:
                found = () if operator in _TESTS else other if operator == "and" else found + other
        return found[:_MOST_TERMS]

    def _filtered(self) -> Terms:
        found = self._primary()
        while self._next() == "|":
            self._take()
            name, given = self._take(), Terms()
            if self._next() in ("(", ":"):
                given = _all(self.arguments(")")) if self._take() == "(" else self._primary()
            found = filtered(name, found + given if name in words("joining-filters") else found)
        return found

    def _primary(self) -> Terms:
        while (name := self._take()) == "not":
            pass
        if name in _CLOSERS:
            found = _all(self.arguments(_CLOSERS[name]))
        else:
            found = self._names.get(name, self._names.get(EACH, (Term(name),))) if name.isidentifier() else ()
        while (token := self._next()) in (".", "[", "("):
            self._take()
            if token == "(":
                found = self._called(name, found)
            elif token == "[":
                key = self._next().strip("\"'") if self._next()[:1] in "\"'0123456789" else EACH
                self.arguments("]")
                found = _at(found, key)
            else:
                name += f".{(key := self._take())}"
                found = found if self._next() == "(" else _at(found, key)
        return found

    def _called(self, name: str, receiver: Terms) -> Terms:
        key = self._next().strip("\"'") if self._next()[:1] in ("'", '"') else EACH
        given, method = self.arguments(")"), name.rpartition(".")[2]
        self.calls.append((name, given))
        if method in ("get", "getlist"):
            return _at(receiver, key)
        if method in ("format", "_", "gettext", "Markup", "str"):
            return filtered(
                "safe" if method == "Markup" else "string",
                _all(given) + (receiver if method == "format" else ()),
            )
        # Any other function may make its result harmless.
        return receiver if "." in name and method in (*words("text-methods"), "items", "values") else ()


def _all(given: Arguments) -> Terms:
    return tuple(term for _, terms in given for term in terms)


def _at(terms: Terms, key: str) -> Terms:
    return (
        terms
        if key in ("items", "values", "all")
        else tuple(term.at(int(key) if key.isdecimal() and len(key) < 4 else key) for term in terms)
    )


def filtered(name: str, terms: Terms) -> Terms:
    """A filter that we do not know is taken to make its result harmless."""
    if name in ("safe", "safeseq"):
        return tuple(term._replace(is_safe=True) for term in terms)
    if name in ("e", "escape"):
        return tuple(
            term if term.is_safe else term._replace(facts=term.facts | ESCAPED, is_safe=True)
            for term in terms
        )
    if name in ("forceescape", "force_escape"):
        return tuple(term._replace(facts=term.facts | ESCAPED, is_safe=True) for term in terms)
    if name == "tojson":
        return tuple(term._replace(facts=term.facts | {JSON, "no <", "no '"}, is_safe=True) for term in terms)
    if name == "striptags":
        return tuple(term._replace(facts=term.facts | {"no <"}) for term in terms)
    return terms if name in words("plain-filters") or name in words("joining-filters") else ()
