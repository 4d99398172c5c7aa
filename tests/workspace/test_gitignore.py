import subprocess

import pytest

from liftls.workspace.files import files_under, is_reached
from liftls.workspace.project.projects import Projects
from support import write

FILES = [
    "a.py",
    "#b.py",
    "sub/a.py",
    "sub/build/x.py",
    "build/x.py",
    "gen/x.py",
    "gen/keep.py",
    "gen/deep/y2.py",
]
# The patterns at the root, and after a bar those in `sub`.
CASES = [
    "build/|!build/",
    "x.py|!build",
    "/build/\r\n/a.py  ",
    "*\n!*/\n!*.py",
    "*\n!gen/\n!gen/**",
    "gen/**\n!gen/keep.py",
    "gen/*\n!gen/deep",
    "gen/\n!gen/keep.py",
    "gen/**/",
    "**/build/**|a.py",
    "gen/**/*.py\n!**/keep.py",
    "[[:alpha:]].py\n?[^a-z].py",
    "\ufeff\\#b.py\n#a.py\n a.py\n[\n!",
]


@pytest.mark.parametrize("case", CASES)
def test_the_files_are_those_that_git_would_add(tmp_path, case):
    top, _, inner = case.partition("|")
    root = write(tmp_path, dict.fromkeys(FILES, "") | {".gitignore": top, "sub/.gitignore": inner})
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    listing = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore", "*.py"]
    expected, projects = (
        set(subprocess.check_output(listing, cwd=root, text=True).split()),
        Projects([root], {}),
    )
    assert {file.relative_to(root).as_posix() for file in files_under(root, projects, print)} == expected
    assert {name for name in FILES if is_reached(root, root / name, projects)} == expected
