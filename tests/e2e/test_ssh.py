"""`gpuwhy --ssh`, with a script in place of ssh. A host is a script that is given the remote command."""

import fcntl
import json
import os
import pty
import signal
import struct
import subprocess
import termios

import pytest
from driving import BUILD, GPUWHY, eventually
from terminal import process_state

STAND_IN = """#!/bin/sh
printf '%s\\n' "$@" > "$HOME/arguments"
while [ "$1" != -- ]; do shift; done
echo $$ >> "$HOME/pids"
exec sh "$HOME/hosts/$2" "$3"
"""
LIVE = 'exec sh -c "exec $1"'
HUNG = 'sleep 300 & echo $! >> "$HOME/pids"; wait'
REFUSED = "echo 'ssh: connect to host x port 22: Connection refused' >&2; exit 255"


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.started = []
        (folder / "hosts").mkdir()
        self.write("ssh", STAND_IN)
        self.environment = {k: v for k, v in os.environ.items() if k not in ("GPUWHY_SSH", "COLUMNS")} | {
            "PATH": f"{folder}:{BUILD}:/usr/bin:/bin",
            "HOME": str(folder),
            "LC_ALL": "C.UTF-8",
        }

    def write(self, name, text):
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o755)
        return path

    def hosts(self, **scripts):
        for name, script in scripts.items():
            self.write(f"hosts/{name}", script)
        return ["--ssh", ",".join(scripts)]

    def start(self, *arguments, stdout=subprocess.PIPE):
        command = [GPUWHY, *arguments]
        self.started.append(subprocess.Popen(command, env=self.environment, stdout=stdout, text=True))
        return self.started[-1]

    def run(self, *arguments, status=0):
        command = [GPUWHY, *arguments]
        done = subprocess.run(
            command, env=self.environment, input="typed", capture_output=True, text=True, timeout=90
        )
        assert done.returncode == status, done
        return done

    def json(self, *arguments, status=0):
        return [
            json.loads(line) for line in self.run(*arguments, "--json", status=status).stdout.splitlines()
        ]

    def pids(self):
        path = self.folder / "pids"
        return [int(word) for word in path.read_text().split()] if path.exists() else []

    def running(self):
        return list(filter(process_state, self.pids()))


@pytest.fixture
def cluster(tmp_path):
    made = Cluster(tmp_path)
    yield made
    for process in made.started:
        process.terminate()
        process.communicate(timeout=30)


def read_until(process, target, state):
    for line in process.stdout:
        found = json.loads(line)
        if (found["ssh"]["target"], found["ssh"]["state"]) == (target, state):
            return found
    raise AssertionError(f"{target} was never {state}")


def test_each_host_is_shown_under_its_name_and_the_dead_with_their_cause(cluster):
    lines = cluster.run(*cluster.hosts(run=LIVE, b=REFUSED), "--demo=compute_bound").stdout.splitlines()
    [title] = [i for i, line in enumerate(lines) if line.startswith("run  SIMULATED")]
    assert "compute-bound" in lines[title + 2]
    [dead] = [i for i, line in enumerate(lines) if line.startswith("b  down since")]
    assert lines[dead].endswith("connect to host x port 22: Connection refused")


def test_a_hosts_failed_driver_is_named_beside_its_other_cards(cluster):
    failing = """sh -c "$1" | sed 's/"driver_errors":\\[/&"version mismatch"/'"""
    text = cluster.run(*cluster.hosts(a=failing), "--demo=amd_intel").stdout
    assert [word for word in ("version mismatch", "MI210", "video ", "suspended") if word not in text] == []
    many = cluster.hosts(**dict.fromkeys("abcdefg", failing))
    assert cluster.run(*many, "--demo=amd_intel").stdout.count("version mismatch") == 7


def test_many_hosts_take_a_line_for_each_card(cluster):
    hosts = cluster.hosts(**{f"n{i}": LIVE for i in range(8)})
    text = cluster.run(*hosts, "--demo=compute_bound", "--gpu", "0", "--ssh-timeout", "60").stdout
    assert (len(text.splitlines()), text.count("VERDICT"), text.count("compute-bound")) == (17, 1, 8)


@pytest.mark.parametrize("scenario", ["mixed", "mig", "faults", "geforce", "amd_intel", "a100", "dcgm"])
def test_json_is_the_hosts_own_with_an_ssh_member(cluster, scenario):
    hosts = cluster.hosts(a='sh -c "$1" > ~/sent; cat ~/sent', b=REFUSED)
    found = {line["ssh"]["target"]: line for line in cluster.json(*hosts, f"--demo={scenario}")}
    live, dead = found["a"].pop("ssh"), found["b"]["ssh"]
    assert (live["state"], live["error"]) == ("up", None)
    assert found["a"] == json.loads((cluster.folder / "sent").read_text())
    assert (dead["state"], found["b"]["gpus"], found["b"]["schema"]) == ("down", [], 1)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('PATH=/nowhere /bin/sh -c "$1"', "gpuwhy is not installed there"),
        ('sh -c "$1 --demo=no-such"', "no-such"),
        ("echo 'gpuwhy: no NVIDIA driver' >&2; exit 1", "no NVIDIA driver"),
        ("echo 'Host key verification failed.' >&2; exit 255", "host key is not known"),
        ("printf '\\033[2J\\377oops' >&2; exit 3", "status 3 and no snapshot: \ufffd[2J\ufffdoops"),
        ("""printf '{"schema":1,"gpus":[{'; exit 255""", "the connection ended"),
        ("""echo '{"schema":2,"gpus":[]}'""", "schema 2"),
        ("exec cat /dev/zero", "a line of more than 8"),
    ],
)
def test_no_answer_at_all_is_a_failure_with_its_cause(cluster, script, cause):
    [line] = cluster.json(*cluster.hosts(a=script), "--ssh-timeout", "60", status=1)
    assert cause in line["ssh"]["error"]


@pytest.mark.parametrize("script", [HUNG, "exec yes", "exec yes >&2", "exec sleep 300 >&- 2>&-"])
def test_the_wait_for_a_host_is_bounded(cluster, script):
    [line] = cluster.json(*cluster.hosts(a=script), "--ssh-timeout", "300ms", status=1)
    assert line["ssh"]["error"] == "no answer within 300 ms"
    eventually(lambda: cluster.running() == [])


def test_a_hung_host_does_not_hold_back_a_live_one(cluster):
    process = cluster.start(*cluster.hosts(a=HUNG, b=LIVE), "--demo", "--json", "--ssh-timeout", "1h")
    assert read_until(process, "b", "up")["gpus"]
    process.send_signal(signal.SIGTERM)
    assert read_until(process, "a", "connecting")["gpus"] == []
    assert process.wait(30) == 0


def test_greetings_are_skipped(cluster):
    script = f"""printf 'Welcome\\r\\n{{"motd":1}}\\n\\033]0;title\\007'; echo banner >&2; {LIVE}"""
    [line] = cluster.json(*cluster.hosts(a=script), "--demo")
    assert line["simulated"]


def test_ssh_cannot_prompt_or_read_our_input(cluster):
    script = f'cat > "$HOME/input"; cut -d " " -f 1,6 /proc/$$/stat > "$HOME/session"; {LIVE}'
    cluster.run(*cluster.hosts(a=script), "--demo", "--gpu", "0,2")
    assert (cluster.folder / "input").read_text() == ""
    pid, session = (cluster.folder / "session").read_text().split()
    assert pid == session
    arguments = (cluster.folder / "arguments").read_text().splitlines()
    assert {"-T", "BatchMode=yes", "ConnectTimeout=10"} <= set(arguments)
    assert {"ServerAliveInterval=5", "ServerAliveCountMax=3"} <= set(arguments)
    assert arguments[-3:] == ["--", "a", "gpuwhy --json --gpu 0,2 --demo"]


def test_remote_words_arrive_as_typed(cluster):
    odd = "it's $(x) `y` \\ ! *;"
    cluster.write(odd, '#!/bin/sh\nprintf "%s\\n" "$@" > "$HOME/words"\n')
    cluster.run(*cluster.hosts(a=LIVE), "--remote-command", f"~/{odd}", f"--demo={odd}", status=1)
    assert (cluster.folder / "words").read_text().splitlines() == ["--json", f"--demo={odd}"]


def test_another_ssh_can_be_named_with_arguments(cluster):
    cluster.environment["GPUWHY_SSH"] = f"""'{cluster.write("my ssh", STAND_IN)}' -F "a b" """
    cluster.run(*cluster.hosts(a=LIVE), "--demo")
    assert (cluster.folder / "arguments").read_text().splitlines()[:2] == ["-F", "a b"]
    cluster.environment["GPUWHY_SSH"] = str(cluster.folder / "missing")
    assert "missing', which was not found" in cluster.run("--ssh", "a", status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["--ssh=-v"],
        ["--ssh", "a, b"],
        ["--ssh", ","],
        ["--ssh"],
        ["--remote-command", "x"],
        ["--ssh", "a", "--ssh-timeout", "soon"],
        ["--ssh", "a", "--watch=0"],
    ],
)
def test_a_wrong_call_starts_nothing(cluster, arguments):
    done = cluster.run(*arguments, status=2)
    assert (done.stdout, done.stderr.count("\n"), cluster.pids()) == ("", 1, [])


def test_a_watched_host_goes_down_and_comes_back_while_the_rest_go_on(cluster):
    hosts = cluster.hosts(a=f'echo $$ > "$HOME/a"; {LIVE}', b=LIVE)
    process = cluster.start(*hosts, "--demo", "--gpu", "0", "--json", "--watch=0.2")
    read_until(process, "a", "up")
    cluster.hosts(a=REFUSED)
    os.kill(int((cluster.folder / "a").read_text()), signal.SIGKILL)
    assert read_until(process, "a", "down")["gpus"] == []
    read_until(process, "b", "up")
    cluster.hosts(a=LIVE)
    assert len(read_until(process, "a", "up")["gpus"]) == 1


def test_count_bounds_a_watch(cluster):
    hosts = [*cluster.hosts(a=LIVE, b=REFUSED), "--demo", "--watch=0.1", "--count", "3"]
    assert sorted(line["ssh"]["target"] for line in cluster.json(*hosts)) == list("aaabbb")
    assert cluster.run(*cluster.hosts(b=REFUSED), *hosts[2:], status=1).stdout.count("b  down") == 3


def test_a_small_terminal_gets_a_line_for_each_host(cluster):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 4, 100, 0, 0))
    cluster.environment["NO_COLOR"] = "1"
    cluster.start(*cluster.hosts(a=LIVE, b=LIVE, c=REFUSED), "--demo=compute_bound", "--watch", stdout=theirs)
    os.close(theirs)
    seen = b""
    while not any(
        screen.count(b" compute-bound") == 2 and b"c  down" in screen for screen in seen.split(b"\x1b[H")
    ):
        seen += os.read(ours, 4096)
        assert len(seen) < 20_000
    assert all(screen.count(b"\n") <= 3 for screen in seen.split(b"\x1b[H"))
    os.close(ours)


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL", "closed pipe"])
def test_no_ssh_outlives_us(cluster, ending):
    hosts = cluster.hosts(a=LIVE, b=HUNG if ending == "SIGTERM" else "exec sleep 300")
    process = cluster.start(*hosts, "--demo", "--json", "--watch=0.2", "--ssh-timeout", "1h")
    read_until(process, "a", "up")
    eventually(lambda: len(cluster.running()) == (3 if ending == "SIGTERM" else 2))
    if ending == "closed pipe":
        process.stdout.close()
        process.stdout = None
    else:
        process.send_signal(getattr(signal, ending))
    process.wait(30)
    eventually(lambda: cluster.running() == [])
