#!/usr/bin/env python3
"""The overview of a fleet of synthetic cards in VictoriaMetrics, with and without the recording rules."""

import argparse
import json
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import harness
from harness import GPUWHY, MIB, ROOT

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
CARDS_ON_NODE = 8
NODES_IN_JOB = 16
NODES_IN_IMPORT = 1250
SAMPLES = 10
INTERVAL_SECONDS = 30
TARGET_SECONDS = 2
VERDICTS = ["compute_bound", "memory_bound", "communication_bound", "input_bound", "underfilled", "throttled"]
VERDICTS += ["idle_holding", "idle", "busy", "unknown"]
READINGS = {"utilization_ratio": 1, "sm_active_ratio": 0.9, "memory_used_bytes": 6e10, "power_watts": 650}
READINGS |= {"memory_total_bytes": 8e10, "temperature_celsius": 70, "sm_clock_hertz": 1.9e9}
Series = tuple[dict[str, str], float]


def series_of_node(number: int, rules: bool) -> Iterator[Series]:
    """Those that the overview reads, or with `rules` the one that is recorded from them."""
    node = {"job": "gpuwhy", "instance": f"node-{number}", "pool": f"pool-{number % 4}"}
    job = number // NODES_IN_JOB
    holder = {"workload": f"slurm:{job}", "user": f"user-{job % 20}"}
    if not rules:
        yield node | {"__name__": "gpuwhy_agent_info", "host": f"node-{number}", "simulated": "true"}, 1
        yield node | holder | {"__name__": "gpuwhy_usage_workload_allocated_gpu_seconds_total"}, 1e6
    for gpu in range(CARDS_ON_NODE):
        card = node | {"gpu": str(gpu), "uuid": f"GPU-{number:08x}-0000-0000-0000-{gpu:012x}"}
        if rules:
            yield card | {"__name__": "card:gpuwhy_gpu_verdict:current", "kind": VERDICTS[job % 7]}, 1
            continue
        yield card | {"__name__": "gpuwhy_gpu_info", "name": "NVIDIA H100 80GB HBM3"}, 1
        yield card | {"__name__": "gpuwhy_gpu_state", "state": "ok"}, 1
        yield card | holder | {"__name__": "gpuwhy_workload_allocated_ratio"}, 1
        for kind in VERDICTS:
            yield card | {"__name__": "gpuwhy_gpu_verdict", "kind": kind}, int(kind == VERDICTS[job % 7])
        for name, value in READINGS.items():
            yield card | {"__name__": f"gpuwhy_gpu_{name}"}, round(value * random.uniform(0.95, 1), 3)


def fetch(url: str, data: bytes | None = None) -> bytes:
    with DIRECT.open(url, data, timeout=harness.TIMEOUT_SECONDS) as answer:
        return bytes(answer.read())


def fill(store: str, nodes: int, rules: bool, end: int) -> None:
    times = [1000 * (end - INTERVAL_SECONDS * back) for back in range(SAMPLES)][::-1]
    for first in range(0, nodes, NODES_IN_IMPORT):
        lines = [
            json.dumps({"metric": labels, "values": [value] * SAMPLES, "timestamps": times})
            for number in range(first, min(nodes, first + NODES_IN_IMPORT))
            for labels, value in series_of_node(number, rules)
        ]
        fetch(f"{store}/api/v1/import", "\n".join(lines).encode())
    fetch(f"{store}/internal/force_flush")
    time.sleep(3)  # New series reach its index a moment later.


def measure(url: str, cards: int, server: int, store: int) -> list[str]:
    first = time.monotonic()
    fetch(url)
    first = time.monotonic() - first
    before = [harness.cpu_seconds([pid]) for pid in (server, store)]
    walls = []
    for _ in range(harness.repeats(3)):
        start = time.monotonic()
        body = fetch(url)
        walls.append(time.monotonic() - start)
    used = [(harness.cpu_seconds([pid]) - was) / len(walls) for pid, was in zip((server, store), before)]
    verdicts = json.loads(body)["totals"]["verdicts"]
    if sum(verdicts.values()) != cards or "unknown" in verdicts:
        sys.exit(f"The overview does not have {cards} cards with verdicts: {verdicts}")
    sizes = harness.peak_rss_bytes(server) / MIB, len(body) / MIB
    return [f"{figure:.2f}" for figure in (first, statistics.median(walls), *used, *sizes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cards", type=int, default=10_000 * harness.SCALE)
    nodes = max(1, parser.parse_args().cards // CARDS_ON_NODE)
    print(f"{nodes * CARDS_ON_NODE} SYNTHETIC cards. Machine: {harness.describe_machine()}\n")
    random.seed(1)
    unpacked = subprocess.check_output([ROOT / "scripts/unpacked-env.sh", "victoria-metrics"], text=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    program = str(Path(unpacked.strip()) / "usr/bin/victoria-metrics")
    # Without the rules, more than 30,000 cards are beyond the store's default.
    flags = ["-loggerLevel=ERROR", f"-search.maxUniqueTimeseries={2 * len(VERDICTS) * nodes * CARDS_ON_NODE}"]
    serve = [GPUWHY, "serve", "--fleet", address, "--listen", "127.0.0.1:0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [program, f"-httpListenAddr={address}", f"-storageDataPath={folder}", *flags]
        ) as store,
        subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server,
    ):
        try:
            assert server.stdout is not None
            end = int(time.time())
            url = f"{server.stdout.readline().strip()}/api/v1/fleet?time=@{end}"
            while store.poll() is None:
                try:
                    fetch(f"http://{address}/health")
                    break
                except OSError:
                    time.sleep(0.1)
            rows = []
            for rules in (False, True):
                fill(f"http://{address}", nodes, rules, end)
                name = "with the rules" if rules else "without"
                rows.append([name, *measure(url, nodes * CARDS_ON_NODE, server.pid, store.pid)])
        finally:
            server.terminate()
            store.kill()
    harness.print_table(
        ["overview", "first s", "then s", "our CPU s", "store's CPU s", "our RSS MiB", "answer MiB"], rows
    )
    print(f"The target is {TARGET_SECONDS} s for 10,000 cards.")


if __name__ == "__main__":
    main()
