"""`gpuwhy serve`: its series and its settings."""

import re
import subprocess
import sys

import pytest
from driving import GPUWHY, MIB, ROOT
from receiving import receiver
from serving import Agent, serve, until

BUSY = '[[gpu]]\nload = "matmul"\n'


def process(pid, **keys):
    lines = "".join(f"{key} = {value!r}\n" for key, value in keys.items())
    return f"[[gpu.process]]\npid = {pid}\n{lines}"


def in_pod(number):
    return f"/kubepods/burstable/pod{number}1111111-2222-3333-4444-555555555555/{str(number) * 64}"


def test_the_demo_says_so_and_leaves_nothing_behind(node):
    temporary = node.folder / "tmp"
    temporary.mkdir()
    node.environment["TMPDIR"] = str(temporary)
    agent = Agent(node, ["serve", "--demo", "--listen", "127.0.0.1:0"])
    scrape = agent.scrape_until(lambda scrape: scrape.values("gpuwhy_gpu_up") == [1] * 8)
    assert len(scrape.rows("gpuwhy_gpu_info", simulated="true")) == 8
    assert agent.url in agent.log()
    assert "SIMULATED" in agent.log()
    assert list(temporary.iterdir())
    agent.stop()
    assert list(temporary.iterdir()) == []


def test_cards_have_their_readings_and_no_series_for_what_they_lack(node):
    node.play(BUSY + 'set = { power_watts = 612.5 }\n[[gpu]]\nmodel = "t4"\n')
    agent = serve(node)
    scrape = agent.scrape_until(lambda s: s.value("gpuwhy_gpu_verdict", gpu="0", kind="compute_bound"))
    uuid = agent.snapshot()["gpus"][0]["uuid"]
    assert scrape.rows("gpuwhy_gpu_power_watts", gpu="0") == [({"gpu": "0", "uuid": uuid}, 612.5)]
    assert scrape.values("gpuwhy_gpu_sm_active_ratio") == [pytest.approx(0.95)]
    assert scrape.values("gpuwhy_gpu_utilization_ratio") == [0.98, 0]
    assert "gpuwhy_gpu_fan_ratio" not in scrape.types
    assert sum(scrape.values("gpuwhy_gpu_verdict", gpu="0")) == 1
    assert scrape.value("gpuwhy_gpu_verdict", gpu="1", kind="idle") == 1
    assert len(scrape.values("gpuwhy_gpu_reading_age_seconds")) == 2
    assert scrape.value("gpuwhy_host_cpus") > 0
    assert all(name.endswith("_total") == (kind == "counter") for name, kind in scrape.types.items())
    assert not [name for name in scrape.types if name.startswith("gpuwhy_process_")]
    agent.stop()
    assert node.violations() == []


def test_mig_instances_have_series_and_share_their_card(node):
    agent = serve(node, "--demo=mig")
    scrape = agent.scrape_until(lambda s: len(s.values("gpuwhy_mig_sm_active_ratio")) == 3)
    assert scrape.value("gpuwhy_mig_sm_active_ratio", gpu_instance="2") == pytest.approx(0.95)
    assert scrape.value("gpuwhy_gpu_utilization_ratio", gpu="0") is None
    assert scrape.value("gpuwhy_workload_allocated_ratio", user="vision") == pytest.approx(3 / 7)
    held = sum(scrape.values("gpuwhy_workload_allocated_ratio", gpu="0"))
    assert held + scrape.value("gpuwhy_gpu_unallocated_ratio", gpu="0") == pytest.approx(1)


def test_three_pods_add_up_to_their_card_and_not_to_three_cards(node):
    pods = [process(100 + n, user="ml", command="python", cgroup=in_pod(n)) for n in (1, 2, 3)]
    node.play(BUSY + "set = { sm_active = 0.714, power_watts = 600 }\n" + "".join(pods))
    scrape = serve(node).wait_for_samples(2)
    assert len(scrape.rows("gpuwhy_workload_allocated_ratio", kind="pod")) == 3
    assert sum(scrape.values("gpuwhy_workload_allocated_ratio")) == pytest.approx(1)
    assert sum(scrape.values("gpuwhy_workload_effective_ratio")) == pytest.approx(0.714)
    assert sum(scrape.values("gpuwhy_workload_power_watts")) == pytest.approx(600)


def test_shares_of_time_and_energy_grow_as_the_cards_own_counter_does(node):
    users = process(101, user="ann", command="a", sm=0.6) + process(102, user="bo", command="b", sm=0.2)
    node.play(BUSY + "set = { power_watts = 600 }\n" + users)
    agent = serve(node, "--speed", "200", interval="1s")
    first, last = agent.wait_for_samples(2), agent.wait_for_samples(10)

    def growth(family, **labels):
        return sum(last.values(family, **labels)) - sum(first.values(family, **labels))

    seconds = growth("gpuwhy_agent_samples_total")
    assert growth("gpuwhy_gpu_energy_joules_total") == pytest.approx(600 * seconds, rel=1e-3)
    assert growth("gpuwhy_workload_energy_joules_total") == pytest.approx(600 * seconds, rel=1e-3)
    assert growth("gpuwhy_workload_allocated_seconds_total") == pytest.approx(seconds)
    assert growth("gpuwhy_workload_allocated_seconds_total", user="ann") == pytest.approx(0.75 * seconds)


def test_per_pid_series_are_capped_and_end_with_their_process(node):
    sizes = "".join(process(100 + n, user="ml", command="x", memory_mib=n) for n in (1, 3, 2))
    node.play(BUSY + sizes + process(7, user="has-left", command="x", memory_mib=9, until_seconds=5))
    agent = serve(
        node, "--speed", "100", interval="1s", config="[metrics]\nprocesses = true\nmax_processes = 2"
    )
    scrape = agent.wait_for_samples(6)
    held = {labels["pid"]: value for labels, value in scrape.rows("gpuwhy_process_memory_bytes")}
    assert held == {"103": 3 * MIB, "102": 2 * MIB}
    assert scrape.value("gpuwhy_agent_processes_left_out") == 1
    assert "has-left" not in scrape.text
    assert agent.reload("[metrics]\nworkloads = false\nhost = false")
    assert not re.search("^gpuwhy_(process|workload|host)_", agent.scrape().text, re.MULTILINE)


def test_hostile_names_stay_labels_and_arguments_stay_out(node):
    name = b'\xf8a"b\\c\nd\x1b[2J [us]'.hex()
    command = b'/bin/tr"ain\\\x1b --key hunter2'.hex()
    node.play(f'{BUSY}name_hex = "{name}"\n' + process(7, user_hex=name, command_hex=command))
    agent = serve(node, "--tags", 'note=a"b\\c', config="[metrics]\nprocesses = true")
    scrape = agent.wait_for_samples(1)
    [(labels, _)] = scrape.rows("gpuwhy_gpu_info")
    assert labels["name"].startswith('\ufffda"b\\c')
    assert labels["note"] == 'a"b\\c'
    assert scrape.rows("gpuwhy_process_memory_bytes")[0][0]["name"].startswith('tr"ain\\')
    assert "\x1b" not in scrape.text + agent.log()
    for path in ("/metrics", "/health", "/api/v1/snapshot", "/api/v1/events"):
        assert b"hunter2" not in agent.ask(path).body
    assert agent.snapshot(local=True)["gpus"][0]["processes"][0]["command"].endswith("--key hunter2")


def test_arguments_in_the_title_of_a_process_stay_out(node, hook):
    script = "open('/proc/self/comm', 'w').write('npm -k hunter2'); print(flush=True); open(0).read()"
    job = node.spawn_on_card([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with job.stdin:
        job.stdout.readline()
        node.play('[[gpu]]\nload = "holding"\n' + process(job.pid, memory_mib=79000))
        config = '[metrics]\nprocesses = true\n[[alerts.rule]]\nname = "r"\nwhen = "verdict(idle_holding)"\n'
        agent = serve(node, config=config + receiver("webhook", url=hook.url))
        assert "hunter2" not in str(hook.bodies(1)) + agent.log()
        for path in ("/metrics", "/api/v1/snapshot", "/api/v1/events", "/api/v1/usage?by=workload"):
            answer = agent.ask(path)
            assert answer.status == 200 and b"hunter2" not in answer.body, path
        assert agent.scrape().rows("gpuwhy_process_memory_bytes", name="npm")


def test_a_jobs_throughput_is_counted_once_for_all_its_cards(node):
    pid_file = node.folder / "pid"
    node.play(f'{BUSY}count = 2\n[[gpu.process]]\npid_file = "{pid_file}"\n')
    script = (
        f"import os, time\nopen({str(pid_file)!r}, 'w').write(f'{{os.getpid()}}\\n')\n"
        f"held = open({str(node.folder / 'dev/nvidia0')!r})\n"
        "while True: print('1500 tok/s', flush=True); time.sleep(0.05)"
    )
    agent = serve(node)
    command = [GPUWHY, "run", "--progress", r"(\d+) tok/s", "--progress-unit", "tokens", "--"]
    job = node.spawn_on_card(
        [*command, sys.executable, "-c", script], env=node.environment, stdout=subprocess.DEVNULL
    )
    family = "gpuwhy_workload_throughput_per_second"
    scrape = agent.scrape_until(lambda s: s.rows(family) and len(s.rows("gpuwhy_workload_processes")) == 2)
    assert scrape.value(family, unit="tokens") == pytest.approx(1500)
    job.terminate()
    agent.scrape_until(lambda s: not s.rows(family))


@pytest.mark.threaded
def test_a_reload_takes_all_of_a_file_or_none(node):
    node.play(BUSY)
    agent = serve(node, "--tags", "role=train", config='[tags]\nenv = "prod"\nrole = "lost"')

    def tags():
        rows = [labels for family in agent.scrape().samples.values() for labels, _ in family]
        return {(labels.get("env"), labels.get("role")) for labels in rows}

    assert tags() == {("prod", "train")}
    assert not agent.reload('[tags]\nenv = "test"\n[metrics]\nproceses = true\n')
    assert re.search("gpuwhy.toml, line 4.*proceses.*the old settings stay", agent.log())
    assert tags() == {("prod", "train")}
    assert "config_refused" in agent.problems()
    assert agent.reload('[tags]\nenv = "test"\n[serve]\ninterval = "5s"')
    assert tags() == {("test", "train")}
    assert agent.snapshot()["agent"]["tags"] == {"env": "test", "role": "train"}
    assert "takes a restart" in agent.log()
    assert "config_refused" not in agent.problems()
    until(lambda: agent.events("config_reloaded"))
    agent.stop()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("[serve]\nlisten = \n", 2, ""),
        ('[serve]\n\nlisen = ":9400"', 3, "listen"),
        ('[serve]\nlisten = "127.0.0.1:99999"', 2, "99999"),
        ('[serve]\ninterval = "1ms"', 2, "interval"),
        ('[serve]\ntoken_file = "missing"', 2, "No such file"),
        ("[serve]\ntoken_on_loopback = true", 2, "needs a token"),
        ('[serve.tls]\ncertificate_file = "missing"', 1, "key"),
        ('[serve.tls]\ncertificate_file = "gpuwhy.toml"\nkey_file = "gpuwhy.toml"', 1, "certificate"),
        ('[tags]\n"clock [us]" = "x"', 2, "clock_us"),
        ('[tags]\ngpu = "x"', 2, "every card"),
        ('[tags]\n__name__ = "x"', 2, "name"),
        ('[metrics]\nmax_processes = "many"', 2, "max_processes"),
        ('[history]\nmax_size = "1KiB"', 2, "256KiB"),
        ('[[throughput]]\nurl = "ftp://localhost"', 2, "http://"),
        ("\n[histroy]\nenabled = false", 2, "history"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(node, text, line, words):
    path = node.folder / "gpuwhy.toml"
    path.write_text(text)
    error = node.run("serve", "--config", path, "--check-config", status=1).stderr
    assert f"gpuwhy.toml, line {line}" in error
    assert words in error


def test_the_manuals_file_is_in_order_however_it_was_saved(node):
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs/config.md").read_text(), re.DOTALL)[1]
    path = node.folder / "gpuwhy.toml"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_bytes(example.replace("\n", "\r\n").encode(encoding))
        assert "is in order" in node.run("serve", "--config", path, "--check-config").stdout


def test_a_second_agent_is_told_what_is_taken(node):
    node.play(BUSY)
    agent = serve(node)
    same_folder = node.run("serve", "--listen", "127.0.0.1:0", "--data-dir", agent.data_dir, status=1)
    assert "another agent" in same_folder.stderr
    assert str(agent.port) in node.run("serve", "--listen", agent.port, "--no-data", status=1).stderr
    assert agent.snapshot(local=True)["gpus"]
