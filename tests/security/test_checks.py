"""What a check is said to let through is tried on the real libraries."""

import ast
import os
import re
import sqlite3

import pytest
from django.db.backends.sqlite3.base import DatabaseOperations
from flask import Flask, redirect
from flask import request as flask_request

from liftls.analyses.taint.domain.backtracking import slow_text
from support import analyse, take_fills

VIEW = """\
import ipaddress, os, re, socket
from urllib.parse import urljoin, urlparse
from flask import redirect, request
BASE = "/srv/pub"

def passes(value):
    path = os.path.realpath(os.path.join(BASE, value))
    return {check}

def view():
    value = request.args["value"]
    if passes(value):
        {sink}
"""
OPEN, SHELL, REDIRECT = "open(os.path.join(BASE, value))", "os.system('ping ' + value)", "redirect(value)"
SITE = "http://localhost/"


def accepts(source, value):
    names = {}
    exec(source, names)
    try:
        return bool(names["passes"](value))
    except (ValueError, OSError):
        return False


def reported(source):
    (hole,) = analyse(source, select="incomplete-check")[1].reported()
    return hole, ast.literal_eval(re.search(r"lets `(.*)` through", hole.message)[1])


@pytest.mark.parametrize(
    ("check", "sink", "ordinary"),
    [
        ("path.startswith(BASE)", OPEN, "a.txt"),
        ("os.path.commonprefix([path, BASE]) == BASE", OPEN, "a.txt"),
        ("'..' not in value", OPEN, "a.txt"),
        ("re.match(r'^asc|desc$', value)", SHELL, "desc"),
        ("re.search(r'[0-9]{3}$', value)", SHELL, "123"),
        ("re.match(r'^\\w+$', value, re.MULTILINE)", SHELL, "word"),
        ("ipaddress.ip_address(value)", SHELL, "10.0.0.1"),
        ("value.startswith('/')", REDIRECT, "/home"),
        ("value.startswith('https://example.com')", REDIRECT, "https://example.com/a"),
        ("urlparse(value).hostname.endswith('example.com')", REDIRECT, "https://www.example.com"),
    ],
)
def test_the_named_input_passes_until_the_check_is_mended(check, sink, ordinary):
    source = VIEW.format(check=check, sink=sink)
    _, hostile = reported(source)
    mended = take_fills(source, select="incomplete-check")
    assert accepts(source, hostile) and not accepts(mended, hostile)
    assert accepts(source, ordinary) and accepts(mended, ordinary)
    assert analyse(mended, select="security")[1].reported() == []


def test_an_address_may_have_a_command_after_it():
    source = VIEW.format(check="socket.inet_aton(value)", sink=SHELL)
    _, hostile = reported(source)
    assert ";" in hostile and accepts(source, hostile)


@pytest.mark.parametrize(
    "check",
    ["not urlparse(value).netloc", f"urlparse(urljoin('{SITE}', value)).netloc == 'localhost'"],
)
def test_flask_sends_the_named_input_to_another_host(check):
    source = VIEW.format(check=check, sink=REDIRECT)
    _, hostile = reported(source)
    app = Flask(__name__)
    app.get("/")(lambda: redirect(flask_request.args["to"]))
    location = app.test_client().get("/", query_string={"to": hostile}).headers["Location"]
    # A browser takes any number of slashes above one for the start of a host.
    assert accepts(source, hostile) and re.fullmatch(r"//+evil\.example", location)


def test_the_path_of_a_flask_request_starts_with_one_slash():
    with Flask(__name__).test_request_context(environ_overrides={"PATH_INFO": "//evil.example"}):
        assert flask_request.path == "/evil.example"


def test_a_name_that_django_has_quoted_can_end_its_quotes():
    name = DatabaseOperations(None).quote_name('t" UNION SELECT 42 --')
    with sqlite3.connect(":memory:") as db:
        db.execute("CREATE TABLE t (a)")
        assert db.execute(f"SELECT * FROM {name}").fetchall() == [(42,)]
    db.close()


def test_a_folder_beside_the_base_shares_its_prefix():
    _, hostile = reported(VIEW.format(check="path.startswith(BASE)", sink=OPEN))
    assert os.path.dirname(os.path.normpath(f"/srv/pub/{hostile}")) == "/srv/pub-private"


def tries(pattern, text):
    """In how many ways a text splits into matches of a pattern, each of which a failing match tries."""
    loop = re.compile(pattern)
    ways = [1] + [0] * len(text)
    for end in range(1, len(text) + 1):
        ways[end] = sum(ways[start] for start in range(end) if loop.fullmatch(text, start, end))
    return ways[-1]


@pytest.mark.parametrize("loop", [r"a+", r"\w+\s?", r"a|aa", r"\d{1,3}", r"[a-z]+\.?", r".*,"])
def test_each_copy_of_a_slow_text_at_least_doubles_the_ways_to_match(loop):
    text = slow_text(f"^(?:{loop})+$", "match")
    last = loop[-1].strip("a+?}")
    assert tries(loop, text * 10 + last) >= 2**8


@pytest.mark.parametrize(
    "pattern",
    [
        r"^\w+(\s\w+)*$",
        r"^(\d{4})+$",
        r"^([a-z]+\.)+[a-z]+$",
        r"(\w+\s?)+",
        r"^(\w++\s?)+$",
        r"^(?:[^\"\\]|\\.)*$",
        r"^(\b\w+\s*)+$",
        r"(",
    ],
)
def test_a_pattern_with_one_way_to_match_or_none_to_fail_is_not_slow(pattern):
    assert slow_text(pattern, "match") is None
