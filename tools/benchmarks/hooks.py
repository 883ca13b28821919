"""What the shim adds to each kind of call, with libraries beneath that do nothing."""

import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks import logs
from benchmarks.bench import PLAIN_ENVIRONMENT, Bench

SUSTAINED_PER_S = 2e6
# Recorded calls get more, so that the first lap of the ring, which pages it in, is a small part.
BURSTS, RECORDED_BURSTS = 50, 400
# The launcher's name for it, and the type of record that each call must leave.
CALLS = {
    "`__cudaLaunchKernel`, through both layers": ("runtime", 16),
    "`cuLaunchKernel`": ("driver", 16),
    "`hipLaunchKernel`": ("hip", 16),
    "`cudaGraphLaunch`, 384 kernels": ("graph", 19),
    "`cudaMemcpyAsync`, a small upload": ("copy", 17),
    "`cudaMemsetAsync`": ("memset", 18),
    "`cudaStreamSynchronize`": ("sync", 23),
    "`cudaEventRecord`": ("event", 21),
    "`cudaMalloc` and `cudaFree`": ("allocation", 25),
    "`cublasSgemm` and its launch": ("blas", 42),
    "NVTX push and pop": ("range", 33),
    "`dlsym` of a hooked name": ("dlsym", None),
    "`dlsym` of another": ("dlsym-other", None),
    "`cuGetProcAddress`": ("entry-point", None),
}


def environment(bench: Bench, directory: Path | None) -> dict[str, str]:
    """With the shim, if there is a directory for its log."""
    shim = {"LD_PRELOAD": str(bench.build / "interpose/libgputap.so"), "GPUTAP_OUT": str(directory)}
    return PLAIN_ENVIRONMENT | (shim if directory else {})


def launcher(bench: Bench, directory: Path | None, *arguments: object) -> dict[str, float]:
    argv = [str(word) for word in (bench.build / "tests/shim/launcher", *arguments)]
    figures: dict[str, float] = json.loads(
        subprocess.check_output(argv, env=environment(bench, directory))
    )
    return figures


def best_whole_run(bench: Bench, kind: str, record: int | None) -> dict[str, float] | None:
    """A run that lost a call is left out, since dropping one is cheaper than recording it."""
    whole = []
    for _ in range(bench.runs):
        directory = bench.new_directory()
        run = launcher(bench, directory, "cost", kind, RECORDED_BURSTS if record else BURSTS)
        if record is None or logs.census(bench, directory).counts[record] >= run["calls"]:
            whole.append(run)
    return min(whole, key=lambda run: run["call_ns"], default=None)


def start_ns(env: dict[str, str]) -> float:
    program, times = str(shutil.which("true")), []
    for _ in range(200):
        begin = time.perf_counter_ns()
        os.waitpid(os.posix_spawn(program, [program], env), 0)
        times.append(time.perf_counter_ns() - begin)
    return statistics.median(times)


def measure_calls(bench: Bench) -> None:
    table = bench.results.table("Hooks", "Call", "Alone, ns", "Added, ns", "In clock reads")
    for name, (kind, record) in CALLS.items():
        bare_ns = launcher(bench, None, "cost", kind, BURSTS)["call_ns"]
        if not (run := best_whole_run(bench, kind, record)):
            bench.results.skip(name, "every run lost calls")
            continue
        added_ns = run["call_ns"] - bare_ns
        table.add(name, bare_ns, added_ns, added_ns / run["clock_ns"])
        if record == logs.RECORD_LAUNCH:
            bench.results.at_most(f"{name}: clock reads added", added_ns / run["clock_ns"], 2)
    bare, hooked = (start_ns(environment(bench, out)) for out in (None, bench.new_directory()))
    table.add("A whole process that uses no GPU", bare, hooked - bare, "")


def measure_sustained(bench: Bench) -> None:
    directory, pace = bench.new_directory(), SUSTAINED_PER_S * 1.01
    run = launcher(bench, directory, "sustain", pace, 3)
    added_kib = run["peak_kib"] - launcher(bench, None, "sustain", pace, 0.01)["peak_kib"]
    census = logs.census(bench, directory)
    lost = max(int(run["launches"]) - census.counts[logs.RECORD_LAUNCH], census.lost)
    rate = run["launches"] / run["seconds"]
    bench.results.at_least("Recording for 3 s: M launches/s", rate / 1e6, SUSTAINED_PER_S / 1e6)
    bench.results.at_most("Recording for 3 s: records lost", lost, 0)
    bench.results.at_most("Recording for 3 s: MiB added", added_kib / 1024, 32)
    seconds = bench.cost(bench.gputap, "report", directory).wall_s
    bench.results.at_least("`report` on that log: M records/s", census.records / seconds / 1e6, 10)


def measure(bench: Bench) -> None:
    measure_calls(bench)
    measure_sustained(bench)
