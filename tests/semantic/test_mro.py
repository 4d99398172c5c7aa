"""Method resolution orders of generated hierarchies, against CPython's."""

import random

import pytest

from liftls.db.queries import Database
from liftls.semantic import symbols
from liftls.semantic.mro import calculate_mro
from liftls.types import declared
from liftls.types.members import catalog_of
from support import analyse


def hierarchy(rng):
    """The source of some classes that Python accepts, and the classes."""
    lines, classes = [], {}
    while len(classes) < 12:
        name = f"C{len(classes)}"
        bases = (
            rng.sample(list(classes), min(len(classes), rng.randrange(4))) or ["object"][: rng.randrange(2)]
        )
        try:
            classes[name] = type(name, tuple(classes.get(base, object) for base in bases), {})
        except TypeError:
            continue
        lines.append(f"class {name}({', '.join(bases)}): ...\n")
    return "".join(lines), classes


@pytest.mark.parametrize("seed", range(20))
def test_names_and_types_order_ancestors_as_python_does(seed):
    source, classes = hierarchy(random.Random(seed))
    db = analyse(source, select=["xss"])[0].db
    for name, cls in classes.items():
        expected = [ancestor.__name__ for ancestor in cls.__mro__[:-1]]
        assert [ref.name for ref in symbols.mro(db, symbols.Ref(name, "sample.py"))] == expected
        ancestors = catalog_of(db, "sample.py").ancestry(declared.own(name, "sample.py"))
        assert [ancestor.name for ancestor in ancestors] == expected[1:]


@pytest.mark.parametrize(
    "name", ["io.UnsupportedOperation", "ssl.SSLCertVerificationError", "builtins.ExceptionGroup"]
)
def test_a_standard_class_has_the_order_that_it_has_at_run_time(name):
    module, _, last = name.partition(".")
    expected = [cls.__name__ for cls in getattr(__import__(module), last).__mro__[:-1]]
    ancestors = symbols.full_mro(Database(), "sample.py", symbols.Ref(name))
    assert [ancestor.name.rpartition(".")[2] for ancestor in ancestors] == expected


@pytest.mark.parametrize(
    ("bases", "order"),
    [
        ({"A": "B", "B": "A"}, "AB"),
        ({"A": "A"}, "A"),
        ({"A": "BB", "B": ""}, "AB"),
        ({"A": "BC", "B": "XY", "C": "YX", "X": "", "Y": ""}, "ABCXY"),
    ],
)
def test_a_hierarchy_that_python_refuses_still_lists_each_class_once(bases, order):
    assert "".join(calculate_mro("A", bases.__getitem__)) == order
