"""Time from an edit and a save to the diagnostics that show it, beside other servers.

Each save rewrites one line of a function that is planted in the middle of a standard-library
module. The line is never the same twice, and every other one has a fault that all servers report.
Saves go to the servers in turn, so that any drift in the machine's speed hits them alike.
"""

import argparse
import ast
import statistics
import sys
import sysconfig
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from wire import Wire

SERVERS = ("liftls", "ty", "ruff")
PAUSE_SECONDS = 0.1


class Subject:
    """One server, with its own copy of the module."""

    def __init__(self, file, module):
        self.file, self.wire = file, None
        source = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text(encoding="utf-8")
        self.lines = source.split("\n")
        middle = next(
            node.end_lineno for node in ast.parse(source).body if node.end_lineno > len(self.lines) // 2
        )
        self.lines[middle:middle] = ["", "def planted():", self.body(0), ""]
        self.row = middle + 2

    @staticmethod
    def body(version):
        return f"    print({version})" if version % 2 else f"    print(open(missing_{version}).read())"

    def start(self):
        folder = {"uri": self.file.parent.as_uri(), "name": "benchmark"}
        capabilities = {"textDocument": {"publishDiagnostics": {"relatedInformation": True}}}
        self.wire.request(
            "initialize",
            params={"processId": None, "workspaceFolders": [folder], "capabilities": capabilities},
        )
        self.wire.send(method="initialized", params={})
        item = {"uri": self.file.as_uri(), "languageId": "python", "version": 0, "text": self.write()}
        self.wire.send(method="textDocument/didOpen", params={"textDocument": item})
        self.await_diagnostics(0)

    def save(self, version):
        whole_line = {
            "start": {"line": self.row, "character": 0},
            "end": {"line": self.row + 1, "character": 0},
        }
        self.lines[self.row] = self.body(version)
        self.write()
        document, change = (
            {"uri": self.file.as_uri()},
            {"range": whole_line, "text": self.body(version) + "\n"},
        )
        started = time.perf_counter()
        params = {"textDocument": {**document, "version": version}, "contentChanges": [change]}
        self.wire.send(method="textDocument/didChange", params=params)
        self.wire.send(method="textDocument/didSave", params={"textDocument": document})
        self.await_diagnostics(version)
        return time.perf_counter() - started

    def write(self):
        text = "\n".join(self.lines)
        self.file.write_text(text, encoding="utf-8")
        return text

    def await_diagnostics(self, version):
        def shows_the_edit(message):
            if message.get("method") != "textDocument/publishDiagnostics":
                return False
            rows = {one["range"]["start"]["line"] for one in message["params"]["diagnostics"]}
            return (self.row in rows) == (version % 2 == 0)

        self.wire.wait(shows_the_edit)


def measure(module, saves):
    with ExitStack() as stack:
        subjects, first = {}, {}
        for name in SERVERS:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
            subjects[name] = subject = Subject(folder / "subject.py", module)
            subject.write()
            started = time.perf_counter()
            subject.wire = stack.enter_context(
                Wire([Path(sysconfig.get_path("scripts"), name), "server"], folder)
            )
            subject.start()
            first[name] = time.perf_counter() - started
        times = {name: [] for name in SERVERS}
        for version in range(1, saves + 1):
            for name, subject in subjects.items():
                time.sleep(PAUSE_SECONDS)
                times[name].append(subject.save(version))
    ours = statistics.median(times["liftls"])
    for name in SERVERS:
        median, slow = statistics.median(times[name]), statistics.quantiles(times[name], n=20)[-1]
        cells = [f"`{module}`, {len(subject.lines):,}", name, f"{median * 1000:.1f}", f"{slow * 1000:.1f}"]
        print("|", " | ".join([*cells, f"{ours / median:.2f}", f"{first[name] * 1000:,.0f}"]), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", default=["argparse", "_pydecimal"])
    parser.add_argument("--saves", type=int, default=60)
    options = parser.parse_args()
    print("| Module, lines | Server | Median, ms | 95th percentile | liftls / server | Start, ms |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in options.modules:
        measure(name, options.saves)
