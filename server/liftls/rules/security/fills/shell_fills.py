"""Quote the values in a shell command, or turn it into an argument list."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from liftls.analyses.sql.template import Unclear, operands_of, text_of
from liftls.analyses.taint.domain.splicing import open_quote
from liftls.analyses.taint.domain.taints import Step
from liftls.analyses.taint.domain.values import GAP, MAX_TEXT
from liftls.analyses.taint.shell.commands import Use, uses_in_script
from liftls.analyses.taint.shell.platforms import is_on_windows
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.data.changes import Atom, Replace, Slot
from liftls.data.hole import Fill
from liftls.fixes.contracts import literal
from liftls.models.library import words
from liftls.rules.security.fills import repairs, splices
from liftls.semantic.calls.graph import passed_for
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import name_parts
from liftls.syntax import nodes

# One word of a command that needs no shell: plain characters, values, and quoted stretches.
_WORD = re.compile(r"""(?:[\w@%+=:,./\0-]|'[^']*'|"[^"$`\\]*")+""")
_ONE_WORD = (
    "Each value is now one word, even if empty: spaces, quotes, wildcards, `~` and `$` in it are literal."
)
_ADDED = " One that is None no longer raises `TypeError`."
_POSIX = " The quoting is for POSIX shells only."
_NO_SHELL = (
    " A program that is missing or cannot be run raises `OSError`, and a signal gives a negative status."
)


def is_read_again(hit: SinkHit) -> bool:
    """Whether the value may meet a second shell or another language, from which no fill protects it."""
    return hit.form in ("unquotable", "windows") or any(use.readings > 1 for use in _uses(hit))


def _uses(hit: SinkHit) -> list[Use]:
    # The whole text has no gap for a value with a default, which the text ahead of its splice shows.
    starts = [step.before + GAP for step in hit.taint.steps if step.part]
    return [use for text in (hit.text, *starts) for use in uses_in_script(text)]


def fills(ctx: FunctionContext, node: nodes.Node, hits: list[SinkHit]) -> Iterator[Fill]:
    steps = splices.first_splices(ctx, hits)
    if not steps or _may_be_windows(ctx, steps):
        return
    for hit in hits:
        # No quoting keeps a value from choosing the program, and an unknown program may be `ssh`.
        is_unknown = len(hit.text) >= MAX_TEXT or any(use.is_program for use in _uses(hit))
        if is_unknown or is_read_again(hit):
            return
    values = [step.part for step in steps if step.part]
    if not all(_is_one_word(ctx, value) for value in values):
        return
    is_checked = any(
        step.part and splices.is_added(step) and not splices.is_declared_text(ctx, step.part)
        for step in steps
    )
    caveat = _ONE_WORD + _ADDED if is_checked else _ONE_WORD
    yield from _quoting(ctx, steps, caveat + _POSIX)
    if isinstance(node, nodes.Call) and not hits[0].via:
        yield from _argument_list(ctx, node, values, caveat + _NO_SHELL)


def _may_be_windows(ctx: FunctionContext, steps: list[Step]) -> bool:
    has_its_modules = not repairs.imported_packages(ctx).isdisjoint(words("windows-modules"))
    return has_its_modules or any(is_on_windows(ctx, step.node) for step in steps)


def _argument_list(
    ctx: FunctionContext, call: nodes.Call, untrusted: list[nodes.Expr], caveat: str
) -> Iterator[Fill]:
    command = call.argument(0, "args")
    shell = next((arg for arg in call.args if arg.keyword == "shell"), None)
    if not command or not shell or not isinstance(shell.value, nodes.Constant):
        return
    # `executable` names the shell, and may come by position or from `**`. A shell has a default `PATH`.
    is_unclear = any(arg.star for arg in call.args) or call.argument(2, "executable", "env")
    if is_unclear or not ctx.called(call).startswith("subprocess.") or ctx.is_taken("str"):
        return
    built = command
    if isinstance(command, nodes.Name):
        bindings = ctx.scope.bindings.get(command.id, [])
        if len(bindings) != 1 or len(ctx.scope.uses[command.id]) != 1 or not bindings[0].value:
            return
        if getattr(bindings[0].node, "annotation", None):
            return
        built = bindings[0].value
    try:
        operands = operands_of(ctx, built)
    except Unclear:
        return
    atoms = [atom for operand in operands for atom in operand.atoms]
    text = text_of(atoms)
    spans = [word.span() for word in _WORD.finditer(text)]
    is_local = all(nodes.contains(built, operand.node) for operand in operands)
    if not is_local or _WORD.sub("", text).strip(" \t") or not spans:
        return
    program = re.sub("['\"]", "", text[slice(*spans[0])])
    if re.search("[=\0]", program) or program in words("shell-builtins") | words("shell-keywords"):
        return
    # A value of the program's own may hold several words, or none.
    slots = [atom for atom in atoms if isinstance(atom, Slot)]
    if not all(slot.is_plain and (slot.value in untrusted or _is_plain(ctx, slot.value)) for slot in slots):
        return
    listed = f"[{', '.join(_word(ctx, atoms[start:end]) for start, end in spans)}]"
    changes = (Replace(built.start, built.end, listed), repairs.without_argument(call, shell))
    yield Fill("Pass an argument list, without a shell", ctx.scrub(listed), changes, 0.8, caveat, raises=True)


def _is_plain(ctx: FunctionContext, value: nodes.Expr) -> bool:
    """Whether it is a number or a constant that a shell takes as one word, as it is."""
    constant = ctx.constant(value)
    is_number = isinstance(constant, int) or (isinstance(value, nodes.Call) and value.name in ("int", "len"))
    return is_number or (isinstance(constant, str) and bool(re.fullmatch(r"[\w@%+=:,./-]+", constant)))


def _is_one_word(ctx: FunctionContext, value: nodes.Expr) -> bool:
    """False where the code shows that a value holds several words or none, a pattern, or quotes."""
    key = value.argument(0) if isinstance(value, nodes.Call) else getattr(value, "index", None)
    name = key.value if isinstance(key, nodes.Str) else nodes.dotted(value)
    if not words("several-words").isdisjoint(name_parts(name or "")[-1:]):
        return False
    if _is_optional(ctx, value):
        return False
    return _is_bare(ctx, value) and all(_is_bare(*passed) for passed in passed_for(ctx, value))


def _is_optional(ctx: FunctionContext, value: nodes.Expr) -> bool:
    """Whether it falls back on an empty string, which adds no word until it is quoted."""
    defaults = [param.default for param in ctx.params if param.name == nodes.dotted(value)]
    choices = nodes.children(value) if isinstance(value, nodes.BoolOp | nodes.IfExp) else ()
    return any(isinstance(node, nodes.Str) and node.value == "" for node in (*defaults, *choices))


def _is_bare(ctx: FunctionContext, value: nodes.Expr) -> bool:
    """Whether nothing that it is made from has spaces, wildcards or quotes."""
    for node in splices.origins(ctx, value):
        if isinstance(node, nodes.Call) and node.name in ("quote", "list2cmdline", "repr", "dumps"):
            return False
        if (
            isinstance(node, nodes.Call)
            and node.name == "join"
            and not ctx.called(node).startswith("os.path")
        ):
            return False
        own = ctx.constant(node) if isinstance(node, nodes.Name) else None
        own = node.literal_text if isinstance(node, nodes.Str) else own
        if isinstance(own, str) and re.search(r"""[\s*?~$'"\\]""", own):
            return False
    return True


def _word(ctx: FunctionContext, atoms: Sequence[Atom]) -> str:
    pieces: list[str | nodes.Expr] = []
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
    texts = [literal(piece) if isinstance(piece, str) else _as_text(ctx, piece) for piece in pieces]
    return " + ".join(texts) or '""'


def _as_text(ctx: FunctionContext, value: nodes.Expr) -> str:
    text = repairs.source_of(ctx, value)
    is_text = splices.is_declared_text(ctx, value) or isinstance(ctx.constant(value), str)
    return text if is_text else f"str({text})"


def _quoting(ctx: FunctionContext, steps: list[Step], caveat: str) -> Iterator[Fill]:
    if not (found := splices.wrapped(ctx, steps, "shlex", "quote")):
        return
    function, changes = found
    for step in steps:
        if quote := uses_in_script(step.before + GAP)[-1].quote:  # Those would undo ours, so they go.
            field = ctx.scope.parents.get(step.part) if step.part else None
            source = ctx.scope.source
            if (
                not isinstance(field, nodes.FormattedValue)
                or not source[field.start - 1] == source[field.end] == quote
            ):
                return
            if source[field.start - 2] == "\\" or open_quote(step.before[:-1]):
                return
            changes += [Replace(field.start - 1, field.start, ""), Replace(field.end, field.end + 1, "")]
    yield Fill(f"Quote the values with `{function}`", function, tuple(changes), 0.85, caveat)
