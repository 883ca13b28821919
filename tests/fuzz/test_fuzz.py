"""A short run of each fuzzer, and what earlier runs found."""

import shutil
import subprocess

import pytest
from seeds import TARGETS
from support import analyzer, host

FINDINGS = sorted((host.ROOT / "tests/fixtures/findings").iterdir())
COMMANDS = [
    "report",
    "report -f html",
    "steps -f json",
    "kernels",
    "waits",
    "export -f perfetto -o -",
]


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: path.stem)
def test_a_finding(build, path):
    """The sanitized pass is the one that sees an overflow."""
    for command in COMMANDS:
        done = analyzer.gputap(build, *command.split(), path, env={"LC_ALL": "C"})
        assert done.returncode == 0 and "runtime error" not in done.stderr, done.stderr


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang and libclang-rt-dev")
def test_each_target():
    argv = [host.ROOT / "tools/fuzz", "20", *TARGETS]
    done = subprocess.run(argv, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-5000:]
    assert done.stderr.count("stat::number_of_executed_units") == len(TARGETS)
