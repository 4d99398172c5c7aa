"""Settings, IRs, baselines and SARIF logs as people save them."""

import io
import json

import pytest

from fuzz.mutations import SEEDS
from liftls.errors import LiftlsError
from liftls.formats import decoding
from liftls.formats.baseline import read_baseline
from liftls.formats.reading import read_spec
from liftls.formats.sarif.reading import read_sarif
from liftls.workspace.project.projects import Projects
from support import write

ROW = {"path": "pkg/é.py", "function": "f", "code": "xss", "fingerprint": "ab"}
READERS = {
    "ir": (lambda data: read_spec(decoding.load_json(data, "it")), (SEEDS / "ir.json").read_text()),
    "sarif": (read_sarif, (SEEDS / "sarif.json").read_text()),
    "baseline": (read_baseline, json.dumps({"version": 1, "holes": [ROW]}, indent=1, ensure_ascii=False)),
}
IR = {"intent": {"summary": "Load."}, "signature": {"name": "f"}}


def project(root, text):
    return Projects([root], {}).of(write(root, {"pyproject.toml": text}))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("read", "text"), READERS.values(), ids=READERS)
def test_json_from_windows_reads_the_same(read, text, encoding):
    assert read(text.replace("\n", "\r\n").encode(encoding)) == read(text.encode())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "it is empty"),
        ("```json\n{}\n```\n", "code fence"),
        ('{\n  // ours\n  "a": 1}', "a comment"),
        ('{"a": [1,\n ]}', "a comma after a last item"),
        ('{"a": 1,}', "a comma after a last item"),
        ("{\n<<<<<<< HEAD\n", "merge conflict"),
        ('{"a": [1 2]}', "line 1 column 10"),
        ("[" * 100_000, "nested more than 64 deep"),
    ],
    ids=range(8),
)
def test_what_is_not_json_is_refused_with_its_cause(text, cause):
    with pytest.raises(LiftlsError, match=cause):
        decoding.load_json(text.encode(), "it")


def test_an_endless_input_is_refused_by_its_size():
    class Endless(io.RawIOBase):
        def read(self, size, block=b" " * 2**20):
            return block

    with pytest.raises(LiftlsError, match="larger than 256 MB"):
        decoding.read_limited(Endless())


def test_a_baseline_from_windows_or_macos_names_the_same_files():
    rows = [ROW | {"path": path} for path in ("pkg\\é.py", "pkg/e\u0301.py")]
    entries = read_baseline(json.dumps({"version": 1, "holes": rows}).encode())
    assert [(entry.path, count) for entry, count in entries.items()] == [("pkg/é.py", 2)]


def test_an_ir_may_have_a_string_for_a_list():
    signature = {"name": "f", "parameters": "a, b", "decorators": "cache"}
    spec = read_spec({"intent": "Load.", "signature": signature, "effects": "reads", "assertions": "a > b"})
    assert (spec.intent.summary, spec.signature.as_code()) == ("Load.", "def f(a, b)")
    assert [spec.signature.decorators, spec.effects[0].description] == [["cache"], "reads"]
    assert spec.assertions[0].predicate == "a > b"


def test_a_misspelt_key_of_an_ir_is_pointed_out():
    with pytest.raises(LiftlsError, match=r"`signature`: it is missing \(is `signatur` meant"):
        read_spec({"intent": IR["intent"], "signatur": IR["signature"]})


def test_settings_as_people_write_them(tmp_path):
    text = """\ufeff[tool.liftls]
        select = ["SQL_injection, xss", "errors"]
        exclude = 'old\\generated, build'
        per_file_ignores = { 'tools\\run.py' = "xss" }
        sanitizers = "app.clean"
    """
    found = project(tmp_path, text.replace("\n", "\r\n"))
    assert (found.mistakes, found.settings.select) == ((), ("sql-injection", "xss", "errors"))
    assert [found.excludes(tmp_path / folder / "a.py") for folder in ("old/generated", "build", "old")] == [
        1,
        1,
        0,
    ]
    assert (
        "xss" in found.context(tmp_path / "run.py").enabled - found.context(tmp_path / "tools/run.py").enabled
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[tool.lift-ls]\nprofile = 'strict'", "did you mean `[tool.liftls]`?"),
        ("[liftls]\nprofile = 'strict'", "did you mean `[tool.liftls]`?"),
        ("[tool.liftls]\nsinks = [{call = 'a.b'}]", "no field `call`; did you mean `calls`?"),
        ("[tool.liftls]\rprofile = 'strict'\r", "CR alone"),
        ("[tool.liftls]\nprofile =\xa0'strict'", "U+00A0"),
        ("```toml\n[tool.liftls]\n```", "code fence"),
        ("[tool.liftls]".encode("utf-16"), "not UTF-8"),
        ("a = " + "[" * 100_000, "nested more than 64 deep"),
    ],
    ids=range(8),
)
def test_settings_that_cannot_be_used_get_their_cause(tmp_path, text, cause):
    (mistake,) = project(tmp_path, text).mistakes
    assert cause in mistake.message
