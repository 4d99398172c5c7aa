"""The parts of a SARIF log that we read. Anything else in it is passed over."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

Level = Literal["none", "note", "warning", "error"]


class _Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: object) -> object:
        return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


class Text(_Shape):
    text: str = ""
    markdown: str = ""
    id: str = ""
    arguments: tuple[str, ...] = ()


class ArtifactLocation(_Shape):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class Region(_Shape):
    start_line: int = 1
    start_column: int = 1
    end_line: int | None = None
    end_column: int | None = None
    snippet: Text | None = None


class PhysicalLocation(_Shape):
    artifact_location: ArtifactLocation = ArtifactLocation()
    region: Region = Region()
    context_region: Region | None = None


class Location(_Shape):
    physical_location: PhysicalLocation | None = None
    message: Text | None = None


class Step(_Shape):
    location: Location | None = None


class ThreadFlow(_Shape):
    locations: tuple[Step, ...] = ()


class CodeFlow(_Shape):
    thread_flows: tuple[ThreadFlow, ...] = ()


class Configuration(_Shape):
    level: Level = "warning"


class Rule(_Shape):
    id: str = ""
    short_description: Text | None = None
    message_strings: dict[str, Text] = Field(default_factory=dict)
    default_configuration: Configuration = Configuration()
    properties: dict[str, Any] = Field(default_factory=dict)


class Reference(_Shape):
    id: str = ""
    index: int = -1
    tool_component: Reference | None = None


class Suppression(_Shape):
    status: str = "accepted"


class Result(_Shape):
    rule_id: str = ""
    rule_index: int = -1
    rule: Reference | None = None
    kind: str = "fail"
    level: Level | None = None
    message: Text
    locations: tuple[Location, ...] = ()
    code_flows: tuple[CodeFlow, ...] = ()
    suppressions: tuple[Suppression, ...] = ()
    baseline_state: str = ""
    properties: dict[str, Any] = Field(default_factory=dict)


class Component(_Shape):
    name: str = ""
    rules: tuple[Rule, ...] = ()


class Tool(_Shape):
    driver: Component
    extensions: tuple[Component, ...] = ()


class Artifact(_Shape):
    location: ArtifactLocation = ArtifactLocation()
    hashes: dict[str, str] = Field(default_factory=dict)


class Run(_Shape):
    tool: Tool
    results: tuple[Result, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    original_uri_base_ids: dict[str, ArtifactLocation] = Field(default_factory=dict)
    column_kind: Literal["utf16CodeUnits", "unicodeCodePoints"] | None = None


class Log(_Shape):
    version: Literal["2.1.0"]
    runs: tuple[Run, ...]
