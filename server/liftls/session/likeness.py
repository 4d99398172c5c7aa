"""What a session keeps of its function, to know it again under another name or in another file."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping
from enum import IntEnum
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel, ValidationError

from liftls.analysis.secrets import quotable
from liftls.engine.workspace import Analysis, Opened
from liftls.model import code
from liftls.model.facts import Key
from liftls.model.hole import digest
from liftls.syntax.lines import overwritten

_LANDMARKS = 3
_SKETCHED = 64
# The share of pairs of adjacent tokens that two similar bodies have in common.
_SIMILAR = 0.5


class Resemblance(IntEnum):
    NONE = 0
    PARAMETERS = 1
    SIMILAR = 2
    SAME = 3


class Likeness(BaseModel):
    """It is made from the text with its secrets starred."""

    function: str = ""
    parameters: list[str] = []
    # The same for the same body, whatever its docstring, its layout and the function's name.
    fingerprint: str = ""
    sketch: str = ""
    # Names in the body, which spare most files a closer look.
    landmarks: list[str] = []
    # The other functions of its file, and when it was last seen to change.
    neighbours: str = ""
    seen_at: float = 0

    @classmethod
    def stored(cls, metadata: Mapping[str, Any]) -> Likeness:
        try:
            return cls.model_validate(metadata)
        except ValidationError:
            return cls()

    def placed(self, functions: Iterable[Key]) -> Likeness:
        neighbours = " ".join(_mark(key.label) for key in functions if key.name != self.function)
        return self.model_copy(update={"neighbours": neighbours, "seen_at": time.time()})

    def had_beside_it(self, key: Key) -> bool:
        return _mark(key.label) in self.neighbours.split()

    def resemblance(self, other: Likeness) -> Resemblance:
        # A body with no name in it, such as `pass`, tells nothing apart.
        is_telling = bool(self.landmarks) or self.function == other.function
        if is_telling and self.fingerprint == other.fingerprint:
            return Resemblance.SAME
        if self.parameters != other.parameters:
            return Resemblance.NONE
        ours, theirs = set(self.sketch.split()), set(other.sketch.split())
        is_similar = is_telling and len(ours & theirs) >= _SIMILAR * len(ours | theirs) > 0
        return Resemblance.SIMILAR if is_similar else Resemblance.PARAMETERS


# Working one out puts its version of the file in place, which is slow when many functions differ.
_known: WeakKeyDictionary[Analysis, dict[Key, Likeness]] = WeakKeyDictionary()


def likeness(opened: Opened, key: Key) -> Likeness:
    known = _known.setdefault(opened.analysis, {})
    if key not in known:
        known[key] = _likeness(opened, key)
    return known[key]


def _likeness(opened: Opened, key: Key) -> Likeness:
    _, workspace, analysis = opened
    scope, name = analysis.scope(key), key.name.rpartition(".")[2]
    own = [
        node
        for node in scope.nodes
        if isinstance(node, code.Name | code.Attr)
        and code.dotted(node) in (name, f"self.{name}", f"cls.{name}")
    ]
    with workspace.trying(analysis, analysis.text):
        text = overwritten(quotable(workspace.db, key), [(one.end - len(name), one.end, " ") for one in own])
    body = scope.statements or scope.body
    tokens = re.findall(r"\w+|\S", text[body[0].start : body[-1].end])
    nodes = (node for one in body for node in code.walk(one))
    used = {node.id for node in nodes if isinstance(node, code.Name)} - {name}
    return Likeness(
        function=key.name,
        parameters=[one.name for one in scope.params],
        fingerprint=digest("".join(tokens)),
        sketch=" ".join(sorted({_mark(*pair) for pair in pairwise(tokens)})[:_SKETCHED]),
        landmarks=sorted(used, key=lambda word: (-len(word), word))[:_LANDMARKS],
    )


def _mark(*parts: str) -> str:
    return digest(*parts, length=5)
