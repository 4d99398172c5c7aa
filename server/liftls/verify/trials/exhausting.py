"""List all the arguments that preconditions admit, where those are few."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from liftls.data.jobs import Job, Library, Parameter, Shape
from liftls.syntax import nodes
from liftls.verify.interpreter.concrete import Concrete
from liftls.verify.interpreter.interpreter import Interpreter
from liftls.verify.interpreter.machine import Frame, Stop, Unreadable, Value
from liftls.verify.trials.recipes import Given

_MOST = 1100


def all_arguments(job: Job) -> list[Given] | None:
    """Every call of a plain function that may meet its preconditions. None if they are too many."""
    function = job.function
    if (
        function.receiver
        or job.doubted
        or not job.parameters
        or any(param.is_guessed for param in job.parameters)
    ):
        return None
    tests = [
        part
        for pre in function.preconditions
        if pre.node and pre.path in ("", job.key.path)
        for part in nodes.conjuncts(pre.node)
    ]
    pools = [_Bounds(job, param).values(param.shape, tests) for param in job.parameters]
    if not all(pools) or math.prod(map(len, pools)) > _MOST:
        return None
    names = [param.name for param in job.parameters]
    return [dict(zip(names, values, strict=True)) for values in itertools.product(*pools)]


class _Bounds:
    def __init__(self, job: Job, parameter: Parameter) -> None:
        self._name, self._machine = parameter.name, Interpreter(job, Concrete())
        self._frame = Frame(job.key.path, {param.name: Unreadable(param.name) for param in job.parameters})

    def values(self, shape: Shape, tests: list[nodes.Expr]) -> list[Value]:
        """Empty if there is no bound."""
        if shape.kind == "union":
            pools = [self.values(part, tests) for part in shape.parts]
            return [value for pool in pools for value in pool] if all(pools) else []
        if shape.kind == "int":
            return self._integers(tests)
        if shape.kind == "str":
            return next(filter(None, map(self._texts, tests)), [])
        return (
            [False, True]
            if shape.kind == "bool"
            else [shape.value]
            if shape.kind in ("none", "literal")
            else []
        )

    def _constant(self, node: nodes.Expr) -> Value:
        try:
            with self._machine.active():
                return self._machine.value(node, self._frame)
        except Stop:
            return None

    def _integers(self, tests: list[nodes.Expr]) -> list[Value]:
        lows, highs = list[int](), list[int]()
        for test in (test for test in tests if isinstance(test, nodes.Compare)):
            for op, (left, right) in zip(test.ops, itertools.pairwise(test.operands), strict=True):
                for own, other, is_left in ((left, right, True), (right, left, False)):
                    is_bounded = op in ("<", "<=", ">", ">=") and nodes.dotted(own) == self._name
                    if is_bounded and type(bound := self._constant(other)) is int:
                        (highs if (op[0] == "<") == is_left else lows).append(bound)
        is_few = lows and highs and min(highs) - max(lows) < _MOST
        return [*range(max(lows), min(highs) + 1), False, True] if is_few else []

    def _texts(self, test: nodes.Expr) -> list[Value]:
        if not isinstance(test, nodes.Call) or not test.args or any(a.keyword or a.star for a in test.args):
            return []
        *before, last = (arg.value for arg in test.args)
        called, source = self._machine.meaning(test.func, self._frame), None
        if called in (Library("re.match"), Library("re.fullmatch")) and len(before) == 1:
            source = self._constant(before[0])
        elif isinstance(test.func, nodes.Attribute) and test.name in ("match", "fullmatch") and not before:
            compiled = self._constant(test.func.value)
            source = compiled.pattern if isinstance(compiled, re.Pattern) and compiled.flags == re.U else None
        if nodes.dotted(last) != self._name or type(source) is not str or "(?" in source.replace("(?:", ""):
            return []
        try:
            items = list(_parser.parse(source))
            is_whole = getattr(called, "name", test.name).endswith("fullmatch")
            ends = [""] if is_whole else _ENDS.get(str(items[-1][1]) if items else "", [])
            return list(dict.fromkeys(text + end for text in _language(items) for end in ends))
        except (re.error, OverflowError):
            return []


# What may follow a match that ends with each anchor.
_ENDS = {"AT_END_STRING": [""], "AT_END": ["", "\n"]}


def _language(items: Any) -> list[str]:
    """The texts that a parsed pattern may match. Raises `OverflowError` unless they are few."""
    found = [""]
    for op, value in items:
        options = list(_options(str(op), value))
        if len(found) * len(options) > _MOST:
            raise OverflowError
        found = [start + option for start in found for option in options]
    return found


def _options(op: str, value: Any) -> Iterator[str]:
    if op in ("LITERAL", "AT"):
        yield chr(value) if op == "LITERAL" else ""
    elif op == "RANGE" and value[1] - value[0] < _MOST:
        yield from map(chr, range(value[0], value[1] + 1))
    elif op == "IN":
        yield from (text for part in value for text in _language([part]))
    elif op in ("BRANCH", "SUBPATTERN"):
        yield from (text for part in (value[1] if op == "BRANCH" else value[3:]) for text in _language(part))
    elif op in ("MAX_REPEAT", "MIN_REPEAT") and value[1] <= 32:
        yield from (
            text for count in range(value[0], value[1] + 1) for text in _language([*value[2]] * count)
        )
    else:
        raise OverflowError
