#!/usr/bin/env python3
"""Runs clang-tidy in parallel, and skips units that passed before with the same content and settings."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpuwhy" / "tidy"
# The compile commands are g++'s, and name warnings that clang does not have.
TIDY_FLAGS = ["--quiet", "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Werror"]
# Left out, so that a result holds for the dev and release presets alike.
PRESET_FLAGS = {"-Werror", "-O2", "-DNDEBUG"}


@dataclass(frozen=True)
class Unit:
    """One source, or a file that includes all of a target's (cmake/Unity.cmake)."""

    file: Path
    sources: list[Path]
    directory: Path
    # The compiler and its flags, without the input and output files.
    command: list[str]


def sources_in(file: Path) -> list[Path]:
    if not file.name.startswith("UnifiedSource"):
        return [file]
    return [(file.parent / name).resolve() for name in re.findall(r'"(.*)"', file.read_text())]


def read_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        command = shlex.split(entry["command"])
        command = [flag for flag in command[: command.index("-o")] if flag not in PRESET_FLAGS]
        file = Path(entry["file"]).resolve()
        units.append(Unit(file, sources_in(file), Path(entry["directory"]), command))
    return units


def project_sources() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.cpp"]
    listing += [":!*_windows.cpp", ":!sim/windows"]  # Only MinGW compiles these.
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return sorted({ROOT / name for name in names if (ROOT / name).is_file()})


def configs_of(unit: Unit) -> list[Path]:
    """The nearest comes first."""
    paths = [folder / ".clang-tidy" for folder in unit.sources[0].parents if folder.is_relative_to(ROOT)]
    return [path for path in paths if path.exists()]


def fingerprint(unit: Unit, version: bytes) -> str | None:
    """Covers all that decides the result, but not where the clone lies. None if preprocessing fails."""
    # Comments hold NOLINT marks, and some checks read macro definitions.
    preprocess = [*unit.command, "-E", "-C", "-dD", str(unit.file)]
    text = subprocess.run(preprocess, cwd=unit.directory, capture_output=True)
    if text.returncode != 0:
        return None
    parts = [version, shlex.join(TIDY_FLAGS + unit.command).encode(), text.stdout]
    parts += [path.read_bytes() for path in unit.sources + configs_of(unit)]
    content = b"\0".join(parts).replace(bytes(unit.directory), b"").replace(bytes(ROOT), b"")
    return hashlib.sha256(content).hexdigest()


def check(unit: Unit, tidy: str, version: bytes) -> str:
    """Returns "cached", "passed" or "failed"."""
    key = fingerprint(unit, version)
    if key and (CACHE / key).exists():
        return "cached"
    config = f"--config-file={configs_of(unit)[0]}"
    command = [tidy, *TIDY_FLAGS, config, str(unit.file), "--", *unit.command[1:]]
    result = subprocess.run(command, cwd=unit.directory, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return "failed"
    # A file that was edited meanwhile has not been checked in the form that the key describes.
    if key and key == fingerprint(unit, version):
        (CACHE / key).touch()
    return "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files or folders; default: all")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    if not (options.build / "compile_commands.json").exists():
        sys.exit(f"{options.build} is not configured. Run: cmake --preset release -DGPUWHY_TESTS=ON")
    units = read_units(options.build)
    wanted = {
        file for file in project_sources() for path in options.paths if file.is_relative_to(path.resolve())
    }
    if not wanted:
        sys.exit("No .cpp file is there.")
    units = [unit for unit in units if wanted.intersection(unit.sources)]
    if unknown := sorted(map(str, wanted.difference(*(unit.sources for unit in units)))):
        sys.exit(f"No target compiles {', '.join(unknown)}. Add it to one, or set -DGPUWHY_TESTS=ON.")

    CACHE.mkdir(parents=True, exist_ok=True)
    environment = subprocess.check_output([ROOT / "scripts/conda-env.sh", "tidy"], text=True).strip()
    tidy = f"{environment}/bin/clang-tidy"
    version = Path(environment).name.encode()  # It is named after its pins.
    # Longest first, so that no core is left alone with one at the end.
    units.sort(key=lambda unit: -sum(path.stat().st_size for path in unit.sources))
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda unit: check(unit, tidy, version), units))
    failures = results.count("failed")
    print(f"clang-tidy: {len(results)} units, {results.count('cached')} unchanged, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
