"""Guess the calls that bring an object into a state which the solver has found."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from liftls.data.jobs import Job
from liftls.verify.interpreter.machine import Unreadable, Value
from liftls.verify.trials.recipes import (
    COLLECTIONS,
    Built,
    Call,
    Given,
    State,
    collected,
    constructor_of,
    formals_of,
    in_order,
    step_name,
    suits,
)
from liftls.verify.trials.samples import Sampler, mutators_of

_MOST_WAYS = 8
_MOST_CALLS = 120


def reaching(job: Job, sampler: Sampler, example: Given) -> Iterator[Given]:
    """Arguments like those of an example, with recipes in the place of its states."""
    ways = [list(itertools.islice(_ways(job, sampler, value), _MOST_WAYS)) for value in example.values()]
    for values in itertools.islice(itertools.product(*ways), 2 * _MOST_WAYS):
        yield dict(zip(example, values, strict=True))


def _first_way(job: Job, sampler: Sampler, value: Value) -> Value:
    return next(_ways(job, sampler, value))


def _ways(job: Job, sampler: Sampler, value: Value) -> Iterator[Value]:
    if type(value) in (*COLLECTIONS, dict):
        yield collected(type(value), [_first_way(job, sampler, item) for item in in_order(value)])
    elif type(value) is Built:
        call = value.calls[0]
        given = {name: _first_way(job, sampler, argument) for name, argument in call.given.items()}
        yield replace(value, calls=(replace(call, given=given),))
    elif type(value) is not State:
        yield value
    elif (formals := constructor_of(job, value.cls)) is None:
        yield Unreadable(f"a `{value.cls.name}`")
    else:
        cls, fields = (
            value.cls,
            {name: _first_way(job, sampler, field) for name, field in value.fields.items()},
        )
        takers = {
            name: getattr(cls.fields.get(name), "parameter", None) or name.lstrip("_") for name in fields
        }
        known = {takers[name]: field for name, field in fields.items() if type(field) is not Unreadable}
        payload = fields.get("<payload>", ())
        known |= (
            dict(zip((f.name for f in formals), payload, strict=False))
            if cls.kind == "tuple"
            else {"value": payload}
            if cls.base
            else {}
        )
        known = {f.name: known[f.name] for f in formals if f.name in known and suits(known[f.name], f.shape)}
        wanted = [formal for formal in formals if formal.name in known or not formal.has_default]
        given = {f.name: known[f.name] if f.name in known else sampler.simplest(f) for f in wanted}
        yield (made := Built(cls, (Call(cls.name, formals, given),)))
        for field in (field for name, field in fields.items() if takers[name] not in given):
            yield from (
                replace(made, calls=(*made.calls, *calls)) for calls in _histories(job, sampler, made, field)
            )


def _histories(job: Job, sampler: Sampler, made: Built, wanted: Value) -> Iterator[list[Call]]:
    """Calls of one method that may set a field, count up to its value, or add its items."""
    for method in mutators_of(job, made.cls):
        formals = formals_of(method)
        needed = [formal for formal in formals if not formal.has_default]
        if type(wanted) in (*COLLECTIONS, dict):
            rows = [item if type(wanted) is dict else (item,) for item in in_order(wanted)]
        elif type(wanted) is int and not needed:
            rows = [()] * min(abs(wanted), _MOST_CALLS)
        else:
            rows = [(abs(wanted) if type(wanted) in (int, float) else wanted,)]
        if rows and all(suits(item, formal.shape) for formal, item in zip(needed, rows[0], strict=False)):
            usual = {formal.name: sampler.simplest(formal) for formal in needed}
            yield [
                Call(step_name(method), formals, usual | dict(zip(usual, row, strict=False))) for row in rows
            ]
