"""What a template that is written in the code does to the values that it is given."""

from __future__ import annotations

from liftls.analyses.taint.domain.arguments import Arguments
from liftls.analyses.taint.domain.splicing import Part, spliced
from liftls.analyses.taint.domain.values import GAP, MAX_TEXT, Value, mixed
from liftls.analyses.taint.templates.outputs import text_outputs
from liftls.analyses.taint.templates.renderings import written
from liftls.plain import replace
from liftls.syntax import nodes


def rendered(template: str, given: Arguments, escapes: bool, call: nodes.Call) -> Value:
    """The page that a template's text gives, with the values that can harm it."""
    if not escapes and (not template or GAP in template or len(template) >= MAX_TEXT):
        return spliced([Part(Value(text=template)), *map(Part, given.values())], call)
    variables = {name: part.value for name, part in given.named.items()}
    rest = given.more_named or given.value(0)
    terms = (output.term for output in text_outputs(template, escapes))
    shown = (written(variables.get(term.variable) or rest.at(term.variable), term) for term in terms)
    return replace(spliced([Part(mixed(shown))], call), text=template)
