"""The targets that are no speeds: steps found, errors against the simulator, and diff's rates."""

import re
import statistics
import subprocess

from support import analyzer, truth

from benchmarks.bench import Bench

# Errors come by the program, and the score of a thousand strays by a quarter of a point.
PROGRAMS = 10_000
ERRORS_PERCENT = {
    "decode.step_time.p50": 1,
    "decode.weight_bytes_per_step": 1,
    "decode.copy_wait_time": 5,
}
LONG_KERNEL_NS = 20_000


def measure_steps(bench: Bench) -> None:
    first, count = bench.dice("programs").randrange(10**6, 10**9), round(PROGRAMS * bench.scale)
    argv = [str(word) for word in (bench.build / "tests/steps/test-behaviours", first, count)]
    last = subprocess.check_output(argv, text=True).splitlines()[-1]
    ((steps, right, wrong),) = re.findall(r"of (\d+) steps right \((.*)%.* (\d+) wrong", last)
    bench.results.at_least(f"{int(steps):,} steps of made-up engines: % right", float(right), 99)
    bench.results.at_most("Those steps: wrong token counts", int(wrong), 0)


def measure_errors(bench: Bench) -> None:
    dice, directory = bench.dice("errors"), bench.new_directory()
    layers, ffn = dice.randint(6, 12), 64 * dice.randint(70, 110)
    shape = ("--layers", layers, "--ffn", ffn, "--offload", dice.randint(2, 6), "--generate", 300)
    path = directory / "logs"
    (device,) = truth.run_engine(bench.build, directory, *shape, logs=path, skip_waits=True)
    found, true = analyzer.values(bench.build, path), device.metrics()
    for name, most in ERRORS_PERCENT.items():
        bench.results.at_most(f"`{name}`: % error", error_percent(found[name], true[name]), most)

    lengths: dict[str, list[int]] = {}
    for step in device.phase("decode"):
        for op in (op for op in step.operations if op.kind == "kernel"):
            lengths.setdefault(op.name, []).append(op.end_ns - op.start_ns)
    names = subprocess.check_output(["c++filt", *lengths], text=True).splitlines()
    lengths = dict(zip(names, lengths.values(), strict=True))
    errors = [
        error_percent(row["mean_time"], true_ns / 1e9)
        for row in analyzer.document(bench.build, "kernels", path)["kernels"]
        if row["phase"] == "decode"
        and (true_ns := statistics.fmean(lengths[row["signature"]])) > LONG_KERNEL_NS
    ]
    bench.results.at_most("Decode kernels over 20 us: % error, at worst", max(errors), 3)


def error_percent(found: float | None, true: float) -> float:
    return 100 * abs((found or 0) / true - 1)


def measure_diff(bench: Bench) -> None:
    """The study ends at the first rate that misses its target, having printed it."""
    argv = [
        str(bench.build / "tests/unit/test-study"),
        "-p",
        "/study/false-alarms",
        "-p",
        "/study/power",
    ]
    text = subprocess.run(argv, capture_output=True, text=True).stdout
    alarms = re.findall(r"nothing \+0%.* worse ([\d.]+)%", text)
    caught = re.findall(r" \+2%.* caught ([\d.]+)%", text)
    what = "`diff`, five synthetic runs a side"
    bench.results.at_most(f"{what}: % false alarms, at worst", max(map(float, alarms)), 1)
    bench.results.at_least(
        f"{what}: % of 2% slowdowns caught", min(map(float, caught), default=0), 95
    )


def measure(bench: Bench) -> None:
    measure_steps(bench)
    measure_errors(bench)
    measure_diff(bench)
