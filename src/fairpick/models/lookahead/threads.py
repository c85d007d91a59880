"""Small matrix products and sums, spread over the cores that BLAS would use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Any, TypeVar

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")

_MOST_THREADS = 4  # more would wait for the interpreter
_LEAST_PARTS = 4
_blas_in_hand = Lock()  # its limit is the whole process's


def in_threads(function: Callable[[_Part], _Result], parts: Sequence[_Part]) -> list[_Result]:
    """``function`` of each part. BLAS can share only the products, and shares small ones badly, so it gets one core."""
    if len(parts) >= _LEAST_PARTS:
        with _blas_in_hand:
            if (cores := min((library.num_threads for library in _blas().lib_controllers), default=1)) > 1:
                with _blas().limit(limits=1), ThreadPoolExecutor(min(cores, _MOST_THREADS)) as executor:
                    return list(executor.map(function, parts))
    return [function(part) for part in parts]


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
