"""The error that reaches users."""


class LiftlsError(Exception):
    """Bad input or a bad environment. The message says what is wrong and what to do."""
