"""`explain`: live, on the demos, on logs and on real recordings."""

import gzip
import os
import signal
import subprocess
import sys

import pytest
from driving import BUILD, CORPUS, GIB, finding_kinds, needs_corpus, strict_json

SLEEP = "import time\nprint(flush=True)\ntime.sleep(80)"
SPIN = "print(flush=True)\nwhile True: pass"
# A trainer that sleeps while its loader workers run.
WITH_WORKERS = """
import subprocess, sys, time
command = [sys.executable, "-c", sys.argv[1], *sys.argv[3:]]
for worker in [subprocess.Popen(command, stdout=-1) for _ in range(int(sys.argv[2]))]:
    worker.stdout.readline()
print(flush=True)
time.sleep(80)
"""
# Small scattered reads that bypass the page cache, as of a data set that does not fit in memory.
READ_DISK = """
import mmap, os, random, sys
fd, block = os.open(sys.argv[1], os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 1 << 20)
print(flush=True)
while True: os.preadv(fd, [block], random.randrange(31) << 20)
"""
LOW_ACTIVITY = 'load = "one_block"\nset = { utilization = 0.92, graphics_active = 0.92, sm_active = 0.1 }'


def job(node, program, *arguments, cpus=None):
    pin = (lambda: os.sched_setaffinity(0, cpus)) if cpus else None
    process = node.spawn_on_card(
        [sys.executable, "-c", program, *arguments], stdout=subprocess.PIPE, preexec_fn=pin
    )
    assert process.stdout.readline() == b"\n"
    return process.pid


def explain_live(node, card, pid, seconds):
    node.play(f"[[gpu]]\n{card}\n[[gpu.process]]\npid = {pid}\nmemory_mib = 4096", host="")
    return node.cards("explain", "--duration", seconds)[0]


def explain_demo(node, scenario, *arguments):
    return node.json("explain", f"--demo={node.play(scenario)}", *arguments)


def test_the_report_opens_with_the_answer(node):
    text = node.run("explain", "--demo=memory_bound").stdout
    assert text.startswith("SIMULATED: GPU 0 is memory-bound: memory bandwidth is at ")
    assert all(
        part in text
        for part in ("confidence", "why ", "1. Raise the batch size", "MMMMMMMM", "▆▆▆▆", "Not measured")
    )
    assert max(map(len, text.splitlines())) <= 80


def test_what_was_not_measured_is_named_with_a_way_to_get_it(node):
    gaps = {gap["what"]: gap["how"] for gap in node.json("explain", "--demo=busy")["unmeasured"]}
    assert "DCGM would add" in gaps["SM activity"] and "gpuwhy run" in gaps["throughput"]


def test_start_up_and_trailing_idle_time_do_not_outvote_the_job(node):
    phases = [(40, "holding", 100), (10, "matmul", 600), (50, "holding", 100)]
    scenario = "[[gpu]]\nloop = false\n" + "".join(
        f'[[gpu.phase]]\nseconds = {s}\nload = "{load}"\nset = {{ power_watts = {w} }}\n'
        for s, load, w in phases
    )
    report = explain_demo(
        node, scenario + "[[gpu.process]]\npid = 70001\nmemory_mib = 2048", "--duration", "100s"
    )
    [card] = report["gpus"]
    assert (card["verdict"]["kind"], card["samples"], card["peak_memory_bytes"]) == (
        "compute_bound",
        100,
        2 * GIB,
    )
    assert card["verdict"]["window_seconds"] == pytest.approx(10, abs=1)
    assert [phase["kind"] for phase in card["phases"] if phase["seconds"] > 2] == [
        "idle_holding",
        "compute_bound",
        "idle_holding",
    ]
    assert card["metrics"]["sm_active_ratio"] == pytest.approx(0.095, abs=0.002)
    assert card["metrics"]["energy_joules_total"] == pytest.approx(15000, rel=0.01)
    assert report["totals"]["idle_ratio"] == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("straggler", [[], [], ["straggler", "thermal_slowdown"], []]),
        ("hang", [["possible_hang"]] * 4),
        ("leak", [["memory_growth"]]),
        ("h100", [[]] * 8),
    ],
)
def test_findings_of_the_built_in_scenarios(node, scenario, expected):
    assert [finding_kinds(card) for card in node.cards("explain", f"--demo={scenario}")] == expected


def test_live_progress_goes_to_stderr_and_an_interrupt_reports_at_once(node):
    node.play('[[gpu]]\nload = "stream"')
    explaining = node.start("explain", "--json", "--duration", "1h", stderr=subprocess.PIPE)
    assert b"watching for 1 h" in explaining.stderr.readline()
    explaining.send_signal(signal.SIGTERM)
    assert strict_json(explaining.stdout.read())["gpus"][0]["verdict"]["kind"] == "memory_bound"
    assert explaining.wait() == 0


def test_real_workers_that_queue_for_their_one_core_starve_a_card_that_reads_92_percent(node):
    pid = job(node, WITH_WORKERS, SPIN, "4", cpus={min(os.sched_getaffinity(0))})
    card = explain_live(node, LOW_ACTIVITY, pid, 2)
    assert card["verdict"]["kind"] == "input_bound" and "cpu_saturated" in finding_kinds(card)
    [process] = card["processes"]
    assert (process["worker_count"], process["cpu_limit_cores"]) == (4, 1) and process["cpu_wait_cores"] > 2
    if os.cpu_count() > 1:
        assert "limited to 1" in " ".join(card["verdict"]["evidence"])


def test_a_real_pegged_loader_is_named(node):
    card = explain_live(node, LOW_ACTIVITY, job(node, WITH_WORKERS, SPIN, "1"), 2)
    [process] = card["processes"]
    if process["busiest_worker_cpu_cores"] < 0.9:
        pytest.skip("this machine is too busy to give the loader a whole core")
    assert card["verdict"]["kind"] == "input_bound" and "cpu_saturated" in finding_kinds(card)
    assert "loader workers" in card["verdict"]["advice"][0]


def test_real_workers_that_wait_for_the_disk_are_named(node):
    data = BUILD / f"disk-bound-{os.getpid()}.bin"  # A temporary folder may be in memory.
    try:
        with data.open("wb") as file:
            file.write(os.urandom(32 << 20))
            os.fsync(file.fileno())
        try:
            os.close(os.open(data, os.O_RDONLY | os.O_DIRECT))
        except OSError:
            pytest.skip("this file system has no direct reads")
        card = explain_live(node, 'load = "starved"', job(node, WITH_WORKERS, READ_DISK, "4", str(data)), 3)
    finally:
        data.unlink()
    [process] = card["processes"]
    if not process["disk_read_bytes_per_second"]:
        pytest.skip("these reads did not reach a disk")
    assert card["verdict"]["kind"] == "input_bound" and "disk_wait" in finding_kinds(card)
    assert "faster storage" in card["verdict"]["advice"][0]


@pytest.mark.parametrize(
    ("program", "evidence", "advice"),
    [(SPIN, "preprocessing", "before the job"), (SLEEP, "sleeps", "to end PID")],
)
def test_a_real_holder_that_preprocesses_is_told_from_one_that_sleeps(node, program, evidence, advice):
    verdict = explain_live(node, 'load = "holding"', job(node, program), 5.5)["verdict"]
    assert (verdict["kind"], verdict["confidence"]) == ("idle_holding", "high")
    assert evidence in verdict["evidence"][1] and advice in verdict["advice"][0]


def test_a_holder_that_works_on_another_card_is_not_to_be_ended(node):
    process = '[[gpu.process]]\npid = 70001\nuser = "ml"\ncommand = "train"\nmetrics = { cpu_cores = 0 }\n'
    verdict = explain_demo(node, f'[[gpu]]\nload = "holding"\n{process}[[gpu]]\nload = "matmul"\n{process}')[
        "gpus"
    ][0]["verdict"]
    assert "busy on another card, GPU 1" in verdict["evidence"][1]
    assert ["CUDA_VISIBLE_DEVICES" in line for line in verdict["advice"]] == [True]


def small_log():
    rows = [
        f"2026-01-31T12:00:{s:02}Z,{g},100,{0.9 if s < 30 else 0.01},0.8,0.2"
        for s in range(60)
        for g in (0, 1)
    ]
    return "\n".join(["timestamp,gpu,gpu_util_pct,sm_active,tensor_active,dram_active", *rows, ""]).encode()


def test_a_log_is_narrowed_by_card_and_time(node):
    [card] = node.cards(
        "explain",
        "-",
        "--gpu",
        "1",
        "--since",
        "12:00:30",
        "--until",
        "2026-01-31 12:00:39",
        stdin=gzip.compress(small_log()),
    )
    assert (card["index"], card["samples"], card["metrics"]["sm_active_ratio"], card["uuid"]) == (
        1,
        10,
        0.01,
        None,
    )
    assert (
        "runs from 2026-01-31 12:00:00"
        in node.run("explain", "-", "--since", "2027-01-01", stdin=small_log(), status=1).stderr
    )
    assert "no GPU 2" in node.run("explain", "-", "--gpu", "2", stdin=small_log(), status=2).stderr


def test_one_bad_file_does_not_hide_the_others(node):
    (log := node.folder / "log.csv").write_bytes(small_log())
    done = node.run("explain", "--json", node.folder / "missing.csv", log, status=1)
    assert "missing.csv" in done.stderr and len(strict_json(done.stdout)["gpus"]) == 2


def test_a_report_file_is_not_overwritten_without_force(node):
    (path := node.folder / "report.json").write_text("mine")
    assert "--force" in node.run("explain", "--demo", "--report", path, status=1).stderr
    assert path.read_text() == "mine"
    node.run("explain", "--demo", "--report", path, "--force")
    assert len(strict_json(path.read_bytes())["gpus"]) == 8


# The labels are model-labelled, from the workloads that the logs' authors describe.
@needs_corpus
@pytest.mark.parametrize(
    ("pattern", "index", "kinds", "also"),
    [
        ("dcgmi-dmon/t4_fp16-matmul*", 0, "compute_bound", None),
        ("dcgmi-dmon/t4_tiny-kernel-loop*", 0, "underfilled", None),
        (
            "dcgmi-dmon/h100_train-fp32-batch4*",
            0,
            "compute_bound",
            lambda c: "mixed precision" in c["verdict"]["advice"][0],
        ),
        (
            "dcgmi-dmon/h100_train-bf16-batch16*",
            0,
            "memory_bound",
            lambda c: c["verdict"]["runner_up"] == "compute_bound",
        ),
        ("dcgmi-dmon/h100_vllm-2rps*", 0, "memory_bound", None),
        (
            "dcgmi-dmon/h100_vllm-0.2rps*",
            0,
            "input_bound",
            lambda c: "memory_bound" in [p["kind"] for p in c["phases"]],
        ),
        ("dcgmi-dmon/v100_lstm.txt", 0, "underfilled", None),
        ("dcgmi-dmon/h100_idle_na-rows*", 0, "busy", lambda c: finding_kinds(c) == ["suspect_counter"]),
        ("dcgm-csv/h100_matmul-bf16*", 0, "compute_bound", lambda c: c["findings"] == []),
        ("dcgm-csv/rtx5090_pcie-copy*", 0, "communication_bound", lambda c: c["findings"] == []),
        (
            "smi-dmon/v100x2_llm-decode_load*",
            1,
            "memory_bound busy",
            lambda c: c["verdict"]["basis"] == "basic",
        ),
        ("smi-dmon/v100x2_llm-decode_idle*", 1, "idle", None),
        ("power-cap/*_n32_cap300w*", 1, "throttled busy", None),
        ("query-gpu-csv/a100_lstm_nounits*", 0, "idle_holding", None),
    ],
)
def test_verdicts_of_real_recordings(node, pattern, index, kinds, also):
    [path] = (CORPUS / "timeseries").glob(pattern)
    [card] = node.cards("explain", path, "--gpu", index)
    assert card["verdict"]["kind"] in kinds.split()
    assert also is None or also(card)


def test_not_even_force_lets_a_report_replace_its_input(node):
    (log := node.folder / "log.csv").write_bytes(small_log())
    node.run("explain", log, "--html", f"{node.folder}/./log.csv", "--force", status=2)
    node.run("run", "-o", node.folder / "new", "--report", node.folder / "new", "--", "true", status=2)
    assert log.read_bytes() == small_log()


def test_a_recording_too_fast_for_counters_says_so(node):
    node.run("record", "--demo=h100", "-o", node.folder / "fast", "--interval", "10ms", "--duration", "0.2")
    [gap] = node.json("explain", node.folder / "fast")["unmeasured"]
    assert "100 ms" in gap["how"]


@pytest.mark.parametrize(
    ("title", "in_utc"),
    [
        ("timestamp", "03:00"),
        ("timestamp_utc", "12:00"),
        ("Time (GMT)", "12:00"),
        ("Time (UTC+8)", "04:00"),
        ("Time (UTC \u221205:00)", "17:00"),
        ("timestamp [GMT+0530]", "06:30"),
        ("Time (UTC+5.5)", "06:30"),
        ("Time (UTC-3.30)", "15:30"),
        ("Time (UTC+5.75)", "06:15"),
        ("Date (UTC),Time", "12:00"),
    ],
)
def test_a_columns_title_gives_the_zone_of_its_times(node, title, in_utc):
    path = node.folder / "log.csv"
    day = "2026-01-31," if "," in title else "2026-01-31 "
    path.write_text(f"{title},gpu_util\n{day}12:00:00,50\n{day}12:00:01,50\n", encoding="utf-8")
    assert node.json("explain", path, TZ="JST-9")["time"].startswith(f"2026-01-31T{in_utc}:01")
