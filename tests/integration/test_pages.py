"""The pages in Chromium: each web/tests/*_test.ts is a program that fails by its exit status."""

import os
import subprocess

import pytest
from driving import ROOT


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "web" / "tests").glob("*_test.ts")))
def test_a_page_in_chromium(build, name):
    done = subprocess.run(
        [ROOT / "scripts" / "web.sh", "run", f"tests/{name}"],
        env=os.environ | {"GPUWHY_BUILD": str(build)},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
