"""Generated calls of generated signatures, bound by liftls and run by CPython."""

import random

from liftls.semantic.calls.binding import is_variadic, map_actuals_to_formals
from liftls.syntax.nodes import Passing
from support import analyse

NAMES = "abcde"


def signature(rng):
    names = list(NAMES[: rng.randrange(6)])
    slash, star = sorted(rng.randrange(len(names) + 1) for _ in range(2))
    required = rng.randrange(star + 1)
    params = [
        name if number < required or (number >= star and rng.random() < 0.5) else f"{name}=None"
        for number, name in enumerate(names)
    ]
    rest = ["*rest"] if rng.random() < 0.4 else ["*"] if params[star:] else []
    more = ["**more"] if rng.random() < 0.4 else []
    return ", ".join(
        [*params[:slash], *(["/"] if slash else []), *params[slash:star], *rest, *params[star:], *more]
    )


def arguments(rng):
    keywords = [f"{name}='{name}'" for name in rng.sample(NAMES + "z", rng.randrange(3))]
    return ", ".join([*(f"'{number}'" for number in range(rng.randrange(5))), *keywords])


def bindings(programs):
    """For each signature and arguments: the parameters, and how the call is bound to them."""
    source = "".join(f"def f{n}({params}):\n    f{n}({args})\n" for n, (params, args) in enumerate(programs))
    analysis = analyse(source, select=["xss"])[1]
    for scope in map(analysis.scope, analysis.functions):
        yield scope.params, map_actuals_to_formals(scope.params, scope.calls[0].args)


def received(params, binding):
    """What the function's `locals()` would be, or None if the call raises."""
    if binding.surplus or any(not param.default for param in binding.unbound):
        return None
    values = {param.name: {"*": (), "**": {}, "": None}[param.stars] for param in params}
    for param, arg in binding.pairs:
        if not is_variadic(param):
            values[param.name] = arg.value.value
        elif param.passing is Passing.VAR_POSITIONAL:
            values[param.name] += (arg.value.value,)
        else:
            values[param.name][arg.keyword] = arg.value.value
    return values


def test_each_parameter_gets_what_python_gives_it():
    rng = random.Random(0)
    programs = [(signature(rng), arguments(rng)) for _ in range(600)]
    accepted = 0
    for (params, args), bound in zip(programs, bindings(programs), strict=True):
        try:
            expected = eval(f"(lambda {params}: locals())({args})")
            accepted += 1
        except TypeError:
            expected = None
        assert received(*bound) == expected, (params, args)
    assert 100 < accepted < 500


def test_nothing_is_bound_for_certain_by_position_after_a_star():
    ((_, binding),) = bindings([("a, b, c, d", "1, *items, 2, d=3, **table")])
    assert [param.name for param, _ in binding.pairs] == ["a", "d"]
    assert [param.name for param in binding.unbound] == ["b", "c"]
    assert (len(binding.unpacked), binding.surplus) == (3, [])
