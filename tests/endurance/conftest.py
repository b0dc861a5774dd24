import sys

import pytest
from capped import CappedNode
from driving import ROOT

sys.path.append(str(ROOT / "tests/integration"))  # For its real store.


@pytest.fixture
def capped(tmp_path):
    made = CappedNode(tmp_path)
    yield made
    made.end_processes()
