"""`gpuwhy trace record`, on a program that uses the simulated libcuda and libcupti."""

import collections
import csv
import os
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest
from driving import BUILD, GPUWHY, eventually, strict_json

JOB = str(BUILD / "sim/gpuwhy-sim-job")
CUPTI = BUILD / "sim/libcupti.so.13"
TWO_CARDS = '[[gpu]]\nmodel = "h100"\nload = "matmul"\n[[gpu]]\nmodel = "a100"\n'
EVERYTHING = (
    "push outer kernel _ZN3sim4gemmIfEEvPT_ 300 driver-kernel triton_add 20 pinned 4096 pageable 8192 "
    "memset 512 graph 3 peer 64 stream 1 kernel side 40 stream-sync download 16 "
    "allocate 1000 query mark here sync pop"
)
WORK = ("kernel", "copy", "memset")


class Tracing:
    def __init__(self, node):
        self.node = node
        self.file = node.folder / "job.trace"
        self.truth = node.folder / "work.log"
        node.play(TWO_CARDS)
        for name in ("CUDA_VISIBLE_DEVICES", "RANK", "SLURM_PROCID", "VIRTUAL_ENV", "CONDA_PREFIX"):
            node.environment.pop(name, None)
        node.environment["GPUWHY_SIM_CUDA_LOG"] = str(self.truth)

    def run(self, *arguments, **options):
        return self.node.run("trace", "record", "-o", self.file, *arguments, **options)

    def record(self, steps, *flags, **options):
        return self.run(*flags, "--", JOB, *steps.split(), **options)

    def start(self, steps, *flags, **options):
        command = ["trace", "record", "-o", self.file, *flags, "--", JOB, *steps.split()]
        return self.node.start(*command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)

    def table(self, name="events"):
        return list(
            csv.DictReader(self.node.run("trace", "export", self.file, "--table", name).stdout.splitlines())
        )

    def names(self, *kinds):
        return [row["name"] for row in self.table() if row["kind"] in kinds]

    def summary(self):
        return self.node.json("trace", "summary", self.file)

    def await_name(self, name):
        eventually(
            lambda: self.file.exists() and self.file.stat().st_size and name in self.names("kernel", "mark")
        )


def finish(process, status=0):
    output, messages = process.communicate("\n\n", timeout=60)
    assert process.returncode == status, messages
    return output, messages


@pytest.fixture
def tracing(node):
    return Tracing(node)


@pytest.mark.parametrize("version", [13, 14, 15, 17, 18, 19, 22, 26, 130000, 130200])
def test_the_work_is_what_the_driver_did_to_the_nanosecond(tracing, version):
    tracing.record(EVERYTHING, GPUWHY_SIM_CUPTI_VERSION=str(version))
    summary = tracing.summary()
    work = [row for row in tracing.table() if row["kind"] in WORK]
    found = [
        (
            row["pid"],
            row["device"],
            row["stream"],
            str(int(row["start_ns"]) + summary["origin_ns"]),
            row["duration_ns"],
        )
        for row in work
    ]
    assert sorted(found) == sorted(tuple(line.split()[:5]) for line in tracing.truth.read_text().splitlines())
    assert all(row["launch_start_ns"] for row in work)
    assert (summary["simulated"], summary["lost_records"]) == (True, 0)
    assert summary["launches"]["in_graphs_count"] == 3
    assert ["allocations" in warning for warning in summary["warnings"]] == [True] * (version < 15)


def test_every_kind_has_its_name_and_details(tracing):
    outcome = strict_json(tracing.record(EVERYTHING, "--json").stderr)
    rows = tracing.table()
    named = {(row["kind"], row["name"]): row for row in rows}
    gemm = named["kernel", "void sim::gemm<float>(float*)"]
    assert [gemm[key] for key in ("grid_x", "block_x", "registers", "shared_bytes")] == [
        "1056",
        "256",
        "40",
        "2048",
    ]
    assert {name: row["bytes"] for (kind, name), row in named.items() if kind in ("copy", "memset")} == {
        "Memcpy HtoD (Pinned -> Device)": "4096",
        "Memcpy HtoD (Pageable -> Device)": "8192",
        "Memcpy DtoH (Device -> Pageable)": "16",
        "Memcpy PtoP (Device -> Device)": "64",
        "Memset (Device)": "512",
    }
    assert named["kernel", "triton_add"]["launch_start_ns"] in [
        row["start_ns"] for row in rows if row["name"] == "cuLaunchKernel"
    ]
    assert named["allocation", "Release (Device)"]["bytes"] == "1000"
    assert set(named) >= {
        ("call", "cudaGraphLaunch"),
        ("gpu_sync", "Stream Sync"),
        ("gpu_sync", "Context Sync"),
        ("overhead", "Driver Compiler"),
        ("range", "outer"),
        ("mark", "here"),
    }
    assert ("call", "cudaGetLastError") not in named
    assert (outcome["event_count"], outcome["gpu_event_count"]) == (len(rows), 11)
    assert (outcome["file"], outcome["bytes"]) == (str(tracing.file), tracing.file.stat().st_size)
    [device] = tracing.summary()["devices"]
    assert "H100" in device["name"] and device["sm_count"] == 132
    assert ' (gpuwhy-sim-job)"' in tracing.node.run("trace", "export", tracing.file).stdout


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ("kernels", {"kernel": 6}),
        ("kernels,graphs", {"kernel": 4}),
        ("copies, memsets", {"copy": 4, "memset": 1}),
        ("nvtx", {"range": 1, "mark": 1}),
    ],
)
def test_trace_picks_the_kinds(tracing, kinds, expected):
    tracing.record(EVERYTHING, "--trace", kinds)
    assert collections.Counter(row["kind"] for row in tracing.table()) == expected
    assert tracing.table("metrics") == []


def test_queries_are_kept_on_request(tracing):
    tracing.record("query", "--trace", "queries")
    assert "cudaGetLastError" in tracing.names("call")


def test_children_ranks_and_cards_are_told_apart(tracing):
    script = (
        'RANK=0 CUDA_VISIBLE_DEVICES=1 "$0" kernel first 10 sync & '
        'RANK=1 CUDA_VISIBLE_DEVICES=0 "$0" kernel second 20 sync & wait'
    )
    tracing.run("sh", "-c", script, JOB)
    found = {(row["name"], row["rank"], row["device"]) for row in tracing.table() if row["kind"] == "kernel"}
    assert found == {("first", "0", "1"), ("second", "1", "0")}


@pytest.mark.threaded
def test_threads_keep_their_own_rows(tracing):
    tracing.record("threads 4 push t kernels 500 sync pop end", "--flush-interval=10ms")
    rows = tracing.table()
    assert sum(row["kind"] == "kernel" for row in rows) == 2000
    assert len({row["tid"] for row in rows if row["name"] == "t"}) == 4


def test_a_forked_child_is_a_process_of_its_own_and_repeats_nothing(tracing):
    # In a forked child the leak check looks for the parent's threads.
    tracing.node.environment["ASAN_OPTIONS"] += ":detect_leaks=0"
    tracing.record("mark before kernel first 1 sync fork mark child end kernel last 1 sync")
    assert sorted(tracing.names("kernel", "mark")) == ["before", "child", "first", "last"]
    pids = {row["name"]: row["pid"] for row in tracing.table()}
    assert pids["before"] == pids["last"] != pids["child"]


@pytest.mark.parametrize("fault", ["", "other_clock"])
def test_metrics_ranges_and_work_share_one_clock(tracing, fault):
    steps = "push around sleep 20 kernel inside 10 sync sleep 20 pop read"
    tracing.node.environment["GPUWHY_SIM_CUPTI_FAULT"] = fault
    process = tracing.start(steps, "--interval=100ms", "--flush-interval=10ms")
    tracing.await_name("inside")
    eventually(lambda: sum(row["metric"] == "power_watts" for row in tracing.table("metrics")) >= 2)
    finish(process)
    rows = {row["name"]: row for row in tracing.table()}
    start = int(rows["around"]["start_ns"])
    assert start < int(rows["inside"]["start_ns"]) < start + int(rows["around"]["duration_ns"])
    metrics = tracing.table("metrics")
    assert {("0", "sm_active_ratio"), ("", "cpu_busy_ratio")} <= {
        (row["device"], row["metric"]) for row in metrics
    }
    assert {row["device"] for row in metrics} == {"0", ""}
    assert max(int(row["time_ns"]) for row in metrics) < 120e9


def test_without_nvml_the_host_is_still_sampled(tracing):
    tracing.node.play("not a scenario")
    process = tracing.start("print ready read", "--interval=100ms")
    eventually(lambda: tracing.file.exists() and tracing.file.stat().st_size and tracing.table("metrics"))
    assert "the cards' metrics are not recorded" in finish(process)[1]
    assert "memory_used_bytes" in [row["metric"] for row in tracing.table("metrics")]


def test_a_delay_leaves_out_the_start(tracing):
    started_ns = time.time_ns()
    process = tracing.start("kernel early 1 sync print ready read kernel late 1 sync", "--delay=0.7")
    process.stdout.readline()
    eventually(lambda: tracing.file.exists() and tracing.file.stat().st_size)
    # The first sample comes only once the delay is over, by when the tracer has had 100 ms to start.
    eventually(lambda: len({row["time_ns"] for row in tracing.table("metrics")}) >= 3)
    finish(process)
    assert "late" in tracing.names("kernel")
    assert tracing.summary()["origin_ns"] >= started_ns + 0.7e9


def test_a_delay_longer_than_the_command_is_explained(tracing):
    assert "ended before --delay was over" in tracing.record("kernel a 1 sync mark b", "--delay=1h").stderr
    assert tracing.table() == []


def test_after_the_duration_the_file_is_whole_and_the_command_goes_on(tracing):
    process = tracing.start("device 0 read kernel late 1 sync subscribe exit 4", "--duration=0.3")
    assert any("wrote" in line for line in process.stderr)
    written = tracing.file.read_bytes()
    assert finish(process, 4)[0] == "subscribed: 0\n"
    assert tracing.file.read_bytes() == written
    assert not any("cut short" in warning for warning in tracing.summary()["warnings"])


def test_the_commands_streams_folder_and_status_are_its_own(tracing, tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path)
    script = "cat; pwd; echo $PWD; echo mine >&2; exit 3"
    done = tracing.node.run("trace", "record", "--cwd=sub", "sh", "-c", script, stdin=b"typed\n", status=3)
    assert done.stdout == f"typed\n{tmp_path}/sub\n{tmp_path}/sub\n"
    assert [line for line in done.stderr.splitlines() if not line.startswith("gpuwhy: ")] == ["mine"]
    assert "may lose its GPU events" in done.stderr and "no process started CUDA" in done.stderr
    [tracing.file] = tmp_path.glob("gpuwhy-*.trace")
    assert tracing.summary()["devices"] == []


def test_neither_the_environment_nor_the_arguments_are_kept(tracing):
    tracing.record("kernel a 1 sync print hunter2", API_TOKEN="hunter2")
    raw, plain = tracing.file.read_bytes()[12:], b""
    while raw:
        size = int.from_bytes(raw[:4], "little")
        plain += subprocess.run(
            ["zstd", "-dc"], input=raw[4 : 4 + size], capture_output=True, check=True
        ).stdout
        raw = raw[4 + size :]
    assert b"cudaLaunchKernel" in plain
    assert b"hunter2" not in plain and b"API_TOKEN" not in plain


@pytest.mark.parametrize(
    ("variables", "steps", "told"),
    [
        ({"GPUWHY_CUPTI": "/missing/libcupti.so"}, "", "not traced: /missing/libcupti.so"),
        ({"GPUWHY_CUPTI": str(BUILD / "sim/libcuda.so.1")}, "", "is no CUPTI library"),
        ({"GPUWHY_SIM_CUPTI_VERSION": "12", "GPUWHY_CUPTI": str(CUPTI)}, "", "only those of CUDA 11 to 13"),
        ({"GPUWHY_SIM_CUPTI_FAULT": "old_driver"}, "", "may be newer than the driver"),
        ({}, "subscribe", "another tool holds CUPTI"),
    ],
)
def test_without_cupti_we_stand_down_and_say_so(tracing, variables, steps, told):
    done = tracing.record(f"{steps} mark m kernel a 1 sync print out exit 5", status=5, **variables)
    assert done.stdout == ("subscribed: 0\n" if steps else "") + "out\n"
    assert told in done.stderr
    assert told in tracing.summary()["warnings"][0]
    assert tracing.names("kernel", "mark") == ["m"]


def test_another_injected_tool_is_left_in_place(tracing):
    done = tracing.run("printenv", "CUDA_INJECTION64_PATH", CUDA_INJECTION64_PATH="/opt/other.so")
    assert done.stdout == "/opt/other.so\n"
    assert "another tool holds" in done.stderr and not tracing.file.exists()


def test_a_later_profiler_is_refused_and_one_that_takes_the_buffers_is_noticed(tracing):
    done = tracing.record("kernel a 1 sync take-buffers kernel b 1 sync", "--flush-interval=1h")
    assert done.stdout == "subscribed: 39\n"
    assert "another profiler may have taken it over" in done.stderr


@pytest.mark.parametrize(("path", "cause"), [("/dev/full", "No space left"), ("/missing/a", "No such file")])
def test_an_output_that_fails_leaves_the_command_alone(tracing, path, cause):
    tracing.file = path
    done = tracing.record("kernels 100 sync print out exit 6", status=6)
    assert done.stdout == "out\n"
    assert cause in done.stderr and "runs untraced" in done.stderr


def test_a_disk_that_fills_leaves_a_trace_that_opens(tracing):
    del tracing.node.environment["GPUWHY_SIM_CUDA_LOG"], tracing.node.environment["GPUWHY_SIM_LOG"]
    process = tracing.start(
        "kernel first 1 sync read kernels 5000 sync print out exit 6",
        "--trace=cuda",
        "--flush-interval=10ms",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
    )
    tracing.await_name("first")
    output, messages = finish(process, 6)
    assert output == "out\n" and "the trace ends there" in messages
    assert "first" in tracing.names("kernel")
    assert "cut short" in tracing.summary()["warnings"][0]


@pytest.mark.parametrize(("ending", "status"), [("_exit 3", 3), ("signal 9", 137)])
def test_what_was_flushed_before_an_abrupt_end_opens(tracing, ending, status):
    process = tracing.start(f"push open kernel before 7 sync read {ending}", "--flush-interval=10ms")
    tracing.await_name("before")
    assert "ended abruptly" in finish(process, status)[1]
    assert sorted(tracing.names("kernel", "range")) == ["before", "open"]
    assert "ended abruptly" in tracing.summary()["warnings"][0]


def test_a_signal_to_us_reaches_the_command(tracing):
    process = tracing.start("kernel a 1 sync print ready sleep 600000")
    process.stdout.readline()
    process.terminate()
    assert "wrote" in finish(process, 128 + signal.SIGTERM)[1]


def test_a_cupti_that_hangs_cannot_keep_the_command_from_ending(tracing):
    done = tracing.record("kernel a 1 sync exit 2", status=2, GPUWHY_SIM_CUPTI_FAULT="flush_hangs")
    assert "its last records are missing" in done.stderr


def test_a_reset_loses_nothing_and_closed_descriptors_harm_nothing(tracing):
    tracing.record("kernel kept 1 sync reset")
    assert tracing.names("kernel") == ["kept"]
    assert tracing.record("kernel a 1 sync close-files kernels 9 print out", "--force").stdout == "out\n"


def test_records_beyond_the_buffers_are_counted_and_shown(tracing):
    # While the first kernel runs, no buffer is complete and none comes back.
    del tracing.node.environment["GPUWHY_SIM_CUDA_LOG"]
    done = tracing.record("kernel endless 600000000 kernels 9999", "--trace=kernels", "--buffer-size=2MiB")
    assert "raise --buffer-size" in done.stderr and "had not ended" in done.stderr
    assert tracing.summary()["lost_records"] == 10000
    assert re.search(r"10,?000 records were", tracing.node.run("trace", "summary", tracing.file).stdout)


def test_a_recorder_that_is_held_up_costs_records_and_never_the_command(tracing):
    os.mkfifo(tracing.file)
    process = tracing.start("ranges 150000 print through read", "--trace=nvtx", "--buffer-size=2MiB")
    assert process.stdout.readline() == "through\n"
    process.stdin.write("\n")
    process.stdin.flush()
    copy = tracing.file.with_name("copy")
    copy.write_bytes(tracing.file.read_bytes())
    assert "raise --buffer-size" in finish(process)[1]
    tracing.file = copy
    summary = tracing.summary()
    assert summary["lost_records"] > 0
    assert abs(summary["event_count"] + summary["lost_records"] / 2 - 150000) < 50


@pytest.mark.parametrize(
    ("place", "variable"),
    [
        ("lib/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12", "VIRTUAL_ENV"),
        ("lib/python3.13/site-packages/nvidia/cu13/lib/libcupti.so.13", None),
        ("extras/CUPTI/lib64/libcupti.so.11.8", "CUDA_HOME"),
    ],
)
def test_cupti_is_found_in_pips_folders_and_the_toolkits(tracing, tmp_path, place, variable):
    prefix, driver = tmp_path / "env [1]", tmp_path / "driver"
    (prefix / place).parent.mkdir(parents=True)
    shutil.copy(CUPTI, prefix / place)
    driver.mkdir()
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        (driver / name).symlink_to(BUILD / "sim" / name)
    job = (tmp_path if variable else prefix) / "bin/python"
    job.parent.mkdir()
    shutil.copy(JOB, job)
    variables = {"LD_LIBRARY_PATH": str(driver), variable or "UNUSED": str(prefix), "HOME": str(tmp_path)}
    tracing.run(job, "kernel", "found", "1", "sync", **variables)
    assert tracing.names("kernel") == ["found"]
    report = strict_json(tracing.run("--check", "--json", job, **variables).stdout)
    assert report["ready"] and place in report["checks"][2]["message"]


def test_a_check_names_what_is_missing_and_runs_nothing(tracing):
    done = tracing.run("--check", "--cupti=/missing.so", "--cwd=/nowhere", "no-such-program", status=1)
    assert re.findall(r"FAULT +(\w+)", done.stdout) == ["cupti", "folder", "command"]
    assert "simulated: CUDA" in done.stdout and not tracing.file.exists()


def test_a_check_says_why_cuda_does_not_start(tracing):
    done = tracing.run("--check", status=1, GPUWHY_SIM_CUDA_FAULT="init_error=802")
    assert re.search(
        r"FAULT +driver +CUDA does not start \(error 802.*nvidia-fabricmanager", done.stdout, re.S
    )


def test_an_old_trace_is_replaced_only_with_force_and_a_command_that_starts(tracing):
    tracing.file.write_text("old")
    assert "job.2.trace" in tracing.run("true").stderr
    assert "command not found" in tracing.run("--force", "no-such-program", status=127).stderr
    assert tracing.file.read_text() == "old"
    tracing.run("--force", "true")
    assert tracing.table() == []


@pytest.mark.parametrize(
    "flags",
    ["--trace=osrt", "--delay=soon", "--buffer-size=1", "--ssh=-x", "--ssh=a,b", "--remote-command=x"],
)
def test_a_wrong_call_runs_nothing(tracing, flags):
    done = tracing.run(flags, "echo", "ran", status=2)
    assert done.stdout == "" and flags.split("=")[0] in done.stderr


def test_the_demo_needs_no_driver_and_opens_in_the_viewer(node, tmp_path):
    browser = tmp_path / "xdg-open"
    browser.write_text(f"#!/bin/sh\nenv > {tmp_path}/draft; mv {tmp_path}/draft {tmp_path}/opened\n")
    browser.chmod(0o755)
    file = tmp_path / "demo.trace"
    environment = node.environment | {"BROWSER": str(browser)}
    command = [GPUWHY, "trace", "record", "--demo", "--open", "-o", file]
    process = node.spawn(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any("http://127.0.0.1:" in line for line in process.stderr)
    eventually((tmp_path / "opened").exists)
    assert "INJECTION64" not in (tmp_path / "opened").read_text()
    process.terminate()
    assert (process.communicate(timeout=60)[0], process.returncode) == ("", 0)
    summary = node.json("trace", "summary", file)
    assert summary["simulated"] and len(summary["devices"][0]["steps"]) == 30
