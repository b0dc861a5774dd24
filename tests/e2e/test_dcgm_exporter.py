"""`gpuwhy dcgm-exporter`, and the same series in `serve`. Pods are in tests/integration/test_kubelet.py."""

import re
import signal
import socket
import ssl

import pytest
from driving import BUILD, CORPUS, GPUWHY, needs_corpus
from serving import Agent, Scrape, certify, serve, until

RECORDED = CORPUS / "dcgm-exporter"
TEMP = "DCGM_FI_DEV_GPU_TEMP"
H100 = '[[gpu]]\nload = "matmul"\n'
LOOPBACK = ["-a", "127.0.0.1:0", "-c", "200"]


def exporter(node, *arguments, counters=None):
    if counters is not None:
        (node.folder / "counters.csv").write_text(counters)
        arguments = [*arguments, "-f", node.folder / "counters.csv"]
    return Agent(node, ["dcgm-exporter", *LOOPBACK, *arguments])


def scrape_with(agent, family):
    return agent.scrape_until(lambda scrape: family in scrape.samples)


def recording(name):
    """The first of its scrapes. Some have lost their comments, so the types are the counters file's."""
    samples = {}
    for family, labels, value in re.findall(r"^(\w+)\{(.*)\} (\S+)$", (RECORDED / name).read_text(), re.M):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', labels))
        samples.setdefault((family.removeprefix("DCGM_FI_"), labels["gpu"]), (labels, float(value)))
    return samples


# The simulator's value behind each recorded one, and the factor between their units.
SIMULATED = {
    "DEV_SM_CLOCK": ("sm_clock_mhz", 1),
    "DEV_MEM_CLOCK": ("memory_clock_mhz", 1),
    "DEV_GPU_TEMP": ("temperature_celsius", 1),
    "DEV_POWER_USAGE": ("power_watts", 1),
    "DEV_GPU_UTIL": ("utilization", 0.01),
    "DEV_MEM_COPY_UTIL": ("memory_busy", 0.01),
    "DEV_FB_USED": ("memory_used_mib", 1),
    "PROF_GR_ENGINE_ACTIVE": ("graphics_active", 1),
    "PROF_PIPE_TENSOR_ACTIVE": ("tensor_active", 1),
    "PROF_DRAM_ACTIVE": ("dram_active", 1),
    "PROF_PCIE_TX_BYTES": ("pcie_tx_bytes_per_second", 1),
    "PROF_PCIE_RX_BYTES": ("pcie_rx_bytes_per_second", 1),
}
NEED_COUNTERS = {"PROF_GR_ENGINE_ACTIVE", "PROF_PIPE_TENSOR_ACTIVE", "PROF_DRAM_ACTIVE"}
FALSE_ZEROS = {"DEV_MEMORY_TEMP", "DEV_VGPU_LICENSE_STATUS"}


def card_as_recorded(samples, gpu, model, more):
    values = {family: value for (family, index), (_, value) in samples.items() if index == gpu}
    labels = samples["DEV_GPU_UTIL", gpu][0]
    settings = [
        f"{name} = {values[family] * factor}"
        for family, (name, factor) in SIMULATED.items()
        if family in values
    ]
    if values.get("DEV_MEMORY_TEMP") == 0:
        settings.append('memory_temperature_celsius = "unsupported"')
    text = f'[[gpu]]\nmodel = "{model}"\nname = "{labels["modelName"]}"\nuuid = "{labels["UUID"]}"\n{more}\n'
    text += f"set = {{ {', '.join(settings)} }}\n"
    if "DEV_FB_FREE" in values:
        total = sum(values[f"DEV_FB_{part}"] for part in ("FREE", "USED", "RESERVED"))
        text += f"memory_total_mib = {total:.0f}\nmemory_reserved_mib = {values['DEV_FB_RESERVED']:.0f}\n"
    if energy := values.get("DEV_TOTAL_ENERGY_CONSUMPTION"):
        for where in ('call = "nvmlDeviceGetTotalEnergyConsumption"', "field = 83"):
            text += f'[[gpu.fault]]\n{where}\neffect = "value"\nvalue = {energy:.0f}\n'
    return text


@needs_corpus
@pytest.mark.parametrize(
    ("name", "model", "more", "left_out"),
    [
        ("t4_590.prom", "t4", "", FALSE_ZEROS | NEED_COUNTERS),
        ("l4_580_two-scrapes.prom", "a100", "", FALSE_ZEROS | NEED_COUNTERS),
        ("l40s_595.prom", "a100", "", FALSE_ZEROS | NEED_COUNTERS),
        ("vgpu-a100-10c_580.prom", "vgpu", "", {"DEV_MEMORY_TEMP"}),
        ("h100x8_580_k8s-pod-labels.prom", "h100", "", set()),
        # No recording of a card with GPM has profiling series, so the T4's are played on one.
        ("t4_590.prom", "t4", "gpm = true", FALSE_ZEROS),
    ],
)
def test_a_card_in_a_recorded_state_gives_the_recorded_scrape(node, name, model, more, left_out):
    theirs = recording(name)
    gpus = sorted({gpu for _, gpu in theirs})
    version = theirs["DEV_GPU_UTIL", "0"][0]["DCGM_FI_DRIVER_VERSION"]
    node.play(
        "".join(card_as_recorded(theirs, gpu, model, more) for gpu in gpus),
        top=f'driver_version = "{version}"',
    )
    agent = exporter(node, "-f", RECORDED / "default-counters.csv")
    wanted = {key: sample for key, sample in theirs.items() if key[0] not in left_out}
    if model == "vgpu":  # The simulated guest holds its licence.
        wanted["DEV_VGPU_LICENSE_STATUS", "0"] = (theirs["DEV_VGPU_LICENSE_STATUS", "0"][0], 1)
    ours = agent.scrape_until(lambda s: all(s.rows(f"DCGM_FI_{family}", gpu=gpu) for family, gpu in wanted))
    declared = dict(
        re.findall(r"^(DCGM\w+) *, *(\w+)", (RECORDED / "default-counters.csv").read_text(), re.M)
    )
    for (family, gpu), (labels, value) in wanted.items():
        [(our_labels, our_value)] = ours.rows(f"DCGM_FI_{family}", gpu=gpu)
        assert re.fullmatch(r"00000000:[0-9A-F]{2}:[0-9A-F]{2}\.0", our_labels["pci_bus_id"])
        of_the_card = list((labels | {"pci_bus_id": our_labels["pci_bus_id"]}).items())[:7]
        assert list(our_labels.items()) == of_the_card
        assert ours.types[f"DCGM_FI_{family}"] == declared[f"DCGM_FI_{family}"]
        # NVML gives PCIe traffic in whole KB/s.
        assert our_value == pytest.approx(
            value, abs=1024 if "PCIE_" in family and "BYTES" in family else 1e-9
        ), family
    assert not {f"DCGM_FI_{family}" for family in left_out} & set(ours.samples)
    if name.startswith("l4"):
        # These two recordings are whole. The card that plays them has NVLink, which they lack.
        text = re.sub(r".*NVLINK.*\n", "", ours.text)
        assert set(Scrape(text).samples) == {f"DCGM_FI_{family}" for family, _ in wanted}
        assert set(re.findall(r"# .*", text)) <= set((RECORDED / name).read_text().splitlines())
    if left_out >= NEED_COUNTERS:
        assert "has no DCGM_FI_PROF_DRAM_ACTIVE, DCGM_FI_PROF_GR_ENGINE_ACTIVE" in agent.log()
    elif model != "vgpu":
        assert "has no" not in agent.log()
    assert node.violations() == []


@needs_corpus
def test_the_built_in_list_holds_the_default_counters(node):
    node.play(H100)
    theirs = scrape_with(exporter(node, "-f", RECORDED / "default-counters.csv"), "DCGM_FI_PROF_DRAM_ACTIVE")
    ours = serve(node, config="[dcgm]").scrape_until(lambda s: theirs.types.items() <= s.types.items())
    more = {family for family in ours.types if family.startswith("DCGM_")} - set(theirs.types)
    assert more == {"DCGM_FI_PROF_SM_ACTIVE", "DCGM_FI_PROF_SM_OCCUPANCY"}


def test_a_link_of_its_name_takes_the_variables_and_names_what_has_no_effect(node):
    node.play(H100)
    variables = {
        "DCGM_EXPORTER_LISTEN": "127.0.0.1:0",
        "DCGM_EXPORTER_REPLACE_BLANKS_IN_MODEL_NAME": "true",
        "DCGM_REMOTE_HOSTENGINE_INFO": "localhost:1",
        "GPUWHY_HOSTNAME_LABEL": "hostname",
        "NODE_NAME": "worker-7",
    }
    node.environment |= variables
    agent = Agent(node, ["--enable-pprof", "-c=200"], program=BUILD / "dcgm-exporter")
    scrape = scrape_with(agent, TEMP)
    [(labels, _)] = scrape.rows(TEMP, hostname="worker-7", modelName="NVIDIA-H100-80GB-HBM3")
    assert "Hostname" not in labels
    assert all(family.startswith("DCGM_") for family in scrape.samples)
    assert agent.ask("/health").body == b"OK"
    assert b'href="metrics"' in agent.ask("/").body
    assert agent.ask("/api/v1/snapshot").status == 404
    assert "DCGM_REMOTE_HOSTENGINE_INFO" not in agent.log()
    assert "--enable-pprof has no effect" in agent.log()
    agent.stop()


def test_version_help_and_wrong_calls(node):
    assert "--kubernetes-pod-label-allowlist-regex LIST\n" in node.run("dcgm-exporter", "-h").stdout
    assert "  dcgm-exporter" in node.run("--help").stdout
    assert node.run("dcgm-exporter", "--version").stdout == node.run("--version").stdout
    assert "did you mean --address?" in node.run("dcgm-exporter", "--adress", "x", status=2).stderr
    missing = node.folder / "none.csv"
    assert str(missing) in node.run("dcgm-exporter", *LOOPBACK, "-f", missing, status=1).stderr


def test_unusable_rows_are_named_by_line_and_the_scrape_parses(node):
    node.play(H100)
    rows = [
        "DCGM_FI_DRIVER_VERSION, gauge, Text as a number.",
        "DCGM_FI_DEV_NVSWITCH_LINK_STATUS, gauge, No card has it.",
        f'{TEMP}, gauge, A \\ and a " in the help.',
        f"{TEMP}, counter, Again.",
        "DCGM_FI_DEV_SERIAL, label, Serial",
    ]
    agent = exporter(node, counters="\n".join(rows))
    scrape = scrape_with(agent, TEMP)
    assert scrape.types == {TEMP: "gauge"}
    assert scrape.rows(TEMP)[0][0]["DCGM_FI_DEV_SERIAL"]
    assert re.findall(r"counters\.csv, line (\d): \w+ is skipped", agent.log()) == ["1", "2", "4"]


@pytest.mark.threaded
def test_sighup_reads_the_counters_again_and_keeps_the_old_when_they_are_wrong(node):
    node.play(H100)
    agent = exporter(node, counters=f"{TEMP}, gauge, x")
    scrape_with(agent, TEMP)
    (node.folder / "counters.csv").write_text("dcgm_power_usage, gauge, x")
    agent.process.send_signal(signal.SIGHUP)
    assert list(scrape_with(agent, "dcgm_power_usage").types) == ["dcgm_power_usage"]
    (node.folder / "counters.csv").write_text(f"\n{TEMP}, guage, x")
    agent.process.send_signal(signal.SIGHUP)
    until(lambda: "counters.csv, line 2" in agent.log())
    scrape_with(agent, "dcgm_power_usage")
    agent.stop()


@pytest.mark.threaded
def test_jobs_of_cards_and_mig_instances_come_and_go(node):
    node.play(
        H100 + '[[gpu]]\n[[gpu.instance]]\nprofile = "3g.40gb"\nid = 2\nload = "matmul"\n'
        '[[gpu.instance]]\nprofile = "1g.10gb"\nid = 9\nslot = 3\n'
    )
    jobs = node.folder / "jobs"
    agent = exporter(node, "--hpc-job-mapping-dir", jobs)

    def shown():
        rows = agent.scrape().rows("DCGM_FI_PROF_SM_ACTIVE")
        return [(r["gpu"], r.get("GPU_I_PROFILE"), r.get("hpc_job"), round(value, 2)) for r, value in rows]

    unused = ("1", "1g.10gb", None, 0)
    before = [("0", None, None, 0.95), ("1", "3g.40gb", None, 0.95), unused]
    until(lambda: shown() == before)
    jobs.mkdir()
    (jobs / "0").write_text('17\n1"8\n')
    (jobs / "1.2").write_text("19")
    until(
        lambda: (
            shown()
            == [("0", None, "17", 0.95), ("0", None, '1"8', 0.95), ("1", "3g.40gb", "19", 0.95), unused]
        )
    )
    for file in jobs.iterdir():
        file.unlink()
    until(lambda: shown() == before)
    agent.stop()


def test_a_hung_card_loses_its_series_and_the_others_keep_theirs(node):
    node.play(
        H100
        + H100
        + '[[gpu.fault]]\ncall = "nvmlDeviceGetUtilizationRates"\neffect = "hang"\nafter_calls = 2'
    )
    agent = exporter(node)
    until(lambda: b"GPU 1" in agent.ask("/health").body)
    scrape = scrape_with(agent, TEMP)
    assert {labels["gpu"] for rows in scrape.samples.values() for labels, _ in rows} == {"0"}
    assert agent.ask("/health").status == 200


def test_a_refusal_is_not_blamed_on_the_age_of_the_card(node):
    refusing = '[[gpu]]\n[[gpu.fault]]\ncall = "{}"\neffect = "error"\ncode = "no_permission"\n'
    node.play(refusing.format("*") + refusing.format("nvmlGpmSampleGet"))
    agent = exporter(node)
    until(lambda: "denies this process the counters" in agent.log())
    agent.stop()
    assert "Hopper" not in agent.log()


def test_it_waits_for_a_driver(node):
    gate = node.folder / "no-driver"
    gate.touch()
    node.play(f'[driver]\ninit_fails_while_exists = "{gate}"\n' + H100)
    agent = exporter(node)
    until(lambda: agent.ask("/health").status == 503)
    assert agent.scrape().text == ""
    until(lambda: "is not loaded" in agent.log())
    gate.unlink()
    scrape_with(agent, TEMP)
    until(lambda: agent.ask("/health").body == b"OK")
    [hinted] = [line for line in agent.log().splitlines() if "--demo" in line]
    assert "is not loaded" in hinted


def test_xids_are_counted_and_there_is_no_zero_before_the_first(node):
    # Many, since the driver keeps none from before we listen.
    node.play(H100 + H100 + "".join(f"[[gpu.xid]]\ncode = 31\nat_seconds = {n / 2}\n" for n in range(1, 120)))
    agent = exporter(node, counters="DCGM_FI_DEV_XID_ERRORS, gauge, x\nDCGM_EXP_XID_ERRORS_COUNT, gauge, x")
    scrape = agent.scrape_until(lambda s: (s.value("DCGM_EXP_XID_ERRORS_COUNT", xid="31") or 0) >= 2)
    [(labels, code)] = scrape.rows("DCGM_FI_DEV_XID_ERRORS")
    assert (labels["gpu"], labels["err_code"], code) == ("1", "31", 31) and labels["err_msg"]
    assert scrape.value("DCGM_EXP_XID_ERRORS_COUNT", gpu="0", window_size_in_ms="300000") == 0


def test_health_conditions_become_the_health_status(node):
    lost = '[[gpu.fault]]\neffect = "error"\ncode = "gpu_is_lost"\n'
    node.play(H100 + "set = { remapped_pending = 1 }\n" + H100 + lost)
    status = "DCGM_EXP_GPU_HEALTH_STATUS"
    agent = exporter(node, counters=f"{status}, gauge, x")
    scrape = agent.scrape_until(lambda s: sum(s.values(status)) == 30)
    assert (
        scrape.value(status, gpu="0", health_watch="MEM", health_error_code="DCGM_FR_PENDING_ROW_REMAP") == 10
    )
    assert scrape.value(status, gpu="0", health_watch="PCIE", health_error_code="DCGM_FR_OK") == 0
    assert [(labels["health_watch"], value) for labels, value in scrape.rows(status, gpu="1")] == [
        ("ALL", 20)
    ]


def test_the_web_config_file_turns_tls_on(node):
    node.play(H100)
    certify(node.folder)
    (node.folder / "web.yml").write_text(
        "tls_server_config:\n  cert_file: certificate.pem\n  key_file: key.pem\n"
    )
    agent = exporter(node, "--web-config-file", node.folder / "web.yml")
    assert agent.url.startswith("https://")
    agent.tls = ssl.create_default_context(cafile=node.folder / "certificate.pem")
    scrape_with(agent, TEMP)


def test_it_listens_on_the_socket_that_systemd_passes(node):
    node.play(H100)
    assert "systemd must pass" in node.run("dcgm-exporter", "--web-systemd-socket", status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as passed:
        script = 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$0" dcgm-exporter --web-systemd-socket -c 200 3<&0'
        agent = Agent(node, ["-c", script, GPUWHY], program="sh", stdin=passed)
        assert agent.port == passed.getsockname()[1]
    scrape_with(agent, TEMP)


def test_serve_gives_both_sets_of_names_from_one_sample(node):
    node.play(H100 + "noise = 0.2")
    agent = serve(node, config='[tags]\nenv = "prod"')
    assert TEMP not in scrape_with(agent, "gpuwhy_gpu_power_watts").samples
    assert agent.reload('[tags]\nenv = "prod"\n[dcgm]\nhostname_label = "hostname"')
    scrape = scrape_with(agent, TEMP)
    watts = scrape.value("DCGM_FI_DEV_POWER_USAGE", env="prod", hostname="node-1")
    assert watts == pytest.approx(scrape.value("gpuwhy_gpu_power_watts"))
    assert not agent.reload('[dcgm]\n\ndevices = "x"')
    assert "line 3" in agent.log()


def test_the_demo_says_that_it_is_simulated(node):
    agent = exporter(node, "--demo", "--gpuwhy-metrics")
    scrape = agent.scrape_until(lambda s: len(s.rows(TEMP)) == 8)
    assert len(scrape.rows("gpuwhy_gpu_temperature_celsius")) == 8
    assert "SIMULATED" in agent.log()
