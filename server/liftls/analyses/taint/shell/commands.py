"""Count how often each value in a command is parsed as shell syntax.

Each *reading* takes off one layer of quotes. In the script `cat ?` the value has one reading, in
`ssh host cat ?` two, and in the argument list `["cat", ?]` none.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from liftls.analyses.taint.domain.values import GAP
from liftls.analyses.taint.shell.lexer import ASSIGNMENT, FIRST_MARKER, MARKER, Command, Lexer
from liftls.models.library import tables, words
from liftls.models.schema import Launcher

# The readings of a value that no POSIX quoting protects, such as one in Python code or in `cmd /c`.
UNQUOTABLE = 8
_WINDOWS_SCRIPT = re.compile(r"\.(?:bat|cmd)$", re.IGNORECASE)
_WINDOWS_PATH = re.compile(r"^\W?[a-z]:\\|\.(?:exe|ps1)\W?$", re.IGNORECASE)


class Use(NamedTuple):
    """What becomes of one value."""

    readings: int = 0
    # The quote that is open around it at its first reading.
    quote: str = ""
    # Whether it names a program or a script's file.
    is_program: bool = False
    # Whether it is, with nothing around it, the script that a program is given.
    is_script: bool = False


@lru_cache(maxsize=256)
def uses_in_script(text: str) -> tuple[Use, ...]:
    """The use of each gap in a text that a shell runs."""
    (marked,) = _marked([text])
    reader = _Reader(marked)
    reader.script(marked, 1)
    return tuple(reader.uses.values())


def uses_in_arguments(arguments: Sequence[str]) -> list[list[Use]]:
    """For each item of an argument list, the use of each of its gaps."""
    marked = _marked(arguments)
    reader = _Reader("".join(marked))
    reader.command(marked, 0)
    return [[reader.uses[marker] for marker in MARKER.findall(word)] for word in marked]


def is_for_windows(script: str) -> bool:
    """Whether a script starts with a command that only Windows has."""
    first = next(iter(script.split()), "")
    return first.lower() in words("windows-commands") or bool(_WINDOWS_PATH.search(first))


def _marked(texts: Iterable[str]) -> list[str]:
    numbers = count(FIRST_MARKER)
    return [re.sub(GAP, lambda _: chr(next(numbers)), MARKER.sub("_", text)) for text in texts]


def _launcher(word: str) -> Launcher | None:
    name = re.sub(r"[\d.]*(?:\.exe)?$", "", re.split(r"[/\\]", word)[-1].lower()) or word
    return tables().launchers.get(name)


def _parsed(launcher: Launcher, arguments: Sequence[str]) -> tuple[list[str], list[str] | None]:
    """The scripts that a launcher's options give, and the rest of its words. None if those are mere data."""
    scripts, rest, operands = [], list(arguments), launcher.operands
    while rest:
        option, equals, value = rest[0].partition("=")
        if launcher.script_option and re.fullmatch(launcher.script_option, option):
            rest = [value, *rest[1:]] if equals else rest[1:]
            if launcher.script_takes_rest:
                return [" ".join(rest)], []
            while rest[1:] and rest[0].startswith("-"):  # As in `sh -c -e script`.
                del rest[0]
            scripts += rest[:1]
            del rest[:1]
        elif launcher.final_option and re.fullmatch(launcher.final_option, option):
            return scripts, None
        elif option in launcher.value_options and not equals:
            del rest[:2]
        elif option.startswith("-") or (launcher.rest == "command" and ASSIGNMENT.match(rest[0])):
            del rest[0]
        elif operands or launcher.rest == "data":
            operands = max(operands - 1, 0)
            del rest[0]
        else:
            break
    return scripts, rest


class _Reader:
    def __init__(self, text: str) -> None:
        self.uses = dict.fromkeys(MARKER.findall(text), Use())

    def _note(self, text: str, readings: int, is_script: bool = False) -> None:
        for marker in MARKER.findall(text):
            if (use := self.uses[marker]).readings < readings:
                self.uses[marker] = use._replace(readings=min(readings, UNQUOTABLE), is_script=is_script)

    def _note_program(self, word: str) -> None:
        for marker in MARKER.findall(word.rpartition("/")[2]):
            self.uses[marker] = self.uses[marker]._replace(is_program=True)

    def script(self, text: str, readings: int) -> None:
        self._note(text, readings, is_script=len(text.strip()) == 1)
        if readings >= UNQUOTABLE or not MARKER.search(text):
            return
        if is_for_windows(text):
            self._note(text, UNQUOTABLE)
        lexer = Lexer(text)
        self._note("".join(lexer.unquotable), UNQUOTABLE)
        for marker, quote in lexer.quotes.items():
            if readings == 1:
                self.uses[marker] = self.uses[marker]._replace(quote=quote)
            else:
                self._note(marker, UNQUOTABLE)
        for pipeline in lexer.pipelines:
            self._pipeline(pipeline, readings)

    def _pipeline(self, commands: list[Command], readings: int) -> None:
        # The words that shape what flows down the pipe, and those that are printed into it as they are.
        upstream = printed = ""
        for command in commands:
            consumer = self.command(command.words, readings)
            upstream += "".join(command.inputs)
            if consumer:
                self._note(upstream if consumer.language == "shell" else printed, UNQUOTABLE)
            upstream += "".join(command.words)
            if not words("printing-commands").isdisjoint(command.words[:2]):
                printed += "".join(command.words)

    def command(self, given: Sequence[str], readings: int) -> Launcher | None:
        """Follow a command's words. The result is the launcher that parses its standard input, if any."""
        rest = list(given)
        while rest and (rest[0] in words("shell-keywords") or ASSIGNMENT.match(rest[0])):
            del rest[0]
        consumer = None
        while rest:
            program, *arguments = rest
            self._note_program(program)
            if _WINDOWS_SCRIPT.search(program):
                self._note("".join(arguments), UNQUOTABLE)
            if MARKER.fullmatch(program) and arguments and _launcher(arguments[0]):
                rest = arguments  # An unknown word ahead of a launcher is a wrapper such as `sudo`, or empty.
                continue
            if not (launcher := _launcher(program)):
                return self._behind_unknown(arguments, readings) or consumer
            scripts, following = _parsed(launcher, arguments)
            rest = following or []
            if launcher.rest == "joined" and rest:
                scripts.append(" ".join(rest))
            elif launcher.rest == "script" and not scripts:
                scripts = rest[:1]
            elif launcher.rest == "file" and rest and not scripts:
                self._note_program(rest[0])
            for script in scripts:
                self.script(script, readings + 1 if launcher.language == "shell" else UNQUOTABLE)
            is_alone = launcher.stdin == "alone" and not scripts and following == []
            # `xargs -I` splices its input into the script.
            is_fed = consumer and launcher.language == "shell" and any("{}" in script for script in scripts)
            if launcher.stdin == "always" or is_alone or is_fed:
                consumer = launcher
            if launcher.rest != "command":
                break
        return consumer

    def _behind_unknown(self, arguments: Sequence[str], readings: int) -> Launcher | None:
        """Any program may start others, as `docker exec` does, so look for an interpreter's `-c`."""
        for index, word in enumerate(arguments):
            launcher = _launcher(word)
            if launcher and launcher.is_distinctive and _parsed(launcher, arguments[index + 1 :])[0]:
                return self.command(arguments[index:], readings)
        return None
