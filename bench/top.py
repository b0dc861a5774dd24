#!/usr/bin/env python3
"""The live screen: `gpuwhy top` beside other monitors, each in a terminal, all on the simulated driver."""

import argparse
import contextlib
import fcntl
import os
import select
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import GPUWHY, MIB, Command

OURS = "gpuwhy top"
PEERS = {"nvtop": ["-d", "10"], "gpustat": ["-i", "1"], "nvitop": ["-m", "--interval", "1"]}
CARDS = 8 * harness.SCALE
WARM_UP_SECONDS = 3
QUIET_SECONDS = 0.03
FULL_PAST_FRAMES = 1500


@dataclass(frozen=True)
class Figures:
    cpu_seconds: float
    pss_bytes: int
    key_seconds: list[float]


class Screen:
    """A program in a terminal of its own."""

    def __init__(self, command: Command, columns: int, rows: int) -> None:
        self.terminal, line = os.openpty()
        fcntl.ioctl(line, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.process = subprocess.Popen(
            command.arguments,
            env={**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8", **command.environment},
            stdin=line,
            stdout=line,
            stderr=line,
            start_new_session=True,
        )
        os.close(line)
        self.output = b""

    def read(self) -> None:
        try:
            self.output += os.read(self.terminal, 1 << 16)
        except OSError:
            sys.exit(f"{self.process.args!r} ended early: {self.output[-300:]!r}")

    def key_seconds(self) -> list[float]:
        """From a key to the last byte of its screen, for the help page and the way back.

        A screen ends with the last hint of its last line. What follows that is the next refresh.
        """
        times = []
        for last_hint in [b"scroll", b"zoom"] * 10:
            self.output = b""
            began = last = time.monotonic()
            os.write(self.terminal, b"?")
            while select.select([self.terminal], [], [], QUIET_SECONDS if last > began else 5)[0]:
                drawn = last_hint in self.output
                self.read()
                last = last if drawn else time.monotonic()
            times.append(last - began)
        return times

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.terminal)


def drain(screens: Sequence[Screen], seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        ready = select.select([screen.terminal for screen in screens], [], [], left)[0]
        for screen in screens:
            if screen.terminal in ready:
                screen.read()


def measure(command: Command, seconds: float, size: tuple[int, int], keys: bool) -> Figures:
    with contextlib.closing(Screen(command, *size)) as screen:
        drain([screen], WARM_UP_SECONDS)
        pids = harness.process_tree(screen.process.pid)
        before = harness.cpu_seconds(pids)
        drain([screen], seconds)
        used = harness.cpu_seconds(pids) - before
        if b"H100" not in screen.output:
            sys.exit(f"{command.arguments[0]} showed no card: {screen.output[-300:]!r}")
        return Figures(used, sum(map(harness.pss_bytes, pids)), screen.key_seconds() if keys else [])


def pss_with_a_full_past(environment: dict[str, str], size: tuple[int, int]) -> int:
    """An upper bound: at this pace the ten seconds behind the verdicts hold ten times as many samples."""
    command = Command([GPUWHY, "top", "--interval", "100ms"], environment)
    return measure(command, FULL_PAST_FRAMES * 0.1, size, keys=False).pss_bytes


def scenario(pids: Sequence[int]) -> str:
    """With noise, for a screen on which nothing changes would be cheap for the wrong reason."""
    return harness.node_scenario("h100", CARDS, pids).replace("[[gpu]]", "[[gpu]]\nnoise = 0.03")


def targets(processes: int, results: dict[str, Figures], full_bytes: int | None) -> list[list[str]]:
    def row(name: str, limit: float | None, figure: float, unit: str) -> list[str]:
        result = "no peer to compare with" if limit is None else "met" if figure <= limit else "MISSED"
        shown = "-" if limit is None else f"{limit:.1f} {unit}"
        return [str(processes), name, shown, f"{figure:.1f} {unit}", result]

    ours, nvtop, gpustat = results[OURS], results.get("nvtop"), results.get("gpustat")
    cpu_ms = ours.cpu_seconds * 1e3
    return [
        row("CPU: nvtop's", nvtop.cpu_seconds * 1e3 if nvtop else None, cpu_ms, "ms"),
        row("CPU: 1/10 of gpustat's", gpustat.cpu_seconds * 1e2 if gpustat else None, cpu_ms, "ms"),
        row("PSS", 10, ours.pss_bytes / MIB, "MiB"),
        *([row("PSS with a full past", 10, full_bytes / MIB, "MiB")] if full_bytes else []),
        row("a key, median", 20, statistics.median(ours.key_seconds) * 1e3, "ms"),
        row("a key, slowest of 20", 20, max(ours.key_seconds) * 1e3, "ms"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="how long each is measured (default 30)")
    parser.add_argument("--size", type=int, nargs=2, default=[200, 60], metavar=("COLUMNS", "ROWS"))
    parser.add_argument("--processes", type=int, nargs="+", default=[2 * CARDS, 75 * CARDS])
    parser.add_argument("--no-peers", action="store_true", help="measure gpuwhy alone")
    options = parser.parse_args()
    columns, lines = options.size

    programs = {OURS: [GPUWHY, "top"]}
    for name, arguments in {} if options.no_peers or harness.SCALED else PEERS.items():
        if path := harness.find_peer(name):
            programs[name] = [path, *arguments]
        else:
            print(f"{name} is not on PATH, and is left out.", file=sys.stderr)

    rows = []
    verdicts = []
    for count in options.processes:
        with tempfile.TemporaryDirectory() as folder, harness.sleeping_processes(count) as pids:
            node = Path(folder, "node.toml")
            node.write_text(scenario(pids))
            environment = harness.simulated(node) | {"XDG_CONFIG_HOME": folder}
            results = {
                name: measure(Command(words, environment), options.seconds, (columns, lines), name == OURS)
                for name, words in programs.items()
            }
            fills = count == max(options.processes) and not harness.SCALED
            full_bytes = pss_with_a_full_past(environment, (columns, lines)) if fills else None
        for name, figures in results.items():
            rows.append(
                [str(count), name, f"{figures.cpu_seconds * 1e3:.1f}", f"{figures.pss_bytes / MIB:.1f}"]
            )
        verdicts += targets(count, results, full_bytes)

    print(f"{options.seconds:g} s of {CARDS} SIMULATED H100s at {columns}x{lines}, refreshed each second.")
    print("CPU and PSS cover all of a program's processes, and include the simulated driver's share.")
    print(f"The first {WARM_UP_SECONDS} s are left out. Machine: {harness.describe_machine()}\n")
    harness.print_table(["processes", "program", "CPU ms", "PSS MiB"], rows)
    harness.print_table(["processes", "target", "at most", OURS, "result"], verdicts)


if __name__ == "__main__":
    main()
