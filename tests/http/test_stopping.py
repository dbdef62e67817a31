"""A proxy can go elsewhere if it cannot connect, but not once it has sent a POST."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import UnixConnection, exchange, wait_until

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_whoever_connects_is_served(start, tmp_path, monkeypatch, transport):
    monkeypatch.chdir(tmp_path)
    server = start("--listen=unix:a.sock")
    statuses = []

    def call_until_refused():
        while True:
            connection = UnixConnection("a.sock") if transport == "unix" else server.connect()
            with contextlib.closing(connection):
                began = time.monotonic()
                try:
                    connection.connect()
                except OSError:
                    return
                time.sleep(0.01)
                if time.monotonic() - began < 0.1:  # the server does not wait long for the silent
                    statuses.append(exchange(connection, "GET", "/healthz").status)

    with ThreadPoolExecutor(16) as pool:
        clients = [pool.submit(call_until_refused) for _ in range(16)]
        try:
            wait_until(lambda: len(statuses) >= 16)
        finally:
            server.stop()
    assert [client.exception() for client in clients] == [None] * 16 and set(statuses) == {200}
