"""Read descriptions out of docstrings, and make one fit another function."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping
from typing import NamedTuple

from liftls.db.queries import Database, Query, Stored
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import CLASS_BODY, definitions, name_parts
from liftls.syntax import nodes
from liftls.syntax.facts import Docstring, Entry, Key, Place

# Words that add nothing to a name.
_EMPTY_WORD = re.compile(
    "an?|the|this|that|of|to|for|is|be|by|its|given|input|provided|specified|used?|values?|param(?:eter)?|"
    "arg(?:ument)?|object|instance|optional|required|defaults?|description|type|str(?:ing)?|int(?:eger)?|"
    "float|bool(?:ean)?|list|dict|none|true|false"
)
# A type that was written after the colon.
_PREAMBLE = re.compile(r"^\(.*?\): +")
_OPTIONAL = re.compile(r"^\(optional\) +|^optional(?:ly)?[.,:]? +", re.IGNORECASE)
_UNWRITTEN = re.compile(r"\b(?:TODO|TBD|FIXME|XXX)\b|\*{4}")
_POINTER = re.compile(r"\b(?:above|below|ditto)\b[.)]*$|\b(?:see|as) (?:above|below)\b", re.IGNORECASE)
# Where an entry goes on with a list, a directive or an example, which would not survive being rewrapped.
_BLOCK = re.compile(r"[\r\n][ \t]*(?:[-*+] |\d+[.)] |\.\. |>>>|```)")
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?])\s+(?=[A-Z(\[`])")
_DEFAULT = re.compile(r"\bdefault(?:s|ed)?\b", re.IGNORECASE)
_DEFAULT_CLAUSE = re.compile(r"\s*[(\[]default[^)\]]*[)\]]|[,;] (?:by default|default)\b.*?(?=\.?$)", re.I)
_QUOTED_NAME = re.compile(r"(?<![\w`:])(`{1,2}|\*)(\w+)\1(?![\w`])|(?<![\w.`])(\w+_\w+)(?![\w(`])")


class Wording(NamedTuple):
    """A description as a docstring has it, with what the signature says of the same parameter."""

    text: str
    type: str | None
    place: Place
    default: str | None = None
    annotation: str | None = None


class Worded(NamedTuple):
    """What one docstring describes. `names` are all the parameters of its function."""

    parameters: Mapping[str, Wording]
    attributes: Mapping[str, Wording]
    result: Wording | None
    names: frozenset[str]


def is_filler(name: str, text: str) -> bool:
    """Whether a description says no more than the name does, as in `price: The price.`"""
    said = {word.removesuffix("s") for word in name_parts(text) if not _EMPTY_WORD.fullmatch(word)}
    known = {word.removesuffix("s") for word in name_parts(name)}
    return (text.isascii() and said <= known) or bool(_UNWRITTEN.search(text))


@Query
def worded_in(db: Database, key: Key) -> Worded:
    here = definitions(db, key)
    names = frozenset(param.name for param in here.scope.params) if here else frozenset()
    if not here or not (docstring := here.scope.docstring):
        return Worded({}, {}, None, names)
    ctx = FunctionContext(db, key)

    def described(kind: str) -> dict[str, Wording]:
        # An entry for several names describes none of them alone.
        single = [entry for entry in docstring.entries(kind) if len(entry.names) == 1]
        return {entry.names[0]: found for entry in single if (found := _wording(ctx, docstring, entry))}

    return Worded(described("parameters"), described("attributes"), _result(ctx, docstring), names)


def _wording(ctx: FunctionContext, docstring: Docstring, entry: Entry) -> Wording | None:
    text = entry.description
    if block := _BLOCK.search(ctx.scope.source, entry.start, entry.end):
        rest = "".join(ctx.scope.source[block.start() : entry.end].split())
        text = re.sub(rf"(?:\s*\S){{{len(rest)}}}$", "", text, count=1) if len(text) < 2000 else ""
        if not text.endswith((".", "!", "?")):  # Its last sentence leads into the block.
            text = " ".join(_SENTENCE_END.split(text)[:-1])
    text = ctx.scrub(docstring.plain(_PREAMBLE.sub("", text))).strip()
    if is_filler(" ".join(entry.names), text) or _POINTER.search(text) or not text.isprintable():
        return None
    return Wording(text, entry.type, Place(ctx.key, entry.start, entry.end))


def _result(ctx: FunctionContext, docstring: Docstring) -> Wording | None:
    entries = docstring.entries("returns")
    told = [entry for entry in entries if entry.description]
    # Several lines may be several values, or a table.
    if len(told) != 1 or ctx.scope.source.count("\n", told[0].start, told[0].end) > 2:
        return None
    found = _wording(ctx, docstring, told[0])
    return found and found._replace(type=next((entry.type for entry in entries if entry.type), None))


def class_wording(db: Database, path: str, cls: str) -> Worded:
    found = [worded_in(db, Key(path, name)) for name in (cls, f"{cls}.{CLASS_BODY}")]
    return next((worded for worded in found if worded.parameters or worded.attributes), found[0])


@Stored
def wording_of(db: Database, key: Key) -> Worded:
    """A function's own, and for `__init__` that of its class, with what its signature says."""
    own, ctx = worded_in(db, key), FunctionContext(db, key)
    texts = own.parameters
    if ctx.definition.owner and key.name.endswith(".__init__"):
        texts = {**class_wording(db, key.path, ctx.definition.owner).parameters, **texts}
    parameters = {
        param.name: texts[param.name]._replace(
            default=source_of(ctx, param.default), annotation=source_of(ctx, param.annotation)
        )
        for param in ctx.params
        if param.name in texts and not param.stars
    }
    return own._replace(parameters=parameters)


def source_of(ctx: FunctionContext, node: nodes.Expr | None) -> str | None:
    return ctx.text(node) if node else None


def adapted(text: str, renames: Mapping[str, str], absent: Container[str], keeps_default: bool) -> str:
    """A description without the sentences that would be untrue in its new place.

    `absent` are the parameters that only its old function has. Nothing is left if the first sentence goes.
    """
    kept: list[str] = []
    if not keeps_default and (optional := _OPTIONAL.match(text)):
        text = text[optional.end() :][:1].upper() + text[optional.end() + 1 :]
    for sentence in _SENTENCE_END.split(text):
        sentence = sentence if keeps_default else _DEFAULT_CLAUSE.sub("", sentence)
        named = [quoted[2] or quoted[3] for quoted in _QUOTED_NAME.finditer(sentence)]
        is_untrue = any(name in absent and name not in renames for name in named)
        if not is_untrue and (keeps_default or not _DEFAULT.search(sentence)):
            kept.append(sentence)
        elif not kept:
            return ""

    def rename(found: re.Match[str]) -> str:
        name = found[2] or found[3]
        return found[0].replace(name, renames.get(name, name))

    return _QUOTED_NAME.sub(rename, " ".join(kept)).strip()
