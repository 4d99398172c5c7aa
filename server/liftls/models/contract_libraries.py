"""How icontract and deal run a condition, read from `contracts/libraries.toml`."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

from liftls.syntax import nodes
from liftls.syntax.facts import Clause, Scope


class ContractDecorator(NamedTuple):
    passes: Literal["by name", "as called", "result"]
    arguments: Sequence[str]
    positional: int = 1
    short: str = ""
    switch: str = ""
    reserved: Sequence[str] = ()
    rejects_text: bool = False


@cache
def contract_decorators() -> Mapping[str, ContractDecorator]:
    text = files(__package__).joinpath("contracts", "libraries.toml").read_text(encoding="utf-8")
    return {
        name: ContractDecorator(**{key.replace("-", "_"): value for key, value in table.items()})
        for name, table in tomllib.loads(text).items()
    }


def decorator_of(scope: Scope, clause: Clause) -> tuple[nodes.Call, nodes.Lambda]:
    """The decorator that states a clause of that form, and its lambda."""
    assert clause.test
    validator = scope.parents[clause.test]
    call = scope.parents[scope.parents[validator]]
    assert isinstance(call, nodes.Call)
    assert isinstance(validator, nodes.Lambda)
    return call, validator


def is_boolean(test: nodes.Expr) -> bool:
    """Whether its form shows that it gives no string."""
    match test:
        case nodes.BoolOp(op="and"):  # A left side that is false fails the condition, whatever its type.
            return is_boolean(test.right)
        case nodes.BoolOp():
            return is_boolean(test.left) and is_boolean(test.right)
        case nodes.IfExp():
            return is_boolean(test.body) and is_boolean(test.orelse)
    return isinstance(test, nodes.Compare | nodes.Constant | nodes.UnaryOp)
