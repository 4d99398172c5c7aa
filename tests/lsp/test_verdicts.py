"""The solver and the tracer in the editor."""

import asyncio
import os
import re
import sys

import pytest
from lsprotocol import types

from support import LIFTLS, run, write
from wire import Wire

HALF = '''\
def half(n: int) -> int:
    """post: __return__ < n"""
    if n < 0:
        raise ValueError
    return n // 2
'''
CONFLICT = "def f(n: int) -> None:\n    assert n > 5\n    assert n < 2\n"


async def command(editor, name, **argument):
    return await editor.run(types.Command(title="", command=f"liftls.{name}", arguments=[argument]))


async def verdict_lens(editor, text):
    while True:
        lenses = await editor.client.text_document_code_lens_async(types.CodeLensParams(editor.document))
        if lenses[-1].command.title.startswith(text):
            return lenses[-1].command
        await asyncio.sleep(0.05)


def codes(diagnostics):
    return [diagnostic.code for diagnostic in diagnostics]


async def test_verdicts_follow_the_diagnostics_and_never_outlive_the_code(editor):
    assert "conflicting-spec" not in codes(await editor.open(HALF + CONFLICT))
    while codes(editor.client.diagnostics[editor.uri]).count("conflicting-spec") < 2:
        await asyncio.sleep(0.05)
    editor.edit(editor.range_of(CONFLICT), "")
    lens = await verdict_lens(editor, "refuted: half(0)")
    assert re.search(r"Refuted: `__return__ < n`.*half\(0\)", await editor.hover("half"))
    assert (await editor.hover("__return__")).startswith("Refuted")
    await editor.run(lens)
    assert "Refuted" in editor.client.messages[-1].message

    editor.edit(editor.range_of("n < 0"), "n < 1")
    await verdict_lens(editor, "not verified")
    assert "Refuted" not in await editor.hover("half")
    await editor.save()
    await verdict_lens(editor, "proved")
    editor.edit(editor.range_of("def half"), "def other() -> None: ...\ndef half")
    assert "Proved" in await editor.hover("half")
    page = await command(editor, "editor.page", uri=editor.uri, function="half")
    assert "Proved: `__return__ < n`" in page["markdown"]
    assert not (editor.root / ".liftls").exists()


async def test_verify_covers_a_function_a_closed_file_and_a_draft(editor):
    write(editor.root, {"closed.py": HALF.replace("n < 0", "n < 1"), "broken.py": b"\xff\xfe\xff"})
    await editor.open(HALF)
    (result,) = (await command(editor, "verify", uri=editor.uri, function="half"))["results"]
    assert (result["verdict"], result["counterexample"]) == ("refuted", {"n": "0"})
    assert result["range"]["start"] == {"line": 1, "character": 13}
    found = await command(editor, "verify")
    assert [(os.path.basename(result["path"]), result["verdict"]) for result in found["results"]] == [
        ("closed.py", "proved")
    ]
    assert "broken.py" in found["errors"][0]

    place = {"uri": editor.uri, "function": "half"}
    await editor.session("open", **place)
    await editor.session("fill", **place, hole="add_preconditions", value="n != 0")
    draft = (await editor.session("verify", **place))["current_draft"]
    assert [result["verdict"] for result in draft["smt_results"]] == ["consistent", "proved"]
    assert await command(editor, "editor.verify", **place) == {
        "message": "In the draft: Proved: `__return__ < n`.",
        "is_proved": True,
    }

    tests = (await editor.session("generate", **place, tests=True, write=True))["tests"]
    assert "elif n == 0:" in (editor.root / tests["path"]).read_text()
    assert "n == 0" in editor.text


async def test_nothing_but_a_trace_runs_the_module(editor):
    marking = f"import pathlib\npathlib.Path({str(editor.root / 'ran')!r}).touch()\n"
    files = {"app.py": marking + HALF, "test_app.py": "import app\ndef test_half():\n    app.half(4)\n"}
    write(editor.root, files | dict.fromkeys(("z3.py", "conftest.py", "sitecustomize.py"), marking))
    await editor.open(marking + HALF)
    await editor.save()
    await verdict_lens(editor, "refuted")
    place = {"uri": editor.uri, "function": "half"}
    await editor.session("open", **place)
    for verb, more in (("verify", {}), ("generate", {"tests": True}), ("sync", {})):
        await editor.session(verb, **place, **more)
    assert (await command(editor, "verify", uri=editor.uri))["results"]
    assert not (editor.root / "ran").exists()

    traced = await command(editor, "trace", python=sys.executable, args=["--disable-plugin-autoload"])
    assert (traced["status"], [row["function"] for row in traced["functions"]]) == ("passed", ["half"])
    assert (editor.root / "ran").exists()


async def test_an_untrusted_workspace_is_verified_but_not_run(unstarted):
    await unstarted.start(options={"client": {"trusted": False}})
    write(unstarted.root, {"conftest.py": "open('ran', 'w').close()\n"})
    await unstarted.open(HALF)
    assert (await command(unstarted, "verify", uri=unstarted.uri))["results"][0]["verdict"] == "refuted"
    with pytest.raises(Exception, match="trust the workspace first"):
        await command(unstarted, "trace")
    assert not (unstarted.root / "ran").exists()


def started(wire, root):
    wire.request("initialize", params={"processId": None, "rootUri": root.as_uri(), "capabilities": {}})
    wire.send(method="initialized", params={})


def execute(name, **argument):
    return {"command": f"liftls.{name}", "arguments": [argument]}


def is_alive(process_id):
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    return True


async def test_a_trace_shows_progress_and_cancelling_it_ends_the_tests(tmp_path):
    waiting = "import os, time\ndef test_a():\n    open('id', 'w').write(str(os.getpid()))\n"
    write(tmp_path, {"test_a.py": waiting + "def test_b():\n    time.sleep(170)\n"})
    with Wire([*LIFTLS, "server"]) as wire:
        started(wire, tmp_path)
        params = execute("trace", python=sys.executable, args=["--disable-plugin-autoload"])
        wire.send(id=1, method="workspace/executeCommand", params=params | {"workDoneToken": "t"})
        wire.wait(lambda message: message.get("params", {}).get("value", {}).get("message") == "1 of 2")
        wire.send(method="window/workDoneProgress/cancel", params={"token": "t"})
        assert (
            wire.wait(lambda message: message.get("id") == 1)["error"]["code"]
            == types.LSPErrorCodes.RequestCancelled
        )
        while is_alive(int((tmp_path / "id").read_text())):
            await asyncio.sleep(0.05)
    assert not (tmp_path / ".liftls").exists()


def with_z3(tmp_path, monkeypatch, code):
    """Whichever process imports z3 runs `code` instead."""
    folder = write(tmp_path / "libraries", {"z3.py": code})
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")]).rstrip(os.pathsep)
    )


def test_a_crash_of_the_solver_is_told_and_spares_the_server(tmp_path, monkeypatch):
    root = write(tmp_path / "project", {"a.py": HALF})
    assert run(root, "session", "open", "a.py::half").returncode == 0
    with_z3(tmp_path, monkeypatch, "import os\nos._exit(9)\n")
    document = {"uri": (root / "a.py").as_uri()}
    with Wire([*LIFTLS, "server"]) as wire:
        started(wire, root)
        item = {**document, "languageId": "python", "version": 1, "text": HALF.replace("n < 0", "n < 1")}
        wire.send(method="textDocument/didOpen", params={"textDocument": item})
        wire.send(method="textDocument/didSave", params={"textDocument": document})
        told = wire.wait(lambda message: message.get("method") == "window/showMessage")["params"]["message"]
        assert "the solver crashed with exit code 9" in told
        answer = wire.request("workspace/executeCommand", params=execute("verify", **document))
        (result,) = answer["result"]["results"]
        assert (result["verdict"], result["reason"]) == ("unknown", "the solver crashed with exit code 9")
        session = wire.request(
            "workspace/executeCommand", params=execute("session.show", subject="a.py::half")
        )
        assert session["result"]["current_draft"]["smt_results"][0]["verdict"] == "unknown"


async def test_a_stuck_solver_holds_up_no_save_and_goes_when_the_server_does(tmp_path, monkeypatch):
    noted = tmp_path / "id"
    with_z3(
        tmp_path,
        monkeypatch,
        f"import os, time\nos.symlink(str(os.getpid()), {str(noted)!r})\ntime.sleep(170)\n",
    )
    document = {"uri": (write(tmp_path / "project", {}) / "a.py").as_uri()}
    with Wire([*LIFTLS, "server"]) as wire:
        started(wire, tmp_path / "project")
        item = {**document, "languageId": "python", "version": 1, "text": HALF}
        wire.send(method="textDocument/didOpen", params={"textDocument": item})
        while not noted.is_symlink():
            await asyncio.sleep(0.05)
        change = {"textDocument": {**document, "version": 2}, "contentChanges": [{"text": "def g(x): ...\n"}]}
        wire.send(method="textDocument/didChange", params=change)
        wire.send(method="textDocument/didSave", params={"textDocument": document})
        wire.wait(
            lambda message: message.get("params", {}).get("version") == 2 and message["params"]["diagnostics"]
        )
        assert is_alive(int(os.readlink(noted)))
        wire.request("shutdown")
        wire.send(method="exit")
        assert wire.process.wait(60) == 0
    assert not is_alive(int(os.readlink(noted)))
