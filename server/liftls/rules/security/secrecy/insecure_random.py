"""A predictable random number serves a security purpose.

The output of `random` gives away its state. By default a use counts if a name near it speaks of a
token, a password, a session or the like. The strict profile reports every use.

Example:

    token = "".join(random.choice(LETTERS) for _ in range(32))

Use instead:

    token = "".join(secrets.choice(LETTERS) for _ in range(32))

The fill makes the same call on the `secrets` module. It is unsafe, since `random.seed` then has no
effect on it. In a project that seeds the generator, it is not applied in bulk.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from liftls.data.changes import Replace
from liftls.data.hole import Fill, Hole
from liftls.rules.security.fills import repairs
from liftls.rules.security.findings import Advice, medium
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import files_with
from liftls.syntax import nodes

RULE = medium("insecure-random", 330)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "use `secrets`",
    "Use the `secrets` module for anything that must not be guessed.",
    "the value must not be predictable",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return misuse_holes(ctx, RULE, _ADVICE, _fills, needs_security_use=True)


def _is_seeded(ctx: FunctionContext) -> bool:
    seeders, importers = (files_with(ctx.db, (ctx.key.path, word)) for word in ("seed(", "import random"))
    return repairs.file_has(ctx, "seed(", "setstate(") or not set(seeders).isdisjoint(importers)


def _fills(ctx: FunctionContext, call: nodes.Call) -> Iterator[Fill]:
    module, _, name = ctx.called(call).rpartition(".")
    function = repairs.spelled(ctx, "secrets", "choice" if name == "choice" else "SystemRandom")
    if module == "random" and function:
        text = function[0] if name == "choice" else f"{function[0]}().{name}"
        # Code that seeds the generator wants the same numbers again.
        confidence = 0.5 if _is_seeded(ctx) else 0.85
        change = Replace(call.func.start, call.func.end, text, function[1])
        caveat = (
            "`random.seed` no longer affects it, and later calls of a seeded `random` give other numbers."
        )
        yield Fill(f"Use `{text}`", text, (change,), confidence, caveat)
