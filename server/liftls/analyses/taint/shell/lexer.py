"""Split a POSIX shell script into pipelines of commands, and those into words with their quotes removed.

A *marker* is a private-use character that stands for a value whose text is not known.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

FIRST_MARKER = 0xF0000
MARKER = re.compile("[\U000f0000-\U000fffff]")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)

_REDIRECTION = re.compile(r"<<<|<<-?|&>>?|[<>][&>|]?")
_SEPARATOR = re.compile(r"&&|\|\||\|&?|[;&\n()]")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w*)[^}]*\}?)")
_ARITHMETIC = re.compile(r"\$\(\(.*?(?:\)\)|\Z)", re.DOTALL)
_BACKTICKS = re.compile(r"`[^`]*`?")
_DEEPEST = 16


@dataclass(slots=True)
class Command:
    words: list[str] = field(default_factory=list)
    # What `<` and `<<<` give it to read.
    inputs: list[str] = field(default_factory=list)


class Lexer:
    """It accepts any text, since a script may be read while it is only partly built."""

    def __init__(self, text: str) -> None:
        self._text, self._at, self._depth = text, 0, 0
        self._variables: dict[str, str] = {}
        self.pipelines: list[list[Command]] = []
        # The markers between quotes, each with that quote.
        self.quotes: dict[str, str] = {}
        # The markers where quotes mean something else or nothing, as in a comment or a here-document.
        self.unquotable: set[str] = set()
        self._script()

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _skip_to(self, end: int) -> None:
        end = len(self._text) if end < 0 else end
        self.unquotable.update(MARKER.findall(self._text, self._at, end))
        self._at = end

    def _script(self) -> None:
        """Read to the end of the text, or of the command substitution that is open."""
        pipeline, redirection, delimiter, subshells = [Command()], "", None, 0
        self.pipelines.append(pipeline)
        while self._at < len(self._text):
            char = self._text[self._at]
            if char in " \t":
                self._at += 1
            elif char == "#":
                self._skip_to(self._text.find("\n", self._at))
            elif found := self._take(_REDIRECTION):
                redirection = found[0]
            elif found := self._take(_SEPARATOR):
                subshells += (char == "(") - (char == ")")
                if self._depth and subshells < 0:
                    return
                if char == "\n" and delimiter is not None:
                    self._here_document(delimiter)
                    delimiter = None
                if found[0] not in ("|", "|&"):
                    self.pipelines.append(pipeline := [])
                pipeline.append(Command())
                redirection = ""
            else:
                word = self._word()
                if redirection in ("<<", "<<-"):
                    delimiter = word
                else:
                    self._add(pipeline[-1], word, redirection)
                redirection = ""

    def _add(self, command: Command, word: str, redirection: str) -> None:
        is_descriptor = word.isdecimal() and self._text.startswith(("<", ">"), self._at)
        if redirection in ("<", "<<<"):
            command.inputs.append(word)
        elif not redirection and not is_descriptor:
            command.words.append(word)
            if assigned := ASSIGNMENT.fullmatch(word):
                self._variables[assigned[1]] = "".join(MARKER.findall(assigned[2]))

    def _here_document(self, delimiter: str) -> None:
        last = re.compile(rf"^\t*{re.escape(delimiter)}$", re.MULTILINE).search(self._text, self._at)
        self._skip_to(last.end() if last else -1)

    def _word(self) -> str:
        word = quote = ""
        while self._at < len(self._text):
            char = self._text[self._at]
            if not quote and char in " \t\n;&|()<>":
                break
            if char in "$`\\" and quote != "'":
                word += self._expansion(quote)
                continue
            self._at += 1
            if char in "'\"" and quote in ("", char):
                quote = "" if quote else char
                continue
            word += char
            if quote and MARKER.match(char):
                self.quotes[char] = quote
        return word

    def _expansion(self, quote: str) -> str:
        """What an escape, a variable or a substitution adds to a word: of the last two, only markers."""
        start, pair = self._at, self._text[self._at : self._at + 2]
        if pair[0] == "\\" or MARKER.search(pair):
            self._skip_to(start + len(pair))
            return "" if pair == "\\\n" else pair if quote and pair[1:] not in '$`"\\' else pair[1:]
        if found := self._take(_VARIABLE) or self._take(_ARITHMETIC) or self._take(_BACKTICKS):
            self.unquotable.update(MARKER.findall(found[0]))
            return "$" + self._variables.get(found[found.lastindex or 0], "")
        if pair != "$(" or self._depth >= _DEEPEST:
            self._at += 1
            return "$"
        self._at, self._depth = start + 2, self._depth + 1
        self._script()
        self._depth -= 1
        return "$" + "".join(MARKER.findall(self._text, start, self._at))
