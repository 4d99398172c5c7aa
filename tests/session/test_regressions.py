"""A refutation as a regression test, which fails until the code is mended."""

import runpy
import sys

import pytest

from support import ask, run, write

HALF = 'def half(n: int) -> int:\n    """\n    post: __return__ < n\n    post: __return__ != n\n    """\n'
HALF += "    return n // 2\n"
LARGEST = 'def top(top: list[int]) -> int:\n    """post: __return__ in top"""\n    return max(top)\n'
ENSURED = "import icontract\n@icontract.ensure(lambda result: result > 0)\n"
ENSURED += "def f(n: int) -> int:\n    return n * n\n"

CASES = {
    "body": (HALF, "n // 2", "n - 1"),
    "guard": (HALF, "    return", "    if n < 1:\n        raise ValueError\n    return"),
    "assert": (HALF, "    return", "    assert n > 0\n    return"),
    "line": (HALF, "    post: __return__ <", "    pre: n > 0\n    post: __return__ <"),
    "same exception": (LARGEST, "    return", "    if not top:\n        raise ValueError\n    return"),
    "documented": (LARGEST, 'top"""', 'top\n\n    Raises:\n        ValueError: If it is empty.\n    """'),
    "icontract": (ENSURED, "def f", "@icontract.require(lambda n: n != 0)\ndef f"),
}


def passes(test, monkeypatch):
    """Run a test file here, with a fresh import of its module."""
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        patch.setattr(sys, "dont_write_bytecode", True)
        (function,) = (value for name, value in runpy.run_path(str(test)).items() if name.startswith("test_"))
    del sys.modules["mended"]
    try:
        function()
    except Exception:
        return False
    return True


@pytest.mark.parametrize(("source", "old", "new"), CASES.values(), ids=CASES)
def test_it_fails_until_the_code_is_mended(tmp_path, monkeypatch, source, old, new):
    write(tmp_path, {"mended.py": source, "tests/conftest.py": ""})
    (path,) = {result["test"] for result in ask(tmp_path, "verify", "--write-tests")["results"]}
    assert path.startswith("tests/test_mended_")
    assert not passes(tmp_path / path, monkeypatch)
    write(tmp_path, {"mended.py": source.replace(old, new)})
    assert passes(tmp_path / path, monkeypatch)


def test_it_says_so_if_nothing_is_refuted(tmp_path):
    write(tmp_path, {"a.py": 'def same(n: int):\n    """post: __return__ == n"""\n    return n\n'})
    done = run(tmp_path, "verify", "--write-tests")
    assert (done.returncode, done.stderr) == (0, "No tests were written, since nothing was refuted.\n")


def test_an_edited_test_is_left_alone(tmp_path):
    write(tmp_path, {"a.py": HALF})
    assert run(tmp_path, "verify", "--write-tests").returncode == 1
    (test,) = tmp_path.glob("test_*.py")
    test.write_text(edited := test.read_text() + "# Mine.\n")
    done = run(tmp_path, "verify", "a.py", "--write-tests")
    assert (done.returncode, "left alone" in done.stderr, test.read_text()) == (2, True, edited)
