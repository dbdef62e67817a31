"""Shared buffers, and views of memory that keep it alive."""

from __future__ import annotations

import ctypes
import math
import operator
import sys
import weakref
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

from ._handle import Handle
from ._library import Error

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

# The server's names. To NumPy, "u8" and "f16" would mean 8 and 16 bytes.
TYPES = {"u8": "|u1", "f16": "<f2", "f32": "<f4", "u16": "<u2"}


class Tensor(NamedTuple):
    """An array's type, as NumPy's array interface writes it, and its shape."""

    typestr: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        kind = {"u": "uint", "i": "int", "f": "float"}.get(self.typestr[1:2])
        name = f"{kind}{8 * int(self.typestr[2:])}" if kind and self.typestr[0] != ">" else None
        return f"the type {name or self.typestr} and the shape {self.shape}"


class Allocation:
    """Owns a pinpix_buffer."""

    _live: dict[int, tuple[int, weakref.ref[Allocation]]] = {}  # each one's end, by its address

    def __init__(self, handle: Handle, pointer: int, size: int) -> None:
        self.handle, self.pointer, self.size = handle, pointer, size
        self.ordinal: int = handle.lib.buffer_device(pointer)  # of its GPU, or -1
        self.memory: str = handle.lib.buffer_memory(pointer).decode()
        self.address: int = (handle.lib.buffer_device_data(pointer)
                             or handle.lib.buffer_data(pointer))
        self._live[self.address] = self.address + size, weakref.ref(self)

    def __del__(self) -> None:
        self._live.pop(self.address, None)
        self.handle.free_buffer(self.pointer)

    @classmethod
    def holding(cls, handle: Handle, address: int, size: int) -> Allocation | None:
        """The client's buffer that holds these bytes. Host and GPU addresses never coincide."""
        for start, (end, reference) in cls._live.copy().items():
            if start <= address <= end - size:
                found = reference()
                return found if found and found.handle is handle else None
        return None

    def span(self) -> Span:
        return Span(self.address, self.size, True, self, self)


class _Window(ctypes.c_char * sys.maxsize):  # type: ignore[misc]
    """Memory at any address, to be sliced. Making an array type for each size would be slow."""

    owner: object


class Span(NamedTuple):
    """Bytes that stay valid while `owner` lives. `shared` is the buffer that they lie in."""

    address: int
    size: int
    writable: bool
    owner: object
    shared: Allocation | None = None

    @property
    def device(self) -> str | None:
        """Its GPU as PyTorch names it, or None in host memory."""
        return f"cuda:{self.shared.ordinal}" if self.shared and self.shared.ordinal >= 0 else None

    def part(self, offset: int, size: int) -> Span:
        return Span(self.address + offset, size, self.writable, self.owner, self.shared)

    def __reduce__(self) -> Any:
        """An address means nothing to a copy or to another process, so they get the bytes."""
        return span_of_bytearray, (bytearray(self.view()),)

    def view(self) -> memoryview:
        if self.device:
            raise Error("misuse", "these bytes are in GPU memory: give an array of them to PyTorch")
        window = _Window.from_address(self.address)
        window.owner = self.owner
        view = memoryview(window)[: self.size].cast("B") if self.size else memoryview(b"")
        return view if self.writable else view.toreadonly()

    def array(self, shape: tuple[int, ...], typestr: str) -> Any:
        size = math.prod(shape) * int(typestr[2:])
        if size > self.size or min(shape, default=0) < 0:
            raise Error("misuse", f"an array of shape {shape} and type {typestr} does not fit in "
                                  f"{self.size} bytes")
        if self.device:
            return DeviceArray(self.part(0, size), shape, typestr)
        import numpy

        return numpy.frombuffer(self.part(0, size).view(), typestr).reshape(shape)


class Out(NamedTuple):
    """A result's destination. If it is an array, the result must be just its `tensor`."""

    span: Span
    tensor: Tensor | None = None


_EMPTY = ctypes.c_char * 0


def span_of_bytearray(data: bytearray) -> Span:
    return Span(ctypes.addressof(_EMPTY.from_buffer(data)), len(data), True, data)


class DeviceArray:
    """An array in GPU memory, for `torch.as_tensor(array, device=array.device)` or CuPy.

    It keeps its memory alive, and so does a tensor that is made from it.
    """

    def __init__(self, span: Span, shape: tuple[int, ...], typestr: str) -> None:
        self._span, self._typestr = span, typestr
        self.shape, self.device = shape, str(span.device)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        # No stream is named, because the server's writes are complete when its reply arrives.
        address = self._span.address if self._span.size else 0
        return {"version": 3, "shape": self.shape, "typestr": self._typestr, "strides": None,
                "data": (address, False)}

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, where: int | slice) -> DeviceArray:
        """One item along the first axis, such as a camera's slot in a batch, or a run of them."""
        chosen, size = range(len(self))[where], self._span.size // (len(self) or 1)
        if isinstance(chosen, int):
            return DeviceArray(self._span.part(chosen * size, size), self.shape[1:], self._typestr)
        if chosen.step != 1:
            raise TypeError("an array in GPU memory takes an index or [start:stop], with no step")
        return DeviceArray(self._span.part(chosen.start * size, len(chosen) * size),
                           (len(chosen), *self.shape[1:]), self._typestr)

    def __repr__(self) -> str:
        return f"<pinpix.DeviceArray of shape {self.shape} and type {self._typestr}>"


class Buffer:
    """Memory that is shared with the server, from Client.buffer() or Client.import_buffer().

    `buffer[start:stop]` is a Buffer for that range of its bytes. The memory is freed once no
    buffer, array, result or request in flight refers to it. `device` is its GPU in this process,
    such as "cuda:1", or None in host memory. `memory` is how the server reaches it, as in the
    stats.
    """

    def __init__(self, span: Span) -> None:
        self._span: Span | None = span
        self.size = span.size
        self.device = span.device
        self.memory = span.shared.memory if span.shared else None

    def _open_span(self) -> Span:
        span = self._span
        if span is None:
            raise Error("misuse", "the buffer is closed")
        return span

    @property
    def data(self) -> memoryview:
        """A view of the bytes of a buffer in host memory."""
        return self._open_span().view()

    def array(self, shape: int | Sequence[int], dtype: DTypeLike = "u8") -> Any:
        """A view of the buffer's first bytes: a NumPy array, or on the device a DeviceArray.

        `dtype` is "u8", "u16", "f16" or "f32" as for the server, or a NumPy type of numbers.
        """
        sides = shape if isinstance(shape, Sequence) else (shape,)
        return self._open_span().array(tuple(map(operator.index, sides)), _typestr(dtype))

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, where: slice) -> Buffer:
        if not isinstance(where, slice) or where.step not in (None, 1):
            raise TypeError("a buffer takes only [start:stop]; its bytes are in buffer.data")
        if where.stop is not None and where.stop > self.size:
            raise Error("misuse", f"the range ends at {where.stop}, and the buffer at {self.size}")
        chosen = range(self.size)[where]
        return Buffer(self._open_span().part(chosen.start, len(chosen)))

    def close(self) -> None:
        """Gives up this object's reference to the memory. Its arrays and ranges stay valid."""
        self._span = None

    def __enter__(self) -> Buffer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("a buffer cannot be copied or pickled: it belongs to its client")

    def __repr__(self) -> str:
        return f"<pinpix.Buffer of {self.size} bytes on {self.device or 'the host'}>"


def _typestr(dtype: DTypeLike) -> str:
    if isinstance(dtype, str) and dtype in TYPES:
        return TYPES[dtype]
    import numpy

    found = numpy.dtype(dtype)
    if found.kind not in "biufc":
        raise TypeError(f"a buffer holds numbers, not {found}")
    return found.str
