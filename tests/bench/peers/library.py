"""What the peer libraries have in common."""

import ctypes
import os
from collections import namedtuple

from machine import Absent

QUALITY = 85  # the server's default
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # its mean and std
Picture = namedtuple("Picture", "data size sampling fitted")


class Setting(namedtuple("Setting", "processes threads batch helpers")):
    """`threads` call the library in each process, and it may use `helpers` threads a call."""

    def __new__(cls, processes=1, threads=1, batch=1, helpers=1):
        return super().__new__(cls, processes, threads, batch, helpers)

    def describe(self):
        words = ("{} processes", "{} threads", "batches of {}")
        return ", ".join(w.format(n) for w, n in zip(words, self) if n > 1) or "1 thread"


class Library:
    """Only a worker makes one. The constructor loads the library and sets `version`, which takes
    the place of {} in NAME. The worker sets `params` to the workload's, before it asks for lanes.
    """

    KIND = "peer"  # or "decode", if it does only that; read() then gives the mean luma, as text
    LOADED = []  # the settings to try for the highest rate
    ALONE = [Setting()]  # and for the lowest latency

    def lanes(self, setting, pictures):
        """For each thread, a function from a batch of pictures to their results."""
        return [lambda batch: [self.thumbnail(each) for each in batch]] * setting.threads

    def read(self, result):
        return bytes(result)


def load(variable, names):
    """The shared library that the variable names, or else the first of these that loads."""
    names = [os.environ[variable]] if os.environ.get(variable) else names
    errors = []
    for name in names:
        try:
            return ctypes.CDLL(name)
        except OSError as error:
            errors.append(error)
    raise Absent(f"{errors[0]} ({variable} gives its path)")
