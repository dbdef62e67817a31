"""What a request gives back."""

from __future__ import annotations

import json
import math
from typing import Any

from ._library import CResult, Error, failure
from ._memory import TYPES, Span, Tensor, span_of_bytearray


class Result:
    """A picture or a tensor, with its stats. It does not depend on its client.

    One of several may have failed. `error` then says why, and data, array and stats raise it.
    """

    error: Error | None = None
    request_id, size = "", 0
    _parsed_stats: dict[str, Any] | None = None

    def __init__(self, result: CResult | Error, destination: Span | None = None,
                 copied: int = 0) -> None:
        """`copied` counts the bytes that this package copied, which the server cannot know."""
        if isinstance(result, Error):
            self.error = result.fresh()
            return
        self.request_id, self.size = result.request_id.decode("utf-8", "replace"), result.size
        if result.status:
            self.error = failure(result.status, result.message)
            return
        stats = result.stats[0]
        self._json: bytes = stats.json
        self._copied: int = copied + stats.bytes_host_copied  # unparsed, only the library's own
        # The library's memory goes with its request, so a result in it is moved out.
        self._span = destination or span_of_bytearray(
            bytearray(Span(result.data, self.size, False, None).view()))

    @property
    def data(self) -> bytes:
        """The result's bytes, as a copy."""
        self._check()
        return bytes(self._span.part(0, self.size).view())

    @property
    def array(self) -> Any:
        """A view of a raw or npy result: a NumPy array, or in GPU memory a DeviceArray."""
        output = self.stats["output"]
        if "shape" not in output:
            raise Error("misuse", f"a {output['format']} result is no array: use format='raw'")
        shape, typestr = tuple(output["shape"]), TYPES[output["dtype"]]
        size = math.prod(shape) * int(typestr[2:])
        if size > self.size:
            raise Error("bad_reply", f"a result of {self.size} bytes claims the shape {shape}")
        return self._span.part(self.size - size, size).array(shape, typestr)  # after npy's header

    @property
    def stats(self) -> dict[str, Any]:
        """The Pinpix-Stats header."""
        if self._parsed_stats is None:
            self._check()
            stats = json.loads(self._json)
            if self._copied:
                stats["bytes"]["host_copied"] += self._copied
                stats["zero_copy"] = False
            self._parsed_stats = stats
        return self._parsed_stats

    @property
    def warnings(self) -> list[str]:
        """The names of the warnings in the stats, such as "first_frame_only"."""
        return list(self.stats.get("warnings", ()))

    def _require(self, tensor: Tensor) -> None:
        """Fails this result, unless it is that tensor with no header."""
        if self.error:
            return
        output = self.stats["output"]
        if output["format"] != "raw":
            found = f"is {output['format']}: give format='raw'"
        elif (made := Tensor(TYPES[output["dtype"]], tuple(output["shape"]))) != tensor:
            found = f"has {made}"
        else:
            return
        self.error = Error("misuse", f"out has {tensor}, but the result {found}")

    def _move_to(self, destination: Span) -> None:
        destination.view()[:] = self._span.view()
        self._span = destination
        self._copied += self.size
        self._parsed_stats = None

    def _check(self) -> None:
        if self.error:
            raise self.error.fresh()

    def __repr__(self) -> str:
        return f"<pinpix.Result: {self.error or f'{self.size} bytes'}>"
