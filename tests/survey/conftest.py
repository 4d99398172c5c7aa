from pathlib import Path

import pytest

from harness.cases import read_project
from liftls.survey.measuring import measure
from liftls.survey.records import record
from liftls.workspace.project.projects import Projects
from support import write


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A project with known faults, and with code that only looks like them."""
    return write(tmp_path_factory.mktemp("planted"), read_project(Path(__file__).with_name("planted.md")))


@pytest.fixture
def surveyed(tmp_path):
    """Writes files, and gives the JSON of a survey of one of their folders."""

    def take(files, folder=".", **options):
        write(tmp_path, files)
        return record(measure(tmp_path / folder, Projects([tmp_path], {}), **options), tmp_path)

    return take
