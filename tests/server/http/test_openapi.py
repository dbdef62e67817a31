"""/openapi.json agrees with the code's tables, and with what the server does."""

import functools
import re

import pytest
from forms import batch, parts_of
from harness import ROOT
from reference import jpeg, noise

pytestmark = pytest.mark.cpu_only

FILE = jpeg(noise(24, 16), orientation=6)
TABLE = re.findall(r"^PARAM\(\w+, (\w+),", (ROOT / "common" / "param_table.h").read_text(), re.M)


@pytest.fixture(scope="module")
def api(server):
    return server.get("/openapi.json").ok().json()


def resolve(api, node):
    if "$ref" not in node:
        return node
    return functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], api)


def everything_in(node):
    yield node
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, (dict, list)):
            yield from everything_in(child)


def check(api, schema, value):
    """Fails on a key that the schema lacks, as well as on a wrong type."""
    schema = resolve(api, schema)
    kinds = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool,
             "number": (int, float)}
    assert isinstance(value, kinds[schema["type"]]) and value in schema.get("enum", [value])
    if isinstance(value, dict):
        for key, each in value.items():
            check(api, schema.get("additionalProperties") or schema["properties"][key], each)
    elif isinstance(value, list):
        for each in value:
            check(api, schema["items"], each)


def test_it_has_the_version_and_no_broken_reference(server, api):
    assert api["info"]["version"] == server.status()["version"]
    targets = [resolve(api, node) for node in everything_in(api) if "$ref" in node]
    assert len(targets) > 2 * len(TABLE) and all(targets)


def test_it_has_the_tables_parameters_and_no_others(api):
    assert len(TABLE) > 20 and sorted(api["components"]["parameters"]) == sorted(TABLE)
    for path in ("/v1/process", "/v1/batch", "/v1/files/{path}"):
        (operation,) = api["paths"][path].values()
        parameters = [resolve(api, each) for each in operation["parameters"] if "$ref" in each]
        assert [each["name"] for each in parameters] == TABLE
        assert all(each["description"] and each["in"] == "query" for each in parameters)
        assert all(each["x-playground"]["group"] for each in parameters)


def test_info_lists_the_parameters_of_raw_frames(api):
    listed = [resolve(api, each)["name"] for each in api["paths"]["/v1/info"]["post"]["parameters"]]
    assert listed == [name for name in TABLE if name.startswith("src_") or name == "max_wait"]


def test_the_manual_has_a_row_for_each_parameter():
    manual = (ROOT / "docs" / "api.md").read_text()
    tables = "".join(re.findall(r"^\| Parameter \|.*\n((?:\|.*\n)+)", manual, re.M))
    first_cells = "".join(re.findall(r"^\|([^|]*)", tables, re.M))
    assert set(re.findall(r"`(\w+)`", first_cells)) == set(TABLE)


def test_it_has_the_routes_and_their_methods(start, tmp_path, api):
    server = start("--root", tmp_path)
    routes = re.findall(r'{"(/[^"]*)", \.', (ROOT / "server" / "http" / "endpoints.c").read_text())
    assert sorted(path.replace("{path}", "") for path in api["paths"]) == sorted(routes)
    for path, (method,) in api["paths"].items():
        assert server.request("DELETE", path).headers["Allow"].startswith(method.upper())


@pytest.mark.parametrize("name", TABLE)
def test_the_server_takes_the_values_described(server, api, name):
    def error_for(value):
        """None if the value is accepted. The server then goes on to the unknown `last`."""
        message = server.process(FILE, **{name: value}, last=1).json()["error"]["message"]
        return None if message == "unknown parameter 'last'" else message

    whole = api["components"]["parameters"][name]["schema"]
    schema = whole.get("items", whole)
    if "enum" in schema:
        good, bad = schema["enum"], ["other"]
        assert re.findall(r"[\w-]+", error_for("other").split("must be")[1].split(", got")[0]
                          .replace("one of", "").replace(" or ", " ")) == good
    elif "minimum" in schema:
        low, high = schema["minimum"], schema["maximum"]
        good, bad = [low, high], [low - 1, high + 1]
        (good if schema["type"] == "number" else bad).append(low + 0.5)
    elif "pattern" in schema:
        good, bad = ["#00ffAA", "fff", "12345678", "transparent"], ["ffff", "12345g"]
        assert [text for text in good + bad if re.match(schema["pattern"], text)] == good
    elif schema["type"] == "boolean":
        good, bad = [True, False], [2]
    elif name == "gravity":
        good, bad = ["ne", "0,1"], ["up"]
    else:
        good, bad = [{"crop": "0,0,1,1", "warp": "1,0,0,0,1,0"}[name]], ["0,0,1"]
    if "items" in whole:  # a tuple is sent with commas, and a list as repeats
        many = list if api["components"]["parameters"][name].get("explode", True) else tuple
        good = [*good, many([good[0]] * whole["maxItems"])]
        bad = [*bad, many([good[0]] * (whole["maxItems"] + 1))]

    assert [error_for(value) for value in good] == [None] * len(good)
    assert all(error_for(value).startswith(name) for value in bad)


def test_sending_every_default_changes_nothing(server, api):
    defaults = {name: each["schema"]["default"]
                for name, each in api["components"]["parameters"].items()
                if "default" in each["schema"]}
    assert (defaults["quality"], defaults["icc"], defaults["orient"]) == (85, "keep", True)
    frame = {"src_format": "nv12", "src_width": 8, "src_height": 8, "width": 5}
    padded = {"width": 30, "height": 9, "fit": "contain"}
    warped = {"width": 9, "height": 9, "warp": "1,0.1,0,0,1,0"}
    cases = [{"width": 40}, padded, {"format": "npy"}, {"short_side": 9}, warped]
    for preset in api["components"]["parameters"]["preset"]["schema"]["enum"]:
        cases += [{"preset": preset, **more} for more in ({}, {"format": "png"}, warped)]

    for body, params in [(bytes(range(96)), frame), *((FILE, each) for each in cases)]:
        plain = server.process(body, **params).ok().body
        assert server.process(body, **{**defaults, **params}).ok().body == plain
        assert parts_of(batch(server, [body], [params], **defaults))["0-0"].body == plain


def test_replies_fit_their_schemas(server, api):
    schemas = api["components"]["schemas"]
    check(api, schemas["Status"], server.status())
    check(api, schemas["Info"], server.post("/v1/info", FILE).ok().json())
    check(api, schemas["Error"], server.process(FILE, width=0).json())
    for format in api["components"]["parameters"]["format"]["schema"]["enum"]:
        reply = server.process(FILE, format=format)
        check(api, schemas["Stats"], reply.stats)
        described = api["paths"]["/v1/process"]["post"]["responses"]["200"]
        assert reply.headers["Content-Type"] in described["content"]
        assert all(name in reply.headers for name in described["headers"])
