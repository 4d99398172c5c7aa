"""Interpret a SARIF result: its message, its CWEs and its severity."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from liftls.data.imported import Claim, Gravity
from liftls.formats.sarif import shapes

_LONGEST_MESSAGE = 500
_CWE = re.compile(r"\bcwe[-_/: ]?(\d{1,5})\b", re.IGNORECASE)
_LINK = re.compile(r"(?<!\\)\[((?:\\.|[^\[\]\\])*)\]\((?:\d+|\w+:[^)\s]*)\)")
_BY_LEVEL: dict[str, Gravity] = {"error": "high", "warning": "medium", "note": "low", "none": "low"}
_BY_SCORE: dict[Gravity, float] = {"critical": 9, "high": 7, "medium": 4, "low": 0.1}
_QUALITY_TAGS = {"correctness", "maintainability", "quality", "readability", "reliability", "style"}


@cache
def habits() -> Mapping[str, Any]:
    return tomllib.loads(files(__package__).joinpath("tools.toml").read_text("utf-8"))


def family(tool: str) -> str:
    return tool.lower().partition(" ")[0]


def claim_of(tool: str, rule: shapes.Rule, result: shapes.Result) -> Claim:
    properties = rule.properties | result.properties
    tags = [*_texts(rule.properties.get("tags")), *_texts(result.properties.get("tags"))]
    cwes = _cwes(tool, rule.id, [*tags, *_texts(properties.get("cwe"))])
    minor = habits()["minor"].get(family(tool))
    is_quality = not cwes and "security" not in tags and not _QUALITY_TAGS.isdisjoint(tags)
    is_minor = is_quality or bool(minor and re.fullmatch(minor, rule.id))
    level = "note" if is_minor else result.level or rule.default_configuration.level
    gravity = _scored(properties.get("security-severity")) or _BY_LEVEL[level]
    message = wording(result.message, rule.message_strings) or wording(rule.short_description, {})
    return Claim(tool, one_line(rule.id), message or "a flaw", gravity, cwes)


def wording(message: shapes.Text | None, templates: Mapping[str, shapes.Text]) -> str:
    """Plain text on one line, with its arguments filled in and its links left as their words."""
    if not message:
        return ""
    text = message.text or message.markdown or templates.get(message.id, message).text
    # A lone brace shows a tool that does not double them, and so means `{{` as it stands.
    if message.arguments or not re.search("[{}]", re.sub(r"\{\{|\}\}", "", text)):
        known = {f"{{{n}}}": argument for n, argument in enumerate(message.arguments)} | {
            "{{": "{",
            "}}": "}",
        }
        text = re.sub(r"\{\{|\}\}|\{\d+\}", lambda found: known.get(found[0], found[0]), text)
    text = _LINK.sub(r"\1", text[: 10 * _LONGEST_MESSAGE])
    # Backslashes are doubled only along with escaped brackets.
    return one_line(re.sub(r"\\([\\\[\]])", r"\1", text) if re.search(r"\\[\[\]]", text) else text)


def one_line(text: str) -> str:
    # JSON can spell half of a surrogate pair, which nothing downstream could encode.
    text = " ".join(text.encode(errors="replace").decode().split())
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[: _LONGEST_MESSAGE - 3]}..."


def _texts(value: object) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _cwes(tool: str, rule: str, tags: list[str]) -> tuple[int, ...]:
    """A rule's CWE numbers, the most specific first, followed by related ones."""
    found = [
        int(cwe)
        for table in habits()["weaknesses"]
        if family(tool) in table["tools"] and (number := re.fullmatch(table["rules"], rule))
        for cwe, numbers in table["cwes"].items()
        if number[1] in numbers
    ]
    found = found or [int(cwe) for tag in tags for cwe in _CWE.findall(tag)]
    kin = [int(cwe) for number in found for cwe, others in habits()["kin"].items() if number in others]
    return tuple(dict.fromkeys(found + kin))


def _scored(score: object) -> Gravity | None:
    """Parse `security-severity`: a number from 0 to 10, mostly as a string, or sometimes a word."""
    word = str(score).strip().lower()
    value = float(word) if re.fullmatch(r"\d+(?:\.\d+)?", word) else 0
    return next((name for name, least in _BY_SCORE.items() if name == word or value >= least), None)
