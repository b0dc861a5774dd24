"""The tracer with NVIDIA's real NVTX header and libcupti."""

import csv
import os
import subprocess

import pytest
from servers import cuda_files

NVTX_PROGRAM = r"""
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>
int main() {
  nvtxNameOsThreadA(getpid(), "main thread");
  int wrong = nvtxRangePushA("outer") != 0;
  wrong |= nvtxRangePushW(L"wide é中\U0001F600") != 1;
  wrong |= nvtxRangePop() != 1;
  const nvtxRangeId_t crossing = nvtxRangeStartA("crossing");
  nvtxRangePop();
  const nvtxDomainHandle_t domain = nvtxDomainCreateA("NCCL");
  nvtxEventAttributes_t given = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  given.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  given.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  nvtxDomainRangePushEx(domain, &given);
  given.messageType = NVTX_MESSAGE_TYPE_ASCII;
  given.message.ascii = "marked";
  nvtxDomainMarkEx(domain, &given);
  nvtxDomainRangePop(domain);
  nvtxRangeEnd(crossing);
  return wrong | (nvtxRangePop() >= 0);
}
"""


@pytest.fixture
def toolkit():
    return cuda_files("cuda")


def gpuwhy(build, *arguments, **variables):
    command = [build / "gpuwhy", "trace", *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=90)


def test_a_program_built_with_nvidias_nvtx_header_is_traced(toolkit, build, tmp_path):
    program, trace = tmp_path / "program", tmp_path / "trace"
    command = ["c++", "-w", "-isystem", toolkit / "include", "-x", "c++", "-", "-ldl", "-o", program]
    subprocess.run(command, input=NVTX_PROGRAM, text=True, check=True)
    assert gpuwhy(build, "record", "-t", "nvtx", "-o", trace, program).returncode == 0
    rows = list(csv.DictReader(gpuwhy(build, "export", "--csv", trace).stdout.splitlines()))
    assert [(row["kind"], row["name"], row["note"]) for row in rows] == [
        ("range", "outer", ""),
        ("range", "wide é中😀", ""),
        ("range", "crossing", ""),
        ("range", "registered", "NCCL"),
        ("mark", "marked", "NCCL"),
    ]
    ends = {row["name"]: int(row["start_ns"]) + int(row["duration_ns"]) for row in rows}
    assert sorted(ends, key=ends.get) == ["wide é中😀", "outer", "marked", "registered", "crossing"]
    assert "main thread" in gpuwhy(build, "export", trace).stdout


def test_the_real_libcupti_is_found_and_not_called_without_its_driver(toolkit, build, tmp_path):
    places = dict.fromkeys(["LD_LIBRARY_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"], "")
    places |= {"CUDA_HOME": str(toolkit.parents[1]), "HOME": str(tmp_path)}
    job = [build / "sim/gpuwhy-sim-job", "kernel", "gemm", "5", "sync", "print", "done", "exit", "7"]
    done = gpuwhy(build, "record", "-t", "cuda", "-o", tmp_path / "trace", *job, **places)
    assert (done.returncode, done.stdout) == (7, "done\n")
    assert f"not traced: {toolkit}/lib/libcupti.so.13 works only with NVIDIA's own driver" in done.stderr
