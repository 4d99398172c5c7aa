"""Read JSON and TOML as people save them, and say what is wrong with the rest."""

from __future__ import annotations

import json
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import IO, Any

from pydantic import ValidationError

from liftls.errors import LiftlsError
from liftls.source.reading import too_large

MAX_DOCUMENT = 256_000_000
# Both parsers recurse, and the interpreter's limit is set too high to stop them in time.
_DEEPEST = 64
_MOST_MISTAKES = 5

_STRING = r'"(?:[^"\\]+|\\.)*+"?'
_JSON_BRACKET = re.compile(rf"{_STRING}|([\[{{])|([\]}}])", re.DOTALL)
_TOML_BRACKET = re.compile(
    rf"""#.*|(?s:\"\"\"(?:[^\\]|\\.)*?\"{{3,5}}|'''.*?'{{3,5}})|{_STRING}|'[^']*'?|([\[{{])|([\]}}])"""
)
# What the parsers' own messages leave unnamed.
_CAUSES = (
    (r"\A\s*\Z", "it is empty"),
    (r"(?m)^<{7} ", "it has the markers of a merge conflict"),
    (r"(?m)^```", "it has a Markdown code fence"),
    (r"\r(?!\n)", "its lines end in CR alone"),
)
_JSON_CAUSES = (*_CAUSES[:3], (r"(?m)^[ \t]*(?://|/\*|#)", "it has a comment"))


def read_limited(stream: IO[bytes]) -> bytes:
    """Read a stream. Raises `LiftlsError` if it has more than `MAX_DOCUMENT` bytes."""
    pieces, size = [], 0
    while piece := stream.read(2**20):
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_DOCUMENT:
            raise LiftlsError(too_large(MAX_DOCUMENT))
    return b"".join(pieces)


def load_json(data: bytes, name: str | Path) -> Any:
    """JSON in any Unicode encoding, with or without a byte order mark.

    Raises:
        LiftlsError: If it is not JSON.
    """

    def refuse(constant: str) -> None:
        raise ValueError(f"`{constant}` is no JSON value")

    try:
        text = data.decode(json.detect_encoding(data))
        _check_depth(text, _JSON_BRACKET)
        return json.loads(text, parse_constant=refuse)
    except UnicodeDecodeError:
        reason = "it is not UTF-8"
    except json.JSONDecodeError as error:
        reason = _cause(error.doc, _JSON_CAUSES) or str(error)
        if re.match(r",\s*[\]}]", error.doc[len(error.doc[: error.pos + 1].rstrip("]}").rstrip()) - 1 :]):
            reason = f"it has a comma after a last item, near line {error.lineno}"
    except ValueError as error:
        reason = str(error)
    raise LiftlsError(f"{name} is not valid JSON: {reason}.")


def load_toml(data: bytes) -> dict[str, Any]:
    """Parse TOML. Raises `ValueError` with the reason if it is invalid."""
    try:
        text = data.decode("utf-8-sig")
        _check_depth(text, _TOML_BRACKET)
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"line (\d+), column (\d+)", str(error))
        stop = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1] if at else ""
        unseen = "" if stop.isascii() else f", where it has the character U+{ord(stop):04X}"
        raise ValueError(_cause(text, _CAUSES[1:]) or f"it is not valid TOML: {error}{unseen}") from None


def _cause(text: str, causes: tuple[tuple[str, str], ...]) -> str | None:
    return next((cause for pattern, cause in causes if re.search(pattern, text)), None)


def _check_depth(text: str, brackets: re.Pattern[str]) -> None:
    depth = 0
    for found in brackets.finditer(text):
        depth += 1 if found[1] else -1 if found[2] else 0
        if depth > _DEEPEST:
            raise ValueError(f"it is nested more than {_DEEPEST} deep")


def mistakes_in(error: ValidationError) -> str:
    """Each wrong field with its reason."""
    found: dict[str, str] = {}
    for mistake in error.errors():
        # A union reports once for each of its members, under that member's name.
        path = [part for part in mistake["loc"] if part not in ("str", "int", "float")]
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
        reason = {
            "missing": "it is missing",
            "model_type": "expected an object",
            "extra_forbidden": "there is no such field",
            "list_type": "expected a list",
            "tuple_type": "expected a list",
        }
        said = mistake["msg"].replace("Input should be", "expected").removeprefix("Value error, ")
        is_misspelt = mistake["type"] == "missing" and isinstance(mistake["input"], dict)
        near = get_close_matches(str(path[-1]), [*map(str, mistake["input"])], 1, 0.8) if is_misspelt else []
        hint = f" (is `{near[0]}` meant to be that?)" if near else ""
        found.setdefault(field, reason.get(mistake["type"], said) + hint)
    listed = [f"`{field}`: {reason}" if field else reason for field, reason in found.items()]
    more = len(listed) - _MOST_MISTAKES
    return "; ".join(listed[:_MOST_MISTAKES] + ([f"and {more} more"] if more > 0 else []))
