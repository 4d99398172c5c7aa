"""A flow that rests on a guess is reported only in the strict profile."""

import pytest

from support import analyse, ask, write

VIEW = """\
import os, pickle, requests
from flask import redirect, request
from other import tidy, is_allowed

def view(store, base):
    value = request.args["value"]
    {}
"""


def count(source, profile, name="sample.py"):
    return len(analyse(source, name, select="security", profile=profile)[1].reported())


@pytest.mark.parametrize(
    "body",
    [
        "open(store.find_file(value))",
        "open(tidy(value).location)",
        "redirect(tidy(value))",
        "is_allowed(value) and open(value)",
        "requests.get(base + value)",
        "redirect(request.referrer)",
    ],
)
def test_a_guess_is_left_to_the_strict_profile(body):
    assert (count(VIEW.format(body), "default"), count(VIEW.format(body), "strict")) == (0, 1)


@pytest.mark.parametrize(
    "body",
    [
        "open(tidy(value))",
        "open(store.decrypt(value))",
        "pickle.loads(store.find_file(value))",
        "os.system(store.find_file(value))",
        "requests.get('https://example.com' + value)",
    ],
)
def test_a_likely_flow_through_unknown_code_is_reported(body):
    assert count(VIEW.format(body), "default") == 1


def test_a_test_has_made_up_passwords():
    source = 'def test_login(client):\n    client.login(password="vK3!x9-plum")\n'
    assert [count(source, profile, "test_a.py") for profile in ("default", "strict")] == [0, 1]


def test_a_private_key_in_a_test_is_made_up():
    source = f'KEY = "-----BEGIN RSA PRIVATE KEY-----{"MIIB" * 12}"\n'
    assert [count(source, "default", name) for name in ("test_a.py", "a.py")] == [0, 1]


def test_the_service_of_a_keyring_is_no_password():
    source = "import keyring\n\ndef keep(user):\n    keyring.set_password({})\n"
    calls = ['"vK3!x9-plum", user, user', '"mail", user, "vK3!x9-plum"']
    assert [count(source.format(call), "default") for call in calls] == [0, 1]


@pytest.mark.parametrize(("method", "found"), [("__html__", 0), ("other", 1)])
def test_an_object_that_renders_itself_is_taken_to_escape(method, found):
    source = VIEW.format("return Markup(Note(value))") + (
        "\nfrom markupsafe import Markup\n\nclass Note:\n"
        "    def __init__(self, text):\n        self.text = text\n"
        f"    def {method}(self): ...\n"
    )
    assert count(source, "default") == found


@pytest.mark.parametrize(
    ("check", "found"),
    [
        ("hmac.compare_digest(hmac.new(base, value, 'sha256').digest(), request.args['sig'])", 0),
        ("hmac.digest(base, value, 'sha256') == request.args['sig']", 0),
        ("hashlib.sha256(value).digest() == request.args['sig']", 1),
        ("hmac.digest(base, request.args['other'], 'sha256') == request.args['sig']", 1),
    ],
)
def test_what_a_key_has_signed_may_be_unpickled(check, found):
    source = "import hashlib, hmac\n" + VIEW.format(f"if {check}:\n        pickle.loads(value)")
    assert count(source, "default") == found


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("open(base + urlparse(value).hostname)", 0),
        ("open(base + urlparse(value).path)", 1),
        ("safe_join(base, value); open(os.path.join(base, value))", 0),
        ("if '..' not in Path(value).parts: open(base + '/' + value)", 0),
        ("if '..' not in Path(value).parts: open(os.path.join(base, value))", 1),
        ("store.cursor().execute(SQL('select * from t where a = {}').format(value))", 0),
        ("store.cursor().execute(SQL('select * from t where a = ' + value).format())", 1),
    ],
)
def test_what_a_library_makes_harmless(body, found):
    imports = (
        "from pathlib import Path\nfrom urllib.parse import urlparse\n"
        "from django.utils._os import safe_join\nfrom psycopg.sql import SQL\n"
    )
    holes = analyse(imports + VIEW.format(body), select=["path-traversal", "sql-injection"])[1].reported()
    assert len(holes) == found


@pytest.mark.parametrize(("helpers", "found"), [(1, 1), (8, 0)])
def test_a_path_that_many_helpers_reshape_is_a_guess(helpers, found):
    chain = "".join(f"\ndef f{n}(name):\n    return f{n + 1}(name) + '/{n}'\n" for n in range(helpers))
    source = VIEW.format("open(f0(value))") + chain + f"\ndef f{helpers}(name):\n    return name\n"
    assert (count(source, "default"), count(source, "strict")) == (found, 1)


@pytest.mark.parametrize(("default", "found"), [(False, 0), (True, 1)])
def test_a_shell_on_request_is_its_callers_choice(default, found):
    source = (
        f"import subprocess\n\ndef run(a, shell={default}):\n    subprocess.run('ls ' + a, shell=shell)\n"
    )
    assert count(source, "default") == found


def test_a_name_that_is_used_as_a_path_twice_is_one_fault():
    source = VIEW.format("open(value)\n    os.remove(value)\n    os.remove(request.args['other'])")
    assert (count(source, "default"), count(source, "strict")) == (2, 3)


def test_the_caller_that_builds_a_path_has_the_hole(tmp_path):
    view = "import files\n" + VIEW.format("files.read('/srv/' + value)")
    write(tmp_path, {"view.py": view, "files.py": "def read(path):\n    return open(path)\n"})
    assert [hole["path"] for hole in ask(tmp_path, "check", "--select", "security")["holes"]] == ["view.py"]


@pytest.mark.parametrize(
    ("body", "name", "found"),
    [
        ('db.execute(f"delete from {a.name}")', "a.py", 1),
        ('db.execute(f"delete from {a.name}")', "migrations.py", 0),
        ('db.execute(f"delete from {a._meta.db_table}")', "a.py", 0),
        ('os.system(" ".join(a))', "a.py", 0),
        ('os.system("ls " + " ".join(a))', "a.py", 1),
    ],
)
def test_a_parameter_that_is_meant_for_the_text(body, name, found):
    assert count(f"import os\n\ndef run(db, a):\n    {body}\n", "default", name) == found


@pytest.mark.parametrize(("command", "found"), [("'ls ' + value", 1), ("['./tools/' + value, '-l']", 0)])
def test_a_shell_that_reads_only_strings(command, found):
    helper = "\ndef run(command):\n    subprocess.run(command, shell=isinstance(command, str))\n"
    source = "import subprocess\n" + VIEW.format(f"run({command})") + helper
    holes = analyse(source, select="command-injection")[1].reported()
    assert any("shell command" in hole.message for hole in holes) == found
