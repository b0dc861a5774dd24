"""The limits on cards, series, the agent's clients and other hosts' answers."""

import contextlib
import json
import select
import socket
import time

import pytest
from driving import MIB
from pressure import until_sample
from receiving import Hook, receiver
from test_bench import QUICK
from test_datadog import Statsd


def connect(agent, request=b""):
    client = socket.create_connection(("127.0.0.1", agent.port), timeout=60)
    client.sendall(request)
    return client


def status_of(client):
    return int(client.recv(12, socket.MSG_WAITALL).split()[1])


@pytest.fixture
def agent(capped):
    capped.play('[[gpu]]\ncount = 8\nload = "matmul"')
    started = capped.serve()
    yield started
    assert started.health()["gpus"] == 8
    started.stop()


def test_the_size_of_a_request(agent):
    line = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"
    for size, in_headers, in_body in (16_000, 200, 200), (17_000, 431, 413):
        with connect(agent, line + b"A: " + b"x" * size + b"\r\n\r\n") as client:
            assert status_of(client) == in_headers
        with connect(agent, line + b"Content-Length: %d\r\n\r\n" % size + b"x" * size) as client:
            assert status_of(client) == in_body


def seconds_until_closed(clients):
    began, ends = time.monotonic(), {}
    watch = select.poll()
    for client in clients:
        watch.register(client, select.POLLRDHUP)
    while len(ends) < len(clients):
        assert time.monotonic() - began < 200
        for descriptor, _ in watch.poll(500):
            ends[descriptor] = time.monotonic() - began
            watch.unregister(descriptor)
    return [ends[client.fileno()] for client in clients]


def test_the_time_for_a_request_and_between_two(agent):
    idle = agent.connect()
    idle.request("GET", "/health")
    idle.getresponse().read()
    with idle.sock, connect(agent, b"GET /health HTTP/1.1\r\n") as unfinished:
        request, between = seconds_until_closed([unfinished, idle.sock])
    assert 4 < request < 30 and 118 < between < 150


@pytest.mark.parametrize(("pause", "whole"), [(5, True), (15, False)])
def test_the_time_to_take_an_answer(agent, pause, whole):
    """The Unix socket holds little, so ten answers do not fit into it."""
    client = agent.connect(local=True)
    client.connect()
    with client.sock as local:
        local.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n" * 10)
        local.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        time.sleep(pause)
        taken = b""
        with contextlib.suppress(ConnectionResetError):
            while piece := local.recv(MIB):
                taken += piece
    assert (taken.count(b"HTTP/1.1 200") == 11) == whole


def test_ten_times_the_connections(agent):
    clients = [connect(agent) for _ in range(640)]
    assert agent.scrape().values("gpuwhy_gpu_up") == [1] * 8
    assert clients[0].recv(1) == b""
    for client in clients:
        client.close()


def test_streams(agent):
    clients = []
    for number in range(20):
        clients.append(connect(agent, b"GET /api/v1/stream HTTP/1.1\r\nHost: localhost\r\n\r\n"))
        assert status_of(clients[-1]) == (200 if number < 16 else 503)
    for client in clients:
        client.close()


def test_the_steps_of_a_history(agent):
    agent.wait_for_samples(2)
    path = "/api/v1/history?since=1d&metrics=power_watts,utilization_ratio"
    lines = agent.json(f"{path}&points=10000")["series"]
    assert len(lines) == 16 and all(0 < len(line["mean"]) <= 10_000 for line in lines)
    for beyond in "&points=10001", ",temperature_celsius&points=10000":
        answer = agent.ask(path + beyond)
        assert answer.status == 400 and "points" in answer.json()["error"]


def test_workloads_beyond_64_on_a_card_are_added_up(capped):
    jobs = "".join(f'[[gpu.process]]\npid = {n + 100}\nmemory_mib = 10\nuser = "u{n}"\n' for n in range(640))
    capped.play(f'[[gpu]]\nload = "matmul"\n{jobs}')
    agent = capped.serve(config="[metrics]\nprocesses = true")
    scrape = agent.scrape_until(lambda scrape: scrape.values("gpuwhy_workload_memory_bytes"))
    sizes = scrape.values("gpuwhy_workload_memory_bytes")
    assert len(sizes) <= 65 and sum(sizes) == 6400 * MIB
    assert len(scrape.values("gpuwhy_process_memory_bytes")) == 100
    agent.stop()


@pytest.mark.parametrize("count", [16, 17, 160])
def test_the_16_largest_lone_workloads_have_series(capped, count):
    job = '[[gpu.process]]\npid = {0}\nmemory_mib = {0}\nuser = "ml"\ncommand = "a"\n'
    capped.play('[[gpu]]\nload = "matmul"\n' + "".join(job.format(100 + n) for n in range(count)))
    agent = capped.serve()
    name = "gpuwhy_lone_workload_allocated_ratio"
    rows = agent.scrape_until(lambda scrape: scrape.rows(name)).rows(name)
    assert {labels["workload"] for labels, _ in rows} == {f"a:{99 + count - n}" for n in range(16)}
    agent.stop()


def test_the_most_processes_with_series(capped):
    crowd = "[[gpu.process]]\npid = 3000000\ncount = 1300\npid_step = 1300\nmemory_mib = 1"
    capped.play(f'[[gpu]]\ncount = 8\nload = "matmul"\n{crowd}')
    agent = capped.serve(interval="2s", config="[metrics]\nprocesses = true\nmax_processes = 10000")
    scrape = agent.scrape_until(lambda scrape: scrape.value("gpuwhy_agent_processes_left_out") == 400)
    assert len(scrape.values("gpuwhy_process_memory_bytes")) == 10_000
    agent.stop()


@pytest.mark.parametrize(
    ("setting", "per_card", "sent"),
    [("", 25, 100), ("", 26, 100), ("max_processes = 10000", 2600, 10_000)],
)
def test_the_most_processes_for_datadog(capped, setting, per_card, sent):
    crowd = f"[[gpu.process]]\npid = 3000000\ncount = {per_card}\npid_step = {per_card}\nmemory_mib = 1"
    capped.play(f'[[gpu]]\ncount = 4\nload = "matmul"\n{crowd}')
    statsd = Statsd(capped.folder / "dsd")
    with statsd.socket:
        config = f'[datadog]\naddress = "{statsd.address}"\ninterval = "5s"\nprocesses = true\n{setting}'
        agent = capped.serve(interval="2s", config=config)
        gauges = statsd.round_with("gpu.memory.limit", 4)
        agent.stop()
    pids = [tags["pid"] for name, _, tags in gauges if name == "gpu.process.memory.usage"]
    assert len(pids) == len(set(pids)) == sent


def test_the_length_of_a_label(capped):
    names = ["a" * 256, "b" * 257, "c" * 255 + "é" * 50_000]
    jobs = "".join(f'[[gpu.process]]\npid = {100 + n}\nuser = "{name}"\n' for n, name in enumerate(names))
    capped.play(f'[[gpu]]\nload = "matmul"\n{jobs}')
    agent = capped.serve()
    scrape = agent.scrape_until(lambda scrape: scrape.values("gpuwhy_workload_memory_bytes"))
    users = sorted(labels["user"] for labels, _ in scrape.rows("gpuwhy_workload_memory_bytes"))
    assert users == ["a" * 256, "b" * 256, "c" * 255]
    agent.stop()


def test_the_alerts_that_have_ended_and_the_notices_that_wait(capped):
    phases = "".join(f"[[gpu.phase]]\nseconds = 2\nset = {{temperature_celsius = {c}}}\n" for c in (40, 95))
    capped.play(f'[[gpu]]\ncount = 8\nload = "matmul"\n{phases}')
    with Hook() as hook:
        hook.status = 503
        agent = capped.serve("--speed", 50, interval="1s", config=receiver("webhook", url=hook.url))
        scrape = until_sample(agent, 400)
        assert scrape.value("gpuwhy_alert_notices_queued") == 500
        assert scrape.value("gpuwhy_alert_notices_dropped_total") > 500
        assert len(agent.json("/api/v1/alerts")["resolved"]) == 100
        agent.stop()


def test_the_most_cards(capped):
    capped.play('[[gpu]]\ncount = 1024\nload = "matmul"')
    cards = capped.result(mib=1536, caps=[f"--stack={MIB}"])["gpus"]
    assert [card["index"] for card in cards] == list(range(1024))


@pytest.mark.parametrize(
    ("cards", "padding", "depth", "cause"),
    [(256, 7 * MIB, 30, None), (257, 0, 1, "256"), (1, 80 * MIB, 1, "8.0 MiB"), (1, 0, 33, "nested")],
)
def test_a_hosts_answer(capped, cards, padding, depth, cause):
    frame = capped.result("--demo=idle")
    frame["gpus"] = [frame["gpus"][0] | {"index": index, "uuid": f"GPU-{index}"} for index in range(cards)]
    line = json.dumps(frame)[:-1] + " " * padding + ',"more":' + "[" * depth + "]" * depth + "}\n"
    ssh = capped.file(f"#!/bin/sh\nexec cat {capped.file(line)}\n", "ssh")
    ssh.chmod(0o755)
    done = capped.attempt("--ssh", "node", "--json", GPUWHY_SSH=str(ssh))
    if cause:
        assert done.returncode != 0 and cause in done.stdout + done.stderr
    else:
        assert done.returncode == 0 and '"GPU-255"' in done.stdout, done.stderr


def test_hosts_report_at_least_every_5_s(capped):
    ssh = capped.file('#!/bin/sh\necho "$@" > asked\n', "ssh")
    ssh.chmod(0o755)
    for wanted, asked in ("4.9s", 4900), ("1h", 5000):
        capped.attempt("--ssh", "node", "--json", f"--watch={wanted}", "--count", 1, GPUWHY_SSH=str(ssh))
        assert f"--watch={asked}ms" in (capped.folder / "asked").read_text()


@pytest.mark.parametrize(
    ("hosts", "evidence", "processes"),
    [(2, True, True), (3, False, True), (6, False, True), (7, False, False)],
)
def test_more_hosts_get_less_detail(capped, hosts, evidence, processes):
    frame = capped.result("--demo=compute_bound", "--gpu", 0)
    frame["gpus"][0]["verdict"]["evidence"] = ["made up"]
    frame["gpus"][0]["processes"][0]["pid"] = 424242
    answer = capped.file(json.dumps(frame) + "\n")
    ssh = capped.file(f"#!/bin/sh\nexec cat {answer}\n", "ssh")
    ssh.chmod(0o755)
    text = capped.attempt("--ssh", ",".join(f"n{n}" for n in range(hosts)), GPUWHY_SSH=str(ssh)).stdout
    assert (text.count("made up"), text.count("424242")) == (hosts * evidence, hosts * processes), text


@pytest.mark.parametrize(
    ("command", "wrong", "bound"),
    [
        ("top", "99ms", "100 ms"),
        ("top", "3601s", "1h"),
        ("explain", "99ms", "100 ms"),
        ("run", "99ms", "100 ms"),
        ("trace record", "99ms", "100 ms"),
    ],
)
def test_an_interval_out_of_bounds(capped, command, wrong, bound):
    assert bound in capped.refusal(*command.split(), "--demo", "--interval", wrong)


@pytest.mark.parametrize(
    ("values", "status"),
    [
        ("utilization = 0.04, memory_used_mib = 1023", 0),
        ("utilization = 0.05", 1),
        ("memory_used_mib = 1024", 1),
    ],
)
def test_a_card_is_in_use_from_5_percent_or_1_gib(capped, values, status):
    capped.play(f"[[gpu]]\nset = {{{values}}}")
    done = capped.attempt(*QUICK, mib=4096)
    assert (done.returncode, "--force" in done.stdout + done.stderr) == (status, status), done.stderr
