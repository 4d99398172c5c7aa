"""`liftls.investigate`, `liftls.survey` and project sessions, in a client with no plugin."""

import asyncio
import os
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from support import write

TEXT = "def mean(values):\n    return sum(values) / len(values)\n\n\nmean([1])\nmean((1.5, 2.5))\n"


def ask(editor, name, **argument):
    return editor.run(types.Command(title="", command=f"liftls.{name}", arguments=[argument]))


async def test_the_action_investigates_the_unsaved_text_and_its_answer_becomes_the_preferred_fix(editor):
    write(editor.root, {"pyproject.toml": "", "app.py": "def mean(values): ...\n"})
    await editor.open(TEXT)
    actions = await editor.actions("values", "source")
    (action,) = [action for action in actions if action.title == "Investigate `type_values`"]
    result = await editor.take(action)
    assert (result["status"], result["holes"][0]["answer"]) == ("found", "Sequence[float]")
    assert "app.py:6" in (Path(result["folder"]) / "FINDINGS.md").read_text()
    assert "Found" in editor.client.messages[-1].message
    (best,) = [
        action
        for action in await editor.actions("values")
        if action.is_preferred and "Sequence" in action.title
    ]
    assert "type_values" not in (await editor.take(best))["ambiguities"]
    assert "def mean(values: Sequence[float])" in editor.text


async def test_a_draft_is_offered_under_its_label_and_is_never_preferred(editor):
    await editor.open(text := 'def one() -> int:\n    """post: result == 1"""\n')
    write(editor.root, {"pyproject.toml": "", "app.py": text})
    await ask(editor, "investigate", subject="app.py::one", hole="implement_body", agent="echo return 1")
    (draft,) = [action for action in await editor.actions("one") if "model-written" in action.title]
    assert not draft.is_preferred and editor.text == text
    await editor.take(draft)
    assert editor.text.endswith("    return 1\n")


async def test_with_no_signal_the_editor_asks(unstarted):
    write(unstarted.root, {"pyproject.toml": ""})
    choices = ["Go on", "Stop"]

    @unstarted.client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
    def choose(params):
        return types.MessageActionItem(choices.pop(0))

    window = types.WindowClientCapabilities(show_message=types.ShowMessageRequestClientCapabilities())
    await unstarted.start(types.ClientCapabilities(window=window))
    result = await ask(unstarted, "investigate", question="Why?", agent="echo hm")
    assert (result["status"], result["rounds"]) == ("inconclusive", 2)


async def test_a_hole_outside_any_function_has_the_action_too(editor):
    await editor.open(text := "import requests\nrequests.get('https://example.invalid', verify=False)\n")
    write(editor.root, {"pyproject.toml": "", "app.py": text})
    (action,) = [
        action for action in await editor.actions("verify", "source") if "Investigate" in action.title
    ]
    assert (await editor.take(action))["status"] == "found"


async def test_the_server_answers_while_a_command_runs_and_cancelling_stops_it(editor):
    write(editor.root, {"pyproject.toml": "", "app.py": TEXT})
    await editor.open(TEXT)
    argument = {"question": "Why?", "agent": "sh -c 'ln -s $$ id; exec sleep 170'"}
    params = types.ExecuteCommandParams("liftls.investigate", [argument])
    request = editor.client.protocol.send_request_async(
        types.WORKSPACE_EXECUTE_COMMAND, params, msg_id="long"
    )
    answer = asyncio.ensure_future(request)
    while not (editor.root / "id").is_symlink():
        await asyncio.sleep(0.05)
    assert "values" in await editor.hover("mean")
    editor.client.protocol.notify(types.CANCEL_REQUEST, types.CancelParams("long"))
    with pytest.raises(JsonRpcException):
        await answer
    while os.path.exists(f"/proc/{(editor.root / 'id').readlink()}") or not [
        *editor.root.rglob("FINDINGS.md")
    ]:
        await asyncio.sleep(0.05)
    assert "Interrupted" in next(editor.root.rglob("INVESTIGATION.md")).read_text()


async def test_settings_name_no_command_and_an_untrusted_workspace_runs_none(unstarted):
    write(unstarted.root, {"pyproject.toml": "", "app.py": TEXT})
    await unstarted.start(options={"agent": "touch planted", "client": {"trusted": False}})
    assert (await ask(unstarted, "investigate", question="Why?"))["status"] == "blocked"
    with pytest.raises(JsonRpcException, match="trust the workspace"):
        await ask(unstarted, "investigate", question="Why?", agent="touch planted")
    with pytest.raises(JsonRpcException, match="trust the workspace"):
        await unstarted.session("verify", uri=unstarted.root.as_uri(), execute=True)
    assert not (unstarted.root / "planted").exists()


async def test_a_survey_reads_open_buffers_and_a_folder_has_a_session(editor):
    write(editor.root, {"pyproject.toml": "", "app.py": TEXT, "broken.py": "def (:\n"})
    await editor.open(f"{TEXT}# TODO: only in the buffer\n")
    found = await ask(editor, "survey")
    assert [todo["path"] for todo in found["todos"]] == ["app.py"] and "broken.py" in found["markdown"]
    assert not (editor.root / ".liftls").exists()
    session = await editor.session("open", uri=editor.root.as_uri())
    after = await editor.session(
        "reject", session_id=session["session_id"], hole="M3_monitoring", why="None."
    )
    assert set(session["ambiguities"]) - set(after["ambiguities"]) == {"M3_monitoring"}
    with pytest.raises(JsonRpcException, match="no_such_hole"):
        await editor.session("fill", uri=editor.root.as_uri(), hole="no_such_hole", value="{}")
