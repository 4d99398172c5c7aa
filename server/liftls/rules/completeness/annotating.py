"""What the two rules for missing annotations share: a hole with its ranked fills."""

from __future__ import annotations

import builtins
import re

from liftls.analysis.inputs import Word, definition
from liftls.analysis.library import words
from liftls.analysis.nearby import with_word
from liftls.analysis.roles import imports, role
from liftls.analysis.types.suggestions import Suggestion
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key
from liftls.model.hole import Fill, Hole, Rule, digest
from liftls.model.plain import replace
from liftls.rules.questions import run_time_caveat
from liftls.trace import types as traced

_SAFE = 0.9
_LIKELY = 0.5


def type_hole(view: View, rule: Rule, param: code.Param | None) -> Hole:
    """Without `param`, for the result. Its message names no type, so a diagnostic waits for no inference."""
    if param:
        message = f"`{param.stars}{param.name}` has no type annotation."
        return Hole(rule, param.name, view.place(param), message)
    name = view.function.name
    return Hole(rule, "", view.place(name), f"`{name.id}` has no return annotation.")


def with_types(
    view: View, hole: Hole, param: code.Param | None, suggestions: list[Suggestion], caveat: str | None
) -> Hole:
    """`caveat` holds for all its fills."""
    node = param or view.function.name
    name = param.stars + param.name if param else view.function.name.id
    suggestions = traced.merged(view, param, suggestions)
    known = suggestions and _known_reader(view.db, view.key)
    reader = run_time_caveat(view, "annotations") or (
        known and f"`{known}` may read its annotations at run time."
    )
    fills = []
    for change, probability, _, is_certain, _ in suggestions:
        is_sure = is_certain and probability >= _SAFE
        doubt = None if is_sure else "The type is inferred, and may be narrower or wider than intended."
        title = f"`{name}: {change.annotation}`" if param else f"the result `-> {change.annotation}`"
        # A reader cannot find a name that only type checkers import, and may refuse a class.
        is_plain = all(hasattr(builtins, one) for one in re.findall(r"\w+", change.annotation))
        if (known and not is_plain) or (reader and any(one.is_deferred for one in change.needs)):
            probability = min(probability, _LIKELY)
        fills.append(
            Fill(f"Annotate {title}", change.annotation, (change,), probability, reader or caveat or doubt)
        )
    evidence = tuple(dict.fromkeys(item for one in suggestions[:2] for item in one.evidence))
    bare = f"`{name}` is declared without a type" if param else "it is declared without a result type"
    # A rejection outlasts changes to other functions, and to the ranking.
    own = sorted(
        {
            one.message
            for one in evidence
            if one.place.key == view.key and one.place[1:] != (node.start, node.end)
        }
    )
    return replace(
        hole,
        evidence=evidence or (view.evidence(node, bare),),
        fills=tuple(fills),
        grounds=digest(hole.rule.code, hole.subject, *own),
    )


@Query
def _known_reader(db: Database, key: Key) -> str | None:
    """What acts on annotations, if the function is decorated or handed over where that is in use."""
    name = key.name.rpartition(".")[2]
    if decorator := role(db, key).active_decorator:
        return "singledispatch" if decorator.endswith("register") else _imported_reader(db, key.path)
    for user in () if name.startswith("__") else with_word(db, (key.path, Word("reads", name))):
        if found := _given_to(db, (user, name)):
            return found
    return None


@Query
def _given_to(db: Database, wanted: tuple[Key, str]) -> str | None:
    """The reader to which a definition may hand a function of some name."""
    user, name = wanted
    scope = definition(db, user).scope
    attributes = (one for one in scope.nodes if type(one) is code.Attr and one.name == name)
    for node in (*scope.uses.get(name, ()), *attributes):
        parent = scope.parents[node]
        if isinstance(parent, code.Arg) and getattr(scope.parents[parent], "name", "") == "register":
            return "singledispatch"
        if getattr(parent, "func", None) is not node and (found := _imported_reader(db, user.path)):
            return found
    return None


def _imported_reader(db: Database, path: str) -> str | None:
    return min(
        words("annotation-readers") & {one.partition(".")[0] for one in imports(db, path)}, default=None
    )
