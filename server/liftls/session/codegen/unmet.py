"""Write the decorator that skips a property test for which no example can be drawn."""

from __future__ import annotations

from liftls.session.codegen.names import Names

_SKIPPED_IF_UNMET = '''\
def \0(test):
    """Skip a test of which every example was dropped, and say what none of them got past."""
    body, drops = test.hypothesis.inner_test, {{}}

    @{functools}.wraps(body)
    def watched(**arguments):
        __tracebackhide__ = True
        try:
            body(**arguments)
        except {hypothesis}.errors.UnsatisfiedAssumption as drop:
            place = {traceback}.extract_tb(drop.__traceback__)[1]
            drops[place.lineno] = place.line, drop.__context__, list(arguments)
            raise

    def reason():
        if not drops:
            return (
                "No arguments could be built: a constructor or an earlier call refused every example. "
                "Supply values that it accepts, in the strategies of this file."
            )
        line, error, names = drops[max(drops)]
        condition = line.partition(".assume(")[2][:-1] or line
        named = [name for name in names if not error and name in {re}.findall(r"\\w+", condition)]
        fault = f"got past {{error!r}}" if error else f"met `{{condition}}`"
        return f"No example {{fault}}. Supply a strategy for `{{'`, `'.join(named or names)}}` that does."

    @{functools}.wraps(test)
    def run(**fixtures):
        try:
            test(**fixtures)
        except {hypothesis}.errors.Unsatisfiable:
            {pytest}.skip(reason())

    test.hypothesis.inner_test = watched
    return run'''


def skipped_if_unmet(names: Names) -> str:
    """Its name in the file."""
    modules = ("functools", "hypothesis", "pytest", "re", "traceback")
    source = _SKIPPED_IF_UNMET.format_map({module: names.library(module) for module in modules})
    return names.helper("skipped_if_unmet", source)
