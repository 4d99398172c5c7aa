"""What a regular expression lets through."""

from __future__ import annotations

import re
import string
import warnings
from collections.abc import Iterator
from functools import lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

from liftls.analyses.taint.domain.facts import (
    CODE,
    EVERYWHERE,
    LDAP,
    NO_OPTION,
    PATH,
    REDIRECT,
    SAFE_SCHEME,
    SHELL,
    SQL,
    SSRF,
    TEMPLATE,
    XPATH,
)
from liftls.analyses.taint.domain.splicing import settles_the_host
from liftls.analyses.taint.domain.values import GAP, MAX_TEXT
from liftls.syntax import nodes

PRINTABLE = frozenset(string.printable)
# A value without these characters cannot break out in that kind of sink, or has that fact.
_SPECIAL = {
    SQL: "'\"\\;( \t", SHELL: ";|&$`<>'\"\\\n", CODE: "([_", TEMPLATE: "{$<%", XPATH: "'\"[]()|",
    LDAP: "*()\\", SSRF: "/.:@", REDIRECT: "/\\:", NO_OPTION: "-", "no ..": ".", "no whitespace": " \t\n",
    PATH: "/",  # A backslash separates only on Windows.
    **{f"no {char}": char for char in "'\"`<>:"},
}  # fmt: skip
_FLAGS = {
    "M": "m", "MULTILINE": "m", "X": "x", "VERBOSE": "x", "S": "s", "DOTALL": "s",
    "I": "i", "IGNORECASE": "i",
}  # fmt: skip


def without(missing: frozenset[str]) -> set[str]:
    """What is known of a value that has none of some characters."""
    if PRINTABLE - missing <= {*string.ascii_letters, *string.digits, "_", "-"}:
        return {EVERYWHERE}
    return {fact for fact, special in _SPECIAL.items() if missing.issuperset(special)}


def after_replacing(old: object, new: object) -> set[str]:
    """What is known of a text in which each `old` has become `new`."""
    if not isinstance(old, str) or not isinstance(new, str | None) or len(old) != 1:
        return set()
    if old in "'\"`" and new in (old * 2, f"\\{old}"):
        return {f"doubled {old}"} if new == old * 2 else set()
    facts = set() if new and old in new else without(frozenset(old))
    is_entity = new and re.fullmatch(r"&#?\w+;", new)
    return facts | {f"entity {old}"} if is_entity else facts


def with_flags(pattern: str, flags: nodes.Expr | None) -> str:
    """A pattern with the flags that are passed beside it."""
    names = (
        (getattr(part, "name", None) or getattr(part, "id", "") for part in nodes.walk(flags))
        if flags
        else ()
    )
    letters = "".join(sorted({_FLAGS.get(str(name), "") for name in names}))
    return f"(?{letters}){pattern}" if letters and pattern else pattern


@lru_cache(maxsize=512)
def after_match(pattern: str, method: str) -> frozenset[str]:
    """What is known of a value that `match`, `fullmatch` or `search` accepted."""
    if (tree := parsed(pattern)) is None:
        return frozenset()
    starts = method != "search" or is_anchored(tree, 0)
    prefix = "".join(
        chr(value) if str(op) == "LITERAL" else "" if str(op) == "AT" else "\0" for op, value in tree
    ).partition("\0")[0]
    facts = {SSRF, REDIRECT} if starts and settles_the_host(prefix) else set()
    if starts and prefix.startswith(("http", "/")):
        facts.add(SAFE_SCHEME)
    if (
        starts
        and tree
        and "-" not in (characters(tree, tree[str(tree[0][0]) == "AT" and len(tree) > 1]) or "-")
    ):
        facts.add(NO_OPTION)
    if starts and (method == "fullmatch" or is_anchored(tree, -1)):
        facts |= without(PRINTABLE.difference(*_free_characters(tree)))
    return frozenset(facts)


def is_anchored(tree: Any, end: int) -> bool:
    """Whether each way through a pattern starts at the text's start, or with -1, ends at its end."""
    if not tree:
        return False
    op, value = tree[end]
    if str(op) == "BRANCH":
        return all(is_anchored(branch, end) for branch in value[1])
    if str(op) == "SUBPATTERN":
        return is_anchored(value[3], end)
    name = "AT_END" if end else "AT_BEGINNING"
    return str(value) == f"{name}_STRING" or (str(value) == name and not tree.state.flags & re.MULTILINE)


def characters(tree: Any, item: Any) -> frozenset[str] | None:
    """What an item of a parsed pattern matches, if that is one character."""
    if str(item[0]) not in ("IN", "ANY", "LITERAL", "NOT_LITERAL"):
        return None
    single = _compiler.compile(_parser.SubPattern(tree.state, [item]))
    return frozenset(filter(single.fullmatch, PRINTABLE))


@lru_cache(maxsize=512)
def after_removal(pattern: str) -> frozenset[str]:
    """What is known of a value in which nothing matches."""
    if parsed(pattern) is None:
        return frozenset()
    with warnings.catch_warnings(action="ignore"):
        found = re.compile(pattern)
    # Trying one character at a time takes no time, whatever the pattern.
    missing = (
        frozenset(char for char in PRINTABLE if found.fullmatch(char)) if pattern[:1] != "^" else frozenset()
    )
    return frozenset(without(missing) | ({"no .."} if found.fullmatch("..") else set()))


def parsed(pattern: str) -> Any:
    if not pattern or GAP in pattern:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
            return _parser.parse(pattern)
    except (re.error, RecursionError, OverflowError):
        return None


def _free_characters(tree: Any, is_repeated: bool = False) -> Iterator[frozenset[str]]:
    """The characters that the client may choose. A literal is the program's own, unless it may repeat."""
    for op, value in tree:
        name = str(op)
        if (name != "LITERAL" or is_repeated) and (chars := characters(tree, (op, value))):
            yield chars
        elif name.endswith("REPEAT"):
            yield from _free_characters(value[2], is_repeated or value[1] > 1)
        elif name in ("SUBPATTERN", "ATOMIC_GROUP"):
            yield from _free_characters(value[3] if name == "SUBPATTERN" else value, is_repeated)
        elif name == "BRANCH":
            yield from (chars for branch in value[1] for chars in _free_characters(branch, is_repeated))


def groups(pattern: str) -> dict[str | int, frozenset[str]]:
    """What is known of the text of each group, by its name or else its position."""
    tree, found = parsed(pattern), dict[str | int, frozenset[str]]()
    names = {number: name for name, number in tree.state.groupdict.items()} if tree else {}
    pending = list(tree or ())
    while pending:
        op, value = pending.pop()
        if str(op) == "SUBPATTERN":
            pending += value[3]
            if value[0]:
                free = _free_characters(value[3])
                found[names.get(value[0], value[0] - 1)] = frozenset(without(PRINTABLE.difference(*free)))
        elif str(op).endswith("REPEAT"):
            pending += value[2]
    return found


def samples(pattern: str) -> list[str]:
    """Some short texts that a pattern is likely to match."""
    tree = parsed(pattern)
    return _samples(tree) if tree else []


def _samples(tree: Any) -> list[str]:
    found = [""]
    for op, value in tree:
        if chars := characters(tree, (op, value)):
            endings = [min(chars, key=lambda char: (not char.islower(), not char.isalnum(), char))]
        elif str(op).endswith("REPEAT"):
            endings = [text * min(value[0] or 1, 64) for text in _samples(value[2])]
        elif str(op) == "BRANCH":
            endings = [text for branch in value[1] for text in _samples(branch)]
        else:
            endings = _samples(value[3]) if str(op) == "SUBPATTERN" else [""]
        found = [(start + ending)[:MAX_TEXT] for start in found for ending in endings][:4]
    return found
