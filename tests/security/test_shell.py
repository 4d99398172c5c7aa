"""Findings and fills of `command-injection`, against what a real shell does in a temporary folder."""

import shutil
import subprocess
import sys

import pytest

from liftls.fixes import apply_edits
from liftls.models.library import words
from liftls.workspace import fills
from support import analyse

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It runs the GNU tools")

# Each only creates an empty file, if some reader takes it for code.
PROBES = ["$(touch ran)", "';touch ran;'", "\ntouch ran\n", "open('ran', 'w')"]


def holes_in(source):
    workspace, analysis = analyse(source, select="command-injection")
    return workspace, analysis, list(analysis.reported())


def function(source):
    names = {}
    exec(source, names)
    return names["run"]


@pytest.mark.parametrize(
    ("command", "is_flawed"),
    [
        ('f"printf %s {quote(value)} | cat"', False),
        ('f"env A={quote(value)} timeout 5 printf %s {quote(value)}"', False),
        ("f'printf %s \"$(printf %s {quote(value)})\"'", False),
        ("f\"sh -c 'printf %s $1' sh {quote(value)}\"", False),
        ('f"printf a | xargs printf %s {quote(value)}"', False),
        ('f"eval printf %s {quote(quote(value))}"', False),
        ("f\"sh -c {quote('printf %s ' + quote(value))}\"", False),
        ('["sh", "-c", f"printf %s {quote(value)}"]', False),
        ('["timeout", "5", "printf", "%s", value]', False),
        ('f"eval printf %s {quote(value)}"', True),
        ('f"true && 2>&1 command eval printf %s {quote(value)}"', True),
        ('f"if true; then eval printf %s {quote(value)}; fi"', True),
        ('f"A={quote(value)}; eval printf %s $A"', True),
        ('f"trap {quote(value)} EXIT"', True),
        ('f"sh -c {quote(value)}"', True),
        ("f\"env A=1 nice -n 1 timeout 5 bash -ec {quote('printf %s ' + value)}\"", True),
        ("f\"eval sh -c {quote(quote('printf %s ' + value))}\"", True),
        ("f\"sh -c 'printf %s {quote(value)}'\"", True),
        ("f'printf %s \"{quote(value)}\"'", True),
        ('f"true # {quote(value)}"', True),
        ('f"cat <<END\\n{quote(value)}\\nEND"', True),
        ('"printf %s " + quote(value) + " | sh"', True),
        ("f\"printf %s {quote(value)} | xargs -I{{}} sh -c 'printf %s {{}}'\"", True),
        ('f"{sys.executable} -Sc {quote(value)}"', True),
        ('shlex.join(["sh", "-c", "printf %s " + value])', True),
        ('["env", "sh", "-c", f"eval printf %s {quote(value)}"]', True),
        ('["bash", "-o", "pipefail", "-c", "--", f"printf %s {value}"]', True),
        ('[sys.executable, "-S", "-c", value]', True),
    ],
)
def test_a_quoted_value_is_reported_if_a_shell_can_still_run_it(tmp_path, command, is_flawed):
    source = f"""\
import shlex, subprocess, sys
from shlex import quote
def run(request, folder):
    value = request.GET["value"]
    subprocess.run({command}, shell={not command.startswith("[")}, cwd=folder, capture_output=True, input=b"")
"""
    run = function(source)
    for probe in PROBES:
        run(type("Request", (), {"GET": {"value": probe}}), tmp_path)
    assert (tmp_path / "ran").exists() == is_flawed
    assert len(holes_in(source)[2]) == is_flawed


def variants(command, options=""):
    """A function that runs a command, and then the same after each fill, by the first word of its title."""
    source = f"""\
import subprocess
def run(value, folder):
    done = subprocess.run({command}, shell=True, cwd=folder, capture_output=True{options})
    return done.returncode, done.stdout
"""
    workspace, analysis, (hole,) = holes_in(source)
    offers = fills.offers(workspace, analysis, hole)
    return function(source), {
        offer.fill.title.split()[0]: (offer.fill, function(apply_edits(source, offer.edits)))
        for offer in offers
    }


@pytest.mark.parametrize(
    ("command", "options", "titles"),
    [
        ('f"cat {value}"', "", "Quote Pass"),
        ("f\"grep -c 'a b' {value}\"", "", "Quote Pass"),
        ("f\"cat './{value}'\"", "", "Pass"),
        ('f"command -v {value}"', "", "Quote"),
        ('f"type {value}"', "", "Quote"),
        ('f"cd {value}"', "", "Quote"),
        ('f"export A={value}"', "", "Quote"),
        ("f\"'umask' {value}\"", "", "Quote"),
        ('f"echo -e {value}"', "", "Quote"),
        ('f"! cat {value}"', "", "Quote"),
        ('f"A=1 cat {value}"', "", "Quote"),
        ('f"cat {value} *"', "", "Quote"),
        ('f"ls -d ~ $HOME {value}"', "", "Quote"),
        ('f"cat {value} # and more"', "", "Quote"),
        ('f"cat {value}"', ", executable='/bin/sh'", "Quote"),
        ('f"cat {value}"', ", **{'executable': '/bin/sh'}", "Quote"),
    ],
)
def test_each_fill_keeps_the_output_and_the_status(tmp_path, command, options, titles):
    (tmp_path / "file").write_text("a b\n")
    before, after = variants(command, options)
    assert list(after) == titles.split()
    for _, run in after.values():
        assert [run(value, tmp_path) for value in ("file", "absent")] == [
            before(value, tmp_path) for value in ("file", "absent")
        ]
        for probe in PROBES:
            run(probe, tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_missing_program_raises_only_after_the_fill_that_says_so(tmp_path):
    before, after = variants('f"./no-such-program {value}"')
    (quoting, quoted), (listing, listed) = after.values()
    assert before("a", tmp_path) == quoted("a", tmp_path) == (127, b"")
    assert not quoting.raises and listing.raises and "`OSError`" in listing.caveat
    with pytest.raises(FileNotFoundError):
        listed("a", tmp_path)


def test_every_builtin_and_keyword_of_bash_is_known():
    listed = subprocess.check_output(
        [shutil.which("bash"), "-c", "compgen -b; compgen -k"], text=True
    ).split()
    # These only continue or end a construct, or are no plain word.
    others = {"fi", "esac", "done", "in", "}", "[[", "]]"}
    assert set(listed) - others <= words("shell-builtins") | words("shell-keywords")
