"""Every format of trace."""

import gzip
import json
from pathlib import Path

from benchmarks import made_traces, real_traces
from benchmarks.bench import Bench
from benchmarks.growth import FACTOR, Growth

HUGE_BYTES = 2e9


def write_repeated(path: Path, text: str, copies: int) -> None:
    """Two digits in front of each time and id keep the order within a copy and between them."""
    with gzip.open(path, "wt", compresslevel=1) as file:
        for copy in range(10, 10 + copies):
            later = text.replace('"ts": "', f'"ts": "{copy}')
            file.write(("[" if copy == 10 else ",") + later.replace('"@', f'"{copy}'))
        file.write("]")


def measure_repeated(bench: Bench, growth: Growth) -> None:
    events = real_traces.pytorch_events()
    for event in events:
        if "correlation" in event.get("args", {}):
            event["args"]["correlation"] = f"@{event['args']['correlation']:010}"
    text = json.dumps(events)[1:-1]
    most = min(max(round(bench.scale * HUGE_BYTES / len(text)), 2), 90)
    counts, costs = [], []
    for copies in (max(most // FACTOR, 1), most):
        path = bench.scratch / "repeated.json.gz"
        write_repeated(path, text, copies)
        counts.append(copies * sum(map(real_traces.is_work, events)))
        costs.append(bench.cost(bench.gputap, "report", path))
    name = f"The real PyTorch trace, repeated to {most * len(text) / 1e9:.1f} GB, gzipped"
    growth.add("report", name, counts, costs)


def measure(bench: Bench) -> None:
    growth = Growth(bench, "Traces", "operations")
    few = max(round(bench.scale * made_traces.OPERATIONS / FACTOR), 1)
    counts = [few, few * FACTOR]
    for command, name in (
        *(("report", name) for name in made_traces.FORMATS),
        ("export -f gputap -o FILE", "PyTorch, gzipped"),
    ):
        paths = [made_traces.written(bench, name, count) for count in counts]
        costs = [bench.cost(bench.gputap, *command.split(), path) for path in paths]
        growth.add(command, name, counts, costs)
    if real_traces.PYTORCH.exists():
        measure_repeated(bench, growth)
    growth.judge()
