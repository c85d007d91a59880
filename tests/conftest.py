import compileall
import gc
from pathlib import Path

import pytest

import fairpick


def pytest_sessionstart():
    """Compile the package as an installer does. Where Python writes no bytecode, each subprocess would compile it."""
    compileall.compile_dir(Path(fairpick.__file__).parent, quiet=2)


def pytest_collection_finish():
    """Spare the garbage collector the millions of objects that the imported libraries hold."""
    gc.freeze()
    gc.set_threshold(50_000)  # Python's default of 700 would have it run some thousands of times a minute.


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIRPICK_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
