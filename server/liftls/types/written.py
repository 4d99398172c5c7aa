"""Check an annotation or an exception's name that someone wrote, and find the imports it needs."""

from __future__ import annotations

import builtins
import re
import typing
from collections import abc
from collections.abc import Container, Sequence
from functools import cache

from liftls.analyses.exceptions.classes import as_exception
from liftls.data.changes import Annotate, Need
from liftls.errors import Unfit, suggest
from liftls.models.library import words
from liftls.semantic import stdlib, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, all_named, definition, imported_names, keys_in, members
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression

_BUILTIN_TYPES = {
    name: value for name, value in vars(builtins).items() if isinstance(value, type) and name[0] != "_"
}
# Classes of other modules may be generic in their stubs only.
_GENERIC_AT_RUN_TIME = ("builtins.", "typing.", "typing_extensions.", "collections.", "re.", "os.PathLike")
_NEED_ARGUMENTS = ("typing.Optional", "typing.Union", "typing.Literal", "typing.Annotated")
_NOT_TYPES = nodes.Constant | nodes.Display | nodes.Dict | nodes.Lambda | nodes.Comprehension


def annotation(
    ctx: FunctionContext,
    parameter: str | None,
    text: str,
    trusted: Container[str] = (),
    offered: Sequence[Need] = (),
) -> Annotate:
    """The change that writes `text`. `trusted` names are taken on faith, and get quoted.

    A name that the file lacks is imported by the first of `offered` that has it.

    Raises:
        Unfit: If it is no type, or one of its names means nothing there.
    """
    reader = _Reader(ctx, trusted, offered)
    spelled = reader.read(text)
    is_postponed = "__future__.annotations" in imported_names(ctx.db, ctx.key.path)
    own = () if is_postponed else tuple(sorted(reader.own))
    return Annotate(parameter, spelled, tuple(sorted(reader.needs)), own, reader.is_late and not is_postponed)


class _Reader:
    def __init__(self, ctx: FunctionContext, trusted: Container[str], offered: Sequence[Need]) -> None:
        self._ctx, self._trusted, self._offered = ctx, trusted, offered
        self._version = ctx.settings.library_version
        self.needs: set[Need] = set()
        self.own: set[str] = set()
        # Whether evaluating it with the `def` could fail.
        self.is_late = False

    def read(self, text: str) -> str:
        """The annotation on one line, without the quotes of forward references."""
        text = " ".join(part.strip() for part in text.strip().splitlines())
        node = parse_expression(text)
        if node is None:
            raise Unfit(f"`{text}` does not parse as an annotation")
        return self._type(node, text)

    def _type(self, node: nodes.Expr, text: str) -> str:
        match node:
            case nodes.Constant(value=None):
                return "None"
            case nodes.Str(value=str(inner)) if not node.is_bytes:
                return self.read(inner)
            case nodes.BinOp(op="|"):
                self.is_late |= self._version < (3, 10) or all(map(nodes.is_none, (node.left, node.right)))
                return f"{self._type(node.left, text)} | {self._type(node.right, text)}"
            case nodes.Subscript(value=generic) if name := nodes.dotted(generic):
                return f"{name}[{', '.join(self._arguments(self._resolve(name), node, text))}]"
        if name := nodes.dotted(node):
            if self._resolve(name) in _NEED_ARGUMENTS:
                raise Unfit(f"`{name}` needs its arguments in brackets")
            return name
        raise Unfit(f"`{text[node.start : node.end]}` is not a type")

    def _arguments(self, generic: str, node: nodes.Subscript, text: str) -> list[str]:
        is_tuple = isinstance(node.index, nodes.Display) and node.index.kind == "tuple"
        items = nodes.items_of(node.index) if is_tuple else (node.index,)
        module, _, name = generic.rpartition(".")
        self.is_late |= not generic.startswith(_GENERIC_AT_RUN_TIME)
        if not _takes(module, name, len(items)):
            raise Unfit(f"`{name}` does not take {'these arguments' if is_tuple else 'this argument'}")
        plain = {"Literal": 0, "Annotated": 1}.get(name, len(items))
        spelled = [self._argument(item, text) for item in items[:plain]]
        return spelled + [self._value(item, text) for item in items[plain:]] or ["()"]

    def _argument(self, node: nodes.Expr, text: str) -> str:
        if isinstance(node, nodes.Display) and node.kind == "list":
            return f"[{', '.join(self._type(item, text) for item in node.items)}]"
        return "..." if isinstance(node, nodes.Constant) and node.value is ... else self._type(node, text)

    def _value(self, node: nodes.Expr, text: str) -> str:
        """An argument of `Literal` or `Annotated`, whose names must be the file's own."""
        for name in sorted(nodes.names_in(node)):
            if not self._ctx.is_taken(name) and name not in self._trusted:
                raise Unfit(f"`{name}` is not defined in this file")
            self.own.add(name)
        return text[node.start : node.end]

    def _resolve(self, dotted: str) -> str:
        """The library name behind a type, or `""` for one of the project's."""
        ctx, (root, _, rest) = self._ctx, dotted.partition(".")
        if root in _type_parameters(ctx):
            return ""
        if self._is_bound(root):
            return self._bound(dotted)
        if need := next((offer for offer in self._offered if offer.name == root), None):
            self.needs.add(need)
            self.is_late |= need.is_deferred
            return f"{need.module}.{dotted}" if stdlib.is_standard(need.module) else ""
        if not rest and root in _BUILTIN_TYPES:
            return f"builtins.{root}"
        if rest and (found := stdlib.member(dotted, self._version)):
            self._check_standard(dotted, dotted)
            self.needs.add(Need(found.module))
            return dotted
        if not rest and (home := importable(self._version).get(root)):
            self.needs.add(Need(home, root))
            return f"{home}.{root}"
        if root in self._trusted:
            self.is_late = True
            return ""
        known = [*_BUILTIN_TYPES, *importable(self._version), *module_names(ctx)]
        hint = "" if rest else suggest(root, known)
        raise Unfit(f"`{dotted}` is not a type that this file knows{hint or '; define or import it first'}")

    def _is_bound(self, name: str) -> bool:
        ctx, outer = self._ctx, self._ctx.definition.enclosing
        slots = [Symbol(ctx.key.path, space, name) for space in ("", ctx.definition.owner or "")]
        in_spaces = any(member.how != "attribute" for slot in slots for member in members(ctx.db, slot))
        return in_spaces or bool(outer and symbols.binder_of(ctx.db, definition(ctx.db, outer), name))

    def _bound(self, dotted: str) -> str:
        ctx, (root, _, rest) = self._ctx, dotted.partition(".")
        self.own.add(root)
        inner = Symbol(ctx.key.path, ctx.definition.owner or "", root)
        is_inner = any(member.how != "attribute" for member in members(ctx.db, inner))
        slot = inner if is_inner else Symbol(ctx.key.path, "", root)
        self.is_late |= bool(slot.namespace)
        ref = symbols.follow(ctx.db, symbols.AccessPath("slot", slot, tuple(rest.split(".")) if rest else ()))
        bindings = [binding for _, found in symbols.slot_bindings(ctx.db, slot) for binding in found]
        if ref and ref.path is None and symbols.CALL not in ref.name and stdlib.is_standard(ref.name):
            self._check_standard(ref.name, dotted)
            return ref.name
        is_function = ref and ref.path and symbols.CALL not in ref.name and not symbols.is_class(ctx.db, ref)
        is_value = any(isinstance(binding.value, _NOT_TYPES) for binding in bindings)
        is_module = not rest and any(
            isinstance(binding.node, nodes.Alias) and binding.node.target == binding.node.module
            for binding in bindings
        )
        is_text = root.isupper() and any(isinstance(binding.value, nodes.Str) for binding in bindings)
        is_missing = (
            rest and ref is None and any(member.how == "definition" for member in members(ctx.db, slot))
        )
        if is_function or is_value or is_module or is_text or is_missing:
            raise Unfit(f"`{dotted}` is not a type in this file")
        return ref.name if ref and ref.path is None else ""

    def _check_standard(self, name: str, written: str) -> None:
        found = stdlib.member(name, self._version)
        if found is None:
            raise Unfit(f"Python {'.'.join(map(str, self._version))} has no `{name}`")
        if found.kind in ("module", "function"):
            raise Unfit(f"`{written}` is a {found.kind}, not a type")


def _takes(module: str, name: str, count: int) -> bool:
    """Whether subscripting a builtin or a name of `typing` with so many types works."""
    if name == "Callable":
        return count == 2
    if name in ("Literal", "Annotated"):
        return count > (name == "Annotated")
    if module == "builtins":
        expected = {"dict": 2, "tuple": count}.get(name, 1)
        return count == expected and (
            name == "type" or hasattr(_BUILTIN_TYPES.get(name), "__class_getitem__")
        )
    if module == "typing" and hasattr(typing, name) and name not in ("Concatenate", "Generator"):
        try:
            getattr(typing, name)[(int,) * count if count != 1 else int]
        except TypeError:
            return False
    return True


@cache
def importable(version: stdlib.Version | None = None) -> dict[str, str]:
    """The module of each type that is imported when its bare name is written, in one version or any."""
    listed = [
        *(
            f"typing.{name}"
            for name in (*typing.__all__, "Self", "Never")
            if name[0].isupper() and not name.isupper()
        ),
        "typing.IO",
        *(f"collections.abc.{name}" for name in dir(abc) if name[0].isupper() and name != "Set"),
        *sorted(words("well-known-types")),
    ]
    return {
        name: home
        for candidate in listed
        if version is None or stdlib.member(candidate, version)
        for home, _, name in [candidate.rpartition(".")]
    }


def _type_parameters(ctx: FunctionContext) -> list[str]:
    """The names in `def f[T]` and in its class's `class C[T]`."""
    owner = ctx.definition.owner
    classes = all_named(ctx.db, ctx.key.path, owner) if owner else ()
    holders = [ctx.scope, *(cls.scope for cls in classes)]
    heads = [
        holder.source[holder.node.name.end : holder.node.header_end] for holder in holders if holder.node
    ]
    brackets = [head.partition("(")[0] for head in heads if head.lstrip().startswith("[")]
    return [name for head in brackets for name in re.findall(r"[\[,]\s*\**(\w+)", head)]


def module_names(ctx: FunctionContext) -> list[str]:
    found = []
    for key in keys_in(ctx.db, (ctx.key.path, "")):
        scope = definition(ctx.db, key).scope
        found += [key.name] if scope.node else [name for name in scope.bindings if name.isidentifier()]
    return found


def check_exception(ctx: FunctionContext, dotted: str) -> None:
    """Raises `Unfit` unless `dotted` names an exception class. Another package's is taken on faith."""
    node = parse_expression(dotted)
    ref = ctx.resolve(node) if node and nodes.dotted(node) else None
    is_imported = ctx.is_taken(dotted.partition(".")[0])
    if ref and ref.path and symbols.is_class(ctx.db, ref):
        if as_exception(ctx.db, ref):
            return
    elif ref and ref.path is None and stdlib.is_standard(ref.name):
        found = stdlib.member(ref.name, ctx.settings.library_version)
        is_alias = found and found.kind == "value" and ref.name.lower().endswith(("error", "timeout"))
        if found and (found.kind == "exception" or is_alias or ref.name == "builtins.BaseException"):
            return
    elif ref and ref.path is None and is_imported and ref.name.rpartition(".")[2][:1].isupper():
        return
    known = [name for name, cls in _BUILTIN_TYPES.items() if issubclass(cls, BaseException)]
    hint = suggest(
        dotted, {*known, *(defined for defined in module_names(ctx) if defined[0].isupper())} - {dotted}
    )
    raise Unfit(f"`{dotted}` is not an exception that this file knows{hint or '; define or import it first'}")
