from rules.reference import PAGE, page


def test_the_rule_reference_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python tests/rules/reference.py`"
