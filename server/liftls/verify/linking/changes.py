"""Search a project for code that may assign an attribute, or change the container that a name holds.

Attributes are told apart by their last name alone, which errs toward "may".
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from liftls.data.jobs import Constant, Function
from liftls.db.queries import Database, Query
from liftls.semantic import inputs
from liftls.semantic.inputs import MOST_FILES_SEARCHED, definition
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.syntax.lowering.scopes import header_nodes
from liftls.verify.linking.rebinding import programs
from liftls.verify.linking.writes import targets_of

MUTATING_METHODS = frozenset(
    """append appendleft extend extendleft insert pop popleft popitem remove clear sort reverse rotate add
    discard update setdefault subtract move_to_end difference_update intersection_update
    symmetric_difference_update __setitem__ __delitem__ __iadd__""".split()  # noqa: SIM905
)
READING_CALLS = frozenset(
    """len sum sorted enumerate reversed min max zip all any list tuple set frozenset dict isinstance str repr
    iter map filter print join""".split()  # noqa: SIM905
)
_READING_METHODS = frozenset({"get", "keys", "values", "items", "count", "index", "copy", "__iter__"})
_MAKERS = ("list", "dict", "set", "sorted", "deque", "defaultdict", "OrderedDict", "deepcopy")
_COPYING = ("copy", "union", "intersection", "difference", "split")
_LAZY = ("enumerate", "reversed", "zip", "iter", "map", "filter", "min", "max")


class _Uses(NamedTuple):
    # The attributes that are assigned or deleted on something other than `self`.
    stored: frozenset[str]
    # The names and attributes whose values may be changed, or handed to code that may change them.
    escaping: frozenset[str]
    # The attributes whose items are visibly changed.
    mutated: frozenset[str]
    # The names and attributes whose values are visibly changed, other than through `self`.
    edited: frozenset[str]


def is_stored(db: Database, path: str, name: str, is_data: bool = True) -> bool:
    """Whether code may assign an attribute other than through `self`. `is_data` finds `+=` as well."""
    found = _uses_of(db, path, name, [f".{name} =", *([f".{name}"] if is_data else [])])
    return found is None or any(name in uses.stored for uses in found)


def constant_of(db: Database, path: str, name: str, value: nodes.Expr) -> Constant:
    """A global or a class's attribute, with what the project's code does to its value."""
    if isinstance(value, nodes.Constant | nodes.Str):
        return Constant(path, value)
    found = _uses_of(db, path, name, [name, f"{name}.", f"{name} as"])
    if found is None or inputs.all_files_with(db, (path, f"{name} as")):
        return Constant(path, value)
    is_only_read = not any(name in uses.escaping for uses in found)
    return Constant(path, value, is_only_read, not any(name in uses.edited for uses in found))


def is_mutated(db: Database, path: str, name: str) -> bool:
    """Whether code visibly changes the items of an attribute, as `deck.cards.pop()` does."""
    found = _uses_of(db, path, name, [f".{name}", f"{name}."])
    return found is None or any(name in uses.mutated for uses in found)


def is_unshared(function: Function, name: str) -> bool:
    """Whether a local variable only holds new containers, which get no other name before it is returned."""
    parts = [node for statement in function.node.body for node in nodes.walk(statement)]
    called = {node.func for node in parts if type(node) is nodes.Call}
    safe = {part for node in parts for part in read_by(node, node in called)}
    safe -= {
        arg.value for node in parts if type(node) is nodes.Call and node.name in _LAZY for arg in node.args
    }
    for node in parts:
        match node:
            case nodes.Assign(targets=[target]) if makes_container(node.value):
                safe.add(target)
            case nodes.Attribute() if node in called and node.name in (*MUTATING_METHODS, *_COPYING):
                safe.add(node.value)
            case nodes.Return(value=nodes.Name() as value) | nodes.AugAssign(target=value):
                safe.add(value)
            case nodes.Attribute(name="keys" | "values" | "items" | "__iter__"):
                safe.discard(node.value)
            case nodes.For() if any(nodes.dotted(t) == name for n in nodes.walk(node) for t in targets_of(n)):
                safe.discard(node.iter)
    is_local = name in function.variables and all(param.name != name for param in function.node.params)
    return (
        is_local and not function.nested and all(node in safe for node in parts if nodes.dotted(node) == name)
    )


def makes_container(value: nodes.Expr | None) -> bool:
    """Whether an expression's value is new, if it is a container."""
    return (
        isinstance(value, nodes.Display | nodes.Dict | nodes.Comprehension | nodes.Constant)
        or (isinstance(value, nodes.Call) and value.name in (*_MAKERS, *_COPYING))
        or (isinstance(value, nodes.Subscript) and isinstance(value.index, nodes.Slice))
    )


def _uses_of(db: Database, path: str, name: str, identifiers: Iterable[str]) -> list[_Uses] | None:
    """Those of a name, in a file and in the others with an identifier. None if they are too many."""
    others = sorted({file for text in identifiers for file in inputs.all_files_with(db, (path, text))})
    files = programs(db, path, others) if len(others) <= 4 * MOST_FILES_SEARCHED else None
    return None if files is None else [_in_file(db, (file, name)) for file in files]


@Query
def _in_file(db: Database, wanted: tuple[str, str]) -> _Uses:
    """Only what bears on one name, so that most edits leave it as it is."""
    path, name = wanted
    texts = ((key, inputs.text_of(db, key)) for key in inputs.keys(db, path))
    found = [_in_definition(db, key) for key, text in texts if name in text or not text.isascii()]
    unread = inputs.unread_words(db, path)
    return _Uses(*(unread.union(*(uses[part] for uses in found)) & {name} for part in range(4)))


@Query
def _in_definition(db: Database, key: Key) -> _Uses:
    scope = definition(db, key).scope
    parts = [*(node for node, _ in header_nodes(scope)), *scope.nodes]
    targets = {target for node in parts for target in targets_of(node)}
    stored = {
        node.name for node in targets if type(node) is nodes.Attribute and nodes.dotted(node.value) != "self"
    }
    for call in scope.calls:
        names = [arg.value for arg in call.args] if call.name in ("setattr", "delattr", "__setattr__") else []
        stored.update(name.value for name in names[:2] if type(name) is nodes.Str and name.value)
    changed = {node.value for node in targets if isinstance(node, nodes.Subscript | nodes.Attribute)}
    changed |= {node.target for node in parts if type(node) is nodes.AugAssign}
    changed |= {n.value for n in parts if type(n) is nodes.Attribute and n.name in MUTATING_METHODS}
    called = {call.func for call in scope.calls}
    read = {part for node in parts for part in read_by(node, node in called)} | targets
    escaping = [node for node in parts if node not in read or node in changed]
    fields = [holder for holder in map(_holder, changed) if type(holder) is nodes.Attribute]
    edited = [h for h in map(_holder, changed) if not (nodes.dotted(h) or "").startswith("self.")]
    return _Uses(frozenset(stored), _last_names(escaping), _last_names(fields), _last_names(edited))


def _holder(node: nodes.Expr) -> nodes.Expr:
    """The `grid` of `grid[row]`."""
    return _holder(node.value) if type(node) is nodes.Subscript else node


def _last_names(parts: Iterable[nodes.Node]) -> frozenset[str]:
    return frozenset(
        node.id if isinstance(node, nodes.Name) else node.name
        for node in parts
        if isinstance(node, nodes.Name | nodes.Attribute)
    )


def read_by(node: nodes.Node, is_called: bool) -> list[nodes.Node]:
    """The operands that a node only looks at."""
    match node:
        case nodes.For() | nodes.Loop():
            return [node.iter]
        case nodes.If() | nodes.IfExp() | nodes.While() | nodes.Assert():
            return [node.test]
        case nodes.Compare() | nodes.UnaryOp() | nodes.BinOp() | nodes.Subscript() | nodes.FormattedValue():
            return nodes.children(node)
        case nodes.Call() if node.name in READING_CALLS:
            return [arg.value for arg in node.args]
        case nodes.Attribute() if node.name in _READING_METHODS or not (
            is_called or node.name in MUTATING_METHODS
        ):
            return [node.value]
    return []
