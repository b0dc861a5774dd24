"""The set-up scripts, with stand-ins for the package managers: nothing is really installed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
LINT = ["clang-format-19", "shellcheck"]
BASICS = ["bash", "env", "dirname", "grep", "touch", "mkdir", "rm", "cut", "sha256sum", "flock"]

pytestmark = pytest.mark.skipif("GPUWHY_SANITIZED" in os.environ, reason="runs no compiled code")


class System:
    """A PATH that holds only basic tools and stand-ins, which log their calls."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir()
        (folder / "log").touch()
        for name in BASICS:
            (folder / "bin" / name).symlink_to(shutil.which(name))

    def add(self, name, body=""):
        path = self.folder / "bin" / name
        path.write_text(f'#!/bin/sh\necho "{name} $*" >> "$HOME/log"\n{body}\n')
        path.chmod(0o755)
        return path

    def add_apt(self, installed=(), uid=0, has_lists=True):
        (self.folder / "installed").write_text("\n".join(installed) + "\n")
        if has_lists:
            (self.folder / "lists").touch()
        self.add("id", f"echo {uid}")
        self.add("dpkg-query", 'grep -qxF "$4" "$HOME/installed" && echo installed || echo not-installed')
        self.add("apt-get", 'case "$*" in *update) touch "$HOME/lists";; *) test -e "$HOME/lists";; esac')

    def run(self, script, *arguments):
        environment = {"PATH": str(self.folder / "bin"), "HOME": str(self.folder)}
        return subprocess.run([SCRIPTS / script, *arguments], env=environment, capture_output=True, text=True)

    def calls(self, name):
        lines = (self.folder / "log").read_text().splitlines()
        return [line.split()[1:] for line in lines if line.split()[0] == name and "--simulate" not in line]


@pytest.fixture
def system(tmp_path):
    return System(tmp_path)


def test_a_complete_system_is_left_alone_and_needs_no_root(system):
    system.add_apt(installed=LINT, uid=1000)
    result = system.run("setup.sh", "lint")
    assert (result.returncode, result.stderr, system.calls("apt-get")) == (0, "", [])


def test_only_missing_packages_are_installed_and_named(system):
    system.add_apt(installed=LINT[:1])
    system.add("sudo")
    result = system.run("setup.sh", "lint")
    assert (result.returncode, result.stderr) == (0, "Installing: shellcheck\n")
    [call] = system.calls("apt-get")
    assert set(call) & set(LINT) == {"shellcheck"}
    assert system.calls("sudo") == []


def test_an_installed_alternative_is_kept(system):
    system.add_apt(installed=["libcurl4-gnutls-dev"])
    result = system.run("setup.sh", "build")
    assert "cmake" in result.stderr
    assert "libcurl" not in result.stderr


def test_a_fresh_system_gets_package_lists_first_through_sudo(system):
    system.add_apt(uid=1000, has_lists=False)
    system.add("sudo", 'exec "$@"')
    assert system.run("setup.sh", "lint").returncode == 0
    assert [call[-1] for call in system.calls("sudo")] == ["update", "shellcheck"]


def test_the_ssh_server_is_installed_with_its_service_off_and_an_existing_one_is_left_alone(system):
    system.add("install")
    system.add_apt(installed=["openssh-server"])
    assert (system.run("setup.sh", "integration").returncode, system.calls("install")) == (0, [])
    system.add_apt(installed=["openssh-client"])
    assert "stays off" in system.run("setup.sh", "integration").stderr
    assert [call[-1] for call in system.calls("install")] == ["/etc/ssh/sshd_not_to_be_run"]


def test_alertmanager_is_installed_with_its_service_masked(system):
    system.add("systemctl")
    system.add_apt(installed=["openssh-server"])
    assert system.run("setup.sh", "integration").returncode == 0
    assert system.calls("systemctl") == [["mask", "prometheus-alertmanager.service"]]


@pytest.mark.parametrize("obstacle", ["no sudo", "apt fails"])
def test_a_failed_installation_gives_the_command_for_root(system, obstacle):
    system.add_apt(uid=1000 if obstacle == "no sudo" else 0)
    system.add("apt-get", "exit 100")
    result = system.run("setup.sh", "lint")
    assert result.returncode == 1
    assert "apt-get install " + " ".join(LINT) in result.stderr


def test_other_systems_get_the_list_and_go_on_once_the_tools_are_there(system):
    system.add("c++")
    result = system.run("setup.sh", "build")
    assert result.returncode == 1
    assert "libfmt-dev" in result.stderr
    assert "Not on PATH: cmake ninja." in result.stderr
    system.add("cmake")
    system.add("ninja")
    assert system.run("setup.sh", "build").returncode == 0


def test_a_conda_environment_is_made_once_and_a_failed_one_is_not_kept(system):
    missing = system.run("conda-env.sh", "peers")
    assert (missing.returncode, missing.stdout) == (1, "")
    assert "micromamba is needed" in missing.stderr
    system.add("micromamba", 'mkdir "$4"; exit 1')
    assert system.run("conda-env.sh", "peers").returncode == 1
    system.add("micromamba", 'mkdir "$4"')
    first, second = (system.run("conda-env.sh", "peers").stdout.strip() for _ in range(2))
    assert first == second
    assert Path(first).parent == system.folder / ".cache" / "gpuwhy"
    assert len(system.calls("micromamba")) == 2


def test_the_first_run_shows_real_cards_alone(system):
    result = system.run("first-run.sh", system.add("gpuwhy"))
    assert (result.returncode, system.calls("gpuwhy")) == (0, [[]])
    assert "gpuwhy --watch" in result.stdout


def test_the_first_run_without_cards_keeps_the_reason_and_shows_the_demo(system):
    program = system.add("gpuwhy", '[ "$1" = --demo ] || { echo no driver >&2; exit 1; }')
    result = system.run("first-run.sh", program)
    assert (result.returncode, result.stderr) == (0, "no driver\n")
    assert system.calls("gpuwhy") == [[], ["--demo"]]
    assert "simulated" in result.stdout
    assert "gpuwhy --demo --watch" in result.stdout


def test_the_first_run_does_not_hide_a_crash(system):
    result = system.run("first-run.sh", system.add("gpuwhy", "exit 139"))
    assert (result.returncode, system.calls("gpuwhy")) == (139, [[]])
