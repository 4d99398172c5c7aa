"""Decide which value of a call is run as SQL or by a shell."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import PureWindowsPath

from liftls.analysis.library import Sink, driver_of, words
from liftls.analysis.taint.values import CLEAN, Value
from liftls.analysis.view import View
from liftls.model import code

_SCRIPT_FLAG = re.compile(r"-[a-z]*c|/[ck]|-command", re.IGNORECASE)


def interpreted(sink: Sink, call: code.Call, values: Mapping[code.Node, Value]) -> Value | None:
    """The value that the call interprets, given the `values` of its arguments."""
    if sink.form == "varargs":
        return _script([values[arg.value] for arg in call.args if not arg.keyword])
    argument = call.argument(0, *sink.keywords)
    if argument is None:
        return None
    value = values[argument]
    if sink.form == "text":
        return value
    options = [values[arg.value] for arg in call.args if arg.keyword == "shell"]
    options += [
        (values[arg.value].entries or {}).get("shell", CLEAN) for arg in call.args if arg.star == "**"
    ]
    if sink.form == "shell-option" and any(option.constant in (True, 1) for option in options):
        # With a list, the shell runs only the first item.
        return value.items[0] if value.items else value
    return _script(value.items or ())


def _script(argv: Sequence[Value]) -> Value | None:
    """What follows `sh -c`, also behind a launcher such as `sudo` or `env`."""
    in_shell = False
    for word, following in pairwise(argv):
        if in_shell and _SCRIPT_FLAG.fullmatch(word.text):
            return following
        in_shell = PureWindowsPath(word.text).stem.lower() in words("shells") or (
            in_shell and word.text.startswith("-")
        )
    return None


def is_on_database(view: View, call: code.Call) -> bool:
    """Whether a call's receiver shows that its text is SQL, whatever that text is."""
    if not isinstance(call.func, code.Attr) or call.name != "execute":
        return False
    holder = call.func.value
    name = holder.name if isinstance(holder, code.Call) else (code.dotted(holder) or "").rpartition(".")[2]
    return bool(driver_of(view.called(call))) or name.lstrip("_").lower() in words("database-handles")
