import json

from support import LIFTLS, write
from wire import Wire

VIEW = """\
import os
from flask import request
from helper import tidy

def view():
    os.system(tidy(request.args["a"]))
"""
LAX, STRICT = "def tidy(text):\n    return text.strip()\n", "def tidy(text):\n    return str(int(text))\n"


def test_a_change_to_a_helper_reaches_its_callers_whether_it_is_open_or_not(tmp_path):
    def send(method, uri, **fields):
        document = {"uri": uri, **fields.pop("document", {})}
        wire.send(method=f"textDocument/{method}", params={"textDocument": document, **fields})

    def until(is_flawed):
        def matches(message):
            params = message.get("params", {})
            return params.get("uri") == view and ("command-injection" in json.dumps(params)) == is_flawed

        return wire.wait(matches)["params"]["diagnostics"]

    write(tmp_path, {"view.py": VIEW, "helper.py": LAX})
    view, helper = ((tmp_path / name).as_uri() for name in ("view.py", "helper.py"))
    with Wire([*LIFTLS, "server"]) as wire:
        capabilities = {"textDocument": {"publishDiagnostics": {"relatedInformation": True}}}
        wire.request("initialize", params={"rootUri": tmp_path.as_uri(), "capabilities": capabilities})
        wire.send(method="initialized", params={})
        send("didOpen", view, document={"languageId": "python", "version": 1, "text": VIEW})
        until(is_flawed=True)

        write(tmp_path, {"helper.py": STRICT})
        until(is_flawed=False)

        send("didOpen", helper, document={"languageId": "python", "version": 1, "text": STRICT})
        spliced = "\n" + LAX.replace("text.strip()", "'ls ' + text")
        send("didChange", helper, document={"version": 2}, contentChanges=[{"text": spliced}])
        send("didSave", helper)
        places = [related["location"] for related in until(is_flawed=True)[0]["relatedInformation"]]
        assert [place["range"]["start"]["line"] for place in places if place["uri"] == helper] == [2]

        send("didClose", helper)
        until(is_flawed=False)
