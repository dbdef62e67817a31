"""Owns a pinpix_client, and enforces the C library's rules on threads and fork()."""

from __future__ import annotations

import os
import threading
import weakref
from collections import deque

from ._library import Error, allocated, failure, load


class Handle:
    """Call the C library on `pointer`, or on its requests and buffers, only inside `with handle`.

    Each shared buffer refers to its handle, so the C client lives as long as the last of them.
    """

    usable = False  # until it is made, once it is freed, and in the child of a fork

    def __init__(self, address: bytes | None) -> None:
        self.lib = load()
        self.pointer = allocated(self.lib.client_new(address))
        self._lock = threading.RLock()  # re-entrant, for signal handlers and finalizers
        self._dead_buffers: deque[int] = deque()
        self.usable = True
        _handles.add(self)

    def __del__(self) -> None:
        if self.usable:
            self.usable = False
            self.lib.client_free(self.pointer)

    def check_usable(self) -> None:
        if not self.usable:
            raise Error("misuse", "a client cannot be used after a fork: make one in each process")

    def __enter__(self) -> None:
        self.check_usable()
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
        if self._dead_buffers:
            self._free_dead_buffers()

    def check(self, status: int) -> None:
        if status:
            raise failure(status, self.lib.client_error(self.pointer))

    def free_buffer(self, buffer: int) -> None:
        """Never waits, as a finalizer may run in any thread. The lock's holder may do it later."""
        self._dead_buffers.append(buffer)
        self._free_dead_buffers()

    def _free_dead_buffers(self) -> None:
        while self.usable and self._dead_buffers and self._lock.acquire(blocking=False):
            try:
                if self._dead_buffers:
                    self.lib.buffer_free(self._dead_buffers.popleft())
            finally:
                self._lock.release()


def _disown_all() -> None:
    """A child shares its parent's sockets, so even freeing a buffer would harm the parent."""
    for handle in _handles:
        handle.usable = False


_handles: weakref.WeakSet[Handle] = weakref.WeakSet()
os.register_at_fork(after_in_child=_disown_all)
