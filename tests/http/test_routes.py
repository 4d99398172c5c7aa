import subprocess

import httpx
import pytest

from liftls import Sessions
from support import DISCOUNT, FOREIGN_IR, LIFTLS, write

IMPORT = "/api/sessions/import-from-reverse"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    source = "def load(name):\n    '''A private summary.'''\n"
    files = {"users.py": source, "a.py": DISCOUNT, "b.py": "def double(n: int) -> int:\n    return 2 * n\n"}
    return write(tmp_path_factory.mktemp("served"), files)


@pytest.fixture(scope="module")
def api(root):
    command = [*LIFTLS, "http", "--port", "0"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, token = (server.stdout.readline().split()[-1] for _ in range(2))
            assert address.startswith("http://127.0.0.1:")
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=address, headers=headers, trust_env=False, timeout=60) as client:
                yield client
        finally:
            server.terminate()


def test_an_ir_is_imported_read_and_filled(api):
    session = api.post(IMPORT, json={"ir": FOREIGN_IR, "detect_improvements": True}).json()
    assert session["metadata"]["user"] and session["metadata"]["imported_at"].endswith("Z")
    assert session["ambiguities"][0] == "security_critical_s1"
    route = f"/api/sessions/{session['session_id']}"
    refused = api.post(f"{route}/holes/type_name/fill", json={"value": "strr"})
    assert (refused.status_code, api.get(route).json()) == (422, session)
    assert (
        "type_name"
        not in api.post(f"{route}/holes/type_name/fill", json={"value": "str"}).json()["ambiguities"]
    )
    assert api.post(IMPORT, json={"ir": FOREIGN_IR, "detect_improvements": False}).json()["ambiguities"] == []


def test_a_draft_is_verified_and_its_tests_are_given_but_not_written(api, root):
    route = f"/api/sessions/{Sessions(root).open('b.py::double').session_id}"
    api.post(f"{route}/holes/add_postconditions/fill", json={"value": "result % 2 == 0"})
    assert api.post(f"{route}/verify").json()["current_draft"]["smt_results"][-1]["verdict"] == "proved"
    tests = api.post(f"{route}/generate", json={"tests": True}).json()["tests"]
    assert ("assert result % 2 == 0" in tests["code"], (root / tests["path"]).exists()) == (True, False)


@pytest.mark.parametrize("header", ["", "Bearer wrong", "Basic x"])
def test_a_request_without_the_token_is_refused(api, header):
    assert api.post(IMPORT, json={"ir": FOREIGN_IR}, headers={"Authorization": header}).status_code == 401


def test_a_path_in_a_request_is_never_read(api, root):
    name = api.post(IMPORT, json={"ir": FOREIGN_IR}).json()["session_id"]
    answer = api.post(f"/api/sessions/{name}/holes/type_name/fill", json={"value": "str"})
    assert answer.status_code == 200 and "private summary" not in answer.text
    for verb in ("verify", "generate"):
        answer = api.post(f"/api/sessions/{name}/{verb}")
        assert answer.status_code == 200 and "private summary" not in answer.text
    opened = Sessions(root).open("a.py::calculate_discount")
    assert api.get("/api/sessions/a.py::calculate_discount").status_code == 404
    assert api.post(IMPORT, json={"ir": Sessions(root).export(opened.session_id)}).status_code == 422


@pytest.mark.parametrize(
    ("body", "cause"), [(b"{", "not valid JSON"), (b"{}", "`ir`"), (b'{"ir": {}}', "`signature`")]
)
def test_a_bad_body_is_refused_with_its_cause(api, body, cause):
    answer = api.post(IMPORT, content=body)
    assert (answer.status_code, cause in answer.json()["detail"]) == (422, True)
