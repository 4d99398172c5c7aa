"""The conditions of alerts, such as `rate(errors[5m]) / rate(requests[5m]) > 1% for 10m`."""

from __future__ import annotations

import re
from typing import Literal

from liftls.errors import Unfit, suggest
from liftls.survey.plan.conventions import words

Sort = Literal["number", "truth"]

_DURATION = r"\d+(?:ms|[smhdw])"
_NUMBER = r"\d+(?:\.\d+)?(?:e-?\d+)?(?:%|ms|[smhdw]|[KMG]B)?"
_NAME = r"[^\W\d][\w.:]*"
_TOKEN = re.compile(rf"\[{_DURATION}\]|\{{[^{{}}]*\}}|{_NUMBER}(?!\w)|{_NAME}|[<>=!]=|\S")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_MOST_TOKENS = 200


def metrics_in(condition: str) -> list[str]:
    """The metrics that a condition uses. Raises `Unfit` if it does not parse, or is not Boolean."""
    tokens = _TOKEN.findall(condition)
    if len(tokens) > _MOST_TOKENS:
        raise Unfit("it is too long")
    if tokens[-2:-1] == ["for"] and re.fullmatch(_DURATION, tokens[-1]):
        del tokens[-2:]
    parser = _Parser(tokens)
    sort = parser.condition()
    if tokens:
        raise Unfit(f"`{tokens[0]}` is not expected there")
    if sort != "truth":
        raise Unfit("it compares nothing")
    return parser.metrics


class _Parser:
    """A recursive-descent parser, which consumes the list of tokens that it is given."""

    def __init__(self, tokens: list[str]) -> None:
        self._tokens = tokens
        self.metrics: list[str] = []

    def _take(self, *wanted: str) -> str | None:
        return self._tokens.pop(0) if self._tokens and self._tokens[0] in wanted else None

    def condition(self) -> Sort:
        sort = self._comparison()
        while word := self._take("and", "or"):
            if {sort, self._comparison()} != {"truth"}:
                raise Unfit(f"`{word}` needs a comparison on each side")
        return sort

    def _comparison(self) -> Sort:
        if self._take("not"):
            return self._comparison()
        sort = self._arithmetic()
        if not (sign := self._take(*_COMPARISONS)):
            return sort
        if {sort, self._arithmetic()} != {"number"}:
            raise Unfit(f"`{sign}` needs a number on each side")
        return "truth"

    def _arithmetic(self) -> Sort:
        sort = self._operand()
        while sign := self._take("+", "-", "*", "/"):
            if {sort, self._operand()} != {"number"}:
                raise Unfit(f"`{sign}` needs a number on each side")
        return sort

    def _operand(self) -> Sort:
        self._take("-")
        if not self._tokens:
            raise Unfit("it ends too soon")
        token = self._tokens.pop(0)
        if token == "(":
            return self._closed(self.condition())
        if re.fullmatch(_NUMBER, token):
            return "number"
        if not re.fullmatch(_NAME, token) or token in ("and", "or", "not", "for"):
            raise Unfit(f"`{token}` is not expected there")
        if self._take("("):
            if token not in words("alert-functions"):
                raise Unfit(f"there is no function `{token}`{suggest(token, words('alert-functions'))}")
            self._arithmetic()
            while self._take(","):
                self._arithmetic()
            return self._closed("truth" if token == "absent" else "number")
        self.metrics.append(token)
        for opener in "{[":  # Its labels, and its window.
            if self._tokens and len(self._tokens[0]) > 1 and self._tokens[0].startswith(opener):
                self._tokens.pop(0)
        return "number"

    def _closed(self, sort: Sort) -> Sort:
        if not self._take(")"):
            raise Unfit("a `)` is missing")
        return sort
