"""What the security rules share."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from liftls.data.hole import Evidence, Fill, Hole, Priority, Rule
from liftls.models.library import words
from liftls.semantic import modules
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context
from liftls.syntax import nodes


def critical(code: str, cwe: int) -> Rule:
    return Rule(
        code, "security", "security_critical", "SecurityFix", "assertion", Priority.CRITICAL,
        severity="error", cwe=cwe, names_subject=True,
    )  # fmt: skip


def high(code: str, cwe: int) -> Rule:
    return Rule(
        code, "security", "security_high", "SecurityAssertion", "assertion", Priority.HIGH,
        severity="error", cwe=cwe, names_subject=True,
    )  # fmt: skip


def medium(code: str, cwe: int, *other_cwes: int) -> Rule:
    return Rule(
        code, "security", "security_medium_batch", "SecurityReview", "intent", Priority.MEDIUM,
        severity="warning", cwe=cwe, other_cwes=other_cwes, is_batched=True,
    )  # fmt: skip


class Subjects:
    """Short ids that depend on what a finding is about, never on where it stands."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._seen: Counter[str] = Counter()

    def of(self, text: str) -> str:
        text = "".join(text.split())
        self._seen[text] += 1
        return hashlib.sha256(
            f"{self._rule.code} {self._seen[text]} {text}".encode(errors="replace")
        ).hexdigest()[:8]


class Advice(NamedTuple):
    """For a flow, `harm` and `assertion` follow the sources, and `{}` stands for the sink."""

    harm: str
    action: str
    remediation: str
    assertion: str


def plain_hole(
    ctx: FunctionContext,
    rule: Rule,
    advice: Advice,
    subject: str,
    node: nodes.Node,
    says: str,
    evidence: Iterable[Evidence] = (),
    fills: Iterable[Fill] = (),
    is_sure: bool = True,
) -> Hole:
    """A finding that needs no flow. `says` is a whole clause, and `evidence` leads up to it."""
    return Hole(
        rule,
        subject,
        ctx.place(node),
        f"{says}; {advice.action}.",
        (*evidence, ctx.evidence(node, says)),
        tuple(fills),
        0.85 if is_sure else 0.6,
        strict_only=not is_sure or context(ctx.db, ctx.key.path).is_test,
        remediation=advice.remediation,
        suggested_assertion=advice.assertion,
    )


def is_sample(ctx: FunctionContext) -> bool:
    """Whether it is a test or an example, whose passwords and settings are made up."""
    return context(ctx.db, ctx.key.path).is_test or not words("sample-folders").isdisjoint(_folders(ctx))


def is_aside(ctx: FunctionContext) -> bool:
    """Whether it is code that no other program calls: an example, a migration or a helper of tests."""
    names = [*_folders(ctx), modules.last_name(ctx.key.path)]
    return is_sample(ctx) or any(
        name in ("migration", "migrations") or name.endswith(("_test", "_tests")) for name in names
    )


def _folders(ctx: FunctionContext) -> list[str]:
    root = context(ctx.db, ctx.key.path).root
    return os.path.dirname(ctx.key.path).removeprefix(root).split(os.sep) if root else []
