import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from lsp.conftest import LITERALS
from support import DISCOUNT, GET_USER, ask


def codes(diagnostics):
    return [diagnostic.code for diagnostic in diagnostics]


async def test_hover_on_a_name_shows_the_spec_with_the_users_text_as_text(editor):
    await editor.open(
        'def f(a: int) -> None:\n    """See [this](http://x) <b>now</b>."""\n    assert a > 0\n'
    )
    hover = await editor.hover("f(")
    assert hover.startswith("```python\ndef f(a: int) -> None\n```")
    assert r"**Intent:** See \[this\](http\://x) \<b\>now\</b\>." in hover
    assert "**Requires:** `a > 0`" in hover
    assert await editor.hover("assert") is None


async def test_a_lens_counts_all_holes_of_each_function_and_lists_them(editor):
    await editor.open(DISCOUNT + "def test_it():\n    assert 1 + 1 == 2\n")
    lenses = await editor.client.text_document_code_lens_async(types.CodeLensParams(editor.document))
    assert [(lens.range.start.line, lens.command.title) for lens in lenses] == [
        (0, "10 holes"),
        (2, "0 holes"),
    ]
    await editor.run(lenses[0].command)
    assert "add_preconditions: " in editor.client.messages[-1].message


async def test_an_ignore_action_silences_its_hole_and_records_nothing(editor):
    await editor.open(GET_USER.replace("(query)", "(query)  # old code"))
    await editor.take((await editor.actions("db.execute"))[-1])
    for _ in range(2):
        await editor.take((await editor.actions("get_user"))[-1])
    assert "(query)  # old code  # liftls: ignore[sql-injection]\n" in editor.text
    assert "):  # liftls: ignore[missing-return-type, missing-parameter-type]\n" in editor.text
    assert await editor.save() == []
    assert not (editor.root / ".liftls").exists()


async def test_fix_all_applies_safe_fills_only(editor):
    source = GET_USER + "def greet(name='you'):\n    print(name)\n"
    await editor.open(source)
    (action,) = await editor.actions("greet", only="source.fixAll")
    await editor.take(action)
    assert action.kind == "source.fixAll.liftls"
    assert editor.text == source.replace("'you'):", "'you') -> None:")


async def test_between_saves_diagnostics_move_and_new_ones_come(editor):
    await editor.open("NOTE = 'a\fb\u2028😀'\n" + GET_USER)
    editor.edit(editor.range_of("😀'"), "'\npassword = 'hunter2!'\n")
    moved = await editor.published()
    assert codes(moved) == ["hardcoded-secret", "sql-injection", "missing-parameter-type"]
    assert moved[1].range == editor.range_of("db.execute(query)")


async def test_between_saves_a_flaw_stays_until_it_is_gone(editor):
    await editor.open(GET_USER + DISCOUNT)
    for old, new in [("db.", "conn."), ("get_user", "find_user"), ("query =", "query = =")]:
        editor.edit(editor.range_of(old), new)
        (injection,) = [
            diagnostic for diagnostic in await editor.published() if diagnostic.code == "sql-injection"
        ]
        assert injection.range == editor.range_of("conn.execute(query)")
    editor.edit(editor.range_of("= = f"), "= ")
    assert "sql-injection" not in codes(await editor.published())


async def test_a_fill_is_recorded_once(editor):
    await editor.open(DISCOUNT)
    action = (await editor.actions("price"))[0]
    await editor.take(action)
    with pytest.raises(JsonRpcException):
        await editor.run(action.command)
    assert ask(editor.root, "session", "list")[0]["revision_count"] == 1


async def test_no_edit_is_made_from_stale_text(editor):
    await editor.open(GET_USER)
    early = (await editor.actions("db.execute"))[0]
    editor.edit(editor.range_of("def"), "import sqlite3\ndef")
    with pytest.raises(JsonRpcException, match="has changed"):
        await editor.client.code_action_resolve_async(early)
    with pytest.raises(JsonRpcException, match="not in the document"):
        await editor.run(early.command)
    assert ask(editor.root, "session", "list") == []

    fill, _ = await editor.actions("db.execute")
    await editor.take(fill)
    assert editor.text.endswith('name = ?"\n    return db.execute(query, (f"{username}",))\n')


async def test_a_syntax_error_is_noted_and_other_holes_stay(editor):
    found = await editor.open("def broken(:\n    pass\n" + GET_USER)
    assert codes(found) == ["sql-injection", "missing-parameter-type", "not-analysed"]
    assert found[-1].message.startswith("Skipped `broken`")


async def test_settings_come_from_the_project_and_the_editor_without_a_restart(unstarted):
    editor = unstarted
    await editor.start(options={"settings": {"ignore": ["missing-return-type"]}})
    assert len(await editor.open(DISCOUNT)) == 1

    (editor.root / "pyproject.toml").write_text('[tool.liftls]\nprofile = "strict"\nselekt = 1\n')
    strict = await editor.save()
    await editor.save()
    assert len(strict) == 9
    assert editor.range_of("price") in [diagnostic.range for diagnostic in strict]
    assert ["did you mean `select`" in shown.message for shown in editor.client.messages] == [True]

    settings = {"liftls": {"select": ["missing-example"]}}
    editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))
    assert codes(await editor.published()) == ["missing-example"]


async def test_a_client_that_takes_only_literals_gets_plain_edits_and_plain_text(unstarted):
    editor, actions = unstarted, types.CodeActionClientCapabilities(code_action_literal_support=LITERALS)
    await editor.start(
        types.ClientCapabilities(text_document=types.TextDocumentClientCapabilities(code_action=actions))
    )
    await editor.open(DISCOUNT)
    action = (await editor.actions("price"))[0]
    assert (action.data, action.is_preferred) == (None, None)
    (edit,) = action.edit.changes[editor.uri]
    assert (edit.range.start, edit.new_text) == (editor.range_of("price").end, ": float")
    assert "**" not in await editor.hover("price")


async def test_an_untitled_buffer_is_filled_without_a_session_and_cleared_on_close(editor):
    editor.uri = "untitled:Untitled-1"
    await editor.open(DISCOUNT)
    foreign = types.Diagnostic(editor.range_of("return"), "Not ours", source="Ruff", data=[1])
    assert await editor.take((await editor.actions("price", diagnostics=[foreign]))[0]) is None
    assert "price: float" in editor.text
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(editor.document))
    assert await editor.published() == []


async def test_a_damaged_store_is_reported_and_diagnostics_go_on(editor):
    (editor.root / ".liftls").mkdir()
    (editor.root / ".liftls/sessions.db").write_text("no database " * 50)
    await editor.open(DISCOUNT)
    with pytest.raises(JsonRpcException, match="was not recorded"):
        await editor.take((await editor.actions("price"))[0])
    assert "price: float" in editor.text
    assert len(await editor.save()) == 1
