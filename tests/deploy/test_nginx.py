"""The shipped nginx files, with the real nginx in front of real servers."""

import collections
import contextlib
import http.client
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from proxy import Site, needs_nginx

from harness import PATIENCE, exchange, query, wait_until
from nginx_site import SHIPPED, TEMP_PATHS, knows_upstream_timeout
from reference import noise, png
from frame_client import Client

pytestmark = needs_nginx

PICTURE = noise(30, 20)
FILE = png(PICTURE)
URL = "/v1/process?format=raw&flip=v"
RESULT = PICTURE[::-1].tobytes()
LARGE = FILE.ljust(8 << 20, b"\0")
NV12_720P = 1280 * 720 * 3 // 2  # bytes
NO_RATE_LIMIT = ("rate=200r/s", "rate=1000000r/s")


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def usual():
    with Site() as site:
        site.server = site.start_server()
        yield site.start_nginx()


def test_results_stats_and_ids_pass_through(usual):
    reply = usual.request("POST", URL, FILE, {"X-Request-Id": "mine-1"})
    assert (reply.ok().body, reply.headers.get_all("X-Request-Id")) == (RESULT, ["mine-1"])
    assert reply.stats["bytes"]["received"] == len(FILE)
    assert "decode;dur=" in reply.headers["Server-Timing"]

    given = usual.request("POST", URL, iter([FILE]), {"X-Request-Id": "a b"}).ok()
    logged = f"id={given.headers['X-Request-Id']} client=127.0.0.1 "
    wait_until(lambda: logged in usual.server.log(requests=True))
    usual.request("POST", "/v1/process?width=0", FILE).refused(400, "bad_parameter", "width")


def test_the_longest_list_of_crops_fits(usual):
    box = (1.2345678901234567, 2.3456789012345678, 13.456789012345678, 14.567890123456789)
    params = query(crop=[box] * 256, width=4, height=4, fit="fill", format="raw")
    reply = usual.request("POST", f"/v1/process?{params.replace(',', '%2C')}", FILE)
    assert reply.pixels().shape == (256, 4, 4, 3)


def test_the_limits_agree_with_the_servers(usual):
    limits = usual.server.status()["limits"]
    body = FILE.ljust(limits["max_body"], b"\0")
    assert usual.request("POST", URL, body).ok().body == RESULT
    usual.request("POST", URL, body + b"\0").refused(413, "body_too_large", "proxy")

    text = "".join(path.read_text() for path in SHIPPED.iterdir())

    def seconds(name):
        return [int(value) for value in re.findall(rf"\b{name}_timeout (\d+)s", text)]

    assert len(seconds("keepalive")) == 2 and max(seconds("keepalive")) + 5 <= limits["timeout"]
    assert min(seconds("proxy_send")) > limits["timeout"]
    assert min(seconds("proxy_read")) > 2 * limits["timeout"]


def test_nginx_keeps_its_connection_to_the_server(site):
    if not knows_upstream_timeout():
        pytest.skip("this nginx is too old to keep connections safely")

    def open_files():
        return {os.readlink(fd) for fd in os.scandir(f"/proc/{server.child.pid}/fd")}

    server = site.start_server()
    before = open_files()
    with contextlib.closing(site.start_nginx().connect()) as connection:
        exchange(connection, "POST", URL, FILE).ok()
        first = open_files() - before
        for _ in range(5):
            exchange(connection, "POST", URL, FILE).ok()
    assert len(first) == 1 and open_files() - before == first


@pytest.mark.parametrize("path", ["/metrics", "/metrics?a", "//metrics", "/%6detrics",
                                  "/v1/../metrics", "/metrics/", "/.error/busy"])
def test_metrics_are_private(usual, path):
    usual.request("GET", path).refused(404, "not_found")
    assert b"pinpix_requests_total" in usual.server.get("/metrics").ok().body


@pytest.mark.parametrize("method, url, headers, status, code", [
    ("GET", "/" + "a" * 40000, {}, 400, "bad_request"),
    ("GET", "/", {"Cookie": "a" * 40000}, 400, "bad_request"),
    ("GET", "/%00", {}, 400, "bad_request"),
    ("POST", URL, {"Content-Length": "many"}, 400, "bad_request"),
    ("POST", URL, {"Transfer-Encoding": "gzip"}, 400, "bad_request"),
    ("TRACE", "/", {}, 405, "method_not_allowed"),
], ids=["long URL", "long header", "zero byte", "bad length", "bad coding", "TRACE"])
def test_nginxs_own_errors_are_json(usual, method, url, headers, status, code):
    assert usual.request(method, url, None, headers).refused(status, code).headers["X-Request-Id"]


def test_plain_http_is_told_to_use_https(usual):
    connection = http.client.HTTPConnection("127.0.0.1", usual.port, timeout=PATIENCE)
    exchange(connection, "GET", "/healthz").refused(400, "bad_request", "HTTPS")
    connection.close()


def test_no_server(site):
    reply = site.start_nginx().request("POST", URL, FILE, {"X-Request-Id": "mine"})
    assert reply.refused(502, "internal", "pinpixd").headers["X-Request-Id"] == "mine"


def test_the_rate_limit_spares_health_checks(site):
    site.start_server()
    site.start_nginx(edits=[("rate=200r/s", "rate=1r/m"), ("burst=400", "burst=2")])
    replies = [site.request("POST", URL, FILE) for _ in range(6)]
    assert [reply.status for reply in replies[:3]] == [200] * 3
    assert replies[-1].refused(503, "busy", "rate").headers["Retry-After"] == "1"
    site.request("GET", "/readyz").ok()


def echo_url(size):
    """The reply to it is the body, which is read as a grey frame."""
    return "/v1/process?" + query(src_format="gray", src_width=1280, src_height=size // 1280,
                                  color="gray", format="raw")


def remove_temp_folders(site):
    """nginx then fails any request that needs a temporary file."""
    for kind in TEMP_PATHS:
        (site.root / kind).rmdir()


@pytest.mark.parametrize("chunked", [False, True])
def test_camera_sized_bodies_and_replies_never_touch_the_disk(site, chunked):
    server = site.start_server()
    remove_temp_folders(site.start_nginx())
    frame = os.urandom(NV12_720P)
    with contextlib.closing(site.connect_narrow()) as connection:
        connection.request("POST", echo_url(len(frame)), iter([frame]) if chunked else frame)
        reply = connection.getresponse()
        server.wait_until_idle()  # so nginx holds the whole reply
        assert reply.status == 200 and reply.read() == frame
    assert "temporary" not in site.log() and "crit" not in site.log()


def test_a_large_upload_with_no_temporary_space_is_told_so(site):
    site.start_server()
    remove_temp_folders(site.start_nginx())
    site.request("POST", URL, LARGE).refused(500, "internal", "temporary space")


@pytest.mark.parametrize("phones, size", [(300, 200_000), (70, 2_000_000)],
                         ids=["in memory", "in files"])
def test_slow_uploads_from_one_address_hold_no_pool_memory(site, phones, size):
    server = site.start_server("--pool-size=16M")
    site.start_nginx()
    body = FILE.ljust(size, b"\0")
    connections = [site.enter_context(contextlib.closing(site.connect())) for _ in range(phones)]
    for connection in connections:
        connection.request("POST", URL, body[:-1], {"Content-Length": size})
    assert server.status()["pool"]["in_use_bytes"] == 0
    assert site.request("POST", URL, FILE).ok().body == RESULT

    for connection in connections:
        connection.send(body[-1:])
    replies = [connection.getresponse() for connection in connections]
    assert collections.Counter((r.status, r.read()) for r in replies) == {(200, RESULT): phones}


def test_slow_readers_get_large_replies_whole_and_hold_no_pool_memory(site):
    """The replies together are larger than the pool, and stay unread for over --timeout."""
    server = site.start_server("--pool-size=32M", "--timeout=1")
    site.start_nginx()
    frames = [os.urandom(4 * NV12_720P) for _ in range(8)]
    replies = []
    for frame in frames:
        connection = site.enter_context(contextlib.closing(site.connect_narrow()))
        connection.request("POST", echo_url(len(frame)), frame)
        replies.append(connection.getresponse())
        server.wait_until_idle()
    time.sleep(1.5)
    for frame, reply in zip(frames, replies):
        assert reply.status == 200 and reply.read() == frame


@pytest.mark.parametrize("status, code, word", [
    (401, "unauthorized", "Bearer"), (413, "body_too_large", "--max-body"), (503, "busy", "pool"),
])
def test_early_refusals_reach_the_client(site, status, code, word):
    (site.root / "token").write_text("secret")
    flag = {401: f"--token-file={site.root}/token", 413: "--max-body=1M", 503: "--pool-size=12M"}
    site.start_server(flag[status], f"--frame-socket={site.root}/frames.sock")
    site.start_nginx(edits=[NO_RATE_LIMIT])
    if status == 503:  # a shared buffer leaves no room for the upload
        camera = site.enter_context(contextlib.closing(Client(site.root / "frames.sock")))
        assert camera.allocate(6 << 20)["status"] == 200

    url = URL + "&max_wait=0"
    with ThreadPoolExecutor(4) as pool:
        for reply in pool.map(lambda _: site.request("POST", url, LARGE), range(100)):
            reply.refused(status, code, word)


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_stopping_an_instance_under_load_fails_no_request(site, transport):
    servers = [site.start_server(name=f"pinpix-{i}") for i in range(2)]
    edits = [(f"unix:/run/pinpix-{i}/pinpix.sock", f"127.0.0.1:{server.port}")
             for i, server in enumerate(servers) if transport == "tcp"]
    site.start_nginx("many", [NO_RATE_LIMIT, *edits])
    done = threading.Event()

    def load():
        seen = collections.Counter()
        with contextlib.closing(site.connect()) as connection:
            while not done.is_set():
                reply = exchange(connection, "POST", URL, FILE)
                seen["right" if reply.body == RESULT else reply.body] += 1
        return seen

    def served(server):
        return server.log(requests=True).count("status=200")

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(load) for _ in range(8)]
        try:
            wait_until(lambda: min(map(served, servers)) >= 50)
            servers[0].stop()
            enough = served(servers[1]) + 200
            wait_until(lambda: served(servers[1]) >= enough)
        finally:
            done.set()
    assert set(sum((client.result() for client in clients), collections.Counter())) == {"right"}
