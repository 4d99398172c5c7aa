"""The server among other clients' habits: pulls, folders, files that move, encodings and long work."""

import asyncio

import attrs
import pytest
from lsprotocol import types

from lsp.conftest import CAPABILITIES
from support import DISCOUNT, GET_USER, LIFTLS, ask, write
from wire import LITERALS, Wire


@pytest.fixture
def wire():
    with Wire([*LIFTLS, "server"]) as wire:
        yield wire


def start(wire, root=None, **capabilities):
    params = {"processId": None, "rootUri": root and root.as_uri(), "capabilities": capabilities}
    answer = wire.request("initialize", params=params)
    wire.send(method="initialized", params={})
    return answer["result"]["capabilities"]


def opened(wire, uri, text):
    item = {"uri": uri, "languageId": "python", "version": 1, "text": text}
    wire.send(method="textDocument/didOpen", params={"textDocument": item})


def published(wire, uri):
    def is_it(message):
        return message.get("method") == "textDocument/publishDiagnostics" and message["params"]["uri"] == uri

    return wire.wait(is_it)["params"]["diagnostics"]


def codes(diagnostics):
    return [diagnostic["code"] for diagnostic in diagnostics]


@pytest.mark.parametrize("can_refresh", [True, False])
def test_a_client_that_pulls_gets_no_push_and_new_holes_at_once(wire, tmp_path, can_refresh):
    def pull(**more):
        wire.send(id=1, method="textDocument/diagnostic", params={"textDocument": document, **more})
        answer = wire.wait(lambda message: "id" in message or "Diagnostics" in message["method"])
        return answer["result"]

    workspace = {"diagnostics": {"refreshSupport": can_refresh}}
    assert start(wire, tmp_path, textDocument={"diagnostic": {}}, workspace=workspace)["diagnosticProvider"]
    opened(wire, (document := {"uri": (tmp_path / "a.py").as_uri()})["uri"], DISCOUNT)
    first = pull()
    assert codes(first["items"]) == ["missing-parameter-type"]
    assert pull(previousResultId=first["resultId"])["kind"] == "unchanged"

    change = {"textDocument": {**document, "version": 2}, "contentChanges": [{"text": DISCOUNT + GET_USER}]}
    wire.send(method="textDocument/didChange", params=change)
    assert "sql-injection" in codes(pull()["items"])
    wire.asked.clear()
    wire.send(method="textDocument/didSave", params={"textDocument": document})
    assert "sql-injection" in codes(pull()["items"])
    wire.request("shutdown")
    assert ("workspace/diagnostic/refresh" in wire.asked) == can_refresh


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 24), ("utf-16", 21), ("utf-32", 20)])
def test_columns_are_in_the_agreed_encoding(wire, encoding, column):
    capabilities = start(wire, general={"positionEncodings": [encoding]})
    assert (capabilities["positionEncoding"], capabilities.get("diagnosticProvider")) == (encoding, None)
    opened(wire, "untitled:1", GET_USER.replace("return", "return 'é😀' and"))
    assert published(wire, "untitled:1")[0]["range"]["start"] == {"line": 2, "character": column}
    where = {"start": {"line": 2, "character": column}, "end": {"line": 2, "character": column + 2}}
    change = {
        "textDocument": {"uri": "untitled:1", "version": 2},
        "contentChanges": [{"range": where, "text": "conn"}],
    }
    wire.send(method="textDocument/didChange", params=change)
    assert "`conn.execute`" in published(wire, "untitled:1")[0]["message"]


def test_every_spelling_of_a_windows_uri_is_one_document(wire):
    start(wire)
    opened(wire, "file:///c%3A/My%20Shop/a.py", GET_USER)
    assert codes(published(wire, "file:///c%3A/My%20Shop/a.py"))[0] == "sql-injection"
    params = {"textDocument": {"uri": "file:///C:/My%20Shop/a.py"}, "position": {"line": 2, "character": 12}}
    assert "CWE-89" in wire.request("textDocument/hover", params=params)["result"]["contents"]["value"]


def test_a_file_in_no_folder_takes_its_own_projects_settings_as_they_change(wire, tmp_path):
    uri = (write(tmp_path, {"pyproject.toml": '[tool.liftls]\nselect = "security"'}) / "a.py").as_uri()
    start(
        wire,
        workspace={
            "didChangeWatchedFiles": {"dynamicRegistration": True},
            "codeLens": {"refreshSupport": True},
        },
    )
    opened(wire, uri, GET_USER)
    assert codes(published(wire, uri)) == ["sql-injection"]
    assert "client/registerCapability" in wire.asked
    write(tmp_path, {"pyproject.toml": '[tool.liftls]\nignore = "security"'})
    event = {"uri": (tmp_path / "pyproject.toml").as_uri(), "type": 2}
    wire.send(method="workspace/didChangeWatchedFiles", params={"changes": [event]})
    assert codes(published(wire, uri)) == ["missing-parameter-type"]
    assert "workspace/codeLens/refresh" in wire.asked


async def test_each_folder_has_its_own_settings_and_a_bad_one_harms_no_other(client, tmp_path):
    first, other, late = (write(tmp_path / name, {}) for name in ("one", "other", "late"))
    broken = write(tmp_path / "broken", {"pyproject.toml": "[tool"})
    for folder, select in ((first, "security"), (other, "missing-example"), (late, "sql-injection")):
        settings = {"liftls": {"select": [select], "profile": "strict"}}
        client.set_configuration(settings, scope_uri=folder.as_uri())
    uris = ["vfs://nowhere", (tmp_path / "gone").as_uri(), *(f.as_uri() for f in (broken, first, other))]
    folders = [types.WorkspaceFolder(uri, "folder") for uri in uris]
    await client.initialize_session(types.InitializeParams(CAPABILITIES, workspace_folders=folders))
    event = types.WorkspaceFoldersChangeEvent([types.WorkspaceFolder(late.as_uri(), "late")], folders[:1])
    client.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(event))

    expected = {
        (broken / "a.py").as_uri(): ["sql-injection", "missing-parameter-type"],
        (first / "a.py").as_uri(): ["sql-injection"],
        (other / "a.py").as_uri(): ["missing-example"],
        (late / "a.py").as_uri(): ["sql-injection"],
    }
    for uri in expected:
        item = types.TextDocumentItem(uri, "python", 1, GET_USER)
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    async with asyncio.timeout(30):
        while {uri: [d.code for d in found] for uri, found in client.diagnostics.items()} != expected:
            await asyncio.sleep(0.05)
    assert ["broken" in shown.message for shown in client.messages] == [True]


async def test_sessions_follow_a_renamed_folder_and_are_orphaned_by_a_deletion(editor):
    write(editor.root, {"old/a.py": DISCOUNT})
    name = (await editor.session("open", subject="old/a.py::calculate_discount"))["session_id"]
    old, new = editor.root / "old", (editor.root / "old").rename(editor.root / "new")
    editor.client.workspace_did_rename_files(
        types.RenameFilesParams([types.FileRename(old.as_uri(), new.as_uri())])
    )
    assert (await editor.session("show", id=name))["metadata"]["subject"] == "new/a.py::calculate_discount"
    (new / "a.py").unlink()
    editor.client.workspace_did_delete_files(
        types.DeleteFilesParams([types.FileDelete((new / "a.py").as_uri())])
    )
    await editor.session("list")
    assert ask(editor.root, "session", "show", name)["metadata"]["orphaned"]


@pytest.mark.parametrize("is_lazy", [False, True])
async def test_inlay_hints_are_off_until_asked_for_and_accepting_one_fills_its_hole(unstarted, is_lazy):
    async def hints():
        everything = types.Range(types.Position(0, 0), types.Position(9, 0))
        return await editor.client.text_document_inlay_hint_async(
            types.InlayHintParams(editor.document, everything)
        )

    editor, lazily = unstarted, types.ClientInlayHintResolveOptions(["textEdits"] if is_lazy else [])
    text = attrs.evolve(
        CAPABILITIES.text_document, inlay_hint=types.InlayHintClientCapabilities(resolve_support=lazily)
    )
    await editor.start(attrs.evolve(CAPABILITIES, text_document=text))
    await editor.open(DISCOUNT)
    assert not await hints()
    settings = types.DidChangeConfigurationParams({"liftls": {"inlayHints": True}})
    editor.client.workspace_did_change_configuration(settings)
    found = await hints()
    assert [(hint.label, hint.position.character) for hint in found] == [
        (": float", 28),
        (": float", 43),
        ("-> float", 44),
    ]
    assert (found[0].text_edits is None) == is_lazy
    (edit,) = (await editor.client.inlay_hint_resolve_async(found[0]) if is_lazy else found[0]).text_edits
    editor.edit(edit.range, edit.new_text)
    assert editor.text.startswith("def calculate_discount(price: float, discount_rate):")
    assert len(await hints()) == 2


@pytest.mark.parametrize(
    "cancel",
    [
        {"method": "$/cancelRequest", "params": {"id": 7}},
        {"method": "window/workDoneProgress/cancel", "params": {"token": "scan"}},
    ],
)
def test_long_work_shows_progress_and_stops_when_it_is_cancelled(wire, tmp_path, cancel):
    text = "".join(f"def f{n}(a):\n    return a + {n}\n" for n in range(200))
    start(wire, write(tmp_path, {f"m{n}.py": text for n in range(300)}))
    params = {"command": "liftls.editor.scan", "arguments": [{}], "workDoneToken": "scan"}
    wire.send(id=7, method="workspace/executeCommand", params=params)
    begin, report = (wire.wait(lambda message: True)["params"]["value"] for _ in range(2))
    assert (begin["kind"], begin["cancellable"], report["kind"]) == ("begin", True, "report")
    wire.send(**cancel)
    wire.wait(lambda message: message["params"]["value"]["kind"] == "end")
    assert wire.wait(lambda message: True)["error"]["code"] == -32800


def test_a_slow_first_analysis_shows_progress(wire):
    start(wire, window={"workDoneProgress": True})
    opened(wire, "untitled:big", "".join(f"def f{n}(a):\n    return a + {n}\n" for n in range(6000)))
    begin = wire.wait(lambda message: True)["params"]
    assert (begin["value"]["title"], wire.asked) == (
        "Analysing untitled:big",
        ["window/workDoneProgress/create"],
    )
    wire.send(method="textDocument/didClose", params={"textDocument": {"uri": "untitled:big"}})
    end = wire.wait(lambda message: message["method"] == "$/progress")["params"]
    assert end == {"token": begin["token"], "value": {"kind": "end"}}


def changed(wire, uri, text):
    change = {"textDocument": {"uri": uri, "version": 2}, "contentChanges": [{"text": text}]}
    wire.send(method="textDocument/didChange", params=change)
    return codes(published(wire, uri))


def test_an_untitled_buffer_gets_new_holes_without_a_save(wire):
    start(wire)
    opened(wire, uri := "untitled:Untitled-1", "")
    assert published(wire, uri) == []
    assert "sql-injection" in changed(wire, uri, GET_USER)


def test_a_reload_from_disk_counts_as_a_save_but_typing_does_not(wire, tmp_path):
    start(wire, write(tmp_path, {"a.py": ""}))
    opened(wire, uri := (tmp_path / "a.py").as_uri(), "")
    assert published(wire, uri) == []
    (tmp_path / "a.py").write_bytes(b"def broken(:\r\n    pass\r\n")
    assert changed(wire, uri, "def broken(:\n    pass\n# Typed.\n") == []
    assert changed(wire, uri, "def broken(:\n    pass\n") == ["not-analysed"]


def test_a_malformed_diagnostic_of_another_server_is_ignored(wire, tmp_path):
    start(wire, tmp_path, textDocument={"codeAction": LITERALS})
    opened(wire, uri := (tmp_path / "a.py").as_uri(), DISCOUNT)
    (ours,) = published(wire, uri)
    nowhere = {"line": -1, "character": 0}
    theirs = {"range": {"start": nowhere, "end": nowhere}, "severity": 7, "message": "", "source": "other"}
    context = {"diagnostics": [theirs, None, ours]}
    params = {"textDocument": {"uri": uri}, "range": ours["range"], "context": context}
    assert wire.request("textDocument/codeAction", params=params)["result"][0]["diagnostics"]


def test_fills_are_recorded_even_if_the_editor_leaves_at_once(wire, tmp_path):
    def run(name, **argument):
        return {"command": f"liftls.editor.{name}", "arguments": [argument]}

    start(wire, tmp_path, workspace={"applyEdit": True})
    opened(wire, uri := (tmp_path / "a.py").as_uri(), "".join(f"def f{n}(): print({n})\n" for n in range(20)))
    holes = wire.request("workspace/executeCommand", params=run("file", uri=uri))["result"]
    refs = [hole["fills"][0]["ref"] for hole in holes]
    send = wire.send
    wire.send = lambda **fields: send(
        **fields | ({"result": {"applied": True}} if "result" in fields else {})
    )
    assert wire.request("workspace/executeCommand", params=run("fill", holes=refs))["result"]["count"] == 20
    wire.request("shutdown")
    wire.send(method="exit")
    assert wire.process.wait(60) == 0
    assert len(ask(tmp_path, "session", "list")) == 20


def test_open_files_that_become_excluded_are_cleared_once(wire, tmp_path):
    start(wire, tmp_path)
    uris = [(tmp_path / name).as_uri() for name in ("a.py", "b.py")]
    for uri in uris:
        opened(wire, uri, GET_USER)
        assert published(wire, uri)
    write(tmp_path, {"pyproject.toml": '[tool.liftls]\nexclude = ["*.py"]\n'})
    event = {"uri": (tmp_path / "pyproject.toml").as_uri(), "type": 1}
    wire.send(method="workspace/didChangeWatchedFiles", params={"changes": [event]})
    assert [published(wire, uri) for uri in uris] == [[], []]
    for number in range(20):
        wire.send(id=number, method="textDocument/codeLens", params={"textDocument": {"uri": uris[0]}})
        assert wire.wait(lambda message: True).get("id") == number


def test_a_scan_uses_settings_of_which_the_editor_has_not_told_yet(wire, tmp_path):
    def scanned():
        params = {"command": "liftls.editor.scan", "arguments": [{}]}
        return wire.request("workspace/executeCommand", params=params)["result"]["holes"]

    start(wire, write(tmp_path, {"a.py": GET_USER, "pyproject.toml": '[tool.liftls]\nexclude = ["a.py"]\n'}))
    assert not scanned()
    write(tmp_path, {"pyproject.toml": ""})
    assert scanned()
