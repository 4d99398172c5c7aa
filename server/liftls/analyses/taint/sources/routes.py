"""What a Django application's URL patterns hand to its views."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from liftls.analyses.taint.domain import patterns
from liftls.analyses.taint.domain.values import EVERYWHERE
from liftls.db.queries import Database, FileFact, Query
from liftls.models.library import words
from liftls.semantic import modules
from liftls.semantic.inputs import context, definition, is_loaded, keys
from liftls.syntax import nodes

_CONVERTER = re.compile(r"<(?:(\w+):)?(\w+)>")
_GROUP = re.compile(r"\(\?P<(\w+)>(?:([^()]*)\))?")


@Query
def url_parameters(db: Database, ctx: tuple[str, str]) -> dict[str, bool] | None:
    """For a file and a view's name: whether each parameter is free text. None if no pattern names it."""
    path, name = ctx
    folder = os.path.dirname(path)
    folders = [folder, *[os.path.dirname(folder)] * (os.path.basename(folder) == "views")]
    files = (modules.within(db, folder, "urls") for folder in folders if context(db, path).root)
    known = (_routes(db, file).get(name) for file in files if file and is_loaded(db, file))
    return next((route for route in known if route is not None), None)


@FileFact
def _routes(db: Database, path: str) -> dict[str, dict[str, bool]]:
    found: dict[str, dict[str, bool]] = {}
    for call in (call for key in keys(db, path) for call in definition(db, key).scope.calls):
        pattern, target = call.argument(0, "route", "regex"), call.argument(1, "view")
        if call.name in words("url-patterns") and isinstance(pattern, nodes.Str) and target:
            parameters = found.setdefault(_view_name(target), {})
            for name, is_text in _parameters(pattern.literal_text):
                parameters[name] = is_text or parameters.get(name, False)
    return found


def _view_name(target: nodes.Expr) -> str:
    """The function or class behind `views.show`, `Show.as_view()` or `login_required(show)`."""
    while isinstance(target, nodes.Call):
        if isinstance(target.func, nodes.Attribute) and target.name == "as_view":
            target = target.func.value
        elif target.args and target.name != "include":
            target = target.args[0].value
        else:
            break
    return (nodes.dotted(target) or "").rpartition(".")[2]


def _parameters(pattern: str) -> Iterator[tuple[str, bool]]:
    if groups := _GROUP.findall(pattern):
        return ((name, EVERYWHERE not in patterns.after_match(text, "fullmatch")) for name, text in groups)
    return ((name, kind not in words("url-converters")) for kind, name in _CONVERTER.findall(pattern))
