"""The project index: its searches, and what it keeps from run to run."""

import random
from collections import deque

import pytest

from liftls.semantic import inputs
from liftls.workspace.cache.store import Cache
from liftls.workspace.index import SEARCHES, Index
from liftls.workspace.project.projects import Projects
from support import write

FILES = {
    "pyproject.toml": "",
    "shop/__init__.py": "",
    "shop/orders.py": "from shop.data import prices\ndef total(): ...\n",
    "shop/carts.py": "total = 0\n",
    "shop/data/prices.py": "# The total is net.\n",
    "shop/data/old/taxes.py": "total = 1\n",
    "shop/web/views/checkout.py": "from shop import orders\norders.total()\n",
    "shop/web/__init__.py": "",
    "report.py": "import shop\ntotal()\n",
    "stranger.py": "import orders\ntotal()\n",
}
LINES = ["import shop", "from shop import orders", "total()", "# total", "print(total.__doc__)", "#" * 5000]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTLS_CACHE_DIR", str(tmp_path / "cache"))
    return write(tmp_path / "project", FILES)


def indexed(root, cache=None):
    index = Index(root, cache=cache)
    deque(index.update(Projects([root], {})), 0)
    return index


def answers(index, root):
    paths = [str(root / name) for name in FILES]
    by_word = (inputs.files_near, inputs.files_near_with, inputs.files_with, inputs.all_files_with)
    asked = [(search, path, word) for search in by_word for path in paths for word in ("total", "total(")]
    asked.append((inputs.introspection, paths[0]))
    return {(search, *key): SEARCHES[search](index, *key) for search, *key in asked}


def test_importers_are_nearest_then_imports_and_then_the_rest_of_the_package(root):
    near = indexed(root).files_near(str(root / "shop/orders.py"), "total")
    expected = ["shop/web/views/checkout.py", "shop/data/prices.py", "shop/carts.py", "report.py"]
    assert near == tuple(str(root / name) for name in [*expected, "shop/data/old/taxes.py"])


def test_a_search_for_an_identifier_passes_over_files_that_use_the_word_otherwise(root):
    write(root, {"shop/carts.py": "class Cart:\n    def add(self, *, total=int()):\n        self.sum = 0\n"})
    index, path = indexed(root), str(root / "shop/orders.py")
    callers = ("shop/web/views/checkout.py", "report.py")
    assert index.files_near_with(path, "total(") == tuple(str(root / name) for name in callers)
    for identifier in ("(total", "def Cart", "def add", "sum ="):
        assert index.files_near_with(path, identifier) == (str(root / "shop/carts.py"),)


def test_a_later_run_scans_only_the_files_whose_text_has_changed(root):
    assert indexed(root, Cache()).scans == len(FILES) - 1
    write(root, {"report.py": "", "stranger.py": FILES["stranger.py"]})
    assert [indexed(root, Cache()).scans for _ in range(2)] == [1, 0]


def test_an_edit_affects_only_the_searches_for_its_words(root):
    index, path = indexed(root), str(root / "report.py")
    write(root, {"shop/carts.py": "total = fetch()\n"})
    deque(index.update(Projects([root], {})), 0)
    changes = index.take_news()
    assert changes.affect(inputs.all_files_with, path, "fetch(")
    assert not any(changes.affect(*key) for key in answers(index, root))


@pytest.mark.parametrize("seed", range(3))
def test_after_any_edits_stored_and_updated_indexes_equal_a_new_one_and_know_what_changed(root, seed):
    chance, living, earlier = random.Random(seed), indexed(root), []
    for _ in range(8):
        deque(living.update(Projects([root], {})), 0)
        stored, expected, news = indexed(root, Cache()), answers(indexed(root), root), living.take_news()
        assert answers(stored, root) == answers(living, root) == expected
        for before in earlier[-1:]:
            assert all(news.affect(*key) for key in expected if expected[key] != before[key])
        earlier.append(expected)
        file = root / chance.choice(list(FILES)[1:])
        file.unlink(missing_ok=True)
        if chance.random() < 0.8:
            file.write_text("\n".join(chance.sample(LINES, 2)) + "\n" * len(earlier))
