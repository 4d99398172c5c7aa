"""The session of a class."""

import pytest

from liftls import LiftlsError
from support import ACCOUNT, ask

INVARIANT = "self.balance >= 0"
TYPED = ACCOUNT.replace("amount):", "amount: int) -> None:").replace("(self):", "(self) -> None:")
STATED = TYPED.replace(
    "class Account:\n", f'class Account:\n    """An account.\n\n    inv: {INVARIANT}\n    """\n\n'
)
MENDED = STATED.replace(
    "        self.balance -=", "        assert amount <= self.balance\n        self.balance -="
)


def holes(project):
    return {(hole["function"], hole["code"]): hole for hole in ask(project.root, "check")["holes"]}


def test_the_types_of_all_methods_are_filled_at_once_and_can_be_taken_back(project):
    session = project.open(ACCOUNT, "Account")
    assert {"deposit.type_amount", "withdraw.type_amount", "__init__.return_type"} <= {*session.ambiguities}
    project.fill("deposit.type_amount", "float")
    assert "withdraw.type_amount" in project.now.ambiguities
    project.sessions.undo(project.id)
    assert project.fill("add_types").ambiguities == ["add_invariants"]
    assert project.file.read_text() == ACCOUNT
    assert project.written() == TYPED
    project.sessions.undo(project.id)
    assert project.written() == ACCOUNT


@pytest.mark.parametrize(
    ("before", "settings", "written"),
    [
        (TYPED, "", f'class Account:\n    """\n    inv: {INVARIANT}\n    """\n\n    def __init__'),
        (TYPED.replace(":\n", ':\n    """An account."""\n\n', 1), "", f"account.\n\n    inv: {INVARIANT}\n"),
        (
            "if True:\n    class Account:\n        balance = 0\n",
            "",
            f'        inv: {INVARIANT}\n        """\n',
        ),
        (TYPED, 'contract-style = "deal"', f"@deal.inv(lambda self: {INVARIANT})\nclass Account"),
        (
            "import icontract, dataclasses\n@dataclasses.dataclass\nclass Account:\n    balance: int\n",
            'contract-style = "icontract"',
            f"@icontract.invariant(lambda self: {INVARIANT})\n@dataclasses",
        ),
    ],
    ids=["bare", "docstring", "nested", "deal", "icontract"],
)
def test_an_invariant_is_written_in_the_style_of_the_project(project, before, settings, written):
    project.open(before, "Account", settings)
    project.fill("add_invariants", INVARIANT)
    assert written in project.written()
    assert not project.now.current_draft.state.pending
    project.sessions.undo(project.id)
    assert project.written().removeprefix("import deal\n\n\n") == before


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("self.balanse >= 0", "no attribute `balanse`"),
        ("balance >= 0", "write `self.balance`"),
        ("self.withdraw(1) is None", "side effect"),
        ("1 > 0", "does not depend on `self`"),
        ("self.balance >= __old__.self.balance", "only a postcondition"),
    ],
)
def test_an_unfit_invariant_is_refused(project, value, reason):
    project.open(TYPED, "Account")
    with pytest.raises(LiftlsError, match=reason):
        project.fill("add_invariants", value)


def test_a_finalized_invariant_that_changes_is_drift(project):
    project.open(MENDED, "Account")
    project.finalize()
    project.file.write_text(MENDED.replace(INVARIANT, "self.balance >= -5"))
    (drift,) = (hole for (_, code), hole in holes(project).items() if code == "spec-drift")
    assert "the invariant is `self.balance >= -5`" in drift["message"]
    assert drift["fills"][0]["value"] == INVARIANT
    (change,) = (name for name in project.now.ambiguities if name.startswith("sync_"))
    project.sessions.reject(project.id, change, "It was right.")
    assert project.written() == MENDED


def test_the_session_follows_edits_and_a_new_name(project):
    project.open(ACCOUNT, "Account")
    project.fill("deposit.type_amount", "int")
    session = project.type("deposit(self, amount)", "deposit(self, amount: float)")
    assert not session.current_draft.state.pending
    session = project.type("class Account:\n", 'class Account:\n    """inv: self.balance != 1"""\n')
    assert session.current_draft.ir.assertions[0].predicate == "self.balance != 1"
    assert not [name for name in session.ambiguities if name.startswith("sync_")]
    assert project.type("Account", "Purse").title == "a.py::Purse"


def test_rejecting_the_hole_of_one_method_silences_that_alone(project):
    project.open(ACCOUNT, "Account")
    session = project.sessions.reject(project.id, "deposit.type_amount", "Any number does.")
    assert "withdraw.type_amount" in session.ambiguities
    untyped = {function for function, code in holes(project) if code == "missing-parameter-type"}
    assert untyped == {"Account.withdraw"}
