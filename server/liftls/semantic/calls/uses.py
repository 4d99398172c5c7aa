"""The code that may use a function, found by following the names that lead to it.

The search starts with the function's own name, or with its class's for a special method. Where a use puts
it under another name (an alias, a table, a field or a function's result), that name is searched too.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from liftls.db.queries import Database
from liftls.semantic import classes, modules, symbols
from liftls.semantic.calls import attributes, registrations, results, tables
from liftls.semantic.calls.evaluator import Evaluator
from liftls.semantic.calls.mentions import (
    MOST_FILES_PER_NAME,
    definitions_spelling,
    loaded,
    others_spelling,
    others_with,
)
from liftls.semantic.calls.sites import Actual
from liftls.semantic.calls.values import (
    Class,
    Function,
    Object,
    Partial,
    Property,
    Table,
    Value,
    Values,
    is_open,
)
from liftls.semantic.inputs import (
    MODULE,
    Definition,
    Symbol,
    Word,
    definition,
    definitions_with,
    keys_below,
    members,
    unread_words,
)
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Scope, ScopeKind

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


class Uses(NamedTuple):
    # Each definition that spells one of the names, with the nodes there that may stand for the function.
    by_user: dict[Key, list[nodes.Node]]
    # The modules in which one of the names stands in code that could not be read.
    unread: list[Key]


def uses_of(db: Database, key: Key, *, is_exact: bool, is_near: bool = False) -> Uses:
    """Unless it `is_exact`, each definition that calls something of that name is taken, without its nodes.

    If it `is_near`, a name that very many files have counts only where its module or class is named too.
    """
    return _Search(db, key, is_near).run(is_exact)


class _Search(Evaluator):
    def __init__(self, db: Database, key: Key, is_near: bool) -> None:
        super().__init__(db)
        self._key, self._here, self._is_near = key, definition(db, key), is_near
        self._own_name, owner = key.name.rpartition(".")[2], self._here.owner
        self._is_special = bool(owner) and self._own_name.startswith("__") and self._own_name.endswith("__")
        own = [Ref(owner, key.path)] if owner else []
        below = [*own, *classes.subclasses(db, own[0])] if own else []
        # The classes whose instances may run it, or may be of a class that does.
        self._related = {ancestor for cls in below for ancestor in symbols.mro_wide(db, cls) if ancestor.path}
        self._below = below
        named_classes = [cls.name.rpartition(".")[2] for cls in below] if self._is_special else []
        self._first_names = dict.fromkeys([self._own_name, *named_classes])
        self._is_property = type(results.defined(self, key._replace(variant=""))[0]) is Property

    def looks_everywhere(self) -> bool:
        return True

    def run(self, is_exact: bool) -> Uses:
        db, uses, searched = self.db, Uses({user: [] for user in self._nameless_users()}, []), set()
        # Each name, with the file in which the function has come under it.
        names = [(name, self._key.path) for name in (*self._first_names, *self._stores_of_decorators())]
        for name, home in names:
            for path in (
                self._files(name, home) if name.isidentifier() and (name, home) not in searched else ()
            ):
                if (name, path) in searched:
                    continue
                searched.add((name, path))
                if name in unread_words(db, path):
                    uses.unread.append(Key(path, MODULE))
                names += [(other, path) for other in self._search_file(uses, path, name, is_exact)]
        return uses

    def _search_file(self, uses: Uses, path: str, name: str, is_exact: bool) -> Iterator[str]:
        """Add a file's uses of a name, and give the other names under which those leave the function."""
        db, is_plain = self.db, name == self._own_name and not is_exact
        binders = [binder for how, binder in members(db, Symbol(path, "", name)) if how == "assignment"]
        storing = {*definitions_with(db, (path, Word("mentions", name))), *binders} if is_plain else ()
        for user in dict.fromkeys([*definitions_spelling(db, path, name), *binders]):
            if is_plain:
                uses.by_user.setdefault(user, [])
                if user not in storing or self._is_property:
                    continue
            here = definition(db, user)
            for node in _spelled(here.scope, name):
                if self._may_be(here, node, name):
                    uses.by_user.setdefault(user, []).append(node)
                    yield from self._stores(here, node)

    def _files(self, name: str, home: str) -> list[str]:
        if name == self._own_name and self._is_special:  # Only related classes call it by that name.
            return sorted({cls.path for cls in self._related if cls.path})
        if name == self._own_name and self._here.enclosing and not self._here.owner:
            return [self._key.path]
        db, others = self.db, others_spelling(self.db, home, name)
        if len(others) <= MOST_FILES_PER_NAME or (name in self._first_names and not self._is_near):
            return loaded(db, home, others)
        if members(db, Symbol(home, "", name)):
            ties = [f"import {name}", f"import {modules.last_name(home)}"]
        elif name == self._own_name:
            ties = [f"import {cls.name}" for cls in self._below] + [f"import {modules.last_name(home)}"]
        else:
            ties = []
        return loaded(db, home, others & others_with(db, home, ties))

    def _nameless_users(self) -> Iterator[Key]:
        """Those that may reach it by a computed name, or reach a special method through `self` or `cls`."""
        db, path = self.db, self._key.path
        if not self._related:
            yield from (
                user for word in ("getattr", "globals") for user in definitions_spelling(db, path, word)
            )
        for name, home in sorted(self._related):
            if self._is_special:
                yield from keys_below(db, home or "", name)
            else:
                users = definitions_spelling(db, home or "", "getattr")
                yield from (user for user in users if user.name.startswith(f"{name}."))

    def _may_be(self, here: Definition, node: nodes.Node, name: str) -> bool:
        if not isinstance(node, nodes.Name | nodes.Attribute):
            return name == self._own_name or type(node) is nodes.Alias
        if type(node) is nodes.Attribute and name == self._own_name:
            holders = self.of(here, node.value)
            if any(is_open(holder) or self._is_related(holder) for holder in holders):
                return True
        call = here.scope.parents.get(node)
        values = self.of(here, node)
        if type(call) is nodes.Call and call.func is node and name != self._own_name:
            values += self.of(here, call)
        return self._holds(registrations.filled(self, here, values), set())

    def _is_related(self, holder: Value) -> bool:
        """Whether an attribute of an object may be the method, its own or a subclass's."""
        if not isinstance(holder, Object) or holder.cls not in self._related:
            return False
        inherits = attributes.homes_of(self.db, (holder.cls, self._own_name, None)).in_class
        is_own = inherits is not None and inherits[:2] == (self._key.path, self._here.owner)
        return is_own or (holder.precision != "exact" and holder.cls not in self._below)

    def _holds(self, values: Values, seen: set[Value]) -> bool:
        for value in values:
            if value in seen:
                continue
            seen.add(value)
            inner: Values = ()
            if type(value) is Function:
                if value.target == self._key:
                    return True
                inner = tuple(held for _, captured in value.captured for held in captured)
            elif isinstance(value, Object) and self._is_special and value.cls in self._below:
                if type(value) is Class or self._own_name not in _CONSTRUCTORS:
                    return True
            elif type(value) is Partial:
                inner = value.callees
            elif type(value) is Table:
                inner = registrations.filled(self, None, tables.subscript(self, (value,), None))
            if self._holds(inner, seen):
                return True
        return False

    def _stores(self, here: Definition, node: nodes.Node) -> Iterator[str]:
        """The names under which a use may leave the function."""
        scope = here.scope
        if type(node) is nodes.Alias:
            yield node.name
        if not isinstance(node, nodes.Name | nodes.Attribute):
            return
        parent = scope.parents.get(node)
        if (
            type(parent) is nodes.Call
            and parent.func is node
            and not self._holds(self.of(here, parent), set())
        ):
            return
        yield from self._kept_as(here, node, set())
        if scope.kind is ScopeKind.FUNCTION and self._holds(results.of(self, (Function(here.key),)), set()):
            yield here.key.name.rpartition(".")[2]

    def _kept_as(self, here: Definition, node: nodes.Node, seen: set[nodes.Node]) -> Iterator[str]:
        """The globals, fields and tables that get a value, from its statement or from a callee."""
        scope, statement = here.scope, node
        seen.add(node)
        for statement in scope.ancestors(node):
            if type(statement) is nodes.Arg and type(call := scope.parents.get(statement)) is nodes.Call:
                callees = results.callees(self, here, call.func)
                yield from self._kept_by(callees, results.actuals_of(call, here.key), statement.value, seen)
            if isinstance(statement, nodes.Stmt):
                break
        for name, _, _, added in registrations.additions(scope):
            if added.value and nodes.contains(added.value, node):
                yield name
        for name, bindings in scope.bindings.items():
            if all(binding.node is not statement for binding in bindings):
                continue
            if "." in name or name in scope.outer_names or scope.kind is not ScopeKind.FUNCTION:
                yield name.rpartition(".")[2]
            else:
                yield from self._uses_kept_as(here, name, seen)

    def _uses_kept_as(self, here: Definition, name: str, seen: set[nodes.Node]) -> Iterator[str]:
        for use in here.scope.uses.get(name, ()):
            parent = here.scope.parents.get(use)
            is_whole = type(parent) is not nodes.Attribute and getattr(parent, "func", None) is not use
            if is_whole and use not in seen:
                yield from self._kept_as(here, use, seen)

    def _kept_by(
        self, callees: Values, actuals: tuple[Actual, ...], given: nodes.Expr | None, seen: set[nodes.Node]
    ) -> Iterator[str]:
        """Where some functions or constructors keep one of their arguments."""
        for callee in callees:
            for function in registrations.entered_by(self, callee):
                for parameter, passed in results.bound_arguments(self, function, actuals).items():
                    if any(actual.value is given for actual in passed):
                        yield from self._uses_kept_as(
                            definition(self.db, parameter.key), parameter.name, seen
                        )

    def _stores_of_decorators(self) -> Iterator[str]:
        node = self._here.scope.node
        for decorator in node.decorators if node else ():
            yield from self._kept_by(self.of(self._here, decorator), (Actual(None),), None, set())


def _spelled(scope: Scope, name: str) -> Iterator[nodes.Node]:
    """The names, attributes, strings and renaming imports in a definition that spell a name."""
    yield from scope.uses.get(name, ())
    roots = [*(scope.node.decorators if scope.node else ()), *(param.default for param in scope.params)]
    header = [node for root in roots if root for node in nodes.walk(root)]
    yield from (node for node in header if type(node) is nodes.Name and node.id == name)
    for node in (*header, *scope.nodes):
        match node:
            case nodes.Attribute(name=spelled) | nodes.Str(value=spelled) if spelled == name:
                yield node
            case nodes.Alias() if node.target.endswith(f".{name}") and node.name != name:
                yield node
