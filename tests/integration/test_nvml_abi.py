"""Our declarations of NVML, and the simulator's, against NVIDIA's real header."""

import abi_check
import pytest
from driving import ROOT

FILES = {
    "adapter": ROOT / "src/sources/nvml/abi.hpp",
    "functions": ROOT / "src/sources/nvml/functions.def",
    "simulator": ROOT / "sim/nvml_abi.hpp",
}


def problems(peers, which, old="", new=""):
    [nvml_h] = peers.glob("targets/*/include/nvml.h")
    texts = {name: path.read_text() for name, path in FILES.items()}
    assert old in texts[which]
    texts[which] = texts[which].replace(old, new, 1)
    if which == "simulator":
        check = abi_check.check_simulator(texts["simulator"])
    else:
        check = abi_check.check_adapter(
            texts["adapter"], texts["functions"], nvml_h.read_text(errors="replace")
        )
    return check.run(nvml_h.parent)


@pytest.mark.parametrize("which", ["adapter", "simulator"])
def test_every_declaration_matches_the_real_header(peers, which):
    assert problems(peers, which) == []


@pytest.mark.parametrize(
    ("which", "old", "new", "named"),
    [
        ("adapter", "kErrorGpuIsLost = 15", "kErrorGpuIsLost = 14", "kErrorGpuIsLost"),
        ("adapter", "kReasonSwPowerCap = 0x4", "kReasonSwPowerCap = 0x8", "kReasonSwPowerCap"),
        (
            "adapter",
            "unsigned gpu;\n  unsigned memory;",
            "unsigned memory;\n  unsigned gpu;",
            "Utilization.gpu",
        ),
        ("adapter", "char busId[32]", "char busId[30]", "PciInfo.busId"),
        ("adapter", "  unsigned decUtil;\n", "  unsigned short decUtil;\n", "Sample.decUtil"),
        ("adapter", "  unsigned long long bar1Used;\n", "", "BAR1Memory"),
        ("adapter", "int temperature;", "unsigned temperature;", "Temperature_v1.temperature"),
        ("adapter", "double value;", "long long value;", "GpmMetric.value"),
        ("adapter", "metrics[1024]", "metrics[98]", "GpmMetricsGet.metrics"),
        ("adapter", "<< 24U", "<< 16U", "struct_version"),
        ("adapter", "struct PciInfo", "constexpr int kInvented = 1;\nstruct PciInfo", "NVML_INVENTED"),
        ("adapter", "struct PciInfo", "enum Fan { slow };\nstruct PciInfo", "not covered: enum Fan"),
        ("functions", "Consumption, Device, unsigned long long*", "Consumption, Device, unsigned*", "Energy"),
        ("functions", "GetClockInfo, Device, unsigned,", "GetClockInfo, Device,", "DeviceGetClockInfo"),
        (
            "functions",
            "_v3, Device, unsigned*, ProcessInfo_v2",
            "_v3, Device, unsigned*, ProcessInfo_v1",
            "_v3",
        ),
        ("functions", "SampleGet, Device, GpmSample", "SampleGet, GpmSample, Device", "GpmSampleGet"),
        ("functions", "FUNCTION(Shutdown)", "OTHER(Shutdown)", "not covered: OTHER"),
        ("simulator", "dram_active = 10", "dram_active = 9", "Metric::dram_active"),
        ("simulator", "dram_active = 10", "dram_active = 10, fresh = 6", "not covered: Metric::fresh"),
        ("simulator", "std::uint64_t time_us;", "unsigned time_us;", "ProcessUtilization.time_us"),
        ("simulator", "struct PciInfo", "struct Fresh { int a; };\nstruct PciInfo", "not covered: Fresh"),
    ],
)
def test_a_mistake_is_found_and_named(peers, which, old, new, named):
    assert named in "\n".join(problems(peers, which, old, new))
