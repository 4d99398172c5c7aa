"""A survey in the JSON shape of the public interface. Paths start from a `base` folder."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from liftls.data.hole import Evidence, digest
from liftls.semantic.inputs import MODULE
from liftls.survey.metrics.regrouping import flat_folders, large_files
from liftls.survey.model import Inventory, Survey, SurveyedModule
from liftls.survey.plan.records import unanswered
from liftls.syntax.facts import Key

Record = dict[str, Any]


@cache
def shown(path: str, base: Path) -> str:
    try:
        return Path(os.path.relpath(path, base)).as_posix()
    except ValueError:  # On another drive.
        return Path(path).as_posix()


def subject(key: Key, base: Path) -> str:
    """`FILE::Qualified.name`, or for a whole module, its path."""
    return shown(key.path, base) + ("" if key.name == MODULE else f"::{key.name}")


def evidence_record(inventory: Inventory, evidence: Evidence, base: Path) -> Record:
    key, (line, column) = evidence.place.key, inventory.position(evidence.place)
    return {
        "id": digest(evidence.analysis, inventory.relative(key.path), key.label, evidence.message, length=8),
        "analysis": evidence.analysis,
        "location": f"{shown(key.path, base)}:{line}:{column}",
        "message": evidence.message,
        "metadata": {},
    }


def record(survey: Survey, base: Path) -> Record:
    inventory, coverage, regrouping = survey.inventory, survey.coverage, survey.regrouping

    def paths(found: Iterable[str]) -> list[str]:
        return [shown(path, base) for path in found]

    def subjects(keys: Iterable[Key]) -> list[str]:
        return [subject(key, base) for key in keys]

    def cycles(kind: str) -> list[list[str]]:
        return [paths(cycle.paths) for cycle in survey.cycles if cycle.kind == kind]

    return {
        "modules": [_module(survey, module, base) for module in inventory.modules.values()],
        "cycles": cycles("top"),
        "clones": [subjects(clone.keys) for clone in survey.clones],
        "dead_code": subjects(dead.key for dead in survey.dead),
        "todos": [
            {"path": shown(todo.path, base), "line": todo.line, "text": todo.text}
            for module in inventory.modules.values()
            for todo in module.todos
        ],
        "holes": [hole.model_dump() for hole in unanswered(survey, base)],
        "scorecard": _scorecard(survey, base),
        "errors": [{**file._asdict(), "path": shown(file.path, base)} for file in inventory.unread],
        "function_level_cycles": cycles("function"),
        "type_checking_cycles": cycles("typing"),
        "critical_path": [paths(step) for step in survey.critical_path],
        "large_files": paths(large_files(inventory)),
        "flat_folders": paths(flat_folders(inventory)),
        "public_api": {shown(path, base): list(names) for path, names in survey.api.items()},
        "entry_points": subjects(survey.entry_points),
        "scattered": [
            {"concern": concern.name, "by": concern.by, "subjects": subjects(concern.keys)}
            for concern in survey.concerns
        ],
        "several_jobs": [
            {
                "subject": subject(mixed.key, base),
                "reason": mixed.reason,
                "parts": list(map(subjects, mixed.parts)),
            }
            for mixed in survey.mixed
        ],
        "coverage": {
            "source": coverage.source,
            "share": None if coverage.share is None else round(coverage.share, 3),
            "stale": paths(coverage.stale),
            "gaps": [{"subject": subject(key, base), "risk": risk} for key, risk in coverage.gaps],
        },
        "regrouping": {
            "moves": {shown(path, base): shown(folder, base) for path, folder in regrouping.moves.items()},
            "before": regrouping.before._asdict(),
            "after": regrouping.after._asdict(),
        },
    }


def _module(survey: Survey, module: SurveyedModule, base: Path) -> Record:
    targets = {
        statement.target
        for statement in module.imports
        if statement.target and statement.target != module.path
    }
    metrics = survey.metrics.get(module.path)
    return {
        "path": shown(module.path, base),
        "lines": module.lines,
        "imports": sorted(shown(target, base) for target in targets),
        "name": module.name,
        "is_test": module.is_test,
        "cohesion": metrics and metrics.cohesion,
        "coupling": metrics and metrics.coupling,
    }


def _scorecard(survey: Survey, base: Path) -> list[Record]:
    """The tasks, best score first. `step` is a task's place in the roadmap."""
    rows: list[Record] = [
        {
            "title": task.title,
            "impact": task.impact,
            "effort": task.effort,
            "value": task.value,
            "risk": task.risk,
            "score": task.score,
            "kind": task.kind,
            "tests_affected": len(task.tests),
            "mitigation": task.mitigation,
            "step": step,
            "after": [step + 1 for step in task.after],
            "evidence": [evidence_record(survey.inventory, evidence, base) for evidence in task.evidence],
        }
        for step, task in enumerate(survey.roadmap, 1)
    ]
    return sorted(rows, key=lambda row: -row["score"])
