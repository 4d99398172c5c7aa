import subprocess
import sys

import pytest

from support import LIFTLS
from wire import Wire

NOISY_SERVER = """
import asyncio, os, sys
from liftls.lsp import server

@server.server.command("noise")
def noise():
    print("stray", flush=True)
    os.write(1, b"stray\\n")
    return {1j}

@server.server.command("linger")
def linger():
    async def work():
        try:
            await asyncio.sleep(600)
        finally:
            server.server.tell("last words")

    server.server.start(work())

sys.exit(server.serve())
"""


@pytest.fixture
def wire():
    with Wire([*LIFTLS, "server", "--stdio"]) as wire:
        yield wire


def initialize(wire, process_id=None):
    return wire.request("initialize", params={"processId": process_id, "capabilities": {}})


def test_every_request_gets_an_answer(wire):
    hover = {"textDocument": {"uri": "file:///unopened.py"}, "position": {"line": 0, "character": 0}}
    assert wire.request("textDocument/hover", params=hover)["error"]["code"] == -32002
    initialize(wire)
    wire.send(method="textDocument/didChange", params={"wrong": 1})
    assert wire.request("textDocument/hover", params=hover)["result"] is None
    assert wire.request("textDocument/hover", params={"position": "here"})["error"]["code"] == -32602
    assert wire.request("textDocument/hover")["error"]["code"] == -32602
    assert wire.request("textDocument/definition", params=hover)["error"]["code"] == -32601
    assert wire.request("no/such")["error"]["code"] == -32601
    assert wire.request("initialized", params={})["error"]["code"] == -32601
    assert initialize(wire)["error"]["code"] == -32600
    for arguments in ([], [1], [{"ticket": "forged"}]):
        params = {"command": "liftls.session.record", "arguments": arguments}
        assert "error" in wire.request("workspace/executeCommand", params=params)
    for body, code in ((b"{", -32700), (b"[]", -32600)):
        wire.send_bytes(body)
        assert wire.wait(lambda message: "error" in message)["error"]["code"] == code
    assert wire.request("shutdown")["result"] is None
    assert wire.request("textDocument/hover", params=hover)["error"]["code"] == -32600
    wire.send(method="exit")
    assert wire.process.wait(30) == 0


def test_stray_output_and_a_bad_result_leave_the_stream_whole():
    with Wire([sys.executable, "-c", NOISY_SERVER]) as wire:
        initialize(wire)
        assert (
            wire.request("workspace/executeCommand", params={"command": "noise"})["error"]["code"] == -32603
        )
        assert "result" in wire.request("shutdown")


def test_exit_without_shutdown_is_a_failure(wire):
    initialize(wire)
    wire.send(method="exit")
    assert wire.process.wait(30) == 1


def test_the_server_ends_although_work_in_the_background_still_has_something_to_say():
    with Wire([sys.executable, "-c", NOISY_SERVER]) as wire:
        initialize(wire)
        wire.request("workspace/executeCommand", params={"command": "linger"})
        wire.request("shutdown")
        wire.send(method="exit")
        assert wire.process.wait(30) == 0


def test_the_server_ends_with_its_input(wire):
    initialize(wire)
    wire.process.stdin.close()
    assert wire.process.wait(30) == 1


def test_the_server_ends_with_its_editor_even_if_the_pipe_stays_open(wire):
    with subprocess.Popen(
        [sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE
    ) as editor:
        initialize(wire, editor.pid)
        wire.request("no/such")
        assert wire.process.poll() is None
    assert wire.process.wait(30) == 1


def test_a_long_analysis_lets_requests_through_and_only_the_latest_version_is_published(wire):
    initialize(wire)
    document = {"uri": "untitled:big"}
    text = "".join(f"def f{n}(a):\n    return a + {n}\n" for n in range(3000))
    wire.send(
        method="textDocument/didOpen",
        params={"textDocument": {**document, "languageId": "python", "version": 1, "text": text}},
    )
    wire.send(id=1, method="no/such")
    assert wire.wait(lambda message: True).get("id") == 1
    change = {"textDocument": {**document, "version": 2}, "contentChanges": [{"text": "def g(b): ..."}]}
    wire.send(method="textDocument/didChange", params=change)
    published = wire.wait(lambda message: True)["params"]
    assert (published["version"], len(published["diagnostics"])) == (2, 1)
