"""The harness reads cases exactly, fails on each wrong expectation, and updates only wording."""

import re

import pytest

from harness.cases import CaseError, Mark, each_case, read_cases
from harness.expectations import Expectations

XSS = Mark("hole", "xss", 'Escape "name".', "escape(name)")
SSRF = Mark("hole", "ssrf", "Check the host.", False)
INT = Mark("revealed", message="int")
Failed = pytest.fail.Exception


@pytest.fixture
def file(tmp_path):
    return tmp_path / "cases.md"


def block(text, info="python"):
    return f"```{info}\n{text}```\n"


def written(file, text):
    file.write_bytes(text.encode())
    return read_cases(file)


def check_line(file, marks, results, updates=False):
    (case,) = written(file, "# Title\n## case\n" + block(f"x = 1{marks}\n"))
    Expectations(case, updates).marks(("sample.py", 1, result) for result in results)


def test_a_case_has_options_files_and_marks(file):
    text = "## one\nProse.\n- profile: `strict`\n" + block("", "python a/__init__.py")
    text += block("x = 1  # why  # hole: xss no fill  # hole\n", "python b.py")
    first, second = written(file, text + block("x = 2\n", "python b.py filled") + "## two\n" + block("y\n"))
    assert (first.name, first.options) == ("one", {"profile": "strict"})
    assert first.files == {"a/__init__.py": "", "b.py": "x = 1  # why\n"}
    assert first.marks == [Mark("hole", "xss", fill=False), Mark("hole")]
    assert (first.texts("filled"), second.source) == ({"b.py": "x = 2\n"}, "y\n")


def test_odd_text_survives_reading_and_updating(file):
    odd = "## no heading\n- no: `option`\n```\n\t\ufb01 = '\x0c\u2028\U0001f600\\n'  \r\n\n"
    (case,) = written(file, f'## case\n````python\nx  # hole ""\r\n{odd}````\n' + block("", "python filled"))
    result, expect = Mark("hole", "xss", odd + '"  # hole'), Expectations(case, updates=True)
    expect.marks([("sample.py", 1, result)])
    expect.filled({"sample.py": odd})
    (case,) = read_cases(file)
    assert (case.source, case.texts("filled")) == ("x\r\n" + odd, {"sample.py": odd})
    assert case.marks == [Mark("hole", message=result.message)]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("# Title\n", "1: the file has no case"),
        (block("x\n") + "## a\n" + block("x\n"), "1: this belongs to no case"),
        ("## a\nProse.\n", "1: the case has no code"),
        ("## a\n```python\nx\n", "2: this block is never closed"),
        ("## a\n" + block("x\n", "python filed"), "2: open a block with"),
        ("## a\n" + block("x\n") * 2, "5: the case already has"),
        (("## a\n" + block("x\n")) * 2, "5: another case has this name"),
        ("## a\n" + block("x\n") + block("", "python b.py filled"), "5: the case has no b.py"),
        ("## a\n- profile: strict\n" + block("x\n"), "2: write each option once"),
        ("## a\n" + block("x  # hole: xss, ssrf\n"), "3: this mark is malformed"),
        ("## a\n" + block("x # hole\n"), "3: this mark is malformed"),
        ("## a\n- verdict: `proved`\n" + block("x\n"), "1: the test of this case ignores ['verdict']"),
        ("## a\n" + block("x  # revealed: int\n"), "1: the test of this case ignores ['revealed']"),
        ("## a\n" + block("x\n") + block("", "python filled"), "1: the test of this case ignores ['filled']"),
    ],
)
def test_a_mistake_in_a_file_is_named_with_its_line(file, text, error):
    file.write_text(text)
    with pytest.raises(CaseError, match=re.escape(f"cases.md:{error}")):
        each_case(file, uses={"hole"})


@pytest.mark.parametrize(
    ("marks", "results"),
    [
        ("  # hole  # hole: xss", [XSS, SSRF]),
        (f"{SSRF}{XSS}", [XSS, SSRF]),
        ("  # missed: ssrf  # false alarm: xss", [XSS]),
        ("  # revealed: int", [INT]),
    ],
)
def test_marks_pair_with_results_in_any_order(file, marks, results):
    check_line(file, marks, results)


@pytest.mark.parametrize(
    ("marks", "results"),
    [
        ("", [XSS]),
        ("  # hole", []),
        ("  # hole", [XSS, XSS]),
        ("  # hole: ssrf", [XSS]),
        ("  # hole no fill", [XSS]),
        ('  # hole fill "x"', [SSRF]),
        ("  # missed: xss", [XSS]),
        ("  # false alarm: xss", []),
        ("  # revealed: int", []),
    ],
)
def test_a_wrong_label_fails_even_in_an_update(file, marks, results):
    with pytest.raises(Failed):
        check_line(file, marks, results, updates=True)
    assert f"x = 1{marks}\n" in file.read_text()


@pytest.mark.parametrize(
    ("old", "result", "new"),
    [
        ('  # hole "Escape"', XSS, r'  # hole "Escape \"name\"."'),
        ('  # hole: xss fill ""', XSS, '  # hole: xss fill "escape(name)"'),
        ("  # revealed: str", INT, "  # revealed: int"),
        ("  # revealed:", INT, "  # revealed: int"),
    ],
)
def test_wrong_wording_fails_with_a_diff_until_it_is_updated(file, old, result, new):
    with pytest.raises(Failed) as failure:
        check_line(file, old, [result])
    assert f"{file}:2: case\n" in str(failure.value)
    assert f"@@ -2,4 +2,4 @@\n ## case\n ```python\n-x = 1{old}\n+x = 1{new}\n" in str(failure.value)
    check_line(file, old, [result], updates=True)
    assert file.read_text() == "# Title\n## case\n" + block(f"x = 1{new}\n")


@pytest.mark.parametrize(
    ("filled", "actual", "updates"),
    [("y\n", "z\n", False), ("y\n", "y", True), ("y\n", "x\n", True), ("", "y\n", True)],
    ids=["other text", "no last newline", "the fill is gone", "an unexpected fill"],
)
def test_a_wrong_text_after_fills_fails(file, filled, actual, updates):
    (case,) = written(file, "## case\n" + block("x\n") + (block(filled, "python filled") if filled else ""))
    with pytest.raises(Failed):
        Expectations(case, updates).filled({"sample.py": actual})


def test_a_wrong_verdict_fails_even_in_an_update(file):
    (case,) = written(file, "## case\n- verdict: `proved`\n" + block("x\n"))
    with pytest.raises(Failed, match=r"(?s)\+- verdict: `unknown`.*too hard"):
        Expectations(case, updates=True).option("verdict", "unknown", "too hard")


def test_updates_follow_cases_that_move_and_keep_an_edit_made_meanwhile(file):
    def text(*fills):
        return "".join(
            f"## {number}\nProse.\n" + block("x\n") + block(fill, "python filled")
            for number, fill in enumerate(fills)
        )

    *cases, edited = written(file, text("", "", ""))
    file.write_text(text("", "", "mine\n"))
    for case in cases:
        Expectations(case, updates=True).filled({"sample.py": "y\nz\n"})
    with pytest.raises(Failed, match="edited during the run"):
        Expectations(edited, updates=True).filled({"sample.py": "y\n"})
    assert file.read_text() == text("y\nz\n", "y\nz\n", "mine\n")
