"""The outside command: where it may come from, how it is run, and the signal that ends its reply."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from liftls.errors import LiftlsError
from liftls.formats.decoding import mistakes_in
from liftls.process.commands import run_command

Kind = Literal["BLOCKED", "FOUND", "INCONCLUSIVE", "CONTINUE"]

_PRECEDENCE: tuple[Kind, ...] = ("BLOCKED", "FOUND", "INCONCLUSIVE", "CONTINUE")
_MOST_BYTES = 1_000_000
_MODEL = "{model}"
_START = "[[LIFTLS:"
# Models often format the line as code or in bold.
_DRESS = " \t`*"
_SIGNAL = re.compile(rf"({'|'.join(_PRECEDENCE)})(?::(.*))?\]\][\s`*.,]*")
# What may stand before a signal at the very end: a bullet or a sentence, but no quotation.
_LEAD_IN = re.compile(r"-|[^>].*[.:!?]")
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Signal(NamedTuple):
    kind: Kind
    text: str


class Reply(NamedTuple):
    """A command's output: its `text` without the signals, and a `fault` if it failed."""

    text: str
    signal: Signal | None
    fault: str | None = None


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    agent: str = ""
    model: str = ""
    timeout: float = Field(default=300, gt=0)


@dataclass(frozen=True, slots=True)
class Agent:
    command: tuple[str, ...]
    model: str
    seconds: float
    folder: Path

    @property
    def name(self) -> str:
        """The command's name for the log, without its arguments, which may hold a secret."""
        return f"`{os.path.basename(self.command[0])}`" + (
            f" with the model `{self.model}`" if self.model else ""
        )

    def ask(self, prompt: str) -> Reply:
        stdin = prompt.encode(errors="replace")
        try:
            ended = run_command(self.command, self.folder, self.seconds, stdin=stdin, max_output=_MOST_BYTES)
        except OSError as error:
            return Reply("", None, f"The command {self.name} cannot be run: {error.strerror}.")
        text, signal = split_reply(ended.output)
        if ended.stopped == "timeout":
            unit = "second" if self.seconds == 1 else "seconds"
            fault = f"was stopped after {self.seconds:g} {unit}; `--timeout` gives it longer"
        elif ended.stopped:
            fault, text = "was stopped, since it flooded its output", text[:2000]
        elif ended.code:
            last = _COLOURS.sub("", ended.errors).strip().rpartition("\n")[2][:300]
            how = f"exit code {ended.code}" if ended.code > 0 else f"signal {-ended.code}"
            fault = f"failed with {how}" + (f": {last.removesuffix('.')}" if last else "")
        else:
            return Reply(text, signal)
        return Reply(text, None, f"The command {self.name} {fault}.")


def split_reply(output: str) -> tuple[str, Signal | None]:
    """Split output into text and a signal, which must be on its own line or follow the last sentence."""
    lines, signals = list[str](), dict[str, str]()
    given = re.split(r"\r\n?|\n", _COLOURS.sub("", output).rstrip())
    for number, line in enumerate(given, 1):
        before, *rest = line.split(_START)
        lead, found = before.strip(_DRESS), [match for line in rest if (match := _SIGNAL.fullmatch(line))]
        is_placed = not lead or (number == len(given) and _LEAD_IN.fullmatch(lead))
        if is_placed and rest and len(found) == len(rest):
            signals |= {match[1]: (match[2] or "").strip() for match in found}
            if lead not in ("", "-"):
                lines.append(before.rstrip())
        else:
            lines.append(line.rstrip())
    return "\n".join(lines).strip("\n"), next(
        (Signal(name, signals[name]) for name in _PRECEDENCE if name in signals), None
    )


def settings_file() -> Path:
    return platformdirs.user_config_path("liftls", appauthor=False) / "settings.toml"


def chosen_agent(command: str | None, model: str | None, seconds: float | None, folder: Path) -> Agent | None:
    """The command from flags or the user's settings, and never from a project. `""` means none.

    Raises:
        LiftlsError: If the settings are not valid, or the command names no program.
    """
    if command is not None and not command.strip():
        return None
    own = _own_settings()
    if not (line := command or own.agent).strip():
        return None
    try:
        words = shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
    except ValueError as error:
        raise LiftlsError(f"The command cannot be split into words: {str(error).lower()}.") from None
    # The settings' model is for the settings' command.
    model = model or ("" if command else own.model)
    if "\0" in line + model:
        raise LiftlsError("The command or the model holds a null character.")
    if any(_MODEL in word for word in words):
        if not model:
            raise LiftlsError(f"The command has `{_MODEL}` in it; name one with `--model`.")
        words = [word.replace(_MODEL, model) for word in words]
    elif model:
        words += ["--model", model]
    # A relative path in the settings would otherwise pick a program out of whatever project is at hand.
    program = _program(words[0], folder if command else settings_file().parent)
    return Agent((program, *words[1:]), model, seconds or own.timeout, folder)


def _program(name: str, base: Path) -> str:
    name = os.path.expanduser(name)
    folders = os.pathsep.join(folder for folder in os.get_exec_path() if os.path.isabs(folder))
    found = shutil.which(base / name if os.path.dirname(name) else name, path=folders)
    if not found:
        raise LiftlsError(
            f"There is no program `{name}`, or it may not be run; the command runs without a shell."
        )
    return str(found)


def _own_settings() -> _Settings:
    file = settings_file()
    try:
        data = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        if stray := next((key for key in data if key != "investigate"), None):
            raise ValueError(f"`{stray}` is unknown; the settings go under `[investigate]`")
        return _Settings.model_validate(data.get("investigate", {}))
    except (FileNotFoundError, NotADirectoryError):
        return _Settings()
    except OSError as error:
        raise LiftlsError(f"{file} cannot be read: {error.strerror}.") from None
    except ValidationError as error:
        raise LiftlsError(f"{file} is not valid: {mistakes_in(error)}.") from None
    except ValueError as error:
        raise LiftlsError(f"{file} is not valid: {error}.") from None
