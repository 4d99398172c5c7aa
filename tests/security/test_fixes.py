"""Each fix is run before and after: ordinary input gives the same, and hostile input stops working."""

import http.server
import random
import sqlite3
import ssl
import threading

import pytest
import requests
import trustme
import yaml

from support import analyse, take_fills

PICKLING = "django.contrib.sessions.serializers.PickleSerializer"
APP = """\
from flask import Flask, make_response, request
app = Flask(__name__)

@app.get("/")
def view():
    value = request.args["value"]
"""


def both(source, code):
    fixed = take_fills(source, select=code)
    assert fixed != source
    names = [{"__name__": "sample"}, {"__name__": "sample"}]
    for text, own in zip((source, fixed), names, strict=True):
        exec(text, own)
    return names


def views(imports, body, code):
    """For a Flask view before and after its fix, a function that requests it."""

    def asking(app):
        app.testing = True
        return lambda value: app.test_client().get("/", query_string={"value": value})

    source = imports + "\n" + APP + "".join(f"    {line}\n" for line in body.split("\n"))
    return [asking(module["app"]) for module in both(source, code)]


@pytest.mark.parametrize(
    "body",
    [
        "return subprocess.check_output(f\"echo a={value} 'b c'\", shell=True)",
        'command = "echo " + value\nreturn subprocess.run(command, shell=True, capture_output=True).stdout',
        'return subprocess.getoutput("echo %s | cat" % value)',
        "return os.popen(f\"echo '{value}' | cat\").read()",
    ],
)
def test_a_shell_no_longer_interprets_the_value(body):
    before, after = views("import os, subprocess", body, "command-injection")
    hostile = "'$((6*7))'" if "popen" in body else "$((6*7))"
    assert before("plain").text == after("plain").text
    assert "42" in before(hostile).text and hostile in after(hostile).text


def test_eval_reads_only_literals():
    before, after = views("", "return repr(eval(value))", "code-injection")
    assert before("[1, 'a']").text == after("[1, 'a']").text
    assert before("len('abc')").text == "3"
    with pytest.raises(ValueError, match="malformed"):
        after("len('abc')")


def test_yaml_builds_no_objects():
    before, after = views(
        "import yaml", "return repr(yaml.load(value, Loader=yaml.Loader))", "unsafe-deserialization"
    )
    hostile = "!!python/object/apply:len [abc]"
    assert before("a: 1").text == after("a: 1").text
    assert before(hostile).text == "3"
    with pytest.raises(yaml.YAMLError):
        after(hostile)


@pytest.mark.parametrize(
    "body", ['return f"<p>{value}</p>"', 'return make_response("<p>" + value)', "return value"]
)
def test_markup_is_shown_as_text(body):
    before, after = views("", body, "xss")
    assert before("plain").text == after("plain").text
    assert "<b>" in before("<b>").text and "&lt;b&gt;" in after("<b>").text


def test_a_value_in_an_attribute_cannot_close_its_quotes():
    before, after = views("", "return f\"<a href='/users/{value}'>\"", "xss")
    assert before("plain").text == after("plain").text
    assert (before("'").text.count("'"), after("'").text.count("'")) == (3, 2)


def test_an_environment_escapes_what_is_not_marked_as_safe():
    source = "import flask, jinja2\nenvironment = jinja2.Environment(autoescape=False)\n"
    pages = (names["environment"].from_string("{{ a }}{{ a|safe }}") for names in both(source, "xss"))
    assert [page.render(a="<") for page in pages] == ["<<", "&lt;<"]


@pytest.mark.parametrize(
    "path",
    [
        "os.path.join(BASE, value)",
        'f"{BASE}/{value}"',
        "Path(BASE) / value",
        'os.path.join(ROOT, "public", value)',
        'Path(ROOT).joinpath("public", value)',
        'f"{ROOT}/public/{value}"',
        'ROOT + "/public/" + value',
        '"%s/public/%s" % (ROOT, value)',
        'os.environ.get("LIFTLS_TEST_FOLDER", "/unused/") + value',
    ],
)
def test_a_path_stays_in_its_folder(tmp_path, monkeypatch, path):
    monkeypatch.setenv("LIFTLS_TEST_FOLDER", f"{tmp_path}/public/")
    (tmp_path / "public").mkdir()
    (tmp_path / "public/a").write_text("public")
    (tmp_path / "public-not").write_text("private")
    imports = f"import os\nfrom pathlib import Path\nROOT = {str(tmp_path)!r}\nBASE = ROOT + '/public'"
    before, after = views(imports, f"with open({path}) as file:\n    return file.read()", "path-traversal")
    assert before("a").text == after("a").text == "public"
    assert before("../public-not").text == "private"
    with pytest.raises(ValueError, match="leaves its folder"):
        after("../public-not")


def test_a_query_that_grows_binds_what_it_was_given():
    source = """\
import sqlite3
def find(db, name, age):
    sql = "SELECT name FROM people WHERE 1 = 1"
    if name:
        sql += f" AND name LIKE '{name}%'"
    if age:
        sql += f" AND age > {age}"
    return db.execute(sql).fetchall()
"""
    db = sqlite3.connect(":memory:")
    db.executescript("CREATE TABLE people(name, age); INSERT INTO people VALUES ('ann', 30), ('bob', 40)")
    before, after = (module["find"] for module in both(source, "sql-injection"))
    for given in [("", 0), ("a", 0), ("", 35), ("b", 35)]:
        assert before(db, *given) == after(db, *given)
    assert (len(before(db, "x' OR 1 --", 0)), after(db, "x' OR 1 --", 0)) == (2, [])


def test_a_secret_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "rotated")
    before, after = both('DB_PASSWORD = b"vK3!x9-plum"\n', "hardcoded-secret")
    assert (before["DB_PASSWORD"], after["DB_PASSWORD"]) == (b"vK3!x9-plum", b"rotated")


def test_a_secret_that_is_not_set_fails_the_import_as_its_caveat_says(monkeypatch):
    monkeypatch.delenv("DB_PASSWORD", raising=False)
    source = 'DB_PASSWORD = "vK3!x9-plum"\n'
    (hole,) = analyse(source, select="hardcoded-secret")[1].reported()
    assert "importing the module raises `KeyError`" in hole.fills[0].caveat
    with pytest.raises(KeyError, match="DB_PASSWORD"):
        both(source, "hardcoded-secret")


@pytest.mark.parametrize(
    "call",
    [
        "random()",
        "randrange(2, 9, 3)",
        "choice(seq='ab')",
        "choices('ab', k=2)",
        "sample('ab', 2)",
        "randbytes(2)",
    ],
)
def test_a_secure_generator_takes_the_same_arguments(call):
    before, after = both(f"import random\ntoken = random.{call}\n", "insecure-random")
    assert type(before["token"]) is type(after["token"])


def test_a_generator_that_the_file_seeds_is_left_out_of_bulk_fixes():
    source = "import random\nrandom.seed(1)\ndef make_token():\n    return random.random()\n"
    (hole,) = analyse(source, select="insecure-random")[1].reported()
    assert hole.fills and hole.bulk_fill(["insecure-random"]) is None


def test_a_token_no_longer_follows_the_seed():
    def twice(make):
        return [(random.seed(1), make())[1] for _ in range(2)]

    source = 'import random\ndef token():\n    return random.choice("ab") + str(random.getrandbits(128))\n'
    before, after = (twice(module["token"]) for module in both(source, "insecure-random"))
    assert before[0] == before[1] and after[0] != after[1]
    assert after[0][0] in "ab" and after[0][1:].isdigit()


def test_a_cookie_is_marked_secure():
    body = 'response = make_response("")\nresponse.set_cookie("name", value)\nreturn response'
    before, after = (view("a").headers["Set-Cookie"] for view in views("", body, "insecure-cookie"))
    assert "Secure" not in before and after.replace(" Secure;", "") == before != after


def test_a_query_that_sqlalchemy_wraps_at_the_call_gets_named_parameters():
    source = """import sqlite3
from sqlalchemy import text
def find(db, name):
    query = f"SELECT id FROM users WHERE name = '{name}'"
    return db.execute(text(query))
"""
    fixed = take_fills(source, select="sql-injection")
    assert "name = :name" in fixed and 'db.execute(text(query), {"name": f"{name}"})' in fixed


def test_an_archive_is_not_checked_as_if_it_were_a_path():
    body = '    archive = tarfile.open("/in/" + value)\n    archive.extractall()\n'
    assert "Path(archive)" not in take_fills(f"import tarfile\n{APP}{body}", select="path-traversal")


@pytest.mark.parametrize("rest", ["", ', 10, None, "/", None', ', 10, None, "/", None, False, True'])
@pytest.mark.parametrize("module", ["flask", "starlette.responses"])
def test_a_cookie_changes_only_its_flag_however_the_options_are_passed(module, rest):
    source = f'from {module} import Response\nresponse = Response()\nresponse.set_cookie("a", "b"{rest})\n'
    before, after = (
        {part for part in names["response"].headers["Set-Cookie"].split("; ") if "Expires" not in part}
        for names in both(source, "insecure-cookie")
    )
    assert before ^ after == after - before == {"Secure"}


@pytest.mark.parametrize(
    ("code", "source", "raises"),
    [
        ("code-injection", APP + "    eval(value)", True),
        ("path-traversal", APP + "    open('/srv/' + value)", True),
        ("unsafe-deserialization", "import yaml\n" + APP + "    yaml.unsafe_load(value)", True),
        ("unsafe-deserialization", f"SESSION_SERIALIZER = {PICKLING!r}", True),
        ("hardcoded-secret", "DB_PASSWORD = 'vK3!x9-plum'", True),
        ("unverified-tls", "import httpx\nhttpx.Client(verify=False)", True),
        ("unverified-tls", "import requests\nsession = requests.Session()\nsession.verify = False", True),
        ("debug-enabled", "ALLOWED_HOSTS = []\nDEBUG = True", True),
        ("debug-enabled", APP + "app.run(debug=True)", False),
        ("command-injection", "import os\n" + APP + "    os.system('ls ' + value)", False),
        ("xss", APP + "    return value", False),
    ],
)  # fmt: skip
def test_a_fill_that_makes_working_calls_raise_is_taken_in_bulk_only_by_name(code, source, raises):
    (hole,) = analyse(source + "\n", select=code)[1].reported()
    assert (hole.bulk_fill(["security"]) is None) == raises
    assert hole.bulk_fill([code]) is hole.fills[0]


def test_debug_mode_is_off():
    before, after = both(
        "from flask import Flask\napp = Flask(__name__)\napp.debug = True\n", "debug-enabled"
    )
    assert (before["app"].debug, after["app"].debug) == (True, False)


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_an_untrusted_certificate_is_refused(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    source = "import requests\ndef status(url):\n    return requests.get(url, verify=False).status_code\n"
    before, after = (module["status"] for module in both(source, "unverified-tls"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            url = f"https://127.0.0.1:{server.server_port}"
            assert before(url) == 501
            with pytest.raises(requests.exceptions.SSLError):
                after(url)
        finally:
            server.shutdown()
