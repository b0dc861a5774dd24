"""The limits on what is read of a job: its output, its reports, its server's metrics and its first frames."""

import itertools
import subprocess
import sys
import time
from pathlib import Path

import pytest
from capped import PACKAGE
from driving import GIB, MIB, strict_json
from pressure import answering
from serving import until

BUSY = '[[gpu]]\nload = "matmul"\n'


def report_of(capped, *arguments, **options):
    done = capped.attempt("run", "--report", "report.json", "--force", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return strict_json((capped.folder / "report.json").read_text())


def tokens():
    return b"vllm:generation_tokens_total %d\n" % (1000 * time.time())


def of_size(size):
    return lambda *_: [b"#".ljust(size - len(tokens()) - 1) + b"\n", tokens()]


def after(seconds):
    return lambda *_: time.sleep(seconds) or [tokens()]


def with_series(count):
    rows = b"".join(b'vllm:generation_tokens_total{engine="%d"} 0\n' % n for n in range(count - 1))
    return lambda *_: [rows, tokens()]


def endless(*_):
    return itertools.repeat(b"#" * MIB)


def dripping(*_):
    return (time.sleep(0.1) or b"#\n" for _ in itertools.count())


@pytest.mark.parametrize("answer", [of_size(16 * MIB), after(2), with_series(10_000)], ids=range(3))
def test_a_server_within_the_limits(capped, answer):
    capped.play(BUSY)
    with answering(answer) as url:
        report = capped.result("explain", "--duration", "7s", "--app-metrics", url)
    assert report["throughput"]["per_second"] == pytest.approx(1000, rel=0.3), report["notes"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (of_size(16 * MIB + 1), "larger than 16"),
        (endless, "larger than 16"),
        (after(3.5), "within 3"),
        (dripping, "within 3"),
        (with_series(10_001), "10,000 series"),
    ],
    ids=range(5),
)
def test_a_server_beyond_them(capped, answer, cause):
    capped.play(BUSY)
    with answering(answer) as url:
        agent = capped.serve("--app-metrics", url)
        report = capped.result("explain", "--duration", "5s", "--app-metrics", url)
        assert report["throughput"] is None and cause in " ".join(report["notes"])
        until(lambda: "throughput_failing" in agent.problems())
        assert agent.wait_for_samples(1).value("gpuwhy_gpu_up") == 1
        agent.stop()


def test_the_most_servers_with_the_largest_answers(capped):
    capped.play(BUSY)
    with answering(of_size(16 * MIB)) as url:
        config = "".join(f'[[throughput]]\nurl = "{url}/{number}"\n' for number in range(32))
        agent = capped.serve(config=config, mib=1536)
        agent.scrape_until(lambda scrape: len(scrape.values("gpuwhy_throughput_per_second")) == 32)
        agent.stop()


@pytest.mark.parametrize(("length", "rate"), [(4096, 7), (4097, 5), (100 * MIB, 5)])
def test_a_line_of_progress(capped, length, rate):
    capped.play(BUSY)
    script = f"echo 5 it; head -c {length - 4} /dev/zero | tr '\\0' ' '; echo 9 it"
    report = report_of(capped, "--progress", r"(\d) it", "--", "sh", "-c", script)
    assert report["throughput"]["per_second"] == rate


def test_a_costly_pattern_gets_a_tenth_of_the_time(capped):
    """Matching every line would take minutes, which is more than the cap on CPU time."""
    capped.play(BUSY)
    script = f"echo 5 it; yes {'a' * 40}-1 it | head -n 200000"
    done = capped.attempt("run", "--progress", r"^(?:a|aa)*(\d) it", "--", "sh", "-c", script)
    assert done.returncode == 0 and done.stdout.count("-1 it\n") == 200_000


@pytest.mark.parametrize(("ranks", "beyond"), [(256, False), (600, True)])
def test_ranks_that_report(capped, ranks, beyond):
    capped.play(BUSY)
    script = f"""
import gpuwhy, os
for _ in range({ranks}):
    if os.fork() == 0:
        gpuwhy.step(tokens=1e15)
        gpuwhy.step(tokens=1e15)
        os._exit(0)
    assert os.wait()[1] == 0
"""
    report = report_of(capped, "--", sys.executable, "-c", script, **PACKAGE)
    notes = " ".join(report["notes"])
    assert report["throughput"]["unit"] == "tokens" and "dropped" not in notes
    assert ("Only the first" in notes) == beyond


@pytest.mark.parametrize(("files", "descriptor"), [(1024, 512), (513, 512), (512, 256), (511, 255), (16, 8)])
def test_the_descriptor_of_a_jobs_record(capped, files, descriptor):
    capped.play(f'{BUSY}[[gpu.process]]\npid_file = "{capped.folder}/pid"\nmemory_mib = 20000\n')
    job = capped.reporting_job(f"--nofile={files}")
    assert "gpuwhy" in str(Path(f"/proc/{job.pid}/fd/{descriptor}").readlink())
    (process,) = capped.result()["gpus"][0]["processes"]
    assert process["framework_allocated_bytes"] == 2 * GIB
    job.communicate(b"\n")


PAUSE = """
import ctypes, os
libc, new_time = ctypes.CDLL(None), 0x80
assert libc.unshare(new_time) == 0
with open("/proc/self/timens_offsets", "w") as offsets:
    offsets.write("monotonic {} 0")
assert libc.setns(os.open("/proc/self/ns/time_for_children", os.O_RDONLY), new_time) == 0
gpuwhy.step()
"""


@pytest.mark.parametrize(("pause", "valid"), [(200, 600), (590, 1770), (86_400, 1800)])
def test_a_jobs_figures_hold_for_three_pauses_up_to_half_an_hour(capped, pause, valid):
    """Time namespaces set the job's clock forward between two steps, and then the reader's."""
    if subprocess.run(["unshare", "--time", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs root, and Linux 5.6")
    capped.play(f'{BUSY}[[gpu.process]]\npid_file = "{capped.folder}/pid"\nmemory_mib = 20000\n')
    job = capped.reporting_job(more=PAUSE.format(pause))

    def read_after(seconds):
        later = "unshare", "--time", "--fork", f"--monotonic={pause + seconds}"
        return capped.result(caps=later)["gpus"][0]["processes"][0]

    assert read_after(valid - 20)["framework_allocated_bytes"] == 2 * GIB
    assert read_after(valid + 5)["absent"]["framework_allocated_bytes"] == "stale"
    job.communicate(b"\n")


def test_run_finds_a_job_that_raises_its_limit_on_files_too_late(capped):
    capped.play(BUSY)
    script = """
import gpuwhy, resource, time
resource.setrlimit(resource.RLIMIT_NOFILE, (512, 1024))
for _ in range(20):
    gpuwhy.step(tokens=100)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    time.sleep(0.1)
"""
    assert report_of(capped, "--", sys.executable, "-c", script, **PACKAGE)["throughput"]["unit"] == "tokens"


@pytest.mark.parametrize(("others", "late"), [(1, False), (2000, True)])
def test_a_card_that_the_job_reaches_late(capped, others, late):
    """With 2,000 processes that may be the job's, 40 frames take over 16 MiB."""
    crowd = f"[[gpu.process]]\npid = 3000000\ncount = {others}\nmemory_mib = 1\n"
    capped.play(f'{BUSY}{crowd}{BUSY}[[gpu.process]]\npid_file = "{capped.folder}/pid"\n')
    frames = "$(grep -c 'GetComputeRunningProcesses.* 1 success' calls.log)"
    wait = f'until [ "{frames}" -ge $1 ]; do sleep 0.1; done'
    job = f"touch calls.log; frame() {{ {wait}; }}; frame 40; echo $$ > pid; frame 50"
    report = report_of(capped, "--interval", "100ms", "-o", "a.gpuwhy", "--", "sh", "-c", job)
    assert ("came to a card late" in " ".join(report["notes"])) == late
    (card,) = [card for card in capped.result("explain", "a.gpuwhy")["gpus"] if card["index"] == 1]
    assert (card["samples"] < 40) == late
