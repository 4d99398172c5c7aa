"""The user's own answers: through the clients' prompts, and through the line that other clients complete."""

from pathlib import Path
from urllib.parse import unquote, urlparse

import attrs
import pytest
from lsprotocol import types

from lsp.conftest import CAPABILITIES, command
from support import DISCOUNT, GET_USER, ask

SHOWING = types.WindowClientCapabilities(show_document=types.ShowDocumentClientCapabilities(support=True))


@pytest.fixture
async def plain(unstarted):
    await unstarted.start(attrs.evolve(CAPABILITIES, window=SHOWING))
    return unstarted


@pytest.fixture
async def plugin(unstarted):
    await unstarted.start(options={"client": {"prompts": True}})
    return unstarted


async def take(editor, title, kind):
    await editor.take(
        next(action for action in await editor.actions("def ", only=kind) if title in action.title)
    )
    await editor.hover("def ")  # Whatever the server had to say has arrived by the answer.


@pytest.mark.parametrize(
    ("hole", "typed", "written"),
    [
        ("add_preconditions", "price > 0", "pre: price > 0"),
        ("add_postconditions", "__return__ > 0", "post: __return__ > 0"),
        ("type_price", "int", "(price: int,"),
        ("clarify_intent", "Take a part off a price.", '"""Take a part off a price."""'),
        ("specify_error_handling", "It never fails.", "On failure: It never fails."),
    ],
)
async def test_a_line_is_added_to_complete_and_the_save_reads_it(plain, hole, typed, written):
    await plain.open("NOTE = '😀'\n" + DISCOUNT)
    await take(plain, f"Write your own for `{hole}`", "quickfix" if hole == "type_price" else "refactor")
    compile(plain.text, "app.py", "exec")
    (shown,) = plain.client.shown_documents
    plain.edit(shown.selection, typed)
    assert written in plain.text
    await plain.save()
    assert f"`{hole}`" not in await plain.hover("calculate_discount")


async def test_a_client_with_no_plugin_can_reject_read_and_finalize(plain):
    await plain.open("def twice(n) -> int:\n    return n * 2\n")
    await take(plain, "Finalize", "source.liftls")
    assert "still has open holes" in plain.client.messages[-1].message
    for title in ("Reject `type_n`", "Reject the checklist", "Finalize", "Show the session"):
        await take(plain, title, "source.liftls")
    page = Path(unquote(urlparse(plain.client.shown_documents[-1].uri).path))
    assert "finalized" in page.read_text() and not page.is_relative_to(plain.root)
    assert await plain.save() == []


async def test_a_typed_value_is_checked_without_a_trace_and_then_written(plugin):
    await plugin.open(DISCOUNT.replace("    return", "    assert price > 5\n    return"))
    prompt = next(
        action for action in await plugin.actions("calculate") if action.title == "Write your own..."
    )
    assert prompt.command.command == "liftls.pickHole"
    holes = await command(plugin, "function", uri=plugin.uri, function="calculate_discount")
    ref = next(hole["ref"] for hole in holes if hole["identifier"] == "add_postconditions")
    reasons = [
        (await command(plugin, "check", **ref, value=value))["reason"]
        for value in ("result >", "result > 1 and result < 0", "result > 0")
    ]
    assert ["does not parse" in reasons[0], "can never hold" in reasons[1], reasons[2]] == [True, True, None]
    assert not (plugin.root / ".liftls").exists()
    assert (await command(plugin, "fill", holes=[ref | {"value": "result > 0"}]))["count"] == 1
    assert "post: __return__ > 0" in plugin.text
    assert ask(plugin.root, "session", "list")[0]["revisions"][0]["value"] == "result > 0"


async def test_many_fills_are_one_edit_and_stale_ones_are_skipped(plugin):
    await plugin.open("import sqlite3\n" + GET_USER + DISCOUNT)
    refs = [
        hole["fills"][0]["ref"] for hole in await command(plugin, "file", uri=plugin.uri) if hole["fills"]
    ]
    plugin.edit(plugin.range_of("SELECT *"), "DELETE")
    (change,) = (await command(plugin, "preview", holes=refs))["files"]
    assert change["before"] == plugin.text
    outcome = await command(plugin, "fill", holes=refs)
    assert (plugin.text, plugin.applied) == (change["after"], 1)
    assert "(price: float, discount_rate: float) -> float" in plugin.text and "{username}" in plugin.text
    assert ["has closed or changed" in reason for reason in outcome["skipped"]] == [True, True]


async def test_a_hole_that_only_the_session_has_is_answered_there(plugin):
    await plugin.open(DISCOUNT)
    place = {"uri": plugin.uri, "function": "calculate_discount"}
    await plugin.session("open", **place)
    await plugin.session("fill", **place, hole="add_preconditions", value="price > 5\nprice < 2")
    conflict = await command(plugin, "next", **place)
    assert (
        "Say which condition goes" in (await command(plugin, "check", **conflict["ref"], value="x"))["reason"]
    )
    outcome = await command(plugin, "fill", holes=[conflict["fills"][0]["ref"]])
    assert "generate" in outcome["notes"][0] and plugin.text == DISCOUNT
    assert (await command(plugin, "page", **place))["pending"] == 1


async def test_an_untitled_buffer_takes_typed_values_but_no_rejection(plugin):
    plugin.uri = "untitled:Untitled-1"
    await plugin.open(DISCOUNT)
    ref = (await command(plugin, "next", uri=plugin.uri, position={"line": 1, "character": 0}))["ref"]
    assert "ignore comment" in (await command(plugin, "reject", holes=[ref], why="No."))["skipped"][0]
    await command(plugin, "fill", holes=[ref | {"value": "int"}])
    assert "(price: int," in plugin.text and not (plugin.root / ".liftls").exists()
    assert not any(hole["rejectable"] for hole in await command(plugin, "file", uri=plugin.uri))


async def test_a_hole_outside_a_function_is_not_offered_for_rejection(plugin):
    await plugin.open("import os, sys\nos.system('ls ' + sys.argv[1])\n" + DISCOUNT)
    holes = await command(plugin, "file", uri=plugin.uri)
    assert {(hole["function"], hole["rejectable"]) for hole in holes} == {
        (None, False),
        ("calculate_discount", True),
    }


async def listed(editor):
    return {hole["identifier"]: hole for hole in await command(editor, "file", uri=editor.uri)}


async def test_undoing_a_rejection_takes_back_that_one_and_only_once(plugin):
    await plugin.open(DISCOUNT)
    rejection = await command(
        plugin, "reject", holes=[(await listed(plugin))["type_price"]["ref"]], why="No."
    )
    await command(plugin, "fill", holes=[(await listed(plugin))["type_discount_rate"]["fills"][0]["ref"]])
    assert await command(plugin, "unreject", rejections=rejection["undo"]) == {"count": 1, "skipped": []}
    assert "type_price" in await listed(plugin)
    state = (await plugin.session("list"))[0]["current_draft"]["state"]
    assert ([decision["hole"] for decision in state["decisions"]], state["pending"]) == (
        ["type_discount_rate"],
        [],
    )
    again = await command(plugin, "unreject", rejections=rejection["undo"])
    assert again["count"] == 0 and "no longer stands" in again["skipped"][0]


async def test_a_rejection_that_a_finalized_spec_rests_on_is_not_taken_back(plugin):
    await plugin.open("def twice(n) -> int:\n    return n * 2\n")
    rejection = await command(plugin, "reject", holes=[(await listed(plugin))["type_n"]["ref"]], why="No.")
    await command(plugin, "finalize", uri=plugin.uri, function="twice", why="Tiny.")
    assert "was finalized" in (await command(plugin, "unreject", rejections=rejection["undo"]))["skipped"][0]


MANY = "".join(f"def f{n}(a=1, b='x'):\n    print(b)\n    return a + {n}\n" for n in range(12))


async def test_fills_of_many_functions_are_all_recorded_before_the_next_change(plugin):
    await plugin.open(MANY + "def odd(c=1): return 1 / c\n")
    refs = [
        hole["fills"][0]["ref"] for hole in await command(plugin, "file", uri=plugin.uri) if hole["fills"]
    ]
    refs[0]["value"] = "not a type"
    preview = await command(plugin, "preview", holes=refs)
    assert "`type_a` of `f0` cannot be filled" in preview["skipped"][0]
    outcome = await command(plugin, "fill", holes=refs)
    assert (outcome["count"], plugin.text) == (preview["count"], preview["files"][0]["after"])
    assert plugin.text.count("(a: int = 1, b: str = 'x') -> int:") == 11
    session = await plugin.session("sync", uri=plugin.uri, function="f11")
    assert [(revision["action"], revision["value"]) for revision in session["revisions"]] == [
        ("fill", "str"),
        ("fill", "int"),
        ("fill", "int"),
    ]


async def test_a_preview_is_not_applied_to_a_text_that_has_changed_since(plugin):
    await plugin.open(DISCOUNT)
    refs = [hole["fills"][0]["ref"] for hole in (await listed(plugin)).values()]
    await command(plugin, "preview", holes=refs)
    plugin.edit(plugin.range_of("def "), "# A note.\n\n\ndef ")
    await command(plugin, "fill", holes=refs)
    assert "# A note.\n\n\ndef calculate_discount(price: float," in plugin.text
