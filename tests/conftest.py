import compileall
import gc
from functools import cache
from pathlib import Path

import joblib
import pytest
import typer.main
from shared_schemas import fit_schema_once

import fairpick


def pytest_sessionstart():
    """Compile the package as an installer does. Where Python writes no bytecode, each subprocess would compile it."""
    gc.set_threshold(50_000)  # Python's default of 700 would run the garbage collector thousands of times a minute.
    compileall.compile_dir(Path(fairpick.__file__).parent, quiet=2)


def pytest_collection_finish():
    """Spare the garbage collector the millions of objects that the imported libraries hold."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="module")
def _shared_schemas(request):
    """In tests/data the analysis of columns is the subject, so there it always runs."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("pool", "storage") if request.path.parent.name != "data" else ():
            patch.setattr(f"fairpick.data.{module}.fit_schema", fit_schema_once)
        yield


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIRPICK_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True, scope="session")
def _one_process():
    """Worker processes take seconds to start, so only the tests that are about them ask for them."""
    with joblib.parallel_config("sequential"):
        yield


@pytest.fixture(autouse=True, scope="session")
def _one_parser():
    """Typer builds the parser of every command at each call, and the tests call it some hundreds of times."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.main, "get_command", cache(typer.main.get_command))
        yield
