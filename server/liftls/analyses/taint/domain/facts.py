"""The facts that a taint collects in `harmless_in`, and whether they are enough for a sink.

A rule's code among them says that the value cannot harm that rule's sinks. Most other facts say what the
value lacks, or where it stands in a longer text. They are weighed only at the sink, since the guard and the
splice may be in different functions.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import get_args

from liftls.models.schema import FlowCode

SQL, SHELL, CODE = "sql-injection", "command-injection", "code-injection"
PATH, XSS, SSRF, REDIRECT = "path-traversal", "xss", "ssrf", "open-redirect"
XPATH, LDAP, NOSQL, TEMPLATE = "xpath-injection", "ldap-injection", "nosql-injection", "template-injection"
LOADER, XXE, MASS_ASSIGNMENT = "unsafe-deserialization", "xxe", "mass-assignment"
# Starts the form of a sink hit in a template, which the number of the output follows.
OUTPUT = "output"
EVERYWHERE = "*"
TEXT = "text"
RESOLVED = "resolved"
# The flow rests on a guess, such as that a look-up gives back its key. Only the strict profile reports it.
UNSURE = "unsure"
# Code that we cannot see has had it, and may have escaped or checked it. That excuses markup and redirects.
HANDLED = "handled"
# Starts the fact that it was in one field or entry of an object whose parts are no longer told apart.
PART = "part "
# It counts only for the sinks of the function in which it enters.
NEARBY = "nearby"
# It was added to a list behind elements that we cannot see.
NOT_FIRST = "not first"
# A program cannot take it for an option.
NO_OPTION = "no option"
# It is in the values of a dictionary, and not in the keys. A loop took it from a parameter, so it may be a
# key.
NOT_IN_KEYS, ITERATED = "not in keys", "iterated"
# It was resolved against a base URL, which changes how a parser reads it.
REBASED = "rebased"
SAFE_SCHEME, URL_ENCODED, JSON = "safe scheme", "url-encoded", "json"
# Starts the fact that a value has passed one of the checks in `checks.py`.
PASSED = "passed"
# It may be part of a host; or it follows a text that is not known, which may well end the host.
IN_HOST, AFTER_BASE = "in a host", "after a base"
IN_TAG, IN_LINK, IN_SCRIPT = "in a tag", "in a link", "in a script"

# Some facts make a value harmless only together.
_IMPLIED = (
    ({RESOLVED, "within a base"}, PATH),
    ({"no ..", "relative"}, PATH),
    ({"starts /", "not //"}, REDIRECT),
    ({"no scheme", "no host", "not //"}, REDIRECT),
    *(({REBASED, "rebased host"}, code) for code in (SSRF, REDIRECT)),
    *(({f"starts {quote}", f"ends {quote}", f"no inner {quote}"}, CODE) for quote in "'\""),
    *(({f"between {quote}", f"no {quote}"}, code) for quote in "'\"" for code in (SQL, XPATH)),
    ({"between `", "no `"}, SQL),
    *(({f"between {quote}", f"doubled {quote}"}, SQL) for quote in "'\"`"),
)


@lru_cache(maxsize=1024)
def with_implied(facts: frozenset[str]) -> frozenset[str]:
    return facts.union(rule for needed, rule in _IMPLIED if needed <= facts)


def only_for(codes: Iterable[str]) -> frozenset[str]:
    """The facts of a value that can harm the sinks of just these rules."""
    return frozenset(get_args(FlowCode)).difference(codes)


def is_harmless(facts: frozenset[str], code: str, form: str = "text") -> bool:
    if EVERYWHERE in facts:
        return True
    if form == "option":
        return not facts.isdisjoint((NO_OPTION, RESOLVED))
    if code in facts or (form == "operand" and TEXT in facts):
        return True
    if code == XSS:
        return html_danger(facts) is None
    return code in (SSRF, REDIRECT) and URL_ENCODED in facts and IN_HOST not in facts


@lru_cache(maxsize=1024)
def html_danger(facts: frozenset[str]) -> str | None:
    """The place in a page at which a value can do harm, if any. An entity is as good as no character."""

    def lacks(char: str) -> bool:
        return f"no {char}" in facts or f"entity {char}" in facts

    if IN_TAG in facts and not {"no whitespace", "no >"} <= facts:
        return "a tag, outside quotes"
    if IN_LINK in facts and facts.isdisjoint((SAFE_SCHEME, REDIRECT, "no :")):
        return "a link, which may start with `javascript:`"
    if IN_SCRIPT in facts and not (JSON in facts and lacks("<")):
        return "a script"
    for quote in "\"'":
        # The browser decodes an attribute's entities before it runs the handler.
        if f"in handler {quote}" in facts and (f"no {quote}" not in facts or f"entity {quote}" in facts):
            return "an event handler"
        if f"in string {quote}" in facts and not (lacks(quote) and lacks("<")):
            return "a script's string"
        if f"in attribute {quote}" in facts and not lacks(quote):
            return "an attribute"
    is_in_attribute = not facts.isdisjoint((IN_TAG, 'in attribute "', "in attribute '"))
    return None if is_in_attribute or lacks("<") else "text"
