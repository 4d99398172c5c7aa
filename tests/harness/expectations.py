"""Compare results with what a case expects.

Each check writes the case as it would have to be to pass. The failure shows the difference, and
`--update-cases` stores it if only wording differs: which holes, fills and verdicts there are is a label.
"""

import difflib
import re
from collections import defaultdict

import pytest

from harness.cases import DEFAULT_PATH, Case, Mark, read_cases, split_lines


class Expectations:
    def __init__(self, case, updates=False):
        self._case, self._updates = case, updates

    def marks(self, results):
        """Each result is a path, a line from 1, and a `Mark` with all that is known."""
        case, found = self._case, defaultdict(list)
        for path, number, result in results:
            found[path, number].append(result)
        lines, is_wording = list(case.lines), True
        for path, text in case.files.items():
            block = case.blocks["source", path]
            for number, line in enumerate(split_lines(text), 1):
                marks, is_paired = _reconcile(block.marks[number], found.pop((path, number), []))
                is_wording &= is_paired
                if marks != block.marks[number]:
                    code = line.rstrip("\r\n")
                    lines[block.start + number] = code + "".join(map(str, marks)) + line[len(code) :]
        if found:
            pytest.fail(f"{case.location}\nresults outside the case's lines: {dict(found)}", pytrace=False)
        self._compare(lines, is_wording)

    def filled(self, texts):
        """Each file's text after its fills. A file with no `filled` block must stay as it is."""
        case = self._case
        expected, lines, is_wording = case.files | case.texts("filled"), list(case.lines), True
        changed = {
            path: case.blocks.get(("filled", path)) or case.blocks["source", path]
            for path, text in texts.items()
            if text != expected[path]
        }
        for path, block in sorted(changed.items(), key=lambda item: -item[1].start):
            text = texts[path]
            if ("filled", path) not in case.blocks:
                lines[block.end : block.end] = ["\n", *_filled_block(path, text)]
                is_wording = False
            elif text == case.files[path]:
                lines[block.start : block.end] = []
                is_wording = False
            else:
                lines[block.start : block.end] = _filled_block(path, text)
                is_wording &= text.endswith("\n") or not text
        self._compare(lines, is_wording)

    def option(self, name, value, reason=""):
        """An option that states a result, such as `verdict`."""
        old, new = (f"- {name}: `{text}`" for text in (self._case.options[name], value))
        lines = [line.replace(old, new) if line.startswith(old) else line for line in self._case.lines]
        self._compare(lines, False, reason)

    def _compare(self, lines, is_wording, reason=""):
        if lines == self._case.lines:
            return
        if is_wording and self._updates:
            self._store(lines)
            return
        case = self._reread()
        # The padding gives the hunks the line numbers of the file.
        old, new = ([""] * case.start + side for side in (self._case.lines, lines))
        diff = "".join(difflib.unified_diff(old, new, "expected", "actual", n=2))
        advice = "If the new text is right, run pytest --update-cases." if is_wording else reason
        pytest.fail(f"{case.location}\n{diff}{advice}", pytrace=False)

    def _store(self, lines):
        case = self._reread()
        whole = split_lines(case.file.read_bytes().decode())
        whole[case.start : case.start + len(case.lines)] = lines
        case.file.write_bytes("".join(whole).encode())
        self._case = Case(case.file, case.start, lines)

    def _reread(self):
        """The case as it is on disk, where an update of an earlier one may have moved it."""
        for case in read_cases(self._case.file):
            if case.lines == self._case.lines:
                return case
        pytest.fail(f"{self._case.location}\nthe case was edited during the run; run it again", pytrace=False)


def _reconcile(marks, results):
    """A line's marks as they fit its results, and whether each mark and each result has a partner."""
    results, fitted = list(results), {}
    # A mark that says more chooses first, so that a bare one does not take its partner.
    wanted = sorted(enumerate(marks), key=lambda item: item[1].count(None))
    for needs_equal in (True, False):
        for index, mark in wanted:
            if mark.kind == "missed":
                fitted[index] = mark
            for result in results if index not in fitted else ():
                reworded = _reworded(mark, result)
                if reworded and (reworded == mark or not needs_equal):
                    fitted[index] = reworded
                    results.remove(result)
                    break
    return [*(fitted[index] for index in sorted(fitted)), *results], len(fitted) == len(marks) and not results


def _reworded(mark, result):
    """The mark with the result's words in the parts that it states, or None if it is about another thing."""
    if (mark.kind == "revealed") != (result.kind == "revealed") or mark.code not in (None, result.code):
        return None
    if mark.fill is not None and (mark.fill is False) != (result.fill is False):
        return None
    message = None if mark.message is None else result.message
    return Mark(mark.kind, mark.code, message, None if mark.fill is None else result.fill)


def _filled_block(path, text):
    fence = "`" + max(["``", *re.findall("`+", text)], key=len)
    info = "python filled" if path == DEFAULT_PATH else f"python {path} filled"
    if text and not text.endswith("\n"):
        text += "\n\\ No newline at end of file\n"
    return [f"{fence}{info}\n", *split_lines(text), f"{fence}\n"]
