"""Where the end of some HTML lies: in text, a tag, an attribute or a script."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from liftls.analyses.taint.domain.facts import IN_LINK, IN_SCRIPT, IN_TAG
from liftls.models.library import words

_TAG_START = re.compile(r"<!--|<(/?[a-zA-Z][^\s/>]*)")
_IN_TAG = re.compile(r""">|([^\s"'>/=]*)\s*=\s*(["']?)""")
_END_OF_BARE_VALUE = re.compile(r"[\s>]")
_SCRIPT_TOKEN = re.compile(r"""\\.|["'`\n]|//[^\n]*\n|/\*.*?\*/""", re.DOTALL)
# A piece of a tag that is built apart from the tag's name.
_LOOSE_ATTRIBUTE = re.compile(r"""\s[a-z-]+=(["'])[^"'<>]*\Z""")
_SCHEME_TO_COME = re.compile(r"\s*(?:[a-z]*|javascript:.*)", re.IGNORECASE | re.DOTALL)


class Position(NamedTuple):
    """`value` is what the attribute holds so far, and `string` the quote that is open in a script."""

    mode: Literal["text", "comment", "tag", "attribute", "script"] = "text"
    tag: str = ""
    attribute: str = ""
    quote: str = ""
    value: str = ""
    string: str = ""

    def after(self, text: str) -> Position:
        position, at = self, 0
        while at < len(text):
            position, at = position._advanced(text, at)
        return position

    def _advanced(self, text: str, at: int) -> tuple[Position, int]:
        match self.mode:
            case "text":
                if found := _TAG_START.search(text, at):
                    return Position("tag", found[1].lower()) if found[1] else Position("comment"), found.end()
            case "comment":
                if (end := text.find("-->", at)) >= 0:
                    return Position(), end + 3
            case "tag":
                if (found := _IN_TAG.search(text, at)) and found[0] == ">":
                    return Position("script" if self.tag == "script" else "text"), found.end()
                if found:
                    return Position("attribute", self.tag, found[1].lower(), found[2]), found.end()
            case "attribute":
                found = (re.compile(self.quote) if self.quote else _END_OF_BARE_VALUE).search(text, at)
                if found:
                    is_markup = self.attribute == "type" and re.search(
                        "template|html", text[at : found.start()]
                    )
                    return Position(
                        "tag", "" if is_markup else self.tag
                    ), found.end() if self.quote else found.start()
                return self._replace(value=self.value + text[at:]), len(text)
            case "script":
                if found := re.compile("(?i)</script").search(text, at):
                    return Position("tag"), found.end()
                return self._replace(string=_open_string(self.string, text[at:])), len(text)
        return self, len(text)

    @property
    def facts(self) -> frozenset[str]:
        """What a value that stands here is known to stand in. Plain text has none."""
        if self.mode == "script":
            return frozenset([f"in string {self.string}" if self.string in ('"', "'") else IN_SCRIPT])
        if self.mode != "attribute" or not self.quote:
            return frozenset([IN_TAG] if self.mode in ("tag", "attribute") else ())
        found = {f"in attribute {self.quote}"}
        if self.attribute.startswith("on"):
            string = _open_string("", self.value)
            found.add(f"in handler {string}" if string in ('"', "'") else IN_SCRIPT)
        elif f"{self.tag} {self.attribute}" in words("link-attributes") and _SCHEME_TO_COME.fullmatch(
            self.value
        ):
            found.add(IN_LINK)
        return frozenset(found)


def _open_string(quote: str, script: str) -> str:
    at = 0
    while found := _SCRIPT_TOKEN.search(script, at):
        token, at = found[0], found.end()
        if quote and token[0] == "/":  # It is no comment there.
            at = found.start() + 1
        elif token == quote or (token == "\n" and quote != "`"):
            quote = ""
        elif not quote and token in "\"'`":
            quote = token
    return quote


@lru_cache(maxsize=256)
def facts_after(text: str) -> frozenset[str]:
    if "<" in text:
        return Position().after(text).facts
    loose = _LOOSE_ATTRIBUTE.search(text)
    return frozenset([f"in attribute {loose[1]}"] if loose else ())
