"""Merge the paths that reach a statement in the same state, by forgetting how each came there.

A long run of `if` statements has exponentially many paths, but often only a few states.
"""

from __future__ import annotations

from collections.abc import Mapping

from liftls.syntax import nodes
from liftls.verify.interpreter.machine import Frame, Unsupported, Value
from liftls.verify.symbolic.loops import IterationDone
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Box, Ref, signature


class Merger:
    """Serves one path. `seen` has the states from which the exploration has gone on."""

    def __init__(self, path: Path, arguments: Mapping[str, Value], seen: set[object]) -> None:
        self._path, self._arguments, self._seen = path, dict(arguments), seen
        self._entry: tuple[int, int, str] | None = None

    def __call__(self, statement: nodes.Stmt, frame: Frame) -> None:
        path = self._path
        self._entry = self._entry or path.mark()
        if path.watchers or path.frozen or path.heap.has_hidden_state():
            return
        try:
            variables = [(name, self._text(name, value)) for name, value in sorted(frame.variables.items())]
            writes = [(w.ref and w.ref.address.text, w.name, self._text("", w.value)) for w in path.writes]
        except Unsupported:
            return
        path.go_back_to(self._entry)
        state = (statement, self._entry, path.heap.objects.era, *variables, *writes)
        if not path.is_replaying and state in self._seen:
            raise IterationDone
        self._seen.add(state)

    def _text(self, name: str, value: Value) -> object:
        if name in self._arguments and value is self._arguments[name]:
            return None
        if isinstance(value, Box) or getattr(value, "kind", "str") != "str":
            raise Unsupported("a container, which may have other names")
        return (
            type(value),
            signature(value),
            value.classes if isinstance(value, Ref) else getattr(value, "is_library", 0),
        )
