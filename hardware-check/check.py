"""Checks gpuwhy against this machine's GPUs, and changes none of their settings.

Exit status: 0 all agrees; 1 a part could not be done; 2 wrong call; 3 differences were found.
"""

from __future__ import annotations

import argparse
import os
import platform
import sys
import time
import traceback
from pathlib import Path
from typing import Callable

import checkup
import compare
import library
import timings
import tracing
import verdicts
from checker import HERE, CannotCheck, Checker

# A new part is a function that reports through the Checker, and a line here.
PARTS: dict[str, Callable[[Checker], None]] = {
    "doctor": checkup.check_doctor,
    "metrics": compare.check_all_cards,
    "verdicts": verdicts.check_loads,
    "trace": tracing.check,
    "bench": checkup.check_bench,
    "library": library.check,
    "timings": timings.report,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default: all")
    add("--out", type=Path, help="where to save what was read; default: $OUT, or a new folder here")
    add("--gpu", help="index or UUID of the card to load; default: the first unused one")
    add("--even-if-used", action="store_true", help="load a card that others are using")
    add("--load", action="append", choices=verdicts.EXPECTED, help="run only this load; may be repeated")
    add("--load-program", type=Path, default=HERE / "loads.py", help="a replacement for loads.py")
    add("--trace-program", type=Path, default=HERE / "training.py", help="a replacement for training.py")
    add("--library-program", type=Path, default=HERE / "library_job.py", help="likewise for library_job.py")
    add("--bench-options", default="", help="for `gpuwhy bench`, as in --bench-options=--memory=all")
    add("--settle-seconds", type=float, default=3, help="wait after a load has started (default 3)")
    add("--explain-seconds", type=float, default=8, help="window of `gpuwhy explain` (default 8)")
    add("--runs", type=int, default=9, help="timed runs of each command (default 9)")
    options = parser.parse_args()
    for part in options.parts:
        if part not in PARTS:
            parser.error(f"there is no part '{part}'; choose from {', '.join(PARTS)}")
    if options.runs < 1 or options.settle_seconds < 0 or options.explain_seconds <= 0:
        parser.error("--runs and --explain-seconds must be above 0, and --settle-seconds not below it")
    options.out = options.out or Path(os.environ.get("OUT") or time.strftime("hardware-check-%Y%m%d-%H%M%S"))
    return options


def introduce(checker: Checker) -> None:
    frame = checker.gpuwhy_json("start", "--json")
    if frame["simulated"]:
        checker.say("The driver is SIMULATED: this run says nothing about real hardware.")
    checker.say(f"Driver {frame['host']['driver_version']}, {platform.platform()}, {os.cpu_count()} CPUs")
    for card in frame["gpus"]:
        checker.say(f"GPU {card['index']}: {card['name']} ({card['state']})")


def main() -> int:
    options = parse_options()
    try:
        checker = Checker(options)
        introduce(checker)
    except (CannotCheck, OSError) as error:
        print(f"hardware check: {error}", file=sys.stderr)
        return 1
    for name in options.parts or PARTS:
        checker.say(f"\n== {name}")
        try:
            PARTS[name](checker)
        except CannotCheck as error:
            checker.left_undone(f"{name}: {error}")
        except Exception as error:  # A real machine may answer in a form that no part expects.
            saved = checker.new_file(f"{name}-traceback.txt")
            saved.write_text(traceback.format_exc(), encoding="utf-8")
            checker.left_undone(f"{name}: the check itself failed with {error!r}; see {saved}")
    return checker.conclude()


if __name__ == "__main__":
    sys.exit(main())
