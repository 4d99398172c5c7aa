"""What one scope names: as chains for name resolution to follow, and as bare words where that cannot."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from liftls.analysis import names
from liftls.analysis.inputs import Definition, Slot
from liftls.analysis.names import Chain
from liftls.lift.scopes import header_nodes
from liftls.memo import Database
from liftls.model import code
from liftls.model.facts import Key, ScopeKind
from liftls.survey.knowledge import words

# A name, a dotted path or a type, but no prose.
_NAMING = re.compile(r"""[\w.:/\[\]"'-]+(?:(?:, ?| ?\| ?)[\w.\[\]"']+)*""")
_WORD = re.compile(r"[^\W\d]\w*")
_DOTTED = re.compile(r"(?<=[\w)\]{\0])\.(\w+)")
_CALLED = re.compile(r"(?<![\w.])(\w+)\(")
_CLASS_NAME = re.compile(r"_*[A-Z]+[a-z]")
_GAP = re.compile(r"\0|%s|%\(\w+\)s|\{\w*\}")
_AFFIXED = re.compile(r"\w*\0\w*")
_LOOKUPS = frozenset({"getattr", "hasattr", "methodcaller", "attrgetter"})
_LISTINGS = frozenset({"dir", "vars", "getmembers"})
_LONGEST_NAMING = 200
_SHORTEST_AFFIX = 2


@dataclass(slots=True)
class Uses:
    """All that one symbol, or a module's own statements, may refer to."""

    # With the offset in the file of the first use.
    chains: dict[Chain, int] = field(default_factory=dict)
    attributes: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    # The start and the end of names that are put together, as in `f"visit_{kind}"`.
    affixes: set[tuple[str, str]] = field(default_factory=set)
    # What is searched for names that the code does not spell.
    searched: set[Chain] = field(default_factory=set)
    # What is called, and the class that it is given, or given an instance of.
    passed: set[tuple[Chain, Chain]] = field(default_factory=set)
    loads_modules: bool = False
    lists_subclasses: bool = False


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


class Gatherer:
    """Notes the uses in one scope. `start` is where its unit lies in the file."""

    def __init__(self, db: Database, here: Definition, start: int) -> None:
        self._db, self._here, self._start = db, here, start
        self._path, self._scope = here.key.path, here.scope
        self._in_function = here.scope.kind is ScopeKind.FUNCTION
        self._is_global: dict[str, bool] = {}

    def header(self, uses: Uses) -> None:
        node = self._scope.node
        if not node:
            return
        for part, parent in header_nodes(self._scope):
            self._note(part, parent, uses, is_outside=True)
        if self._scope.source.startswith("[", node.name.end):  # Lowering drops type parameters.
            for word in words_of(self._scope.source[node.name.end : node.header_end]):
                uses.chains.setdefault(self._global(word), self._start + node.name.end)

    def body(self, nodes: Sequence[code.Node], uses: Uses) -> None:
        parents, is_outside = self._scope.parents, not self._in_function
        for node in nodes:
            if type(node) in _NAMERS:
                self._note(node, parents.get(node), uses, is_outside)

    def _note(self, node: code.Node, parent: code.Node | None, uses: Uses, is_outside: bool) -> None:
        if type(node) is code.Str:
            if type(parent) is not code.Evaluate:
                self._string(node, uses)
        elif type(node) is code.Call:
            self._call(node, uses)
        elif type(node) is code.Pattern:
            if node.kind == "keyword" and node.name:
                uses.attributes.add(node.name)
        elif type(node) is code.Attr or type(node) is code.Name:
            if type(node) is code.Attr:
                uses.attributes.add(node.name)
            elif is_outside and type(parent) is code.Assign and node in parent.targets:
                return
            elif is_outside and self._here.owner and type(node) is code.Name:  # Perhaps its class's.
                uses.attributes.add(node.id)
            if type(parent) is not code.Attr and (chain := self.chain(node, is_outside)):
                uses.chains.setdefault(chain, self._start + node.start)

    def chain(self, node: code.Expr, is_outside: bool = False) -> Chain | None:
        """Unlike `names.chain_of`, this stops at a module's variable, and passes over a local one."""
        root, steps = node, list[str]()
        while type(root) is code.Attr:
            steps.insert(0, root.name)
            root = root.value
        if type(root) is code.Name and (is_outside or self._may_be_global(root.id)):
            return Chain("slot", Slot(self._path, "", root.id), tuple(steps))
        return names.chain_of(self._db, self._here, node) if steps else None

    def _global(self, name: str) -> Chain:
        return Chain("slot", Slot(self._path, "", name))

    def _may_be_global(self, name: str) -> bool:
        """What a comprehension or a lambda binds may mean something else in the rest of the function."""
        if name not in self._is_global:
            binder = names.binder_of(self._db, self._here, name)
            self._is_global[name] = binder is None or all(
                type(node) is code.Loop or (type(node) is code.Param and node not in binder.scope.params)
                for node, _ in binder.scope.bindings[name]
            )
        return self._is_global[name]

    def _string(self, node: code.Str, uses: Uses) -> None:
        text = "" if node.is_bytes else node.literal_text
        if len(text) <= _LONGEST_NAMING and _NAMING.fullmatch(text):
            uses.strings.add(text)
        elif "(" in text or "{" in text:  # It may be code to compile, or a template.
            uses.attributes.update(_DOTTED.findall(text))
            uses.strings.update(_CALLED.findall(text))

    def _call(self, call: code.Call, uses: Uses) -> None:
        name = call.name
        uses.passed.update(self._passed(call))
        if name in _LOOKUPS or name in _LISTINGS or name in ("globals", "locals", "eval"):
            self._lookup(call, uses)
        elif name == "__subclasses__":
            uses.lists_subclasses = True
        elif name in words("loaders"):
            first = call.argument(0)
            if not (isinstance(first, code.Str) and first.value):
                uses.loads_modules = True
                starts = (_GAP.split(one.literal_text)[0].strip(".") for one in self._scope.strings)
                uses.strings.update(filter(_NAMING.fullmatch, starts))

    def _passed(self, call: code.Call) -> Iterator[tuple[Chain, Chain]]:
        for value in (one for arg in call.args for one in code.items_of(arg.value)):
            named = value.func if type(value) is code.Call else value
            word = named.name if type(named) is code.Attr else getattr(named, "id", "")
            if word == "self" or _CLASS_NAME.match(word):
                called, given = (names.chain_of(self._db, self._here, one) for one in (call.func, named))
                if called and given:
                    yield called, given

    def _lookup(self, call: code.Call, uses: Uses) -> None:
        holder, wanted = call.argument(0), call.argument(1 if call.name.endswith("attr") else 0)
        if call.name in _LOOKUPS and isinstance(wanted, code.Str) and wanted.value is not None:
            return
        if affixes := set(self._affixes()):
            uses.affixes |= affixes
        elif call.name in ("globals", "eval") or (call.name == "locals" and not self._in_function):
            uses.searched.add(Chain("definition", Slot(self._path, "", "")))
        elif holder and (chain := self.chain(holder) or names.chain_of(self._db, self._here, holder)):
            uses.searched.add(chain)

    def _affixes(self) -> Iterator[tuple[str, str]]:
        for node in self._scope.strings:
            text, parent = _GAP.sub("\0", node.literal_text), self._scope.parents.get(node)
            if isinstance(parent, code.BinOp) and parent.op == "+":
                text = f"{text}\0" if parent.left is node else f"\0{text}"
            elif text.endswith("_"):
                text += "\0"
            if _AFFIXED.fullmatch(text) and text.strip("_\0") and len(text) > _SHORTEST_AFFIX:
                start, _, end = text.partition("\0")
                yield start, end


_NAMERS = frozenset({code.Name, code.Attr, code.Str, code.Call, code.Pattern})


def outermost(definitions: dict[Key, Definition], here: Definition) -> Definition:
    """The function that a nested definition is part of, or else the definition itself."""
    while here.enclosing:
        here = definitions[here.enclosing]
    return here
