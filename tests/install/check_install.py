"""Install liftls from a wheel and from a git URL, outside the checkout, and use each installation.

The git URL gives the last commit, and the wheel the working tree. With no interpreter named, it takes
Python 3.11 and 3.13 from PATH or pyenv, and says so if one of them is not there.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(CHECKOUT / "tests"))

from wire import Wire  # noqa: E402

VERSIONS = ("3.11", "3.13")
APP = '''\
def get_user(db, name):
    return db.execute("SELECT * FROM users WHERE name = '" + name.strip() + "'")


def double(x: int) -> int:
    """post: __return__ % 2 == 0"""
    return x * 2
'''


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def interpreters():
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    for version in VERSIONS:
        named = filter(None, [shutil.which(f"python{version}"), *pyenv.glob(f"{version}.*/bin/python")])
        # A pyenv shim is on PATH even where it cannot run.
        working = (
            python for python in named if not subprocess.run([python, "-V"], capture_output=True).returncode
        )
        if found := next(working, None):
            yield found
        else:
            print(f"Python {version} was not found, so it is not checked.")


def check_files(environment):
    (package,) = environment.glob("lib/*/site-packages/liftls")
    tracked = output("git", "ls-files", cwd=CHECKOUT / "server" / "liftls").splitlines()
    assert tracked
    missing = [name for name in tracked if not (package / name).is_file()]
    assert not missing, f"not installed: {missing}"


def check_server(liftls, project):
    """The injection needs the security models, and the suggested type the fitted weights and the stubs."""
    document = {"uri": (project / "app.py").as_uri()}
    capabilities = {"workspace": {"applyEdit": True}}
    with Wire([liftls, "server", "--stdio"], project) as wire:
        wire.request("initialize", params={"capabilities": capabilities, "rootUri": project.as_uri()})
        wire.send(method="initialized", params={})
        opened = document | {"text": APP, "version": 1, "languageId": "python"}
        wire.send(method="textDocument/didOpen", params={"textDocument": opened})
        published = wire.wait(lambda message: message.get("method") == "textDocument/publishDiagnostics")
        found = {diagnostic["code"]: diagnostic for diagnostic in published["params"]["diagnostics"]}
        assert set(found) == {"sql-injection", "missing-parameter-type"}, found
        asked = {"range": found["missing-parameter-type"]["range"], "context": {"diagnostics": []}}
        actions = wire.request("textDocument/codeAction", params={"textDocument": document, **asked})
        assert any("`name: str`" in action["title"] for action in actions["result"]), actions
        wire.request("shutdown")
        wire.send(method="exit")
        assert wire.process.wait(30) == 0


def check_commands(liftls, project):
    verified = json.loads(output(liftls, "verify", "--format", "json", cwd=project))
    assert [result["verdict"] for result in verified["results"]] == ["proved"], verified
    assert "type_name" in output(liftls, "session", "open", "app.py::get_user", cwd=project)


def check(python, sources, folder):
    environment = folder / "environment"
    output(python, "-m", "venv", environment)
    pip, liftls = [environment / "bin" / "python", "-m", "pip", "--quiet"], environment / "bin" / "liftls"
    for name, source in sources.items():
        project = folder / name
        project.mkdir()
        (project / "app.py").write_text(APP)
        output(*pip, "install", source, cwd=folder)
        check_files(environment)
        check_server(liftls, project)
        check_commands(liftls, project)
        output(*pip, "uninstall", "--yes", "liftls")
        print(f"{output(python, '-V').strip()}, from {name}: passed", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", metavar="PYTHON")
    pythons = parser.parse_args().pythons or list(interpreters()) or [sys.executable]
    os.environ.pop("PYTHONPATH", None)
    os.environ["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LIFTLS_CACHE_DIR"] = f"{scratch}/cache"
        output(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", scratch, CHECKOUT)
        (wheel,) = Path(scratch).glob("*.whl")
        commit = output("git", "rev-parse", "HEAD", cwd=CHECKOUT).strip()
        sources = {"a wheel": wheel, "a git URL": f"git+{CHECKOUT.as_uri()}@{commit}"}
        for python in pythons:
            check(python, sources, Path(tempfile.mkdtemp(dir=scratch)))


if __name__ == "__main__":
    main()
