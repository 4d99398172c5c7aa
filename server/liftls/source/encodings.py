"""Decode source files as Python does, so that they encode back to the same bytes."""

from __future__ import annotations

import codecs
import re
from typing import NamedTuple

from liftls.errors import LiftlsError

_DECLARATION = re.compile(
    rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)"
)


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes) -> Decoded:
    """Read `data` by its byte order mark or coding declaration. Line endings stay as they are.

    Raises:
        LiftlsError: If the bytes are not text in that encoding.
    """
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise LiftlsError("the file is UTF-16, which Python does not read; save it as UTF-8")
    declared = _DECLARATION.match(data)
    encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    if declared and encoding == "utf-8":
        # Emacs appends the line-ending convention to the name.
        encoding = re.sub(r"-(unix|dos|mac)$", "", declared[1].decode("ascii"))
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise LiftlsError(
            f"line {line} is not valid {encoding}; save the file as UTF-8 or declare its encoding"
        ) from None
    except (LookupError, UnicodeError):
        raise LiftlsError(f"the file declares the unknown encoding `{encoding}`; correct that line") from None
    if "\0" in text:
        raise LiftlsError("the file contains null bytes, so it is not Python source")
    return Decoded(text, encoding)
