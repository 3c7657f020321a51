"""One BLAS thread for small products, where a second costs more than it gives."""

import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# In multiplications per batch. Below the first, BLAS starts no thread by itself; above the
# second, threads pay.
NEVER_THREADED, _WORTH_THREADS = 60_000, 30_000_000


@cache
def _libraries() -> list[Any]:
    """Find the BLAS libraries once: the search takes longer than a small fit."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _OneThread:
    """The limit is process-wide, so the first thread in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [library.get_num_threads() for library in _libraries()]
                self._set([1] * len(self._before))
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._set(self._before)

    def _set(self, counts: list[int]) -> None:
        for library, count, before in zip(_libraries(), counts, self._before, strict=True):
            if before != 1:
                library.set_num_threads(count)


ONE_THREAD = _OneThread()
_UNLIMITED = nullcontext()


def threads_for(multiplications: int, repeated: bool = False) -> AbstractContextManager[None]:
    """Return the thread limit that suits a batch of this much work, or many such batches."""
    if multiplications >= _WORTH_THREADS or (multiplications <= NEVER_THREADED and not repeated):
        return _UNLIMITED
    return ONE_THREAD
