"""Time a bulk accept of 500 fills in a 2,500-line file: its preview, its edit and its recording."""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import LIFTLS
from wire import Wire

TEXT = "\n\n".join(f"def f{n}(a=1, b='x'):\n    print(b)\n    return 10 / a\n" for n in range(500))


class Editor(Wire):
    """Says that it has applied every edit."""

    def send(self, **fields):
        super().send(**fields | ({"result": {"applied": True}} if "result" in fields else {}))

    def timed(self, title, name, **argument):
        start, params = time.monotonic(), {"command": f"liftls.{name}", "arguments": [argument]}
        result = self.request("workspace/executeCommand", params=params)["result"]
        print(f"{title}: {time.monotonic() - start:.1f} s")
        return result


def main():
    with tempfile.TemporaryDirectory() as folder, Editor([*LIFTLS, "server"]) as editor:
        (file := Path(folder, "big.py")).write_text(TEXT)
        uri, capabilities = file.as_uri(), {"workspace": {"applyEdit": True}}
        params = {"processId": None, "rootUri": file.parent.as_uri(), "capabilities": capabilities}
        editor.request("initialize", params=params)
        item = {"uri": uri, "languageId": "python", "version": 1, "text": TEXT}
        editor.send(method="textDocument/didOpen", params={"textDocument": item})
        refs = [hole["fills"][0]["ref"] for hole in editor.timed("list", "editor.file", uri=uri)[:500]]
        (changed,) = editor.timed("preview", "editor.preview", holes=refs)["files"]
        editor.timed("apply", "editor.fill", holes=refs)
        change = {"textDocument": {"uri": uri, "version": 2}, "contentChanges": [{"text": changed["after"]}]}
        editor.send(method="textDocument/didChange", params=change)
        editor.timed("record", "session.sync", uri=uri, function="f0")


if __name__ == "__main__":
    main()
