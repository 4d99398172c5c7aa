"""How icontract and deal run a condition, and what `Annotated` can demand, read from `contracts/`."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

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


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("contracts", name).read_text(encoding="utf-8"))


@cache
def constraint_tables() -> Mapping[str, Any]:
    return _read("constraints.toml")


@cache
def contract_decorators() -> Mapping[str, ContractDecorator]:
    return {
        name: ContractDecorator(**{key.replace("-", "_"): value for key, value in table.items()})
        for name, table in _read("libraries.toml").items()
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
