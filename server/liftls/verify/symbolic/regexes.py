"""Regular expressions with constant patterns, on symbolic text.

A match implies facts about the text and its groups. Only for a pattern of fixed width, or one with a single
repeated class that runs to the end, do those facts also imply a match.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from liftls.verify.interpreter.limits import check_call
from liftls.verify.interpreter.machine import CallArguments, Unsupported, Value
from liftls.verify.smt.terms import FALSE, TRUE, Term, all_of, any_of, term
from liftls.verify.symbolic import keys, sequences, strings, unknowns
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Int, Seq, listed

MATCHERS = ("match", "fullmatch", "search")
_SINGLE = ("LITERAL", "NOT_LITERAL", "IN", "ANY")


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    """`groups` has for each number whether the group took part, and its start and end."""

    pattern: re.Pattern[str]
    text: Seq
    groups: dict[int, tuple[Term, Term, Term]]
    # For some groups: a test that each of their code points passes, from some index on.
    characters: dict[int, tuple[int, Callable[[Term], Term]]]


def matched(path: Path, pattern: re.Pattern[str], how: str, subject: Value) -> Match | None:
    check_call(f"re.{how}", None, [pattern])
    if pattern.flags & ~(re.UNICODE | re.VERBOSE | re.DOTALL) or not isinstance(pattern.pattern, str):
        raise Unsupported("the flags of this regular expression")
    text, tree = strings.text_of(subject), _parser.parse(pattern.pattern, pattern.flags)
    items = list(tree)
    is_anchored = bool(items) and str(items[0][1]) in ("AT_BEGINNING", "AT_BEGINNING_STRING")
    reaches_end = how == "fullmatch" or (bool(items) and str(items[-1][1]) == "AT_END_STRING")
    with path.depending_on([keys.identity_of(path, text)], f"{how} {pattern!r} {pattern.pattern}"):
        is_match, ends = path.fresh("Bool"), [path.fresh("Int") for _ in range(2 + 2 * _size(tree))]
    encoder = _Encoder(path, text, pattern, iter(ends))
    start = next(encoder.positions) if how == "search" and not is_anchored else term(0)
    end = encoder.sequence(items, start, TRUE, reaches_end)
    facts = all_of(
        [start >= 0, *encoder.facts, end.eq(text.length) if how == "fullmatch" else end <= text.length]
    )
    path.assume(is_match.eq(facts) if encoder.is_exact and start.known == 0 else is_match.implies(facts))
    return (
        Match(pattern, text, {0: (TRUE, start, end), **encoder.groups}, encoder.characters)
        if path.branch(is_match)
        else None
    )


def _parts(item: Any) -> list[Any]:
    """The patterns directly within an item."""
    op, value = str(item[0]), item[1]
    return value[1] if op == "BRANCH" else [value[-1]] if op == "SUBPATTERN" or op.endswith("_REPEAT") else []


def _size(items: Any) -> int:
    return sum(1 + sum(map(_size, _parts(item))) for item in items)


def _walk(items: Any) -> Iterator[Any]:
    for item in items:
        yield item
        for part in _parts(item):
            yield from _walk(part)


class _Encoder:
    def __init__(self, path: Path, text: Seq, pattern: re.Pattern[str], positions: Iterator[Term]) -> None:
        self._path, self._text, self._pattern, self.positions = path, text, pattern, positions
        self.characters: dict[int, tuple[int, Callable[[Term], Term]]] = {}
        self.facts, self.groups, self.is_exact = list[Term](), dict[int, tuple[Term, Term, Term]](), True

    def sequence(self, items: Sequence[Any], start: Term, when: Term, reaches_end: bool = False) -> Term:
        """Note what holds `when` the items match from `start` on, and give where they end."""
        for n, item in enumerate(items):
            is_last = reaches_end and all(str(later[1]) == "AT_END_STRING" for later in items[n + 1 :])
            start = self._item(item, start, when, is_last)
        return start

    def _item(self, item: Any, start: Term, when: Term, is_last: bool) -> Term:
        op, value, size = str(item[0]), item[1], self._text.length
        if op in _SINGLE:
            self.facts.append(when.implies(self._has(item, self._text.get(start).value)))
            return start + 1
        if op == "SUBPATTERN" and not (value[1] or value[2]):
            end = self.sequence(list(value[3]), start, when, is_last)
            if value[0]:
                self.groups[value[0]] = (when, start, end)
                # A sign often comes first, and nowhere else.
                skipped = int(bool(value[3]) and str(value[3][0][0]) in _SINGLE)
                if test := self._characters(list(value[3])[skipped:]):
                    self.characters[value[0]] = (skipped, test)
            return end
        if op == "AT" and "BOUNDARY" not in str(value):
            is_before_break = (
                start.eq(size - 1) & self._text.get(start).value.eq(10) & term(str(value) == "AT_END")
            )
            self.facts.append(
                when.implies(start.eq(0) if "BEGINNING" in str(value) else start.eq(size) | is_before_break)
            )
            return start
        if op.endswith("_REPEAT"):
            return self._repeat(value, start, when, is_last)
        if op == "BRANCH":
            self.is_exact, choice, end = False, next(self.positions), next(self.positions)
            self.facts.append(when.implies(choice.below(term(len(value[1])))))
            for n, branch in enumerate(value[1]):
                is_taken = when & choice.eq(n)
                self.facts.append(is_taken.implies(end.eq(self.sequence(list(branch), start, is_taken))))
            return end
        if op in ("AT", "ASSERT", "ASSERT_NOT"):
            self.is_exact = False
            return start
        raise Unsupported("this regular expression")

    def _repeat(self, value: Any, start: Term, when: Term, is_last: bool) -> Term:
        least, most, body = value
        shortest, longest = body.getwidth()
        is_class, is_open = len(body) == 1 and str(body[0][0]) in _SINGLE, most == _parser.MAXREPEAT
        end = (
            start + least
            if is_class and least == most
            else self._text.length
            if is_last
            else next(self.positions)
        )
        self.is_exact &= is_class and (least == most or is_last)
        width = end - start
        self.facts.append(
            when.implies(
                (width >= least * shortest)
                & (TRUE if is_open or longest > 10**6 else width <= most * longest)
            )
        )
        if test := self._characters(body):
            count = term(least) if is_class and least == most else width
            self.facts.append(
                when.implies(self._path.every(count, lambda n: test(self._text.get(start + n).value)))
            )
        return end

    def _characters(self, items: Any) -> Callable[[Term], Term] | None:
        """A test that each code point passes which some items match, if they are plain enough for one."""
        inner = list(_walk(items))
        singles = [item for item in inner if str(item[0]) in _SINGLE]
        others = [item for item in inner if str(item[0]) not in _SINGLE]
        if not all(
            _parts(item) and (str(item[0]) != "SUBPATTERN" or not any(item[1][1:3])) for item in others
        ):
            return None
        return lambda point: any_of(self._has(single, point) for single in singles)

    def _has(self, item: Any, point: Term) -> Term:
        """Whether a single-character item matches a code point."""
        op, value = str(item[0]), item[1]
        if op in ("LITERAL", "NOT_LITERAL"):
            return point.eq(value) if op == "LITERAL" else ~point.eq(value)
        if op == "ANY":
            return TRUE if self._pattern.flags & re.DOTALL else ~point.eq(10)
        if op == "RANGE":
            return point.within(*value)
        if op == "IN":
            listed_there = any_of(self._has(part, point) for part in value if str(part[0]) != "NEGATE")
            return ~listed_there if str(value[0][0]) == "NEGATE" else listed_there
        name = str(value)
        found = (
            strings.is_space(point)
            if "SPACE" in name
            else strings.is_in(self._path, "isdecimal" if "DIGIT" in name else "isalnum", point)
        )
        found |= point.eq(ord("_")) if "WORD" in name else FALSE
        return ~found if "NOT" in name else found


def group(path: Path, match: Match, wanted: Value) -> Value:
    number = match.pattern.groupindex.get(wanted) if isinstance(wanted, str) else wanted
    if not (isinstance(number, int) and 0 <= number <= match.pattern.groups):
        raise Unsupported("this group of a match")
    if number not in match.groups:  # It is within a repeat.
        return None if path.branch(path.fresh("Bool")) else unknowns.text(path)
    took_part, start, end = match.groups[number]
    if not path.branch(took_part):
        return None
    found = sequences.stretch(match.text, start, end - start)
    if not (singles := match.characters.get(number)):
        return found
    # The solver makes little of facts about offsets, so a group is a text of its own, with its own facts.
    own = keys.text_with(path, keys.identity_of(path, found))
    path.assume(path.every(own.length, lambda index: (index < singles[0]) | singles[1](own.get(index).value)))
    path.assume((own.length > 0).implies(own.get(term(0)).value.eq(found.get(term(0)).value)))
    return own


def match_method(path: Path, match: Match, name: str, arguments: CallArguments) -> Value:
    match name, *arguments.values:
        case _ if arguments.named:
            pass
        case "group", *wanted:
            found = [group(path, match, one) for one in wanted or [0]]
            return found[0] if len(found) == 1 else listed("tuple", found)
        case ("groups",):
            return listed("tuple", [group(path, match, n + 1) for n in range(match.pattern.groups)])
        case (("start" | "end"),):
            return Int(match.groups[0][1 if name == "start" else 2])
    raise Unsupported(f"the method `{name}` of a match")
