"""Runs the built program against the simulated driver."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUWHY_BUILD", ROOT / "build"))
GPUWHY = str(BUILD / "gpuwhy")
CORPUS = ROOT.parent / "shared" / "corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="needs ../shared/corpus")
# No test may see the cards of the machine that it runs on.
os.environ["GPUWHY_VENDORS"] = "nvidia"
MIB = 1 << 20
GIB = 1 << 30
PATIENCE_SECONDS = 60
# What a developer's shell may hold, and would change the programs' answers.
NOT_INHERITED = {
    "CLICOLOR_FORCE",
    "COLUMNS",
    "CUDA_VISIBLE_DEVICES",
    "GPUWHY_DCGM",
    "GPUWHY_FLEET_TOKEN",
    "GPUWHY_TOKEN",
    "LC_CTYPE",
    "NODE_NAME",
    "NO_COLOR",
    "SLURM_CONF",
}

# With a host of its own, a scenario's verdicts do not depend on how busy this machine is.
QUIET_HOST = '[host]\nname = "node-1"\nlike = "server"\n'

# Under nohup or in a script's background these are ignored, which the programs would inherit and respect.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def eventually(probe, describe=lambda: "the condition never came"):
    """Polls until `probe` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.03)
    return found


def strict_json(raw):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(raw.decode("utf-8") if isinstance(raw, bytes) else raw, parse_constant=refuse)


def finding_kinds(card):
    return [finding["kind"] for finding in card["findings"]]


def children_of(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


class Node:
    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "calls.log"
        self.processes = []
        self.environment = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
        self.environment |= {"LC_ALL": "C.UTF-8", "TZ": "UTC", "TERM": "xterm"}
        # So that no command finds an agent that runs on this machine.
        self.environment["GPUWHY_SOCKET"] = str(folder / "agent.sock")
        self.environment["GPUWHY_POWER_DIR"] = str(folder / "power")
        # The driver's process has no stderr, so a sanitizer's report from it would otherwise be lost.
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            self.environment[name] = f"{os.environ.get(name, '')}:log_path={folder}/sanitizer"
        # The leak check guesses the bounds of a loaded library's thread-local storage, and can crash on them.
        self.environment["ASAN_OPTIONS"] += ":intercept_tls_get_addr=0"

    def play(self, scenario, host=QUIET_HOST, top=""):
        path = self.folder / "scenario.toml"
        path.write_text(f"{top}\n{host}\n{scenario}")
        self.environment |= {
            "LD_LIBRARY_PATH": str(BUILD / "sim"),
            "GPUWHY_SIM_SCENARIO": str(path),
            "GPUWHY_SIM_LOG": str(self.log),
        }
        return path

    def run(self, *arguments, status=0, stdin=b"", **variables):
        done = subprocess.run(
            [GPUWHY, *map(str, arguments)],
            env=self.environment | variables,
            input=stdin,
            capture_output=True,
            timeout=90,
        )
        assert self.sanitizer_reports() == []
        assert done.returncode == status, done.stderr
        done.stdout, done.stderr = done.stdout.decode("utf-8"), done.stderr.decode("utf-8")
        return done

    def start(self, *arguments, **options):
        return self.spawn([GPUWHY, *arguments], env=self.environment, stdout=subprocess.PIPE, **options)

    def json(self, *arguments, **options):
        return strict_json(self.run(*arguments, "--json", **options).stdout)

    def cards(self, *arguments, **options):
        return self.json(*arguments, **options)["gpus"]

    def watch(self, count, interval="0.15"):
        lines = self.run("--json", f"--watch={interval}", "--count", count).stdout.splitlines()
        return [strict_json(line)["gpus"] for line in lines]

    def watch_until(self, reached):
        """The cards of each frame, up to the first for which `reached` holds."""
        watching = self.start("--json", "--watch=0.15", "--count", "200")
        frames = []
        for line in watching.stdout:
            frames.append(strict_json(line)["gpus"])
            if reached(frames[-1]):
                watching.terminate()
                watching.communicate(timeout=30)
                assert watching.returncode == 0
                assert self.sanitizer_reports() == []
                return frames
        raise AssertionError(f"never reached; the last frame was {frames[-1:]}")

    def sanitizer_reports(self):
        return [path.read_text() for path in self.folder.glob("sanitizer.*")]

    def calls(self):
        return self.log.read_text().splitlines()

    def violations(self):
        return [line for line in self.calls() if line.startswith("VIOLATION")]

    def spawn(self, command, **options):
        self.processes.append(subprocess.Popen(command, start_new_session=True, **options))
        return self.processes[-1]

    def spawn_on_card(self, command, **options):
        """A process that holds a stand-in device file open, so that it is recognised in a container too."""
        device = self.folder / "dev" / "nvidia0"
        device.parent.mkdir(exist_ok=True)
        with device.open("a") as held:
            return self.spawn(command, pass_fds=[held.fileno()], **options)

    def end_processes(self):
        """Fails on a sanitizer's report, which no one else reads for a program that is left running."""
        reports = self.sanitizer_reports()  # Before the kill, which can cut a leak check short.
        for process in self.processes:
            if process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            for stream in (process.stdout, process.stderr):
                if stream:
                    stream.close()
        assert reports == [], reports
