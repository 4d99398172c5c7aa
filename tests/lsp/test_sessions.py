import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from support import DISCOUNT, FOREIGN_EVIDENCE, FOREIGN_IR, GET_USER, write

SUBJECT = "app.py::calculate_discount"


async def shown_once(editor, session_id, is_ready):
    """A save reaches the session just after its diagnostics."""
    for _ in range(200):
        if is_ready(session := await editor.session("show", session_id=session_id)):
            return session
        await asyncio.sleep(0.05)
    raise AssertionError(session)


async def codes_once(editor, expected):
    for _ in range(200):
        if (codes := [diagnostic.code for diagnostic in editor.client.diagnostics[editor.uri]]) == expected:
            return
        await asyncio.sleep(0.05)
    raise AssertionError(codes)


async def test_a_spec_is_refined_and_generated_into_the_unsaved_buffer(editor):
    await editor.open("LIMIT = '😀'\r\n" + DISCOUNT.replace("\n", "  # kept\r\n"))
    before = editor.text
    name = (await editor.session("open", uri=editor.uri, position={"line": 2, "character": 6}))["session_id"]
    for hole, value in [
        ("type_price", "flaot"),
        ("add_preconditions", "cost > 0"),
        ("add_preconditions", "price >"),
    ]:
        with pytest.raises(JsonRpcException, match=f"`{hole}`.* cannot take that value"):
            await editor.session("fill", session_id=name, hole=hole, value=value)
    fills = dict.fromkeys(["type_price", "type_discount_rate", "return_type"], "float")
    fills["add_preconditions"] = "price > 0 and 0 <= discount_rate <= 1"
    for hole, value in fills.items():
        assert (
            hole not in (await editor.session("fill", session_id=name, hole=hole, value=value))["ambiguities"]
        )
    assert "add_preconditions" in (await editor.session("undo", session_id=name))["ambiguities"]
    assert (await editor.session("next", session_id=name))["identifier"] == "add_preconditions"
    await editor.session("fill", subject=SUBJECT, hole="add_preconditions", value=fills["add_preconditions"])

    preview = await editor.session("generate", session_id=name)
    assert preview["edit"]["documentChanges"][0]["textDocument"] == {"uri": editor.uri, "version": 0}
    assert editor.text == before
    assert (await editor.session("generate", session_id=name, write=True))["written"]
    assert editor.text.count("# kept") == 2 and editor.text.count("\n") == editor.text.count("\r\n")
    assert not (editor.root / "app.py").exists()

    namespace = {}
    exec(editor.text, namespace)
    function = namespace["calculate_discount"]
    assert (function(100, 0.25), set(function.__annotations__.values())) == (75, {float})
    for arguments in [(-1, 0.5), (10, 1.5)]:
        with pytest.raises(ValueError, match="price > 0"):
            function(*arguments)
    await editor.save()
    await shown_once(editor, name, lambda session: not session["current_draft"]["state"]["pending"])
    assert "discount_rate <= 1`" in await editor.hover("calculate_discount")
    assert (await editor.session("generate", session_id=name))["edit"] is None


async def test_another_tools_ir_is_imported_exported_and_listed(editor):
    session = await editor.session("import", ir=FOREIGN_IR)
    name = session["session_id"]
    assert session["ambiguities"][:2] == ["security_critical_s1", "security_high_s2"]
    assert session["current_draft"]["metadata"]["original_evidence"] == FOREIGN_EVIDENCE
    with pytest.raises(JsonRpcException, match="open holes: security_critical_s1"):
        await editor.session("finalize", session_id=name)
    assert (await editor.session("import", ir=FOREIGN_IR, detect=False))["ambiguities"] == []
    assert (await editor.session("export", session_id=name, format="markdown")).startswith("# `load`")
    assert (await editor.session("abandon", session_id=name))["status"] == "abandoned"
    assert (await editor.session("diff", session_id=name))["changes"] == []
    assert len(await editor.session("list")) == 2


async def test_a_rejected_hole_leaves_the_editor_and_returns_with_new_evidence(editor):
    await editor.open(GET_USER)
    session = await editor.session("open", uri=editor.uri, function="get_user")
    await editor.session("reject", id=session["session_id"], hole=session["ambiguities"][0], why="Trusted.")
    await codes_once(editor, ["missing-parameter-type"])
    editor.edit(editor.range_of("SELECT *"), "DELETE")
    assert (await editor.save())[0].code == "sql-injection"


async def test_a_save_records_a_typed_fill_and_follows_a_rename(editor):
    await editor.open(DISCOUNT)
    name = (await editor.session("open", subject=SUBJECT))["session_id"]
    editor.edit(editor.range_of("price"), "price: int")
    await editor.save()
    session = await shown_once(editor, name, lambda session: session["revisions"])
    assert (session["revisions"][0]["hole"], session["revisions"][0]["value"]) == ("type_price", "int")
    editor.edit(editor.range_of("calculate_discount"), "reduced")
    await editor.save()
    await shown_once(editor, name, lambda session: session["metadata"]["subject"] == "app.py::reduced")


@pytest.mark.parametrize(("title", "annotation"), [("Restore", "int"), ("Accept", "str")])
async def test_drift_is_a_warning_that_can_be_restored_or_accepted(editor, title, annotation):
    await editor.open("def twice(n: int) -> int:\n    return n * 2\n")
    name = (await editor.session("open", uri=editor.uri, function="twice"))["session_id"]
    await editor.session("reject", session_id=name, checklist=True, why="Tiny.")
    await editor.session("finalize", session_id=name)
    await codes_once(editor, [])
    editor.edit(editor.range_of("n: int"), "n: str")
    await editor.save()
    await codes_once(editor, ["spec-drift"])
    assert editor.client.diagnostics[editor.uri][0].severity == types.DiagnosticSeverity.Warning
    await editor.take(
        next(action for action in await editor.actions("twice") if action.title.startswith(title))
    )
    await editor.save()
    await codes_once(editor, [])
    session = await editor.session("sync", session_id=name)
    assert f"n: {annotation}" in editor.text
    assert session["current_draft"]["ir"]["signature"]["parameters"][0]["type_hint"] == annotation


async def test_diagnostics_work_beside_a_damaged_store_which_is_reported_once(editor):
    store = write(editor.root, {".liftls/sessions.db": "junk" * 100}) / ".liftls/sessions.db"
    assert (await editor.open(GET_USER))[0].code == "sql-injection"
    assert (await editor.save())[0].code == "sql-injection"
    assert ["cannot be used" in shown.message for shown in editor.client.messages] == [True]
    assert store.read_text() == "junk" * 100


@pytest.mark.parametrize(
    ("verb", "argument", "cause"),
    [
        ("fill", {"session_id": "a"}, "`hole`: it is missing"),
        ("fill", {"session_id": "a", "hole": "h", "valeu": "x"}, "`valeu`: there is no such field"),
        ("show", {}, "Give `session_id`"),
        ("show", {"session_id": "beef"}, "no session `beef`"),
        ("open", {"uri": "untitled:1", "function": "f"}, "save the buffer first"),
    ],
)
async def test_a_bad_argument_gets_an_error_that_names_it(editor, verb, argument, cause):
    with pytest.raises(JsonRpcException, match=cause):
        await editor.session(verb, **argument)


@pytest.mark.parametrize(
    ("stated", "old", "new", "style"),
    [
        ('"""Scale.\n\n    pre: a > 0\n    """', "a > 0", "a > 5", "docstring"),
        ('"""pre: a > 0"""', "a > 0", "a > 5", "guard"),
        ('"""Scale.\n\n    pre: a > 0\n    post: __return__ > 1\n    """', "> 1", "> 7", "guard"),
        ("assert a > 0", "a > 0", "a > 5", "guard"),
        ("if a <= 0:\n        raise ValueError", "a <= 0", "a <= 5", "docstring"),
        ("if a <= 0:\n        raise ValueError", "a <= 0", "a <= 5", "guard"),
    ],
)
async def test_a_changed_condition_is_restored(editor, stated, old, new, style):
    write(editor.root, {"pyproject.toml": f'[tool.liftls]\ncontract-style = "{style}"\n'})
    await editor.open(text := f"def scale(a: int) -> int:\n    {stated}\n    return a * 2\n")
    session = await editor.session("open", uri=editor.uri, function="scale")
    for hole in session["ambiguities"]:
        await editor.session("reject", session_id=session["session_id"], hole=hole, why="Tiny.")
    await editor.session("finalize", session_id=session["session_id"])
    editor.edit(editor.range_of(old), new)
    await editor.take(
        next(action for action in await editor.actions("scale") if action.title.startswith("Restore"))
    )
    assert not [action for action in await editor.actions("scale") if "spec" in action.title]
    assert editor.text == text or not stated.startswith('"""')


async def test_a_value_chosen_in_one_function_leads_the_suggestions_in_another(editor):
    await editor.open("def a(size=1):\n    print(size)\n\ndef b(size=1):\n    print(size)\n")
    for name in ("a", "b"):
        session = await editor.session("open", subject=f"app.py::{name}")
        value = {"value": "complex"} if name == "a" else {}
        await editor.session("fill", session_id=session["session_id"], hole="type_size", **value)
    assert (await editor.session("show", subject="app.py::b"))["revisions"][-1]["value"] == "complex"
