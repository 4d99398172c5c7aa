"""A write that cannot be made says why and loses nothing. The permissions and the full disk are real."""

import os
import resource
import shutil
import subprocess

import pytest

from liftls.errors import LiftlsError
from liftls.source import writing
from liftls.source.boundary import Boundary
from support import LIFTLS, write

SOURCE = "def f():\n    print()\n"
WRITERS = {
    "fix": ["fix"],
    "baseline": ["check", "--write-baseline", "--no-cache"],
    "session": ["session", "open", "a.py::f"],
}


def refusal(root, command, stdout=subprocess.DEVNULL, **options):
    done = subprocess.run(command, cwd=root, stdout=stdout, stderr=subprocess.PIPE, text=True, **options)
    assert done.returncode == 2
    assert (root / "a.py").read_text() == SOURCE
    assert {*os.listdir(root)} - {".liftls"} == {"a.py", "pyproject.toml"}
    (message,) = done.stderr.splitlines()
    return message


@pytest.mark.parametrize("arguments", WRITERS.values(), ids=WRITERS)
def test_a_read_only_project(tmp_path, arguments):
    # Root may write anywhere, until it gives up its capabilities.
    humble = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
    if humble and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv for this")
    write(tmp_path, {"a.py": SOURCE}).chmod(0o555)
    assert "cannot be written: Permission denied" in refusal(tmp_path, [*humble, *LIFTLS, *arguments])


@pytest.mark.parametrize("arguments", WRITERS.values(), ids=WRITERS)
def test_a_disk_that_fills_during_the_write(tmp_path, arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))

    write(tmp_path, {"a.py": SOURCE})
    # Python would leave the start of its bytecode behind.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    message = refusal(tmp_path, [*LIFTLS, *arguments], preexec_fn=cap, env=environment)
    assert "cannot be written: File too large" in message


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_to_a_full_disk(tmp_path):
    with open("/dev/full", "w") as full:
        message = refusal(write(tmp_path, {"a.py": SOURCE}), [*LIFTLS, "check", "--no-cache"], full)
    assert message == "liftls: the output cannot be written: No space left on device"


@pytest.mark.parametrize("new", [b"a much longer text", b"a"])
def test_hard_links_and_the_mode_stay(tmp_path, new):
    file = write(tmp_path, {"a.py": "old text"}) / "a.py"
    file.chmod(0o751)
    os.link(file, tmp_path / "b.py")
    writing.replace_file(file, new, Boundary(tmp_path), b"old text")
    assert ((tmp_path / "b.py").read_bytes(), file.stat().st_mode & 0o777) == (new, 0o751)
    assert file.samefile(tmp_path / "b.py")
    assert sorted(os.listdir(tmp_path)) == ["a.py", "b.py", "pyproject.toml"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_stays_and_the_time_moves_on(tmp_path):
    file = write(tmp_path, {"a.py": "old"}) / "a.py"
    os.chown(file, 1234, 4321)
    os.utime(file, (1, 1))
    writing.replace_file(file, b"new", Boundary(tmp_path), b"old")
    assert (file.stat().st_uid, file.stat().st_gid, file.stat().st_mtime > 1) == (1234, 4321, True)


def test_a_file_that_is_read_only_or_gone_is_left_so(tmp_path):
    file = write(tmp_path, {"a.py": "old"}) / "a.py"
    file.chmod(0o444)
    with pytest.raises(LiftlsError, match="read-only"):
        writing.replace_file(file, b"new", Boundary(tmp_path), b"old")
    with pytest.raises(LiftlsError, match="No such file"):
        writing.replace_file(tmp_path / "gone.py", b"new", Boundary(tmp_path), b"old")
    assert (file.read_text(), sorted(os.listdir(tmp_path))) == ("old", ["a.py", "pyproject.toml"])
