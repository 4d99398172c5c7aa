"""Tell Python source from other files. A notebook or a JSON file parses as Python, and has no holes."""

from __future__ import annotations

import re
from pathlib import Path

from liftls.errors import LiftlsError
from liftls.source.encodings import Decoded, decode
from liftls.syntax.parser import compile_error

NOTEBOOK = "it is a Jupyter notebook, and liftls does not read those yet"

# pre-commit passes all of these as Python.
_PYTHON_SUFFIXES = {".py", ".pyi", ".pyw", ".pyt", ".wsgi", ".tac", ".gyp", ".gypi"}
# Files of these kinds are refused without being read.
_OTHER_SUFFIXES = {".md", ".rst", ".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".pyx", ".js", ".rb"}
# Python goes by these too, but so do other languages.
_AMBIGUOUS_SUFFIXES = {"", ".spec", ".rpy", ".cgi", ".fcgi"}
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#![^\r\n]*\b(?:python|pypy|uv run|pipx run)")
_NOTEBOOK_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|metadata|nbformat|nbformat_minor)"\s*:')
# An import, a definition or a call, which data and prose lack.
_CODE = re.compile(r"(?m)^[ \t]*(?:(?:import|from|def|class|async) |[\w.]+(?: ?= ?[\w.]+)?\()")


class NotPython(LiftlsError):
    """A file is of some other kind."""


def check_suffix(path: Path) -> None:
    """Raises `NotPython` if the name alone shows that."""
    if (suffix := path.suffix.lower()) == ".ipynb":
        raise NotPython(NOTEBOOK)
    if suffix in _OTHER_SUFFIXES:
        raise NotPython(f"it is a {suffix} file, not Python source")


def decode_python(path: Path, data: bytes) -> Decoded:
    """A file is Python by its suffix, by its `#!` line, or else if it parses and has code in it.

    Short programs in many languages parse as Python, so another suffix or interpreter rules that out.

    Raises:
        LiftlsError: If it cannot be decoded, or as `NotPython`.
    """
    if _NOTEBOOK_JSON.match(data):
        raise NotPython(NOTEBOOK)
    if path.suffix.lower() in _PYTHON_SUFFIXES or _SHEBANG.match(data):
        return decode(data)
    try:
        decoded = decode(data)
    except LiftlsError:
        raise NotPython("it is not Python source: it is binary, or in an unknown encoding") from None
    if data.startswith(b"#!"):
        raise NotPython("it is not Python source: its `#!` line names another interpreter")
    # A template such as `settings.py.example` is Python.
    may_be_python = path.suffix.lower() in _AMBIGUOUS_SUFFIXES or ".py" in path.suffixes
    if not (may_be_python and _CODE.search(decoded.text)) or compile_error(decoded.text):
        raise NotPython(
            "it is not Python source: it has no `.py` suffix or `#!` line for Python"
            + (", and does not read as Python code" if may_be_python else "")
        )
    return decoded
