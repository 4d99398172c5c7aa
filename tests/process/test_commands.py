import os
import signal
import sys
import time
from pathlib import Path

import pytest

from liftls.process.commands import TAIL_BYTES, run_command


def python(code):
    return [sys.executable, "-c", code]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_command_gets_its_input_and_only_the_end_of_its_output_is_kept(tmp_path):
    code = "import sys; print('x' * 9999 + input(), end=''); sys.exit('bad')"
    done = run_command(python(code), tmp_path, None, stdin=b"end\n")
    assert done == (1, None, "x" * (TAIL_BYTES - 3) + "end", "bad\n")


def test_output_over_the_limit_stops_the_command(tmp_path):
    assert run_command(["yes"], tmp_path, None, max_output=4)[:3] == (None, "flood", "y\ny\n")


def test_output_to_a_file_is_whole_and_unchanged(tmp_path):
    data = bytes(range(256)) * 1000
    with open(tmp_path / "out", "wb") as file:
        assert run_command(["cat"], tmp_path, None, stdin=data, stdout=file) == (0, None, "", "")
    assert (tmp_path / "out").read_bytes() == data


def test_a_command_that_ignores_the_first_signal_is_killed(tmp_path):
    assert run_command("trap '' TERM; sleep 170", tmp_path, 0.1).stopped == "timeout"


def test_cancelling_a_gentle_run_lets_its_children_clean_up(tmp_path):
    child = "import time\ntry:\n open('ready', 'w'); time.sleep(170)\nfinally:\n time.sleep(.1); print('ok')"
    parent = f"import subprocess\np = subprocess.Popen({python(child)})\ntry: p.wait()\nfinally: p.wait()"
    is_ready = (tmp_path / "ready").exists
    done = run_command(python(parent), tmp_path, None, is_cancelled=is_ready, gentle=True)
    assert done[:3] == (None, "cancelled", "ok\n")


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_what_a_command_leaves_running_is_killed_unless_the_run_is_gentle(tmp_path):
    command = "sleep 170 >/dev/null 2>&1 & echo $!"
    kept = int(run_command(command, tmp_path, None, gentle=True).output)
    killed = int(run_command(command, tmp_path, None).output)
    while is_alive(killed):
        time.sleep(0.01)
    assert is_alive(kept)
    os.kill(kept, signal.SIGKILL)


def test_a_missing_program_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        run_command(["./missing"], tmp_path, None)
