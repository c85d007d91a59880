"""Small matrix products and sums, spread over the cores that BLAS would use.

BLAS can share only the products, and its idle threads spin. So it gets one core for the whole of a query.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any, TypeVar

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")

_MOST_THREADS = 4  # more would wait for the interpreter
_blas_in_hand = Lock()  # its limit is the whole process's
_executor: ContextVar[ThreadPoolExecutor | None] = ContextVar("executor", default=None)


@contextmanager
def own_threads() -> Iterator[None]:
    """Meanwhile :func:`in_threads` has the cores of BLAS, unless another query has them."""
    with ExitStack() as stack:
        if _blas_in_hand.acquire(blocking=False):
            stack.callback(_blas_in_hand.release)
            if (cores := min((library.num_threads for library in _blas().lib_controllers), default=1)) > 1:
                stack.enter_context(_blas().limit(limits=1))
                executor = stack.enter_context(ThreadPoolExecutor(min(cores, _MOST_THREADS)))
                stack.callback(_executor.reset, _executor.set(executor))
        yield


def in_threads(function: Callable[[_Part], _Result], parts: Sequence[_Part]) -> list[_Result]:
    executor = _executor.get()
    return list(map(function, parts) if executor is None or len(parts) == 1 else executor.map(function, parts))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
