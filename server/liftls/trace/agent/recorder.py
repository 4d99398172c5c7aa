"""Choose which calls to record, and keep them by function and test."""

from __future__ import annotations

import builtins
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR, CO_OPTIMIZED, CO_VARARGS, CO_VARKEYWORDS
from os import getcwd, sep
from os.path import join, normpath
from types import CodeType, FrameType
from typing import NamedTuple, Optional

from .states import Fields, StateReader
from .values import Describer, Value

# Tests patch builtins, and a mock that we called would count the call.
globals()["__builtins__"] = dict(vars(builtins))

# The fields of `self` before a call and after it returned, and whether it ran within another of its methods.
_State = tuple[Fields, Optional[Fields], bool]
# The arguments, how it ended, the result or the exception, and the positions of arguments that it changed.
Call = tuple[tuple[Value, ...], str, Optional[Value], tuple[int, ...], Optional[_State]]

# Every call of a function is recorded until it has used this much credit. A call takes one unit,
# and more if it has containers to look into, or only repeats an earlier one.
_CREDIT = 500
# Once the whole run has recorded so many calls, each function has less.
_MANY, _LESS_CREDIT = 2000, 60
_PER_ITEM = 0.25
_PER_REPEAT = 4
# After that, each test gives its first call, and then ever fewer until the last that is looked at.
_LAST = 100
_MOST_FRAMES = 200
_NOT_OURS = re.compile(r"\..*|site-packages|dist-packages|node_modules|tests?")


class _Begun(NamedTuple):
    arguments: tuple[Value, ...]
    mutable: list[tuple[int, object]]
    instance: object
    before: Fields | None
    is_inner: bool


class Watch:
    """One function of the project. It is muted for the rest of a test that has called it often enough."""

    def __init__(self, code: CodeType, path: str) -> None:
        self.code, self.path = code, path
        self.is_generator = bool(code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR))
        starred = bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
        self.names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]
        self.is_method = code.co_argcount > 0 and self.names[0] == "self"
        # The ids of the classes that `self` has had.
        self.classes: set[int] = set()
        self.tests: dict[str, dict[Call, int]] = {}
        self.calls: dict[Call, int] = {}
        # By the id of their frame.
        self.begun: dict[int, _Begun] = {}
        self.spent = 0.0
        self.seen = self.next = 0
        self.is_muted = self.is_sampled = False


class Recorder:
    def __init__(self, roots: Sequence[str], test_files: str) -> None:
        self.test = ""
        # By the id of the code, since equal code objects may come from different files.
        self.watches: dict[int, Watch] = {}
        self.on_unmute: Callable[[Watch], None] = lambda watch: None
        self._roots, self._start = [join(root, "") for root in roots], getcwd()
        self._is_test = re.compile(test_files).fullmatch
        self._describer = Describer(test_files)
        self.describe = self._describer.describe
        self._fields = StateReader(self._describer).fields
        # The names of the files that hold nothing of ours.
        self.foreign: set[str] = set()
        self._recorded = 0
        self._paths: dict[str, str] = {}
        self._reached: list[Watch] = []
        self._idle: list[Watch] = []

    def watch(self, code: CodeType) -> Watch | None:
        """None unless the code is a named function of the project, and no test."""
        path = self._paths.get(code.co_filename)
        if path is None:
            path = self._paths[code.co_filename] = self._within(code.co_filename)
        if not path:
            self.foreign.add(code.co_filename)
            return None
        known = self.watches.get(id(code))
        if known is None and code.co_flags & CO_OPTIMIZED and code.co_name[0] != "<":
            known = self.watches[id(code)] = Watch(code, path)
        return known

    def _within(self, file: str) -> str:
        """A file's path from the root, or `""` if it is not traced. It reads no disk; tests may fake it."""
        file = normpath(join(self._start, file))
        root = next((root for root in self._roots if file.startswith(root)), None)
        environment = sys.prefix + sep
        if root is None or not file.endswith(".py"):
            return ""
        if file.startswith(environment) and len(environment) > len(root):
            return ""
        *folders, name = file[len(root) :].split(sep)
        is_other = self._is_test(name) or any(_NOT_OURS.fullmatch(folder) for folder in folders)
        return "" if is_other else "/".join([*folders, name])

    def wants(self, watch: Watch) -> bool:
        """Count a call, and say whether to record it."""
        watch.seen = seen = watch.seen + 1
        if seen == 1:
            self._reached.append(watch)
        if watch.spent < (_CREDIT if self._recorded < _MANY else _LESS_CREDIT):
            return True
        if watch.next <= seen <= _LAST:
            # An odd step, so that a loop which alternates is seen both ways.
            watch.next = seen + (2 * seen | 1)
            return True
        watch.is_sampled, watch.is_muted = True, seen > _LAST
        return False

    def begin(self, watch: Watch, frame: FrameType, variables: Mapping[str, object]) -> None:
        self._recorded += 1
        values, items = list(map(variables.get, watch.names)), self._describer.items
        arguments = tuple(map(self.describe, values))
        instance = values[0] if watch.is_method else None
        before = None
        if watch.is_method:
            watch.classes.add(id(type(instance)))
            # A test's stand-in says nothing about the class.
            if not watch.is_generator and ":" in arguments[0][0]:
                before = self._fields(instance)
        watch.spent += 1 + _PER_ITEM * (self._describer.items - items)
        if watch.is_generator:
            _count(watch, (arguments, "started", None, (), None))
            return
        mutable: list[tuple[int, object]] = [
            (at, value)
            for at, value in enumerate(values)
            if type(value) is list or type(value) is dict or type(value) is set
        ]
        is_inner = before is not None and self._is_within(frame, instance)
        watch.begun[id(frame)] = _Begun(arguments, mutable, instance, before, is_inner)

    def end(self, watch: Watch, frame: int, outcome: str, value: object) -> None:
        if frame in watch.begun:
            items = self._describer.items
            self.end_as(watch, frame, outcome, self.describe(value))
            watch.spent += _PER_ITEM * (self._describer.items - items)

    def end_as(self, watch: Watch, frame: int, outcome: str, value: Value) -> None:
        begun = watch.begun.pop(frame, None)
        if begun:
            arguments, mutable, instance, before, is_inner = begun
            changed = (
                tuple([at for at, value in mutable if self.describe(value) != arguments[at]])
                if mutable
                else ()
            )
            state = before and (before, self._fields(instance) if outcome == "returned" else None, is_inner)
            _count(watch, (arguments, outcome, value, changed, state))

    def abandon(self, watch: Watch) -> None:
        """Keep the arguments of the calls whose end will not be seen."""
        begun, watch.begun = watch.begun, {}
        for call in list(begun.values()):
            _count(watch, (call.arguments, "started", None, (), None))

    def mute(self, watch: Watch) -> None:
        """Stop observing a function until the next phase of a test."""
        watch.is_muted = True
        self._idle.append(watch)

    def wake(self) -> None:
        idle, self._idle = self._idle, []
        for watch in idle:
            watch.is_muted = False
            self.on_unmute(watch)

    def end_test(self) -> None:
        reached, self._reached = self._reached, []
        for watch in reached:
            self.abandon(watch)
            watch.tests[self.test], watch.calls = watch.calls, {}
            watch.seen = watch.next = 0
        self._idle += [watch for watch in reached if watch.is_muted]

    def _is_within(self, frame: FrameType, instance: object) -> bool:
        """Whether a method of the same object is running, and so may have it half changed."""
        outer, kind = frame.f_back, id(type(instance))
        for _ in range(_MOST_FRAMES):
            if outer is None:
                return False
            watch = self.watches.get(id(outer.f_code))
            if watch is not None and watch.is_method:
                # Of a call that was passed over, only the classes that the method has had are known.
                begun = watch.begun.get(id(outer))
                if begun.instance is instance if begun else kind in watch.classes:
                    return True
            outer = outer.f_back
        return True


def _count(watch: Watch, call: Call) -> None:
    watch.calls[call] = times = watch.calls.get(call, 0) + 1
    watch.spent += _PER_REPEAT * (times > 1)
