from collections import Counter

from generated_objects import compare


def test_cpython_agrees_with_the_verdicts_on_generated_programs_with_objects():
    counts = Counter()
    assert [fault for seed in range(2, 14) for fault in compare(seed, counts)] == []
    assert min(counts["proved"], counts["refuted"]) >= 5
