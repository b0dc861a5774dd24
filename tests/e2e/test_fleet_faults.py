"""--fleet on a store that misbehaves. tests/integration has the real ones."""

import base64
import http.server
import json
import re
import signal
import socket
import subprocess
import threading
from urllib.parse import parse_qs

import pytest
from serving import Agent, until

COMMANDS = [(), ("usage",), ("explain",)]


def success(*lines, **more):
    result = [{"metric": labels, "value": [1, "1"]} for labels in lines]
    return json.dumps({"status": "success", "data": {"resultType": "vector", "result": result}} | more)


def one_node(query, **more):
    wanted = "gpuwhy_agent_info" in query or "gpuwhy_gpu_info" in query
    return 200, success(*[{"instance": "a", "gpu": "0", "host": "node\x1b[2J"}] * wanted, **more)


@pytest.fixture
def store():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            query = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["query"][0]
            server.asked.append((self.path, self.headers, query))
            status, body = server.answer(query)
            self.send_response_only(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.answer, server.url = [], one_node, f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "body", "told"),
    [
        (422, '{"status": "error", "error": "too many samples"}', "refused a query: too many samples"),
        (401, "no org id", "refuses these credentials"),
        (302, "", "redirects"),
        (200, "<html>Sign in</html>", "does not answer as Prometheus's API does"),
        (200, success({"instance": "a"})[:-9], "does not answer as Prometheus's API does"),
        (503, "overloaded", "HTTP status 503: overloaded"),
        (200, success(), "no series of gpuwhy or dcgm-exporter"),
        (200, success({"node": "a"}), "fleet.node_label"),
    ],
)
def test_a_bad_answer_is_told_and_gives_no_figures(node, store, status, body, told):
    store.answer = lambda _: (status, body)
    for command in COMMANDS:
        done = node.run(*command, "--fleet", store.url, status=1)
        assert told in done.stderr and done.stdout == ""
    assert {path for path, _, _ in store.asked} == {"/api/v1/query"}


def test_one_refused_query_or_a_partial_answer_is_not_taken_for_zero(node, store):
    store.answer = lambda query: (500, "broken") if "power_watts" in query else one_node(query)
    assert "broken" in node.run("--fleet", store.url, status=1).stderr
    assert "none of their ledgers'" in node.run("usage", "--fleet", store.url, status=1).stderr
    for more, told in ({"warnings": ["shard 3 is down"]}, "shard 3"), ({"isPartial": True}, "did not answer"):
        store.answer = lambda query, more=more: one_node(query, **more)
        fleet = node.json("--fleet", store.url)
        assert told in fleet["warnings"][0] and fleet["totals"]["power_watts"] is None
        text = node.run("--fleet", store.url).stdout
        assert told in text and "\x1b" not in text


def test_credentials_reach_the_store_and_no_message(node, store):
    node.run("--fleet", f"{store.url}/prometheus/", "--tenant", "ml", GPUWHY_FLEET_TOKEN="word")
    seen = {(path, headers["Authorization"], headers["X-Scope-OrgID"]) for path, headers, _ in store.asked}
    assert seen == {("/prometheus/api/v1/query", "Bearer word", "ml")}
    (node.folder / "password").write_text("hunter2\r\n")
    (node.folder / "f.toml").write_text('[fleet]\nusername = "ann"\npassword_file = "password"\ntenant = "x"')
    for options in (
        (store.url, "--config", node.folder / "f.toml"),
        (store.url.replace("//", "//ann:hunter2@"),),
    ):
        for answer, status in (one_node, 0), (lambda _: (401, ""), 1), (lambda _: (200, success()), 1):
            store.answer = answer
            done = node.run("--fleet", *options, status=status)
            assert "hunter2" not in done.stdout + done.stderr
        assert store.asked[-1][1]["Authorization"] == "Basic " + base64.b64encode(b"ann:hunter2").decode()


def test_a_wrong_call_asks_nothing(node, store):
    for options, told in [
        (("--tag", 'x"}=1'), "is not like rack=r1"),
        (("--tenant", "a\r\nX: y"), "one word"),
        (("--demo",), "--demo does not go with --fleet"),
        (("explain", "--since", "soon"), "--since"),
        (("explain", "--gpu", "0", "--node", "a,b"), "needs one --node"),
        (("usage", "--capacity", "--gpu", "0"), "needs one --node"),
        (("serve", "--no-data"), "does not go with --fleet"),
    ]:
        assert told in node.run(*options, "--fleet", store.url, status=2).stderr
    for command in COMMANDS:
        assert "--pool needs --fleet" in node.run(*command, "--pool", "a", status=2).stderr
    assert store.asked == []


@pytest.mark.threaded
def test_the_server_says_what_is_wrong_with_the_store_and_recovers(node, store):
    (node.folder / "f.toml").write_text('[serve]\ntoken = "word"\ntoken_on_loopback = true')
    server = Agent(node, ["serve", "--fleet", store.url, "--listen", "0", "--config", node.folder / "f.toml"])
    token = {"Authorization": "Bearer word"}
    assert server.json("/health")["fleet"] and server.ask("/api/v1/fleet").status == 401
    assert b"Content-Security-Policy" in server.ask("/").body
    for path in (
        "fleet?url=x",
        "history?query=up",
        "usage?fleet=x",
        "snapshot",
        "events?limit=0",
        "throughput",
    ):
        assert server.ask(f"/api/v1/{path}", headers=token).status == 400
    assert store.asked == []
    store.answer = lambda _: (500, "broken")
    for path in ("fleet", "history", "usage", "snapshot?node=a", "events", "throughput?node=a"):
        answer = server.ask(f"/api/v1/{path}", headers=token)
        assert answer.status == 502 and "broken" in answer.json()["error"]
    store.answer = one_node
    assert server.json("/api/v1/fleet", headers=token)["totals"]["gpus"] == 1
    assert not any(headers["Authorization"] for _, headers, _ in store.asked)
    server.stop()


@pytest.mark.threaded
def test_sighup_takes_all_of_the_settings_or_none(node, store):
    settings = node.folder / "f.toml"
    settings.write_text('[serve]\ntoken = "old"\ntoken_on_loopback = true\n[fleet]\ntenant = "old"\n')
    server = Agent(node, ["serve", "--fleet", store.url, "--listen", "0", "--config", settings])
    old = settings.read_text()
    for text, told in (old.replace("old", "new"), "again"), (old + "interval = 0", "old settings stay"):
        settings.write_text(text)
        server.process.send_signal(signal.SIGHUP)
        until(lambda told=told: told in server.log())
        for word, status in ("old", 401), ("new", 200):
            assert server.ask("/api/v1/fleet", headers={"Authorization": f"Bearer {word}"}).status == status
        assert store.asked[-1][1]["X-Scope-OrgID"] == "new"
    server.stop()


def test_a_faulty_card_is_marked_and_has_advice(node, store):
    fault = {"instance": "a", "gpu": "0", "kind": "row_remap_failed", "severity": "critical"}
    store.answer = lambda query: (200, success(fault)) if "health_condition" in query else one_node(query)
    text = node.run("--fleet", store.url).stdout
    assert re.search(r" F\s+F faulty \(1\)\n", text)
    assert re.search(r"GPU 0: the card could not replace bad memory\s+Take the card out of use", text)


def test_watching_goes_on_when_the_store_fails(node, store):
    watching = node.start("--fleet", store.url, "--json", "--watch=0.1", stderr=subprocess.PIPE)
    assert json.loads(watching.stdout.readline())["totals"]["gpus"] == 1
    store.answer = lambda _: (500, "broken")
    assert b"broken" in watching.stderr.readline()
    store.answer = lambda query: one_node(query, warnings=["back"])
    until(lambda: b"back" in watching.stdout.readline())


def test_a_store_that_is_slow_or_down(node):
    (node.folder / "f.toml").write_text('[fleet]\ntimeout = "200ms"')
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{silent.getsockname()[1]}"
        assert "cannot be asked" in node.run("--fleet", url, status=1).stderr
        silent.listen()
        server = Agent(node, ["serve", "--fleet", url, "--listen", "0", "--config", node.folder / "f.toml"])
        answer = server.ask("/api/v1/fleet")
        assert answer.status == 504 and "no answer within 200 ms" in answer.json()["error"]
        server.stop()
