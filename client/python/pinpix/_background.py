"""Runs submit_many() in a thread, so that it goes on while the program does other work."""

from __future__ import annotations

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Callable, List

from ._library import Error
from ._many import Many
from ._request import Request, future_for
from ._result import Result

if TYPE_CHECKING:
    import asyncio

_this_thread = threading.local()  # in a client's thread, `executor` refers to its own


class BackgroundRequest(Request[List[Result]]):
    """A Request that a thread moves on, in place of the client's Dispatcher."""

    def __init__(self, many: Many, thread: ThreadPoolExecutor) -> None:
        self._many: Many | None = many  # None once it is done
        self._handle = many.handle
        self._thread = weakref.ref(thread)  # weak, so that the thread ends with its client
        self._ended = threading.Event()
        self._lock = threading.RLock()  # for _many and _callbacks
        self._callbacks = []
        thread.submit(self._run)

    def done(self) -> bool:
        return self._ended.is_set()

    def result(self, timeout: float | None = None) -> list[Result]:
        if not self.done():
            self._handle.check_usable()  # a forked child has no such thread
            if getattr(_this_thread, "executor", None) == self._thread:
                raise Error("misuse", "a submit_many() callback cannot wait for another "
                                      "submit_many(), which needs the same thread")
        if not self._ended.wait(timeout):
            raise Error("timeout", f"the request is still in flight after {timeout} s")
        if self._error:
            raise self._error.fresh()
        return self._value

    def cancel(self) -> None:
        if many := self._many:
            many.cancel()
            self._end([], Error("cancelled", "the request was cancelled"))

    def add_done_callback(self, callback: Callable[[Request[list[Result]]], object]) -> None:
        with self._lock:
            if self._many:
                self._callbacks.append(callback)
                return
        callback(self)

    def _watch(self) -> asyncio.Future[None] | None:
        return None if self.done() else future_for(self)

    def _run(self) -> None:
        _this_thread.executor = self._thread
        try:
            if many := self._many:
                self._end(many.run(), None)
        except Error as error:
            self._end([], error.fresh())
        except Exception as error:  # nobody else would tell those who wait
            self._end([], Error("no_memory" if isinstance(error, MemoryError) else "internal",
                                repr(error)))

    def _end(self, value: list[Result], error: Error | None) -> None:
        with self._lock:
            if not self._many:
                return
            self._many, self._value, self._error = None, value, error
            self._ended.set()
        self._run_callbacks()
