"""A docstring has a parameter section, and that section omits a parameter.

Readers take such a list to be complete. `self`, `cls`, `*args`, `**kwargs` and names that start
with an underscore need no entry, and an override inherits its base's. The strict profile adds
private functions, and any parameter with no description or one under ten characters.

Example:

    def announce(platform, chime=True):
        '''Compose an announcement.

        Args:
            platform: Where the train stops.
        '''

The fill adds entries in the docstring's own style, from a comment beside the parameter, another
docstring in the file, a guard, the default or the parameter's first use. It is unsafe, since only
the author knows what the parameter means.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis.documentation import described_elsewhere, needs_documentation, said
from liftls.analysis.roles import docstring_style, role
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Document
from liftls.model.hole import Fill, Hole, Priority, Rule
from liftls.rules.questions import listed, question, run_time_caveat
from liftls.syntax.lines import line_end, line_start

RULE = Rule(
    "undocumented-parameter",
    "documentation",
    "document_parameters",
    "Documentation",
    "signature",
    Priority.DOCUMENTATION,
)

MIN_LENGTH = 10


def detect(view: View) -> Iterator[Hole]:
    params = [param for param in view.params if not param.stars and not param.name.startswith("_")]
    if not params or not needs_documentation(view):
        return
    described, docstring = dict(said(view.db, view.key).parameters), view.scope.docstring
    sections = [one for one in docstring.sections if one.kind == "parameters"] if docstring else []
    lists_all = not all(section.is_partial for section in sections)
    omitted = [
        param
        for param in params
        if param.name not in described
        and (lists_all or param.default or param.passing is code.Passing.KEYWORD_ONLY)
    ]
    if omitted and any(entry.names for section in sections for entry in section.entries):
        span = code.Node(sections[0].start, sections[0].end)
        present = listed(
            dict.fromkeys(name for section in sections for entry in section.entries for name in entry.names)
        )
        yield Hole(
            RULE,
            "",
            view.place(view.function.name),
            f"The docstring's parameter section omits {listed(param.name for param in omitted)}.",
            (view.evidence(span, f"the section lists only {present}"),),
            tuple(_fill(view, omitted)),
            strict_only=role(view.db, view.key).is_private,
        )
    elif thin := [param.name for param in params if len(described.get(param.name, "")) < MIN_LENGTH]:
        yield question(view, RULE, f"The docstring says little or nothing about {listed(thin)}.")


def _fill(view: View, params: list[code.Param]) -> Iterator[Fill]:
    described = {param.name: found for param in params if (found := _describe(view, param))}
    if described:
        entries = tuple((name, text) for name, (text, _) in described.items())
        yield Fill(
            f"Document {listed(described)} in the docstring",
            "\n".join(f"{name}: {text}" for name, text in entries),
            (Document("parameters", entries, docstring_style(view)),),
            min(confidence for _, confidence in described.values()),
            run_time_caveat(view, "the docstring")
            or "The text comes from the code, and may need your words.",
        )


def _describe(view: View, param: code.Param) -> tuple[str, float] | None:
    scope, sentences = view.scope, []
    start, end = line_start(scope.source, param.start), line_end(scope.source, param.start)
    is_alone = sum(start <= one.start < end for one in (view.function.name, *scope.params)) == 1
    comments = [
        one.text[1:].strip() for one in scope.comments if start <= one.start < end and ":" not in one.text
    ]
    if is_alone and comments and comments[0] and not comments[0].startswith("noqa"):
        sentences.append(comments[0][0].upper() + comments[0][1:].rstrip(".") + ".")
    elif elsewhere := described_elsewhere(view.db, (view.key.path, param.name)):
        return elsewhere, 0.7
    for clause in scope.clauses:
        if (
            clause.role == "precondition"
            and clause.form != "docstring"
            and clause.test
            and param.name in code.names_in(clause.test)
        ):
            holds = view.negation(clause.test) if clause.form == "guard" else view.text(clause.test)
            sentences.append(f"Must satisfy `{holds}`.")
    confidence = 0.6 if not sentences and (not param.default or code.is_none(param.default)) else 0.8
    if not sentences and confidence < 0.8 and (use := _first_use(view, param)):
        sentences.append(use)
    if param.default and "*" not in view.text(param.default):
        sentences.append(f"Defaults to `{view.text(param.default)}`.")
    return (" ".join(sentences), confidence) if sentences else None


def _first_use(view: View, param: code.Param) -> str | None:
    parents = view.scope.parents
    for use in view.scope.uses.get(param.name, ()):
        parent = parents[use]
        if isinstance(parent, code.Arg) and (name := code.dotted(getattr(parents[parent], "func", None))):
            return f"Passed to `{name}`" + (f" as `{parent.keyword}`." if parent.keyword else ".")
        if isinstance(parent, code.Assign) and isinstance(parent.targets[0], code.Attr):
            return f"Stored as `{view.text(parent.targets[0])}`."
        whole = [
            one
            for one in view.scope.ancestors(use)
            if isinstance(one, code.Expr) and len(view.text(one)) <= 50
        ]
        if whole and "`" not in view.text(whole[-1]):
            return f"Used in `{view.text(whole[-1])}`."
    return None
