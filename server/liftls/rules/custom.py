"""Load a custom detector, and run it as a rule."""

from __future__ import annotations

import ast
import inspect
import pkgutil
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

from liftls.data.detector import Detector
from liftls.data.hole import SEVERITIES, Hole, Phase, Priority, Rule, digest
from liftls.errors import LiftlsError
from liftls.rules.installed import FAILED, EntryPoint, isolated
from liftls.rules.security.findings import high, medium
from liftls.semantic.context import FunctionContext
from liftls.source.lines import Lines
from liftls.syntax import nodes

_Definition = ast.FunctionDef | ast.AsyncFunctionDef
_OPENING = "if 1:\n"


@dataclass(frozen=True)
class Custom:
    rule: Rule
    manual: str
    detector: Detector

    def detect(self, ctx: FunctionContext) -> list[Hole]:
        """Run the detector on a function.

        Raises `LiftlsError`, with a message that is the same for every function, if it fails.
        """
        try:
            function = _Function(ctx)
            with isolated():
                found = list(map(_checked, self.detector.find(function) or ()))
            return list(self._holes(ctx, [(function.span(node), text) for node, text in found]))
        except (Exception, SystemExit) as error:
            raise LiftlsError(
                f"{FAILED} `{self.rule.code}` failed with {type(error).__name__}: {ctx.scrub(_said(error))}"
            ) from error

    def _holes(self, ctx: FunctionContext, found: list[tuple[nodes.Node, str]]) -> Iterator[Hole]:
        seen = Counter[str]()
        for node, message in found:
            seen[text := "".join(ctx.text(node).split())] += 1
            yield Hole(
                self.rule,
                digest(self.rule.code, text, str(seen[text]), length=8),
                ctx.place(node),
                ctx.scrub(message),
                (ctx.evidence(node, f"`{self.rule.code}` reports {ctx.quote(node)}"),),
                remediation=ctx.scrub(message) if self.rule.phase == "security" else None,
            )


def load(offer: EntryPoint) -> Custom:
    """Import a custom detector. Raises `LiftlsError` with the reason if it cannot be used."""
    try:
        with isolated():
            detector = pkgutil.resolve_name(offer.target.partition("[")[0].replace(" ", ""))
    except (Exception, SystemExit) as error:
        raise LiftlsError(f"importing it failed with {type(error).__name__}: {_said(error)}") from None
    if not isinstance(detector, Detector) or not callable(detector.find):
        raise LiftlsError(f"`{offer.target}` is not a `liftls.Detector` made from a function")
    manual = inspect.getdoc(detector.find) or f"A custom detector, `{offer.target}`."
    return Custom(_rule(offer.code, detector), manual, detector)


def _rule(name: str, detector: Detector) -> Rule:
    if not re.fullmatch(r"[a-z][a-z0-9]*(?:-[a-z0-9]+)*", name):
        raise LiftlsError("its name must be words in lower case, joined by hyphens")
    for field, allowed in (("phase", get_args(Phase)), ("severity", SEVERITIES)):
        if getattr(detector, field) not in allowed:
            raise LiftlsError(f"its `{field}` must be one of {', '.join(allowed)}")
    if not isinstance(detector.cwe, int | None):
        raise LiftlsError("its `cwe` must be a number")
    if detector.phase == "security":
        rule = (high if detector.severity == "error" else medium)(name, 0)
        return replace(rule, severity=detector.severity, cwe=detector.cwe)
    return Rule(
        name, detector.phase, name.replace("-", "_"), "CodeReview", "intent", Priority.OTHER,
        detector.severity, detector.cwe, names_subject=True,
    )  # fmt: skip


def _checked(found: object) -> tuple[ast.AST, str]:
    match found:
        case (ast.AST() as node, str() as message):
            return node, message
    raise TypeError("it must yield pairs of a node and a message")


def _is_placed(node: ast.AST) -> bool:
    return getattr(node, "end_col_offset", None) is not None


def _said(error: BaseException) -> str:
    return " ".join(str(error).split())[:200]


class _Function:
    """The public `Function`. Each detector gets a tree of its own, which it may change."""

    def __init__(self, ctx: FunctionContext) -> None:
        self._ctx, self.name, source = ctx, ctx.key.name, ctx.scope.source
        first = re.search(r"(?m)^[ \t]*(?=[^\s#])", source)
        self._opening = _OPENING if first and first[0] else ""
        self._lines = Lines(self._opening + source)
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(self._lines.text)
        around = [node for node in ast.walk(tree) if isinstance(node, _Definition) and self._has_name(node)]
        self.node = around[-1]
        for inner in ast.walk(self.node):
            if isinstance(inner, _Definition) and inner is not self.node:
                inner.body = [ast.copy_location(ast.Pass(), inner.body[0])]

    def resolve(self, expression: ast.expr) -> str | None:
        lowered = self._lowered(expression)
        return (lowered and self._ctx.library_name(lowered)) or None

    def span(self, node: ast.AST) -> nodes.Node:
        """Where to report a node. The whole function, or a node with no position, goes to its name."""
        return self._ctx.function.name if node is self.node or not _is_placed(node) else self._span(node)

    def _span(self, node: ast.AST) -> nodes.Node:
        start, end = (
            self._lines.offset(getattr(node, line) - 1, getattr(node, column), "utf-8") - len(self._opening)
            for line, column in (("lineno", "col_offset"), ("end_lineno", "end_col_offset"))
        )
        return nodes.Node(max(start, 0), max(end, 0))

    def _has_name(self, node: _Definition) -> bool:
        span = self._span(node)
        return span.start <= self._ctx.function.name.start < span.end

    def _lowered(self, node: ast.expr) -> nodes.Expr | None:
        span = self._span(node) if _is_placed(node) else nodes.Node(0, 0)
        if isinstance(node, ast.Attribute) and (holder := self._lowered(node.value)):
            return nodes.Attribute(span.start, span.end, holder, node.attr)
        return nodes.Name(span.start, span.end, node.id) if isinstance(node, ast.Name) else None
