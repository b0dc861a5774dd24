"""Runs the program under caps on its memory and its CPU time. `make test-limits` runs the trials."""

import contextlib
import gzip
import resource
import subprocess
import sys
from pathlib import Path

from driving import BUILD, GPUWHY, MIB, ROOT, Node, strict_json
from serving import serve

CPU_SECONDS = 60
WALL_SECONDS = 300
PACKAGE = {"PYTHONPATH": f"{ROOT}/python:{ROOT}/tests/e2e/stand_ins", "GPUWHY_BUILD": str(BUILD)}


def bomb(start, filler, mebibytes, end=b""):
    """A small gzip file that unpacks to that much."""
    return (
        gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * mebibytes + gzip.compress(end)
    )


def command_under_caps(arguments, mib=256, cpu_seconds=CPU_SECONDS, caps=()):
    """`mib` caps the heap and the threads' stacks together."""
    limits = ["prlimit", f"--data={int(mib * MIB)}", f"--cpu={cpu_seconds}", "--core=0", *caps]
    return [*limits, GPUWHY, *map(str, arguments)]


def under_caps(mib=512):
    """The same caps, as options of `subprocess.Popen`."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (mib * MIB, mib * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    return {"preexec_fn": cap}


def peak_mib(pid):
    """The most that it has had resident so far; 0 once it has ended."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return 0


class CappedNode(Node):
    def serve(self, *arguments, mib=512, **options):
        return serve(self, *arguments, **under_caps(mib), **options)

    def attempt(self, *arguments, mib=256, caps=(), **variables):
        """It may fail, but must not crash."""
        done = subprocess.run(
            command_under_caps(arguments, mib, caps=caps),
            env=self.environment | variables,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=WALL_SECONDS,
        )
        assert done.returncode >= 0 and "internal error" not in done.stderr, (
            mib,
            done.returncode,
            done.stderr,
        )
        return done

    def result(self, *arguments, **options):
        done = self.attempt(*arguments, "--json", **options)
        assert done.returncode == 0, done.stderr
        return strict_json(done.stdout)

    def refusal(self, *arguments, **options):
        done = self.attempt(*arguments, **options)
        assert done.returncode in (1, 2), done.stdout[:500]
        return done.stderr

    def reporting_job(self, *caps, more=""):
        """It has made one step with 2 GiB in use, has run `more`, and waits. The file `pid` names it."""
        script = f"import frameworks, gpuwhy; frameworks.pytorch(2); gpuwhy.step()\n{more}\n"
        script += "print(flush=True); input()"
        job = self.spawn_on_card(
            ["prlimit", "--core=0", *caps, sys.executable, "-c", script],
            env=self.environment | PACKAGE,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **under_caps(),
        )
        assert job.stdout.readline()
        self.file(f"{job.pid}\n", "pid")
        return job

    def file(self, content, name="input"):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path
