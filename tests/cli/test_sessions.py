import json
import subprocess

from support import DISCOUNT, FOREIGN_IR, ask, run, write

SUBJECT = "a.py::calculate_discount"


def test_a_function_is_refined_from_the_command_line(tmp_path):
    def session(verb, *arguments):
        return run(tmp_path, "session", verb, SUBJECT, *arguments)

    file = write(tmp_path, {"a.py": DISCOUNT}) / "a.py"
    assert "`add_preconditions` (AssertionList)" in session("open").stdout
    refused = session("fill", "type_price", "flaot")
    assert (refused.returncode, "did you mean `float`?" in refused.stderr) == (2, True)
    assert session("fill", "type_price", "--suggestion", "1").returncode == 0
    assert session("fill", "add_preconditions", "-1 < price").returncode == 0
    assert "+ the precondition (`-1 < price`) is new" in session("diff").stdout
    assert session("finalize").returncode == 1

    patch = session("generate").stdout
    assert file.read_text() == DISCOUNT
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=tmp_path, check=True)
    assert "price: float" in file.read_text()
    assert "nothing to write" in session("generate", "--write").stderr


def test_an_ir_file_is_read_as_people_save_it(tmp_path):
    text = json.dumps(FOREIGN_IR, indent=1).replace("\n", "\r\n")
    write(tmp_path, {"ir.json": text.encode("utf-16"), "cut.json": text[:90]})
    assert ask(tmp_path, "session", "import", "ir.json")["ambiguities"][0] == "security_critical_s1"
    refused = run(tmp_path, "session", "import", "cut.json")
    assert (refused.returncode, "cut.json is not valid JSON" in refused.stderr) == (2, True)
