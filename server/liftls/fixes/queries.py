"""Replace the values spliced into a query with placeholders, and pass them to the call."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping

from liftls.data.changes import Atom, Bound, Char, Edit, Operand, ParameterizeQuery, Slot
from liftls.fixes.blocks import insert_after
from liftls.fixes.target import Declined, Target
from liftls.syntax import nodes

_COMMENT = re.compile(r"#[^\r\n]*")


def parameterize(target: Target, change: ParameterizeQuery) -> Iterator[Edit]:
    # What each bound atom turns into, and what is written after an atom that stays.
    replaced: dict[Atom, str] = {atom: "" for bound in change.bound for atom in bound.atoms}
    appended: dict[Atom, str] = {}
    for bound in change.bound:
        first = bound.atoms[0]
        previous = next((o.previous for o in change.operands if first in o.atoms), None)
        anchor = previous.atoms[-1] if first.token is None and previous and previous.atoms else None
        if anchor and anchor.token and anchor not in replaced:
            appended[anchor] = change.placeholder(bound)
        else:
            replaced[first] = change.placeholder(bound)
    for operand in change.operands:
        yield from _operand(target, operand, replaced, appended, change.doubles_percent)
    if change.query.keyword:  # The values follow by position.
        yield Edit(change.query.start, target.source.index("=", change.query.start) + 1, "")
    yield from (
        _collected(target, change, change.collector) if change.collector else _arguments(target, change)
    )


def _collected(target: Target, change: ParameterizeQuery, name: str) -> Iterator[Edit]:
    values: dict[nodes.Stmt, list[str]] = {}
    for operand in change.operands:
        own = [_value(target, bound) for bound in change.bound if bound.atoms[0] in operand.atoms]
        values.setdefault(target.scope.statement_of(operand.node), []).extend(own)
    for number, (statement, given) in enumerate(values.items()):
        listed = ", ".join(given)
        added = f"{name}.append({listed})" if len(given) == 1 else f"{name} += [{listed}]"
        if given or not number:
            yield insert_after(target, statement, [added if number else f"{name} = [{listed}]"])
    yield Edit(
        change.query.end, change.query.end, f", {change.keyword + '=' if change.keyword else ''}{name}"
    )


def _operand(
    target: Target,
    operand: Operand,
    replaced: Mapping[Atom, str],
    appended: Mapping[Atom, str],
    doubles_percent: bool,
) -> Iterator[Edit]:
    atoms, node = operand.atoms, operand.node
    if atoms and operand.previous and all(replaced.get(atom) == "" for atom in atoms):
        yield from _remove_term(target, operand.previous.node, node)
        return
    if atoms and atoms[0].token is None:
        if atoms[0] in replaced:
            yield Edit(node.start, node.end, json.dumps(replaced[atoms[0]]))
        return
    kept = [atom for atom in atoms if isinstance(atom, Slot) and atom not in replaced]
    is_percent = isinstance(node, nodes.BinOp)
    for atom in atoms:
        assert atom.token
        is_formatted = any(operand.template or slot.token is atom.token for slot in kept)
        special = "" if not is_formatted else "%" if is_percent else "{}"
        text = replaced.get(atom)
        if text is None and isinstance(atom, Char) and atom.char in "%{}":
            text = "%%" if atom.char == "%" and doubles_percent else atom.char
        if text is not None and (text := _doubled(text, special)) != target.source[atom.start : atom.end]:
            yield Edit(atom.start, atom.end, text)
        if atom in appended:
            yield Edit(atom.end, atom.end, _doubled(appended[atom], special))
    for token in dict.fromkeys(atom.token for atom in atoms):
        if token and "f" in token.prefix and not any(slot.token is token for slot in kept):
            at = token.start + token.prefix.index("f")
            yield Edit(at, at + 1, "")
    if operand.template:
        yield from _formatting(target, operand, operand.template, kept)


def _doubled(text: str, special: str) -> str:
    return "".join(char * 2 if char in special else char for char in text)


def _blanked(target: Target, start: int, end: int) -> str:
    """Source between two expressions, which holds no string, with its comments as spaces."""
    return _COMMENT.sub(lambda found: " " * len(found[0]), target.source[start:end])


def _remove_term(target: Target, previous: nodes.Node, node: nodes.Node) -> Iterator[Edit]:
    joint = _blanked(target, previous.end, node.start)
    plus, end = previous.end + joint.index("+"), node.end
    for _ in range(joint.count("(")):
        end = target.source.index(")", end) + 1
    if "#" in target.source[previous.end : plus]:
        yield Edit(plus, end, "")
    elif "#" in target.source[plus : node.start]:
        yield Edit(plus, plus + 1, "")
        yield Edit(previous.end + joint.find("(") if "(" in joint else node.start, end, "")
    else:
        yield Edit(len(target.source[:plus].rstrip(" \t\r\n\\")), end, "")


def _formatting(target: Target, operand: Operand, template: nodes.Str, kept: list[Slot]) -> Iterator[Edit]:
    """Drop the bound values from `% (...)` or `.format(...)`, or the whole of it."""
    node = operand.node
    tail = _blanked(target, template.end, node.end)
    operator = template.end + tail.index("%" if isinstance(node, nodes.BinOp) else ".")
    values = list(dict.fromkeys(slot.value for slot in kept))
    if not kept:
        is_commented = "#" in target.source[template.end : operator]
        yield Edit(
            operator if is_commented else len(target.source[:operator].rstrip(" \t\r\n\\")), node.end, ""
        )
    elif isinstance(node, nodes.BinOp) and isinstance(node.right, nodes.Display):
        yield Edit(node.right.start, node.right.end, _tuple([target.code_of(value) for value in values]))
    elif isinstance(node, nodes.Call) and not any(
        target.code_of(nodes.Node(s.start, s.end))[1].isdigit() for s in kept
    ):
        arguments = [target.code_of(arg) for arg in node.args if arg.value in values]
        yield Edit(node.args[0].start, node.args[-1].end, ", ".join(arguments))


def _tuple(items: list[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def _value(target: Target, bound: Bound) -> str:
    texts = [piece if isinstance(piece, str) else target.code_of(piece) for piece in bound.pieces]
    if len(texts) == 1:
        return texts[0].join(bound.form)
    pairs = list(zip(bound.pieces, texts, strict=True))
    if not re.search(r"""["\\{}\r\n\t#]""", "".join(texts)) and not any(
        ":" in t or "!" in t for p, t in pairs if p is not t
    ):
        return (
            'f"' + "".join(text if isinstance(piece, str) else f"{{{text}}}" for piece, text in pairs) + '"'
        )
    template = "".join(_doubled(piece, "{}") if isinstance(piece, str) else "{}" for piece in bound.pieces)
    given = ", ".join(text for piece, text in pairs if not isinstance(piece, str))
    return f"{json.dumps(template, ensure_ascii=False)}.format({given})"


def _arguments(target: Target, change: ParameterizeQuery) -> Iterator[Edit]:
    values = [_value(target, bound) for bound in change.bound]
    pairs = ", ".join(f'"{bound.name}": {value}' for bound, value in zip(change.bound, values, strict=True))
    existing = change.existing
    if isinstance(existing, nodes.Dict):
        at = existing.pairs[-1].end if existing.pairs else existing.start + 1
        yield Edit(at, at, f", {pairs}" if existing.pairs else pairs)
    elif existing:
        yield from _interleaved(target, change, existing, values)
    else:
        by_style = {"named": f"{{{pairs}}}", "pyformat": f"{{{pairs}}}", "dollar": ", ".join(values)}
        text = by_style.get(change.style, _tuple(values))
        at = change.call.args[-1].end if change.keyword else change.query.end
        yield Edit(at, at, f", {change.keyword}={text}" if change.keyword else f", {text}")


def _interleaved(
    target: Target, change: ParameterizeQuery, existing: nodes.Display, values: list[str]
) -> Iterator[Edit]:
    items = existing.items
    starts = [existing.start + 1, *(item.end for item in items)]
    ends = [*(item.start for item in items), existing.end - 1]
    if any("(" in _blanked(target, start, end) for start, end in zip(starts, ends, strict=True)):
        raise Declined  # A new value could land inside an item's own parentheses.
    for bound, value in zip(change.bound, values, strict=True):
        if bound.position < len(items):
            yield Edit(items[bound.position].start, items[bound.position].start, f"{value}, ")
        else:
            yield Edit(items[-1].end, items[-1].end, f", {value}")
    if target.source[items[-1].end : existing.end] == ",)":
        yield Edit(items[-1].end, items[-1].end + 1, "")
