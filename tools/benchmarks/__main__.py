"""Measures what gputap costs, against its targets, and prints Markdown. Needs no GPU."""

import argparse
import os
import random
import re
import tempfile
from pathlib import Path

from support import host

from benchmarks import accuracy, hooks, long_log, peers, sizes, traces, verbs
from benchmarks.bench import Bench

PARTS = {
    "hooks": hooks.measure,
    "sizes": sizes.measure,
    "verbs": verbs.measure,
    "long": long_log.measure,
    "traces": traces.measure,
    "peers": peers.measure,
    "accuracy": accuracy.measure,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS, help="these parts")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the inputs")
    parser.add_argument("--runs", type=int, default=5, help="timings are the best of so many")
    parser.add_argument("--scale", type=float, default=1, help="times the usual size of inputs")
    parser.add_argument("--inputs", type=Path, help="keep the inputs here, and use them again")
    options = parser.parse_args()
    if options.runs < 1 or not options.scale > 0:
        parser.error("--runs and --scale must be above 0")
    return options


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{os.cpu_count()} cores of {model[1] if model else os.uname().machine}"


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        inputs = (options.inputs or scratch).resolve() / str(options.seed)
        inputs.mkdir(parents=True, exist_ok=True)
        bench = Bench(host.build_dir(), scratch, inputs, options.seed, options.runs, options.scale)
        for part in options.only:
            PARTS[part](bench)
    print(f"## Figures\n\nSeed {options.seed}, scale {options.scale:g}, on {describe_machine()}.")
    print(bench.results.markdown())


main()
