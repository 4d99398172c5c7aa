import pytest


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIFTLS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
