"""The agent's JSON API against its OpenAPI document, and who may use it."""

import fcntl
import json
import os
import signal
import socket
import ssl
import struct
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from driving import ROOT, strict_json
from serving import certify, serve, until

DOCUMENT = json.loads((ROOT / "src/agent/openapi.json").read_text())
OPERATIONS = {
    (method.upper(), path): item[method] for path, item in DOCUMENT["paths"].items() for method in item
}
OPENAPI_SCHEMA = Path("/usr/share/openapi-specification/schemas/v3.0/schema.json")
CARD = '[[gpu]]\nload = "matmul"\n[[gpu.process]]\npid = 7\nuser = "ml"\ncommand = "train --key hunter2"\n'
TOKEN = {"Authorization": "Bearer word"}


def closed(schema):
    """As JSON Schema. The document lets members be added, but each that the agent sends must be in it."""
    if not isinstance(schema, dict):
        return schema
    rest = {"additionalProperties": False} if "properties" in schema else {}
    null = {"type": [schema["type"], "null"]} if schema.get("nullable") else {}
    return rest | {key: closed(value) for key, value in schema.items()} | null


def validate(value, schema):
    jsonschema.Draft4Validator(closed(schema | {"components": DOCUMENT["components"]})).validate(value)


def resolved(part):
    if "$ref" not in part:
        return part
    *_, kind, name = part["$ref"].split("/")
    return DOCUMENT["components"][kind][name]


def check_answer(answer, operation):
    response = resolved(operation["responses"].get(str(answer.status)) or operation["responses"]["default"])
    media = answer.headers.get_content_type()
    if schema := response["content"][media].get("schema"):
        validate(answer.json() if media == "application/json" else answer.body.decode(), schema)


def stream(agent, **headers):
    connection = agent.connect()
    connection.request("GET", "/api/v1/stream", headers=headers)
    answer = connection.getresponse()
    assert answer.headers.get_content_type() == "text/event-stream"
    kind = None
    for line in answer:
        name, _, value = line.decode().rstrip("\n").partition(": ")
        if name == "event":
            kind = value
        elif name == "data":
            yield kind, strict_json(value)


@pytest.mark.skipif(not OPENAPI_SCHEMA.exists(), reason="needs the package openapi-specification")
def test_the_document_is_openapi():
    jsonschema.Draft4Validator(json.loads(OPENAPI_SCHEMA.read_text())).validate(DOCUMENT)


def test_the_document_has_every_route_and_each_answers_as_it_says(node):
    agent = serve(node, "--demo=mig")
    assert agent.json("/api/v1/openapi.json") == DOCUMENT
    own = {key: operation for key, operation in OPERATIONS.items() if "x-fleet-only" not in operation}
    routes = {(route["method"], route["path"]) for route in agent.json("/api/v1")["routes"]}
    assert {route for route in routes if not route[1].startswith("/local/")} == set(own)
    for (method, path), operation in sorted(own.items()):
        if "text/event-stream" in operation["responses"]["200"].get("content", {}):
            continue
        queries = [""]
        for parameter in map(resolved, operation.get("parameters", [])):
            schema = parameter["schema"]
            values = [schema[key] for key in ("example", "default") if key in schema]
            queries += [f"?{parameter['name']}={value}" for value in values]
        for query in queries:
            answer = agent.ask(path + query, method, local=operation.get("x-unix-socket-only", False))
            assert answer.status == 200, (path, query, answer.body)
            check_answer(answer, operation)


def test_a_sick_node_is_described_as_the_document_says(node):
    agent = serve(node, "--demo=sick", "--speed", "100", interval="1s")
    until(lambda: agent.json("/api/v1/health")["xids"] and agent.health()["gpus_ok"] < 4)
    until(lambda: agent.json("/api/v1/alerts")["alerts"])
    for path in ("/health", "/api/v1/health", "/api/v1/alerts", "/api/v1/snapshot", "/api/v1/events"):
        check_answer(agent.ask(path), OPERATIONS["GET", path])


def test_a_wrong_question_is_told_what_is_wrong(node):
    node.play(CARD)
    agent = serve(node)
    for target, status, words in [
        ("snapshot?gpus=0", 400, "takes gpu"),
        ("snapshot?gpu=5", 404, "5"),
        ("history?metrics=watts", 400, "no metric 'watts'"),
        ("history?metrics=%FF%22%0A", 400, "no metric"),
        ("history?since=soon", 400, "since"),
        ("history?since=1h&until=2h", 400, "after"),
        ("history?points=99999999999999999999", 400, "points"),
        ("history?gpu=0&gpu=1", 400, "twice"),
        ("events?limit=0", 400, "limit"),
        ("events?gpu=-1", 400, "indices"),
    ]:
        answer = agent.ask(f"/api/v1/{target}")
        assert (answer.status, words in answer.json()["error"]) == (status, True), answer.body
        check_answer(answer, OPERATIONS["GET", "/api/v1/" + target.partition("?")[0]])
    assert agent.ask("/local/v1/history?what=frames").status == 404


@pytest.mark.threaded
def test_history_and_events_are_served_and_survive_a_restart(node):
    node.play(CARD + "count = 3\n[[gpu]]\nset = { power_watts = 123 }\n")
    agent = serve(node)
    agent.wait_for_samples(2)
    agent.stop()
    node.play("[[gpu]]\n[[gpu]]\nset = { power_watts = 321 }\n")
    agent = serve(node)
    power, cpus = agent.json("/api/v1/history?metrics=power_watts,host_cpu_count&gpu=1")["series"]
    assert (power["gpu"], cpus["gpu"], cpus["metric"]) == (1, None, "host_cpu_count")
    assert (min(filter(None, power["min"])), max(filter(None, power["max"]))) == (123, 321)
    first = agent.json("/api/v1/events?kind=process_appeared&limit=2")
    last = agent.json(f"/api/v1/events?kind=process_appeared&before={first['next']}")
    assert [event["details"]["pid"] for event in first["events"] + last["events"]] == ["9", "8", "7"]
    assert last["next"] is None
    agent.stop()


@pytest.mark.threaded
def test_the_stream_carries_samples_and_events(node):
    node.play(CARD)
    agent = serve(node, config='[serve]\ntoken = "word"')
    plain, full = stream(agent), stream(agent, **TOKEN)
    for messages, command in ((plain, "train"), (full, "train --key hunter2")):
        snapshots = [next(data for kind, data in messages if kind == "snapshot") for _ in range(2)]
        assert snapshots[0]["time"] < snapshots[1]["time"]
        assert [each["gpus"][0]["processes"][0]["command"] for each in snapshots] == [command] * 2
        validate(snapshots[1], {"$ref": "#/components/schemas/Snapshot"})
    assert agent.reload()
    event = next(data for kind, data in plain if kind == "event" and data["kind"] == "config_reloaded")
    validate(event, {"$ref": "#/components/schemas/Event"})
    agent.stop()


def test_on_loopback_the_host_is_checked_and_a_token_can_be_demanded(node):
    node.play(CARD)
    agent = serve(node, config='[serve]\nhosts = ["proxy.example"]')
    assert agent.ask("/metrics", headers={"Host": "other.example"}).status == 403
    assert agent.ask("/metrics", headers={"Host": "proxy.example:443"}).status == 200
    (node.folder / "token").write_bytes(b"\xef\xbb\xbfword\r\n")
    assert agent.reload('[serve]\ntoken_file = "token"\ntoken_on_loopback = true')
    for (method, path), operation in OPERATIONS.items():
        if method == "GET":
            assert agent.ask(path).status == (200 if operation.get("security") == [] else 401), path
    assert {path for (_, path), each in OPERATIONS.items() if each.get("security") == []} == {
        "/",
        "/metrics",
        "/health",
        "/api/v1/driver/release",
        "/api/v1/driver/resume",
    }
    assert agent.ask("/api/v1/snapshot", headers={"Authorization": "Bearer wore"}).status == 401
    assert agent.snapshot(headers=TOKEN)["agent"]["arguments"] == "all"


def has_own_network(request):
    """Otherwise it has run the test again in a network of its own, where every address may be listened on."""
    if os.environ.get("GPUWHY_TEST_OWN_NETWORK"):
        set_flags, up = 0x8914, 1
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))
        return True
    unshare = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a network namespace")
    folder = request.getfixturevalue("tmp_path_factory").mktemp("n")  # A socket's path must be short.
    again = [sys.executable, "-m", "pytest", f"--basetemp={folder}", f"{__file__}::{request.node.name}"]
    variables = os.environ | {"GPUWHY_TEST_OWN_NETWORK": "1"}
    done = subprocess.run([*unshare, *again], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return False


def test_on_any_other_address_all_but_the_page_metrics_and_health_need_the_token(node, request):
    if not has_own_network(request):
        return
    node.play(CARD)
    agent = serve(node, listen=":0", config="")
    paths = {path for method, path in OPERATIONS if method == "GET"}
    for refusal in (403, 401):
        for path in paths:
            answer = agent.ask(path, headers={"Host": "node-1.example:9400"})
            assert answer.status == (200 if path in ("/", "/metrics", "/health") else refusal), path
        assert agent.reload('[serve]\ntoken = "word"')
    assert agent.snapshot(headers=TOKEN)["agent"]["arguments"] == "all"
    assert agent.ask("/api/v1/driver/release", "POST", headers=TOKEN).status == 405
    assert agent.health()["driver"] == "up"


def test_tls_and_a_renewed_certificate(node):
    def certify_and_trust():
        certify(node.folder)
        return ssl.create_default_context(cafile=node.folder / "certificate.pem")

    node.play(CARD)
    trust = certify_and_trust()
    agent = serve(node, config='[serve.tls]\ncertificate_file = "certificate.pem"\nkey_file = "key.pem"')
    assert agent.url.startswith("https://")
    agent.tls = trust
    assert agent.scrape().value("gpuwhy_gpu_up") == 1
    agent.tls = certify_and_trust()
    with pytest.raises(ssl.SSLCertVerificationError):
        agent.scrape()
    agent.process.send_signal(signal.SIGHUP)
    until(lambda: "settings reloaded" in agent.log())
    assert agent.scrape().value("gpuwhy_gpu_up") == 1
