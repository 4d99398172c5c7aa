"""Write recorded calls as a module of tests."""

from __future__ import annotations

import ast
import builtins
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from liftls.data.session import Recording
from liftls.semantic.modules import locate
from liftls.semantic.symbols import fresh
from liftls.survey.plan.codebase import Codebase
from liftls.trace.calls import RecordedCall


class Successor(NamedTuple):
    """The function that does another's work now. `arguments` are in terms of the other's parameters."""

    subject: str
    arguments: str | None = None


class Replay(NamedTuple):
    """One call of `subject`, and the source of the arguments that its successor gets for it."""

    subject: str
    call: RecordedCall
    successor: str
    arguments: str

    def __str__(self) -> str:
        return f"{self.successor.partition('::')[2]}({self.arguments})"


def forwarding(text: str) -> ast.Call:
    """Parse a list of arguments, each a name or a literal. Raises `ValueError` for anything else."""
    try:
        call = ast.parse(f"f({text})", mode="eval").body if len(text) < 1000 else None
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            raise ValueError
        for argument in _passed(call):
            if not isinstance(argument, ast.Name):
                ast.literal_eval(argument)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"`{text}` is not a list of arguments, each a parameter or a literal") from None
    return call


def forwarded_names(text: str) -> set[str]:
    return {argument.id for argument in _passed(forwarding(text)) if isinstance(argument, ast.Name)}


def _passed(call: ast.Call) -> list[ast.expr]:
    values = [arg.value if isinstance(arg, ast.Starred) else arg for arg in call.args]
    return values + [keyword.value for keyword in call.keywords]


def replays(
    subject: str, recording: Recording, calls: Iterable[RecordedCall], successor: Successor
) -> list[Replay]:
    """The replays of those calls that can be written as source."""
    marked = [re.fullmatch(r"(=|\*{0,2})([^\W\d]\w*)", parameter) for parameter in recording.parameters]
    parameters = [(match[1], match[2]) for match in marked if match]
    if not recording.is_replayable or len(parameters) < len(marked):
        return []
    order = {"": 0, "*": 1, "=": 2, "**": 3}
    own = (
        f"{name}={name}" if mark == "=" else mark + name
        for mark, name in sorted(parameters, key=lambda parameter: order[parameter[0]])
    )
    template, found = successor.arguments or ", ".join(own), []
    try:
        needed = forwarded_names(template)
    except ValueError:
        return []
    for call in calls:
        texts = {
            name: argument.text or "" for (_, name), argument in zip(parameters, call.arguments, strict=True)
        }
        if call.is_replayable and needed <= texts.keys():
            found.append(Replay(subject, call, successor.subject, _filled(forwarding(template), texts)))
    return found


def _filled(call: ast.Call, texts: Mapping[str, str]) -> str:
    def text(node: ast.expr) -> str:
        if isinstance(node, ast.Starred):
            return f"*{text(node.value)}"
        return texts[node.id] if isinstance(node, ast.Name) else ast.unparse(node)

    parts = [
        *map(text, call.args),
        *((f"{keyword.arg}=" if keyword.arg else "**") + text(keyword.value) for keyword in call.keywords),
    ]
    return ", ".join(part for part in parts if part not in ("*()", "**{}"))


def as_tests(codebase: Codebase, cases: Sequence[Replay], folder: Path) -> tuple[str, dict[str, Replay]]:
    """The text of a module that is to lie in `folder`, and the call that each of its tests makes."""
    aliases: dict[str, str] = {}
    ways, imports, tests, named = dict[str, None](), [], [], dict[str, Replay]()
    for case in cases:
        key = codebase.key(case.successor)
        if key.path not in aliases:
            base, module = locate(key.path, str(codebase.root))
            aliases[key.path] = fresh(f"{_word(module.rpartition('.')[2])}_module", aliases.values())
            ways[Path(os.path.relpath(base, folder)).as_posix()] = None
            imports.append(f"{aliases[key.path]} = importlib.import_module({module!r})")
        name = fresh(
            f"test_{_word(Path(case.subject.partition('::')[0]).stem)}_{_word(case.subject.partition('::')[2])}",
            named,
        )
        named[name] = case
        tests.append(
            f"def {name}():\n    " + "\n    ".join(_checks(f"{aliases[key.path]}.{case}", case.call))
        )
    paths = [f"sys.path.insert(0, str((pathlib.Path(__file__).parent / {way!r}).resolve()))" for way in ways]
    head = [
        '"""Characterization tests: what these functions gave when their tests were traced."""',
        "import importlib\nimport pathlib\nimport sys",
        ("import pytest" if any(case.call.outcome == "raised" for case in cases) else ""),
        "\n".join(paths),
        "\n".join(imports),
    ]
    return "\n\n\n".join(["\n\n".join(filter(None, head)), *tests]) + "\n", named


def _word(text: str) -> str:
    return re.sub(r"^(?=\d)|\W", "_", text, flags=re.ASCII).strip("_").lstrip("0123456789") or "code"


def _checks(expression: str, call: RecordedCall) -> list[str]:
    assert call.result
    kind, text = call.result.type, call.result.text
    if call.outcome == "raised":
        module, _, name = kind.rpartition(":")
        if module == "builtins" and isinstance(getattr(builtins, name, None), type):
            return [f"with pytest.raises({name}):", f"    {expression}"]
        # By its name, so that the exception may move.
        check = f"assert {name.rpartition('.')[2]!r} in [cls.__name__ for cls in caught.type.__mro__]"
        return ["with pytest.raises(BaseException) as caught:", f"    {expression}", check]
    if text in ("None", "True", "False"):
        return [f"assert {expression} is {text}"]
    if kind in ("int", "float"):  # Or else 1, 1.0 and True would be alike.
        return [f"result = {expression}", f"assert result == {text}", f"assert type(result) is {kind}"]
    return [f"assert {expression} == {text}"]


def ending(call: RecordedCall) -> str:
    """How a call ended, to follow its name."""
    result = call.result
    kind = result.type.rpartition(":")[2] if result else ""
    return (
        f"raised `{kind}`"
        if call.outcome == "raised"
        else f"gave `{result.text}`"
        if result and result.text
        else f"gave a `{kind}`"
    )
