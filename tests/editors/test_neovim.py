"""The main job in real Neovim, set up with the README's own snippet."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from support import DISCOUNT, GET_USER, ask, write

HERE = Path(__file__).parent


@pytest.fixture
def neovim(tmp_path):
    program = os.environ.get("LIFTLS_TEST_NVIM") or shutil.which("nvim")
    if not program:
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("Neovim 0.11 or later is not installed; put it on PATH or in LIFTLS_TEST_NVIM")
    (setup,) = re.findall(r"```lua\n(.*?)```", (HERE.parents[1] / "README.md").read_text(), re.DOTALL)
    (tmp_path / "init.lua").write_text(setup)
    homes = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}

    def drive(file, cursor, titles):
        plan = {"setup": str(tmp_path / "init.lua"), "file": str(file), "cursor": cursor, "titles": titles}
        path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
        done = subprocess.run(
            [program, "--clean", "--headless", "-n", "-l", HERE / "drive.lua", json.dumps(plan)],
            env={**os.environ, **homes, "PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return drive


def test_an_injection_is_shown_traced_and_filled(neovim, tmp_path):
    source = GET_USER.replace("return", "return 'é😀' and")
    root = write(tmp_path / "project", {"users.py": source})
    seen = neovim(root / "users.py", "db.execute", ["qmark"])

    assert {"code": "sql-injection", "severity": "ERROR", "text": "db.execute(query)"} in seen["before"]
    assert re.search(
        r"CWE-89.*`username` is a parameter.*splices it into text.*runs it as SQL", seen["hover"], re.S
    )
    assert sum("Parameterise" in title for title in seen["offered"][0]) == 5
    assert seen["buffer"] == [
        "def get_user(username):",
        '    query = "SELECT * FROM users WHERE name = ?"',
        "    return 'é😀' and db.execute(query, (username,))",
    ]
    assert "sql-injection" not in [one["code"] for one in seen["after"]]
    assert ask(root, "session", "list")[0]["current_draft"]["version"] == 2


def test_type_holes_are_filled_into_one_session_across_a_restart(neovim, tmp_path):
    root = write(tmp_path / "project", {"prices.py": DISCOUNT.replace("\n", "\r\n")})
    first = neovim(root / "prices.py", "calculate_discount", ["price: float"])
    second = neovim(root / "prices.py", "calculate_discount", ["discount_rate: float", "-> float"])

    assert first["before"] == [
        {"code": "missing-parameter-type", "severity": "HINT", "text": "calculate_discount"}
    ]
    assert all(name in first["hover"] for name in ("type_price", "type_discount_rate", "return_type"))
    assert "`price * (1 - discount_rate)` does arithmetic with it" in first["hover"]
    assert second["buffer"][0] == "def calculate_discount(price: float, discount_rate: float) -> float:"
    assert second["after"] == []
    assert (root / "prices.py").read_bytes().count(b"\r\n") == 2
    (session,) = ask(root, "session", "list")
    assert (session["revision_count"], session["ambiguities"][0]) == (3, "add_preconditions")
