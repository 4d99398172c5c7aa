"""Read named cases from Markdown. docs/contributing.md describes the format.

A case is a `##` heading with the options and fenced blocks below it. All other text is prose.
"""

import json
import re
from itertools import pairwise
from typing import NamedTuple

import pytest

DEFAULT_PATH = "sample.py"

_FENCE = re.compile(r"(`{3,})([^`]*)")
_BLOCK_INFO = re.compile(r"\w+(?: (?P<path>\S*\.\S+))?(?: (?P<role>filled|finalized))?")
_OPTION = re.compile(r"- ([a-z-]+): `(.+)`")
_STRING = r'"(?:[^"\\]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"'
_MARK = re.compile(
    rf"  # (?:(?P<kind>hole|missed|false alarm)(?:: (?P<code>[\w-]+))?"
    rf"(?: (?P<message>{_STRING}))?(?: fill (?P<fill>{_STRING})| (?P<no_fill>no fill))?"
    r"|revealed: ?(?P<answer>.*?))(?=  # |\r?\n)"
)
_LIKE_A_MARK = re.compile(r"#\s*(hole|missed|false alarm|revealed)\b")


class CaseError(Exception):
    """A mistake in a file of cases."""

    def __init__(self, file, index, problem):
        super().__init__(f"{file}:{index + 1}: {problem}")


class Mark(NamedTuple):
    """A result on one line. A part that is None is not compared, and `fill` is False for `no fill`."""

    kind: str
    code: str | None = None
    message: str | None = None
    fill: str | bool | None = None

    def __str__(self):
        if self.kind == "revealed":
            return f"  # revealed: {self.message}"
        text = f"  # {self.kind}: {self.code}" if self.code else f"  # {self.kind}"
        if self.message is not None:
            text += f" {json.dumps(self.message, ensure_ascii=False)}"
        if self.fill is not None:
            text += " no fill" if self.fill is False else f" fill {json.dumps(self.fill, ensure_ascii=False)}"
        return text


class Block(NamedTuple):
    """A fenced block. `start` is the index of its opening fence among the lines of its case."""

    start: int
    text: str
    # By the line of `text`, from 1.
    marks: dict[int, list[Mark]]

    @property
    def end(self):
        return self.start + self.text.count("\n") + 2


class Case:
    """`lines` are the case's part of `file`, from its heading, which has the index `start` there."""

    def __init__(self, file, start, lines):
        self.file, self.start, self.lines = file, start, lines
        self.name = lines[0].removeprefix("## ").strip()
        self.options = {}
        # By role and path. The role of a file of the program is "source".
        self.blocks = {}
        for first, last in _elements(file, lines):
            if last > first:
                self._add_block(first, last)
            elif re.match(r"- [a-z-]+:", lines[first]):
                self._add_option(first)
        if not self.files:
            raise self._error(0, "the case has no code")
        for (role, path), block in self.blocks.items():
            if path not in self.files:
                raise self._error(block.start, f"the case has no {path} to be {role}")

    @property
    def location(self):
        return f"{self.file}:{self.start + 1}: {self.name}"

    @property
    def files(self):
        """The program's files by path, without their marks."""
        return self.texts("source")

    @property
    def source(self):
        """The text of a case that has one file."""
        (text,) = self.files.values()
        return text

    @property
    def marks(self):
        return [mark for block in self.blocks.values() for marks in block.marks.values() for mark in marks]

    def texts(self, role):
        return {path: block.text for (its_role, path), block in self.blocks.items() if its_role == role}

    def _add_option(self, index):
        option = _OPTION.fullmatch(self.lines[index].rstrip())
        if not option or option[1] in self.options:
            raise self._error(index, "write each option once, as - name: `value`")
        self.options[option[1]] = option[2]

    def _add_block(self, first, last):
        info = _BLOCK_INFO.fullmatch(self.lines[first].lstrip("`").rstrip())
        if not info:
            raise self._error(first, "open a block with a language, then perhaps a path, then perhaps a role")
        role, path = info["role"] or "source", info["path"] or DEFAULT_PATH
        if (role, path) in self.blocks:
            raise self._error(first, f"the case already has a {role} block for {path}")
        text, marks = "", {}
        for number, line in enumerate(self.lines[first + 1 : last], 1):
            if role == "source":
                marks[number] = [_read_mark(match) for match in _MARK.finditer(line)]
                line = _MARK.sub("", line)
            if _LIKE_A_MARK.search(line):
                raise self._error(first + number, "this mark is malformed, or outside a file of the program")
            text += line
        self.blocks[role, path] = Block(first, text, marks)

    def _error(self, index, problem):
        return CaseError(self.file, self.start + index, problem)


def split_lines(text):
    """Unlike `str.splitlines`, this ends a line only at a line feed."""
    return re.findall(r".*\n|.+", text)


def _elements(file, lines):
    """The first and last index of each fenced block, and of each line outside the blocks."""
    numbered = enumerate(line.rstrip() for line in lines)
    for first, line in numbered:
        last = first
        if fence := _FENCE.fullmatch(line):
            last = next((index for index, other in numbered if other == fence[1]), None)
            if last is None:
                raise CaseError(file, first, "this block is never closed")
        yield first, last


def _read_mark(match):
    if not match["kind"]:
        return Mark("revealed", message=match["answer"])
    message, fill = (text and json.loads(text) for text in match.group("message", "fill"))
    return Mark(match["kind"], match["code"], message, False if match["no_fill"] else fill)


def read_cases(file):
    lines = split_lines(file.read_bytes().decode())
    elements = list(_elements(file, lines))
    starts = [first for first, _ in elements if lines[first].startswith("## ")]
    if not starts:
        raise CaseError(file, 0, "the file has no case")
    for first, last in elements:
        if first < starts[0] and (last > first or _OPTION.match(lines[first])):
            raise CaseError(file, first, "this belongs to no case; put it under a ## heading")
    cases = {}
    for start, end in pairwise([*starts, len(lines)]):
        case = Case(file, start, lines[start:end])
        if cases.setdefault(case.name, case) is not case:
            raise CaseError(file, start, "another case has this name")
    return list(cases.values())


def read_project(file):
    """The files of the only case in a file."""
    (case,) = read_cases(file)
    return case.files


def each_case(path, uses):
    """Parametrize a test's `case` by the cases in a file, or in the files of a folder.

    `uses` names the options, roles and kinds of mark that the test heeds, so that no expectation goes
    unchecked. With "settings", the test hands all options to liftls, which refuses unknown ones.
    """
    files = sorted(path.glob("*.md")) if path.is_dir() else [path]
    cases = [case for file in files for case in read_cases(file)]
    if not cases:
        raise CaseError(path, 0, "the folder has no case")
    for case in cases:
        stated = {role for role, _ in case.blocks} | {mark.kind for mark in case.marks}
        if "settings" not in uses:
            stated |= case.options.keys()
        if unused := stated - {"source", *uses}:
            raise CaseError(case.file, case.start, f"the test of this case ignores {sorted(unused)}")
    return pytest.mark.parametrize("case", cases, ids=lambda case: f"{case.file.stem}: {case.name}")
