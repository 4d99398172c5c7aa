"""A class's session, and what the editor offers for a refutation."""

import asyncio

import pytest
from lsprotocol import types

from lsp.conftest import command
from support import ACCOUNT

HALF = 'def half(n: int) -> int:\n    """post: __return__ < n"""\n    return n // 2\n'


@pytest.fixture
async def plugin(unstarted):
    await unstarted.start(options={"client": {"prompts": True}})
    return unstarted


async def action(editor, part, title):
    """A quick fix that comes once the solver has answered."""
    for _ in range(600):
        if found := [action for action in await editor.actions(part) if action.title.startswith(title)]:
            return found[0]
        await asyncio.sleep(0.05)
    raise AssertionError(f"no action {title}")


async def test_a_refutation_offers_a_regression_test_and_takes_a_precondition(plugin):
    (plugin.root / "app.py").write_text(HALF)
    await plugin.open(HALF)
    written = await plugin.take(await action(plugin, "half", "Write a regression test"))
    (test,) = plugin.root.glob("test_app_half_*.py")
    assert written["uri"] == test.as_uri() and "assert result < n" in test.read_text()
    hole = await command(plugin, "next", uri=plugin.uri, function="half")
    await command(plugin, "fill", holes=[hole["ref"] | {"value": "n > 0"}])
    assert "if not (n > 0):" in plugin.text


async def test_a_class_is_refined_on_its_page(plugin):
    await plugin.open(ACCOUNT)
    place = {"uri": plugin.uri, "position": {"line": 0, "character": 7}}

    async def hole(name):
        holes = await command(plugin, "function", **place)
        return next((hole for hole in holes if hole["identifier"].startswith(name)), None)

    invariants = (await hole("add_invariants"))["ref"]
    assert "no attribute" in (await command(plugin, "check", **invariants, value="self.x > 0"))["reason"]
    assert not (plugin.root / ".liftls").exists()
    await command(plugin, "fill", holes=[(await command(plugin, "page", **place))["types"]])
    assert not await hole("withdraw.type_amount")
    (proposed,) = (await hole("add_invariants"))["fills"]
    assert (proposed["title"], "once `withdraw`" in proposed["detail"]) == ("self.balance >= 0", True)
    await command(plugin, "fill", holes=[proposed["ref"]])
    await plugin.session("generate", **place, write=True)
    assert "inv: self.balance >= 0" in plugin.text and "withdraw(self, amount: int) -> None" in plugin.text
    line = plugin.range_of("withdraw(self").start.line
    where = types.HoverParams(plugin.document, types.Position(line, 10))
    await action(plugin, "withdraw(self", "Require `amount <= self.balance`")
    text = (await plugin.client.text_document_hover_async(where)).contents.value
    assert "the invariant `self.balance >= 0` of `Account`" in text and "mends it" in text


async def test_a_failing_call_without_a_postcondition_becomes_a_regression_test(plugin):
    text = 'def f(text: str) -> None:\n    """pre: len(text) > 0"""\n    int(text)\n'
    (plugin.root / "app.py").write_text(text)
    await plugin.open(text)
    await plugin.take(await action(plugin, "int(text)", "Write a regression test"))
    (test,) = plugin.root.glob("test_app_f_*.py")
    assert "    with unless_refused(f, text=text):\n        f(text)\n" in test.read_text()
