"""A real terminal for tests: a tmux server of its own, with a shell in it."""

import shlex
import subprocess
from pathlib import Path

from driving import GPUWHY, PATIENCE_SECONDS, eventually

PATIENCE = PATIENCE_SECONDS
CONFIGURATION = "set -g status off\nset -g default-terminal tmux-256color\nset -s escape-time 0\n"


def process_state(pid):
    """Empty once it has ended."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0].replace("Z", "")
    except OSError:
        return ""


class Terminal:
    def __init__(self, node):
        self.node = node
        self.folder = node.folder
        self.preferences = self.folder / "config" / "gpuwhy" / "top.toml"
        self.opened = False

    def tmux(self, *words, check=True):
        command = ["tmux", "-u", "-S", "tmux.socket", "-f", "tmux.conf", *map(str, words)]
        environment = {name: value for name, value in self.node.environment.items() if name != "TMUX"}
        environment |= {"XDG_CONFIG_HOME": str(self.folder / "config"), "PS1": "$ ", "HISTFILE": ""}
        return subprocess.run(
            command,
            cwd=self.folder,
            env=environment,
            capture_output=True,
            check=check,
            timeout=PATIENCE,
        ).stdout.decode()

    def top(self, *arguments, size=(100, 30), **variables):
        if not self.opened:
            (self.folder / "tmux.conf").write_text(CONFIGURATION)
            self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "bash", "--norc", "--noprofile")
            self.opened = True
        command = [
            "env",
            *(f"{name}={value}" for name, value in variables.items()),
            GPUWHY,
            "top",
            *arguments,
        ]
        (self.folder / "start").write_text(f"echo $$ > pid; exec {shlex.join(map(str, command))}\n")
        self.type('clear; stty -g > modes; sh start; echo "status=$?"')

    def pid(self):
        return int((self.folder / "pid").read_text())

    def keys(self, *names):
        self.tmux("send-keys", *names)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text + "\r")

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self, *options):
        return "".join(
            line.rstrip() + "\n" for line in self.tmux("capture-pane", "-p", *options).splitlines()
        )

    def wait_for(self, *texts, gone=None):
        def found():
            screen = self.screen()
            return all(text in screen for text in texts) and not (gone and gone in screen) and screen

        return eventually(found, lambda: f"waited for {texts} without {gone} on\n{self.screen()}")

    def expect_sane(self):
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}") == "0 1 0\n"
        self.type('clear; test "$(stty -g)" = "$(cat modes)"; echo "modes=$?"')
        self.wait_for("modes=0")

    def quit(self):
        self.keys("q")
        self.wait_for("status=0")
        assert self.node.sanitizer_reports() == []
        self.expect_sane()

    def close(self):
        if self.opened:
            self.tmux("kill-server", check=False)
