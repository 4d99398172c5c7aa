"""Settings, as read from `[tool.liftls]`, the editor or flags."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from liftls.errors import suggest
from liftls.models.schema import Sanitiser, Sink, Source
from liftls.syntax.facts import ContractStyle, DocstringStyle

_OLDEST_TARGET = (3, 9)


def _strings(value: object) -> Sequence[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return value
    raise ValueError("expected a list of strings")


def _selectors(value: object) -> object:
    return " ".join(_strings(value)).lower().replace("_", "-").replace(",", " ").split()


def _patterns(value: object) -> object:
    """Parse a list of patterns. One string may list several, as in other tools' settings."""
    listed = re.split(r"\s*[,\n]\s*", value.strip()) if isinstance(value, str) else _strings(value)
    return [_pattern(text) for text in listed if text]


def _pattern(text: str) -> str:
    """Turn Windows separators into slashes. No pattern needs a backslash to escape a letter."""
    return re.sub(r"\\(?=\w|$)", "/", text)


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _version(value: object) -> object:
    found = re.fullmatch(r"(?:py)?3\.?(\d+)", value.strip()) if isinstance(value, str) else None
    if not found or (3, int(found[1])) < _OLDEST_TARGET:
        raise ValueError('expected a quoted version from "3.9" on, such as "3.11" or "py311"')
    return 3, int(found[1])


def _table(value: object) -> object:
    if value == []:  # Lua editors cannot tell an empty table from an empty list.
        return {}
    if not isinstance(value, Mapping):
        raise ValueError("expected a table of patterns and rule codes")
    return {_pattern(str(pattern)): codes for pattern, codes in value.items()}


def _entries(value: object) -> object:
    """Parse a list of models. A bare name is short for `{calls = name}`."""
    entries = value if isinstance(value, list | tuple) else [value]
    return [{"calls": entry} if isinstance(entry, str) else entry for entry in entries]


Selectors = Annotated[tuple[str, ...], BeforeValidator(_selectors)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=lambda name: name.replace("_", "-"))

    profile: Annotated[Literal["default", "strict"], BeforeValidator(_word)] = "default"
    select: Selectors = ()
    ignore: Selectors = ()
    exclude: Annotated[tuple[str, ...], BeforeValidator(_patterns)] = ()
    per_file_ignores: Annotated[dict[str, Selectors], BeforeValidator(_table)] = {}
    docstring_style: Annotated[Literal["auto", DocstringStyle], BeforeValidator(_word)] = "auto"
    contract_style: Annotated[ContractStyle, BeforeValidator(_word)] = "guard"
    target_version: Annotated[tuple[int, int], BeforeValidator(_version)] = (3, 10)
    models: Annotated[tuple[str, ...], BeforeValidator(_strings)] = ()
    sources: Annotated[tuple[Source, ...], BeforeValidator(_entries)] = ()
    sinks: Annotated[tuple[Sink, ...], BeforeValidator(_entries)] = ()
    sanitisers: Annotated[tuple[Sanitiser, ...], BeforeValidator(_entries)] = ()
    sarif: Annotated[tuple[str, ...], BeforeValidator(_strings)] = ()
    # None stands for the default file, if there is one, and "" for no baseline.
    baseline: str | None = None
    inlay_hints: bool = False
    code_lens: bool = True

    @property
    def library_version(self) -> tuple[int, int]:
        """The Python whose standard library fills may use. A project may declare one that has no stubs."""
        return max(self.target_version, (3, 6))

    def overlay(self, raw: Mapping[str, object], selectors: Collection[str]) -> tuple[Settings, list[str]]:
        """Apply the valid keys of `raw`, and give one message for each mistake in it."""
        names = {field.alias or name: name for name, field in Settings.model_fields.items()}
        accepted: dict[str, object] = {}
        mistakes = []
        for written, value in raw.items():
            key = re.sub(r"(?<=[a-z])(?=[A-Z])|_", "-", written).lower().replace("sanitizers", "sanitisers")
            if key not in names:
                mistakes.append(f"unknown setting `{written}`{suggest(key, names)}")
                continue
            if value is None:
                continue
            try:
                given = Settings.model_validate({key: value})
            except ValidationError as error:
                reasons = dict.fromkeys(
                    _reason(e["loc"][-1], e["msg"], len(e["loc"]) > 2) for e in error.errors()
                )
                reason = "; ".join(reasons).replace("Input should be", "expected")
                mistakes.append(f"setting `{key}` cannot be {value!r}: {reason}")
                continue
            used = [
                *given.select,
                *given.ignore,
                *(s for group in given.per_file_ignores.values() for s in group),
            ]
            unknown = [selector for selector in dict.fromkeys(used) if selector not in selectors]
            mistakes += [f"`{key}` names the unknown rule `{s}`{suggest(s, selectors)}" for s in unknown]
            # A selection of nothing but mistakes would silence every rule.
            if not (given.select and set(given.select) <= set(unknown)):
                accepted[names[key]] = getattr(given, names[key])
        return self.model_copy(update=accepted), mistakes


def _reason(field: object, message: str, is_inner: bool) -> str:
    return (f"`{field}`: " if is_inner else "") + message.removeprefix("Value error, ")


def misspelt_table(document: Mapping[str, object]) -> str | None:
    """The name of a table in a `pyproject.toml` that looks as if it were meant for us."""
    names = [*document, *(f"{k}.{name}" for k, v in document.items() if isinstance(v, dict) for name in v)]
    ours = r"(?:tools?\.)?(?:lift[-_]?lsp?|lift?ls|liftl|litfls|lfitls|liftsl)"
    return next((name for name in names if re.fullmatch(ours, name, re.IGNORECASE)), None)
