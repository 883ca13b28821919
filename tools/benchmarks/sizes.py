"""The sizes of logs: of the real llama.cpp on the simulator, and of a real trace."""

import json
import subprocess

from support import host, llama, models

from benchmarks import logs, real_traces
from benchmarks.bench import Bench

# The difference between a long run and a short one leaves the model's loading out.
FEW_STEPS, MANY_STEPS = 100, 2100


def llama_log(bench: Bench, steps: int, graphs: bool) -> tuple[int, int]:
    """Its bytes and its calls."""
    directory = bench.new_directory()
    model = models.MODELS[models.DENSE[0]]
    llama.bench(model, host.simulated(bench.build, directory), 0, steps, graphs=graphs)
    size = sum(log.stat().st_size for log in directory.iterdir())
    return size, logs.census(bench, directory).calls


def measure_llama(bench: Bench) -> None:
    (short, _), (long, _) = (llama_log(bench, steps, True) for steps in (FEW_STEPS, MANY_STEPS))
    per_step = (long - short) / (MANY_STEPS - FEW_STEPS)
    bench.results.at_most("Log of llama.cpp: bytes a graph-replayed step", per_step, 100)
    (short, few), (long, many) = (llama_log(bench, n, False) for n in (FEW_STEPS, MANY_STEPS))
    per_call = (long - short) / (many - few)
    bench.results.at_most("Log of llama.cpp: bytes an eager call", per_call, 3.5)


def measure_trace(bench: Bench) -> None:
    what = "Real trace as a log: bytes a GPU operation"
    if not real_traces.PYTORCH.exists():
        bench.results.skip(what, real_traces.ABSENT)
        return
    ops = list(filter(real_traces.is_work, real_traces.pytorch_events()))
    bare, log = bench.scratch / "ops.json", bench.scratch / "ops.gputap"
    bare.write_text(json.dumps(ops))
    subprocess.check_call([bench.gputap, "export", "-f", "gputap", "-o", log, bare])
    bench.results.at_most(what, log.stat().st_size / len(ops), 2.1)


def measure(bench: Bench) -> None:
    measure_llama(bench)
    measure_trace(bench)
