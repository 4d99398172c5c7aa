"""Parse one unit with libcst, within limits that keep the native parser from killing the process."""

from __future__ import annotations

import ast
import re
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from liftls.source.lines import Lines, indent_at
from liftls.syntax.limits import excess, is_shallow
from liftls.syntax.scanner import Line, logical_lines

if TYPE_CHECKING:
    import libcst as cst

_STACK_BYTES = 256 * 2**20
_RECURSION_LIMIT = 60_000
# The compiler recurses too, and runs on the ordinary stack.
_LONGEST_COMPILED = 20_000
# CPython's tree of a longer unit takes more memory than lifting, which sets tables aside.
_LONGEST_INDEXED = 250_000

_LONE_CR = re.compile(r"\r(?!\n)")
_BACKSLASH_LINE = re.compile(r"^[ \t]*\\\r?$", re.MULTILINE)


class Unparsable(Exception):
    """The text was not parsed; `offset` is near the cause."""

    def __init__(self, offset: int, reason: str) -> None:
        super().__init__(reason)
        self.offset = offset


def normalised(text: str) -> str:
    """`text` with lone CRs as LFs, which keeps every offset."""
    return _LONE_CR.sub("\n", text) if "\r" in text else text


def parse_unit(text: str, opens_body: bool = False) -> Sequence[cst.BaseStatement]:
    """Parse statements at any indentation. With `opens_body`, `text` is a header without its body.

    Raises:
        Unparsable: If libcst cannot read the text, or it is beyond the limits.
    """
    import libcst as cst

    text = _with_plain_margins(normalised(text))
    first = next(logical_lines(text), None)
    if first is None:
        return ()
    prefix, suffix = _wrapping(text, first, opens_body)
    if problem := excess(text):
        raise Unparsable(*problem)
    module = _parse(prefix + text + suffix)
    if isinstance(module, BaseException):
        raise _explained(module, text, first.code, bool(prefix))
    if not prefix:
        return module.body
    wrapper = module.body[0]
    if len(module.body) > 1 or not isinstance(wrapper, cst.ClassDef):
        raise Unparsable(first.code, "its indentation is inconsistent")
    assert isinstance(wrapper.body, cst.IndentedBlock)
    return wrapper.body.body


def _wrapping(text: str, first: Line, opens_body: bool) -> tuple[str, str]:
    """What must stand before and after a unit to make it a module. Dedenting would alter its strings."""
    suffix = f"\n{indent_at(text, first.code)} pass\n" if opens_body else "\n"
    return "class _:\n" if first.indent else "", suffix


def _with_plain_margins(text: str) -> str:
    """Without the lone backslashes and the form feeds ahead of statements, which libcst misreads.

    Every offset stays, and so does what is within strings.
    """
    if "\f" not in text and not ("\\" in text and _BACKSLASH_LINE.search(text)):
        return text
    pieces, done = [], 0
    for line in logical_lines(text):
        pieces += [_plain(text[done : line.code]), text[line.code : line.end]]
        done = line.end
    return "".join(pieces) + _plain(text[done:])


def _plain(margin: str) -> str:
    return re.sub(r"(#.*)|\\|\f", lambda found: found[1] or ("\n" if found[0] == "\f" else " "), margin)


def compile_error(text: str) -> str | None:
    """Why Python would refuse some code. Syntax that is newer than the host gets only libcst's check."""
    try:
        parse_unit(text)
    except Unparsable as error:
        return str(error)
    refusal = compiler_refusal(text)
    return None if refusal and "nonlocal" in refusal else refusal


def host_statements(text: str, opens_body: bool = False) -> Sequence[ast.stmt] | None:
    """A unit as the running Python parses it. None if that fails, or `parse_unit` may read it otherwise."""
    if len(text) > _LONGEST_INDEXED or excess(text) or _has_odd_margins(text):
        return None
    first = next(logical_lines(text), None)
    prefix, suffix = _wrapping(text, first, opens_body) if first else ("", "")
    if not (tree := _host_tree(prefix + text + suffix)):
        return None
    if not prefix:
        return tree.body
    return tree.body[0].body if len(tree.body) == 1 and isinstance(tree.body[0], ast.ClassDef) else None


def host_dotted(node: ast.expr | None) -> str:
    """`a.b.c` as text, or `""` if an expression in the running Python's tree is anything more."""
    if isinstance(node, ast.Attribute):
        return (base := host_dotted(node.value)) and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _has_odd_margins(text: str) -> bool:
    """Form feeds, lone backslashes, and tabs after spaces or before them: the two parsers differ on these."""
    has_backslash = "\\" in text and _BACKSLASH_LINE.search(normalised(text))
    return bool(has_backslash) or "\f" in text or " \t" in text or "\t " in text


def _host_tree(source: str) -> ast.Module | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def compiler_refusal(text: str) -> str | None:
    """A fault that only the compiler finds, such as a name that is used ahead of its `global`."""
    first = next(logical_lines(text), None) if len(text) <= _LONGEST_COMPILED else None
    if not (first and (tree := _host_tree(_wrapping(text, first, False)[0] + text))):
        return None
    with warnings.catch_warnings(action="ignore"):
        try:
            # The result is never run.
            compile(tree, "<check>", "exec", dont_inherit=True)  # liftls: ignore[code-injection]
        except SyntaxError as error:
            return error.msg
    return None


def _parse(source: str) -> cst.Module | BaseException:
    from liftls.syntax.adjacent_strings import parse_module

    outcome: list[cst.Module | BaseException] = []

    def run() -> None:
        try:
            outcome.append(parse_module(source))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic in the native parser is not an Exception.
            outcome.append(error)

    allow_deep_recursion()
    if not is_shallow(source):
        usual = threading.stack_size(_STACK_BYTES - 4096)
        try:
            worker = threading.Thread(target=run, daemon=True)
            worker.start()
        finally:
            threading.stack_size(usual)
        worker.join()
    else:
        run()
    return outcome[0]


def _explained(error: BaseException, text: str, first: int, prefixed: bool) -> Unparsable:
    import libcst as cst

    message = str(getattr(error, "message", error))
    if message.startswith("tokenizer error: "):  # These claim position 1:1.
        return Unparsable(first, message.removeprefix("tokenizer error: ").splitlines()[0])
    if isinstance(error, cst.ParserSyntaxError):
        offset = Lines(text).offset(max(error.raw_line - 1 - prefixed, 0), error.raw_column)
        return Unparsable(max(first, min(offset, len(text.rstrip()) - 1)), "the parser stopped near here")
    return Unparsable(first, "the parser could not read it")


def allow_deep_recursion() -> None:
    """The lowering, the analyses and the verifier's interpreter all recurse over deep trees."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
