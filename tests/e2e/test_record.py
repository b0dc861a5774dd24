"""`record` and `history`."""

import csv
import io
import os
import pty
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import datetime

import pytest
from driving import MIB, strict_json
from serving import until

TWO_CARDS = """
[[gpu]]
model = "h100"
load = "matmul"
[[gpu.process]]
pid = 4242
memory_mib = 2048
user = "@ml"
command = '=HYPERLINK("x"), y;+1'
[[gpu]]
model = "a100"
"""

LOG = """timestamp, index, name, utilization.gpu [%], power.draw [W]
2026/01/31 12:00:01.000, 0, -A100, 10 %, 100.25 W
2026/01/31 12:00:02.000, 0, -A100, 20 %, [N/A]
2026/01/31 12:00:03.000, 0, -A100, 30 %, 300.00 W
2026/01/31 12:00:04.000, 0, -A100, 50 %, 400.00 W
"""


def rows(node, *arguments):
    return list(csv.DictReader(io.StringIO(node.run("history", *arguments, "--csv").stdout)))


def lines(node, *arguments):
    return [strict_json(line) for line in node.run("history", *arguments, "--json").stdout.splitlines()]


def seconds(row):
    return datetime.fromisoformat(row["time"].replace("Z", "+00:00")).timestamp()


def start_recording(node, path, *arguments, **options):
    recorder = node.start("record", "-o", path, *arguments, stderr=subprocess.PIPE, **options)
    assert any(b"Ctrl-C stops" in line for line in recorder.stderr)
    return recorder


def samples_taken(node):
    return sum(call.startswith("nvmlDeviceGetUtilizationRates 0") for call in node.calls())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.gpuwhy"


@pytest.fixture
def recording(node, path):
    node.play(TWO_CARDS)
    assert node.run("record", "-o", path, "--interval", "100ms", "--duration", "300ms").stdout == ""
    return path


@pytest.fixture
def log(tmp_path):
    made = tmp_path / "smi.log"
    made.write_text(LOG)
    return made


def test_a_recording_gives_back_what_the_snapshot_shows(node, recording):
    assert node.violations() == []
    assert recording.stat().st_mode & 0o777 == 0o600
    live, kept = node.json(), lines(node, recording)[0]
    assert kept.keys() == live.keys() and kept["simulated"]
    for live_card, kept_card in zip(live["gpus"], kept["gpus"], strict=True):
        assert kept_card.keys() == live_card.keys()
        assert kept_card["absent"] == live_card["absent"]
        assert kept_card["metrics"]["memory_used_bytes"] == live_card["metrics"]["memory_used_bytes"]
    assert kept["gpus"][0]["verdict"]["kind"] == "compute_bound"
    assert kept["gpus"][0]["processes"][0]["command"] == '=HYPERLINK("x"), y;+1'


def test_csv_has_the_catalogues_names_and_empty_cells_for_absent_readings(node, recording):
    h100, a100 = rows(node, recording)[:2]
    assert list(h100)[:5] == ["time", "gpu", "uuid", "name", "simulated"]
    assert (h100["gpu"], h100["simulated"], h100["power_limit_watts"]) == ("0", "true", "700")
    assert float(h100["sm_active_ratio"]) > 0.8 and int(h100["host_cpu_count"]) > 0
    assert a100["sm_active_ratio"] == ""
    narrowed = rows(node, recording, "--gpu", a100["uuid"], "--metrics", "power_watts,host_cpu_count")
    assert list(narrowed[0])[5:] == ["power_watts", "host_cpu_count"]
    assert {row["gpu"] for row in narrowed} == {"1"}


def test_text_never_becomes_a_formula(node, recording, log):
    process = rows(node, recording, "--processes")[0]
    assert (process["user"], process["command"]) == ("'@ml", "'=HYPERLINK(\"x\"), y;'+1")
    assert process["memory_bytes"] == str(2048 * MIB)
    assert rows(node, log)[0]["name"] == "'-A100"


def test_events_of_a_recording(node, recording):
    (event,) = lines(node, recording, "--events")
    assert (event["kind"], event["gpu"], event["details"]["pid"]) == ("process_appeared", 0, "4242")
    assert event["simulated"]
    assert rows(node, recording, "--events", "--gpu", "1") == []
    assert "process 4242" in node.run("history", recording, "--events").stdout


def test_below_100_ms_nothing_that_blocks_is_read(node, path):
    node.play(TWO_CARDS)
    assert "left out" in node.run("record", "-o", path, "--interval", "10ms", "--duration", "200ms").stderr
    assert [call for call in node.calls() if "Gpm" in call or "PcieThroughput" in call] == []
    first = rows(node, path)[0]
    assert first["sm_active_ratio"] == "" and float(first["power_watts"]) > 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stop_signal_keeps_every_frame(node, path, stop):
    node.play(TWO_CARDS)
    recorder = start_recording(node, path, "--gpu", "0", "--interval", "100ms")
    until(lambda: samples_taken(node) >= 4)
    recorder.send_signal(stop)
    said = recorder.communicate(timeout=30)[1].decode()
    assert recorder.returncode == 0
    kept = len(rows(node, path))
    assert f"recorded {kept} frames" in said and kept >= samples_taken(node) - 1


def test_kill_9_loses_less_than_5_s_and_readers_do_no_harm(node, path, tmp_path):
    node.play(TWO_CARDS)
    recorder = start_recording(node, path, "--gpu", "0", "--interval", "100ms")
    until(lambda: len(lines(node, path, "--metrics", "power_watts")) >= 55)
    assert "another gpuwhy is writing" in node.run("record", "-o", path, "--demo", "--force", status=1).stderr
    with_some_unwritten = samples_taken(node) + 7
    until(lambda: samples_taken(node) >= with_some_unwritten)
    killed = time.time()
    recorder.kill()
    assert recorder.wait() == -signal.SIGKILL
    kept = rows(node, path)
    assert killed - seconds(kept[-1]) < 5
    copy = shutil.copy(path, tmp_path / "copy")
    os.chmod(copy, 0o400)
    assert rows(node, copy) == kept


def test_a_full_disk_ends_the_recording_and_leaves_it_whole(node, path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (48_000, 48_000))

    recorder = start_recording(node, path, "--demo", "--interval", "100ms", preexec_fn=limit)
    said = recorder.stderr.readline().decode()
    failed = time.time()
    assert recorder.wait(timeout=30) == 1
    assert str(path) in said and "disk is full" in said
    assert list(path.parent.glob("*-journal")) == []
    assert failed - seconds(rows(node, path)[-1]) < 5


def test_keep_age_deletes_old_frames(node, path):
    node.run(
        "record", "-o", path, "--demo=h100", "--interval", "200ms", "--duration", "3s", "--keep-age", "1s"
    )
    kept = rows(node, path)
    assert seconds(kept[-1]) - seconds(kept[0]) < 2


def test_progress_shows_on_a_terminal(node, path):
    ours, theirs = pty.openpty()
    assert node.start("record", "-o", path, "--demo", "--duration", "1ms", stderr=theirs).wait(30) == 0
    os.close(theirs)
    assert b"\r1 frame in" in os.read(ours, 4096)
    os.close(ours)


def test_an_existing_file_needs_force_and_a_newer_one_is_untouched(node, recording):
    before = recording.read_bytes()
    assert "--force" in node.run("record", "-o", recording, status=1).stderr
    node.run("record", "-o", recording, "--force", "--demo=mismatch", status=1)
    node.run("history", recording, "-o", recording, "--force", status=2)
    assert recording.read_bytes() == before
    node.run("record", "-o", recording, "--force", "--gpu", "1", "--duration", "1ms")
    assert {row["gpu"] for row in rows(node, recording)} == {"1"}

    with closing(sqlite3.connect(recording)) as database:
        database.execute("PRAGMA user_version = 2")
    before = recording.read_bytes()
    assert "newer" in node.run("history", recording, status=1).stderr
    assert "newer" in node.run("record", "-o", recording, "--force", status=1).stderr
    assert recording.read_bytes() == before


def test_a_log_as_a_table_and_in_steps(node, log):
    assert node.run("history", "-", "--until", "12:00:02", stdin=LOG.encode()).stdout.splitlines() == [
        "2026-01-31 UTC",
        "TIME          GPU  UTIL  POWER",
        "12:00:01.000    0  10 %  100 W",
        "12:00:02.000    0  20 %      -",
    ]
    stepped = [
        (row["time"], row["utilization_ratio"], row["power_watts"]) for row in rows(node, log, "--step", "2s")
    ]
    assert stepped == [
        ("2026-01-31T12:00:02.000Z", "0.15", "100.25"),
        ("2026-01-31T12:00:04.000Z", "0.4", "350"),
    ]


def test_an_export_appears_whole_and_reads_back(node, log, tmp_path):
    export = tmp_path / "out.csv"
    node.run("history", log, "-o", export)
    assert export.read_text() == node.run("history", log, "--csv").stdout
    assert [row["power_watts"] for row in rows(node, export)] == ["100.25", "", "300", "400"]
    assert "--force" in node.run("history", log, "-o", export, status=1).stderr
    before = export.read_text()
    node.run("history", log, "-o", export, "--force", "--gpu", "7", status=2)
    assert export.read_text() == before and list(tmp_path.glob("*.part")) == []
    assert "No space left" in node.run("history", log, "-o", "/dev/full", status=1).stderr


def test_demo_is_marked_and_mig_instances_are_not_dropped_silently(node):
    table = node.run("history", "--demo=mig", "--step", "1m").stdout
    assert "simulated" in table and " 0.1 " in table
    assert "--instances" in node.run("history", "--demo=mig", "--csv").stderr
    assert [row["instance"] for row in rows(node, "--demo=mig", "--instances")[:5]] == ["", "0", "1", "3", ""]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("record", "-o FILE"),
        ("record -o - --demo", "pipe"),
        ("record -o /none/a --interval 9ms", "the least is 10 ms"),
        ("record -o /none/a --keep-size 1K", "the least is 256 KiB"),
        ("history --demo --data-dir x", "--demo"),
        ("history --demo --csv --json", "does not go with"),
        ("history --demo --metrics power", "try power_watts"),
        ("history --demo --processes --metrics power_watts", "no metric of a process"),
    ],
)
def test_wrong_calls(node, arguments, words):
    assert words in node.run(*arguments.split(), status=2).stderr
