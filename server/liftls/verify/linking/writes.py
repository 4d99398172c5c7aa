"""Find the globals that a file may rebind from outside their module, as monkey-patching does.

That takes an assignment to an attribute, as in `config.LIMIT = 0`, or the module itself as a value, as in
`setattr(config, name, 0)`. Modules are told apart by their last name alone, which errs toward "may".
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.db.queries import Database, FileFact, Query
from liftls.semantic import inputs
from liftls.semantic.inputs import definition
from liftls.semantic.modules import last_name
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.syntax.identifiers import canonical
from liftls.syntax.lowering.scopes import header_nodes

# These reach the globals of the file that uses them.
_OWN_GLOBALS = frozenset({"globals", "exec", "eval"})
# These reach the globals, or the code, of any function or frame.
_ANY_GLOBALS = frozenset({"__globals__", "f_globals", "f_locals", "f_builtins", "__builtins__"})
FUNCTION_PARTS = ("__code__", "__defaults__", "__kwdefaults__")
# These give a module that no import statement shows.
_MODULE_LOOKUPS = frozenset({"modules", "import_module", "__import__", "getmodule", "resolve_name", "patch"})
# These set an attribute whose name may be computed.
_SETTERS = frozenset({"setattr", "delattr", "vars", "__dict__", "__setattr__", "__delattr__"})
_READING_METHODS = frozenset({"get", "items", "keys", "values", "copy"})
_DOORS = frozenset().union(
    _OWN_GLOBALS,
    _ANY_GLOBALS,
    _MODULE_LOOKUPS,
    _SETTERS,
    FUNCTION_PARTS,
    ("locals", "builtins", "global_enum", "multiple"),
)
_TELLING = re.compile(rf"\b(?:import|global|del|{'|'.join(sorted(_DOORS))})\b|:=|\.__\w+__\s*\S{{0,2}}=")


class _Scan(NamedTuple):
    """The writes of one definition. Dotted names are as written, and `""` is any other expression."""

    # Each imported name with its target.
    imports: frozenset[tuple[str, str]]
    # The holder and the name of each attribute that it assigns or deletes.
    stores: frozenset[tuple[str, str]]
    # The dotted names whose values escape: they are used other than by a call or an attribute read.
    values: frozenset[str]
    # The globals that it binds in a way that the module index does not show, such as `:=` in a default.
    bound: frozenset[str]
    names: frozenset[str]
    attributes: frozenset[str]
    # The parts of strings such as "shop.config.LIMIT".
    spelled: frozenset[str]
    # The words in its strings, and its keywords and stored attributes.
    words: frozenset[str]
    opens_own_module: bool
    # The names that its calls set by a string or a keyword, as in `setattr(thing, "LIMIT", 0)`.
    set_by_name: frozenset[str]
    # The last names of the functions whose code or defaults it replaces.
    altered: frozenset[str]
    writes_anywhere: bool


class Writes(NamedTuple):
    """What one file may rebind."""

    # These names, in any module.
    names: tuple[str, ...]
    # Any name in the modules that are called so.
    modules: tuple[str, ...]
    # Any name in any module that it mentions.
    is_unlimited: bool
    # Any name in any module, which it gets from a frame, a function or a computed name.
    writes_anywhere: bool
    # The code or the defaults of the functions that are called so.
    altered: tuple[str, ...]
    # Each name that it gives to an import, with the last part of the original.
    aliases: tuple[tuple[str, str], ...]
    # The words in the strings, keywords and stores of the definitions that can reach a module's globals.
    suspected: tuple[str, ...]


@FileFact
def writes(db: Database, path: str) -> Writes:
    keys = _worth_scanning(db, path)
    scans = [_scan(db, key) for key in keys]
    imported: dict[str, set[str]] = {}
    for name, target in (pair for scan in scans for pair in scan.imports):
        imported.setdefault(name, set()).add(target.rpartition(".")[2])

    def may_be_module(dotted: str) -> bool:
        return bool(dotted) and ("*" in imported or dotted.partition(".")[0] in imported)

    def meanings(dotted: str) -> set[str]:
        return imported.get(dotted, set()) | {dotted.rpartition(".")[2]}

    called = {meaning for scan in scans for name in scan.names for meaning in meanings(name)}
    words = called.union(*(scan.attributes for scan in scans))
    spelled = set[str]().union(*(scan.spelled for scan in scans))
    stores = set[tuple[str, str]]().union(*(scan.stores for scan in scans))
    looks_up = not _MODULE_LOOKUPS.isdisjoint(words)

    names = set[str]().union(*(scan.bound | scan.set_by_name for scan in scans))
    names.update(name for holder, name in stores if looks_up or may_be_module(holder))
    # Setting `helper.__code__` or `Error.__bases__` changes what that name does.
    names.update(meaning for holder, name in stores if name.startswith("__") for meaning in meanings(holder))
    if looks_up:
        names |= spelled
    held = {
        meaning
        for scan in scans
        for value in scan.values
        if may_be_module(value)
        for meaning in meanings(value)
    }
    # A module's `__getattr__` runs only for a name that is missing, which it then tends to store.
    eager = [scan for key, scan in zip(keys, scans, strict=True) if key.name != "__getattr__"]
    used = {meaning for scan in eager for name in scan.names for meaning in meanings(name)}
    opens_own = any(scan.opens_own_module for scan in scans) or not _OWN_GLOBALS.isdisjoint(used)
    if opens_own or "builtins" in called or "global_enum" in words:
        held.add(last_name(path))
    is_unlimited = (
        not _ANY_GLOBALS.isdisjoint(words)
        or not _ANY_GLOBALS.union(FUNCTION_PARTS).isdisjoint(spelled)
        or "__kwdefaults__" in words
        or (looks_up and not _SETTERS.isdisjoint(words))
    )
    altered = {meaning for scan in scans for name in scan.altered for meaning in meanings(name)}
    opening = (s for s in scans if _DOORS & s.attributes or any(_DOORS & meanings(name) for name in s.names))
    suspected = {word for scan in opening for word in scan.words}
    aliases = [(name, original) for name in imported for original in imported[name] if original != name]
    return Writes(
        names=tuple(sorted(names)),
        modules=tuple(sorted(held)),
        is_unlimited=is_unlimited,
        writes_anywhere=any(scan.writes_anywhere for scan in scans),
        altered=tuple(sorted(altered)),
        aliases=tuple(sorted(aliases)),
        suspected=tuple(sorted(suspected)),
    )


def _worth_scanning(db: Database, path: str) -> list[Key]:
    """A file's definitions, without those whose text shows that they write to no module."""
    texts = {key: inputs.text_of(db, key) for key in inputs.keys(db, path)}
    sure = {key for key, text in texts.items() if _TELLING.search(text) or not text.isascii()}
    scans = [_scan(db, key) for key in texts if key in sure]
    imported = {
        name for scan in scans for name, target in scan.imports if target.partition(".")[0] != "typing"
    }
    renamed = {name for scan in scans for name, target in scan.imports if target.rpartition(".")[2] in _DOORS}
    if "*" in imported or renamed or any(_MODULE_LOOKUPS & (scan.names | scan.attributes) for scan in scans):
        return list(texts)
    # A name with a capital is a class's or a constant's, and matters only if its attribute is assigned.
    valued = "|".join(name for name in sorted(imported) if not name.lstrip("_")[:1].isupper()) or "$^"
    stored = "|".join(sorted(imported)) or "$^"
    used = re.compile(
        rf"(?<![\w.])(?:(?:{valued})\b(?![\w.]*\()|(?:{stored})\.[\w.]+\s*(?:,|\S{{0,2}}=(?!=)))"
    )
    return [key for key, text in texts.items() if key in sure or used.search(text)]


@Query
def _scan(db: Database, key: Key) -> _Scan:
    scope = definition(db, key).scope
    header = [node for node, _ in header_nodes(scope)]
    parts = [*header, *scope.nodes]
    bases = {node.value for node in parts if type(node) is nodes.Attribute and node.name not in _SETTERS}
    called = {node.func for node in parts if type(node) is nodes.Call}
    targets = [target for node in parts for target in targets_of(node)]
    names = {node.id for node in parts if type(node) is nodes.Name}
    attributes = {node.name for node in parts if type(node) is nodes.Attribute}
    bound = {name for node in header if type(node) is nodes.NamedExpr for name in nodes.names_in(node.target)}
    if scope.kind is not ScopeKind.FUNCTION:
        bound |= scope.outer_names
    # Outside a function, `vars()` and `locals()` are `globals()`.
    outside = header if scope.kind is ScopeKind.FUNCTION else parts
    given_object = {node.func for node in outside if type(node) is nodes.Call and node.args}
    opens_own = any(nodes.dotted(node) in ("vars", "locals") and node not in given_object for node in outside)
    # A parameter that is named like a module is no use of that module.
    own = {param.name for param in scope.params} - {n.name for n in parts if type(n) is nodes.Alias}
    said = {statement.value for statement in scope.body if type(statement) is nodes.ExprStmt}
    texts = [node.value for node in parts if type(node) is nodes.Str and node.value and node not in said]
    labels = [
        getattr(node, "keyword", None) or getattr(node, "name", "")
        for node in (*targets, *(a for c in scope.calls for a in c.args))
    ]
    return _Scan(
        imports=frozenset((node.name, node.target) for node in parts if type(node) is nodes.Alias),
        stores=frozenset(
            (holder, target.name)
            for target in targets
            if type(target) is nodes.Attribute
            and (holder := nodes.dotted(target.value) or "") not in ("self", "cls")
        ),
        values=frozenset(
            name
            for node in parts
            if node not in bases and node not in called and (name := nodes.dotted(node))
            if node in header or name.partition(".")[0] not in own
        ),
        bound=frozenset(bound),
        names=frozenset(names),
        attributes=frozenset(attributes),
        spelled=frozenset(
            part for text in texts if re.fullmatch(r"[\w.]+", text) for part in text.split(".")
        ),
        words=frozenset((*labels, *re.findall(r"\w+", canonical(" ".join(texts))))),
        opens_own_module=opens_own
        or ("__name__" in names and not _MODULE_LOOKUPS.isdisjoint(names | attributes)),
        set_by_name=frozenset(name for call in scope.calls for name in _set_by_name(call)),
        altered=frozenset(
            function.rpartition(".")[2]
            for node in parts
            if type(node) is nodes.Attribute
            and (node.name == "__kwdefaults__" or (node.name in FUNCTION_PARTS and node in targets))
            and (function := nodes.dotted(node.value))
        ),
        writes_anywhere=_writes_anywhere(parts, targets),
    )


def _set_by_name(call: nodes.Call) -> Iterator[str]:
    if call.name == "multiple":
        yield from (arg.keyword for arg in call.args if arg.keyword)
    elif call.name in ("exec", "setattr", "delattr") and not _is_on_instance(call):
        text = call.argument(0 if call.name == "exec" else 1)
        if isinstance(text, nodes.Str):
            yield from re.findall(r"\w+", canonical(text.literal_text))


def _is_on_instance(call: nodes.Call) -> bool:
    return bool(call.args) and nodes.dotted(call.args[0].value) in ("self", "cls")


def _writes_anywhere(parts: Sequence[nodes.Node], targets: Sequence[nodes.Node]) -> bool:
    """Whether it may write to a frame's or a function's globals, or to a module with a computed name."""
    read = {node.value for node in parts if type(node) is nodes.Subscript and node not in targets}
    read |= {node.value for node in parts if type(node) is nodes.Attribute and node.name in _READING_METHODS}
    read |= {operand for node in parts if type(node) is nodes.Compare for operand in node.operands}
    read |= {node.iter for node in parts if isinstance(node, nodes.For | nodes.Loop)}
    unread = [node for node in parts if node not in read]
    if any(type(node) is nodes.Attribute and node.name in ("__globals__", "f_globals") for node in unread):
        return True
    found = {node for node in parts if _is_lookup(node)}
    variables = {
        nodes.dotted(target)
        for node in parts
        if type(node) is nodes.Assign and node.value in found
        for target in node.targets
    }
    holders = [holder for node in unread if (holder := _opened_by(node))]
    return any(holder in found or nodes.dotted(holder) in variables - {None} for holder in holders)


def _is_lookup(node: nodes.Node) -> bool:
    """Whether a node looks up a module by a computed name other than `__name__`."""
    key: nodes.Expr | None = None
    if type(node) is nodes.Subscript and _is_module_table(node.value):
        key = node.index
    elif type(node) is nodes.Call and (
        node.name in ("import_module", "getmodule")
        or (type(node.func) is nodes.Attribute and _is_module_table(node.func.value))
    ):
        key = node.argument(0)
    is_literal = isinstance(key, nodes.Str) and key.value is not None
    return key is not None and not is_literal and nodes.dotted(key) != "__name__"


def _is_module_table(node: nodes.Expr) -> bool:
    return nodes.dotted(node) in ("sys.modules", "modules")


def _opened_by(node: nodes.Node) -> nodes.Expr | None:
    """The object on which a node may set an attribute whose name is computed."""
    if type(node) is nodes.Attribute and node.name == "__dict__":
        return node.value
    if type(node) is nodes.Call and node.name in ("setattr", "delattr", "vars"):
        name = node.argument(1)
        return None if isinstance(name, nodes.Str) and name.value else node.argument(0)
    return None


def targets_of(node: nodes.Node) -> list[nodes.Node]:
    """What a statement or clause assigns or deletes, unpacked."""
    pending: list[nodes.Node] = list(node.targets) if type(node) is nodes.Assign else []
    if isinstance(target := getattr(node, "target", None), nodes.Expr):
        pending.append(target)
    found = []
    while pending:
        if isinstance(part := pending.pop(), nodes.Display | nodes.Starred):
            pending += nodes.children(part)
        else:
            found.append(part)
    return found
