"""What a regular expression lets through."""

from __future__ import annotations

import re
import string
import warnings
from collections.abc import Iterator
from functools import lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

from liftls.analyses.taint.domain.splicing import settles_the_host
from liftls.analyses.taint.domain.values import (
    CODE,
    EVERYWHERE,
    GAP,
    LDAP,
    PATH,
    REDIRECT,
    SHELL,
    SQL,
    SSRF,
    XPATH,
    XSS,
)

_ALL = frozenset(string.printable)
# A value without these characters cannot break out in that kind of sink.
_SPECIAL = {
    SQL: "'\"\\;( \t", SHELL: ";|&$`<>'\"\\\n", CODE: "([_", "template-injection": "{$<%", XSS: "<\"'",
    XPATH: "'\"[]()|", LDAP: "*()\\", SSRF: "/.:@", REDIRECT: "/\\:", PATH: "/\\",
    "no '": "'", 'no "': '"', "no ..": ".",
}  # fmt: skip


def without(missing: frozenset[str]) -> set[str]:
    """What is known of a value that has none of some characters."""
    if _ALL - missing <= {*string.ascii_letters, *string.digits, "_", "-"}:
        return {EVERYWHERE}
    facts = {fact for fact, special in _SPECIAL.items() if missing.issuperset(special)}
    # A backslash separates only on Windows, and `<` alone opens a tag.
    return facts | ({PATH} if "/" in missing else set()) | ({XSS} if "<" in missing else set())


@lru_cache(maxsize=512)
def after_match(pattern: str, method: str) -> frozenset[str]:
    """What is known of a value that `match`, `fullmatch` or `search` accepted."""
    if (parsed := _parsed(pattern)) is None:
        return frozenset()
    is_anchored = method != "search" or pattern.startswith(("^", r"\A"))
    is_whole = is_anchored and (method == "fullmatch" or pattern.endswith(("$", r"\Z")))
    prefix = "".join(
        chr(value) if str(op) == "LITERAL" else "" if str(op) == "AT" else "\0" for op, value in parsed
    )
    facts = {SSRF, REDIRECT} if is_anchored and settles_the_host(prefix.partition("\0")[0]) else set()
    if is_whole:
        facts |= without(_ALL.difference(*_free_characters(parsed)))
    return frozenset(facts)


@lru_cache(maxsize=512)
def after_removal(pattern: str) -> frozenset[str]:
    """What is known of a value in which nothing matches."""
    if _parsed(pattern) is None:
        return frozenset()
    with warnings.catch_warnings(action="ignore"):
        found = re.compile(pattern)
    # Trying one character at a time takes no time, whatever the pattern.
    missing = frozenset(char for char in _ALL if found.fullmatch(char)) if pattern[:1] != "^" else frozenset()
    return frozenset(without(missing) | ({"no .."} if found.fullmatch("..") else set()))


def _parsed(pattern: str) -> Any:
    if not pattern or GAP in pattern:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
            return _parser.parse(pattern)
    except (re.error, RecursionError, OverflowError):
        return None


def _free_characters(parsed: Any, is_repeated: bool = False) -> Iterator[set[str]]:
    """The characters that the client may choose. A literal is the program's own, unless it may repeat."""
    for op, value in parsed:
        name = str(op)
        if name in ("IN", "ANY", "NOT_LITERAL") or (name == "LITERAL" and is_repeated):
            single = _compiler.compile(_parser.SubPattern(parsed.state, [(op, value)]))
            yield {char for char in _ALL if single.fullmatch(char)}
        elif name.endswith("REPEAT"):
            yield from _free_characters(value[2], is_repeated or value[1] > 1)
        elif name in ("SUBPATTERN", "ATOMIC_GROUP"):
            yield from _free_characters(value[3] if name == "SUBPATTERN" else value, is_repeated)
        elif name == "BRANCH":
            yield from (chars for branch in value[1] for chars in _free_characters(branch, is_repeated))
