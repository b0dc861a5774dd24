"""An sshd of our own on loopback. Nothing in ~/.ssh is read or written."""

import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

from servers import free_port
from serving import until


def bound_socket():
    made = socket.socket()
    made.bind(("127.0.0.1", 0))
    return made


class Site:
    """`live`, `stranger` and `unknown` are the server; `closed` refuses, and `mute` never speaks.

    `variables` are NAME=VALUE words for each login.
    """

    def __init__(self, folder, build, variables=""):
        self.folder = folder
        self.build = build
        self.server = None
        self.watchers = []
        self.closed, self.mute = bound_socket(), bound_socket()
        self.mute.listen()
        self.port = free_port()
        for key in ("host", "user", "stranger"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "banner").write_text("Authorised use only.\n")
        (folder / "known").write_text(f"server {(folder / 'host.pub').read_text()}")
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\nUsePAM no\n"
            f"PermitUserRC no\nBanner {folder}/banner\nSetEnv HOME={folder} {variables}\n"
        )
        (folder / "ssh_config").write_text(
            f"Host closed\nPort {self.closed.getsockname()[1]}\n"
            f"Host mute\nPort {self.mute.getsockname()[1]}\n"
            f"Host stranger\nIdentityFile {folder}/stranger\nHost * !stranger\nIdentityFile {folder}/user\n"
            "Host unknown\nHostKeyAlias other\n"
            f"Host *\nHostName 127.0.0.1\nPort {self.port}\nHostKeyAlias server\nIdentityAgent none\n"
            f"UserKnownHostsFile {folder}/known\nGlobalKnownHostsFile /dev/null\n"
            # What people set for logging in by hand.
            f"RequestTTY force\nRemoteCommand false\nControlMaster auto\nControlPersist 60\n"
            f"ControlPath {folder}/master\n"
        )
        self.program = folder / "remote gpuwhy"
        self.program.write_text(
            f'#!/bin/sh\nprintf Hello\necho $$ > ~/pid\nexec {shlex.quote(str(build / "gpuwhy"))} "$@"\n'
        )
        self.program.chmod(0o755)
        self.environment = os.environ | {"GPUWHY_SSH": f"ssh -F {shlex.quote(str(folder / 'ssh_config'))}"}

    def start_server(self):
        sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
        assert sshd, "sshd is missing; run scripts/setup.sh integration"
        if os.geteuid() == 0:
            # As root sshd confines itself to this empty folder, which the system's service would have made.
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        log = self.folder / "sshd.log"
        log.write_text("")
        self.server = subprocess.Popen([sshd, "-D", "-f", self.folder / "sshd_config", "-E", log])
        until(lambda: "Server listening" in log.read_text() or self.server.poll() is not None)
        assert self.server.poll() is None, log.read_text()

    def stop_server(self):
        self.server.terminate()
        self.server.wait(30)

    def __enter__(self):
        self.start_server()
        return self

    def __exit__(self, *_):
        for watcher in self.watchers:
            with watcher:
                watcher.kill()
        self.stop_server()
        self.closed.close()
        self.mute.close()

    def spawn(self, *arguments, variables=None, **options):
        """Starts gpuwhy on this side."""
        command, environment = [self.build / "gpuwhy", *arguments], self.environment | (variables or {})
        self.watchers.append(subprocess.Popen(command, env=environment, **options))
        return self.watchers[-1]
