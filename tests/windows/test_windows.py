"""The Windows program, under Wine."""

import gzip
import itertools
import lzma
import shutil
import signal
import subprocess

import pytest
from driving import GIB, MIB, ROOT, strict_json
from serving import until
from wine import adapter, engine, memory

NVIDIA, RADEON, BASIC = 0xC4F0, 0xB750, 0xD001

GEFORCE = """
[[gpu]]
model = "rtx4090"
load = "train_fp32"
[[gpu.process]]
pid = 7000
memory_mib = "unavailable"
"""
NVIDIA_COUNTERS = [
    adapter(NVIDIA, 0x10DE, 0x18, "NVIDIA GeForce RTX 4090", dedicated_mib=24000),
    engine(NVIDIA, 7000, 9, "Cuda", 91),
    engine(NVIDIA, 7000, 3, "Copy", 12),
    engine(NVIDIA, 7004, 0, "3D", 4),
    memory(NVIDIA, 0, 5 * GIB),
    memory(NVIDIA, 0, 100 * MIB, "Shared"),
    memory(NVIDIA, 7000, 4 * GIB),
]
RADEON_ADAPTER = adapter(RADEON, 0x1002, 0x03, "AMD Radeon™ RX 7900 XTX")
RADEON_COUNTERS = [
    RADEON_ADAPTER,
    engine(RADEON, 8000, 0, "3D", 30),
    engine(RADEON, 8004, 0, "3D", 25),
    engine(RADEON, 8004, 2, "Compute 0", 40),
    engine(RADEON, 8000, 5, "Video Codec 0", 10),
    memory(RADEON, 0, 3 * GIB),
    memory(RADEON, 8000, 2 * GIB),
    memory(RADEON, 8004, 2 * GIB),
    memory(RADEON, 8008, 0),
]
NO_CARDS = [
    adapter(BASIC, 0x1414, 0xFFFFFFFF, "Microsoft Basic Render Driver", kind=5),
    adapter(BASIC + 1, 0x1002, 0xFFFFFFFF, "AMD Radeon™ RX 7900 XTX", kind=0x42),
]


def by_pid(card):
    return {process["pid"]: process for process in card["processes"]}


def test_any_vendors_card_shows_task_managers_figure(windows):
    windows.play(RADEON_COUNTERS + NO_CARDS)
    frame = windows.json()
    (card,) = frame["gpus"]
    assert frame["simulated"] is True
    assert (card["index"], card["vendor"], card["name"]) == (0, "amd", "AMD Radeon™ RX 7900 XTX")
    assert card["metrics"] == pytest.approx(
        {
            "utilization_ratio": 0.55,
            "graphics_engine_ratio": 0.55,
            "compute_engine_ratio": 0.4,
            "video_engine_ratio": 0.1,
            "memory_used_bytes": 3 * GIB,
            "memory_free_bytes": 5 * GIB,
            "memory_total_bytes": 8 * GIB,
            "shared_memory_total_bytes": 16 * GIB,
        }
    )
    assert card["absent"]["power_watts"] == "unsupported"
    assert {pid: (row["sm_ratio"], row["memory_bytes"]) for pid, row in by_pid(card).items()} == {
        8000: (0.3, 2 * GIB),
        8004: (0.4, 2 * GIB),
    }
    assert frame["host"]["metrics"]["memory_total_bytes"] > GIB
    text = windows.run().stdout
    assert "55%" in text and "3D 55% | compute 40% | video 10%" in text


@pytest.mark.parametrize(
    "fault", [[], ["fault D3DKMTOpenAdapterFromLuid C000000D"]], ids=["by bus", "by name"]
)
def test_an_nvidia_card_is_shown_once_with_sensors_and_engines(windows, fault):
    windows.play(RADEON_COUNTERS + NVIDIA_COUNTERS + fault, GEFORCE)
    geforce, radeon = windows.json()["gpus"]
    assert [(card["index"], card["vendor"]) for card in (geforce, radeon)] == [(0, "nvidia"), (1, "amd")]
    metrics = geforce["metrics"]
    assert (metrics["utilization_ratio"], metrics["copy_engine_ratio"]) == (0.91, 0.12)
    assert metrics["power_watts"] > 100 and metrics["shared_memory_used_bytes"] == 100 * MIB
    assert sorted(by_pid(geforce)) == [7000, 7004] and by_pid(geforce)[7000]["memory_bytes"] == 4 * GIB
    assert "VIOLATION" not in (windows.folder / "calls.log").read_text()


def test_cards_are_chosen_by_their_joined_indices(windows):
    windows.play(RADEON_COUNTERS + NVIDIA_COUNTERS, GEFORCE)
    assert [card["metrics"]["utilization_ratio"] for card in windows.json("--gpu", "0")["gpus"]] == [0.91]
    assert [card["vendor"] for card in windows.json("--gpu", "1")["gpus"]] == ["amd"]
    assert "no GPU 2" in windows.run("--gpu", "2", status=2).stderr


@pytest.mark.parametrize(
    ("driver", "words"),
    [
        ('init_error = "not_loaded"', "Device Manager"),
        ('[[driver.fault]]\ncall = "nvmlDeviceGetCount"\neffect = "crash"', "crashed"),
    ],
)
def test_a_failing_nvml_hides_no_card(windows, driver, words):
    windows.play(RADEON_COUNTERS + NVIDIA_COUNTERS, f"[driver]\n{driver}\n{GEFORCE}")
    frame = windows.json()
    assert [card["metrics"]["utilization_ratio"] for card in frame["gpus"]] == pytest.approx([0.55, 0.91])
    (error,) = frame["host"]["driver_errors"]
    assert words in error and "dmesg" not in error


@pytest.mark.parametrize(
    "fault",
    [
        "PdhAddEnglishCounterW C0000BB8",
        "PdhCollectQueryData crash",
        "PdhGetFormattedCounterArrayW hang",
        "PdhGetFormattedCounterArrayW 800007D2",
        "CreateDXGIFactory1 887A0004",
    ],
)
def test_failing_counters_hide_no_nvidia_card(windows, fault):
    windows.play([*NVIDIA_COUNTERS, f"fault {fault}"], GEFORCE)
    (card,) = windows.json()["gpus"]
    assert card["state"] == "ok" and card["metrics"]["utilization_ratio"] > 0.95
    assert "copy_engine_ratio" not in card["metrics"]


@pytest.mark.parametrize(("effect", "state"), [("crash", "lost"), ("hang", "unresponsive")])
def test_one_sick_card_costs_only_itself(windows, effect, state):
    sick = f'[[gpu]]\n[[gpu.fault]]\ncall = "nvmlDeviceGetUtilizationRates"\neffect = "{effect}"\n'
    windows.play([], GEFORCE + sick)
    assert [card["state"] for card in windows.json()["gpus"]] == ["ok", state]


def test_bad_counters_give_no_wrong_number(windows):
    luids = range(1, 6)
    windows.play(
        [adapter(luid, 0x8086, luid, "Intel Arc") for luid in luids]
        + [engine(1, 4, 0, "3D", 70), engine(1, 8, 0, "3D", 250)]
        + [engine(2, 4, 0, "3D", 5), engine(2, 8, 0, "3D", 1.8e13)]
        + [engine(3, 4, 0, "", 5), engine(3, 8, 0, "", 99, status=0xC0000BBA), memory(3, 0, 80 * GIB)]
        + [memory(4, 0, 0), r"counter 99 0 \GPU Engine(_Total)\Utilization Percentage"]
    )
    cards = windows.json()["gpus"]
    seen = [
        card["metrics"].get("utilization_ratio", card["absent"].get("utilization_ratio")) for card in cards
    ]
    assert seen == [1, "implausible", 0.05, 0, "unsupported"]
    assert cards[2]["absent"]["memory_used_bytes"] == "implausible"


def test_a_desktop_is_idle_and_decoding_is_work(windows):
    desktop = GEFORCE.replace("train_fp32", "idle") + 'type = "both"\n'
    windows.play(
        [NVIDIA_COUNTERS[0], engine(NVIDIA, 7000, 0, "3D", 6), memory(NVIDIA, 7000, 200 * MIB)]
        + [RADEON_ADAPTER, engine(RADEON, 8000, 5, "Video Codec 0", 45)],
        desktop,
    )
    assert [card["verdict"]["kind"] for card in windows.json()["gpus"]] == ["idle", "busy"]


def frames_until(watching, reached):
    for line in itertools.islice(watching.stdout, 300):
        if reached(cards := strict_json(line)["gpus"]):
            return cards
    raise AssertionError("never reached")


def test_watch_follows_the_counters_and_ends_on_ctrl_c(windows):
    windows.play(RADEON_COUNTERS + NVIDIA_COUNTERS)
    watching = windows.start("--json", "--watch=0.2")
    frames_until(watching, lambda cards: len(cards[0]["processes"]) == 2)
    windows.play([engine(RADEON, 9000, 0, "3D", 77), memory(RADEON, 0, GIB)])
    radeon, geforce = frames_until(
        watching, lambda cards: cards[0]["metrics"].get("utilization_ratio") == 0.77
    )
    assert list(by_pid(radeon)) == [9000] and geforce["state"] == "lost"
    watching.send_signal(signal.SIGINT)
    watching.communicate(timeout=60)
    assert watching.returncode == 0


def test_processes_are_named(windows):
    # Wine hands out small PIDs, so the program itself is among these.
    windows.play([RADEON_ADAPTER, *(engine(RADEON, pid, 0, "Compute", 0.01) for pid in range(4, 4000, 4))])
    (card,) = windows.json()["gpus"]
    ours = [row for row in card["processes"] if "gpuwhy" in (row["command"] or "")]
    assert len(card["processes"]) == 999 and len(ours) >= 2
    assert all(row["user"] and row["host_memory_bytes"] > 0 and row["cpu_cores"] >= 0 for row in ours)


def test_no_process_outlives_a_killed_program(windows):
    windows.play([], GEFORCE + '[[gpu.fault]]\ncall = "nvmlDeviceGetUtilizationRates"\neffect = "hang"\n')
    watching = windows.start("--json", "--watch=0.2")
    frames_until(watching, bool)
    assert windows.count_running() >= 2
    watching.kill()
    until(lambda: not windows.count_running(), "the end of its processes")


def test_a_closed_pipe_ends_it_quietly(windows):
    windows.play(RADEON_COUNTERS)
    watching = windows.start("--watch=0.1")
    watching.stdout.readline()
    watching.stdout.close()
    assert (watching.wait(timeout=60), watching.stderr.read()) == (141, b"")


def test_explain_watches_live(windows):
    windows.play(NVIDIA_COUNTERS, GEFORCE)
    (card,) = windows.json("explain", "--duration", "0.6")["gpus"]
    assert card["samples"] >= 2 and card["metrics"]["compute_engine_ratio"] == pytest.approx(0.91)


def test_explain_reads_logs_and_writes_reports(windows):
    log = (ROOT / "tests/logs/fixtures/typeperf.csv").read_bytes()
    (windows.folder / "журнал 日本.csv").write_bytes(log)
    (windows.folder / "report é.json").write_text("old")
    for stdin, name in [
        (b"", "журнал 日本.csv"),
        (b"", "*.csv"),
        (gzip.compress(log), "-"),
        (log.decode().encode("utf-16"), "-"),
    ]:
        report = windows.json("explain", name, "--report", "report é.json", "--force", stdin=stdin)
        assert report["gpus"][0]["metrics"]["utilization_ratio"] == pytest.approx(0.9)
        assert strict_json((windows.folder / "report é.json").read_bytes()) == report
    assert not list(windows.folder.glob("*.part"))
    assert windows.json("explain", f"Z:{ROOT}/tests/logs/fixtures/query.csv")["gpus"]


def test_smi_gives_nvmls_figures_and_our_own(windows):
    windows.play(NVIDIA_COUNTERS, GEFORCE)
    query = ("--query-gpu=index,name,memory.total,compute_engine_ratio", "--format=csv,noheader,nounits")
    assert windows.run("smi", *query).stdout == "0, NVIDIA GeForce RTX 4090, 24564, 0.91\n"
    assert "NVIDIA-SMI" in windows.run("smi").stdout
    assert len(windows.run("smi", "dmon", "-c", "2").stdout.splitlines()) == 4
    windows.run("smi", "-q", "-x", "-f", "report é.xml")
    assert (windows.folder / "report é.xml").read_text().count("<gpu id=") == 1
    assert "administrator" in windows.run("smi", "-pl", "200", status=1).stderr
    twin = shutil.copy(windows.prefix.program, windows.folder / "Nvidia-Smi.exe")
    assert windows.run("-L", program=twin).stdout.startswith("GPU 0: NVIDIA GeForce RTX 4090 (UUID: GPU-")


def test_smi_outlives_a_crash_and_a_missing_library(windows):
    windows.run("smi", status=12)
    windows.play([], '[[gpu]]\n[[gpu.fault]]\ncall = "nvmlDeviceGetName"\neffect = "crash"\n' + GEFORCE)
    assert "GPU 1: NVIDIA GeForce RTX 4090" in windows.run("smi", "-L", status=255).stdout


def test_what_it_cannot_do_is_said(windows):
    assert "--demo" in windows.run(status=1).stderr
    assert "WSL2" in windows.run("top", status=1).stderr
    assert "xz" in windows.run("explain", "-", stdin=lzma.compress(b"a,b\n"), status=1).stderr
    assert "XML" in windows.run("explain", f"Z:{ROOT}/tests/logs/fixtures/query.xml", status=1).stderr
    assert "directory" in windows.run("explain", ".", status=1).stderr
    assert "cannot write" in windows.run("explain", "--demo", "--html", r"no\such.html", status=1).stderr
    usage = windows.run("--help").stdout
    assert "doctor" in usage and "serve" not in usage and "--ssh" not in usage


def test_the_zip_has_the_demo_and_needs_only_windows(windows):
    windows.play([], GEFORCE)
    assert len(windows.json("--demo")["gpus"]) == 8
    assert windows.json("explain", "--demo=input_bound")["gpus"][0]["verdict"]["kind"] == "input_bound"
    folder = windows.prefix.program.parent
    assert "zlib" in (folder / "THIRD-PARTY-NOTICES.txt").read_text()
    for binary in ("gpuwhy.exe", "sim/nvml.dll"):
        headers = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", folder / binary], text=True)
        needed = {line.split()[-1].lower() for line in headers.splitlines() if "DLL Name:" in line}
        assert needed and needed <= {"advapi32.dll", "kernel32.dll", "msvcrt.dll", "ntdll.dll"}


def test_doctor_reports_who_may_profile(windows):
    def profiling():
        checks = windows.json("doctor")["checks"]
        (check,) = [check for check in checks if "RmProfilingAdminOnly" in check["message"]]
        return check["status"], check["message"].split(":")[0].split(" is ")[1]

    key = r"HKLM\SYSTEM\CurrentControlSet\Services\nvlddmkm\Global\NVTweak"
    windows.play(NVIDIA_COUNTERS, GEFORCE)
    assert profiling() == ("note", "not set, which means 1")
    for value, status in (("0", "ok"), ("1", "note")):
        windows.run(
            "add", key, "/v", "RmProfilingAdminOnly", "/t", "REG_DWORD", "/d", value, "/f", program="reg"
        )
        assert profiling() == (status, value)
    windows.run("delete", key, "/f", program="reg")


@pytest.mark.parametrize(
    ("lines", "nvml", "status", "reasons"),
    [
        (RADEON_COUNTERS, None, 0, []),
        (NO_CARDS, None, 1, ["no_card"]),
        (NVIDIA_COUNTERS, None, 3, ["nvml_missing"]),
        ([*RADEON_COUNTERS, "fault PdhAddEnglishCounterW C0000BB8"], None, 3, ["pdh_failed"]),
        (NVIDIA_COUNTERS, '[driver]\ninit_error = "not_loaded"\n' + GEFORCE, 3, ["nvml_failed"]),
        ([], "[[gpu]]\nset = { remapped_failure = 1 }", 3, ["row_remap_failed"]),
    ],
)
def test_doctor_finds_the_broken_link(windows, lines, nvml, status, reasons):
    windows.play(lines, nvml)
    checks = windows.json("doctor", status=status)["checks"]
    assert [check["reason"] for check in checks if check["status"] in ("warning", "fault")] == reasons
