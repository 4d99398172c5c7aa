"""Observe calls, through `sys.monitoring` where it exists, or else through a trace function.

Nothing that goes wrong here may reach the test, so a call that cannot be described is passed over.
"""

from __future__ import annotations

import builtins
import sys
import threading
from dis import opmap
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from sys import _getframe, getprofile, gettrace, setprofile, settrace
from types import CodeType, FrameType
from typing import Any

from .recorder import Recorder, Watch

# Tests patch builtins, and a mock that we called would count the call.
globals()["__builtins__"] = dict(vars(builtins))

# The ids that are not set aside for debuggers, coverage, profilers and optimisers.
_FINDER, _WATCHER = 3, 4
# How many returns of a muted function are observed while waiting for its outermost call to end.
_PATIENCE = 5000
_RETURNS = {opmap[name] for name in ("RETURN_VALUE", "RETURN_CONST") if name in opmap}
_RESUME = opmap.get("RESUME")
_RESUMABLE = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


def listener(recorder: Recorder) -> _Monitor | _Tracer:
    monitoring = getattr(sys, "monitoring", None)
    is_free = monitoring and not (monitoring.get_tool(_FINDER) or monitoring.get_tool(_WATCHER))
    return _Monitor(recorder, monitoring) if is_free else _Tracer(recorder)


class _Monitor:
    """Uses `sys.monitoring`: one tool finds the project's functions, and a second watches only those.

    A single tool would have to wake a muted function by `restart_events`, which wakes all code.
    """

    def __init__(self, recorder: Recorder, monitoring: Any) -> None:
        self._recorder, self._watches, self._api = recorder, recorder.watches, monitoring
        self._events = events = monitoring.events
        self._is_on = self._has_begun = False
        recorder.on_unmute = self._listen
        monitoring.use_tool_id(_FINDER, "liftls finder")
        monitoring.use_tool_id(_WATCHER, "liftls")
        monitoring.register_callback(_FINDER, events.PY_START, self._found)
        monitoring.register_callback(_WATCHER, events.PY_START, self._started)
        monitoring.register_callback(_WATCHER, events.PY_RETURN, self._returned)
        monitoring.register_callback(_WATCHER, events.PY_UNWIND, self._unwound)

    def resume(self) -> None:
        # Not before the first test, so that collection runs at full speed.
        if not self._has_begun:
            self._has_begun = True
            self._api.set_events(_FINDER, self._events.PY_START)
            self._api.set_events(_WATCHER, self._events.PY_UNWIND)
        self._recorder.wake()
        self._is_on = True

    def pause(self) -> None:
        self._is_on = False

    def close(self) -> None:
        self._is_on = False
        self._api.set_events(_FINDER, 0)
        self._api.set_events(_WATCHER, 0)

    def _listen(self, watch: Watch) -> None:
        ends = 0 if watch.is_generator else self._events.PY_RETURN
        self._api.set_local_events(_WATCHER, watch.code, self._events.PY_START | ends)

    def _found(self, code: CodeType, offset: int) -> object:
        try:
            # Another tool's `restart_events` brings known code here again.
            if id(code) not in self._watches and (watch := self._recorder.watch(code)):
                self._listen(watch)
                # The second tool joined too late to hear of this call.
                self._started(code, offset, 2)
        except Exception:
            return None
        return self._api.DISABLE

    def _started(self, code: CodeType, offset: int, depth: int = 1) -> None:
        watch = self._watches[id(code)]
        try:
            if not self._is_on:
                # Code that runs between tests, as in a thread, can be hot too.
                self._recorder.mute(watch)
            elif self._recorder.wants(watch):
                frame = _getframe(depth)
                variables = frame.f_locals
                self._recorder.begin(watch, frame, variables)
                # Before 3.13 this is a copy, which would keep alive what the function deletes.
                if type(variables) is dict and gettrace() is None:
                    variables.clear()
            if watch.is_muted:
                self._api.set_local_events(_WATCHER, code, self._events.PY_RETURN if watch.begun else 0)
        except Exception:
            return

    def _returned(self, code: CodeType, offset: int, value: object) -> None:
        watch = self._watches[id(code)]
        try:
            if watch.begun and (frame := id(_getframe(1))) in watch.begun:
                self._recorder.end(watch, frame, "returned", value)
            if watch.is_muted:
                watch.seen += bool(watch.begun)
                if watch.seen > _PATIENCE or not watch.begun:
                    self._api.set_local_events(_WATCHER, code, 0)
                    self._recorder.abandon(watch)
        except Exception:
            return

    def _unwound(self, code: CodeType, offset: int, error: BaseException) -> None:
        watch = self._watches.get(id(code))
        if watch is not None and watch.begun:
            try:
                self._recorder.end(watch, id(_getframe(1)), "raised", error)
            except Exception:
                return


class _Tracer:
    """Uses the trace function, or the profile function if coverage or a debugger has taken that.

    That one is not told which exception ended a call.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._foreign = recorder.foreign
        self._trace, self._profile = self._called, self._profiled
        if gettrace() is None:
            threading.settrace(self._trace)
        else:
            threading.setprofile(self._profile)

    def resume(self) -> None:
        self._recorder.wake()
        if gettrace() is None:
            settrace(self._trace)
        elif getprofile() is None:
            setprofile(self._profile)

    def pause(self) -> None:
        if gettrace() is self._trace:
            settrace(None)
        if getprofile() is self._profile:
            setprofile(None)

    close = pause

    def _called(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if code.co_filename in self._foreign:
            return None
        try:
            watch = self._recorder.watches.get(id(code)) or self._recorder.watch(code)
            if watch is None or watch.is_muted or (code.co_flags & _RESUMABLE and not _is_new(frame)):
                return None
            if not self._recorder.wants(watch):
                return None
            self._recorder.begin(watch, frame, frame.f_locals)
            if watch.is_generator or event != "call":
                return None
            frame.f_trace_lines = False
            return _Ending(self._recorder, watch).heard
        except Exception:
            return None

    def _profiled(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            self._called(frame, "profile", None)
        elif event == "return" and (watch := self._recorder.watches.get(id(frame.f_code))) and watch.begun:
            _Ending(self._recorder, watch).heard(frame, event, argument)


class _Ending:
    """The trace function of one recorded call. A `return` event also comes when it raises or waits."""

    def __init__(self, recorder: Recorder, watch: Watch) -> None:
        self._recorder, self._watch = recorder, watch
        self._raised: list[tuple[int, str]] = []

    def heard(self, frame: FrameType, event: str, argument: Any) -> Any:
        recorder, watch, at = self._recorder, self._watch, frame.f_lasti
        try:
            if event == "exception":
                # That is how an `await` ends.
                if not (argument[0] is StopIteration and watch.code.co_flags & CO_COROUTINE):
                    self._raised = [*self._raised[-3:], (at, recorder.describe(argument[1])[0])]
            elif event == "return" and watch.code.co_code[at] in _RETURNS:
                recorder.end(watch, id(frame), "returned", argument)
            elif event == "return" and (kind := self._escaping(at)):
                recorder.end_as(watch, id(frame), "raised", (kind, None, None))
        except Exception:
            return None
        return self.heard

    def _escaping(self, at: int) -> str | None:
        """The exception with which a call ended: None if it may be awaiting, and `?` if it is ambiguous."""
        if self._raised and self._raised[-1][0] == at:
            return self._raised[-1][1]
        if self._watch.code.co_flags & CO_COROUTINE:
            return None
        kinds = {kind for _, kind in self._raised}
        return kinds.pop() if len(kinds) == 1 else "?"


def _is_new(frame: FrameType) -> bool:
    """Whether a generator or coroutine is starting, and not resuming."""
    at, steps = frame.f_lasti, frame.f_code.co_code
    return at < 0 or (steps[at] == _RESUME and steps[at + 1] & 3 == 0)
