"""A short run of each fuzzer, and what earlier runs found."""

import subprocess

import pytest
from seeds import TARGETS
from support import host


@pytest.mark.long
def test_each_target():
    argv = [host.ROOT / "tools/fuzz", "20", *TARGETS]
    done = subprocess.run(argv, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-5000:]
    assert done.stderr.count("stat::number_of_executed_units") == len(TARGETS)
