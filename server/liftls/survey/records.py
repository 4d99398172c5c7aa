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
from liftls.survey.model import Inventory, Module, Survey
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
        return [shown(one, base) for one in found]

    def subjects(keys: Iterable[Key]) -> list[str]:
        return [subject(one, base) for one in keys]

    def cycles(kind: str) -> list[list[str]]:
        return [paths(one.paths) for one in survey.cycles if one.kind == kind]

    return {
        "modules": [_module(survey, one, base) for one in inventory.modules.values()],
        "cycles": cycles("top"),
        "clones": [subjects(one.keys) for one in survey.clones],
        "dead_code": subjects(one.key for one in survey.dead),
        "todos": [
            {"path": shown(one.path, base), "line": one.line, "text": one.text}
            for module in inventory.modules.values()
            for one in module.todos
        ],
        "holes": [one.model_dump() for one in unanswered(survey, base)],
        "scorecard": _scorecard(survey, base),
        "errors": [{**one._asdict(), "path": shown(one.path, base)} for one in inventory.unread],
        "function_level_cycles": cycles("function"),
        "type_checking_cycles": cycles("typing"),
        "critical_path": [paths(step) for step in survey.critical_path],
        "large_files": paths(large_files(inventory)),
        "flat_folders": paths(flat_folders(inventory)),
        "public_api": {shown(path, base): list(names) for path, names in survey.api.items()},
        "entry_points": subjects(survey.entry_points),
        "scattered": [
            {"concern": one.name, "by": one.by, "subjects": subjects(one.keys)} for one in survey.concerns
        ],
        "several_jobs": [
            {"subject": subject(one.key, base), "reason": one.reason, "parts": list(map(subjects, one.parts))}
            for one in survey.mixed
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


def _module(survey: Survey, module: Module, base: Path) -> Record:
    targets = {one.target for one in module.imports if one.target and one.target != module.path}
    metrics = survey.metrics.get(module.path)
    return {
        "path": shown(module.path, base),
        "lines": module.lines,
        "imports": sorted(shown(one, base) for one in targets),
        "name": module.name,
        "is_test": module.is_test,
        "cohesion": metrics and metrics.cohesion,
        "coupling": metrics and metrics.coupling,
    }


def _scorecard(survey: Survey, base: Path) -> list[Record]:
    """Best first. `step` is the task's place in the roadmap."""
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
            "after": [one + 1 for one in task.after],
            "evidence": [evidence_record(survey.inventory, one, base) for one in task.evidence],
        }
        for step, task in enumerate(survey.roadmap, 1)
    ]
    return sorted(rows, key=lambda row: -row["score"])
