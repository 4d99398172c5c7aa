"""Escape text for Markdown."""

from __future__ import annotations

import re

# What would start markup, a link or HTML.
_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~$#]|(?<=\w):(?=//)|(?<=www)\.|@")
_CODE = re.compile(r"(``.+?``|`[^`]+`)")


class Markup:
    """Writes Markdown with users' text escaped, or else plain text."""

    def __init__(self, is_markdown: bool) -> None:
        self.is_markdown = is_markdown

    def prose(self, text: str) -> str:
        """Text on one line. Only its code spans keep their meaning."""
        text = " ".join(text.split())
        if not self.is_markdown:
            return text
        parts = _CODE.split(text)
        return "".join(
            self.code(part.strip("`")) if i % 2 else _SPECIAL.sub(r"\\\g<0>", part)
            for i, part in enumerate(parts)
        )

    def code(self, text: str) -> str:
        fence = "`" * (_longest_run(text) + 1)
        text = " ".join(text.split())
        return f"{fence} {text} {fence}" if "`" in text or not text else f"{fence}{text}{fence}"

    def strong(self, text: str) -> str:
        return f"**{text}**" if self.is_markdown else text

    def block(self, text: str) -> str:
        fence = "`" * max(_longest_run(text) + 1, 3)
        return f"{fence}python\n{text}\n{fence}" if self.is_markdown else text


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
