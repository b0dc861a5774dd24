"""The packed hardware check, on the simulated driver with stand-ins for nvidia-smi and the PyTorch loads."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from driving import BUILD, CORPUS, QUIET_HOST, ROOT, needs_corpus

STAND_INS = Path(__file__).with_name("stand_ins")
FREE = '[[gpu]]\nmodel = "h100"\n'
REPORTING = FREE + '[[gpu.process]]\npid_file = "library.pid"\nmemory_mib = 6000\n'
USED = FREE + 'load = "train_llm"\n[[gpu.process]]\npid = 4242\n'

pytestmark = pytest.mark.skipif(
    "GPUWHY_SANITIZED" in os.environ, reason="Python cannot load a library built with a sanitizer"
)


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed") / "hardware check"
    subprocess.run([ROOT / "scripts/pack-hardware-check.sh", BUILD, folder], check=True)
    return folder


@pytest.fixture
def check(packed, node, tmp_path):
    smi = tmp_path / "nvidia-smi"
    smi.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{STAND_INS}/nvidia_smi.py" "$@"\n')
    smi.chmod(0o755)

    def run(scenario, *arguments, **variables):
        if "[" in scenario:
            (tmp_path / "scenario.toml").write_text(QUIET_HOST + scenario)
            scenario = str(tmp_path / "scenario.toml")
        environment = {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "PYTHON": sys.executable,
            "OUT": str(tmp_path / "out"),
            "LD_LIBRARY_PATH": str(packed / "bin/sim"),
            "GPUWHY_SIM_SCENARIO": scenario,
            **{name: node.environment[name] for name in ("GPUWHY_SOCKET", "GPUWHY_VENDORS")},
            "STAND_IN_SIM": str(BUILD / "sim"),
            "STAND_IN_LOG": str(tmp_path / "smi.log"),
            **variables,
        }
        quick = [
            "--settle-seconds=0",
            "--explain-seconds=0.5",
            "--runs=1",
            "--bench-options=--size=48 --duration=1ms --memory=1MiB",
            f"--load-program={STAND_INS}/loads.py",
            f"--library-program={STAND_INS}/library_job.py",
            f"--trace-program={STAND_INS}/training.py",
        ]
        command = [packed / "run", *quick, *arguments]
        return subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=300
        )

    return run


def differences(result):
    return re.findall(r"^DIFFERS: (.*)", result.stdout, re.MULTILINE)


def loads_started(tmp_path):
    return [path.read_text().split()[1] for path in (tmp_path / "out/readings").glob("*-load.log")]


def test_a_whole_run_agrees_saves_its_readings_and_only_queries(check, tmp_path):
    result = check(REPORTING)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "SIMULATED" in result.stdout
    assert re.findall(r"^(\w+) +snapshot +(\w+) +\2 +counters .* agrees$", result.stdout, re.MULTILINE) == [
        ("matmul", "compute_bound"),
        ("stream", "memory_bound"),
        ("one_block", "underfilled"),
        ("pcie_copy", "communication_bound"),
        ("starved", "input_bound"),
        ("holding", "idle_holding"),
    ]
    assert re.search(r"^nvidia-smi +\d+\.\d", result.stdout, re.MULTILINE)

    report = (tmp_path / "out/report.txt").read_text()
    assert re.search(r"^tensor_active_ratio +0.92 +0.92\d* +0.92 +0.1 +agrees$", report, re.MULTILINE)
    assert re.search(r"^fan_ratio .* absent in both$", report, re.MULTILINE)
    assert re.search(r"^jpeg_ratio .* not in nvidia-smi$", report, re.MULTILINE)
    [saved] = (tmp_path / "out/readings").glob("*-stream-snapshot-gpuwhy.json")
    assert json.loads(saved.read_text())["gpus"][0]["verdict"]["kind"] == "memory_bound"
    calls = {
        line.split(" -i ")[0].split(" --gpm")[0] for line in (tmp_path / "smi.log").read_text().splitlines()
    }
    assert calls == {"", "-q -x", "nvlink -s", "dmon -c 3"}


@pytest.mark.parametrize("scenario", ["t4", "mig"])
def test_other_kinds_of_card_agree(check, scenario):
    result = check(scenario, "metrics")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (r"<gpu_temp>\d+=><gpu_temp>99", "temperature_celsius is"),
        (r"<sm_clock>\d+ MHz=><sm_clock>N/A", "sm_clock_hertz is"),
        (r"<fan_speed>N/A=><fan_speed>40 %", "fan_ratio is absent"),
        (r"<used_memory>\d+=><used_memory>9000", "process 4242 memory_bytes is"),
        (r"(  70  \d+)  \d+=>\1  5", "sm_active_ratio is"),
    ],
)
def test_a_wrong_or_one_sided_metric_is_a_difference(check, edit, named):
    result = check(USED, "metrics", STAND_IN_EDIT=edit)
    assert result.returncode == 3
    [difference] = differences(result)
    assert named in difference


def test_a_peak_that_the_framework_does_not_confirm_is_a_difference(check):
    result = check(REPORTING, "library", STAND_IN_FAULT="peak")
    assert result.returncode == 3
    assert len(differences(result)) == 5
    assert all("pytorch" in line and "for peak" in line for line in differences(result))


def test_a_fault_that_doctor_finds_is_a_difference(check):
    result = check(FREE, "doctor", GPUWHY_SIM_CUDA_FAULT="init_error=802")
    assert result.returncode == 3
    assert "fabric is not ready" in differences(result)[0]


def test_a_fault_that_bench_finds_is_a_difference(check):
    result = check(FREE, "bench", GPUWHY_SIM_CUDA_FAULT="flipped_bit")
    assert result.returncode == 3
    [difference] = differences(result)
    assert "BAD MEMORY" in difference


def test_a_wrong_verdict_is_a_difference(check):
    result = check(FREE, "verdicts", "--load=matmul", STAND_IN_LOAD="stream")
    assert result.returncode == 3
    assert "matmul: the snapshot verdict is memory_bound, not compute_bound" in differences(result)


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ("", []),
        ("extra_kernel", ["kernel count: 6 here, 7 by", "kernel gemm: 6 here, 7 by", "kernel time"]),
        ("slow", ["tracing makes a step 5.00 % longer"]),
    ],
)
def test_the_trace_is_compared_with_the_profilers_and_its_overhead_judged(check, fault, named):
    result = check(FREE, "trace", STAND_IN_FAULT=fault)
    assert result.returncode == (3 if fault else 0), result.stdout + result.stderr
    assert len(differences(result)) == len(named)
    assert all(part in difference for part, difference in zip(named, differences(result)))


def test_an_answer_of_an_unexpected_form_costs_only_its_own_part(check, tmp_path):
    (tmp_path / "odd.py").write_text("print({})")
    result = check(FREE, "library", "timings", f"--library-program={tmp_path}/odd.py")
    assert (result.returncode, result.stderr) == (1, "")
    assert "NOT DONE: library: the check itself failed with KeyError" in result.stdout
    assert "median wall ms" in result.stdout
    [saved] = (tmp_path / "out/readings").glob("*-library-traceback.txt")
    assert "check_framework" in saved.read_text()


def test_a_load_that_fails_is_not_a_pass(check):
    result = check(FREE, "verdicts", "--load=matmul", STAND_IN_LOAD="broken")
    assert result.returncode == 1
    assert "the load matmul did not start: out of memory" in result.stdout


@pytest.mark.parametrize(
    "scenario", [USED, FREE + 'load = "matmul"\n', FREE + "set = {memory_used_mib = 900}\n"]
)
def test_a_used_card_is_not_loaded_even_if_its_processes_are_hidden(check, tmp_path, scenario):
    result = check(scenario, "verdicts")
    assert (result.returncode, loads_started(tmp_path)) == (1, [])
    assert "--even-if-used" in result.stdout


def test_a_used_card_is_loaded_when_told(check, tmp_path):
    result = check(USED, "verdicts", "--load=stream", "--even-if-used")
    assert (result.returncode, len(loads_started(tmp_path))) == (0, 1)


def test_the_free_card_is_chosen_unless_the_scheduler_gave_another(check, tmp_path):
    scenario = USED + FREE + 'uuid = "GPU-11111111-2222-3333-4444-555555555555"\n'
    assert check(scenario, "verdicts", "--load=stream", CUDA_VISIBLE_DEVICES="0").returncode == 1
    assert check(scenario, "verdicts", "--load=stream", CUDA_VISIBLE_DEVICES="").returncode == 1
    assert check(scenario, "verdicts", "--load=stream").returncode == 0
    assert loads_started(tmp_path) == ["GPU-11111111-2222-3333-4444-555555555555"]


def test_without_a_working_driver_it_gives_gpuwhys_reason(check):
    result = check("mismatch")
    assert result.returncode == 1
    assert "ended with status 1" in result.stderr
    assert "Traceback" not in result.stderr


@needs_corpus
def test_real_nvidia_smi_output_yields_every_metric_of_the_table(monkeypatch):
    paths = sorted((CORPUS / "nvidia-smi-xml").glob("*.xml"))
    monkeypatch.syspath_prepend(ROOT / "hardware-check")
    import smi

    cards = [card for path in paths for card in smi.parse_xml(path.read_text())]
    found = {name for card in cards for name, value in card.metrics.items() if value is not None}
    assert found == set(smi.XML_METRICS)
    catalogue = re.findall(r"^METRIC\((\w+)", (ROOT / "src/model/gpu_metrics.def").read_text(), re.MULTILINE)
    assert set(smi.TOLERANCES) <= set(catalogue)
