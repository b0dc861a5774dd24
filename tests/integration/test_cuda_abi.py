"""Our declarations of CUDA, and the simulator's, against NVIDIA's real headers."""

import cuda_abi_check
from driving import ROOT
from servers import cuda_files

HEADERS = [
    "tracer/cupti_abi.hpp",
    "tracer/nvtx_abi.hpp",
    "sim/cuda/cuda_abi.hpp",
    "sim/cuda/cupti_abi.hpp",
    "sim/cuda/nvtx_abi.hpp",
    "src/cuda/abi.hpp",
    "sim/cuda/cublas_abi.hpp",
    "src/cuda/cublas_abi.hpp",
]
CALLS = "sim/cuda/calls.def"


def problems(edits=()):
    texts = {name: (ROOT / name).read_text() for name in [*HEADERS, CALLS]}
    for name, old, new, _ in edits:
        assert old in texts[name]
        texts[name] = texts[name].replace(old, new, 1)
    includes = [cuda_files(purpose) / "include" for purpose in ("cuda", "cublas")]
    return cuda_abi_check.problems(includes, [texts[name] for name in HEADERS], texts[CALLS])


def test_every_declaration_matches_the_real_headers():
    assert problems() == []


def test_each_mistake_is_found_and_named():
    tracer, nvtx, cuda, cupti, *_ = HEADERS
    edits = [
        (tracer, "kGraphTrace = 51", "kGraphTrace = 52", "kGraphTrace"),
        (tracer, "unused5[11]", "unused5[10]", "Kernel.graphId in CUpti_ActivityKernel9"),
        (tracer, "std::uint32_t unused1, deviceId", "std::uint32_t deviceId", "Memory.deviceId"),
        (tracer, "cuptiGetTimestamp(std::uint64_t*", "cuptiGetTimestamp(std::uint32_t*", "cuptiGetTimestamp"),
        (tracer, "std::size_t* most_records", "int* most_records", "cuptiActivityRegisterCallbacks"),
        (
            tracer,
            "struct Uuid",
            "constexpr int kFresh = 1;\nstruct Uuid",
            "not covered: constexpr int kFresh",
        ),
        (nvtx, "kRangePop = 11", "kRangePop = 12", "kRangePop"),
        (cuda, "cuMemFree_v2(Address", "cuMemFree_v2(unsigned", "cuMemFree_v2"),
        (cupti, "19, 208", "19, 200", "the size of CUpti_ActivityKernel9"),
        (HEADERS[-1], "const void* alpha", "float alpha", "cublasGemmEx"),
        (CALLS, "cuLaunchKernel, 307", "cuLaunchKernel, 308", "cuLaunchKernel"),
    ]
    found = "\n".join(problems(edits))
    assert [named for *_, named in edits if named not in found] == []
