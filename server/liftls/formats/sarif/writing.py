"""Write the results of `check` as a SARIF log."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from liftls.data.hole import Rule

Json = dict[str, Any]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "%SRCROOT%"
_LEVELS = {"error": "error", "warning": "warning", "hint": "note"}
# In the bands that code hosts call critical, high and medium.
_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5"}


def sarif_log(
    holes: Sequence[tuple[Json, str]],
    errors: Sequence[tuple[str, int | None, str]],
    unread: Sequence[tuple[str, int | None, str]],
    rules: Mapping[str, tuple[Rule, str]],
    version: str,
) -> Json:
    """Build the log. `holes` are records with their fingerprints; `rules` come with their manual pages."""
    indexes, seen = {code: index for index, code in enumerate(rules)}, Counter[str]()
    results = []
    for hole, fingerprint in holes:
        seen[fingerprint] += 1
        results.append(_result(hole, indexes[hole["code"]], f"{fingerprint}:{seen[fingerprint]}"))
    notifications = [
        {"level": level, "message": _text(message), "locations": [_location(path, line)]}
        for level, problems in (("error", errors), ("warning", unread))
        for path, line, message in problems
    ]
    driver = {
        "name": "liftls",
        "version": version,
        "rules": [_rule(*described) for described in rules.values()],
    }
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "originalUriBaseIds": {_ROOT: {"uri": Path.cwd().as_uri().removesuffix("/") + "/"}},
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": notifications}],
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule: Rule, manual: str) -> Json:
    summary, *paragraphs = manual.split("\n\n")
    cwes = [f"external/cwe/cwe-{cwe:03}" for cwe in (rule.cwe, *rule.other_cwes) if cwe]
    properties: Json = {"tags": [rule.phase, *cwes]}
    if score := _SCORES.get(rule.priority.name.lower()):
        properties["security-severity"] = score
    return {
        "id": rule.code,
        "name": rule.code.title().replace("-", ""),
        "shortDescription": _text(" ".join(summary.split())),
        "fullDescription": _text(" ".join(" ".join([summary, *paragraphs[:1]]).split())),
        "help": _text(manual) | {"markdown": _doubled(manual)},
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
        "properties": properties,
    }


def _result(hole: Json, index: int, fingerprint: str) -> Json:
    place = _location(hole["path"], hole["line"], hole["column"])
    place["physicalLocation"]["region"] |= {"endLine": hole["end_line"], "endColumn": hole["end_column"]}
    if hole["function"]:
        place["logicalLocations"] = [{"fullyQualifiedName": hole["function"], "kind": "function"}]
    details = hole["evidence"][-1]["metadata"] if hole["evidence"] else {}
    properties = {"identifier": hole["identifier"], "confidence": hole["confidence"]}
    properties |= {key: details[key] for key in ("remediation", "suggested_assertion") if details.get(key)}
    if score := _SCORES.get(details.get("severity", "")):
        properties["security-severity"] = score
    if details.get("stale"):
        properties["stale"] = True
    return {
        "ruleId": hole["code"],
        "ruleIndex": index,
        "level": _LEVELS[hole["severity"]],
        "message": _text(hole["message"]),
        "locations": [place],
        "partialFingerprints": {"liftls/v1": fingerprint},
        **_evidence(hole["evidence"]),
        "properties": properties,
    }


def _evidence(evidence: Sequence[Json]) -> Json:
    """Evidence in SARIF: the steps to a sink are a code flow, and the rest are related locations."""
    flow = [item for item in evidence if "step_of" in item["metadata"] or item is evidence[-1]]
    if len(flow) < 2 and not any(step["analysis"] == "taint" for step in flow):
        flow = []
    found: Json = {}
    if flow:
        found["codeFlows"] = [
            {"threadFlows": [{"locations": [{"location": location} for location in _cited(flow)]}]}
        ]
    if related := _cited(item for item in evidence if item not in flow):
        found["relatedLocations"] = [{"id": number, **location} for number, location in enumerate(related, 1)]
    return found


def _cited(evidence: Iterable[Json]) -> list[Json]:
    places = [(item["location"].rsplit(":", 2), item["message"]) for item in evidence]
    return [
        _location(path, int(line), int(column)) | {"message": _text(message)}
        for (path, line, column), message in places
    ]


def _location(path: str, line: int | None, column: int | None = None) -> Json:
    is_outside = os.path.isabs(path) or path.partition("/")[0] == ".."
    artifact = (
        {"uri": Path(os.path.abspath(path)).as_uri()}
        if is_outside
        else {"uri": quote(os.fsencode(path)), "uriBaseId": _ROOT}
    )
    region = {"startLine": line} | ({"startColumn": column} if column else {})
    return {"physicalLocation": {"artifactLocation": artifact} | ({"region": region} if line else {})}


def _text(message: str) -> Json:
    """A message, escaped so that code such as `handlers[name](1)` is not taken for a link (3.11.6)."""
    if re.search(r"\]\(|\\[\[\]]", message):
        message = re.sub(r"[\\\[\]]", r"\\\g<0>", message)
    return {"text": _doubled(message)}


def _doubled(message: str) -> str:
    """Double the braces, since a single one would begin or end a placeholder (3.11.5)."""
    return message.replace("{", "{{").replace("}", "}}")
