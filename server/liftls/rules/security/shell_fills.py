"""Turn a shell command into an argument list, or quote its values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from liftls.analysis.sql.template import Unclear, operands_of, text_of
from liftls.analysis.taint.sinks import Arrival
from liftls.analysis.taint.splicing import open_quote
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Atom, Replace, Slot
from liftls.model.hole import Fill
from liftls.rewrite.contracts import literal
from liftls.rules.security import repairs

# One word of a command that needs no shell: plain characters, values, and quoted stretches.
_WORD = re.compile(r"""(?:[\w@%+=:,./\0-]|'[^']*'|"[^"$`\\]*")+""")
_BUILT_IN = {
    "cd",
    "export",
    "source",
    "exit",
    "set",
    "unset",
    "alias",
    "ulimit",
    "umask",
    "type",
    "dir",
    "exec",
    "eval",
}
_CAVEAT = "Each value is now one word, so spaces, wildcards and `$` in it lose their meaning."


def fills(view: View, node: code.Node, arrivals: list[Arrival]) -> Iterator[Fill]:
    found = repairs.splices(view, arrivals)
    # A value that starts the command chooses the program, which no quoting prevents.
    if not found or any(not re.search(r"[^\s]\s", step.before.rpartition(";")[2]) for step, _ in found):
        return
    if isinstance(node, code.Call) and not arrivals[0].via:
        yield from _argument_list(view, node)
    yield from _quoting(view, arrivals)


def _argument_list(view: View, call: code.Call) -> Iterator[Fill]:
    command, shell = (
        call.argument(0, "args"),
        next((one for one in call.args if one.keyword == "shell"), None),
    )
    if not command or not shell or shell is call.args[0] or call.argument(None, "executable"):
        return
    built = command
    if isinstance(command, code.Name):
        bindings = view.scope.bindings.get(command.id, [])
        if len(bindings) != 1 or len(view.scope.uses[command.id]) != 1 or not bindings[0].value:
            return
        built = bindings[0].value
    try:
        operands = operands_of(view, built)
    except Unclear:
        return
    atoms = [atom for operand in operands for atom in operand.atoms]
    text = text_of(atoms)
    spans = [one.span() for one in _WORD.finditer(text)]
    is_local = all(code.contains(built, one.node) for one in operands)
    if not is_local or _WORD.sub("", text).strip(" \t") or not spans or "=" in text[: spans[0][1]]:
        return
    # A value of the program's own may hold several words.
    slots = [one for one in atoms if isinstance(one, Slot)]
    if text[: spans[0][1]] in _BUILT_IN or not all(
        one.is_plain and _is_one_word(view, one.value) for one in slots
    ):
        return
    listed = f"[{', '.join(_word(view, atoms[start:end]) for start, end in spans)}]"
    before = call.args[call.args.index(shell) - 1]
    changes = (Replace(built.start, built.end, listed), Replace(before.end, shell.end, ""))
    yield Fill("Pass an argument list, without a shell", view.scrub(listed), changes, 0.85, _CAVEAT)


def _is_one_word(view: View, value: code.Expr) -> bool:
    if any(isinstance(one, code.Call) and one.name in ("join", "quote") for one in code.walk(value)):
        return False
    constant = view.constant(value)
    given = [one.value for one in view.scope.bindings.get(code.dotted(value) or "", ()) if one.value]
    texts = [
        part.literal_text for one in (value, *given) for part in code.walk(one) if isinstance(part, code.Str)
    ]
    return not re.search(r"[\s*?~$]", "".join(texts) + (constant if isinstance(constant, str) else ""))


def _word(view: View, atoms: Sequence[Atom]) -> str:
    pieces: list[str | code.Expr] = []
    quote = ""
    for atom in atoms:
        if isinstance(atom, Slot):
            pieces.append(atom.value)
        elif atom.char in "'\"" and quote in ("", atom.char):
            quote = "" if quote else atom.char
        elif pieces and isinstance(pieces[-1], str):
            pieces[-1] += atom.char
        else:
            pieces.append(atom.char)
    texts = [literal(one) if isinstance(one, str) else _as_text(view, one) for one in pieces]
    return " + ".join(texts) or '""'


def _as_text(view: View, value: code.Expr) -> str:
    text = repairs.source_of(view, value)
    is_text = any(one.name == text and code.dotted(one.annotation) == "str" for one in view.params)
    return (
        text
        if is_text or isinstance(view.constant(value), str) or text.startswith("str(")
        else f"str({text})"
    )


def _quoting(view: View, arrivals: list[Arrival]) -> Iterator[Fill]:
    found, steps = repairs.wrapped(view, arrivals, "shlex", "quote"), repairs.splices(view, arrivals)
    if not found or not steps:
        return
    function, changes = found
    for step, _ in steps:
        if quote := open_quote(step.before):  # The command's own quotes would undo ours, so they go.
            field = view.scope.parents.get(step.part) if step.part else None
            source = view.scope.source
            if not isinstance(field, code.Field) or not source[field.start - 1] == source[field.end] == quote:
                return
            if source[field.start - 2] == "\\" or open_quote(step.before[:-1]):
                return
            changes += [Replace(field.start - 1, field.start, ""), Replace(field.end, field.end + 1, "")]
    yield Fill(f"Quote the values with `{function}`", function, tuple(changes), 0.8, _CAVEAT)
