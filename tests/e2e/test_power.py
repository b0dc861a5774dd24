"""`power`, and the profiles that the agent applies."""

import csv
import http.server
import os
import pwd
import signal
import statistics
import subprocess
import threading
import time

import pytest
from driving import CORPUS, ROOT, needs_corpus, strict_json
from limits import QUICK, Cards
from serving import serve, until

THREE = '[[gpu]]\ncount = 3\nload = "matmul"\n'
TWO = '[[gpu]]\ncount = 2\nload = "matmul"\n'


def with_faulty_third(fault):
    return f'{TWO}[[gpu]]\n[[gpu.fault]]\ncall = "nvmlDeviceSetPowerManagementLimit"\n{fault}\n'


def test_set_is_read_back_logged_and_reset(node):
    cards = Cards(node, THREE)
    done = node.json(
        "power", "set", "70%", "2=0.3kW", "--gpu", "0,2", "--reason", "heat\twave\n", SUDO_USER="ada"
    )
    assert [(c["index"], c["from_watts"], c["to_watts"]) for c in done["gpus"]] == [
        (0, 700, 490),
        (2, 700, 300),
    ]
    assert cards.set() == {0: 490, 2: 300}
    shown = node.json("power", "show")
    assert [card["power_limit_watts"] for card in shown["gpus"]] == [490, 700, 300]
    change = shown["changes"][1]
    assert (change["gpu"], change["from_watts"], change["to_watts"]) == (2, 700, 300)
    assert change["reason"] == "heat wave " and change["simulated"]
    assert change["user"] == ("ada as root" if os.getuid() == 0 else pwd.getpwuid(os.getuid()).pw_name)
    assert change["time"].startswith(time.strftime("%Y-", time.gmtime()))
    assert node.cards()[2]["verdict"]["kind"] == "throttled"
    assert "GPU 0  490 W → 700 W" in node.run("power", "reset").stdout
    assert cards.set() == {0: 700, 2: 700}
    assert node.violations() == []


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["100W"], 1, "100 W is outside the range of GPU 0 (NVIDIA H100 80GB HBM3), 200 W to 700 W"),
        (["0=300W", "1=101%"], 1, "707 W is outside the range of GPU 1"),
        (["70%", "--gpu", "0,2"], 1, "49 W is outside the range of GPU 2"),
        (["90%"], 1, "GPU 3 has no power limit that can be set; nothing was changed"),
        (["--budget", "300W", "--gpu", "0,1"], 1, "add up to 400 W"),
        (["lots"], 2, "'lots' is not a power limit"),
        ([], 2, "needs one of these"),
        (["300W", "--budget", "1kW"], 2, "needs one of these"),
    ],
)
def test_a_refusal_changes_nothing(node, arguments, status, words):
    cards = Cards(node, f'{TWO}[[gpu]]\nmodel = "t4"\n[[gpu]]\nmodel = "gb10"\n')
    assert words in node.run("power", "set", *arguments, status=status).stderr
    assert cards.set() == {}


def test_without_root(node):
    cards = Cards(node, THREE, root=False)
    assert "GPU 1  700 W → 300 W" in node.run("power", "set", "300", "--dry-run").stdout
    assert node.json("power", "tune", "--dry-run", "--steps", "3")["limits_watts"] == [700, 450, 200]
    assert not cards.state.exists()
    for command in (["set", "300"], ["tune", *QUICK]):
        assert "needs root" in node.run("power", *command, status=1).stderr
    assert cards.set() == {} and node.json("power", "show")["changes"] == []


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ('effect = "error"', "GPU 2: Unknown Error"),
        ('effect = "crash"', "GPU 2: the driver crashed"),
        ('effect = "value"\nvalue = 350000\ntimes = 1', "GPU 2 reads 350 W after it was set to 300 W"),
    ],
)
def test_a_change_is_all_or_nothing(node, fault, words):
    cards = Cards(node, with_faulty_third(fault))
    cards.set_behind_our_back(1, 650)
    message = node.run("power", "set", "300W", status=1).stderr
    assert words in message and "the limits are as they were" in message
    assert {2: 700} | cards.set() == {0: 700, 1: 650, 2: 700}


def test_a_profile_and_a_budget(node):
    cards = Cards(node, f"{TWO}[[gpu]]\n")
    config = node.folder / "site.toml"
    config.write_text('[tags]\nenv = "prod"\n[power.profiles.night]\nbudget = "1.2kW"\nshare = "busy"\n')
    node.run("power", "set", "--profile", "night", "--config", config)
    assert cards.set() == {0: 500, 1: 500, 2: 200}
    node.run("power", "set", "--budget", "1.2kW")
    assert cards.set() == {0: 400, 1: 400, 2: 400}
    assert "it has night" in node.run("power", "set", "--profile", "day", "--config", config, status=1).stderr


def test_a_lost_card_does_not_keep_the_others_above_a_budget(node):
    cards = Cards(node, f'{TWO}[[gpu]]\n[[gpu.fault]]\neffect = "error"\ncode = "gpu_is_lost"\n')
    assert "For the others, add --gpu 0,1" in node.run("power", "set", "70%", status=1).stderr
    said = node.run("power", "set", "--budget", "1kW").stderr
    assert "may be exceeded: even at the lowest limits the cards may draw 1100 W" in said
    said = node.run("power", "set", "--budget", "1.7kW").stderr
    assert "GPU 2 is lost and may draw up to 700 W" in said and "exceeded" not in said
    assert cards.set() == {0: 500, 1: 500}
    serve(node, config='[power]\napply = true\nprofile = "a"\nprofiles.a.budget = "1.5kW"\n')
    cards.wait_for({0: 400, 1: 400})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_tune_holds_the_lock_and_puts_limits_back_when_interrupted(node, number):
    cards = Cards(node, TWO)
    cards.set_behind_our_back(1, 650)
    tuning = cards.tune_until(
        {0: 600, 1: 600}, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    )
    assert "locked by 'power tune'" in node.run("power", "show").stderr
    if number == signal.SIGINT:
        assert f"process {tuning.pid}" in node.run("power", "reset", status=1).stderr
    assert cards.set() == {0: 600, 1: 600}
    tuning.send_signal(number)
    assert b"interrupted; the limits are as they were" in tuning.communicate(timeout=60)[1]
    assert cards.set() == {0: 700, 1: 650}


def test_after_kill_9_the_next_command_puts_back_only_what_is_still_ours(node):
    cards = Cards(node, TWO)
    tuning = cards.tune_until({0: 600, 1: 600})
    tuning.kill()
    tuning.wait()
    cards.set_behind_our_back(1, 450)
    node.run("power", "reset", "--dry-run")
    assert cards.set() == {0: 600, 1: 450}
    shown = node.run("power", "show")
    assert "GPU 0 to 700 W" in shown.stderr and "GPU 1 stays at 450 W" in shown.stderr
    assert cards.set() == {0: 700, 1: 450}
    assert node.run("power", "show").stderr == ""


def test_after_a_reboot_nothing_is_put_back(node):
    cards = Cards(node, TWO)
    tuning = cards.tune_until({0: 600, 1: 600})
    tuning.kill()
    tuning.wait()
    boot_id = node.folder / "proc/sys/kernel/random/boot_id"
    boot_id.parent.mkdir(parents=True)
    boot_id.write_text("another-boot\n")
    node.run("power", "show", GPUWHY_PROCFS=str(node.folder / "proc"))
    assert cards.set() == {0: 600, 1: 600} and not (cards.state / "restore").exists()


@pytest.mark.parametrize(
    ("slowdown", "lowest", "highest"), [("5%", 420, 450), ("1%", 510, 545), ("30%", 275, 300)]
)
def test_tune_finds_the_knee(node, slowdown, lowest, highest):
    tuned = node.json("power", "tune", "--demo", "--max-slowdown", slowdown)
    assert lowest <= tuned["recommended_limit_watts"] <= highest
    assert tuned["simulated"] and tuned["proxy"] and tuned["steady"] and not tuned["applied"]


@needs_corpus
def test_the_simulated_sweep_is_shaped_like_the_recorded_one(node):
    points = node.json("power", "tune", "--demo", "--limits", "600,450,300")["points"]
    for point in points:
        name = f"rtxpro6000_vllm-27b_n32_cap{point['limit_watts']:.0f}w.csv"
        lines = (CORPUS / "timeseries/power-cap" / name).read_text().splitlines()
        rows = [row for row in csv.reader(lines) if float(row[5]) > 90]
        assert point["power_watts"] == pytest.approx(statistics.mean(float(r[2]) for r in rows), rel=0.01)
        assert point["sm_clock_hertz"] / 1e6 == pytest.approx(
            statistics.mean(float(r[4]) for r in rows), rel=0.01
        )
    assert points[2]["speed_ratio"] == pytest.approx(0.748, abs=0.002)


def test_tune_applies_on_request_and_names_its_proxy(node):
    cards = Cards(node, (ROOT / "sim/scenarios/power_sweep.toml").read_text().split('"workstation"')[1])
    text = node.run("power", "tune", "--limits", "100%,450,300", "--apply", *QUICK).stdout
    assert "Now set to 450 W" in text and "tensor activity × SM clock" in text
    assert cards.set() == {0: 450} and not (cards.state / "restore").exists()
    assert "overstates the loss" in node.run("power", "tune", "--demo=busy").stdout


def test_tune_applies_nothing_that_it_has_not_compared_with_the_present_limit(node):
    cards = Cards(node, TWO)
    refusal = node.run("power", "tune", "--limits", "300,250", "--apply", *QUICK, status=1).stderr
    assert "against 300 W, not the present 700 W" in refusal and cards.set() == {}
    tuned = node.run("power", "tune", "--demo", "--limits", "300,200")
    assert "not the present 600 W" in tuned.stderr
    assert "The best limit is 300 W" in tuned.stdout and "power set 300W" in tuned.stdout


def test_tune_slows_other_peoples_jobs_only_when_told_to(node):
    card = '[[gpu]]\nload = "matmul"\n[[gpu.process]]\npid = {}\nuser = "{}"\n'
    cards = Cards(node, card.format(41, "ann") + card.format(42, "ann") + card.format(43, "bob"))
    assert "choose those of one job" in node.run("power", "tune", *QUICK, status=1).stderr
    assert cards.set() == {}
    assert len(node.json("power", "tune", "--dry-run", "--gpu", "0-2")["gpus"]) == 3
    Cards(node, card.format(41, "ann") + card.format(42, "ann"))
    assert len(node.json("power", "tune", "--dry-run")["gpus"]) == 2


def test_tune_needs_a_job_throughout(node):
    cards = Cards(node, '[[gpu]]\nload = "holding"\n')
    assert "no card is working" in node.run("power", "tune", status=1).stderr
    job = node.spawn(["sleep", "100"])
    node.play(
        f'[[gpu]]\nload = "matmul"\n[[gpu.process]]\npid = {job.pid}\nwhile_alive = true\n',
        top="driver.root = true",
    )
    tuning = node.start(
        "power",
        "tune",
        "--limits",
        "600,500,400,300",
        "--settle",
        "0",
        "--window",
        "1",
        stderr=subprocess.PIPE,
    )
    cards.wait_for({0: 600})
    job.kill()
    assert b"the job has stopped working" in tuning.communicate(timeout=60)[1]
    assert cards.set() == {0: 700}


def rate_under(cards):
    return {700: 1000, 500: 990, 300: 600}[cards.set().get(0, 700)]


def test_tune_reads_throughput_from_a_log(node):
    cards = Cards(node, THREE)
    log = node.folder / "job.out"
    log.write_text("5 tok/s\n")
    arguments = [
        "--limits",
        "700,500,300",
        "--log",
        log,
        "--progress",
        "([0-9]+) tok/s",
        "--progress-unit",
        "tokens",
    ]
    assert "showed no progress" in node.run("power", "tune", *arguments, *QUICK, status=1).stderr
    done = threading.Event()

    def work():
        with log.open("a") as out:
            while not done.wait(0.02):
                print(f"{rate_under(cards)} tok/s", file=out, flush=True)

    threading.Thread(target=work, daemon=True).start()
    try:
        tuned = node.json("power", "tune", *arguments, "--settle", "0.5", "--window", "0.7")
    finally:
        done.set()
    assert [point["throughput_per_second"] for point in tuned["points"]] == pytest.approx(
        [1000, 990, 600], rel=0.03
    )
    assert (tuned["recommended_limit_watts"], tuned["proxy"]) == (500, False)
    assert cards.set() == {0: 700, 1: 700, 2: 700}


def test_tune_reads_throughput_from_a_server(node):
    cards = Cards(node, THREE)

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                f"vllm:generation_tokens_total {time.monotonic() * rate_under(cards)}\n".encode()
            )

    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"127.0.0.1:{server.server_port}/metrics"
        tuned = node.json(
            "power", "tune", "--limits", "700,300", "--app-metrics", url, "--settle", "0", "--window", "1.5"
        )
        server.shutdown()
    assert tuned["points"][1]["speed_ratio"] == pytest.approx(0.6, abs=0.2)
    assert (tuned["recommended_limit_watts"], tuned["measure"]) == (700, "tokens/s, from vLLM")


ALWAYS = '[power]\napply = true\n[power.profiles.peak]\nschedule = "Mon-Sun"\nlimit = "70%"\n'


def test_the_agent_follows_its_schedule_and_leaves_a_limit_set_by_hand(node):
    cards = Cards(node, TWO)
    agent = serve(node, config=ALWAYS.replace("true", "false"))
    agent.wait_for_samples(3)
    assert cards.set() == {}
    assert agent.reload(ALWAYS)
    until(lambda: "applied the power profile peak" in agent.log())
    assert cards.set() == {0: 490, 1: 490}
    assert agent.scrape().value("gpuwhy_power_profile_due", profile="peak") == 1
    assert agent.json("/api/v1/power")["changes"][0]["reason"] == "agent: profile peak"
    node.run("power", "set", "1=300")
    agent.wait_for_samples(5)
    assert cards.set() == {0: 490, 1: 300}
    assert agent.reload(ALWAYS.replace("Mon-Sun", time.strftime("%a", time.gmtime(time.time() + 3 * 86400))))
    cards.wait_for({0: 700, 1: 700})
    assert agent.reload(ALWAYS.replace("70%", "10%"))
    until(lambda: "power_profile_failing" in agent.problems())
    agent.stop()


@pytest.mark.threaded
def test_a_log_that_hangs_holds_up_only_its_own_route(node):
    Cards(node, TWO)
    log = node.folder / "power/changes.log"
    log.parent.mkdir()
    os.mkfifo(log)  # Opening it waits for a writer.
    agent = serve(node)
    asking = agent.connect()
    asking.request("GET", "/api/v1/power")
    agent.wait_for_samples(2)
    log.open("w").close()
    assert len(strict_json(asking.getresponse().read())["gpus"]) == 2
    asking.close()
    agent.stop()


def test_an_agent_that_starts_puts_back_what_a_killed_tune_left(node):
    cards = Cards(node, TWO)
    tuning = cards.tune_until({0: 600, 1: 600})
    tuning.kill()
    tuning.wait()
    serve(node)
    cards.wait_for({0: 700, 1: 700})
