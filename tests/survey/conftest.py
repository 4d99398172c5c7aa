import re
from pathlib import Path

import pytest

from liftls.engine.projects import Projects
from liftls.survey.measuring import measure
from liftls.survey.records import record
from support import write


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A project with known faults, and with code that only looks like them."""
    _, *parts = re.split(r"(?m)^=== (.*)\n", Path(__file__).with_name("planted.txt").read_text())
    return write(tmp_path_factory.mktemp("planted"), dict(zip(parts[::2], parts[1::2], strict=True)))


@pytest.fixture
def surveyed(tmp_path):
    """Writes files, and gives the JSON of a survey of one of their folders."""

    def take(files, folder=".", **options):
        write(tmp_path, files)
        return record(measure(tmp_path / folder, Projects([tmp_path], {}), **options), tmp_path)

    return take
