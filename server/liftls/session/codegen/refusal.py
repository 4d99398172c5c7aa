"""The helper that each regression test carries. It is copied as text, and liftls never calls it."""

import ast
import contextlib
import inspect
import re
import traceback
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def unless_refused(function: Any, /, **arguments: Any) -> Iterator[None]:
    """Pass if a precondition now rules the call out, or the docstring lists what it raises."""
    function, is_valid = inspect.unwrap(function), True
    for line in re.findall(r"(?m)^\s*pre: *(.+)", function.__doc__ or ""):
        with contextlib.suppress(Exception):
            is_valid = is_valid and bool(eval(line, {**function.__globals__, **arguments}))
    try:
        yield
    except Exception as error:
        if is_valid and not is_refusal(function, error):
            raise


def is_refusal(function: Any, error: Exception) -> bool:
    name, frames = type(error).__name__, list(traceback.walk_tb(error.__traceback__))[2:]
    lines = [line for frame, line in frames if frame.f_code is function.__code__]
    if not lines:  # A decorator raised it. Once the body has run, icontract's has a result.
        has_run = any("result" in frame.f_locals for frame, _ in frames)
        return name == "PreContractError" or (name == "ViolationError" and not has_run)
    if re.search(rf"(?is)\braises?\b.*\b{name}\b", function.__doc__ or ""):
        return True
    module = ast.parse("".join(inspect.findsource(function)[0]))
    functions = [
        node for node in ast.walk(module) if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
    ]
    own = [node for node in functions if node.name == function.__name__ and node.lineno <= lines[0]]
    definition = max(own, key=lambda node: node.lineno)
    for statement in definition.body[bool(ast.get_docstring(definition)) :]:
        check = statement.body[-1] if isinstance(statement, ast.If) else statement
        if not isinstance(check, (ast.Raise, ast.Assert)):
            return False
        if check.lineno <= lines[0] <= (check.end_lineno or 0):
            return isinstance(check, ast.Raise) or name == "AssertionError"
    return False
