"""A function's *skeleton*: its body without names and constants, so that clones come out equal."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from liftls.syntax import nodes
from liftls.syntax.facts import Key, Scope

# How many nodes a body needs, by its number of statements.
_LEAST_NODES = (40, 40, 34, 24, 18)
# A slight body has fewer, and is a clone only of one that calls and reads the very same things.
_LEAST_NODES_IF_SLIGHT = 12
_LEAST_STATEMENTS_IF_SLIGHT = 3
_LONGEST_CONSTANT = 40
# What tells apart nodes of one class, besides their children.
_TRAITS = ("op", "ops", "kind", "word", "star", "is_async", "delegates")


class Skeleton(NamedTuple):
    key: Key
    digest: bytes
    # Its statements that have a body.
    blocks: int
    is_slight: bool
    # In the order of their use: the names that it does not bind, its constants, and its variables.
    names: tuple[str, ...]
    constants: tuple[str, ...]
    variables: tuple[str, ...]
    # The places in `names` of the fields that it reads from its variables.
    fields: frozenset[int]


def skeleton_of(key: Key, scope: Scope) -> Skeleton | None:
    """A function's skeleton, or None if its body is too small or too plain to be worth merging."""
    body = scope.statements
    if len(scope.nodes) < _LEAST_NODES_IF_SLIGHT and not scope.nested:
        return None
    parts = list(_nodes(body))
    statements = sum(isinstance(node, nodes.Stmt) for node, _ in parts)
    is_slight = len(parts) < _LEAST_NODES[min(statements, len(_LEAST_NODES) - 1)]
    is_tiny = len(parts) < _LEAST_NODES_IF_SLIGHT or statements < _LEAST_STATEMENTS_IF_SLIGHT
    if (is_slight and is_tiny) or _is_plain(body):
        return None
    called = {node.func for node, _ in parts if type(node) is nodes.Call}
    bound, variables, fields = _bound(scope), dict[str, int](), set[int]()
    tokens, used, constants = list[object](), list[str](), list[str]()
    for node, width in parts:
        if type(node) is nodes.Name and node.id in bound:
            tokens.append(variables.setdefault(node.id, len(variables)))
        elif type(node) is nodes.Name and not node.id.isupper():
            tokens.append("name")
            used.append(node.id)
        elif type(node) in (nodes.Name, nodes.Constant, nodes.Str):
            tokens.append(("constant", width))
            constants.append(scope.source[node.start : node.end][:_LONGEST_CONSTANT])
        else:
            tokens.append((type(node).__name__, width, *_traits(node)))
            if type(node) is nodes.Attribute:
                if node not in called and _is_field(node, bound):
                    fields.add(len(used))
                used.append(node.name)
            elif type(node) is nodes.Arg and node.keyword:
                used.append(node.keyword)
    digest = hashlib.blake2b(repr(tokens).encode(), digest_size=12).digest()
    blocks = sum(isinstance(node, nodes.Compound) for node, _ in parts)
    return Skeleton(
        key, digest, blocks, is_slight, tuple(used), tuple(constants), tuple(variables), frozenset(fields)
    )


def _is_field(node: nodes.Attribute, bound: set[str]) -> bool:
    """Whether an attribute reads data, as `order.price` does. Like a constant, it may differ in clones."""
    owner = node.value
    return type(owner) is nodes.Name and owner.id in bound and owner.id not in ("self", "cls")


@cache
def _traits_of(cls: type) -> tuple[str, ...]:
    return tuple(name for name in _TRAITS if hasattr(cls, name))


def _traits(node: nodes.Node) -> list[object]:
    cls: type = type(node)
    found: list[object] = [getattr(node, name) for name in _traits_of(cls)]
    if isinstance(node, nodes.Compound):
        found += map(len, nodes.blocks_of(node))
    elif type(node) is nodes.Slice:
        found += [node.lower is None, node.upper is None]
    elif type(node) is nodes.Arg:
        found.append(node.keyword is None)
    return found


def _nodes(body: nodes.Block) -> Iterator[tuple[nodes.Node, int]]:
    """Each node with its number of children, parents first. Annotations and quoting are left out."""
    pending: list[nodes.Node] = list(reversed(body))
    while pending:
        node = pending.pop()
        below: list[nodes.Node]
        if type(node) is nodes.Name or type(node) is nodes.Constant:
            below = []
        elif type(node) is nodes.Str:
            below = [part.value for token in node.tokens for part in token.parts if not isinstance(part, str)]
        else:
            below = nodes.children(node)
            if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
                below.remove(annotation)
        yield node, len(below)
        pending += reversed(below)


def _bound(scope: Scope) -> set[str]:
    return set(scope.bindings).union(*map(_bound, scope.nested)) - scope.outer_names


def _is_plain(body: nodes.Block) -> bool:
    """Whether it only stores or hands on its arguments, as constructors and facades must."""
    return all(_is_passed(getattr(statement, "value", statement)) for statement in body)


def _is_passed(node: nodes.Node | None) -> bool:
    match node:
        case nodes.Call():
            return all(_is_passed(arg.value) and type(arg.value) is not nodes.Call for arg in node.args)
        case nodes.Await() | nodes.Attribute():
            return _is_passed(node.value)
        case (
            nodes.Display(items=())
            | nodes.Dict(pairs=())
            | nodes.Name()
            | nodes.Constant()
            | nodes.Str()
            | None
        ):
            return True
    return False
