"""What several rules share: who is exempt, and how a plain question is asked."""

from __future__ import annotations

import re
from collections.abc import Iterable

from liftls.analysis.inputs import exists, shows_checklist
from liftls.analysis.roles import role
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.hole import Evidence, Hole, Rule

_TYPE_COMMENT = re.compile(r"#\s*type:\s*\(")


def question(view: View, rule: Rule, message: str, evidence: Iterable[Evidence] = ()) -> Hole:
    """A checklist hole at the function's name, which the default profile does not report."""
    return Hole(rule, "", view.place(view.function.name), message, tuple(evidence), strict_only=True)


def is_shown(view: View) -> bool:
    """Whether anyone will see a checklist hole. If not, a rule may save itself the work."""
    return view.settings.profile == "strict" or (not view.is_sketch and shows_checklist(view.db, None))


def needs_contract(view: View) -> bool:
    kind = role(view.db, view.key)
    return not (view.scope.is_placeholder or kind.is_abstract or kind.is_test)


def needs_types(view: View) -> bool:
    """Tests need none. Overloads, a type comment or a stub file state them elsewhere."""
    kind = role(view.db, view.key)
    is_commented = any(
        _TYPE_COMMENT.match(one.text) and one.start < view.scope.body[0].start for one in view.scope.comments
    )
    return not (kind.is_test or kind.overloads or is_commented or exists(view.db, f"{view.key.path}i"))


def is_any(view: View, annotation: code.Expr) -> bool:
    return view.library_name(annotation) in ("typing.Any", "typing_extensions.Any", "Any")


def listed(names: Iterable[str]) -> str:
    *first, last = [f"`{name}`" for name in names]
    return f"{', '.join(first)} and {last}" if first else last
