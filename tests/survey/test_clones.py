import pytest

SUM = "def {}(xs):\n    total = {}\n    for x in xs:\n        total += {}\n    return total\n"


@pytest.mark.parametrize(
    ("first", "other", "are_clones"),
    [
        ("x * 2", "x * 5", True),
        ("x.price * x.count", "x.weight * x.copies", True),
        ("x * 2", "x + 2", False),
        ("x.price()", "x.close()", False),
        ("len(x)", "send(x)", False),
    ],
)
def test_short_bodies_may_differ_in_constants_and_fields_but_not_in_what_they_do(
    surveyed, first, other, are_clones
):
    found = surveyed({"a.py": SUM.format("f", 0, first) + SUM.format("g", 1, other)})
    assert found["clones"] == ([["a.py::f", "a.py::g"]] if are_clones else [])


def test_a_method_can_be_a_clone_of_a_function(surveyed):
    body = "t = {0}.net * 2; u = t + {0}.tax\n        v = u - 1\n        return v / 3\n"
    code = f"def f(bill):\n        {body.format('bill')}"
    code += f"class B:\n    def g(self):\n        {body.format('self')}"
    assert surveyed({"a.py": code})["clones"] == [["a.py::f", "a.py::B.g"]]
