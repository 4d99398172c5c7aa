"""Accepting in bulk takes what `fix --unsafe` takes."""

import pytest

from lsp.conftest import command
from support import run, write

MIXED = """\
def greet(name: str):
    print(name)


def scale(size, factor=2) -> None:
    print(size * factor)


def share(total: int, people: int) -> float:
    return total / people
"""


@pytest.mark.parametrize(
    ("select", "has_guard"), [('["completeness"]', False), ('["completeness", "missing-precondition"]', True)]
)
async def test_bulk_gives_the_text_that_fix_gives_and_says_what_it_left_out(editor, select, has_guard):
    write(editor.root, {"app.py": MIXED, "pyproject.toml": f"[tool.liftls]\nselect = {select}\n"})
    await editor.open(MIXED)
    refs = [hole["fills"][0]["ref"] for hole in await command(editor, "file", uri=editor.uri)]
    preview = await command(editor, "preview", holes=refs, bulk=True)
    assert [(fill["function"], fill["caveat"] is None) for fill in preview["fills"]][:2] == [
        ("greet", True),
        ("scale", False),
    ]
    assert preview["left_out"][-1] == "Left out 1 hole whose best fill has a confidence below 80%."
    assert len(preview["left_out"]) + preview["count"] == len(refs)

    by_name = await command(editor, "preview", holes=refs, bulk=True, rule="missing-precondition")
    assert (by_name["count"], len(by_name["left_out"])) == (3, 1)
    assert (await command(editor, "preview", holes=refs))["count"] == 4

    await command(editor, "fill", holes=refs, bulk=True)
    run(editor.root, "fix", "--unsafe")
    assert editor.text == (editor.root / "app.py").read_text()
    assert ("raise" in editor.text) == has_guard


async def test_no_other_fill_stands_in_for_the_one_that_was_picked(editor):
    await editor.open(MIXED)
    hole = (await command(editor, "file", uri=editor.uri))[1]
    outcome = await command(editor, "fill", holes=[hole["ref"] | {"suggestion": "Withdrawn"}])
    assert (outcome["count"], editor.text) == (0, MIXED)
    assert "no longer stands" in outcome["skipped"][0]
