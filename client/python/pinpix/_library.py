"""Loads libpinpix, and declares the part of pinpix.h that this package uses."""

import ctypes
import os
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, Dict, Tuple


class Error(Exception):
    """A failure. `code` is its name, such as "bad_parameter", and `message` gives the cause."""

    __module__ = "pinpix"

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def fresh(self) -> "Error":
        """A copy to raise. A stored error's traceback would keep its frames' buffers alive."""
        return Error(self.code, self.message)


class Described(ctypes.Structure):
    """The start of pinpix_image_info and pinpix_server_info."""

    _fields_ = [("struct_size", c_size_t), ("json", c_char_p)]


class CStats(ctypes.Structure):
    """The start of pinpix_stats."""

    _fields_ = [
        ("struct_size", c_size_t),
        ("json", c_char_p),
        ("names", c_char_p * 5),
        ("flags", c_bool * 2),
        ("batch", c_int),
        ("bytes_received", c_uint64),
        ("bytes_host_copied", c_uint64),
    ]


class CResult(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("status", c_int),
        ("message", c_char_p),
        ("request_id", c_char_p),
        ("data", c_void_p),
        ("size", c_size_t),
        ("stats", POINTER(CStats)),
    ]


# Each function's result type, and then its arguments' types. These may wait, so they release the
# GIL.
_WAITING: Dict[str, Tuple[Any, ...]] = {
    "client_free": (None, c_void_p),
    "buffer_new": (c_int, c_void_p, c_size_t, POINTER(c_void_p)),
    "buffer_new_device": (c_int, c_void_p, c_size_t, POINTER(c_void_p)),
    "buffer_import": (c_int, c_void_p, c_int, c_size_t, POINTER(c_void_p)),
    "buffer_free": (None, c_void_p),
    "submit": (c_int, c_void_p, c_void_p),
    "submit_batch": (c_int, c_void_p, POINTER(c_void_p), c_size_t),
    "wait": (c_void_p, c_void_p, c_int),
    "many_wait": (c_int, c_void_p, c_int, POINTER(c_size_t)),
    "many_free": (None, c_void_p),
    "get_info": (c_int, c_void_p, POINTER(POINTER(Described))),
    "get_status": (c_int, c_void_p, POINTER(POINTER(Described))),
}

# These keep the GIL, because getting it back from a busy thread would take 5 ms each time.
_QUICK: Dict[str, Tuple[Any, ...]] = {
    "status_name": (c_char_p, c_int),
    "client_new": (c_void_p, c_char_p),
    "client_error": (c_char_p, c_void_p),
    "client_fd": (c_int, c_void_p),
    "client_set_token": (c_int, c_void_p, c_char_p),
    "client_set_ca_file": (c_int, c_void_p, c_char_p),
    "client_set_frame_socket": (c_int, c_void_p, c_char_p),
    "client_set_timeout_ms": (None, c_void_p, c_uint32),
    "client_set_connect_timeout_ms": (None, c_void_p, c_uint32),
    "client_set_busy_retries": (None, c_void_p, c_uint32),
    "client_set_parse_stats": (None, c_void_p, c_bool),
    "params_new": (c_void_p,),
    "params_free": (None, c_void_p),
    "set_text": (None, c_void_p, c_char_p, c_char_p),
    "params_tensor": (c_int, c_void_p, POINTER(c_int), POINTER(c_int)),
    "buffer_device": (c_int, c_void_p),
    "buffer_data": (c_void_p, c_void_p),
    "buffer_memory": (c_char_p, c_void_p),
    "buffer_device_data": (c_void_p, c_void_p),
    "request_new": (c_void_p, c_void_p, c_void_p),
    "request_free": (None, c_void_p),
    "request_status": (c_int, c_void_p),
    "request_result": (POINTER(CResult), c_void_p, c_size_t),
    "many_new": (c_void_p, c_void_p, c_void_p, c_size_t, *[c_void_p] * 4, c_size_t),
    "many_result": (POINTER(CResult), c_void_p, c_size_t),
    "input_memory": (c_int, c_void_p, c_void_p, c_size_t),
    "input_range": (c_int, c_void_p, c_void_p, c_size_t, c_size_t),
    "input_exact": (c_int, c_void_p, c_void_p, c_size_t, c_size_t),
    "output_memory": (c_int, c_void_p, c_void_p, c_size_t),
    "output_range": (c_int, c_void_p, c_size_t, c_void_p, c_size_t, c_size_t),
}


PATH = c_size_t(-1).value


@lru_cache(maxsize=None)
def load() -> SimpleNamespace:
    """The library's functions, named without the prefix pinpix_."""
    path = os.environ.get("PINPIX_LIBRARY") or "libpinpix.so.0"
    functions = {}
    try:
        for library, prototypes in ((ctypes.CDLL(path), _WAITING), (ctypes.PyDLL(path), _QUICK)):
            for name, (result, *arguments) in prototypes.items():
                function = functions[name] = getattr(library, f"pinpix_{name}")
                function.restype, function.argtypes = result, arguments
    except OSError as error:
        advice = "Install it, or set PINPIX_LIBRARY to its path"
        raise Error("io", f"cannot load libpinpix: {error}. {advice}") from None
    except AttributeError as error:
        raise Error("io", f"libpinpix is older than this package: {error}") from None
    return SimpleNamespace(**functions)


def failure(status: int, message: bytes) -> Error:
    return Error(load().status_name(status).decode(), message.decode(errors="replace"))


def allocated(pointer: Any) -> int:
    """Checks what one of the _new functions returned."""
    if not pointer:
        raise Error("no_memory", "out of memory")
    return int(pointer)


def c_string(text: Any) -> bytes:
    """Encodes a string or a path. C would silently end it at a NUL."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise Error("bad_parameter", "a string holds a NUL character")
    return encoded
