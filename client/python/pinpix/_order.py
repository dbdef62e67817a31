"""What a request asks of the server, and how its results reach their destinations.

An `out` that is an array must stay untouched unless the result has its type and shape. If the
parameters tell that it will, the result goes straight there. Otherwise it first comes to the
library's memory, and is checked. It is then copied to an array of the caller's own. For a shared
one, which may be on the GPU, the request is sent again.
"""

from __future__ import annotations

import ctypes
from typing import Callable, Generic, Sequence, TypeVar

from ._handle import Handle
from ._library import failure
from ._memory import Out, Span
from ._parameters import Parameters
from ._result import Result

T = TypeVar("T")


class Order(Generic[T]):
    """Call its methods inside `with handle`. `pointer` is the pinpix_request."""

    def __init__(self, inputs: Sequence[Span], outs: Sequence[Out | None],
                 parameters: Sequence[Parameters], is_batch: bool,
                 arrange: Callable[[list[Result]], T], copied: int = 0) -> None:
        """`arrange` makes the request's value of its results. `copied` is as for Result."""
        self.arrange = arrange
        self._inputs, self._outs, self._parameters = inputs, outs, parameters
        self._is_batch, self._copied = is_batch, copied
        # The destinations that the library may write to.
        self._targets = [out.span if out and (not out.tensor or out.tensor == each.tensor) else None
                         for out, each in zip(outs, parameters)]

    def add_inputs(self, handle: Handle, pointer: int) -> None:
        lib = handle.lib
        input_range = lib.input_exact if self._copied else lib.input_range
        for address, size, _, _, shared in self._inputs:
            handle.check(input_range(pointer, shared.pointer, address - shared.address, size)
                         if shared else lib.input_memory(pointer, address, size))

    def send(self, handle: Handle, pointer: int) -> None:
        lib, check = handle.lib, handle.check
        for index, target in enumerate(self._targets):
            if target:
                address, size, _, _, shared = target
                check(lib.output_range(pointer, index, shared.pointer, address - shared.address,
                                       size)
                      if shared else lib.output_memory(pointer, address, size))
        if self._is_batch:
            pointers = [each.pointer for each in self._parameters]
            check(lib.submit_batch(pointer, (ctypes.c_void_p * len(pointers))(*pointers),
                                   len(pointers)))
        else:
            check(lib.submit(pointer, self._parameters[0].pointer))

    def take_results(self, handle: Handle, pointer: int) -> list[Result] | None:
        """None if the request is in flight again. Raises Error if it failed as a whole."""
        lib, targets = handle.lib, self._targets
        if status := lib.request_status(pointer):
            raise failure(status, lib.request_result(pointer, 0)[0].message)
        results = [Result(lib.request_result(pointer, index)[0], targets[index % len(targets)],
                          self._copied)
                   for index in range(len(self._inputs) * len(targets))]

        again = False
        for index, (out, result) in enumerate(zip(self._outs, results)):
            if not out or not out.tensor or targets[index]:
                continue
            result._require(out.tensor)
            if result.error:
                continue
            self._parameters[index].note_result(out.tensor)
            if out.span.shared:
                targets[index], again = out.span, True
            else:
                result._move_to(out.span)
        if again:
            self.send(handle, pointer)
        return None if again else results
