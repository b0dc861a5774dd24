"""The largest limits at their defaults. `make test-full-size` runs them, and prints what each cost."""

import contextlib
import datetime
import itertools
import os
import random
import resource
import shutil
import struct
import subprocess
import threading
import time
import zlib
from pathlib import Path

import pytest
from capped import WALL_SECONDS, bomb, command_under_caps, peak_mib
from driving import GIB, MIB, strict_json
from made_recordings import BATCH_SECONDS, DAY, WATTS, add_batch, create, oldest, opened, recorded_block
from serving import until
from test_trace import nsys_file
from write_receiver import Receiver, decode

CARDS = 8
STEP_KERNELS = 1000


def exactly(size, start, blocks, end=b""):
    """As many whole blocks as fit, and then empty lines up to that size."""
    left = size - len(start) - len(end)
    yield start
    for block in blocks:
        if len(block) > left:
            break
        left -= len(block)
        yield block
    yield b"\n" * left + end


def piped(node, pieces, *arguments, mib, cpu_seconds, **variables):
    """The status, the output and the errors of a command that reads `pieces` from a pipe."""

    def feed():
        with contextlib.suppress(BrokenPipeError), process.stdin:
            process.stdin.writelines(pieces)

    began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    output, errors = node.folder / "output", node.folder / "errors"
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        command = command_under_caps([*arguments, "-"], mib, cpu_seconds)
        environment = node.environment | variables
        process = node.spawn(command, env=environment, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr)
    threading.Thread(target=feed, daemon=True).start()
    peak = 0
    while process.poll() is None:
        peak = max(peak, peak_mib(process.pid))
        time.sleep(0.05)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"\n{time.monotonic() - began:.0f} s, {cpu:.0f} s of CPU, {peak:.0f} MiB. {errors.read_text()}")
    return process.returncode, output.read_text(), errors.read_text()


def hour_of_rows():
    """Each row has one length, so that the next hour costs only a few strided writes."""
    noise = random.Random(1)
    return bytearray(
        "".join(
            f"2023/01/01 00:{second // 60:02}:{second % 60:02}.{100 + card}, {card}, NVIDIA H100 80GB HBM3, "
            f"{noise.randint(60, 98)} %, {noise.randint(10, 60)} %, {noise.randint(60_000, 62_000)} MiB, "
            f"81559 MiB, {noise.randint(55, 75)}, {noise.uniform(300, 700):.2f} W\n"
            for second in range(3600)
            for card in range(CARDS)
        ).encode()
    )


def hours_of(rows):
    width = rows.index(b"\n") + 1
    for hour in itertools.count():
        stamp = f"{datetime.datetime(2023, 1, 1) + datetime.timedelta(hours=hour):%Y/%m/%d %H}".encode()
        for at, digit in enumerate(stamp):
            if rows[at] != digit:
                rows[at::width] = bytes([digit]) * (len(rows) // width)
        yield rows


def test_a_log_of_64_gib(capped):
    header = (
        b"timestamp, index, name, utilization.gpu [%], utilization.memory [%], memory.used [MiB], "
        b"memory.total [MiB], temperature.gpu, power.draw [W]\n"
    )
    rows = hour_of_rows()
    log = exactly(64 * GIB, header, hours_of(rows))
    status, output, errors = piped(capped, log, "explain", "--json", mib=100, cpu_seconds=1800)
    assert status == 0, errors
    hours = (64 * GIB - len(header)) // len(rows)
    cards = strict_json(output)["gpus"]
    assert [card["samples"] for card in cards] == [3600 * hours] * CARDS
    joules = hours * sum(float(row.split()[-2]) for row in rows.splitlines()[::CARDS])
    assert cards[0]["energy_joules"] == pytest.approx(joules, rel=1e-6)
    assert cards[0]["observed_seconds"] == 3600 * hours


def test_a_log_of_a_byte_more(capped):
    rows = itertools.repeat(b"0,100," + b"x" * (MIB // 16) + b"\n")
    log = exactly(64 * GIB + 1, b"gpu,power_w,note\n", rows)
    status, _, errors = piped(capped, log, "explain", mib=100, cpu_seconds=1800)
    assert status == 1 and "more than 64 GiB" in errors


def event(category, name, place, start_us, duration_us, arguments):
    """As wordy as PyTorch's. A step lasts 100 ms, and its number replaces each @."""
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {place},\n'
        f'    "ts": 4458@{start_us:09.3f}, "dur": {duration_us:.3f},\n'
        f'    "args": {{\n      {arguments}\n    }}\n  }},\n'
    )


def step_of_events():
    host = '"pid": 2910249, "tid": 2910249'
    events = [event("user_annotation", "ProfilerStep#@", host, 0, 99_000, '"External id": 0')]
    for index in range(STEP_KERNELS):
        start_us, kind = 100 + index * 95, index % 200
        link = f'"External id": @{index:03}, "correlation": @{index:03}'
        kernel = f"void at::native::vectorized_elementwise_kernel<4, at::native::Functor{kind}<float>" * 2
        shape = (
            f'{link}, "queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 32, '
            '"shared memory": 0, "blocks per SM": 1.939394, "warps per SM": 7.757576, '
            '"grid": [256, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 12'
        )
        events += [
            event("cpu_op", f"aten::operator_{kind % 40}", host, start_us, 40, f'"External id": @{index:03}'),
            event("cuda_runtime", "cudaLaunchKernel", host, start_us + 10, 6, link),
            event("kernel", kernel, '"pid": 0, "tid": 7', start_us + 20, 50, shape),
        ]
    return "".join(events).encode()


TRACE_START = b'{"traceEvents": [\n'
TRACE_END = (
    b'{"ph": "X", "cat": "cpu_op", "name": "last", "pid": 1, "tid": 1, "ts": 445810000000000, "dur": 1}]}'
)


def test_a_trace_of_32_gib(capped):
    step = step_of_events()
    steps = (step.replace(b"@", b"%d" % number) for number in itertools.count(10_000))
    trace = exactly(32 * GIB, TRACE_START, steps, TRACE_END)
    status, output, errors = piped(capped, trace, "trace", "summary", "--json", mib=10_240, cpu_seconds=900)
    assert status == 0, errors
    count = (32 * GIB - len(TRACE_START + TRACE_END)) // len(step.replace(b"@", b"10000"))
    summary = strict_json(output)
    print(f"{summary['event_count']} events")
    assert summary["event_count"] == count * (3 * STEP_KERNELS + 1) + 1
    (device,) = summary["devices"]
    assert device["kernel_count"] == count * STEP_KERNELS and len(device["steps"]) == count
    assert device["compute_ns"] == count * STEP_KERNELS * 50_000
    assert summary["launches"]["unmatched_count"] == 0 and summary["warnings"] == []


def test_a_trace_of_a_byte_more(capped):
    def summary(**variables):
        wordy = event("cpu_op", "a", '"pid": 1, "tid": 1', 0, 1, f'"a": "{"x" * MIB}"').replace("@", "10000")
        trace = exactly(32 * GIB + 1, TRACE_START, itertools.repeat(wordy.encode()), TRACE_END)
        return piped(capped, trace, "trace", "summary", "--json", mib=100, cpu_seconds=900, **variables)

    status, _, errors = summary()
    assert status == 1 and "more than 32.0 GiB" in errors and "GPUWHY_TRACE_MAX_UNPACKED" in errors
    status, output, errors = summary(GPUWHY_TRACE_MAX_UNPACKED="33GiB")
    assert status == 0 and "last" in [row["name"] for row in strict_json(output)["operators"]], errors


@pytest.mark.parametrize("beyond", [0, 1])
def test_a_recorded_trace_of_32_gib(capped, beyond):
    blocks = itertools.repeat(recorded_block(MIB), 32 * 1024 + beyond)
    trace = itertools.chain([b"GPUWHYTR\1\0\0\0"], blocks)
    status, _, errors = piped(capped, trace, "trace", "summary", mib=100, cpu_seconds=900)
    assert (status, "more than 32.0 GiB" in errors) == (beyond, beyond)


@pytest.mark.parametrize("beyond", [0, 1])
def test_packed_sqlite_of_32_gib(capped, beyond):
    """All of it is unpacked to the disk. Only its start holds events; the rest is empty pages."""
    start = nsys_file(capped.folder / "a.sqlite", kernels=1_000_000).read_bytes()
    mebibytes, rest = divmod(32 * GIB + beyond - len(start), MIB)
    packed = [bomb(start, b"\0", mebibytes, bytes(rest))]
    room = capped.folder / "room"
    room.mkdir()
    try:
        summary = "trace", "summary", "--json"
        status, output, errors = piped(capped, packed, *summary, mib=512, cpu_seconds=900, TMPDIR=str(room))
        assert list(room.iterdir()) == []
    finally:
        shutil.rmtree(room)
    if beyond:
        assert status == 1 and "more than 32.0 GiB" in errors and "GPUWHY_TRACE_MAX_UNPACKED" in errors
    else:
        assert status == 0 and strict_json(output)["devices"][0]["kernel_count"] == 1_000_000, errors


NODE = f'[[gpu]]\ncount = {CARDS}\nload = "matmul"\nnoise = 0.1'
# With the threads' stacks, of 8 MiB each, this leaves the agent's heap about 64 MiB.
AGENT_MIB = 128


@pytest.fixture
def data(capped):
    capped.play(NODE)
    del capped.environment["GPUWHY_SIM_LOG"]
    yield capped.folder / "data"
    capped.end_processes()
    shutil.rmtree(capped.folder / "data")


def tell_cost(agent, what):
    ticks = Path(f"/proc/{agent.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    cpu = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    print(f"\n{what}: {cpu:.1f} s of CPU so far, {peak_mib(agent.process.pid):.0f} MiB")


def shrinks_to(agent, size):
    path, deadline = agent.data_dir / "history.gpuwhy", time.monotonic() + WALL_SECONDS
    while path.stat().st_size > size:
        assert agent.scrape().value("gpuwhy_agent_history_failed_writes_total") == 0, agent.log()
        assert time.monotonic() < deadline
        time.sleep(0.5)
    tell_cost(agent, f"{path.stat().st_size} bytes")


def full_history(data, days_ago=0):
    """89 days of roll-ups and 6 of frames, a little under 1 GiB. Gives the file and its last second."""
    path, end = create(data / "history.gpuwhy"), int(time.time() - days_ago * DAY) // 600 * 600
    starts = range(end - 89 * DAY, end, BATCH_SECONDS)
    with opened(path) as database:

        def room():
            return GIB - 4096 * database.execute("PRAGMA page_count").fetchone()[0]

        for start in starts:
            left = (end - start) // BATCH_SECONDS
            frame_bytes = (room() - 200_000) // left - 60_000 if start >= end - 6 * DAY else None
            add_batch(database, start, frame_bytes, 60_000)
    assert GIB - 300_000 < path.stat().st_size < GIB
    return path, end


def test_a_history_of_1_gib(capped, data):
    path, end = full_history(data)
    frames, rollups, _ = oldest(path)
    agent = capped.serve("--speed", 200, interval="1s", mib=AGENT_MIB)
    sizes = []
    for _ in range(25):
        sizes.append(agent.wait_for_samples(150).value("gpuwhy_agent_history_bytes"))
    assert min(sizes) > GIB - 3 * MIB and max(sizes) <= GIB
    assert oldest(path)[0] > frames and oldest(path)[1] == rollups
    assert agent.scrape().value("gpuwhy_agent_history_failed_writes_total") == 0
    tell_cost(agent, f"from {min(sizes):.0f} to {max(sizes):.0f} bytes")

    asked = f"/api/v1/history?metrics=power_watts&gpu=0&since=90d&until=@{end - DAY}&points=10000"
    means = agent.json(asked)["series"][0]["mean"]
    assert len(means) > 5000 and set(means[1:-1]) == {WATTS}
    tell_cost(agent, "after a chart of it all")
    agent.stop()
    assert path.stat().st_size <= GIB


def test_a_history_of_1_gib_that_has_aged_while_the_agent_was_away(capped, data):
    (path, _), began = full_history(data, days_ago=4), time.time()
    agent = capped.serve("--speed", 200, interval="1s", mib=AGENT_MIB)
    # Half of the frames are now too old, and they had 60 % of the file.
    shrinks_to(agent, 0.72 * GIB)
    until(lambda: oldest(path)[0] > began - 7 * DAY)
    agent.stop()


@pytest.mark.parametrize("mebibytes", [512, 4])
def test_a_history_of_1_gib_whose_limit_is_lowered(capped, data, mebibytes):
    path, end = full_history(data)
    agent = capped.serve(config=f'[history]\nmax_size = "{mebibytes}MiB"', mib=AGENT_MIB)
    shrinks_to(agent, mebibytes * MIB)
    assert path.stat().st_size > (mebibytes - 2) * MIB
    asked = f"/api/v1/history?metrics=power_watts&gpu=0&since=@{end - 600}&until=@{end - 60}"
    assert set(agent.json(asked)["series"][0]["mean"]) == {WATTS}
    agent.stop()


def test_a_queue_of_512_mib(capped, data):
    with Receiver() as receiver:
        config = f'[[remote_write]]\nurl = "{receiver.url}"\ninterval = "100ms"'
        agent = capped.serve(config=config, interval="100ms")
        until(lambda: receiver.newest() and len(receiver.taken) > 10)
        agent.stop()
        request = receiver.taken[-1][1]
        samples, folder = len(decode(request)), data / "remote-write/default"
        shutil.rmtree(folder)
        folder.mkdir()
        content = struct.pack("<I", zlib.crc32(request)) + request
        count = 512 * MIB // (-(-len(content) // 4096) * 4096) - 5
        for number in range(count):
            (folder / f"{number:012}-{samples}.rw1").write_bytes(content)

        receiver.status, receiver.taken = 503, []
        agent = capped.serve(config=config, interval="100ms", mib=AGENT_MIB)

        def dropped(scrape, reason="queue_full"):
            return scrape.value("gpuwhy_sink_dropped_samples_total", reason=reason) or 0

        scrape = agent.scrape_until(lambda scrape: dropped(scrape) >= 50 * samples)
        assert 511 * MIB < scrape.value("gpuwhy_sink_queue_bytes") <= 512 * MIB
        assert not (folder / f"{20:012}-{samples}.rw1").exists()
        tell_cost(agent, f"{count} requests of {len(request)} bytes wait")

        receiver.status = 204
        waiting = scrape.value("gpuwhy_sink_queue_bytes")
        while waiting > MIB:
            scrape = agent.scrape_until(
                lambda s, last=waiting: s.value("gpuwhy_sink_queue_bytes") < last - MIB / 2
            )
            waiting = scrape.value("gpuwhy_sink_queue_bytes")
            time.sleep(0.5)
        tell_cost(agent, "all are sent")
        old = [body == request for _, body in list(receiver.taken)]
        assert old == sorted(old, reverse=True) and sum(old) == count - dropped(scrape) / samples
        assert dropped(scrape, "damaged") == 0
        agent.stop()


def test_the_benchmark_at_its_defaults(capped):
    """The simulated card multiplies on the CPU, and has at most 16 MiB of its memory verified."""
    capped.play('[[gpu]]\nmodel = "h100"\n')
    command = command_under_caps(["bench", "--json", "--timeout", "20m"], mib=8192, cpu_seconds=1800)
    report = strict_json(subprocess.check_output(command, env=capped.environment, timeout=1800))
    results = {result["test"]: result for result in report["gpus"][0]["results"]}
    assert report["size"] == 5000 and results["memory_test"]["tested_bytes"] == 16 * MIB
    assert results["fp32"]["largest_error"] < results["fp32"]["tolerance"]
    assert not [name for name in results if results[name]["status"] == "fault"]
