"""Each fill is run: it keeps the function's result, and releases what was left open.

In releases.md, `watch` names the call that acquires something, and `released` is a test of `it`, the last
thing that this call gave. `fill-has` is some text of the fill.
"""

import asyncio
import importlib
import inspect
import os
import sys
import types
from pathlib import Path

import pytest

from harness.cases import each_case
from support import analyse, take_fills


class Session:
    """Stands in for aiohttp's, whose responses cannot be read once it is closed."""

    closed = False

    async def __aenter__(self):
        return self

    async def __aexit__(self, *details):
        self.closed = True

    async def get(self, url):
        return self

    async def text(self):
        return None if self.closed else "text"


def fails(action):
    try:
        action()
    except Exception:
        return True
    return False


def outcome(source, watched, test, folder):
    """The result of `f`, and whether the test holds just after it."""
    module, _, name = watched.rpartition(".")
    holder, made, names = importlib.import_module(module), [], {}
    real = getattr(holder, name)

    def judged(result):
        return result, eval(test, {"it": made[-1], "os": os, "fails": fails})

    async def awaited():
        return judged(await names["f"]())

    folder.mkdir()
    (folder / "in").write_text("abc")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(holder, name, lambda *args, **named: made.append(real(*args, **named)) or made[-1])
        exec(source, names)
        if made:  # A module-level lock is the one to watch, and the event loop makes its own.
            patch.setattr(holder, name, real)
        return asyncio.run(awaited()) if inspect.iscoroutinefunction(names["f"]) else judged(names["f"]())


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@each_case(Path(__file__).with_name("releases.md"), uses={"watch", "released", "fill-has"})
def test_a_fill_keeps_the_result_and_releases_the_handle(case, tmp_path, monkeypatch):
    source, watched, test = case.source, case.options["watch"], case.options["released"]
    monkeypatch.setitem(sys.modules, "aiohttp", types.SimpleNamespace(ClientSession=Session))
    filled = take_fills(source, select="unclosed-resource")

    result, is_released = outcome(source, watched, test, tmp_path / "before")
    assert not is_released
    assert case.options["fill-has"] in filled
    assert outcome(filled, watched, test, tmp_path / "after") == (result, True)


def test_an_anyio_file_is_closed_by_the_method_that_can_be_awaited(tmp_path):
    source = """\
import anyio
async def f(path):
    file = await anyio.open_file(path, "w")
    await file.write("x")
"""
    filled, names = take_fills(source, select="unclosed-resource"), {}
    exec(filled, names)
    asyncio.run(names["f"](tmp_path / "out"))
    assert "aclose" in filled and (tmp_path / "out").read_text() == "x"


@pytest.mark.parametrize(
    ("body", "is_taken"),
    [
        ("child = Popen(job, stdout=PIPE)\n    return child.stdout.read()", True),
        ("child = Popen(job, stdout=PIPE)\n    return child.stdout.readline()", False),
        ("child = Popen(job, stdout=PIPE)\n    return child.stdout.read(1)", False),
        ("child = Popen(job)\n    if job.waits:\n        child.wait()", False),
        ("return os.popen(job).read()", True),
        ("return os.popen(job).readline()", False),
        ("pool = Pool()\n    return pool.map(job, [1])", True),
        ("pool = Pool()\n    pool.apply_async(job)", False),
        ("pool = ThreadPoolExecutor()\n    pool.submit(job)", False),
    ],
)
def test_a_fill_that_may_wait_for_running_work_is_not_taken_in_bulk(body, is_taken):
    imports = "import os\nfrom subprocess import Popen, PIPE\nfrom multiprocessing import Pool\n"
    source = f"{imports}from concurrent.futures import ThreadPoolExecutor\ndef f(job):\n    {body}\n"
    (hole,) = analyse(source, select="unclosed-resource")[1].reported()
    assert hole.fills and (hole.bulk_fill(()) is not None) == is_taken
