"""Contracts of the simulated driver, checked through its C interface."""

import ctypes as c
import math
import os
import re
import signal
import subprocess
import sys
import threading
import time

import pytest
from driving import BUILD, MIB, ROOT, eventually

LIBRARY = BUILD / "sim" / "libnvidia-ml.so.1"
BUILT_IN = sorted(path.stem for path in (ROOT / "sim" / "scenarios").glob("*.toml"))

pytestmark = pytest.mark.skipif(
    "GPUWHY_SANITIZED" in os.environ, reason="Python cannot load a library built with a sanitizer"
)

UNINITIALIZED, INVALID, UNSUPPORTED, DENIED, NOT_FOUND, TOO_SMALL = 1, 2, 3, 4, 6, 7
NOT_LOADED, NO_FUNCTION, LOST, MISMATCH, BAD_VERSION, UNKNOWN = 9, 13, 15, 18, 25, 999
ALL_LINKS = 0xFFFFFFFF
U32, U64, F64 = c.c_uint32, c.c_uint64, c.c_double


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


Memory = struct(total=U64, free=U64, used=U64)
MemoryV2 = struct(version=U32, total=U64, reserved=U64, free=U64, used=U64)
ProcessV1 = struct(pid=U32, memory=U64)
Process = struct(pid=U32, memory=U64, instance=U32, compute_instance=U32)
ProcessWide = struct(pid=U32, memory=U64, instance=U32, compute_instance=U32, protected=U64)
Usage = struct(pid=U32, time=U64, sm=U32, mem=U32, enc=U32, dec=U32)
Field = struct(id=U32, scope=U32, time=U64, latency=U64, type=U32, result=U32, value=U64)
Metric = struct(id=U32, result=U32, value=F64, names=c.c_char_p * 3)
Metrics = struct(version=U32, count=U32, older=c.c_void_p, newer=c.c_void_p, metrics=Metric * 333)
Described = struct(user=c.c_char_p, command=c.c_char_p, parent=U32)


class Driver:
    def __init__(self, folder):
        self.folder = folder
        self.lib = c.CDLL(str(LIBRARY))
        for name in ("gpuwhySimError", "gpuwhySimHostName"):
            getattr(self.lib, name).restype = c.c_char_p

    def init(self, scenario):
        if "=" in scenario or "[" in scenario:
            (self.folder / "scenario.toml").write_text(scenario, encoding="utf-8")
            scenario = str(self.folder / "scenario.toml")
        self.lib.gpuwhySimSelect(scenario.encode())
        return self.lib.nvmlInit_v2()

    def play(self, scenario):
        """Starts with the clock stopped at 0, and returns the first card."""
        assert self.init(scenario) == 0, self.lib.gpuwhySimError()
        self.clock(0)
        return self.card(0)

    def clock(self, seconds):
        self.lib.gpuwhySimSetClock(F64(seconds))

    def call(self, name, *arguments):
        return getattr(self.lib, "nvmlDeviceGet" + name)(*arguments)

    def read(self, name, *arguments, kind=U32):
        out = kind()
        assert self.call(name, *arguments, c.byref(out)) == 0
        return getattr(out, "value", out)

    def result(self, name, *arguments):
        return self.call(name, *arguments, (U64 * 16)())

    def card(self, index):
        return c.c_void_p(self.read("HandleByIndex_v2", index, kind=c.c_void_p))

    def instance(self, card, slot):
        return c.c_void_p(self.read("MigDeviceHandleByIndex", card, slot, kind=c.c_void_p))

    def text(self, name, device):
        out = c.create_string_buffer(96)
        assert self.call(name, device, out, 96) == 0
        return out.value

    def utilization(self, card):
        return self.read("UtilizationRates", card, kind=U32 * 2)[0]

    def memory(self, device):
        out = MemoryV2(version=0x02000028)
        assert self.call("MemoryInfo_v2", device, c.byref(out)) == 0
        return out

    def processes(self, device, name="ComputeRunningProcesses_v3", kind=Process):
        count, rows = U32(64), (kind * 64)()
        assert self.call(name, device, c.byref(count), rows) == 0
        return rows[: count.value]

    def usage(self, card, last_seen=0, capacity=100):
        count, rows = U32(capacity), (Usage * capacity)()
        result = self.call("ProcessUtilization", card, rows, c.byref(count), U64(last_seen))
        return result, count.value, rows[: count.value]

    def field(self, card, number, scope=0):
        field = Field(id=number, scope=scope)
        assert self.call("FieldValues", card, 1, c.byref(field)) == 0
        return field

    def allocate(self):
        sample = c.c_void_p()
        assert self.lib.nvmlGpmSampleAlloc(c.byref(sample)) == 0
        return sample

    def sample(self, card, seconds, instance=None, into=None):
        sample = into or self.allocate()
        self.clock(seconds)
        if instance is None:
            assert self.lib.nvmlGpmSampleGet(card, sample) == 0
        else:
            assert self.lib.nvmlGpmMigSampleGet(card, instance, sample) == 0
        return sample

    def metrics(self, older, newer, *ids, expect=0):
        request = Metrics(version=1, count=len(ids), older=older, newer=newer)
        for metric, number in zip(request.metrics, ids, strict=False):
            metric.id = number
        assert self.lib.nvmlGpmMetricsGet(c.byref(request)) == expect
        return request.metrics[: len(ids)]

    def extension(self, name, *arguments):
        out = F64()
        return out.value if getattr(self.lib, name)(*arguments, c.byref(out)) else None

    def log(self):
        return (self.folder / "log").read_text().splitlines()

    def violations(self):
        return [line for line in self.log() if line.startswith("VIOLATION")]


@pytest.fixture
def sim(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUWHY_SIM_LOG", str(tmp_path / "log"))
    driver = Driver(tmp_path)
    yield driver
    while driver.lib.nvmlShutdown() == 0:
        pass
    driver.lib.gpuwhySimSelect(None)


def gpu(*lines):
    return "\n".join(("[[gpu]]", *lines, ""))


def test_exports_only_its_interface():
    listing = subprocess.run(
        ["nm", "-D", "--defined-only", LIBRARY], capture_output=True, text=True, check=True
    )
    names = [line.split()[-1] for line in listing.stdout.splitlines()]
    assert "nvmlInit_v2" in names
    assert [name for name in names if not name.startswith(("nvml", "gpuwhySim"))] == []


@pytest.mark.parametrize("name", sorted(set(BUILT_IN) - {"mismatch", "faults"}))
def test_built_in_scenario_describes_its_host_and_processes(sim, name):
    sim.play(name)
    assert sim.lib.gpuwhySimHostName().startswith(b"demo-")
    states = [f"cpu_{state}_ratio".encode() for state in ("user", "system", "iowait", "idle")]
    assert sum(sim.extension("gpuwhySimHostMetric", state) for state in states) == pytest.approx(1)
    for index in range(sim.read("Count_v2")):
        card = sim.card(index)
        for process in sim.processes(card) + sim.processes(card, "GraphicsRunningProcesses_v3"):
            described = Described()
            assert sim.lib.gpuwhySimProcess(process.pid, c.byref(described)) == 1
            assert described.user and described.command
            assert sim.extension("gpuwhySimProcessMetric", process.pid, b"age_seconds") > 0
    assert sim.violations() == []


@pytest.mark.parametrize(
    "name",
    ["compute_bound", "memory_bound", "communication_bound", "underfilled", "throttled", "input_bound_cpu"],
)
def test_different_limits_all_read_high_utilization(sim, name):
    assert sim.utilization(sim.play(name)) >= 90


def test_manual_names_every_scenario_and_its_example_loads(sim):
    manual = (ROOT / "docs" / "simulator.md").read_text()
    assert [name for name in BUILT_IN if f"`{name}`" not in manual] == []
    card = sim.play(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    assert [sim.utilization(card) for _ in range(5)] == [98, 98, 98, 200000, 98]


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("no-such-name", "'no-such-name'.* lively"),
        ("/", "Is a directory"),
        ("a = = 1", "line 1"),
        ("\n[[gpu]]\nmodèle = 1", "line 3"),
        (gpu("modle = 'h100'"), "line 2: 'modle' is an unknown key.* model"),
        (gpu("model = 'h101'"), "'h101'.* h100"),
        (gpu("set = { sm_activ = 0.5 }"), "'sm_activ'.* sm_active"),
        (gpu("set = { utilization = 90 }"), "'utilization' must be a number from 0 to 1"),
        (gpu("count = 'two'"), "'count' must be a whole number"),
        (gpu("name_hex = 'f'"), "'name_hex'"),
        (gpu("phase = [{ seconds = 0 }]"), "'seconds'"),
        (gpu("process = [{ pid = 1, instance = 4 }]"), "'instance'"),
        (gpu("model = 't4'", "instance = [{ profile = '1g.5gb' }]"), "'model' has no MIG"),
        (gpu("fault = [{ call = 'nvmlDeviceGetPowr', effect = 'hang' }]"), "'nvmlDeviceGetPowr'"),
        ("cuda_version = '13.'", "'cuda_version'"),
    ],
)
def test_bad_scenario_is_explained(sim, scenario, words):
    assert sim.init(scenario) == UNKNOWN
    assert re.search(words, sim.lib.gpuwhySimError().decode())


def test_file_saved_on_windows_loads(sim):
    card = sim.play("\ufeff[[gpu]]\r\nname_hex = 'f8411b'\r\n")
    assert sim.text("Name", card) == b"\xf8A\x1b"


def test_init_is_counted_and_handles_end_with_it(sim):
    card = sim.play("idle")
    assert sim.lib.nvmlInit_v2() == sim.lib.nvmlShutdown() == sim.result("PowerUsage", card) == 0
    assert sim.lib.nvmlShutdown() == 0
    assert sim.result("PowerUsage", card) == UNINITIALIZED
    sim.play("idle")
    assert sim.result("PowerUsage", card) == sim.result("PowerUsage", None) == INVALID
    assert len(sim.violations()) == 3


def test_init_errors_and_recovery(sim, tmp_path):
    assert sim.init("mismatch") == MISMATCH
    assert sim.lib.gpuwhySimError() is None
    (tmp_path / "down").touch()
    scenario = f"driver.init_fails_while_exists = '{tmp_path / 'down'}'"
    assert sim.init(scenario) == NOT_LOADED
    (tmp_path / "down").unlink()
    assert sim.init(scenario) == 0


def test_versions_buffers_and_missing_symbols(sim):
    card = sim.play("driver.missing_symbols = ['nvmlDeviceGetTemperatureV']\n" + gpu())
    assert sim.call("MemoryInfo_v2", card, c.byref(MemoryV2(version=2))) == BAD_VERSION
    assert sim.call("UUID", card, c.create_string_buffer(40), 40) == TOO_SMALL
    assert sim.result("TemperatureV", card) == NO_FUNCTION
    assert len(sim.violations()) == 2


def test_old_memory_call_counts_reserved_as_used(sim):
    card = sim.play(gpu("process = [{ pid = 7, memory_mib = 100, growth_mib_per_second = 10 }]"))
    sim.clock(5)
    assert (sim.memory(card).used, sim.memory(card).reserved) == (150 * MIB, 480 * MIB)
    assert sim.read("MemoryInfo", card, kind=Memory).used == 630 * MIB
    sim.clock(1e6)
    assert sim.memory(card).free == 0


def test_counters_and_gpm_integrate_over_looping_phases(sim):
    card = sim.play(
        gpu(
            "[[gpu.phase]]\nseconds = 1\nset = { power_watts = 100 }",
            "[[gpu.phase]]\nseconds = 3\n[gpu.phase.set]",
            "power_watts = 500\nsm_active = 0.8\nclock_reasons = 0x20\nnvlink_tx_bytes_per_second = 18874368",
        )
    )

    def counters():
        energy = sim.read("TotalEnergyConsumption", card, kind=U64)
        return [energy] + [sim.field(card, *which).value for which in [(75,), (138, ALL_LINKS), (138, 0)]]

    older, before = sim.sample(card, -4), counters()
    newer, after = sim.sample(card, 4), counters()
    assert min(before) > 0
    assert [b - a for a, b in zip(before, after, strict=True)] == [3_200_000, 6e9, 6 * 18 * 1024, 6 * 1024]
    assert [metric.value for metric in sim.metrics(older, newer, 2, 61, 60)] == [60, 13.5, 0]


def test_noise_is_repeatable_and_keeps_to_limits(sim):
    card = sim.play(gpu("load = 'matmul'", "noise = 0.2"))

    def watts(seconds):
        sim.clock(seconds)
        return sim.read("PowerUsage", card) / 1000

    series = [watts(seconds) for seconds in range(60)]
    assert series == [watts(seconds) for seconds in range(60)]
    assert len(set(series)) > 10 and max(series) <= 700


def test_gpm_refuses_misused_samples(sim):
    card = sim.play(gpu("count = 2"))
    first, soon, late = (sim.sample(card, seconds) for seconds in (0, 0.1, 0.101))
    assert sim.metrics(first, late, 2, 300)[1].result == UNSUPPORTED
    for pair in [(first, soon), (late, first), (first, sim.allocate()), (first, sim.sample(sim.card(1), 1))]:
        sim.metrics(*pair, 2, expect=INVALID)
    assert [sim.lib.nvmlGpmSampleFree(first) for _ in range(2)] == [0, INVALID]
    assert len(sim.violations()) == 5


@pytest.mark.parametrize(("until_realloc", "afterwards"), [("true", 95), ("false", 0)])
def test_stuck_gpm(sim, until_realloc, afterwards):
    card = sim.play(
        gpu("load = 'matmul'", f"fault = [{{ effect = 'gpm_stuck', until_realloc = {until_realloc} }}]")
    )
    older, newer = sim.sample(card, 0), sim.sample(card, 1)
    assert sim.metrics(older, newer, 2)[0].value == 0
    assert sim.metrics(newer, sim.sample(card, 2, into=older), 2)[0].value == 0
    assert sim.metrics(sim.sample(card, 3), sim.sample(card, 4), 2)[0].value == afterwards


def test_faults_of_one_field_or_metric(sim):
    card = sim.play(
        gpu(
            "load = 'matmul'\nfault = [",
            "{ effect = 'value', field = 3, value = 9223372036854775795 },",
            "{ effect = 'error', field = 4, code = 'no_permission' },",
            "{ effect = 'value', metric = 2, value = nan },",
            "{ effect = 'error', metric = 3 }]",
        )
    )
    assert sim.field(card, 3).value == 9223372036854775795
    assert [sim.field(card, number).result for number in (4, 5, 9999)] == [DENIED, 0, UNSUPPORTED]
    assert sim.field(card, 138, scope=18).result == INVALID
    sm, occupancy, tensor = sim.metrics(sim.sample(card, 0), sim.sample(card, 1), 2, 3, 5)
    assert sm.result == 0 and math.isnan(sm.value)
    assert (occupancy.result, tensor.value) == (UNKNOWN, pytest.approx(92.3))


@pytest.mark.parametrize(
    ("model", "call"),
    [("gb10", "MemoryInfo"), ("gb10", "EnforcedPowerLimit"), ("vgpu", "PowerUsage"), ("h100", "FanSpeed")],
)
def test_models_lack_what_real_cards_lack(sim, model, call):
    assert sim.result(call, sim.play(gpu(f"model = '{model}'"))) == UNSUPPORTED


@pytest.mark.parametrize(("model", "claimed", "result"), [("a100", 0, UNSUPPORTED), ("vgpu", 1, UNKNOWN)])
def test_cards_without_working_gpm(sim, model, claimed, result):
    card, support = sim.play(gpu(f"model = '{model}'")), (U32 * 2)(1, 9)
    assert sim.lib.nvmlGpmQueryDeviceSupport(card, support) == 0
    assert (support[1], sim.lib.nvmlGpmSampleGet(card, sim.allocate())) == (claimed, result)


def test_process_lists_and_their_layouts(sim):
    card = sim.play(
        "driver.process_record_bytes = 32\n"
        + gpu(
            "process = [{ pid = 10, type = 'both' }, { pid = 11, memory_mib = 'unavailable' },",
            "{ pid = 12, type = 'mps' }, { pid = 13, from_seconds = 1 }]",
        )
    )
    for suffix, kind in [("", ProcessV1), ("_v2", Process), ("_v3", ProcessWide)]:
        rows = sim.processes(card, "ComputeRunningProcesses" + suffix, kind)
        assert [(row.pid, row.memory) for row in rows] == [(10, 512 * MIB), (11, 2**64 - 1)]
    assert [row.pid for row in sim.processes(card, "GraphicsRunningProcesses_v2")] == [10]
    assert [row.pid for row in sim.processes(card, "MPSComputeRunningProcesses_v2")] == [12]
    assert sim.memory(card).used == 1024 * MIB


def test_process_list_grows_between_probe_and_fetch(sim):
    card = sim.play(
        gpu("process = [{ pid = 1, count = 40 }]", "fault = [{ effect = 'growing_list', times = 1 }]")
    )
    count, rows = U32(0), (Process * 40)()
    answers = [
        (sim.call("ComputeRunningProcesses_v2", card, c.byref(count), rows), count.value) for _ in range(3)
    ]
    assert answers == [(TOO_SMALL, 20), (TOO_SMALL, 40), (0, 40)]


def test_process_utilization(sim):
    card = sim.play(
        gpu(
            "load = 'decode'",
            "process = [{ pid = 1, sm = 0.3 }, { pid = 2 }, { pid = 3, sm = 0 }]",
            "fault = [{ effect = 'junk_rows', from_seconds = 5 }]",
        )
    )
    rows = sim.usage(card)[2]
    assert [(row.pid, row.sm) for row in rows] == [(1, 30), (2, 70)]
    assert sim.usage(card, rows[0].time)[0] == NOT_FOUND
    sim.clock(5)
    assert sim.usage(card, capacity=8)[:2] == (TOO_SMALL, 100)
    assert {(1, 30), (1, 37100), (0, 50)} <= {(row.pid, row.sm) for row in sim.usage(card, rows[0].time)[2]}


def test_load_ends_with_its_real_process(sim):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        card = sim.play(gpu("load = 'decode'", f"process = [{{ pid = {child.pid}, while_alive = true }}]"))
        assert (sim.utilization(card), len(sim.processes(card))) == (100, 1)
    assert (sim.utilization(card), sim.processes(card)) == (0, [])
    assert sim.metrics(sim.sample(card, 1), sim.sample(card, 2), 2)[0].value == 0


def test_mig_layout_changes(sim):
    card = sim.play(
        gpu(
            "mig_parent_denied = true\ninstance = [",
            "{ profile = '3g.40gb', id = 2, slot = 1, load = 'matmul', until_seconds = 5 },",
            "{ profile = '1g.10gb', id = 2, slot = 1, load = 'decode', from_seconds = 6 }]",
            "process = [{ pid = 9, instance = 2 }]",
        )
    )
    assert sim.result("MigDeviceHandleByIndex", card, 0) == NOT_FOUND
    assert (sim.result("UtilizationRates", card), sim.result("MemoryInfo", card)) == (UNSUPPORTED, DENIED)
    assert sim.read("PowerUsage", card) == pytest.approx(1000 * (69 + (697.9 - 69) * 3 / 7), abs=1)
    handle = sim.instance(card, 1)
    uuid, older = sim.text("UUID", handle), sim.sample(card, 0, 2)
    assert (sim.memory(handle).total, sim.processes(handle)[0].instance) == (40448 * MIB, 2)
    assert sim.metrics(older, sim.sample(card, 1, 2), 2)[0].value == 95
    sim.clock(5)
    assert sim.result("GpuInstanceId", handle) == INVALID
    assert sim.violations() == []
    sim.metrics(older, sim.sample(card, 7, 2), 2, expect=INVALID)
    assert sim.read("GpuInstanceId", handle) == 2 and sim.text("UUID", handle) != uuid
    assert len(sim.violations()) == 1


def test_hung_call_holds_up_neither_other_cards_nor_shutdown(sim):
    card = sim.play("faults")
    threading.Thread(target=sim.result, args=("HandleByIndex_v2", 2), daemon=True).start()
    eventually(lambda: "nvmlDeviceGetHandleByIndex_v2 2 hang" in sim.log())
    assert [sim.result("HandleByIndex_v2", index) for index in (1, 3)] == [LOST, DENIED]
    assert sim.utilization(card) == 100
    assert sim.lib.nvmlShutdown() == 0


def test_pcie_throughput_blocks_for_its_window(sim):
    assert sim.init(gpu("set = { pcie_rx_bytes_per_second = 2048000 }")) == 0
    card, start = sim.card(0), time.monotonic()
    assert sim.read("PcieThroughput", card, 1) == 2000
    assert time.monotonic() - start >= 0.02


def exit_status_after_init(folder, *lines):
    scenario = folder / "scenario.toml"
    scenario.write_text("driver.fault = [{ call = 'nvmlDeviceGetCount', effect = 'crash' }]")
    start = ["import ctypes, os, sys", "lib = ctypes.CDLL(sys.argv[1])", "out = (ctypes.c_int * 1)()"]
    command = [sys.executable, "-c", "\n".join([*start, "lib.nvmlInit_v2()", *lines]), LIBRARY.resolve()]
    environment = {**os.environ, "GPUWHY_SIM_SCENARIO": str(scenario)}
    return subprocess.run(command, env=environment, cwd=folder, check=False).returncode


def test_crash_fault_kills_the_caller(tmp_path):
    assert exit_status_after_init(tmp_path, "lib.nvmlDeviceGetCount_v2(out)") == -signal.SIGSEGV


def test_forked_child_cannot_use_the_driver(tmp_path):
    child = f"if os.fork() == 0: os._exit(70 + (lib.nvmlSystemGetCudaDriverVersion(out) == {UNKNOWN}))"
    assert exit_status_after_init(tmp_path, child, "os._exit(os.WEXITSTATUS(os.wait()[1]))") == 71


def test_host_and_process_descriptions(sim):
    sim.play(gpu("process = [{ pid = 5, user = 'ml', metrics = { age_seconds = 10 } }, { pid = 6 }]"))
    sim.clock(7)
    assert sim.extension("gpuwhySimProcessMetric", 5, b"age_seconds") == 17
    assert sim.extension("gpuwhySimProcessMetric", 5, b"cpu_cores") is None
    assert sim.lib.gpuwhySimProcess(6, c.byref(Described())) == 0
    assert sim.lib.gpuwhySimHostName() is None
