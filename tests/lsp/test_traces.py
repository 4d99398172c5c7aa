"""A trace that is made outside the editor."""

import sys

from liftls.workspace.tracing import trace
from support import write

# The solver does not know the library, so only the trace can contradict a postcondition.
TEXT = "import operator\ndef grow(x):\n    return operator.methodcaller('__add__', 1)(2 * x)\n"
FILES = {
    "pyproject.toml": '[tool.liftls]\nselect = ["conflicting-spec"]\n',
    "app.py": TEXT,
    "test_app.py": "import app\ndef test_it():\n    assert app.grow(-1) == -1\n",
}


async def test_a_running_server_takes_up_a_new_trace_and_drops_it_when_the_body_changes(editor, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write(editor.root, FILES)
    found = await editor.open(TEXT.replace(":\n", ':\n    """post: result > 0"""\n'))
    assert found == []
    assert trace(editor.root, python=sys.executable).status == "passed"
    while not found:
        found = await editor.published()
    assert ["`grow(-1)` returned `-1`" in diagnostic.message for diagnostic in found] == [True]
    editor.edit(editor.range_of("2 * x"), "x * x")
    assert await editor.save() == []
