"""The client's public calls."""

from __future__ import annotations

import ctypes
import fcntl
import json
import math
import operator
import os
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, Callable, Iterable, Mapping, Protocol, Sequence, TypeVar, Union

from ._background import BackgroundRequest
from ._handle import Handle
from ._library import Described, Error, allocated, c_string
from ._many import Many
from ._memory import Allocation, Buffer, Out, Span
from ._order import Order
from ._parameters import Parameters, parameters_from
from ._request import Dispatcher, Request
from ._result import Result
from ._sources import batch_sources_of, destination_of, is_one_source, source_of

T = TypeVar("T")


class _HostArray(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


class _CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...


class _PillowImage(Protocol):
    def getbands(self) -> Any: ...


Path = Union[str, "os.PathLike[str]"]
Destination = Union[Buffer, bytearray, memoryview, _HostArray, _CudaArray]
Source = Union[bytes, Path, IO[bytes], _PillowImage, Destination]

_UINT32_MAX = 2**32 - 1
_F_GET_SEALS, _WRITE_SEALS = 1034, 0x08 | 0x10  # not every build of Python names them


class Client:
    """The connections to one server. It connects when a request needs it.

    `address` is a URL, HOST:PORT or unix:PATH; by default $PINPIX_SERVER, or else
    http://127.0.0.1:8080. `frame_socket` is the server's --frame-socket, which buffers need.
    Times are in seconds. A `timeout` of None is no limit.

    Threads may share a client, but they take turns, so give each its own to work in parallel.
    After a fork, the child must make its own.
    """

    def __init__(self, address: str | None = None, token: str | None = None,
                 frame_socket: Path | None = None, *, ca_file: Path | None = None,
                 timeout: float | None = 120, connect_timeout: float = 10,
                 busy_retries: int = 5) -> None:
        handle = Handle(None if address is None else c_string(address))
        lib, pointer = handle.lib, handle.pointer
        for setter, text in ((lib.client_set_token, token), (lib.client_set_ca_file, ca_file),
                             (lib.client_set_frame_socket, frame_socket)):
            if text is not None:
                handle.check(setter(pointer, c_string(text)))
        lib.client_set_timeout_ms(pointer, 0 if timeout is None else _milliseconds(timeout))
        lib.client_set_connect_timeout_ms(pointer, _milliseconds(connect_timeout))
        lib.client_set_busy_retries(pointer, min(max(busy_retries, 0), _UINT32_MAX))
        lib.client_set_parse_stats(pointer, False)  # Result does that, if it is asked
        self._dispatcher: Dispatcher | None = Dispatcher(handle)
        self._thread = ThreadPoolExecutor(1, "pinpix")  # it starts at the first submit_many()
        self._manys: weakref.WeakSet[Many] = weakref.WeakSet()
        self._has_frame_socket = frame_socket is not None

    def process(self, source: Source, out: Destination | None = None, **parameters: Any) -> Result:
        """Sends one image, and waits for its result. `parameters` are those of /v1/process.

        `source` is bytes, a path, a binary file, an array, a Pillow image or a Buffer. `out` is
        where to put the result: a Buffer, or a writable array of the tensor's type and shape. With
        `out`, the format is raw by default.
        """
        return _wait_or_cancel(self._submit_one(source, out, parameters))

    def process_many(self, sources: Iterable[Source], out: Destination | None = None,
                     each: Iterable[Mapping[str, Any]] | None = None,
                     **parameters: Any) -> list[Result]:
        """Like process() for each source, but with many in flight, and with the loop in C.

        The first axis of `out` has a slot for each source. `each` has a dict for each source, whose
        parameters replace or add to `parameters`. A bad source fails alone: see Result.error.
        """
        return self._many(sources, out, each, parameters).run()

    def batch(self, sources: Iterable[Source], outputs: Iterable[Mapping[str, Any]] = ({},),
              **parameters: Any) -> list[list[Result]]:
        """Makes each output from each source, and gives `results[source][output]`.

        An output is a dict of parameters, which are added to `parameters`. With one source it may
        also have a shared "out". A bad source fails only its own results: see Result.error.
        """
        return _wait_or_cancel(self.submit_batch(sources, outputs, **parameters))

    def submit(self, source: Source, out: Destination | None = None,
               **parameters: Any) -> Request[Result]:
        """Like process(), but without waiting."""
        return self._submit_one(source, out, parameters)

    def submit_many(self, sources: Iterable[Source], out: Destination | None = None,
                    each: Iterable[Mapping[str, Any]] | None = None,
                    **parameters: Any) -> Request[list[Result]]:
        """Like process_many(), but without waiting. A thread of this client does the work."""
        return BackgroundRequest(self._many(sources, out, each, parameters), self._thread)

    def submit_batch(self, sources: Iterable[Source], outputs: Iterable[Mapping[str, Any]] = ({},),
                     **parameters: Any) -> Request[list[list[Result]]]:
        """Like batch(), but without waiting."""
        if is_one_source(sources) or isinstance(outputs, Mapping):
            raise TypeError("a batch takes a list of sources and a list of outputs")
        handle = self._open().handle
        merged = [{**parameters, **output} for output in outputs]
        outs = [each.pop("out", None) for each in merged]
        destinations = [None if out is None else destination_of(handle, out) for out in outs]
        if any(each and not each.span.shared for each in destinations):
            raise Error("misuse", "in a batch, out must be in a shared buffer")

        spans, frame = batch_sources_of(handle, sources, merged)
        if len(spans) > 1 and any(destinations):
            raise Error("misuse", "a batch with an out takes only one source")
        count = len(merged)
        return self._submit(spans, destinations,
                            [parameters_from({**each, **frame}) for each in merged], True,
                            lambda flat: [flat[i : i + count] for i in range(0, len(flat), count)])

    def fileno(self) -> int:
        """A descriptor that is readable whenever poll() has work to do, for an event loop."""
        return self._open().fileno()

    def poll(self) -> None:
        """Moves the requests on without waiting, and runs the callbacks of those that finish."""
        self._open().poll()

    def info(self, source: Source) -> dict[str, Any]:
        """An image file's format and size, from /v1/info."""
        handle = self._open().handle
        span, frame = source_of(handle, source, {})
        if frame or span.device:
            raise Error("misuse", "info() takes an image file in host memory")
        with handle:
            request = allocated(handle.lib.request_new(handle.pointer, None))
            try:
                handle.check(handle.lib.input_memory(request, span.address, span.size))
                return _get_json(handle, handle.lib.get_info, request)
            finally:
                handle.lib.request_free(request)

    def status(self) -> dict[str, Any]:
        """The server's state, from /v1/status."""
        handle = self._open().handle
        with handle:
            return _get_json(handle, handle.lib.get_status, handle.pointer)

    def buffer(self, size: int, device: bool = False) -> Buffer:
        """`size` zeroed bytes that are shared with the server; with `device`, on its GPU."""
        self._open().spares.free_all()  # they may be from a connection that has ended
        lib = self._open().handle.lib
        return Buffer(self._allocate(lib.buffer_new_device if device else lib.buffer_new, size))

    def import_buffer(self, fd: int, size: int) -> Buffer:
        """Shares your own dma-buf, or memfd sealed with F_SEAL_SHRINK. `fd` stays yours."""
        self._open().spares.free_all()
        lib = self._open().handle.lib
        span = self._allocate(lambda client, *rest: lib.buffer_import(client, fd, *rest), size)
        return Buffer(span._replace(writable=_is_writable(fd)))

    def close(self) -> None:
        """Cancels the requests in flight. The connections close once the last buffer is freed."""
        dispatcher, self._dispatcher = self._dispatcher, None
        if dispatcher and dispatcher.handle.usable:
            for many in list(self._manys):
                many.cancel()
            self._thread.shutdown(wait=False)
            dispatcher.cancel_all()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("a client cannot be copied or pickled: make one in each process")

    def _open(self) -> Dispatcher:
        dispatcher = self._dispatcher
        if not dispatcher:
            raise Error("misuse", "the client is closed")
        return dispatcher

    def _allocate(self, function: Callable[..., int], size: int) -> Span:
        if not self._has_frame_socket:
            raise Error("misuse", "buffers need Client(frame_socket=PATH), with the path that the "
                                  "server was given as --frame-socket")
        size = operator.index(size)
        if not 0 < size <= sys.maxsize:
            raise Error("misuse", f"a buffer cannot have {size} bytes")
        handle, pointer = self._open().handle, ctypes.c_void_p()
        with handle:
            handle.check(function(handle.pointer, size, pointer))
            return Allocation(handle, allocated(pointer.value), size).span()

    def _many(self, sources: Iterable[Source], out: Destination | None,
              each: Iterable[Mapping[str, Any]] | None, parameters: dict[str, Any]) -> Many:
        if is_one_source(sources) or isinstance(each, Mapping):
            raise TypeError("expected a list of sources, and as each a list of dicts")
        many = Many(self._open().handle, sources, out, each, _with_format_for(out, parameters))
        self._manys.add(many)
        return many

    def _submit_one(self, source: Source, out: Destination | None,
                    parameters: dict[str, Any]) -> Request[Result]:
        handle = self._open().handle
        span, frame = source_of(handle, source, parameters)
        parameters = {**_with_format_for(out, parameters), **frame}
        destination = None if out is None else destination_of(handle, out)
        return self._submit((span,), (destination,), (parameters_from(parameters),), False, _only)

    def _submit(self, inputs: Sequence[Span], outs: Sequence[Out | None],
                parameters: Sequence[Parameters], is_batch: bool,
                arrange: Callable[[list[Result]], T]) -> Request[T]:
        dispatcher = self._open()
        if len(inputs) != 1 or inputs[0].shared or not any(out and out.span.shared for out in outs):
            return dispatcher.submit(Order(inputs, outs, parameters, is_batch, arrange))

        def submit(copy: Span) -> Request[T]:
            order = Order((copy,), outs, parameters, is_batch, arrange, copied=copy.size)
            return self._open().submit(order)

        return dispatcher.spares.submit_copy(
            inputs[0], lambda size: self._allocate(dispatcher.handle.lib.buffer_new, size), submit)


def _with_format_for(out: Destination | None, parameters: dict[str, Any]) -> dict[str, Any]:
    is_unset = out is not None and parameters.get("format") is None
    return {**parameters, "format": "raw"} if is_unset else parameters


def _only(results: list[Result]) -> Result:
    results[0]._check()
    return results[0]


def _wait_or_cancel(request: Request[T]) -> T:
    try:
        return request.result()
    finally:
        request.cancel()  # after a KeyboardInterrupt


def _get_json(handle: Handle, function: Callable[..., int], subject: int) -> dict[str, Any]:
    described = ctypes.POINTER(Described)()
    handle.check(function(subject, described))
    parsed: dict[str, Any] = json.loads(described[0].json)
    return parsed


def _is_writable(fd: int) -> bool:
    """As the library decides it. Writing to a read-only mapping would crash Python."""
    try:
        seals = fcntl.fcntl(fd, _F_GET_SEALS)
    except OSError:  # a dma-buf has none
        seals = 0
    return fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR and not seals & _WRITE_SEALS


def _milliseconds(seconds: float) -> int:
    if not seconds > 0:
        raise Error("misuse", f"a time limit must be above 0 seconds, got {seconds}")
    return math.ceil(min(seconds * 1000, _UINT32_MAX))
