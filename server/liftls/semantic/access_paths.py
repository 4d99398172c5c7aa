"""Turn an expression into an access path, using only the scopes around it.

An access path is a root and the steps from there, each an attribute or `()` for a call. After `import os`,
`env = os.environ.copy()` gives `env.get` the root `os` and the steps `environ`, `copy`, `()`, `get`. It holds
no positions, so an edit that leaves a name's meaning alone invalidates nothing that reads its path.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from liftls.db.queries import Database, Query, Stored
from liftls.semantic.inputs import Definition, Symbol, definition, headings, imports, keys_in, members
from liftls.syntax import nodes
from liftls.syntax.facts import Binding, Key, ScopeKind

CALL = "()"
# In an annotation, these stand for their first argument.
_QUALIFIERS = ("Optional", "Annotated", "Final", "ClassVar")
_QUOTED_CLASS = re.compile(r"([\w.]+)(?: \| None)?")
_CLASS_NAME = re.compile(r"_*[A-Z].*[a-z]")


class AccessPath(NamedTuple):
    """`head` has an import's target, a slot's name, a definition's name, or the class that calls `super`.

    A *slot* is a name in the namespace of a module, a class or a function.
    """

    root: Literal["import", "slot", "definition", "super"]
    head: Symbol
    steps: tuple[str, ...] = ()

    def then(self, *steps: str) -> AccessPath:
        return AccessPath(self.root, self.head, self.steps + steps)


# Gives the access path of a bare name.
_Names = Callable[[str], AccessPath | None]


def receiver_of(here: Definition) -> nodes.Param | None:
    """The `self` or `cls` of a method."""
    params = here.scope.params if here.owner else ()
    if not params or params[0].stars or params[0].passing is nodes.Passing.KEYWORD_ONLY:
        return None
    is_static = has_decorator(here, "staticmethod") and not here.key.name.endswith(".__new__")
    return None if is_static else params[0]


def has_decorator(here: Definition, *names: str) -> bool:
    node = here.scope.node
    return node is not None and any(decorator_name(decorator) in names for decorator in node.decorators)


def decorator_name(node: nodes.Expr) -> str:
    return (nodes.dotted(node.func if isinstance(node, nodes.Call) else node) or "").rpartition(".")[2]


def binder_of(db: Database, here: Definition, name: str) -> Definition | None:
    """The scope around `here`, itself included, that binds `name`. None means the module."""
    while name not in here.scope.bindings or name in here.scope.outer_names:
        if here.enclosing is None:
            return None
        here = definition(db, here.enclosing)
    return here


def chain_of(db: Database, here: Definition, node: nodes.Expr) -> AccessPath | None:
    """The access path of an expression in a definition's body."""
    return _path_of(here, node, partial(_in_body, db, here))


def _path_of(here: Definition, node: nodes.Expr, names: _Names) -> AccessPath | None:
    steps: list[str] = []
    while type(node) is not nodes.Name:
        if type(node) is nodes.Attribute:
            steps.append(node.name)
            node = node.value
        elif type(node) is nodes.Call:
            if here.owner and type(node.func) is nodes.Name and node.func.id == "super":
                return AccessPath("super", Symbol(here.key.path, "", here.owner), tuple(steps[::-1]))
            steps.append(CALL)
            node = node.func
        elif isinstance(node, nodes.Await | nodes.NamedExpr):
            node = node.value
        else:
            return None
    root = names(node.id)
    return root.then(*steps[::-1]) if root and steps else root


def _global(path: str, name: str) -> AccessPath:
    return AccessPath("slot", Symbol(path, "", name))


def _import_path(path: str, target: str) -> AccessPath:
    return AccessPath("import", Symbol(path, "", target))


def _in_body(db: Database, here: Definition, name: str) -> AccessPath | None:
    if binder := binder_of(db, here, name):
        return _local_paths(db, binder.key).get(name)
    if here.owner and here.scope.kind is not ScopeKind.FUNCTION:
        # A class's body sees its earlier methods. A later one does not yet hide a global.
        slot = Symbol(here.key.path, here.owner, name)
        defined = next((member.key for member in members(db, slot) if member.how == "definition"), None)
        if defined and (not members(db, slot._replace(namespace="")) or is_above(db, defined, here)):
            return AccessPath("slot", slot)
    return _global(here.key.path, name)


def is_above(db: Database, member: Key, body: Definition) -> bool:
    """Whether a class defines a member before a run of its statements."""
    order = keys_in(db, (member.path, body.owner or ""))
    return body.key in order and member in order[: order.index(body.key)]


def _in_header(db: Database, key: Key, name: str) -> AccessPath | None:
    """Bases and annotations see the classes that are nested beside the definition, but not its own names."""
    namespace = key.name.rpartition(".")[0]
    if not namespace:
        return _global(key.path, name)
    if (beside := Key(key.path, f"{namespace}.{name}")) != key and is_class_key(db, beside):
        return AccessPath("slot", Symbol(key.path, namespace, name))
    enclosing = (heading := headings(db, key)) and heading.enclosing
    return _in_body(db, definition(db, enclosing), name) if enclosing else _global(key.path, name)


def is_class_key(db: Database, key: Key) -> bool:
    heading = headings(db, key)
    return heading is not None and heading.kind is ScopeKind.CLASS


@Query
def _local_paths(db: Database, key: Key) -> dict[str, AccessPath]:
    """For each name that a scope binds, the access path that its bindings agree on."""
    here = definition(db, key)
    bindings = here.scope.bindings
    own = {name: None for name in bindings if "." not in name and name not in here.scope.outer_names}
    is_class_body = here.owner and here.scope.kind is not ScopeKind.FUNCTION
    found: dict[str, AccessPath | None] = {}

    def names(name: str) -> AccessPath | None:
        if name not in own:
            return _in_body(db, here, name)
        if name not in found:
            # What it means within its own value. In a class, `date: date` takes the module's `date`.
            found[name] = _global(here.key.path, name) if is_class_body else None
            found[name] = _agreed(_bound_paths(db, here, name, bindings[name], names))
        return found[name]

    return {name: path for name in own if (path := names(name))}


def _bound_paths(
    db: Database, here: Definition, name: str, bindings: Sequence[Binding], names: _Names
) -> Iterator[AccessPath | None]:
    path = here.key.path
    for node, value in bindings:
        if type(node) is nodes.Alias:  # Later bindings are fallbacks for a failed import.
            yield _import_path(path, node.target)
            return
        if type(node) is nodes.Param:
            yield _parameter_path(db, here, node)
        elif isinstance(node, nodes.FunctionDef | nodes.ClassDef):
            namespace = here.key.name if here.scope.node else here.owner or ""
            yield AccessPath("slot", Symbol(path, namespace, name))
        elif type(node) is nodes.Assign and node.annotation:
            yield (_path_of(here, value, names) if value else None) or _instance(here, node.annotation, names)
        elif not nodes.is_none(value):
            yield _path_of(here, value, names) if value else None


def _parameter_path(db: Database, here: Definition, param: nodes.Param) -> AccessPath | None:
    if here.owner and param in here.scope.params[:1] and receiver_of(here):
        is_class = has_decorator(here, "classmethod") or here.key.name.endswith(".__new__")
        return AccessPath("definition", Symbol(here.key.path, "", here.owner), () if is_class else (CALL,))
    if param.annotation and not param.stars:
        return _instance(here, param.annotation, partial(_in_header, db, here.key))
    return None


def _instance(here: Definition, annotation: nodes.Expr, names: _Names) -> AccessPath | None:
    """The access path of a value of an annotated type."""
    match annotation:
        case nodes.BinOp(op="|", left=inner, right=nodes.Constant(value=None)):
            return _instance(here, inner, names)
        case nodes.Subscript(value=generic, index=index):
            is_qualifier = (nodes.dotted(generic) or "").rpartition(".")[2] in _QUALIFIERS
            first = next(iter(index.items), index) if isinstance(index, nodes.Display) else index
            return _instance(here, first if is_qualifier else generic, names)
        case nodes.Str(value=str(text)) if found := _QUOTED_CLASS.fullmatch(text):
            head, *steps = found[1].split(".")
            root = names(head)
            return root and root.then(*steps, CALL)
    cls = _path_of(here, annotation, names)
    return cls and cls.then(CALL)


def _agreed(paths: Iterable[AccessPath | None]) -> AccessPath | None:
    agreed = None
    for path in paths:
        if path is None or (agreed and path != agreed):
            return None
        agreed = path
    return agreed


def slot_bindings(db: Database, slot: Symbol) -> list[tuple[Definition, list[Binding]]]:
    """The statements that assign a module's or class's name, by scope."""
    found = []
    for how, key in members(db, slot):
        if how in ("assignment", "attribute"):
            here = definition(db, key)
            name = slot.name if how == "assignment" else f"{here.scope.params[0].name}.{slot.name}"
            found.append((here, here.scope.bindings[name]))
    return found


@Query
def slot_chain(db: Database, slot: Symbol) -> AccessPath | None:
    """The access path that a slot's bindings agree on. For a global, an `import` root is its own import."""
    found = members(db, slot)
    if found and found[0].how == "assignment" and (imported := imports(db, slot)):
        return _import_path(slot.path, imported[0].target)
    paths: list[AccessPath | None] = []
    for how, key in found:
        if how == "attribute":
            paths += _attribute_paths(db, key).get(slot.name, ())
        elif how == "assignment":
            paths += _assigned_paths(db, definition(db, key), slot.name)
    defined = [key for how, key in found if how == "definition"]
    if paths and all(path and path.root == "import" for path in paths) and defined and not slot.namespace:
        # A definition beside an import is its fallback, and one further down replaces it.
        beside = (binding.node for _, bindings in slot_bindings(db, slot) for binding in bindings)
        if sum(isinstance(node, nodes.FunctionDef | nodes.ClassDef) for node in beside) == len(defined):
            defined = []
        elif found[-1].how == "definition":
            paths = []
    own = [AccessPath("definition", Symbol(slot.path, "", key.name)) for key in defined]
    return _agreed([*own, *paths]) if len(own) < 2 else None


def _assigned_paths(db: Database, here: Definition, name: str) -> Iterable[AccessPath | None]:
    bindings = [
        binding
        for binding in here.scope.bindings[name]
        if not isinstance(binding.node, nodes.FunctionDef | nodes.ClassDef)
    ]
    if here.scope.kind is ScopeKind.FUNCTION:
        return _bound_paths(db, here, name, bindings, partial(_in_body, db, here))
    if here.owner:

        def names(used: str) -> AccessPath | None:
            return _global(here.key.path, name) if used == name else _in_body(db, here, used)

        return _bound_paths(db, here, name, bindings, names)
    value = bindings[0].value if len(bindings) == 1 else None
    if type(value) is nodes.Subscript and _is_generic_alias(name, value):
        return [_path_of(here, value.value, partial(_global, here.key.path))]
    imports = [binding for binding in bindings if type(binding.node) is nodes.Alias]
    return _bound_paths(db, here, name, imports or bindings, partial(_global, here.key.path))


def _is_generic_alias(name: str, value: nodes.Subscript) -> bool:
    """Whether it reads like `Orders = Repository[Order]`."""
    generic = (nodes.dotted(value.value) or "").rpartition(".")[2]
    is_class = generic not in (*_QUALIFIERS, "Union", "Literal", "Callable") and _CLASS_NAME.match(generic)
    return bool(is_class and _CLASS_NAME.match(name))


@Stored
def _attribute_paths(db: Database, key: Key) -> dict[str, tuple[AccessPath | None, ...]]:
    """The access paths of what a method assigns to each attribute of its receiver."""
    here = definition(db, key)
    prefix, names = f"{here.scope.params[0].name}.", partial(_in_body, db, here)
    return {
        name.removeprefix(prefix): tuple(dict.fromkeys(_bound_paths(db, here, name, bindings, names)))
        for name, bindings in here.scope.bindings.items()
        if name.startswith(prefix)
    }


@Query
def class_bases(db: Database, key: Key) -> tuple[AccessPath | None, ...] | None:
    """None if `key` is not a class."""
    heading = headings(db, key)
    if heading is None or heading.kind is not ScopeKind.CLASS:
        return None

    def names(name: str) -> AccessPath | None:
        if name != key.name:
            return _in_header(db, key, name)
        # In `class Error(Error)`, the base is what the name meant before.
        scopes = (scope for scope, _ in slot_bindings(db, Symbol(key.path, "", name)))
        return _agreed(path for scope in scopes for path in _assigned_paths(db, scope, name))

    if all(heading.bases):
        dotted = (base.split(".") for base in heading.bases)
        return tuple((root := names(head)) and root.then(*steps) for head, *steps in dotted)
    here = definition(db, key)
    assert isinstance(here.scope.node, nodes.ClassDef)
    bases = [arg.value for arg in here.scope.node.bases if arg.keyword is None]
    return tuple(
        _path_of(here, base.value if type(base) is nodes.Subscript else base, names) for base in bases
    )
