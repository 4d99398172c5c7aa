"""Keep count of a value's layers of shell quoting, which protect it only from as many readings."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Sequence

from liftls.analyses.taint.domain.facts import SHELL, TEXT
from liftls.analyses.taint.domain.taints import Origin, Taint
from liftls.analyses.taint.domain.values import GAP, Value, literal
from liftls.analyses.taint.shell.commands import UNQUOTABLE, Use, uses_in_arguments, uses_in_script
from liftls.plain import replace

# The facts that a taint collects. One with two layers has the first two of these.
_LAYERS = ("quoted once", "quoted twice", "quoted three times")
# Its single quotes are escaped, which counts as one layer between the script's own.
ESCAPED = "escaped '"
QUOTED_ON_WINDOWS = "quoted on Windows"
# It was spliced into text before that was quoted.
_WITHIN_TEXT = "quoted within text"
# It is a whole script, quoted to reach its interpreter intact. That is handing it on, and no splice.
_WHOLE_SCRIPT = "whole script"
_QUOTING = frozenset((*_LAYERS, ESCAPED))


def is_quoted(taint: Taint) -> bool:
    """Whether it is harmless in a shell only through quoting."""
    return not _QUOTING.isdisjoint(taint.harmless_in)


def _layers(taint: Taint) -> int:
    return sum(layer in taint.harmless_in for layer in _LAYERS) or int(ESCAPED in taint.harmless_in)


def quoted(value: Value) -> Value:
    """The result of `shlex.quote`: a new piece of text, whose place in a longer one is still to come."""

    def wrapped(taint: Taint) -> Taint:
        facts = {SHELL, TEXT, _WITHIN_TEXT} if taint.spliced else {SHELL, TEXT}
        if is_quoted(taint) or SHELL not in taint.harmless_in:
            # The text that it stands in may have used up all of its layers but one.
            kept = min(_layers(taint), 1) if taint.spliced else _layers(taint)
            facts.update(_LAYERS[: kept + 1])
        known = taint.harmless_in - _QUOTING - {_WHOLE_SCRIPT}
        return replace(taint, spliced=False, harmless_in=known).knowing(facts)

    if isinstance(value.constant, str):
        return literal(shlex.quote(value.constant))
    return Value(value.flat().changing(wrapped).taints, _known_program(value))


def unquoted(taint: Taint) -> Taint:
    """As a reader sees it that knows nothing of POSIX quotes."""
    return replace(taint, harmless_in=taint.harmless_in - _QUOTING - {SHELL}) if is_quoted(taint) else taint


def _after(taint: Taint, uses: Iterable[Use]) -> Taint:
    """A taint that may be at any of these places."""
    for use in uses:
        is_undone = use.quote and not (use.quote == "'" and ESCAPED in taint.harmless_in)
        if is_quoted(taint) and (is_undone or use.readings > _layers(taint)):
            is_handed_on = use.is_script and use.readings in (_layers(taint) + 1, UNQUOTABLE)
            if is_handed_on and not is_undone and _WITHIN_TEXT not in taint.harmless_in:
                taint = taint.knowing([_WHOLE_SCRIPT])
            taint = unquoted(taint)
    return taint


def _known_program(value: Value) -> str:
    return "python" if value.kind and value.kind.name == "sys.executable" else ""


def text_of(value: Value) -> str:
    """A value's text, with a gap for what is not known. One with a default has that as its text."""
    flat = value.flat()
    text = flat.text or _known_program(value)
    is_open = bool(flat.taints) if text else value.constant != ""
    return text + GAP if is_open and GAP not in text else text


def in_script(taint: Taint, parts: Sequence[Value], index: int) -> Taint:
    """A quoted taint of one part, once the parts are joined into a script."""
    texts = [text_of(part) for part in parts]
    first = "".join(texts[:index]).count(GAP)
    joined = uses_in_script("".join(texts))[first:]
    # What the part does to its own gaps was dealt with when it was built.
    pairs = zip(joined, uses_in_script(texts[index]), strict=False)
    return _after(taint, (new for new, old in pairs if new[:2] != old[:2]))


def in_arguments(argv: Value) -> Iterator[tuple[Use, Value]]:
    """Each item of an argument list with a value in it, and the use that reads it most often."""
    items = list(argv.items)
    if not argv.is_whole:
        # Two words stand for any number. Only a client's data is assumed to be as far on as the second.
        items += [Value(argv.taints), Value(tuple(t for t in argv.taints if t.origin is Origin.REMOTE))]
    texts = [text_of(item) for item in items]
    for item, text, uses in zip(items, texts, uses_in_arguments(texts), strict=True):
        if not uses or item.weight == 1:
            continue
        most = max(uses)
        if most.readings:
            changed = [new for new, old in zip(uses, uses_in_script(text), strict=True) if new[:2] != old[:2]]
            item = _read(item, changed, is_joined=text == GAP and not most.is_script)
        yield most, item


def _read(item: Value, uses: list[Use], is_joined: bool) -> Value:
    """With `is_joined`, the program splices it into a script with its other arguments, as `ssh` does."""
    read = item.changing(lambda taint: _after(taint, uses))
    return read.flat().changing(lambda taint: replace(taint, spliced=True)) if is_joined else read


def at_sink(taint: Taint) -> Taint:
    """A whole script counts as a command does that is passed whole: if it is the client's."""
    if _WHOLE_SCRIPT not in taint.harmless_in:
        return taint
    return replace(taint, spliced=False, harmless_in=taint.harmless_in - {_WHOLE_SCRIPT})
