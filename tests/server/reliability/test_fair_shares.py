"""Batches, shared buffers and large uploads get their part of the pool, and no more."""

import contextlib
import os

import pytest
from forms import batch, field, file_part, form, parts_of
from harness import query, read_reply, wait_until
from memfds import memfd
from reference import flat, jpeg
from frame_client import BODY, IMPORT, PARAMS, PROCESS, Client
from traffic import FRAME, FRAME_PARAMS, MIB, PATIENT, SMALL, resident, served

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def camera(start, tmp_path):
    """A server with a pool of 64 MiB, and a client of its frame socket."""
    server = start("--pool-size=64M", PATIENT, f"--frame-socket={tmp_path}/f")
    with contextlib.closing(Client(tmp_path / "f")) as client:
        yield server, client


def test_shared_buffers_leave_the_rest_to_uploads(camera):
    server, client = camera
    assert client.allocate(32 * MIB)["status"] == 200
    server.process(FRAME, **FRAME_PARAMS).ok()
    large = jpeg(flat(4000, 4000, (1, 2, 3)))
    server.process(large, width=8, filter="nearest").refused(503, "busy", "shared buffers")


def test_shared_buffers_keep_no_descriptors(camera):
    server, client = camera
    for _ in range(100):
        assert client.allocate(4096)["status"] == 200
    assert len(os.listdir(f"/proc/{server.child.pid}/fd")) < 100


def test_an_unread_frame_result_gives_way(camera):
    server, client = camera
    params = query(**dict(PARAMS, width=4200, filter="nearest"))
    client.send(PROCESS, params, source=client.share(BODY)[0])
    assert client.socket.recv(1)
    served(server, jpeg(flat(4000, 4000, (1, 2, 3))), width=8, filter="nearest")
    server.wait_until_idle()


def test_a_frame_client_that_stalls_in_mid_request_gives_way(camera):
    server, client = camera
    params = query(**dict(PARAMS, width=4200, filter="lanczos"))
    client.send(PROCESS, params, source=client.share(BODY)[0])
    client.socket.sendall(b"P")
    wait_until(lambda: server.status()["pool"]["in_use_bytes"] > 24 * MIB)
    served(server, jpeg(flat(4000, 4000, (1, 2, 3))), width=8, filter="nearest")


def test_a_new_shared_buffer_does_not_hold_up_the_result_that_has_its_room(camera):
    server, client = camera
    params = query(**dict(PARAMS, width=4400, filter="lanczos"))
    client.send(PROCESS, params, source=client.share(BODY)[0])
    wait_until(lambda: server.status()["pool"]["in_use_bytes"] > 32 * MIB)
    with memfd(bytes(32 * MIB)) as file:
        client.send(IMPORT, size=32 * MIB, fds=[file.fileno()])
    assert [client.receive()["status"] for _ in range(2)] == [200, 200]


def test_a_batch_whose_results_outgrow_the_pool_is_told_so(start):
    server = start("--pool-size=16M", PATIENT)
    parts = parts_of(batch(server, [SMALL] * 12, width=1000, format="raw", filter="nearest"))
    errors = [part.json()["error"] for part in parts.values() if len(part.body) != 3000000]
    assert 7 <= len(errors) <= 8
    assert all(e["code"] == "too_many_pixels" and "batch holds" in e["message"] for e in errors)


def test_a_batchs_records_count_in_what_it_could_ever_have(start):
    server = start("--pool-size=16M", "--workers=1", PATIENT)
    outputs = [{"width": 100 + i} for i in range(16)]
    parts = parts_of(batch(server, [SMALL] * 64, outputs, format="raw", filter="nearest"))
    failed = [part for part in parts.values() if "Pinpix-Stats" not in part.headers]
    assert {part.json()["error"]["code"] for part in failed} == {"too_many_pixels"}


def test_a_batch_whose_records_can_never_fit_is_too_many_pixels(start):
    outputs = [{"width": 100 + i} for i in range(16)]
    reply = batch(start("--pool-size=2M"), [SMALL] * 64, outputs)
    reply.refused(422, "too_many_pixels")
    assert "records of 1024 results" in reply.json()["error"]["message"]


def test_a_batch_is_served_beside_an_upload_that_fills_the_clients_share(start):
    server = start("--pool-size=64M", PATIENT)
    body, headers = form([file_part(SMALL)] * 2)
    headers["Content-Length"] = len(body)
    with server.begin_post("/v1/batch", headers, body[:-1]) as small:
        server.wait_until_in_use(1)
        with server.begin_post("/v1/process", {"Content-Length": 33 * MIB}, b"x"):
            server.wait_until_in_use(33 * MIB)
            small.sendall(body[-1:])
            assert [part.image().size for part in parts_of(read_reply(small)).values()] == [
                (20, 20)] * 2


def test_the_records_of_many_small_batches_stay_within_the_bound(start):
    server = start("--pool-size=32M", "--workers=2", PATIENT)
    idle = resident(server, "VmRSS")
    body, headers = form([file_part(b"junk")] * 64 + [field("outputs", "[" + "{}," * 15 + "{}]")])
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(server.begin_post(
            "/v1/batch", {**headers, "Content-Length": len(body)}, body)) for _ in range(300)]
        wait_until(lambda: not server.status()["queued"])
        assert resident(server, "VmHWM") < idle + 32 * MIB + 128 * MIB
        assert sockets[0].recv(8) == b"HTTP/1.1"
    server.wait_until_idle()


def test_a_stalled_upload_gives_way_to_a_job_and_is_told_why(start):
    """A closed connection would reach a proxy's client as a 502."""
    server = start("--pool-size=100M", PATIENT)
    with server.begin_post("/v1/process", {"Content-Length": 40 * MIB}, b"x") as stalled:
        server.wait_until_in_use(40 * MIB)
        served(server, jpeg(flat(5000, 5000, (1, 2, 3))), width=8, filter="nearest")
        stalled.sendall(bytes(40 * MIB - 1))
        assert read_reply(stalled).refused(503, "busy", "too slow").headers["Retry-After"]
