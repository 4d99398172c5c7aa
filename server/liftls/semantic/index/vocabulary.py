"""Which of a file's definitions have each word. Only those whose text may have it are lifted to find out."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from sys import intern

from liftls.semantic.index.identifiers import (
    REVEALING,
    identifiers_in,
    introspection_names,
    introspection_words,
    words_in,
)
from liftls.semantic.index.outline import Outline
from liftls.semantic.index.value_uses import value_uses
from liftls.semantic.inputs import Member, Symbol, Word, words_of_signature
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Scope, ScopeKind
from liftls.syntax.scanner import logical_lines, without_prose

_WORD_CHARACTER = re.compile(r"\w")
# What follows a name that is called or has an attribute taken, and so is no value there.
_NO_VALUE = re.compile(rf"\(|\.(?!{'|'.join(REVEALING)})\w")
# What precedes a mention that another module's or class's name can be.
_BEFORE = {"reaches": re.compile(r"""[.:"']\s*$"""), "imports": re.compile(r"""(?:(?<!\bself)\.|[:"'])$""")}
# A function with one of these may have something to lend.
_SIGNS = {
    "description": re.compile(
        r"__init__|(?i::(?:param|arg|key|kwarg)|(?:args|arguments|param\w+)[\s*]*[-=:])"
    ),
    "precondition": re.compile(r"assert|raise|pre|require"),
    "postcondition": re.compile(r"post|ensure"),
}


class Vocabulary:
    """A unit is known here by the key of its outermost definition."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        # For each word of the text, and each part of a name in a signature, the units that have it.
        # Most words are in one unit, which is then not put in a list.
        self._units_with: dict[str, Key | list[Key]] = {}
        # For each use, the words of the definitions that have been lifted.
        self._words: defaultdict[str, dict[Key, tuple[str, ...]]] = defaultdict(dict)
        self._introspection: dict[Key, frozenset[str]] = {}
        self._asked: set[Word] = set()
        for unit in self._units_among(outline.sources):
            self._enter(unit)

    def definitions_with(self, word: Word) -> tuple[Key, ...]:
        self._asked.add(word)
        units, within = self._having(word.text), self._outline.keys_within
        return tuple(sorted([key for unit in units for key in within(unit) if self._has(key, word)]))

    def introspecting(self) -> dict[Key, frozenset[str]]:
        units = {unit for name in introspection_names() for unit in self._having(name)}
        for unit in units - self._introspection.keys():
            self._introspection[unit] = introspection_words() & identifiers_in(self._outline.units[unit].text)
        found = [(unit, words) for unit, words in sorted(self._introspection.items()) if words]
        return {key: words for unit, words in found for key in self._outline.keys_within(unit)}

    def update(self, outline: Outline, differing: Collection[Key]) -> list[Word]:
        """Move on to another version, and give the words asked for so far whose answers may have changed."""
        texts: set[str] = set()
        # A unit changes with any definition in it, in either version.
        changed = {
            version.outermost(key)
            for version in (self._outline, outline)
            for key in differing
            if key in version.sources
        }
        for unit in self._units_among(changed):
            texts |= (spelled := self._spelled_in(unit))
            for text in spelled:
                if isinstance(units := self._units_with.pop(text), list) and len(units) > 1:
                    units.remove(unit)
                    self._units_with[text] = units
            self._introspection.pop(unit, None)
            for key in self._outline.keys_within(unit):
                for words in self._words.values():
                    words.pop(key, None)
        self._outline = outline
        for unit in self._units_among(changed):
            texts |= self._enter(unit)
        return [word for word in self._asked if word.text in texts]

    def _having(self, text: str) -> Sequence[Key]:
        units = self._units_with.get(text, [])
        return units if isinstance(units, list) else [units]

    def _units_among(self, keys: Collection[Key]) -> list[Key]:
        return [key for key in keys if (source := self._outline.sources.get(key)) and source.unit]

    def _enter(self, unit: Key) -> set[str]:
        table = self._units_with
        for text in (spelled := self._spelled_in(unit)):
            if (units := table.get(text)) is None:
                table[intern(text)] = unit
            elif isinstance(units, list):
                units.append(unit)
            else:
                table[text] = [units, unit]
        return spelled

    def _spelled_in(self, unit: Key) -> set[str]:
        text = self._outline.units[unit].text
        found = words_in(text) | {"|"}
        for key in self._outline.keys_within(unit):
            found.update(self._signature(key))
        return found

    def _signature(self, key: Key) -> list[str]:
        heading = self._outline.headings[key]
        is_function = heading.kind is ScopeKind.FUNCTION
        return words_of_signature(key, [param.name for param in heading.parameters]) if is_function else []

    def _has(self, key: Key, word: Word) -> bool:
        outline, (use, name) = self._outline, word
        # Most questions are about a definition whose words are known.
        known = self._words["mentions" if use in _BEFORE else use].get(key)
        if known is not None and (name not in known or use not in _BEFORE):
            return name in known
        heading, text = outline.headings[key], outline.units[key].text
        if use == "takes":
            return name != "self" and any(param.name == name for param in heading.parameters)
        if use == "defines":
            members = outline.members.get(Symbol(key.path, heading.owner, name), ()) if heading.owner else ()
            is_assigned = Member("assignment", key) in members or Member("attribute", key) in members
            return is_assigned or key.name.rpartition(".")[2] == name
        if use in _SIGNS and not (name in self._signature(key) and _SIGNS[use].search(text)):
            return False
        if use in _BEFORE:
            starts = _occurrences(text, name)
            is_spelled = any(_BEFORE[use].search(text, max(start - 6, 0), start) for start in starts)
            if not (is_spelled or not text.isascii() or (use == "imports" and "import" in text)):
                return False
            use, word = "mentions", Word("mentions", name)
        if known is None:
            unit = outline.sources[outline.outermost(key)].unit
            may_have = use in _SIGNS or (unit and unit.is_done) or _may_use(text, word)
            if not (may_have and (here := outline.definitions.get(key))):
                return False
            words = self._signature(key) if _lends(key, here.scope, use) else _words(here.scope, use)
            known = self._words[use][key] = tuple(words)
        return name in known


def _may_use(text: str, word: Word) -> bool:
    """False if the text alone shows that no definition in a unit has the word."""
    if word.use == "annotates":
        lines = (text[line.code : line.end] for line in logical_lines(text))
        headers = (line for line in lines if line.startswith(("def", "async")))
        return any(word.text in header and ("->" in header or header.count(":") > 1) for header in headers)
    code = unicodedata.normalize("NFKC", without_prose(text))
    ends = (start + len(word.text) for start in _occurrences(code, word.text))
    return any(word.use != "mentions" or not _NO_VALUE.match(code, end) for end in ends)


def _occurrences(text: str, name: str) -> Iterator[int]:
    start = -1
    while (start := text.find(name, start + 1)) >= 0:
        is_part = _WORD_CHARACTER.match(text, start + len(name)) or (
            start and _WORD_CHARACTER.match(text, start - 1)
        )
        if not (
            is_part
            or f" {text[max(start - 7, 0) : start]}".endswith((" def ", "\ndef ", " class ", "\nclass "))
        ):
            yield start


def _lends(key: Key, scope: Scope, loan: str) -> bool:
    if loan == "description":
        # The docstring of its class may speak for `__init__`.
        return key.name.endswith(".__init__") or bool(
            scope.docstring and scope.docstring.section("parameters")
        )
    return any(clause.test and clause.role == loan for clause in scope.clauses)


def _words(scope: Scope, use: str) -> Collection[str]:
    if use == "mentions":
        return set(value_uses(scope))
    if use == "annotates":
        written = (getattr(scope.node, "returns", None), *(param.annotation for param in scope.params))
        return re.findall(
            r"\w+|\|", " ".join([scope.source[node.start : node.end] for node in written if node])
        )
    if use != "reads":
        return ()
    read = {node.name for node in scope.nodes if type(node) is nodes.Attribute}
    read.update(name for name in scope.uses if not _is_variable(scope, name))
    if isinstance(scope.node, nodes.ClassDef):
        bases = (base.value for base in scope.node.bases)
        read.update(_last_name(base.value if isinstance(base, nodes.Subscript) else base) for base in bases)
    return read


def _last_name(node: nodes.Expr) -> str:
    return (nodes.dotted(node) or "").rpartition(".")[2]


def _is_variable(scope: Scope, name: str) -> bool:
    bindings = scope.bindings.get(name)
    return bindings is not None and not isinstance(
        bindings[0].node, nodes.Alias | nodes.FunctionDef | nodes.ClassDef
    )
