"""Turn a refutation into a pytest file, which fails until the code is mended.

Each failing call has a file of its own, so that a later refutation takes no earlier test away.
"""

from __future__ import annotations

import ast
import builtins
import keyword
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from liftls.analyses.specs.conditions import OLD
from liftls.analyses.specs.snapshots import with_attributes_replaced, with_snapshots_replaced
from liftls.data.hole import digest
from liftls.data.verdicts import Example
from liftls.errors import Unfit
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, members
from liftls.semantic.modules import locate
from liftls.session.lookup.sources import shown_path
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.syntax.lowering.contracts import parse_expression
from liftls.workspace.generated import GeneratedFile, with_checksum

_CONSTRUCTORS = ("__init__", "__post_init__")
_ACCESSORS = {"setter": "fset", "deleter": "fdel", "property": "fget", "cached_property": "func"}
_HELPERS = (
    "unless_refused",
    "is_refusal",
    "ast",
    "contextlib",
    "inspect",
    "re",
    "traceback",
    "Iterator",
    "Any",
)


def regression_file(
    root: Path, ctx: FunctionContext, example: Example, clauses: Sequence[str]
) -> GeneratedFile:
    """The test of the clauses that one call breaks. Raises `Unfit` if none could run."""
    source = Path(ctx.key.path)
    if ctx.definition.enclosing:
        raise Unfit("a test cannot import a nested function")
    if ctx.scrub(example.text) != example.text:
        raise Unfit("the call holds a secret")
    try:
        test = _Test(ctx, example)
    except SyntaxError:
        raise Unfit(f"`{example.text}` is not Python") from None
    body = test.body(clauses)
    location = locate(str(source), str(root))
    steps = location.name.split(".")
    name = re.sub(r"\W+", "_", f"{ctx.key.name}_{digest(example.text, length=6)}").strip("_").lower()
    folder = next((root / name for name in ("tests", "test") if (root / name).is_dir()), source.parent)
    # pytest puts the folder of the tests on the path, but the project need not be installed.
    way = Path(os.path.relpath(location.folder, folder)).as_posix()
    parts = [
        f'"""A call for which `{ctx.key.name}` broke its contract."""',
        *_header(ctx, steps, way, _free_names(body)),
    ]
    text = "\n\n".join(parts) + f"\n\n\ndef test_{name}():\n" + "".join(f"    {line}\n" for line in body)
    module = re.sub(r"\W+", "_", "_".join(steps[1:] or steps)).strip("_").lower()
    path = folder / f"test_{module}_{name}.py"
    return GeneratedFile(path, shown_path(root, path), with_checksum(f"{text}\n\n{_helper()[1]}"), [])


class _Test:
    """The statements of a test. Each argument is in a variable, so that a clause sees what the call did."""

    def __init__(self, ctx: FunctionContext, example: Example) -> None:
        self._ctx, self._lines = ctx, list(example.setup)
        self._call = ast.parse(example.call).body[0]
        self._operands = _operands(self._call)
        self._taken = {*_HELPERS, "copy", "asyncio", *dir(builtins)}
        self._taken |= {node.id for node in ast.walk(ast.parse(example.text)) if isinstance(node, ast.Name)}
        self._variables: dict[str, str] = {}
        self._replaced: dict[ast.AST, str] = {}
        for parameter, value in example.passed or example.arguments:
            self._pass(parameter, ast.unparse(ast.parse(value, mode="eval")))

    def _pass(self, parameter: str, value: str) -> None:
        if any(line.startswith(f"{value} = ") for line in self._lines) or value in self._variables:
            variable = self._variables.get(value, value)
        else:
            variable = self._bind("instance" if parameter == "self" else parameter, value)
        self._variables[parameter] = variable
        waiting = (node for node in self._operands if node not in self._replaced)
        if operand := next((node for node in waiting if ast.unparse(node) == value), None):
            self._replaced[operand] = variable

    def _fresh(self, name: str) -> str:
        self._taken.add(name := symbols.fresh(name, self._taken))
        return name

    def _bind(self, name: str, value: str) -> str:
        self._lines.append(f"{(variable := self._fresh(name))} = {value}")
        return variable

    def body(self, clauses: Iterable[str]) -> list[str]:
        ctx, result = self._ctx, self._fresh("result")
        given = "".join(f", {parameter}={variable}" for parameter, variable in self._variables.items())
        call = ast.unparse(_Replacing(self._replaced).visit(self._call))
        names = {RESULT: result if isinstance(self._call, ast.Expr) else "None"}
        if (
            ctx.receiver
            and ctx.function.name.id in _CONSTRUCTORS
            and ctx.receiver.name not in self._variables
        ):
            made = ast.unparse(self._call.targets[0]) if isinstance(self._call, ast.Assign) else result
            names = {RESULT: "None", ctx.receiver.name: made}
        checks = [f"assert {self._spelled(clause, names)}" for clause in clauses]
        call = f"asyncio.run({call})" if ctx.function.is_async else call
        is_used = isinstance(self._call, ast.Expr) and result in _free_names(checks)
        block = [f"{result} = {call}" if is_used else call, *checks]
        return [
            *self._lines,
            f"with unless_refused({_function(ctx)}{given}):",
            *(f"    {row}" for row in block),
        ]

    def _spelled(self, clause: str, names: dict[str, str]) -> str:
        """A clause over the test's variables. The state on entry is copied before the call."""
        kept: dict[str, str] = {}

        def before(name: str, value: str) -> str:
            if value not in kept:
                kept[value] = self._bind(f"old_{name}", self._renamed(value, {}))
            return kept[value]

        clause = with_snapshots_replaced(self._ctx, clause, before)
        clause = with_attributes_replaced(clause, OLD, lambda name: before(name, f"copy.deepcopy({name})"))
        return self._renamed(clause, names)

    def _renamed(self, text: str, names: dict[str, str]) -> str:
        if not (node := parse_expression(text)):
            raise Unfit(f"`{text}` is not Python")
        used = {name.id for name in nodes.free_names(node)}
        for param in self._ctx.scope.params:
            if param.name in used and param.name not in {*self._variables, *names}:
                self._variables[param.name] = self._bind(param.name, _omitted(self._ctx, param))
        return _mangled(self._ctx, nodes.renamed(text, node, self._variables | names))


class _Replacing(ast.NodeTransformer):
    def __init__(self, variables: dict[ast.AST, str]) -> None:
        self._variables = variables

    def visit(self, node: ast.AST) -> ast.AST:
        return ast.Name(self._variables[node]) if node in self._variables else self.generic_visit(node)


def _operands(statement: ast.stmt) -> list[ast.expr]:
    """The receiver and the arguments of a call, or of the use of a property, in order."""
    match statement:
        case ast.Assign(targets=[ast.Attribute(value=receiver)], value=value):
            return [receiver, value]
        case (
            ast.Expr(value=ast.Attribute(value=receiver))
            | ast.Delete(targets=[ast.Attribute(value=receiver)])
        ):
            return [receiver]
        case ast.Expr(value=ast.Call() as call) | ast.Assign(value=ast.Call() as call):
            return [
                *([call.func.value] if isinstance(call.func, ast.Attribute) else []),
                *(arg.value if isinstance(arg, ast.Starred) else arg for arg in call.args),
                *(arg.value for arg in call.keywords),
            ]
    return []


def _omitted(ctx: FunctionContext, param: nodes.Param) -> str:
    """The value of a parameter that the call leaves out."""
    if param.default:
        return ctx.text(param.default)
    if not param.stars:
        raise Unfit(f"the call does not show what `{param.name}` is")
    return "()" if param.stars == "*" else "{}"


def _function(ctx: FunctionContext) -> str:
    """An expression for the function itself, also if it is part of a property."""
    decorators = map(symbols.decorator_name, ctx.function.decorators)
    accessor = next((f".{_ACCESSORS[name]}" for name in decorators if name in _ACCESSORS), "")
    return _mangled(ctx, ctx.key.name) + accessor


def _mangled(ctx: FunctionContext, text: str) -> str:
    """Code from within a class, with its private attributes as they are spelled outside it."""
    owner, node = (ctx.definition.owner or "").rpartition(".")[2].lstrip("_"), parse_expression(text)
    reads = [part for part in nodes.walk(node) if isinstance(part, nodes.Attribute)] if owner and node else []
    for read in sorted(reads, key=lambda read: -read.end):
        if read.name.startswith("__") and not read.name.endswith("__"):
            at = read.end - len(read.name)
            text = f"{text[:at]}_{owner}{text[at:]}"
    return text


def _free_names(lines: Sequence[str]) -> set[str]:
    found = [node for node in ast.walk(ast.parse("\n".join(lines))) if isinstance(node, ast.Name | ast.arg)]
    bound = {
        node.arg if isinstance(node, ast.arg) else node.id
        for node in found
        if isinstance(node, ast.arg) or isinstance(node.ctx, ast.Store)
    }
    return {node.id for node in found if isinstance(node, ast.Name)} - bound


def _header(ctx: FunctionContext, steps: Sequence[str], way: str, names: set[str]) -> Iterator[str]:
    """The paragraphs that import the names that a test uses. They are as in the function's file."""
    own = sorted(name for name in names if members(ctx.db, Symbol(ctx.key.path, "", name)))
    modules = names - {*own, *_HELPERS, *dir(builtins)}
    if unknown := sorted(modules - sys.stdlib_module_names):
        raise Unfit(f"a test could not import `{unknown[0]}`")
    is_plain = all(step.isidentifier() and not keyword.iskeyword(step) for step in steps)
    modules |= {*([] if way == "." else ["pathlib", "sys"]), *([] if is_plain else ["importlib"])}
    imports = {*_helper()[0], *(f"import {module}" for module in modules)}
    yield "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    if way != ".":
        yield f"sys.path.insert(0, str((pathlib.Path(__file__).parent / {way!r}).resolve()))"
    if is_plain:
        yield f"from {'.'.join(steps)} import {', '.join(own)}"
    else:
        yield "\n".join(f"{name} = importlib.import_module({'.'.join(steps)!r}).{name}" for name in own)


def _helper() -> tuple[list[str], str]:
    """The import lines of `refusal.py`, and its functions."""
    head, _, functions = Path(__file__).with_name("refusal.py").read_text("utf-8").partition("\n\n\n")
    return re.findall(r"(?m)^(?:import|from) .+", head), functions
