"""What programs may rely on, held against the lists in promises/."""

import ast
import json
import re
import subprocess

import pytest
from driving import BUILD, ROOT
from promising import keep, promised, shape
from receiving import receiver
from serving import serve, until

REPORTS = {
    "snapshot": ["--demo"],
    "snapshot-mig": ["--demo=mig"],
    "explain": ["explain", "--demo"],
    "diff": ["diff", "--demo"],
    "ps": ["ps", "--demo"],
    "free": ["free", "--demo=idle"],
    "usage": ["usage", "--demo"],
    "usage-waste": ["usage", "--demo", "--waste"],
    "usage-capacity": ["usage", "--demo", "--capacity"],
    "power": ["power", "show", "--demo"],
    "alerts": ["alerts", "--demo"],
    "doctor": ["doctor", "--demo"],
    "bench": ["bench", "--demo", "--size=8", "--duration=1ms", "--memory=1MiB"],
    "trace-check": ["trace", "record", "--check", "--demo"],
    "trace-summary": ["trace", "summary", "--demo"],
    "trace-diff": ["trace", "diff", "--demo"],
    "smi": ["smi", "--demo", "--query-gpu=index,name,verdict,verdict.confidence,verdict.basis,findings"],
    "run": ["run", "--demo"],
    "history": ["history", "--demo", "--gpu", "0"],
    "history-events": ["history", "--demo", "--events"],
    "ps-stale": ["ps", "--demo", "--stale"],
    "power-set": ["power", "set", "--demo", "70%"],
    "power-tune": ["power", "tune", "--demo"],
    "dcgm": ["dcgm", "release", "--demo"],
    "metrics": ["metrics"],
    "manual": ["manual"],
}
# Calls that give the keys which those above leave out, or have only in an empty list.
FURTHER_CALLS = {
    "diff": [["diff", "--demo=compute_bound,t4"], ["diff", "--demo=t4,compute_bound"]],
    "explain": [["explain", "--demo=mig"]],
    "usage": [["usage", "--demo", "--by", "project"], ["usage", "--demo", "--job", "docker:vllm"]],
    "power-tune": [["power", "tune", "--demo", "--dry-run"]],
}


def test_commands_and_flags(node):
    lines = set()
    for command in node.json("manual")["commands"]:
        name = f"gpuwhy {command['name']}".strip()
        lines.add(name)
        for option in command["options"]:
            value = "" if not option["value"] else "[=VALUE]" if option["value"][0] == "[" else " VALUE"
            letters = [f"-{option['letter'].lstrip('-')}"] if option["letter"] else []
            lines |= {f"{name} {spelling}{value}" for spelling in option["name"].split(", ") + letters}
    keep("flags", lines)


def test_metrics(node):
    metrics = node.json("metrics")["metrics"]
    keep(
        "metrics", {" ".join(metric[key] for key in ("layer", "name", "unit", "kind")) for metric in metrics}
    )


@pytest.mark.parametrize("name", REPORTS)
def test_json(node, name):
    lines = set()
    for words in REPORTS[name], *FURTHER_CALLS.get(name, []):
        command = [BUILD / "gpuwhy", *words, "--json"]
        done = subprocess.run(command, env=node.environment, capture_output=True, cwd=node.folder)
        assert done.returncode in (0, 3), done.stderr
        # `run` leaves stdout to its command.
        objects = done.stderr.splitlines()[-1:] if name == "run" else done.stdout.splitlines()
        lines = lines.union(*(shape(json.loads(line)) for line in objects))
    # What is unknown is null, whatever its type.
    nulls = {line for line in lines if " " not in line} - {line.split()[0] for line in lines if " " in line}
    lines |= {line for line in promised(f"json-{name}")[1] if line.split()[0] in nulls}
    keep(f"json-{name}", lines, complete=False)


def test_the_receivers_of_alerts(node):
    node.play("[[gpu]]")
    serve(node, config=receiver("command", command=["true"]))
    keep("json-alerts-receivers", shape(node.json("alerts")["receivers"], ".receivers"))


def test_zabbix(node):
    lines = set(node.json("zabbix")["keys"])
    card = node.json("--demo", "--gpu", "0")["gpus"][0]
    for key in "gpuwhy.get", "nvidia.smi.discovery":
        answer = subprocess.check_output([BUILD / "gpuwhy", "zabbix", key, "--demo"], env=node.environment)
        lines |= {
            line
            for line in shape(json.loads(answer), key)
            if line.split()[0].split(".")[-1] not in card["metrics"] | card["absent"]
        }
    keep("zabbix", lines)


def test_the_outcome_of_trace_record(node):
    done = node.run("trace", "record", "--demo", "--json", "-o", node.folder / "job.trace", "--", "true")
    keep("json-trace-record", shape(json.loads(done.stderr.splitlines()[-1])))


def test_the_columns_of_trace_export(node):
    lines = set()
    for table in "events", "totals", "gaps", "steps", "metrics":
        text = node.run("trace", "export", "-", "--table", table, stdin=b'{"traceEvents": []}').stdout
        lines |= {f"{table} {at} {title}" for at, title in enumerate(text.strip().split(","))}
    keep("csv-trace", lines)


def test_series(node):
    node.play('[[gpu]]\nload = "matmul"\n[[gpu.process]]\npid = 42\nuser = "ann"\ncommand = "python"\n')
    agent = serve(node)

    def offered():
        scrape = agent.scrape()
        lines = {f"{name} {kind}" for name, kind in scrape.types.items()}
        return lines | {
            f"{name} by {key}" for name, rows in scrape.samples.items() for row in rows for key in row[0]
        }

    agent.wait_for_samples(3)
    keep("series", until(lambda: (lines := offered()) >= promised("series")[1] and lines), complete=False)


def test_routes():
    document = json.loads((ROOT / "src/agent/openapi.json").read_text())
    lines = set()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            lines.add(f"{method} {path}")
            for parameter in operation.get("parameters", []):
                if "$ref" in parameter:
                    parameter = document["components"]["parameters"][parameter["$ref"].split("/")[-1]]
                lines.add(f"{method} {path} {parameter['name']}")
    for name, schema in document["components"]["schemas"].items():
        lines |= {f"schema {name}.{key}" for key in schema.get("properties", [])}
    keep("routes", lines)


def test_the_c_interface():
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "src/capi/include/gpuwhy/gpuwhy.h").read_text(), flags=re.S)
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", BUILD / "libgpuwhy.so.1"], text=True)
    functions = re.findall(r"^([\w *]+) (gpuwhy_\w+)\(([^)]*)\);", header, re.M)
    assert sorted(line.split()[-1] for line in symbols.splitlines()) == sorted(
        name for _, name, _ in functions
    )
    # With no layout or constant in the header, the functions' types are the whole ABI.
    assert not re.search(r"\b(enum|typedef|union)\b|\bstruct\b[\w\s]*\{|#define (?!GPUWHY_GPUWHY_H)", header)
    dynamic = subprocess.check_output(["readelf", "-d", BUILD / "libgpuwhy.so.1"], text=True)
    lines = {"soname " + re.search(r"SONAME.*\[(.*)\]", dynamic)[1]}
    for result, name, parameters in functions:
        types = [re.sub(r" \w+$", "", parameter.strip()) for parameter in parameters.split(",")]
        lines.add(f"{name}({', '.join(types)}) {result}")
    keep("c", lines)


def test_the_python_interface():
    package = ROOT / "python/gpuwhy"
    public = set(re.findall(r'"(\w+)"', (package / "__init__.py").read_text().partition("__all__")[2]))
    lines = set()

    def add(definition, owner=""):
        name = (
            definition.target.id
            if isinstance(definition, ast.AnnAssign)
            else getattr(definition, "name", "_")
        )
        if name.startswith("_"):
            return
        lines.add(owner + name)
        if isinstance(definition, ast.ClassDef):
            for member in definition.body:
                add(member, f"{name}.")
        elif isinstance(definition, ast.FunctionDef):
            lines.update(f"{owner}{name} {at} {each.arg}" for at, each in enumerate(definition.args.args))
            lines.update(f"{owner}{name} * {each.arg}" for each in definition.args.kwonlyargs)

    for module in package.glob("*.py"):
        for definition in ast.parse(module.read_text()).body:
            if getattr(definition, "name", None) in public:
                add(definition)
    keep("python", lines)
