"""The errors that reach users, and the wording of messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class LiftlsError(Exception):
    """Bad input or a bad environment. The message says what is wrong and what to do."""


class Unfit(LiftlsError):
    """A value cannot go where it is meant to. The message is a reason, to end a sentence with."""


def sentence(text: str) -> str:
    """A reason as a sentence of its own."""
    return text[:1].upper() + text[1:] + ("" if text.endswith(("?", ".")) else ".")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt `word`."""
    nearest = get_close_matches(word, sorted(known), n=1)
    return f"; did you mean `{nearest[0]}`?" if nearest else ""
