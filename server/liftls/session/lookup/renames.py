"""Rename detection: a session keeps a snapshot of its function, to find it again after a rename or a move."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping
from enum import IntEnum
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel, ValidationError

from liftls.data.hole import digest
from liftls.semantic.secrets import quotable
from liftls.source.lines import overwritten
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.workspace.workspace import Analysis, Opened

_LANDMARKS = 3
_SKETCH_SIZE = 64
# The share of pairs of adjacent tokens that two similar bodies have in common.
_SIMILAR = 0.5


class Similarity(IntEnum):
    NONE = 0
    PARAMETERS = 1
    SIMILAR = 2
    SAME = 3


class Snapshot(BaseModel):
    """A function's features, with secrets masked. The names of the fields are keys in stored sessions."""

    kind: str = "function"
    function: str = ""
    parameters: list[str] = []
    # The same for the same body, whatever its docstring, its layout and the function's name.
    fingerprint: str = ""
    sketch: str = ""  # A MinHash of its pairs of adjacent tokens.
    # The longest names in the body. A file without them need not be searched.
    landmarks: list[str] = []
    # Hashes of the other functions of its file, and when it was last seen to change.
    neighbours: str = ""
    seen_at: float = 0

    @classmethod
    def stored(cls, metadata: Mapping[str, Any]) -> Snapshot:
        try:
            return cls.model_validate(metadata)
        except ValidationError:
            return cls()

    @property
    def head(self) -> str:
        """How its definition starts."""
        name = self.function.rpartition(".")[2]
        return f"class {name}" if self.kind == "class" else f"def {name}("

    def peers(self, analysis: Analysis) -> list[Key]:
        """A file's definitions of its kind."""
        return analysis.classes if self.kind == "class" else analysis.functions

    def with_neighbours(self, functions: Iterable[Key]) -> Snapshot:
        neighbours = " ".join(_hash(key.label) for key in functions if key.name != self.function)
        return self.model_copy(update={"neighbours": neighbours, "seen_at": time.time()})

    def had_neighbour(self, key: Key) -> bool:
        return _hash(key.label) in self.neighbours.split()

    def similarity(self, other: Snapshot) -> Similarity:
        # A body with no name in it, such as `pass`, identifies no function.
        is_distinctive = bool(self.landmarks) or self.function == other.function
        if is_distinctive and self.fingerprint == other.fingerprint:
            return Similarity.SAME
        if self.parameters != other.parameters:
            return Similarity.NONE
        ours, theirs = set(self.sketch.split()), set(other.sketch.split())
        is_similar = is_distinctive and len(ours & theirs) >= _SIMILAR * len(ours | theirs) > 0
        return Similarity.SIMILAR if is_similar else Similarity.PARAMETERS


# A cache: taking a snapshot loads its version of the file into the workspace, which is slow.
_snapshots: WeakKeyDictionary[Analysis, dict[Key, Snapshot]] = WeakKeyDictionary()


def snapshot(opened: Opened, key: Key) -> Snapshot:
    snapshots = _snapshots.setdefault(opened.analysis, {})
    if key not in snapshots:
        is_class = opened.analysis.scope(key).kind is ScopeKind.CLASS
        snapshots[key] = _of_class(opened.analysis, key) if is_class else _take_snapshot(opened, key)
    return snapshots[key]


def _of_class(analysis: Analysis, key: Key) -> Snapshot:
    """A class is known by the names of its methods."""
    names = sorted({method.name.rpartition(".")[2] for method in analysis.methods(key)})
    telling = [name for name in names if not name.startswith("__")]
    return Snapshot(
        kind="class",
        function=key.name,
        fingerprint=digest("class", *names),
        sketch=" ".join(sorted(map(_hash, names))[:_SKETCH_SIZE]),
        landmarks=sorted(telling, key=lambda word: (-len(word), word))[:_LANDMARKS],
    )


def _take_snapshot(opened: Opened, key: Key) -> Snapshot:
    _, workspace, analysis = opened
    scope, name = analysis.scope(key), key.name.rpartition(".")[2]
    own = [
        node
        for node in scope.nodes
        if isinstance(node, nodes.Name | nodes.Attribute)
        and nodes.dotted(node) in (name, f"self.{name}", f"cls.{name}")
    ]
    with workspace.trying(analysis, analysis.text):
        text = overwritten(quotable(workspace.db, key), [(use.end - len(name), use.end, " ") for use in own])
    body = scope.statements or scope.body
    tokens = re.findall(r"\w+|\S", text[body[0].start : body[-1].end])
    parts = (node for statement in body for node in nodes.walk(statement))
    used = {node.id for node in parts if isinstance(node, nodes.Name)} - {name}
    return Snapshot(
        function=key.name,
        parameters=[param.name for param in scope.params],
        fingerprint=digest("".join(tokens)),
        sketch=" ".join(sorted({_hash(*pair) for pair in pairwise(tokens)})[:_SKETCH_SIZE]),
        landmarks=sorted(used, key=lambda word: (-len(word), word))[:_LANDMARKS],
    )


def _hash(*parts: str) -> str:
    return digest(*parts, length=5)
