"""Workflow commands, which GitHub Actions shows as annotations on the lines of a change."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_COMMANDS = {"error": "error", "warning": "warning", "hint": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def hole_annotation(hole: Mapping[str, Any]) -> str:
    properties = {"file": hole["path"], "line": hole["line"], "endLine": hole["end_line"]}
    # GitHub takes columns only within one line.
    if hole["line"] == hole["end_line"]:
        properties |= {"col": hole["column"], "endColumn": hole["end_column"]}
    steps = [f"{evidence['location']}: {evidence['message']}" for evidence in hole["evidence"]]
    message = "\n".join([hole["message"], *(steps if len(steps) > 1 else ())])
    return _command(_COMMANDS[hole["severity"]], properties | {"title": f"liftls ({hole['code']})"}, message)


def error_annotation(path: str, line: int | None, message: str, level: str = "error") -> str:
    return _command(level, {"file": path, "line": line, "title": "liftls (not analysed)"}, message)


def _command(name: str, properties: Mapping[str, object], message: str) -> str:
    listed = ",".join(f"{k}={str(v).translate(_IN_PROPERTY)}" for k, v in properties.items() if v)
    return f"::{name} {listed}::{message.translate(_IN_MESSAGE)}"
