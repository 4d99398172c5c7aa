import os
import re
import shutil
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def program():
    """Finds an editor where `make tools` puts it, or else on the PATH."""

    def find(folder, name):
        found = shutil.which(name, path=ROOT / ".tools" / folder / "bin")
        found = found or (folder in ("nvim", "helix") and shutil.which(name))
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is missing; run `make tools`")
        return found

    return find


@pytest.fixture
def snippet():
    """The set-up that a page of the manual gives, for this clone."""

    def read(page, language):
        found = re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
        return found.replace("~/liftls", str(ROOT))

    return read


@pytest.fixture
def environment(tmp_path):
    homes = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    return {**os.environ, **homes, "PATH": path, "VIRTUAL_ENV": "", "LANG": "C.UTF-8"}


@pytest.fixture
def shop(tmp_path):
    return shutil.copytree(ROOT / "tests/example", tmp_path / "my shöp")
