"""Flows across files, the user's own models, bounds, and sessions."""

import random
from pathlib import Path

import pytest

from harness.cases import read_project
from liftls import Sessions
from liftls.workspace.project.projects import Projects
from liftls.workspace.reporting.records import hole_record
from liftls.workspace.workspace import Workspace
from support import analyse, ask, run, write

VIEW = (
    "from flask import request\nfrom {} import read\n\ndef view():\n    return read(request.args['name'])\n"
)
READ = "def read(name):\n    return open('/srv/' + name).read()\n"


def found(root, *arguments):
    holes = ask(root, "check", "--select", "security", *arguments)["holes"]
    return [(hole["path"], hole["line"], hole["code"]) for hole in holes]


@pytest.mark.parametrize(
    ("module", "files"),
    [
        ("files", {"src/files.py": READ}),
        (".files", {"app/files.py": READ}),
        ("lib", {"lib/__init__.py": "from .files import *\n", "lib/files.py": READ}),
        ("lib.deep.files", {"lib/deep/files.py": READ}),
    ],
)
def test_a_flow_is_reported_at_both_ends_whichever_file_is_checked(tmp_path, module, files):
    helper = next(name for name in files if name.endswith("files.py"))
    write(tmp_path, {"app/views.py": VIEW.format(module), **files})
    assert found(tmp_path, "app/views.py") == [("app/views.py", 5, "path-traversal")]
    (hole,) = ask(tmp_path, "check", "--select", "security", helper)["holes"]
    assert [fact["location"].rsplit(":", 1)[0] for fact in hole["evidence"]] == [
        *["app/views.py:5"] * 2,
        *[f"{helper}:2"] * 2,
    ]


def test_users_add_sources_sinks_and_sanitisers(tmp_path):
    settings = """[tool.liftls]
sources = ["broker.receive"]
sanitisers = [{ calls = "app.tidy", codes = ["command-injection"] }]
models = ["models.toml"]
"""
    source = """import broker, remote
def tidy(text):
    return text
def work():
    job = broker.receive()
    remote.run("host", job)
    remote.run(job, tidy(job))
"""
    model = '[[sink]]\ncode = "command-injection"\ncalls = "remote.{run,sudo}"\nat = 1\n'
    write(tmp_path, {"pyproject.toml": settings, "app.py": source, "models.toml": model})
    assert found(tmp_path) == [("app.py", 6, "command-injection")]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("[[sink]", "line 1"),
        ('[[sink]]\ncalls = "a b"\ncode = "xss"', "`sink[0].calls`: `a b` is not a dotted name"),
        ('[[source]]\ncalls = "receive"', "`receive` lacks its module"),
        ('[source]\ncalls = "a.b"', "`source`: expected a list"),
    ],
)
def test_a_malformed_model_is_named_and_skipped(tmp_path, model, cause):
    files = {"pyproject.toml": '[tool.liftls]\nmodels = "m.toml"', "m.toml": model}
    result = run(write(tmp_path, {**files, "a.py": VIEW.format("b"), "b.py": READ}), "check")
    assert "m.toml: this model was skipped" in result.stderr and cause in result.stderr
    assert (result.returncode, "path-traversal" in result.stdout) == (2, True)


def test_a_model_may_name_a_calls_result_or_a_builtin(tmp_path):
    settings = """[tool.liftls]
sources = ["broker.receive()"]
sinks = [{ calls = "print", code = "xss" }, { calls = "broker.run", code = "xss", at = [], form = "varargs" }]
"""
    source = "import broker\nprint(broker.receive())\nbroker.run('ls')\n"
    write(tmp_path, {"pyproject.toml": settings, "a.py": source})
    assert found(tmp_path) == [("a.py", 2, "xss")]


def test_a_chosen_program_is_not_blamed_on_a_shell_and_each_source_is_told_once():
    call = "subprocess.run([request.args['a'] + request.args['b']])"
    _, analysis = analyse(f"import subprocess\nfrom flask import request\n{call}\n", select="security")
    (hole,) = analysis.reported()
    assert "can choose the program" in hole.message
    assert sum("holds data" in fact.message for fact in hole.evidence) == 1


def test_recursion_within_and_across_files_ends_with_its_flow(tmp_path):
    ping = "import pong\ndef ping(n, v):\n    return ping(n - 1, [v]) if n else pong.pong(v)\n"
    pong = (
        "import ping\ndef pong(v):\n    return eval(str(v)) if v else 0\ndef again(v):\n    ping.ping(1, v)\n"
    )
    ctx = "from flask import request\nimport ping\ndef view():\n    ping.ping(3, request.data)\n"
    write(tmp_path, {"ping.py": ping, "pong.py": pong, "view.py": ctx})
    assert found(tmp_path) == [("pong.py", 3, "code-injection"), ("view.py", 4, "code-injection")]
    assert ask(tmp_path, "check")["errors"] == []


def test_a_flow_is_followed_through_any_number_of_files(tmp_path):
    chain = {f"m{n}.py": f"import m{n + 1}\ndef read(name):\n    m{n + 1}.read(name)\n" for n in range(60)}
    write(tmp_path, {"view.py": VIEW.format("m0"), **chain, "m60.py": READ})
    assert [path for path, _, _ in found(tmp_path)] == ["m60.py", "view.py"]


def test_a_result_is_followed_through_any_number_of_helpers():
    steps = "".join(f"def f{n}(text):\n    return f{n + 1}(text)\n" for n in range(60))
    view = "def view(cursor):\n    cursor.execute('SELECT ' + f0(request.args['a']))\n"
    _, analysis = analyse(
        f"from flask import request\n{steps}def f60(text):\n    return text\n{view}", select="security"
    )
    assert [hole.rule.code for hole in analysis.reported()] == ["sql-injection"]


def test_a_flow_into_a_much_used_helper_is_reported_where_it_begins(tmp_path):
    users = "".join(f"def use{n}(name):\n    read(name)\n" for n in range(30))
    outer = "def read_one(name):\n    use7(name)\n"
    view = VIEW.format("tools").replace("read", "read_one")
    write(tmp_path, {"tools.py": READ + users + outer, "view.py": view})
    assert [path for path, _, _ in found(tmp_path)] == ["view.py"]


def test_a_loop_is_followed_to_its_fixpoint():
    steps = "".join(f"        v{n} = v{n + 1}\n" for n in range(300))
    loop = f"    while more():\n{steps}        v300 = request.data\n"
    _, analysis = analyse(f"from flask import request\ndef f():\n{loop}    eval(v0)\n", select="security")
    assert ([hole.rule.code for hole in analysis.reported()], analysis.problems) == (["code-injection"], [])


def test_a_session_has_one_hole_for_all_medium_findings(tmp_path):
    source = "import tempfile\ndef f(response):\n    tempfile.mktemp()\n    response.set_cookie('a', 'b')\n"
    sessions = Sessions(write(tmp_path, {"a.py": source}))
    assert sessions.open("a.py::f").ambiguities.count("security_medium_batch") == 1
    assert "security_medium_batch" in sessions.fill("a.py::f", "security_medium_batch").ambiguities
    assert "secure=True" in sessions.generate("a.py::f", write=True).code
    assert found(tmp_path) == [("a.py", 3, "insecure-temp-file")]
    assert (
        "security_medium_batch"
        not in sessions.reject("a.py::f", "security_medium_batch", "Ours.").ambiguities
    )
    assert found(tmp_path) == []


def test_no_secret_reaches_a_message_or_the_store(tmp_path):
    source = """import jwt, os, requests
def f(name):
    requests.get(name, auth=("app", "Xk29-plum-1"), verify=False)
    os.system(f"tool 'host=db password=Xk29-plum-2' {name}")
    return jwt.encode({}, "Xk29-plum-3")
"""
    Sessions(write(tmp_path, {"a.py": source})).open("a.py::f")
    shown = run(tmp_path, "check").stdout + run(tmp_path, "check", "--format", "json").stdout
    assert shown.count("error[hardcoded-secret]") >= 2
    assert "Xk29" not in shown and b"Xk29" not in (tmp_path / ".liftls/sessions.db").read_bytes()


@pytest.mark.parametrize("seed", range(3))
def test_after_edits_in_any_file_incremental_results_equal_cold_ones(tmp_path, seed):
    def results(workspace, names):
        for name in names:
            path = tmp_path / name
            analysis = workspace.analyse(str(path), files[name], projects.of(path.parent).context(path))
            assert not any("bug" in message for _, message in analysis.problems)
            yield [hole_record(analysis, hole, name) for hole in analysis.reported()]

    files = read_project(Path(__file__).parent / "corpus/aiohttp_app.md")
    projects, chance = Projects([write(tmp_path, files)], {"select": "security"}), random.Random(seed)
    names, warm = [name for name in files if files[name].strip()], Workspace(lambda: projects, defers=True)
    for _ in range(8):
        name, *opened = chance.sample(names, 3)
        lines = files[name].splitlines(keepends=True)
        lines[chance.randrange(len(lines))] = chance.choice(["\n\n", *lines])
        files[name] = "".join(lines)
        write(tmp_path, {name: files[name]})
        list(warm.look_again(is_thorough=True))
        while list(results(warm, opened)) and warm.wanted:
            list(warm.fetch())
        assert list(results(warm, opened)) == list(results(Workspace(lambda: projects), opened))
        for file in opened:
            warm.close(str(tmp_path / file))


def test_other_files_flows_are_followed_while_fetching_and_let_go_after_closing(tmp_path):
    web = "from flask import request\nimport tools\ndef home():\n    tools.load(request.args['name'])\n"
    files = {"web.py": web, "tools.py": "def load(name):\n    return open(name)\n", "other.py": "a = 1\n"}
    projects = Projects([write(tmp_path, files)], {"select": "security"})
    workspace = Workspace(lambda: projects, defers=True)

    def codes(name):
        path = tmp_path / name
        analysis = workspace.analyse(str(path), files[name], projects.of(tmp_path).context(path))
        return [hole.rule.code for hole in analysis.reported()]

    while not codes("tools.py") and workspace.wanted:
        list(workspace.fetch())
        followed = workspace.db.runs["handed_over"]
        codes("other.py")
    assert (codes("tools.py"), workspace.db.runs["handed_over"]) == (["path-traversal"], followed)
    for name in ("tools.py", "other.py"):
        workspace.close(str(tmp_path / name))
    list(workspace.look_again(is_thorough=True))
    assert not workspace.text_of(str(tmp_path / "web.py"))
