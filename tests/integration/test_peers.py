"""NVIDIA's Python binding and gpustat read the same values from the simulated driver as gpuwhy does."""

import json
import os
import subprocess
from pathlib import Path

import pytest

MIB = 1 << 20
BUILT_IN = ["h100", "a100", "t4", "geforce", "mig", "mixed", "throttled", "communication_bound"]

# Each metric is above 0 on some card, with values of its own, so that two cannot be swapped unnoticed.
DISTINCT = """
[[gpu]]
model = "h100"
[gpu.set]
utilization = 0.97
memory_busy = 0.61
graphics_active = 0.93
sm_active = 0.83
sm_occupancy = 0.37
integer_active = 0.07
tensor_active = 0.47
dram_active = 0.53
fp64_active = 0.02
fp32_active = 0.11
fp16_active = 0.13
encoder = 0.17
decoder = 0.19
jpeg = 0.23
ofa = 0.29
pcie_tx_bytes_per_second = 3e9
pcie_rx_bytes_per_second = 5e9
nvlink_tx_bytes_per_second = 70e9
nvlink_rx_bytes_per_second = 110e9
pcie_generation = 4
pcie_width = 8
pcie_replays = 31
power_watts = 432.1
power_limit_watts = 650
temperature_celsius = 67
memory_temperature_celsius = 73
sm_clock_mhz = 1710
video_clock_mhz = 1395
clock_reasons = 0x66
pstate = 2
bar1_used_mib = 41
ecc_corrected = 43
ecc_uncorrected = 3
ecc_corrected_lifetime = 59
ecc_uncorrected_lifetime = 5
remapped_corrected = 7
remapped_uncorrected = 9
remapped_pending = 1
encoder_sessions = 6
[[gpu.process]]
pid = {pid}
type = "both"
memory_mib = 1234
sm = 0.71
mem = 0.31
enc = 0.05
dec = 0.03
[[gpu]]
set = {{ clock_reasons = 0x155, remapped_failure = 1 }}
[[gpu]]
model = "t4"
set = {{ clock_reasons = 0x78, retired_corrected = 11, retired_uncorrected = 13, retired_pending = 1 }}
[[gpu]]
model = "rtx4090"
set = {{ clock_reasons = 0x180, fan = 0.57 }}
"""


@pytest.fixture
def read(build, tmp_path):
    def run(scenario, *command):
        if scenario == "distinct":
            scenario = tmp_path / "distinct.toml"
            scenario.write_text(DISTINCT.format(pid=os.getpid()))
        simulated = {"LD_LIBRARY_PATH": str(build / "sim"), "GPUWHY_SIM_SCENARIO": str(scenario)}
        command = command or [build / "gpuwhy", "--json"]
        return json.loads(subprocess.check_output(command, env=os.environ | simulated, timeout=60))

    return run


def near(name, value):
    if value is None or isinstance(value, str):
        return value
    if name == "energy_joules_total":
        # The programs read it at different times after their start; this is a minute at full power.
        return pytest.approx(value, abs=60 * 700)
    if name.endswith("_per_second"):
        return pytest.approx(value, rel=1e-3, abs=1024)
    return pytest.approx(value, abs=1e-4)


def assert_same_figures(ours, theirs):
    assert {name: ours.get(name) for name in theirs} == {name: near(name, theirs[name]) for name in theirs}


def by_pid(device):
    return {process["pid"]: process for process in device["processes"]}


def assert_same_device(ours, theirs):
    assert ours["uuid"] == theirs["uuid"]
    assert_same_figures(ours["metrics"], theirs["metrics"])
    assert by_pid(ours).keys() == by_pid(theirs).keys()
    for pid, process in by_pid(theirs).items():
        assert_same_figures(by_pid(ours)[pid], process)


@pytest.mark.parametrize("scenario", ["distinct", *BUILT_IN])
def test_nvidias_binding_reads_the_same(peers, read, scenario):
    ours = read(scenario)
    theirs = read(scenario, peers / "bin/python", Path(__file__).with_name("read_with_binding.py"))
    assert_same_figures(ours["host"], theirs["host"])
    assert theirs["gpus"]
    for card, their_card in zip(ours["gpus"], theirs["gpus"], strict=True):
        assert (card["index"], card["name"]) == (their_card["index"], their_card["name"])
        assert_same_device(card, their_card)
        for instance, their_instance in zip(card["instances"], their_card["instances"], strict=True):
            assert_same_device(instance, their_instance)
    if scenario == "distinct":
        names = theirs["gpus"][0]["metrics"]
        values = {name: tuple(card["metrics"].get(name) for card in theirs["gpus"]) for name in names}
        assert [name for name in names if not any(values[name])] == []
    if scenario == "mig":
        assert [round(row["metrics"]["sm_active_ratio"], 2) for row in theirs["gpus"][0]["instances"]] == [
            0.95,
            0.67,
            0,
        ]


@pytest.mark.parametrize("scenario", ["distinct", *BUILT_IN])
def test_gpustat_reads_the_same(peers, read, scenario):
    ours, theirs = read(scenario), read(scenario, peers / "bin/gpustat", "--json")
    assert ours["host"]["driver_version"] == theirs["driver_version"]
    assert theirs["gpus"]
    for card, their_card in zip(ours["gpus"], theirs["gpus"], strict=True):
        metrics = card["metrics"]

        def whole(name, unit, metrics=metrics):
            """gpustat rounds down."""
            return int(metrics[name] / unit + 1e-6) if name in metrics else None

        expected = {
            **{key: card[key] for key in ("index", "uuid", "name")},
            "temperature.gpu": whole("temperature_celsius", 1),
            "fan.speed": whole("fan_ratio", 0.01),
            "utilization.gpu": whole("utilization_ratio", 0.01),
            "utilization.enc": whole("encoder_ratio", 0.01),
            "utilization.dec": whole("decoder_ratio", 0.01),
            "power.draw": whole("power_watts", 1),
            "enforced.power.limit": whole("power_limit_watts", 1),
            "memory.total": whole("memory_total_bytes", MIB),
            "memory.used": whole("memory_used_bytes", MIB),
        }
        assert {key: their_card[key] for key in expected} == expected


def test_gpustat_names_the_same_real_process(peers, read):
    [ours] = read("distinct")["gpus"][0]["processes"]
    [theirs] = read("distinct", peers / "bin/gpustat", "--json")["gpus"][0]["processes"]
    assert ours["pid"] == theirs["pid"] == os.getpid()
    assert ours["user"] == theirs["username"] == Path("/proc/self").owner()
    assert ours["memory_bytes"] == theirs["gpu_memory_usage"] * MIB
    assert ours["command"].split() == " ".join(theirs["full_command"]).split()
