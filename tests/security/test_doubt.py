"""A flow that rests on a guess is reported only in the strict profile."""

import pytest

from support import analyse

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
