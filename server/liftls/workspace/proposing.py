"""Ask the solver what a session should be offered.

Making a request is cheap. Only `run` is slow, and it needs no workspace.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import NamedTuple

from liftls.data.hole import digest
from liftls.data.jobs import Class, Job
from liftls.data.verdicts import Proposals
from liftls.process import garbage
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.syntax.facts import Key
from liftls.syntax.parser import allow_deep_recursion
from liftls.verify.inherited import keeps_invariants
from liftls.verify.jobs import assembled
from liftls.verify.linking.classes import class_of
from liftls.verify.shapes.declared import is_plain
from liftls.verify.shapes.parameters import parameters_of

# A longer function or a larger class would keep a session waiting for little.
_MOST_NODES, _MOST_METHODS = 400, 24

log = logging.getLogger(__name__)


class Request(NamedTuple):
    """A function's job, or a class with the jobs of all the methods that would have to keep an invariant."""

    digest: str
    jobs: tuple[Job, ...]
    cls: Class | None = None


def of_function(ctx: FunctionContext) -> Request | None:
    if ctx.scope.is_placeholder or len(ctx.scope.nodes) > _MOST_NODES:
        return None
    # A plain function needs no classes, and a suggestion need not search the project for monkey-patching.
    is_simple = not ctx.definition.owner and all(is_plain(param.shape) for param in parameters_of(ctx))
    job = assembled(ctx, not is_simple)
    return None if job.function.obstacle else Request(f"function {job.digest}", (job,))


def of_class(ctx: FunctionContext, methods: Iterable[Key]) -> Request | None:
    cls = class_of(ctx.db, ctx.key)
    bound = [method for key in methods if _is_bound(method := FunctionContext(ctx.db, key))]
    if cls is None or cls.obstacle or not 0 < len(bound) <= _MOST_METHODS:
        return None
    jobs = tuple(assembled(method, True) for method in bound)
    return Request(f"class {digest(*(job.digest for job in jobs))}", jobs, cls)


def _is_bound(ctx: FunctionContext) -> bool:
    is_method = ctx.receiver and not symbols.has_decorator(ctx.definition, "classmethod")
    return bool(is_method) and keeps_invariants(ctx.function.name.id) and not ctx.scope.is_placeholder


def run(request: Request) -> Proposals:
    """Runs none of the user's code. A session can do without proposals, so a failure gives none."""
    from liftls.verify.proofs.proposals import invariants, postconditions

    allow_deep_recursion()
    try:
        with garbage.collected():  # The solver's garbage holds megabytes.
            if request.cls:
                return Proposals(invariants=invariants(request.cls, request.jobs))
            return Proposals(postconditions(request.jobs[0]))
    except Exception:
        log.debug("the solver failed on %s", request.jobs[0].key.label, exc_info=True)
        return Proposals()
