"""Build strings from parts. What stands ahead of a value decides what harm it can do there."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from liftls.analyses.taint.domain import html
from liftls.analyses.taint.domain.facts import (
    AFTER_BASE,
    IN_HOST,
    NO_OPTION,
    NOT_IN_KEYS,
    PART,
    PATH,
    REDIRECT,
    RESOLVED,
    SSRF,
    TEXT,
)
from liftls.analyses.taint.domain.taints import Step, Taint, distinct
from liftls.analyses.taint.domain.values import GAP, MAX_TEXT, Value, literal
from liftls.analyses.taint.shell import quoting
from liftls.plain import replace
from liftls.semantic.constants import UNKNOWN
from liftls.syntax import nodes

NUMERIC = "dioxXeEfFgG"
_CONVERSION = re.compile(r"%(?:\(([^)]*)\))?[-#0 +]*[\d*]*(?:\.[\d*]+)?([a-zA-Z%])")
_FIELD_STEP = re.compile(r"(\.\w+)|\[([^\]]*)\]")
# After these, the rest of a URL cannot choose the host.
_SETTLED_URL = re.compile(rf"(?:\w+:)?//[^/?#]+[/?#]|/[^/\\]|[\w.-]+[/?#]|[?#]|{GAP}[^/?#]*[/?#](?!/)")
_OPEN_HOST = re.compile(r"(?:\w+:)?//[^/?#]*")


class Part(NamedTuple):
    value: Value
    node: nodes.Expr | None = None


def settles_the_host(prefix: str) -> bool:
    return bool(_SETTLED_URL.match(prefix))


def spliced(parts: Sequence[Part], node: nodes.Node, is_path: bool = False) -> Value:
    """The string that `node` builds from `parts`, in order. With `is_path`, a part may start anew at `/`."""
    taints, text, page = [], "", ""
    for index, (value, operand) in enumerate(parts):
        flat = value.flat()
        for taint in flat.taints:
            step = Step(
                node, "{} joins it into a path" if is_path else "{} splices it into text", None, operand, text
            )
            if quoting.is_quoted(taint):
                taint = quoting.in_script(taint, [part.value for part in parts], index)
            start = (
                flat.text.partition(GAP)[0]
                if taint.spliced and GAP in flat.text
                else "/" * ("starts /" in taint.harmless_in)
            )
            taint = _in_context(taint, text, page, is_path)
            if text and not is_path and settles_the_host(text + start):
                taint = taint.knowing([SSRF, REDIRECT])
            taints.append(taint if taint.spliced else replace(taint, spliced=True, opaque=False).after(step))
        piece = flat.text if flat.text or value.constant == "" else GAP
        text += piece
        # Of a long text only the start is kept, which says nothing of where it ends.
        page = (
            page + value.constant
            if isinstance(value.constant, str)
            else (page + piece)[: 0 if len(piece) >= MAX_TEXT else None]
        )
    if all(isinstance(part.value.constant, str) for part in parts) and len(text) < MAX_TEXT and not is_path:
        return literal(text)
    return Value(distinct(taints), text[:MAX_TEXT] if text.strip(GAP) else "")


def _in_context(taint: Taint, before: str, page: str, is_path: bool) -> Taint:
    facts = {TEXT, *html.facts_after(page)}
    if quote := open_quote(before) or "`" * (before.count("`") % 2):
        facts.add(f"between {quote}")
    if settles_the_host(before):
        facts |= {SSRF, REDIRECT}
    elif _OPEN_HOST.fullmatch(before):
        facts.add(IN_HOST)
    elif before[:1] == GAP and not is_path:
        facts.add(AFTER_BASE)
    if before:
        facts.add(NO_OPTION)
    if before and not is_path:
        facts.add("relative")
    # What follows a resolved path is not resolved.
    lost = [NOT_IN_KEYS] if PATH in taint.harmless_in else [NOT_IN_KEYS, RESOLVED]
    lost += [fact for fact in taint.harmless_in if fact.startswith(PART)]
    return taint.forgetting(lost).knowing(facts)


def open_quote(text: str) -> str:
    """The quote that is still open at the end of some text, if any."""
    rest = re.sub(
        r"""'[^']*'|"[^"]*"|['"].*""",
        lambda match: "" if _is_closed(match[0]) else match[0][0],
        text,
        flags=re.S,
    )
    return next((char for char in rest if char in "'\""), "")


def _is_closed(quoted: str) -> bool:
    return len(quoted) > 1 and quoted[0] == quoted[-1]


def percent(template: Part, given: Part) -> Iterator[Part]:
    """The parts of `template % given`. `%d` and the like accept only numbers."""
    found = list(_CONVERSION.finditer(template.value.text))
    if template.value.taints or not found or len(template.value.text) >= MAX_TEXT:
        yield from (template, given)
        return
    items = given.node.items if isinstance(given.node, nodes.Display) else ()
    is_single = sum(match[2] != "%" for match in found) == 1 and not given.value.items
    done = position = 0
    for match in found:
        yield Part(_piece(template.value, done, match.start()))
        done = match.end()
        if match[2] == "%":
            continue
        part = given if is_single and not match[1] else Part(given.value.at(match[1] or position))
        if not match[1] and position < len(items):
            part = Part(part.value, items[position])
        position += 1
        yield Part(Value()) if match[2] in NUMERIC else part
    yield Part(_piece(template.value, done, None))


def _piece(template: Value, start: int, end: int | None) -> Value:
    text = template.text[start:end]
    return Value(text=text) if template.constant is UNKNOWN and text else literal(text)


def braces(template: Part, given: Mapping[object, Part], rest: Value) -> list[Part]:
    """The parts of `template.format(...)`. `rest` holds the arguments that have no known name or position."""
    text, parts, automatic = template.value.text, [], 0
    if text and not template.value.taints and len(text) < MAX_TEXT:
        with suppress(ValueError):
            for plain, name, spec, _ in string.Formatter().parse(text):
                parts.append(Part(_piece(replace(template.value, text=plain), 0, None)))
                if name is None:
                    continue
                head = re.split(r"[.\[]", name)[0]
                key = int(head) if head.isdecimal() else head or automatic
                automatic += not head
                is_number = spec and spec[-1] in NUMERIC
                part = given.get(key) or Part(rest.at(key))
                for attribute, index in _FIELD_STEP.findall(name):
                    part = Part(part.value.at(attribute or (int(index) if index.isdecimal() else index)))
                parts.append(Part(Value()) if is_number else part)
            if GAP not in text:
                return parts
    return [template, *given.values(), Part(rest)]
