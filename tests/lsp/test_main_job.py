from lsprotocol import types

from support import DISCOUNT, GET_USER, ask


async def test_an_injection_is_shown_traced_filled_and_recorded(editor):
    injection, _ = await editor.open(GET_USER)
    assert (injection.code, injection.source, injection.severity) == ("sql-injection", "liftls", 1)
    assert injection.range == editor.range_of("db.execute(query)")
    assert [step.location.range.start.line for step in injection.related_information] == [0, 1, 2]

    hover = await editor.hover("db.execute")
    assert "critical, CWE-89" in hover
    assert "1. Line 1: `username` is a parameter" in hover
    assert """2. Line 2: `f"SELECT * FROM users WHERE name = '{username}'"` splices it into text""" in hover
    assert "3. Line 3: `db.execute(query)` runs it as SQL" in hover
    assert not (editor.root / ".liftls").exists()

    *styles, _ = await editor.actions("db.execute", diagnostics=[injection])
    assert [action.title.split("`")[1] for action in styles] == ["?", "%s", ":username", "%(username)s", ":1"]
    assert [action.is_preferred for action in styles] == [True, False, False, False, False]

    await editor.take(styles[2])
    assert editor.text == (
        "def get_user(username):\n"
        '    query = "SELECT * FROM users WHERE name = :username"\n'
        '    return db.execute(query, {"username": f"{username}"})\n'
    )
    assert [diagnostic.code for diagnostic in await editor.save()] == ["missing-parameter-type"]
    (session,) = ask(editor.root, "session", "list")
    assert (session["source"], session["current_draft"]["version"]) == ("reverse_mode", 2)
    assert not any(name.startswith("security_") for name in session["ambiguities"])


async def test_type_holes_fold_into_one_hint_and_are_filled_with_float(editor):
    (hint,) = await editor.open(DISCOUNT)
    assert (hint.code, hint.severity) == ("missing-parameter-type", types.DiagnosticSeverity.Hint)
    assert hint.range == editor.range_of("calculate_discount")
    assert [line.split("`")[1] for line in hint.message.splitlines()] == [
        "price",
        "discount_rate",
        "calculate_discount",
    ]
    assert "`price * (1 - discount_rate)` does arithmetic with it" in await editor.hover("price,")

    for title in ("`price: float`", "`discount_rate: float`", "`-> float`"):
        best = (await editor.actions("calculate_discount"))[0]
        assert title in best.title
        await editor.take(best)
    assert editor.text.startswith("def calculate_discount(price: float, discount_rate: float) -> float:\n")
    assert await editor.save() == []
    (session,) = ask(editor.root, "session", "list")
    assert (session["ambiguities"][0], session["current_draft"]["version"]) == ("add_preconditions", 4)
