"""Results that one run stores and another recalls. Each run has a database of its own, as a process would."""

import os
import pickle
import random
from contextlib import closing, contextmanager

import pytest

from liftls.db import serialisation
from liftls.db.queries import Database, Probe, Query, Stored
from liftls.db.recorder import Recorder, changed_inputs
from liftls.db.store import Store
from liftls.syntax.facts import Key

# A cell of a sheet holds a number and the names of the cells that it adds to that.
cell = Probe("cell", (0, ()))


@Query
def parity(db, name):
    number, added = cell(db, name)
    return (number + sum(total(db, other) for other in added)) % 2


@Stored
def total(db, name):
    return parity(db, name)


class Sheet(dict):
    def of(self, query, name):
        return name

    def fingerprint(self, name):
        return repr(self[name])

    def is_covered(self, query):
        return False

    def changed(self, groups):
        return {node for group in groups for node in changed_inputs(group, self._holds)}

    def _holds(self, query, name, value):
        return self[name] == value

    def database(self):
        db = Database(is_incremental=False)
        db.probes[cell] = self.__getitem__
        return db


@contextmanager
def run(path, sheet, build="1"):
    with closing(Store(path, build)) as store:
        store.advance(sheet.fingerprint, sheet.changed)
        db = sheet.database()
        db.persistence = recorder = Recorder(db, store, sheet)
        yield db
        recorder.flush()
        assert recorder.fault is None


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def sheet(path):
    """A chain, whose results are in the store."""
    sheet = Sheet(top=(0, ("middle",)), middle=(0, ("bottom",)), bottom=(1, ()))
    with run(path, sheet) as db:
        assert total(db, "top") == 1
    return sheet


def test_a_later_run_recalls_a_result(path, sheet):
    with run(path, sheet) as db:
        assert (total(db, "top"), db.runs["total"]) == (1, 0)


def test_a_changed_input_reaches_every_reader(path, sheet):
    with run(path, Sheet(sheet, bottom=(2, ()))) as db:
        assert (total(db, "top"), db.runs["total"]) == (0, 3)


def test_an_equal_result_keeps_its_readers(path, sheet):
    with run(path, Sheet(sheet, bottom=(3, ()))) as db:
        assert (total(db, "top"), db.runs["total"]) == (1, 1)


def test_another_build_recalls_nothing(path, sheet):
    with run(path, sheet, build="2") as db:
        assert (total(db, "top"), db.runs["total"]) == (1, 3)


def test_a_run_that_saw_older_inputs_stores_nothing(path, sheet):
    older = Sheet(sheet, other=(0, ("bottom",)))
    newer = Sheet(older, bottom=(2, ()))
    with run(path, older) as slow:
        with run(path, newer) as quick:
            assert total(quick, "top") == 0
        assert total(slow, "other") == 1
    with run(path, newer) as db:
        assert total(db, "other") == 0


@pytest.mark.parametrize("seed", range(10))
def test_after_any_changes_recalled_results_equal_fresh_ones(path, seed):
    chance, names = random.Random(seed), "abcdefghij"

    def content(name):
        below = names[: names.index(name)]
        return chance.randrange(4), tuple(chance.sample(below, min(len(below), chance.randrange(3))))

    sheet = Sheet({name: content(name) for name in names})
    for _ in range(30):
        sheet.update({name: content(name) for name in chance.sample(names, chance.randrange(3))})
        with run(path, sheet) as db:
            for name in chance.sample(names, 3):
                assert total(db, name) == total(sheet.database(), name)


def test_plain_data_survives_storing():
    value = {Key("a.py", "f"): (frozenset([1j, ...]), [None, b"\xff", "\udc80"])}
    assert serialisation.loads(serialisation.dumps(value)) == value


@pytest.mark.parametrize("value", [os.getcwd, Database, Store, serialisation.loads])
def test_what_is_not_plain_data_is_not_loaded(value):
    with pytest.raises(pickle.UnpicklingError, match="is not plain data"):
        serialisation.loads(pickle.dumps(value))
