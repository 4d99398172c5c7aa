"""Keep secret-looking values out of what the tracer writes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cache

from .values import Value

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAME = re.compile(
    r"pass(?:word|wd|phrase|code)|secret|credential|authorization"
    r"|(?:api|private|access|auth|signing|encryption|master|session|hmac|aes|ssh|license)_?key"
    r"|(?:^|_)(?:[a-z]*token|pwd|pw|pass|creds|auth|jwt|bearer|cookies?|otp|pin|ssn|cvv|card_number|dsn)(?:_|$)"
)
_SHAPE = re.compile(
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}|\bgh[pousr]_\w{16}|\bgithub_pat_|\bglpat-|\bxox[abprs]-|\bAIza[\w-]{20}"
    r"|\b[sr]k[-_](?:live|test|proj)[-_]|\bsk-[\w-]{16}|\beyJ[\w-]{8,}\.|PRIVATE KEY|\b(?:Bearer|Basic) \S{6}"
    r"|://[^\s:/@]*:[^\s/@]+@"
)
# A key of a dictionary, the first of a pair, or the `name=` of a query string or a flag.
_LABEL = re.compile(r"""\b([A-Za-z][\w-]*)(?:['"]?: |=|['"], (?=b?['"]))|--([\w-]+)""")
_RUN = re.compile(r"[A-Za-z0-9+/_=-]{20,}")
_QUOTED = re.compile(r"'((?:[^'\\]|\\.)*)'|\"((?:[^\"\\]|\\.)*)\"")
_SHORTEST = 4
_MOST_KNOWN = 500


@cache
def is_secret_name(name: str) -> bool:
    return bool(_NAME.search("_".join(_WORD.findall(name)).lower()))


def _looks_generated(run: str) -> bool:
    return (
        len(re.findall(r"\d+", run)) >= 3 and len(set(run)) >= 10 and re.search("[A-Za-z]", run) is not None
    )


class Censor:
    """Detects secrets: by their form, or as seen under a secret's name or in such an environment variable."""

    def __init__(self, named: Iterable[str]) -> None:
        known = {first or other for text in named for first, other in _QUOTED.findall(text)}
        # `PWD` is the working folder.
        known.update(text for name, text in os.environ.items() if name != "PWD" and is_secret_name(name))
        self._known = {secret for secret in known if len(secret) >= _SHORTEST}
        longest = sorted(self._known, key=len)[-_MOST_KNOWN:]
        self._within = re.compile("|".join(map(re.escape, longest)) or "(?!)")

    def hides(self, value: Value) -> bool:
        text = value[1]
        if not text or not ("'" in text or '"' in text):
            return False
        return bool(
            text.lstrip("b")[1:-1] in self._known
            or self._within.search(text)
            or _SHAPE.search(text)
            or any(is_secret_name(first or other) for first, other in _LABEL.findall(text))
            or any(map(_looks_generated, _RUN.findall(text)))
        )
