import pytest

from harness.cases import Case
from harness.expectations import Expectations


def pytest_addoption(parser):
    parser.addoption(
        "--update-cases",
        action="store_true",
        help="rewrite the expected messages, fills and revealed answers in Markdown cases",
    )


def pytest_configure(config):
    if config.getoption("update_cases") and config.getoption("numprocesses", None):
        raise pytest.UsageError("--update-cases needs a single process, since cases share files; add -n 0")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Name the Markdown file and line in any error from a case."""
    try:
        return (yield)
    except Exception as error:
        if isinstance(case := item.funcargs.get("case"), Case):
            error.add_note(case.location)
        raise


@pytest.fixture
def expect(case, pytestconfig):
    return Expectations(case, updates=pytestconfig.getoption("update_cases"))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIFTLS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
