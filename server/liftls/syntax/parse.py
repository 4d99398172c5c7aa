"""Parse one unit with libcst, within limits that keep the native parser from killing the process."""

from __future__ import annotations

import ast
import re
import sys
import threading
import warnings
from collections.abc import Sequence

import libcst as cst

from liftls.syntax.lines import Lines, indent_at
from liftls.syntax.scan import MAX_BRACKETS, logical_lines, string_end

# CPython gives up at about 3,000 chained operators or `elif` branches.
MAX_CHAIN = 5_000
_STACK_BYTES = 256 * 2**20
_RECURSION_LIMIT = 60_000
# No text shorter than this can nest deeply enough to exhaust an ordinary stack.
_HARMLESS_LENGTH = 400
# The compiler recurses too, and runs on the ordinary stack.
_LONGEST_COMPILED = 20_000

_LONE_CR = re.compile(r"\r(?!\n)")
_LINK = re.compile(
    r"""\"\"\"|'''|["',]|\#[^\r\n]*|[(\[{]|[)\]}]|<<|>>|[-+*/%@&|^~.]|\b(?:and|or|not|if|lambda|await)\b"""
)
_ELIF = re.compile(r"^[ \t]*(if|elif)\b", re.MULTILINE)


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
        Unparsable: If libcst cannot read the text, or it is nested beyond the limits.
    """
    text = normalised(text)
    first = next(logical_lines(text), None)
    if first is None:
        return ()
    # Dedenting instead would alter multi-line strings.
    prefix = "class _:\n" if first.indent else ""
    suffix = f"\n{indent_at(text, first.code)} pass\n" if opens_body else "\n"
    if len(text) > _HARMLESS_LENGTH:
        _check_limits(text)
    module = _parse(prefix + text + suffix, len(text) > _HARMLESS_LENGTH)
    if isinstance(module, BaseException):
        raise _explained(module, text, first.code, bool(prefix))
    if not prefix:
        return module.body
    wrapper = module.body[0]
    if len(module.body) > 1 or not isinstance(wrapper, cst.ClassDef):
        raise Unparsable(first.code, "its indentation is inconsistent")
    assert isinstance(wrapper.body, cst.IndentedBlock)
    return wrapper.body.body


def compile_error(text: str) -> str | None:
    """Why Python would refuse some code. Syntax that is newer than the host gets only libcst's check."""
    try:
        parse_unit(text)
    except Unparsable as error:
        return str(error)
    refusal = compiler_refusal(text)
    return None if refusal and "nonlocal" in refusal else refusal


def compiler_refusal(text: str) -> str | None:
    """A fault that only the compiler finds, such as a name that is used ahead of its `global`."""
    if len(text) > _LONGEST_COMPILED:
        return None
    first = next(logical_lines(text), None)
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse(("class _:\n" if first and first.indent else "") + text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
        try:
            compile(tree, "<check>", "exec", dont_inherit=True)
        except SyntaxError as error:
            return error.msg
    return None


def _parse(source: str, needs_stack: bool) -> cst.Module | BaseException:
    outcome: list[cst.Module | BaseException] = []

    def run() -> None:
        try:
            outcome.append(cst.parse_module(source))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic in the native parser is not an Exception.
            outcome.append(error)

    # The lowering and the analyses recurse over the same deep trees.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    if needs_stack:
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
    message = str(getattr(error, "message", error))
    if message.startswith("tokenizer error: "):  # These claim position 1:1.
        return Unparsable(first, message.removeprefix("tokenizer error: ").splitlines()[0])
    if isinstance(error, cst.ParserSyntaxError):
        offset = Lines(text).offset(max(error.raw_line - 1 - prefixed, 0), error.raw_column)
        return Unparsable(max(first, min(offset, len(text.rstrip()) - 1)), "the parser stopped near here")
    return Unparsable(first, "the parser could not read it")


def _check_limits(text: str) -> None:
    if len(text) < MAX_CHAIN and sum(map(text.count, "([{")) <= MAX_BRACKETS:
        return
    branches: dict[int, int] = {}
    for line in logical_lines(text):
        if line.depth > MAX_BRACKETS:
            raise Unparsable(line.code, f"brackets are nested more than {MAX_BRACKETS} deep")
        if found := _ELIF.match(text, line.start):
            branches[line.indent] = branches.get(line.indent, 0) + 1 if found[1] == "elif" else 0
        long = line.end - line.code > MAX_CHAIN and _longest_chain(text, line.code, line.end) > MAX_CHAIN
        if long or branches.get(line.indent, 0) > MAX_CHAIN:
            raise Unparsable(line.code, f"it chains more than {MAX_CHAIN:,} operators or branches")


def _longest_chain(text: str, offset: int, end: int) -> int:
    """An upper bound on how deeply the operators of one logical line nest."""
    outer: list[int] = []
    chain = longest = 0
    while found := _LINK.search(text, offset, end):
        token, offset = found[0], found.end()
        if token[0] in "\"'":
            offset = string_end(text, found.start(), token)
            if "{" in text[found.start() : offset] and text[found.start() - 1] in "fFtTrR":
                longest = max(longest, chain + _longest_chain(text, found.end(), offset - len(token)))
        elif token == ",":
            chain = outer[-1] if outer else 0
        elif token in ")]}":
            chain = outer.pop() if outer else 0
        elif token[0] != "#":
            chain += 1
            longest = max(longest, chain)
            if token in "([{":
                outer.append(chain)
    return longest
