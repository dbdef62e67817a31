"""Turns keyword arguments into a pinpix_params. Checking names and values is the server's job."""

from __future__ import annotations

import ctypes
from functools import cached_property, lru_cache
from typing import Any, Mapping

from ._library import Error, allocated, c_string, load
from ._memory import TYPES, Tensor

_PLAIN = frozenset((str, int, float, bool))
_NUMBERS = frozenset((int, float))
_BUILT_IN = _PLAIN | {list, tuple}
_REPEATABLE = ("crop", "warp")
_EMPTY_LIST = "none"


class Parameters:
    """Owns a pinpix_params, which never changes, so all clients and threads may share it."""

    pointer = 0

    def __init__(self, values: tuple[tuple[str, Any], ...]) -> None:
        self._lib = lib = load()
        self.pointer = allocated(lib.params_new())
        self._is_for_frames = any(name == "src_format" for name, _ in values)
        for name, value in values:
            key = c_string(name)
            for each in value if isinstance(value, tuple) else (value,):
                lib.set_text(self.pointer, key, c_string(_text(each)))

    @cached_property
    def tensor(self) -> Tensor | None:
        """The raw result that they make of any source, or None if that is not known yet."""
        return self.fixed_tensor

    @cached_property
    def fixed_tensor(self) -> Tensor | None:
        """The same, but only if its size depends on neither the source nor a crop."""
        dtype, shape = ctypes.c_int(), (ctypes.c_int * 4)()
        rank = self._lib.params_tensor(self.pointer, dtype, shape)
        return Tensor(list(TYPES.values())[dtype.value], tuple(shape[:rank])) if rank else None

    def note_result(self, tensor: Tensor) -> None:
        """A raw frame's size is among its parameters, so each frame gives the same tensor."""
        if self._is_for_frames:
            self.tensor = tensor

    def __del__(self) -> None:
        if self.pointer:
            self._lib.params_free(self.pointer)


# A program sends the same few sets again and again.
_cached = lru_cache(maxsize=64)(Parameters)


def _from_any(**arguments: Any) -> Parameters:
    return _cached(tuple([(name, frozen) for name, value in arguments.items()
                          if (frozen := _frozen(name, value)) is not None]))


_from_plain = lru_cache(maxsize=64, typed=True)(_from_any)


def parameters_from(arguments: Mapping[str, Any]) -> Parameters:
    """Strings and numbers cannot change, so a set of only those is looked up as it is."""
    is_plain = _PLAIN.issuperset(map(type, arguments.values()))
    return _from_plain(**arguments) if is_plain else _from_any(**arguments)


def query_from(arguments: Mapping[str, Any], common: Mapping[str, Any]) -> bytes:
    """The query for pinpix_many_new() that puts these arguments in place of the common ones."""
    words = []
    for name, value in arguments.items():
        key = _escaped(name)
        if name in common:
            words.append(key)
        if (value := _frozen(name, value)) is not None:
            for each in value if type(value) is tuple else (value,):
                words.append(f"{key}={_escaped(_text(each))}")
    return "&".join(words).encode(errors="replace")


def _escaped(text: str) -> str:
    """A query has no escapes. The server refuses a "?" in any name or value."""
    return text.replace("&", "?").replace("=", "?").replace("\0", "?")


def _text(value: Any) -> str:
    """1, 1.0 and True are one key to the cache, so they must give one text."""
    if isinstance(value, str):
        return value
    return str(int(value)) if value % 1 == 0 else repr(value)


def _frozen(name: str, value: Any) -> Any:
    """None if unset. Otherwise a key: plain, or a tuple with a text for each time it repeats."""
    if value is None or type(value) is str:
        return value
    if name == "dtype":  # such as numpy.float32, an array's dtype, or torch.float32
        return str(getattr(value, "__name__", value)).replace("torch.", "")
    if type(value) not in _BUILT_IN:
        value = _unwrapped(name, value)
    if not isinstance(value, (list, tuple)):
        if name == "background" and not isinstance(value, str):  # it would be taken for hex
            raise Error("bad_parameter", "background must be a string of hex digits or a "
                                         f"tuple of levels, got {value!r:.60}")
        return None if value is False and name == "flip" else value
    if value and _NUMBERS.issuperset(map(type, value)):  # the usual crop, quickly
        return ",".join(map(repr, value))
    if name in _REPEATABLE and _is_list(name, value):
        return tuple([joined(name, each) for each in value]) or _EMPTY_LIST
    return joined(name, value)


def _unwrapped(name: str, value: Any) -> Any:
    """Turns the arrays and scalars of NumPy or PyTorch into Python's own."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if not isinstance(value, (list, tuple, str, int, float)):
        raise Error("bad_parameter", f"{name} must be a string, a number or a list of numbers, "
                                     f"got {value!r:.60}")
    return value


def _is_list(name: str, value: Any) -> bool:
    """Whether it is a list of boxes or matrices, and not one. A matrix's rows have 3 numbers."""
    if not value:
        return True
    first = _unwrapped(name, value[0])
    if isinstance(first, (int, float)):
        return False
    return name != "warp" or joined(name, first).count(",") != 2


def joined(name: str, value: Any) -> str:
    """All the numbers in a value, however it is nested, with commas between."""
    value = _unwrapped(name, value)
    if not isinstance(value, (list, tuple)):
        return _text(value)
    if _PLAIN.issuperset(map(type, value)):
        return ",".join(map(str, value))
    return ",".join([joined(name, each) for each in value])
