import pytest

from support import analyse, lift

GOOGLE = """Move money between accounts.

    Both sides must change together.

    Args:
        amount (float): How much to move,
            in euros.
        *notes: Shown on the statement.

    Raises:
        LookupError: No such account.
    """
NUMPY = """Move money between accounts.

    Both sides must change together.

    Parameters
    ----------
    amount : float
        How much to move,
        in euros.
    *notes
        Shown on the statement.

    Raises
    ------
    LookupError
        No such account.
    """
SPHINX = """
    Move money between accounts.

    Both sides must change together.

    :param amount: How much to move,
        in euros.
    :type amount: float
    :param str notes: Shown on the statement.
    :raises LookupError: No such account.
    """


@pytest.mark.parametrize("docstring", [GOOGLE, NUMPY, SPHINX], ids=["google", "numpy", "sphinx"])
def test_every_docstring_style_gives_the_same_spec(docstring):
    spec = lift(f'def move(amount, *notes):\n    """{docstring}"""\n    book(amount)\n')
    assert spec.clauses() == [
        ("Intent", "Move money between accounts."),
        ("Rationale", "Both sides must change together."),
        ("Effects", "raises LookupError"),
    ]
    assert [parameter.description for parameter in spec.signature.parameters] == [
        "How much to move, in euros.",
        "Shown on the statement.",
    ]
    amount = next(hole for hole in spec.holes() if hole.identifier == "type_amount")
    assert amount.constraints["suggestions"] == ["float"]


@pytest.mark.parametrize(
    "source",
    [
        "# Retry the upload. The link drops often.\n# noqa: D103\n@retry\ndef f(): work()\n",
        "def f():\n    # Retry the upload.\n    # The link drops often.\n    work()\n",
    ],
)
def test_a_leading_comment_gives_the_intent(source):
    intent = lift(source).intent
    assert (intent.summary, intent.rationale) == ("Retry the upload.", "The link drops often.")
    assert intent.provenance["source"] == "comment"


def test_the_signature_keeps_every_kind_of_parameter():
    header = "async def f(a, /, b: int = 1, *c, d=None, **e: str) -> list[int]"
    signature = lift(f"@route('/x')\n{header}: ...\n").signature
    assert signature.as_code() == header
    assert signature.decorators == ["route('/x')"]


def test_every_function_has_a_name_of_its_own():
    _, analysis = analyse(
        "class A:\n    @property\n    def x(self): ...\n    @x.setter\n    def x(self, v):\n"
        "        def inner():\n            class B:\n                def m(self): ...\n"
        "if new:\n    def f(): ...\nelse:\n    def f(): ...\n"
    )
    assert [key.label for key in analysis.functions] == [
        "A.x",
        "A.x#setter",
        "A.x.inner",
        "A.x.inner.B.m",
        "f",
        "f#2",
    ]


def test_effects_are_found_by_what_names_refer_to():
    spec = lift("""
        import sqlite3, subprocess as sp
        from requests import get
        SEEN = set()

        def sync(self_made, rows, path):
            global runs
            runs = 1
            SEEN.add(path)
            rows[0] = get(path)
            self_made = []
            self_made.append(1)
            with open(path) as file:
                sp.run(["true"])
            sqlite3.connect(path).commit()
            raise TimeoutError
    """)
    assert {effect.description for effect in spec.effects if effect.description} == {
        "raises TimeoutError",
        "uses the network",
        "uses the file system",
        "starts a process",
        "uses a database",
        "opens a file",
        "closes the file",
        "opens a connection",
        "mutates the global runs",
        "mutates the global SEEN",
        "mutates the argument rows",
    }


def test_assertions_come_from_contracts_guards_and_asserts():
    spec = lift('''
        @icontract.require(lambda a: a < 99, "two digits")
        @deal.post(lambda r: r.r != "r")
        def f(a, b):
            """Do it.

            pre: a != b
            post: result >= 0
            """
            assert b, "b is needed"
            if a < 0 or not b.ready:
                raise ValueError("not yet")
            total = a + b
            assert total < 1000
            if total == 7:
                raise ValueError
            return total
    ''')
    assert [
        (a.kind, a.predicate, a.rationale, a.provenance["source"]) for a in spec.assertions if a.predicate
    ] == [
        ("precondition", "a < 99", "two digits", "decorator"),
        ("postcondition", '__return__.r != "r"', None, "decorator"),
        ("precondition", "a != b", None, "docstring"),
        ("postcondition", "__return__ >= 0", None, "docstring"),
        ("precondition", "b", "b is needed", "assert"),
        ("precondition", "a >= 0 and b.ready", "not yet", "guard"),
        ("invariant", "total < 1000", None, "assert"),
    ]


def test_every_clause_and_hole_points_to_evidence_in_the_spec():
    spec = lift('def f(db, a):\n    """Find it."""\n    assert a\n    db.execute(f"DROP TABLE {a}")\n')
    places = {fact.id: fact.location for fact in spec.metadata.evidence}
    clauses = [spec.intent, spec.signature, *spec.signature.parameters, *spec.effects, *spec.assertions]
    stated = [clause for clause in clauses if clause.provenance["source"] != "hole"]
    assert all(clause.provenance["evidence_id"] in places for clause in stated)
    hole = next(hole for hole in spec.holes() if hole.type_hint == "SecurityFix")
    assert hole.identifier == f"security_critical_{hole.constraints['evidence_id']}"
    assert places[hole.constraints["evidence_id"]] == "sample.py:4:5"


def test_no_part_of_a_spec_repeats_a_secret():
    spec = lift("""
        def login(user, password="Xy7-secretive"):
            if password != "Xy7-secretive":
                raise ValueError
            return connect(user, password="Xy7-secretive")
    """)
    assert sum(hole.type_hint == "SecurityAssertion" for hole in spec.holes()) == 3
    assert "Xy7" not in spec.model_dump_json()


def test_a_key_is_starred_in_prose_and_inside_queries():
    key = "ghp_" + "a1B2" * 9
    spec = lift(f"""
        def find(db, name):
            "Find it with {key}."
            assert name, "ask for {key}"
            db.execute(f"SELECT 1 FROM t WHERE k = '{key}' AND name = '{{name}}'")
    """)
    assert any(hole.constraints["suggestions"] for hole in spec.holes() if hole.type_hint == "SecurityFix")
    assert "a1B2" not in spec.model_dump_json()
