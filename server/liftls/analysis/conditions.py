"""Check a condition that someone wrote: an expression with no side effect, over names in scope."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from liftls.analysis import names, standard
from liftls.analysis.effects import effects
from liftls.analysis.inputs import Slot, members
from liftls.analysis.library import covering, words
from liftls.analysis.types.written import module_names
from liftls.analysis.view import View
from liftls.lift.contracts import parse_expression
from liftls.model import code
from liftls.model.changes import Need
from liftls.model.clauses import RESULT
from liftls.model.errors import Unfit, suggest
from liftls.model.facts import Key

_RESULT_NAMES = (RESULT, "result", "_")
_PROSE_HINT = "; to keep words as an unchecked requirement, end them with a full stop"


class Condition(NamedTuple):
    """`text` is on one line, and spells the result `__return__`."""

    text: str
    node: code.Expr
    needs: tuple[Need, ...]

    def renamed(self, new: Mapping[str, str]) -> str:
        return code.renamed(self.text, self.node, new)

    @property
    def names(self) -> set[str]:
        return {one.id for one in code.free_names(self.node)}


def is_prose(text: str) -> bool:
    """Whether text is meant as words, and is not an expression with a slip in it."""
    if parse_expression(text.strip()):
        return False
    runs = re.findall(r"(?<![\w.])(?:[^\W\d][\w'-]*(?:[ ,]+|\.?$))+", text.strip())
    plain = max((sum(not keyword.iskeyword(word) for word in run.split()) for run in runs), default=0)
    return plain >= 3 or bool(re.search(r"\w\s+\w+[.]$", text.strip()))


def condition(view: View, text: str, role: str) -> Condition:
    """Read a `precondition`, a `postcondition`, or an `invariant` within the body.

    Raises:
        Unfit: If it does not parse, names something out of scope, or may have a side effect.
    """
    text = text.strip()
    node = parse_expression(text)
    if node is None or "\n" in text or "\r" in text:
        raise Unfit(f"`{text}` does not parse as an expression on one line")
    if node.start > text.count("(", 0, node.start) or text[node.end :].strip(") "):
        raise Unfit(f"`{text}` has more in it than an expression")
    params = {one.name for one in view.scope.params}
    if role == "postcondition":
        aliases = {name: RESULT for name in _RESULT_NAMES if name not in params}
        text = code.renamed(text, node, aliases)
        node = parse_expression(text) or node
    checker = _Checker(view, params | ({RESULT} if role == "postcondition" else set()), role)
    checker.check(node, text)
    return Condition(text, node, tuple(sorted(checker.needs)))


def mentions_result(view: View, text: str) -> bool:
    node = parse_expression(text.strip())
    aliases = set(_RESULT_NAMES) - {one.name for one in view.scope.params}
    return node is not None and any(one.id in aliases for one in code.free_names(node))


class _Checker:
    def __init__(self, view: View, given: set[str], role: str) -> None:
        self._view, self._given, self._role = view, given, role
        self.needs: set[Need] = set()
        name = view.function.name.id
        self._own_names = {f"self.{name}", f"cls.{name}"} if view.definition.owner else {name} - given

    def check(self, node: code.Expr, text: str) -> None:
        free = code.free_names(node)
        parts = list(code.walk(node))
        for part in parts:
            if isinstance(part, code.Walrus | code.Await | code.Yield) or isinstance(node, code.Starred):
                raise Unfit(f"`{text[part.start : part.end]}` has a side effect")
        for name in free:
            self._name(name.id, _PROSE_HINT if re.fullmatch(r"[\w ]+ [\w ]+", text) else "")
        for part in parts:
            if isinstance(part, code.Attr) and isinstance(part.value, code.Name) and part.value in free:
                self._attribute(part)
            if isinstance(part, code.Call):
                keys = [arg.value for arg in part.args if arg.keyword == "key"]
                if code.dotted(part.func) in ("map", "filter"):
                    keys += [arg.value for arg in part.args[:1] if not code.is_none(arg.value)]
                if code.dotted(part.func) in self._own_names:
                    raise Unfit("it calls the function itself, which would never end")
                # A string's `replace` changes nothing, but a path's, which takes one argument, moves a file.
                if part.name == "replace" and [arg.keyword for arg in part.args] in ([None], ["target"]):
                    raise Unfit(f"`{text[part.start : part.end]}` may have a side effect")
                for called in (part.func, *(one for one in keys if not isinstance(one, code.Lambda))):
                    if not self._is_pure(called, free):
                        raise Unfit(f"`{text[called.start : called.end]}` may have a side effect")

    def _name(self, name: str, hint: str) -> None:
        view = self._view
        is_local = name in view.scope.bindings and name not in view.scope.outer_names
        if name in self._given or (is_local and self._role == "invariant"):
            return
        if is_local:
            raise Unfit(f"`{name}` is a local variable, which a {self._role} cannot see")
        slot = Slot(view.key.path, "", name)
        bindings = [(here, one) for here, found in names.slot_bindings(view.db, slot) for one in found]
        if bindings and all(_is_for_checkers(here.scope.ancestors(one.node)) for here, one in bindings):
            raise Unfit(f"`{name}` is imported only for type checkers")
        if members(view.db, slot) or names.binder_of(view.db, view.definition, name):
            return
        if name in words("pure-modules"):
            self.needs.add(Need(name))
        elif name in _RESULT_NAMES:
            raise Unfit(f"a {self._role} cannot speak of the result")
        elif not hasattr(builtins, name):
            hint = suggest(name, [*self._given, *module_names(view)]) or hint
            raise Unfit(f"`{name}` is not a parameter or any other name in scope{hint}")

    def _attribute(self, node: code.Attr) -> None:
        view = self._view
        holder, version = view.library_name(node.value), view.settings.library_version
        found = standard.member(holder, version) if holder and names.CALL not in holder else None
        if found and found.kind == "module" and not standard.member(f"{holder}.{node.name}", version):
            raise Unfit(f"`{holder}` has no `{node.name}`")

    def _is_pure(self, called: code.Expr, free: list[code.Name]) -> bool:
        is_known = code.root_of(called) in free
        return _is_pure(
            self._view, called if is_known or isinstance(called, code.Attr) else None, frozenset()
        )


def _is_for_checkers(ancestors: Iterable[code.Node]) -> bool:
    return any(
        isinstance(one, code.If) and (code.dotted(one.test) or "").endswith("TYPE_CHECKING")
        for one in ancestors
    )


def _is_pure(view: View, called: code.Expr | None, seen: frozenset[Key]) -> bool:
    """Whether calling something is known to change nothing. A function of this file is looked into."""
    ref = view.resolve(called) if called else None
    if ref and ref.path and not names.is_class(view.db, ref):
        key = Key(ref.path, ref.name)
        if key in seen:
            return True
        if any(
            one.how == "definition"
            for one in members(view.db, Slot(ref.path, *ref.name.rpartition(".")[::2]))
        ):
            inner = View(view.db, key)
            raised = [
                one for node in inner.scope.nodes if type(node) is code.Raise for one in [node.exception]
            ]
            return (
                not inner.function.is_async
                and all(one.kind == "raises" for one in effects(inner))
                and all(
                    call in raised or _is_pure(inner, call.func, seen | {key}) for call in inner.scope.calls
                )
            )
    if ref and ref.path is None and names.CALL not in ref.name and standard.is_standard(ref.name):
        method = (
            ref.name.rpartition(".")[2] if ref.name.startswith(("builtins.str.", "builtins.bytes.")) else ""
        )
        return bool(covering(ref.name, dict.fromkeys(words("pure-functions"), True))) or method in words(
            "pure-methods"
        )
    return isinstance(called, code.Attr) and (
        called.name in words("pure-methods") or bool(re.match(r"(?:is|has)_", called.name))
    )
