"""`smi` against the real nvidia-smi's output, with the simulated driver in the captured state."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from captures import Capture, answer, card_answers, scenario
from driving import CORPUS, GPUWHY, ROOT

PATHS = sorted((CORPUS / "nvidia-smi-captures").glob("*.txt"))
STATES = [(path, phase) for path in PATHS for phase in ("idle", "load")]
TIME = r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}|\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}"
ARCHITECTURES = {
    "Pascal": 4,
    "Volta": 5,
    "Turing": 6,
    "Ampere": 7,
    "Ada Lovelace": 8,
    "Hopper": 9,
    "Blackwell": 10,
}

pytestmark = pytest.mark.skipif(not PATHS, reason="no corpus")
each_state = pytest.mark.parametrize(("path", "phase"), STATES, ids=lambda x: getattr(x, "stem", x))


def timeless(text):
    return re.sub(TIME, "TIME", text).rstrip("\n").splitlines()


def unanswerable():
    page = (ROOT / "docs/smi.md").read_text().partition("## Fields that NVML cannot answer")[2]
    return set(re.findall(r"^- `([\w.]+)`", page.partition("\n## ")[0], re.M))


def replayed(node, capture, title):
    done = node.run("smi", *capture.arguments(title))
    assert (done.stderr, node.violations()) == ("", [])
    return timeless(done.stdout), timeless(capture.output(title))


def with_generation(text, architecture, has_margins):
    """What decides the layout of -q, and --query-gpu does not show."""
    facts = answer("Architecture", [ARCHITECTURES[architecture]])
    facts += answer("FieldValues", [-8] if has_margins else "not_supported", arguments=[193, 0])
    return text.replace("[[gpu]]\n", "[[gpu]]\n" + facts)


@each_state
def test_queries_and_lists_equal_the_capture(node, path, phase):
    capture = Capture(path)
    node.play(scenario(capture, phase), host="")
    (our_head, *our_rows), (head, *rows) = replayed(node, capture, f"{phase} :: query-gpu")
    assert our_head == head
    private = unanswerable()
    for ours, theirs in zip(our_rows, rows, strict=True):
        for name, our, their in zip(head.split(", "), ours.split(", "), theirs.split(", "), strict=True):
            assert (name, our) == (name, "[N/A]" if name.split()[0] in private else their)
    capabilities = [f"capabilities :: {name}" for name in ("list", "version", "topo -m")]
    for title in f"{phase} :: query-compute-apps", *capabilities:
        ours, theirs = replayed(node, capture, title)
        assert ours == theirs, title


def test_dmon_and_pmon_equal_every_capture_line_by_line(node):
    """All at once, since each takes four seconds of waiting."""

    def compare(job):
        number, (path, phase, command) = job
        capture, title = Capture(path), f"{phase} :: {command}"
        file = node.folder / f"{number}.toml"
        file.write_text(scenario(capture, phase, command))
        environment = node.environment | {"GPUWHY_SIM_SCENARIO": str(file)}
        words = [GPUWHY, "smi", *capture.arguments(title)]
        ours = subprocess.run(words, env=environment, capture_output=True, text=True, check=True).stdout
        assert ours == capture.output(title), (path.name, title)

    node.play("")
    jobs = [(*state, command) for state in STATES for command in ("dmon", "pmon")]
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(compare, enumerate(jobs)))
    assert node.violations() == []


@each_state
def test_the_table_and_the_report_are_laid_out_as_in_the_capture(node, path, phase):
    """Readings moved between the captured commands, so digits are compared only where they are fixed."""
    capture = Capture(path)
    report = capture.output(f"{phase} :: query (-q)")
    architecture = re.search(r"Product Architecture +: (.*)", report)[1]
    played = scenario(capture, phase, "query (-q)")
    node.play(with_generation(played, architecture, "Shutdown T.Limit" in report), host="")

    def shape(line):
        if not re.search(r"\dC .*W /|MiB \|$", line):
            return line
        return re.sub(r" *\d+(?=%|C |W /|MiB)|(?<= P)\d", lambda found: "#" * len(found[0]), line)

    ours, theirs = replayed(node, capture, f"{phase} :: nvidia-smi")
    assert list(map(shape, ours)) == list(map(shape, theirs))

    ours, theirs = replayed(node, capture, f"{phase} :: query (-q)")
    assert [line.partition(": ")[0] for line in ours] == [line.partition(": ")[0] for line in theirs]
    fixed = (
        r" *(Product Name|Display|Persist|Address|Account|Serial|GPU UUID|VBIOS|Bus|Dom|Sub |.* Object"
        r"|.*Limit +:|Compute|Process|Type|Name|Pending|Driver|CUDA|Chassis|Slot|Module|EDP|State|Cl|.*RAM"
        r"|Max +:|.* count)"
    )
    pairs = [(our, their) for our, their in zip(ours, theirs) if re.match(fixed, their)]
    assert len(pairs) > 60
    assert [our for our, _ in pairs] == [their for _, their in pairs]


@pytest.mark.parametrize(
    "name",
    ["k8s-test-infra_qx-h100", "k8s-test-infra_qx-t4", "k8s-test-infra_qx-a100", "telegraf_rtx-3080-v13"],
)
def test_xml_has_the_elements_of_the_same_driver(node, name):
    text = (CORPUS / "nvidia-smi-xml" / f"{name}.xml").read_text()
    real = ElementTree.fromstring(text)
    card = real.find("gpu")
    version = real.findtext("driver_version")
    row = {"driver_version": version}
    if card.findtext("remapped_rows") == "N/A":
        row["remapped_rows.correctable"] = "N/A"
    played = with_generation(
        "[[gpu]]\n" + card_answers(row), card.findtext("product_architecture"), "max_tlimit" in text
    )
    node.play(played, host="", top=f'driver_version = "{version}"')
    printed = node.run("smi", "-q", "-x").stdout
    assert printed.splitlines()[:3] == text.splitlines()[:3]

    def paths(element, above=""):
        here = f"{above}/{element.tag}"
        listed = element.tag in ("supported_clocks", "processes")
        return [here, *(path for child in element for path in paths(child, here) if not listed)]

    assert paths(ElementTree.fromstring(printed).find("gpu")) == paths(card)
