import gc

import pytest


def pytest_collection_finish():
    """Spare the garbage collector the millions of objects that the imported libraries hold."""
    gc.freeze()
    gc.set_threshold(50_000)  # Python's default of 700 would have it run some thousands of times a minute.


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIRPICK_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
