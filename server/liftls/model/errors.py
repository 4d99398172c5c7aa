"""The errors that reach users, and the wording of messages."""


class LiftlsError(Exception):
    """Bad input or a bad environment. The message says what is wrong and what to do."""


class Unfit(LiftlsError):
    """A value cannot go where it is meant to. The message is a reason, to end a sentence with."""


def sentence(text: str) -> str:
    """A reason as a sentence of its own."""
    return text[:1].upper() + text[1:] + ("" if text.endswith(("?", ".")) else ".")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
