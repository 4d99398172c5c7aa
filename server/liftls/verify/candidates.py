"""Candidate preconditions and postconditions, which the verifier tests before it suggests them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence

from liftls.data.jobs import Condition, Job, Shape
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.syntax.lowering.contracts import parse_expression
from liftls.verify.trials.recipes import Given
from liftls.verify.trials.running import Trial

_NUMBERS = {"int", "float"}
_SIZED = {"str", "list", "tuple", "sequence", "set", "dict"}


def conditions(texts: Iterable[str]) -> list[Condition]:
    return [Condition(text, node) for text in dict.fromkeys(texts) if (node := parse_expression(text))]


def _kinds(shape: Shape) -> set[str]:
    return {part.kind for part in shape.parts} if shape.kind == "union" else {shape.kind}


def _named(job: Job, kinds: set[str]) -> list[str]:
    return [param.name for param in job.parameters if _kinds(param.shape) & kinds][:4]


def preconditions(job: Job, operation: nodes.Node, failing: Given) -> list[Condition]:
    """Conditions that might keep `operation` from failing on `failing`, the most natural first."""
    numbers, sized = _named(job, _NUMBERS), _named(job, _SIZED)
    texts = [f"{name} is not None" for name in _named(job, {"none"})]
    texts += [f"len({name}) > 0" for name in sized]
    texts += of_operands(job, operation)
    texts += [f"{name} {test}" for name in numbers for test in ("!= 0", ">= 0", "> 0", f"!= {failing[name]}")]
    texts += [f"len({name}) > 1" for name in sized]
    texts += [f"{a} {op} {b}" for a, b in itertools.permutations(numbers, 2) for op in ("!=", "<=", "<")]
    texts += [f"len({a}) <= len({b})" for a, b in itertools.permutations(sized, 2)]
    texts += [f"0 <= {a} {op} len({b})" for a in numbers for b in sized for op in ("<=", "<")]
    texts += [f"{name}.strip() != ''" for name in _named(job, {"str"})]
    return conditions(texts)


def of_operands(job: Job, operation: nodes.Node) -> Iterator[str]:
    """Conditions on the operands of an operation that fails, if they name only parameters."""

    def text(node: nodes.Expr) -> str:
        written = job.function.source[node.start : node.end]
        is_loose = isinstance(node, nodes.BoolOp | nodes.IfExp | nodes.Compare)
        return f"({written})" if is_loose else written

    names = {param.name for param in job.parameters}
    source = job.function.source[operation.start : operation.end]
    operands = nodes.children(operation)[-1:] if not isinstance(operation, nodes.Subscript) else [operation]
    if (
        "\n" in source
        or "\r" in source
        or any(nodes.names_in(operand) & job.function.variables - names for operand in operands)
    ):
        return
    match operation:
        case (
            nodes.BinOp(right=divisor)
            | nodes.AugAssign(value=divisor)
            | nodes.Call(name="divmod", args=(_, nodes.Arg(value=divisor)))
        ):
            if isinstance(divisor, nodes.BinOp) and divisor.op == "-":
                yield f"{text(divisor.left)} != {text(divisor.right)}"
            yield f"{text(divisor)} != 0"
        case nodes.Subscript(index=nodes.Constant(value=int(place))):
            yield f"len({text(operation.value)}) > {place}"
        case nodes.Subscript(index=nodes.UnaryOp(op="-", operand=nodes.Constant(value=int(place)))):
            yield f"len({text(operation.value)}) > {place - 1}"
        case nodes.Subscript():
            size = f"len({text(operation.value)})"
            yield f"{text(operation.index)} < {size}"
            yield f"-{size} <= {text(operation.index)} < {size}"
        case nodes.Call(args=(nodes.Arg(value=only),)):
            yield from (f"{text(only)} >= 0", f"{text(only)} > 0")


def postconditions(job: Job, result: Shape, returned: Sequence[Trial]) -> list[list[Condition]]:
    """Conditions that the results might meet, in families ordered from the strongest to the weakest."""
    results = [trial.result for trial in returned]
    if len(set(map(repr, results))) < 2:
        return []
    sized, numbers = _named(job, _SIZED), _named(job, _NUMBERS)
    if result.kind not in _NUMBERS:
        families = [[f"len({RESULT}) {op} len({name})" for op in ("==", "<=", ">", ">=")] for name in sized]
        families += [[f"len({RESULT}) {op} {name}" for op in ("==", "<=", ">=")] for name in numbers]
        return [conditions(family) for family in (*families, [f"len({RESULT}) > 0"])]
    if not all(isinstance(value, int | float) and value == value for value in results):
        return []
    written = {node.value for node in nodes.walk(job.function.node) if isinstance(node, nodes.Constant)}
    low, high = min(results), max(results)
    uppers = [f"{op} len({name})" for name in sized for op in ("<", "<=")]
    uppers += [f"{op} {name}" for name in numbers for op in ("<", "<=")]
    if high in written or high == 0:
        uppers.append(f"<= {high}")
    floors = ([f"{low}"] if low > 1 and low in written else []) + ["0"]
    families = [
        [
            f"{floor} <= {RESULT} {upper}"
            for floor in (*numbers, *floors)
            for upper in uppers
            if floor not in upper.split()
        ]
    ]
    families += [([f"{RESULT} >= {low}"] if len(floors) > 1 else []) + [f"{RESULT} > 0", f"{RESULT} >= 0"]]
    families += [[f"{RESULT} in {name}"] for name in _named(job, {"list", "tuple"})]
    for name in numbers:
        # It is not worth stating that a result is an argument, or an argument plus a constant.
        if (
            len(
                {
                    repr(trial.result - trial.given[name])
                    for trial in returned
                    if type(trial.given[name]) is type(trial.result) and abs(trial.result) < 1000
                }
            )
            > 1
        ):
            families += [[f"{RESULT} >= {name}"], [f"{RESULT} <= {name}"]]
    return [conditions(family) for family in families]
