"""The lists in promises/, each line of which holds in every later release.

GPUWHY_PROMISE=1 adds what is new to them. Nothing takes a line out.
"""

import os
from pathlib import Path


def promised(name):
    path = Path(__file__).parent / "promises" / f"{name}.txt"
    return path, set(path.read_text().splitlines() if path.exists() else [])


def keep(name, offered, complete=True):
    """With `complete`, what is offered must be promised too, so that nothing new is forgotten."""
    path, lines = promised(name)
    if os.environ.get("GPUWHY_PROMISE"):
        lines |= offered
        path.write_text("".join(f"{line}\n" for line in sorted(lines)))
    assert lines and sorted(lines - offered) == [], "these were promised"
    assert not complete or sorted(offered - lines) == [], "run this with GPUWHY_PROMISE=1 to promise them"


def shape(value, path=""):
    """Which metrics are read depends on the card, and which verdicts the demo's ledger has on the date."""
    if isinstance(value, dict) and not path.endswith((".metrics", ".absent", ".verdict_gpu_seconds")):
        return set().union(*(shape(member, f"{path}.{key}") for key, member in value.items()))
    if isinstance(value, list):
        return {f"{path} list"}.union(*(shape(item, f"{path}[]") for item in value))
    kinds = {bool: "boolean", int: "number", float: "number", str: "text", dict: "object"}
    return {path} if value is None else {path, f"{path} {kinds[type(value)]}"}
