"""The limits of --fleet, on a real VictoriaMetrics with made-up series."""

import itertools
import json
import re
import time
from urllib.parse import parse_qs

import pytest
from capped import CappedNode, under_caps
from driving import MIB
from pressure import answering
from servers import fetch
from serving import Agent
from stores import VictoriaMetrics

NODES = 1250
RANGE = "start", "end", "step"
END = int(time.time()) - 60


def job_of(node):
    """64 cards, 72 cards, and then a job on each node."""
    return "slurm:64" if node < 8 else "slurm:72" if node < 17 else f"slurm:{1000 + node}"


def series_of(number):
    node = {"instance": f"n{number}", "pool": "agents"}
    yield "gpuwhy_agent_info", node | {"host": f"n{number}"}, 1
    for gpu in range(8):
        card = node | {"gpu": str(gpu), "uuid": f"GPU-{number}-{gpu}"}
        yield "gpuwhy_gpu_info", card | {"name": "NVIDIA H100"}, 1
        yield "gpuwhy_gpu_verdict", card | {"kind": "compute_bound"}, 1
        yield "gpuwhy_gpu_power_watts", card, 500
        yield "gpuwhy_workload_allocated_ratio", card | {"workload": job_of(number), "user": "ann"}, 1


def line_of(name, labels, value, seconds, end=END):
    times = [1000 * second for second in range(end - seconds, end + 1, 30)]
    return json.dumps(
        {"metric": labels | {"__name__": name}, "values": [value] * len(times), "timestamps": times}
    )


def store_of(node, lines):
    store = VictoriaMetrics(node)
    fetch(f"{store.url}/api/v1/import", "\n".join(lines).encode())
    store.wait_for_series('{pool!=""}', len(lines))
    return store.url


@pytest.fixture(scope="module")
def store(request, tmp_path_factory):
    """10,000 cards of agents for five minutes, and one of dcgm-exporter for ten days."""
    node = CappedNode(tmp_path_factory.mktemp("store"))
    request.addfinalizer(node.end_processes)
    lines = [line_of(*series, 300) for number in range(NODES) for series in series_of(number)]
    card = {"instance": "k", "pool": "k8s", "gpu": "0", "UUID": "GPU-k", "pod": "a", "namespace": "x"}
    for name, value in {"GPU_UTIL": 100, "FB_USED": 9000, "FB_FREE": 9000, "POWER_USAGE": 500}.items():
        lines.append(line_of(f"DCGM_FI_DEV_{name}", card, value, 10 * 86_400))
    return store_of(node, lines)


def test_10000_cards_and_the_lines_of_a_history(capped, store):
    server = Agent(capped, ["serve", "--fleet", store, "--listen", "127.0.0.1:0"], **under_caps())
    fleet = server.json(f"/api/v1/fleet?pool=agents&time=@{END}")
    assert fleet["totals"]["verdicts"] == {"compute_bound": 10_000}
    assert (len(fleet["workloads"]), fleet["workloads_left_out"]) == (500, NODES - 15 - 500)

    history = f"/api/v1/history?metrics=power_watts&since=@{END - 240}&until=@{END}"
    for cards in 64, 72:
        answer = server.json(f"{history}&workload=slurm:{cards}")
        assert len(answer["series"]) == 64 and bool(answer["warnings"]) == (cards > 64)
    nodes = ",".join(f"n{number}" for number in range(8))
    assert len(server.json(f"{history}&node={nodes}")["series"]) == 64
    refused = server.ask(f"{history}&node={nodes},n8")
    assert refused.status == 400 and "at most 64" in refused.json()["error"]
    (line,) = server.json(f"{history}&pool=agents")["series"]
    assert set(line["mean"]) - {None} == {500}
    server.stop()


def test_the_samples_of_an_estimate(capped, store):
    asked = []

    def passing_on(path, body):
        asked.append({name: value for name, (value,) in parse_qs(body.decode()).items()})
        return [fetch(store + path, body)]

    week = "--pool", "k8s", "--since", f"@{END - 7 * 86_400}", "--until", f"@{END}"
    with answering(passing_on) as url:
        usage = capped.result("usage", "--fleet", url, *week)
        subqueries = [found for form in asked for found in re.findall(r"\[(\d+)ms:(\d+)ms\]", form["query"])]
        assert usage["total"]["allocated_gpu_seconds"] == pytest.approx(7 * 86_400, rel=1e-3)
        assert max((int(window) + 1) // int(step) for window, step in subqueries) == 288

        asked.clear()
        capacity = capped.result("usage", "--fleet", url, *week, "--capacity")["capacity"]
        assert capacity["full_seconds"] == pytest.approx(7 * 86_400, rel=1e-3)
        ranges = [[float(form[key]) for key in RANGE] for form in asked if "step" in form]
        assert max(round((end - start) / step) + 1 for start, end, step in ranges) == 1000


def test_the_steps_of_a_past_verdict(capped, store):
    counts = []

    def passing_on(path, body):
        form = {name: float(value) for name, (value,) in parse_qs(body.decode()).items() if name in RANGE}
        if "step" in form:
            counts.append(round((form["end"] - form["start"]) / form["step"]) + 1)
        return [fetch(store + path, body)]

    with answering(passing_on) as url:
        for hours in 39, 41, 200:
            past = "--since", f"@{END - hours * 3600}", "--until", f"@{END}"
            assert capped.result("explain", "--fleet", url, "--node", "k", *past)["gpus"]
    assert max(counts) in (240, 241)  # Steps begin at multiples of their length, which can add one.


def test_a_node_is_lost_for_an_hour(capped):
    ends = {0: END, 1: END - 3570, 2: END - 3630}
    url = store_of(capped, [line_of(*series, 300, end) for n, end in ends.items() for series in series_of(n)])
    server = Agent(capped, ["serve", "--fleet", url, "--listen", "127.0.0.1:0"], **under_caps())
    nodes = server.json(f"/api/v1/fleet?time=@{END}")["nodes"]
    assert {node["name"]: node["state"] for node in nodes} == {"n0": "ok", "n1": "lost"}
    server.stop()


def test_a_new_counter_starts_from_0_up_to_2400_gpu_seconds(capped):
    name, node = "gpuwhy_usage_allocated_gpu_seconds_total", {"instance": "n0", "pool": "agents"}
    lines = [line_of(name, node | {"user": f"u{first}"}, first, 300) for first in (2400, 2401)]
    url = store_of(capped, lines + [line_of(*series, 300) for series in series_of(0)])
    usage = capped.result(
        "usage", "--fleet", url, "--by", "user", "--since", f"@{END - 3600}", "--until", f"@{END}"
    )
    assert usage["total"]["allocated_gpu_seconds"] == 2400


def test_an_answer_of_over_128_mib(capped):
    """It never ends. Four are fetched at once, and none is parsed."""
    with answering(lambda *_: itertools.repeat(b" " * MIB)) as url:
        assert "too large an answer, of 128 MiB" in capped.refusal("--fleet", url, mib=768)


def test_an_answer_that_drips(capped):
    with answering(lambda *_: (time.sleep(0.1) or b" " for _ in itertools.count())) as url:
        assert "within 30 s" in capped.refusal("--fleet", url)
