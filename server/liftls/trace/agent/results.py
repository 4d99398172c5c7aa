"""Turn the recorded calls into JSON data, with the secrets left out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from .recorder import Call, Watch
from .secrecy import Censor, is_secret_name
from .states import Fields
from .values import Value


def results(watches: Sequence[Watch]) -> dict[str, Any]:
    """Each value and each state of an object is written once, and calls refer to it by number."""
    named = [[at for at, name in enumerate(watch.names) if is_secret_name(name)] for watch in watches]
    known = {
        call[0][at][1] or ""
        for watch, positions in zip(watches, named)
        for at in positions
        for call in _calls(watch)
    }
    states = {fields for watch in watches for call in _calls(watch) if call[4] for fields in call[4][:2]}
    for names, values in filter(None, states):
        known.update(value[1] or "" for name, value in zip(names, values) if is_secret_name(name))
    table = _Table(Censor(known))
    for watch, positions in zip(watches, named):
        if positions or is_secret_name(watch.code.co_name):
            for call in _calls(watch):
                table.mark_fields(call, [call[0][at] for at in positions])
    functions = [_result(watch, positions, table) for watch, positions in zip(watches, named)]
    return {"functions": functions, "values": table.listed}


def _calls(watch: Watch) -> Iterator[Call]:
    return (call for calls in watch.tests.values() for call in calls)


class _Table(dict[Value, int]):
    """Numbers the values. A secret gets the number of its type alone."""

    def __init__(self, censor: Censor) -> None:
        self._censor = censor
        self.listed: list[object] = []
        self._states: dict[tuple[str, Fields], int] = {}
        # By the type of their object: the fields that took a secret, and those that may derive from one.
        self._holding: set[tuple[str, str]] = set()
        self._near: set[tuple[str, str]] = set()

    def __missing__(self, value: Value) -> int:
        if self._censor.hides(value):
            self[value] = self.bare(value)
        else:
            self[value] = len(self.listed)
            self.listed.append(value)
        return self[value]

    def bare(self, value: Value) -> int:
        return self[value if value[0] in ("None", "bool") else (value[0], None, None)]

    def unless_text(self, value: Value) -> int:
        return self.bare(value) if "str" in value[0] or "bytes" in value[0] else self[value]

    def mark_fields(self, call: Call, secrets: Sequence[Value]) -> None:
        """Note the fields that a call changed while it handled a secret."""
        if call[4] and call[4][1]:
            before = set(zip(*call[4][0]))
            for name, value in set(zip(*call[4][1])) - before:
                is_held = any(secret[1] and secret[1] in (value[1] or "") for secret in secrets)
                (self._holding if is_held else self._near).add((call[0][0][0], name))

    def state(self, kind: str, fields: Fields) -> int:
        """The number of the state of an object of the type `kind`."""
        if (kind, fields) not in self._states:
            is_secret, numbers = _is_secret_class(kind), {}
            for name, value in zip(*fields):
                if not name.isidentifier() or self._censor.hides(("str", repr(name), None)):
                    continue
                if is_secret_name(name) or (kind, name) in self._holding:
                    numbers[name] = self.bare(value)
                else:
                    is_near = is_secret or (kind, name) in self._near
                    numbers[name] = self.unless_text(value) if is_near else self[value]
            self._states[kind, fields] = len(self.listed)
            self.listed.append(numbers)
        return self._states[kind, fields]


def _is_secret_class(kind: str) -> bool:
    return is_secret_name(kind.rpartition(":")[2])


def _result(watch: Watch, secret: list[int], table: _Table) -> dict[str, Any]:
    # `check_password(text)`, `new_token()` and `ApiKey(text)` say what their strings are.
    handles_secrets = is_secret_name(watch.code.co_name)
    is_constructor = watch.is_method and watch.code.co_name == "__init__"

    def row(test: str, call: Call, count: int) -> tuple[object, ...]:
        given, outcome, result, changed, state = call
        is_secret = handles_secrets or (is_constructor and _is_secret_class(given[0][0]))
        number = table.unless_text if is_secret else table.__getitem__
        arguments = list(map(number, given))
        for at in secret:
            arguments[at] = table.bare(given[at])
        # A result may be the secret in another encoding.
        is_near = tuple([table.listed[argument] for argument in arguments]) != given
        ending = result and (table.unless_text if is_near else number)(result)
        if not state:
            return test, count, arguments, outcome, ending, changed
        before, after, is_inner = state
        kind = given[0][0]
        states = table.state(kind, before), after and table.state(kind, after), is_inner
        return test, count, arguments, outcome, ending, changed, states

    return {
        "path": watch.path,
        "line": watch.code.co_firstlineno,
        "name": watch.code.co_name,
        "parameters": watch.names,
        "is_sampled": watch.is_sampled,
        "rows": [row(test, *call) for test, calls in watch.tests.items() for call in calls.items()],
    }
