"""Measures the card and its driver, without gputap. Nothing here passes or fails on its figures."""

import collections
import itertools
import json
import math
import statistics
import time

from gpu.intervals import Interval
from gpu.session import Skip


def parse_samples(output):
    samples = collections.defaultdict(list)
    for line in output.splitlines():
        case, quantity, value = line.split("\t")
        if math.isfinite(float(value)):
            samples[f"{case} {quantity}".strip()].append(float(value))
    return samples


def run_program(session, program, name, repeats, **variables):
    with session.case(" ".join([program, name, *(f"{k}={v}" for k, v in variables.items())])):
        if program == "tracing-cost" and session.is_rehearsal and name != "off":
            raise Skip("CUPTI does not run on the simulator")
        directory = session.new_directory("run")
        argv = [
            session.program(f"tests/gpu/{program}"),
            name,
            1 if session.is_rehearsal else repeats,
        ]
        output = session.run(argv, session.environment() | variables, directory)
        table = {key: Interval.of(values) for key, values in parse_samples(output).items()}
        (directory / "samples.tsv").write_text(output)
        (directory / "table.txt").write_text("".join(f"{k}\t{table[k].text()}\n" for k in table))
        figures = {key: interval._asdict() for key, interval in table.items()}
        session.record("samples", "measured", f"{len(table)} figures", figures=figures)


def sample_under_load(session, duty_percent, period_ms, kind, intervals_s, seconds):
    """Returns the load's own figures, and the samples of a sensor process for each interval."""
    directory = session.new_directory("run")
    argv = [session.program("tests/gpu/load"), duty_percent, period_ms]
    series = []
    env = session.environment()
    if session.is_rehearsal:
        env["GPUTAP_SIM_MEMORY_BYTES"] = str(2 << 30)  # what the load fills is the host's memory
    with session.start(argv, env, directory) as load:
        load.read_line()
        for interval_s in intervals_s:
            with session.start_sensors(directory, kind, interval_s) as sensors:
                sensors.read_line()
                time.sleep(max(seconds, 1.1 * interval_s if kind == "dram" else 0))
                series.append(json.loads(sensors.finish()))
        figures = {name: values[0] for name, values in parse_samples(load.finish()).items()}
    (directory / "samples.json").write_text(json.dumps(series))
    return figures, series


def dram_counter(session, duty_percent):
    """The hardware's own utilization figure, against known bytes over the attributes' peak."""
    windows_s = (0.11, 0.5, 2) if duty_percent == 50 else (0.11,)
    load, series = sample_under_load(session, duty_percent, 10, "dram", windows_s, 1.1)
    known = load["bytes_per_s"] / session.device["peak_bytes_per_s"]
    for window_s, samples in zip(windows_s, series, strict=True):
        counted = Interval.of([sample["utilization"] for sample in samples[1:]])
        summary = f"counter {counted.text('.1%')}, known {known:.1%}"
        session.record(
            f"window {window_s} s", "measured", summary, known=known, **counted._asdict()
        )


def energy_counter(session, duty_percent, period_ms, interval_s):
    seconds = 0.3 if session.is_rehearsal else 3
    load, [samples] = sample_under_load(
        session, duty_percent, period_ms, "energy", [interval_s], seconds
    )
    first, last = samples[0], samples[-1]
    moved_ns = [b["ns"] for a, b in itertools.pairwise(samples) if a["joules"] != b["joules"]]
    watts = [sample["watts"] for sample in samples if sample["watts"] is not None]
    figures = {
        "counter_watts": (last["joules"] - first["joules"]) * 1e9 / (last["ns"] - first["ns"]),
        "call_p50_ns": statistics.median(sample["call_ns"] for sample in samples),
        "launch_p99_ns": load["launch_p99_ns"],
    }
    if watts:
        figures["instant_watts"] = statistics.fmean(watts)
    if interval_s <= 0.01 and len(moved_ns) > 1:
        figures["update_period_ns"] = (moved_ns[-1] - moved_ns[0]) / (len(moved_ns) - 1)
    summary = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
    session.record("energy", "measured", summary, figures=figures)


def run(session):
    run_program(session, "experiments", "mark-cost", 4)
    for connections in ("1", "8"):
        run_program(session, "experiments", "overlap", 5, CUDA_DEVICE_MAX_CONNECTIONS=connections)
    run_program(session, "experiments", "collector", 4)
    run_program(session, "experiments", "capture-safety", 1)
    for level in ("off", "graphs", "kernels"):
        run_program(session, "tracing-cost", level, 10)
    for duty_percent in (25, 50, 100):
        with session.case(f"dram-counter duty={duty_percent}%"):
            dram_counter(session, duty_percent)
    run_program(session, "experiments", "clock-drift", 5)
    loads = [(100, 100, interval_s) for interval_s in (60, 1, 0.1, 0.01)]
    for duty_percent, period_ms, interval_s in [*loads, (50, 100, 0.01), (50, 73, 0.01)]:
        name = f"energy-counter duty={duty_percent}% period={period_ms}ms every={interval_s}s"
        with session.case(name):
            energy_counter(session, duty_percent, period_ms, interval_s)
    run_program(session, "tracing-cost", "lingering", 50)
