"""Work out the values of an expression: which functions, classes, instances and tables it may be.

A variable has the values of the assignments that reach it, and a call those that its function returns. Each
such *source* is evaluated once, on demand. One that is met again while it is under way gives what it has so
far, which ends every cycle.

Sources that many functions need, such as results and fields, are memoised as queries. Queries must not form
a cycle, so each source has a *rank*, a checksum of its name: it asks for the query of a source with a higher
rank, and evaluates any other itself. A chain of n sources then takes about n log n steps in all.
"""

from __future__ import annotations

import builtins
import re
import typing
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any
from zlib import crc32

from liftls.db.queries import Database, Query
from liftls.flow.use_def import reaching
from liftls.semantic import access_paths, symbols
from liftls.semantic.calls import attributes, results, tables
from liftls.semantic.calls.sites import Actual, LambdaTarget
from liftls.semantic.calls.values import (
    ANYTHING,
    DECLARED,
    Class,
    Function,
    Instance,
    Module,
    Object,
    Parameter,
    Table,
    Value,
    Values,
    is_open,
    join,
    unknown_part,
)
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Definition, Symbol, definition, imports, members
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Binding, Key, ScopeKind

Source = Callable[..., Iterable[Values]]

_BUILTINS = frozenset(dir(builtins))
_PLAIN_TYPE_WORDS = frozenset([*_BUILTINS, *typing.__all__, "typing", "t", "collections", "abc"])
_CLASS_METHODS = (".__new__", ".__init_subclass__", ".__class_getitem__")


@Query
def _shared(db: Database, wanted: tuple[Source, Key | Symbol, tuple[Hashable, ...]]) -> Values:
    source, subject, details = wanted
    return Evaluator(db, _rank(subject)).once(source, subject, *details)


def _rank(subject: Key | Symbol) -> int:
    return crc32(f"{subject[1]} {subject[2]}".encode(errors="replace"))


class Evaluator:
    """Valid only within the query that made it."""

    def __init__(self, db: Database, rank: int = -1) -> None:
        self.db, self._rank = db, rank
        self._sources: dict[Hashable, Values | list[Values]] = {}
        self._calls: dict[nodes.Node, Values] = {}
        self.under_way = 0

    def once(self, source: Source, *args: Any) -> Values:
        """The join of all that `source(self, *args)` yields."""
        known = self._sources.get((source, args))
        if known is None:
            self._sources[source, args] = groups = []
            self.under_way += 1
            for values in source(self, *args):
                groups.append(values)
            self.under_way -= 1
            self._sources[source, args] = known = join(groups)
        elif isinstance(known, list):
            known[:] = [join(known)]
            return known[0]
        return known

    def shared(self, source: Source, subject: Key | Symbol, *details: Hashable) -> Values:
        """The same, memoised for other functions too."""
        if self._rank < 0 or _rank(subject) > self._rank:
            return _shared(self.db, (source, subject, details))
        return self.once(source, subject, *details)

    def holder(self, here: Definition, node: nodes.Expr, name: str) -> Values:
        """The values of an expression whose attribute `name` is taken."""
        return self.of(here, node)

    def redefiners(self, holder: Object, name: str, after: Ref | None) -> Sequence[Ref]:
        """The subclasses to look into as well."""
        return ()

    def looks_everywhere(self) -> bool:
        """Whether to search other files too for what is passed to a function that stores it."""
        return False

    def own_class(self, here: Definition, owner: str) -> Ref:
        """The class of a method's receiver."""
        return Ref(owner, here.key.path)

    def of(self, here: Definition, node: nodes.Expr) -> Values:
        if type(node) is nodes.Name:
            return self._name(here, node)
        if type(node) is nodes.Attribute:
            return attributes.read(self, here, node)
        if type(node) is nodes.Call:
            if (known := self._calls.get(node)) is None:
                known = self._calls[node] = results.of_call(self, here, node)
            return known
        match node:
            case nodes.Constant() | nodes.Str():
                return () if nodes.is_none(node) else ANYTHING
            case nodes.Await() | nodes.NamedExpr():
                return self.of(here, node.value)
            case nodes.IfExp(body=first, orelse=second) | nodes.BoolOp(left=first, right=second):
                return join([self.of(here, first), self.of(here, second)])
            case nodes.Lambda():
                return (Function(LambdaTarget(here.key, node)),)
            case nodes.Display() | nodes.Dict() | nodes.Comprehension():
                return (tables.of_display(here, node),)
            case nodes.Subscript():
                return self.once(tables.subscripted, here, node)
            case nodes.BinOp():
                return self.once(results.of_operator, here, node)
        return ANYTHING

    def of_actual(self, actual: Actual) -> Values:
        if actual.value is None or actual.home is None:
            return ANYTHING
        values = self.of(definition(self.db, actual.home), actual.value)
        return tables.iterated(self, values) if actual.is_item else values

    def _name(self, here: Definition, use: nodes.Name) -> Values:
        name, scope, path = use.id, here.scope, here.key.path
        in_header = scope.node is not None and use.start < scope.node.header_end
        if name in scope.bindings and name not in scope.outer_names and not in_header:
            return self._local(here, use)
        if here.owner and (in_header or scope.kind is not ScopeKind.FUNCTION):
            slot = Symbol(path, here.owner, name)
            if any(how != "attribute" and key != here.key for how, key in members(self.db, slot)):
                return self.shared(slot_values, slot)
        outer = here.enclosing and symbols.binder_of(self.db, definition(self.db, here.enclosing), name)
        return self.once(_variable, outer, name) if outer else self.global_name(path, name)

    def _local(self, here: Definition, use: nodes.Name) -> Values:
        bindings = here.scope.bindings[use.id]
        if here.scope.kind is not ScopeKind.FUNCTION:
            # Other runs of the module or the class body may bind it too.
            slot = Symbol(here.key.path, here.owner or "", use.id)
            if any(how != "attribute" and key != here.key for how, key in members(self.db, slot)):
                return self.shared(slot_values, slot) if here.owner else self.global_name(slot.path, use.id)
        # No binding reaches a use in dead code, or a name that stands for `self` in `super()`.
        seen = reaching(FunctionContext(self.db, here.key), use) if len(bindings) > 1 else None
        if not seen:
            return self.once(_variable, here, use.id)
        if all(type(binding.node) is nodes.Alias for binding in seen):  # The others are fallbacks.
            seen = seen[:1]
        found = [self.once(_bound, here, use.id, binding) for binding in seen]
        return join([*found, self.once(_set_by_closures, here, use.id)])

    def global_name(self, path: str, name: str) -> Values:
        return self.once(_global, path, name)

    def at(self, binding: Ref | None) -> Values:
        """The values of what a lookup in `symbols` has found."""
        if binding is None:
            return ANYTHING
        name, path = binding
        if path is None:
            return (name,)
        return self.shared(slot_values, Symbol(path, "", name)) if name else (Module(path),)

    def declared(self, here: Definition, annotation: nodes.Expr) -> Values:
        """A value of an annotated type."""
        chain = access_paths._instance(here, annotation, partial(access_paths._in_header, self.db, here.key))
        ref = chain and symbols.follow_wide(self.db, chain)
        if ref and symbols.is_class(self.db, cls := Ref(ref.name.removesuffix(CALL), ref.path)):
            return (Instance(cls, "declared"),)
        is_named = ref and not ref.path and not ref.name.startswith(("typing", "collections.abc."))
        found: Values = (ref.name,) if ref and is_named else ()
        if not found or type(annotation) is nodes.Subscript:
            written = re.findall(r"\w+", here.scope.source[annotation.start : annotation.end])
            found += () if _PLAIN_TYPE_WORDS.issuperset(written) else (DECLARED,)
        return found or ANYTHING

    def or_declared(self, values: Values, here: Definition, annotation: nodes.Expr | None) -> Values:
        """An annotation stands in for what is not known of a value."""
        known = tuple([value for value in values if not is_open(value)])
        if annotation is None or (known and known == values and not any(map(_says_little, known))):
            return values
        declared = self.declared(here, annotation)
        if isinstance(declared[0], Instance):
            return join([tuple([value for value in known if not _says_little(value)]), declared])
        return join([known if type(declared[0]) is str else values, declared if declared != ANYTHING else ()])


def _says_little(value: Value) -> bool:
    return type(value) is Table or (type(value) is str and value.endswith(CALL))


def _global(ev: Evaluator, path: str, name: str) -> Iterator[Values]:
    binding = symbols.lookup(ev.db, (path, name))
    if binding or members(ev.db, Symbol(path, "", name)):
        yield ev.at(binding)
    else:
        yield (f"builtins.{name}" if name in _BUILTINS else name,)


def slot_values(ev: Evaluator, slot: Symbol, on_instance: bool = False) -> Iterator[Values]:
    """What a module or a class has under a name, or else what methods assign to that field."""
    for how, key in members(ev.db, slot):
        if how == "definition" and not on_instance:
            yield results.defined(ev, key)
        elif how == ("attribute" if on_instance else "assignment"):
            if not on_instance and (imported := imports(ev.db, slot)):
                yield ev.at(symbols.lookup_import(ev.db, (slot.path, imported[0].target)))
                return
            here = definition(ev.db, key)
            name = f"{here.scope.params[0].name}.{slot.name}" if on_instance else slot.name
            for binding in here.scope.bindings[name]:
                if not isinstance(binding.node, nodes.FunctionDef | nodes.ClassDef):
                    yield tables.held_by(slot, assigned(ev, here, name, binding))


def _variable(ev: Evaluator, here: Definition, name: str) -> Iterator[Values]:
    for binding in here.scope.bindings[name]:
        yield from _bound(ev, here, name, binding)
        if type(binding.node) is nodes.Alias:  # Later bindings are fallbacks for a failed import.
            break
    if here.scope.nested:
        yield ev.once(_set_by_closures, here, name)


def _bound(ev: Evaluator, here: Definition, name: str, binding: Binding) -> Iterator[Values]:
    namespace = here.key.name if here.scope.node else here.owner or ""
    yield tables.held_by(Symbol(here.key.path, namespace, name), assigned(ev, here, name, binding))


def _set_by_closures(ev: Evaluator, here: Definition, name: str) -> Iterator[Values]:
    for scope in here.scope.nested:
        if name in scope.outer_names and scope.node:
            for key in _keys_of(ev.db, here, scope.node):
                inner = definition(ev.db, key)
                yield from (assigned(ev, inner, name, binding) for binding in scope.bindings.get(name, ()))


def _keys_of(db: Database, here: Definition, node: nodes.FunctionDef | nodes.ClassDef) -> list[Key]:
    slot = Symbol(here.key.path, here.key.name if here.scope.node else here.owner or "", node.name.id)
    return [
        key
        for how, key in members(db, slot)
        if how == "definition" and definition(db, key).scope.node is node
    ]


def assigned(ev: Evaluator, here: Definition, name: str, binding: Binding) -> Values:
    """The values that one binding gives to a name, or to an attribute as in `self.name`."""
    node, value = binding
    match node:
        case nodes.Param():
            return _parameter(ev, here, node)
        case nodes.WithItem() if value:
            return results.entered(ev, ev.of(here, value))
        case nodes.Assign() if value or node.annotation:
            return ev.or_declared(ev.of(here, value) if value else (), here, node.annotation)
        case nodes.Assign(value=nodes.Expr() as whole):
            parts = (_unpacked(ev, target, name, ev.of(here, whole)) for target in node.targets)
            return join(parts)
        case nodes.For() | nodes.Loop():
            return _unpacked(ev, node.target, name, tables.iterated(ev, ev.of(here, node.iter)))
        case nodes.NamedExpr():
            return ev.of(here, node.value)
        case nodes.AugAssign():
            return ev.once(results.of_operator, here, node)
        case nodes.Alias():
            return ev.at(symbols.lookup_import(ev.db, (here.key.path, node.target)))
        case nodes.FunctionDef() | nodes.ClassDef():
            return join(results.defined(ev, key) for key in _keys_of(ev.db, here, node))
        case nodes.ExceptHandler(type=nodes.Expr() as caught):
            classes = join(ev.of(here, item) for item in nodes.items_of(caught))
            return join(
                (Instance(cls.cls, "declared"),) if type(cls) is Class else ANYTHING for cls in classes
            )
        case nodes.Delete():
            return ()
    return ANYTHING


def _unpacked(ev: Evaluator, target: nodes.Expr, name: str, values: Values) -> Values:
    """The part of `values` that goes to `name` in an assignment to `target`."""
    if not isinstance(target, nodes.Display):
        return values if nodes.dotted(target) == name else ()
    found, is_placed = list[Values](), True
    for index, item in enumerate(target.items):
        if isinstance(item, nodes.Starred):
            is_placed = False
            if nodes.dotted(item.value) == name:
                found.append((tables.of_items(tables.iterated(ev, values)),))
        elif isinstance(item, nodes.Display) or nodes.dotted(item) == name:
            found.append(_unpacked(ev, item, name, tables.iterated(ev, values, index if is_placed else None)))
    return join(found)


def _parameter(ev: Evaluator, here: Definition, param: nodes.Param) -> Values:
    if param not in here.scope.params:  # It is a lambda's.
        return ANYTHING
    if here.owner and param is symbols.receiver_of(here):
        is_class = symbols.has_decorator(here, "classmethod") or here.key.name.endswith(_CLASS_METHODS)
        return ((Class if is_class else Instance)(ev.own_class(here, here.owner), "own"),)
    given: Values = (Parameter(here.key, param.name),)
    if param.annotation and not param.stars:
        declared = ev.declared(here, param.annotation)
        is_named = isinstance(declared[0], Instance) or (
            type(declared[0]) is str and not declared[0].startswith("builtins.")
        )
        if is_named and not attributes.is_callable(ev, declared[0]):
            return declared
        given += declared if declared != ANYTHING else ()
    elif param.annotation:
        given += tuple(part for value in ev.declared(here, param.annotation) for part in _starred(value))
    if isinstance(param.default, nodes.Name | nodes.Attribute | nodes.Lambda):
        given += ev.of(here, param.default)
    return given


def _starred(item: Value) -> Values:
    return (DECLARED,) if isinstance(item, Instance) else unknown_part(item)
