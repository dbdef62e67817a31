"""A client of the frame socket that speaks byte by byte, as common/frame_protocol.h says."""

import array
import json
import mmap
import os
import socket
import struct

from frames import Frame
from harness import PATIENCE, query
from memfds import memfd

MAGIC, VERSION = 0x31465050, 300
HELLO, IMPORT, RELEASE, PROCESS, BATCH, ALLOCATE_DEVICE, CANCEL = range(1, 8)
REQUEST, REPLY = struct.Struct("=IIQQIIII"), struct.Struct("=IIQQII")
RANGE, NOWHERE = struct.Struct("=I4xQQ"), (0, 0, 0)  # buffer, offset and size
BODY, LAYOUT = Frame("nv12", 321, 203, 1).lay_out([3, 1])
PARAMS = dict(LAYOUT, width=100, format="raw")


def send_fds(sock, data, fds):
    """Python has socket.send_fds() and recv_fds() only from 3.9 on."""
    return sock.sendmsg([data], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds))])


class Client:
    def __init__(self, path, token=""):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(str(path))
        self.sizes = {}  # of the buffers, by their numbers
        if token is not None:
            self.hello = self.call(HELLO, token)

    def send(self, verb, text="", tag=0, size=0, buffer=0, source=0, target=0, ranges=(), fds=(),
             version=VERSION):
        """`source` and `target` stand for the ranges that are all of those buffers."""
        if source:
            ranges = [(number, 0, self.sizes.get(number, 0)) for number in (source, target)]
        head = REQUEST.pack(MAGIC, verb, tag, size, buffer, version, len(text), len(ranges))
        message = head + b"".join(RANGE.pack(*each) for each in ranges) + text.encode()
        sent = send_fds(self.socket, message, fds) if fds else 0
        if sent < len(message):
            self.socket.sendall(message[sent:])

    def read(self, size):
        data = bytearray()
        while len(data) < size:
            piece = self.socket.recv(size - len(data))
            assert piece, "the server closed the connection"
            data += piece
        return bytes(data)

    def receive(self):
        _, status, tag, body, number, text = REPLY.unpack(self.read(REPLY.size))
        lines = [json.loads(line) for line in self.read(text).splitlines()]
        return dict(*lines[:1], lines=lines, status=status, tag=tag, number=number,
                    body=self.read(body))

    def call(self, *words, **fields):
        self.send(*words, **fields)
        return self.receive()

    def allocate(self, size):
        """Asks for a buffer that the test will not look into, and returns the reply."""
        with memfd(b"") as file:
            file.truncate(size)
            reply = self.call(IMPORT, size=size, fds=[file.fileno()])
        self.sizes[reply["number"]] = size if reply["status"] == 200 else 0
        return reply

    def share(self, content):
        with memfd(content) as file:
            return self.adopt(file), mmap.mmap(file.fileno(), len(content))

    def adopt(self, file, size=None):
        """Imports the file, and returns its number."""
        size = size or os.fstat(file.fileno()).st_size
        reply = self.call(IMPORT, size=size, fds=[file.fileno()])
        assert reply["status"] == 200, reply
        self.sizes[reply["number"]] = size
        return reply["number"]

    def process(self, params, source, target=NOWHERE):
        return self.call(PROCESS, query(**params), ranges=[source, target])

    def is_closed(self):
        try:
            return self.socket.recv(1) == b""
        except ConnectionResetError:
            return True

    def close(self):
        self.socket.close()


def assert_refused(reply, status, words):
    assert reply["status"] == status and words in reply["error"]["message"], reply
