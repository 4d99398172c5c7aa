import pytest

from liftls.db.queries import Database, Firewall, Input, Query

numbers = Input("numbers", 0)


@Query
def parity(db, name):
    return numbers(db, name) % 2


@Query
def label(db, name):
    return "odd" if parity(db, name) else "even"


@Query
def inverse(db, name):
    return 1 / numbers(db, name)


@Query
def guarded(db, name):
    try:
        return inverse(db, name)
    except ZeroDivisionError:
        return None


def test_an_equal_result_stops_recomputation():
    db = Database()
    db.assign(numbers, "a", 1)
    assert label(db, "a") == "odd"
    db.assign(numbers, "a", 3)
    assert label(db, "a") == "odd"
    assert (db.runs["parity"], db.runs["label"]) == (2, 1)


def test_reading_an_unset_input_is_a_dependency():
    db = Database()
    assert label(db, "a") == "even"
    db.assign(numbers, "a", 1)
    assert label(db, "a") == "odd"


def test_a_reader_that_survived_a_failure_sees_it_mended():
    db = Database()
    assert guarded(db, "a") is None
    with pytest.raises(ZeroDivisionError):
        inverse(db, "a")
    db.assign(numbers, "a", 2)
    assert guarded(db, "a") == 0.5


def test_collect_keeps_only_what_a_kept_result_reads():
    db = Database()
    db.keep(label, "a")
    label(db, "a"), label(db, "b")
    db.collect()
    assert len(db) == 3
    db.release(label, "a")
    db.collect()
    assert len(db) == 0


@Firewall
def sign(db, name):
    return numbers(db, name) < 0


@Query
def word(db, name):
    return "negative" if sign(db, name) else "positive"


def test_a_barrier_spares_its_readers_all_doubt_unless_it_changes():
    db = Database()
    assert word(db, "a") == "positive"
    db.assign(numbers, "a", 5)
    assert db.unsettled(word, ["a"]) == []
    db.assign(numbers, "a", -5)
    assert word(db, "a") == "negative"


def test_a_long_query_is_done_in_steps_and_sees_changes_between_them():
    @Query
    def total(db, count):
        return sum(inverse(db, name) for name in range(count))

    db = Database()
    for name in range(50):
        db.assign(numbers, name, 1)
    steps = db.steps(total, 50, 1e-9)
    next(steps)
    assert not db.is_settled(total, 50)
    db.assign(numbers, 0, 2)
    db.collect()
    assert list(steps)
    assert db.is_settled(total, 50)
    assert total(db, 50) == 49.5
