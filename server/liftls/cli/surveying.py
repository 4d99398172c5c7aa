"""`liftls survey`."""

from __future__ import annotations

import os
from pathlib import Path

import click

from liftls.cli.output import Error, print_errors, print_json, shown
from liftls.engine.projects import Projects
from liftls.survey.measuring import measure
from liftls.survey.records import record
from liftls.survey.report import markdown


def run(path: Path, form: str) -> int:
    base = Path.cwd()
    projects = Projects([base], {})
    survey = measure(path, projects, jobs=os.cpu_count() or 1)
    errors = [Error(shown(Path(one.path)), one.line, one.message) for one in survey.inventory.unread]
    if form == "json":
        print_json(record(survey, base))
    else:
        click.echo(markdown(survey, base), nl=False)
        print_errors(errors)
    return 2 if errors else int(bool(survey.roadmap))
