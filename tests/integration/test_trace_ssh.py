"""`gpuwhy trace record --ssh` through OpenSSH, to an sshd of our own on loopback."""

import json
import signal
import subprocess

import pytest
from sshd import Site


@pytest.fixture
def site(tmp_path, build):
    """The host has the simulated driver, and a login shell that prints."""
    (tmp_path / "home").mkdir()
    with Site(tmp_path / "home", build, f"LD_LIBRARY_PATH={build}/sim") as made:
        made.cache = made.folder / ".cache/gpuwhy"
        made.job = build / "sim/gpuwhy-sim-job"
        yield made


def start(site, *arguments, host="live", **options):
    words = ["trace", "record", "--ssh", host, "-o", "job.trace", *arguments]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return site.spawn(*words, cwd=site.folder.parent, text=True, **pipes, **options)


def record(site, *arguments, status=0, typed="", **options):
    process = start(site, *arguments, **options)
    output, messages = process.communicate(typed, timeout=120)
    assert process.returncode == status, messages
    return output, messages


def kernels(site):
    command = [site.build / "gpuwhy", "trace", "summary", "--json", site.folder.parent / "job.trace"]
    summary = json.loads(subprocess.check_output(command))
    assert summary["warnings"] == []
    return {kernel["name"]: kernel["total_ns"] for kernel in summary["kernels"]}


def left_on_host(site):
    return sorted(path.name.split("-")[0] for path in site.cache.glob("*"))


def test_the_tools_are_copied_once_and_the_trace_comes_back(site):
    name = 'it\'s "$HOME" `id` \\ !;*'
    output, messages = record(
        site, "--", site.job, "kernel", name, "250", "sync", "print", name, "exit", "7", status=7
    )
    assert output == name + "\n"
    assert "copying" in messages and "wrote job.trace" in messages
    assert "Authorised" not in messages and "not be ready" not in messages
    assert kernels(site) == {name: 250_000}
    assert left_on_host(site) == ["tools"]

    (site.folder / "my project").mkdir()
    script = 'cat; pwd; echo "$LD_LIBRARY_PATH"; "$0" kernel second 5 sync'
    output, messages = record(
        site, "--force", "--cwd", site.folder / "my project", "sh", "-c", script, site.job, typed="typed\n"
    )
    assert output.splitlines() == ["typed", f"{site.folder}/my project", f"{site.build}/sim"]
    assert "copying" not in messages
    assert kernels(site) == {"second": 5000}


def test_a_check_runs_nothing_and_leaves_nothing(site):
    output, _ = record(site, "--check", "--json", "--", "touch", site.folder / "ran")
    report = json.loads(output)
    assert report["ready"]
    assert [check["name"] for check in report["checks"]] == ["tracer", "driver", "cupti", "command", "output"]
    assert left_on_host(site) == []
    assert not (site.folder / "ran").exists() and not (site.folder.parent / "job.trace").exists()


def test_a_parent_may_leave_sigchld_ignored(site):
    command = "--remote-command", site.program, site.job, "kernel", "a", "1", "sync", "exit", "7"
    record(site, *command, status=7, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert kernels(site) == {"a": 1000}


def test_a_host_with_no_cupti_fails_the_check_but_runs_the_command(site):
    options = ["--remote-command", site.program, "--cupti", "/missing/libcupti.so"]
    output, _ = record(site, *options, "--check", status=1)
    assert "is not ready" in output and "FAULT   cupti" in output
    output, messages = record(site, *options, site.job, "kernel", "a", "1", "print", "ran")
    assert output.endswith("ran\n")
    assert "live may not be ready: /missing/libcupti.so" in messages


def test_ctrl_c_reaches_the_command_and_the_trace_still_comes_back(site):
    script = "trap 'exit 9' INT; \"$0\" kernel before 3 sync; sh -c 'echo ready; exec sleep 600'"
    process = start(site, "--remote-command", site.program, "sh", "-c", script, site.job)
    assert process.stdout.readline().endswith("ready\n")
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 9
    assert kernels(site) == {"before": 3000}
    assert left_on_host(site) == []


def test_a_trace_that_cannot_be_fetched_stays_on_the_host(site):
    process = start(site, "--remote-command", site.program, site.job, "print", "ready", "read", "exit", "5")
    assert process.stdout.readline().endswith("ready\n")
    site.stop_server()
    _, messages = process.communicate("\n", timeout=60)
    assert process.returncode == 5
    [trace] = site.cache.glob("run-*/trace")
    assert "Connection refused" in messages and f"{trace.parent.name}/trace" in messages
    assert list(site.folder.parent.glob("job.trace*")) == []


@pytest.mark.parametrize(
    ("host", "options", "cause"),
    [
        ("closed", [], "Connection refused"),
        ("stranger", [], "Permission denied"),
        ("live", ["--remote-command", "~/missing"], "~/missing is not installed there"),
    ],
)
def test_a_host_that_cannot_record_is_named_with_its_cause(site, host, options, cause):
    _, messages = record(site, *options, "true", host=host, status=1)
    assert f"{host}: " in messages and cause in messages
