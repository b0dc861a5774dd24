"""Time-outs and pauses between tries, at their defaults and by the real clock. Run them all at once."""

import csv
import datetime
import itertools
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time

import pytest
import sysfs
import test_doctor
import test_processes
from capped import PACKAGE, under_caps
from driving import BUILD, GPUWHY, strict_json
from kubelet import Kubelet, pod
from limits import Cards
from made_recordings import DAY, NS
from pressure import answering
from receiving import Hook, receiver
from serving import Agent, certify, until
from test_bench import QUICK
from test_datadog import Statsd
from test_piped_logs import HEADER, feed, has_output, sample
from write_receiver import Receiver

BUSY = '[[gpu]]\nload = "matmul"\n'
HOT = BUSY + "set = {temperature_celsius = 95}\n"


def pauses(tries_so_far, count, within):
    """The seconds between the first tries. It fails unless `count` pauses are over `within` seconds."""
    times, deadline = [], time.monotonic() + within
    while len(times) <= count:
        assert time.monotonic() < deadline, [round(second - times[0], 1) for second in times]
        time.sleep(0.1)
        times += [time.monotonic()] * (tries_so_far() - len(times))
    found = [later - earlier for earlier, later in itertools.pairwise(times)]
    print("pauses:", *(f"{pause:.1f}" for pause in found))
    return found[:count]


def assert_pauses(tries_so_far, *expected, late=3):
    found = pauses(tries_so_far, len(expected), sum(expected) + late * len(expected) + 60)
    assert all(wanted - 1 < pause < wanted + late for pause, wanted in zip(found, expected)), found


def seconds_until(reached, within, every=0.1):
    began = time.monotonic()
    while not reached():
        assert time.monotonic() - began < within
        time.sleep(every)
    print(f"after {time.monotonic() - began:.1f} s")
    return time.monotonic() - began


def changes_of(value):
    """Counts how often it has been different from the time before."""
    seen = [value()]

    def so_far():
        if (now := value()) != seen[-1]:
            seen.append(now)
        return len(seen) - 1

    return so_far


def calls_of(node, name):
    """Counts them in the simulator's log, of which it reads only what is new."""
    count = position = 0

    def so_far():
        nonlocal count, position
        with node.log.open("a+b") as log:
            log.seek(position)
            new = log.read()
        position += new.rfind(b"\n") + 1
        count += new[: new.rfind(b"\n") + 1].count(name.encode())
        return count

    return so_far


def script(node, name, body):
    """A program that notes each start, and a function that counts them."""
    starts = node.file("", "starts")
    path = node.file(f'#!/bin/sh\necho "$@" >> {starts}\n{body}\n', name)
    path.chmod(0o755)
    return str(path), lambda: starts.read_text().count("\n")


def timed(node, *arguments, **options):
    """The seconds that a command takes, its status, and all that it says."""
    began = time.monotonic()
    done = node.attempt(*arguments, **options)
    return time.monotonic() - began, done.returncode, done.stdout + done.stderr


def watch(node, *arguments):
    command = [GPUWHY, "--json", "--watch=1", *arguments]
    return node.spawn(command, env=node.environment, stdout=subprocess.DEVNULL, **under_caps())


def hanging(call, more=""):
    return f'[[gpu.fault]]\ncall = "{call}"\neffect = "hang"\n{more}\n'


def test_a_host_has_15_s_for_its_first_answer(capped):
    ssh, _ = script(capped, "ssh", "exec sleep 100")
    seconds, status, said = timed(capped, "--ssh", "node", GPUWHY_SSH=ssh)
    assert 15 <= seconds < 20 and status != 0 and "no answer within 15" in said
    assert "ConnectTimeout=10 " in (capped.folder / "starts").read_text()


def test_a_host_may_be_silent_for_two_intervals_and_5_s(capped):
    frame = capped.file(capped.attempt("--demo=idle", "--json", "--watch=1", "--count", 1).stdout)
    capped.environment["GPUWHY_SSH"], starts = script(capped, "ssh", f"cat {frame}; exec sleep 100")
    watch(capped, "--ssh", "node")
    assert_pauses(starts, 7 + 1, 7 + 2)


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("ssh: connect to host node port 22: Connection refused", (1, 2, 4, 8, 16, 30, 30, 30)),
        ("ml@node: Permission denied (publickey).", [300]),
        ("Host key verification failed.", [300]),
    ],
    ids=["down", "login", "key"],
)
def test_a_host_is_tried_again(capped, said, expected):
    capped.environment["GPUWHY_SSH"], starts = script(capped, "ssh", f"echo '{said}' >&2; exit 255")
    watch(capped, "--ssh", "node")
    assert_pauses(starts, *expected, late=1.9)


@pytest.mark.parametrize(("init_seconds", "status"), [(55, 0), (600, 1)])
def test_the_driver_has_a_minute_to_start(capped, init_seconds, status):
    capped.play(BUSY, top=f"driver.init_seconds = {init_seconds}")
    seconds, found, said = timed(capped)
    assert found == status and ("H100" in said) == (status == 0), said
    assert 0 <= seconds - min(init_seconds, 60) < 5


@pytest.mark.parametrize(
    ("command", "wanted", "words"),
    [
        ("--json", 2, "unresponsive"),
        ("gpustat", 2, "Not responding"),
        ("smi -q", 15, "Timeout"),
        ("smi --format=csv --query-gpu=utilization.gpu", 2 + 0.05, "Timeout"),
        ("smi --format=csv --query-gpu=utilization.gpu" + ",index" * 199, 2 + 200 * 0.05, "Timeout"),
    ],
    ids=["snapshot", "gpustat", "report", "1_field", "200_fields"],
)
def test_a_card_that_hangs(capped, command, wanted, words):
    capped.play(BUSY + hanging("nvmlDeviceGetUtilizationRates"))
    seconds, _, said = timed(capped, *command.split())
    assert words in said and wanted <= seconds < wanted + 4


def test_the_topology_has_10_s(capped):
    capped.play((BUSY + hanging("nvmlDeviceGetTopologyCommonAncestor")) * 2)
    seconds, _, said = timed(capped, "smi", "topo", "-m")
    assert "Timeout" in said and 10 <= seconds < 14


def test_a_slow_start_is_announced_after_1500_ms(capped):
    capped.play(BUSY, top="driver.init_seconds = 600")
    began = time.monotonic()
    assert b"initialise" in capped.start(stderr=subprocess.PIPE, **under_caps()).stderr.readline()
    assert 1.5 <= time.monotonic() - began < 5


@pytest.mark.parametrize(
    ("init_seconds", "opening", "hung", "wanted"),
    [
        (0, None, 1, 2.6),
        (0, None, 4, 2.6 + 3 * 4),
        (8, None, 1, 8 + 8),
        (0, 5, 3, 5 + 2 * 5),
        (0, None, 20, 60),
    ],
    ids=["first", "further", "slow_driver", "one_has_opened", "a_minute_in_all"],
)
def test_the_time_to_open_cards(capped, init_seconds, opening, hung, wanted):
    call = "nvmlDeviceGetHandleByIndex"
    slow = BUSY + hanging(call, f"seconds = {opening}") if opening else ""
    capped.play(slow + (BUSY + hanging(call)) * hung, top=f"driver.init_seconds = {init_seconds}")
    began = time.monotonic()
    cards = capped.result(mib=512)["gpus"]
    assert wanted <= time.monotonic() - began < wanted + 3
    assert [card["state"] for card in cards] == ["ok"] * bool(opening) + ["unresponsive"] * hung


@pytest.mark.parametrize(
    ("top", "fault", "cuda_fault", "wanted", "reason"),
    [
        ("", hanging("nvmlDeviceGetUtilizationRates"), "", 10, "gpu_unresponsive"),
        ("driver.init_seconds = 600", "", "", 60, "nvml_hung"),
        ("", "", "init_hangs", 60, "cuda_hung"),
    ],
    ids=["card", "nvml", "cuda"],
)
def test_the_doctors_patience(capped, top, fault, cuda_fault, wanted, reason):
    test_doctor.Machine(capped)
    capped.play(test_doctor.CARD * 2 + fault, top=top)
    seconds, status, said = timed(capped, "doctor", "--json", GPUWHY_SIM_CUDA_FAULT=cuda_fault)
    assert status == 3 and f'"{reason}"' in said and wanted <= seconds < wanted + 6


def test_an_import_has_2_minutes(capped):
    test_doctor.Machine(capped).package("torch", "import time; time.sleep(200)")
    seconds, _, said = timed(capped, "doctor", "--json", f"--python={sys.executable}")
    assert "did not end within 2 min" in said and 120 <= seconds < 130


def test_a_traced_process_waits_5_s_for_its_last_records(capped):
    capped.play(BUSY)
    job = "--", BUILD / "sim/gpuwhy-sim-job", "kernel", "a", 1, "sync"
    seconds, _, said = timed(capped, "trace", "record", *job, GPUWHY_SIM_CUPTI_FAULT="flush_hangs")
    assert "its last records are missing" in said and 5 <= seconds < 10


def test_a_jobs_figures_turn_stale_after_a_minute(capped):
    capped.play(f'{BUSY}[[gpu.process]]\npid_file = "{capped.folder}/pid"\nmemory_mib = 20000\n')
    job = capped.reporting_job()
    seconds = seconds_until(
        lambda: not capped.result()["gpus"][0]["processes"][0]["framework_allocated_bytes"], 65, 1
    )
    assert seconds > 58 and job.poll() is None


def test_a_step_of_the_benchmark_has_2_minutes(capped):
    capped.play(BUSY.replace("matmul", "idle"))
    seconds, status, said = timed(capped, *QUICK, mib=4096, GPUWHY_SIM_CUDA_FAULT="init_hangs")
    assert status == 3 and "hung" in said and 120 <= seconds < 126, said


def test_the_agent_tries_a_driver_up_to_10_s_apart(capped):
    capped.play(BUSY, top='driver.init_error = "not_loaded"')
    agent = capped.serve(interval="1s", ready=False)
    assert max(found := pauses(calls_of(capped, "nvmlInit"), 7, 90)) < 12 and min(found[-3:]) > 9
    agent.stop()


def test_the_agent_starts_the_driver_again_when_all_cards_are_lost_for_30_s(capped):
    capped.play(BUSY + '[[gpu.fault]]\neffect = "error"\ncode = "gpu_is_lost"')
    agent = capped.serve(interval="1s", ready=False)
    assert_pauses(calls_of(capped, "nvmlInit"), 30, 30, late=5)
    agent.stop()


def test_beside_other_cards_a_driver_is_tried_up_to_a_minute_apart(capped):
    machine = sysfs.Machine(capped)
    machine.nvidia("0000:01:00.0", "active")
    machine.card(0)
    capped.play(BUSY, host="", top='driver.init_error = "mismatch"')
    watch(capped)
    assert_pauses(calls_of(capped, "nvmlInit"), 1, 2, 4, 8, 16, 32, 60, 60)


def play_dcgm(node, call, effect, more=""):
    node.play(f'[dcgm]\n[[dcgm.fault]]\ncall = "{call}"\neffect = "{effect}"\n{more}\n{BUSY}model = "a100"')


def test_dcgm_that_hangs_is_replaced_after_30_s(capped):
    play_dcgm(capped, "dcgmWatchFields", "hang")
    agent = capped.serve(interval="500ms", ready=False)
    assert_pauses(calls_of(capped, "dcgmWatchFields"), 30 + 1, 30 + 2)
    assert agent.scrape().value("gpuwhy_gpu_up") == 1
    agent.stop()


def test_the_first_sample_waits_1400_ms_for_dcgm(capped):
    play_dcgm(capped, "dcgmInit", "hang")
    seconds, status, said = timed(capped, "--json")
    (card,) = strict_json(said)["gpus"]
    assert (status, card["state"]) == (0, "ok") and "does not answer" in card["counters_detail"]
    assert 1.4 <= seconds < 5


def test_one_later_sample_waits_500_ms_for_dcgm(capped):
    play_dcgm(capped, "dcgmEntitiesGetLatestValues", "hang", "from_seconds = 15")
    agent = capped.serve(interval="3s")
    durations = {}

    def has_seven_later_samples():
        scrape = agent.scrape()
        if (number := scrape.value("gpuwhy_agent_samples_total")) > 2:
            durations[number] = scrape.value("gpuwhy_agent_sample_duration_seconds")
        return len(durations) == 7

    seconds_until(has_seven_later_samples, 60, 0.5)
    found = sorted(durations.values())
    assert 0.5 <= found[-1] < 1.4 and found[3] < 0.5, durations
    assert "does not answer" in agent.snapshot()["gpus"][0]["counters_detail"]
    agent.stop()


@pytest.mark.parametrize(("call", "effect"), [("dcgmInit", "crash"), ("dcgmConnect_v2", "error")])
def test_dcgm_is_tried_up_to_a_minute_apart(capped, call, effect):
    play_dcgm(capped, call, effect)
    watch(capped)
    assert_pauses(calls_of(capped, call), 1, 2, 4, 8, 16, 32, 60, 60)


def test_a_notice_is_tried_up_to_a_minute_apart(capped):
    capped.play(HOT)
    with Hook() as hook:
        hook.status = 503
        agent = capped.serve(
            interval="1s", config=receiver("webhook", url=hook.url, rules=["gpu_hot"]), ready=False
        )
        assert_pauses(lambda: hook.refused, 1, 2, 4, 8, 16, 32, 60, 60)
        agent.stop()


def test_an_attempt_at_a_notice_has_10_s(capped):
    capped.play(HOT)
    command, starts = script(capped, "notify", "exec sleep 100")
    agent = capped.serve(
        interval="1s", config=receiver("command", command=[command], rules=["gpu_hot"]), ready=False
    )
    assert_pauses(starts, 10 + 1, 10 + 2)
    agent.stop()


def seconds_until_dropped(agent, within):
    seconds = seconds_until(lambda: agent.scrape().value("gpuwhy_alert_notices_dropped_total"), within, 1)
    assert "gave up telling" in agent.log()
    return seconds


def test_a_command_is_tried_for_10_minutes(capped):
    capped.play(HOT)
    command, _ = script(capped, "notify", "exit 1")
    agent = capped.serve(interval="1s", config=receiver("command", command=[command], rules=["gpu_hot"]))
    assert seconds_until_dropped(agent, within=600 + 70) > 595
    agent.stop()


def test_a_webhook_is_tried_for_24_hours(capped):
    """The notice that waits is made older while the agent is away, so that 40 s of its day are left."""
    capped.play(HOT)
    with Hook() as hook:
        hook.status = 503
        config = receiver("webhook", url=hook.url, rules=["gpu_hot"])
        agent = capped.serve(interval="1s", config=config)
        until(lambda: hook.refused)
        agent.stop()
        state, since_ns = agent.data_dir / "alerts.toml", time.time_ns() - (DAY - 40) * NS
        text, count = re.subn(r"(?m)^since_ns = \d+", f"since_ns = {since_ns}", state.read_text())
        assert count >= 2
        state.write_text(text)
        agent = capped.serve(interval="1s", config=config)
        assert seconds_until_dropped(agent, within=40 + 40) > 40
        agent.stop()


def writing_to(url, interval):
    return f'[[remote_write]]\nurl = "{url}"\ninterval = "{interval}"'


def test_remote_write_is_tried_up_to_30_s_apart(capped):
    """Each pause is drawn from the upper half of its bound."""
    capped.play(BUSY)
    with Receiver() as store:
        store.status = 503
        agent = capped.serve(interval="1s", config=writing_to(store.url, "60s"))
        found = pauses(lambda: store.asked, 14, 400)
        assert max(found) < 31 and min(found[7:]) > 14
        agent.stop()


def test_a_request_of_remote_write_has_30_s(capped):
    capped.play(BUSY)
    with Receiver() as store:
        store.status = None
        agent = capped.serve(interval="1s", config=writing_to(store.url, "1s"), ready=False)
        assert_pauses(lambda: store.asked, 30, 30)
        agent.stop()


@pytest.mark.parametrize(
    ("config", "longest"),
    [
        (lambda url: writing_to(url, "1s"), 300),
        (lambda url: receiver("webhook", url=url, rules=["gpu_hot"]), 600),
    ],
    ids=["remote_write", "notice"],
)
def test_the_longest_retry_after(capped, config, longest):
    capped.play(HOT)
    asked = []
    with answering(lambda *_: asked.append(1) or [], 429, {"Retry-After": DAY}) as url:
        agent = capped.serve(interval="1s", config=config(url))
        assert_pauses(asked.__len__, longest)
        agent.stop()


def test_a_power_profile_is_tried_up_to_10_minutes_apart(capped):
    call = "nvmlDeviceSetPowerManagementLimit"
    Cards(capped, f'[[gpu]]\n[[gpu.fault]]\ncall = "{call}"\neffect = "error"')
    config = '[power]\napply = true\n[power.profiles.peak]\nschedule = "Mon-Sun"\nlimit = "70%"'
    agent = capped.serve(config=config, interval="1s")
    assert_pauses(calls_of(capped, call), 10, 20, 40, 80, 160, 320, 600, late=8)
    assert "power_profile_failing" in agent.problems()
    agent.stop()


def test_tune_tries_8_limits_for_5_and_15_s_each(capped):
    Cards(capped, BUSY)
    plan = capped.attempt("power", "tune", "--dry-run", "--settle", "0").stdout
    assert plan.partition(" W on GPU")[0].count(",") == 7 and "for 15 s each" in plan
    capped.start("power", "tune", **under_caps())
    assert_pauses(calls_of(capped, "nvmlDeviceSetPowerManagementLimit"), 20, 20)


def test_kill_follows_after_10_s(capped):
    child = test_processes.on_card(capped, "stubborn")
    seconds, status, said = timed(capped, "kill", child.pid, "--yes")
    assert status == 0 and "ended after KILL" in said and 10 <= seconds < 16


def test_stale_watches_for_30_s(capped):
    child = test_processes.on_card(capped)
    began = time.monotonic()
    found = capped.result("ps", "--stale")
    assert 30 <= time.monotonic() - began < 36 and found["window_seconds"] == pytest.approx(30, abs=2)
    assert child.pid in [process["pid"] for process in found["processes"]]


def test_a_load_has_5_s_to_drain_before_a_benchmark(capped):
    capped.play(BUSY)
    seconds, status, said = timed(capped, *QUICK, mib=4096)
    assert status == 1 and "98 % busy" in said and 5 <= seconds < 10, said


def test_a_sample_may_be_4_s_overdue_and_the_alert_follows_after_a_minute(capped):
    """Sampling hangs while the agent reads its token from a pipe."""
    token = capped.file("s3cret", "token")
    capped.play(BUSY)
    with Hook() as hook:
        agent = capped.serve(config=receiver("webhook", url=hook.url, token_file="token"))
        token.unlink()
        os.mkfifo(token)
        agent.process.send_signal(signal.SIGHUP)
        with token.open("w") as pipe:
            last_sample = agent.scrape().value("gpuwhy_agent_last_sample_timestamp_seconds")
            seconds_until(lambda: "sampling_stalled" in agent.problems(), 30)
            assert 4 < time.time() - last_sample < 7
            assert seconds_until(lambda: hook.taken, 70) > 57
            pipe.write("s3cret")
        assert hook.bodies(1)[0]["rule"] == "sampling_stalled"
        agent.stop()


@pytest.mark.parametrize(
    ("rule", "top", "fault", "wanted"),
    [
        ("gpu_unresponsive", "", hanging("nvmlDeviceGetUtilizationRates"), 30),
        ("driver_down", 'driver.init_error = "not_loaded"', "", 120),
    ],
    ids=["card", "driver"],
)
def test_the_delay_of_a_default_rule(capped, rule, top, fault, wanted):
    capped.play(BUSY + fault, top=top)
    with Hook() as hook:
        agent = capped.serve(interval="1s", ready=False, config=receiver("webhook", url=hook.url))
        until(lambda: rule in agent.problems())
        assert wanted - 4 < seconds_until(lambda: hook.taken, wanted + 8)
        assert hook.bodies(1)[0]["rule"] == rule
        agent.stop()


def test_alertmanager_gets_15_minutes_more_each_minute(capped):
    capped.play(HOT)
    with Hook() as hook:
        agent = capped.serve(interval="1s", config=receiver("alertmanager", url=hook.url), ready=False)
        assert_pauses(hook.taken.__len__, 60, 60)
        (alert,) = hook.taken[-1][2]
        ends = datetime.datetime.strptime(alert["endsAt"], "%Y-%m-%dT%H:%M:%S.%f%z")
        assert ends.timestamp() - time.time() == pytest.approx(900, abs=5)
        agent.stop()


UUID = "GPU-aaaaaaaa-0000-0000-0000-000000000000"
KNOWN_CARD = f'{BUSY}uuid = "{UUID}"\n'


def is_reserved(agent, **labels):
    return agent.scrape().value("gpuwhy_workload_allocated_ratio", **labels)


def test_the_kubelets_last_answer_holds_for_a_minute(capped):
    capped.play(KNOWN_CARD)
    kubelet = Kubelet(capped).answer(pod("a", UUID))
    agent = capped.serve(interval="1s", config=f'[kubernetes]\nsocket = "{kubelet.socket}"\ninterval = "1s"')
    until(lambda: is_reserved(agent, pod="a"))
    kubelet.stop()
    assert seconds_until(lambda: not is_reserved(agent, pod="a"), 67, 0.5) > 57
    agent.wait_for_samples(5)
    assert agent.json("/api/v1/usage")["unobserved"]["gpu_seconds"] > 3
    assert agent.scrape().value("gpuwhy_gpu_unobserved_ratio") == 1
    agent.stop()


def test_the_kubelet_is_asked_every_5_s_and_the_api_server_at_a_change_or_once_a_minute(capped):
    capped.play(KNOWN_CARD)
    kubelet, asked = Kubelet(capped).answer(pod("pod-0", UUID)), []

    def answer_and_replace_the_pod_thrice(path, _):
        asked.append(path)
        kubelet.answer(pod(f"pod-{min(len(asked), 3)}", UUID))
        return [b'{"items": []}']

    tls = certify(capped.folder)
    shutil.copy(capped.folder / "certificate.pem", capped.folder / "ca.crt")
    capped.file("s3cret", "token")
    with answering(answer_and_replace_the_pod_thrice, tls=tls) as url:
        capped.environment |= {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": url.rpartition(":")[2],
            "GPUWHY_SERVICE_ACCOUNT_DIR": str(capped.folder),
        }
        config = f'[kubernetes]\nsocket = "{kubelet.socket}"\npod_uids = true'
        agent = capped.serve(interval="1s", config=config)
        until(lambda: asked)
        assert_pauses(lambda: len(asked) - 1, 5, 5, 60, 60, late=7)
        agent.stop()


def serve_with_slurm(node):
    """Job 7 has the card, and the controller answers until there is a file `down`."""
    node.play(BUSY)
    answers = f"""[ ! -e {node.folder}/down ] || exit 1
        case "$*" in
          *config) echo "SlurmdSpoolDir = {node.folder}" ;;
          *"node n") echo "NodeName=n GresUsed=gpu:1(IDX:0)" ;;
          *--nodelist=n) echo 7 ;;
          *--jobs=7) echo "7|7|1769860800|ann|lab" ;;
          *"job 7") printf "JobId=7\\n Nodes=n GRES=gpu:1(IDX:0)\\n" ;;
        esac"""
    script(node, "scontrol", answers)
    script(node, "squeue", answers)
    node.file("Name=gpu File=/dev/nvidia0\n", "gres.conf")
    config = f'[slurm]\nnode = "n"\nbin_dir = "{node.folder}"\ngres_conf = "gres.conf"'
    agent = node.serve(interval="5s", config=config)
    until(lambda: is_reserved(agent, slurm_job="7"))
    return agent, (node.folder / "starts").read_text


def test_slurm_is_checked_every_30_s_and_its_allocations_stand_for_5_minutes(capped):
    agent, asked = serve_with_slurm(capped)
    assert_pauses(changes_of(lambda: asked().count("node n")), 30, late=4)
    time.sleep(10)  # So that this check is whole, and the next has not begun.
    (capped.folder / "down").touch()
    # While the controller is down it is tried every 10 s.
    assert seconds_until(lambda: not is_reserved(agent, slurm_job="7"), 290 + 25, 1) > 287
    assert "slurm_failing" in agent.problems()
    agent.stop()


def test_slurms_spool_is_looked_at_each_second(capped):
    agent, asked = serve_with_slurm(capped)
    found = []
    for job in range(100, 107):
        capped.file("", f"n_{job}.0")
        found.append(seconds_until(lambda job=job: f"--jobs={job}" in asked(), 20))
    assert statistics.median(found) < 1.5
    agent.stop()


def test_the_default_intervals_of_remote_write_and_of_a_servers_metrics(capped):
    capped.play(BUSY)
    asked = []
    with Receiver() as store, answering(lambda *_: asked.append(1) or []) as url:
        config = f'[[remote_write]]\nurl = "{store.url}"\n[[throughput]]\nurl = "{url}"'
        agent = capped.serve(interval="1s", config=config)
        assert_pauses(changes_of(asked.__len__), 5, 5)
        assert sum(pauses(changes_of(lambda: store.asked), 3, 120)) == pytest.approx(3 * 15, abs=3)
        agent.stop()


def test_a_rule_reads_its_series_every_5_s(capped):
    """With each sample one more rule would fire."""
    capped.play(BUSY)
    rules = "".join(
        f'[[alerts.rule]]\nname = "r{count}"\nwhen = "gpuwhy_agent_samples_total >= {count}"\n'
        for count in range(30)
    )
    agent = capped.serve(interval="1s", config=rules)
    firing = changes_of(lambda: len(agent.json("/api/v1/alerts")["alerts"]))
    assert statistics.median(pauses(firing, 3, 60)) == pytest.approx(5.5, abs=1)
    agent.stop()


def test_the_default_interval_of_datadog(capped):
    capped.play(BUSY)
    statsd = Statsd(capped.folder / "dsd")
    with statsd.socket:
        agent = capped.serve(interval="1s", config=f'[datadog]\naddress = "{statsd.address}"')
        statsd.round()
        times = [statsd.round() and time.monotonic() for _ in range(4)]
        assert times[-1] - times[0] == pytest.approx(3 * 10, abs=2.5)
        agent.stop()


def test_slow_readings_are_renewed_every_5_s(capped):
    capped.play(BUSY)
    watch(capped)
    assert 6 * 5 - 2 < sum(pauses(calls_of(capped, "nvmlDeviceGetBAR1MemoryInfo"), 6, 90)) < 6 * 6 + 2


@pytest.mark.parametrize(
    ("command", "file", "wanted"),
    [
        ("record -o a.gpuwhy --interval 200ms", "a.gpuwhy", 2),
        ("serve --listen 127.0.0.1:0 --data-dir .", "history.gpuwhy-wal", 10),
        ("serve --listen 127.0.0.1:0 --data-dir . --interval 200ms", "history.gpuwhy-wal", 30 * 0.2),
        ("serve --listen 127.0.0.1:0 --data-dir . --interval 500ms", "ledger.sqlite-wal", 4.5),
    ],
    ids=["recording", "history", "30_samples", "ledger"],
)
def test_the_time_between_two_writes(capped, command, file, wanted):
    capped.play(BUSY)
    capped.start(*command.split(), cwd=capped.folder, **under_caps())
    path = capped.folder / file
    until(path.exists)
    found = pauses(changes_of(lambda: path.stat().st_mtime_ns), 9, 200)
    # One write can change the file twice.
    assert statistics.median(pause for pause in found[2:] if pause > 1) == pytest.approx(wanted, abs=0.7)


def test_the_agent_finds_a_jobs_steps_within_30_s(capped):
    """The agent looks ever more rarely, so the job is on its card for minutes before its first step."""
    capped.play(f'{BUSY}[[gpu.process]]\npid_file = "{capped.folder}/pid"\n')
    steps = "import gpuwhy, time\ninput()\nwhile True: gpuwhy.step(); time.sleep(0.2)"
    options = {"env": capped.environment | PACKAGE, "stdin": subprocess.PIPE, "bufsize": 0}
    job = capped.spawn_on_card([sys.executable, "-c", steps], **options)
    capped.file(f"{job.pid}\n", "pid")
    agent = capped.serve(interval="1s")
    time.sleep(240)
    with job.stdin:
        job.stdin.write(b"\n")
    seconds_until(lambda: agent.scrape().values("gpuwhy_workload_throughput_per_second"), 30 + 5, 0.5)
    agent.stop()


def test_runs_interval_grows_from_200_ms_to_1_s_in_20_s(capped):
    capped.play(f'{BUSY}[[gpu.process]]\npid_file = "{capped.folder}/pid"\n')
    assert (
        capped.attempt("run", "-o", "a.gpuwhy", "--", "sh", "-c", "echo $$ > pid; sleep 30").returncode == 0
    )
    rows = capped.attempt("history", "a.gpuwhy", "--csv").stdout.splitlines()[1:]
    times = [datetime.datetime.strptime(row[:24], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp() for row in rows]
    gaps = {earlier - times[0]: later - earlier for earlier, later in itertools.pairwise(times)}
    for start, end, wanted in (0, 4, 0.2), (8, 12, 0.5), (21, 28, 1):
        assert statistics.median(gaps[at] for at in gaps if start <= at < end) == pytest.approx(
            wanted, rel=0.25
        )


def test_run_closes_a_pipe_a_second_after_its_job(capped):
    capped.play(BUSY)
    job = "sleep 30 2>&- & echo last"
    run = capped.start("run", "--", "sh", "-c", job, stderr=subprocess.PIPE, **under_caps())
    assert run.stdout.readline() == b"last\n"
    began = time.monotonic()
    assert run.stdout.read() == b"" and 0.5 < time.monotonic() - began < 5
    assert b"left a process running" in run.stderr.read()
    os.killpg(run.pid, signal.SIGKILL)


def test_an_answer_waits_half_a_second_for_the_host_before_it(capped):
    frame = capped.file(capped.attempt("--demo=idle", "--json").stdout)
    body = f'case "$*" in *hung*) exec sleep 100 ;; *) exec cat {frame} ;; esac'
    capped.environment["GPUWHY_SSH"], _ = script(capped, "ssh", body)
    began = time.monotonic()
    asking = capped.start("--ssh", "hung,live", "--json", **under_caps())
    assert strict_json(asking.stdout.readline())["ssh"]["target"] == "live"
    assert 0.5 <= time.monotonic() - began < 4
    asking.terminate()


def test_a_trace_is_flushed_every_500_ms_and_has_metrics_every_200_ms(capped):
    capped.play(BUSY)
    steps = ["kernel", "a", "1", "sync", "sleep", "50"] * 400
    path = capped.folder / "a.trace"
    job = "--", BUILD / "sim/gpuwhy-sim-job", *steps
    tracing = capped.start("trace", "record", "-o", path, "--trace", "kernels", *job, **under_caps())
    until(path.exists)
    flushes = pauses(changes_of(lambda: path.stat().st_size), 15, 60)
    assert statistics.median(flushes) == pytest.approx(0.5, abs=0.2) and tracing.wait(120) == 0

    capped.attempt("trace", "record", "-o", "b.trace", "--trace", "metrics", "--", "sleep", 10)
    table = capped.attempt("trace", "export", "b.trace", "--csv", "--table", "metrics").stdout
    times = sorted({int(row["time_ns"]) for row in csv.DictReader(table.splitlines())})
    apart = statistics.median(later - earlier for earlier, later in itertools.pairwise(times))
    assert apart == pytest.approx(0.2 * NS, rel=0.2)


@pytest.mark.parametrize(
    ("work", "apart"),
    [
        ("while time.time() < end: gpuwhy.step(); time.sleep(0.01)", 1),
        ("with gpuwhy.watch(): time.sleep(20)", 0.5),
    ],
    ids=["step", "watch"],
)
def test_how_often_a_framework_is_asked(capped, work, apart):
    capped.play(BUSY)
    job = f"""
import frameworks, gpuwhy, time
(cuda, _), end = frameworks.pytorch(2), time.time() + 20
stats = cuda.memory_stats_as_nested_dict
cuda.memory_stats_as_nested_dict = lambda device: print(time.monotonic()) or stats(device)
{work}
"""
    said = subprocess.check_output([sys.executable, "-c", job], env=capped.environment | PACKAGE, timeout=120)
    found = [later - earlier for earlier, later in itertools.pairwise(map(float, said.split()))]
    assert statistics.median(found) == pytest.approx(apart, rel=0.2)


@pytest.mark.parametrize(("seconds", "pending"), [(0.5, False), (1.15, True)])
def test_lesser_readings_are_left_after_1100_ms(capped, seconds, pending):
    capped.play(BUSY + hanging("nvmlDeviceGetUtilizationRates", f"seconds = {seconds}"))
    (card,) = capped.result()["gpus"]
    assert card["state"] == "ok" and (card["absent"].get("nvlink_links") == "pending") == pending


def assert_each_second(tries_so_far):
    assert statistics.median(pauses(tries_so_far, 9, 60)) == pytest.approx(1, rel=0.3)


@pytest.mark.parametrize("command", ["free --wait", "gpustat -i"])
def test_what_looks_each_second(capped, command):
    capped.play(BUSY)
    capped.start(*command.split(), **under_caps())
    assert_each_second(calls_of(capped, "nvmlDeviceGetUtilizationRates"))


def test_explain_scrapes_a_server_each_second(capped):
    capped.play(BUSY)
    asked = []
    with answering(lambda *_: asked.append(1) or [b"vllm:generation_tokens_total 1\n"]) as url:
        capped.start("explain", "--duration", "1h", "--app-metrics", url, **under_caps())
        assert_each_second(asked.__len__)


def test_the_folder_of_jobs_is_read_each_second(capped):
    capped.play(BUSY)
    (capped.folder / "jobs").mkdir()
    arguments = ["dcgm-exporter", "-a", "127.0.0.1:0", "--hpc-job-mapping-dir", capped.folder / "jobs"]
    agent, found = Agent(capped, arguments, **under_caps()), []
    for job in map(str, range(7)):
        capped.file(job, "jobs/0")
        found.append(seconds_until(lambda job=job: f'hpc_job="{job}"' in agent.scrape().text, 20))
    assert statistics.median(found) < 1.5
    agent.stop()


def test_history_prints_after_a_dozen_samples_from_a_pipe(capped):
    with capped.start("history", "-", "--json", stdin=subprocess.PIPE, **under_caps()) as history:
        for second in range(14):
            feed(history, HEADER * (second == 0) + sample(second))
            time.sleep(1)
            assert second > 7 or not has_output(history.stdout)
        until(lambda: has_output(history.stdout))
        history.communicate()


def frames_of(node, interval, count):
    lines = node.attempt("--json", f"--watch={interval}", "--count", count).stdout.splitlines()
    return [strict_json(line)["gpus"][0] for line in lines]


def test_a_value_of_dcgm_covers_at_most_30_s(capped):
    """The samples are a minute apart, and the card works for 15 s before the last."""
    phases = '[[gpu.phase]]\nseconds = 105\nload = "holding"\n[[gpu.phase]]\nseconds = 600\n'
    capped.play(f'[dcgm]\n{BUSY}model = "a100"\n{phases}')
    assert frames_of(capped, 60, 3)[-1]["metrics"]["sm_active_ratio"] == pytest.approx(0.5, abs=0.08)


def test_zeros_of_dcgm_are_implausible_from_the_third_sample(capped):
    play_dcgm(capped, "dcgmEntitiesGetLatestValues", "gpm_stuck", "from_seconds = 5")
    reasons = [card["absent"].get("sm_active_ratio") for card in frames_of(capped, 1, 12)]
    assert reasons[reasons.index("implausible") - 3 :][:4] == [None, "pending", "pending", "implausible"]


def test_dcgm_lets_go_a_second_before_a_trace(capped):
    capped.play(f'[dcgm]\nstate = "{capped.folder}"\n{BUSY}model = "a100"')
    record = "trace", "record", "--force", "-o", capped.folder / "a.trace", "--delay", "20s"
    capped.start(*record, "--", "sh", "-c", "echo; exec sleep 30", **under_caps()).stdout.readline()
    assert seconds_until((capped.folder / "paused").exists, 30) == pytest.approx(19, abs=0.7)


def test_a_driver_that_will_not_leave_has_100_ms(capped):
    capped.play(BUSY + '[[driver.fault]]\ncall = "nvmlShutdown"\neffect = "hang"')
    snapshot = capped.start("--json", **under_caps())
    snapshot.stdout.read(1)
    assert seconds_until(lambda: snapshot.poll() == 0, 1, 0.01) < 1


def test_gpustat_looks_at_most_every_100_ms(capped):
    capped.play(BUSY)
    command = [GPUWHY, "gpustat", "-i", "0.01"]
    capped.spawn(command, env=capped.environment, stdout=subprocess.DEVNULL, **under_caps())
    looks = calls_of(capped, "nvmlDeviceGetUtilizationRates")
    until(looks)
    before = looks()
    time.sleep(20)
    assert 150 < looks() - before <= 205


def test_a_slow_file_rests_for_ten_times_as_long(capped):
    busy = sysfs.Machine(capped).card(0) / "gpu_busy_percent"
    busy.unlink()
    os.mkfifo(busy)
    capped.play(BUSY, host="")
    reads = capped.file("", "reads")
    answer = f"while :; do {{ echo >> {reads}; sleep 1.5; echo 97; }} > {busy}; sleep 1; done"
    capped.spawn(["sh", "-c", answer])
    watch(capped)
    assert_pauses(lambda: reads.stat().st_size, 11 * 1.5, 11 * 1.5, late=4)
