"""Take a survey."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from liftls.semantic.inputs import MODULE
from liftls.survey import concerns, graph
from liftls.survey.clones import clones
from liftls.survey.coupling import metrics_of
from liftls.survey.dead import dead_code
from liftls.survey.exposure import exposures
from liftls.survey.inventory import Progress, gather
from liftls.survey.mentions import mentions_of
from liftls.survey.model import Survey
from liftls.survey.regrouping import regrouping
from liftls.survey.scorecard import roadmap
from liftls.survey.surface import surface_of
from liftls.survey.testing import coverage_of
from liftls.workspace.project.projects import Projects


def measure(
    path: Path,
    projects: Projects,
    texts: Mapping[str, str] | None = None,
    progress: Progress | None = None,
    jobs: int = 1,
) -> Survey:
    """Survey a folder or a file. `texts` stand in for files, and more than one job means more processes.

    Raises:
        LiftlsError: If there is nothing to survey.
    """
    gathered = gather(Path(os.path.abspath(path)), projects, texts or {}, progress, jobs)
    inventory = gathered.inventory
    mentions = mentions_of(inventory.folder, inventory.root)
    surface = surface_of(gathered, mentions)
    exposed = exposures(gathered, surface, mentions)
    dead = dead_code(gathered, surface, exposed)
    gone = {one.key for one in dead}
    coverage, faults = coverage_of(gathered, projects.of(inventory.folder).test_data, gone)
    pinned = {
        one.path for one in surface.entry_points if one.name != MODULE or one.path not in gathered.imported
    }
    survey = Survey(
        inventory=replace(inventory, unread=(*inventory.unread, *faults)) if faults else inventory,
        cycles=graph.cycles(inventory),
        critical_path=graph.critical_path(inventory),
        metrics={path: metrics_of(inventory, [path]) for path in inventory.sources},
        is_library=surface.is_library,
        api=surface.api,
        entry_points=surface.entry_points,
        clones=clones(
            inventory, (shape for one in inventory.sources for shape in gathered.readings[one].shapes)
        ),
        dead=dead,
        exposed=exposed,
        concerns=concerns.scattered(gathered, gone),
        mixed=concerns.mixed(inventory, gone),
        coverage=coverage,
        regrouping=regrouping(inventory, pinned | surface.loaded),
        roadmap=(),
    )
    return replace(survey, roadmap=roadmap(survey))
