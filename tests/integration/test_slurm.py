"""Jobs under a real Slurm of our own, on loopback, with stand-in device files."""

import getpass
import os
import shutil
import subprocess
import time

import pytest
from driving import GPUWHY, Node
from servers import free_port
from serving import serve, until

# The driver's card 0 is /dev/nvidia2, card 1 is /dev/nvidia0 and card 2 is /dev/nvidia1.
CARDS = """
[[gpu]]
minor = 2
[[gpu]]
minor = 0
load = "matmul"
[[gpu.process]]
pid_file = "{folder}/pid"
[[gpu]]
minor = 1
"""
# Slurm listens either everywhere or at the address of the host's name, so that name must be loopback's.
HOST_NAME = """
#include <stdio.h>
extern "C" int gethostname(char* name, size_t size) { return snprintf(name, size, "localhost") < 0; }
"""


def daemon(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.fail(
        f"{name} is missing: run scripts/setup.sh slurm"
    )


class Cluster:
    def __init__(self, node):
        self.node = node
        folder = node.folder
        for name in ("dev", "spool", "state"):
            (folder / name).mkdir()
        for minor, device in enumerate(["/dev/null", "/dev/zero", "/dev/full"]):
            (folder / "dev" / f"nvidia{minor}").symlink_to(device)
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        (folder / "gres.conf").write_text(
            f"NodeName=gpu[1-2] Name=gpu Type=h100 File={folder}/dev/nvidia[0-2]\n"
        )
        (folder / "epilog").write_text(
            f'#!/bin/sh\n{GPUWHY} usage --data-dir {folder}/data --job "$SLURM_JOB_ID" >{folder}/draft 2>&1\n'
            f'/bin/mv {folder}/draft "{folder}/report-$SLURM_JOB_ID"\n'
        )
        (folder / "epilog").chmod(0o755)
        user = getpass.getuser()
        (folder / "slurm.conf").write_text(
            f"ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\nSlurmUser={user}\nSlurmdUser={user}\n"
            f"SlurmctldPort={free_port()}\nSlurmdPort={free_port()}\nAuthInfo=socket={folder}/munge\n"
            "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nSlurmdParameters=config_overrides\n"
            f"StateSaveLocation={folder}/state\nSlurmdSpoolDir={folder}/spool\nEpilog={folder}/epilog\n"
            f"SlurmctldPidFile={folder}/slurmctld.pid\nSlurmdPidFile={folder}/slurmd.pid\nMailProg=/bin/true\n"
            "ProctrackType=proctrack/pgid\nTaskPlugin=task/none\nMpiDefault=none\nSelectType=select/cons_tres\n"
            "SelectTypeParameters=CR_CPU\nSchedulerParameters=batch_sched_delay=0\nGresTypes=gpu\nReturnToService=2\n"
            "NodeName=gpu1 NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:h100:3\n"
            "PartitionName=all Nodes=gpu1 Default=YES\n"
        )
        shim = folder / "host_name.so"
        subprocess.run(
            ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", shim], input=HOST_NAME, text=True, check=True
        )
        inherited = {
            name: value
            for name, value in node.environment.items()
            if not name.startswith(("SLURM", "SBATCH", "SALLOC"))
        }
        node.environment = inherited | {"SLURM_CONF": str(folder / "slurm.conf")}
        self.environment = node.environment | {"LD_PRELOAD": str(shim)}

    def start(self):
        folder = self.node.folder
        self.serve(
            "munged",
            "--foreground",
            "--force",
            f"--socket={folder}/munge",
            f"--key-file={folder}/key",
            f"--pid-file={folder}/munge.pid",
            f"--seed-file={folder}/seed",
            "--origin=127.0.0.1",
        )
        until((folder / "munge").exists, "munged")
        self.serve("slurmctld", "-D")
        self.serve("slurmd", "-D", "-N", "gpu1")
        until(lambda: self.run("sinfo", "-h", "-o", "%T", check=False) == "idle", "an idle node")

    def serve(self, name, *arguments):
        with (self.node.folder / f"{name}.log").open("w") as log:
            self.node.spawn([daemon(name), *arguments], env=self.environment, stdout=log, stderr=log)

    def run(self, *command, check=True):
        done = subprocess.run(
            command, env=self.environment, cwd=self.node.folder, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.strip()


@pytest.fixture
def cluster(tmp_path_factory):
    # A short name, since sockets' paths are limited.
    made = Cluster(Node(tmp_path_factory.mktemp("slurm")))
    try:
        made.start()
        yield made
        made.run("scancel", "--me")
        until(lambda: made.run("squeue", "-h") == "", "an empty queue")
    finally:
        made.node.end_processes()


def test_jobs_land_on_the_right_job_account_and_card(cluster):
    node, folder = cluster.node, cluster.node.folder
    node.play(CARDS.format(folder=folder))
    agent = serve(node, config='[slurm]\nnode = "gpu1"\ninterval = "1s"\n')

    def charged():
        rows = agent.json("/api/v1/usage?by=workload,account,card")["rows"]
        return {tuple(row["keys"].values()): row for row in rows if row["allocated_gpu_seconds"] > 0.5}

    # It is slow to reach its card, as a real job is, and ends when the file goes.
    script = (
        f"until [ -e go ]; do sleep 0.1; done; echo $SLURM_JOB_GPUS >given; echo $$ >pid; "
        f"while [ -e {folder}/go ]; do sleep 0.1; done"
    )
    options = ["--parsable", "--time=2", "--gres=gpu:1", "--account=physics", "--job-name=x Account=victim"]
    job = cluster.run("sbatch", *options, "--array=4", "--wrap", script)
    working = (f"slurm:{job}", "physics", "1")
    until(lambda: working in charged(), "the job's allocation")
    (folder / "go").touch()
    until(lambda: any(card["processes"] for card in agent.snapshot()["gpus"]), "the job's process")
    until(lambda: charged()[working]["peak_memory_bytes"], "the job's memory")
    (held,) = agent.snapshot()["gpus"][1]["allocations"]
    labels = {label["name"]: label["value"] for label in held["labels"]}
    assert labels["alias"] == f"{job}_4" and 0 <= time.time() - int(labels["submitted"]) < 600
    assert (folder / "given").read_text() == "0\n"

    # A reservation without a step leaves no trace on the node.
    cluster.run("salloc", "--no-shell", "--time=2", "--gres=gpu:1", "--account=biology")
    idle = (f"slurm:{int(job) + 1}", "biology", "2")
    rows = until(lambda: idle in (found := charged()) and found, "the reservation")
    assert set(rows) == {working, idle}
    assert rows[working]["workload"]["user"] == getpass.getuser()
    assert rows[idle]["untouched_gpu_seconds"] == rows[idle]["allocated_gpu_seconds"]

    (folder / "go").unlink()
    until((folder / f"report-{job}").exists, "the epilog's report")
    assert "account physics" in (folder / f"report-{job}").read_text()
    assert agent.json(f"/api/v1/usage?job={job}_4")["job"]["id"] == f"slurm:{job}@1"
    cluster.run("scancel", "--me")

    def all_free():
        before = agent.json("/api/v1/usage")["total"]["allocated_gpu_seconds"]
        agent.wait_for_samples(2)
        return agent.json("/api/v1/usage")["total"]["allocated_gpu_seconds"] == before

    until(all_free, "the end of the charges")
    assert not [kind for kind in agent.problems() if kind.startswith("slurm")]
    agent.stop()
