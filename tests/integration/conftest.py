import os
from pathlib import Path

import pytest
from driving import BUILD, Node


@pytest.fixture(scope="session")
def peers():
    """The conda-forge environment with nvml.h, nvidia-ml-py and gpustat."""
    if "GPUWHY_PEERS" not in os.environ:
        pytest.fail("Run `make test-integration`, or set GPUWHY_PEERS=$(scripts/conda-env.sh peers).")
    return Path(os.environ["GPUWHY_PEERS"])


@pytest.fixture(scope="session")
def build():
    return BUILD.resolve()


@pytest.fixture
def node(tmp_path):
    made = Node(tmp_path)
    yield made
    made.end_processes()
