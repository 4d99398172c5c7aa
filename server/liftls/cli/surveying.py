"""`liftls survey`."""

from __future__ import annotations

import os
from collections import deque
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import click

from liftls.cli.meter import Meter
from liftls.cli.output import Error, print_errors, print_json, print_unread, shown
from liftls.process import garbage
from liftls.process.pool import cores
from liftls.survey.measuring import measure
from liftls.survey.records import record
from liftls.survey.report import markdown
from liftls.workspace.files import check_python, files_under
from liftls.workspace.project.projects import Projects


def run(path: Path, form: str) -> int:
    base = Path.cwd()
    projects = Projects([base], {})
    unread: list[Error] = []
    if path.is_dir():
        folder = Path(os.path.abspath(path))
        walk = files_under(
            folder,
            projects,
            lambda _: None,
            on_unread=lambda at, why: unread.append(Error(shown(at), None, why)),
        )
        deque(walk, 0)
        print_unread(unread)
    else:
        check_python(path)
    garbage.collect_rarely()
    with ExitStack() as stack:
        meter = cache(lambda total: stack.enter_context(Meter(total)))
        survey = measure(path, projects, progress=lambda _, total: meter(total).advance(), jobs=cores())
    errors = [
        Error(shown(Path(unread.path)), unread.line, unread.message) for unread in survey.inventory.unread
    ]
    if form == "json":
        print_json(record(survey, base))
    else:
        click.echo(markdown(survey, base), nl=False)
        print_errors(errors)
    return 2 if errors else int(bool(survey.roadmap))
