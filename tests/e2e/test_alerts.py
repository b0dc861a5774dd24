"""Alerts from the agent to their receivers."""

import json
import os
import signal
import time

import pytest
from receiving import Hook, receiver
from serving import certify, serve, until

HOT = """
[[gpu]]
load = "matmul"
set = { temperature_celsius = 90 }
[[gpu.process]]
pid = 4242
user = "ml"
command = "python train.py --token=hunter2"
"""
COOL = '[[gpu]]\nload = "matmul"\nset = { temperature_celsius = 60 }\n'


def rule(name, when, more=""):
    return f'[[alerts.rule]]\nname = "{name}"\nwhen = "{when}"\n{more}\n'


def firing(agent):
    return {(alert["rule"], alert["where"]) for alert in agent.json("/api/v1/alerts")["alerts"]}


def delivered(agent, count):
    agent.scrape_until(lambda scrape: sum(scrape.values("gpuwhy_alert_notices_sent_total")) >= count)


@pytest.mark.threaded
def test_each_kind_of_receiver_hears_once_of_the_start_and_once_of_the_end(node, hook):
    heard = node.folder / "heard"
    config = (
        '[tags]\nenv = "prod"\n'
        + receiver("webhook", url=hook.url, token="s3cret")
        + receiver("slack", url=f"{hook.url}/slack")
        + receiver("alertmanager", url=f"{hook.url}/am/")
        + receiver("command", command=["sh", "-c", '{ echo $GPUWHY_ALERT_STATUS; cat; } >>"$0"', str(heard)])
    )
    node.play(HOT)
    agent = serve(node, config=config)
    delivered(agent, 4)
    assert agent.scrape().value("gpuwhy_alerts_firing", rule="gpu_hot") == 1
    assert "s3cret" not in agent.ask("/api/v1/alerts").body.decode() + agent.log()
    agent.stop()
    agent = serve(node, config=config)
    agent.wait_for_samples(2)
    assert [alert["rule"] for alert in agent.json("/api/v1/alerts")["alerts"]] == ["gpu_hot"]
    agent.stop()
    node.play(COOL)
    agent = serve(node, config=config)
    delivered(agent, 4)
    agent.stop()

    start, end = hook.bodies(2)
    assert (start["status"], end["status"], start["id"]) == ("firing", "resolved", end["id"])
    assert start["labels"].items() >= {"gpu": "0", "env": "prod", "host": "node-1"}.items()
    assert start["users"] == "ml: python (PID 4242)" and start["simulated"]
    assert {headers["Authorization"] for path, headers, _ in hook.taken if path == "/"} == {"Bearer s3cret"}
    assert [body["text"].split("\n")[0] for body in hook.bodies(2, "/slack")] == [
        f"[{status}, SIMULATED] gpu_hot on node-1 GPU 0: The card is too hot"
        for status in ("FIRING", "RESOLVED")
    ]
    assert all("env=prod" in body["text"] for body in hook.bodies(2, "/slack"))
    assert hook.bodies(2, "/am/api/v2/alerts")[0][0]["labels"]["env"] == "prod"
    assert hook.bodies(2, "/am/api/v2/alerts")[1][0]["endsAt"] == end["ended"]
    lines = heard.read_text().splitlines()
    assert lines[0::2] == ["firing", "resolved"] and list(map(json.loads, lines[1::2])) == [start, end]
    assert "hunter2" not in str(hook.taken)


def test_a_notice_waits_out_a_failing_receiver_and_a_crash(node, hook):
    hook.status = 503
    node.play(HOT)
    config = receiver("webhook", url=f"{hook.url}/?key=s3cret")
    agent = serve(node, config=config)
    until(lambda: agent.problems() == ["alert_receiver_failing"])
    assert "HTTP status 503" in agent.log() and "s3cret" not in agent.log() + str(agent.health())
    since = agent.json("/api/v1/alerts")["alerts"][0]["since"]
    agent.process.kill()
    agent.process.wait()
    refused = hook.refused
    agent = serve(node, config=config)
    until(lambda: hook.refused > refused)
    hook.status = 200
    delivered(agent, 1)
    assert [body["since"] for body in hook.bodies(1, "/?key=s3cret")] == [since]
    assert "alert_receiver_failing" not in agent.problems()


@pytest.mark.threaded
def test_a_command_that_hangs_stops_neither_others_nor_the_agent(node, hook):
    node.play(HOT)
    hanging = receiver("command", command=["sleep", "600"], timeout="10m")
    brief = receiver("command", name="brief", command=["sleep", "600"], timeout="50ms")
    agent = serve(node, config=hanging + brief + receiver("webhook", url=hook.url))
    hook.bodies(1)
    until(lambda: "sleep did not end within" in agent.log())
    agent.wait_for_samples(2)
    agent.stop()


def test_a_failed_command_is_noticed_under_a_parent_that_ignores_its_children(node):
    node.play(HOT)
    config = receiver("command", command=["false"])
    agent = serve(node, config=config, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    until(lambda: "false exited with status 1" in agent.log())
    agent.stop()


def test_a_reload_changes_the_rules_unless_one_is_wrong(node):
    node.play(COOL)
    agent = serve(node, config="")
    assert agent.reload(rule("up", "gpuwhy_gpu_up{gpu='0'} == 1") + rule("slip", "gpuwhy_gpu_upp == 0"))
    until(lambda: agent.events("alert_firing"))
    assert "did you mean gpuwhy_gpu_up?" in agent.log()
    assert not agent.reload(rule("busy", "utilization_ratio > 95"))
    assert "line 3" in agent.log() and "write 95%" in agent.log()
    assert firing(agent) == {("up", "GPU 0")}


def test_a_finding_that_takes_seconds_to_show_is_not_announced_again_after_a_restart(node):
    config = rule("hang", "finding(possible_hang)")
    announced = []
    for _ in range(2):
        agent = serve(node, "--demo=hang", "--speed", "30", interval="1s", config=config)
        scrape = agent.wait_for_samples(12)
        assert scrape.value("gpuwhy_alerts_firing", rule="hang") >= 3
        kinds = {labels["kind"] for labels, _ in scrape.rows("gpuwhy_agent_events_total")}
        announced.append({kind for kind in kinds if kind.startswith("alert_")})
        agent.stop()
    assert announced == [{"alert_firing"}, set()]


def test_increase_sees_the_first_xid_and_selectors_see_the_hosts_tags(node):
    node.play(COOL)
    log = node.folder / "kern.log"
    log.write_text("")
    config = 'tags = {env = "prod"}\nhealth = {kernel_log = "kern.log"}\n'
    config += rule("xid", "increase(gpuwhy_xid_errors_total, 1h) > 0")
    config += rule("here", "gpuwhy_gpu_up{env='prod'} == 1") + rule("there", "gpuwhy_gpu_up{env='test'} == 1")
    agent = serve(node, "--speed", "30", interval="1s", config=config)
    until(lambda: firing(agent) == {("here", "GPU 0")})
    pci = agent.json("/api/v1/health")["gpus"][0]["pci"]
    log.write_text(f"NVRM: Xid (PCI:{pci}): 31, pid=7, name=python, Ch 8\n")
    until(lambda: ("xid", "GPU 0, xid 31, class application") in firing(agent))
    agent.stop()

    # What was counted before the agent started is no increase.
    agent = serve(node, "--speed", "30", interval="1s", config=config.replace('"xid"', '"again"'))
    assert agent.wait_for_samples(12).value("gpuwhy_xid_errors_total") == 1
    assert firing(agent) == {("here", "GPU 0")}


def test_per_instance_judges_each_instance_with_the_heat_of_its_card(node):
    instance = '[[gpu.instance]]\nprofile = "3g.40gb"\nid = {}\nslot = {}\nload = "{}"\n'
    node.play(COOL + instance.format(1, 0, "idle") + instance.format(2, 1, "matmul"))
    when = "sm_active_ratio > 50% and temperature_celsius > 20"
    agent = serve(node, config=rule("each", when, "per_instance = true") + rule("whole", when))
    assert until(lambda: firing(agent)) == {("each", "GPU 0 instance 2")}


def test_a_receiver_is_trusted_by_its_ca_file_and_left_alone_for_as_long_as_it_asks(node):
    node.play(HOT)
    with Hook(certify(node.folder)) as hook:
        hook.status, hook.retry_after = 429, "2"
        agent = serve(node, config=receiver("webhook", url=hook.url))
        until(lambda: "certificate" in agent.log())
        assert hook.refused == 0
        start = time.monotonic()
        assert agent.reload(receiver("webhook", url=hook.url, ca_file="certificate.pem"))
        until(lambda: hook.refused)
        hook.status = 200
        hook.bodies(1)
        assert time.monotonic() - start >= 2  # Its own pause would be 1 s.


def test_a_script_is_found_beside_the_settings_and_a_slip_in_a_filter_is_named(node):
    script = node.folder / "notify"
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    node.play(HOT)
    slip = rule("slip", "power_watts > 1", 'match = {env = "prod", user = "ml", rolle = "train"}')
    agent = serve(node, "--tags", "env=prod", config=slip + receiver("command", command=["./notify"]))
    delivered(agent, 1)
    assert agent.log().count("cannot fire here") == 1 and "'rolle'" in agent.log()


def test_a_reload_ends_the_problem_of_a_receiver_that_has_nothing_left_to_send(node, hook):
    hook.status = 400
    node.play(HOT)
    agent = serve(node, config=receiver("webhook", url=hook.url))
    until(lambda: "gave up" in agent.log())
    assert agent.problems() == ["alert_receiver_failing"]
    assert agent.reload(receiver("slack", name="webhook", url=hook.url))
    assert agent.problems() == []


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('[[alerts.rule]]\nname = "gpu_hott"\nenabled = false', "no such default rule"),
        ('[[alerts.rule]]\nname = "gpu_hot"\nschedule = "9-5"', "line 3"),
        ('[[alerts.rule]]\nname = "gpu_hot"\nseverty = "info"', "did you mean"),
        (receiver("webhook", url="ftp://127.0.0.1/x"), "http or https"),
        (receiver("command", command=["./notify"]), "/./notify, which cannot be run: No such file"),
        (receiver("command", command="logger -t gpu"), "each argument"),
        (receiver("command", command=["true"], rules=["gpu_hott"]), "did you mean 'gpu_hot'"),
        ('[health]\nignore = ["xid"]', "which is none of"),
    ],
)
def test_wrong_settings_are_refused_with_their_cause(node, settings, cause):
    config = node.folder / "gpuwhy.toml"
    config.write_text(settings)
    assert cause in node.run("serve", "--config", config, "--check-config", status=1).stderr


@pytest.mark.threaded
def test_a_file_that_hangs_at_a_reload_holds_up_no_scrape_and_the_stall_is_told(node, hook):
    token = node.folder / "token"
    token.write_text("s3cret")
    node.play(HOT)
    config = '[[alerts.rule]]\nname = "sampling_stalled"\nfor = 0\n'
    agent = serve(node, config=config + receiver("webhook", url=hook.url, token_file="token"))
    hook.bodies(1)
    token.unlink()
    os.mkfifo(token)
    agent.process.send_signal(signal.SIGHUP)
    with token.open("w") as pipe:
        hook.bodies(2)
        assert agent.problems() == ["sampling_stalled"]
        scrape = agent.scrape()
        assert scrape.values("gpuwhy_gpu_up") == []
        assert scrape.values("gpuwhy_health_condition", kind="sampling_stalled") == [1]
        assert scrape.values("gpuwhy_agent_driver_up") == [1]
        pipe.write("s3cret")
    assert [(body["rule"], body["status"]) for body in hook.bodies(3)] == [
        ("gpu_hot", "firing"),
        ("sampling_stalled", "firing"),
        ("sampling_stalled", "resolved"),
    ]
    assert [event["details"]["condition"] for event in agent.events("health_cleared")] == ["sampling_stalled"]
    agent.stop()
