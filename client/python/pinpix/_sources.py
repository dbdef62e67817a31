"""Finds the memory behind a source or a destination, and describes an array as a raw frame."""

from __future__ import annotations

import ctypes
import io
import math
import mmap
import os
import re
from typing import Any, Iterable, Mapping, Sequence

from ._cuda import wait_for_stream
from ._foreign import frame_of_pillow_image, is_cpu_tensor, is_pillow_image, with_channels_last
from ._handle import Handle
from ._library import Error
from ._memory import Allocation, Buffer, Out, Span, Tensor
from ._parameters import joined

# The bytes of a pixel in the first plane, and the number of planes.
_FORMATS = {
    "gray": (1, 1), "grey": (1, 1), "gray16": (2, 1), "grey16": (2, 1),
    "rgb": (3, 1), "bgr": (3, 1), "rgba": (4, 1), "bgra": (4, 1), "yuyv": (2, 1), "uyvy": (2, 1),
    "nv12": (1, 2), "nv21": (1, 2), "p010": (2, 2), "i420": (1, 3), "yv12": (1, 3),
    "bgrx": (4, 1), "rgbx": (4, 1), "yvyu": (2, 1),
    "rggb": (1, 1), "bggr": (1, 1), "grbg": (1, 1), "gbrg": (1, 1),
    "rggb16": (2, 1), "bggr16": (2, 1), "grbg16": (2, 1), "gbrg16": (2, 1),
}  # fmt: skip
_DEFAULT_FORMATS = {("|u1", 1): "gray", ("|u1", 3): "rgb", ("|u1", 4): "rgba", ("<u2", 1): "gray16"}
_FRAME_KEYS = ("src_format", "src_width", "src_height", "src_stride")
_TYPES_OF_VIEWS = {"B": "|u1", "e": "<f2", "f": "<f4", "H": "<u2"}


def source_of(handle: Handle, source: Any, given: Mapping[str, Any]) -> tuple[Span, dict[str, Any]]:
    """The source's bytes, and the src_ parameters that follow from its shape and from `given`."""
    if isinstance(source, Buffer):
        return source._open_span(), {}
    if isinstance(source, (str, os.PathLike)):
        return _span_of_bytes(handle, _read(source)), {}
    if is_pillow_image(source):
        pixels, frame = frame_of_pillow_image(source, _wants_numbers(given))
        for name, value in frame.items():
            said = given.get(name)
            if said is not None and str(said).strip().lower().replace("grey", "gray") != str(value):
                raise Error("bad_parameter", f"{name}={said} contradicts the Pillow image, which "
                                             f"has {value}: leave it out, or give an array")
        return _span_of_bytes(handle, pixels), frame
    if is_cpu_tensor(source):
        source = with_channels_last(source.detach().numpy())
    layout = _layout_of(source)
    if layout is None:
        return _span_of_bytes(handle, _read_rest(source) if _is_file(source) else source), {}

    span = _span_of_rows(handle, layout)
    # Any other array is packed. That also keeps the pixels around a view from being sent.
    is_bytes = _is_bytes(layout, given)
    keeps_stride = span and not is_bytes and _keeps_stride(span, layout, given)
    if not (span and (layout.is_packed or keeps_stride)):
        if layout.on_device:
            raise Error("misuse", "an array in GPU memory is not copied: each row must be "
                                  "contiguous, and a src_stride must be the array's own")
        return source_of(handle, source.copy(), given)
    return span, {} if is_bytes else _describe_frame(layout, given)


def may_reuse_items(sources: Iterable[Any]) -> bool:
    """An iterator may fill one array again and again, as a camera's loop does."""
    return not isinstance(sources, (list, tuple))


def snapshot(handle: Handle, span: Span) -> Span:
    """The bytes as they are now. Shared ones are not copied, as that is what they are for."""
    if span.shared or isinstance(span.owner, bytes):
        return span
    return _span_of_bytes(handle, ctypes.string_at(span.address, span.size))


def batch_sources_of(handle: Handle, sources: Iterable[Any],
                     outputs: Sequence[Mapping[str, Any]]) -> tuple[list[Span], dict[str, Any]]:
    """As source_of(), for a batch, in which each source is sent once for all the outputs."""
    spans: list[Span] = []
    frame: dict[str, Any] = {}
    for source in sources:
        if is_pillow_image(source) and len(set(map(_wants_numbers, outputs))) > 1:
            raise Error("bad_parameter", "a Pillow image goes as numbers or as colours: give "
                                         "palette=index to all outputs or none, or give the file")
        span, own = source_of(handle, source, outputs[0] if outputs else {})
        if spans and own != frame:
            raise Error("bad_parameter", "a batch takes files, or else frames of one shape")
        if any(len({_given(each, name) for each in outputs}) > 1 for name in _FRAME_KEYS if own):
            raise Error("bad_parameter", "a batch's outputs must agree on the src_ parameters that "
                                         "describe its frames: give them to the call")
        if may_reuse_items(sources):
            span = snapshot(handle, span)  # and let go of the item, which may now be resized
        spans.append(span)
        frame = own
    return spans, frame


def destination_of(handle: Handle, out: Any) -> Out:
    span: Span | None
    tensor: Tensor | None
    if isinstance(out, Buffer):
        span, tensor = out._open_span(), None
    elif isinstance(out, (str, os.PathLike)):
        raise TypeError("out is memory, not a path: write the result's data to the file")
    elif is_cpu_tensor(out):
        return destination_of(handle, out.detach().numpy())
    elif layout := _layout_of(out):
        span = _span_of_rows(handle, layout) if layout.is_packed else None
        tensor = Tensor(layout.typestr, layout.shape)
    else:
        span, view = _span_of_bytes(handle, out), memoryview(out)
        typestr = _TYPES_OF_VIEWS.get(view.format.lstrip("@=<"), repr(view.format))
        tensor = Tensor(typestr, view.shape or ())
    if not span or span.size and not span.writable:
        raise Error("misuse", "out must be writable and contiguous")
    return Out(span, None if tensor and tensor.shape == (span.size,) else tensor)


def slots_of(handle: Handle, out: Any, count: int) -> tuple[list[Span], Tensor | None]:
    """Splits `out`, if any, for `count` sources. Also gives the tensor that a slot must get."""
    if out is None or not count:
        return [], None
    (address, size, _, owner, shared), whole = destination_of(handle, out)
    if shared and shared.handle is not handle:
        raise Error("misuse", "the shared buffer belongs to another client")
    if whole.shape[:1] != (count,) if whole else size % count:
        raise Error("misuse", f"out has {whole or f'{size} bytes'}, which is not one slot for each "
                              f"of {count} sources")
    size //= count
    slot = whole and Tensor(whole.typestr, whole.shape[1:])
    return ([Span(address + index * size, size, True, owner, shared) for index in range(count)],
            None if slot and slot.shape == (size,) else slot)


def is_one_source(sources: Any) -> bool:
    if getattr(getattr(sources, "dtype", None), "kind", "") in ("O", "U"):  # NumPy's, of paths
        return False
    kinds = (Buffer, str, os.PathLike, bytes, bytearray, memoryview)
    return (isinstance(sources, kinds) or _is_file(sources) or is_cpu_tensor(sources)
            or _layout_of(sources) is not None)


def _given(given: Mapping[str, Any], name: str) -> str:
    """A value as the server reads it, or "" if it is not given."""
    value = given.get(name)
    return "" if value is None or value is False else str(value).strip().lower()


def _wants_numbers(given: Mapping[str, Any]) -> bool:
    return _given(given, "palette") == "index"


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise Error("io", f"cannot read {os.fspath(path)!r:.300}: {error.strerror}") from error


def _is_file(source: Any) -> bool:
    return hasattr(source, "read") and not isinstance(source, mmap.mmap)


def _read_rest(file: Any) -> Any:
    if isinstance(file, io.TextIOBase):
        raise TypeError("a file must be opened in binary mode, with 'rb'")
    try:
        return file.read()
    except (OSError, ValueError) as error:  # a closed file gives ValueError
        raise Error("io", f"cannot read {file!r:.300}: {error}") from error


def _span_of_bytes(handle: Handle, data: Any) -> Span:
    try:
        view = memoryview(data)
    except TypeError:
        kind = type(data).__name__
        raise TypeError(f"expected bytes, a path, an array or a Buffer, got {kind}") from None
    if view.readonly or not view.c_contiguous or not view.nbytes:
        data = bytes(data)  # ctypes can find no other read-only object's address
        return Span(ctypes.cast(data, ctypes.c_void_p).value or 0, len(data), False, data)
    address = ctypes.addressof(ctypes.c_char.from_buffer(view))
    return Span(address, view.nbytes, True, view, Allocation.holding(handle, address, view.nbytes))


class _Layout:
    """Where an array's items lie, from NumPy's array interface or CUDA's, which has its keys."""

    def __init__(self, array: object, interface: Mapping[str, Any], on_device: bool) -> None:
        self.array, self.on_device = array, on_device
        self.address, self.read_only = interface["data"]
        self.shape: tuple[int, ...] = tuple(interface["shape"]) or (1,)
        self.stream: int | None = interface.get("stream")
        self.typestr: str = interface["typestr"]
        if self.typestr[1] not in "biufc":
            raise TypeError(f"an array must hold numbers, got the type {self.typestr}")
        self.item_size = int(self.typestr[2:])
        self.row_size = self.stride = math.prod(self.shape[1:]) * self.item_size
        self.has_packed_rows = True
        if strides := interface.get("strides"):
            self.stride = strides[0] if self.shape[0] > 1 else self.row_size
            self.has_packed_rows = all(
                side == 1 or strides[axis] == math.prod(self.shape[axis + 1 :]) * self.item_size
                for axis, side in enumerate(self.shape) if axis
            )
        self.is_packed = self.has_packed_rows and self.stride == self.row_size


def _layout_of(array: Any) -> _Layout | None:
    if interface := getattr(array, "__cuda_array_interface__", None):
        return _Layout(array, interface, True)
    interface = getattr(array, "__array_interface__", None)
    if interface and isinstance(interface.get("data"), tuple):  # Pillow's has no address
        return _Layout(array, interface, False)
    return None


def _span_of_rows(handle: Handle, layout: _Layout) -> Span | None:
    """From the first row to the last, or None unless each row is packed and follows the last."""
    if not layout.has_packed_rows or layout.stride < layout.row_size:
        return None
    size = (layout.shape[0] - 1) * layout.stride + layout.row_size
    shared = Allocation.holding(handle, layout.address, size)
    if layout.on_device and not shared:
        raise Error("misuse", "an array in GPU memory must be a view of this client's "
                              "buffer(size, device=True), and not be empty")
    if shared and layout.stream is not None:  # the server cannot see this process's streams
        wait_for_stream(shared.ordinal, layout.stream)
    return Span(layout.address, size, not layout.read_only, layout.array, shared)


def _keeps_stride(span: Span, layout: _Layout, given: Mapping[str, Any]) -> bool:
    """A src_stride that is not the view's own describes its rows without their padding."""
    if given.get("src_stride") is None:
        return bool(span.shared) and _given(given, "src_format") not in ("i420", "yv12")
    return re.findall(r"\d+", joined("src_stride", given["src_stride"]))[:1] == [str(layout.stride)]


def _is_bytes(layout: _Layout, given: Mapping[str, Any]) -> bool:
    """Whether it is a file, or a frame that the caller describes. OpenCV gives those as one row."""
    if len(layout.shape) == 1:
        return layout.typestr in ("|u1", "<u2")
    size = math.prod(layout.shape)
    is_line = layout.typestr == "|u1" and size > 0 and size in layout.shape[:2]
    return is_line and (not _given(given, "src_format")
                        or bool(given.get("src_width") and given.get("src_height")))


def _describe_frame(layout: _Layout, given: Mapping[str, Any]) -> dict[str, Any]:
    shape = layout.shape
    if layout.typestr not in ("|u1", "<u2") or len(shape) > 3:
        raise Error("bad_parameter", "a frame is an array of uint8 or little-endian uint16 with up "
                                     f"to 3 axes, got the shape {shape} and the type "
                                     f"{layout.typestr}")

    channels = shape[2] if len(shape) == 3 else 1
    name = _given(given, "src_format") or _DEFAULT_FORMATS.get((layout.typestr, channels))
    if not name and layout.typestr == "<u2" and channels in (3, 4):
        raise Error("bad_parameter", f"a colour frame must be of uint8, got uint16 in {shape}")
    if not name:
        raise Error("bad_parameter", f"an array of shape {shape} and type {layout.typestr} needs "
                                     "src_format, and its axes must be height, width and channels")
    if name not in _FORMATS:
        return {}  # the server knows better
    pixel_size, planes = _FORMATS[name]
    is_rows_of_bytes = len(shape) == 2 and layout.item_size == 1
    if (not is_rows_of_bytes and channels * layout.item_size != pixel_size
            or layout.row_size % pixel_size
            or planes > 1 and shape[0] % 3 and not given.get("src_height")):
        raise Error("bad_parameter", f"an array of shape {shape} and type {layout.typestr} cannot "
                                     f"be a frame of src_format {name}")
    found = {"src_format": name, "src_width": layout.row_size // pixel_size,
             "src_height": shape[0] * 2 // 3 if planes > 1 else shape[0],
             "src_stride": layout.stride}
    if channels > 1 and given.get("src_stride") is None:
        for key in ("src_width", "src_height"):
            if given.get(key) is not None and joined(key, given[key]).strip() != str(found[key]):
                raise Error("bad_parameter", f"{key}={given[key]} contradicts the array's shape "
                                             f"{shape}: leave it out, or give a slice")
    return {key: value for key, value in found.items() if given.get(key) is None}
