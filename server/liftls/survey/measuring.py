"""Take a survey."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from liftls.semantic.inputs import MODULE
from liftls.survey.inventory import Progress, take_inventory
from liftls.survey.metrics import concerns, import_graph
from liftls.survey.metrics.clones import clones
from liftls.survey.metrics.coupling import metrics_of
from liftls.survey.metrics.coverage import coverage_of
from liftls.survey.metrics.regrouping import regrouping
from liftls.survey.model import Survey
from liftls.survey.reachability.dead_code import dead_code
from liftls.survey.reachability.exposure import exposures
from liftls.survey.reachability.mentions import mentions_of
from liftls.survey.reachability.surface import surface_of
from liftls.survey.scorecard import roadmap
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
    context = take_inventory(Path(os.path.abspath(path)), projects, texts or {}, progress, jobs)
    inventory = context.inventory
    mentions = mentions_of(inventory.folder, inventory.root)
    surface = surface_of(context, mentions)
    exposed = exposures(context, surface, mentions)
    dead = dead_code(context, surface, exposed)
    gone = {unused.key for unused in dead}
    coverage, faults = coverage_of(context, projects.of(inventory.folder).test_data, gone)
    pinned = {
        entry.path
        for entry in surface.entry_points
        if entry.name != MODULE or entry.path not in context.imported
    }
    survey = Survey(
        inventory=replace(inventory, unread=(*inventory.unread, *faults)) if faults else inventory,
        cycles=import_graph.cycles(inventory),
        critical_path=import_graph.critical_path(inventory),
        metrics={path: metrics_of(inventory, [path]) for path in inventory.sources},
        is_library=surface.is_library,
        api=surface.api,
        entry_points=surface.entry_points,
        clones=clones(
            inventory, (found for path in inventory.sources for found in context.summaries[path].skeletons)
        ),
        dead=dead,
        exposed=exposed,
        concerns=concerns.scattered(context, gone),
        mixed=concerns.mixed(inventory, gone),
        coverage=coverage,
        regrouping=regrouping(inventory, pinned | surface.loaded),
        roadmap=(),
    )
    return replace(survey, roadmap=roadmap(survey))
