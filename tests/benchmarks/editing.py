"""A language server with one open file, in which one line is rewritten again and again."""

import ast
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil
from corpus import script

from wire import LITERALS, Wire

PAUSE_SECONDS = 0.1
_COMMANDS = {"basedpyright": ("basedpyright-langserver", "--stdio")}
_CAPABILITIES = {
    "textDocument": {
        "publishDiagnostics": {"relatedInformation": True},
        "codeAction": LITERALS | {"dataSupport": True, "resolveSupport": {"properties": ["edit"]}},
    },
    "window": {"workDoneProgress": True},
}


@contextmanager
def scratch():
    """A folder, with a cache of its own."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        os.environ["LIFTLS_CACHE_DIR"] = cache
        yield Path(folder).resolve()


def planted(source):
    """The lines of a module with a small function in its middle, and the row of that function's body."""
    lines = source.split("\n")
    middle = next(node.end_lineno for node in ast.parse(source).body if node.end_lineno > len(lines) // 2)
    lines[middle:middle] = ["", "def planted():", "    pass", ""]
    return lines, middle + 2


class Editing:
    """No two versions of the line are alike, and every other one has a fault that all servers report."""

    def __init__(self, server, root, file, lines, row):
        self.file, self.lines, self.row, self.version = file, list(lines), row, 0
        self.document = {"uri": file.as_uri()}
        self._indent = lines[row].removesuffix(lines[row].lstrip())
        text, started = self._write(), time.perf_counter()
        program, argument = _COMMANDS.get(server, (server, "server"))
        self.wire = Wire([script(program), argument], root)
        folders = [{"uri": root.as_uri(), "name": "benchmark"}]
        given = {"processId": None, "workspaceFolders": folders, "capabilities": _CAPABILITIES}
        self.wire.request("initialize", params=given)
        self.wire.send(method="initialized", params={})
        self.open(file, text)
        self.wire.wait(self._shows_the_edit)
        self.seconds_to_start = time.perf_counter() - started

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self._processes()[1:]:  # basedpyright's holds the pipes.
            child.kill()
        self.wire.__exit__()

    def open(self, file, text):
        item = {"uri": file.as_uri(), "languageId": "python", "version": 0, "text": text}
        self.wire.send(method="textDocument/didOpen", params={"textDocument": item})

    def save(self):
        """The seconds from sending an edit and a save until the diagnostics show it."""
        self.version += 1
        self._write()
        line = {"start": {"line": self.row, "character": 0}, "end": {"line": self.row + 1, "character": 0}}
        changes = [{"range": line, "text": self.lines[self.row] + "\n"}]
        started = time.perf_counter()
        params = {"textDocument": {**self.document, "version": self.version}, "contentChanges": changes}
        self.wire.send(method="textDocument/didChange", params=params)
        self.wire.send(method="textDocument/didSave", params={"textDocument": self.document})
        self.wire.wait(self._shows_the_edit)
        return time.perf_counter() - started

    def settle(self):
        """Wait until the server, and its workers, have used no time for two seconds."""
        used = None
        while used != (used := round(self.cpu_seconds() * 2)):
            time.sleep(2)

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:4]) for process in self._processes())

    def memory(self):
        """The server's, and its solver's for as long as that lives."""
        own, *others = (process.memory_info().rss / 1e6 for process in self._processes())
        return f"{own:.0f} MB | {sum(others):.0f} MB"

    def _processes(self):
        own = psutil.Process(self.wire.process.pid)
        return [own, *own.children(recursive=True)]

    def _write(self):
        given = self.version if self.version % 2 else f"open(missing_{self.version}).read()"
        self.lines[self.row] = f"{self._indent}print({given})"
        self.file.write_text(text := "\n".join(self.lines), encoding="utf-8")
        return text

    def _shows_the_edit(self, message):
        params = message.get("params") or {}
        if message.get("method") != "textDocument/publishDiagnostics" or params["uri"] != self.file.as_uri():
            return False
        rows = {diagnostic["range"]["start"]["line"] for diagnostic in params["diagnostics"]}
        return (self.row in rows) == (self.version % 2 == 0)


def saves_in_turn(editings, count):
    """The times of each. They take turns, so that any drift in the machine's speed hits them alike."""
    times = [[] for _ in editings]
    for _ in range(count):
        for editing, own in zip(editings, times, strict=True):
            time.sleep(PAUSE_SECONDS)
            own.append(editing.save())
    return times
