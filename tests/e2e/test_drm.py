"""AMD's and Intel's cards, alone and beside NVIDIA's, and cards that are suspended."""

import os
import re
import shutil
import signal

import pytest
from driving import CORPUS, GIB, MIB, finding_kinds, needs_corpus, strict_json
from serving import serve
from sysfs import Machine, fdinfo, write

TRAINING = '[[gpu]]\nload = "matmul"\n'


@pytest.fixture
def machine(node):
    return Machine(node)


def frames_of(node):
    for line in node.start("--json", "--watch=0.1", "--count", "300").stdout:
        yield strict_json(line)


def reach(frames, state, card=0):
    return next(frame["gpus"][card] for frame in frames if frame["gpus"][card]["state"] == state)


def held_in(card, *patterns, scale=1):
    found = [path for pattern in patterns for path in card.glob(pattern)]
    return int(found[0].read_text().strip("\0\n")) * scale if found else None


def starred(levels):
    found = re.search(r"(\d+)Mhz \*", levels.read_text()) if levels.exists() else None
    return int(found[1]) * 1e6 if found else None


@needs_corpus
@pytest.mark.parametrize("lost", [[], ["device/uevent"], ["device/uevent", "device/hwmon/*/name"]])
def test_every_recorded_tree_gives_the_values_in_its_files(node, machine, lost):
    names = sorted(path.name.removesuffix(".tar.xz") for path in (CORPUS / "sysfs").glob("*.tar.xz"))
    trees = [machine.recorded(name, number) for number, name in enumerate(names)]
    for path in [path for tree in trees for pattern in lost for path in tree.glob(pattern)]:
        path.unlink()
    snapshot = node.json()
    assert snapshot["host"]["driver_errors"] == []
    assert len({card["uuid"] for card in snapshot["gpus"]}) == len(names) >= 16
    hwmon = "device/hwmon/*/"
    for name, tree, card in zip(names, trees, snapshot["gpus"], strict=True):
        assert (card["vendor"], card["state"]) == (name.split("_")[0], "ok")
        expected = {
            "utilization_ratio": held_in(tree, "device/gpu_busy_percent", scale=0.01),
            "memory_busy_ratio": held_in(tree, "device/mem_busy_percent", scale=0.01),
            "memory_used_bytes": held_in(tree, "device/mem_info_vram_used"),
            "memory_total_bytes": held_in(tree, "device/mem_info_vram_total"),
            "shared_memory_used_bytes": held_in(tree, "device/mem_info_gtt_used"),
            "power_watts": held_in(tree, hwmon + "power1_average", scale=1e-6),
            "power_limit_watts": held_in(tree, hwmon + "power1_cap", hwmon + "power?_max", scale=1e-6),
            "energy_joules_total": held_in(
                tree, hwmon + "energy1_input", hwmon + "energy2_input", scale=1e-6
            ),
            "temperature_celsius": held_in(tree, hwmon + "temp1_input", hwmon + "temp2_input", scale=1e-3),
            "fan_speed_hertz": held_in(tree, hwmon + "fan1_input", scale=1 / 60),
            "memory_clock_hertz": held_in(tree, hwmon + "freq2_input")
            or starred(tree / "device/pp_dpm_mclk"),
            "sm_clock_hertz": held_in(tree, "gt_cur_freq_mhz", "device/tile0/gt0/freq0/cur_freq", scale=1e6)
            or held_in(tree, hwmon + "freq1_input"),
        }
        assert {key: card["metrics"].get(key) for key in expected} == pytest.approx(expected, rel=1e-4), name
        assert "implausible" not in card["absent"].values(), name
        assert finding_kinds(card) == [], name


@needs_corpus
def test_every_recorded_client_gives_the_values_in_its_file(node, machine):
    machine.card(5)
    machine.recorded("intel_tigerlake", 6)
    machine.recorded("amd_rx7800xt", 7)  # At the NPU's address.
    for pid, name in enumerate(["amdgpu_llama-server", "xe_active", "amdxdna_npu"], 100):
        machine.process(pid, (CORPUS / "fdinfo" / f"{name}.txt").read_text())
    [llama], [xe], none = (card["processes"] for card in node.cards())
    assert (llama["pid"], llama["type"], llama["name"]) == (100, "both", "python")
    assert (llama["memory_bytes"], llama["shared_memory_bytes"]) == (29971892 * 1024, 395148 * 1024)
    assert (xe["pid"], xe["type"], xe["memory_bytes"]) == (101, "graphics", 1325340 * 1024)
    assert none == []


def test_a_bare_tree_has_a_name_and_its_drivers_clients_unless_another_card_could_have_them(node, machine):
    (machine.card(0) / "uevent").unlink()
    machine.process(100, fdinfo("amdgpu", "0000:c5:00.0", 7, resident_vram="12 MiB"))
    [card] = node.cards()
    assert (card["name"], card["driver"], card["pci_bus_id"]) == ("AMD GPU", "amdgpu", None)
    assert [process["memory_bytes"] for process in card["processes"]] == [12 * MIB]
    machine.card(5)
    assert [len(card["processes"]) for card in node.cards()] == [0, 1]


@pytest.mark.threaded
def test_nvidias_cards_keep_their_indices_and_the_others_follow(node, machine):
    node.play(TRAINING * 2, host="")
    machine.card(0, "i915")
    machine.card(10)
    machine.card(2, "ast")
    cards = node.cards()
    assert [(card["index"], card["vendor"], card["driver"]) for card in cards] == [
        (0, "nvidia", None),
        (1, "nvidia", None),
        (2, "intel", "i915"),
        (3, "amd", "amdgpu"),
    ]
    assert [card["uuid"] for card in node.cards("--gpu", f"1,{cards[3]['uuid']}")] == [
        cards[1]["uuid"],
        cards[3]["uuid"],
    ]
    assert [card["vendor"] for card in node.cards(GPUWHY_VENDORS="AMD")] == ["amd"]
    assert "'radeon' is no vendor" in node.run(GPUWHY_VENDORS="radeon", status=2).stderr
    assert {card["vendor"] for card in node.cards("--demo")} == {"nvidia"}


def test_a_broken_nvidia_driver_is_named_and_hides_nothing(node, machine):
    node.play(TRAINING, host="", top='[driver]\ninit_error = "mismatch"')
    machine.nvidia("0000:01:00.0", "active")
    machine.card(0)
    snapshot = node.json()
    assert [(card["index"], card["state"]) for card in snapshot["gpus"]] == [(1, "ok")]
    assert "version mismatch" in snapshot["host"]["driver_errors"][0]
    assert "version mismatch" in node.run().stdout
    assert "version mismatch" in node.run("--gpu", "0", status=1).stderr
    assert "version_mismatch" in [check["reason"] for check in node.json("doctor", status=3)["checks"]]
    agent = serve(node)
    scrape = agent.scrape_until(lambda s: s.values("gpuwhy_gpu_power_watts") == [150])
    assert scrape.value("gpuwhy_agent_driver_up") == 0
    assert [problem["kind"] for problem in agent.health()["problems"]] == ["driver_down"]


def test_a_file_that_never_answers_costs_only_its_card(node, machine):
    node.play(TRAINING, host="")
    os.mkfifo(machine.card(0) / "pcie_bw")
    busy = machine.card(1) / "gpu_busy_percent"
    busy.unlink()
    os.mkfifo(busy)
    assert [card["state"] for card in node.cards()] == ["ok", "ok", "unresponsive"]


def test_a_suspended_card_is_not_read_until_it_wakes_and_one_that_goes_is_lost(node, machine):
    device = machine.card(0, files={"power/runtime_status": "suspended", "drm/renderD128/dev": "226:128"})
    machine.process(100, "")
    # Reading any of these would block.
    for path in (device / "gpu_busy_percent", device / "max_link_width", machine.proc / "100/fdinfo/3"):
        path.unlink(missing_ok=True)
        os.mkfifo(path)
    frames = frames_of(node)
    card = next(frames)["gpus"][0]
    assert (card["state"], card["metrics"], card["findings"]) == ("suspended", {}, [])
    write(machine.proc, {"100/fdinfo/3": ""})
    write(device, {"gpu_busy_percent": 5, "max_link_width": 16, "power/runtime_status": "active"})
    assert reach(frames, "ok")["metrics"]["utilization_ratio"] == 0.05
    device.rename(node.folder / "unplugged")
    assert reach(frames, "lost")["uuid"] == card["uuid"]


@pytest.mark.threaded
def test_nvidias_library_is_not_started_for_a_suspended_card(node, machine):
    node.play(TRAINING, host="")
    address = node.cards()[0]["pci_bus_id"]
    node.log.unlink()
    device = machine.nvidia(address[4:].lower(), "suspended")
    frames = frames_of(node)
    card = next(frames)["gpus"][0]
    assert (card["state"], card["vendor"], card["pci_bus_id"]) == ("suspended", "nvidia", address)
    assert not node.log.exists()
    write(device, {"power/runtime_status": "active"})
    awake = reach(frames, "ok")
    assert awake["verdict"]["basis"] == "counters"
    write(device, {"power/runtime_status": "suspended"})
    assert reach(frames, "suspended")["uuid"] == awake["uuid"]
    calls = node.calls()
    for _ in range(3):
        next(frames)
    assert node.calls() == calls


def test_amds_power_cap_is_set_and_reset_beside_other_cards(node, machine):
    node.play(TRAINING, host="")
    node.environment["GPUWHY_SIM_LIMITS"] = str(node.folder)
    cap = machine.card(0) / "hwmon/hwmon3/power1_cap"
    machine.card(1, "i915")
    node.run("power", "set", "80%")
    assert int(cap.read_text()) == 200_000_000
    assert [card["metrics"].get("power_limit_watts") for card in node.cards()] == [560, 200, None]
    assert "outside the range" in node.run("power", "set", "90", "--gpu", "1", status=1).stderr
    assert "whole watts" in node.run("power", "set", "212.5", "--gpu", "1", status=1).stderr
    assert "no power limit" in node.run("power", "set", "30", "--gpu", "2", status=1).stderr
    node.run("power", "reset")
    assert int(cap.read_text()) == 250_000_000


def test_what_is_nvidias_stays_nvidias(node, machine):
    node.play("[[gpu]]\n", host="")
    machine.card(
        0, files={"gpu_busy_percent": 0, "mem_info_vram_used": 20 * MIB, "unique_id": "6d7e1ef9b172dd"}
    )
    machine.card(1)
    nvidia, _, busy = node.cards()
    assert node.run("free").stdout == nvidia["uuid"] + "\n"
    assert node.json("free", "--vendor", "amd")["rocr_visible_devices"] == "GPU-006d7e1ef9b172dd"
    assert "rocprofv3" in busy["verdict"]["advice"][0]
    assert node.run("zabbix", "nvidia.smi.discovery").stdout.count("GPU-") == 1
    assert node.run("smi", "-L").stdout.count("GPU-") == 1
    agent = serve(node, config="[dcgm]\nenabled = true")
    scrape = agent.scrape_until(lambda s: len(s.values("DCGM_FI_DEV_POWER_USAGE")) > 0)
    assert len(scrape.values("DCGM_FI_DEV_POWER_USAGE")) == 1
    assert len(scrape.rows("gpuwhy_gpu_info", vendor="amd", driver="amdgpu")) == 2


def test_a_rocm_job_reaches_ps_the_ledger_and_a_recording(node, machine):
    machine.card(0)
    machine.process(100, fdinfo("amdgpu", "0000:c0:00.0", 7, resident_vram="12 KiB"))
    write(machine.sys / "class/kfd/kfd", {"proc/100/vram_4242": 3 * GIB})
    [process] = node.json("ps")["processes"]
    assert (process["pid"], process["type"], process["memory_bytes"]) == (100, "compute", 3 * GIB)

    recording = node.folder / "job.gpuwhy"
    node.run("record", "-o", recording, "--interval", "0.1", "--duration", "0.3")
    [card] = node.cards("explain", recording)
    assert (card["vendor"], card["driver"], card["metrics"]["power_watts"]) == ("amd", "amdgpu", 150)
    report = node.run("explain", recording).stdout.lower()
    assert [word for word in ("nvidia", "dcgm", "cuda", "hopper") if word in report] == []

    agent = serve(node)
    agent.wait_for_samples(4)
    agent.stop()
    [row] = node.json("usage", "--by", "card", "--data-dir", node.folder / "data")["rows"]
    assert row["busy_gpu_seconds"] == pytest.approx(0.97 * row["allocated_gpu_seconds"], rel=0.02)


def test_kill_ends_a_process_that_holds_a_render_node(node, machine):
    machine.card(0)
    del node.environment["GPUWHY_PROCFS"]
    if os.readlink("/proc/self/ns/pid") != "pid:[4026531836]":
        pytest.skip("KFD's PIDs are the host's, and this is another PID namespace")
    device = node.folder / "dev/dri/renderD128"
    device.parent.mkdir(parents=True)
    with device.open("w") as held:
        job = node.spawn([shutil.which("sleep"), "60"], pass_fds=[held.fileno()])
    write(machine.sys / "class/kfd/kfd", {f"proc/{job.pid}/vram_1": GIB})
    node.run("kill", job.pid, "--yes")
    assert job.wait(30) == -signal.SIGTERM


def test_doctor_needs_no_nvidia_driver_for_other_cards(node, machine):
    machine.card(0)
    checks = node.json("doctor", GPUWHY_DEVFS=str(node.folder))["checks"]
    assert [(check["name"], check["reason"]) for check in checks] == [
        ("nvml", None),
        ("health", None),
        ("devices", "drm_device_missing"),
    ]


def test_a_desktop_that_we_may_not_see_is_not_a_starved_job(node, machine):
    (machine.proc / "self/ns").mkdir(parents=True)
    (machine.proc / "self/ns/pid").symlink_to("pid:[4026532999]")
    machine.card(0, files={"gpu_busy_percent": 3, "mem_info_vram_used": 600 * MIB})
    [card] = node.cards()
    assert (card["processes_absent"], card["verdict"]["kind"]) == ("denied", "idle")


def test_the_demo_shows_engines_and_a_suspended_card(node):
    screen = node.run("--demo=amd_intel").stdout
    for text in ("SIMULATED", "MI210", "copy 1% · video ", "suspended", "ffmpeg", " 0.6G "):
        assert text in screen
