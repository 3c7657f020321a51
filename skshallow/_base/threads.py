"""Threads: one for small products, where a second costs more than it gives, and more for chunks."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

# In multiplications per batch. Below the first, BLAS starts no thread by itself; above the
# second, threads pay.
NEVER_THREADED, _WORTH_THREADS = 250_000, 30_000_000
_UNLIMITED = nullcontext()
#: Else a caller could take another's limit for the value to restore.
_checking = threading.Lock()
#: The threads that BLAS was allowed before `one_thread`. joblib and threadpoolctl set that number.
_allowed = ContextVar("allowed", default=1)
#: More would only wait for the interpreter's lock.
_MOST_THREADS = 4

T = TypeVar("T")
R = TypeVar("R")


@cache
def _blas() -> Any:
    """Find the BLAS libraries once: the search takes longer than a small fit."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit each library that this thread finds unlimited, and afterwards lift only those.

    MKL's limit is each thread's own, so every caller sets it. OpenBLAS's is the process's, so the
    first caller sets it and the others share it.
    """
    with ExitStack() as limits:
        with _checking:
            libraries = _blas().lib_controllers
            if unlimited := [lib.filepath for lib in libraries if lib.get_num_threads() != 1]:
                allowed = min(lib.get_num_threads() for lib in libraries)
                limits.callback(_allowed.reset, _allowed.set(allowed))
                limits.enter_context(_blas().select(filepath=unlimited).limit(limits=1))
        yield


def threads_for(multiplications: int, repeated: bool = False) -> AbstractContextManager[None]:
    """Return the thread limit that suits a batch of this much work, or many such batches."""
    if multiplications >= _WORTH_THREADS or (multiplications <= NEVER_THREADED and not repeated):
        return _UNLIMITED
    return one_thread()


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map in order, on as many threads as BLAS is allowed, each with one BLAS thread."""

    def limited(item: T) -> R:
        with one_thread():
            return function(item)

    with one_thread():
        if (n_threads := min(_allowed.get(), _MOST_THREADS)) == 1:
            yield from map(function, items)
            return
        with ThreadPoolExecutor(n_threads) as pool:
            yield from pool.map(limited, items)
