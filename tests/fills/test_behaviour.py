"""Programs print the same after `fix --unsafe`, and still get the fills that are harmless."""

import subprocess
import sys

import pytest

from support import run, take_fills, write

TOKEN = 'import random\ndef make_token():\n    return "".join(random.choice("abcdef") for _ in range(32))\n'
ECHO = """\
import json, shlex, subprocess
def echo({}):
    print(subprocess.getoutput(f'printf [%s] a {{{}}}'))
"""
CLIENT = """\
import asyncio, httpx, unittest.mock
async def handle(self, request):
    return httpx.Response(200)
async def statuses(url):
    client = httpx.AsyncClient(trust_env=False)
    {}
    return [response.status_code for response in {}]
with unittest.mock.patch("httpx.AsyncHTTPTransport.handle_async_request", handle):
    print(asyncio.run(statuses("http://127.0.0.1/")))
"""
PROGRAMS = {
    "requests that are awaited later": {
        "main.py": CLIENT.format("jobs = [client.get(url) for _ in range(2)]", "await asyncio.gather(*jobs)")
    },
    "a shelf that writes back": {
        "main.py": "import shelve\ndef add():\n    shelf = shelve.open('shelf', 'n', writeback=True)\n"
        "    shelf['a'] = []\n    items = shelf.get('a')\n    items.append(1)\n"
        "add()\nwith shelve.open('shelf') as shelf:\n    print(shelf['a'])\n"
    },
    "a word that is empty by default": {"main.py": ECHO.format("word=''", "word") + "echo()\n"},
    "a word that falls back on nothing": {"main.py": ECHO.format("word", 'word or ""') + "echo(None)\n"},
    "a word that the caller quotes": {"main.py": ECHO.format("word", "word") + "echo(shlex.quote('b c'))\n"},
    "a caller's pattern": {"main.py": ECHO.format("word", "word") + "echo('*.py')\n"},
    "a word in JSON's quotes": {"main.py": ECHO.format("word", "json.dumps(word)") + "echo('b')\n"},
    "the project's own set_cookie": {
        "web.py": "class Reply:\n    def set_cookie(self, key, value):\n        print(key)\n",
        "main.py": "import flask, web\ndef log_in(reply):\n    reply.set_cookie('session', '1')\n"
        "log_in(web.Reply())\n",
    },
    "a seed in another file": {
        "tokens.py": TOKEN,
        "main.py": "import random, tokens\nrandom.seed(1)\nprint(tokens.make_token())\n",
    },
}


def output(root):
    return subprocess.run([sys.executable, "-B", "main.py"], cwd=root, capture_output=True, check=True).stdout


@pytest.mark.parametrize("files", PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_prints_the_same(tmp_path, files):
    before = output(write(tmp_path, files))
    assert run(tmp_path, "fix", "--unsafe").returncode == 0
    assert before.strip() and output(tmp_path) == before


def test_a_client_whose_request_is_awaited_at_once_is_closed():
    source = CLIENT.format("first = await client.get(url)", "[first]")
    assert "async with httpx.AsyncClient" in take_fills(source, select=["unclosed-resource"])


def test_a_word_that_callers_pass_as_it_is_gets_quoted():
    source = ECHO.format("word", "word") + "echo('b')\necho(input())\n"
    assert "shlex.quote(str(word))" in take_fills(source, select=["command-injection"])
