"""Check a condition that someone wrote: an expression with no side effect, over names in scope."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from liftls.analyses.effects import effects
from liftls.analyses.specs.snapshots import snapshots
from liftls.data.changes import Need
from liftls.errors import Unfit, suggest
from liftls.models.library import covering, words
from liftls.semantic import classes, stdlib, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, members
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT, Key, ScopeKind
from liftls.syntax.lowering.contracts import parse_expression
from liftls.types.written import module_names

# In a postcondition: the arguments on entry, and icontract's snapshots. In a class's invariant: the object.
OLD, SNAPSHOTS, SELF = "__old__", "OLD", "self"

_RESULT_NAMES = (RESULT, "result", "_")
_PROSE_HINT = "; to keep words as an unchecked requirement, end them with a full stop"


class Condition(NamedTuple):
    """A parsed condition. `text` is on one line, and spells the result `__return__`."""

    text: str
    node: nodes.Expr
    needs: tuple[Need, ...]

    def renamed(self, new: Mapping[str, str]) -> str:
        return nodes.renamed(self.text, self.node, new)

    @property
    def names(self) -> set[str]:
        return {name.id for name in nodes.free_names(self.node)}


def is_prose(text: str) -> bool:
    """Whether text is meant as words, and is not an expression with a slip in it."""
    if parse_expression(text.strip()):
        return False
    runs = re.findall(r"(?<![\w.])(?:[^\W\d][\w'-]*(?:[ ,]+|\.?$))+", text.strip())
    plain = max((sum(not keyword.iskeyword(word) for word in run.split()) for run in runs), default=0)
    return plain >= 3 or bool(re.search(r"\w\s+\w+[.]$", text.strip()))


def condition(ctx: FunctionContext, text: str, role: str) -> Condition:
    """Read a `precondition`, a `postcondition`, or an `invariant`: of a class, or within a function's body.

    Raises:
        Unfit: If it does not parse, names something out of scope, or may have a side effect.
    """
    text = text.strip()
    node = parse_expression(text)
    if node is None or "\n" in text or "\r" in text:
        raise Unfit(f"`{text}` does not parse as an expression on one line")
    if node.start > text.count("(", 0, node.start) or text[node.end :].strip(") "):
        raise Unfit(f"`{text}` has more in it than an expression")
    params = {param.name for param in ctx.scope.params}
    if role == "postcondition":
        aliases = {name: RESULT for name in _RESULT_NAMES if name not in params}
        text = nodes.renamed(text, node, aliases)
        node = parse_expression(text) or node
    given = params | ({RESULT, OLD} if role == "postcondition" else set())
    if role == "postcondition" and snapshots(ctx):
        given.add(SNAPSHOTS)
    checker = _Checker(ctx, {SELF} if ctx.scope.kind is ScopeKind.CLASS else given, role)
    checker.check(node, text)
    return Condition(text, node, tuple(sorted(checker.needs)))


def mentions_result(ctx: FunctionContext, text: str) -> bool:
    """Whether a condition speaks of the result or of the state on entry, as only a postcondition can."""
    node = parse_expression(text.strip())
    aliases = {*_RESULT_NAMES, OLD} - {param.name for param in ctx.scope.params}
    return node is not None and any(name.id in aliases for name in nodes.free_names(node))


class _Checker:
    def __init__(self, ctx: FunctionContext, given: set[str], role: str) -> None:
        self._ctx, self._given, self._role = ctx, given, role
        self.needs: set[Need] = set()
        self._class = Ref(ctx.key.name, ctx.key.path) if ctx.scope.kind is ScopeKind.CLASS else None
        name = ctx.key.name.rpartition(".")[2]
        self._own_names = {f"self.{name}", f"cls.{name}"} if ctx.definition.owner else {name} - given

    def check(self, node: nodes.Expr, text: str) -> None:
        free = nodes.free_names(node)
        parts = list(nodes.walk(node))
        for part in parts:
            if isinstance(part, nodes.NamedExpr | nodes.Await | nodes.Yield) or isinstance(
                node, nodes.Starred
            ):
                raise Unfit(f"`{text[part.start : part.end]}` has a side effect")
        for name in free:
            self._name(name.id, _PROSE_HINT if re.fullmatch(r"[\w ]+ [\w ]+", text) else "")
        for part in parts:
            if (
                isinstance(part, nodes.Attribute)
                and isinstance(part.value, nodes.Name)
                and part.value in free
            ):
                self._attribute(part)
            if isinstance(part, nodes.Call):
                keys = [arg.value for arg in part.args if arg.keyword == "key"]
                if nodes.dotted(part.func) in ("map", "filter"):
                    keys += [arg.value for arg in part.args[:1] if not nodes.is_none(arg.value)]
                if nodes.dotted(part.func) in self._own_names:
                    raise Unfit("it calls the function itself, which would never end")
                # A string's `replace` changes nothing, but a path's, which takes one argument, moves a file.
                if part.name == "replace" and [arg.keyword for arg in part.args] in ([None], ["target"]):
                    raise Unfit(f"`{text[part.start : part.end]}` may have a side effect")
                for called in (part.func, *(key for key in keys if not isinstance(key, nodes.Lambda))):
                    if not self._is_pure(called, free):
                        raise Unfit(f"`{text[called.start : called.end]}` may have a side effect")

    def _name(self, name: str, hint: str) -> None:
        ctx = self._ctx
        is_local = name in ctx.scope.bindings and name not in ctx.scope.outer_names and not self._class
        if name in self._given or (is_local and self._role == "invariant"):
            return
        if is_local:
            raise Unfit(f"`{name}` is a local variable, which a {self._role} cannot see")
        slot = Symbol(ctx.key.path, "", name)
        bindings = [
            (here, binding) for here, found in symbols.slot_bindings(ctx.db, slot) for binding in found
        ]
        if bindings and all(
            _is_for_checkers(here.scope.ancestors(binding.node)) for here, binding in bindings
        ):
            raise Unfit(f"`{name}` is imported only for type checkers")
        if members(ctx.db, slot) or symbols.binder_of(ctx.db, ctx.definition, name):
            return
        if name in words("pure-modules"):
            self.needs.add(Need(name))
        elif name == OLD:
            raise Unfit(f"only a postcondition can use `{OLD}`")
        elif self._class and symbols.home_of(ctx.db, (self._class, name)):
            raise Unfit(f"`{name}` is not in scope; write `{SELF}.{name}`")
        elif name in _RESULT_NAMES:
            raise Unfit(f"a {self._role} cannot speak of the result")
        elif not hasattr(builtins, name):
            hint = suggest(name, [*self._given, *module_names(ctx)]) or hint
            raise Unfit(f"`{name}` is not a parameter or any other name in scope{hint}")

    def _attribute(self, node: nodes.Attribute) -> None:
        ctx, root = self._ctx, nodes.dotted(node.value)
        if root in self._given:
            self._member(root, node.name)
        holder, version = ctx.library_name(node.value), ctx.settings.library_version
        found = stdlib.member(holder, version) if holder and symbols.CALL not in holder else None
        if found and found.kind == "module" and not stdlib.member(f"{holder}.{node.name}", version):
            raise Unfit(f"`{holder}` has no `{node.name}`")

    def _member(self, root: str, name: str) -> None:
        ctx, cls = self._ctx, self._class
        if root == OLD and name not in (known := [param.name for param in ctx.scope.params]):
            raise Unfit(f"`{OLD}` has the parameters, and `{name}` is none{suggest(name, known)}")
        if cls and _lacks(ctx, cls, name):
            raise Unfit(f"`{cls.name}` has no attribute `{name}`")

    def _is_pure(self, called: nodes.Expr, free: list[nodes.Name]) -> bool:
        if self._class and isinstance(called, nodes.Attribute) and nodes.dotted(called.value) == SELF:
            method = classes.method_of(self._ctx.db, self._class, called.name)
            return method is not None and _is_pure_function(self._ctx, method, frozenset())
        is_known = nodes.root_of(called) in free
        return _is_pure(
            self._ctx, called if is_known or isinstance(called, nodes.Attribute) else None, frozenset()
        )


def _lacks(ctx: FunctionContext, cls: Ref, name: str) -> bool:
    """Whether nothing in a class or its ancestors, all of which are the project's, gives it an attribute."""
    ancestors = symbols.mro_wide(ctx.db, cls)
    if hasattr(object, name) or not classes.is_known(ctx.db, ctx.key.path, cls):
        return False
    return not any(
        members(ctx.db, Symbol(ancestor.path, ancestor.name, member))
        if ancestor.path
        else ancestor.name != "builtins.object"
        for ancestor in ancestors
        for member in (name, "__getattr__", "__slots__")
    )


def _is_for_checkers(ancestors: Iterable[nodes.Node]) -> bool:
    return any(
        isinstance(ancestor, nodes.If) and (nodes.dotted(ancestor.test) or "").endswith("TYPE_CHECKING")
        for ancestor in ancestors
    )


def _is_pure_function(ctx: FunctionContext, key: Key, seen: frozenset[Key]) -> bool:
    inner = FunctionContext(ctx.db, key)
    raised = [node.exception for node in inner.scope.nodes if type(node) is nodes.Raise]
    return (
        not inner.function.is_async
        and all(effect.kind == "raises" for effect in effects(inner))
        and all(call in raised or _is_pure(inner, call.func, seen | {key}) for call in inner.scope.calls)
    )


def _is_pure(ctx: FunctionContext, called: nodes.Expr | None, seen: frozenset[Key]) -> bool:
    """Whether calling something is known to change nothing. A function of this file is looked into."""
    ref = ctx.resolve(called) if called else None
    if ref and ref.path and not symbols.is_class(ctx.db, ref):
        key = Key(ref.path, ref.name)
        if key in seen:
            return True
        if any(
            member.how == "definition"
            for member in members(ctx.db, Symbol(ref.path, *ref.name.rpartition(".")[::2]))
        ):
            return _is_pure_function(ctx, key, seen)
    if ref and ref.path is None and symbols.CALL not in ref.name and stdlib.is_standard(ref.name):
        method = (
            ref.name.rpartition(".")[2] if ref.name.startswith(("builtins.str.", "builtins.bytes.")) else ""
        )
        return bool(covering(ref.name, dict.fromkeys(words("pure-functions"), True))) or method in words(
            "pure-methods"
        )
    return isinstance(called, nodes.Attribute) and (
        called.name in words("pure-methods") or bool(re.match(r"(?:is|has)_", called.name))
    )
