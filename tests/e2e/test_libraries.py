"""The Python package over libgpuwhy, and what run, top and the agent make of its reports."""

import os
import subprocess
import sys

import pytest
from driving import BUILD, GIB, ROOT, finding_kinds, strict_json
from serving import serve
from terminal import Terminal

pytestmark = pytest.mark.skipif("GPUWHY_SANITIZED" in os.environ, reason="Python cannot load such a library")

BUSY = '[[gpu]]\nload = "matmul"\n'
STAND_IN_TORCH = "import frameworks; frameworks.pytorch(0, 3)"
FIGURES = [f"framework_{name}_bytes" for name in ("allocated", "peak", "reserved", "fragmented")]
# However slow the machine, it does 1,000 tokens a second.
PACED = """
import gpuwhy, time
last = time.monotonic()
while True:
    time.sleep(0.02)
    now = time.monotonic()
    gpuwhy.step(samples=1, tokens=1000 * (now - last))
    last = now
"""


@pytest.fixture(autouse=True)
def package(node):
    node.play(BUSY)
    node.environment |= {
        "PYTHONPATH": f"{ROOT}/python:{ROOT}/tests/e2e/stand_ins",
        "GPUWHY_BUILD": str(BUILD),
    }


def python(node, script, **variables):
    command = [sys.executable, "-c", script]
    done = subprocess.run(
        command, env=node.environment | variables, capture_output=True, text=True, timeout=90
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def report_of(node, script):
    return strict_json(node.run("run", "--json", "--", sys.executable, "-c", script).stderr)


def play_two_cards(node, more=""):
    """Both list the process whose PID is written to the file that is returned."""
    pid_file = node.folder / "job.pid"
    node.play(f'{BUSY}count = 2\n[[gpu.process]]\npid_file = "{pid_file}"\nmemory_mib = 12288\n{more}')
    return pid_file


def gib_on_each(cards):
    return [[p[name] and p[name] / GIB for p in card["processes"] for name in FIGURES] for card in cards]


def test_gpus_and_watch(node):
    script = """
import gpuwhy, sys, time
[card] = gpuwhy.gpus()
assert card.simulated and card.verdict.kind == "compute_bound" and card.metrics["power_watts"] > 0
assert any(card.instances for card in gpuwhy.gpus(demo="mig"))
gpuwhy.step(tokens=9)
with gpuwhy.watch() as w:
    gpuwhy.step(samples=4)
    time.sleep(0.3)
assert w.error is None, w.error
assert w.progress == {"steps": 1, "samples": 4, "tokens": 0, "dropped": 0}
assert w.gpus[0].verdict.kind == "compute_bound" and "samples/s" in repr(w)
assert w.report["throughput"]["per_second"] == 4 / w.seconds
assert "srcdoc=" in w._repr_html_()
assert not any("--app-metrics" in form for form in (repr(w), w._repr_html_(), str(w.report)))
try:
    gpuwhy.gpus(demo="nonesuch")
except gpuwhy.Error as error:
    assert "nonesuch" in str(error)
    with gpuwhy.watch(demo="nonesuch") as w:
        print("ran")
assert w.report is None and "nonesuch" in repr(w) and "gpuwhy:" not in repr(w)
assert not {"torch", "jax", "tensorflow"} & set(sys.modules)
"""
    assert python(node, script) == "ran\n"


def test_junk_is_dropped_and_counted_and_a_fork_starts_from_zero(node):
    script = """
import gpuwhy, os
from gpuwhy._progress import reported
class OnTheCard:
    is_cpu = False
    def __float__(self): os._exit(9)
for junk in "7", -1, float("nan"), float("inf"), 10**400, OnTheCard(), []:
    gpuwhy.step(tokens=junk)
gpuwhy.step(2)
if os.fork() == 0:
    gpuwhy.step(5)
    os._exit(int(reported()["samples"]))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 5
assert reported() == {"steps": 1, "samples": 2, "tokens": 0, "dropped": 7}
"""
    python(node, script)
    report = report_of(node, script)
    assert report["run"]["exit_status"] == 0
    assert any("dropped: 7." in note for note in report["notes"])


def test_run_adds_up_ranks_and_reports_memory(node):
    node.play(BUSY + "count = 2")
    script = f"""
import gpuwhy, os, time
child = os.fork()
{STAND_IN_TORCH}
before = time.monotonic()
gpuwhy.step(tokens=1e9)
time.sleep(0.3)
gpuwhy.step(tokens=600)
os.write(1, b"%f %f " % (before, time.monotonic()))
if child: os.wait()
"""
    done = node.run("run", "--json", "--", sys.executable, "-c", script)
    report, times = strict_json(done.stderr), [float(word) for word in done.stdout.split()]
    assert report["throughput"]["unit"] == "tokens"
    assert 1200 / (max(times) - min(times)) <= report["throughput"]["per_second"] <= 1200 / 0.3
    assert any("PyTorch: 3.0 GiB in use, 4.0 GiB at the peak, 6.0 GiB reserved" in n for n in report["notes"])


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("pytorch(2, 5)", [[5, 6, 8, 1], [2, 3, 5, 1]]),
        ("jax(2, 5); frameworks.tensorflow(0, 0)", [[5, 6, 8, None], [2, 3, 5, None]]),
        ("tensorflow(None, [1, 4])", [[5, 7, None, None], [None] * 4]),
        ("pytorch(2, 0); frameworks.jax(1, 4)", [[4, 5, 7, None], [3, 5, 9, None]]),
        ("tensorflow(1, started=False); frameworks.jax(1, started=False)", [[None] * 4] * 2),
    ],
)
def test_each_card_gets_its_own_figures_whatever_order_cuda_has(node, start, expected):
    script = f"import frameworks, gpuwhy; frameworks.{start}; gpuwhy.step(); print(flush=True); input()"
    pid_file = play_two_cards(node)
    job = node.spawn_on_card(
        [sys.executable, "-c", script],
        env=node.environment | {"CUDA_VISIBLE_DEVICES": "1,0"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    assert job.stdout.readline()
    pid_file.write_text(f"{job.pid}\n")
    assert gib_on_each(node.cards()) == expected
    job.communicate(b"\n")


def test_a_job_that_may_open_few_files_is_read_too(node):
    script = "import frameworks, gpuwhy; frameworks.pytorch(2, 5); gpuwhy.step(); print(flush=True); input()"
    pid_file = play_two_cards(node)
    job = node.spawn_on_card(
        ["sh", "-c", 'ulimit -n 256; exec "$@"', "sh", sys.executable, "-c", script],
        env=node.environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    assert job.stdout.readline()
    pid_file.write_text(f"{job.pid}\n")
    assert gib_on_each(node.cards()) == [[2, 3, 5, 1], [5, 6, 8, 1]]
    job.communicate(b"\n")


def test_a_fork_does_not_ask_its_parents_framework_but_may_start_one(node):
    script = """
import frameworks, gpuwhy, os
frameworks.start_cuda = lambda: None
frameworks.jax(1)
if os.fork() == 0:
    frameworks.tensorflow(2)
    print(*(one.framework for one in gpuwhy.memory()))
else:
    os.wait()
"""
    assert python(node, script) == "TensorFlow\n"


def test_run_its_recording_and_watch_have_the_memory_of_the_jobs_own_cards(node):
    (node.folder / "dev").mkdir()
    recording = node.folder / "job.gpuwhy"
    stranger = BUSY + '[[gpu.process]]\npid = 7\nuser = "other"\ncommand = "other"\n'
    pid_file = play_two_cards(node, stranger)
    script = f"""{STAND_IN_TORCH}
import gpuwhy, os, pathlib, time
os.open("{node.folder}/dev/nvidia0", os.O_CREAT)
pathlib.Path("{pid_file}").write_text(str(os.getpid()) + chr(10))
with gpuwhy.watch() as w:
    time.sleep(1)
assert [gpu.processes[0].framework_peak_bytes for gpu in w.gpus] == [0, 4 << 30], w
assert "PyTorch on cuda:1, at the end: 3.0 GiB in use" in repr(w) and "3.0 GiB in use" in w._repr_html_()
"""
    done = node.run("run", "--json", "-o", recording, "--", sys.executable, "-c", script)
    for report in strict_json(done.stderr), node.json("explain", recording):
        assert gib_on_each(report["gpus"]) == [[0, 0, 0, 0], [3, 4, 6, 1]]
        assert not any("PyTorch" in note for note in report["notes"])
    assert "3.0 GiB in use, 4.0 GiB at the peak, 6.0 GiB reserved" in node.run("explain", recording).stdout


def test_the_screens_set_memory_in_use_against_memory_taken(node):
    assert [finding_kinds(card) for card in node.cards("--demo=fragmented")] == [["oom_risk"], []]
    assert "41.0 GiB in use, 14.0 GiB in fragments" in node.run("--demo=fragmented", COLUMNS="140").stdout
    titles, first, _ = node.run("ps", "--demo=fragmented").stdout.splitlines()
    assert "MEMORY IN USE PEAK FRAGMENTS" in " ".join(titles.split())
    assert "77.0 GiB 41.0 GiB 61.5 GiB 14.0 GiB" in " ".join(first.split())
    assert "IN USE" not in node.run("ps", "--demo=leak").stdout


def test_run_drops_what_is_no_record(node):
    script = """
import os, socket
for fds in [], [os.pipe()[0]], [os.memfd_create("empty")]:
    link = socket.socket(socket.AF_UNIX)
    link.connect("\\0" + os.environ["GPUWHY_RUN_SOCKET"])
    socket.send_fds(link, [b"x"], fds)
"""
    report = report_of(node, script)
    assert report["throughput"] is None
    assert any("dropped: 3." in note for note in report["notes"])


def test_top_and_the_agent_see_a_process_that_reports(node):
    script = "import frameworks; frameworks.pytorch(3, 3)" + PACED
    pid_file = play_two_cards(node)
    job = node.spawn_on_card([sys.executable, "-c", script], env=node.environment)
    pid_file.write_text(f"{job.pid}\n")
    family = "gpuwhy_workload_throughput_per_second"
    agent = serve(node)
    agent.scrape_until(
        lambda s: s.rows(family) and s.value(family, unit="tokens") == pytest.approx(1000, rel=0.1)
    )
    in_use = "gpuwhy_workload_framework_allocated_bytes"
    agent.scrape_until(lambda s: s.rows(in_use) and s.value(in_use, gpu="1") == 3 * GIB)
    agent.stop()
    terminal = Terminal(node)
    try:
        terminal.top("--interval", "0.2")
        terminal.wait_for(str(job.pid), "IN USE")
        terminal.keys("Down", "Enter")
        terminal.wait_for("tokens/s", "12.0 GiB taken: 3.0 GiB in use")
    finally:
        terminal.close()
