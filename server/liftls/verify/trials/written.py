"""The calls of a constructor with literal arguments that the code, its doctests or its messages spell out."""

from __future__ import annotations

import ast
import itertools
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

from liftls.data.jobs import Class, Job
from liftls.syntax.nodes import Passing
from liftls.verify.trials.recipes import Formal, Given, suits

_MOST = 4
_ARGUMENTS = r"\((?:[^()\n]|\([^()\n]*\)){1,100}\)"


def written_calls(job: Job, cls: Class, formals: Sequence[Formal]) -> list[Given]:
    pattern = re.compile(rf"\b{re.escape(cls.name.rpartition('.')[2])}({_ARGUMENTS})")
    sources = (cls.docstring, *(function.source for function in job.functions.values()))
    texts = dict.fromkeys(text for source in sources for text in pattern.findall(source))
    return list(itertools.islice(filter(None, (_read(text, formals) for text in texts)), _MOST))


def _read(text: str, formals: Sequence[Formal]) -> Given | None:
    """The arguments in a text, if they are all literals of the right types."""
    names = [formal.name for formal in formals if formal.passing in (Passing.POSITIONAL_ONLY, Passing.EITHER)]
    rest = [formal.name for formal in formals if formal.passing is Passing.VAR_POSITIONAL]
    with suppress(SyntaxError, ValueError, TypeError), warnings.catch_warnings(action="ignore"):
        call = ast.parse(f"f{text}", mode="eval").body
        if isinstance(call, ast.Call) and rest and len(call.args) > len(names):
            call.args[len(names) :] = [ast.Tuple(call.args[len(names) :])]
            names += rest
        if isinstance(call, ast.Call) and len(call.args) <= len(names):
            passed = [*zip(names, call.args, strict=False), *((k.arg or "", k.value) for k in call.keywords)]
            given = {name: ast.literal_eval(node) for name, node in passed}
            fitting = [
                f for f in formals if f.name in given and (f.is_guessed or suits(given[f.name], f.shape))
            ]
            is_whole = all(formal.has_default or formal.name in given for formal in formals)
            if is_whole and len(fitting) == len(given) and "..." not in text:
                return given
    return None
