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
