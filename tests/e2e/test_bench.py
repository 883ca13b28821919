"""tools/bench still runs. Its figures are not judged."""

import os
import subprocess
import sys

import pytest
from support import host


@pytest.mark.long
def test_it_times_every_verb_and_format(build):
    argv = [sys.executable, "-m", "benchmarks", "--scale", "0.02", "--runs", "1", "--seed", "1"]
    env = os.environ | {"PYTHONPATH": "tools:tests", "GPUTAP_BUILD": str(build)}
    parts = ("--only", "verbs", "long", "traces")
    text = subprocess.check_output([*argv, *parts], cwd=host.ROOT, env=env, text=True)
    usage = subprocess.check_output([build / "analyzer/gputap", "--help"], text=True)
    verbs = [line.split()[1] for line in usage.splitlines() if line.startswith("  gputap ")]
    assert len(verbs) > 10
    assert [verb for verb in verbs if f"| `{verb}" not in text] == []
