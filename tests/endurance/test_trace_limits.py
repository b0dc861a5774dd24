"""The limits of `trace view` and `trace record`, and on folders and gaps."""

import base64
import gzip
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from capped import peak_mib, under_caps
from driving import BUILD, MIB, strict_json
from made_recordings import recorded_block
from serving import Agent

JOB = BUILD / "sim/gpuwhy-sim-job"


def kernels(count, apart_us=100, duration_us=10):
    kernel = (
        '{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":%d,"dur":%d,"args":{"device":0,"stream":7}}'
    )
    return "[" + ",".join(kernel % (1000 + apart_us * n, duration_us) for n in range(count)) + "]"


def page_of(capped, trace):
    """What a page from --html holds."""
    done = capped.attempt("trace", "view", capped.file(trace), "--html", "-")
    assert done.returncode == 0, done.stderr
    return strict_json(gzip.decompress(base64.b64decode(re.search("H4sI[A-Za-z0-9+/=]+", done.stdout)[0])))


def test_the_events_of_a_page(capped):
    page = page_of(capped, kernels(250_000))
    assert [len(lane["events"]) for lane in page["lanes"]] == [249_999, 250_000]
    beyond = capped.file(kernels(250_001))
    assert "250000 at most" in capped.refusal("trace", "view", beyond, "--html", "page.html")
    assert not (capped.folder / "page.html").exists()


def test_the_samples_of_a_page_keep_their_extremes(capped):
    sample = '{"ph":"C","name":"level","pid":0,"ts":%d,"args":{"value":%d}}'
    samples = (sample % (1000 + n, 999 if n == 123_457 else n % 7) for n in range(400_000))
    page = page_of(capped, kernels(1)[:-1] + "," + ",".join(samples) + "]")
    (points,) = [lane["points"] for lane in page["lanes"] if lane["points"]]
    assert 20_000 < len(points) < 41_000
    assert (min(value for _, value in points), max(value for _, value in points)) == (0, 999)


@pytest.mark.parametrize("count", [256, 257, 200_000])
def test_events_that_overlap(capped, count):
    events = [
        {"ph": "X", "cat": "cpu_op", "name": "a", "pid": 1, "tid": 1, "ts": n, "dur": 10**6}
        for n in range(count)
    ]
    page = page_of(capped, json.dumps(events))
    assert sum(len(lane["events"]) for lane in page["lanes"]) == 256
    told = [
        re.sub(r"\D+", " ", warning).split() for warning in page["overview"]["warnings"] if "drawn" in warning
    ]
    assert told == ([[str(count - 256), "256"]] if count > 256 else [])


def test_three_reports_stay_in_memory(capped):
    folder = capped.folder / "reports"
    folder.mkdir()
    first = capped.file(gzip.compress(kernels(300_000).encode(), 1))
    for number in range(12):
        shutil.copy(first, folder / f"{number}.json.gz")
    viewer = Agent(capped, ["trace", "view", folder, "--no-open"], **under_caps())
    token = viewer.url.partition("?")[2]
    peaks = []
    for number in range(12):
        assert viewer.json(f"/api/overview?{token}&report={number}.json.gz")["event_count"] == 300_000
        peaks.append(peak_mib(viewer.process.pid))
    assert peaks[-1] < 1.5 * peaks[3]
    for number in range(12):
        (folder / f"{number}.json.gz").unlink()
    held = [viewer.ask(f"/api/search?{token}&report={n}.json.gz&query=k").status == 200 for n in range(12)]
    assert held == [False] * 9 + [True] * 3
    viewer.stop()


def test_the_gaps_of_a_summary(capped):
    for count, listed in (51, 50), (100_000, 50):
        summary = capped.result("trace", "summary", capped.file(kernels(count)), "--limit", "all")
        assert len(summary["longest_gaps"]) == listed
        assert summary["devices"][0]["idle_ns"] == 90_000 * (count - 1)


def test_the_depth_of_a_folder(capped):
    (capped.folder / "a/1/2/3/4").mkdir(parents=True)
    capped.file(kernels(1), "a/1/2/3/4/job.json")
    assert capped.result("trace", "summary", "a/1")["event_count"] == 1
    assert "holds no traces" in capped.refusal("trace", "summary", "a")


def test_a_block_of_a_recorded_trace(capped):
    def holding(size):
        return capped.file(b"GPUWHYTR\1\0\0\0" + recorded_block(4 + size))

    assert capped.result("trace", "summary", holding(MIB))["files"]
    for size in MIB + 1, 100 * MIB:
        assert "at byte 12: a block is damaged" in capped.refusal("trace", "summary", holding(size), mib=64)


def recorded(capped, steps, *flags, **options):
    """The summary of a simulated job, which runs under the same caps as the recorder."""
    capped.play('[[gpu]]\nload = "matmul"')
    done = capped.attempt("trace", "record", "-o", "job.trace", *flags, "--", JOB, *steps, **options)
    assert done.returncode == 0, done.stderr
    return capped.result("trace", "summary", "job.trace", mib=1024)


@pytest.mark.parametrize("depth", [128, 129, 10_000])
def test_the_depth_of_ranges(capped, depth):
    summary = recorded(capped, ["push", "deep"] * depth + ["pop"] * depth + ["push", "after", "pop"])
    assert {row["name"]: row["count"] for row in summary["ranges"]} == {"deep": 128, "after": 1}
    assert summary["lost_records"] == depth - 128


@pytest.mark.parametrize("length", [32 << 10, (32 << 10) + 1, 120_000])
def test_the_length_of_a_name(capped, length):
    name = "x" * length
    summary = recorded(capped, ["push", name, "kernel", name, "5", "sync", "pop"])
    assert [row["name"] for row in summary["ranges"] + summary["kernels"]] == [name[: 32 << 10]] * 2


def test_the_sizes_of_the_buffer(capped):
    for size in "2MiB", "64GiB":
        summary = recorded(capped, ["kernels", "1000", "sync"], "--force", "--buffer-size", size)
        assert (summary["devices"][0]["kernel_count"], summary["lost_records"]) == (1000, 0)
    for size in 2 * MIB - 1, "65GiB":
        assert "2MiB to 64GiB" in capped.refusal("trace", "record", "--buffer-size", size, "--", "true")


@pytest.mark.parametrize(("ranges", "loses"), [(1_000_000, False), (5_000_000, True)])
def test_64_mib_wait_for_a_recorder_that_has_stopped(capped, ranges, loses):
    capped.play('[[gpu]]\nload = "matmul"')
    steps = f"mark first print ready read ranges {ranges} print done read".split()
    command = ["trace", "record", "-o", capped.folder / "job.trace", "--trace", "nvtx", "--", JOB, *steps]
    tracing = capped.start(*command, stdin=subprocess.PIPE, bufsize=0, **under_caps(256))
    assert tracing.stdout.readline() == b"ready\n"
    children = Path(f"/proc/{tracing.pid}/task/{tracing.pid}/children").read_text().split()
    others = [int(pid) for pid in children if "sim-job" not in Path(f"/proc/{pid}/comm").read_text()]
    for pid in others:
        os.kill(pid, signal.SIGSTOP)
    tracing.stdin.write(b"\n")
    assert tracing.stdout.readline() == b"done\n"
    for pid in others:
        os.kill(pid, signal.SIGCONT)
    tracing.communicate(b"\n", timeout=300)
    assert tracing.returncode == 0
    summary = capped.result("trace", "summary", "job.trace", mib=2048)
    kept = sum(row["count"] for row in summary["ranges"])
    assert (summary["lost_records"] > 0) == loses and kept >= 1_000_000
    assert abs(2 * (ranges - kept) - summary["lost_records"]) <= 2
