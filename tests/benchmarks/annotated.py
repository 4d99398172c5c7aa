"""Typed packages with their annotations taken out, and the comparison of annotations by meaning."""

import ast
import random
import re
import subprocess
import sys

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
RESULT = "->"
MODERN = {name: name.lower() for name in ("List", "Dict", "Set", "Tuple", "Type", "FrozenSet", "Deque")}
MODERN |= {"DefaultDict": "defaultdict", "Never": "NoReturn", "ContextManager": "AbstractContextManager"}


def download(requirements, folder):
    present = {record.name.lower() for record in folder.glob("*.dist-info")}
    wanted = [requirement for requirement in requirements if _record(requirement) not in present]
    if wanted:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
        subprocess.run([*pip, *wanted], check=True)


def _record(requirement):
    return requirement.replace("-", "_").replace("==", "-") + ".dist-info"


def canonical(node):
    """One spelling for each type: no module names, bars for unions, and members in order."""
    return " | ".join(sorted(set(_alternatives(node))))


def _alternatives(node):
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        try:
            return _alternatives(ast.parse(f"({node.value})", mode="eval").body)
        except SyntaxError:
            return [node.value]
    if isinstance(node, ast.BinOp):
        return _alternatives(node.left) + _alternatives(node.right)
    if isinstance(node, ast.List):
        return ["[" + ", ".join(canonical(item) for item in node.elts) + "]"]
    name = ast.unparse(getattr(node, "value", node) if isinstance(node, ast.Subscript) else node)
    name = name if name == "..." else name.rpartition(".")[2]
    name = MODERN.get(name, name)
    if not isinstance(node, ast.Subscript):
        return [name]
    inside = getattr(node.slice, "elts", None) if isinstance(node.slice, ast.Tuple) else [node.slice]
    if name in ("Optional", "Union", "Annotated"):
        kept = inside[:1] if name == "Annotated" else inside
        return [alternative for member in kept for alternative in _alternatives(member)] + (
            ["None"] if name == "Optional" else []
        )
    if name == "Literal":
        return [f"Literal[{ast.unparse(value)}]" for value in inside]
    text = ", ".join(canonical(member) for member in inside)
    return [f"{name}[{re.sub(r'(, None)+$', '', text) if name.endswith('Generator') else text}]"]


def parsed(path):
    """Without overloads, which would give the answers away."""
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        for field, block in ast.iter_fields(node):
            if isinstance(block, list) and any(map(_is_overload, block)):
                setattr(
                    node,
                    field,
                    [statement for statement in block if not _is_overload(statement)] or [ast.Pass()],
                )
    return tree


def _is_overload(node):
    return isinstance(node, FUNCTIONS) and "overload" in map(canonical, node.decorator_list)


def functions(tree):
    """In the order of the text."""
    return sorted(
        (node for node in ast.walk(tree) if isinstance(node, FUNCTIONS)), key=lambda node: node.lineno
    )


def parameters(function):
    args = function.args
    listed = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [param for param in listed if param and param.arg not in ("self", "cls")]


def annotations(function):
    found = {param.arg: param.annotation for param in parameters(function)} | {RESULT: function.returns}
    return {name: canonical(annotation) for name, annotation in found.items() if annotation}


def strip(tree, share=1.0):
    """Take the annotations off that share of the functions."""
    chance = random.Random(len(tree.body))
    for function in functions(tree):
        if chance.random() < share:
            function.returns = None
            for parameter in ast.walk(function.args):
                if isinstance(parameter, ast.arg):
                    parameter.annotation = None


def untype(tree, share=1.0):
    """Leave that share of the code as if nobody had ever annotated it, but for the fields of classes."""
    strip(tree, share)
    for node in [node for node in ast.walk(tree) if not isinstance(node, ast.ClassDef) and share == 1]:
        for field, block in ast.iter_fields(node):
            if isinstance(block, list) and block and isinstance(block[0], ast.stmt):
                setattr(node, field, [_plain(statement) for statement in block])
    read = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [
                alias for alias in node.names if (alias.asname or alias.name).partition(".")[0] in read
            ]
            if not node.names:
                node.__class__ = ast.Pass


def _plain(statement):
    if not isinstance(statement, ast.AnnAssign):
        return statement
    return ast.Assign([statement.target], statement.value, lineno=0) if statement.value else ast.Pass()


def copy(package, target, change):
    """Write a package's modules under `target`, each after `change(tree, relative path)`."""
    for path in sorted(package.rglob("*.py")):
        tree, relative = parsed(path), path.relative_to(package)
        change(tree, relative)
        (target / relative).parent.mkdir(parents=True, exist_ok=True)
        (target / relative).write_text(ast.unparse(tree) + "\n", encoding="utf-8")
