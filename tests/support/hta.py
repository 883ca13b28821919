"""Runs HolisticTraceAnalysis, which tools/fetch-hta installs."""

import os

from support import host

PYTHON = host.CACHE.resolve() / "hta/bin/python"
# It otherwise rounds each operation inwards to whole microseconds.
ENVIRONMENT = os.environ | {"HTA_DISABLE_NS_ROUNDING": "1"}
PROGRAM = """
import sys
from hta.trace_analysis import TraceAnalysis

for path in sys.argv[1:]:
    analysis = TraceAnalysis(trace_files={0: path}, trace_dir="/")
    times = analysis.get_temporal_breakdown(visualize=False)
    analysis.get_gpu_kernel_breakdown(visualize=False)
    print((times["kernel_time(us)"][0] - times["idle_time(us)"][0]) / 1e6)
"""


def command(*paths):
    """Loads each trace, breaks its time down, and prints its busy seconds."""
    return [PYTHON, "-c", PROGRAM, *(path.resolve() for path in paths)]
