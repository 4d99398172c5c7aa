"""A flaw shows for as long as the text has it, saved or not, however the client gets its diagnostics."""

import pytest

from support import GET_USER, LIFTLS, ask, write
from wire import LITERALS, Wire

CLIENTS = {
    "push": {},
    "pull": {"textDocument": {"diagnostic": {}}, "workspace": {"diagnostics": {"refreshSupport": True}}},
    "pull with no refresh": {"textDocument": {"diagnostic": {}}},
}
MENDED = GET_USER.replace('f"', '"').replace("'{username}'", "?").replace("(query)", "(query, (username,))")
VIEW = """\
from flask import request

from files import read


def download() -> str:
    return read(request.args["name"])
"""
FILES = "def read(path: str) -> str:\n    with open(path) as file:\n        return file.read()\n"
HALF = 'def half(n: int) -> int:\n    """post: __return__ < n"""\n    assert n > 0\n    return n // 2\n'


class Client(Wire):
    """Keeps the diagnostics that an editor would show. It pulls after an edit, and when asked to."""

    def __init__(self, root, capabilities):
        super().__init__([*LIFTLS, "server"])
        self.root, self.version, self.shown = root, 0, {}
        answer = self.request("initialize", params={"rootUri": root.as_uri(), "capabilities": capabilities})
        self.pulls = "diagnosticProvider" in answer["result"]["capabilities"]
        self.send(method="initialized", params={})

    def tell(self, event, name, document=(), **params):
        self.version += 1
        document = {"uri": (self.root / name).as_uri(), "version": self.version, **dict(document)}
        self.send(method=f"textDocument/{event}", params={"textDocument": document, **params})
        self.pull()

    def open(self, name):
        self.shown[(self.root / name).as_uri()] = None
        self.tell("didOpen", name, {"languageId": "python", "text": (self.root / name).read_text()})

    def change(self, name, text):
        self.shown[(self.root / name).as_uri()] = None
        self.tell("didChange", name, contentChanges=[{"text": text}])

    def save(self, name, text):
        self.change(name, text)
        (self.root / name).write_text(text)
        self.tell("didSave", name)

    def discard(self, name):
        del self.shown[(self.root / name).as_uri()]
        self.tell("didClose", name)

    def pull(self):
        for uri in self.shown if self.pulls else ():
            params = {"textDocument": {"uri": uri}}
            self.send(id=f"{self.version} {uri}", method="textDocument/diagnostic", params=params)
        self.version += 1

    def receive(self):
        message = super().receive()
        if message.get("method") == "workspace/diagnostic/refresh":
            self.pull()
        elif message.get("method") == "textDocument/publishDiagnostics":
            self.shown[message["params"]["uri"]] = message["params"]["diagnostics"]
        elif " file:" in str(message.get("id")) and "result" in message:
            self.shown[message["id"].split()[1]] = message["result"]["items"]
        return message

    def codes(self, name, until=lambda codes: True):
        uri = (self.root / name).as_uri()
        while self.shown[uri] is None or not until(codes := {found["code"] for found in self.shown[uri]}):
            self.receive()
        return codes

    def shows(self, name, code):
        self.codes(name, lambda codes: code in codes)

    def clears(self, name, code):
        self.codes(name, lambda codes: code not in codes)

    def run(self, command, **argument):
        params = {"command": f"liftls.{command}", "arguments": [argument]}
        return self.request("workspace/executeCommand", params=params)["result"]


@pytest.mark.parametrize("kind", CLIENTS)
def test_a_flaw_that_was_mended_and_saved_returns_with_an_undo(tmp_path, kind):
    refuted = HALF.replace("// 2", "// 2 + 1")
    write(tmp_path, {"users.py": MENDED, "half.py": HALF, "files.py": FILES, "view.py": "import flask\n"})
    with Client(tmp_path, CLIENTS[kind]) as client:
        for name in ("users.py", "half.py", "files.py", "view.py"):
            client.open(name)
        for edited, text, name, code in [
            ("users.py", GET_USER, "users.py", "sql-injection"),
            ("half.py", refuted, "half.py", "conflicting-spec"),
            ("view.py", VIEW, "files.py", "path-traversal"),
        ]:
            mended = (tmp_path / edited).read_text()
            client.save(edited, text)
            client.shows(name, code)
            client.save(edited, mended)
            client.clears(name, code)
            client.change(edited, text)
            client.shows(name, code)


@pytest.mark.parametrize("kind", CLIENTS)
def test_a_flaw_returns_when_the_buffer_that_mended_its_other_end_is_discarded(tmp_path, kind):
    with Client(write(tmp_path, {"files.py": FILES, "view.py": VIEW}), CLIENTS[kind]) as client:
        client.open("view.py")
        client.open("files.py")
        client.shows("files.py", "path-traversal")
        client.change("view.py", VIEW.replace('request.args["name"]', '"a.txt"'))
        client.clears("files.py", "path-traversal")
        client.discard("view.py")
        client.shows("files.py", "path-traversal")


def test_half_typed_code_keeps_its_flaws_here_and_in_other_files_and_adds_no_note(tmp_path):
    with Client(write(tmp_path, {"files.py": FILES, "view.py": VIEW, "users.py": GET_USER}), {}) as client:
        for name in ("view.py", "files.py", "users.py"):
            client.open(name)
        client.shows("files.py", "path-traversal")
        client.change("view.py", VIEW + "    if\n")
        assert "not-analysed" not in client.codes("view.py")
        for text in (
            GET_USER.replace("(query)", "(query, ,)"),
            f"# Above.\n{GET_USER.replace('(query)', '(query, ,)')}    if\n",
        ):
            client.change("users.py", text)
            assert client.codes("users.py") == {"sql-injection", "missing-parameter-type"}
        assert "path-traversal" in client.codes("files.py")
        client.change("view.py", "")
        client.clears("files.py", "path-traversal")

        client.tell("didSave", "users.py")
        assert client.codes("users.py", lambda codes: "sql-injection" not in codes) == {"not-analysed"}
        client.change("users.py", text + "def other() -> None: ...\n")
        assert "not-analysed" in client.codes("users.py")


def test_an_undo_within_half_typed_code_brings_its_flaw_back(tmp_path):
    with Client(write(tmp_path, {"users.py": GET_USER}), {}) as client:
        client.open("users.py")
        client.shows("users.py", "sql-injection")
        for text, has_flaw in ((GET_USER, True), ("def get_user(username):\n", False), (GET_USER, True)):
            client.change("users.py", text + "    if\n")
            assert ("sql-injection" in client.codes("users.py")) == has_flaw


def test_the_session_takes_back_a_fill_that_was_undone_and_the_flaw_shows(tmp_path):
    capabilities = {"textDocument": {"codeAction": LITERALS}}
    with Client(
        write(tmp_path, {"users.py": (flawed := "import sqlite3\n" + GET_USER)}), capabilities
    ) as client:
        client.open("users.py")
        line = {"start": {"line": 3, "character": 12}, "end": {"line": 3, "character": 12}}
        params = {
            "textDocument": {"uri": (tmp_path / "users.py").as_uri()},
            "range": line,
            "context": {"diagnostics": []},
        }
        action = client.request("textDocument/codeAction", params=params)["result"][0]
        client.change("users.py", "import sqlite3\n" + MENDED)
        (filled,) = client.run("session.record", **action["command"]["arguments"][0])["revisions"]
        client.clears("users.py", "sql-injection")
        assert filled["hole"] not in client.run("session.list")[0]["ambiguities"]
        assert filled["hole"] in ask(tmp_path, "session", "list")[0]["ambiguities"]

        client.change("users.py", flawed)
        client.shows("users.py", "sql-injection")
        stored = client.run("session.export", subject="users.py::get_user")
    assert {"action": "reopen", "hole": filled["hole"], "value": None} in stored["revisions"][-1]["events"]
    assert stored["current_draft"]["state"]["decisions"] == []


def test_a_finalized_function_has_its_refutation_at_once_whether_its_file_is_open_or_not(tmp_path):
    write(tmp_path, {"half.py": HALF})
    for verb, *more in (["open"], ["reject", "--checklist", "--why", "Enough."], ["finalize"]):
        assert ask(tmp_path, "session", verb, "half.py::half", *more)
    (tmp_path / "half.py").write_text(HALF.replace("// 2", "// 2 + 1"))
    place = {"uri": (tmp_path / "half.py").as_uri(), "function": "half"}
    with Client(tmp_path, {}) as client:
        assert len(client.run("session.list")[0]["ambiguities"]) == 1
        assert "half(1)" in client.run("session.next", **place)["description"]
        client.open("half.py")
        assert [hole["code"] for hole in client.run("editor.function", **place)] == ["conflicting-spec"]
        client.change("half.py", HALF)
        assert client.run("editor.page", **place)["standing"].endswith("0 open holes")
        client.change("half.py", HALF.replace("// 2", "// 2 + 2"))
        assert client.run("editor.page", **place)["standing"].endswith("1 open hole")


def test_a_function_that_an_edit_has_just_refuted_is_not_finalized(tmp_path):
    with Client(write(tmp_path, {"half.py": HALF}), {}) as client:
        client.open("half.py")
        client.change("half.py", HALF.replace("// 2", "// 2 + 1"))
        given = {"uri": (tmp_path / "half.py").as_uri(), "function": "half", "why": "Enough."}
        answer = client.request(
            "workspace/executeCommand", params={"command": "liftls.editor.finalize", "arguments": [given]}
        )
    assert "open holes: resolve_conflict" in answer["error"]["message"]
