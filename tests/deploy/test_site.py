"""pinpix-site.conf and docs/site.md, with the real nginx and a real browser."""

import contextlib
import http.client
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest
from browser import Browser, needs_chromium
from proxy import Site, needs_nginx

from harness import exchange, wait_until
from heif_files import skip_unless_avif_is_written
from manual import commands
from reference import jpeg, noise, png, smooth

pytestmark = needs_nginx

PHOTO, TOKEN = jpeg(smooth(2000, 1000)), "s3cret"


@contextlib.contextmanager
def public_site(*flags):
    with Site() as site:
        site.pictures = site.root / "pictures"
        site.pictures.mkdir()
        (site.pictures / "sample.jpg").write_bytes(PHOTO)
        (site.root / "token").write_text(TOKEN)
        (site.root / "nginx-token.conf").write_text(
            f'proxy_set_header Authorization "Bearer {TOKEN}";')
        site.server = site.start_server("--root", site.pictures, "--token-file",
                                        site.root / "token", *flags)
        edits = [(folder, f"{site.root}/{name}") for folder, name in [
            ("/var/cache/pinpix-site", "cache"), ("/var/www/html", "html"),
            ("/etc/pinpix/nginx-token", "nginx-token")]]
        yield site.start_nginx(edits=edits, name="pinpix-site.conf")


@pytest.fixture(scope="module")
def site():
    with public_site() as site:
        yield site


def get(site, url, headers=None):
    return site.request("GET", url, None, headers)


def requests_for(site, file):
    """pinpixd's lines for a file, once all earlier requests are in its log."""
    mark = site.server.get("/healthz").headers["X-Request-Id"]
    wait_until(lambda: mark in site.server.log(requests=True))
    return re.findall(rf".* file={file} .*", site.server.log(requests=True))


@pytest.mark.parametrize("name, size", [("placeholder", (20, 10)), ("thumb", (200, 200)),
                                        ("small", (480, 240)), ("large", (1920, 960))])
def test_a_name_gives_its_size_whatever_the_visitor_adds(site, name, size):
    reply = get(site, f"/img/{name}/sample.jpg?width=77&format=raw", {"Authorization": "Bearer x"})
    assert (reply.image().format, reply.image().size) == ("JPEG", size)
    assert sorted(reply.headers) == [
        "Cache-Control", "Connection", "Content-Length", "Content-Type", "Date", "ETag",
        "Last-Modified", "Server", "Vary"]
    again = get(site, f"/img/{name}/sample.jpg", {"If-None-Match": reply.headers["ETag"]})
    assert (again.status, again.headers["Vary"]) == (304, "Accept")


@pytest.mark.parametrize("name", ["a b.jpg", "a+b.jpg", "100%.jpg", "a%20b.jpg", "é.JPG", "a\nb",
                                  "a?width=5#b&c.jpg", "sub/a,b;c.png"])
def test_names_reach_the_server_unchanged(site, name):
    (site.pictures / "sub").mkdir(exist_ok=True)
    (site.pictures / name).write_bytes(png(noise(len(name), 3)))
    assert get(site, "/img/small/" + quote(name, safe="/+,;")).image().size == (len(name), 3)


def test_a_visitor_reaches_nothing_else(site):
    (site.root / "secret.jpg").write_bytes(PHOTO)
    for url in ["/v1/status", "/v1/files/sample.jpg", "/metrics", "/img/huge/sample.jpg",
                "/img/thumb", "/img/thumb/", "/img/thumb/../../v1/status", "/img/THUMB/sample.jpg",
                "/img/thumb/%2e%2e/status", "/img/thumb/%252e%252e/status",
                "/img/thumb/..%2f..%2fv1/status", "/img/thumb/%252e%252e%252fsecret.jpg",
                "/img/thumb/sample.jpg%3fwidth=5", "/img/thumb/sample.jpg%0a",
                "/img/thumb/sample.jpg%20HTTP/1.1%0d%0aHost:%20x%0d%0a%0d%0a"]:
        reply = get(site, url)
        assert reply.status == 404 and TOKEN.encode() not in reply.body, url
    assert site.request("POST", "/img/thumb/sample.jpg", PHOTO).status == 403
    site.request("GET", "/img/thumb/sample.jpg", b"GET /v1/status HTTP/1.1\r\n\r\n").ok()
    requests_for(site, "sample.jpg")
    paths = re.findall(r' path="?(/v1/\w+)', site.server.log(requests=True))
    assert set(paths) == {"/v1/files"}


def test_a_crowd_causes_one_request_for_each_format(site):
    (site.pictures / "new.jpg").write_bytes(PHOTO)
    accepts = {"image/webp,*/*": "webp", "image/avif;q=0.0, IMAGE/WEBP;q=0.5": "webp",
               "image/webp;q=0,image/*": "jpeg", "image/webpx": "jpeg", "*/*": "jpeg"}

    def format_for(number, accept):
        reply = get(site, f"/img/medium/new.jpg?{number}",
                    {"Accept": f"{accept},x/{number}", "Cache-Control": "no-cache"})
        return reply.image().format.lower()

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(format_for, range(20), [*accepts] * 4)) == [*accepts.values()] * 4
    assert len(requests_for(site, "new.jpg")) == 2


def test_errors_are_not_cached_and_the_log_names_the_visitor(site):
    assert get(site, "/img/small/late.jpg").status == 404
    (site.pictures / "late.jpg").write_bytes(PHOTO)
    connection = http.client.HTTPSConnection("127.0.0.1", site.port, context=site.tls,
                                             source_address=("127.0.0.9", 0))
    with contextlib.closing(connection):
        exchange(connection, "GET", "/img/small/late.jpg", None, {"X-Forwarded-For": "x"}).ok()
    assert " client=127.0.0.9 " in requests_for(site, "late.jpg")[-1]


def test_a_replaced_file_shows_after_max_age():
    with public_site("--max-age=2") as site:
        first = get(site, "/img/small/sample.jpg")
        (site.pictures / ".new").write_bytes(jpeg(smooth(30, 20)))
        os.rename(site.pictures / ".new", site.pictures / "sample.jpg")
        replies = []
        wait_until(lambda: replies.append(get(site, "/img/small/sample.jpg"))
                   or replies[-1].body != first.body)
        assert replies.pop().image().size == (30, 20) and len(requests_for(site, "sample.jpg")) == 2
        # From that date a browser tells how much of max-age is left.
        assert {each.headers["Date"] for each in replies} == {first.headers["Date"]}


def test_a_deleted_file_is_gone_after_max_age_for_every_visitor():
    with public_site("--max-age=1") as site, ThreadPoolExecutor(4) as pool:
        get(site, "/img/small/sample.jpg").ok()
        (site.pictures / "sample.jpg").unlink()
        wait_until(lambda: get(site, "/img/small/sample.jpg").status == 404)
        site.server.child.send_signal(signal.SIGSTOP)  # so that the visitors' requests overlap
        replies = [pool.submit(get, site, "/img/small/sample.jpg") for _ in range(4)]
        time.sleep(0.3)
        site.server.child.send_signal(signal.SIGCONT)
        assert [each.result().status for each in replies] == [404] * 4


@needs_chromium
def test_the_manuals_page_in_a_browser(site):
    with Site() as other:
        skip_unless_avif_is_written(other.start_server())
    (recipe,) = commands("site.md", "Write a page")
    (site.root / "html").mkdir()
    (site.root / "html/pictures.html").write_text(re.search("\n(.*)END", recipe, re.S)[1])
    cut_out = np.full((21, 33, 4), (200, 40, 90, 255), "u1")
    cut_out[:, 20:, 3] = 0
    (site.pictures / "cut.png").write_bytes(png(cut_out))

    def shown(url, x, y):
        return np.array(browser.script("""const [url, x, y] = arguments, image = new Image();
            image.src = url;
            return image.decode().then(() => {
              const context = new OffscreenCanvas(1, 1).getContext("2d");
              context.drawImage(image, -x, -y);
              return [...context.getImageData(0, 0, 1, 1).data];
            })""", url, x, y))

    with Browser() as browser:
        browser.start()
        for width, name, size in [(400, "small", "480x240"), (1400, "large", "1920x960")]:
            browser.open(f"https://127.0.0.1:{site.port}/pictures.html", width)
            assert browser.get("img", "currentSrc").endswith(f"/img/{name}/sample.jpg")
            assert f" output=avif:{size} " in requests_for(site, "sample.jpg")[-1]
        got = shown("/img/large/sample.jpg", 480, 480)[:3]
        assert abs(got - smooth(2000, 1000)[500, 500]).max() < 6
        assert abs(shown("/img/small/cut.png", 5, 5) - cut_out[5, 5]).max() < 4
        assert shown("/img/small/cut.png", 25, 5)[3] == 0
