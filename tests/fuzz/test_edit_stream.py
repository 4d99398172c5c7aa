"""Random edits and requests against the real server, which must end up with the client's text."""

import re

import pytest

from fuzz.mutations import CODE, PIECES
from support import LIFTLS, write
from wire import LITERALS, Wire

CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}
STALE = -32801


def position(text, offset, encoding):
    """Worked out here, and not by the line index under test."""
    lines = re.split(r"\r\n|\r|\n", text[:offset])
    codec, unit = CODECS[encoding]
    return {"line": len(lines) - 1, "character": len(lines[-1].encode(codec)) // unit}


class Buffer:
    def __init__(self, wire, uri, encoding):
        self.wire, self.uri, self.encoding = wire, uri, encoding
        self.text, self.version = "", 0

    def tell(self, event, document=(), **params):
        document = {"uri": self.uri, **dict(document)}
        self.wire.send(method=f"textDocument/{event}", params={"textDocument": document, **params})

    def ask(self, method, **params):
        answer = self.wire.request(
            f"textDocument/{method}", params={"textDocument": {"uri": self.uri}, **params}
        )
        assert "result" in answer or answer["error"]["code"] == STALE, answer
        return answer.get("result")

    def open(self, text):
        self.text, self.version = text, self.version + 1
        self.tell("didOpen", {"text": text, "version": self.version, "languageId": "python"})

    def span(self, rng):
        start = rng.randint(0, len(self.text))
        ends = (start, min(start + rng.choice([0, 0, 0, 1, 2, 30]), len(self.text)))
        # No position lies between a CR and its LF.
        return [at - (self.text[max(at - 1, 0) : at + 1] == "\r\n") for at in ends]

    def range(self, span):
        return {
            name: position(self.text, at, self.encoding)
            for name, at in zip(("start", "end"), span, strict=True)
        }

    def edit(self, rng):
        changes = []
        for _ in range(rng.randint(1, 3)):
            (start, end), new = self.span(rng), rng.choice(["", *PIECES])
            where = self.range((start, end))
            if self.text[end : end + 1] in "\r\n":  # A column past the end of its line means that end.
                where["end"]["character"] += rng.choice([0, 500])
            self.text = self.text[:start] + new + self.text[end:]
            changes.append({"range": where, "text": new} if rng.random() < 0.9 else {"text": self.text})
        self.version += 1
        self.tell("didChange", {"version": self.version}, contentChanges=changes)

    def browse(self, rng):
        where = self.range(self.span(rng))
        self.ask("hover", position=where["start"])
        self.ask("codeAction", range=where, context={"diagnostics": []})
        self.ask(rng.choice(["codeLens", "inlayHint", "diagnostic"]), range=where)

    def results(self):
        """The diagnostics and the edits of fix-all, which both depend on every position in the text."""
        whole = self.range((0, len(self.text)))
        actions = self.ask("codeAction", range=whole, context={"diagnostics": [], "only": ["source.fixAll"]})
        edits = [action["edit"]["changes"] for action in actions or ()]
        return [
            (item["range"], item["code"], item["message"]) for item in self.ask("diagnostic")["items"]
        ], edits


@pytest.mark.parametrize("encoding", CODECS)
def test_after_any_edits_a_save_gives_what_opening_that_text_gives(tmp_path, fuzz, encoding):
    capabilities = {
        "general": {"positionEncodings": [encoding]},
        "textDocument": {"diagnostic": {}, "codeAction": LITERALS},
    }
    with Wire([*LIFTLS, "server"], write(tmp_path, {})) as wire:
        hello = wire.request(
            "initialize", params={"capabilities": capabilities, "rootUri": tmp_path.as_uri()}
        )
        assert hello["result"]["capabilities"]["positionEncoding"] == encoding
        wire.send(method="initialized", params={})
        buffer = Buffer(wire, (tmp_path / "app.py").as_uri(), encoding)

        def check(rng):
            buffer.open(CODE.replace("\n", rng.choice(["\n", "\r\n", "\r"])))
            for _ in range(6):
                buffer.edit(rng)
                if rng.random() < 0.3:
                    buffer.tell("didSave")
                if rng.random() < 0.5:
                    buffer.browse(rng)
            buffer.tell("didSave")
            edited = buffer.results()
            buffer.tell("didClose")
            buffer.open(buffer.text)
            fresh = buffer.results()
            buffer.tell("didClose")
            assert edited == fresh
            assert edited[0]
            assert not [message for _, _, message in edited[0] if "bug in liftls" in message]

        fuzz(4, check)
