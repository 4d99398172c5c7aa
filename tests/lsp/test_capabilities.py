"""The server takes what a later protocol adds, and sends only what the client has asked for."""

import enum
import typing

import attrs
import pytest
from lsprotocol import types

from liftls.lsp.protocol.conversion import tolerant_converter
from support import DISCOUNT, GET_USER, LIFTLS, ask, write
from wire import LITERALS, Wire


@pytest.fixture
def wire():
    with Wire([*LIFTLS, "server"]) as wire:
        yield wire


def with_unknown_values(kind):
    """JSON for a type with every field set, in which each enumeration has a value that it lacks."""
    options = [option for option in typing.get_args(kind) if option is not type(None)]
    if typing.get_origin(kind) is typing.get_origin(typing.Sequence[int]):
        (item,) = options
        first = (typing.get_args(item) or [item])[0]
        known = [next(iter(first)).value] if isinstance(first, enum.EnumType) else []
        return [with_unknown_values(item), *known]
    if options:
        return with_unknown_values(options[0])
    if isinstance(kind, enum.EnumType):
        return "future" if issubclass(kind, str) else 99
    if attrs.has(kind):
        return {camel_case(field.name): with_unknown_values(field.type) for field in attrs.fields(kind)}
    return {bool: True, int: 1, str: "text"}.get(kind, {})


def camel_case(name):
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def start(wire, root, text, capabilities, **more):
    params = {"rootUri": write(root, {"a.py": text}).as_uri(), "capabilities": capabilities, **more}
    offered = wire.request("initialize", params=params)["result"]["capabilities"]
    item = {"uri": (root / "a.py").as_uri(), "languageId": "snake", "version": 1, "text": text}
    wire.send(method="textDocument/didOpen", params={"textDocument": item})
    return offered, {"uri": item["uri"]}


def actions_at(wire, document, line, character, **context):
    where = dict.fromkeys(("start", "end"), {"line": line, "character": character})  # noqa: RUF024
    params = {"textDocument": document, "range": where, "context": {"diagnostics": [], **context}}
    return wire.request("textDocument/codeAction", params=params)["result"]


def test_unknown_values_of_enumerations_are_taken_beside_the_known_ones(wire, tmp_path):
    tolerant_converter()  # It resolves the names in the types' annotations.
    capabilities = with_unknown_values(types.ClientCapabilities)
    assert capabilities["textDocument"]["completion"]["completionItemKind"]["valueSet"] == [99, 1]
    capabilities["textDocument"]["hover"]["contentFormat"] = ["future", "markdown"]
    offered, document = start(wire, tmp_path, GET_USER, capabilities, trace="future")
    assert offered["positionEncoding"] == "utf-8"
    params = {"textDocument": document, "position": {"line": 2, "character": 12}}
    assert wire.request("textDocument/hover", params=params)["result"]["contents"]["kind"] == "markdown"

    found = wire.request("textDocument/diagnostic", params={"textDocument": document})["result"]["items"][0]
    found |= {"tags": [99, 1], "severity": 9}
    (action, *_) = actions_at(
        wire, document, 2, 12, diagnostics=[found], triggerKind=9, only=["future", "quickfix"]
    )
    assert action["diagnostics"] == [found]
    assert (
        "edit"
        in wire.request("codeAction/resolve", params=action | {"tags": [99], "data": action.get("data")})[
            "result"
        ]
    )


def test_a_client_without_literals_gets_commands_that_fill_and_record(wire, tmp_path):
    offered, document = start(wire, tmp_path, DISCOUNT, {"workspace": {"applyEdit": True}})
    assert offered["codeActionProvider"] is True
    commands = actions_at(wire, document, 0, 5)
    assert {tuple(command) for command in commands} == {("title", "command", "arguments")}
    assert {command["command"] for command in commands} <= set(offered["executeCommandProvider"]["commands"])

    assert "did not apply" in refused(wire, commands[0])
    assert ask(tmp_path, "session", "list") == []
    wire.answers["workspace/applyEdit"] = {"applied": True}
    wire.send(id=1, method="workspace/executeCommand", params=commands[0])
    while (message := wire.receive()).get("method") != "workspace/applyEdit":
        assert message.get("id") != 1
    assert [edit["newText"] for edit in message["params"]["edit"]["changes"][document["uri"]]] == [": float"]
    assert wire.wait(lambda message: message.get("id") == 1)["result"]["revisions"][0]["hole"] == "type_price"

    change = {"textDocument": {**document, "version": 2}, "contentChanges": [{"text": "\n" + DISCOUNT}]}
    wire.send(method="textDocument/didChange", params=change)
    assert "has changed" in refused(wire, commands[1])


def refused(wire, command):
    wire.answers["workspace/applyEdit"] = {"applied": False}
    return wire.request("workspace/executeCommand", params=command)["error"]["message"]


def test_a_client_with_no_capabilities_is_sent_nothing_that_needs_one(wire, tmp_path):
    _, document = start(wire, tmp_path, GET_USER, {})
    wire.send(method="initialized", params={})
    change = {"textDocument": {**document, "version": 2}, "contentChanges": [{"text": GET_USER + "    if\n"}]}
    for _ in range(2):
        found = wire.wait(lambda message: "params" in message)["params"]["diagnostics"]
        assert {tuple(diagnostic) for diagnostic in found} == {
            ("range", "severity", "code", "source", "message")
        }
        wire.send(method="textDocument/didChange", params=change)
    wire.send(method="textDocument/didChange", params=change | {"contentChanges": [{"text": GET_USER}]})
    assert {command["command"] for command in actions_at(wire, document, 0, 5)} == {
        "liftls.editor.act",
        "liftls.investigate",
    }
    assert wire.asked == []


def test_a_client_that_cannot_be_asked_to_pull_again_gets_pushes_and_the_format_that_it_prefers(
    wire, tmp_path
):
    formats = {"contentFormat": ["plaintext", "markdown"]}
    asked = {"diagnostic": {}, "publishDiagnostics": {}, "hover": formats, "codeAction": LITERALS}
    offered, document = start(wire, tmp_path, GET_USER, {"textDocument": asked})
    assert "diagnosticProvider" not in offered
    assert wire.wait(lambda message: "params" in message)["params"]["diagnostics"]
    params = {"textDocument": document, "position": {"line": 2, "character": 12}}
    assert wire.request("textDocument/hover", params=params)["result"]["contents"]["kind"] == "plaintext"
