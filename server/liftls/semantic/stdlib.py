"""What the standard library of a Python version defines."""

from __future__ import annotations

import ast
import sys
from functools import cache
from typing import Literal, NamedTuple

from liftls.semantic.libraries import Declaration, Environment, decorator_names
from liftls.semantic.libraries import Version as Version
from liftls.semantic.mro import calculate_mro


class StandardName(NamedTuple):
    """`module` is what has to be imported to reach it."""

    kind: Literal["module", "class", "exception", "function", "value"]
    module: str


def is_standard(dotted: str) -> bool:
    return dotted.partition(".")[0] in sys.stdlib_module_names


@cache
def member(dotted: str, version: Version) -> StandardName | None:
    """What a name such as `json.JSONDecodeError` is, or None if there is no such thing."""
    if not is_standard(dotted):
        return None
    library, module, steps = _standard_library(version), dotted, list[str]()
    while module and not library.file_of(module):
        module, _, step = module.rpartition(".")
        steps.insert(0, step)
    if not (module and steps):
        return StandardName("module", module) if module else None
    found = library.member(Declaration(module), steps[0])
    statement = library.statement(found) if found else None
    if not (found and statement) or "type_check_only" in decorator_names(statement):
        return None
    if steps[1:] or isinstance(statement, ast.Assign | ast.AnnAssign):
        return StandardName("value", module)
    if not isinstance(statement, ast.ClassDef):
        return StandardName("function", module)
    is_exception = "builtins.BaseException" in calculate_mro(found.dotted, library.bases)
    return StandardName("exception" if is_exception else "class", module)


@cache
def _standard_library(version: Version) -> Environment:
    return Environment((), version, sys.platform)
