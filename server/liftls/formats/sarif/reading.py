"""Read the findings in another tool's SARIF log."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import Any, TypeVar
from urllib.parse import unquote

from pydantic import ValidationError

from liftls.data.imported import Excerpt, Region, Reported
from liftls.errors import LiftlsError
from liftls.formats.decoding import load_json, mistakes_in
from liftls.formats.sarif import shapes
from liftls.formats.sarif.claims import claim_of, family, habits, one_line, wording
from liftls.source.lines import NEWLINE

T = TypeVar("T")

_MOST_STEPS = 32
_HASHES = ("sha-256", "sha-512", "sha-1")


def read_sarif(data: bytes) -> list[Reported]:
    """The open findings that have a place. Paths are as the log gives them, absolute or not.

    Raises:
        LiftlsError: With the reason, if it is not SARIF 2.1.0.
    """
    try:
        log = shapes.Log.model_validate(load_json(data, "it"))
    except ValidationError as error:
        raise LiftlsError(f"it is not SARIF 2.1.0: {mistakes_in(error)}") from None
    return [finding for run in map(_Run, log.runs) for finding in run.findings()]


class _Run:
    def __init__(self, run: shapes.Run) -> None:
        self._run = run
        self._tool = one_line(run.tool.driver.name) or "sarif"
        self._rules = {
            rule.id: rule for part in (*run.tool.extensions, run.tool.driver) for rule in part.rules
        }
        stated = {"utf16CodeUnits": "utf-16", "unicodeCodePoints": "utf-32"}.get(run.column_kind or "")
        self._encoding: Any = stated or habits()["columns"].get(family(self._tool), "utf-16")
        self._hashes = {
            self._path(artifact.location): (name.replace("-", ""), artifact.hashes[name].lower())
            for artifact in run.artifacts
            for name in reversed(_HASHES)
            if name in artifact.hashes
        }

    def findings(self) -> list[Reported]:
        found = []
        for result in filter(_is_open, self._run.results):
            if region := next(filter(None, map(self._region, result.locations)), None):
                claim = claim_of(self._tool, self._rule(result), result)
                found.append(Reported(claim, region, self._steps(result), self._hashes.get(region.path)))
        return found

    def _rule(self, result: shapes.Result) -> shapes.Rule:
        reference, tool = result.rule or shapes.Reference(), self._run.tool
        name = result.rule_id or reference.id
        part = reference.tool_component and _at(tool.extensions, reference.tool_component.index)
        indexed = _at((part or tool.driver).rules, max(result.rule_index, reference.index))
        return (name and self._rules.get(name)) or indexed or shapes.Rule(id=name)

    def _steps(self, result: shapes.Result) -> tuple[tuple[Region, str], ...]:
        """The steps of a result's first code flow. A very long one keeps its two ends."""
        threads = [thread for flow in result.code_flows[:1] for thread in flow.thread_flows]
        places = [step.location for thread in threads for step in thread.locations if step.location]
        steps = [(region, wording(place.message, {})) for place in places if (region := self._region(place))]
        del steps[_MOST_STEPS // 2 : -_MOST_STEPS // 2]
        return tuple(steps)

    def _region(self, location: shapes.Location) -> Region | None:
        physical = location.physical_location
        if not physical or not (path := self._path(physical.artifact_location)):
            return None
        region = physical.region
        line, column = max(region.start_line - 1, 0), max(region.start_column - 1, 0)
        end_line = max((region.end_line or 0) - 1, line)
        end_column = max(region.end_column - 1, 0) if region.end_column else None
        return Region(path, line, column, end_line, end_column, self._encoding, self._excerpt(physical))

    def _excerpt(self, physical: shapes.PhysicalLocation) -> Excerpt | None:
        region, around = physical.region, physical.context_region
        # For a region of several lines, Bandit quotes some other line of the context.
        is_misquoted = family(self._tool) == "bandit" and (region.end_line or 0) > region.start_line
        for candidate in (around, None if is_misquoted else region):
            # Semgrep puts these words in the place of the code for users who are not logged in.
            if (
                candidate
                and candidate.snippet
                and candidate.snippet.text.strip() not in ("", "requires login")
            ):
                lines = tuple(NEWLINE.split(candidate.snippet.text.removeprefix("\ufeff").rstrip()))
                has_columns = candidate.start_column > 1 or candidate.end_column is not None
                is_whole = not has_columns or candidate.snippet.text.endswith("\n")
                return Excerpt(max(candidate.start_line - 1, 0), lines, is_whole)
        return None

    def _path(self, location: shapes.ArtifactLocation) -> str:
        if not location.uri and (artifact := _at(self._run.artifacts, location.index)):
            location = artifact.location
        path, bases = _decoded(location.uri), dict(self._run.original_uri_base_ids)
        while path and (base := bases.pop(location.uri_base_id, None)):
            path, location = posixpath.join(_decoded(base.uri), path), base
        return path


def _decoded(uri: str) -> str:
    path = unquote(re.sub(r"^file:(?://(?:localhost)?(?=/)|//)?", "", uri), errors="surrogateescape")
    return re.sub(r"^/(?=[A-Za-z]:/)", "", path.replace("\\", "/"))


def _at(items: Sequence[T], index: int) -> T | None:
    return items[index] if 0 <= index < len(items) else None


def _is_open(result: shapes.Result) -> bool:
    is_suppressed = any(suppression.status == "accepted" for suppression in result.suppressions)
    is_finding = result.kind in ("fail", "open", "review") and result.baseline_state != "absent"
    return is_finding and not is_suppressed
