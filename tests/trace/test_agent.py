"""The tracer itself. `LIFTLS_TEST_PYTHONS` may list more interpreters that have pytest, as `PATH` does."""

import os
import sys

import pytest

from liftls.workspace.tracing import trace
from support import write

CODE = """\
def keep(thing):
    return thing


def first(items):
    return next(items)


def count(up_to):
    yield from range(up_to)


async def later(value, pause):
    await pause()
    if value < 0:
        raise KeyError(value)
    return value


def strict(value):
    try:
        return int(value)
    finally:
        value = None


def hot(n):
    return n


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def login(user, password):
    return password[::-1]


def send(data):
    return len(data)


class Holder:
    def poke(self):
        return 1


class Vault:
    __slots__ = ("code", "digest", "api_key", "copy", "count", "unset")

    def __init__(self, pin):
        self.code, self.count = pin, 3

    def set_password(self, text):
        self.digest = text[::-1]

    def load(self):
        self.api_key = self.copy = "kept" + "-twice"
"""
TESTS = """\
import asyncio, threading
from unittest import mock

import pytest

from sample import *

touched = []


def spy(name):
    return lambda *arguments: touched.append(name)


HOOKS = "getattribute repr str len iter eq hash bool contains getitem instancecheck".split()
Meta = type("Meta", (type,), {f"__{hook}__": spy(hook) for hook in HOOKS})


def test_no_method_is_called():
    for base in (object, list, dict, str, int):
        sly = Meta("Sly", (base,), {f"__{hook}__": spy(hook) for hook in HOOKS})()
        keep(sly), keep([sly]), keep({1: (sly,)}), keep(type(sly))
    with mock.patch("builtins.len") as patched:
        keep([1, "a"])
    assert (touched, patched.call_count) == ([], 0)


def test_no_method_is_called_for_the_state():
    prop = property(spy("property"), spy("setter"))
    for hooks in (HOOKS, HOOKS[1:], ["getattr"]):
        for extra in ({}, {"__dict__": prop}, {"shadowed": prop}):
            cls = Meta("Sly", (Holder,), {**{f"__{hook}__": spy(hook) for hook in hooks}, **extra})
            sly = cls()
            fields = Holder.__dict__["__dict__"].__get__(sly)
            fields.update(plain=1, inner=[sly], other=sly)
            fields.update({"shadowed": 2} if "shadowed" in extra else {})
            Holder.poke(sly)
    assert touched == []


def test_secret_fields():
    vault = Vault(731942)
    vault.set_password("emases-nepo"), vault.load(), vault.load()


def test_iterators_are_left_alone():
    items = keep(iter([1, 2, 3]))
    assert (first(items), first(count(3)), list(items), list(count(2))) == (1, 0, [2, 3], [0, 1])


def test_awkward_values():
    loop = []
    loop.append(loop)
    keep(loop), keep(10**5000), keep("x" * 10**6), keep(list(range(10**5))), keep(float("nan"))


def test_endings():
    assert asyncio.run(later(1, lambda: asyncio.sleep(0))) == 1
    with pytest.raises(KeyError):
        asyncio.run(later(-1, lambda: asyncio.sleep(0)))
    with pytest.raises(ValueError):
        strict("x")
    thread = threading.Thread(target=strict, args=["7"])
    thread.start(), thread.join()


@pytest.mark.parametrize("start", [0, -50000])
def test_hot(start):
    assert sum(hot(n) for n in range(start, start + 50000)) and fib(15) == 610


@pytest.mark.parametrize("word", ["hunter2-plain"])
def test_secrets(word):
    send(f"said {word}"), login("ann", word), send({"api_key": "tiny1"}), send("postgres://u:sesame@db/x")
    send("q7Zr81LmXw40TbNc92KdPe55"), send("from-the-environment"), send("harmless")
"""
OTHER_TRACER = "import sys\nsys.settrace(lambda *event: None)\n"
PYTHONS = [sys.executable, *filter(None, os.environ.get("LIFTLS_TEST_PYTHONS", "").split(os.pathsep))]


@pytest.fixture(
    scope="module", params=[(python, rival) for python in PYTHONS for rival in (False, True)], ids=str
)
def run(request, tmp_path_factory):
    python, has_rival = request.param
    files = {"sample.py": CODE, "test_sample.py": TESTS, "conftest.py": OTHER_TRACER * has_rival}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SERVICE_TOKEN", "from-the-environment")
        result = trace(write(tmp_path_factory.mktemp("agent"), files), ["pytest", "-q"], python=python)
    return result, {name: summary for _, name, summary in result.functions}, has_rival


def endings(summary):
    return {(call.arguments[0].text, call.outcome, call.result and call.result[:2]) for call in summary.kept}


def test_tests_that_watch_for_a_tracer_pass(run):
    assert (run[0].status, len(run[0].run.passed)) == ("passed", 9), run[0].run.output


def test_results_and_exceptions_are_recorded_in_threads_and_coroutines(run):
    _, functions, has_rival = run

    assert ("'7'", "returned", ("int", "7")) in endings(functions["strict"])
    assert ("1", "returned", ("int", "1")) in endings(functions["later"])
    assert endings(functions["count"]) == {("3", "started", None), ("2", "started", None)}
    assert {*functions["strict"].raised} <= {"builtins:ValueError", *(["?"] if has_rival else [])}
    assert functions["strict"].accepted.calls == functions["strict"].reach.calls - 1 == 1
    assert has_rival or {*functions["later"].raised} == {"builtins:KeyError"}


def test_a_hot_function_is_sampled_in_every_test(run):
    hot = run[1]["hot"]

    assert (hot.is_sampled, hot.reach.tests, hot.reach.calls < 1000) == (True, 2, True)
    assert any(call.arguments[0].plain < 0 for call in hot.kept)
    assert not run[1]["first"].is_sampled


def test_large_values_are_bounded(run):
    values = {call.arguments[0] for call in run[1]["keep"].kept}

    assert {("int", None, None), ("str", None, 10**6), ("list[int]", None, 10**5)} <= values


def test_fields_are_read_from_dictionaries_and_slots(run):
    poked = {tuple(name for name, _ in call.state.after) for call in run[1]["Holder.poke"].kept}
    (made,) = run[1]["Vault.__init__"].kept

    assert poked == {(), ("plain", "inner", "other")}
    assert made.state == ((), (("code", ("int", None, None)), ("count", ("int", "3", None))), False)


def test_secrets_never_leave_the_test_process(run):
    written = repr(run[0].run._replace(output=""))
    secrets = ("hunter2", "2retnuh", "tiny1", "sesame", "q7Zr81", "from-the-environment")
    secrets += ("731942", "open-sesame", "emases", "kept-twice")

    assert [secret for secret in secrets if secret in written] == []
    assert "'harmless'" in written and "'ann'" in written
