"""SARIF files and baselines in the editor."""

import json

from support import GET_USER, run, write

SETTINGS = '[tool.liftls]\nselect = ["security"]\nsarif = ["tool.sarif"]\nbaseline = "known.json"\n'
TEXT = GET_USER + "\n\ndef show(page):\n    return render(page)\n"


def log(*lines):
    places = [{"artifactLocation": {"uri": "app.py"}, "region": {"startLine": line}} for line in lines]
    results = [
        {"message": {"text": "Unsafe"}, "locations": [{"physicalLocation": place}]} for place in places
    ]
    return json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "T"}}, "results": results}]})


async def test_the_settings_hide_known_holes_and_show_a_new_report_without_a_restart(editor):
    files = {"pyproject.toml": SETTINGS, "app.py": TEXT, "tool.sarif": log()}
    assert run(write(editor.root, files), "check", "--write-baseline").returncode == 0
    found = await editor.open(TEXT)
    assert found == []
    (editor.root / "tool.sarif").write_text(log(7))
    while not found:
        found = await editor.published()
    assert [(diagnostic.code, diagnostic.range.start.line) for diagnostic in found] == [
        ("imported-finding", 6)
    ]
    assert "T: Unsafe" in await editor.hover("render")
    editor.edit(editor.range_of("def show"), "\n\ndef show")
    assert [(diagnostic.range.start.line, diagnostic.message) for diagnostic in await editor.save()] == [
        (8, "T: Unsafe.")
    ]
