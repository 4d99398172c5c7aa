"""Complete deferred values: repeat their operations, once their sources are known."""

from __future__ import annotations

from collections.abc import Callable

from liftls.types.guesses import Argument, Guess, Source
from liftls.types.operations import Operations, is_textual
from liftls.types.terms import UNSEEN

# On an unknown first operand these give nothing, whatever the others are.
_STRICT = ("call", "expected", "index", "special")


class Resolver:
    """`read` must give the same for a source for as long as this is in use."""

    def __init__(self, operations: Operations, read: Callable[[Source], Guess]) -> None:
        self._operations, self._read = operations, read
        # Values share operands. Hashing one would walk its whole tree, so they are known by their identity.
        self._known: dict[int, tuple[object, Guess]] = {}

    def resolve(self, value: Guess) -> Guess:
        if not (deferred := value.deferred):
            return value
        if known := self._known.get(id(deferred)):
            return known[1]
        operation, operands, _, most_confidence = deferred
        if operation == "source":
            value = self._read(operands[0]).doubted(most_confidence)
        elif operation in _STRICT and self._stays_unknown(*operands[:2]):
            value = Guess(UNSEEN, min(self.resolve(operands[0]).confidence, most_confidence))
        else:
            value = getattr(self._operations, operation)(*map(self._operand, operands))
            value = self.resolve(value.doubted(most_confidence))
        self._known[id(deferred)] = deferred, value
        return value

    def _stays_unknown(self, subject: Guess, method: object) -> bool:
        return self.resolve(subject).union == UNSEEN and not (type(method) is str and is_textual(method))

    def _operand(self, operand: object) -> object:
        if type(operand) is Argument:
            return Argument(self.resolve(operand.guess), *operand[1:]) if operand.guess.deferred else operand
        return self.resolve(operand) if type(operand) is Guess else operand
