"""Which of a file's definitions have each word."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import get_args

from liftls.semantic.index.value_uses import value_uses
from liftls.semantic.inputs import Definition, Loan, Word, signature_words
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Scope, ScopeKind
from liftls.syntax.lowering.lazy import heading_of


class Vocabulary:
    """A definition is entered only when a word that it may have is asked for, since that lifts it."""

    def __init__(self, definitions: Mapping[Key, Definition]) -> None:
        self._definitions_with: dict[Word, tuple[Key, ...]] = {}
        self._entered: dict[Key, Definition] = {}
        self._waiting = dict(definitions)

    def definitions_with(self, word: Word) -> tuple[Key, ...]:
        # A loan is also filed under the parts of names.
        text, is_part = word.text, word.use in get_args(Loan)
        for here in [
            waiting for waiting in self._waiting.values() if is_part or _may_spell(waiting.scope, text)
        ]:
            if self._waiting.get(here.key) is here and _may_have(here.scope, word):
                with suppress(LookupError):  # Lifting it has shown that it must be skipped.
                    self.enter(here.key, here)
        return self._definitions_with.get(word, ())

    def enter(self, key: Key, here: Definition | None) -> set[Word]:
        """Put a definition in the place of another, and give the words whose sayers change."""
        toggled = _words(self._entered.get(key)) ^ _words(here)
        self._waiting.pop(key, None)
        self._entered.pop(key, None)
        if here:
            self._entered[key] = here
        for word in toggled:
            before = self._definitions_with.pop(word, None)
            if after := tuple(sorted({key}.symmetric_difference(before))) if before else (key,):
                self._definitions_with[word] = after
        return toggled


def _may_spell(scope: Scope, name: str) -> bool:
    """Beyond ASCII, a name has other spellings than the one in which it is lifted."""
    return name in scope.source or not unicodedata.is_normalized("NFKC", scope.source)


def _may_have(scope: Scope, word: Word) -> bool:
    if not (heading := heading_of(scope)):
        return word.text.casefold() in scope.source.casefold() or _may_spell(scope, word.text)
    match word.use:
        case "reads" | "mentions":
            return not word.text or _stands_in(scope.source, word.text)
        case "takes":
            return word.text in heading.parameters
        case "defines":
            return word.text == heading.name or word.text in heading.attributes
    return word.text.casefold() in heading.text.casefold()


def _stands_in(text: str, name: str) -> bool:
    """As a whole name. Compiling a pattern for each name would take longer."""
    sides = pairwise(text.split(name))
    return any(not (before[-1:].isidentifier() or after[:1].isidentifier()) for before, after in sides)


def _words(here: Definition | None) -> set[Word]:
    if here is None:
        return set()
    scope = here.scope
    read = {node.name for node in scope.nodes if type(node) is nodes.Attribute}
    read.update(name for name in scope.uses if not _is_variable(scope, name))
    if isinstance(scope.node, nodes.ClassDef):
        bases = (one.value for one in scope.node.bases)
        read.update(_last_name(one.value if isinstance(one, nodes.Subscript) else one) for one in bases)
    defined = [scope.node.name.id] if scope.node else []
    if here.owner and scope.kind is not ScopeKind.FUNCTION:
        defined += scope.bindings
    elif here.owner and scope.params:
        prefix = f"{scope.params[0].name}."
        defined += [name.removeprefix(prefix) for name in scope.bindings if name.startswith(prefix)]
    written = (getattr(scope.node, "returns", None), *(one.annotation for one in scope.params))
    signature = " ".join([scope.source[one.start : one.end] for one in written if one])
    return {
        *(Word("annotates", name) for name in re.findall(r"\w+|\|", signature)),
        *(Word("reads", name) for name in read),
        *(Word("mentions", name) for name in value_uses(scope)),
        *(Word("defines", name) for name in defined),
        *(Word("takes", one.name) for one in scope.params if one.name != "self"),
        *(Word(loan, word) for loan in _loans(here) for word in signature_words(here)),
    }


def _loans(here: Definition) -> set[Loan]:
    scope = here.scope
    if scope.kind is not ScopeKind.FUNCTION:
        return set()
    found: set[Loan] = {one.role for one in scope.clauses if one.test and one.role != "invariant"}
    # The docstring of its class may speak for `__init__`.
    if here.key.name.endswith(".__init__") or (scope.docstring and scope.docstring.section("parameters")):
        found.add("description")
    return found


def _last_name(node: nodes.Expr) -> str:
    return (nodes.dotted(node) or "").rpartition(".")[2]


def _is_variable(scope: Scope, name: str) -> bool:
    bindings = scope.bindings.get(name)
    return bindings is not None and not isinstance(
        bindings[0].node, nodes.Alias | nodes.FunctionDef | nodes.ClassDef
    )
