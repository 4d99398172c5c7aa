from support import write

APP = "import ui\n\n\n# For the first release.\ndef _old():\n    return 1\n\n\ndef main():\n    return 2\n"


async def test_a_plan_gives_a_diagnostic_on_save_and_a_quick_fix(editor):
    write(editor.root, {"app.py": APP.replace("ui", "json"), "ui.py": "import app\n\napp.main()\n"})
    name = (await editor.session("open", subject=str(editor.root)))["session_id"]
    await editor.session("fill", session_id=name, hole="R1_target_architecture", value="ui > app")
    await editor.session("fill", session_id=name, hole="R6_elimination_targets", value="app::_old")
    assert "layer-violation" not in [
        diagnostic.code for diagnostic in await editor.open(APP.replace("ui", "json"))
    ]

    editor.edit(editor.range_of("json"), "ui")
    (editor.root / "app.py").write_text(editor.text)
    found = {
        diagnostic.code: diagnostic.range.start.line
        for diagnostic in await editor.save()
        if diagnostic.severity == 2
    }
    assert found == {"layer-violation": 0, "dead-code": 4}

    (removal,) = [action for action in await editor.actions("_old") if action.title == "Remove `_old`"]
    await editor.take(removal)
    assert editor.text == "import ui\n\n\ndef main():\n    return 2\n"
    assert [session["session_id"] for session in await editor.session("list")] == [name]
