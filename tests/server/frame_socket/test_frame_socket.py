"""The frame socket: its protocol, its limits, and clients that misbehave."""

import json
import os
import re
import socket
import threading
import time
from pathlib import Path

import pytest
from frame_client import (BATCH, BODY, CANCEL, HELLO, LAYOUT, NOWHERE, PARAMS, PROCESS, RELEASE,
                          VERSION, Client, assert_refused)
from frames import Frame
from harness import PATIENCE, preloading, query, wait_until
from long_jobs import crop_params, large_png, wait_for_load

cpu_only = pytest.mark.cpu_only


@pytest.fixture(scope="module")
def path(tmp_path_factory, target):
    return tmp_path_factory.mktemp("frames") / "frames.sock"


@pytest.fixture(scope="module")
def server(start_for_module, path):
    return start_for_module(f"--frame-socket={path}", "--pool-size=64M")


@pytest.fixture
def client(server, path):
    client = Client(path)
    yield client
    client.close()
    server.wait_until_idle()


def test_an_empty_stack_has_a_reply_without_a_body(client):
    params = dict(PARAMS, height=9, fit="fill", crop="none", stack=True)
    reply = client.call(PROCESS, query(**params), source=client.share(BODY)[0])
    assert (reply["status"], reply["body"]) == (200, b"")


def test_a_frame_and_its_result_stay_in_shared_memory(server, client):
    expected = server.process(BODY, **PARAMS).body
    source, _ = client.share(BODY)
    target, result = client.share(b"\x55" * (len(expected) + 7))
    reply = client.call(PROCESS, query(**PARAMS), tag=77, source=source, target=target)

    assert (reply["status"], reply["tag"], reply["body"]) == (200, 77, b"")
    assert result[:] == expected + b"\x55" * 7
    moved, device = reply["bytes"], reply["device"]
    assert moved["host_copied"] == moved["received"] == 0
    if server.target.backend == "cpu":
        assert reply["memory"] == "host"
    elif server.target.name.startswith("double"):
        assert reply["memory"] == ("pageable" if "Nano" in device else "registered")
        assert reply["zero_copy"] == ("Orin" in device)
    elif "device_pool" in server.status():
        assert reply["memory"] == "registered" and moved["d2h"] == len(expected)
    if server.target.backend == "cuda":
        assert (moved["mapped"] > 0) == reply["zero_copy"] == (moved["h2d"] == 0)


@pytest.mark.parametrize("format", ["jpeg", "npy", "raw"])
def test_without_a_target_the_result_comes_over_the_socket(server, client, format):
    params = {**PARAMS, "format": format, "width": 700}
    reply = client.call(PROCESS, query(**params), source=client.share(BODY)[0])
    assert reply["body"] == server.process(BODY, **params).body


@pytest.mark.parametrize("format, window", [("p010", None), ("gray16", (0, 40000))])
def test_16_bit_frames_at_odd_addresses(server, client, format, window):
    frame = Frame(format, 131, 70)
    odd = [1] * len(frame.planes)
    body, params = frame.lay_out(odd, odd)
    params.update(format="raw", width=50, src_window=window)
    reply = client.call(PROCESS, query(**params), source=client.share(body)[0])
    assert reply["body"] == server.process(body, **params).ok().body
    assert reply["bytes"]["host_copied"] == 0


def test_many_requests_in_flight_each_get_their_own_result(server, client):
    source, _ = client.share(BODY)
    for width in range(1, 41):
        client.send(PROCESS, query(**{**PARAMS, "width": width}), tag=width, source=source)
    client.send(RELEASE, buffer=source)  # they still hold it
    replies = {reply["tag"]: reply for reply in (client.receive() for _ in range(41))}
    for width in range(1, 41):
        assert replies[width]["body"] == server.process(BODY, **{**PARAMS, "width": width}).body
    assert_refused(client.call(PROCESS, query(**PARAMS), source=source), 404, "no shared buffer")


@cpu_only
def test_256_warps_fit_in_a_request_and_in_each_output_of_a_batch(server, client):
    warps = [[n / 7 + k / 3 for k in range(6)] for n in range(256)]
    for warp in warps:
        warp[0] += 100
    output = dict(LAYOUT, width=2, height=2, format="raw", stack=True)
    source = client.share(BODY)[0]
    text = query(**output) + "".join("&warp=" + ",".join(f"{x:.20f}" for x in w) for w in warps)
    assert len(text) > 32768
    alone = client.call(PROCESS, text, source=source)
    assert alone["output"]["shape"] == [256, 2, 2, 3]

    outputs = json.dumps([dict(output, warp=warps)] * 16)
    reply = client.call(BATCH, outputs, ranges=[(source, 0, len(BODY))] + [NOWHERE] * 16)
    assert reply["body"] == alone["body"] * 16


@cpu_only
@pytest.mark.parametrize("version, age", [(0, "older"), (VERSION + 1, "newer")])
def test_a_client_of_another_version_is_told_to_upgrade(server, path, version, age):
    other = Client(path, token=None)
    refusal = other.call(HELLO, version=version)
    assert_refused(refusal, 400, f"libpinpix is {age} than the server")
    assert_refused(refusal, 400, "upgrade libpinpix together with the server")
    assert other.is_closed()


@cpu_only
def test_buffers_are_their_owners_alone(client, path):
    number, _ = client.share(BODY)
    other = Client(path)
    assert_refused(other.call(PROCESS, query(**PARAMS), source=number), 404, "no shared buffer")
    assert_refused(other.call(RELEASE, buffer=number), 404, "no shared buffer")
    other.close()
    assert client.call(PROCESS, query(**PARAMS), source=number)["status"] == 200


@cpu_only
def test_buffers_count_against_the_pool(server, client):
    first = client.allocate(20 << 20)["number"]
    assert server.status()["pool"]["in_use_bytes"] == 20 << 20
    assert_refused(client.allocate(29 << 20), 503, "no room")

    assert client.call(RELEASE, buffer=first)["status"] == 200
    assert client.allocate(29 << 20)["status"] == 200


@cpu_only
def test_bad_requests_are_named_and_the_connection_goes_on(client):
    source, small = client.share(BODY)[0], client.share(bytes(10))[0]
    for params, buffers, status, words in [
        (dict(PARAMS, width=0), (source, 0), 400, "width"),
        (PARAMS, (source, source), 400, "another buffer"),
        (PARAMS, (source, small), 400, "only 10"),
        (PARAMS, (small, 0), 422, "has 10"),
        (PARAMS, (source, 99), 404, "99"),
    ]:
        reply = client.call(PROCESS, query(**params), source=buffers[0], target=buffers[1])
        assert_refused(reply, status, words)
    assert_refused(client.call(9), 400, "unknown")
    assert client.call(PROCESS, query(**PARAMS), source=source)["status"] == 200


def begin_slow_request(server, path):
    """Gives a client whose request 1 is running, that request's input and target, and an input
    that is quick to process."""
    client = Client(path)
    slow, quick = client.share(large_png())[0], client.share(b"P5 1 1 255 x")[0]
    target = client.allocate(256 * 64 * 64 * 4)["number"]
    client.send(PROCESS, query(**crop_params()), tag=1, source=slow, target=target)
    wait_for_load(server, running=1)
    return client, slow, target, quick


@cpu_only
def test_a_cancelled_request_ends_before_its_destination_is_used_again(start, tmp_path):
    server = start(f"--frame-socket={tmp_path}/s")
    client, _, target, quick = begin_slow_request(server, tmp_path / "s")
    client.send(CANCEL, tag=7)
    client.send(CANCEL, tag=1)
    client.send(PROCESS, "format=raw", tag=2, source=quick, target=target)
    replies = client.receive(), client.receive()
    assert [(reply["tag"], reply["status"]) for reply in replies] == [(1, 503), (2, 200)]
    client.close()


@cpu_only
def test_requests_get_a_dma_buf_in_order_or_give_up(start, target, tmp_path):
    server = start(f"--frame-socket={tmp_path}/s", env=preloading("fake-dma-bufs.so", target))
    client, slow, result, quick = begin_slow_request(server, tmp_path / "s")
    client.send(CANCEL, tag=1)
    for tag in (2, 3, 4):
        client.send(PROCESS, "format=raw", tag=tag, source=quick, target=result)
    client.send(CANCEL, tag=2)
    tags = [client.receive()["tag"] for _ in range(4)]
    assert [tag for tag in tags if tag != 2] == [1, 3, 4]

    client.send(PROCESS, query(**crop_params()), tag=5, source=slow, target=result)
    assert_refused(client.call(PROCESS, "format=raw&max_wait=0", source=quick, target=result),
                   503, "max_wait")
    client.close()


@cpu_only
def test_a_stranger_to_the_protocol_is_cut_off(server, path):
    stranger = Client(path, token=None)
    stranger.socket.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n")
    assert stranger.is_closed()
    rude = Client(path, token=None)
    assert_refused(rude.call(RELEASE), 400, "hello")
    assert rude.is_closed()


def test_a_client_that_dies_in_mid_request_leaves_nothing(server, path):
    for _ in range(3):
        doomed = Client(path)
        source, target = doomed.share(BODY)[0], doomed.share(bytes(1 << 20))[0]
        for _ in range(10):
            doomed.send(PROCESS, query(**PARAMS), source=source, target=target)
        doomed.close()
    server.wait_until_idle()
    assert "memfd:imported" not in open(f"/proc/{server.child.pid}/maps").read()
    server.process(BODY, **PARAMS).ok()


@cpu_only
def test_a_result_outlasts_its_connection(server, client):
    expected = server.process(BODY, **PARAMS).body
    source, (target, result) = client.share(BODY)[0], client.share(bytes(len(expected)))
    assert client.call(PROCESS, query(**PARAMS), source=source, target=target)["status"] == 200
    client.close()
    server.wait_until_idle()
    assert result[:] == expected


@cpu_only
def test_a_client_that_shuts_its_sending_side_still_gets_its_result(server, client):
    expected = server.process(BODY, **PARAMS).body
    source, (target, result) = client.share(BODY)[0], client.share(bytes(len(expected)))
    client.send(PROCESS, query(**PARAMS), source=source, target=target)
    client.socket.shutdown(socket.SHUT_WR)
    assert client.receive()["status"] == 200 and result[:] == expected


@cpu_only
def test_an_idle_client_does_not_wake_its_thread(start, tmp_path):
    server, client = start(f"--frame-socket={tmp_path}/f"), Client(tmp_path / "f")

    def wakings():
        threads = map(Path.read_text, Path(f"/proc/{server.child.pid}").glob("task/*/status"))
        return [re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", text)[1]
                for text in threads if text.startswith("Name:\tframes")]

    def rests():
        before = wakings()
        time.sleep(0.2)
        return before and wakings() == before

    wait_until(rests)
    client.close()


@cpu_only
def test_a_client_over_the_limit_is_told_it(start, tmp_path):
    server = start(f"--frame-socket={tmp_path}/f")
    clients = [Client(tmp_path / "f") for _ in range(64)] + [Client(tmp_path / "f", token=None)]
    refusal = clients[-1].call(HELLO, tag=7)
    assert_refused(refusal, 503, "at most 64 clients")
    assert refusal["tag"] == 7
    wait_until(lambda: "at most 64 clients" in server.log(requests=True))
    for client in clients:
        client.close()


def test_rewriting_a_frame_spoils_no_other_result(server, client, path):
    expected = server.process(BODY, **PARAMS).body
    vandal, stop = Client(path), threading.Event()
    spoiled, memory = vandal.share(BODY)
    source, _ = client.share(BODY)

    def scribble():
        while not stop.is_set():
            memory[:] = os.urandom(len(BODY))

    scribbler = threading.Thread(target=scribble)
    scribbler.start()
    try:
        for format in ("raw", "jpeg", "png") * 3:
            vandal.send(PROCESS, query(**{**PARAMS, "format": format}), source=spoiled)
            assert client.call(PROCESS, query(**PARAMS), source=source)["body"] == expected
            assert vandal.receive()["status"] == 200
    finally:
        stop.set()
        scribbler.join()
        vandal.close()


@cpu_only
def test_the_token_guards_it_and_sigterm_closes_it(start, tmp_path):
    (tmp_path / "token").write_text("sesame\n")
    path = tmp_path / "f.sock"
    server = start(f"--frame-socket={path}", f"--token-file={tmp_path}/token", "--socket-mode=600")
    assert path.stat().st_mode & 0o777 == 0o600
    for token in ("", "sesam"):
        refused = Client(path, token)
        assert_refused(refused.hello, 401, "token")
        assert refused.is_closed()
    wait_until(lambda: server.log(requests=True).count("path=frame status=401") == 2)
    assert "sesam" not in server.log(requests=True)

    client = Client(path, "sesame")
    client.send(PROCESS, query(**PARAMS), source=client.share(BODY)[0])
    server.terminate()
    assert client.receive()["status"] == 200
    assert client.is_closed()
    assert server.child.wait(PATIENCE) == 0 and not path.exists()
