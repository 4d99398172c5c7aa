"""What CPython accepts is analysed and fixed. What lies beyond the limits is refused by name."""

import json
import resource
import subprocess

import pytest

from liftls.workspace import fills
from support import LIFTLS, analyse, write
from wire import Wire


def branches(count):
    return "a\n    if a == 0: pass\n" + "    elif a == 1: pass\n" * count


# Each at CPython's limit, or where it has none, past libcst's.
ACCEPTED = {
    "brackets": "[" * 199 + "a" + "]" * 199,
    "operators": " + ".join(["a"] * 2992),
    "operators with deep operands": " + ".join(["-a.b(1) * 2"] * 1200),
    "or": " or ".join(["a"] * 2992),
    "methods": "a" + ".b()" * 1495,
    "elif": branches(2990),
    "adjacent strings": "(a, " + "'x'  # y\n r'z' " * 2100 + ")",
}
REFUSED = {
    "brackets": ("(" * 2250 + "a" + ")" * 2250, "more than 200 deep"),
    "operators": ("a + " * 7200 + "a", "more than 5,000"),
    "signs": ("-" * 200_000 + "a", "more than 5,000"),
    "methods": ("a" + ".b()" * 3300, "more than 5,000"),
    "lambdas": ("lambda a, b: " * 100_000 + "a", "more than 5,000"),
    "loops": ("[a " + "for a, b in c " * 100_000 + "]", "more than 5,000"),
    "a field": ("f'{" + "a+" * 100_000 + "a}'", "more than 5,000"),
    "elif": (branches(9000), "more than 5,000"),
    "tokens": ("[" + "1," * 600_000 + "]", "more than 1,000,000 tokens"),
}


def function(name, expression):
    return f"def {name}(a):\n    b = {expression}\n    os.system('ls ' + a)\n"


@pytest.mark.parametrize("expression", ACCEPTED.values(), ids=ACCEPTED)
def test_what_cpython_accepts_gives_the_holes_and_the_fill_of_a_short_function(expression):
    text = "import os\n" + function("f", expression)
    workspace, analysis = analyse(text)
    assert analysis.problems == []
    codes = {hole.rule.code for hole in analysis.reported()}
    assert codes >= {"command-injection", "missing-parameter-type", "missing-return-type"}
    assert fills.fix(workspace, analysis, unsafe=False).text == text.replace("(a):", "(a) -> None:")


def test_many_adjacent_strings_keep_their_value():
    text = "def f():\n    return (\n" + "".join(f"b'{n}' \\\n" for n in range(4100)) + ")\n"
    _, analysis = analyse(text, select="xss")
    assert analysis.scope(analysis.functions[0]).body[0].value.value == "".join(map(str, range(4100)))


@pytest.fixture(scope="module")
def excessive():
    refused = "".join(function(f"f{n}", code) for n, (code, _) in enumerate(REFUSED.values()))
    return f"import os\n{refused}{function('good', '1')}"


def test_check_names_each_limit_under_a_cap_on_memory_and_time(tmp_path, excessive):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    with open(write(tmp_path, {"a.py": excessive}) / "huge.py", "wb") as huge:
        huge.truncate(2**33)
    command = [*LIFTLS, "check", "--select", "security", "--format", "json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, preexec_fn=cap, check=False)
    report = json.loads(done.stdout)
    limits = [*(limit for _, limit in REFUSED.values()), "larger than 16 MB"]
    assert all(limit in error["message"] for limit, error in zip(limits, report["errors"], strict=True))
    assert ([hole["function"] for hole in report["holes"]], done.returncode) == (["good"], 2)


def test_the_server_names_each_limit_and_goes_on(tmp_path, excessive):
    def messages(name, text):
        document = {"uri": (tmp_path / name).as_uri(), "text": text, "version": 1, "languageId": "python"}
        wire.send(method="textDocument/didOpen", params={"textDocument": document})
        published = wire.wait(lambda message: message.get("params", {}).get("uri") == document["uri"])
        return " ".join(diagnostic["message"] for diagnostic in published["params"]["diagnostics"])

    with Wire([*LIFTLS, "server"], write(tmp_path, {})) as wire:
        wire.request("initialize", params={"capabilities": {}, "rootUri": tmp_path.as_uri()})
        wire.send(method="initialized", params={})
        assert "larger than 16 MB" in messages("huge.py", f"x = '{'a' * 16_000_000}'\n")
        said = messages("a.py", excessive)
        assert said.count("Skipped") == len(REFUSED)
        assert "`os.system`" in said
