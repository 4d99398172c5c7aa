import pytest

from liftls.model.clauses import topic_of
from liftls.verify.consistency import consistency


@pytest.mark.parametrize(
    ("conditions", "types", "conflict"),
    [
        (["x > 0", "y > 0", "x < 0"], {}, ["x > 0", "x < 0"]),
        (["0 < x < 1"], {"x": "int"}, ["0 < x < 1"]),
        (["0 < x < 1"], {"x": "float"}, []),
        (["0 < x < 1"], {}, []),
        (["x > y", "y > z", "z > x"], dict.fromkeys("xyz", "int"), ["x > y", "y > z", "z > x"]),
        (["x is None", "x is not None"], {}, ["x is None", "x is not None"]),
        (["valid(x)", "not valid(x)"], {}, ["valid(x)", "not valid(x)"]),
        (["valid(x)", "not valid(y)"], {}, []),
        (["len(x) < 0"], {}, ["len(x) < 0"]),
        (["x == 'a'", "x == 'b'"], {}, ["x == 'a'", "x == 'b'"]),
        (["not x > 0", "not x <= 0"], {"x": "float"}, []),
        (["x > 0 or y > 0", "x < 0"], {}, []),
    ],
)
def test_only_conditions_that_no_value_meets_conflict(conditions, types, conflict):
    clauses = {topic_of("precondition", "", text): text for text in conditions}
    found = consistency(clauses, types)
    assert [clauses[one] for one in found.conflict] == conflict
    assert found.verdict == ("contradictory" if conflict else "consistent")
