"""`gpuwhy alerts`."""

from driving import ROOT
from receiving import receiver
from serving import serve, until

EXAMPLES = ROOT / "docs" / "examples" / "alerts.toml"


def test_a_running_agent_is_asked(node):
    node.play("[[gpu]]\nset = { temperature_celsius = 90 }")
    serve(node)
    assert until(lambda: node.json("alerts")["alerts"])[0]["rule"] == "gpu_hot"
    assert "gpu_hot on GPU 0: The card is too hot" in node.run("alerts").stdout
    rules = node.folder / "rules.toml"
    rules.write_text('[alerts]\ndefaults = false\n[[alerts.rule]]\nname = "new"\nwhen = "power_watts > 1"')
    assert [a["rule"] for a in node.json("alerts", "--since", "1h", "--config", rules)["alerts"]] == ["new"]


def test_the_demo_shows_the_default_rules_at_work(node):
    listing = node.json("alerts", "--demo")
    assert listing["simulated"]
    assert {(alert["rule"], alert["labels"]["gpu"]) for alert in listing["alerts"]} == {
        ("gpu_hot", "1"),
        ("hardware_xid", "2"),
        ("memory_errors", "2"),
        ("hardware_xid", "3"),
        ("gpu_lost", "3"),
    }
    assert "SIMULATED" in node.run("alerts", "--demo", "--rules").stdout


def test_the_examples_can_be_tried_on_another_tools_log(node):
    log = node.folder / "night.csv"
    rows = [
        f"2026/01/05 03:{at:02}:00.000, 0, {100 if at < 30 else 0} %, {88 if 20 <= at < 30 else 70}"
        for at in range(45)
    ]
    log.write_text("\n".join(["timestamp, index, utilization.gpu [%], temperature.gpu", *rows]) + "\n")
    listing = node.json("alerts", log, "--config", EXAMPLES)
    assert listing["alerts"] == []
    assert {a["rule"]: (a["since"][11:16], a["ended"][11:16]) for a in listing["resolved"]} == {
        "gpu_busy": ("03:09", "03:30"),
        "gpu_hot": ("03:20", "03:30"),
        "gpu_busy_and_hot": ("03:20", "03:31"),
    }


def test_lines_that_a_replay_skips_are_named(node):
    log = node.folder / "log.csv"
    rows = [f"2026/01/01 00:00:0{second}.000, 0, 50 %" for second in range(3)]
    log.write_text("\n".join(["timestamp, index, utilization.gpu [%]", rows[0], "rubbish", *rows[1:], ""]))
    assert "Skipped 1 line" in node.run("alerts", log).stderr


def test_a_test_notice_says_which_receiver_works(node, hook):
    config = node.folder / "gpuwhy.toml"
    config.write_text(receiver("webhook", url=hook.url) + receiver("command", command=["false"]))
    done = node.run("alerts", "--config", config, "--send-test", status=1)
    assert done.stdout == "webhook: delivered\ncommand: false exited with status 1\n"
    assert [body["status"] for body in hook.bodies(2)] == ["firing", "resolved"]


def test_without_an_agent_the_command_points_to_the_demo(node):
    assert "--demo" in node.run("alerts", status=1).stderr
    assert "needs a FILE" in node.run("alerts", "--config", EXAMPLES, status=2).stderr
