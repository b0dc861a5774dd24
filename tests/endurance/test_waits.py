"""Time-outs and pauses between tries, at their defaults and by the real clock. Run them all at once."""

import itertools
import re
import subprocess
import sys
import time

import pytest
import sysfs
import test_doctor
from capped import under_caps
from driving import BUILD, GPUWHY, strict_json
from limits import Cards
from made_recordings import DAY, NS
from pressure import answering
from receiving import Hook, receiver
from serving import until
from test_bench import QUICK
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
    [("--json", 2, "unresponsive"), ("gpustat", 2, "Not responding"), ("smi -q", 15, "Timeout")],
)
def test_a_card_that_hangs(capped, command, wanted, words):
    capped.play(BUSY + hanging("nvmlDeviceGetUtilizationRates"))
    seconds, _, said = timed(capped, *command.split())
    assert words in said and wanted <= seconds < wanted + 4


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
    began = time.monotonic()
    while capped.result()["gpus"][0]["processes"][0]["framework_allocated_bytes"]:
        assert time.monotonic() - began < 65
        time.sleep(1)
    assert time.monotonic() - began > 58 and job.poll() is None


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


def play_dcgm(node, call, effect):
    node.play(f'[dcgm]\n[[dcgm.fault]]\ncall = "{call}"\neffect = "{effect}"\n{BUSY}model = "a100"')


def test_dcgm_that_hangs_is_replaced_after_30_s(capped):
    play_dcgm(capped, "dcgmWatchFields", "hang")
    agent = capped.serve(interval="500ms")
    assert_pauses(calls_of(capped, "dcgmWatchFields"), 30 + 1, 30 + 2)
    assert agent.scrape().value("gpuwhy_gpu_up") == 1
    agent.stop()


def test_the_first_sample_waits_1400_ms_for_dcgm(capped):
    play_dcgm(capped, "dcgmInit", "hang")
    seconds, status, said = timed(capped, "--json")
    (card,) = strict_json(said)["gpus"]
    assert (status, card["state"]) == (0, "ok") and "does not answer" in card["counters_detail"]
    assert 1.4 <= seconds < 5


@pytest.mark.parametrize(("call", "effect"), [("dcgmInit", "crash"), ("dcgmConnect_v2", "error")])
def test_dcgm_is_tried_up_to_a_minute_apart(capped, call, effect):
    play_dcgm(capped, call, effect)
    watch(capped)
    assert_pauses(calls_of(capped, call), 1, 2, 4, 8, 16, 32, 60, 60)


def test_a_notice_is_tried_up_to_a_minute_apart(capped):
    capped.play(HOT)
    with Hook() as hook:
        hook.status = 503
        agent = capped.serve(interval="1s", config=receiver("webhook", url=hook.url, rules=["gpu_hot"]))
        assert_pauses(lambda: hook.refused, 1, 2, 4, 8, 16, 32, 60, 60)
        agent.stop()


def test_an_attempt_at_a_notice_has_10_s(capped):
    capped.play(HOT)
    command, starts = script(capped, "notify", "exec sleep 100")
    agent = capped.serve(interval="1s", config=receiver("command", command=[command], rules=["gpu_hot"]))
    assert_pauses(starts, 10 + 1, 10 + 2)
    agent.stop()


def seconds_until_dropped(agent, within):
    began = time.monotonic()
    while not agent.scrape().value("gpuwhy_alert_notices_dropped_total"):
        assert time.monotonic() - began < within
        time.sleep(1)
    assert "gave up telling" in agent.log()
    return time.monotonic() - began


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
        agent = capped.serve(interval="1s", config=writing_to(store.url, "1s"))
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
