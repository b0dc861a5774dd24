"""The build, installed and packed as users get it. Nothing of the project is compiled again."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from driving import ROOT
from serving import Agent

C_PROGRAM = r"""
#include <gpuwhy/gpuwhy.h>
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
int main(void) {
  assert(!gpuwhy_snapshot_take("nonesuch") && strstr(gpuwhy_last_error(), "nonesuch"));
  struct gpuwhy_snapshot* s = gpuwhy_snapshot_take("input_bound");
  assert(s && gpuwhy_gpu_count(s) > 0 && gpuwhy_gpu_metric(s, 0, "power_watts") > 0);
  assert(gpuwhy_process_count(s, 0) > 0 && gpuwhy_process_number(s, 0, 0, "pid") > 0);
  assert(gpuwhy_gpu_verdict(s, 0) && gpuwhy_gpu_text(s, 0, "verdict/evidence/0"));
  assert(isnan(gpuwhy_gpu_metric(s, -1, "power_watts")) && isnan(gpuwhy_gpu_metric(s, 0, NULL)));
  assert(!gpuwhy_gpu_text(NULL, 0, "name") && !gpuwhy_process_text(s, 0, 99, "user"));
  gpuwhy_step(8, 0);
  gpuwhy_report_memory(NULL, -1, 0, 0, 0, 0);
  assert(gpuwhy_reported("samples") == 8 && gpuwhy_reported("dropped") == 1);
  puts(gpuwhy_gpu_text(s, 0, "name"));
  gpuwhy_snapshot_free(s);
}
"""
CPP_PROGRAM = """
#include <gpuwhy/gpuwhy.hpp>
#include <cstdio>
int main() { std::puts(gpuwhy::gpus("input_bound").at(0).name().c_str()); }
"""
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(user CXX)
find_package(gpuwhy 0.1 REQUIRED)
add_executable(user user.cpp)
target_link_libraries(user gpuwhy::gpuwhy)
"""
TRAINING = """
import gpuwhy, sys, time
assert "torch" not in sys.modules
import torch
torch.set_num_threads(1)
model, x = torch.nn.Linear(64, 1), torch.randn(32, 64)
optimizer, ends = torch.optim.SGD(model.parameters(), lr=0.01), []
for _ in range(500):
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
    ends.append(time.monotonic())
    gpuwhy.step(samples=len(x), tokens=torch.tensor(100))
    ends.append(time.monotonic())
assert not torch.cuda.is_initialized() and gpuwhy.gpus(demo=True)
print(100 * 499 / (ends[-1] - ends[0]), 100 * 499 / (ends[-2] - ends[1]))
"""


@pytest.fixture
def run(node):
    def output_of(*words, **variables):
        clean = {
            name: value
            for name, value in node.environment.items()
            if name not in ("GPUWHY_BUILD", "PYTHONPATH")
        }
        done = subprocess.run(words, cwd=node.folder, env=clean | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return output_of


def test_c_and_cpp_programs_build_against_the_installed_library(run, build, tmp_path):
    run("cmake", "--install", build, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    name = json.loads(run(prefix / "bin/gpuwhy", "--json", "--demo=input_bound"))["gpus"][0]["name"]
    for file, text in ("user.c", C_PROGRAM), ("user.cpp", CPP_PROGRAM), ("CMakeLists.txt", CMAKE_PROJECT):
        (tmp_path / file).write_text(text)
    flags = run("pkg-config", "--cflags", "--libs", "gpuwhy", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig")
    run("cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "user.c", *flags.split())
    assert run("./a.out", LD_LIBRARY_PATH=f"{prefix}/lib") == f"{name}\n"
    run("cmake", "-S.", "-Bout", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("ninja", "-Cout")
    assert run("out/user") == f"{name}\n"
    exported = run("nm", "-D", "--defined-only", "-j", prefix / "lib/libgpuwhy.so").split()
    assert all(symbol.startswith("gpuwhy_") for symbol in exported)


def test_the_wheel_reports_a_pytorch_loop_under_run(run, build, node):
    torch = os.environ.get("GPUWHY_TORCH") or run(ROOT / "scripts/conda-env.sh", "torch").strip()
    run(f"{torch}/bin/python", "-m", "venv", "--system-site-packages", "--without-pip", "env")
    pip = ["env/bin/python", "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    run(*pip, "install", "--no-index", ROOT, GPUWHY_BUILD=str(build))
    node.play('[[gpu]]\nload = "matmul"\n')
    printed = run("env/bin/gpuwhy", "run", "--report", "report.json", "--", "env/bin/python", "-c", TRAINING)
    least, most = map(float, printed.split())
    throughput = json.loads((node.folder / "report.json").read_text())["throughput"]
    assert (throughput["unit"], throughput["source"]) == ("tokens", "gpuwhy.step")
    assert 0.999 * least <= throughput["per_second"] <= 1.001 * most


def test_an_sdist_holds_the_sources_and_gives_a_wheel_and_itself_again(run, build, tmp_path):
    def call(folder, hook):
        script = f"import wheel_backend; print(wheel_backend.{hook}('.'))"
        printed = run(sys.executable, "-Bc", script, PYTHONPATH=f"{folder}/python", GPUWHY_BUILD=str(build))
        return printed.splitlines()[-1]

    sdist = call(ROOT, "build_sdist")
    names = run("tar", "-xvf", sdist)
    unpacked = tmp_path / sdist.removesuffix(".tar.gz")
    assert (unpacked / "PKG-INFO").exists() and (unpacked / "src/capi/reporting.cpp").exists()
    assert run("tar", "-tf", call(unpacked, "build_sdist")) == names
    with zipfile.ZipFile(tmp_path / call(unpacked, "build_wheel")) as wheel:
        assert {"gpuwhy/py.typed", "gpuwhy/native/lib/libgpuwhy.so.1"} <= set(wheel.namelist())


@pytest.fixture
def prefix(node, build):
    install = ["cmake", "--install", build, "--component", "runtime", "--prefix", node.folder / "local"]
    subprocess.run(install, check=True)
    return node.folder / "local"


def test_the_installed_programs_find_each_other(node, prefix):
    (prefix / "bin/dcgm-exporter").symlink_to("gpuwhy")
    agent = Agent(node, ["--demo", "-a", "127.0.0.1:0"], program=prefix / "bin/dcgm-exporter")
    agent.scrape_until(lambda scrape: len(scrape.rows("DCGM_FI_DEV_GPU_TEMP")) == 8)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_unit(node, prefix):
    unit = node.folder / "gpuwhy.service"
    unit.write_text((ROOT / "deploy/systemd/gpuwhy.service").read_text().replace("/usr/local", str(prefix)))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and "gpuwhy" not in done.stderr, done.stderr
    (node.folder / "gpuwhy.service.d").mkdir()
    shutil.copy(ROOT / "deploy/systemd/power.conf", node.folder / "gpuwhy.service.d")
    done = subprocess.run(
        ["systemd-analyze", "security", "--offline=true", unit], capture_output=True, text=True
    )
    assert "Service has administrator privileges" in done.stdout and "gpuwhy" not in done.stderr, done.stderr
