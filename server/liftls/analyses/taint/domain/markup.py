"""What templates and markup strings do to the values that they are given."""

from __future__ import annotations

import re

from liftls.analyses.taint.domain.arguments import Arguments
from liftls.analyses.taint.domain.splicing import Part, spliced
from liftls.analyses.taint.domain.values import GAP, MAX_TEXT, Value
from liftls.models.library import words
from liftls.syntax import nodes

_OUTPUT = re.compile(r"\{\{-?\s*(\w+)(.*?)\}\}", re.DOTALL)
_FILTER = re.compile(r"\|\s*(\w+)")
_UNESCAPED_BLOCK = re.compile(r"\{%-?\s*autoescape\s+(?:false|off)", re.IGNORECASE)


def rendered(template: str, given: Arguments, escapes: bool, call: nodes.Call) -> Value:
    """The page that a template's text gives, with the values that it leaves unescaped."""
    variables = {name: Part(entry) for name, entry in given.value(0).entries.items()} | given.named
    escapes = escapes and not _UNESCAPED_BLOCK.search(template)
    # A loop or an assignment may give a value another name.
    is_plain = "{{" in template and "{%" not in template and GAP not in template and len(template) < MAX_TEXT
    if not escapes and not is_plain:
        return spliced([Part(Value(text=template)), *map(Part, given.values())], call)
    parts = []
    for name, rest in _OUTPUT.findall(template):
        filters = set(_FILTER.findall(rest))
        if filters.isdisjoint(words("escaping-filters")) and ("safe" in filters or not escapes):
            parts.append(variables.get(name) or Part(given.more_named or Value(given.value(0).taints)))
    return spliced([Part(Value(text=template)), *parts], call)


def is_markup(value: Value) -> bool:
    """Whether it is a string that escapes whatever is joined to it."""
    return value.kind is not None and value.kind.name in words("markup-strings")
