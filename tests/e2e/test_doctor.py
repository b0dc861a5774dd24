"""`doctor`: each break in the chain, on a made-up /sys, /proc and /dev and the simulated driver."""

import json
import os
import sys

import pytest
from driving import BUILD
from promising import keep, shape

CARD = '[[gpu]]\nmodel = "h100"\n'
ADDRESSES = ["0000:18:00.0", "0000:33:00.0"]
NOT_LOADED = '[driver]\ninit_error = "not_loaded"\n'
without_a_driver = pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="a real driver is here")


class Machine:
    """A healthy server with two cards behind one switch."""

    def __init__(self, node):
        self.node, self.root = node, node.folder / "root"
        for name in list(node.environment):
            if name.startswith(("CUDA_", "NVIDIA_", "KUBERNETES_", "SINGULARITY_", "ENROOT_", "container")):
                del node.environment[name]
        for name in "sys", "proc", "dev":
            node.environment[f"GPUWHY_{name.upper()}FS"] = str(self.root / name)
        self.write("sys/module/nvidia/version", "580.65.06\n")
        for name in "nvidiactl", "nvidia-uvm", "nvidia0", "nvidia1", "kmsg":
            self.write(f"dev/{name}")
        for port, address in enumerate(ADDRESSES):
            folder = f"devices/pci0000:00/0000:00:01.0/0000:01:00.0/0000:02:0{port}.0/{address}"
            files = {"vendor": "0x10de", "class": "0x030200", "numa_node": "1", "local_cpulist": "32-63"}
            for name, text in files.items():
                self.write(f"sys/{folder}/{name}", text + "\n")
            self.link(f"sys/bus/pci/devices/{address}", f"../../../{folder}")
        self.bind("nvidia")
        node.play(CARD * 2)

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text.encode("latin-1"))

    def link(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).unlink(missing_ok=True)
        if target:
            (self.root / path).symlink_to(target)

    def remove(self, pattern):
        for path in self.root.glob(pattern):
            path.unlink()

    def bind(self, driver):
        for address in ADDRESSES:
            self.link(f"sys/bus/pci/devices/{address}/driver", driver and f"../drivers/{driver}")

    def problems(self, status, *arguments, **variables):
        checks = self.node.json("doctor", *arguments, status=status, **variables)["checks"]
        return {c["reason"]: c["message"] for c in checks if c["status"] in ("warning", "fault")}

    def package(self, name, source):
        self.write(f"site/{name}.py", source)
        self.node.environment["PYTHONPATH"] = str(self.root / "site")


@pytest.fixture
def machine(node):
    return Machine(node)


def test_a_healthy_node_passes_every_link_and_shows_its_topology(machine, node):
    report = node.json("doctor")
    assert (report["status"], report["simulated"]) == ("ok", True)
    assert " ".join(check["name"] for check in report["checks"] if check["status"] == "ok") == (
        "pci module devices nvml cuda order visible persistence counters health health"
    )
    assert [(g["numa_node"], g["cpus"], g["pcie_paths"]) for g in report["gpus"]] == [
        (1, "32-63", {"1": "switch"}),
        (1, "32-63", {"0": "switch"}),
    ]
    text = node.run("doctor").stdout
    assert text.startswith("SIMULATED") and "32-63" in text and text.endswith("0 faults, 0 warnings.\n")


@pytest.mark.parametrize(
    ("driver", "reason"), [("nouveau", "nouveau"), ("vfio-pci", "passed_through"), (None, "unbound")]
)
def test_a_card_that_the_module_does_not_have(machine, node, driver, reason):
    node.play(CARD, top=NOT_LOADED)
    machine.bind(driver)
    assert list(machine.problems(3)) == [reason, "driver_not_loaded"]
    assert "first breaks at 'pci'" in node.run("doctor", status=3).stdout


def test_a_card_off_the_bus(machine):
    machine.write(f"sys/bus/pci/devices/{ADDRESSES[1]}/config", "\xff" * 64)
    assert machine.problems(3) == {"off_the_bus": "the card at 0000:33:00.0 has fallen off the bus"}


def test_device_files_the_module_and_secure_boot(machine, node):
    machine.remove("dev/nvidia-uvm")
    assert list(machine.problems(0)) == ["uvm_missing"]
    node.play(CARD, top=NOT_LOADED)
    machine.link("dev/nvidiactl", "nowhere")
    assert "devices_denied" in machine.problems(3)
    machine.remove("dev/nvidia[01]")
    assert "devices_missing" in machine.problems(3)
    machine.bind(None)
    machine.remove("sys/module/nvidia/version")
    assert list(machine.problems(3)) == ["module_not_loaded", "driver_not_loaded"]
    machine.write("sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c", "\6\0\0\0\1")
    assert "secure_boot" in machine.problems(3)


@pytest.mark.parametrize(
    ("driver", "reason", "words"),
    [
        ('init_error = "mismatch"', "version_mismatch", "580.65.06"),
        ('init_error = "no_permission"', "nvml_denied", "no permission"),
        ('init_error = "unknown"', "nvml_failed", "does not start"),
        ("init_seconds = 600", "nvml_hung", "did not start"),
    ],
)
def test_nvml_that_does_not_start(machine, node, driver, reason, words):
    node.play(CARD, top=f"[driver]\n{driver}\n")
    assert words in machine.problems(3, *(["--timeout=50ms"] if reason == "nvml_hung" else []))[reason]


@pytest.mark.parametrize(
    ("effect", "reason", "words"),
    [('"crash"', "nvml_crashed", "library crashed"), ('"value"\nvalue = 0', "nvml_no_device", "sees no GPU")],
)
def test_nvml_that_starts_and_lists_no_card(machine, node, effect, reason, words):
    node.play(CARD, top=f'[[driver.fault]]\ncall = "nvmlDeviceGetCount"\neffect = {effect}\n')
    problems = machine.problems(3)
    assert list(problems) == [reason] and words in problems[reason]


def test_nvml_that_finds_no_driver_beside_a_loaded_module_may_be_the_stub(machine, node):
    node.play(CARD, top=NOT_LOADED)
    text = node.run("doctor", status=3).stdout
    assert "'stubs'" in text and "modprobe" not in text


@without_a_driver
def test_a_damaged_nvml(machine):
    machine.write("lib/libnvidia-ml.so.1", "half a download")
    problems = machine.problems(3, LD_LIBRARY_PATH=str(machine.root / "lib"))
    assert (
        list(problems) == ["nvml_broken"] and "libnvidia-ml.so.1: file too short" in problems["nvml_broken"]
    )


@without_a_driver
def test_libraries_that_are_missing(machine, node):
    assert list(machine.problems(3, LD_LIBRARY_PATH="")) == ["nvml_missing"]
    machine.link("lib/libnvidia-ml.so.1", BUILD.resolve() / "sim/libnvidia-ml.so.1")
    node.environment["LD_LIBRARY_PATH"] = str(machine.root / "lib")
    assert list(machine.problems(3)) == ["cuda_missing"]
    machine.write(".dockerenv")
    assert list(machine.problems(0, NVIDIA_DRIVER_CAPABILITIES="utility")) == ["container_without_compute"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("init_error=2", "cuda_no_memory"),
        ("init_error=34", "cuda_stub"),
        ("init_error=100", "cuda_no_device"),
        ("init_error=304", "cuda_blocked"),
        ("init_error=802", "fabric_not_ready"),
        ("init_error=803", "cuda_mismatch"),
        ("init_error=804", "cuda_compat"),
        ("init_error=805", "mps_unreachable"),
        ("init_error=999", "cuda_unknown"),
        ("init_error=12345", "cuda_failed"),
        ("init_crashes", "cuda_crashed"),
        ("last_card_missing", "cuda_misses_card"),
    ],
)
def test_cuda_that_does_not_start(machine, fault, reason):
    assert list(machine.problems(3, GPUWHY_SIM_CUDA_FAULT=fault)) == [reason]


@pytest.mark.parametrize(
    ("value", "found"),
    [
        ("1,0", {}),
        ("", {"all_hidden": "hides every card"}),
        ("-1", {"all_hidden": "hides every card"}),
        ("0,7,1", {"unknown_entry": "leaves 1 device: '7' names no card"}),
        ("0,0", {"named_twice": "'0' twice"}),
    ],
)
def test_visible_devices(machine, value, found):
    problems = machine.problems(0, CUDA_VISIBLE_DEVICES=value)
    assert list(problems) == list(found) and all(found[reason] in problems[reason] for reason in found)


def test_cuda_that_crashes_on_the_chosen_cards_is_not_blamed_on_the_list(machine):
    problems = machine.problems(3, CUDA_VISIBLE_DEVICES="1", GPUWHY_SIM_CUDA_FAULT="chosen_cards_crash")
    assert list(problems) == ["cuda_crashed"]


def test_mig_without_instances_is_a_fault_if_no_card_is_left(machine, node):
    node.play((CARD + "mig = true\n") * 2)
    assert machine.problems(3) == {
        "mig_without_instances": "MIG is on and has no instance, so CUDA has no device"
    }
    node.play(CARD * 2 + "mig = true\n")
    assert machine.problems(0) == {
        "mig_without_instances": "GPU 1 has MIG on and no instance, so CUDA cannot use it"
    }


def test_several_mig_instances_for_one_process(machine, node):
    node.play(CARD * 2 + '[[gpu.instance]]\nprofile = "3g.40gb"\n' * 2)
    first, second = (instance["uuid"] for instance in node.cards()[1]["instances"])
    assert machine.problems(0, CUDA_VISIBLE_DEVICES=first) == {}
    problems = machine.problems(0, CUDA_VISIBLE_DEVICES=f"{first},{second}")
    assert list(problems) == ["several_instances"] and "leaves 1 device" in problems["several_instances"]


def test_device_order(machine):
    assert "GPU 1, 0" in machine.problems(0, GPUWHY_SIM_CUDA_FAULT="reversed")["order_differs"]
    assert machine.problems(0, GPUWHY_SIM_CUDA_FAULT="reversed", CUDA_DEVICE_ORDER="PCI_BUS_ID") == {}


def test_containers(machine, node):
    machine.write(".dockerenv")
    machine.link("proc/self/ns/pid", "pid:[4026532700]")
    assert list(machine.problems(0)) == ["pid_namespace"]
    node.play(CARD, top=NOT_LOADED)
    machine.remove("dev/nvidia*")
    assert "container_without_gpus" in machine.problems(3)
    assert "container_given_none" in machine.problems(3, NVIDIA_VISIBLE_DEVICES="void")


@pytest.mark.parametrize(
    ("card", "status", "reason"),
    [
        ("set = {persistence_mode = 0}", 0, "persistence_off"),
        ("set = {compute_mode = 2}", 0, "compute_prohibited"),
        ('load = "matmul"\nset = {pcie_width = 8}', 0, "pcie_degraded"),
        ("set = {ecc_uncorrected = 2}", 3, "ecc_uncorrected"),
        ('[[gpu.fault]]\neffect = "error"\ncode = "gpu_is_lost"', 3, "gpu_lost"),
        ('[[gpu.fault]]\neffect = "error"\ncode = "no_permission"', 0, "gpu_denied"),
        (
            '[[gpu.fault]]\ncall = "nvmlGpmSampleGet"\neffect = "error"\ncode = "no_permission"',
            0,
            "counters_denied",
        ),
    ],
)
def test_a_cards_faults_gate_the_node_and_its_warnings_do_not(machine, node, card, status, reason):
    node.play(CARD * 2 + card)
    problems = machine.problems(status)
    assert list(problems) == [reason] and "GPU 1" in problems[reason]


def test_a_slow_card_is_waited_for_and_a_hung_one_is_a_fault(machine, node):
    fault = CARD * 2 + '[[gpu.fault]]\ncall = "nvmlDeviceGetUtilizationRates"\neffect = "hang"\n'
    node.play(fault + "seconds = 2.5\ntimes = 1")
    assert machine.problems(0) == {}
    node.play(fault)
    assert "GPU 1" in machine.problems(3, "--timeout=1s")["gpu_unresponsive"]


def test_a_card_too_slow_for_all_its_readings_only_warns(machine, node):
    node.play(
        CARD * 2 + '[[gpu.fault]]\ncall = "nvmlDeviceGetUtilizationRates"\neffect = "delay"\nseconds = 1.15'
    )
    problems = machine.problems(0)
    assert list(problems) == ["gpu_slow"] and problems["gpu_slow"].startswith("GPU 1")


def test_cuda_that_hangs(machine):
    # On a loaded machine a short patience can run out at an earlier link.
    timeouts = (f"--timeout={timeout}" for timeout in ("400ms", "2s", "10s"))
    found = (machine.problems(3, timeout, GPUWHY_SIM_CUDA_FAULT="init_hangs") for timeout in timeouts)
    assert ["cuda_hung"] in map(list, found)


def test_the_kernels_log_profiling_rights_and_the_number_of_cards(machine, node):
    machine.write("proc/driver/nvidia/params", "RmProfilingAdminOnly: 1\n")
    assert "ERR_NVGPUCTRPERM" in node.run("doctor").stdout
    machine.write(
        "dev/kmsg", "NVRM: Xid (PCI:0000:33:00): 79, pid=7, name=secret, GPU has fallen off the bus.\n"
    )
    assert "secret" not in machine.problems(3)["hardware_xid"]
    assert machine.problems(0, "--gpu=0") == {}
    machine.write("dev/kmsg")
    node.play(CARD)
    assert list(machine.problems(0)) == ["fewer_than_on_bus"]
    assert list(machine.problems(3, "--expect=2")) == ["gpu_missing"]


def torch(cuda, count=0, architectures=("sm_90",)):
    return f"""from types import SimpleNamespace as N
print("noise")
__version__, version = "2.9.0", N(cuda={cuda!r})
cuda = N(is_available=lambda: {count} > 0, device_count=lambda: {count},
         get_arch_list=lambda: {architectures!r}, get_device_capability=lambda index: (9, 0))
"""


TENSORFLOW = """from types import SimpleNamespace as N
__version__ = "2.20.0"
sysconfig = N(get_build_info=lambda: {"is_cuda_build": True, "cuda_version": "12.5.1"})
config = N(list_physical_devices=lambda kind: [0, 1])
"""
JAX = 'from types import SimpleNamespace as N\n__version__ = "0.7.0"\ndevices = lambda: [N(platform="cpu")]\n'
PYTHON = f"--python={sys.executable}"


@pytest.fixture
def frameworks(machine):
    machine.package("tensorflow", TENSORFLOW)
    machine.package("jax", JAX.replace("cpu", "gpu"))
    return machine


@pytest.mark.parametrize(
    ("source", "status", "found"),
    [
        (torch("13.2", 2), 0, []),
        (torch(None), 0, ["cpu_only_build"]),
        (torch("14.0"), 3, ["cuda_too_new"]),
        (torch("13.0"), 3, ["sees_no_gpu"]),
        (torch("11.3", 2, ("sm_70", "sm_86")), 3, ["architecture_missing"]),
        (torch(None) + "version.hip = '6.4'", 0, ["other_vendor"]),
        (torch("13.0", 2) + "cuda.get_device_capability = lambda index: 1 / 0", 3, ["cannot_start"]),
        ("raise OSError('libcudnn.so.9')", 3, ["import_failed"]),
        ("import os; os.kill(os.getpid(), 9)", 3, ["import_failed"]),
    ],
    ids=range(9),
)
def test_why_a_framework_sees_no_gpu(frameworks, source, status, found):
    frameworks.package("torch", source)
    assert list(frameworks.problems(status, PYTHON)) == found


def test_the_keys_of_a_framework_are_promised(frameworks, node):
    frameworks.package("torch", torch("13.2", 2))
    keep("json-doctor-frameworks", shape(node.json("doctor", PYTHON)["frameworks"], ".frameworks"))


def test_a_framework_is_not_blamed_for_what_hides_the_cards(frameworks):
    frameworks.package("torch", torch("13.0"))
    problems = frameworks.problems(0, PYTHON, CUDA_VISIBLE_DEVICES="")
    assert list(problems) == ["all_hidden", "no_cuda_device"]
    assert problems["no_cuda_device"].startswith("PyTorch 2.9.0, built for CUDA 13.0, sees no GPU")
    frameworks.package("torch", torch("13.0", 2))
    frameworks.package("jax", JAX)
    frameworks.package("jax_cuda13_plugin", "")
    assert list(frameworks.problems(0, PYTHON, JAX_PLATFORMS="cpu")) == ["platform_excluded"]
    assert list(frameworks.problems(3, PYTHON, JAX_PLATFORMS="")) == ["sees_no_gpu"]


def test_frameworks_do_not_start_a_driver_that_hangs(frameworks, node):
    node.play(CARD, top="[driver]\ninit_seconds = 600")
    frameworks.package("torch", torch("13.0", 2))
    report = node.json("doctor", PYTHON, "--timeout=50ms", status=3)
    assert [(f["cuda_version"], f["gpu_count"]) for f in report["frameworks"]] == [
        ("13.0", None),
        ("12.5.1", None),
        (None, None),
    ]


def test_no_card_is_said_once_and_the_frameworks_are_still_listed(frameworks, node):
    node.play(CARD, top=NOT_LOADED)
    frameworks.remove("sys/bus/pci/devices/*")
    frameworks.package("torch", torch("12.8"))
    frameworks.package("jax", JAX)
    report = node.json("doctor", "--python", sys.executable, status=1)
    assert [c["reason"] for c in report["checks"] if c["status"] in ("warning", "fault")] == ["no_card"]
    assert [(f["name"], f["version"], f["cuda_version"]) for f in report["frameworks"]] == [
        ("torch", "2.9.0", "12.8"),
        ("tensorflow", "2.20.0", "12.5.1"),
        ("jax", "0.7.0", None),
    ]
    assert "--demo" in node.run("doctor", status=1).stdout
    frameworks.package("torch", torch(None) + "version.hip = '6.4'")
    assert list(frameworks.problems(1, PYTHON)) == ["no_card"]
    assert "python_failed" in frameworks.problems(1, "--python=/nonexistent")
    node.run("doctor", "--expect=1", status=3)


def test_the_bundle_has_no_user_or_command_line_and_replaces_no_file(frameworks, node, tmp_path):
    node.play(CARD * 2 + '[[gpu.process]]\npid = 7\nuser = "carol"\ncommand = "train --key=hunter2"\n')
    frameworks.package("torch", "raise OSError('alice may not read /data/bob/env/libcudnn.so.9')")
    path = tmp_path / "support.json"
    node.run("doctor", PYTHON, "--bundle", path, status=3, USER="alice")
    text = path.read_text()
    assert [word for word in ("alice", "bob", "carol", "hunter2", "node-1") if word in text] == []
    assert "libcudnn.so.9" in text and json.loads(text)["system"]["kernel"]
    assert "--force" in node.run("doctor", "--bundle", path, status=1).stderr
    assert path.read_text() == text


def test_the_demo_and_wrong_calls(node):
    assert node.json("doctor", "--demo")["simulated"]
    for wrong in "--expect=0", "--timeout=soon", "stray", "--demo=nowhere":
        node.run("doctor", wrong, status=2)
