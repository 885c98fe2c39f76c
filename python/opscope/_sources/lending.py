"""Weights that stay with their owner. The engine asks for ranges of their bytes, from any thread, when needed."""

from __future__ import annotations

import threading
from collections.abc import Callable

Lender = Callable[[int, int], bytes]
"""Gives the row-major bytes from a start to an end, or raises an exception that says why it cannot."""

# Up to this size a tensor is copied, which costs less than keeping track of it.
COPIED_BYTES = 64 << 10


class WholeLender:
    """For an owner that gives only whole copies. A copy is kept until as many bytes as it has were asked for."""

    def __init__(self, fetch: Callable[[], bytes]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._copy = b""
        self._unread = 0

    def __call__(self, start: int, end: int) -> bytes:
        with self._lock:
            if not self._copy:
                self._copy = self._fetch()
                self._unread = len(self._copy)
            part = self._copy[start:end]
            self._unread -= end - start
            if self._unread <= 0:
                self._copy = b""
            return part
