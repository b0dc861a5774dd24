"""The agent goes on through a missing driver, a hung card, a full disk and bad clients."""

import contextlib
import os
import resource
import signal
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from driving import PATIENCE_SECONDS, children_of, strict_json
from serving import serve, until

BUSY = '[[gpu]]\nload = "matmul"\n'


@pytest.mark.threaded
def test_a_hung_card_loses_its_series_and_costs_one_thread(node):
    hang = '[[gpu.fault]]\ncall = "nvmlDeviceGetUtilizationRates"\neffect = "hang"\nafter_calls = 2\n'
    node.play(BUSY + BUSY + hang)
    agent = serve(node, interval="100ms")
    first = agent.scrape_until(lambda scrape: scrape.values("gpuwhy_gpu_up") == [1, 0])
    [driver] = children_of(agent.process.pid)
    threads = os.listdir(f"/proc/{driver}/task")
    last = agent.wait_for_samples(4)
    assert [labels["gpu"] for labels, _ in last.rows("gpuwhy_gpu_power_watts")] == ["0"]
    assert last.rows("gpuwhy_gpu_verdict", gpu="1") == []
    assert last.value("gpuwhy_gpu_state", gpu="1", state="unresponsive") == 1
    age = "gpuwhy_gpu_reading_age_seconds"
    assert last.value(age, gpu="1") > first.value(age, gpu="1") >= 2
    assert last.value("gpuwhy_agent_healthy") == 0
    health = agent.health()
    assert (health["status"], health["gpus_ok"]) == ("failing", 1)
    assert any(problem["gpu"] == 1 and problem["critical"] for problem in health["problems"])
    assert (children_of(agent.process.pid), os.listdir(f"/proc/{driver}/task")) == ([driver], threads)
    assert sum(call.endswith(" hang") for call in node.calls()) == 1
    assert "failing" in node.run("agent", "status", status=3).stdout
    agent.stop()


def test_it_waits_for_a_late_driver_and_outlives_one_that_dies(node):
    blocker = node.folder / "not-ready"
    blocker.touch()
    node.play(BUSY, top=f'[driver]\ninit_fails_while_exists = "{blocker}"')
    agent = serve(node, ready=False, interval="100ms")
    scrape = agent.scrape_until(lambda scrape: scrape.value("gpuwhy_agent_driver_starts_total") >= 2)
    assert (scrape.value("gpuwhy_agent_driver_up"), scrape.rows("gpuwhy_gpu_up")) == (0, [])
    assert (agent.health()["status"], agent.snapshot()["gpus"]) == ("failing", [])
    assert "driver_down" in agent.problems()

    blocker.unlink()
    agent.scrape_until(lambda scrape: scrape.value("gpuwhy_gpu_power_watts"))
    blocker.touch()
    os.kill(*children_of(agent.process.pid), signal.SIGKILL)
    scrape = agent.scrape_until(lambda scrape: scrape.value("gpuwhy_agent_driver_up") == 0)
    assert "gpuwhy_gpu_power_watts" not in scrape.types

    blocker.unlink()
    until(lambda: agent.health()["status"] == "ok")
    assert [event["details"]["to"] for event in agent.events("driver_state")] == ["down", "up", "down", "up"]


@pytest.mark.threaded
def test_the_driver_is_released_on_the_socket_and_never_over_tcp(node):
    node.play(BUSY)
    agent = serve(node, config='[serve]\ntoken = "word"')
    for method in ("GET", "POST", "PUT"):
        answer = agent.ask("/api/v1/driver/release", method, headers={"Authorization": "Bearer word"})
        assert answer.status == 405
    assert agent.health()["driver"] == "up"

    assert node.json("agent", "release", "--for", "1h") == {"schema": 1, "released": True, "seconds": 3600}
    assert (children_of(agent.process.pid), node.calls()[-1]) == ([], "nvmlShutdown - success")
    calls = node.calls()
    scrape = agent.wait_for_samples(2)
    assert (scrape.value("gpuwhy_agent_driver_released"), scrape.rows("gpuwhy_gpu_up")) == (1, [])
    assert (agent.health()["status"], agent.problems()) == ("degraded", ["driver_released"])
    assert "released until" in node.run("agent").stdout
    assert node.calls() == calls

    node.run("agent", "resume")
    until(lambda: agent.health()["status"] == "ok")
    node.run("agent", "release", "--for", "1s")
    agent.scrape_until(lambda scrape: scrape.value("gpuwhy_agent_driver_starts_total") == 3)
    assert "7d" in node.run("agent", "release", "--for", "8d", status=2).stderr
    agent.stop()
    assert node.violations() == []
    assert "no agent is running" in node.run("agent", "release", status=1).stderr


def test_a_full_disk_stops_neither_samples_nor_scrapes(node):
    node.play(BUSY + "noise = 0.1\n")
    agent = serve(node, "--speed", "100", interval="1s", config='[history]\ncommit_every = "1s"')
    agent.scrape_until(lambda scrape: scrape.value("gpuwhy_agent_history_bytes"))
    limits = resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    agent.scrape_until(lambda scrape: scrape.value("gpuwhy_agent_history_failed_writes_total"))
    assert agent.wait_for_samples(5).value("gpuwhy_gpu_up") == 1
    assert agent.health()["status"] == "degraded"
    assert "history_failing" in agent.problems()
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, limits)
    until(lambda: "history_failing" not in agent.problems())
    assert agent.json("/api/v1/history?until=2100-01-01T00:00:00Z&since=1h")["series"]


@pytest.mark.parametrize("has_past", [False, True])
def test_samples_wait_for_a_history_that_cannot_be_opened(node, has_past):
    node.play(BUSY)
    history, aside = node.folder / "data" / "history.gpuwhy", node.folder / "aside.gpuwhy"

    def times():
        return [
            strict_json(line)["time"] for line in node.run("history", "--json", history).stdout.splitlines()
        ]

    past = []
    if has_past:
        agent = serve(node)
        agent.wait_for_samples(1)
        agent.stop()
        past = times()
        history.rename(aside)
    history.mkdir(parents=True)
    agent = serve(node, interval="100ms", config='[history]\ncommit_every = "500ms"')
    until(lambda: "history_failing" in agent.problems())
    failed = "gpuwhy_agent_history_failed_writes_total"
    meanwhile, failures = agent.snapshot()["time"], agent.scrape().value(failed)
    agent.scrape_until(lambda scrape: scrape.value(failed) > failures + 1)
    agent.process.send_signal(signal.SIGSTOP)
    until(lambda: "\nState:\tT" in Path(f"/proc/{agent.process.pid}/status").read_text())
    history.rmdir()
    if has_past:
        aside.rename(history)
    agent.process.send_signal(signal.SIGCONT)
    until(lambda: "history_failing" not in agent.problems())
    assert agent.scrape().value("gpuwhy_agent_history_dropped_frames_total") == 0
    agent.stop()
    kept = times()
    assert kept[: len(past)] == past and meanwhile in kept and kept == sorted(set(kept))


def test_a_damaged_history_is_reported_and_left_alone(node):
    node.play(BUSY)
    history = node.folder / "data" / "history.gpuwhy"
    history.parent.mkdir()
    history.write_bytes(b"somebody's notes" * 500)
    agent = serve(node)
    until(lambda: "history_failing" in agent.problems())
    assert agent.wait_for_samples(1).value("gpuwhy_gpu_up") == 1
    assert agent.ask("/api/v1/history").status == 503
    agent.stop()
    assert history.read_bytes() == b"somebody's notes" * 500


def test_bad_requests_are_cut_off_and_silent_ones_block_nobody(node):
    node.play(BUSY)
    agent = serve(node)
    with contextlib.ExitStack() as stack:

        def send(data):
            client = stack.enter_context(
                socket.create_connection(("127.0.0.1", agent.port), PATIENCE_SECONDS)
            )
            client.sendall(data)
            return client

        for _ in range(80):
            send(b"GET /metrics HT")
        assert agent.scrape().value("gpuwhy_gpu_up") == 1
        for request, status in [
            (b"\x00\xff nonsense\r\n\r\n", b"400"),
            (b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nX: " + b"x" * 17000 + b"\r\n\r\n", b"431"),
            (b"POST /metrics HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n", b"413"),
        ]:
            assert send(request).recv(4096).split()[1] == status


class InferenceServer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.tokens += 100
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            f"vllm:generation_tokens_total {self.server.tokens}\nvllm:num_requests_waiting 4\n".encode()
        )

    def log_message(self, *_):
        pass


@pytest.mark.threaded
def test_a_servers_throughput_ends_when_it_does(node):
    node.play(BUSY)
    with HTTPServer(("127.0.0.1", 0), InferenceServer) as server:
        server.tokens = 0
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        agent = serve(node, config=f'[[throughput]]\nname = "chat"\nurl = "{url}"\ninterval = "100ms"')
        scrape = agent.scrape_until(lambda scrape: scrape.value("gpuwhy_throughput_per_second", app="chat"))
        assert 0 < scrape.value("gpuwhy_throughput_per_second") <= 1000
        assert scrape.value("gpuwhy_throughput_queued_requests") == 4
        server.shutdown()
    scrape = agent.scrape_until(lambda scrape: scrape.value("gpuwhy_throughput_up") == 0)
    assert (scrape.rows("gpuwhy_throughput_per_second"), scrape.value("gpuwhy_gpu_up")) == ([], 1)
    assert "throughput_failing" in agent.problems()
    agent.stop()
