import json
import math
import subprocess
import sys

from liftls import Sessions
from support import DISCOUNT, ask, run, write

SUBJECT = "pricing.py::calculate_discount"
PYTEST = ["pytest", "--disable-plugin-autoload"]


def test_calculate_discount_goes_from_bare_to_typed_guarded_verified_and_tested(tmp_path):
    def holes(*flags):
        return {hole["code"] for hole in ask(tmp_path, "check", "pricing.py", *flags)["holes"]}

    def verify():
        return sessions.verify(SUBJECT).current_draft.smt_results[-1]

    file, sessions = write(tmp_path, {"pricing.py": DISCOUNT}) / "pricing.py", Sessions(tmp_path)
    assert holes() == {"missing-parameter-type", "missing-return-type"}
    sessions.open(SUBJECT)
    for hole in ("type_price", "type_discount_rate", "return_type"):
        sessions.fill(SUBJECT, hole)
    sessions.fill(SUBJECT, "add_preconditions", "price > 0 and 0 <= discount_rate <= 1")
    sessions.fill(SUBJECT, "add_postconditions", "0 <= result <= price")

    refuted = verify()
    assert refuted["verdict"] == "refuted"
    exec(DISCOUNT, names := {"math": math})
    assert math.isnan(eval(refuted["call"], names))
    sessions.fill(SUBJECT, "add_preconditions", "math.isfinite(price)")
    assert verify()["verdict"] == "proved"
    assert file.read_text() == DISCOUNT

    assert run(tmp_path, "session", "generate", SUBJECT, "--tests", "--write").returncode == 0
    assert "def calculate_discount(price: float, discount_rate: float) -> float:" in file.read_text()
    assert "    if not math.isfinite(price):\n        raise ValueError(" in file.read_text()
    traced = run(tmp_path, "trace", "--format", "json", "--python", sys.executable, "--", *PYTEST)
    assert json.loads(traced.stdout)["tests"] == {"passed": 2, "failed": 0}
    assert "add_test_evidence" not in sessions.sync(SUBJECT).ambiguities
    sessions.reject_checklist(SUBJECT, "A one-liner.")
    final = sessions.finalize(SUBJECT).current_draft
    assert (final.validation_status, final.smt_results[-1]["verdict"]) == ("valid", "proved")
    assert holes() == set()

    file.write_text(file.read_text().replace("(1 - discount_rate)", "(1 + discount_rate)"))
    assert [result["verdict"] for result in ask(tmp_path, "verify", SUBJECT)["results"]] == ["refuted"]
    tested = subprocess.run(
        [sys.executable, "-B", "-m", *PYTEST], cwd=tmp_path, capture_output=True, text=True
    )
    assert "1 failed, 1 passed" in tested.stdout
