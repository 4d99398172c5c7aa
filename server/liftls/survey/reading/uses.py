"""What one scope refers to: resolved to definitions where that is possible, and as bare words besides."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from liftls.db.queries import Database
from liftls.semantic import symbols
from liftls.semantic.inputs import MODULE, Definition, Symbol
from liftls.semantic.symbols import CALL, AccessPath
from liftls.survey.knowledge import words
from liftls.survey.reading.resolver import PackageLinker
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.syntax.lowering.scopes import header_nodes

# A name, a dotted path or a type, but no prose.
_NAMING = re.compile(r"""[\w.:/\[\]"'-]+(?:(?:, ?| ?\| ?)[\w.\[\]"']+)*""")
_WORD = re.compile(r"[^\W\d]\w*")
_DOTTED = re.compile(r"(?<=[\w)\]{\0])\.(\w+)")
_CALLED = re.compile(r"(?<![\w.])(\w+)\(")
_GAP = re.compile(r"\0|%s|%\(\w+\)s|\{\w*\}")
_AFFIXED = re.compile(r"[\w\0]+")
# The holder and the arguments in code for `eval`, such as "handlers._on_%s(event)".
_AROUND_NAME = re.compile(r"^[\w.]*[.:]|\(.*\)$")
_LOOKUPS = frozenset({"getattr", "hasattr", "methodcaller", "attrgetter"})
_LISTINGS = frozenset({"dir", "vars", "getmembers"})
_LONGEST_NAMING = 200
_SHORTEST_AFFIX = 2
# These give the globals of the code that uses them.
_OWN_GLOBALS = frozenset({"globals", "eval", "exec"})
_MODULE_LOOKUPS = frozenset({"import_module", "__import__", "getmodule", "get"})


@dataclass(slots=True)
class DeclarationUses:
    """All that one declaration, or a module's own statements, may refer to."""

    # With the line of the first use. Some of the keys are no declaration, such as that of an import.
    references: dict[Key, int] = field(default_factory=dict)
    global_names: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    # The start and the end of names that are put together, as in `f"visit_{kind}"`.
    affixes: set[tuple[str, str]] = field(default_factory=set)
    # The modules and classes that are passed, returned, stored or searched by computed names.
    escaped: set[Key] = field(default_factory=set)
    loads_modules: bool = False
    lists_subclasses: bool = False


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


class UseCollector:
    """Collects the uses in one scope. `line_of` gives the line of an offset in it."""

    def __init__(
        self, db: Database, here: Definition, resolver: PackageLinker, line_of: Callable[[int], int]
    ) -> None:
        self._db, self._here, self._resolver, self._line_of = db, here, resolver, line_of
        self._path, self._scope = here.key.path, here.scope
        self._in_function = here.scope.kind is ScopeKind.FUNCTION
        self._is_global: dict[str, bool] = {}

    def header(self, uses: DeclarationUses) -> None:
        node = self._scope.node
        if not node:
            return
        for part, parent in header_nodes(self._scope):
            self._note(part, parent, uses, is_outside=True)
        if self._scope.source.startswith("[", node.name.end):  # Lowering drops type parameters.
            for word in words_of(self._scope.source[node.name.end : node.header_end]):
                self._refer(AccessPath("slot", Symbol(self._path, "", word)), node.name.end, uses)

    def body(self, parts: Sequence[nodes.Node], uses: DeclarationUses) -> None:
        parents, is_outside = self._scope.parents, not self._in_function
        for node in parts:
            if type(node) in _REFERRING:
                self._note(node, parents.get(node), uses, is_outside)

    def _note(
        self, node: nodes.Node, parent: nodes.Node | None, uses: DeclarationUses, is_outside: bool
    ) -> None:
        if isinstance(node, nodes.Name | nodes.Attribute | nodes.Call):
            if self._opens_module(node, parent):
                uses.escaped.add(Key(self._path, MODULE))
            if self._escapes(node, parent):
                self._escape(symbols.chain_of(self._db, self._here, node), uses)
        if type(node) is nodes.Str:
            if type(parent) is not nodes.ExprStmt:
                self._string(node, uses)
                # Without a look-up nearby, only an underscore suggests a name.
                if (affix := _affix(node, parent)) and "_" in "".join(affix) and "".join(affix).strip("_"):
                    uses.affixes.add(affix)
        elif type(node) is nodes.Call:
            self._call(node, uses)
        elif type(node) is nodes.Pattern:
            if node.kind == "keyword" and node.name:
                uses.attributes.add(node.name)
        elif type(node) is nodes.Attribute or type(node) is nodes.Name:
            if type(node) is nodes.Attribute:
                uses.attributes.add(node.name)
            elif is_outside and type(parent) is nodes.Assign and node in parent.targets:
                return
            elif (
                is_outside and self._here.owner and type(node) is nodes.Name
            ):  # It may be a member of the class.
                uses.attributes.add(node.id)
            if type(parent) is not nodes.Attribute and (path := self.access_path(node, is_outside)):
                self._refer(path, node.start, uses)

    def _refer(self, path: AccessPath, offset: int, uses: DeclarationUses) -> None:
        if path.root == "slot":
            uses.global_names.add(path.head.name)
        for key in self._resolver.resolve(path).keys:
            if key not in uses.references:
                uses.references[key] = self._line_of(offset)

    def _escape(self, path: AccessPath | None, uses: DeclarationUses) -> None:
        if path and (end := self._resolver.resolve(path).end) and end.path:
            uses.escaped.add(Key(end.path, end.name.removesuffix(CALL) or MODULE))

    def access_path(self, node: nodes.Expr, is_outside: bool = False) -> AccessPath | None:
        """A node's access path, or None for a bare local. `is_outside` is for code outside any function."""
        root, steps = node, list[str]()
        while type(root) is nodes.Attribute:
            steps.insert(0, root.name)
            root = root.value
        if type(root) is nodes.Name and (is_outside or self._may_be_global(root.id)):
            return AccessPath("slot", Symbol(self._path, "", root.id), tuple(steps))
        return symbols.chain_of(self._db, self._here, node) if steps else None

    def _may_be_global(self, name: str) -> bool:
        """Whether a name is unbound in the function, or bound only by a comprehension or a lambda."""
        if name not in self._is_global:
            binder = symbols.binder_of(self._db, self._here, name)
            self._is_global[name] = binder is None or all(
                type(node) is nodes.Loop or (type(node) is nodes.Param and node not in binder.scope.params)
                for node, _ in binder.scope.bindings[name]
            )
        return self._is_global[name]

    def _string(self, node: nodes.Str, uses: DeclarationUses) -> None:
        text = "" if node.is_bytes else node.literal_text
        if len(text) <= _LONGEST_NAMING and _NAMING.fullmatch(text):
            uses.strings.add(text)
        elif "(" in text or "{" in text:  # It may be code to compile, or a template.
            uses.attributes.update(_DOTTED.findall(text))
            uses.strings.update(_CALLED.findall(text))

    def _call(self, call: nodes.Call, uses: DeclarationUses) -> None:
        name = call.name
        if name in _LOOKUPS or name in _LISTINGS:
            self._lookup(call, uses)
        elif name == "__subclasses__":
            uses.lists_subclasses = True
        elif name in words("loaders"):
            first = call.argument(0)
            if not (isinstance(first, nodes.Str) and first.value):
                uses.loads_modules = True
                starts = (_GAP.split(text.literal_text)[0].strip(".") for text in self._scope.strings)
                uses.strings.update(filter(_NAMING.fullmatch, starts))

    def _escapes(self, node: nodes.Expr, parent: nodes.Node | None) -> bool:
        """Whether a value escapes: it is passed, returned or stored where it is no longer tracked."""
        scope = self._scope
        match parent:
            case nodes.Attribute():
                return parent.name in ("__class__", "__dict__", "__getattribute__")
            case nodes.Assign(targets=(nodes.Name(id=name),)) if self._in_function and node is parent.value:
                return len(scope.bindings[name]) > 1 or name in scope.outer_names
            case nodes.Assign():
                return node is parent.value
            case nodes.Param():
                return node is parent.default
            case nodes.Arg() if isinstance(scope.node, nodes.ClassDef) and parent in scope.node.bases:
                # The survey knows nothing of a class within a function.
                return bool(parent.keyword or parent.star or self._here.enclosing)
            case nodes.Arg():
                return getattr(scope.parents.get(parent), "name", "") not in ("isinstance", "super")
        return not isinstance(
            parent, nodes.Call | nodes.ExprStmt | nodes.If | nodes.Compare | nodes.UnaryOp | None
        )

    def _opens_module(self, node: nodes.Expr, parent: nodes.Node | None) -> bool:
        """Whether it gives the namespace of its own module, as `globals()` and `sys.modules[__name__]` do."""
        match node, parent:
            case nodes.Name(id="__name__"), nodes.Arg():
                return getattr(self._scope.parents.get(parent), "name", "") in _MODULE_LOOKUPS
            case nodes.Name(id="__name__"), nodes.Subscript():
                return True
            case nodes.Call(func=nodes.Name(id="vars" | "locals" | "dir"), args=()), _:
                return not self._in_function
            case nodes.Attribute(name="__globals__" | "f_globals"), _:
                return True
        return isinstance(node, nodes.Name) and node.id in _OWN_GLOBALS

    def _lookup(self, call: nodes.Call, uses: DeclarationUses) -> None:
        holder, wanted = call.argument(0), call.argument(1 if call.name.endswith("attr") else 0)
        if call.name in _LOOKUPS and isinstance(wanted, nodes.Str) and wanted.value is not None:
            return
        affixes = (_affix(node, self._scope.parents.get(node)) for node in self._scope.strings)
        uses.affixes.update(filter(None, affixes))
        if holder:
            self._escape(self.access_path(holder) or symbols.chain_of(self._db, self._here, holder), uses)


def _affix(node: nodes.Str, parent: nodes.Node | None) -> tuple[str, str] | None:
    """The start and the end of the names that a string may be part of."""
    text = _AROUND_NAME.sub("", _GAP.sub("\0", node.literal_text))
    if not _AFFIXED.fullmatch(text):
        return None
    if isinstance(parent, nodes.BinOp) and parent.op == "+":
        text = f"{text}\0" if parent.left is node else f"\0{text}"
    elif "\0" not in text and len(text) > _SHORTEST_AFFIX and "_" in (text[0], text[-1]):
        text += "\0"
    start, *_, end = text.split("\0") if "\0" in text else ("", "")
    return (start, end) if start or len(end) > 1 else None


_REFERRING = frozenset({nodes.Name, nodes.Attribute, nodes.Str, nodes.Call, nodes.Pattern})
