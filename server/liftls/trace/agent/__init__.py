"""The pytest plugin that records calls. PYTEST_DONT_REWRITE

This package is copied to a scratch folder and runs in the user's interpreter, so it keeps to
Python 3.9 and imports nothing of liftls. It reads `orders.json` there, and writes beside it.
"""

from __future__ import annotations

import gc
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from os import write
from typing import Any
from zlib import crc32

import pytest

from .events import listener
from .recorder import Recorder
from .results import results

_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Plugin(config), "liftls-tracer")


def _named(node: str) -> str:
    """A test's id with its parameters hashed, since they may be secret."""
    name, bracket, parameters = node.partition("[")
    return f"{name}[{crc32(parameters.encode('utf-8', 'replace')):08x}]" if bracket else name


class _Plugin:
    def __init__(self, config: pytest.Config) -> None:
        with open(os.path.join(_FOLDER, "orders.json"), encoding="utf-8") as file:
            orders = json.load(file)
        self._recorder = Recorder(orders["roots"], orders["tests"])
        self._events = listener(self._recorder)
        self._base = str(config.rootdir)  # type: ignore[attr-defined]
        # Under pytest-xdist the workers record, and the main process hears how each test ended.
        self._is_main = not hasattr(config, "workerinput")
        self._progress = os.open(os.path.join(_FOLDER, "progress"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._passed: set[str] = set()
        self._failed: set[str] = set()

    def _tell(self, text: str) -> None:
        if self._is_main:
            with suppress(OSError):
                write(self._progress, text.encode())

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._tell(f"\n{len(session.items)}\n")

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._tell(f"\n{len(ids)}\n")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._recorder.test = _named(nodeid)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        self._events.resume()
        yield
        self._events.pause()

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    def pytest_runtest_logfinish(self) -> None:
        self._recorder.end_test()
        self._tell(".")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed.add(_named(report.nodeid))
        elif report.passed and report.when == "call":
            self._passed.add(_named(report.nodeid))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._events.close()
        # Garbage collection over so many new tuples would take longer than making them.
        collects = gc.isenabled()
        gc.disable()
        try:
            self._write(results([watch for watch in self._recorder.watches.values() if watch.tests]))
        finally:
            if collects:
                gc.enable()

    def _write(self, found: dict[str, Any]) -> None:
        if self._is_main:
            passed = sorted(self._passed - self._failed)
            found.update(base=self._base, passed=passed, failed=sorted(self._failed))
        name = os.path.join(_FOLDER, "main" if self._is_main else f"worker-{os.getpid()}")
        with open(name, "w", encoding="utf-8") as file:
            file.write(json.dumps(found, check_circular=False))
        os.replace(name, f"{name}.calls")
