"""`bench` on the simulated libcuda and cuBLAS, which really copy and multiply, and the real OpenBLAS."""

import os
import platform
import re
import shutil
import subprocess

import pytest
from driving import BUILD, GPUWHY, MIB, eventually, strict_json

CARD = '[[gpu]]\nmodel = "h100"\n'
QUICK = ["bench", "--size=48", "--duration=1ms", "--memory=1MiB"]
MATMULS = ["fp32", "fp32_with_transfers", "tf32", "bf16"]


@pytest.fixture(autouse=True)
def one_free_card(node):
    node.play(CARD)
    node.environment["OPENBLAS_NUM_THREADS"] = "1"
    if platform.machine() == "x86_64":  # Whether or not this OpenBLAS knows the CPU.
        node.environment["OPENBLAS_CORETYPE"] = "Nehalem"


def by_test(card):
    return {result["test"]: result for result in card["results"]}


def with_status(card, status):
    return {result["test"]: result["message"] for result in card["results"] if result["status"] == status}


def test_every_test_runs_agrees_and_stands_beside_its_peak(node):
    node.play(CARD * 2)
    done = node.run(*QUICK, "--json")
    report = strict_json(done.stdout)
    assert (report["status"], report["simulated"]) == ("ok", True)
    assert "GPU 1: BF16 matmul" in done.stderr and "OpenBLAS" in report["cpu"]["message"]
    results = by_test(report["gpus"][0])
    assert len(with_status(report["gpus"][0], "ok")) == len(results) == 11
    for name in MATMULS:
        result = results[name]
        assert result["largest_error"] < result["tolerance"] < 1e-4
        assert result["flops_per_second"] * result["seconds"] == pytest.approx(2 * 48**3, rel=1e-3)
        assert result["speedup"] == pytest.approx(report["cpu"]["seconds"] / result["seconds"], rel=1e-3)
    assert results["fp32_with_transfers"]["speedup"] < results["fp32"]["speedup"]
    assert results["bf16"]["peak_flops_per_second"] == 989e12
    assert results["fp32"]["peak_flops_per_second"] == pytest.approx(67e12, rel=0.01)
    assert results["memory_bandwidth"]["peak_bytes_per_second"] == pytest.approx(3350e9, rel=0.01)
    # The simulator's rates: 25 and 8 bytes a nanosecond, after 1.5 us.
    for name, rate in ("to_gpu_pinned", 25), ("from_gpu_pageable", 8):
        assert results[name]["seconds"] == pytest.approx((1500 + MIB / 4 / rate) / 1e9, rel=0.01)
    assert [by_test(card)["peer_to_peer"]["peer"] for card in report["gpus"]] == [1, 0]
    memory = results["memory_test"]
    assert memory["used_during_bytes"] - MIB == memory["used_before_bytes"] == memory["used_after_bytes"]


@pytest.mark.parametrize(
    ("fault", "failed", "words"),
    [
        ("wrong_element", MATMULS, "1 of 2304 elements: row 16, column 24"),
        ("nan_element", MATMULS, "row 0, column 0 is nan"),
        ("flipped_bit", ["memory_test"], "1 wrong bit with the 0x55 pattern; the word at byte 524288"),
        ("bad_copy", ["memory_bandwidth"], "WRONG DATA"),
        ("kernel_crashes", ["fp32"], "crashed"),
        ("init_error=802", ["card"], "fabric"),
    ],
)
def test_a_wrong_result_fails_loudly(node, fault, failed, words):
    done = node.run(*QUICK, "--json", status=3, GPUWHY_SIM_CUDA_FAULT=fault)
    faults = with_status(strict_json(done.stdout)["gpus"][0], "fault")
    assert list(faults) == failed and all(words in message for message in faults.values())
    assert "FAULT on GPU 0" in done.stderr


def test_tolerances_stay_near_the_errors_of_rounding_in_a_larger_product(node):
    larger = ["bench", "--size=601", "--duration=1ms", "--memory=1MiB"]
    results = by_test(node.cards(*larger)[0])
    for name in MATMULS:
        assert 2 < results[name]["tolerance"] / results[name]["largest_error"] < 30
    [card] = node.cards(*larger, status=3, GPUWHY_SIM_CUDA_FAULT="wrong_element")
    faults = with_status(card, "fault")
    assert list(faults) == MATMULS
    assert all("1 of 361201 elements: row 200, column 300" in message for message in faults.values())


def test_a_card_that_hangs_or_is_lost_is_a_fault(node):
    assert "hung" in node.run(*QUICK, "--timeout=300ms", status=3, GPUWHY_SIM_CUDA_FAULT="init_hangs").stdout
    node.play(CARD * 2 + '[[gpu.fault]]\neffect = "error"\ncode = "gpu_is_lost"')
    sound, lost = node.cards(*QUICK, status=3)
    assert with_status(sound, "fault") == {} and "lost" in with_status(lost, "fault")["card"]


def test_a_card_well_below_its_neighbours_is_flagged(node):
    node.play(CARD * 3)
    cards = node.cards(*QUICK, GPUWHY_SIM_CUDA_FAULT="slow=1")
    assert [bool(with_status(card, "warning")) for card in cards] == [False, True, False]
    assert "only 50 %" in with_status(cards[1], "warning")["bf16"]


def test_a_lone_card_far_below_its_rated_peak_is_flagged(node):
    [card] = node.cards(*QUICK, GPUWHY_SIM_CUDA_FAULT="slow=0")
    warnings = with_status(card, "warning")
    assert list(warnings) == ["memory_bandwidth", "to_gpu_pinned", "from_gpu_pinned"]
    assert "only 39 % of its rated peak" in warnings["memory_bandwidth"]


def test_a_card_in_use_is_refused_unless_forced(node, tmp_path):
    node.play(CARD + '[[gpu.process]]\npid = 4242\nuser = "ml"\ncommand = "python train.py"')
    work = tmp_path / "work.log"
    refused = node.run(*QUICK, status=1, GPUWHY_SIM_CUDA_LOG=str(work)).stderr
    assert "process 4242" in refused and "--force" in refused and not work.exists()
    assert "fp32" in with_status(node.cards(*QUICK, "--force")[0], "ok")


def test_straight_after_a_burn_the_load_is_left_to_drain(node):
    busy = '[[gpu.fault]]\ncall = "nvmlDeviceGetUtilizationRates"\neffect = "value"\nvalue = 100\ntimes = 4'
    node.play(CARD + busy)
    done = node.run(*QUICK, "--json")
    assert done.stderr.index("waiting for its load to drain") < done.stderr.index("GPU 0: FP32")
    [card] = strict_json(done.stdout)["gpus"]
    assert by_test(card)["memory_bandwidth"]["status"] == "ok"


def test_an_unlisted_card_is_tested_and_a_narrow_slot_only_warns(node):
    node.play(CARD + 'name = "NVIDIA Z9"\nset = {pcie_width = 8}\n')
    [card] = node.cards(*QUICK)
    assert list(with_status(card, "warning")) == ["to_gpu_pinned"]
    assert "8 of 16 lanes" in with_status(card, "warning")["to_gpu_pinned"]
    assert "no rated peak" in with_status(card, "ok")["bf16"]
    assert "peak_flops_per_second" not in by_test(card)["bf16"]
    assert with_status(card, "skipped") == {"peer_to_peer": "it needs a second free, sound card"}


def test_a_superchips_host_link_is_not_held_against_pcie(node):
    node.play(CARD + 'name = "NVIDIA GH200 480GB"\nset = {pcie_width = 1}\n')
    result = by_test(node.cards(*QUICK)[0])["to_gpu_pinned"]
    assert result["status"] == "ok" and "peak_bytes_per_second" not in result


def test_each_skip_gives_its_reason(node):
    node.play('[[gpu]]\nmodel = "t4"\n' + CARD + "mig = true\n" + CARD)
    old, split, hidden = (with_status(c, "skipped") for c in node.cards(*QUICK, CUDA_VISIBLE_DEVICES="0"))
    assert "Ampere" in old["tf32"] and "MIG" in split["card"] and "CUDA_VISIBLE_DEVICES" in hidden["card"]
    [card] = node.cards(*QUICK, "--gpu=2", GPUWHY_CUBLAS="/nonexistent")
    assert "cuBLAS was not found" in with_status(card, "skipped")["fp32"]
    assert "memory_test" in with_status(card, "ok")


def test_without_openblas_the_card_is_still_checked(node):
    report = node.json(*QUICK, status=3, GPUWHY_OPENBLAS="/nonexistent", GPUWHY_SIM_CUDA_FAULT="nan_element")
    assert report["cpu"]["status"] == "skipped" and "speedup" not in by_test(report["gpus"][0])["fp32"]
    node.run(*QUICK, GPUWHY_OPENBLAS="/nonexistent")


def test_pips_cublas_is_found(node, tmp_path):
    folder = tmp_path / "env [1]/lib/python3.12/site-packages/nvidia/cublas/lib"
    folder.mkdir(parents=True)
    shutil.copy(BUILD / "sim/libcublas.so.13", folder / "libcublas.so.11")
    (tmp_path / "driver").mkdir()
    for name in "libcuda.so.1", "libnvidia-ml.so.1":
        (tmp_path / "driver" / name).symlink_to((BUILD / "sim" / name).resolve())
    node.play(CARD, top='cuda_version = "11.8"')
    [card] = node.cards(
        *QUICK, VIRTUAL_ENV=str(tmp_path / "env [1]"), LD_LIBRARY_PATH=str(tmp_path / "driver")
    )
    assert with_status(card, "ok")["fp32"] == f"with {folder}/libcublas.so.11"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these kernels are x86's")
def test_an_openblas_that_does_not_know_the_cpu_is_a_warning(node):
    report = node.json(*QUICK, OPENBLAS_CORETYPE="Prescott")
    assert report["status"] == "warning" and "speed-ups are too high" in report["cpu"]["message"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one CPU")
def test_a_card_is_tested_from_the_cpus_near_it(node, tmp_path):
    near = max(os.sched_getaffinity(0))
    folder = tmp_path / "sys/bus/pci/devices/0000:18:00.0"
    folder.mkdir(parents=True)
    (folder / "local_cpulist").write_text(f"{near}\n")
    work = tmp_path / "work.log"
    node.environment |= {"GPUWHY_SYSFS": str(tmp_path / "sys"), "GPUWHY_SIM_CUDA_LOG": str(work)}
    # The card's tests then outlast this look. Without OpenBLAS the CPU's half takes no time.
    node.environment["GPUWHY_OPENBLAS"] = "/nonexistent"
    bench = node.start("bench", "--size=48", "--duration=10s")
    eventually(lambda: bench.poll() is not None or (work.exists() and "\n" in work.read_text()))
    assert bench.poll() is None
    assert os.sched_getaffinity(int(work.read_text().split()[0])) == {near}


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one CPU")
@pytest.mark.parametrize(("quota", "words"), [("max", "2 threads"), ("150000", "1 thread,")])
def test_the_cpus_threads_keep_to_a_containers_quota(node, tmp_path, quota, words):
    (tmp_path / "sys/fs/cgroup").mkdir(parents=True)
    (tmp_path / "sys/fs/cgroup/cpu.max").write_text(f"{quota} 100000\n")
    script = 'mkdir -p proc/$$ && echo 0::/ > proc/$$/cgroup && exec "$0" bench --cpu --size=8 --duration=1ms'
    variables = {"GPUWHY_PROCFS": "proc", "GPUWHY_SYSFS": "sys", "OPENBLAS_NUM_THREADS": "2"}
    text = subprocess.check_output(
        ["sh", "-c", script, GPUWHY], cwd=tmp_path, env=node.environment | variables, text=True
    )
    assert words in text


def test_with_no_gpu_the_cpu_half_runs(node):
    node.play(CARD, top='[driver]\ninit_error = "not_loaded"')
    done = node.run(*QUICK, status=1)
    assert "FLOP/s" in done.stdout and "only the CPU" in done.stderr and "--demo" in done.stderr
    assert node.json("bench", "--cpu", "--size=1", "--duration=1ms")["cpu"]["seconds"] > 0


def test_the_demo_and_wrong_calls(node):
    text = node.run("bench", "--demo", "--size=33", "--memory=1MiB").stdout
    assert text.startswith("SIMULATED") and "tolerance" in text and "1 MiB verified" in text.replace(".0", "")
    assert len(re.findall(r" \d+(\.\d+)? [num]?s +<?[\d.]+x$", text, re.MULTILINE)) == len(MATMULS)
    for wrong in "--size=0", "--size=5k", "--size=99999", "--memory=4", "--gpu=9":
        node.run("bench", wrong, status=2)
