"""Collect the functions, classes and globals that a function may use."""

from __future__ import annotations

import builtins
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from liftls.data.jobs import CONSTRAINTS, Class, Condition, Constant, Function, Library, Meaning, Shape
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition, headings
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.types.evaluation import type_of
from liftls.verify.linking.classes import class_of
from liftls.verify.linking.fields import mangled
from liftls.verify.linking.functions import function_of
from liftls.verify.linking.linker import (
    is_hidden_in_header,
    likely_meaning_of,
    meaning_of,
    settled_meaning_of,
    type_parameters,
)
from liftls.verify.shapes.declared import is_plain, shape_of_type

_MOST_FOR_HINTS, _MOST_FUNCTIONS, _MOST_CLASSES = 12, 200, 60
# A class, and a function, is read from a further file only while there are fewer than these.
_MOST_FILES = (5, 10)
_IN_CONSTRAINTS = {"len": "builtins.len", "re.search": "re.search", "math.isfinite": "math.isfinite"}

Name = tuple[str, str]


class Program:
    """All that is reachable from one function, nearest first and up to a limit.

    Without `has_contracts` it has only plain functions, whose names are not checked for rebinding.
    """

    def __init__(self, ctx: FunctionContext, has_contracts: bool) -> None:
        self._db, self._has_contracts = ctx.db, has_contracts
        self.functions: dict[Key, Function] = {}
        self.classes: dict[Key, Class] = {}
        self.meanings: dict[Name, Meaning] = {}
        self.results: dict[nodes.Call, Shape] = {}
        # The files with a name whose meaning is likely, and not certain.
        self.doubted: set[str] = set()
        self._files = {ctx.key.path}
        self._pending: deque[Name | Key] = deque()
        self._seen: set[Name | Key] = set()
        # The attributes that some code names, and the members that wait for that.
        self._named: set[str] = set()
        self._waiting: dict[str, list[Key | Constant]] = defaultdict(list)
        self._waiting_shapes: dict[str, list[Shape]] = defaultdict(list)
        # The classes whose instances may come from outside, and so be of a subclass.
        self._typed: set[Key] = set()
        # The names in constants and defaults.
        self._early: list[Name] = []
        self._link(ctx)

    def _link(self, ctx: FunctionContext) -> None:
        db, root = ctx.db, self._add_function(ctx)
        # A variable of an enclosing function hides the global of its name.
        outer = definition(db, ctx.definition.enclosing) if ctx.definition.enclosing else None
        names = [name for name in self._pending if not isinstance(name, Key)]
        self._seen |= {
            name for name in names if outer and symbols.binder_of(db, outer, name[1].partition(".")[0])
        }
        self._seen |= {(ctx.key.path, name) for name in type_parameters(ctx)}
        self._seen |= {name for name in self._early if is_hidden_in_header(ctx, name[1])}
        if self._has_contracts:
            if root.owner:
                self._add_type(root.owner)
            self.meanings |= {(CONSTRAINTS, name): Library(full) for name, full in _IN_CONSTRAINTS.items()}
        self._add_pending()
        # Calls of any public method may bring an argument into some state. These come last, for the limit.
        shapes = [part for param in root.parameters for part in param.shape.walk() if part.kind == "object"]
        for key in (root.owner, *(shape.value for shape in shapes)):
            ancestors = self.classes[key].ancestors if key and key in self.classes else ()
            owners = [self.classes[a] for a in ancestors if isinstance(a, Key) and a in self.classes]
            for public in (name for owner in owners for name in owner.members if name[0] != "_"):
                self._name(public)
                self._add_pending()
        # A constant or a default may be evaluated before the module replaces a builtin of that name.
        for name in self._early:
            meaning = self.meanings.get(name)
            if hasattr(builtins, name[1]) and meaning != Library(f"builtins.{name[1]}"):
                self.meanings.pop(name, None)
        self.meanings = {
            name: meaning
            for name, meaning in self.meanings.items()
            if not isinstance(meaning, Key) or meaning in self.functions or meaning in self.classes
        }
        if self._has_contracts:
            self.results = {
                call: shape for function in self.functions.values() for call, shape in self._results(function)
            }

    def _add_pending(self) -> None:
        while self._pending:
            wanted = self._pending.popleft()
            if wanted not in self._seen:
                self._seen.add(wanted)
                self._add_definition(wanted) if isinstance(wanted, Key) else self._add_name(wanted)

    def _name(self, attribute: str) -> None:
        self._named.add(attribute)
        self._shapes(self._waiting_shapes.pop(attribute, ()))
        for member in self._waiting.pop(attribute, ()):
            self._want(member)

    def _add_name(self, name: Name) -> None:
        meaning = (settled_meaning_of if self._has_contracts else meaning_of)(self._db, name)
        if self._has_contracts and not meaning and (meaning := likely_meaning_of(self._db, name)):
            self.doubted.add(os.path.basename(name[0]))
        if meaning:
            self.meanings[name] = meaning
        if isinstance(meaning, Key | Constant):
            self._want(meaning)

    def _want(self, member: Key | Constant) -> None:
        if isinstance(member, Key):
            self._pending.append(member)
        else:
            self._early += self._read(member.path, [member.value])
            for _, sibling in member.siblings:
                self._want(sibling)

    def _add_definition(self, key: Key) -> None:
        # Each file takes time to read, and to search for.
        heading = headings(self._db, key)
        is_function = heading is not None and heading.kind is ScopeKind.FUNCTION
        if key.path not in self._files and len(self._files) >= _MOST_FILES[is_function]:
            return
        self._files.add(key.path)
        if is_function and key not in self.functions:
            if len(self.functions) < (_MOST_FUNCTIONS if self._has_contracts else _MOST_FOR_HINTS):
                self._add_function(FunctionContext(self._db, key))
        elif self._has_contracts and len(self.classes) < _MOST_CLASSES and (cls := class_of(self._db, key)):
            self._add_class(cls)

    def _add_function(self, ctx: FunctionContext) -> Function:
        self.functions[ctx.key] = function = function_of(ctx, self._has_contracts)
        if function.owner and self._has_contracts:
            self._pending.append(function.owner)
        for part in _with_nested(function):
            path, owner = part.key.path, function.owner.name if function.owner else ""
            self._read(path, part.node.body, part.variables, owner)
            inherited = part.overridden[1] if part.overridden else ()
            self._read_all(
                path, (*part.preconditions, *part.postconditions, *part.snapshots.values(), *inherited), owner
            )
            self._early += self._read(path, [param.default for param in part.node.params if param.default])
            self._shapes([part.result, *(param.shape for param in part.parameters)])
            # Candidate conditions call these.
            self._pending += [(path, "len"), (path, "all")]
        return function

    def _add_class(self, cls: Class) -> None:
        self.classes[cls.key] = cls
        self._seen.add(cls.key)
        for ancestor in cls.ancestors:  # A class is of no use without them, so they pass the limit.
            if (
                isinstance(ancestor, Key)
                and ancestor not in self.classes
                and (base := class_of(self._db, ancestor))
            ):
                self._add_class(base)
        self._pending += cls.subclasses if cls.key in self._typed else ()
        self._read_all(cls.key.path, (*cls.invariants, *cls.established), cls.name)
        self._shapes([cls.payload])
        for name, field in cls.fields.items():
            if name in self._named or cls.record:
                self._shapes([field.shape])
            else:
                self._waiting_shapes[name].append(field.shape)
        for item in cls.record:
            if item.default:
                self._want(item.default)
        for name, member in cls.members.items():
            name = name.partition("#")[0]
            is_implicit = name.endswith("__") or cls.kind == "enum"
            if member and (is_implicit or name in self._named):
                self._want(member)
            elif member:
                self._waiting[name].append(member)

    def _shapes(self, shapes: Iterable[Shape]) -> None:
        for part in (part for shape in shapes for part in shape.walk()):
            if part.kind == "object" and self._has_contracts:
                self._add_type(part.value)

    def _add_type(self, key: Key) -> None:
        self._pending.append(key)
        self._pending += (
            self.classes[key].subclasses if key in self.classes and key not in self._typed else ()
        )
        self._typed.add(key)

    def _read_all(self, path: str, conditions: Iterable[Condition], owner: str) -> None:
        for clause in conditions:
            if clause.node and clause.path != CONSTRAINTS:
                home = clause.path or (clause.origin.path if clause.origin else path)
                self._read(home, [clause.node], owner=clause.origin.name if clause.origin else owner)

    def _read(
        self, path: str, roots: Iterable[nodes.Node], variables: frozenset[str] = frozenset(), owner: str = ""
    ) -> list[Name]:
        """Ask for the globals and the attributes that some code names."""
        parts = [node for root in roots for node in nodes.walk(root)]
        dotted = dict.fromkeys(filter(None, map(nodes.dotted, parts)))
        names = [(path, name) for name in dotted if name.partition(".")[0] not in variables]
        self._pending += names
        for node in parts if self._has_contracts else ():
            name = node.value if type(node) is nodes.Str else getattr(node, "name", None)
            if isinstance(node, nodes.Attribute | nodes.Pattern | nodes.Str) and name:
                self._name(mangled(name, owner))
        return names

    def _results(self, function: Function) -> Iterator[tuple[nodes.Call, Shape]]:
        ctx = FunctionContext(self._db, function.key)
        for call in ctx.scope.calls:
            meaning = self.meanings.get((function.key.path, nodes.dotted(call.func) or ""))
            if isinstance(meaning, Library) and not meaning.name.startswith(("builtins.", "math.", "re.")):
                shape = shape_of_type(ctx, type_of(ctx.db, ctx.key, call))
                if is_plain(shape) and not shape.parts:
                    yield call, shape


def _with_nested(function: Function) -> Iterator[Function]:
    yield function
    for inner in function.nested.values():
        yield from _with_nested(inner)
