"""The server has the client edit a file outside the project only if the user has chosen that file."""

import pytest

from support import LIFTLS, write
from wire import Wire

APP = "def show(text: str):\n    print(text)\n"


@pytest.fixture
def wire(tmp_path):
    root = write(tmp_path / "project", {"app.py": APP})
    (root / "link.py").symlink_to(write(tmp_path / "outside", {"other.py": APP}) / "other.py")
    with Wire([*LIFTLS, "server"]) as wire:
        capabilities = {"workspace": {"applyEdit": True}}
        wire.request("initialize", params={"rootUri": root.as_uri(), "capabilities": capabilities})
        wire.answers["workspace/applyEdit"] = {"applied": True}
        yield wire


def command(wire, name, **argument):
    params = {"command": f"liftls.{name}", "arguments": [argument]}
    answer = wire.request("workspace/executeCommand", params=params)
    return answer.get("result") or answer["error"]


def test_a_session_edits_a_closed_link_only_if_it_is_named(wire):
    session = command(wire, "session.open", subject="link.py::show")["session_id"]
    command(wire, "session.fill", session_id=session, hole="return_type")
    refusal = command(wire, "session.generate", session_id=session, write=True)
    assert "outside the project" in refusal["message"] and "workspace/applyEdit" not in wire.asked
    assert command(wire, "session.generate", subject="link.py::show", write=True)["written"]


def test_accepting_in_several_files_leaves_out_a_link(wire, tmp_path):
    uris = [(tmp_path / "project" / name).as_uri() for name in ("app.py", "link.py")]
    for uri in uris:
        document = {"uri": uri, "version": 1, "languageId": "python", "text": APP}
        wire.send(method="textDocument/didOpen", params={"textDocument": document})
    refs = [command(wire, "editor.file", uri=uri)[0]["ref"] for uri in uris]
    both = command(wire, "editor.preview", holes=refs, bulk=True)
    assert [file["uri"] for file in both["files"]] == uris[:1]
    assert "outside the project" in both["skipped"][0]
    assert command(wire, "editor.preview", holes=refs[1:], bulk=True)["count"] == 1
