"""The chart and the plain manifests on a real API server, and the agent as they would start it."""

import json
import os
import shutil

import yaml
from cluster import Cluster
from driving import GPUWHY, ROOT
from kubelet import Kubelet, pod
from receiving import Hook
from serving import Agent, until

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/gpuwhy"
A, B = (f"GPU-{digit * 8}-0000-0000-0000-000000000000" for digit in "ab")
TEMP = "DCGM_FI_DEV_GPU_TEMP"
EVERY_OPTION = {
    "mig": True,
    "podLabels": ["team"],
    "dra": True,
    "tags": {"env": 'prod "eu"', "rack": 7},
    "dcgm": {"hostnameLabel": "hostname", "counters": f"# Ours.\n{TEMP}, gauge, Heat: in °C\n"},
    "tokenSecret": "api",
    "extraSecret": "hooks",
    "extraConfig": '[[alerts.receiver]]\ntype = "slack"\nurl_file = "/etc/gpuwhy-secrets/slack"',
    "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "prometheusRule": {"enabled": True},
    "dashboard": {"enabled": True},
}


def thing(version, kind, name, namespace=None, labels=None, **more):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **more}


def prepare(cluster):
    """What the GPU Operator and the Prometheus Operator bring. Our stand-in kinds take any field."""
    cluster.create(thing("node.k8s.io/v1", "RuntimeClass", "nvidia", handler="nvidia"))
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for kind in ("ServiceMonitor", "PrometheusRule"):
        spec = {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": anything}],
        }
        name = f"{kind.lower()}s.monitoring.coreos.com"
        cluster.create(thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec))
    until(lambda: cluster.ask("GET", "/apis/monitoring.coreos.com/v1")[1].count('"singularName"') == 2)


def admitted_pod(cluster, namespace):
    """Does the DaemonSet controller's part, and gives the spec of its template."""
    spec = cluster.get("apps/v1", "DaemonSet", namespace, "gpuwhy")["spec"]["template"]["spec"]
    path = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
    cluster.json("POST", path, thing("v1", "Pod", "agent", namespace, spec=spec))
    return spec


def mount_account(cluster, node, namespace):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/gpuwhy/token"
    token = cluster.json("POST", path, {"spec": {}})["status"]["token"]
    account = node.folder / "account"
    account.mkdir(exist_ok=True)
    (account / "token").write_text(token)
    shutil.copy(cluster.certificate, account / "ca.crt")
    node.environment |= {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(cluster.port),
        "GPUWHY_SERVICE_ACCOUNT_DIR": str(account),
        "NODE_NAME": "worker-7",
    }
    return token


def start_as_its_pod(cluster, node, kubelet, namespace, **secrets):
    """With the pod's arguments and settings and no capability, but on loopback, with folders for volumes."""
    [container] = admitted_pod(cluster, namespace)["containers"]
    root = node.folder / namespace
    files = cluster.get("v1", "ConfigMap", namespace, "gpuwhy")["data"]
    files["gpuwhy.toml"] = files["gpuwhy.toml"].replace(
        "[kubernetes]", f'[kubernetes]\nsocket = "{kubelet.socket}"'
    )
    assert str(kubelet.socket) in files["gpuwhy.toml"]
    files["gpuwhy.toml"] = files["gpuwhy.toml"].replace('"/etc/', f'"{root}/etc/')
    volumes = {"config": files, "token": {"token": "t" * 32}, "secrets": secrets}
    for mount in container["volumeMounts"]:
        folder = root / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True)
        for name, text in volumes.get(mount["name"], {}).items():
            (folder / name).write_text(text)
    arguments = [
        word.replace("=/", f"={root}/").replace("=:9400", "=127.0.0.1:0") for word in container["args"]
    ]
    assert "--listen=127.0.0.1:0" in arguments
    for variable in container["env"]:
        value = variable.get("value", "worker-7")
        node.environment[variable["name"]] = f"{root}{value}" if value.startswith("/") else value
    powerless = ["--bounding-set=-all"] if os.geteuid() == 0 else []
    return Agent(node, [*powerless, "--no-new-privs", GPUWHY, *arguments], program="setpriv")


def schedule_workloads(cluster, node):
    """One pod has card 0 from the device plugin, and one has card 1 from a dynamic claim."""
    cluster.create(thing("v1", "Namespace", "ml"))
    cluster.create(thing("v1", "ServiceAccount", "default", "ml"))
    spec = {"nodeName": "worker-7", "containers": [{"name": "main", "image": "train"}]}
    trainer = cluster.create(thing("v1", "Pod", "trainer", "ml", {"team": "vision", "hash": "5f"}, spec=spec))
    cluster.create(thing("v1", "Pod", "claimant", "ml", spec=spec))
    devices = {
        "driver": "gpu.nvidia.com",
        "nodeName": "worker-7",
        "pool": {"name": "worker-7", "resourceSliceCount": 1},
        "devices": [{"name": "gpu-0", "attributes": {"uuid": {"string": B}}}],
    }
    cluster.create(thing("resource.k8s.io/v1", "ResourceSlice", "cards", spec=devices))
    claimed = {"driver_name": "gpu.nvidia.com", "pool_name": "worker-7", "device_name": "gpu-0"}
    claimant = pod("claimant", dynamic_resources=[{"claim_name": "one", "claim_resources": [claimed]}])
    return Kubelet(node).answer(pod("trainer", A), claimant), trainer["metadata"]["uid"]


def check_the_defaults(cluster, node, kubelet):
    for file in ("gpuwhy.yaml", "servicemonitor.yaml"):
        for document in yaml.safe_load_all((DEPLOY / "kubernetes" / file).read_text()):
            cluster.create(document)
    cluster.helm("install", "gpuwhy", CHART, "--namespace", "charted", "--create-namespace")
    spec = admitted_pod(cluster, "charted")
    assert spec == admitted_pod(cluster, "gpuwhy")
    assert spec["containers"][0]["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert cluster.ask("GET", "/api/v1/pods", token=mount_account(cluster, node, "charted"))[0] == 403
    agent = start_as_its_pod(cluster, node, kubelet, "gpuwhy")
    scrape = agent.scrape_until(lambda s: s.rows(TEMP, pod="trainer", Hostname="worker-7"))
    assert scrape.value("gpuwhy_workload_allocated_ratio", pod="trainer") == 1
    assert "set kubernetes.dra" in agent.log()
    assert "kubernetes_api_failing" in agent.problems()
    agent.stop()


def check_every_option(cluster, node, kubelet, hook):
    (node.folder / "values.json").write_text(json.dumps(EVERY_OPTION))
    cluster.helm(
        "upgrade", "gpuwhy", CHART, "--namespace", "charted", "--values", node.folder / "values.json"
    )
    operator = "monitoring.coreos.com/v1"
    rules = cluster.get(operator, "PrometheusRule", "charted", "gpuwhy")["spec"]
    assert rules == yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())
    dashboard = cluster.get("v1", "ConfigMap", "charted", "gpuwhy-dashboard")["data"]["gpuwhy.json"]
    assert dashboard == (DEPLOY / "grafana/gpuwhy.json").read_text()
    for namespace in ("charted", "gpuwhy"):
        monitor = cluster.get(operator, "ServiceMonitor", namespace, "gpuwhy")["spec"]
        service = cluster.get("v1", "Service", namespace, "gpuwhy")
        template = cluster.get("apps/v1", "DaemonSet", namespace, "gpuwhy")["spec"]["template"]
        assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
        assert service["spec"]["selector"].items() <= template["metadata"]["labels"].items()

    token = mount_account(cluster, node, "charted")
    until(lambda: cluster.ask("GET", "/api/v1/pods", token=token)[0] == 200)
    assert cluster.ask("GET", "/api/v1/secrets", token=token)[0] == 403
    agent = start_as_its_pod(cluster, node, kubelet, "charted", slack=hook.url)
    scrape = agent.scrape_until(lambda s: s.rows(TEMP, pod="claimant", gpu="1"))
    [(labels, _)] = scrape.rows(
        TEMP, pod="trainer", team="vision", hostname="worker-7", env='prod "eu"', rack="7"
    )
    assert "hash" not in labels
    assert not {"kubernetes_api_failing", "kubelet_unreachable"} & set(agent.problems())
    agent.stop()


def check_the_drop_in(cluster, node, kubelet, trainer_uid):
    cluster.create(thing("v1", "ConfigMap", "counters", "ml", data={"metrics": f"{TEMP}, gauge, x"}))
    arguments = ["dcgm-exporter", "-a", "127.0.0.1:0", "-c", "200", "-m", "ml:counters"]
    assert "grant that to the service account" in node.run(*arguments, status=1).stderr
    (node.folder / "account/token").write_text(cluster.token)
    arguments += ["-k", "--pod-resources-kubelet-socket", kubelet.socket, "--kubernetes-enable-pod-uid"]
    arguments += ["--kubernetes-enable-pod-labels", "--kubernetes-pod-label-allowlist-regex", "^ha"]
    scrape = Agent(node, arguments).scrape_until(lambda s: s.rows(TEMP, pod_uid=trainer_uid, hash="5f"))
    assert list(scrape.types) == [TEMP] and "vision" not in scrape.text


# One test, since the server takes most of the time.
def test_the_chart_installs_and_its_agent_names_the_pods(node):
    node.play(f'[[gpu]]\nuuid = "{A}"\n[[gpu]]\nuuid = "{B}"\n')
    cluster = Cluster(node)
    cluster.helm("lint", "--strict", CHART)
    prepare(cluster)
    kubelet, trainer_uid = schedule_workloads(cluster, node)
    check_the_defaults(cluster, node, kubelet)
    with Hook() as hook:
        check_every_option(cluster, node, kubelet, hook)
    check_the_drop_in(cluster, node, kubelet, trainer_uid)
    values = ["--set", "kernelLog=true,hostPID=false,dataDir=,nodeSelector=null"]
    cluster.helm("upgrade", "gpuwhy", CHART, "--namespace", "charted", "--reset-values", *values)
    spec = admitted_pod(cluster, "charted")
    assert spec["containers"][0]["securityContext"]["privileged"]
    assert not {"hostPID", "nodeSelector"} & set(spec)
    assert [volume["name"] for volume in spec["volumes"] if "hostPath" in volume] == ["pod-resources"]
