"""One BLAS thread for small products, where a second costs more than it gives."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# In multiplications per batch. Below the first, BLAS starts no thread by itself; above the
# second, threads pay.
NEVER_THREADED, _WORTH_THREADS = 250_000, 30_000_000
_UNLIMITED = nullcontext()
_owner = threading.Lock()


@cache
def _blas() -> Any:
    """Find the BLAS libraries once: the search takes longer than a small fit."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is process-wide, so one caller at a time sets it and lifts it; others share it."""
    limited = all(library.get_num_threads() == 1 for library in _blas().lib_controllers)
    if limited or not _owner.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _owner.release()


def threads_for(multiplications: int, repeated: bool = False) -> AbstractContextManager[None]:
    """Return the thread limit that suits a batch of this much work, or many such batches."""
    if multiplications >= _WORTH_THREADS or (multiplications <= NEVER_THREADED and not repeated):
        return _UNLIMITED
    return one_thread()
