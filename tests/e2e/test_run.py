"""`gpuwhy run`, with real jobs and terminals, and the simulated driver."""

import fcntl
import json
import os
import pty
import resource
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from driving import GPUWHY, PATIENCE_SECONDS, eventually
from terminal import process_state

UUID = "GPU-00000000-0000-0000-0000-000000000002"

# Card 0 is someone else's, card 1 becomes the job's when it writes its PID, and card 2 is free.
NODE = f"""
[[gpu]]
load = "matmul"
[[gpu.process]]
pid = {os.getpid()}
[[gpu]]
load = "train_llm"
[[gpu.process]]
pid_file = "job.pid"
memory_mib = 20480
{{more}}
[[gpu]]
uuid = "{UUID}"
"""


def await_samples(count):
    """Shell that ends once so many more samples have begun. Each has been taken when the next begins."""
    begun = '$(grep -c "GetUtilizationRates 0" calls.log)'
    return f"n=$(({begun} + {count})); for _ in $(seq 1200); do [ {begun} -ge $n ] && break; sleep 0.05; done"


# The first of these samples may have read the processes already.
ON_CARD = "echo $$ > job.pid; " + await_samples(3)

# Prints each signal that it gets, and leaves when told to on its input.
LISTENER = """
import os, signal, sys
for name in "INT", "TERM", "HUP", "USR1":
    signal.signal(signal.Signals["SIG" + name], lambda n, _, name=name: os.write(1, f"<{name}>\\n".encode()))
signal.signal(signal.SIGWINCH, lambda *_: os.write(1, f"<{os.get_terminal_size(1).columns}>\\n".encode()))
os.write(1, b"ready\\n")
sys.stdin.readline()
sys.exit(5)
"""


@pytest.fixture(autouse=True)
def on_the_node(node, monkeypatch):
    """Whatever a test starts, by whatever means, has the node's folder and environment."""
    node.play(NODE.format(more=""))
    node.log.touch()
    monkeypatch.chdir(node.folder)
    for name, value in node.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def gpuwhy(*words, **options):
    return subprocess.run([GPUWHY, *words], capture_output=True, timeout=PATIENCE_SECONDS, **options)


def run(script, *words, **options):
    return gpuwhy("run", "--report", "report.json", *words, "--", "sh", "-c", script, **options)


def report():
    return json.loads(Path("report.json").read_text())


def notes():
    return " ".join(report()["notes"])


def cards(described):
    return {gpu["index"]: [process["pid"] for process in gpu["processes"]] for gpu in described["gpus"]}


def job_pid():
    return int(Path("job.pid").read_text())


class Screen:
    """A program on a terminal of its own."""

    def __init__(self, *command):
        self.master, slave = pty.openpty()
        self.resize(100)
        self.text = b""
        self.process = subprocess.Popen(
            command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=self.take_terminal,
        )
        os.close(slave)

    @staticmethod
    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in signal.SIGINT, signal.SIGTSTP, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        self.process.kill()
        self.process.wait()

    def resize(self, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys)

    def expect(self, wanted):
        while wanted not in self.text:
            assert select.select([self.master], [], [], PATIENCE_SECONDS)[0], self.text
            self.text += os.read(self.master, 65536)


def test_passes_bytes_on_unchanged_and_keeps_the_streams_apart():
    data = bytes(range(256)) * 8192
    result = run("cat; printf 'e\\r\\n' >&2; exit 7", input=data)
    assert (result.returncode, result.stdout) == (7, data)
    assert result.stderr.startswith(b"e\r\n")
    assert report()["run"]["exit_status"] == 7


def test_streams_that_lead_to_one_file_keep_their_order():
    script = "for i in $(seq 200); do echo o$i; echo e$i >&2; done"
    with open("log", "wb") as log:
        subprocess.run([GPUWHY, "run", "sh", "-c", script], stdout=log, stderr=log, timeout=PATIENCE_SECONDS)
    assert Path("log").read_text().startswith("".join(f"o{i}\ne{i}\n" for i in range(1, 201)))


def test_exit_statuses_are_a_shells():
    Path("plain").write_text("")
    assert run("kill -KILL $$").returncode == 137
    missing = gpuwhy("run", "-o", "job.gpuwhy", "--", "no-such-program")
    assert missing.returncode == 127
    assert b"no-such-program" in missing.stderr
    assert not Path("job.gpuwhy").exists()
    assert gpuwhy("run", "--", "./plain").returncode == 126


@pytest.mark.parametrize(
    "words",
    [["--progress", "("], ["--progress-total"], ["--interval", "1ms"], ["--app-metrics", "file:///scrape"]],
)
def test_a_wrong_call_does_not_start_the_job(words):
    result = run("echo started", *words)
    assert (result.returncode, result.stdout) == (2, b"")
    assert words[0].encode() in result.stderr


def test_the_job_inherits_signals_and_descriptors_as_they_came():
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        os.close(0)

    for command in ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]:
        direct = subprocess.run(command, capture_output=True, preexec_fn=prepare)
        wrapped = gpuwhy("run", "--", *command, preexec_fn=prepare)
        assert (wrapped.returncode, wrapped.stdout) == (0, direct.stdout)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_to_us_or_to_the_group_reaches_the_job_once(send):
    command = [GPUWHY, "run", "--report", "report.json", "--", sys.executable, "-c", LISTENER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as process:
        assert process.stdout.readline() == "ready\n"
        for name in "INT", "TERM", "HUP", "USR1":
            send(process.pid, signal.Signals["SIG" + name])
            assert process.stdout.readline() == f"<{name}>\n"
            time.sleep(0.1)  # Room for a second one, which must not come.
        assert process.communicate("\n", PATIENCE_SECONDS)[0] == ""
    assert process.returncode == report()["run"]["exit_status"] == 5


def test_the_job_has_the_terminal_its_size_and_one_ctrl_c():
    script = 'test -t 0 -a -t 1 -a -t 2 && stty size <&1 && exec "$0" -c "$1"'
    with Screen(
        GPUWHY, "run", "--report", "report.json", "sh", "-c", script, sys.executable, LISTENER
    ) as screen:
        screen.expect(b"40 100\r\nready\r\n")
        screen.resize(120)
        screen.expect(b"<120>")
        screen.type(b"\x03")
        screen.expect(b"<INT>")
        time.sleep(0.3)  # Room for a second one, which must not come.
        screen.type(b"\n")
        screen.expect(b"--gpu")
        assert screen.process.wait(PATIENCE_SECONDS) == 5
        assert screen.text.count(b"<INT>") == 1


def test_ctrl_c_ends_the_job_and_not_the_report():
    script = f"{ON_CARD}; echo ready; exec sleep 60"
    with Screen(GPUWHY, "run", "--report", "report.json", "sh", "-c", script) as screen:
        screen.expect(b"ready")
        screen.type(b"\x03")
        screen.expect(b"H100")
        assert screen.process.wait(PATIENCE_SECONDS) == report()["run"]["exit_status"] == 130


def test_ctrl_z_and_fg():
    Path("job.sh").write_text('echo $$ > job.pid; echo ready; read -r word; echo "got $word"; exit 4')
    with Screen(
        "bash", "-mc", f'"{GPUWHY}" run sh job.sh; echo "halted $?"; read -r; fg; echo "ended $?"'
    ) as screen:
        screen.expect(b"ready")
        screen.type(b"\x1a")
        screen.expect(b"halted 148")
        assert process_state(job_pid()) == "T"
        screen.type(b"\nhello\n")
        screen.expect(b"got hello")
        screen.expect(b"ended 4")


def test_keyboard_modes_set_through_stdout_reach_the_terminal():
    with Screen(
        GPUWHY, "run", "sh", "-c", "stty -icanon <&1; echo ready; head -c1 >/dev/null; echo key"
    ) as screen:
        screen.expect(b"ready")
        screen.type(b"q")
        screen.expect(b"key")
        assert screen.process.wait(PATIENCE_SECONDS) == 0


def test_a_closed_pipe_reaches_the_job():
    command = [GPUWHY, "run", "--report", "report.json", "yes"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"y\n"
        process.stdout.close()
        assert process.wait(PATIENCE_SECONDS) == report()["run"]["exit_status"] == 141


def test_a_process_left_running_neither_holds_us_nor_dies():
    try:
        result = run("(until [ -e go ]; do sleep 0.1; done; echo late; touch lived) & echo early")
    finally:
        Path("go").touch()
    assert (result.returncode, result.stdout) == (0, b"early\n")
    assert "left a process running" in notes()
    eventually(Path("lived").exists)


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ('[driver]\ninit_error = "mismatch"\n[[gpu]]', "version"),
        ("[driver]\ninit_seconds = 600\n[[gpu]]", "before the driver had started"),
        ('[[gpu]]\n[[gpu.fault]]\neffect = "hang"', "before the driver had started"),
        ('[[driver.fault]]\ncall = "nvmlDeviceGetCount"\neffect = "crash"\n[[gpu]]', "crashed"),
    ],
)
def test_the_job_runs_whatever_the_driver_does(node, scenario, cause):
    node.play(scenario)
    result = run("echo out; exit 3")
    assert (result.returncode, result.stdout) == (3, b"out\n")
    assert cause.encode() in b" ".join(result.stderr.split())
    assert report()["gpus"] == []


def test_files_that_cannot_be_written_do_not_stop_the_job():
    Path("report.json").write_text("mine")
    result = run("echo out; exit 3", "-o", "no/folder/job.gpuwhy")
    assert (result.returncode, result.stdout) == (3, b"out\n")
    assert b"--force" in result.stderr
    assert b"no/folder/job.gpuwhy" in result.stderr
    assert Path("report.json").read_text() == "mine"


def test_a_full_disk_does_not_stop_the_job(node, monkeypatch):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    # The driver's log must get past the limit.
    os.mkfifo("calls")
    node.spawn(["sh", "-c", "exec cat <> calls >> calls.log"])
    monkeypatch.setenv("GPUWHY_SIM_LOG", str(node.folder / "calls"))
    result = run(ON_CARD + "; echo out; exit 3", "-o", "job.gpuwhy", preexec_fn=limit)
    assert (result.returncode, result.stdout) == (3, b"out\n")
    assert b"recording" in result.stderr
    assert b"report.json" in result.stderr


def test_only_the_jobs_cards_are_reported_and_recorded_from_the_start():
    bar = r"printf '0/40 [00:00<?, ?it/s]\r40/40 [00:10<00:00, 9.00it/s]' >&2"
    orphan = f"(sh -c '{ON_CARD}; touch done' &); until [ -e done ]; do sleep 0.1; done"
    run(f"{await_samples(4)}; {orphan}; {bar}; exit 2", "-o", "job.gpuwhy", "--flops-per-item", "1e14")
    live = report()
    assert cards(live) == {1: [job_pid()]}
    assert live["gpus"][0]["samples"] >= 6
    assert live["throughput"]["per_second"] == 4
    assert live["totals"]["mfu_ratio"] == pytest.approx(0.404, abs=0.002)
    assert "shared" not in notes()

    recorded = json.loads(gpuwhy("explain", "job.gpuwhy", "--json").stdout)
    assert cards(recorded) == cards(live)
    assert recorded["gpus"][0]["samples"] == live["gpus"][0]["samples"]
    assert recorded["run"] == live["run"]
    assert recorded["throughput"] == pytest.approx(live["throughput"], rel=0.01)
    assert recorded["totals"]["mfu_ratio"] == live["totals"]["mfu_ratio"]


def test_a_shared_card_gets_a_note_and_no_strangers(node):
    node.play(NODE.format(more=f"[[gpu.process]]\npid = {os.getpid()}"))
    run(ON_CARD)
    assert cards(report()) == {1: [job_pid()]}
    assert "GPU 1 was shared" in notes()


@pytest.mark.parametrize(
    ("words", "visible", "expected"),
    [([], "", []), ([], "0", []), ([], UUID, [2]), (["--gpu", "0"], UUID, [0])],
)
def test_cards_must_be_named_where_no_process_is_matched(monkeypatch, words, visible, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    run(await_samples(2), *words)
    assert cards(report()) == {index: [] for index in expected}
    assert ("name them with --gpu" in notes()) == (not expected)


def test_after_kill_9_the_job_runs_on_and_the_recording_opens():
    script = f"{ON_CARD}; echo ready; read -r word; echo $word"
    command = [GPUWHY, "run", "-o", "job.gpuwhy", "sh", "-c", script]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(b"alive\n", PATIENCE_SECONDS)[0] == b"alive\n"
    recorded = json.loads(gpuwhy("explain", "job.gpuwhy", "--json").stdout)
    assert cards(recorded) == {1: [job_pid()]}
    assert "no end of the job" in recorded["notes"][0]


def test_progress_by_pattern():
    run(
        "echo 1,000 tok/s; echo 3,000 tok/s >&2", "--progress", r"([\d,]+) tok/s", "--progress-unit", "tokens"
    )
    assert (report()["throughput"]["per_second"], report()["throughput"]["unit"]) == (2000, "tokens")
    run("echo nothing", "--progress", r"(\d+)", "--force")
    assert "found no number" in notes()


def test_no_progress_gives_the_job_our_own_streams():
    with open("log", "wb") as log:
        command = [GPUWHY, "run", "--no-progress", "readlink", "/proc/self/fd/1"]
        subprocess.run(command, stdout=log, stderr=subprocess.DEVNULL, timeout=PATIENCE_SECONDS)
    assert Path("log").read_text() == f"{Path('log').resolve()}\n"


def test_demo_with_and_without_a_command():
    alone = gpuwhy("run", "--demo", "--json")
    assert (alone.returncode, alone.stdout) == (0, b"")
    assert json.loads(alone.stderr)["gpus"][0]["verdict"]["kind"] == "input_bound"
    result = run("echo out; exit 3", "--demo=memory_bound")
    assert (result.returncode, result.stdout) == (3, b"out\n")
    assert report()["simulated"]
    assert report()["gpus"][0]["verdict"]["kind"] == "memory_bound"
